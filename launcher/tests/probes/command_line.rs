//! The flags of tools, and what is refused before the program runs.

use std::fs;

use libtest_mimic::Failed;
use tempfile::TempDir;

use crate::fixtures::{ANY_MODE, run};
use crate::snippets::LOOP_OUTPUT;

/// A folder with one file, and that file's path as a word for a command line.
fn file(name: &str, content: impl AsRef<[u8]>) -> Result<(TempDir, String), Failed> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join(name);
    fs::write(&path, content)?;
    Ok((folder, shlex::try_quote(&path.to_string_lossy())?.into_owned()))
}

fn assert_refused(flags: &str, message: &[&str]) -> Result<(), Failed> {
    run(ANY_MODE, &format!("{flags} Loop"))?.ends_with(1, "")?.mentions(message)?.omits("panicked").map(drop)
}

pub fn bad_flags_are_refused() -> Result<(), Failed> {
    let too_many = "--probes=Tally.jar ".repeat(7);
    let cases = [
        ("--probes", "write --probes=TOOL.java"),
        ("--probes=Tally.class", "write --probes=TOOL.java"),
        ("--probe=Tally.jar", "did you mean --probes=Tally.jar?"),
        ("--probes=Missing.java", "cannot read the tool Missing.java"),
        ("--probes=Tally.jar,verbose", "@AtStart"),
        ("--probes-in=Loop", "add --probes"),
        ("--probes=Tally.jar --probes-in=a*b", "'a*b' is not a pattern"),
        ("--probes=Sampler.jar --sample=101%", "a rate from 0 to 1"),
        ("--probes=Sampler.jar --sample=NaN", "a rate from 0 to 1"),
        ("--probes=Sampler.jar --sample=1 --sample-period=0", "--sample-period=0"),
        ("--probes=Sampler.jar --sample-seed=1", "without --sample=RATE"),
        ("--probes=Sampler.jar", "as in --sample=1%"),
        ("--probes=Tally.jar --sample=1", "@Sampled"),
        ("--probes=Sampler.jar --probes=./Sampler.jar --sample=1", "Sampler.jar and ./Sampler.jar both sample"),
        ("--probes=Sampler.jar --sample=1 --races=0.5", "both sample"),
        (&too_many, "at most 6"),
    ];
    cases.into_iter().try_for_each(|(flags, message)| assert_refused(flags, &[message]))
}

pub fn bad_tools_are_refused() -> Result<(), Failed> {
    assert_refused(
        "--probes=Misdeclared.jar",
        &[
            "Misdeclared.lacksIndex is marked @BeforeArrayRead",
            "so it has to be static void lacksIndex(Object, int, int)",
            "Misdeclared.isNotStatic is marked @BeforeFieldWrite",
            "Misdeclared.hasResult is marked @OnEnter",
            "Misdeclared.hasNoEvent is marked @Sampled",
        ],
    )?;
    assert_refused("--probes=Thrower.jar,start", &["Thrower.jar failed to start", "thrown at the start"])?;
    let files = [
        ("Broken.java", "class Broken {\n int number = \"text\"; }", "Broken.java:2: error: incompatible types"),
        ("Empty.java", "", "no method has an annotation"),
        ("Text.jar", "no jar", "zip"),
    ];
    files.into_iter().try_for_each(|(name, content, message)| {
        let (_folder, path) = file(name, content)?;
        assert_refused(&format!("--probes={path}"), &["cannot use", name, message])
    })
}

pub fn failure_at_exit_changes_the_status() -> Result<(), Failed> {
    run(ANY_MODE, "--probes=Thrower.jar,exit Loop")?.ends_with(1, LOOP_OUTPUT)?.mentions(&["thrown at the exit"])?;
    run(ANY_MODE, "--probes=Thrower.jar,exit Handover")?.ends_with(3, "42\n").map(drop)
}

pub fn source_may_be_saved_in_any_way() -> Result<(), Failed> {
    let source = "\u{feff}package größe;\r\nimport derny.probe.*;\r\npublic class NamedOtherwise {\r\n\
                  @AtStart static void start(String[] words) {\r\n\
                  System.err.println(\"é\" + java.util.List.of(words)); }\r\n\
                  @AtExit static void end() { System.err.println(Vm.id(\"\")); }}";
    let (_narrow, utf8) = file("my, tool.java", source)?;
    let (_wide, utf16) = file("Tool.java", Vec::from_iter(source.encode_utf16().flat_map(u16::to_le_bytes)))?;
    let run = run(ANY_MODE, &format!("--probes={utf8},a.jar,,ü --probes={utf16} Loop"))?;
    run.ends_with(0, LOOP_OUTPUT)?.reports(&["é[a.jar, , ü]", "é[]", "1", "1"])
}

/// An `Object` takes 8 bytes, and 16 with a word of a tool's.
pub fn only_calls_give_objects_further_words() -> Result<(), Failed> {
    let cases = [
        ("/* Vm.id, Vm.shadow */ int id = \"setShadow\".length();", "8"),
        ("java.util.function.ToLongFunction<Object> number = Vm::\\u0069d; number.applyAsLong(words);", "16"),
        ("new Object() { void mark() { Vm.setShadow(this, this); } }.mark();", "16"),
    ];
    cases.into_iter().try_for_each(|(code, size)| {
        let source = format!(
            "import derny.probe.*;
             class Tool {{ @AtStart static void start(String[] words) {{
                 {code} System.err.println(Vm.size(new Object())); }} }}"
        );
        let (_folder, path) = file("Tool.java", source)?;
        run(ANY_MODE, &format!("--probes={path} Loop"))?.ends_with(0, LOOP_OUTPUT)?.reports(&[size])
    })
}

pub fn selection_narrows_and_warns() -> Result<(), Failed> {
    let select = |patterns| run(ANY_MODE, &format!("--probes=Deoptimizer.jar --probes-in={patterns} Loop"));
    select("Loop::fill")?.reports(&["200000 320001 200000.0 100000.0"])?;
    select("!Loop::fill")?.reports(&["0 0 0.0 0.0"])?;
    let misspelled = select("Loop::main,Lop")?.ends_with(0, LOOP_OUTPUT)?;
    misspelled.mentions(&["0 0 0.0 0.0", "'Lop' matched no method"])?.omits("'Loop::main'").map(drop)
}
