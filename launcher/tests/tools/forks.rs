//! A program that starts the JDK's `java` gets Derny, with its tools. See "Forked JVMs" in docs/running.md.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use harness::{Folder, Outcome, assert_in_order, derny, jdk, releases};
use libtest_mimic::Failed;

/// It has the programs, a link `bin/java` to the JDK's, and scripts.
fn stage() -> Result<Folder, Failed> {
    let folder = Folder::with_programs(&["Spawn", "Home", "Racy"])?;
    fs::create_dir(folder.path("bin"))?;
    symlink(java()?, folder.path("bin/java"))?;
    let source = fs::read_to_string(folder.path("Home.java"))?;
    for (name, text) in [
        ("direct", format!("#!{} --source 17\n{source}", java()?)),
        ("by-env", format!("#!/usr/bin/env -S java --source 17\n{source}")),
        ("start.sh", "#!/bin/sh\nexec \"$JAVA_HOME/bin/java\" \"$@\"\n".into()),
    ] {
        // A file that this process wrote could still be open in a child of another test, and would then not run.
        fs::write(folder.path("text"), text)?;
        folder.output("cp", &["text", name])?;
        fs::set_permissions(folder.path(name), Permissions::from_mode(0o755))?;
    }
    Ok(folder)
}

fn java() -> Result<String, Failed> {
    Ok(format!("{}/bin/java", jdk::home()?.display()))
}

/// Has `Spawn` run the commands, in which `=JAVA=` is the JDK's `java`. `bin` is first on the PATH.
fn spawn(folder: &Folder, flags: &[&str], commands: &[&str]) -> Result<Outcome, Failed> {
    let path = format!("PATH={}:{}", folder.path("bin").display(), std::env::var("PATH")?);
    let words = shlex::split(&commands.join(" ';' ").replace("=JAVA=", &java()?)).ok_or("a quote is not closed")?;
    let line = [&path, derny()].into_iter().chain(flags.iter().copied()).chain(["Spawn"]);
    folder.run("env", &Vec::from_iter(line.chain(words.iter().map(String::as_str))))
}

/// The first line that each command printed.
fn first_lines(outcome: &Outcome) -> Vec<&str> {
    outcome.stdout.split_terminator("--- 0\n").map(|printed| printed.lines().next().unwrap_or_default()).collect()
}

#[test]
fn every_way_to_name_java_starts_derny() -> Result<(), Failed> {
    let commands = [
        "=JAVA= Home",
        "java Home",
        "bin/java Home",
        "env A=1 timeout -s KILL 60 nice -n 1 java Home",
        r#"/bin/sh -c "cd '.' && '=JAVA=' 'Home'""#,
        r#"bash -ec 'A=1 "$JAVA_HOME"/bin/java Home 2>&1 | cat'"#,
        r#"sh -c 'if true; then echo "$(exec ${JAVA_HOME}/bin/java Home)"; fi # java'"#,
        r#"sh -c "sh -c '(java Home)'""#,
        "./direct",
        "./by-env",
    ];
    let outcome = spawn(&stage()?, &[], &commands)?;
    let is_derny = Vec::from_iter(first_lines(&outcome).iter().map(|name| name.starts_with("Derny")));
    assert_eq!((is_derny, outcome.stderr.as_str()), (vec![true; commands.len()], ""));
    Ok(())
}

#[test]
fn every_launch_mechanism_and_jdk_keeps_the_child_on_that_jdk() -> Result<(), Failed> {
    let folder = stage()?;
    for (home, mechanism) in
        [(jdk::home()?, "VFORK"), (releases::home_of(21)?, "FORK"), (releases::home_of(25)?, "POSIX_SPAWN")]
    {
        let home = home.canonicalize()?.display().to_string();
        let flags = ["--jdk", &home, "-Dbare=true", &format!("-Djdk.lang.Process.launchMechanism={mechanism}")];
        let outcome = spawn(&folder, &flags, &[&format!("{home}/bin/java Home")])?;
        assert_in_order(&(outcome.stdout + &outcome.stderr), &["Derny", &format!("\n{home}\n--- 0\n")]);
    }
    Ok(())
}

