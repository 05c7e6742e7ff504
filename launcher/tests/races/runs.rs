//! Compiles the folders of `test-programs/races`, and runs programs with a report file.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use derny_instrumentation::races::report_file::{Report, Summary};
use harness::{Invocation, Outcome, cache, jdk};
use libtest_mimic::Failed;

pub fn source(path: &str) -> String {
    harness::repository().join("test-programs/races").join(path).to_string_lossy().into_owned()
}

/// The folder's files, with their text.
pub fn sources(folder: &str) -> Result<Vec<(PathBuf, String)>, Failed> {
    let read = |entry: std::io::Result<fs::DirEntry>| {
        entry.and_then(|entry| Ok((entry.path(), fs::read_to_string(entry.path())?)))
    };
    let mut files: Vec<_> = fs::read_dir(source(folder))?.map(read).collect::<Result<_, _>>()?;
    files.sort();
    Ok(files)
}

/// Policies are left out, as Derny compiles those.
pub fn classes(folder: &str) -> Result<String, Failed> {
    let files = sources(folder)?;
    let built = cache::folder("races", &files, |output| {
        let names = files.iter().filter(|file| !file.1.contains("derny.probe")).map(|file| file.0.to_string_lossy());
        let (java, native): (Vec<_>, Vec<_>) = names.partition(|name| name.ends_with(".java"));
        native.iter().try_for_each(|file| jdk::build_library(&**file, &output.join("libnatives.so")))?;
        jdk::compile(output, ["-d".into(), ".".into()].into_iter().chain(java))
    })?;
    Ok(built.to_string_lossy().into_owned())
}

/// The locations in a file of verdicts, whose lines each start with one.
pub fn known_races(path: &str) -> Result<Vec<String>, Failed> {
    let list = fs::read_to_string(source(path))?;
    let verdicts = list.lines().filter(|line| !line.starts_with('#'));
    Ok(verdicts.filter_map(|line| line.split_whitespace().next()).map(String::from).collect())
}

/// Runs a program of the folder with a report file. `main` is the class and its arguments.
pub fn invocation(folder: &str, flags: &[&str], main: &[&str]) -> Result<Invocation, Failed> {
    let classes = classes(folder)?;
    let paths = ["--races-report=report", &format!("-Djava.library.path={classes}"), "-cp", &classes];
    Ok(Invocation::new([flags, &paths, main].concat()))
}

pub struct Run {
    pub outcome: Outcome,
    pub report: Report,
    pub command: String,
}

impl Run {
    pub fn of(folder: &str, flags: &[&str], main: &[&str]) -> Result<Self, Failed> {
        Self::of_invocation(harness::derny(), invocation(folder, flags, main)?)
    }

    /// The program's report, if any, is the file `report`.
    pub fn of_program(program: &str, arguments: &[&str]) -> Result<Self, Failed> {
        Self::of_invocation(program, Invocation::new(arguments.to_vec()))
    }

    pub fn of_invocation(program: &str, invocation: Invocation) -> Result<Self, Failed> {
        let scratch = tempfile::tempdir()?;
        let invocation = Invocation { folder: Some(scratch.path().into()), ..invocation };
        let outcome = invocation.run(program, harness::time_limit(Duration::from_secs(120))?)?;
        let report = Report::parse(&fs::read_to_string(scratch.path().join("report")).unwrap_or_default())?;
        Ok(Self { outcome, report, command: invocation.shell_command(program) })
    }

    pub fn status(&self) -> Option<i32> {
        self.outcome.status?.code()
    }

    pub fn locations(&self) -> Vec<&str> {
        self.report.races.iter().map(|race| &*race.location).collect()
    }

    pub fn summary(&self) -> Result<&Summary, Failed> {
        self.report.summary.as_ref().ok_or_else(|| self.failure("the report has no summary"))
    }

    pub fn failure(&self, problem: &str) -> Failed {
        let Outcome { status, stdout, stderr, .. } = &self.outcome;
        format!("{problem}\n{}\nstatus: {status:?}\nstdout: {stdout}\nstderr: {stderr}", self.command).into()
    }

    pub fn expect(&self, status: i32, locations: &[&str]) -> Result<(), Failed> {
        match self.status() == Some(status) && self.locations() == locations {
            true => Ok(()),
            false => Err(self.failure(&format!("expected status {status} and races on {locations:?}"))),
        }
    }
}
