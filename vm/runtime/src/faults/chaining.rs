//! Sharing a signal with native code that has a handler of its own.
//!
//! The handler that was there before the VM's gets what the VM has no use for. So does a later one if the JDK's
//! `libjsig.so` is preloaded, which keeps it from replacing the VM's.

use std::ffi::{CStr, c_void};
use std::mem::{transmute, zeroed};
use std::ptr;
use std::sync::OnceLock;

pub(super) type Handler = unsafe extern "C" fn(i32, *mut libc::siginfo_t, *mut c_void);
type AskLibjsig = unsafe extern "C" fn(i32) -> *const libc::sigaction;

pub struct Others {
    earlier: Vec<(i32, libc::sigaction)>,
    libjsig: Option<AskLibjsig>,
    /// Where the executable is loaded.
    own_base: Option<usize>,
}

pub(crate) static OTHERS: OnceLock<Others> = OnceLock::new();

fn symbol(name: &CStr) -> *mut c_void {
    // SAFETY: the name is a string.
    unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) }
}

fn library_of(address: usize) -> Option<usize> {
    // SAFETY: zero is valid for the structure, and the address is only looked up.
    unsafe {
        let mut info: libc::Dl_info = zeroed();
        (libc::dladdr(address as *const c_void, &raw mut info) != 0).then(|| info.dli_fbase.addr())
    }
}

pub(super) fn install(signals: &[i32], handler: Handler) {
    // SAFETY: `libjsig` gives its functions these signatures. The actions are plain data, and the handler has the
    // signature that SA_SIGINFO asks for.
    unsafe {
        let libjsig = transmute::<*mut c_void, Option<AskLibjsig>>(symbol(c"JVM_get_signal_action"));
        let tell = |name| {
            libjsig.and_then(|_| transmute::<*mut c_void, Option<extern "C" fn()>>(symbol(name))).map(|tell| tell())
        };
        let flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART;
        let action = libc::sigaction { sa_sigaction: handler as usize, sa_flags: flags, ..zeroed() };
        let replace = |&signal: &i32| {
            let mut earlier = zeroed();
            libc::sigaction(signal, &raw const action, &raw mut earlier);
            (signal, earlier)
        };
        tell(c"JVM_begin_signal_setting");
        let earlier = signals.iter().map(replace).collect();
        tell(c"JVM_end_signal_setting");
        OTHERS.get_or_init(|| Others { earlier, libjsig, own_base: library_of(handler as usize) });
    }
}

fn other_action(signal: i32) -> Option<libc::sigaction> {
    let others = OTHERS.get()?;
    let action = match others.libjsig {
        // SAFETY: it gives null, or an entry of its table.
        Some(ask) => *unsafe { ask(signal).as_ref() }?,
        None => others.earlier.iter().find(|earlier| earlier.0 == signal)?.1,
    };
    // The one in the executable is Rust's, which would end the process without a crash log.
    let handler = action.sa_sigaction;
    (![libc::SIG_DFL, libc::SIG_IGN].contains(&handler) && library_of(handler) != others.own_base).then_some(action)
}

/// Says whether another handler has had the signal.
///
/// # Safety
/// The arguments are those of the VM's handler, which is running.
pub(super) unsafe fn pass_on(signal: i32, info: *mut libc::siginfo_t, context: *mut c_void) -> bool {
    let Some(mut action) = other_action(signal) else { return false };
    // SAFETY: the flags say which signature the handler has. The kernel restores the mask when the VM's returns.
    unsafe {
        libc::pthread_sigmask(libc::SIG_BLOCK, &raw const action.sa_mask, ptr::null_mut());
        if action.sa_flags & libc::SA_NODEFER != 0 && libc::sigismember(&raw const action.sa_mask, signal) == 0 {
            libc::sigemptyset(&raw mut action.sa_mask);
            libc::sigaddset(&raw mut action.sa_mask, signal);
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &raw const action.sa_mask, ptr::null_mut());
        }
        match action.sa_flags & libc::SA_SIGINFO {
            0 => transmute::<usize, extern "C" fn(i32)>(action.sa_sigaction)(signal),
            _ => transmute::<usize, Handler>(action.sa_sigaction)(signal, info, context),
        }
    }
    true
}
