//! What each thread holds for probes and tools. Generated code and the runtime read much of it, so it lies in the thread.
//! When it changes is up to `derny-probes`.

pub mod masks;
pub mod repeats;
mod spare_stack;

use std::any::Any;
use std::cell::{Cell, OnceCell};
use std::marker::PhantomData;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicUsize};

use derny_base::memory::Mapping;
use derny_model::object::Obj;
pub use masks::Mask;
use repeats::Repeats;

use crate::thread::Thread;

const MOST_VALUES: usize = 17;
/// Each may take a word in every object, and has a reference in every thread.
pub const MOST_JAVA_TOOLS: usize = 6;

#[repr(C)]
#[derive(Default)]
pub struct ThreadProbes {
    /// A probe fires if an object's header has any bit of its mask.
    pub(super) masks: masks::Masks,
    pub repeats: Repeats,
    pub is_sampling: Cell<bool>,
    /// Polls until the thread reports its work.
    pub work_left: i32,
    /// What `work_left` has started from.
    pub batch: i32,
    /// No probe fires while either of these two is set. Generated code tests both at once.
    pub is_in_snippet: Cell<bool>,
    pub is_off: bool,
    pub reports_releases: Cell<bool>,
    /// The interpreter passes an instruction that is at least so `Clear`.
    pub least_clear: AtomicU8,
    /// The address of a byte for each class that probes have numbered, set once the thread has acquired it.
    pub acquired_classes: usize,
    /// The object and index that the probes after a read are about, while its instruction runs.
    pub remembered: Cell<[usize; 2]>,
    pub upcall_depth: u32,
    pub(super) uses_spare_stack: bool,
    is_housekeeper: bool,
    is_scheduler: bool,
    pub interests: Cell<masks::Interests>,
    /// How many of the reports that the next native call is to make a deoptimized frame has made already.
    pub reported: Cell<usize>,
    /// Not zero if tools have heard of all collections since the thread last looked.
    pub knows_collections: Cell<u32>,
    /// What `Vm.threadState` gives each tool in Java.
    pub(crate) java_states: [Cell<usize>; MOST_JAVA_TOOLS],
    /// The address of the buffer that the stubs of probes append records to, or zero.
    pub(crate) records: Cell<usize>,
    pub acquired_table: Option<Mapping>,
    values: [OnceCell<Box<dyn Any + Send>>; MOST_VALUES],
}

impl<'s> Thread<'s> {
    /// Whether the thread fires no probes: no tool is on, or it is running a tool's Java code.
    #[inline]
    pub fn is_silent(&self) -> bool {
        self.context.probes.is_off || self.context.probes.is_in_snippet.get()
    }

    /// Runs Java code on a tool's behalf.
    pub fn silently<R>(&mut self, body: impl FnOnce(&mut Self) -> R) -> R {
        let was_in_snippet = self.context.probes.is_in_snippet.replace(true);
        let result = body(self);
        self.context.probes.is_in_snippet.set(was_in_snippet);
        result
    }

    /// Whether the VM has called the library's `<clinit>` or a bootstrap method on this thread, and that still runs.
    #[inline]
    pub fn is_in_upcall(&self) -> bool {
        self.context.probes.upcall_depth > 0
    }

    pub fn upcall<R>(&mut self, body: impl FnOnce(&mut Self) -> R) -> R {
        self.context.probes.upcall_depth += 1;
        let result = body(self);
        self.context.probes.upcall_depth -= 1;
        result
    }

    /// Tells tools that the VM has started this thread for chores of its own. Call it before the thread runs Java code.
    pub fn become_housekeeper(&mut self) {
        self.context.probes.is_housekeeper = true;
    }

    pub fn is_housekeeper(&self) -> bool {
        self.context.probes.is_housekeeper
    }

    /// Makes the platform thread silent, as it only serves virtual threads. Call it before the thread runs Java code.
    pub fn become_scheduler(&mut self) {
        (self.context.probes.is_scheduler, self.context.probes.is_off) = (true, true);
    }

    pub fn is_scheduler(&self) -> bool {
        self.context.probes.is_scheduler
    }

    pub fn java_state(&self, tool: usize) -> Option<Obj<'_>> {
        // SAFETY: the word is a root.
        unsafe { Obj::from_address(self.context.probes.java_states[tool].get()) }
    }

    pub fn set_java_state(&self, tool: usize, state: Option<Obj>) {
        self.context.probes.java_states[tool].set(Obj::address_or_null(state));
    }

    /// # Safety
    /// `buffer` is zero, or the address of a `Records` of `derny-probes`. That lasts until the next call, and nothing
    /// borrows it while the thread runs Java code.
    pub unsafe fn record_into(&self, buffer: usize) {
        self.context.probes.records.set(buffer);
    }

    /// See `Needs::synchronization_on_request`. Another thread may call it while the world is stopped.
    #[inline]
    pub fn report_releases(&self, is_on: bool) {
        self.context.probes.reports_releases.set(is_on);
    }
}

/// A tool's own value in each of the system's threads. Another thread may look at it only while the world is stopped.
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
        t.context.probes.values[self.0].get().map(|value| unsafe { &*(&raw const **value).cast::<T>() })
    }

    #[inline]
    pub fn get_or_init<'t>(&self, t: &'t Thread, make: impl FnOnce() -> T) -> &'t T {
        let value = t.context.probes.values[self.0].get_or_init(|| Box::new(make()));
        // SAFETY: as in `get`.
        unsafe { &*(&raw const **value).cast::<T>() }
    }
}
