//! From the command line's settings to a running program.
//!
//! `sequence` brings the class library up, `properties` and `assertions` answer its questions about the settings, and
//! `launch` runs the `program`, whose `main_method` may have one of four forms, and ends the VM. The other modules
//! each serve a few options.

mod assertions;
mod flag_listing;
mod launch;
mod main_method;
mod management_agent;
mod program;
mod properties;
mod questions;
mod sequence;
mod splash;

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::OnceLock;

pub use assertions::Assertions;
use derny_vm::Native;
use derny_vm::classes::MethodRef;
use derny_vm::options::Options;
use derny_vm::tiering::Compilers;
pub use program::{Program, Target};
pub use questions::ModuleQuestion;

use crate::agents::{self, Agent};
use crate::installation::Installation;
use crate::loading::BootClassPath;

/// What the command line says to the class library.
#[derive(Debug, Default)]
pub struct Settings {
    /// `--jdk=DIR`.
    pub jdk: Option<PathBuf>,
    /// System properties, the module options among them.
    pub properties: Vec<(String, String)>,
    pub vm_arguments: Vec<String>,
    pub assertions: Assertions,
    /// `-Xbootclasspath/a`.
    pub boot_class_path: Vec<PathBuf>,
    pub extension: Option<Extension>,
    /// They are removed when the VM exits.
    pub temporary_files: Vec<PathBuf>,
    pub agents: Vec<Agent>,
    pub print_version: Option<VersionRequest>,
    /// The whole of `-XshowSettings[:SECTION]`.
    pub show_settings: Option<String>,
    pub module_question: Option<ModuleQuestion>,
    pub program: Option<Program>,
    /// `--dry-run`.
    pub is_dry_run: bool,
    /// `-splash:FILE`.
    pub splash: Option<String>,
    /// The options that a forked JVM gets before its own.
    pub fork_options: Vec<String>,
}

/// Classes that are part of the executable. The boot loader finds them as if they were first on `-Xbootclasspath/a`.
#[derive(Clone, Copy, Debug)]
pub struct Extension {
    /// Where the classes are said to come from.
    pub name: &'static str,
    pub read_class: fn(&str) -> Option<Box<[u8]>>,
    pub find_native: fn(MethodRef) -> Option<Native>,
}

#[derive(Clone, Copy, Debug)]
pub struct VersionRequest {
    pub to_standard_error: bool,
}

struct Process {
    settings: Settings,
    installation: Installation,
    class_path: BootClassPath,
}

static PROCESS: OnceLock<Process> = OnceLock::new();

fn process() -> &'static Process {
    PROCESS.get().expect("`run` has found the JDK")
}

pub fn settings() -> &'static Settings {
    &process().settings
}

pub fn installation() -> &'static Installation {
    &process().installation
}

pub fn class_path() -> &'static BootClassPath {
    &process().class_path
}

/// Runs a VM and ends the process with it. Returns only the reason why the VM could not start.
pub fn run(mut settings: Settings, options: Options, compilers: Compilers) -> Result<Infallible, String> {
    if options.flags.max_file_limit {
        crate::system::raise_open_file_limit();
    }
    let installation = Installation::find(settings.jdk.as_deref())?;
    // Being last, it overrides a `-D` of the same name.
    let command = settings.program.as_ref().map(|program| program.command(installation.release));
    settings.properties.extend(command.map(|command| ("sun.java.command".into(), command)));
    agents::prepare(&mut settings)?;
    splash::show(&settings, &installation.home);
    let class_path = BootClassPath::open(&installation.home, &settings)?;
    crate::natives::load_boot_libraries(&installation.home)?;
    PROCESS.set(Process { settings, installation, class_path }).map_err(|_| "a process holds one VM")?;

    // The process's first thread has a stack whose size is not ours to choose.
    let main = derny_vm::threads::spawn("main", options.stack_size, || {
        let t = derny_vm::create(options, &crate::OpenJdk, compilers)?;
        flag_listing::print();
        t.scope(sequence::boot).map_err(|thrown| sequence::describe_failure(t, thrown))?;
        derny_vm::program::prepare(t)?;
        launch::run_and_exit(t)
    });
    let main = main.map_err(|error| format!("cannot start the main thread: {error}"))?;
    main.join().map_err(|_| "the main thread panicked")?
}
