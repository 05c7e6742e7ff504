//! The pinned space, whose objects never move. A full collection turns the dead ones into gaps, which are used again.

use derny_base::memory::FreeList;
use derny_model::object::Obj;
use parking_lot::Mutex;

use crate::spaces::PINNED;
use crate::{cards, live_map};

/// Each gap holds a filler, so the space stays walkable.
static GAPS: Mutex<FreeList> = Mutex::new(FreeList::new());

/// Takes `size` zeroed bytes.
pub(crate) fn claim(size: usize) -> Option<usize> {
    let mut gaps = GAPS.lock();
    let Some(rest) = gaps.take(size) else { return PINNED.claim(size) };
    // SAFETY: both parts belonged to one gap, and the lock keeps other threads from its rest.
    unsafe {
        (rest.end as *mut u8).write_bytes(0, size);
        cards::shorten_filler(rest.clone());
    }
    Some(rest.end)
}

/// Whether so little is left that no further class should be defined: the rest is for those that exist.
pub fn is_nearly_full() -> bool {
    let limit = PINNED.capacity() / 8 * 7;
    PINNED.used() > limit && PINNED.used() - GAPS.lock().bytes() > limit
}

/// Call it at a safepoint.
pub(crate) fn for_each_object(visit: impl FnMut(Obj)) {
    // SAFETY: the range is the whole space.
    unsafe { cards::for_each_object(PINNED.occupied(), visit) };
}

/// Makes gaps of all that has not been marked.
pub(crate) fn sweep() {
    let (mut gaps, space) = (FreeList::new(), PINNED.occupied());
    let mut add = |gap: std::ops::Range<usize>| {
        // SAFETY: nothing live refers to what lay there.
        unsafe { cards::fill(gap.clone()) };
        gaps.add(gap);
    };
    let mut live_end = space.start;
    live_map::for_each_live_run(space.clone(), |run| add(std::mem::replace(&mut live_end, run.end)..run.start));
    add(live_end..space.end);
    *GAPS.lock() = gaps;
}
