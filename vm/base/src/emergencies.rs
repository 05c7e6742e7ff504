//! What the operator has asked for when memory runs out or the VM crashes: `-XX:OnOutOfMemoryError`, `-XX:ErrorFile`
//! and their kin.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use crate::options;
use crate::options::{Options, options};

const STATUS_OUT_OF_MEMORY: i32 = 3;

static CRASH: OnceLock<fn(&str) -> !> = OnceLock::new();

/// Has [`fatal`] end the process through `crash`, which can describe what the thread was doing.
pub fn crash_through(crash: fn(&str) -> !) {
    CRASH.get_or_init(|| crash);
}

/// Ends the process with a crash log: the VM cannot go on. In a process without a VM it panics.
pub fn fatal(message: &str) -> ! {
    let headline = format!("Fatal error: {message}");
    match CRASH.get() {
        Some(crash) => crash(&headline),
        None => panic!("{headline}"),
    }
}

/// The VM is about to throw an `OutOfMemoryError` for its heap or its classes. Only the first counts.
/// `while_stopped` runs its argument in a way that holds up no other thread.
pub fn obey_lack_of_memory(message: &str, while_stopped: impl FnOnce(&dyn Fn())) {
    static HAS_HAPPENED: AtomicBool = AtomicBool::new(false);
    if HAS_HAPPENED.swap(true, SeqCst) {
        return;
    }
    let Options { flags, on_out_of_memory, .. } = options();
    if !on_out_of_memory.is_empty() {
        crate::output::print_line(format_args!("#\n# java.lang.OutOfMemoryError: {message}"));
        // A command may well ask for a thread dump.
        while_stopped(&|| run_commands(on_out_of_memory));
    }
    if flags.crash_on_out_of_memory {
        crate::output::print_line(format_args!("Aborting due to java.lang.OutOfMemoryError: {message}"));
        fatal(&format!("out of memory under -XX:+CrashOnOutOfMemoryError: {message}"));
    }
    if flags.exit_on_out_of_memory {
        crate::output::print_line(format_args!("Terminating due to java.lang.OutOfMemoryError: {message}"));
        exit_at_once(STATUS_OUT_OF_MEMORY);
    }
}

fn exit_at_once(status: i32) -> ! {
    // SAFETY: the call has no precondition.
    unsafe { libc::_exit(status) }
}

fn with_process_id(text: &str) -> String {
    let id = process::id().to_string();
    Vec::from_iter(text.split("%%").map(|part| part.replace("%p", &id))).join("%")
}

fn run_commands(lists: &[String]) {
    let commands = lists.iter().flat_map(|list| list.split(';')).map(str::trim).filter(|command| !command.is_empty());
    for command in commands.map(with_process_id) {
        // Unlike the VM's other output, this must not wait for a lock that a crashed thread holds.
        _ = writeln!(io::stderr(), "#   Executing /bin/sh -c \"{command}\"...");
        if let Err(error) = Command::new("/bin/sh").args(["-c", &command]).status() {
            _ = writeln!(io::stderr(), "#   It cannot be started: {error}");
        }
    }
}

/// Where the crash log goes, and what to call that place. A file that cannot be written gives way to the next.
pub fn open_crash_log() -> Option<(Box<dyn Write>, String)> {
    let options = options::if_installed();
    match options.map(|options| &options.flags) {
        Some(flags) if flags.error_file_to_stdout => return Some((Box::new(io::stdout()), "standard output".into())),
        Some(flags) if flags.error_file_to_stderr => return Some((Box::new(io::stderr()), "standard error".into())),
        _ => {}
    }
    let usual = PathBuf::from(with_process_id("hs_err_pid%p.log"));
    let shared = Path::new("/tmp").join(&usual);
    let chosen = options.and_then(|options| options.error_file.as_deref()).map(|name| with_process_id(name).into());
    let own = chosen.into_iter().chain([usual]).find_map(|path| Some((File::create(&path).ok()?, path)));
    // Another user may have laid a link there.
    let (file, path) = own.or_else(|| Some((File::create_new(&shared).ok()?, shared)))?;
    Some((Box::new(file), path.display().to_string()))
}

/// Ends the process once the crash log has been written.
pub fn end_after_crash() -> ! {
    if let Some(options) = options::if_installed() {
        run_commands(&options.on_error);
        if !options.flags.create_core_dump {
            exit_at_once(1);
        }
    }
    process::abort()
}
