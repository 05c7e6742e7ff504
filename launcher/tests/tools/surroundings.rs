//! Derny needs no compiler in the JDK and no folder to write to, and shares nothing with another Derny.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::thread;

use harness::{Folder, assert_in_order, derny, jdk};
use libtest_mimic::Failed;

/// Ends with the status of a run that has found a race.
const CHECKED: [&str; 2] = ["--races", "Racy"];

fn assert_finds_race(outcome: &harness::Outcome) {
    assert_in_order(&outcome.stderr, &["data race on Racy.shared"]);
    assert_eq!(outcome.status.and_then(|status| status.code()), Some(66));
}

#[test]
fn a_jdk_without_javac_runs_classes_and_tools() -> Result<(), Failed> {
    let folder = Folder::with_programs(&["Home", "Racy"])?;
    let jlink = format!("{}/bin/jlink", jdk::home()?.display());
    folder.output(&jlink, &["--add-modules", "java.base", "--strip-native-commands", "--output", "runtime"])?;
    assert_in_order(&folder.output(derny(), &["--jdk=runtime", "Home"])?, &["Derny", "/runtime\n"]);
    assert_finds_race(&folder.run(derny(), &["--jdk=runtime", CHECKED[0], CHECKED[1]])?);
    for needs_compiler in [&["Home.java"][..], &["--probes=Home.java", "Home"]] {
        let outcome = folder.run(derny(), &[&["--jdk=runtime"], needs_compiler].concat())?;
        assert_eq!(outcome.status.and_then(|status| status.code()), Some(1));
        assert_in_order(&outcome.stderr, &["jdk.compiler"]);
    }
    Ok(())
}

#[test]
fn the_home_folder_and_the_current_one_may_be_read_only() -> Result<(), Failed> {
    let folder = Folder::with_programs(&["Home", "Racy"])?;
    let (home, tool) = (folder.path(""), harness::repository().join("test-programs/example-tools/ArrayLogger.java"));
    let [variable, property] = ["HOME", "-Duser.home"].map(|name| format!("{name}={}", home.display()));
    // Root may write anywhere until it gives that up.
    let as_user: &[&str] =
        if fs::metadata(&home)?.uid() == 0 { &["setpriv", "--bounding-set=-dac_override"] } else { &[] };
    let run = |line: &[&str]| folder.run("env", &[&[variable.as_str()], as_user, line].concat());
    fs::set_permissions(&home, Permissions::from_mode(0o555))?;
    let touched = run(&["touch", "file"]);
    let checked = run(&[derny(), &property, CHECKED[0], CHECKED[1]]);
    let compiled = run(&[derny(), &property, &format!("--probes={}", tool.display()), "Home.java"]);
    fs::set_permissions(&home, Permissions::from_mode(0o755))?;
    assert_in_order(&touched?.stderr, &["Permission denied"]);
    assert_finds_race(&checked?);
    assert_in_order(&compiled?.stdout, &["Derny"]);
    Ok(())
}

#[test]
fn several_dernys_start_at_once_in_one_folder() -> Result<(), Failed> {
    let folder = Folder::with_programs(&["Racy"])?;
    let line = ["-Xlog:gc:gc-%p.log", "--races-report=races-%p.jsonl", CHECKED[0], "Racy.java"];
    thread::scope(|scope| {
        let runs = [(); 3].map(|()| scope.spawn(|| folder.run(derny(), &line)));
        runs.into_iter()
            .try_for_each(|run| run.join().map_err(|_| "a run panicked")?.map(|ended| assert_finds_race(&ended)))
    })?;
    let names = fs::read_dir(folder.path(""))?.flatten().map(|file| file.file_name().to_string_lossy().into_owned());
    assert_eq!(names.filter(|name| name.starts_with("gc-") || name.starts_with("races-")).count(), 6);
    Ok(())
}
