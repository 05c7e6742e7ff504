//! Listings mark probes and show block counts, and leave out Derny's own compiling of a program or a tool.

use derny_listing::decode::decode;
use derny_listing::text::AssemblyOptions;
use harness::{jdk, releases};

use crate::{RESULT, TINY, run, run_tiny, successful};

const BEGIN: &str = " ;; hook begin ";
const END: &str = " ;; hook end";
/// `at` is optimized only as part of `twice`.
const AT: &[&str] = &["at", "twice"];

/// The name and the lines of each hook. Fails unless beginnings and ends alternate.
fn hooks(listing: &str) -> Vec<(&str, &str)> {
    assert_eq!(listing.matches(BEGIN).count(), listing.matches(END).count(), "{listing}");
    listing.split(BEGIN).skip(1).map(|rest| rest.split_once(END).unwrap().0.split_once('\n').unwrap()).collect()
}

fn listing_of(methods: &[&str], flags: &[&str]) -> String {
    let commands = Vec::from_iter(methods.iter().map(|method| format!("-XX:CompileCommand=print,Tiny::{method}")));
    successful(run_tiny(&Vec::from_iter(commands.iter().map(String::as_str).chain(flags.iter().copied())))).stdout
}

#[test]
fn hooks_enclose_the_probes_and_add_up_to_the_header() {
    let flags = ["--trace=/dev/null", "-XX:-PrintOptoAssembly", "-XX:PrintAssemblyOptions=show-bytes"];
    let text = listing_of(AT, &flags);
    for compiler in ["(c1)", "(c2)"] {
        let listing = text.rsplit("Compiled method ").find(|listing| listing.starts_with(compiler)).unwrap();
        let hooks = hooks(listing);
        for name in ["FieldRead Tiny.data, site", "ArrayRead, site"] {
            assert!(hooks.iter().any(|hook| hook.0.starts_with(name) && hook.1.contains("call")), "{listing}");
        }
        let rows = hooks.iter().flat_map(|hook| hook.1.lines()).filter(|line| line.starts_with("  0x"));
        let bytes: usize = rows.map(|row| row.split_whitespace().nth(1).unwrap().len() / 2).sum();
        assert!(listing.contains(&format!("\n instrumentation = {bytes}\n")), "{bytes} bytes in {listing}");
    }
}

#[test]
fn every_format_marks_hooks_and_none_does_without_a_tool() {
    let text = listing_of(AT, &["--count=accesses", "-XX:PrintAssemblyOptions=hex"]);
    let opto = text.split_once("OptoAssembly for").unwrap().1.split_once(" Assembly ").unwrap().0;
    assert!(hooks(opto).iter().any(|hook| hook.0.starts_with("ArrayRead") && hook.1.contains("increment")), "{opto}");
    let decoded = decode(&text, &AssemblyOptions::default()).text;
    assert!(hooks(&decoded).iter().any(|hook| hook.0.starts_with("ArrayRead") && hook.1.contains("addq")), "{decoded}");
    let plain = listing_of(AT, &[]);
    assert!(["hook", "instrumentation", "block count"].iter().all(|word| !plain.contains(word)), "{plain}");
}

#[test]
fn race_probes_are_one_test_each_and_wait_for_a_second_thread() {
    let optimized = |flags: &[&str]| {
        let text = listing_of(AT, &[&["--races", "-XX:-PrintOptoAssembly"], flags].concat());
        text.rsplit("Compiled method ").find(|listing| listing.starts_with("(c2)")).unwrap().to_owned()
    };
    let has_test = |listing: &str, test: &str| hooks(listing).iter().any(|hook| hook.1.contains(test));
    let mut dormant = vec![optimized(&[])];
    // No release's housekeeping threads count as a second one. The classes are those that the usual JDK has compiled.
    dormant.extend([21, 25].map(|release| jdk::with_home(releases::home_of(release).unwrap(), || optimized(&[]))));
    dormant.iter().for_each(|listing| assert!(hooks(listing).is_empty(), "{listing}"));
    let awake = optimized(&["-XX:-DormantProbes"]);
    assert!(has_test(&awake, "test   %r14,("), "{awake}");
    let plain = optimized(&["-XX:-DormantProbes", "-XX:-SampleMaskInRegister"]);
    assert!(has_test(&plain, "test   %r11,") && !has_test(&plain, "test   %r14,("), "{plain}");
}

#[test]
fn a_listing_at_exit_has_the_final_block_counts() {
    let text = listing_of(&["larger"], &["--count=blocks", "-XX:PrintAssemblyOptions=stable"]);
    for (bci, count) in [(0, 50_000), (5, 25_000), (9, 25_000), (10, 50_000)] {
        let line = format!(" ;; block count Tiny::larger@{bci} (line 14): {count}\n");
        assert_eq!(text.matches(&line).count(), 2, "{line} in {text}");
    }
}

#[test]
fn compiling_a_program_or_a_tool_is_not_listed() {
    let folder = tempfile::tempdir().unwrap();
    let [log, pages, tool] = ["log.xml", "pages", "Tool.java"].map(|name| folder.path().join(name));
    std::fs::write(&tool, "public class Tool { @derny.probe.OnEnter static void entered(int site) {} }").unwrap();
    let source = harness::repository().join("test-programs/listings/Tiny.java").display().to_string();
    let (log_flag, page_flag) =
        (format!("-XX:LogFile={}", log.display()), format!("-XX:ListingDir={}", pages.display()));
    let flags = ["-XX:+PrintCompilation", "-XX:+PrintAssembly", "-XX:+LogCompilation", &log_flag, &page_flag];
    for program in [&[source.as_str()][..], &[&format!("--probes={}", tool.display()), "Tiny"]] {
        let printed = successful(run(&TINY, &flags, program)).stdout;
        assert!(printed.contains(RESULT));
        let [log, index] = [&log, &pages.join("index.html")].map(|file| std::fs::read_to_string(file).unwrap());
        for text in [&printed, &log, &index] {
            assert!(text.contains("Tiny::twice"));
            assert_eq!(text.lines().find(|line| line.contains("javac") && !line.contains("launcher")), None);
        }
        let log = roxmltree::Document::parse(&log).unwrap();
        let ids = |name: &str| {
            let elements = log.descendants().filter(|node| node.has_tag_name(name));
            Vec::from_iter(elements.map(|node| node.attribute("compile_id").unwrap()))
        };
        let (queued, made) = (ids("task_queued"), ids("nmethod"));
        assert!(made.iter().all(|id| queued.contains(id)));
        assert!(ids("make_not_entrant").iter().all(|id| made.contains(id)));
    }
}
