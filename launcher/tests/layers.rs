//! Keeps each crate in layers: top-level modules that use each other in a circle have to be read together, so no such
//! circle may grow large. A crate's root file counts as one of its modules.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;
use proc_macro2::{Delimiter, TokenStream, TokenTree};
use walkdir::WalkDir;

const ROOT: &str = "lib";

/// How many lines the modules of one circle may have together.
fn limit(package: &str) -> usize {
    match package {
        "derny-jdk" => 0,
        _ => 6000,
    }
}

/// Adds the first name after the crate's root in each path. The tokens are `depth` modules below that root.
fn add_names(tokens: TokenStream, depth: usize, names: &mut Vec<String>) {
    let tokens = Vec::from_iter(tokens);
    let is = |index: usize, text: &str| {
        tokens.get(index).is_some_and(|token| !matches!(token, TokenTree::Group(_)) && token.to_string() == text)
    };
    let goes_on = |index: usize| is(index + 1, ":") && is(index + 2, ":");
    for (index, token) in tokens.iter().enumerate() {
        if let TokenTree::Group(group) = token {
            let is_module = group.delimiter() == Delimiter::Brace && index >= 2 && is(index - 2, "mod");
            add_names(group.stream(), depth + usize::from(is_module), names);
        } else if goes_on(index) && !(index >= 3 && goes_on(index - 3)) {
            let supers = (index..).step_by(3).take_while(|&index| is(index, "super")).count();
            let steps = if is(index, "crate") {
                1
            } else if supers == depth {
                supers
            } else {
                continue;
            };
            match tokens.get(index + 3 * steps) {
                Some(TokenTree::Group(list)) => {
                    let items = Vec::from_iter(list.stream().into_iter().map(|token| token.to_string()));
                    names.extend(items.split(|item| item == ",").filter_map(|path| path.first().cloned()));
                }
                name => names.extend(name.map(TokenTree::to_string)),
            }
        }
    }
}

/// Each circle's size in lines, and its modules.
fn circles(source: &Path) -> Vec<(usize, Vec<String>)> {
    let mut modules = BTreeMap::<String, (usize, Vec<String>)>::new();
    for file in WalkDir::new(source).into_iter().map(|entry| entry.unwrap().into_path()) {
        let path = file.strip_prefix(source).unwrap().with_extension("");
        if file.extension().is_some_and(|extension| extension == "rs") && !path.starts_with("bin") {
            let (top, text) = (path.iter().next().unwrap().to_str().unwrap(), fs::read_to_string(&file).unwrap());
            let depth = path.iter().count() - usize::from(path.ends_with("mod") || top == ROOT);
            let (lines, names) = modules.entry(top.into()).or_default();
            *lines += text.lines().count();
            add_names(text.parse().unwrap(), depth, names);
        }
    }
    let mut graph = DiGraphMap::<&str, (), std::hash::RandomState>::new();
    for (module, (_, names)) in &modules {
        for name in names {
            graph.add_edge(module, if modules.contains_key(name) { name } else { ROOT }, ());
        }
    }
    let circles = tarjan_scc(&graph).into_iter().filter(|circle| circle.len() > 1);
    circles
        .map(|mut circle| {
            circle.sort_unstable();
            (circle.iter().map(|&module| modules[module].0).sum(), circle.into_iter().map(String::from).collect())
        })
        .collect()
}

#[test]
fn no_crate_has_a_large_circle() {
    let output = Command::new(env!("CARGO")).args(["metadata", "--no-deps", "--format-version=1"]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let workspace: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let mut too_large = Vec::new();
    for package in workspace["packages"].as_array().unwrap() {
        let [name, manifest] = ["name", "manifest_path"].map(|key| package[key].as_str().unwrap());
        let found =
            circles(&Path::new(manifest).with_file_name("src")).into_iter().filter(|circle| circle.0 > limit(name));
        too_large.extend(found.map(|(lines, modules)| format!("{name}: {lines} lines in {}", modules.join(", "))));
    }
    assert!(too_large.is_empty(), "these modules use each other in a circle:\n{}", too_large.join("\n"));
}

#[test]
fn a_circle_is_seen_through_each_form_of_path() {
    let source = tempfile::tempdir().unwrap();
    fs::create_dir(source.path().join("b")).unwrap();
    for (file, text) in [
        ("lib.rs", "pub use a::A;"),
        ("a.rs", "use crate::{apart, b::{self, other}};"),
        ("b/mod.rs", "use super::c::C;"),
        ("b/inner.rs", "fn f() { super::super::d::f(); super::other::f() }"),
        ("c.rs", "macro_rules! m { () => { $crate::A } }"),
        ("d.rs", "mod tests { use super::super::a; use super::other; }"),
        ("apart.rs", "// crate::a\nconst TEXT: &str = \"crate::a\";"),
        ("other.rs", "use crate::a;"),
    ] {
        fs::write(source.path().join(file), text).unwrap();
    }
    assert_eq!(circles(source.path()), [(6, ["a", "b", "c", "d", ROOT].map(String::from).to_vec())]);
}
