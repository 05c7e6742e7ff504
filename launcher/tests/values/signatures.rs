//! Random signatures pass intact between all tiers. `DERNY_SIGNATURE_SEEDS=FIRST..END` tries other programs.

use std::ops::Range;
use std::{env, fs};

use harness::{cache, jdk};
use libtest_mimic::Failed;

use crate::{fixtures, generator};

const SEEDS: Range<u64> = 0..2;
const CALLS: usize = 20;
/// The levels of `-XX:CompileCommand=tier`.
const TIERS: [u8; 3] = [0, 3, 4];

fn seeds() -> Result<Range<u64>, Failed> {
    let Ok(text) = env::var("DERNY_SIGNATURE_SEEDS") else { return Ok(SEEDS) };
    let (first, end) = text.split_once("..").ok_or("write DERNY_SIGNATURE_SEEDS=FIRST..END")?;
    Ok(first.parse()?..end.parse()?)
}

/// Runs each program with each set of flags.
fn check(rounds: u32, modes: &[String]) -> Result<(), Failed> {
    let (shared, mut results) = (fixtures::folder()?, Vec::new());
    for seed in seeds()? {
        let source = generator::program(seed, CALLS);
        let folder = cache::folder(&format!("values-seed-{seed}"), (&source, &shared), |folder| {
            fs::write(folder.join("Signatures.java"), &source)?;
            let class_path = format!("{0}/marked:{0}/derny-api.jar", shared.display());
            jdk::compile(folder, ["-XDstringConcat=inline", "-cp", &class_path, "Signatures.java"])
        })?;
        let line = format!("-cp '{}:marked:derny-api.jar' Signatures {rounds}", folder.display());
        let expected = fixtures::java_output(&line)?;
        let run = |flags| {
            fixtures::check(&format!("-Xbatch -XX:CompileCommand=dontinline,*::take {flags} {line}"), &expected)
        };
        results.extend(modes.iter().map(run));
    }
    fixtures::all(results)
}

fn held(caller: u8, callee: u8) -> String {
    format!("-XX:CompileCommand=tier,Callers::*direct*,{caller} -XX:CompileCommand=tier,*::take,{callee}")
}

#[test]
fn between_each_pair_of_tiers() -> Result<(), Failed> {
    check(90, &Vec::from_iter(TIERS.into_iter().flat_map(|caller| TIERS.map(|callee| held(caller, callee)))))
}

#[test]
fn as_the_tiers_change() -> Result<(), Failed> {
    let early = "-XX:CompileThresholdScaling=0.02 -XX:+VerifyIR";
    check(400, &[early.into(), format!("{early} -XX:+DeoptimizeALot -XX:StressInterval=211")])
}

/// Only optimized code passes values that have no buffer, and returns them.
#[test]
fn with_a_collection_in_the_middle_of_buffering() -> Result<(), Failed> {
    let pairs = [(4, 0), (4, 3), (4, 4), (3, 4)];
    check(30, &pairs.map(|(caller, callee)| held(caller, callee) + " -XX:+ScavengeALot -XX:StressInterval=3"))
}
