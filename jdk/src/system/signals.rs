//! Signals that Java code handles, and `SIGQUIT`, which prints what each thread is doing.
//!
//! The C handler only counts the signal and wakes a dispatcher. That thread has to exist beforehand, since a handler
//! cannot start one, but it joins the VM only when the first signal comes.

use std::ffi::{c_char, c_int};
use std::sync::Once;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use derny_vm::base::futex;
use derny_vm::base::options::flags;
use derny_vm::model::known_members;
use derny_vm::prelude::*;
use derny_vm::runtime::attachment;
use derny_vm::runtime::calls::call;
use derny_vm::runtime::errors::Result;
use derny_vm::threads;
use derny_vm::threads::Thread;

use crate::exports::from_c_string;
use crate::threads::dump;

known_members! {
    SIGNAL = "jdk/internal/misc/Signal" {
        method DISPATCH = "dispatch" "(I)V";
    }
}

/// Among the handlers that the library names, 0 and 1 are C's default and ignore, and this one is Java's.
const JAVA_HANDLER: usize = 2;
const REFUSED: usize = usize::MAX;
const KEPT_BY_THE_VM: [c_int; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGQUIT];
/// The signals that start a shutdown. If the parent process had one ignored, as `nohup` does, it stays so.
const SHUTDOWN_SIGNALS: [c_int; 3] = [libc::SIGHUP, libc::SIGINT, libc::SIGTERM];

/// By signal, how many have yet to be dispatched.
static PENDING: [AtomicU32; 65] = [const { AtomicU32::new(0) }; 65];
static ARRIVALS: AtomicU32 = AtomicU32::new(0);

extern "C" fn note_signal(signal: c_int) {
    PENDING[signal as usize].fetch_add(1, SeqCst);
    ARRIVALS.fetch_add(1, SeqCst);
    futex::wake(&ARRIVALS, 1);
}

fn next_signal() -> c_int {
    loop {
        let seen = ARRIVALS.load(SeqCst);
        let take = |count: &AtomicU32| count.fetch_update(SeqCst, SeqCst, |count| count.checked_sub(1)).is_ok();
        if let Some(signal) = PENDING.iter().position(take) {
            return signal as c_int;
        }
        futex::wait(&ARRIVALS, seen, None);
    }
}

fn dispatch(t: &mut Thread, signal: c_int) -> Result<()> {
    if signal == libc::SIGQUIT {
        dump::print(t);
        return Ok(());
    }
    if t.object().is_none() {
        t.become_housekeeper();
        crate::threads::adopt_current(t, Some("Signal Dispatcher"), crate::threads::system_group(), true)?;
    }
    let dispatch = DISPATCH.get(t)?;
    call(t, dispatch, &[signal.into()]).map(drop)
}

fn run_dispatcher() {
    let mut signal = next_signal();
    let t = match attachment::attach() {
        Ok(t) => t,
        Err(error) => {
            eprintln!("derny: cannot handle signal {signal}: {error}");
            super::exit(128 + signal)
        }
    };
    loop {
        t.scope(|t| {
            if let Err(thrown) = dispatch(t, signal) {
                eprintln!("derny: {} was thrown while dispatching signal {signal}", t.catch(thrown).class(t));
            }
        });
        signal = t.while_stopped(next_signal);
    }
}

/// Installs `handler`, if there is one, and gives the previous one.
fn exchange_handler(signal: c_int, handler: Option<usize>) -> Option<usize> {
    // SAFETY: zero is valid for the structure, and the handler is ours or one that was installed before.
    unsafe {
        let mut old: libc::sigaction = std::mem::zeroed();
        let new = handler.map(|handler| libc::sigaction {
            sa_sigaction: handler,
            sa_flags: libc::SA_RESTART | libc::SA_SIGINFO,
            ..old
        });
        let new = new.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
        (libc::sigaction(signal, new, &raw mut old) == 0).then_some(old.sa_sigaction)
    }
}

/// `-Xrs`.
fn is_left_alone(signal: c_int) -> bool {
    flags().reduce_signal_usage && SHUTDOWN_SIGNALS.contains(&signal)
}

fn stays_ignored(signal: c_int) -> bool {
    SHUTDOWN_SIGNALS.contains(&signal) && exchange_handler(signal, None) == Some(libc::SIG_IGN)
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RegisterSignal(signal: c_int, handler: usize) -> usize {
    static DISPATCHER: Once = Once::new();
    if KEPT_BY_THE_VM.contains(&signal) || is_left_alone(signal) {
        return REFUSED;
    }
    if stays_ignored(signal) {
        return libc::SIG_IGN;
    }
    let ours = (note_signal as *const ()).addr();
    if handler == JAVA_HANDLER {
        DISPATCHER.call_once(|| {
            if let Err(error) = threads::spawn("Signal Dispatcher", 0, run_dispatcher) {
                eprintln!("derny: cannot start the thread that handles signals: {error}");
            }
            if !flags().reduce_signal_usage {
                exchange_handler(libc::SIGQUIT, Some(ours));
            }
        });
    }
    match exchange_handler(signal, Some(if handler == JAVA_HANDLER { ours } else { handler })) {
        Some(old) if old == ours => JAVA_HANDLER,
        old => old.unwrap_or(REFUSED),
    }
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RaiseSignal(signal: c_int) -> bool {
    // SAFETY: the call has no preconditions.
    !is_left_alone(signal) && !stays_ignored(signal) && unsafe { libc::raise(signal) } == 0
}

/// The number of the signal with `name`, which lacks the prefix `SIG`, or -1.
#[unsafe(no_mangle)]
extern "C" fn JVM_FindSignal(name: *const c_char) -> c_int {
    // In the order of their numbers, from one.
    const NAMES: &str = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP \
                         TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS";
    // SAFETY: `libjava` passes a string.
    let name = unsafe { from_c_string(name) }.unwrap_or_default();
    NAMES.split(' ').position(|known| known == name).map_or(-1, |index| index as c_int + 1)
}
