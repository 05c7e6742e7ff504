//! `derny-lab home` under JUnit's console launcher and Maven, with the commands of docs/test-suites.md.

use std::fs;

use harness::{Folder, assert_in_order, lab};
use libtest_mimic::Failed;

const JUNIT: &str = "/usr/share/java/junit-platform-console-standalone.jar";
/// A name that the launching script has to quote.
const HOME: &str = "Derny's $home";

/// A copy of `test-programs/build-tools`, with a home in it, and the path of that home's `java`.
fn project() -> Result<(Folder, String), Failed> {
    let folder = Folder::empty()?;
    folder.output("cp", &["-r", &harness::repository().join("test-programs/build-tools/.").to_string_lossy(), "."])?;
    folder.output(lab(), &["home", "jdk"])?;
    let java = folder.path("jdk/bin/java").to_string_lossy().into_owned();
    Ok((folder, java))
}

#[test]
fn a_home_starts_derny_and_is_its_java_home() -> Result<(), Failed> {
    let folder = Folder::with_program("Home")?;
    folder.output(lab(), &["home", HOME])?;
    let home = folder.path(HOME).canonicalize()?;
    let printed = folder.output(&home.join("bin/java").to_string_lossy(), &["Home"])?;
    assert_in_order(&printed, &["Derny", &home.to_string_lossy()]);
    Ok(())
}

#[test]
fn a_home_replaces_nothing() -> Result<(), Failed> {
    let folder = Folder::empty()?;
    fs::write(folder.path("notes"), "kept")?;
    let outcome = folder.run(lab(), &["home", "."])?;
    assert_eq!(outcome.status.and_then(|status| status.code()), Some(1));
    assert_in_order(&outcome.stderr, &["is not empty"]);
    assert_eq!(fs::read_dir(folder.path(""))?.count(), 1);
    Ok(())
}

#[test]
fn a_race_under_junit_names_the_test() -> Result<(), Failed> {
    let (folder, java) = project()?;
    let javac = folder.path("jdk/bin/javac");
    folder.output(&javac.to_string_lossy(), &["-cp", JUNIT, "-d", "classes", "src/test/java/CounterTest.java"])?;
    let outcome = folder.run(&java, &["--races", "-jar", JUNIT, "-cp", "classes", "--scan-class-path"])?;
    assert_in_order(&outcome.stdout, &["1 tests successful"]);
    assert_in_order(&outcome.stderr, &["data race on CounterTest.count", "CounterTest.countsFromTwoThreads"]);
    assert_eq!(outcome.status.and_then(|status| status.code()), Some(66));
    Ok(())
}

#[test]
fn maven_forks_its_tests_on_a_home() -> Result<(), Failed> {
    let (folder, java) = project()?;
    let options = "DERNY_OPTIONS=--races --races-exitcode=0 --races-report=races.jsonl";
    let jvm = format!("-Djvm={java}");
    let log = folder
        .output("env", &[options, "mvn", "-B", "-o", "-Dmaven.repo.local=/usr/share/maven-repo", &jvm, "test"])?;
    assert_in_order(&log, &["Tests run: 1, Failures: 0, Errors: 0", "BUILD SUCCESS"]);
    assert_in_order(&fs::read_to_string(folder.path("races.jsonl"))?, &["CounterTest.count", "countsFromTwoThreads"]);
    Ok(())
}

#[test]
fn bash_completes_a_subcommand() -> Result<(), Failed> {
    let folder = Folder::empty()?;
    fs::write(folder.path("script"), folder.output(lab(), &["completions", "bash"])?)?;
    let complete = "source ./script; COMP_WORDS=(derny-lab sw); COMP_CWORD=1; \
        $(complete -p derny-lab | grep -o '_derny[^ ]*') derny-lab sw derny-lab; echo ${COMPREPLY[*]}";
    assert_eq!(folder.output("bash", &["-c", complete])?, "sweep\n");
    Ok(())
}
