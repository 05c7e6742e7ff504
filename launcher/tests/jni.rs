//! Builds the C library of `test-programs/jni/` with `cc`, and compares the program that uses it with `java`.

#[allow(dead_code, reason = "the other tests use the rest")]
mod oracle;

use std::path::Path;
use std::time::Duration;

use libtest_mimic::Failed;
use oracle::{Invocation, jdk};

fn build(folder: &Path) -> Result<(), Failed> {
    let (sources, include) = (oracle::repository().join("test-programs/jni"), jdk::home()?.join("include"));
    let mut compiler = std::process::Command::new("cc");
    compiler.args(["-shared", "-fPIC", "-pthread", "-O1", "-I"]).arg(&include).arg("-I").arg(include.join("linux"));
    let status = compiler.arg(sources.join("natives.c")).arg("-o").arg(folder.join("libnatives.so")).status();
    if !status.map_err(|error| format!("cannot run cc: {error}"))?.success() {
        return Err("cc cannot build natives.c".into());
    }
    jdk::compile(folder, ["-d", ".", &sources.join("Natives.java").to_string_lossy()])
}

fn compare(flags: &[&str]) -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    build(folder.path())?;
    let mut invocation = Invocation::new(["-Djava.library.path=.", "-cp", ".", "Natives"]);
    invocation.folder = Some(folder.path().to_owned());
    let expected = jdk::run("java", &invocation, 0)?.stdout;
    let invocation = invocation.with_flags(flags);
    let got = invocation.run(&oracle::vm_under_test(), oracle::time_limit(Duration::from_secs(120))?)?;
    oracle::verdict(oracle::differences(&got, 0, &expected), &invocation, &got)
}

#[test]
fn by_default() -> Result<(), Failed> {
    compare(&[])
}

#[test]
fn interpreted_while_objects_keep_moving() -> Result<(), Failed> {
    compare(&["-Xint", "-XX:+ScavengeALot", "-XX:StressInterval=50"])
}
