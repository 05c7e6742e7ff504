//! Each workload of `test-programs/benchmarks`, once and at its small size. The benchmarks' own runner
//! compiles it and compares its checksum with `java`'s.

use std::io;
use std::time::Duration;

use harness::Invocation;
use libtest_mimic::{Failed, Trial};

use crate::{java_sources, test_programs};

pub fn trials() -> io::Result<Vec<Trial>> {
    let mut trials = Vec::new();
    for group in ["kernels", "apps"] {
        for class in java_sources(&test_programs().join("benchmarks").join(group))? {
            let workload = class.to_lowercase();
            trials.push(Trial::test(format!("benchmark::{workload}"), move || check(&workload)));
        }
    }
    Ok(trials)
}

fn check(workload: &str) -> Result<(), Failed> {
    let runner = test_programs().join("benchmarks/run");
    let limit = harness::time_limit(Duration::from_secs(180))?;
    let vm = harness::derny();
    let invocation = Invocation::new(["check", vm, workload, "--timeout", &limit.as_secs().to_string()]);
    // The runner enforces the limit on each VM; this one is for the runner as a whole.
    let got = invocation.run(&runner, limit.saturating_mul(2).saturating_add(Duration::from_secs(120)))?;
    if got.status.is_some_and(|status| status.success()) && got.stdout.ends_with("1 passed, 0 failed\n") {
        return Ok(());
    }
    Err(format!("{}{}rerun: {}", got.stdout, got.stderr, invocation.shell_command(&runner)).into())
}
