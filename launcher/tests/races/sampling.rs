//! Rates, policies and replay.

use libtest_mimic::Failed;

use crate::reports::{BOTH, two_races};
use crate::runs::{Run, classes, invocation, source};

const RACES_PER_QUARTER: f64 = 1000.0;

/// About one of its races falls in each period.
fn one_shot_races(flags: &[&str]) -> Result<Run, Failed> {
    Run::of("proportional", &[flags, &["--races-period=20000"]].concat(), &["OneShotRaces"])
}

fn detections(run: &Run, suffix: &str) -> f64 {
    run.report.races.iter().filter(|race| race.location.ends_with(suffix)).map(|race| race.count as f64).sum()
}

/// Within four standard deviations, if up to four races share each toss of the coin.
fn assert_proportional(found: f64, races: f64, rate: f64) {
    let margin = 4.0 * (4.0 * races * rate * (1.0 - rate)).sqrt();
    assert!((found - races * rate).abs() <= margin, "{found} of {races} races at rate {rate}");
}

pub fn detection_is_proportional() -> Result<(), Failed> {
    for (rate, seeds) in [(0.0, 1), (0.05, 4), (0.25, 2), (1.0, 1)] {
        let run = |seed| one_shot_races(&[&format!("--races={rate}"), &format!("--races-seed={seed}")]);
        let runs: Vec<Run> = (1..=seeds).map(run).collect::<Result<_, _>>()?;
        let races = RACES_PER_QUARTER * f64::from(seeds);
        for (suffix, quarters) in [("", 4.0), ("q1", 1.0), ("q2", 1.0), ("q3", 1.0), ("q4", 1.0)] {
            assert_proportional(runs.iter().map(|run| detections(run, suffix)).sum(), quarters * races, rate);
        }
        let effective: f64 = runs.iter().filter_map(|run| run.report.summary.as_ref()?.effective_rate).sum();
        assert_proportional(effective * 4.0 * RACES_PER_QUARTER, 4.0 * races, rate);
    }
    Ok(())
}

pub fn short_runs_are_sampled_at_the_rate() -> Result<(), Failed> {
    for seed in 1..=5 {
        let run = Run::of("programs", &["--races=1%", &format!("--races-seed={seed}")], &["SubmitAndGet"])?;
        let effective = run.summary()?.effective_rate.unwrap_or_default();
        assert!((0.005..0.02).contains(&effective), "{effective} was sampled with seed {seed}");
    }
    Ok(())
}

pub fn short_threads_leave_nothing_behind() -> Result<(), Failed> {
    for ending in ["joined", "alone"] {
        let mut invocation = invocation("other", &["--races", "-Xmx16m"], &["ManyThreads", "30000", ending])?;
        // Each arena of `malloc` keeps the most that it has held, and scheduling decides which one a thread gets.
        invocation.variables.push(("MALLOC_ARENA_MAX", "1"));
        let run = Run::of_invocation(harness::derny(), invocation)?;
        run.expect(0, &[])?;
        let kilobytes: Vec<u64> = run.outcome.stdout.lines().map(str::parse).collect::<Result<_, _>>()?;
        assert!(kilobytes[1] < kilobytes[0] + 10_000, "{ending} threads took {kilobytes:?} KB");
    }
    Ok(())
}

pub fn literace_finds_cold_races() -> Result<(), Failed> {
    two_races(&["--races=0", "--races-policy=literace"])?.expect(66, &BOTH)?;
    let hot = Run::of("programs", &["--races=1%", "--races-policy=literace"], &["StampedPoint"])?;
    let effective = hot.summary()?.effective_rate.unwrap_or_default();
    assert!((0.005..0.05).contains(&effective), "{effective} of the calls were sampled");
    hot.expect(0, &[])
}

pub fn policies_in_java_choose() -> Result<(), Failed> {
    let policy = |name| format!("--races-policy={}", source(&format!("other/{name}.java")));
    let run = one_shot_races(&["--races", &policy("EveryOtherPeriod")])?;
    assert_eq!(run.summary()?.sampled_periods, run.summary()?.periods.div_ceil(2));
    assert_proportional(detections(&run, ""), 4.0 * RACES_PER_QUARTER, 0.5);
    // Only the earlier access has to be sampled.
    two_races(&[&policy("OnlyMethod"), "--races-seed=1"])?.expect(66, &BOTH)?;
    two_races(&[&policy("OnlyMethod"), "--races-seed=2"])?.expect(0, &[])?;
    let refused = two_races(&[&policy("Covered")])?;
    assert!(
        refused.outcome.stderr.contains("has to implement derny.probe.SamplingPolicy"),
        "{}",
        refused.outcome.stderr
    );
    Ok(())
}

pub fn replay_repeats_itself() -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    let trace = folder.path().join("trace").display().to_string();
    let record = |programs, main| {
        Run::of_program(harness::derny(), &[&format!("--trace={trace}"), "-cp", &classes(programs)?, main])
    };
    let replay = |options: &[&str]| {
        let lab = harness::lab();
        Run::of_program(lab, &[&["replay", &trace, "--report", "report"], options].concat())
    };
    for race_free in ["ExecutorsAndFutures", "ForkJoinTasks", "StampedPoint", "AfterCollection", "VarHandleModes"] {
        record("programs", race_free)?.expect(0, &[])?;
        replay(&[])?.expect(0, &[])?;
    }
    record("other", "TwoRaces")?.expect(0, &[])?;
    let (replayed, live) = (replay(&[])?, two_races(&[])?);
    let facts =
        |run: &Run| Vec::from_iter(run.report.races.iter().map(|race| (race.id.clone(), race.index, race.count)));
    replayed.expect(66, &BOTH)?;
    assert_eq!(facts(&replayed), facts(&live));
    replay(&["--rate", "0"])?.expect(0, &[])?;
    replay(&["--rate", "0", "--policy", "literace"])?.expect(66, &BOTH)?;

    let mut outcomes = Vec::new();
    for seed in 0..12 {
        let options = ["--rate", "50%", "--period", "1", "--seed", &seed.to_string()];
        outcomes.push(facts(&replay(&options)?));
        assert_eq!(outcomes.last(), Some(&facts(&replay(&options)?)));
    }
    assert!(outcomes.iter().any(|outcome| *outcome != outcomes[0]), "the seed changes nothing");
    Ok(())
}
