//! Starting threads, and attaching them to the VM.

use std::cell::Cell;
use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::{fs, io, ptr};

use super::handle_area::HandleArea;
use super::parker::Parker;
use super::{Thread, float_mode, locks, safepoint};
use crate::heap;
use crate::memory::Mapping;
use crate::options::flags;

/// The part of each stack that Java frames leave free, for Rust, native code and building a `StackOverflowError`.
const STACK_RESERVE: usize = 256 << 10;
const SMALLEST_JAVA_STACK: usize = 128 << 10;
const SIGNAL_STACK: usize = 128 << 10;

thread_local! {
    static CURRENT: Cell<*mut Thread> = const { Cell::new(ptr::null_mut()) };
}

/// The calling thread, or null if it is not attached.
pub fn current() -> *mut Thread {
    CURRENT.get()
}

fn stack_of_current_thread() -> Range<usize> {
    let (mut start, mut size) = (ptr::null_mut(), 0);
    // SAFETY: the attributes are initialized by the first call and destroyed by the last.
    unsafe {
        let mut attributes = std::mem::zeroed();
        libc::pthread_getattr_np(libc::pthread_self(), &raw mut attributes);
        libc::pthread_attr_getstack(&raw const attributes, &raw mut start, &raw mut size);
        libc::pthread_attr_destroy(&raw mut attributes);
    }
    start as usize..start as usize + size
}

fn set_signal_stack(stack: Range<usize>, flags: i32) {
    let stack = libc::stack_t { ss_sp: stack.start as *mut _, ss_flags: flags, ss_size: stack.len() };
    // SAFETY: the range stays mapped until `detach` disables it.
    unsafe { libc::sigaltstack(&raw const stack, ptr::null_mut()) };
}

/// Makes the calling thread known to the VM. It is running on return, and must [`detach`] before it ends.
pub fn attach() -> io::Result<&'static mut Thread> {
    static STARTED: AtomicU32 = AtomicU32::new(1);
    if has_ended() {
        return Err(io::Error::other("the VM has ended"));
    }
    crate::runtime::faults::unblock_signals();
    let stack = stack_of_current_thread();
    let stack_limit = stack.start + STACK_RESERVE.min(stack.len() / 4 * 3);
    let (handle_area, signal_stack) = (HandleArea::new(), Mapping::anywhere(SIGNAL_STACK)?);
    set_signal_stack(signal_stack.range(), 0);
    let thread = Thread {
        jni_functions: crate::library().jni_functions(),
        poll_limit: AtomicUsize::new(stack_limit),
        tlab: heap::Tlab::default(),
        locks: locks::LockStack::new(),
        object: Cell::new(0),
        pending_exception: Cell::new(0),
        state: AtomicU32::new(safepoint::STOPPED),
        poll_countdown: flags().stress_interval.min(i32::MAX as usize) as i32,
        exit_frame: 0,
        arguments: [0; 3],
        handle_top: Cell::new(handle_area.first_slot()),
        probes: crate::probes::ThreadProbes::new()?,
        transfer: Default::default(),
        value_scratch: [0; crate::values::buffering::SCRATCH_WORDS],
        stack_limit,
        uses_reserved_stack: false,
        stack,
        handle_area,
        deleted_handles: Vec::new(),
        handle_frames: Vec::new(),
        hash_state: Cell::new(STARTED.fetch_add(1, Relaxed).wrapping_mul(0x9e37_79b9) | 1),
        parker: Parker::take(),
        queued_on: Cell::new(0),
        dequeued: false.into(),
        defining: Vec::new(),
        redirected: Default::default(),
        throw_depth: 0,
        has_bus_error: false.into(),
        owes_exception_check: false,
        claimed_bytes: 0,
        contention: Default::default(),
        signal_stack,
        _shared: std::marker::PhantomPinned,
    }
    .settle()?;
    CURRENT.set(thread);
    safepoint::register(thread);
    thread.resume();
    thread.join_probes();
    Ok(thread)
}

/// Undoes [`attach`], and releases the monitors that native code left locked.
pub fn detach(t: &'static mut Thread) {
    super::monitor::release_all(t);
    t.leave_probes();
    heap::retire_tlab(t);
    t.stop();
    safepoint::unregister(t);
    CURRENT.set(ptr::null_mut());
    set_signal_stack(t.signal_stack.range(), libc::SS_DISABLE);
    t.parker.give_back();
    // SAFETY: `attach` has settled the thread, and no list holds it any more.
    unsafe { Thread::dispose(t) };
}

static HAS_ENDED: AtomicBool = AtomicBool::new(false);

/// Whether [`stop_for_good`] has been called. No thread can run in the VM any more.
pub fn has_ended() -> bool {
    HAS_ENDED.load(Relaxed)
}

/// Stops all threads, and runs `end` as if the calling one were not attached. It need not be running, or even attached.
pub fn stop_for_good(end: impl FnOnce() -> std::convert::Infallible) -> ! {
    let end = || {
        HAS_ENDED.store(true, Relaxed);
        CURRENT.set(ptr::null_mut());
        end()
    };
    // SAFETY: the pointer is null or this thread's own, and its other borrows end with the process.
    match unsafe { current().as_mut() } {
        Some(t) => match safepoint::stop_the_world(t, |_| end()) {},
        None => match end() {},
    }
}

/// A thread's share of the mappings that Linux allows a process. Running out of them would be fatal wherever it
/// happened, even inside `malloc`, so threads are refused while some are left.
struct MappingShare;

static SHARES_TAKEN: AtomicUsize = AtomicUsize::new(0);

impl MappingShare {
    /// The stack and Rust's signal stack with their guards, our own signal stack, and one for a tool.
    const MAPPINGS: usize = 6;
    const KEPT_FOR_THE_REST: usize = 4096;
    /// So few fit under any limit, which spares most programs the look at it.
    const ALWAYS_GRANTED: usize = 256;

    fn take() -> io::Result<Self> {
        static MOST: LazyLock<usize> = LazyLock::new(|| {
            let limit = fs::read_to_string("/proc/sys/vm/max_map_count").ok().and_then(|text| text.trim().parse().ok());
            limit.unwrap_or(usize::MAX).saturating_sub(MappingShare::KEPT_FOR_THE_REST) / MappingShare::MAPPINGS
        });
        let one_more = |taken| (taken < Self::ALWAYS_GRANTED || taken < *MOST).then_some(taken + 1);
        match SHARES_TAKEN.fetch_update(Relaxed, Relaxed, one_more) {
            Ok(_) => Ok(Self),
            Err(_) => Err(io::Error::other("vm.max_map_count allows no more threads")),
        }
    }
}

impl Drop for MappingShare {
    fn drop(&mut self) {
        SHARES_TAKEN.fetch_sub(1, Relaxed);
    }
}

/// Starts an OS thread with room for `java_stack` bytes of Java frames. `body` attaches it.
pub fn spawn<R: Send + 'static>(
    name: &str,
    java_stack: usize,
    body: impl FnOnce() -> R + Send + 'static,
) -> io::Result<std::thread::JoinHandle<R>> {
    let size = java_stack.max(SMALLEST_JAVA_STACK).saturating_add(STACK_RESERVE);
    let share = MappingShare::take()?;
    std::thread::Builder::new().name(name.replace('\0', " ")).stack_size(size).spawn(move || {
        let _share = share;
        float_mode::reset();
        body()
    })
}
