//! What kind of work each thread is doing, for a profiler that interrupts it.

use std::cell::Cell;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Other,
    Collecting,
    Compiling,
}

thread_local! {
    static CURRENT: Cell<Activity> = const { Cell::new(Activity::Other) };
}

impl Activity {
    /// The calling thread's. A signal handler may ask.
    pub fn current() -> Self {
        CURRENT.get()
    }

    pub fn run<R>(self, work: impl FnOnce() -> R) -> R {
        let earlier = CURRENT.replace(self);
        let result = work();
        CURRENT.set(earlier);
        result
    }
}
