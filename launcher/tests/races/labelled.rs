//! The programs whose first lines say which races they have. `test-programs/races/README.md` has the format.

use std::sync::Arc;

use derny_instrumentation::races::report_file::{Access, Race};
use harness::{Mode, jdk, newest_jdk, releases};
use libtest_mimic::{Failed, Trial};

use crate::replays;
use crate::runs::{Run, sources};

const MODES: [Mode; 5] = [
    Mode { name: "default", flags: &["--races"] },
    Mode { name: "interpreter", flags: &["--races", "-Xint"] },
    Mode { name: "early", flags: &["--races", "-Xbatch", "-XX:CompileThresholdScaling=0.01"] },
    Mode { name: "comp", flags: &["--races", "-Xcomp"] },
    SAMPLED,
];
/// It may miss races.
const SAMPLED: Mode = Mode { name: "sampled", flags: &["--races=25%", "--races-period=500"] };

/// The example of a detector in Java has to agree on these. The others need the rules for the class library.
const FOR_THE_EXAMPLE: &str = "ArrayCopyOverlap ArrayElement BrokenDoubleCheck CompiledAccess CorrectDoubleCheck \
    DifferentLocks ForgottenReader Interrupts Monitors NeighbourFields SleepIsNoEdge StartJoinAlive StaticCounter \
    UnlockedGetter VolatileArrayReference VirtualEdges VirtualScope VolatileRelay WaitNotify WriteAfterRelease";
const EXAMPLE: &str =
    concat!("--probes=", env!("CARGO_MANIFEST_DIR"), "/../test-programs/example-tools/FastTrack.java");

struct Program {
    folder: &'static str,
    name: String,
    required: Vec<String>,
    allowed: Vec<String>,
    output: String,
    racy_lines: Vec<i32>,
}

fn programs(folder: &'static str) -> Vec<Arc<Program>> {
    let files = sources(folder).unwrap_or_else(|problem| panic!("{problem:?}"));
    let program = |(path, text): (std::path::PathBuf, String)| {
        let label = |name: &str| text.lines().take(3).find_map(|line| line.strip_prefix(&format!("// {name}: ")));
        let locations = |list: &str| list.split(' ').filter(|&word| word != "none").map(String::from).collect();
        Some(Arc::new(Program {
            folder,
            name: path.file_stem()?.to_str()?.into(),
            required: locations(label("races")?),
            allowed: label("may").map(locations).unwrap_or_default(),
            output: format!("{}\n", label("prints").expect("a labelled program says what it prints")),
            racy_lines: (1..).zip(text.lines()).filter(|line| line.1.ends_with("// racy")).map(|line| line.0).collect(),
        }))
    };
    files.into_iter().filter_map(program).collect()
}

pub fn trials() -> Vec<Trial> {
    let modes = harness::selected_modes(&MODES).unwrap_or_else(|problem| panic!("{problem}"));
    let mut trials = Vec::new();
    for program in ["programs", "native", "virtual"].into_iter().flat_map(programs) {
        let (folder, name) = (program.folder, program.name.clone());
        let replay = move || replays::agrees_with_the_live_run(folder, &name);
        trials.push(trial(&program, "replay", replay));
        if FOR_THE_EXAMPLE.split(' ').any(|name| name == program.name) {
            let (own, mode) = (Arc::clone(&program), Mode { name: "example", flags: &[EXAMPLE, "--sample=100%"] });
            trials.push(trial(&program, mode.name, move || own.check(mode)));
        }
        if folder == "virtual" {
            let own = Arc::clone(&program);
            let test = move || jdk::with_home(releases::home_of(21)?, || own.check(MODES[0]));
            trials.push(Trial::test(format!("{}::jdk21", program.name), test));
        }
        for &mode in &modes {
            let (name, own) = (format!("{}::{}", program.name, mode.name), Arc::clone(&program));
            let test = move || own.check(mode);
            match (program.folder, mode.name) {
                ("programs", "default") => trials.extend(newest_jdk::on_both(name, test)),
                _ => trials.push(trial(&program, mode.name, test)),
            }
        }
    }
    trials
}

fn trial(program: &Program, mode: &str, test: impl FnOnce() -> Result<(), Failed> + Send + 'static) -> Trial {
    let needs_newest = program.folder == "virtual";
    Trial::test(format!("{}::{mode}", program.name), move || if needs_newest { newest_jdk::run(test) } else { test() })
}

fn matches(pattern: &str, location: &str) -> bool {
    pattern.strip_suffix('*').map_or(location == pattern, |start| location.starts_with(start))
}

impl Program {
    fn check(&self, mode: Mode) -> Result<(), Failed> {
        let run = Run::of(self.folder, mode.flags, &[&self.name])?;
        let races = &run.report.races;
        let mut problems = harness::differences(&run.outcome, if races.is_empty() { 0 } else { 66 }, &self.output);
        for pattern in &self.required {
            let found = Vec::from_iter(races.iter().filter(|race| matches(pattern, &race.location)));
            if found.is_empty() && mode.name != SAMPLED.name {
                problems.push(format!("missed {pattern}"));
            } else if !found.is_empty() && !found.iter().any(|race| self.is_marked(race)) {
                problems.push(format!("wrong threads or stacks for {pattern}"));
            }
        }
        let is_labelled = |location: &&str| self.required.iter().chain(&self.allowed).any(|it| matches(it, location));
        let false_reports = run.locations().into_iter().filter(|location| !is_labelled(location));
        problems.extend(false_reports.map(|location| format!("a false report on {location}")));
        if run.summary()?.races != races.len() {
            problems.push("the summary miscounts the races".into());
        }
        if problems.is_empty() { Ok(()) } else { Err(run.failure(&problems.join("\n"))) }
    }

    fn is_marked(&self, race: &Race) -> bool {
        let file = Some(format!("{}.java", self.name));
        let is_marked =
            |access: &Access| access.stack.iter().any(|at| at.file == file && self.racy_lines.contains(&at.line));
        race.first.thread != race.second.thread && is_marked(&race.first) && is_marked(&race.second)
    }
}
