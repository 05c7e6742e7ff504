//! Checks the optimized IR of each method in the programs of `test-programs/optimizer` against the comments above it.

use std::path::PathBuf;

use harness::{Invocation, jdk};
use libtest_mimic::Failed;

/// Runs a program, which must give `java`'s result, and gives the IR that was printed on the way.
fn print_ir_of(command: &[&str], flags: &[&str]) -> Result<String, Failed> {
    let (folder, class) = (tempfile::tempdir()?, command[0]);
    jdk::compile(folder.path(), ["-d", ".", &source_of(class).to_string_lossy()])?;
    let invocation = Invocation::new([&["-cp", &folder.path().to_string_lossy()], command].concat());
    let result = jdk::run("java", &invocation, 0)?.stdout;
    let commands = [("printir", "*"), ("exclude", "main"), ("dontinline", "round")]
        .map(|(command, methods)| format!("-XX:CompileCommand={command},{class}::{methods}"));
    let printing = ["-Xbatch", "-XX:+VerifyIR", &commands[0], &commands[1], &commands[2]];
    let got = invocation.with_flags(&[&printing, flags].concat()).run_derny(120)?;
    assert_eq!(got.stdout.lines().rfind(|line| line.parse::<i64>().is_ok()), result.lines().last(), "{}", got.stderr);
    Ok(got.stdout)
}

fn print_ir(flags: &[&str]) -> Result<String, Failed> {
    print_ir_of(&["Shapes"], flags)
}

fn source_of(class: &str) -> PathBuf {
    harness::repository().join(format!("test-programs/optimizer/{class}.java"))
}

/// The last IR of the whole method, or only the blocks of it that lie in loops.
fn ir_of(printed: &str, method: &str, only_loops: bool) -> String {
    let heading = format!("::{method} after lowering\n");
    let ir = printed.rsplit_once(&heading).unwrap_or_else(|| panic!("{method} was not optimized")).1;
    let mut is_in_loop = false;
    let lines = ir.lines().take_while(|line| !line.is_empty()).filter(|line| {
        is_in_loop = if line.starts_with('B') { !line.contains("depth 0") } else { is_in_loop };
        is_in_loop || !only_loops
    });
    // States name methods, whose names could be taken for operations.
    lines.map(|line| line.split("  @ ").next().unwrap_or(line)).collect::<Vec<_>>().join("\n")
}

/// The expectations that `printed` does not meet, each with its method.
fn unmet(class: &str, printed: &str) -> Result<Vec<String>, Failed> {
    let source = std::fs::read_to_string(source_of(class))?;
    let (mut pending, mut unmet, mut checked) = (Vec::new(), Vec::new(), 0);
    for line in source.lines().map(str::trim) {
        if let Some(expectation) = line.strip_prefix("// ").and_then(|comment| comment.split_once(": ")) {
            pending.push(expectation);
            continue;
        }
        for (verb, text) in pending.drain(..) {
            let method = line.split('(').next().and_then(|head| head.rsplit(' ').next()).unwrap_or_default();
            checked += 1;
            let ir = ir_of(printed, method, verb.starts_with("loop"));
            let is_there = match text.split_once(" * ") {
                Some((count, text)) => ir.matches(text).count() == count.parse::<usize>()?,
                None => ir.contains(text),
            };
            if is_there != verb.ends_with("has") {
                unmet.push(format!("{method} {verb} {text}"));
            }
        }
    }
    assert!(checked > 4, "the expectations were not found");
    Ok(unmet)
}

#[test]
fn optimizations_fire_where_they_should_and_nowhere_else() -> Result<(), Failed> {
    for flags in [&[][..], &["-XX:UseAVX=0"]] {
        let printed = print_ir(flags)?;
        assert_eq!(unmet("Shapes", &printed)?, [""; 0], "{printed}");
    }
    Ok(())
}

#[test]
fn each_switch_turns_its_optimization_off() -> Result<(), Failed> {
    for (switch, lost) in [
        ("-XX:-Inline", "lambda lacks Call"),
        ("-XX:-UseCHA", "hierarchy has assumes NotOverridden"),
        ("-XX:-UseTypeProfile", "bimorphic lacks Call"),
        ("-XX:-InlineIntrinsics", "copy lacks Call"),
        ("-XX:-DoEscapeAnalysis", "temporary lacks New"),
        ("-XX:-EliminateLocks", "privateLock lacks Lock"),
        ("-XX:-UseConditionalMoves", "unpredictable has Select"),
        ("-XX:-UseLoopInvariantMotion", "invariant loop lacks Load Shapes$Cell.value"),
        ("-XX:-RangeCheckElimination", "linearIndex loop lacks RangeCheck"),
        ("-XX:-UseStringIntrinsics", "ordered has Leaf(CompareLatin1"),
        ("-XX:-EliminateAutoBox", "boxedSum lacks New"),
        ("-XX:-EliminateExceptions", "ignoredException lacks Throw"),
        ("-XX:-PruneBranches", "guardedHandle lacks Call"),
        ("-XX:-PruneBranches", "rarelyChecked lacks Call"),
        ("-XX:-CarryLoads", "sumInField loop lacks Load Shapes$Cell.value"),
        ("-XX:-CoarsenLocks", "lockedAgain has 1 * Unlock"),
        ("-XX:-UseLoopPeeling", "nullIfEmpty loop lacks Load Shapes$Cell.value"),
        ("-XX:-RemoveCountingLoops", "onlyCounts lacks Poll"),
        ("-XX:LoopMaxUnroll=1", "small loop has 5 * Xor"),
        ("-XX:-EliminateLocks", "confinedLocks lacks Lock"),
        ("-XX:-UnrollLoopsWithExits", "search loop has 5 * Load int"),
        ("-XX:-LoopUnswitching", "eitherWay loop lacks Branch Equal"),
        ("-XX:-UniteCounters", "twoIndices loop lacks RangeCheck"),
        ("-XX:-UseSuperWord", "map has VectorStore"),
    ] {
        let unmet = unmet("Shapes", &print_ir(&[switch])?)?;
        assert!(unmet.iter().any(|expectation| expectation == lost), "{switch} leaves unmet only {unmet:?}");
    }
    Ok(())
}

