//! Each program of `test-programs/conformance`, in each mode. Its README says what a program's first line may ask for.

use std::collections::BTreeSet;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{fs, io};

use harness::{Invocation, Mode, cache, jdk, newest_jdk, releases};
use libtest_mimic::{Failed, Trial};

use crate::{java_sources, test_programs};

const JDK_21: &str = "jdk21";

const MODES: &[Mode] = &[
    Mode { name: "default", flags: &[] },
    Mode { name: "xint", flags: &["-Xint"] },
    Mode { name: "baseline", flags: &["-XX:TieredStopAtLevel=1"] },
    Mode { name: "xcomp", flags: &["-Xcomp"] },
    Mode { name: "early", flags: &["-XX:CompileThresholdScaling=0.01"] },
    Mode { name: "scavenge", flags: &["-XX:+ScavengeALot", "-XX:StressInterval=10000"] },
    Mode { name: "deoptimize", flags: &["-XX:+DeoptimizeALot"] },
    Mode { name: "refined", flags: &["-XX:+RefineALot", "-XX:StressInterval=97", "-XX:CompileThresholdScaling=0.1"] },
    Mode { name: "fenced", flags: &["-XX:-UseSystemMemoryBarrier"] },
    Mode { name: "aligned", flags: &["-XX:ObjectAlignmentInBytes=32"] },
    Mode { name: JDK_21, flags: &[] },
    Mode { name: newest_jdk::NAME, flags: &[] },
];

pub fn trials() -> Result<Vec<Trial>, Box<dyn Error>> {
    let modes = harness::selected_modes(MODES)?;
    let mut trials = Vec::new();
    for name in java_sources(&test_programs().join("conformance"))? {
        let program = Program::read(&name)?;
        for &mode in modes.iter().filter(|mode| program.runs_in(mode.name)) {
            let program = program.clone();
            trials.push(Trial::test(format!("{name}::{}", mode.name), move || program.check_in(mode)));
        }
    }
    Ok(trials)
}

#[derive(Clone)]
pub struct Program {
    name: String,
    path: PathBuf,
    source: String,
}

impl Program {
    pub fn read(name: &str) -> io::Result<Self> {
        let path = test_programs().join(format!("conformance/{name}.java"));
        Ok(Self { name: name.to_owned(), source: fs::read_to_string(&path)?, path })
    }

    /// The oldest release that has what it uses, unless that is 17.
    fn since(&self) -> Option<&str> {
        header(&self.source, "since").first().copied()
    }

    /// Guava's suite takes HotSpot half a minute, where most others take a second.
    fn is_long(&self) -> bool {
        self.name.starts_with("guava_")
    }

    /// The files of `support/` that it imports.
    fn support(&self) -> io::Result<Vec<String>> {
        let is_imported = |path: &String| {
            let class = Path::new(path).file_stem().unwrap_or_default();
            self.source.contains(&format!("support.{}", class.display()))
        };
        Ok(harness::program_files("conformance/support", ".java")?.into_iter().filter(is_imported).collect())
    }

    /// Whether it starts its own executable again, which takes seconds and leaves little to any one tier.
    fn starts_vms(&self) -> bool {
        self.source.contains("support.Processes")
            && ["self()", "child(", "sameVm("].iter().any(|call| self.source.contains(call))
    }

    fn runs_in(&self, mode: &str) -> bool {
        let plain_mode = if self.since().is_some() { newest_jdk::NAME } else { "default" };
        match mode {
            _ if mode == plain_mode || header(&self.source, "also").contains(&mode) => true,
            "scavenge" => true,
            JDK_21 => self.since().is_none_or(|release| release == "21"),
            _ if self.is_long() || self.starts_vms() => false,
            "default" => false,
            "fenced" => self.name.starts_with("thread_"),
            "deoptimize" | "refined" => self.name.starts_with("jit_"),
            "aligned" => ["jit_", "gc_"].iter().any(|prefix| self.name.starts_with(prefix)),
            _ => true,
        }
    }

    fn check_in(&self, mode: Mode) -> Result<(), Failed> {
        match mode.name {
            JDK_21 => self.check_on(releases::home_of(21)?),
            name if name == newest_jdk::NAME || self.since().is_some() => {
                newest_jdk::run(|| self.compare(&self.compile()?, mode.flags))
            }
            _ => self.compare(&self.compile()?, mode.flags),
        }
    }

    /// Compiling takes longer than running, so the classes of the usual JDK serve if every release can load them.
    pub fn check_on(&self, home: PathBuf) -> Result<(), Failed> {
        let class_path = match self.since().is_none() && releases::is_release(&jdk::home()?, 17) {
            true => self.compile()?,
            false => jdk::with_home(home.clone(), || self.compile())?,
        };
        jdk::with_home(home, || self.compare(&class_path, &[]))
    }

    /// Gives the class path.
    fn compile(&self) -> Result<String, Failed> {
        let jars = jars_of(&header(&self.source, "jars"))?;
        let class_path = |classes: &str| jars.iter().fold(classes.to_owned(), |path, jar| format!("{path}:{jar}"));
        let mut sources = self.support()?;
        sources.push(self.path.display().to_string());
        let texts = sources.iter().map(fs::read).collect::<io::Result<Vec<_>>>()?;
        let classes = cache::folder(&self.name, (texts, &jars), |folder| {
            jdk::compile(folder, ["-cp", &class_path("."), "-d", "."].map(String::from).into_iter().chain(sources))
        })?;
        Ok(class_path(&classes.to_string_lossy()))
    }

    fn compare(&self, class_path: &str, flags: &[&str]) -> Result<(), Failed> {
        let status = header(&self.source, "exit").first().map_or(Ok(0), |status| status.parse())?;
        let mut invocation =
            Invocation::new(["-cp", class_path, &self.name]).with_flags(&header(&self.source, "flags"));
        let expected = cache::java_output(&invocation, status)?;
        if expected.is_empty() {
            return Err("the program prints nothing to compare".into());
        }
        match self.starts_vms() && !flags.is_empty() {
            true => invocation.variables.push(("DERNY_OPTIONS", flags.join(" ").leak())),
            false => invocation = invocation.with_flags(flags),
        }
        let limit = harness::time_limit(Duration::from_secs(if self.is_long() { 600 } else { 120 }))?;
        let got = invocation.run(harness::derny(), limit)?;
        harness::verdict(harness::differences(&got, status, &expected), &invocation, &got)
    }
}

/// The words after `key:` in a first line such as `// flags: -Xmx64m; exit: 1`.
fn header<'a>(source: &'a str, key: &str) -> Vec<&'a str> {
    let line = source.lines().next().and_then(|line| line.strip_prefix("//")).unwrap_or_default();
    let value = line.split(';').find_map(|field| field.trim().strip_prefix(key)?.strip_prefix(':'));
    value.unwrap_or_default().split_whitespace().collect()
}

/// The jars of some Debian packages, each once, though a package may link to one under several names.
pub fn jars_of(packages: &[&str]) -> Result<BTreeSet<String>, Failed> {
    let mut jars = BTreeSet::new();
    for package in packages {
        let listing = Command::new("dpkg").args(["-L", package]).output().ok().filter(|dpkg| dpkg.status.success());
        let listing = listing.ok_or(format!("the Debian package {package} is missing: scripts/test installs it"))?;
        for path in String::from_utf8_lossy(&listing.stdout).lines().filter(|path| path.ends_with(".jar")) {
            jars.extend(fs::canonicalize(path).map(|jar| jar.to_string_lossy().into_owned()));
        }
    }
    Ok(jars)
}
