//! What a thread sleeps on, and what other threads wake it through.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use derny_base::futex;
use derny_model::classes::known;
use derny_model::object::Obj;
use parking_lot::Mutex;

use crate::contention::Clocks;
use crate::thread::Thread;

/// A binary semaphore with one consumer.
#[derive(Default)]
pub(crate) struct Permit(AtomicU32);

impl Permit {
    const ABSENT: u32 = 0;
    const PRESENT: u32 = 1;
    const AWAITED: u32 = 2;

    pub fn give(&self) {
        if self.0.swap(Self::PRESENT, SeqCst) == Self::AWAITED {
            futex::wake(&self.0, 1);
        }
    }

    pub fn is_present(&self) -> bool {
        self.0.load(SeqCst) == Self::PRESENT
    }

    pub fn try_take(&self) -> bool {
        self.0.swap(Self::ABSENT, SeqCst) == Self::PRESENT
    }

    /// Waits for the permit or the deadline. May return early.
    pub fn take(&self, deadline: Option<Instant>) {
        if self.0.compare_exchange(Self::ABSENT, Self::AWAITED, SeqCst, SeqCst).is_ok() {
            let timeout = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            futex::wait(&self.0, Self::AWAITED, timeout);
        }
        self.try_take();
    }
}

/// What other threads need to wake one. `Thread.eetop` points here. Parkers are reused and never freed, so waking a
/// thread that has just ended is at worst a spurious wake-up for another.
#[derive(Default)]
pub struct Parker {
    /// For `Unsafe.park`.
    pub(crate) park: Permit,
    /// For every other wait.
    pub(crate) event: Permit,
    pub(crate) clocks: Clocks,
}

static SPARE: Mutex<Vec<&'static Parker>> = Mutex::new(Vec::new());

impl Parker {
    pub(crate) fn take() -> &'static Parker {
        let parker = SPARE.lock().pop().unwrap_or_else(|| Box::leak(Box::default()));
        parker.park.try_take();
        parker.clocks.restart(0);
        parker
    }

    pub(crate) fn give_back(&'static self) {
        SPARE.lock().push(self);
    }

    /// The parker of a live `java.lang.Thread`.
    pub fn of(thread: Obj) -> Option<&'static Parker> {
        // SAFETY: only `Thread::set_object` stores anything but zero there, and parkers are never freed.
        unsafe { (thread.get::<u64>(&known::THREAD_EETOP) as *const Parker).as_ref() }
    }

    pub fn unpark(&self) {
        self.park.give();
    }

    /// Wakes the thread so that it sees its `interrupted` field, which the library has set.
    pub fn interrupt(&self) {
        self.event.give();
        self.park.give();
    }
}

impl<'s> Thread<'s> {
    pub fn is_interrupted(&self) -> bool {
        self.platform_object().is_some_and(|object| object.get::<u8>(&known::THREAD_INTERRUPTED) != 0)
    }
}
