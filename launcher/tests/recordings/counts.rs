//! `--count`.

use harness::assert_in_order;
use serde_json::Value;

use crate::{Folder, TIERS, ending_with, sample};

const EVERYTHING: &str = "--count=methods,blocks,edges,allocations,accesses";

fn entries(report: &str) -> Vec<Value> {
    report.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn counts_follow_from_the_source_in_every_tier() {
    // Of 100,000 steps, a quarter take the branch in `classify`, and a tenth throw instead of storing.
    let expected: [(&str, u64, &[u64]); 13] = [
        ("method", 7, &[100_000]),
        ("method", 24, &[1]),
        ("block", 8, &[25_000]),
        ("block", 10, &[75_000]),
        ("block", 26, &[100_001]),
        ("edge", 7, &[75_000, 25_000]),
        ("edge", 26, &[100_000, 1]),
        ("allocation", 14, &[100_000]),
        ("read", 17, &[100_000]),
        ("write", 17, &[90_000]),
        ("write", 19, &[10_000]),
        ("read", 29, &[3]),
        ("write", 29, &[3]),
    ];
    let (folder, released) = (Folder::new(), entries(&std::fs::read_to_string(sample("counts-1.jsonl")).unwrap()));
    for tier in TIERS {
        let outcome = folder.derny(&[tier, &[EVERYTHING, "--count-report=counts", "Counted", "100000"]].concat());
        assert_eq!(ending_with(0, outcome).stdout, "-10000\n");
        let entries = entries(&folder.read("counts"));
        for (kind, line, counts) in expected {
            let found = entries.iter().filter(|entry| entry["kind"] == kind && entry["line"] == line);
            let found = Vec::from_iter(found.map(|entry| entry["count"].as_u64().unwrap()));
            assert_eq!(found, counts, "{kind} at line {line} with {tier:?}");
        }
        assert_eq!(entries[1..], released[1..], "{tier:?}");
        assert!(["format", "version", "counted"].iter().all(|key| entries[0][key] == released[0][key]));
    }
}

#[test]
fn an_intrinsic_does_not_hide_what_its_method_calls() {
    let counted = ["--count=methods", "--probes-in=java.lang.Number,java.lang.StringUTF16::getChar"];
    let counts = |tier: &str| {
        let folder = Folder::new();
        ending_with(0, folder.derny(&[&counted[..], &[tier, "--count-report=counts", "BeneathIntrinsics"]].concat()));
        entries(&folder.read("counts")).split_off(1)
    };
    let interpreted = counts("-Xint");
    assert!(interpreted.iter().filter(|entry| entry["count"].as_u64() >= Some(20_000)).count() == 2, "{interpreted:?}");
    assert_eq!(counts("-Xbatch"), interpreted);
}

#[test]
fn arrays_of_every_kind_are_compared_up_to_their_first_difference() {
    for tier in TIERS {
        let folder = Folder::new();
        let counted = ["--count=accesses", "--probes-in=jdk.internal.util.ArraysSupport", "--count-report=counts"];
        let outcome = folder.derny(&[tier, &counted, &["Compared"]].concat());
        assert_eq!(ending_with(0, outcome).stdout, "[11, 11, 11, 11, 11, 11, 11] false true\n");
        // The 12,000 comparisons of longs that differ read twelve elements of each array.
        assert!(entries(&folder.read("counts")).iter().any(|entry| entry["count"] == 288_000), "{tier:?}");
    }
}

#[test]
fn the_top_entries_of_the_selected_code_go_to_standard_error() {
    let flags = ["--count=allocations,methods", "--probes-in=Counted::step,java.lang.Integer::parseInt"];
    let errors = ending_with(0, Folder::new().derny(&[&flags[..], &["Counted", "500"]].concat())).stderr;
    assert_in_order(&errors, &["Counted methods:", " 500 ", "Counted::step (Counted.java:14)\n", "Integer::parseInt"]);
    assert_in_order(&errors, &["Counted allocations: 500 at 1 site\n", "100.0%", "new Counted\n"]);
    assert!(!errors.contains("classify") && !errors.contains("blocks"), "{errors}");
}
