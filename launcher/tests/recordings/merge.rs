//! `derny-lab merge`.

use derny_instrumentation::races::report_file::Report;
use harness::assert_in_order;

use crate::{Folder, ending_with};

/// It holds `a` and `b`, two reports of the one race in `Racers`, and `clean`.
fn with_reports() -> Folder {
    let folder = Folder::new();
    for (name, status, program) in [("a", 66, "Racers"), ("b", 66, "Racers"), ("clean", 0, "Sampler")] {
        ending_with(status, folder.derny(&["--races", &format!("--races-report={name}"), program]));
    }
    folder
}

fn counts(report: &str) -> Vec<(String, u64)> {
    Report::parse(report).unwrap().races.into_iter().map(|race| (race.location, race.count)).collect()
}

#[test]
fn the_same_race_is_joined_and_only_a_new_one_fails() {
    let folder = with_reports();
    let merged = ending_with(66, folder.lab(&["merge", "a", "clean", "b"])).stdout;
    assert_eq!(counts(&merged), [("Racers.racy".into(), 2)]);
    let summary = Report::parse(&merged).unwrap().summary.unwrap();
    assert_eq!((summary.races, summary.rate, summary.effective_rate), (1, Some(1.0), Some(1.0)));
    ending_with(0, folder.lab(&["merge", "clean"]));
    let errors = ending_with(66, folder.lab(&["merge", "a", "--baseline", "clean"])).stderr;
    assert_in_order(&errors, &["new race on Racers.racy", "Racers.main(Racers.java:18)", "not in clean: 1"]);

    // An edit has moved the lines: that makes another record, but no new race.
    folder.write("moved", folder.read("b").replace("\"line\":18", "\"line\":28"));
    assert_eq!(counts(&ending_with(0, folder.lab(&["merge", "a", "moved", "--baseline=a"])).stdout).len(), 2);

    ending_with(66, folder.lab(&["merge", "a", "b", "--output", "a"]));
    assert_eq!(counts(&folder.read("a")), counts(&merged));
}

#[test]
fn reports_are_read_as_people_save_them_and_as_a_kill_leaves_them() {
    let folder = with_reports();
    let report = folder.read("a");
    let race = report.lines().next().unwrap();
    folder.write("windows", format!("\u{feff}{}", report.trim_end().replace('\n', "\r\n")));
    folder.write("wide", Vec::from_iter(format!("\u{feff}{report}").encode_utf16().flat_map(u16::to_le_bytes)));
    folder.write("killed", format!("{race}\n{}", &race[..40]));
    let outcome = ending_with(66, folder.lab(&["merge", "windows", "wide", "killed"]));
    assert_eq!(counts(&outcome.stdout), [("Racers.racy".into(), 3)]);
    assert_in_order(&outcome.stderr, &["killed: warning: the last line was cut", "did not finish"]);

    folder.write("other", "a,b\n");
    assert_in_order(&ending_with(1, folder.lab(&["merge", "b", "other", "-o", "a"])).stderr, &["other: line 1"]);
    assert_in_order(&ending_with(1, folder.lab(&["merge", "b", "--baseline", "gone"])).stderr, &["cannot read gone"]);
    assert_eq!(folder.read("a"), report);
}
