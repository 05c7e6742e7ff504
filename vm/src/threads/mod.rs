//! Threads: their VM-side state, handles, safepoints, monitors and parking.
//!
//! A thread is either *running*, and may touch the heap, or *stopped*, and may not. A safepoint waits until all
//! others are stopped. So a running thread may wait for a Rust lock only if its holder never stops while holding it.
//!
//! It owns [`Thread`], in which the heap, the runtime and the probes each keep a part of their own. It runs Java code
//! only to make an exception or for a tool.

pub mod contention;
pub mod float_mode;
mod globals;
mod handle_area;
mod handles;
mod lifecycle;
pub mod locks;
pub mod monitor;
pub mod parker;
pub mod safepoint;

use std::cell::Cell;
use std::ffi::c_void;
use std::marker::PhantomPinned;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

pub use globals::{Global, Strength};
pub(crate) use globals::{Table, visit_globals};
pub use handles::{Handle, HandleMark};
pub use lifecycle::{attach, current, detach, has_ended, spawn, stop_for_good};

use crate::classes::{LoaderRef, known};
use crate::heap::Tlab;
use crate::memory::Mapping;
use crate::object::{Obj, layout};
use crate::runtime::deoptimize::RedirectedFrames;
use crate::runtime::transfer::Transfer;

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
    const ANY_WAITING: i32 = 0x080;
}

/// The VM's side of a thread. Generated code keeps its address in `r15`, and JNI sees it as the `JNIEnv`.
#[repr(C)]
pub struct Thread {
    jni_functions: *const c_void,
    /// Polls compare `rsp` with this. It is `stack_limit`, or all ones to make the next poll fail.
    pub(crate) poll_limit: AtomicUsize,
    pub(crate) tlab: Tlab,
    pub(crate) locks: locks::LockStack,
    /// The `java.lang.Thread`, or zero.
    pub(crate) object: Cell<usize>,
    pub(crate) pending_exception: Cell<usize>,
    pub(crate) state: AtomicU32,
    /// Polls left until `-XX:+DeoptimizeALot` acts.
    pub(crate) poll_countdown: i32,
    /// The frame through which this thread last left Java code, or zero.
    pub(crate) exit_frame: usize,
    /// What generated code hands to a runtime entry.
    pub(crate) arguments: [usize; 3],
    pub(crate) handle_top: Cell<usize>,
    pub(crate) probes: crate::probes::ThreadProbes,
    pub(crate) transfer: Transfer,
    /// Where the entries of methods with values park arguments, for a few instructions.
    pub(crate) value_scratch: [usize; crate::values::buffering::SCRATCH_WORDS],

    pub(crate) stack_limit: usize,
    /// The limit has been lowered for a method that must not be cut short.
    pub(crate) uses_reserved_stack: bool,
    pub(crate) stack: Range<usize>,
    handle_area: handle_area::HandleArea,
    /// The slots that native code has deleted, and those at which it has opened frames. Some may have been freed since.
    deleted_handles: Vec<usize>,
    handle_frames: Vec<usize>,
    hash_state: Cell<u32>,
    pub(crate) parker: &'static parker::Parker,
    /// The object whose monitor this thread is queued on, or zero.
    pub(crate) queued_on: Cell<usize>,
    pub(crate) dequeued: AtomicBool,
    /// The classes whose supertypes this thread is loading, to detect cycles.
    pub(crate) defining: Vec<(LoaderRef, String)>,
    /// The optimized frames that will be deoptimized when their callee returns.
    pub(crate) redirected: RedirectedFrames,
    /// How many exceptions the VM is constructing, one inside the other.
    pub(crate) throw_depth: u32,
    /// Optimized code has skipped an access, and an `InternalError` is due.
    pub(crate) has_bus_error: AtomicBool,
    /// For `-Xcheck:jni`: native code has called a Java method, and has yet to ask whether that threw.
    pub owes_exception_check: bool,
    /// What the thread has allocated, and the rest of its allocation buffer.
    pub(crate) claimed_bytes: usize,
    contention: contention::Clocks,
    signal_stack: Mapping,
    /// Other threads use the atomic fields, and the collector changes the rest while this thread is stopped. The
    /// marker keeps Rust from assuming that `&mut Thread` excludes them.
    _shared: PhantomPinned,
}

/// Offsets from `r15`.
pub mod offsets {
    use std::mem::offset_of;

    use super::Thread;

