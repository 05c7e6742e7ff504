//! perf and GDB.

use std::process::{Command, Stdio};

use harness::{Folder, assert_in_order, derny};
use libtest_mimic::Failed;

const BASELINE: &str = "-XX:TieredStopAtLevel=1";

/// The address, size and name of each row.
fn perf_map(folder: &Folder, flag: &str) -> Result<Vec<(u64, u64, String)>, Failed> {
    let mut command = Command::new(derny());
    let mut vm =
        command.args([flag, BASELINE, "-cp"]).arg(folder.path("")).arg("Shapes").stdout(Stdio::null()).spawn()?;
    assert!(vm.wait()?.success());
    let path = format!("/tmp/perf-{}.map", vm.id());
    let map = std::fs::read_to_string(&path)?;
    std::fs::remove_file(path)?;
    let number = |text: &str| u64::from_str_radix(text.trim_start_matches("0x"), 16);
    let row = |row: &str| {
        let fields: Vec<_> = row.splitn(3, ' ').collect();
        Ok((number(fields[0])?, number(fields[1])?, fields[2].to_owned()))
    };
    map.lines().map(row).collect()
}

#[test]
fn perf_maps_name_code_without_overlap() -> Result<(), Failed> {
    let folder = Folder::with_program("Shapes")?;
    for (flag, name) in
        [("-XX:+PerfMap", "baseline Shapes::clamp #"), ("-XX:+DumpPerfMapAtExit", "int Shapes.clamp(int, int)")]
    {
        let mut rows = perf_map(&folder, flag)?;
        rows.sort();
        assert!(rows.iter().any(|row| row.2.trim_end_matches(|last: char| last.is_ascii_digit()) == name), "{flag}");
        assert!(rows.windows(2).all(|pair| pair[0].0 + pair[0].1 <= pair[1].0), "{flag}");
    }
    Ok(())
}

#[test]
fn perf_annotates_java_methods() -> Result<(), Failed> {
    let folder = Folder::with_program("Shapes")?;
    let cache = folder.path("build-ids").to_string_lossy().into_owned();
    let perf = |arguments: &[&str]| folder.output("perf", &[&["--buildid-dir", &cache], arguments].concat());
    let record = ["record", "-k", "1", "-e", "cpu-clock:u", "-o", "raw.data"];
    perf(&[&record[..], &["true"]].concat()).map_err(|refusal| {
        format!("perf may not record here; allow it with `sysctl kernel.perf_event_paranoid=2`: {refusal:?}")
    })?;
    perf(&[&record[..], &[derny(), BASELINE, "-XX:+PerfJitDump", "Shapes"]].concat())?;
    perf(&["inject", "--jit", "-i", "raw.data", "-o", "perf.data"])?;
    let report = perf(&["report", "-i", "perf.data", "--stdio", "--sort", "symbol"])?;
    let name = regex::Regex::new(r"baseline Shapes::total #\d+")?.find(&report).ok_or(&report)?.as_str();
    let annotated = perf(&["annotate", "-i", "perf.data", "--stdio", "-s", name])?;
    assert_in_order(&annotated, &["baseline Shapes::total", "push   %rbp", "sum += clamp(shape.area(), limit);"]);
    Ok(())
}

#[test]
fn gdb_walks_through_java_frames() -> Result<(), Failed> {
    let folder = Folder::with_program("Fault")?;
    let gdb = ["-batch", "-nx", "-ex", "run", "-ex", "backtrace", "--args"];
    let trace = folder.output("gdb", &[&gdb[..], &[derny(), BASELINE, "-XX:+GdbJit", "Fault"]].concat())?;
    let frames =
        ["baseline Fault::poke () at Fault.java:9", "baseline Fault::relay () at Fault.java:13", "stub call Java"];
    assert_in_order(&trace, &frames);
    assert_in_order(&trace, &["stub call Java", "start_thread"]);
    let optimizing = ["-Xbatch", "-XX:CompileCommand=dontinline,Fault::*", "-XX:+GdbJit", "Fault"];
    let trace = folder.output("gdb", &[&gdb[..], &[derny()], &optimizing].concat())?;
    assert_in_order(&trace, &["optimized Fault::poke", "optimized Fault::relay () at Fault.java:13", "start_thread"]);
    Ok(())
}
