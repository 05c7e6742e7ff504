//! What users see of a failure, and what becomes of a schedule or a command that is wrong.

use std::fs;

use harness::{Folder, assert_in_order, derny, jdk, lab, repository};
use libtest_mimic::{Failed, Trial};

use crate::{FOUND, SCHEDULE, compiled, explore, status};

const JUNIT: &str = "/usr/share/java/junit-platform-console-standalone.jar";

pub fn trials() -> Vec<Trial> {
    vec![
        Trial::test("files::a_failure_is_shrunk_and_explained", shrunk_and_explained),
        Trial::test("files::a_deadlock_names_who_holds_what", deadlock),
        Trial::test("files::a_schedule_that_does_not_fit_is_refused", refusals),
        Trial::test("files::a_replay_says_where_it_departs", departure),
        Trial::test("files::a_bad_command_is_refused_with_its_cause", bad_commands),
        Trial::test("files::a_junit_test_is_explored", junit),
    ]
}

fn shrunk_and_explained() -> Result<(), Failed> {
    let folder = compiled("basics", "LostUpdate")?;
    let (outcome, _) = explore(&folder, &["--strategy", "random"], &["LostUpdate"])?;
    let story = ["balance 10", "an uncaught exception", "is stopped at LostUpdate.deposit(LostUpdate.java:8)", "dies"];
    assert_in_order(&outcome.stderr, &story);
    let schedule: serde_json::Value = serde_json::from_slice(&fs::read(folder.path("failure.schedule"))?)?;
    assert!(schedule["turns"].as_array().is_some_and(|turns| (1..=2).contains(&turns.len())), "{schedule}");
    Ok(())
}

fn deadlock() -> Result<(), Failed> {
    let (outcome, _) = explore(&compiled("basics", "CrossedTransfers")?, &[], &["CrossedTransfers"])?;
    let waits =
        ["\"main\" is parked", "that \"auditor\" holds", "\"auditor\" waits for a monitor", "that \"main\" holds"];
    assert_in_order(&outcome.stderr, &waits);
    Ok(())
}

fn refusals() -> Result<(), Failed> {
    let folder = compiled("basics", "CheckThenAct")?;
    explore(&folder, &[], &["CheckThenAct"])?;
    let text = fs::read_to_string(folder.path("failure.schedule"))?;
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for (contents, argument, expected) in [
        (&text[..text.len() - 10], None, "it is cut short"),
        ("", None, "it is cut short"),
        ("[1]", None, "it is not a schedule"),
        (&text.replace("\"version\": 1", "\"version\": 99"), None, "it has format 99"),
        (&text.replace("\"jdk\": \"", "\"jdk\": \"9"), None, "it was made on JDK 9"),
        (&text, Some("more"), "made for the program 'CheckThenAct', not for 'CheckThenAct more'"),
        (&marked, None, "AssertionError: opened 2"),
    ] {
        fs::write(folder.path("failure.schedule"), contents)?;
        let outcome = folder.run(derny(), &Vec::from_iter([SCHEDULE, "CheckThenAct"].into_iter().chain(argument)))?;
        assert_eq!(status(&outcome), Some(1));
        assert_in_order(&outcome.stderr, &[expected]);
    }
    Ok(())
}

fn departure() -> Result<(), Failed> {
    let folder = compiled("patterns", "MapCounter")?;
    explore(&folder, &[], &["MapCounter"])?;
    let outcome = folder.run(derny(), &[SCHEDULE, "-Dfixed=true", "MapCounter"])?;
    assert_eq!(status(&outcome), Some(1));
    assert_in_order(&outcome.stderr, &["derny: the run has departed from its schedule", "turn"]);
    Ok(())
}

fn bad_commands() -> Result<(), Failed> {
    let folder = Folder::empty()?;
    for (words, expected) in [
        (&["--", "--no-such-flag", "Main"][..], "--no-such-flag"),
        (&["--", SCHEDULE, "Main"], "makes its own schedules"),
        (&["--schedule", "missing/file", "--", "Main"], "cannot write missing/file"),
    ] {
        let outcome = folder.run(lab(), &[&["explore"], words].concat())?;
        assert_eq!(status(&outcome), Some(1));
        assert_in_order(&outcome.stderr, &[expected]);
    }
    Ok(())
}

fn junit() -> Result<(), Failed> {
    let (folder, source) = (Folder::empty()?, repository().join("test-programs/schedules/junit/TicketTest.java"));
    jdk::compile(&folder.path(""), ["-cp", JUNIT, "-d", "classes", &source.to_string_lossy()])?;
    let (outcome, report) = explore(&folder, &[], &["-jar", JUNIT, "-cp", "classes", "-c", "TicketTest"])?;
    assert_eq!((status(&outcome), report["found"].as_str()), (Some(FOUND), Some("exit")), "{}", outcome.stderr);
    assert_in_order(&outcome.stdout, &["eachTicketIsSoldOnce", "expected: <2> but was: <1>"]);
    assert!(!outcome.stderr.contains("departed"), "{}", outcome.stderr);
    Ok(())
}
