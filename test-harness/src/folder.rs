//! Runs `derny`, `derny-lab` and other programs in a scratch folder.

use std::path::PathBuf;
use std::time::Duration;

use libtest_mimic::Failed;
use tempfile::TempDir;

use crate::{Invocation, Outcome, jdk};

/// A scratch folder in which programs run.
pub struct Folder(TempDir);

impl Folder {
    /// It holds the source and the classes of one program from `test-programs/tools/`.
    pub fn with_program(name: &str) -> Result<Self, Failed> {
        Self::with_programs(&[name])
    }

    pub fn with_programs(names: &[&str]) -> Result<Self, Failed> {
        let (folder, sources) = (Self::empty()?, Vec::from_iter(names.iter().map(|name| format!("{name}.java"))));
        for source in &sources {
            std::fs::copy(crate::repository().join("test-programs/tools").join(source), folder.path(source))?;
        }
        jdk::compile(folder.0.path(), sources)?;
        Ok(folder)
    }

    /// Unlike `/tmp`, the target folder is sure to allow the executable mapping of a jitdump file.
    pub fn empty() -> Result<Self, Failed> {
        Ok(Self(tempfile::tempdir_in(crate::kept_files())?))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn run(&self, program: &str, arguments: &[&str]) -> Result<Outcome, Failed> {
        let invocation =
            Invocation { folder: Some(self.0.path().into()), ..Invocation::new(arguments.iter().copied()) };
        invocation.run(program, crate::time_limit(Duration::from_secs(180))?)
    }

    /// The standard output of a run that has to succeed.
    pub fn output(&self, program: &str, arguments: &[&str]) -> Result<String, Failed> {
        let outcome = self.run(program, arguments)?;
        match outcome.status {
            Some(status) if status.success() => Ok(outcome.stdout),
            status => Err(format!("{program} {arguments:?} ended with {status:?}:\n{}", outcome.stderr).into()),
        }
    }
}

#[track_caller]
pub fn assert_in_order(text: &str, expected: &[&str]) {
    expected.iter().fold(text, |rest, part| match rest.split_once(part) {
        Some((_, after)) => after,
        None => panic!("{part:?} is missing or out of order in:\n{text}"),
    });
}
