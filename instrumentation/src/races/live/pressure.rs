//! When the detector asks for a collection. Shadows take several times the room of their objects, and a `Thread` holds
//! on to a clock that may be far larger than it is, so dead objects cost much that the heap does not see.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// Memory may always grow by so many bytes between collections.
const LEAST_GROWTH: usize = 5 << 20;
/// And by so many times what the last one has had to copy.
const GROWTH_PER_SURVIVOR: usize = 6;

#[derive(Default)]
pub struct Pressure {
    /// The detector's size after the last collection, and the bytes that have survived in it.
    size: AtomicUsize,
    survived: AtomicUsize,
    /// The bytes of the clocks of the threads that have been started since.
    in_threads: AtomicUsize,
}

impl Pressure {
    pub fn note_thread(&self, slots: usize) {
        self.in_threads.fetch_add(slots * size_of::<u64>(), Relaxed);
    }

    pub fn note_collection(&self, size: usize, survived: usize) {
        self.size.store(size, Relaxed);
        self.survived.store(survived, Relaxed);
        self.in_threads.store(0, Relaxed);
    }

    /// Forgetting has made the detector smaller.
    pub fn note_size(&self, size: usize) {
        self.size.fetch_min(size, Relaxed);
    }

    pub fn is_high(&self, size: usize) -> bool {
        let growth = size.saturating_sub(self.size.load(Relaxed)) + self.in_threads.load(Relaxed);
        growth > LEAST_GROWTH.max(GROWTH_PER_SURVIVOR * self.survived.load(Relaxed))
    }
}
