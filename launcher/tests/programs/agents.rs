//! Java agents: our own from `test-programs/agents`, and Debian's JaCoCo.

use std::fs;
use std::path::{Path, PathBuf};

use harness::{Invocation, cache, jdk, newest_jdk};
use libtest_mimic::{Failed, Trial};

use crate::conformance::jars_of;
use crate::launcher_files::{Tree, read_tree, write_jar};
use crate::test_programs;

#[derive(Clone, Copy)]
enum Expected {
    /// What `java` prints, which must hold this text.
    LikeJava(&'static str),
    /// Status 1, with exactly this standard output and with this text on standard error.
    Refusal(&'static str, &'static str),
}
use Expected::{LikeJava, Refusal};

#[rustfmt::skip]
const CASES: &[(&str, &str, Expected)] = &[
    ("no_options", "-javaagent:agent.jar SUBJECT", LikeJava("premain: null")),
    ("transforms", "-javaagent:agent.jar=plain,first SUBJECT", LikeJava("own loader: first")),
    ("in_order", "-javaagent:agent.jar=plain,first -javaagent:agent.jar=first,later SUBJECT",
        LikeJava("lookup: later")),
    ("services", "--add-modules java.sql -javaagent:agent.jar=services SUBJECT", LikeJava("opened: true")),
    ("few_modules", "--limit-modules java.base -javaagent:agent.jar=plain,first SUBJECT", LikeJava("path: first")),
    ("carriage_returns", "-javaagent:returns.jar=services --add-modules java.sql SUBJECT", LikeJava("opened: true")),
    ("launcher_agent", "-jar whole.jar", LikeJava("class path: inner")),
    ("jacoco", "-javaagent:jacocoagent.jar=output=none,includes=Covered* -cp covered:JACOCO Covered",
        LikeJava("false, true")),
    ("premain_throws", "-javaagent:agent.jar=throw SUBJECT", Refusal("premain: throw\n", "premain gave up")),
    ("redefinition", "-javaagent:agent.jar=change SUBJECT", Refusal(
        "premain: change\nfalse false\nretransformClasses is not supported in this environment\n",
        "redefineClasses is not supported",
    )),
    ("missing_jar", "-javaagent:absent.jar SUBJECT", Refusal("", "cannot use the agent absent.jar: No such file")),
    ("not_a_jar", "-javaagent:classes/Subject.class SUBJECT",
        Refusal("", "cannot use the agent classes/Subject.class")),
    ("no_premain_class", "-javaagent:whole.jar SUBJECT", Refusal("", "its manifest has no Premain-Class")),
    ("native", "-agentlib:jdwp SUBJECT", Refusal("", "-agentlib:jdwp")),
];

pub fn trials() -> Vec<Trial> {
    let trials = |&(name, line, expected): &(&str, &'static str, Expected)| {
        newest_jdk::on_both(format!("agent::{name}"), move || check(line, expected))
    };
    CASES.iter().flat_map(trials).collect()
}

fn check(line: &str, expected: Expected) -> Result<(), Failed> {
    let line = line.replace("SUBJECT", "-cp classes Subject");
    let library = jacoco_jar("org.jacoco.core")?;
    let arguments = line.split(' ').map(|word| word.replace("JACOCO", &library));
    let invocation = Invocation { folder: Some(folder()?), ..Invocation::new(arguments) };
    let got = invocation.run_derny(60)?;
    let (mut problems, (stream, wanted)) = match expected {
        LikeJava(text) => (harness::differences(&got, 0, &cache::java_output(&invocation, 0)?), (&got.stdout, text)),
        Refusal(stdout, text) => (harness::differences(&got, 1, stdout), (&got.stderr, text)),
    };
    if !stream.contains(wanted) {
        problems.push(format!("the output lacks {wanted:?}"));
    }
    harness::verdict(problems, &invocation, &got)
}

fn jacoco_jar(artifact: &str) -> Result<String, Failed> {
    let is_wanted = |jar: &String| jar.contains(&format!("/{artifact}-")) || jar.ends_with(&format!("/{artifact}.jar"));
    Ok(jars_of(&["libjacoco-java"])?.into_iter().find(is_wanted).ok_or(format!("libjacoco-java lacks {artifact}"))?)
}

fn folder() -> Result<PathBuf, Failed> {
    let sources = test_programs().join("agents");
    let inputs = (read_tree(&sources)?, jacoco_jar("org.jacoco.agent")?, include_str!("agents.rs"));
    cache::folder("agents", inputs, |root| build(root, &sources))
}

fn build(root: &Path, sources: &Path) -> Result<(), Failed> {
    // Debian ships the agent's jar inside another.
    let unpack = Invocation::new(["--extract", "--file", &jacoco_jar("org.jacoco.agent")?, "jacocoagent.jar"]);
    jdk::run("jar", &Invocation { folder: Some(root.to_owned()), ..unpack }, 0)?;
    let class_path = format!("jacocoagent.jar:{}", jacoco_jar("org.jacoco.core")?);
    let compile = |folder: &str, name: &str| -> Result<Tree, Failed> {
        // JaCoCo reads no newer class files.
        let source = sources.join(name);
        jdk::compile(root, ["--release", "17", "-cp", &class_path, "-d", folder, &source.to_string_lossy()])?;
        Ok(read_tree(&root.join(folder))?)
    };
    compile("covered", "Covered.java")?;
    let (subject, agent) = (compile("classes", "Subject.java")?, compile("agent", "Rewriter.java")?);
    for (path, bytes) in compile("extras", "Extras.java")? {
        write_jar(&root.join(path.with_extension("jar")), "", &[("", &Tree::from([(path, bytes)]))])?;
    }
    fs::rename(root.join("OnBootPath.jar"), root.join("on boot path.jar"))?;
    let manifest = "Premain-Class: Rewriter\nBoot-Class-Path: absent.jar on%20boot%20pa\n th.jar\n\
                    Can-Redefine-Classes: true\nCan-Retransform-Classes: true\n";
    write_jar(&root.join("agent.jar"), manifest, &[("", &agent)])?;
    write_jar(&root.join("returns.jar"), &manifest.replace('\n', "\r"), &[("", &agent)])?;
    let manifest = "Main-Class: Subject\nLauncher-Agent-Class: Rewriter\n";
    write_jar(&root.join("whole.jar"), manifest, &[("", &agent), ("", &subject)])
}
