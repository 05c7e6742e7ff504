//! The system's threads: starting them, and making them known to safepoints and to signal handlers.

use std::cell::Cell;
use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::{fs, io, ptr};

use derny_base::options::flags;

use crate::carrier::STACK_RESERVE;
use crate::thread::Thread;
use crate::{float_mode, safepoint};

const SMALLEST_JAVA_STACK: usize = 128 << 10;

thread_local! {
    static CURRENT: Cell<*mut Thread<'static>> = const { Cell::new(ptr::null_mut()) };
}

/// The calling thread, or null if it is not attached.
pub fn current<'s>() -> *mut Thread<'s> {
    CURRENT.get().cast()
}

fn set_signal_stack(stack: Range<usize>, flags: i32) {
    let stack = libc::stack_t { ss_sp: stack.start as *mut _, ss_flags: flags, ss_size: stack.len() };
    // SAFETY: the range stays mapped until `unregister` disables it.
    unsafe { libc::sigaltstack(&raw const stack, ptr::null_mut()) };
}

pub const FAULTS: [i32; 4] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE];

const FROM_OPERATOR: [i32; 4] = [libc::SIGHUP, libc::SIGINT, libc::SIGTERM, libc::SIGQUIT];

/// The process's parent, or the native code that has started this thread, may have blocked them.
fn unblock_signals() {
    let from_operator = FROM_OPERATOR.into_iter().filter(|_| !flags().reduce_signal_usage);
    // SAFETY: zero is the empty set.
    unsafe {
        let mut set = std::mem::zeroed();
        FAULTS.into_iter().chain(from_operator).for_each(|signal| _ = libc::sigaddset(&raw mut set, signal));
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &raw const set, std::ptr::null_mut());
    }
}

/// Makes `t` the calling thread's own. It is running on return.
///
/// # Safety
/// This thread has made `t`, which neither moves nor is dropped before [`unregister`].
pub unsafe fn register(t: &mut Thread<'static>) {
    unblock_signals();
    set_signal_stack(t.carrier.signal_stack.range(), 0);
    CURRENT.set(t);
    safepoint::register(t);
    t.resume();
}

/// # Safety
/// `t` is the calling thread's own, and neither it nor its handles are used again.
pub unsafe fn unregister(t: &mut Thread) {
    t.tlab.retire();
    // SAFETY: nothing below touches the heap.
    unsafe { t.leave_stopped() };
    safepoint::unregister(t);
    CURRENT.set(ptr::null_mut());
    set_signal_stack(t.carrier.signal_stack.range(), libc::SS_DISABLE);
    t.shared.parker.give_back();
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
