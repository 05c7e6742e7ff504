//! The part of a thread that other threads use while it runs.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use derny_model::classes::known;
use derny_model::handles::Mutator;
use derny_model::object::Obj;

use crate::parker::Parker;
use crate::thread::Thread;
use crate::{contention, safepoint};

/// The values of `java.lang.Thread.threadStatus`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
pub enum Status {
    Runnable = 0x005,
    Sleeping = 0x0e1,
    Waiting = 0x191,
    WaitingTimed = 0x1a1,
    Parked = 0x291,
    ParkedTimed = 0x2a1,
    Blocked = 0x401,
    Terminated = 0x002,
}

impl Status {
    /// The bit that sleeping, waiting and parked threads share.
    pub(crate) const ANY_WAITING: i32 = 0x080;
}

/// A poll limit that fails every poll, and asks for no safepoint.
const POLL_FOR_ERROR: usize = safepoint::ARMED - 1;
/// The same, for a thread that is to say where it is.
const POLL_FOR_SAMPLE: usize = safepoint::ARMED - 2;

#[repr(C)]
pub struct Shared {
    /// Polls compare `rsp` with this. It is the stack's limit, or so high that the next poll fails.
    pub(crate) poll_limit: AtomicUsize,
    /// The current `java.lang.Thread`, which is a virtual thread while one is mounted, or zero.
    pub(crate) object: AtomicUsize,
    /// Running or stopped.
    pub(crate) state: AtomicU32,
    /// It is in a monitor's queue.
    pub(crate) is_queued: AtomicBool,
    /// It is in an `Object.wait` without a timeout, and has not been notified.
    pub(crate) waits_untimed: AtomicBool,
    /// Optimized code has skipped an access, and an `InternalError` is due.
    has_bus_error: AtomicBool,
    /// See [`safepoint::detain`].
    pub(crate) is_detained: AtomicBool,
    /// The object whose monitor it is waiting for, or waiting on, or zero.
    pub(crate) queued_on: AtomicUsize,
    pub(crate) parker: &'static Parker,
    /// The platform thread's `java.lang.Thread`, or zero. It has the status and the interrupt of a mounted thread too.
    pub(crate) platform_object: AtomicUsize,
}

impl Shared {
    pub(crate) fn new(stack_limit: usize) -> Self {
        Self {
            poll_limit: stack_limit.into(),
            object: 0.into(),
            state: safepoint::STOPPED.into(),
            is_queued: false.into(),
            waits_untimed: false.into(),
            has_bus_error: false.into(),
            is_detained: false.into(),
            queued_on: 0.into(),
            parker: Parker::take(),
            platform_object: 0.into(),
        }
    }

    /// The thread's `java.lang.Thread`, as a thread that is running sees it.
    pub fn object<'t>(&self, _running: &'t Mutator) -> Option<Obj<'t>> {
        // SAFETY: the field is a root.
        unsafe { Obj::from_address(self.object.load(Relaxed)) }
    }

    pub(crate) fn platform_object<'t>(&self, _running: &'t Mutator) -> Option<Obj<'t>> {
        // SAFETY: the field is a root.
        unsafe { Obj::from_address(self.platform_object.load(Relaxed)) }
    }

    /// Has the next poll fail, unless it is going to.
    pub(crate) fn request_sample(&self) {
        _ = self.poll_limit.fetch_update(SeqCst, Relaxed, |limit| (limit < POLL_FOR_SAMPLE).then_some(POLL_FOR_SAMPLE));
    }

    pub(crate) fn set_status(&self, running: &Mutator, status: Status) {
        let Some(object) = self.platform_object(running) else { return };
        if contention::is_measured() {
            self.parker.clocks.settle(object);
        }
        let count = match status {
            Status::Runnable | Status::Terminated => None,
            // A thread that is woken and loses the race for the monitor again has blocked once.
            Status::Blocked if known::THREAD_STATUS.get::<i32>(object) == status as i32 => None,
            Status::Blocked => Some(&known::THREAD_VM_TIMES_BLOCKED),
            _ => Some(&known::THREAD_VM_TIMES_WAITED),
        };
        if let Some(count) = count {
            object.set(count, object.get::<i64>(count) + 1);
        }
        known::THREAD_STATUS.set(object, status as i32);
    }
}

impl<'s> Thread<'s> {
    /// What `Thread.currentThread` gives. The VM's own threads have none.
    pub fn object(&self) -> Option<Obj<'_>> {
        self.shared.object(self)
    }

    /// The same as [`Self::object`], unless a virtual thread is mounted: then it is the carrier.
    pub fn platform_object(&self) -> Option<Obj<'_>> {
        self.shared.platform_object(self)
    }

    /// Mounts a virtual thread, or the platform thread again.
    pub fn set_current_object(&self, object: Obj) {
        self.shared.object.store(object.address(), Relaxed);
    }

    /// Ties this thread to its `java.lang.Thread`, which is alive from now on.
    pub fn set_object(&self, object: Obj) {
        self.set_current_object(object);
        self.shared.platform_object.store(object.address(), Relaxed);
        object.set(&known::THREAD_EETOP, std::ptr::from_ref(self.shared.parker).addr() as u64);
        self.set_status(Status::Runnable);
    }

    /// The object whose monitor this thread is waiting for, or waiting on.
    pub fn queued_on(&self) -> Option<Obj<'_>> {
        // SAFETY: the field is a root.
        unsafe { Obj::from_address(self.shared.queued_on.load(Relaxed)) }
    }

    pub fn set_status(&self, status: Status) {
        self.shared.set_status(self, status);
    }

    /// Has the next poll fail, so that the thread can throw for an access that it has skipped. A signal handler may call it.
    pub fn note_bus_error(&self) {
        self.shared.has_bus_error.store(true, Relaxed);
        // If this fails, a safepoint is wanted, and its end sets the limit.
        _ = self.shared.poll_limit.compare_exchange(self.stack_limit(), POLL_FOR_ERROR, SeqCst, SeqCst);
    }

    pub fn has_bus_error(&self) -> bool {
        self.shared.has_bus_error.load(Relaxed)
    }

    pub fn take_bus_error(&self) -> bool {
        let has_one = self.shared.has_bus_error.swap(false, Relaxed);
        if has_one {
            _ = self.shared.poll_limit.compare_exchange(POLL_FOR_ERROR, self.stack_limit(), SeqCst, SeqCst);
        }
        has_one
    }

    pub fn take_sample_request(&self) -> bool {
        self.shared.poll_limit.compare_exchange(POLL_FOR_SAMPLE, self.resting_poll_limit(), SeqCst, Relaxed).is_ok()
    }

    /// The poll limit outside a safepoint.
    pub(crate) fn resting_poll_limit(&self) -> usize {
        match () {
            () if self.shared.is_detained.load(SeqCst) => safepoint::ARMED,
            () if self.has_bus_error() => POLL_FOR_ERROR,
            () => self.stack_limit(),
        }
    }
}
