//! Runs the commands that the README and the manual show, page by page, and looks for the output that they show.

use std::os::unix::fs::symlink;
use std::path::Path;

use harness::{Folder, assert_in_order, derny, jdk};
use libtest_mimic::Failed;

const PROGRAMS: [&str; 4] = ["derny ", "derny-lab ", "javac ", "jar "];
/// The commands with these words need what only their own tests set up, or are patterns.
const TESTED_ELSEWHERE: [&str; 6] = ["sweep", "--baseline", "decode", "jacoco", "zstd", "ValueClasses"];
/// The same for whole pages.
const OTHER_PAGES: [&str; 2] = ["performance.md", "test-suites.md"];
const BUG_FOUND: i32 = 66;
/// Of the race detector, of `explore`, and of `merge` on its reports.
const SIGNS_OF_A_FIND: [&str; 3] = ["derny: data race", "To replay it: ", " has found: "];

struct Example<'a> {
    command: &'a str,
    /// Only a command behind a `$` shows any.
    output: Vec<&'a str>,
}

fn examples(page: &str) -> Vec<Example<'_>> {
    let (mut examples, mut is_fenced, mut shows_output) = (Vec::<Example>::new(), false, false);
    for line in page.lines() {
        let command = line.trim_start().trim_start_matches("$ ");
        if line.starts_with("```") {
            (is_fenced, shows_output) = (!is_fenced, false);
        } else if is_fenced && (line.starts_with("$ ") || PROGRAMS.iter().any(|name| command.starts_with(name))) {
            shows_output = line.starts_with("$ ");
            examples.push(Example { command, output: Vec::new() });
        } else if let Some(example) = examples.last_mut().filter(|_| shows_output && line.trim() != "...") {
            example.output.push(line);
        }
    }
    examples.retain(|example| !TESTED_ELSEWHERE.iter().any(|word| example.command.contains(word)));
    examples
}

/// Writes each public class that the page shows to a file of its name.
fn save_sources(folder: &Folder, page: &str) -> std::io::Result<()> {
    for block in page.split("```java\n").skip(1) {
        let source = block.split("```").next().unwrap_or(block);
        let declaration = source.lines().find(|line| line.starts_with("public "));
        if let Some(name) = declaration.and_then(|line| line.split(' ').skip_while(|&word| word != "class").nth(1)) {
            std::fs::write(folder.path(&format!("{name}.java")), source)?;
        }
    }
    Ok(())
}

/// It holds what the manual's commands name and its pages do not show.
fn stage() -> Result<Folder, Failed> {
    let (folder, programs) = (Folder::empty()?, harness::repository().join("test-programs"));
    symlink(&programs, folder.path("test-programs"))?;
    for class in ["Main", "Foo"] {
        let members = "static int sum; static void bar(int i) { sum += i; }
            public static void main(String[] args) { for (int i = 0; i < 20_000; i++) bar(i); }";
        std::fs::write(folder.path(&format!("{class}.java")), format!("public class {class} {{ {members} }}"))?;
    }
    jdk::compile(&folder.path("."), ["Main.java", "Foo.java"])?;
    shell(&folder, "jar --create --file server.jar --main-class Main Main.class")?;
    Ok(folder)
}

/// Gives standard output and standard error, as a terminal would show them.
fn shell(folder: &Folder, command: &str) -> Result<String, Failed> {
    let (ours, theirs) = (Path::new(derny()).parent().ok_or("derny is in no folder")?, jdk::home()?.join("bin"));
    let script = format!("PATH=\"$0:$1:$PATH\"; exec 2>&1; {command}");
    let outcome = folder.run("bash", &["-c", &script, &ours.to_string_lossy(), &theirs.to_string_lossy()])?;
    let has_found = SIGNS_OF_A_FIND.iter().any(|sign| outcome.stdout.contains(sign));
    let expected = if has_found { BUG_FOUND } else { 0 };
    match outcome.status.and_then(|status| status.code()) {
        Some(code) if code == expected => Ok(outcome.stdout),
        code => Err(format!("`{command}` ended with {code:?}:\n{}", outcome.stdout).into()),
    }
}

#[test]
fn the_commands_work_as_shown() -> Result<(), Failed> {
    let (folder, mut count) = (stage()?, 0);
    let mut pages = Vec::from(["README.md", "CONTRIBUTING.md"].map(|name| harness::repository().join(name)));
    for part in ["docs", "docs/internals"] {
        for entry in std::fs::read_dir(harness::repository().join(part))? {
            pages.push(entry?.path());
        }
    }
    pages
        .retain(|page| page.extension() == Some("md".as_ref()) && !OTHER_PAGES.iter().any(|name| page.ends_with(name)));
    pages.sort();
    for page in pages {
        let page = std::fs::read_to_string(page)?;
        save_sources(&folder, &page)?;
        for Example { command, output } in examples(&page) {
            assert_in_order(&shell(&folder, command)?, &output);
            count += 1;
        }
    }
    assert!(count >= 25, "only {count} commands were found");
    Ok(())
}
