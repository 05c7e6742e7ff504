//! Each program of `test-programs/conformance`, in each mode.
//!
//! A program whose first line has `since: 21` or `since: 25` needs a newer library, and runs on JDK 25 in all modes.

use std::collections::BTreeSet;
use std::error::Error;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use libtest_mimic::{Failed, Trial};

use crate::oracle::{self, Invocation, Mode, cache, jdk};
use crate::{java_sources, newest_jdk, test_programs};

const MODES: &[Mode] = &[
    Mode { name: "default", flags: &[] },
    Mode { name: "xint", flags: &["-Xint"] },
    Mode { name: "baseline", flags: &["-XX:TieredStopAtLevel=1"] },
    Mode { name: "xcomp", flags: &["-Xcomp"] },
    Mode { name: "early", flags: &["-XX:CompileThresholdScaling=0.01"] },
    Mode { name: "scavenge", flags: &["-XX:+ScavengeALot"] },
    Mode { name: "deoptimize", flags: &["-XX:+DeoptimizeALot"] },
    Mode { name: newest_jdk::NAME, flags: &[] },
];

pub fn trials() -> Result<Vec<Trial>, Box<dyn Error>> {
    let modes = oracle::selected_modes(MODES)?;
    let mut trials = Vec::new();
    for program in java_sources(&test_programs().join("conformance"))? {
        let needs_newest = !header(&fs::read_to_string(path_of(&program))?, "since").is_empty();
        for &mode in modes.iter().filter(|mode| runs_in(&program, mode) && !(needs_newest && mode.name == "default")) {
            let program = program.clone();
            let trial = Trial::test(format!("{program}::{}", mode.name), move || {
                match needs_newest || mode.name == newest_jdk::NAME {
                    true => newest_jdk::run(|| check(&program, mode)),
                    false => check(&program, mode),
                }
            });
            trials.push(trial);
        }
    }
    Ok(trials)
}

/// Guava's suite takes HotSpot half a minute, where the others take a second.
fn is_long(program: &str) -> bool {
    program.starts_with("guava_")
}

fn runs_in(program: &str, mode: &Mode) -> bool {
    match mode.name {
        "default" => true,
        "scavenge" | "deoptimize" => program.starts_with("jit_"),
        _ => !is_long(program),
    }
}

fn path_of(program: &str) -> PathBuf {
    test_programs().join(format!("conformance/{program}.java"))
}

fn check(program: &str, mode: Mode) -> Result<(), Failed> {
    let path = path_of(program);
    let source = fs::read_to_string(&path)?;
    let status = header(&source, "exit").first().map_or(Ok(0), |status| status.parse())?;
    let jars = jars_of(&header(&source, "jars"))?;
    let class_path = |classes: &str| jars.iter().fold(classes.to_owned(), |path, jar| format!("{path}:{jar}"));
    let classes = cache::folder(program, (&source, &jars), |folder| {
        jdk::compile(folder, ["-cp", &class_path("."), "-d", ".", &path.to_string_lossy()])
    })?;

    let invocation = Invocation::new(["-cp", &class_path(&classes.to_string_lossy()), program])
        .with_flags(&header(&source, "flags"));
    let expected = cache::java_output(&invocation, status)?;
    if expected.is_empty() {
        return Err("the program prints nothing to compare".into());
    }
    let invocation = invocation.with_flags(mode.flags);
    let limit = oracle::time_limit(Duration::from_secs(if is_long(program) { 600 } else { 120 }))?;
    let got = invocation.run(&oracle::vm_under_test(), limit)?;
    oracle::verdict(oracle::differences(&got, status, &expected), &invocation, &got)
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
