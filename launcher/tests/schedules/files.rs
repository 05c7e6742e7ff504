//! What users see of a failure, and what becomes of a schedule or a command that is wrong.

use std::fs;

use harness::{Folder, assert_in_order, derny, jdk, lab, releases, repository};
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
        Trial::test("files::shards_share_the_runs_and_are_merged", shards),
        Trial::test("files::version_1_replays", || jdk::with_home(releases::home_of(17)?, version_1)),
        Trial::test("files::a_spin_on_a_plain_field_is_learned", plain_spin),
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

/// The sample must never be written anew: a change in what counts as a step would break users' files too.
fn version_1() -> Result<(), Failed> {
    let (folder, path) = (compiled("basics", "LostUpdate")?, "failure.schedule");
    explore(&folder, &[], &["LostUpdate"])?;
    let fresh: serde_json::Value = serde_json::from_slice(&fs::read(folder.path(path))?)?;
    let mut sample: serde_json::Value = serde_json::from_str(include_str!("samples/version-1.schedule"))?;
    // This machine may have another update of 17.
    sample["program"]["jdk"] = fresh["program"]["jdk"].clone();
    fs::write(folder.path(path), sample.to_string())?;
    let errors = folder.run(derny(), &[SCHEDULE, "LostUpdate"])?.stderr;
    assert!(errors.contains("AssertionError: balance 10") && !errors.contains("departed"), "{errors}");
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

fn shards() -> Result<(), Failed> {
    let folder = compiled("patterns", "MapCounter")?;
    for (shard, name, flag, runs) in [("1/2", "a", "-Dfixed=true", Some(51)), ("2/2", "b", "-Dfixed=false", None)] {
        let (_, report) = explore(&folder, &["--runs", "101", "--shard", shard], &[flag, "MapCounter"])?;
        assert_eq!(report["runs"].as_u64().filter(|_| report["found"].is_null()), runs);
        fs::rename(folder.path("report.json"), folder.path(name))?;
    }
    let outcome = folder.run(lab(), &["merge", "a", "b"])?;
    let whole: serde_json::Value = serde_json::from_str(&outcome.stdout)?;
    assert_eq!((status(&outcome), whole["found"].as_str()), (Some(FOUND), Some("exception")));
    assert!(whole["runs"].as_u64() > Some(51));
    assert_in_order(&outcome.stderr, &["shard 2/2 has found: exception, in failure.schedule", "shards: 2 of 2"]);
    assert_in_order(&folder.run(lab(), &["merge", "a", "a"])?.stderr, &["is not a further shard"]);
    Ok(())
}

fn plain_spin() -> Result<(), Failed> {
    let (outcome, report) =
        explore(&compiled("support", "PlainSpin")?, &["--runs", "40", "--timeout", "5"], &["PlainSpin"])?;
    assert_eq!((status(&outcome), report["runs"].as_u64()), (Some(0), Some(40)), "{}", outcome.stderr);
    // Only the scouts of the first round can be caught.
    assert!(report["timed_out"].as_u64() < Some(4), "{report}");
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
