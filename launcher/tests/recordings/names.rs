//! A program's names stay text, wherever Derny shows them.

use harness::assert_in_order;

use crate::{Folder, ending_with};

const METHOD: &str = r"@\u001bc\u0007med";
const THREAD: &str = r"=1+1\u001b[2J\u009b\u000d";

#[track_caller]
fn assert_harmless(text: &str, expected: &[&str]) {
    assert_in_order(text, expected);
    assert_eq!(text.chars().find(|letter| letter.is_control() && !matches!(letter, '\n' | '\t')), None, "{text}");
}

#[test]
fn no_name_acts_on_a_terminal_or_a_spreadsheet() {
    let folder = Folder::new();
    let tools = ["--races", "--races-report=races", "--count=methods", "--trace=trace"];
    let listing =
        ["-Xcomp", "-XX:CompileCommand=compileonly,Unruly$Task::*", "-XX:CompileCommand=print,Unruly$Task::*"];
    let outcome = ending_with(66, folder.derny(&[&tools[..], &listing, &["-XX:+PrintCompilation", "Unruly"]].concat()));
    assert_harmless(&outcome.stdout, &[METHOD, "[Verified Entry Point]", "Full thread dump", THREAD, METHOD]);
    assert_harmless(&outcome.stderr, &["data race on Unruly.shared", "by thread \"=1+1", METHOD, "Counted", METHOD]);
    assert_harmless(&folder.read("races"), &[r"=1+1\u001b[2J\u009b\r"]);

    folder.write("none", "");
    let merged = folder.lab(&["merge", "races", "--baseline", "none"]);
    assert_harmless(&merged.stdout, &[METHOD]);
    assert_harmless(&merged.stderr, &["new race", METHOD]);

    let events = folder.events("trace");
    let cells = (format!("'{THREAD}"), format!("'{METHOD}"));
    assert!(events.iter().any(|row| (&row["thread_name"], &row["method"]) == (&cells.0, &cells.1)));
    assert!(events.iter().flat_map(|row| row.values()).all(|cell| !cell.starts_with(['=', '+', '-', '@'])));
}