#[test]
fn a_word_that_is_not_run_stays_as_it_is() -> Result<(), Failed> {
    let (commands, expected): (Vec<_>, Vec<_>) = [
        ("echo java", "java"),
        ("timeout 60 ls bin/java", "bin/java"),
        (r#"sh -c 'echo $(echo a) java "; java" \; java'"#, "a java ; java ; java"),
        ("sh -c 'basename $(command -v java)'", "java"),
        ("sh -c 'cat <<END\njava\nEND'", "java"),
        ("sh -c 'case java in a) ;; java) echo chosen;; esac'", "chosen"),
        ("sh -c 'java() { echo defined; }; java'", "defined"),
    ]
    .into_iter()
    .unzip();
    assert_eq!(first_lines(&spawn(&stage()?, &[], &commands)?), expected);
    Ok(())
}

#[test]
fn a_java_out_of_reach_draws_one_warning() -> Result<(), Failed> {
    let (folder, other) = (stage()?, format!("{}/bin/java", releases::home_of(21)?.display()));
    for (command, subject) in [
        ("./start.sh Home", "start.sh"),
        ("sh -c 'cd bin && ./java -cp .. Home'", "./java"),
        ("sh -c 'PATH=bin:$PATH java Home'", "the command \"java\""),
        (r#"sh -c 'exec "$@"' sh =JAVA= Home"#, "\"sh\""),
        (&format!("{other} Home"), "another JDK"),
    ] {
        let outcome = spawn(&folder, &[], &[command, command])?;
        assert_in_order(&outcome.stdout, &["OpenJDK", "--- 0", "OpenJDK"]);
        assert_in_order(&outcome.stderr, &["Derny warning: ", subject, "-XX:-RedirectForkedJava"]);
        assert_eq!(outcome.stderr.lines().count(), 1, "{}", outcome.stderr);
    }
    Ok(())
}

#[test]
fn a_flag_leaves_java_alone() -> Result<(), Failed> {
    let outcome = spawn(&stage()?, &["-XX:-RedirectForkedJava"], &["java Home", "./start.sh Home"])?;
    assert_in_order(&outcome.stdout, &["OpenJDK", "--- 0", "OpenJDK"]);
    assert_eq!(outcome.stderr, "");
    Ok(())
}

/// The texts of the files whose names start with `prefix`.
fn reports(folder: &Folder, prefix: &str) -> Result<Vec<String>, Failed> {
    let files = fs::read_dir(folder.path(""))?.flatten();
    let files = files.filter(|file| file.file_name().to_string_lossy().starts_with(prefix));
    Ok(files.map(|file| fs::read_to_string(file.path())).collect::<Result<_, _>>()?)
}

#[test]
fn children_and_grandchildren_are_checked_and_write_reports_of_their_own() -> Result<(), Failed> {
    let folder = stage()?;
    fs::write(folder.path("rules"), "race:Nothing.*\n")?;
    let flags = ["--races", "--races-report=races.jsonl", "--races-suppress=rules"];
    // JMH hands its own options on, like the second command.
    let commands =
        ["java -cp .. Racy", &format!("java {} -cp .. Racy", flags.join(" ")), "java -cp .. Spawn java -cp .. Racy"];
    let outcome = spawn(&folder, &[&flags[..], &["-Dfolder=bin"]].concat(), &commands)?;
    assert_eq!(outcome.stdout, "--- 66\n--- 66\n--- 66\n--- 0\n", "{}", outcome.stderr);
    let reports = reports(&folder, "races")?;
    assert_eq!((reports.len(), reports.iter().filter(|report| report.contains("Racy.shared")).count()), (5, 3));
    assert!(!fs::read_to_string(folder.path("races.jsonl"))?.contains("Racy.shared"));
    Ok(())
}

#[test]
fn surefire_forks_derny_when_maven_runs_on_it() -> Result<(), Failed> {
    let folder = Folder::empty()?;
    folder.output("cp", &["-r", &harness::repository().join("test-programs/build-tools/.").to_string_lossy(), "."])?;
    let boot = fs::read_dir("/usr/share/maven/boot")?.next().ok_or("Maven has no boot jar")??.path();
    let line = "--races --races-exitcode=0 --races-report=races.jsonl --probes-in=CounterTest* -Dmaven.home=/usr/share/maven \
        -Dclassworlds.conf=/usr/share/maven/bin/m2.conf -Dmaven.multiModuleProjectDirectory=. \
        org.codehaus.plexus.classworlds.launcher.Launcher -B -o -Dmaven.repo.local=/usr/share/maven-repo test";
    let words = Vec::from_iter(["-cp", boot.to_str().ok_or("not UTF-8")?].into_iter().chain(line.split_whitespace()));
    assert_in_order(&folder.output(derny(), &words)?, &["Tests run: 1, Failures: 0, Errors: 0", "BUILD SUCCESS"]);
    assert_in_order(&reports(&folder, "races-")?.concat(), &["CounterTest.count", "countsFromTwoThreads"]);
    Ok(())
}