/// The short loops get narrow vectors, and the long ones are aligned and unrolled.
#[test]
fn vector_loops_of_each_width_give_the_results_of_scalar_ones() -> Result<(), Failed> {
    let run = |length, flags: &[&str]| {
        // A method must not be compiled before its profile has seen how long its loop is.
        let scaling = format!("-XX:CompileThresholdScaling={}", if length == "30000" { 2.0 } else { 0.02 });
        print_ir_of(&["Vectors", length], &[flags, &[&scaling, "-XX:CompileCommand=exclude,Vectors::round"]].concat())
    };
    let stores = |printed: &str| ir_of(printed, "bytes", false).matches("VectorStore").count();
    for width in ["-XX:UseAVX=0", "-XX:UseAVX=2", "-XX:UseAVX=3"] {
        for length in ["40", "300", "30000"] {
            let printed = run(length, &[width])?;
            assert_eq!(unmet("Vectors", &printed)?, [""; 0], "{width} {length}");
            assert_eq!(ir_of(&printed, "bytes", false).contains("VectorPhase"), length == "30000", "{width} {length}");
            assert!(length == "300" || (stores(&printed) > 4) == (length == "30000"), "{width} {length}");
        }
    }
    let plain = run("30000", &["-XX:-AlignVector", "-XX:LoopMaxUnroll=1"])?;
    assert!(!plain.contains("VectorPhase") && stores(&plain) <= 2);
    Ok(())
}

#[test]
fn refined_code_goes_by_its_own_context_until_that_changes() -> Result<(), Failed> {
    let run = |switch| {
        print_ir_of(&["Contexts"], &["-XX:+RefineALot", "-XX:StressInterval=997", "-XX:+PrintCompilation", switch])
    };
    let printed = run("-XX:+RefineHotCode")?;
    assert_eq!(unmet("Contexts", &printed)?, [""; 0], "{printed}");
    for helper in ["apply", "maybeStore"] {
        assert!(printed.contains(&format!("refined   made not entrant: Context in Contexts::{helper}")), "{printed}");
    }
    let unpruned = ["oneOperator lacks Call", "neverStores lacks Store"];
    assert_eq!(unmet("Contexts", &run("-XX:-PruneByContext")?)?, unpruned);
    assert_eq!(unmet("Contexts", &run("-XX:-RefineHotCode")?)?, [&["oneOperator has Xor"], &unpruned[..]].concat());
    Ok(())
}

#[test]
fn counts_share_an_add_up_to_a_call_or_the_end_of_a_trip() -> Result<(), Failed> {
    let adds = |flag: &str| {
        let printed = print_ir(&["--count=methods,blocks", flag])?;
        let count = |(method, only_loops)| ir_of(&printed, method, only_loops).matches("Increment").count();
        Ok::<_, Failed>([("hierarchy", false), ("uncounted", true)].map(count))
    };
    assert_eq!(adds("-XX:+SinkCounts")?, [1, 1]);
    assert_eq!(adds("-XX:-SinkCounts")?, [4, 2]);
    // One before the call, and one for the block after it.
    assert_eq!(adds("-XX:CompileCommand=dontinline,Shapes$Animal::legs")?, [1, 1]);
    Ok(())
}

#[test]
fn a_card_is_tested_before_it_is_written() -> Result<(), Failed> {
    for (flag, is_tested) in [("-XX:+UseCondCardMark", true), ("-XX:-UseCondCardMark", false)] {
        let printed = print_ir(&["-XX:CompileCommand=print,Shapes::escaping", flag])?;
        let card =
            printed.rsplit_once("movb   $0x1,").and_then(|found| found.1.split_whitespace().next()).expect("a mark");
        assert_eq!(printed.contains(&format!("cmpb   $0x1,{card}")), is_tested, "{printed}");
    }
    Ok(())
}

#[test]
fn allocations_prefetch_unless_that_is_turned_off() -> Result<(), Failed> {
    for (flag, prefetches) in [("-XX:AllocatePrefetchStyle=1", true), ("-XX:AllocatePrefetchStyle=0", false)] {
        let printed = print_ir(&["-XX:CompileCommand=print,Shapes::escaping", flag])?;
        assert_eq!(printed.contains("prefetchw"), prefetches, "{printed}");
    }
    Ok(())
}

#[test]
fn each_case_of_a_switch_in_a_loop_dispatches_by_itself() -> Result<(), Failed> {
    let indirect_jumps = |method, flag| -> Result<usize, Failed> {
        let printed = print_ir_of(&["Dispatch"], &[&format!("-XX:CompileCommand=print,Dispatch::{method}"), flag])?;
        Ok(printed.rsplit_once("Compiled method (c2)").expect("a listing").1.matches("jmp    *%r11").count())
    };
    assert!(indirect_jumps("interpret", "-XX:+CopyLoopHeads")? >= 7);
    assert_eq!(indirect_jumps("interpret", "-XX:-CopyLoopHeads")?, 1);
    assert_eq!(indirect_jumps("once", "-XX:+CopyLoopHeads")?, 1);
    Ok(())
}
