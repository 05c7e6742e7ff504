//! The `derny-lab` binary: tools for reading what Derny, or HotSpot, made of a program, and for experiments.
//!
//! Each subcommand has a module with its `Arguments` and its `run`.

mod api_jar;
mod asm;
mod completions;
mod decode;
mod explore;
mod home;
mod merge;
mod profile;
mod replay;
mod reports;
mod shard;
mod streams;
mod sweep;
mod trace;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use derny_vm::base::output;

type Outcome = Result<ExitCode, Box<dyn Error>>;

/// Tools for profiling, for reading generated code and traces, and for experiments with the race detector.
#[derive(Parser)]
#[command(name = "derny-lab", version)]
enum Tool {
    /// Run a program, and print the optimized code of one method with its source lines
    Asm(asm::Arguments),
    /// Run a program, and show where its time goes, down to the instructions
    Profile(profile::Arguments),
    /// Disassemble the hex blocks in a crash log or a saved listing, Derny's or HotSpot's
    Decode(decode::Arguments),
    /// Print a file of derny --trace as text
    Trace(trace::Arguments),
    /// Run a program at several sampling rates, or values of any flag, and plot what it finds and costs
    Sweep(sweep::Arguments),
    /// Run a program under many schedules of its threads, and save the one that fails
    Explore(explore::Arguments),
    /// Run the race detector or a tool in Java on a file of derny --trace, at any rate
    Replay(replay::Arguments),
    /// Join race reports and tell the new races from those of a baseline, or join the shards of a sweep or an exploration
    Merge(merge::Arguments),
    /// Write the API of Java tools as a jar, for an IDE or javac
    ApiJar(api_jar::Arguments),
    /// Make a folder shaped like a JDK whose bin/java is Derny, for build tools and IDEs
    Home(home::Arguments),
    /// Print a shell's completion script for derny-lab
    Completions(completions::Arguments),
}

fn main() -> ExitCode {
    // HotSpot's spelling works too.
    let arguments = std::env::args_os().scan(false, |is_for_java, argument| {
        *is_for_java |= argument == "--";
        let list =
            argument.to_str().and_then(|it| it.strip_prefix("-XX:PrintAssemblyOptions=")).filter(|_| !*is_for_java);
        Some(list.map(|list| format!("--options={list}").into()).unwrap_or(argument))
    });
    let outcome = match Tool::parse_from(arguments) {
        Tool::Asm(arguments) => asm::run(arguments),
        Tool::Profile(arguments) => profile::run(arguments),
        Tool::Decode(arguments) => decode::run(arguments),
        Tool::Trace(arguments) => trace::run(arguments),
        Tool::Sweep(arguments) => sweep::run(arguments),
        Tool::Explore(arguments) => explore::run(arguments),
        Tool::Replay(arguments) => replay::run(arguments),
        Tool::Merge(arguments) => merge::run(arguments),
        Tool::ApiJar(arguments) => api_jar::run(arguments),
        Tool::Home(arguments) => home::run(arguments),
        Tool::Completions(arguments) => completions::run(arguments),
    };
    outcome.unwrap_or_else(|error| complain(&error.to_string()).into())
}

/// Gives the status to end with.
fn complain(problem: &str) -> u8 {
    eprintln!("derny-lab: {}", output::printable_lines(problem));
    1
}

/// The `derny` beside this executable.
fn derny() -> Result<PathBuf, String> {
    let lab = std::env::current_exe().map_err(|error| format!("cannot find derny-lab's own folder: {error}"))?;
    Ok(lab.with_file_name("derny"))
}

fn cannot_run(derny: &Path, error: std::io::Error) -> String {
    format!("cannot run {}, which has to be in the same folder as derny-lab: {error}", derny.display())
}
