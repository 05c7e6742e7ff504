//! One snapshot for each format and option. After a change to a compiler, review them with `cargo insta review`.

use insta::assert_snapshot;
use regex::Regex;

use crate::{RESULT, run_tiny, successful};

const BASELINE: &str = "-XX:TieredStopAtLevel=1";

fn printed(flags: &[&str]) -> String {
    successful(run_tiny(flags)).stdout.replace(RESULT, "")
}

fn listing(method: &str, options: &str, flags: &[&str]) -> String {
    let chosen = [format!("-XX:CompileCommand=print,Tiny::{method}"), format!("-XX:PrintAssemblyOptions={options}")];
    printed(&[flags, &[&chosen[0], &chosen[1]]].concat())
}

/// From the first `start` up to the next `end`.
fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    let rest = &text[text.find(start).unwrap_or_else(|| panic!("no {start:?} in:\n{text}"))..];
    &rest[..rest[start.len()..].find(end).map_or(rest.len(), |length| start.len() + length)]
}

/// For the options that `stable` overrides. The stubs are left out, as their bytes hold addresses.
fn masked_listing(options: &str) -> String {
    let text = listing("larger", options, &[BASELINE]);
    let text = Regex::new(r"0x[0-9a-f]{16}")
        .unwrap()
        .replace_all(between(&text, "Compiled method", "[Stub Code]"), "0x................");
    Regex::new(r"\(c1\) +\d+ +\d+").unwrap().replace(&text, "(c1) TIME ID").into_owned()
}

#[test]
fn forms_with_addresses() {
    assert_snapshot!("default", masked_listing(""));
    for option in ["hex", "show-bytes", "show-offset"] {
        assert_snapshot!(option, masked_listing(option));
    }
    assert!(masked_listing("show-pc").contains("\n    push   %rbp\n"));
}

#[test]
fn each_option_on_baseline_code() {
    assert_snapshot!("stable", listing("at", "stable", &[BASELINE]));
    for option in
        ["intel", "minimal", "show-source", "show-comment", "show-block-comment", "align-instr", "show-structs"]
    {
        assert_snapshot!(option, listing("larger", &format!("stable,{option}"), &[BASELINE]));
    }
}

#[test]
fn jump_tables_in_each_notation() {
    assert_snapshot!(
        "jump_table",
        between(&listing("pick", "stable,minimal", &[BASELINE]), "[Entry Point]", "[Stub Code]")
    );
    for (options, row) in [
        ("", r"\.long +0x[0-9a-f]{8}$"),
        ("show-data-hex,show-data-int", r"\.long +\d+$"),
        ("show-data-hex,show-data-float", r"\.long +[\d.]+e-\d+$"),
    ] {
        let (text, row) = (listing("pick", options, &[BASELINE]), Regex::new(row).unwrap());
        assert_eq!(text.lines().filter(|line| row.is_match(line)).count(), 4, "{text}");
    }
}

#[test]
fn parameters_in_registers_and_on_the_stack() {
    assert_snapshot!("parameters", between(&listing("wide", "stable", &[BASELINE]), "  # {method}", "    lea"));
}

#[test]
fn help_is_printed_and_the_program_runs() {
    let output = successful(run_tiny(&["-XX:PrintAssemblyOptions=help"])).stdout;
    assert_snapshot!("help", output.strip_suffix(RESULT).unwrap());
}

#[test]
fn code_that_is_not_a_methods() {
    let flags =
        ["-XX:+PrintInterpreter", "-XX:+PrintStubCode", "-XX:+PrintAdapterHandlers", "-XX:+PrintNativeNMethods"];
    let text = printed(&[&flags[..], &["-XX:PrintAssemblyOptions=stable"]].concat());
    assert_snapshot!("template", between(&text, "iadd  96 iadd", "    nop"));
    assert_snapshot!("stub", between(&text, "StubRoutines::checked_entry", "\n\n"));
    assert_snapshot!("adapter", between(&text, "call from the interpreter (W)W", "---"));
    assert_snapshot!("native_wrapper", between(&text, "java.lang.Object::getClass (native)", "====="));
    assert!(text.contains("StubRoutines::CopyBytes is not generated"));
}

#[test]
fn profiling_code_names_its_counters() {
    let text = listing("larger", "stable", &["-XX:-PrintOptoAssembly"]);
    assert_snapshot!("profiling", between(&text, "Compiled method (c1)", "====="));
    assert!(text.contains("Compiled method (c2)") && !text.contains("OptoAssembly"));
}

#[test]
fn optimized_code() {
    let text = listing("twice", "stable,show-source", &[]);
    assert_snapshot!("opto", between(&text, "OptoAssembly", "---- Assembly").trim_end_matches('-'));
    assert_snapshot!("optimized", between(&text, "Compiled method (c2)", "====="));
}

#[test]
fn the_opto_listing_alone_has_offsets_and_counts() {
    let text = printed(&["-XX:+PrintOptoAssembly", "-XX:CompileCommand=compileonly,Tiny::*"]);
    assert!(text.contains(" OptoAssembly for Compile_id = ") && !text.contains("[Disassembly]"));
    assert!(Regex::new(r"(?m)^[0-9a-f]{3}     B\d+: #  out\( .*Freq: ").unwrap().is_match(&text), "{text}");
    assert!(Regex::new(r"(?m)^[0-9a-f]{3}     .* B\d+  P=0\.\d{6}").unwrap().is_match(&text), "{text}");
}

#[test]
fn a_loop_is_entered_from_its_own_label() {
    let text = listing("main", "stable", &[]);
    assert!(between(&text, "Tiny::main @ ", "[/Disassembly]").contains("\n[OSR Entry Point]\n"), "{text}");
}

#[test]
fn the_inlining_tree_gives_reasons() {
    let text =
        printed(&["-XX:+PrintInlining", "-XX:PrintAssemblyOptions=stable", "-XX:CompileCommand=dontinline,Tiny::pick"]);
    assert_snapshot!("inlining", between(&text, "Tiny::main @ ", "Inlining"));
}
