//! The one function through which a thread waits for others, or for time to pass.
//!
//! Blocking that Java code cannot observe, such as that in a system call, for one of the VM's own locks or for a
//! compiler, uses [`Thread::while_stopped`] alone.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::parker::Parker;
use crate::shared::Status;
use crate::thread::Thread;

/// What a thread waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitReason {
    /// To enter a monitor.
    Monitor,
    /// In `Object.wait`, and so in `Thread.join`. It enters the monitor again next.
    Notification,
    Park,
    Sleep,
    /// For another thread to finish a class's initializer.
    ClassInitialization,
    /// For a thread that it has started to come alive.
    ThreadStart,
    /// For all other threads that are no daemons to end.
    LastThread,
    /// For the collector to clear references.
    References,
    /// For a collection that keeps it out of a JNI critical region, or for other threads to leave theirs.
    CriticalRegion,
    /// For a monitor to be left that an unmounted virtual thread waits for.
    Unblocking,
}

impl WaitReason {
    /// What `Thread.getState` shows meanwhile. The others count as runnable, as on HotSpot.
    fn status(self, is_timed: bool) -> Option<Status> {
        Some(match self {
            Self::Monitor => Status::Blocked,
            Self::Notification if is_timed => Status::WaitingTimed,
            Self::Notification => Status::Waiting,
            Self::Park if is_timed => Status::ParkedTimed,
            Self::Park => Status::Parked,
            Self::Sleep => Status::Sleeping,
            _ => return None,
        })
    }
}

impl<'s> Thread<'s> {
    /// Returns once `is_over` says so, or the time is up. It is asked once the thread's status shows the wait, and
    /// again each time that the thread's [`crate::Parker`] wakes it, which may be for no reason.
    pub fn wait(&mut self, reason: WaitReason, timeout: Option<Duration>, mut is_over: impl FnMut(&Thread) -> bool) {
        let (parker, status) = (self.shared.parker, reason.status(timeout.is_some()));
        let permit = if reason == WaitReason::Park { &parker.park } else { &parker.event };
        // A timeout too far away to represent is none.
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        status.into_iter().for_each(|status| self.set_status(status));
        while !is_over(self) {
            self.while_stopped(|| permit.take(deadline));
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                break;
            }
        }
        if status.is_some() && reason != WaitReason::Notification {
            self.set_status(Status::Runnable);
        }
    }

    /// `Unsafe.park`, which may return for no reason.
    pub fn park(&mut self, timeout: Option<Duration>) {
        if !self.shared.parker.park.try_take() && !self.is_interrupted() {
            let mut has_slept = false;
            self.wait(WaitReason::Park, timeout, |_| std::mem::replace(&mut has_slept, true));
        }
    }

    /// Whether it will go on only after another thread's `notify` or `interrupt` that is still to come. The world is stopped.
    pub fn waits_for_another(&self) -> bool {
        self.shared.waits_untimed.load(Relaxed) && !self.is_interrupted()
    }
}

/// The threads that wait for one kind of change. Whoever makes such a change wakes them all.
#[derive(Default)]
pub struct WaitSet(Mutex<Vec<&'static Parker>>);

impl WaitSet {
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    pub fn wait(&self, t: &mut Thread, reason: WaitReason, mut is_over: impl FnMut() -> bool) {
        let parker = t.shared.parker;
        self.0.lock().push(parker);
        t.wait(reason, None, |_| is_over());
        self.0.lock().retain(|&other| !std::ptr::eq(other, parker));
    }

    pub fn wake_all(&self) {
        self.0.lock().iter().for_each(|parker| parker.event.give());
    }
}
