//! Classes are unloaded while tools and listings are on, and those can still name them.

use std::process::{Command, Stdio};

use harness::Mode;
use libtest_mimic::Failed;

use crate::fixtures::{self, ANY_MODE, run};

const UNLOADED: &str = "unloaded true\n";
const PLACE: &str = "Plugins$Plugin.run(Plugins.java:17)";

pub fn sites_and_stacks_keep_their_names(mode: Mode) -> Result<(), Failed> {
    let run = run(mode, "-XX:+VerifyHeap --probes=Latecomer.jar Plugins")?.ends_with(0, UNLOADED)?;
    run.reports(&[&format!("{{{PLACE} in {PLACE}=60000}}")])
}

pub fn a_race_report_names_the_unloaded_class(mode: Mode) -> Result<(), Failed> {
    let run = run(mode, "--races Plugins race")?.ends_with(66, UNLOADED)?;
    run.mentions(&["data race on Plugins.shared", "holding the monitor of a Plugins$Plugin", PLACE]).map(drop)
}

pub fn counts_and_traces_have_every_copy() -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    let [counts, trace] = ["counts", "trace"].map(|name| folder.path().join(name).display().to_string());
    let flags = format!("--count=accesses '--count-report={counts}' '--trace={trace}' --trace-events=writes");
    run(ANY_MODE, &format!("{flags} Plugins"))?.ends_with(0, UNLOADED)?;
    let is_write = |line: &&str| line.contains("write") && line.contains("Plugins$Plugin") && line.contains("runs");
    let report = std::fs::read_to_string(counts)?;
    assert_eq!(report.lines().filter(is_write).filter(|line| line.starts_with("{\"count\":200,")).count(), 300);
    let table = Command::new(harness::lab()).args(["trace", &trace]).output()?.stdout;
    assert_eq!(String::from_utf8(table)?.lines().filter(is_write).count(), 60_000);
    Ok(())
}

pub fn listings_hold_no_class() -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    let [log, pages] = ["log", "pages"].map(|name| folder.path().join(name).display().to_string());
    let outputs = format!("-XX:-DisplayVMOutput -XX:+LogCompilation '-XX:LogFile={log}' '-XX:ListingDir={pages}'");
    let flags = "-XX:CompileCommand=print,Plugins$Plugin::run -XX:PrintAssemblyOptions=stable --count=blocks";
    run(ANY_MODE, &format!("{outputs} {flags} Plugins"))?.ends_with(0, UNLOADED)?;
    assert!(std::fs::read_to_string(log)?.contains("block count Plugins$Plugin::run"));
    assert!(std::fs::read_dir(pages)?.count() > 300);
    // Only the classes whose code is still to be shown stay.
    let shown = fixtures::invocation(ANY_MODE, "-XX:CompileCommand=show,Plugins::use Plugins")?;
    let printed = shown.run_derny(180)?.stdout;
    assert!(printed.contains(UNLOADED) && printed.contains("[Verified Entry Point]"), "{printed}");
    Ok(())
}

pub fn a_perf_map_lets_freed_code_space_be_used_again() -> Result<(), Failed> {
    for flag in ["-XX:+PerfMap", "-XX:+DumpPerfMapAtExit"] {
        let rows_with = |size: &str| {
            let mut command = Command::new(harness::derny());
            command.args([flag, size, "-XX:CompileCommand=compileonly,Plugins$Plugin::run", "Plugins"]);
            let mut vm = command.current_dir(fixtures::folder()?).stdout(Stdio::null()).spawn()?;
            assert!(vm.wait()?.success());
            let path = format!("/tmp/perf-{}.map", vm.id());
            let map = std::fs::read_to_string(&path)?;
            std::fs::remove_file(path)?;
            let number = |text: &str| u64::from_str_radix(text.trim_start_matches("0x"), 16).unwrap();
            let mut rows = Vec::from_iter(map.lines().map(|row| Vec::from_iter(row.split(' ').take(2).map(number))));
            rows.sort();
            assert!(rows.windows(2).all(|pair| pair[0][0] + pair[0][1] <= pair[1][0]), "{flag}");
            Ok::<_, Failed>((map.matches("Plugins$Plugin").count(), rows[rows.len() - 1][0]))
        };
        let (roomy, tight) =
            (rows_with("-XX:ReservedCodeCacheSize=100m")?, rows_with("-XX:ReservedCodeCacheSize=400k")?);
        assert_eq!(roomy.0, 300, "{flag}");
        assert!((50..300).contains(&tight.0) && tight.1 < roomy.1, "{flag}: {tight:?} against {roomy:?}");
    }
    Ok(())
}
