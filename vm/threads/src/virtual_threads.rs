//! The state of a `java.lang.VirtualThread`, which the library and the VM share.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use derny_model::classes::known;
use derny_model::object::Obj;

use crate::{Status, Thread};

/// The values of `VirtualThread.state` that the VM has to know. Those of monitors exist since 24.
pub(crate) mod state {
    pub const NEW: u32 = 0;
    pub const PARKED: u32 = 4;
    pub const PINNED: u32 = 5;
    pub const TIMED_PARKED: u32 = 7;
    pub const TIMED_PINNED: u32 = 8;
    /// On its way to `BLOCKED`, which the library sets once the thread is unmounted. Likewise for the two waits.
    pub const BLOCKING: u32 = 12;
    pub const BLOCKED: u32 = 13;
    pub const WAITING: u32 = 15;
    pub const WAIT: u32 = 16;
    pub const TIMED_WAITING: u32 = 17;
    pub const TIMED_WAIT: u32 = 18;
    pub const TERMINATED: u32 = 99;
    /// A bit that keeps an unmounted thread from running while another reads its stack.
    pub const SUSPENDED: u32 = 1 << 8;
}

pub fn is_virtual(thread: Obj) -> bool {
    known::VIRTUAL_THREAD.is(thread.class())
}

pub(crate) fn state_of(thread: Obj<'_>) -> &AtomicU32 {
    assert!(thread.has_field(known::VIRTUAL_THREAD_STATE.field()));
    // SAFETY: the object has this field, which is an int.
    unsafe { thread.word(known::VIRTUAL_THREAD_STATE.offset()) }
}

/// `None` if it has not been started. One that counts as runnable may be blocked on its carrier.
pub fn status_of(thread: Obj) -> Option<Status> {
    Some(match state_of(thread).load(SeqCst) & !state::SUSPENDED {
        state::NEW => return None,
        state::PARKED | state::PINNED => Status::Parked,
        state::TIMED_PARKED | state::TIMED_PINNED => Status::ParkedTimed,
        state::BLOCKING | state::BLOCKED => Status::Blocked,
        state::WAIT => Status::Waiting,
        state::TIMED_WAIT => Status::WaitingTimed,
        state::TERMINATED => Status::Terminated,
        _ => Status::Runnable,
    })
}

impl<'s> Thread<'s> {
    /// The virtual thread that is mounted.
    #[inline]
    pub fn virtual_object(&self) -> Option<Obj<'_>> {
        self.object().filter(|&current| Some(current) != self.platform_object())
    }
}
