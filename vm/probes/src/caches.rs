//! What each thread remembers in order to report the runtime's events more quickly.

use std::cell::{Cell, OnceCell};
use std::sync::LazyLock;

use derny_model::handles::Global;
use derny_threads::Thread;
use derny_threads::probe_state::PerThread;

use crate::Stack;
use crate::plan::KnownCalls;
use crate::report::KnownCallers;

#[derive(Default)]
pub(crate) struct ThreadCaches {
    pub known_calls: OnceCell<Box<KnownCalls>>,
    pub known_callers: OnceCell<Box<KnownCallers>>,
    /// While it is `Some`, the thread is in one call of the runtime, whose stack is found only once.
    pub fixed_stack: Cell<Option<Option<Stack>>>,
    /// The exception that has last left Java code for the runtime. Tools have heard of it, should it come back.
    pub passing: Cell<Option<Global>>,
}

impl ThreadCaches {
    #[inline]
    pub fn of<'t>(t: &'t Thread) -> &'t Self {
        static SLOT: LazyLock<PerThread<ThreadCaches>> =
            LazyLock::new(|| PerThread::reserve().expect("there are more slots than tools"));
        SLOT.get_or_init(t, Self::default)
    }
}

/// For the runtime's reports of many events. Any Java code that `body` runs is a tool's.
pub(crate) fn with_fixed_stack<'s, R>(t: &mut Thread<'s>, body: impl FnOnce(&mut Thread<'s>) -> R) -> R {
    ThreadCaches::of(t).fixed_stack.set(Some(None));
    let result = body(t);
    ThreadCaches::of(t).fixed_stack.set(None);
    result
}
