//! Each event fires exactly once, in every tier.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use harness::Mode;
use libtest_mimic::Failed;

use crate::MODES;
use crate::fixtures::{self, Run, java_output, run};

/// `Events.N`.
const TRIPS: i64 = 40_000;

/// By method and event, as in `Box.bump FIELD_READ`.
type Counts = BTreeMap<String, i64>;

/// The value of a sum such as `2N+3-80`.
fn evaluate(sum: &str) -> Result<i64, Failed> {
    let term = |term: &str| match term.strip_suffix('N') {
        Some("") => Ok(TRIPS),
        Some(factor) => factor.parse().map(|factor: i64| factor * TRIPS),
        None => term.parse(),
    };
    Ok(sum.replace('-', "+-").split('+').map(term).sum::<Result<_, _>>()?)
}

fn counts_in_source() -> Result<Counts, Failed> {
    let source = std::fs::read_to_string(fixtures::test_programs().join("probes/programs/Events.java"))?;
    let mut counts = Counts::new();
    for (method, list) in source.lines().filter_map(|line| line.trim().strip_prefix("//= ")?.split_once(": ")) {
        for (event, sum) in list.split(", ").filter_map(|item| item.split_once(' ')) {
            for event in if event == "CALLS" { vec!["ENTER", "EXIT"] } else { vec![event] } {
                counts.insert(format!("{method} {event}"), evaluate(sum)?);
            }
        }
    }
    Ok(counts)
}

fn counts_in_report(run: &Run) -> Counts {
    let rows = run.report().into_iter().filter_map(|line| line.rsplit_once(' '));
    rows.filter_map(|(key, count)| Some((key.to_owned(), count.parse().ok()?))).collect()
}

/// What the source says, with the interpreter's counts of the blocks that it leaves open, and totals for each event.
fn expected_counts() -> Result<Counts, Failed> {
    let interpreted = counts_in_report(&run(MODES[0], "--probes=Tally.jar Events")?);
    let is_block = |key: &str| key.ends_with(" BLOCK") && !key.starts_with("total");
    let mut counts = Counts::from_iter(interpreted.into_iter().filter(|(key, _)| is_block(key)));
    counts.extend(counts_in_source()?);
    for (key, count) in counts.clone() {
        let event = key.rsplit(' ').next().unwrap_or_default();
        if !event.starts_with("ACQUIRE") && !event.starts_with("RELEASE") {
            *counts.entry(format!("total {event}")).or_default() += count;
        }
    }
    Ok(counts)
}

/// Checks a run of `Events` whose report has the form of `Tally.java`'s.
pub fn check_tally(run: Run) -> Result<(), Failed> {
    static EXPECTED: OnceLock<Result<Counts, Failed>> = OnceLock::new();
    let expected = EXPECTED.get_or_init(expected_counts).clone()?;
    let run = run.ends_with(0, &java_output("Events")?)?;
    let got = counts_in_report(&run);
    let keys = BTreeSet::from_iter(expected.keys().chain(got.keys()));
    let wrong = keys.into_iter().map(|key| (key, expected.get(key), got.get(key))).filter(|row| row.1 != row.2);
    let wrong = Vec::from_iter(wrong.map(|(key, expected, got)| format!("{key}: expected {expected:?}, got {got:?}")));
    run.check(wrong.is_empty(), wrong.join("\n")).map(drop)
}

pub fn counts_follow_from_the_source(mode: Mode) -> Result<(), Failed> {
    check_tally(run(mode, "--probes=Tally.jar Events")?)
}

pub fn rarer_synchronization_comes_in_order(mode: Mode) -> Result<(), Failed> {
    run(mode, "--probes=Edges.jar Handover")?.ends_with(3, "42\n")?.reports(&[
        "main release CLASS_INITIALIZATION Handover$Settings",
        "main release THREAD_START Handover$Worker",
        "worker acquire THREAD_START Handover$Worker",
        "worker acquire MONITOR Handover",
        "worker acquire CLASS_INITIALIZATION Handover$Settings",
        "worker release WAIT Handover",
        "worker acquire WAIT Handover",
        "worker release MONITOR Handover",
        "worker release FENCE null",
        "worker acquire FENCE null",
        "worker release THREAD_END Handover$Worker",
    ])
}

pub fn each_inner_array_is_an_allocation(mode: Mode) -> Result<(), Failed> {
    let run = run(mode, "--count=allocations Grids")?.ends_with(0, "")?;
    let rows = run.report().into_iter().skip(1).map(|line| Vec::from_iter(line.split_whitespace()));
    let mut counts =
        Vec::from_iter(rows.map(|row| format!("{} {}", row[2].split('@').next().unwrap_or_default(), row[0])));
    counts.sort();
    // 1 + 2, 1 + 2 + 6, the lengths, 1 + 2, and 1 + 3 + 3.
    let expected = [
        "Grids::empty 60000",
        "Grids::full 180000",
        "Grids::main 1",
        "Grids::partial 60000",
        "Grids::reflective 140000",
    ];
    run.check(counts == expected, format!("expected {expected:?}")).map(drop)
}

pub fn none_is_lost_at_a_stack_overflow(mode: Mode) -> Result<(), Failed> {
    let run = run(mode, "-Xss200k --probes=Ledger.jar Abyss")?.ends_with(0, "")?;
    let calls: u32 = run.report().first().ok_or("nothing was printed")?.parse()?;
    // Each call makes two arrays and takes two locks.
    run.reports(&[&calls.to_string(), &format!("{:?}", [calls, calls, 2 * calls, 2 * calls, 2 * calls])])
}

pub fn none_is_lost_between_threads(mode: Mode) -> Result<(), Failed> {
    let run =
        run(mode, "--count=methods,blocks --probes=Census.jar --probes-in=Crowd::step Crowd")?.ends_with(0, "")?;
    run.mentions(&["2400000 7200000 1200000 2400000\n", "methods: 2400000 at 1 site", "blocks: 2400000 at 1 site"])
        .map(drop)
}
