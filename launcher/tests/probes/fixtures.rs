//! The compiled programs and tools, and how to run them. Tools are jars, which saves each run the compiler's start.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use harness::{Invocation, Mode, Outcome, cache, jdk};
use libtest_mimic::Failed;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

pub const ANY_MODE: Mode = Mode { name: "default", flags: &[] };

pub fn test_programs() -> PathBuf {
    harness::repository().join("test-programs")
}

fn sources(folders: [&str; 2]) -> Result<Vec<String>, Failed> {
    Ok([harness::program_files(folders[0], ".java")?, harness::program_files(folders[1], ".java")?].concat())
}

/// It holds the programs' classes, and `NAME.jar` for each tool.
pub fn folder() -> Result<PathBuf, Failed> {
    let api = harness::repository().join("instrumentation/java/derny-api.jar").to_string_lossy().into_owned();
    let programs = sources(["probes/programs", "example-tools/programs"])?;
    let tools = sources(["probes/tools", "example-tools"])?;
    let contents = programs.iter().chain(&tools).chain([&api]).map(fs::read).collect::<Result<Vec<_>, _>>()?;
    cache::folder("probes", contents, |folder| {
        jdk::compile(folder, ["-d", "."].into_iter().chain(programs.iter().map(String::as_str)))?;
        let options = ["-Xlint:all", "-Werror", "-XDstringConcat=inline", "-cp", &api, "-d", "tools"];
        jdk::compile(folder, options.into_iter().chain(tools.iter().map(String::as_str)))?;
        let mut names = tools.iter().filter_map(|path| Path::new(path).file_stem()?.to_str());
        names.try_for_each(|name| pack(folder, name))
    })
}

fn pack(folder: &Path, tool: &str) -> Result<(), Failed> {
    let mut jar = ZipWriter::new(File::create(folder.join(format!("{tool}.jar")))?);
    for entry in fs::read_dir(folder.join("tools"))? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.split(['$', '.']).next() == Some(tool) {
            jar.start_file(name, SimpleFileOptions::default())?;
            jar.write_all(&fs::read(entry.path())?)?;
        }
    }
    Ok(jar.finish().map(drop)?)
}

/// A command line, split as a shell would, to run in [`folder`].
pub fn invocation(mode: Mode, line: &str) -> Result<Invocation, Failed> {
    let words = shlex::split(line).ok_or("a quote is not closed")?;
    Ok(Invocation { folder: Some(folder()?), ..Invocation::new(words) }.with_flags(mode.flags))
}

pub fn run(mode: Mode, line: &str) -> Result<Run, Failed> {
    Run::of(harness::derny().as_ref(), &invocation(mode, line)?)
}

/// A process that has ended. Programs print to standard output, and tools to standard error.
pub struct Run {
    command: String,
    outcome: Outcome,
}

impl Run {
    pub fn of(binary: &Path, invocation: &Invocation) -> Result<Self, Failed> {
        let outcome = invocation.run(binary, harness::time_limit(Duration::from_secs(180))?)?;
        Ok(Self { command: invocation.shell_command(binary), outcome })
    }

    pub fn check(self, holds: bool, problem: impl std::fmt::Display) -> Result<Self, Failed> {
        match holds {
            true => Ok(self),
            false => Err(format!("{problem}\nstderr: {:.1500}\nrerun: {}", self.outcome.stderr, self.command).into()),
        }
    }

    pub fn ends_with(self, status: i32, stdout: &str) -> Result<Self, Failed> {
        let problems = harness::differences(&self.outcome, status, stdout);
        self.check(problems.is_empty(), problems.join("\n"))
    }

    /// The lines of standard error, without those of the stress modes.
    pub fn report(&self) -> Vec<&str> {
        self.outcome
            .stderr
            .lines()
            .filter(|line| !line.starts_with("DeoptimizeALot:") && !line.starts_with("ScavengeALot:"))
            .collect()
    }

    pub fn reports(self, expected: &[&str]) -> Result<(), Failed> {
        let is_same = self.report() == expected;
        self.check(is_same, format!("expected on stderr:\n{}", expected.join("\n"))).map(drop)
    }

    pub fn mentions(self, parts: &[&str]) -> Result<Self, Failed> {
        let missing = Vec::from_iter(parts.iter().filter(|part| !self.outcome.stderr.contains(**part)));
        self.check(missing.is_empty(), format!("stderr lacks {missing:?}"))
    }

    pub fn omits(self, part: &str) -> Result<Self, Failed> {
        let is_absent = !self.outcome.stderr.contains(part);
        self.check(is_absent, format!("stderr mentions {part}"))
    }
}

/// What one of the programs prints under `java`.
pub fn java_output(program: &str) -> Result<String, Failed> {
    cache::java_output(&invocation(ANY_MODE, program)?, 0)
}
