//! What the `programs` and `random_programs` tests share: running a command line under Derny and under the
//! installed `java`, which is the oracle, and saying how the two differ.

pub mod cache;
pub mod jdk;
mod process;

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use libtest_mimic::Failed;

pub use process::{Invocation, Outcome};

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

/// The binary that cargo built, unless `DERNY_UNDER_TEST` names another.
pub fn vm_under_test() -> PathBuf {
    match env::var("DERNY_UNDER_TEST") {
        Err(_) => env!("CARGO_BIN_EXE_derny").into(),
        // Cargo runs tests in `launcher/`, but people write paths from the top of the repository.
        Ok(path) if path.contains('/') => repository().join(path),
        Ok(name) => jdk::find_on_path(&name).unwrap_or_else(|| name.into()),
    }
}

pub fn repository() -> PathBuf {
    let mut launcher = PathBuf::from(env!("CARGO_MANIFEST_DIR"));
    launcher.pop();
    launcher
}

/// How long one run of the VM under test may take: `DERNY_TIMEOUT` seconds, or else `usual`.
pub fn time_limit(usual: Duration) -> Result<Duration, Failed> {
    let Ok(text) = env::var("DERNY_TIMEOUT") else { return Ok(usual) };
    Ok(Duration::from_secs(text.parse().map_err(|_| format!("DERNY_TIMEOUT is {text:?}, not a number of seconds"))?))
}

/// How `got` departs from the expected status and output, a line each.
pub fn differences(got: &Outcome, status: i32, stdout: &str) -> Vec<String> {
    let mut found = Vec::new();
    match got.status {
        None => found.push("timed out".to_owned()),
        Some(ended) if ended.code() != Some(status) => found.push(format!("{ended}, expected status {status}")),
        Some(_) => {}
    }
    if got.stdout != stdout {
        let [expected, seen] = [stdout, &got.stdout].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
        let index = expected.iter().zip(&seen).take_while(|(expected, seen)| expected == seen).count();
        let show = |lines: &[&str]| lines.get(index).map_or("(end of output)".into(), |line| format!("{line:?}"));
        found.push(format!("line {} expected: {}", index + 1, show(&expected)));
        found.push(format!("line {}      got: {}", index + 1, show(&seen)));
    }
    found
}

/// Passes if there are no `problems`. Otherwise adds the start of standard error and a command to rerun.
pub fn verdict(mut problems: Vec<String>, invocation: &Invocation, got: &Outcome) -> Result<(), Failed> {
    if problems.is_empty() {
        return Ok(());
    }
    problems.extend(got.stderr.lines().take(12).map(|line| format!("stderr: {line:.200}")));
    problems.extend(got.crash_log.iter().map(|path| format!("crash log: {}", path.display())));
    problems.push(format!("rerun: {}", invocation.shell_command(&vm_under_test())));
    Err(problems.join("\n").into())
}
