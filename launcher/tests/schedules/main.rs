//! `derny-lab explore` and `--schedule`, on the programs of `test-programs/schedules`. Each program's first line is its
//! model-labelled verdict.

mod files;

use std::fs;
use std::process::ExitCode;

use harness::{Folder, Outcome, derny, jdk, lab, newest_jdk, releases, repository};
use libtest_mimic::{Failed, Trial};
use serde_json::Value;

const FOUND: i32 = 66;
const SCHEDULE: &str = "--schedule=failure.schedule";
/// The runs after which a correct program counts as not blamed.
const CLEAN_RUNS: &str = "50";

const TIERS_AND_TOOLS: &[&[&str]] = &[
    &["-Xint"],
    &["-Xcomp"],
    &["-XX:+ScavengeALot", "-XX:+DeoptimizeALot", "-XX:CompileThresholdScaling=0.01"],
    &["--trace=/dev/null", "--probes-in=*"],
];

#[derive(Clone)]
struct Program {
    folder: &'static str,
    name: String,
    verdict: String,
}

fn status(outcome: &Outcome) -> Option<i32> {
    outcome.status.and_then(|status| status.code())
}

fn compiled(folder: &str, name: &str) -> Result<Folder, Failed> {
    let scratch = Folder::empty()?;
    let sources = [format!("{folder}/{name}.java"), "support/Pattern.java".into()];
    let sources = sources.map(|file| repository().join("test-programs/schedules").join(file).display().to_string());
    jdk::compile(&scratch.path(""), ["-g", "-d", "."].map(String::from).into_iter().chain(sources))?;
    Ok(scratch)
}

/// Gives the outcome and the report.
fn explore(folder: &Folder, options: &[&str], program: &[&str]) -> Result<(Outcome, Value), Failed> {
    let outcome = folder.run(lab(), &[&["explore", "--report", "report.json"], options, &["--"], program].concat())?;
    let report = fs::read(folder.path("report.json")).map_err(|_| format!("no report:\n{}", outcome.stderr))?;
    Ok((outcome, serde_json::from_slice(&report)?))
}

fn expect_nothing(folder: &Folder, program: &[&str]) -> Result<(), Failed> {
    let (outcome, report) = explore(folder, &["--runs", CLEAN_RUNS], program)?;
    assert_eq!((status(&outcome), &report["found"]), (Some(0), &Value::Null), "{}", outcome.stderr);
    assert_eq!((report["runs"].to_string().as_str(), &report["timed_out"]), (CLEAN_RUNS, &0.into()));
    Ok(())
}

impl Program {
    fn check(&self) -> Result<(), Failed> {
        let folder = compiled(self.folder, &self.name)?;
        let program = Vec::from_iter((self.verdict == "race").then_some("--races").into_iter().chain([&*self.name]));
        if self.verdict == "nothing" {
            return expect_nothing(&folder, &program);
        }
        let (outcome, report) = explore(&folder, &["--runs", "5000"], &program)?;
        assert_eq!(
            (status(&outcome), report["found"].as_str()),
            (Some(FOUND), Some(&*self.verdict)),
            "{}",
            outcome.stderr
        );
        let sign = match self.verdict.as_str() {
            "exception" => "Exception in thread",
            "deadlock" => "derny: deadlock",
            "race" => "derny: data race",
            _ => "",
        };
        let replay = |flags: &[&str]| folder.run(derny(), &[&[SCHEDULE], flags, &program].concat());
        let first = replay(&[])?;
        assert!(status(&first).is_some_and(|status| status != 0));
        for flags in [&[][..]].iter().chain(if self.folder == "patterns" { &[] } else { TIERS_AND_TOOLS }) {
            let again = replay(flags)?;
            assert!(again.stderr.contains(sign) && !again.stderr.contains("departed"), "{flags:?}: {}", again.stderr);
            assert_eq!((status(&again), &again.stdout), (status(&first), &first.stdout), "{flags:?}");
        }
        if self.folder == "basics" { Ok(()) } else { expect_nothing(&folder, &["-Dfixed=true", &self.name]) }
    }
}

fn trials() -> std::io::Result<Vec<Trial>> {
    let mut trials = files::trials();
    for folder in ["basics", "patterns", "worlds"] {
        for entry in fs::read_dir(repository().join("test-programs/schedules").join(folder))? {
            let path = entry?.path();
            let source = fs::read_to_string(&path)?;
            let label =
                source.lines().next().and_then(|line| line.strip_prefix("// finds: ")).expect("it has a verdict");
            let name = path.file_stem().expect("it is a file").to_string_lossy().into_owned();
            let (verdict, since) = label.split_once("; since: ").unzip();
            let program = Program { folder, name: name.clone(), verdict: verdict.unwrap_or(label).into() };
            let (name, test) = (format!("{folder}::{name}"), move || program.check());
            match since {
                Some(_) => trials.extend([21, 25].map(|release| {
                    let test = test.clone();
                    Trial::test(format!("{name}::jdk{release}"), move || {
                        jdk::with_home(releases::home_of(release)?, test)
                    })
                })),
                None if folder == "worlds" => trials.extend(newest_jdk::on_both(name, test)),
                None => trials.push(Trial::test(name, test)),
            }
        }
    }
    Ok(trials)
}

fn main() -> ExitCode {
    harness::run_trials(trials())
}
