//! What each thread holds for probes and tools.

use std::any::Any;
use std::cell::{Cell, OnceCell};
use std::marker::PhantomData;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};

use super::interpreted::Clear;
use super::repeats::Repeats;
use super::{Stack, first_uses, plan, sampling, watching};
use crate::threads::Thread;

const MOST_VALUES: usize = 16;

#[repr(C)]
#[derive(Default)]
pub(crate) struct ThreadProbes {
    /// A probe fires if an object's header has any bit of its mask.
    pub(super) masks: watching::Masks,
    pub(super) repeats: Repeats,
    pub is_sampling: Cell<bool>,
    /// Polls until the thread reports its work.
    pub work_left: i32,
    /// What `work_left` has started from.
    pub(super) batch: i32,
    /// No probe fires while either of these two is set. Generated code tests both at once.
    pub is_in_snippet: Cell<bool>,
    pub is_off: bool,
    pub reports_releases: Cell<bool>,
    /// The interpreter passes an instruction that is at least so [`Clear`].
    pub(super) least_clear: AtomicU8,
    /// The address of a byte for each class that [`first_uses`] has numbered, set once the thread has acquired it.
    pub acquired_classes: usize,
    /// The object and index that an acquire is about, while its instruction runs.
    pub remembered: Cell<(usize, usize)>,
    pub upcall_depth: u32,
    pub(super) uses_spare_stack: bool,
    is_housekeeper: bool,
    /// It is in a `wait` without a timeout, and has not been notified.
    pub waits_untimed: AtomicBool,
    pub(super) interests: Cell<watching::Interests>,
    /// How many of the reports that the next native call is to make a deoptimized frame has made already.
    pub reported: Cell<usize>,
    pub(super) known_calls: OnceCell<Box<plan::KnownCalls>>,
    /// While it is `Some`, the thread is in one call of the runtime, whose stack is found only once.
    pub(super) fixed_stack: Cell<Option<Option<Stack>>>,
    acquired_table: Option<crate::memory::Mapping>,
    values: [OnceCell<Box<dyn Any + Send>>; MOST_VALUES],
}

impl ThreadProbes {
    pub fn new() -> std::io::Result<Self> {
        let acquired_table = super::has_tools().then(first_uses::new_table).transpose()?;
        let acquired_classes = acquired_table.as_ref().map_or(0, |table| table.range().start);
        let repeats = super::setup().is_some_and(|setup| setup.skips_redundant).then(Repeats::new).transpose()?;
        let (repeats, interests) = (repeats.unwrap_or_default(), watching::first_interests().into());
        let least_clear = AtomicU8::new(Clear::Always as u8);
        Ok(Self { is_off: true, least_clear, acquired_classes, acquired_table, repeats, interests, ..Self::default() })
    }
}

/// Offsets from `r15`.
pub mod offsets {
    use std::mem::offset_of;

    use crate::threads::Thread;

    pub const fn mask(mask: crate::probes::Mask) -> i32 {
        (offset_of!(Thread, probes.masks) + 8 * mask as usize) as i32
    }

    pub const WORK_LEFT: i32 = offset_of!(Thread, probes.work_left) as i32;
    /// One byte. The 16 bits from here are not zero while the thread is silent.
    pub const IN_SNIPPET: i32 = offset_of!(Thread, probes.is_in_snippet) as i32;
    pub const REPORTS_RELEASES: i32 = offset_of!(Thread, probes.reports_releases) as i32;
    pub const LEAST_CLEAR: i32 = offset_of!(Thread, probes.least_clear) as i32;
    /// What the byte at [`LEAST_CLEAR`] is while no probe that tests an access or an acquire can fire.
    pub const WITHOUT_INTEREST: i32 = super::Clear::WithoutInterest as i32;
    pub const ACQUIRED_CLASSES: i32 = offset_of!(Thread, probes.acquired_classes) as i32;
}

impl Thread {
    /// The thread has just been attached, and is running.
    pub(crate) fn join_probes(&mut self) {
        self.probes.is_off = !super::are_on();
        sampling::join(self);
    }

    pub(crate) fn leave_probes(&mut self) {
        sampling::report_work(self);
        super::tools().iter().for_each(|tool| tool.thread_detaching(self));
        watching::recall_excused();
    }

    /// Whether the thread fires no probes: no tool is on, or it is running a tool's Java code.
    #[inline]
    pub fn is_silent(&self) -> bool {
        self.probes.is_off || self.probes.is_in_snippet.get()
    }

    /// Whether it will go on only after another thread's `notify` or `interrupt` that is still to come. The world is stopped.
    pub fn waits_for_another(&self) -> bool {
        self.probes.waits_untimed.load(Relaxed) && !self.is_interrupted()
    }

    /// For the runtime's reports of many events. Any Java code that `body` runs is a tool's.
    pub(super) fn with_fixed_stack<R>(&mut self, body: impl FnOnce(&mut Thread) -> R) -> R {
        self.probes.fixed_stack.set(Some(None));
        let result = body(self);
        self.probes.fixed_stack.set(None);
        result
    }

    /// Runs Java code on a tool's behalf.
    pub fn silently<R>(&mut self, body: impl FnOnce(&mut Thread) -> R) -> R {
        let was_in_snippet = self.probes.is_in_snippet.replace(true);
        let result = body(self);
        self.probes.is_in_snippet.set(was_in_snippet);
        result
    }

    /// Whether the VM has called the library's `<clinit>` or a bootstrap method on this thread, and that still runs.
    #[inline]
    pub fn is_in_upcall(&self) -> bool {
        self.probes.upcall_depth > 0
    }

    pub(crate) fn upcall<R>(&mut self, body: impl FnOnce(&mut Thread) -> R) -> R {
        self.probes.upcall_depth += 1;
        let result = body(self);
        self.probes.upcall_depth -= 1;
        result
    }

    /// Tells tools that the VM has started this thread for chores of its own. Call it before the thread runs Java code.
    pub fn become_housekeeper(&mut self) {
        self.probes.is_housekeeper = true;
    }

    pub fn is_housekeeper(&self) -> bool {
        self.probes.is_housekeeper
    }

    /// See [`super::Needs::synchronization_on_request`]. Another thread may call it while the world is stopped.
    #[inline]
    pub fn report_releases(&self, is_on: bool) {
        self.probes.reports_releases.set(is_on);
    }
}

/// A tool's own value in each thread. Another thread may look at it only while the world is stopped.
pub struct PerThread<T>(usize, PhantomData<fn() -> T>);

impl<T: Send + 'static> PerThread<T> {
    /// `None` if too many have been made.
    pub fn reserve() -> Option<Self> {
        static RESERVED: AtomicUsize = AtomicUsize::new(0);
        Some(Self(RESERVED.fetch_add(1, Relaxed), PhantomData)).filter(|reserved| reserved.0 < MOST_VALUES)
    }

    #[inline]
    pub fn get<'t>(&self, t: &'t Thread) -> Option<&'t T> {
        // SAFETY: only `get_or_init` of this very value fills the slot, with a `T`.
        t.probes.values[self.0].get().map(|value| unsafe { &*(&raw const **value).cast::<T>() })
    }

    #[inline]
    pub fn get_or_init<'t>(&self, t: &'t Thread, make: impl FnOnce() -> T) -> &'t T {
        let value = t.probes.values[self.0].get_or_init(|| Box::new(make()));
        // SAFETY: as in `get`.
        unsafe { &*(&raw const **value).cast::<T>() }
    }
}
