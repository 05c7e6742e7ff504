//! Runs passes alone, on the IR in the files of this folder. The verifier and the oracle check every step.
//!
//! A file names its passes in a line `# passes: a, b`, and its other such lines say what the result holds:
//! `# has: TEXT`, `# lacks: TEXT`, and with `loop` before them the same for the blocks inside loops.

mod checks;
mod regions;

use std::path::Path;

use bumpalo::Bump;

use super::{PIPELINE, Pass, run_these};
use crate::checks::Checks;
use crate::ir::Editor;
use crate::ir::cfg::Cfg;
use crate::ir::parse::parse;

/// Gives the result, or the first fault that a check finds.
fn run_checked(text: &str, passes: &[Pass]) -> Result<Editor, String> {
    let (mut graph, mut checks, mut outcome) = (parse(text), Checks::new(true, true), Ok(()));
    let observe = |stage, graph: &Editor| outcome = outcome.clone().and_then(|()| checks.after(stage, graph));
    run_these(passes, &mut graph, &mut Bump::new(), None, observe).expect("no pass refuses the graph");
    outcome.map(|()| graph)
}

fn text_of(graph: &Editor, only_loops: bool) -> String {
    let cfg = Cfg::of(graph);
    let blocks = cfg.order.iter().filter(|block| !only_loops || cfg.structure.loop_of(block.index()).is_some());
    blocks.flat_map(|&block| graph.nodes_of(block)).map(|node| graph.node_text(node) + "\n").collect()
}

fn check_file(text: &str) -> Result<(), String> {
    let lines = text.lines().filter_map(|line| line.strip_prefix("# ")?.split_once(": "));
    let (names, expectations): (Vec<_>, Vec<_>) = lines.partition(|line| line.0 == "passes");
    let named = |name| *PIPELINE.iter().find(|pass| pass.name == name).expect("there is such a pass");
    let graph = run_checked(text, &Vec::from_iter(names.iter().flat_map(|line| line.1.split(", ")).map(named)))?;
    assert!(!expectations.is_empty(), "the file expects nothing");
    for (verb, wanted) in expectations {
        assert!(matches!(verb.trim_start_matches("loop "), "has" | "lacks"), "{verb} is no expectation");
        if text_of(&graph, verb.starts_with("loop")).contains(wanted) != verb.ends_with("has") {
            return Err(format!("does not meet \"{verb}: {wanted}\" in\n{}", *graph));
        }
    }
    // Whatever the file is about, no pass may get it wrong.
    run_checked(text, PIPELINE).map(drop)
}

#[test]
fn each_pass_does_what_its_files_say() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/passes/tests");
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let files = Vec::from_iter(paths.filter(|path| path.extension().is_some_and(|extension| extension == "ir")));
    assert!(files.len() > 10, "the files were not found");
    let problems = files.iter().filter_map(|path| {
        Some(format!("{}: {}", path.display(), check_file(&std::fs::read_to_string(path).unwrap()).err()?))
    });
    let problems = Vec::from_iter(problems);
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}
