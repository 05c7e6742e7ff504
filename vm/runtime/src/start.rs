//! Bringing the layers up in order, and what they print at the end.

use std::io::Write;

use derny_base::clock::uptime;
use derny_base::options::Options;
use derny_base::{log, machine, memory, options};
use derny_code::{cache, observers};
use derny_heap as heap;
use derny_threads::Thread;

use crate::entries::deoptimize;
use crate::errors::Result;
use crate::library::Library;
use crate::tiering::Compilers;
use crate::watcher::Watcher;
use crate::{attachment, faults, interpreter, leaves, loading, tiering};

/// Creates this process's VM and attaches the calling thread to it. No Java code has run on return.
pub fn start(
    mut options: Options,
    library: &'static dyn Library,
    compilers: Compilers,
    watcher: Option<&'static dyn Watcher>,
) -> Result<&'static mut Thread<'static>, String> {
    // The clock starts when it is first read.
    uptime();
    machine::check_processor()?;
    log::open(&options.logs)?;
    options.newest_class_version = library.newest_class_version();
    options.probing = watcher.map(Watcher::probing).unwrap_or_default();
    options::install(options);
    crate::library::install(library);
    watcher.into_iter().for_each(crate::watcher::install);
    faults::install_handlers();
    memory::initialize()?;
    heap::initialize(cache::used)?;
    cache::reserve()?;
    leaves::fill_table();
    derny_code::generate_stubs();
    watcher.inspect(|watcher| watcher.generate_stubs());
    interpreter::generate();
    tiering::initialize(compilers);
    let t = attachment::attach().map_err(|error| format!("cannot set up the main thread: {error}"))?;
    t.scope(loading::bootstrap).map_err(|_| "cannot load the first classes of the library")?;
    Ok(t)
}

/// Prints what the options ask for at exit. Call it once, just before the process ends.
/// Says whether all output was written.
pub fn report_at_exit() -> bool {
    tiering::optimize_shown_methods();
    let flags = options::flags();
    if flags.scavenge_a_lot {
        eprintln!("ScavengeALot: {} collections", heap::statistics().stress_collections);
    }
    if flags.deoptimize_a_lot {
        eprintln!("DeoptimizeALot: {} deoptimizations", deoptimize::stress_count());
    }
    let mut is_complete = true;
    observers::all().for_each(|observer| {
        is_complete &=
            observer.exiting().inspect_err(|error| _ = writeln!(std::io::stderr(), "derny: {error}")).is_ok();
    });
    is_complete
}
