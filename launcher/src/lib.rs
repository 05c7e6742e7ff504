//! A Java virtual machine for x86-64 Linux that is open to experiments.
//!
//! [`main`] is the `derny` binary, and [`main_with_tool`] is the same with a [`tool`] of your own built in.

// This crate owns the command line, the two binaries and the API for tools in Rust, and wires the other crates together.
// It must not know how any of them works inside: no object layout, no compiler's IR and no function of the JDK's.
//
// `command_line` turns the words into plain data, `listings` and `probes` hand the VM its observers and tools, and
// `java_api` and `tool_compiler` serve tools in Java. Only `tool` and the two functions are public; `inputs`
// and `job` are for `derny-lab`.

mod command_line;
#[doc(hidden)]
pub mod inputs;
mod java_api;
#[doc(hidden)]
pub mod job;
mod listings;
mod probes;
pub mod tool;
mod tool_compiler;

use std::env;
use std::error::Error;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use command_line::{Action, Stream, ToolOptions};
use derny_jdk::{Program, Settings, Target, VersionRequest};
use derny_vm::code::observers;
use derny_vm::runtime::tiering::Compilers;

const COMPILERS: Compilers =
    Compilers { baseline: Some(derny_jit_baseline::compile), optimizing: Some(derny_jit_opt::compile) };

/// Does what the process's command line asks, as `java` would.
///
/// Once a Java program has started, it ends the process itself and this function does not return. The executable has
/// to be linked with the flags that [`tool`] describes.
pub fn main() -> ExitCode {
    run_and_report(ToolOptions::default())
}

/// Like [`main`], with `tool` watching the program.
pub fn main_with_tool(tool: impl tool::Tool) -> ExitCode {
    let mut tools = ToolOptions::default();
    // Being first, it keeps its own flags whatever flags Derny's tools may gain.
    tools.flags.insert(0, Box::new(tool::adapter::Flags::new(tool)));
    run_and_report(tools)
}

fn run_and_report(tools: ToolOptions) -> ExitCode {
    match run(tools) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("derny: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(tools: ToolOptions) -> Result<(), Box<dyn Error>> {
    let mut command = command_line::parse(env::args_os().skip(1).collect(), &|name| env::var_os(name), tools)?;
    command.notes.iter().for_each(|note| eprintln!("{note}"));
    let (version_stream, program) = match command.action.clone() {
        Action::Help => return print_help(command_line::HELP),
        Action::ExtraHelp => return print_help(&command_line::extra_help(&command.tools)),
        Action::Version(stream) => (Some(stream), None),
        Action::Modules(_) => (command.show_version, None),
        Action::Run { target: Target::Jar(path), .. } if !Path::new(&path).is_file() => {
            return Err(format!("cannot find the jar {path}").into());
        }
        Action::Run { target, arguments } => (command.show_version, Some(Program { target, arguments })),
    };
    // This comes first, as the compiler's process is to inherit no observer.
    for flags in &mut command.tools.flags {
        flags.compile_sources(&|sources| tool_compiler::compile(sources, command.jdk.as_deref()))?;
    }
    let mut all_observers = derny_listing::tools::observers(&command.options.flags)?;
    all_observers.extend(listings::observer(&command)?);
    all_observers.extend(listings::page_writer(&command)?);
    all_observers.extend(listings::profiler(&command)?);
    observers::install(all_observers);
    probes::install(&mut command)?;
    let mut settings = Settings {
        jdk: command.jdk,
        properties: command.properties,
        vm_arguments: command.vm_arguments,
        assertions: command.assertions,
        boot_class_path: command.boot_class_path,
        agents: command.agents,
        print_version: version_stream.map(|stream| VersionRequest { to_standard_error: stream == Stream::Stderr }),
        show_settings: command.show_settings,
        module_question: if let Action::Modules(question) = &command.action { Some(question.clone()) } else { None },
        program,
        is_dry_run: command.is_dry_run,
        splash: command.splash,
        fork_options: command.inheritance.for_child(),
        ..Settings::default()
    };
    if derny_vm::probes::has_tools() {
        java_api::add_to_boot_loader(&mut settings);
    }
    let _api_folder = match &command.action {
        Action::Run { target: Target::SourceFile(_), .. } => java_api::offer_to_source_file(&mut settings),
        _ => None,
    };
    match derny_jdk::run(settings, command.options, COMPILERS)? {}
}

fn print_help(text: &str) -> Result<(), Box<dyn Error>> {
    match writeln!(io::stdout(), "{}", text.trim_end()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
