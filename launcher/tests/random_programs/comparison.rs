//! Runs a batch in one process of Derny, and traces each difference to one program.

use std::fs;
use std::path::Path;

use harness::{Invocation, Mode, Outcome};
use libtest_mimic::Failed;

use crate::batch::{self, Prepared, Program};
use crate::modes::{REPORT, TOOLS};

/// A fault that most programs meet would otherwise cost a process for each.
const MOST_FAILURES: usize = 10;

pub fn compare(batch: &Prepared, mode: Mode) -> Result<(), Failed> {
    let mut comparison = Comparison { folder: &batch.folder, mode, failures: Vec::new() };
    comparison.check(&batch.programs)?;
    if comparison.failures.is_empty() { Ok(()) } else { Err(comparison.failures.join("\n\n").into()) }
}

struct Comparison<'a> {
    folder: &'a Path,
    mode: Mode,
    failures: Vec<String>,
}

struct Run {
    invocation: Invocation,
    outcome: Outcome,
    /// How the status, the output and a tool's report depart from what they should be.
    problems: Vec<String>,
}

impl Comparison<'_> {
    fn check(&mut self, programs: &[Program]) -> Result<(), Failed> {
        if programs.is_empty() || self.failures.len() >= MOST_FAILURES {
            return Ok(());
        }
        let (run, known) = (self.run(programs)?, self.failures.len());
        if run.problems.is_empty() {
            return Ok(());
        } else if let [program] = programs {
            self.record(program, run);
            return Ok(());
        }
        for (position, program) in programs.iter().enumerate() {
            let got = batch::lines_of(&program.class, &run.outcome.stdout);
            if got != program.expected_output && self.failures.len() < MOST_FAILURES {
                self.blame(program, &got, &run)?;
                if has_ended_in(program, &got) {
                    return self.check(&programs[position + 1..]);
                }
            }
        }
        // A wrong status or report belongs to no program in particular, so it takes bisection.
        if self.failures.len() == known {
            let (first, second) = programs.split_at(programs.len() / 2);
            self.check(first)?;
            self.check(second)?;
        }
        if self.failures.len() == known {
            self.failures.push(format!("these programs fail only together\n{}", describe(run)));
        }
        Ok(())
    }

    /// Reports a program that has printed `got` among others, by a run of its own if that fails too.
    fn blame(&mut self, program: &Program, got: &str, together: &Run) -> Result<(), Failed> {
        let mut run = self.run(std::slice::from_ref(program))?;
        if run.problems.is_empty() {
            run.problems.push("it passes alone, and fails after the programs before it".into());
            run.problems.extend(harness::first_difference(got, &program.expected_output));
            run.invocation = together.invocation.clone();
            if has_ended_in(program, got) {
                run.outcome.stderr.clone_from(&together.outcome.stderr);
                run.outcome.crash_log.clone_from(&together.outcome.crash_log);
            }
        }
        self.record(program, run);
        Ok(())
    }

    fn record(&mut self, Program { seed, class, .. }: &Program, mut run: Run) {
        run.problems.push(format!("source: {}.java", self.folder.join(class).display()));
        run.problems
            .push(format!("test: DERNY_SEEDS={seed} DERNY_MODES={} cargo test --test random_programs", self.mode.name));
        self.failures.push(format!("seed {seed} differs\n{}", describe(run)));
    }

    fn run(&self, programs: &[Program]) -> Result<Run, Failed> {
        let report = tempfile::NamedTempFile::new()?;
        let mut flags = Vec::new();
        for flag in self.mode.flags {
            let mut flag = flag.to_string();
            if let Some((name, source)) = TOOLS.iter().find(|tool| flag.contains(tool.0)) {
                flag = flag.replace(name, &batch::tool(name, source)?.to_string_lossy());
            }
            flags.push(flag.replace(REPORT, &report.path().to_string_lossy()));
        }
        let flags: Vec<_> = flags.iter().map(String::as_str).collect();
        let plain = batch::invocation(self.folder, programs.iter().map(|program| &*program.class));
        let (invocation, seconds) = (plain.with_flags(&flags), 120 + 2 * programs.len() as u64);
        let outcome = invocation.run_derny(seconds)?;
        let expected: String = programs.iter().map(|program| &*program.expected_output).collect();
        let mut problems = harness::differences(&outcome, 0, &expected);
        if problems.is_empty() && self.mode.flags.iter().any(|flag| flag.contains(REPORT)) {
            let compiled = fs::read_to_string(&report)?;
            let tool_flags = flags.iter().copied().filter(|flag| flag.starts_with("--"));
            plain.with_flags(&Vec::from_iter(tool_flags.chain(["-Xint"]))).run_derny(seconds)?;
            let interpreted = fs::read_to_string(&report)?;
            assert!(interpreted.lines().count() > 10, "too little was reported: {interpreted}");
            problems.extend(harness::first_difference(&compiled, &interpreted));
        }
        Ok(Run { invocation, outcome, problems })
    }
}

fn has_ended_in(program: &Program, got: &str) -> bool {
    got.lines().count() < program.expected_output.lines().count()
}

fn describe(run: Run) -> String {
    let failure = harness::verdict(run.problems, &run.invocation, &run.outcome).err();
    failure.as_ref().and_then(Failed::message).unwrap_or_default().to_owned()
}
