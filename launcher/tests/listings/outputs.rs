//! Where listings go, what is refused, and what is said when there is nothing to list.

use std::io::Read;
use std::process::{Command, Stdio};

use crate::{RESULT, TINY, run_tiny, successful};

const PRINT_AT: &str = "-XX:CompileCommand=print,Tiny::at";

fn refusal(flags: &[&str]) -> String {
    let outcome = run_tiny(flags);
    assert_eq!((outcome.status.and_then(|status| status.code()), outcome.stdout.as_str()), (Some(1), ""));
    outcome.stderr
}

#[test]
fn bad_options_are_refused_with_the_valid_ones() {
    assert!(refusal(&["-XX:PrintAssemblyOptions=show-colour"]).contains("show-pc, show-offset"));
    assert!(refusal(&["-XX:CompileCommand=print,Tiny"]).contains("pkg.Class::method"));
    assert!(refusal(&["-XX:+LogCompilation", "-XX:LogFile=no/such/folder"]).contains("cannot write no/such/folder"));
}

#[test]
fn a_pattern_that_lists_nothing_says_why() {
    let patterns =
        ["Tiny::once", "Tiny::never", "Tinny::at", "Tiny::at"].map(|it| format!("-XX:CompileCommand=print,{it}"));
    let errors = successful(run_tiny(&patterns.each_ref().map(String::as_str))).stderr;
    let lines = Vec::from_iter(errors.lines());
    assert!(
        lines[0].contains("Tiny::once matched no compiled method") && lines[0].contains("=show,Tiny::once"),
        "{errors}"
    );
    assert!(lines[1].contains("No such method ran"), "{errors}");
    assert!(lines[2].contains("No loaded class has such a method"), "{errors}");
    assert_eq!(lines[3..], ["derny: Tiny::at was inlined into Tiny::main, Tiny::twice"]);
}

#[test]
fn a_method_that_ran_once_is_shown_optimized_with_its_source() {
    let outcome = successful(run_tiny(&["-XX:CompileCommand=show,Tiny::once"]));
    let listing = outcome.stdout.strip_prefix(RESULT).unwrap();
    assert_eq!((listing.matches("Compiled method").count(), outcome.stderr.as_str()), (1, ""));
    assert!(
        listing.contains("Compiled method (c2)") && listing.contains(" ;; Tiny.java:32  return i < 3"),
        "{listing}"
    );
}

#[test]
fn text_can_go_to_standard_error_or_nowhere() {
    let outcome = successful(run_tiny(&[PRINT_AT, "-XX:+PrintCompilation", "-XX:+DisplayVMOutputToStderr"]));
    assert_eq!(outcome.stdout, RESULT);
    assert!(outcome.stderr.contains("[Disassembly]") && outcome.stderr.contains("Tiny::twice (8 bytes)"));
    let outcome = successful(run_tiny(&[PRINT_AT, "-XX:-DisplayVMOutput"]));
    assert_eq!(outcome.stdout, RESULT);
    assert!(outcome.stderr.contains("add -XX:+LogCompilation"));
}

#[test]
fn a_full_disk_gives_one_message_and_a_failure() {
    let outcome = run_tiny(&["-XX:+LogCompilation", "-XX:LogFile=/dev/full"]);
    assert_eq!((outcome.status.and_then(|status| status.code()), outcome.stdout.as_str()), (Some(1), RESULT));
    assert_eq!(outcome.stderr.matches("cannot write /dev/full").count(), 1);
}

#[test]
fn a_closed_pipe_ends_printing_quietly() {
    let mut command = Command::new(harness::derny());
    command.args(["-XX:+PrintAssembly", "-cp"]).arg(&*TINY).arg("Tiny");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 100]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), String::from_utf8_lossy(&output.stderr).as_ref()), (Some(0), ""));
}

#[test]
fn the_log_is_well_formed_and_pairs_code_with_listings() {
    let folder = tempfile::tempdir().unwrap();
    let file = format!("-XX:LogFile={}/log-%p.xml", folder.path().display());
    let flags = [
        "-XX:+LogCompilation",
        &file,
        "-XX:-DisplayVMOutput",
        "-XX:+PrintAssembly",
        "-XX:CompileCommand=show,Tiny::once",
    ];
    assert_eq!(successful(run_tiny(&flags)).stdout, RESULT);
    let path = folder.path().read_dir().unwrap().next().unwrap().unwrap().path();
    assert!(!path.to_str().unwrap().contains("%p"));
    let text = std::fs::read_to_string(path).unwrap();
    let log = roxmltree::Document::parse(&text).unwrap();
    let all = |name: &'static str| log.descendants().filter(move |node| node.has_tag_name(name));
    assert!(all("info").next().unwrap().text().unwrap().contains("for linux-amd64 JRE (17"));
    let listings: String = all("tty").flat_map(|tty| tty.children()).filter_map(|node| node.text()).collect();
    assert!(listings.contains(r#"? "<&'>" : null;"#));
    for nmethod in all("nmethod") {
        assert!(listings.contains(&format!(" main code      [{},", nmethod.attribute("entry").unwrap())));
        for earlier in ["task_queued", "task"] {
            assert!(all(earlier).any(|node| node.attribute("compile_id") == nmethod.attribute("compile_id")));
        }
    }
    let is_twice = |task: &roxmltree::Node| {
        task.attribute("method") == Some("Tiny twice (LTiny;I)I") && task.attribute("level") == Some("4")
    };
    let task = all("task").find(is_twice).unwrap();
    let elements = task.descendants().map(|node| node.tag_name().name());
    let steps = Vec::from_iter(elements.filter(|name| !["", "type", "klass", "method"].contains(name)));
    let expected = "task parse bc uncommon_trap bc call inline_success parse bc uncommon_trap bc uncommon_trap \
        parse_done parse_done code_cache task_done";
    assert_eq!(steps.join(" "), expected);
    let mut failed_guards = all("uncommon_trap").filter(|trap| trap.has_attribute("compile_id"));
    assert!(failed_guards.any(|trap| trap.attribute("reason") == Some("range_check")));
    assert!(all("make_not_entrant").count() > 0 && all("branch").count() > 0);
}
