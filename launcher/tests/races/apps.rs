//! The threaded benchmark applications keep their checksums, and draw reports only on their real races.

use std::collections::BTreeSet;
use std::fs;
use std::time::Duration;

use derny_instrumentation::races::report_file::Report;
use harness::Invocation;
use libtest_mimic::Failed;

use crate::runs::known_races;

pub fn only_real_races_are_reported() -> Result<(), Failed> {
    let (folder, vm) = (tempfile::tempdir()?, harness::derny());
    let report = format!("--races-report={}/%p", folder.path().display());
    let flags = format!("--flags=--races --races-exitcode=0 {}", shlex::try_quote(&report)?);
    let check = Invocation::new(["check", vm, "threaded", &flags]);
    let runner = harness::repository().join("test-programs/benchmarks/run");
    let outcome = check.run(&runner, harness::time_limit(Duration::from_secs(600))?)?;
    assert!(outcome.status.is_some_and(|status| status.success()), "{}{}", outcome.stdout, outcome.stderr);
    let mut found = BTreeSet::new();
    for file in fs::read_dir(folder.path())? {
        found.extend(Report::parse(&fs::read_to_string(file?.path())?)?.races.into_iter().map(|race| race.location));
    }
    assert!(found.contains("org.h2.mvstore.Page.cachedCompare"), "only {found:?} were found");
    let known = known_races("apps/known.txt")?;
    found.retain(|location| !known.contains(location));
    assert!(found.is_empty(), "{found:?} are false, or missing from known.txt");
    Ok(())
}
