//! The core of Derny: heap, classes, threads, frames, the interpreter, the code cache and tiering.
//! [`probes`] let tools watch all of them.
//!
//! This crate is internal, and its API may change in any release. It uses only `derny-classfile`. The class library
//! plugs in through [`Library`], and the compilers through [`tiering::Compilers`].

pub mod classes;
pub mod code;
mod emergencies;
pub mod frames;
pub mod heap;
pub mod interpreter;
pub mod log;
pub mod machine;
pub mod memory;
pub mod object;
pub mod options;
pub mod output;
pub mod probes;
pub mod program;
pub mod runtime;
pub mod threads;
pub mod tiering;
pub mod values;

use std::ffi::c_void;
use std::io::Write;
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, Instant};

use classes::MethodRef;
use runtime::errors::Result;
use threads::Thread;

/// The function behind a native method. It takes JNI's arguments: the thread as `JNIEnv`, the receiver or class, and
/// the method's own, with references as handles.
#[derive(Clone, Copy, Debug)]
pub enum Native {
    /// Runs with the thread stopped, as all foreign code does.
    Foreign(usize),
    /// Part of the VM: runs with the thread running.
    Internal(usize),
}

/// What the VM needs from the class library's side.
pub trait Library: Sync {
    /// The bytes of a class of the boot loader, and where they came from.
    fn boot_class(&self, t: &mut Thread, name: &str) -> Option<(Box<[u8]>, String)>;
    /// Finds the function for a native method that has none registered, or throws `UnsatisfiedLinkError`.
    fn find_native(&self, t: &mut Thread, method: MethodRef) -> Result<Native>;
    /// Whether a built-in `loader` would find the class `name` marked as a value class. It may miss some, and loads none.
    fn is_marked_value(&self, loader: classes::LoaderRef, name: &str) -> bool;
    /// The table that each thread's `JNIEnv` points to.
    fn jni_functions(&self) -> *const c_void;
    /// The highest major version of class files that the library supports.
    fn newest_class_version(&self) -> u16;
}

type Output = Box<dyn Fn(&str) + Send + Sync>;

static LIBRARY: OnceLock<&dyn Library> = OnceLock::new();
static OUTPUT: OnceLock<Output> = OnceLock::new();
static START: LazyLock<Instant> = LazyLock::new(Instant::now);

pub(crate) fn library() -> &'static dyn Library {
    *LIBRARY.get().expect("the VM has been created")
}

pub fn uptime() -> Duration {
    START.elapsed()
}

/// Prints one whole line of the VM's own output. A closed pipe is no error.
pub fn print_line(line: std::fmt::Arguments) {
    let line = format!("{}\n", output::printable_lines(&line.to_string()));
    match OUTPUT.get() {
        Some(write) => write(&line),
        None => _ = std::io::stdout().lock().write_all(line.as_bytes()),
    }
}

/// Sends the VM's own output to `write` instead of standard output. Only the first call counts.
pub fn redirect_output(write: Output) {
    OUTPUT.get_or_init(|| write);
}

/// Creates this process's VM and attaches the calling thread to it. No Java code has run on return.
pub fn create(
    options: options::Options,
    library: &'static dyn Library,
    compilers: tiering::Compilers,
) -> Result<&'static mut Thread, String> {
    LazyLock::force(&START);
    machine::check_processor()?;
    log::open(&options.logs)?;
    options::install(options);
    LIBRARY.get_or_init(|| library);
    runtime::faults::install_handlers();
    memory::initialize()?;
    heap::initialize()?;
    code::cache::reserve()?;
    code::initialize();
    tiering::initialize(compilers);
    let t = threads::attach().map_err(|error| format!("cannot set up the main thread: {error}"))?;
    t.scope(classes::bootstrap).map_err(|_| "cannot load the first classes of the library")?;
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
        eprintln!("DeoptimizeALot: {} deoptimizations", runtime::deoptimize::stress_count());
    }
    let mut is_complete = true;
    code::observers::all().for_each(|observer| {
        is_complete &=
            observer.exiting().inspect_err(|error| _ = writeln!(std::io::stderr(), "derny: {error}")).is_ok();
    });
    is_complete
}
