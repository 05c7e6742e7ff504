//! The signal handler, which copies the interrupted thread's registers and stack. It takes no lock, allocates nothing
//! and follows no pointer that it finds, so it is safe at every instruction.

use std::cell::UnsafeCell;
use std::ffi::c_void;
use std::mem::{self, MaybeUninit};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicUsize};
use std::time::Duration;
use std::{io, ptr};

use derny_vm::base::activity::Activity;
use derny_vm::base::{clock, phase};
use derny_vm::threads;

/// The older part of a deeper stack is left out.
const MOST_WORDS: usize = 32 << 10;
/// The profiler's thread may be busy with a page for this many ticks.
const SLOTS_PER_PROCESSOR: usize = 256;

#[derive(Clone, Copy)]
pub struct Registers {
    pub pc: usize,
    pub sp: usize,
    pub fp: usize,
}

pub struct Snapshot {
    pub thread: u32,
    pub uptime: Duration,
    pub activity: Activity,
    pub registers: Registers,
    /// It holds the method while one is being entered.
    pub rbx: usize,
    /// The frame through which the thread last left Java code. It may have returned since.
    pub exit_frame: usize,
    length: usize,
    stack: [MaybeUninit<usize>; MOST_WORDS],
}

impl Snapshot {
    /// What the stack held at `address`, if that has been copied.
    pub fn word(&self, address: usize) -> Option<usize> {
        let index = address.checked_sub(self.registers.sp).filter(|bytes| bytes % 8 == 0)? / 8;
        // SAFETY: the first `length` words have been written.
        self.stack[..self.length].get(index).map(|word| unsafe { word.assume_init() })
    }

    pub fn is_cut_short(&self) -> bool {
        self.length == MOST_WORDS
    }
}

const FREE: u8 = 0;
const CLAIMED: u8 = 1;
const FULL: u8 = 2;

struct Slots {
    states: Box<[AtomicU8]>,
    /// The first free one is always taken, so few of them ever get memory.
    snapshots: Box<[MaybeUninit<UnsafeCell<Snapshot>>]>,
}

// SAFETY: a snapshot is touched only by whoever has changed its state to `CLAIMED`.
unsafe impl Sync for Slots {}

static SLOTS: OnceLock<Slots> = OnceLock::new();
static LOST: AtomicUsize = AtomicUsize::new(0);

pub fn install_handler() -> io::Result<()> {
    let count = SLOTS_PER_PROCESSOR * std::thread::available_parallelism()?.get();
    SLOTS.get_or_init(|| Slots {
        states: (0..count).map(|_| FREE.into()).collect(),
        snapshots: Box::new_uninit_slice(count),
    });
    // The clock starts when it is first read, which a handler must not do.
    clock::uptime();
    // SAFETY: zero is valid for both structures, and the handler has the signature that SA_SIGINFO asks for.
    unsafe {
        let sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART;
        let action = libc::sigaction { sa_sigaction: on_tick as *const () as usize, sa_flags, ..mem::zeroed() };
        libc::sigaction(libc::SIGPROF, &raw const action, ptr::null_mut());
        let mut signals = mem::zeroed();
        libc::sigaddset(&raw mut signals, libc::SIGPROF);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &raw const signals, ptr::null_mut());
    }
    Ok(())
}

unsafe extern "C" fn on_tick(_: i32, _: *mut libc::siginfo_t, context: *mut c_void) {
    let Some(slots) = SLOTS.get().filter(|_| !phase::is_preparing()) else { return };
    let claim = |state: &AtomicU8| state.compare_exchange(FREE, CLAIMED, Acquire, Relaxed).is_ok();
    let Some(index) = slots.states.iter().position(claim) else {
        LOST.fetch_add(1, Relaxed);
        return;
    };
    // SAFETY: the kernel passes the context. The slot has been claimed. A thread is current only while it exists, and
    // its stack is mapped from the stack pointer to its end.
    unsafe {
        let register = |name: i32| (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs[name as usize] as usize;
        let [pc, sp, fp, rbx] = [libc::REG_RIP, libc::REG_RSP, libc::REG_RBP, libc::REG_RBX].map(register);
        let thread = threads::current().as_ref().filter(|thread| thread.stack().contains(&sp));
        let length = thread.map_or(0, |thread| (thread.stack().end - sp) / 8).min(MOST_WORDS);
        let snapshot = UnsafeCell::raw_get(slots.snapshots[index].as_ptr());
        (*snapshot).thread = super::timers::calling_thread() as u32;
        (*snapshot).uptime = clock::uptime();
        (*snapshot).activity = Activity::current();
        (*snapshot).registers = Registers { pc, sp, fp };
        (*snapshot).rbx = rbx;
        (*snapshot).exit_frame = thread.map_or(0, |thread| thread.exit_frame());
        (*snapshot).length = length;
        (&raw mut (*snapshot).stack).cast::<u8>().copy_from_nonoverlapping(sp as *const u8, 8 * length);
    }
    slots.states[index].store(FULL, Release);
}

/// Shows each finished snapshot and frees it. Gives the number of those that have found no room since the last call.
pub fn drain(mut visit: impl FnMut(&Snapshot)) -> usize {
    for (state, snapshot) in SLOTS.get().into_iter().flat_map(|slots| slots.states.iter().zip(&slots.snapshots)) {
        if state.load(Relaxed) == FULL && state.compare_exchange(FULL, CLAIMED, Acquire, Relaxed).is_ok() {
            // SAFETY: a handler has filled it, and it is claimed again.
            visit(unsafe { &*UnsafeCell::raw_get(snapshot.as_ptr()) });
            state.store(FREE, Release);
        }
    }
    LOST.swap(0, Relaxed)
}
