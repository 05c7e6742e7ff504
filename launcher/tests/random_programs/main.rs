//! Generates a Java program from each seed, and compares what it prints in every mode with `java`.
//!
//! A test is a batch of programs in one mode, and is named `seeds_0_to_29::MODE`. `DERNY_SEEDS=0..1000` or
//! `DERNY_SEEDS=7,19` chooses the seeds and `DERNY_MODES=batch,stress` the modes. See `docs/internals/testing.md`.

mod batch;
mod comparison;
mod generator;
mod modes;

use std::env;
use std::process::ExitCode;
use std::sync::Arc;

use batch::Batch;
use harness::Mode;
use libtest_mimic::Trial;

/// Without `DERNY_SEEDS`, a few programs run in every mode, and more in the one that finds the most for its time.
const SEEDS_IN_EVERY_MODE: u64 = 30;
const SEEDS_IN_BATCH_MODE: u64 = 500;
/// Batches start at multiples of this, so that runs of different ranges share the oracle's cached work.
const BATCH_SIZE: u64 = 250;

fn main() -> ExitCode {
    harness::run_trials(trials())
}

fn trials() -> Result<Vec<Trial>, String> {
    let modes = harness::selected_modes(modes::MODES)?;
    let Ok(text) = env::var("DERNY_SEEDS") else {
        let mut trials = trials_of(&Vec::from_iter(0..SEEDS_IN_EVERY_MODE), &modes);
        if let Some(&batch) = modes.iter().find(|mode| mode.name == "batch") {
            trials.extend(trials_of(&Vec::from_iter(SEEDS_IN_EVERY_MODE..SEEDS_IN_BATCH_MODE), &[batch]));
        }
        return Ok(trials);
    };
    let seeds =
        parse_seeds(&text).ok_or(format!("DERNY_SEEDS is {text:?}; write a range, 0..1000, or a list, 7,19"))?;
    Ok(trials_of(&seeds, &modes))
}

fn trials_of(seeds: &[u64], modes: &[Mode]) -> Vec<Trial> {
    let batches: Vec<_> =
        seeds.chunk_by(|seed, next| seed / BATCH_SIZE == next / BATCH_SIZE).map(Batch::new).map(Arc::new).collect();
    let trial = |batch: &Arc<Batch>, mode: Option<Mode>| {
        let (name, batch) = (format!("{}::{}", batch.name(), mode.map_or("oracle", |mode| mode.name)), batch.clone());
        Trial::test(name, move || {
            let prepared = batch.prepared()?;
            mode.map_or(Ok(()), |mode| comparison::compare(prepared, mode))
        })
    };
    // The oracle's side has tests of its own, so that it can be run ahead of the rest.
    let rounds = [None].into_iter().chain(modes.iter().copied().map(Some));
    rounds.flat_map(|mode| batches.iter().map(move |batch| trial(batch, mode))).collect()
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
