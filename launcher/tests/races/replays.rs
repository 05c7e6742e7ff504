//! The analyses of a trace, beside the live detector.

use std::collections::BTreeSet;

use derny_instrumentation::races::report_file::{Access, Race};
use libtest_mimic::Failed;

use crate::reports::with_coverage;
use crate::runs::Run;

/// Gives `record` the flag that writes a trace. Gives what that gives, and the replay of the trace with `options`.
fn replay<T>(options: &[&str], record: impl FnOnce(&str) -> Result<T, Failed>) -> Result<(T, Run), Failed> {
    let folder = tempfile::tempdir()?;
    let trace = folder.path().join("trace").display().to_string();
    let recorded = record(&format!("--trace={trace}"))?;
    let lab = harness::lab();
    Ok((recorded, Run::of_program(lab, &[&["replay", &trace, "--report", "report"], options].concat())?))
}

/// A trace holds the accesses of the application's own code.
pub fn agrees_with_the_live_run(folder: &str, name: &str) -> Result<(), Failed> {
    let (live, replayed) = replay(&[], |trace| Run::of(folder, &["--races", trace], &[name]))?;
    let is_own = |access: &Access| !access.stack[0].class.contains('.');
    let locations = |run: &Run| {
        let races = run.report.races.iter().filter(|race| is_own(&race.first) && is_own(&race.second));
        BTreeSet::from_iter(races.map(|race: &Race| race.location.clone()))
    };
    match live.summary().and(replayed.summary()).is_ok() && locations(&live) == locations(&replayed) {
        true => Ok(()),
        false => Err(replayed.failure(&format!("the live run has found {:?}", locations(&live)))),
    }
}

pub fn coverage_probes_are_no_races() -> Result<(), Failed> {
    with_coverage(|arguments| {
        let record = |trace: &str| Run::of_program(harness::derny(), &[&[trace], arguments].concat());
        replay(&[], record)?.1.expect(0, &[])
    })
}

pub fn prediction_finds_what_a_monitor_hid() -> Result<(), Failed> {
    let run = |folder, name, options| replay(options, |trace| Run::of(folder, &["--races", trace], &[name]));
    let (live, predicted) = run("other", "HiddenByMonitor", &["--analysis", "syncp"])?;
    live.expect(0, &[])?;
    predicted.expect(66, &["HiddenByMonitor.hidden"])?;
    let race_free =
        ["Monitors", "WaitNotify", "Queues", "LocksAndConditions", "ExecutorsAndFutures", "AfterCollection"];
    for name in race_free {
        run("programs", name, &["--analysis", "syncp"])?.1.expect(0, &[])?;
    }
    let refused = run("other", "HiddenByMonitor", &["--analysis", "syncp", "--rate", "1%"])?.1;
    assert!(refused.outcome.stderr.contains("needs every access"), "{}", refused.outcome.stderr);
    Ok(())
}
