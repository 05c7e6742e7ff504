//! The one function through which a thread waits for others, or for time to pass.
//!
//! Blocking that Java code cannot observe, such as that in a system call, for one of the VM's own locks or for a
//! compiler, uses [`Thread::while_stopped`] alone.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::parker::{Parker, Permit};
use crate::schedule::{self, Point, Scheduler, Wait};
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
    /// Whether a [`Scheduler`] lets others run meanwhile. The rest end without any other Java code running.
    fn ends_turn(self) -> bool {
        !matches!(self, Self::ThreadStart | Self::CriticalRegion)
    }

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
    pub fn wait(&mut self, reason: WaitReason, timeout: Option<Duration>, is_over: impl FnMut(&Thread) -> bool) {
        let (parker, status) = (self.shared.parker, reason.status(timeout.is_some()));
        let permit = if reason == WaitReason::Park { &parker.park } else { &parker.event };
        status.into_iter().for_each(|status| self.set_status(status));
        match schedule::in_control().filter(|_| reason.ends_turn()) {
            None => self.wait_in_system(permit, timeout, is_over),
            Some(scheduler) => {
                let deadline = timeout.map(|timeout| scheduler.now().saturating_add(timeout));
                self.wait_for_turn(scheduler, Wait { reason, deadline, permit }, is_over)
            }
        }
        if status.is_some() && reason != WaitReason::Notification {
            self.set_status(Status::Runnable);
        }
    }

    fn wait_in_system(&mut self, permit: &Permit, timeout: Option<Duration>, mut is_over: impl FnMut(&Thread) -> bool) {
        // A timeout too far away to represent is none.
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        while !is_over(self) {
            self.while_stopped(|| permit.take(deadline));
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                break;
            }
        }
    }

    #[cold]
    fn wait_for_turn(&mut self, scheduler: &dyn Scheduler, wait: Wait, mut is_over: impl FnMut(&Thread) -> bool) {
        // Whether an earlier wait has left a permit behind may depend on the system's timing.
        if wait.reason != WaitReason::Park {
            wait.permit.try_take();
        }
        while !is_over(self) {
            scheduler.block(self, wait);
            wait.permit.try_take();
            if wait.deadline.is_some_and(|deadline| scheduler.now() >= deadline) {
                break;
            }
        }
    }

    /// `Unsafe.park`, which may return for no reason.
    pub fn park(&mut self, timeout: Option<Duration>) {
        self.pass(Point::Operation);
        if !self.shared.parker.park.try_take() && !self.is_interrupted() && !self.wakes_spuriously() {
            let mut has_slept = false;
            self.wait(WaitReason::Park, timeout, |_| std::mem::replace(&mut has_slept, true));
        }
    }

    /// Whether it will go on only after another thread's `notify` or `interrupt` that is still to come. The world is stopped.
    pub fn waits_for_another(&self) -> bool {
        self.shared.waits_untimed.load(Relaxed) && !self.is_interrupted()
    }
}

/// The threads that wait for one kind of change, each with the subject whose change it wants.
#[derive(Default)]
pub struct WaitSet(Mutex<Vec<(&'static Parker, usize)>>);

impl WaitSet {
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    pub fn wait(&self, t: &mut Thread, reason: WaitReason, is_over: impl FnMut() -> bool) {
        self.wait_for(t, 0, reason, is_over);
    }

    pub fn wait_for(&self, t: &mut Thread, subject: usize, reason: WaitReason, mut is_over: impl FnMut() -> bool) {
        let parker = t.shared.parker;
        self.0.lock().push((parker, subject));
        t.wait(reason, None, |_| is_over());
        self.0.lock().retain(|&(other, _)| !std::ptr::eq(other, parker));
    }

    pub fn wake_all(&self) {
        self.0.lock().iter().for_each(|(parker, _)| parker.event.give());
    }

    pub fn wake_those_for(&self, subject: usize) {
        self.0.lock().iter().filter(|waiter| waiter.1 == subject).for_each(|(parker, _)| parker.event.give());
    }
}
