//! The signal handler for faults. Null checks and bus errors in `Unsafe` accesses become exceptions, the faults of
//! threads that are not attached go to the earlier handler, and the rest end in a crash log.

use std::ffi::c_void;
use std::sync::OnceLock;

use super::bus_errors;
use super::crash::crash;
use super::entries::Entry;
use crate::code::cache::{self, Content};
use crate::code::{baseline, stubs};
use crate::frames::Word;
use crate::memory::TABLES;
use crate::{interpreter, threads};

const FAULTS: [i32; 4] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE];

/// The handlers that were there before, in the order of [`FAULTS`].
static EARLIER: OnceLock<[libc::sigaction; 4]> = OnceLock::new();

/// The registers at a fault, indexed by `libc::REG_*`.
pub(super) type Context = [i64; 23];

pub(crate) fn install_handlers() {
    // SAFETY: the actions are plain data, and the handler has the signature that SA_SIGINFO asks for.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_fault as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART;
        EARLIER.get_or_init(|| {
            FAULTS.map(|signal| {
                let mut earlier = std::mem::zeroed();
                libc::sigaction(signal, &raw const action, &raw mut earlier);
                earlier
            })
        });
        // The library expects these as errors from `write`.
        libc::signal(libc::SIGPIPE, libc::SIG_IGN);
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
    }
    std::panic::set_hook(Box::new(|panic| crash(&format!("Internal error: {panic}"), None)));
}

/// Sends a fault on null in generated code to where it throws. `None` if it was no null check.
fn redirect_null_check(context: &mut Context) -> Option<()> {
    let pc = context[libc::REG_RIP as usize] as usize;
    let blob = cache::find(pc)?;
    let offset = blob.offset_of(pc);
    let target = match &blob.content {
        Content::Interpreter => interpreter::entry_points().throw_null_pointer,
        Content::Baseline(code) => {
            code.site(offset + 1).filter(|site| site.kind == baseline::SiteKind::NullCheck)?;
            context[libc::REG_RSP as usize] -= 8;
            Word(context[libc::REG_RSP as usize] as usize).set(pc + 1);
            stubs().runtime(Entry::ThrowNullPointer)
        }
        Content::Optimized(code) => {
            let checks = &code.tables.null_checks;
            blob.range.start + checks[checks.binary_search_by_key(&offset, |check| check.0).ok()?].1 as usize
        }
        _ => return None,
    };
    context[libc::REG_RIP as usize] = target as i64;
    Some(())
}

unsafe extern "C" fn on_fault(signal: i32, info: *mut libc::siginfo_t, raw_context: *mut c_void) {
    // SAFETY: the kernel passes both for the length of the handler.
    let (address, context) =
        unsafe { ((*info).si_addr().addr(), &mut (*raw_context.cast::<libc::ucontext_t>()).uc_mcontext.gregs) };
    if signal == libc::SIGSEGV && address < TABLES.start && redirect_null_check(context).is_some() {
        return;
    }
    // SAFETY: as above.
    let is_past_end_of_file = signal == libc::SIGBUS && unsafe { (*info).si_code } == libc::BUS_ADRERR;
    if is_past_end_of_file && !crate::heap::contains(address) && bus_errors::recover(context).is_some() {
        return;
    }
    let earlier = EARLIER.get().and_then(|earlier| earlier.get(FAULTS.iter().position(|&fault| fault == signal)?));
    if let Some(earlier) =
        earlier.filter(|earlier| threads::current().is_null() && earlier.sa_flags & libc::SA_SIGINFO != 0)
    {
        type Handler = unsafe extern "C" fn(i32, *mut libc::siginfo_t, *mut c_void);
        // SAFETY: the handler was installed with SA_SIGINFO, so it has this signature.
        return unsafe { std::mem::transmute::<usize, Handler>(earlier.sa_sigaction)(signal, info, raw_context) };
    }
    let name = ["SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE"][FAULTS.iter().position(|&fault| fault == signal).unwrap_or(0)];
    crash(&format!("{name} at pc={:#018x}, address {address:#x}", context[libc::REG_RIP as usize]), Some(context))
}
