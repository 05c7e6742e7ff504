//! The signal handler for faults. Null checks and bus errors in `Unsafe` accesses become exceptions. Other faults go to
//! a native library's handler if there is one, and else end in a crash log.

pub(crate) mod chaining;
mod crash;
mod crash_code;

use std::ffi::c_void;

use derny_base::emergencies::crash_through;
use derny_base::memory::TABLES;
use derny_code::cache::Content;
use derny_code::entries::Entry;
use derny_code::frames::Word;
use derny_code::{baseline, cache, stubs};
use derny_threads::os_threads::FAULTS;

use crate::bus_errors::Context;
use crate::{bus_errors, interpreter};

/// The library expects errors from `write` instead. A handler, unlike `SIG_IGN`, is not passed on to child processes.
const SURVIVED: [i32; 2] = [libc::SIGPIPE, libc::SIGXFSZ];

pub(crate) fn install_handlers() {
    chaining::install(&[&FAULTS[..], &SURVIVED].concat(), on_signal);
    crash_through(|headline| crash::crash(headline, None));
    std::panic::set_hook(Box::new(|panic| crash::crash(&format!("Internal error: {panic}"), None)));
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
            // SAFETY: this pushes a return address, as a call of the stub would.
            unsafe { Word::at(context[libc::REG_RSP as usize] as usize).set(pc + 1) };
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

unsafe extern "C" fn on_signal(signal: i32, info: *mut libc::siginfo_t, raw_context: *mut c_void) {
    // SAFETY: the kernel passes both for the length of the handler.
    let (address, context) =
        unsafe { ((*info).si_addr().addr(), &mut (*raw_context.cast::<libc::ucontext_t>()).uc_mcontext.gregs) };
    if signal == libc::SIGSEGV && address < TABLES.start && redirect_null_check(context).is_some() {
        return;
    }
    // SAFETY: as above.
    let is_past_end_of_file = signal == libc::SIGBUS && unsafe { (*info).si_code } == libc::BUS_ADRERR;
    if is_past_end_of_file && !derny_heap::contains(address) && bus_errors::recover(context).is_some() {
        return;
    }
    // SAFETY: these are the handler's own arguments.
    if unsafe { chaining::pass_on(signal, info, raw_context) } || SURVIVED.contains(&signal) {
        return;
    }
    let name = ["SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE"][FAULTS.iter().position(|&fault| fault == signal).unwrap_or(0)];
    crash::crash(
        &format!("{name} at pc={:#018x}, address {address:#x}", context[libc::REG_RIP as usize]),
        Some(context),
    )
}
