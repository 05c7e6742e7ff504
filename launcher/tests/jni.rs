//! Builds the C library of `test-programs/jni/` with `cc`, and compares the program that uses it with `java`.

use std::path::Path;

use harness::{Invocation, jdk};
use libtest_mimic::Failed;

fn build(folder: &Path) -> Result<(), Failed> {
    let sources = harness::repository().join("test-programs/jni");
    jdk::build_library(sources.join("natives.c"), &folder.join("libnatives.so"))?;
    jdk::compile(folder, ["-d", ".", &sources.join("Natives.java").to_string_lossy()])
}

fn compare(flags: &[&str]) -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    build(folder.path())?;
    let mut invocation = Invocation::new(["-Djava.library.path=.", "-cp", ".", "Natives"]);
    invocation.folder = Some(folder.path().to_owned());
    let expected = jdk::run("java", &invocation, 0)?.stdout;
    let invocation = invocation.with_flags(flags);
    let got = invocation.run_derny(120)?;
    harness::verdict(harness::differences(&got, 0, &expected), &invocation, &got)
}

#[test]
fn by_default() -> Result<(), Failed> {
    compare(&[])
}

#[test]
fn interpreted_while_objects_keep_moving() -> Result<(), Failed> {
    compare(&["-Xint", "-XX:+ScavengeALot", "-XX:StressInterval=50"])
}
