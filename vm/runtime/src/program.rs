//! Where the user's program begins and ends, as far as tools, listings and `-Xcomp` are concerned.
//!
//! Before it, Derny may be compiling a source file or a tool with the JDK's compiler, which none of them is to see.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use derny_base::options::{flags, options};
use derny_base::output;
use derny_base::phase::{is_preparing, set_preparing};
use derny_code::observers;
use derny_model::classes::ClassRef;
use derny_threads as threads;
use derny_threads::safepoint::stop_the_world;
use derny_threads::{Stopped, Thread};

use crate::watcher::watcher;
use crate::{attachment, tiering};

static STARTS_WITH_NEXT_CLASS: AtomicBool = AtomicBool::new(false);

/// Gets the tools ready, once the class library has booted.
pub fn prepare(t: &mut Thread) -> Result<(), String> {
    set_preparing(watcher().is_some());
    watcher().map_or(Ok(()), |watcher| watcher.prepare(t))?;
    output::start();
    Ok(())
}

/// The main class is about to be loaded.
pub fn start(t: &mut Thread) {
    let is_watched = options().compile_at_first_call || flags().print_compilation || observers::any_waits_for_program();
    if watcher().is_some() || is_preparing() && is_watched {
        stop_the_world(t, |world| {
            tiering::discard_all_code(world);
            watcher().inspect(|watcher| watcher.switch_on(world));
            tiering::forget_running_compilations();
        });
    }
    set_preparing(false);
    tiering::start_compiling();
    watcher().inspect(|watcher| watcher.program_started(t));
}

/// A source file is about to be compiled. The program starts with the first class that is not the JDK's.
pub fn start_after_compiling() {
    set_preparing(true);
    STARTS_WITH_NEXT_CLASS.store(true, Relaxed);
}

pub(crate) fn class_defined(t: &mut Thread, class: ClassRef) {
    if STARTS_WITH_NEXT_CLASS.load(Relaxed) && !class.is_in_jdk() && STARTS_WITH_NEXT_CLASS.swap(false, Relaxed) {
        start(t);
    }
}

/// Ends the process as `Runtime.halt` does.
pub fn halt(status: i32) -> ! {
    crate::library::library().exit(status)
}

/// The process is about to end with `status`. Gives the status that it is to end with, which a tool may change.
/// The calling thread need not be running, or even attached.
pub fn finish(status: i32) -> i32 {
    let Some(watcher) = watcher() else { return status };
    if threads::current().is_null() && attachment::attach().is_err() {
        return status;
    }
    // SAFETY: the pointer is this thread's own, and its other borrows end with the process.
    unsafe {
        let t = (*threads::current().cast::<Stopped>()).resume();
        let status = watcher.program_ended(t, status);
        t.leave_stopped();
        status
    }
}
