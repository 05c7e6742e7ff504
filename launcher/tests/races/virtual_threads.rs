//! The detector with very many virtual threads.

use harness::newest_jdk;
use libtest_mimic::Failed;

use crate::runs::Run;

fn crowd(flags: &[&str], threads: &str, variant: &str) -> Result<Run, Failed> {
    Run::of("virtual", flags, &["VirtualCrowd", threads, variant])
}

pub fn two_of_a_crowd_race() -> Result<(), Failed> {
    newest_jdk::run(|| {
        crowd(&["--races"], "70000", "locked")?.expect(0, &[])?;
        let run = crowd(&["--races"], "70000", "racy")?;
        run.expect(66, &["VirtualCrowd.shared"])?;
        let race = &run.report.races[0];
        let is_named = [&race.first, &race.second].iter().all(|access| {
            access.thread.starts_with("VirtualThread[#")
                && access.started_at.iter().any(|frame| frame.class == "VirtualCrowd" && frame.method == "main")
        });
        if is_named && race.first.thread != race.second.thread {
            Ok(())
        } else {
            Err(run.failure("the threads are not named"))
        }
    })
}

pub fn clocks_that_would_fill_the_memory_are_forgotten() -> Result<(), Failed> {
    newest_jdk::run(|| {
        let run = Run::of("virtual", &["--races"], &["VirtualTransfers"])?;
        run.expect(0, &[])?;
        let has_warned = run.outcome.stderr.contains("races between distant accesses will be missed");
        if has_warned && run.outcome.stdout == "0\n" { Ok(()) } else { Err(run.failure("it has forgotten nothing")) }
    })
}
