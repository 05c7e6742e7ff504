//! Turns `java`'s command line into plain data. Nothing here prints, exits or starts a VM. It reads only the
//! options in the JDK's image, and what the command line names: files of options, wildcard folders and a `.class` file.
//!
//! `words` splits text into words, `parser` walks them, and `vm_options` applies each, with `xx_flags`,
//! `compile_command` and `log_options` for the VM's [`Options`], `library_options` for the class library, and
//! `tool_options` and `inheritance` for the tools. `hotspot_flags` lists what is ignored or refused, and `class_path`
//! works out class paths.

mod class_path;
mod compile_command;
mod error;
mod help;
mod hotspot_flags;
mod inheritance;
mod library_options;
mod log_options;
mod parser;
mod sizes;
#[cfg(test)]
mod tests;
mod tool_options;
mod vm_options;
mod words;
mod xx_flags;

use std::ffi::OsString;
use std::path::PathBuf;

use derny_jdk::{Agent, Assertions, ModuleQuestion, Target};
use derny_vm::base::options::Options;
pub use error::UsageError;
pub use help::{HELP, extra_help};
use inheritance::Inheritance;
pub use parser::parse;
pub use tool_options::ToolOptions;

/// Everything that a command line asks for.
#[derive(Debug, Default)]
pub struct Command {
    pub action: Action,
    pub options: Options,
    pub listing: derny_listing::report::Settings,
    pub tools: ToolOptions,
    pub inheritance: Inheritance,
    /// `--jdk=DIR`.
    pub jdk: Option<PathBuf>,
    /// System properties in order of first mention, each once, with its last value. They include the class
    /// path, `sun.java.launcher`, and the module flags in the form that the class library reads.
    pub properties: Vec<(String, String)>,
    pub assertions: Assertions,
    /// `-Xbootclasspath/a`.
    pub boot_class_path: Vec<PathBuf>,
    pub agents: Vec<Agent>,
    /// What `RuntimeMXBean.getInputArguments` lists.
    pub vm_arguments: Vec<String>,
    /// `-showversion`: where to print the version before going on.
    pub show_version: Option<Stream>,
    /// The whole of `-XshowSettings[:SECTION]`.
    pub show_settings: Option<String>,
    /// `--dry-run`.
    pub is_dry_run: bool,
    /// `-splash:FILE`.
    pub splash: Option<String>,
    /// Lines for standard error, to print before anything else.
    pub notes: Vec<String>,
    /// `-XX:CompileCommand=quiet` has been seen.
    is_quiet: bool,
}

const WARNING: &str = "Derny warning: ";

impl Command {
    fn warn(&mut self, text: String) {
        self.notes.push(format!("{WARNING}{text}"));
    }

    pub fn property(&self, key: &str) -> Option<&str> {
        self.properties.iter().find(|(known, _)| known == key).map(|(_, value)| value.as_str())
    }

    pub fn set_property(&mut self, key: &str, value: &str) {
        match self.properties.iter_mut().find(|(known, _)| known == key) {
            Some((_, old)) => *old = value.to_owned(),
            None => self.properties.push((key.to_owned(), value.to_owned())),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Action {
    /// Print [`HELP`].
    #[default]
    Help,
    /// Print [`extra_help`].
    ExtraHelp,
    Version(Stream),
    Modules(ModuleQuestion),
    /// `arguments` go to `main` as they are. For a source file they begin with its path, which is where
    /// the JDK's source launcher looks for it.
    Run {
        target: Target,
        arguments: Vec<OsString>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}
