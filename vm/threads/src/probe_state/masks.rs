//! Which objects a thread's filtered probes fire on. An object has watch bits in its header, and a thread has a mask for
//! each kind of probe. While it samples, a mask takes in the class as well, so that every object passes.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use derny_model::object::layout::{STATE_OFFSET, WATCH_SHIFT};
use derny_model::object::{Obj, layout};
use parking_lot::Mutex;

use crate::thread::Thread;

const EVERYTHING: u64 = u64::MAX;
const HEADER_SHIFT: u32 = 8 * STATE_OFFSET as u32 + WATCH_SHIFT;

/// The address of the thread that [`Thread::excuse_from_sampling`] has last let off, or zero.
static EXCUSED: Mutex<usize> = Mutex::new(0);

/// The kinds of probes that have a mask each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mask {
    Reads,
    /// It has all the bits of `Reads`.
    Writes,
    /// For what a final field holds.
    Freezes,
    /// Sampling does not change it.
    Acquires,
}

/// For each [`Mask`], the watch bits that make its probes fire outside sampling.
pub type Interests = [u32; 4];
/// As an interest: every object.
pub const ANY_OBJECT: u32 = u32::MAX;

pub(super) type Masks = [AtomicU64; 4];

/// Gives objects 26 watch bits instead of one, and their identity hash a word of its own. No class has been loaded yet.
pub fn widen_watch_bits() {
    layout::move_hash_out_of_state();
}

pub fn first_interests() -> Interests {
    [layout::watch_bits() >> WATCH_SHIFT; _]
}

fn mask_of(interest: u32) -> u64 {
    if interest == ANY_OBJECT { EVERYTHING } else { u64::from(interest) << HEADER_SHIFT }
}

/// Takes back [`Thread::excuse_from_sampling`]. If that was another thread's, its compiled code notices at the next
/// safepoint.
pub fn recall_excused() {
    let mut excused = EXCUSED.lock();
    // SAFETY: a thread calls this before it leaves the VM, and only atomics are touched.
    if let Some(thread) = unsafe { (std::mem::take(&mut *excused) as *const Thread).as_ref() } {
        thread.pass_everything();
    }
}

impl<'s> Thread<'s> {
    #[inline]
    pub fn is_sampling(&self) -> bool {
        self.context.probes.is_sampling.get()
    }

    fn pass_everything(&self) {
        self.context.probes.masks[..Mask::Acquires as usize].iter().for_each(|mask| mask.store(EVERYTHING, Relaxed));
        self.context.probes.least_clear.store(Clear::Always as u8, Relaxed);
    }

    #[inline]
    fn pass_interests(&self) {
        let masks = self.context.probes.masks.iter().zip(self.context.probes.interests.get());
        masks.for_each(|(mask, interest)| mask.store(mask_of(interest), Relaxed));
        let is_interested =
            [Mask::Writes, Mask::Acquires].iter().any(|&mask| self.context.probes.interests.get()[mask as usize] != 0);
        self.context
            .probes
            .least_clear
            .store(if is_interested { Clear::Always } else { Clear::WithoutInterest } as u8, Relaxed);
    }

    /// Compiled code may go on with the earlier ones until its next safepoint, so new bits take a stopped world.
    pub fn set_interests(&self, interests: Interests) {
        self.context.probes.interests.set(interests);
        match self.is_sampling() {
            true => self.context.probes.masks[Mask::Acquires as usize]
                .store(mask_of(interests[Mask::Acquires as usize]), Relaxed),
            false => self.pass_interests(),
        }
    }

    /// Lets the sampled probes of a thread fire on watched objects only, although its work still counts as sampled.
    /// That lasts until the mode of the periods changes. Whoever makes `is_needless` false calls [`recall_excused`].
    #[cold]
    pub fn excuse_from_sampling(&self, is_needless: impl FnOnce() -> bool) {
        let mut excused = EXCUSED.lock();
        let own = std::ptr::from_ref(self).expose_provenance();
        if [0, own].contains(&*excused) && is_needless() {
            *excused = own;
            self.pass_interests();
        }
    }

    /// Whether a probe with this mask fires now, on `object` or on nothing.
    #[inline]
    pub fn passes(&self, mask: Mask, object: Option<Obj>) -> bool {
        let bits = object.map_or(0, |object| u64::from(object.watch_bits()) << HEADER_SHIFT);
        (bits | 1) & self.context.probes.masks[mask as usize].load(Relaxed) != 0
    }

    /// Whether a sampled probe on any access would.
    #[inline]
    pub fn samples(&self, object: Option<Obj>) -> bool {
        self.passes(Mask::Writes, object)
    }

    /// Switches sampling for this thread alone, until the mode of the periods next changes.
    /// It takes `Needs::samples_locally`.
    #[inline]
    pub fn sample_locally(&self, is_on: bool) {
        self.context.probes.is_sampling.set(is_on);
        self.pass_interests();
        if is_on {
            self.pass_everything();
        }
    }
}

/// When an instruction has nothing to do with probes. Its byte is zero until that is known.
#[derive(Clone, Copy)]
pub enum Clear {
    /// For a thread whose sampled probes on accesses fire on no object.
    WithoutInterest = 1,
    Always,
}
