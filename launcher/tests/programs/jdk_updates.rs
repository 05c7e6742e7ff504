//! The oldest and the newest update of each supported JDK. Updates add and drop what the library asks of its VM.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use harness::releases;
use libtest_mimic::{Failed, Trial};

use crate::conformance::Program;

/// Those that lean most on the library's side of the VM.
const PROGRAMS: [&str; 4] = ["lib_management", "management_metrics", "lib_vm_services", "thread_counts"];

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for version in releases::updates() {
        let home = move || releases::home_of_update(version);
        trials.push(Trial::test(format!("update::{version}::imports"), move || check_imports(&home()?)));
        trials.extend(PROGRAMS.map(|name| {
            Trial::test(format!("update::{version}::{name}"), move || Program::read(name)?.check_on(home()?))
        }));
    }
    trials
}

/// The names of the VM's functions among the dynamic symbols that `selection` picks.
fn vm_symbols(selection: &str, files: &[PathBuf]) -> Result<BTreeSet<String>, Failed> {
    let listing =
        harness::command("nm").args(["--dynamic", "--format=just-symbols", selection]).args(files).output()?;
    let listing = String::from_utf8(listing.stdout)?;
    let names = listing.lines().filter_map(|symbol| symbol.split('@').next());
    Ok(names.filter(|name| name.starts_with("JVM_") || name.starts_with("jio_")).map(str::to_owned).collect())
}

/// A library binds all its imports as it loads, so one missing name keeps it from loading.
fn check_imports(home: &Path) -> Result<(), Failed> {
    let files = fs::read_dir(home.join("lib"))?.flatten().map(|entry| entry.path());
    let libraries: Vec<PathBuf> = files.filter(|file| file.extension().is_some_and(|suffix| suffix == "so")).collect();
    let imported = vm_symbols("--undefined-only", &libraries)?;
    if !imported.contains("JVM_StartThread") {
        return Err(format!("nm does not list the imports of the libraries in {}", home.display()).into());
    }
    let defined = vm_symbols("--defined-only", &[harness::derny().into()])?;
    let missing: Vec<_> = imported.difference(&defined).collect();
    if missing.is_empty() { Ok(()) } else { Err(format!("Derny does not define {missing:?}").into()) }
}
