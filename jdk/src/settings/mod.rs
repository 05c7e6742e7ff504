//! What the command line says to the class library, as plain data. It must not know who acts on it.

mod program;

use std::path::PathBuf;

use derny_vm::model::classes::MethodRef;
use derny_vm::runtime::library::Native;
pub use program::{Program, Target};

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
    /// Further `vm_arguments` that only the launcher of source files sees. It passes some on to the compiler.
    pub source_launcher_arguments: Vec<String>,
    /// It is removed, with all that it holds, when the VM exits.
    pub temporary_folder: Option<PathBuf>,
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

/// `-ea` and its kin. Names have dots, and of two switches for one name the later counts.
#[derive(Debug, Default)]
pub struct Assertions {
    /// For the classes of the boot loader.
    pub system_default: bool,
    pub user_default: bool,
    /// Each covers the packages below it too. The unnamed package is the empty string.
    pub packages: Vec<(String, bool)>,
    pub classes: Vec<(String, bool)>,
}

/// `-javaagent:JAR[=OPTIONS]`.
#[derive(Debug, PartialEq, Eq)]
pub struct Agent {
    pub jar: PathBuf,
    pub options: Option<String>,
}

/// One of these takes the place of the program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ModuleQuestion {
    List,
    Describe(String),
    Validate,
}
