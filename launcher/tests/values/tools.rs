//! Tools see a flat field or element as one access to its holder, and no access to a value.

use harness::{Invocation, releases};
use libtest_mimic::Failed;

use crate::fixtures::{self, MARKED};

const TIERS: [&str; 5] = ["-Xint", "-XX:TieredStopAtLevel=1", "-Xbatch", "-Xcomp", "-Xbatch -XX:+DeoptimizeALot"];

#[test]
fn hooks_fire_once_for_each_access_and_value() -> Result<(), Failed> {
    let expected = fixtures::expected("tools/ValueEvents", "")?;
    fixtures::all(TIERS.map(|tier| fixtures::check(&format!("{tier} --probes=events.jar {MARKED} Watched"), &expected)))
}

#[test]
fn programs_work_while_probes_replace_unsafe() -> Result<(), Failed> {
    fixtures::all(["Atomics", "Copying", "NativeValues"].map(|program| {
        let flags = "-Xbatch -XX:CompileThresholdScaling=0.05 --count=accesses,allocations,edges -Druns=400";
        fixtures::check(&format!("{flags} {MARKED} {program}"), &fixtures::expected(program, "-Druns=400")?)
    }))
}

#[test]
fn the_trace_has_flat_elements_at_their_size() -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    let trace = folder.path().join("trace").display().to_string();
    fixtures::check(&format!("-Xbatch '--trace={trace}' {MARKED} Watched"), "20005\n")?;
    let limit = std::time::Duration::from_secs(180);
    let table = Invocation::new(["trace", &trace]).run(harness::lab(), limit)?.stdout;
    let mut reader = csv::ReaderBuilder::new().delimiter(b'\t').from_reader(table.as_bytes());
    let rows = reader.deserialize().collect::<Result<Vec<std::collections::HashMap<String, String>>, _>>()?;
    let count = |wanted: &[(&str, &str)]| {
        rows.iter().filter(|row| wanted.iter().all(|&(column, cell)| row[column] == cell)).count()
    };
    assert_eq!(count(&[("kind", "write"), ("type", "Watched$Cell[]"), ("index", "5"), ("size", "8")]), 10_000);
    assert_eq!(count(&[("kind", "read"), ("type", "Watched"), ("field", "cell")]), 20_000);
    assert_eq!(count(&[("type", "Watched$Cell")]), count(&[("type", "Watched$Cell"), ("kind", "allocation")]));
    assert_eq!(count(&[("type", "Watched$Cell")]), 10_002);
    Ok(())
}

#[test]
fn races_are_on_the_holder_and_on_one_element() -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    let report = folder.path().join("races.jsonl");
    for tier in TIERS {
        let flags = format!("{tier} --races --races-exitcode=0 '--races-report={}'", report.display());
        fixtures::check(&format!("{flags} {MARKED} Watched race"), "")?;
        let lines = std::fs::read_to_string(&report)?;
        let lines = lines.lines().map(serde_json::from_str).collect::<Result<Vec<serde_json::Value>, _>>()?;
        let place = |line: &serde_json::Value| Some((line["location"].as_str()?.to_owned(), line["index"].as_u64()));
        let mut places = Vec::from_iter(lines.iter().filter_map(place));
        places.sort();
        assert_eq!(places, [("Watched$Cell[]".into(), Some(3)), ("Watched.cell".into(), None)], "{tier}");
    }
    Ok(())
}

/// From JDK 18 on, reflection goes through method handles too.
#[test]
fn a_value_from_a_constructors_handle_fires_its_hook() -> Result<(), Failed> {
    let expected = String::from_iter((1..=3).map(|number| format!("new {number}, id 0, shadow null: 10000\n")));
    let newest = format!("-Xbatch '--jdk={}'", releases::home_of(25)?.display());
    let check = |tier| {
        fixtures::check(&format!("{tier} --probes=events.jar {MARKED} Constructed"), &format!("60000\n{expected}"))
    };
    fixtures::all(TIERS.into_iter().chain([newest.as_str()]).map(check))
}
