//! Where recordings go, and how they end.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};

use derny_vm::base::output;
use harness::{assert_in_order, derny, lab};

use crate::{CLASSES, Folder, ending_with, sample};

/// For runs that the test has to reach into. It is killed if the test fails.
struct Running(Child);

impl Running {
    fn new(folder: &Folder, program: &str, arguments: &[&str]) -> Self {
        let mut command = Command::new(program);
        command.args(arguments).env("JAVA_HOME", harness::jdk::home().unwrap()).env("CLASSPATH", &*CLASSES);
        Self(command.current_dir(folder.path("")).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap())
    }

    /// Its status and standard error.
    fn end(mut self) -> (Option<i32>, String) {
        let errors = std::io::read_to_string(self.0.stderr.take().unwrap()).unwrap();
        (self.0.wait().unwrap().code(), errors)
    }

    fn peak_kilobytes(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.0.id())).unwrap();
        status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = (self.0.kill(), self.0.wait());
    }
}

const RECORD: [&str; 3] = ["--trace=trace", "--count=accesses", "--count-report=counts"];

fn check_sleeper_was_flushed(folder: &Folder) {
    assert_eq!(folder.events("trace").iter().filter(|row| row["field"] == "written").count(), 1000);
    assert!(folder.read("counts").lines().any(|line| line.contains(":1000,") && line.contains("Ends.written")));
}

#[test]
fn halt_and_exit_flush_every_thread() {
    for (way, status) in [("halt", 7), ("exit", 8)] {
        let folder = Folder::new();
        ending_with(status, folder.derny(&[&RECORD[..], &["Ends", way]].concat()));
        check_sleeper_was_flushed(&folder);
    }
}

#[test]
fn signals_flush_every_thread() {
    // A shell makes its background jobs ignore SIGINT, and children inherit that.
    // SAFETY: the default action needs no handler.
    unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
    for signal in [libc::SIGINT, libc::SIGTERM] {
        let folder = Folder::new();
        let mut derny = Running::new(&folder, derny(), &[&RECORD[..], &["Ends", "wait"]].concat());
        derny.0.stdout.as_mut().unwrap().read_exact(&mut [0; 8]).unwrap();
        // SAFETY: the process is this test's child, and has not been waited for.
        unsafe { libc::kill(derny.0.id() as i32, signal) };
        assert_eq!(derny.end().0, Some(128 + signal));
        check_sleeper_was_flushed(&folder);
    }
}

#[test]
fn a_full_disk_gives_one_message_and_a_failure() {
    for flags in [&["--trace=/dev/full"][..], &["--count=methods", "--count-report=/dev/full"]] {
        let outcome = ending_with(1, Folder::new().derny(&[flags, &["Counted", "100000"]].concat()));
        assert_eq!(outcome.stdout, "-10000\n");
        assert_eq!(outcome.stderr.matches("cannot write /dev/full: No space").count(), 1, "{}", outcome.stderr);
    }
    ending_with(7, Folder::new().derny(&["--trace=/dev/full", "Ends", "halt"]));
    let full = File::options().write(true).open("/dev/full").unwrap();
    let lab = Command::new(lab()).arg("trace").arg(sample("trace-1.trace")).stdout(full).output().unwrap();
    assert_eq!((lab.status.code(), String::from_utf8_lossy(&lab.stderr).matches("No space").count()), (Some(1), 1));
}

#[test]
fn a_closed_pipe_ends_the_output_quietly() {
    let folder = Folder::new();
    ending_with(0, folder.derny(&["--trace=trace", "Churn", "50000"]));
    let commands = [(derny(), ["--trace=/dev/stdout", "Churn", "200000"]), (lab(), ["trace", "trace", "--format=tsv"])];
    for (program, arguments) in commands.into_iter().chain([(lab(), ["trace", "trace", "--format=std"])]) {
        let mut running = Running::new(&folder, program, &arguments);
        running.0.stdout.take().unwrap().read_exact(&mut [0; 100]).unwrap();
        assert_eq!(running.end(), (Some(0), String::new()), "{arguments:?}");
    }
}

#[test]
fn memory_does_not_grow_with_a_trace_that_streams_through_a_pipe() {
    const ROUNDS: usize = 800_000;
    for format in ["--format=tsv", "--format=std"] {
        let folder = Folder::new();
        folder.output("mkfifo", &["pipe"]).unwrap();
        let derny =
            Running::new(&folder, derny(), &["-Xmx8m", "-Xbatch", "--trace=pipe", "Churn", &ROUNDS.to_string()]);
        let mut lab = Running::new(&folder, lab(), &["trace", "pipe", format]);
        let mut lines = BufReader::new(lab.0.stdout.take().unwrap()).split(b'\n');
        let lines_in_a_round = if format.ends_with("tsv") { 8 } else { 7 };
        // Both wait for this test to read on.
        let mut peaks_after = |rounds: usize| {
            lines.nth(rounds * lines_in_a_round).unwrap().unwrap();
            [derny.peak_kilobytes(), lab.peak_kilobytes()]
        };
        let (early, late) = (peaks_after(ROUNDS / 2), peaks_after(ROUNDS * 2 / 5));
        assert!(late[0] < early[0] + 2000 && late[1] < early[1] + 2000, "{format}: {early:?} grew to {late:?}");
        lines.for_each(drop);
        assert_eq!([derny.end(), lab.end()], [(Some(0), String::new()), (Some(0), String::new())]);
    }
}

