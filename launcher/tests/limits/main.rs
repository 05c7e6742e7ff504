//! At each limit of `docs/limits.md`, a program of `test-programs/limits` goes on or gets the right Java error.

use std::fs;

use harness::{Invocation, Outcome, cache, jdk};
use libtest_mimic::Failed;

fn invocation(arguments: &[&str]) -> Result<Invocation, Failed> {
    let paths = harness::program_files("limits", ".java")?;
    let sources = paths.iter().map(fs::read_to_string).collect::<Result<Vec<_>, _>>()?;
    let classes = cache::folder("limits", sources, |folder| {
        jdk::compile(folder, ["-d", "."].into_iter().chain(paths.iter().map(String::as_str)))
    })?;
    Ok(Invocation::new(arguments.iter().copied()).with_flags(&["-cp", &classes.to_string_lossy()]))
}

fn run(invocation: &Invocation) -> Result<Outcome, Failed> {
    invocation.run_derny(300)
}

/// The program prints `expected` with each set of flags.
fn check(arguments: &[&str], modes: &[&[&str]], expected: &str) -> Result<(), Failed> {
    modes.iter().try_for_each(|flags| {
        let invocation = invocation(arguments)?.with_flags(flags);
        let got = run(&invocation)?;
        harness::verdict(harness::differences(&got, 0, expected), &invocation, &got)
    })
}

fn check_against_java(arguments: &[&str], modes: &[&[&str]]) -> Result<(), Failed> {
    check(arguments, modes, &jdk::run("java", &invocation(arguments)?, 0)?.stdout)
}

#[test]
fn dropping_100_000_classes_keeps_memory_flat() -> Result<(), Failed> {
    let expected = "sum: 159906000\nmost are unloaded: true\n\
                    CodeCache is flat: true\nMetaspace is flat: true\nresident is flat: true\n";
    check(&["-Xmx64m", "ClassChurn", "100000"], &[&[]], expected)
}

#[test]
fn whatever_holds_a_class_keeps_it_and_lets_it_go() -> Result<(), Failed> {
    let stressed = ["-XX:+VerifyHeap", "-XX:+DeoptimizeALot", "-XX:CompileThresholdScaling=0.1"];
    check_against_java(&["ClassHolders"], &[&[], &stressed])
}

#[test]
fn unloaded_classes_are_logged() -> Result<(), Failed> {
    let log = run(&invocation(&["-verbose:class", "ClassChurn", "8000"])?)?.stdout;
    assert!(log.contains("[info][class,unload] unloading class ClassChurn$Plugin 0x"));
    assert!(!log.contains("unloading class ClassChurn 0x"));
    Ok(())
}

#[test]
fn a_full_code_cache_only_slows_the_program() -> Result<(), Failed> {
    let log = run(&invocation(&["-XX:ReservedCodeCacheSize=400k", "-XX:+PrintCompilation", "FullCodeCache"])?)?.stdout;
    assert!(log.contains("the code cache is full"));
    check_against_java(&["FullCodeCache"], &[&["-XX:ReservedCodeCacheSize=400k"], &["-XX:ReservedCodeCacheSize=1k"]])
}

#[test]
fn the_largest_methods_run_in_every_tier() -> Result<(), Failed> {
    check_against_java(&["HugeMethods"], &[&["-Xint"], &["-XX:TieredStopAtLevel=1"], &["-Xbatch"]])
}

/// HotSpot is no oracle here: its own recursion does not survive the small stacks.
#[test]
fn a_deep_hierarchy_works_or_overflows_the_stack() -> Result<(), Failed> {
    let expected = "loading with a large stack: 245000000 true\n\
                    loading with a small stack: java.lang.StackOverflowError\n\
                    initializing with a small stack: java.lang.StackOverflowError\nthe VM goes on\n";
    check(&["DeepHierarchy"], &[&["-Xbatch"]], expected)
}

#[test]
fn five_thousand_threads_run_at_once() -> Result<(), Failed> {
    check(&["ManyThreads", "5000", "0"], &[&[]], "all have run: true\nanother starts\n")
}

#[test]
fn a_thread_that_cannot_be_created_is_an_out_of_memory_error() -> Result<(), Failed> {
    let larger_than_the_address_space = (1_u64 << 60).to_string();
    let expected = "refused: unable to create native thread, state NEW\nall have run: true\nanother starts\n";
    check(&["ManyThreads", "1", &larger_than_the_address_space], &[&[]], expected)
}

/// HotSpot 17 is no oracle here either: it crashes at the atomic access.
#[test]
fn an_access_past_the_end_of_a_mapped_file_is_an_internal_error() -> Result<(), Failed> {
    let results = [
        ("get", 0),
        ("getLong", 0),
        ("getDouble", 0),
        ("putInt", 8192),
        ("getAndAdd", 0),
        ("bulk get", 8192),
        ("bulk put", 8192),
        ("swapping get", 2048),
        ("mismatch", -1),
        ("loop", 0),
    ];
    let expected = results.map(|(access, result)| format!("{access}: InternalError, InternalError, gave {result}\n"));
    check(&["TruncatedFile"], &[&["-Xint"], &["-XX:TieredStopAtLevel=1"], &["-Xbatch"]], &expected.concat())
}

#[test]
fn heaps_of_every_size_give_the_same_result() -> Result<(), Failed> {
    let heaps = ["-Xmx2g", "-Xmx30g", "-Xmx31g", "-Xmx64g", "-Xmx200g"].map(|heap| [heap, "-XX:+VerifyHeap"]);
    let others: [&[&str]; 2] = [&["-Xmx64g", "-Xint"], &["-Xmx64g", "--races"]];
    check_against_java(&["LargeHeap"], &Vec::from_iter(heaps.iter().map(|flags| &flags[..]).chain(others)))
}

/// HotSpot is no oracle here: it throws after a lock has been taken.
#[test]
fn a_stack_overflow_leaves_no_lock_held_and_no_class_broken() -> Result<(), Failed> {
    let modes: [&[&str]; 4] = [&[], &["-Xint"], &["-Xcomp"], &["-XX:+DeoptimizeALot", "-XX:+ScavengeALot"]];
    check(&["-Xss256k", "OverflowInLocks"], &modes, "held: false 0 false\n10\n")
}

#[test]
fn max_metaspace_size_bounds_the_classes() -> Result<(), Failed> {
    check(&["-XX:MaxMetaspaceSize=16m", "FullMetaspace"], &[&[]], "Metaspace\ntrue\n")
}

#[test]
fn a_processor_without_sse42_is_refused() -> Result<(), Failed> {
    let on =
        |model| harness::command("qemu-x86_64").args(["-cpu", model]).arg(harness::derny()).arg("-version").output();
    let refused = on("core2duo")?;
    assert_eq!(refused.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&refused.stderr).contains("lacks SSE4.2"));
    assert!(on("Nehalem")?.status.success());
    Ok(())
}
