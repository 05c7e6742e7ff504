//! The installed JDK, found the way Derny finds it, and its tools.

use std::cell::RefCell;
use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use libtest_mimic::Failed;

use crate::{Invocation, Outcome, command, find_on_path};

thread_local! {
    static CHOSEN: RefCell<Option<PathBuf>> = const { RefCell::new(None) };
}

/// Runs `test` with another JDK as both the oracle and Derny's class library.
pub fn with_home<R>(home: PathBuf, test: impl FnOnce() -> R) -> R {
    CHOSEN.set(Some(home));
    let result = test();
    CHOSEN.set(None);
    result
}

pub(crate) fn chosen_home() -> Option<PathBuf> {
    CHOSEN.with_borrow(Clone::clone)
}

pub fn home() -> Result<PathBuf, Failed> {
    let named = env::var_os("JAVA_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
    let around_java = || Some(find_on_path("java")?.canonicalize().ok()?.parent()?.parent()?.to_owned());
    Ok(chosen_home().or(named).or_else(around_java).ok_or("no JDK: set JAVA_HOME, or let scripts/test install one")?)
}

/// Runs one of the JDK's programs, which must end with `status`.
pub fn run(tool: &str, invocation: &Invocation, status: i32) -> Result<Outcome, Failed> {
    let program = home()?.join("bin").join(tool);
    let outcome = invocation.run(&program, Duration::from_secs(900))?;
    if outcome.status.and_then(|ended| ended.code()) != Some(status) {
        let command = invocation.shell_command(&program);
        return Err(format!("the JDK's {tool} did not end with status {status}:\n{}\n{command}", outcome.stderr).into());
    }
    Ok(outcome)
}

/// Runs `javac` in `folder`.
pub fn compile(folder: &Path, arguments: impl IntoIterator<Item = impl Into<String>>) -> Result<(), Failed> {
    let mut invocation = Invocation::new(["-J-XX:TieredStopAtLevel=1", "-g", "-parameters", "-encoding", "UTF-8"]);
    invocation.arguments.extend(arguments.into_iter().map(Into::into));
    invocation.folder = Some(folder.to_owned());
    run("javac", &invocation, 0).map(drop)
}

/// Builds a JNI library from one C file.
pub fn build_library(source: impl AsRef<Path>, library: &Path) -> Result<(), Failed> {
    let (source, include, mut compiler) = (source.as_ref(), home()?.join("include"), command("cc"));
    compiler.args(["-shared", "-fPIC", "-pthread", "-O1", "-I"]).arg(&include).arg("-I").arg(include.join("linux"));
    let status = compiler.arg(source).arg("-o").arg(library).status();
    let is_built = status.map_err(|error| format!("cannot run cc: {error}"))?.success();
    if is_built { Ok(()) } else { Err(format!("cc cannot build {}", source.display()).into()) }
}
