//! Owns what the test suites share: running a command line under Derny and under the installed `java`, which is the
//! oracle, and saying how the two differ. It must not know Derny's crates, and sees the VM only as a user does.

pub mod browser;
pub mod cache;
mod folder;
pub mod jdk;
pub mod newest_jdk;
mod process;
mod programs;
pub mod releases;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;
use std::{env, fs};

use libtest_mimic::{Arguments, Failed, Trial};

pub use folder::{Folder, assert_in_order};
pub use process::{Invocation, Outcome};
pub use programs::{command, derny, find_on_path, kept_files, lab};

/// Pairs each function with its name.
#[macro_export]
macro_rules! named {
    ($($function:path),* $(,)?) => { [$((stringify!($function), $function as _)),*] };
}

/// The `main` of a suite that finds its tests as it starts.
pub fn run_trials(trials: Result<Vec<Trial>, impl Display>) -> ExitCode {
    match trials {
        Ok(trials) => libtest_mimic::run(&Arguments::from_args(), trials).exit_code(),
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

/// A named set of flags for the VM under test.
#[derive(Clone, Copy)]
pub struct Mode {
    pub name: &'static str,
    pub flags: &'static [&'static str],
}

/// The modes that `DERNY_MODES` names, separated by commas, or else all of them.
pub fn selected_modes(all: &[Mode]) -> Result<Vec<Mode>, String> {
    let Ok(names) = env::var("DERNY_MODES") else { return Ok(all.to_vec()) };
    let find = |name: &str| {
        all.iter().copied().find(|mode| mode.name == name.trim()).ok_or_else(|| {
            let known: Vec<_> = all.iter().map(|mode| mode.name).collect();
            format!("DERNY_MODES names {name:?}; this test's modes are {}", known.join(","))
        })
    };
    names.split(',').map(find).collect()
}

pub fn repository() -> PathBuf {
    let mut harness = PathBuf::from(env!("CARGO_MANIFEST_DIR"));
    harness.pop();
    harness
}

/// The files in a folder of `test-programs/` whose names end in `suffix`, in order.
pub fn program_files(folder: impl AsRef<Path>, suffix: &str) -> std::io::Result<Vec<String>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(repository().join("test-programs").join(folder))? {
        paths.extend(Some(entry?.path().display().to_string()).filter(|path| path.ends_with(suffix)));
    }
    paths.sort();
    Ok(paths)
}

/// How long one run of the VM under test may take: `DERNY_TIMEOUT` seconds, or else `usual`.
pub fn time_limit(usual: Duration) -> Result<Duration, Failed> {
    let Ok(text) = env::var("DERNY_TIMEOUT") else { return Ok(usual) };
    Ok(Duration::from_secs(text.parse().map_err(|_| format!("DERNY_TIMEOUT is {text:?}, not a number of seconds"))?))
}

/// How `got` departs from the expected status and output.
pub fn differences(got: &Outcome, status: i32, stdout: &str) -> Vec<String> {
    let mut found = Vec::new();
    match got.status {
        None => found.push("timed out".to_owned()),
        Some(ended) if ended.code() != Some(status) => found.push(format!("{ended}, expected status {status}")),
        Some(_) => {}
    }
    found.extend(first_difference(&got.stdout, stdout));
    found
}

/// Shows the first line in which two texts differ.
pub fn first_difference(got: &str, expected: &str) -> Option<String> {
    (got != expected).then(|| {
        let [expected, got] = [expected, got].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
        let index = expected.iter().zip(&got).take_while(|(expected, got)| expected == got).count();
        let show = |lines: &[&str]| lines.get(index).map_or("(end of output)".into(), |line| format!("{line:?}"));
        format!("line {0} expected: {1}\nline {0}      got: {2}", index + 1, show(&expected), show(&got))
    })
}

/// Passes if there are no `problems`. Otherwise adds the start of standard error and a command to rerun.
pub fn verdict(mut problems: Vec<String>, invocation: &Invocation, got: &Outcome) -> Result<(), Failed> {
    if problems.is_empty() {
        return Ok(());
    }
    problems.extend(got.stderr.lines().take(12).map(|line| format!("stderr: {line:.200}")));
    problems.extend(got.crash_log.iter().map(|path| format!("crash log: {}", path.display())));
    problems.push(format!("rerun: {}", invocation.shell_command(derny())));
    Err(problems.join("\n").into())
}
