//! Generates a Java program from each seed, and compares what it prints in every mode with `java`.
//!
//! Tests are named `seed_N::MODE`. `DERNY_SEEDS=0..1000` or `DERNY_SEEDS=7,19` chooses the seeds and
//! `DERNY_MODES=batch,stress` the modes. See `docs/testing.md`.

mod batch;
mod generator;
#[path = "../oracle/mod.rs"]
mod oracle;

use std::process::ExitCode;
use std::sync::Arc;
use std::{env, fs};

use batch::Batch;
use libtest_mimic::{Arguments, Failed, Trial};
use oracle::{Invocation, Mode};

const DEFAULT_SEEDS: &str = "0..20";
const SMALLEST_BATCH: usize = 20;
/// A long run takes larger batches, in which `javac` warms up.
const LARGEST_BATCH: usize = 250;

const MODES: &[Mode] = &[
    Mode { name: "xint", flags: &["-Xint"] },
    Mode { name: "baseline", flags: &["-XX:TieredStopAtLevel=1"] },
    Mode { name: "default", flags: &[] },
    Mode { name: "batch", flags: &["-Xbatch"] },
    Mode { name: "xcomp", flags: &["-Xcomp"] },
    Mode { name: "early", flags: &["-Xbatch", "-XX:CompileThresholdScaling=0.01"] },
    COUNTS,
    Mode { name: "stress", flags: &["-Xbatch", "-XX:+DeoptimizeALot", "-XX:+ScavengeALot", "-XX:StressInterval=1000"] },
];

/// It also compares the counts of optimized code with the interpreter's.
const COUNTS: Mode = Mode {
    name: "counts",
    flags: &[
        "-Xbatch",
        "-XX:CompileThresholdScaling=0.05",
        "-XX:+DeoptimizeALot",
        "-XX:StressInterval=20000",
        COUNTING,
    ],
};
const COUNTING: &str = "--count=methods,blocks,edges,allocations,accesses";

fn main() -> ExitCode {
    match trials() {
        Ok(trials) => libtest_mimic::run(&Arguments::from_args(), trials).exit_code(),
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn trials() -> Result<Vec<Trial>, String> {
    let modes = oracle::selected_modes(MODES)?;
    let text = env::var("DERNY_SEEDS").unwrap_or_else(|_| DEFAULT_SEEDS.into());
    let seeds =
        parse_seeds(&text).ok_or(format!("DERNY_SEEDS is {text:?}; write a range, 0..1000, or a list, 7,19"))?;
    let mut trials = Vec::new();
    for seeds in seeds.chunks((seeds.len() / 10).clamp(SMALLEST_BATCH, LARGEST_BATCH)) {
        let batch = Arc::new(Batch::new(seeds));
        for &seed in seeds {
            trials.extend(modes.iter().map(|&mode| {
                let batch = Arc::clone(&batch);
                Trial::test(format!("seed_{seed}::{}", mode.name), move || check(&batch, seed, mode))
            }));
        }
    }
    Ok(trials)
}

fn parse_seeds(text: &str) -> Option<Vec<u64>> {
    let mut seeds = Vec::new();
    for part in text.split(',').map(str::trim) {
        match part.split_once("..") {
            Some((first, end)) => seeds.extend(first.parse::<u64>().ok()?..end.parse().ok()?),
            None => seeds.push(part.parse().ok()?),
        }
    }
    seeds.sort_unstable();
    seeds.dedup();
    (!seeds.is_empty()).then_some(seeds)
}

fn check(batch: &Batch, seed: u64, mode: Mode) -> Result<(), Failed> {
    let program = batch.program(seed)?;
    let plain = Invocation::new(["-cp", &program.class_path.to_string_lossy(), &program.class]);
    let invocation = plain.with_flags(mode.flags);
    let report = tempfile::NamedTempFile::new()?;
    let report_flag = format!("--count-report={}", report.path().display());
    let is_counting = mode.name == COUNTS.name;
    let got = invocation.with_flags(is_counting.then_some(&*report_flag).as_slice()).run_derny(120)?;
    let mut problems = oracle::differences(&got, 0, &program.expected_output);
    if is_counting {
        let compiled = fs::read_to_string(&report)?;
        plain.with_flags(&["-Xint", COUNTING, &report_flag]).run_derny(120)?;
        let interpreted = fs::read_to_string(&report)?;
        assert!(interpreted.lines().count() > 100, "too little was counted: {interpreted}");
        problems.extend(oracle::first_difference(&compiled, &interpreted));
    }
    if !problems.is_empty() {
        problems.push(format!("source: {}", program.source.display()));
        problems.push(format!("test: DERNY_SEEDS={seed} DERNY_MODES={} cargo test --test random_programs", mode.name));
    }
    oracle::verdict(problems, &invocation, &got)
}