    pub const POLL_LIMIT: i32 = offset_of!(Thread, poll_limit) as i32;
    pub const POLL_COUNTDOWN: i32 = offset_of!(Thread, poll_countdown) as i32;
    pub const TLAB_TOP: i32 = offset_of!(Thread, tlab.top) as i32;
    pub const TLAB_END: i32 = offset_of!(Thread, tlab.end) as i32;
    pub(crate) const LOCK_BASE: i32 = offset_of!(Thread, locks.base) as i32;
    pub const LOCK_TOP: i32 = offset_of!(Thread, locks.top) as i32;
    pub const LOCK_END: i32 = offset_of!(Thread, locks.end) as i32;
    pub const OBJECT: i32 = offset_of!(Thread, object) as i32;
    pub(crate) const PENDING_EXCEPTION: i32 = offset_of!(Thread, pending_exception) as i32;
    pub const STATE: i32 = offset_of!(Thread, state) as i32;
    pub(crate) const EXIT_FRAME: i32 = offset_of!(Thread, exit_frame) as i32;
    pub const ARGUMENTS: i32 = offset_of!(Thread, arguments) as i32;
    pub(crate) const TRANSFER: i32 = offset_of!(Thread, transfer) as i32;
    pub(crate) const VALUE_SCRATCH: i32 = offset_of!(Thread, value_scratch) as i32;
    pub(crate) const OWES_EXCEPTION_CHECK: i32 = offset_of!(Thread, owes_exception_check) as i32;
    pub(crate) const HANDLE_TOP: i32 = offset_of!(Thread, handle_top) as i32;
}

impl Thread {
    /// The `java.lang.Thread`. The VM's own threads have none.
    pub fn object(&self) -> Option<Obj<'_>> {
        // SAFETY: the field is a root.
        unsafe { Obj::from_address(self.object.get()) }
    }

    /// Ties this thread to its `java.lang.Thread`, which is alive from now on.
    pub fn set_object(&self, object: Obj) {
        self.object.set(object.address());
        object.set(known::THREAD_EETOP.offset(), std::ptr::from_ref(self.parker).addr() as u64);
        self.set_status(Status::Runnable);
    }

    pub fn set_status(&self, status: Status) {
        let Some(object) = self.object() else { return };
        if contention::is_measured() {
            self.settle_contention();
        }
        let count = match status {
            Status::Runnable | Status::Terminated => None,
            // A thread that is woken and loses the race for the monitor again has blocked once.
            Status::Blocked if known::THREAD_STATUS.get::<i32>(object) == status as i32 => None,
            Status::Blocked => Some(known::THREAD_VM_TIMES_BLOCKED.offset()),
            _ => Some(known::THREAD_VM_TIMES_WAITED.offset()),
        };
        if let Some(offset) = count {
            object.set(offset, object.get::<i64>(offset) + 1);
        }
        known::THREAD_STATUS.set(object, status as i32);
    }

    pub fn is_in_critical_region(&self) -> bool {
        self.tlab.critical_depth > 0
    }

    /// The object whose monitor this thread is waiting for, or waiting on.
    pub fn queued_on(&self) -> Option<Obj<'_>> {
        // SAFETY: the field is a root.
        unsafe { Obj::from_address(self.queued_on.get()) }
    }

    /// A non-zero identity hash, from a generator that is seeded by the order in which threads start.
    pub(crate) fn draw_hash(&self) -> u32 {
        loop {
            let mut state = self.hash_state.get();
            state ^= state << 13;
            state ^= state >> 17;
            state ^= state << 5;
            self.hash_state.set(state);
            if state >> layout::HASH_SHIFT != 0 {
                return state >> layout::HASH_SHIFT;
            }
        }
    }

    /// Moves the point at which the stack overflows, without losing a request to stop.
    pub(crate) fn set_stack_limit(&mut self, limit: usize) {
        _ = self.poll_limit.compare_exchange(self.stack_limit, limit, Relaxed, Relaxed);
        self.stack_limit = limit;
    }

    /// Visits the references that the thread holds outside its frames.
    pub(crate) fn visit_roots(&mut self, visit: &mut dyn FnMut(&mut usize)) {
        for root in [&mut self.object, &mut self.pending_exception, &mut self.queued_on] {
            if root.get() != 0 {
                visit(root.get_mut());
            }
        }
        let remembered = &mut self.probes.remembered.get_mut().0;
        if *remembered != 0 {
            visit(remembered);
        }
        self.visit_handles(visit);
        self.locks.visit_roots(visit);
    }
}
