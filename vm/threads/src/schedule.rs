//! What a [`Scheduler`] is asked, when one decides which thread runs. Without one, each question costs one test.
//!
//! The threads that it controls run one at a time, and its clock takes the place of the system's.

use std::sync::OnceLock;
use std::time::Duration;

use derny_model::handles::Handle;
use derny_model::object::Obj;

use crate::parker::Permit;
use crate::{Result, Thread, WaitReason};

/// A place in the runtime at which another thread may come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Point {
    /// Before something that other threads can see. It counts only where the program has asked for it.
    Operation,
    /// The same, whoever has asked: a class of the program's is about to be initialized, or the thread to end.
    Milestone,
    /// The thread would rather let others run.
    Yield,
}

/// Something that the specification leaves open, besides the order of threads. The usual answer is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    /// Which of the threads that wait `notify` wakes, the longest waiting first.
    Waiter,
    /// One if `wait` or `park` is to return for no reason.
    SpuriousWakeUp,
}

/// What keeps a thread from running.
#[derive(Clone, Copy)]
pub struct Wait {
    pub reason: WaitReason,
    /// By the scheduler's clock.
    pub deadline: Option<Duration>,
    pub(crate) permit: &'static Permit,
}

impl Wait {
    pub fn is_woken(&self) -> bool {
        self.permit.is_present()
    }
}

/// `Thread.start0`.
pub type Start = fn(&mut Thread, Handle) -> Result<()>;

/// A function that takes `&mut Thread` may let other threads run, and so collect.
pub trait Scheduler: Sync {
    /// The number of the calling thread, if it is one of those that take turns.
    fn seat(&self) -> Option<usize>;

    /// The time since the VM was created.
    fn now(&self) -> Duration;
    /// The same for Java code, which may be waiting for it to pass.
    fn read_clock(&self, t: &mut Thread) -> Duration;
    /// When the VM was created, since 1970.
    fn epoch(&self) -> Duration;
    /// What an object's identity hash is to be drawn from, whether Java code `is_asking` or a monitor's queue.
    fn hash_seed(&self, t: &Thread, object: Obj, is_asking: bool) -> u32;

    /// Whether it will `start` the thread itself, once there is work for it.
    fn postpones(&self, t: &Thread, thread: Handle, start: Start) -> bool;
    /// The program has asked for a collection, which has ended.
    fn collected_on_request(&self, t: &mut Thread);

    // The caller of each of the rest has a seat, or is getting one.

    /// Gives a seat to a new thread. Its `starter` is waiting for that.
    fn admit(&self, t: &Thread, starter: usize);
    fn await_first_turn(&self, t: &mut Thread);
    /// The thread has run its last Java code.
    fn leave(&self, t: &mut Thread);
    fn pass(&self, t: &mut Thread, point: Point);
    /// Runs other threads until this one has been woken or its time is up.
    fn block(&self, t: &mut Thread, wait: Wait);
    /// Gives a number below `count`.
    fn pick(&self, t: &Thread, question: Question, count: usize) -> usize;
    /// The thread was [detained](crate::safepoint::detain) in native code, and has returned. It is still stopped.
    fn come_back(&self);
}

static SCHEDULER: OnceLock<&dyn Scheduler> = OnceLock::new();

/// Call it before the VM is created.
pub fn install(scheduler: &'static dyn Scheduler) {
    SCHEDULER.get_or_init(|| scheduler);
}

#[inline]
pub fn scheduler() -> Option<&'static dyn Scheduler> {
    SCHEDULER.get().copied()
}

/// The same, if it controls the calling thread.
#[inline]
pub fn in_control() -> Option<&'static dyn Scheduler> {
    scheduler().filter(|scheduler| scheduler.seat().is_some())
}

impl Thread<'_> {
    #[inline]
    pub fn pass(&mut self, point: Point) {
        in_control().inspect(|scheduler| scheduler.pass(self, point));
    }

    #[inline]
    pub(crate) fn wakes_spuriously(&self) -> bool {
        in_control().is_some_and(|scheduler| scheduler.pick(self, Question::SpuriousWakeUp, 2) == 1)
    }

    /// `Thread.yield`.
    pub fn give_way(&mut self) {
        match in_control() {
            Some(scheduler) => scheduler.pass(self, Point::Yield),
            None => self.while_stopped(std::thread::yield_now),
        }
    }

    /// `System.identityHashCode`.
    #[inline]
    pub fn hash_of(&self, object: Obj) -> i32 {
        self.draw_hash_of(object, true)
    }

    #[inline]
    pub(crate) fn draw_hash_of(&self, object: Obj, is_asking: bool) -> i32 {
        if let Some(scheduler) = scheduler().filter(|_| !object.has_identity_hash()) {
            self.seed_hashes(scheduler.hash_seed(self, object, is_asking));
        }
        object.identity_hash(self)
    }
}
