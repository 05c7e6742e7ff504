//! Runs the Java programs of `test-programs/` under Derny and compares each with `java`.
//!
//! Tests are named `PROGRAM::MODE`, `update::VERSION::CHECK`, `launcher::CASE`, `agent::CASE` and
//! `benchmark::WORKLOAD`. See `docs/internals/testing.md`.

mod agents;
mod benchmarks;
mod conformance;
mod jdk_updates;
mod launcher_cases;
mod launcher_files;

use std::error::Error;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use libtest_mimic::Trial;

fn main() -> ExitCode {
    harness::run_trials(trials())
}

fn trials() -> Result<Vec<Trial>, Box<dyn Error>> {
    let groups = [
        conformance::trials()?,
        jdk_updates::trials(),
        launcher_cases::trials(),
        agents::trials(),
        benchmarks::trials()?,
    ];
    Ok(groups.into_iter().flatten().collect())
}

fn test_programs() -> PathBuf {
    harness::repository().join("test-programs")
}

/// The name, without its suffix, of each Java source in a folder.
fn java_sources(folder: &Path) -> io::Result<Vec<String>> {
    let paths = harness::program_files(folder, ".java")?;
    Ok(paths.iter().filter_map(|path| Some(Path::new(path).file_stem()?.to_str()?.to_owned())).collect())
}