#[test]
fn a_refused_command_line_names_the_cause_and_keeps_old_files() {
    let folder = Folder::new();
    std::os::unix::fs::symlink("old", folder.path("link")).unwrap();
    folder.write("old", "precious");
    ending_with(0, folder.derny(&[&PAGES[..], &["Counted", "1"]].concat()));
    let earlier = pages(&folder);
    let log = ["-XX:+LogCompilation", "-XX:LogFile=old"];
    let cases: [(&[&str], &str); 9] = [
        (&["--trace=old", "--count=methods", "--count-report=./old"], "would both write to"),
        (&[log[0], log[1], "--trace=link"], "would both write to"),
        (&["-XX:ListingDir=pages", "--trace=pages/index.html"], "would both write to"),
        (&[log[0], log[1], "-XX:ListingDir=pages", "--trace=no/folder"], "--trace: cannot write no/folder"),
        (&["--trace=old", PAGES[0], "--probes=Missing.java"], "Missing.java"),
        (&["--trace=old", "--trace-events=loads"], "choose from accesses"),
        (&["--trace=old", "--trace-limit=-1"], "such as 500m"),
        (&["--trace"], "--trace=FILE"),
        (&["--count"], "--count=methods,blocks"),
    ];
    for (flags, message) in cases {
        let outcome = ending_with(1, folder.derny(&[flags, &["Counted", "1"]].concat()));
        assert_in_order(&outcome.stderr, &[message]);
        assert_eq!(
            (outcome.stdout.as_str(), folder.read("old"), pages(&folder)),
            ("", "precious".into(), earlier.clone())
        );
    }
}

#[test]
fn an_accepted_command_line_replaces_old_contents_and_expands_the_process_id() {
    let folder = Folder::new();
    folder.write("counts", "x".repeat(100_000));
    let derny = Running::new(&folder, derny(), &["--trace=%p.trace", RECORD[1], RECORD[2], "Counted", "1"]);
    let trace = format!("{}.trace", derny.0.id());
    assert_eq!(derny.end().0, Some(0));
    assert!(!folder.events(&trace).is_empty() && folder.read("counts").ends_with("}\n"));
}

#[test]
fn a_flag_without_its_tool_says_so() {
    let flags = ["--count-report=counts", "--trace-limit=1m", "--trace-events=reads", "Counted", "1"];
    let errors = ending_with(0, Folder::new().derny(&flags)).stderr;
    assert_in_order(&errors, &["--count-report has no effect", "--trace-events has no", "--trace-limit has no effect"]);
}

#[test]
fn the_api_jar_lets_javac_compile_a_tool() {
    let folder = Folder::new();
    ending_with(0, folder.lab(&["api-jar", "api.jar"]));
    folder.write("Tool.java", "class Tool { @derny.probe.OnEnter static void entered(int site) {} }");
    harness::jdk::compile(&folder.path(""), ["-cp", "api.jar", "Tool.java"].map(String::from)).unwrap();
    assert!(folder.path("Tool.class").exists());
}

const PAGES: [&str; 3] = ["-XX:ListingDir=pages", "-Xcomp", "-XX:CompileCommand=compileonly,Counted::*"];

fn pages(folder: &Folder) -> std::collections::BTreeMap<String, String> {
    let names =
        std::fs::read_dir(folder.path("pages")).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    names.map(|name| (name.clone(), folder.read(&format!("pages/{name}")))).collect()
}

#[test]
fn listing_pages_replace_their_own_files_and_no_others() {
    let folder = Folder::new();
    let run = |status, flags: &[&str]| ending_with(status, folder.derny(&[flags, &["Counted", "1"]].concat()));
    run(0, &PAGES);
    assert!(pages(&folder).len() > 2);
    folder.write("pages/notes.html", "mine");
    run(0, &[PAGES[0], "-Xint"]);
    assert_eq!(Vec::from_iter(pages(&folder).into_keys()), ["index.html", "notes.html"]);

    let held = std::fs::File::open(folder.path("pages")).unwrap();
    assert!(output::try_to_lock(&held));
    assert_in_order(&run(1, &PAGES).stderr, &["another run is writing to pages"]);
    drop(held);

    for name in ["pages/404.html", "pages/index.html"] {
        folder.write(name, "<!doctype html>mine");
        assert_in_order(&run(1, &PAGES).stderr, &["Derny did not write", name]);
        assert_eq!(folder.read(name), "<!doctype html>mine");
        std::fs::remove_file(folder.path(name)).unwrap();
    }
    std::os::unix::fs::symlink("notes.html", folder.path("pages/1.html")).unwrap();
    assert_in_order(&run(1, &PAGES).stderr, &["Derny did not write pages/1.html"]);
    assert_eq!(folder.read("pages/notes.html"), "mine");
}
