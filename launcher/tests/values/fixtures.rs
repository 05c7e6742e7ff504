//! The compiled programs, and how to run them.

use std::fs;
use std::path::{Path, PathBuf};

use harness::{Invocation, Outcome, cache, jdk};
use libtest_mimic::Failed;

/// Debian's `libasm-java`, which `scripts/test` installs.
const ASM: &str = "/usr/share/java/asm-all.jar";

/// The options that run the programs as javac has compiled them, and as JEP 401 class files.
pub const MARKED: &str = "-cp marked:derny-api.jar";
pub const PREVIEW: &str = "--enable-preview -cp preview";

pub fn source(name: &str) -> PathBuf {
    harness::repository().join("test-programs/values").join(name)
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

fn files_in(folder: &str) -> Result<Vec<PathBuf>, Failed> {
    let mut paths = fs::read_dir(source(folder))?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>, Failed>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "java" || extension == "c"));
    paths.sort();
    Ok(paths)
}

fn in_folder(folder: &Path, line: &str) -> Result<Invocation, Failed> {
    let words = shlex::split(line).ok_or("a quote is not closed")?;
    Ok(Invocation { folder: Some(folder.to_owned()), ..Invocation::new(words) })
}

/// Where everything runs. It holds the folders of classes `marked`, `preview` and `null-free`, the programs as
/// `marked.jar`, the tool as `events.jar`, the API's jar and the JNI library.
pub fn folder() -> Result<PathBuf, Failed> {
    let api = harness::repository().join("instrumentation/java/derny-api.jar");
    let inputs = [files_in("")?, files_in("tools")?, files_in("null-free")?, vec![api.clone()]].concat();
    cache::folder("values", inputs.iter().map(fs::read).collect::<Result<Vec<_>, _>>()?, |folder| {
        let compile = |class_path: &str, target: &str, sources: Vec<PathBuf>| {
            let options = ["-XDstringConcat=inline", "-cp", class_path, "-d", target].map(String::from);
            let sources = sources.iter().map(|path| text(path)).filter(|path| path.ends_with(".java"));
            jdk::compile(folder, options.into_iter().chain(sources))
        };
        let run = |tool: &str, line: &str| jdk::run(tool, &in_folder(folder, line)?, 0);
        fs::copy(&api, folder.join("derny-api.jar"))?;
        compile("derny-api.jar", "marked", files_in("")?)?;
        compile("derny-api.jar", "null-free", files_in("null-free")?)?;
        compile(&format!("derny-api.jar:{ASM}"), "tools", files_in("tools")?)?;
        run("jar", "cf marked.jar -C marked .")?;
        run("jar", "cf events.jar -C tools ValueEvents.class")?;
        run("java", &format!("-cp tools:{ASM} ToValueClasses marked preview Admission Watched"))?;
        jdk::build_library(source("values.c"), &folder.join("libvalues.so"))
    })
}

fn invocation(line: &str) -> Result<Invocation, Failed> {
    in_folder(&folder()?, &format!("-Djava.library.path=. {line}"))
}

/// Runs a command line, which is split as a shell would, and has `judge` list what is wrong with the outcome.
fn run(line: &str, judge: impl FnOnce(&Outcome) -> Vec<String>) -> Result<Outcome, Failed> {
    let invocation = invocation(line)?;
    let got = invocation.run_derny(180)?;
    harness::verdict(judge(&got), &invocation, &got).map(|()| got)
}

/// Runs a command line that has to succeed.
pub fn outcome(line: &str) -> Result<Outcome, Failed> {
    run(line, |got| harness::differences(got, 0, &got.stdout))
}

/// Runs a command line that has to succeed and print `expected`.
pub fn check(line: &str, expected: &str) -> Result<(), Failed> {
    run(line, |got| harness::differences(got, 0, expected)).map(drop)
}

/// Passes if all do, and else tells of every failure.
pub fn all(results: impl IntoIterator<Item = Result<(), Failed>>) -> Result<(), Failed> {
    let failures = results.into_iter().filter_map(|result| Some(result.err()?.message()?.to_owned()));
    let failures = Vec::from_iter(failures);
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
    Ok(())
}

/// What `java` prints for a command line.
pub fn java_output(line: &str) -> Result<String, Failed> {
    cache::java_output(&invocation(line)?, 0)
}

/// What a program has to print when it runs with these properties.
pub fn expected(program: &str, properties: &str) -> Result<String, Failed> {
    match source(&format!("{program}.expected")) {
        file if file.exists() => Ok(fs::read_to_string(file)?),
        _ => java_output(&format!("{MARKED} {properties} {program}")),
    }
}
