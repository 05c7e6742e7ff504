//! Finds the word of a command line that starts the JDK's `java`. Only a word that is sure to be run is replaced.
//! Where `java` may start in some other way, there is a warning.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, iter};

use super::shell;

const SHELLS: &[&str] = &["sh", "bash", "dash", "ash", "ksh", "zsh"];
/// Programs and words of the shell that run the command among their arguments.
const WRAPPERS: &[&str] = &[
    "env", "exec", "time", "nice", "ionice", "chrt", "nohup", "setsid", "stdbuf", "timeout", "taskset", "numactl",
    "prlimit", "setarch", "perf", "strace", "xvfb-run",
];
/// How deep scripts, shells and wrappers are followed.
const DEEPEST: usize = 8;
/// How much of a `#!` line Linux reads.
const LONGEST_FIRST_LINE: u64 = 256;
const LONGEST_SCRIPT: u64 = 1 << 20;

#[derive(Clone, Debug, Default)]
pub struct Word {
    pub text: OsString,
    /// A shell will still expand it.
    pub is_uncertain: bool,
}

impl Word {
    fn certain(text: impl Into<OsString>) -> Self {
        Self { text: text.into(), is_uncertain: false }
    }

    fn file_name(&self) -> &str {
        Path::new(&self.text).file_name().and_then(OsStr::to_str).unwrap_or_default()
    }

    /// As `java`, `$JAVA_HOME/bin/java` and `$JAVACMD` do.
    fn looks_like_java(&self) -> bool {
        let name = self.file_name();
        name == "java" || self.is_uncertain && name.trim_start_matches(['$', '{']).starts_with("JAVA")
    }
}

/// What decides which file a word names. Whatever a script may change is left out.
#[derive(Clone, Default)]
pub struct Surroundings {
    pub folder: Option<PathBuf>,
    pub variables: HashMap<OsString, OsString>,
}

impl Surroundings {
    /// `variables` have the form `NAME=VALUE`. `None` stands for this process's own folder or variables.
    pub fn of_child(folder: Option<OsString>, variables: Option<Vec<OsString>>) -> Self {
        let split = |entry: OsString| {
            let mut parts = entry.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
            Some((parts.next()?.into(), parts.next()?.into()))
        };
        Self {
            folder: env::current_dir().ok().map(|own| own.join(folder.unwrap_or_default())),
            variables: variables
                .map_or_else(|| env::vars_os().collect(), |given| given.into_iter().filter_map(split).collect()),
        }
    }

    fn resolve(&self, path: &Path) -> Option<PathBuf> {
        if path.is_absolute() { Some(path.into()) } else { Some(self.folder.as_ref()?.join(path)) }
    }

    fn search_path(&self) -> Option<&OsStr> {
        self.variables.get(OsStr::new("PATH")).map(OsString::as_os_str)
    }

    /// The executable file that a command's first word names.
    fn find(&self, word: &Word, search_path: Option<&OsStr>) -> Option<PathBuf> {
        let is_executable =
            |path: &PathBuf| fs::metadata(path).is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0);
        if word.is_uncertain {
            None
        } else if word.text.as_bytes().contains(&b'/') {
            self.resolve(word.text.as_ref()).filter(is_executable)
        } else {
            env::split_paths(search_path?)
                .map_while(|folder| self.resolve(&folder.join(&word.text)))
                .find(is_executable)
        }
    }
}

/// The words to put in the place of one.
struct Replacement {
    at: usize,
    words: Vec<OsString>,
}

impl Replacement {
    fn applied_to(self, mut words: Vec<OsString>) -> Vec<OsString> {
        words.splice(self.at..=self.at, self.words);
        words
    }
}

pub struct Redirector {
    /// The identity of the JDK's `java`, which links share.
    java: Option<(u64, u64)>,
    derny: Vec<OsString>,
    depth: usize,
    pub warnings: Vec<String>,
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    fs::metadata(path).ok().map(|file| (file.dev(), file.ino()))
}

fn start_of(path: &Path, length: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    // Reading a pipe would take its contents from the child.
    if path.is_file() {
        _ = File::open(path).and_then(|file| file.take(length).read_to_end(&mut bytes));
    }
    bytes
}

fn is_launcher_of_a_jdk(program: &Path) -> bool {
    let has_library = |path: &Path| path.with_file_name("../lib").is_dir() && start_of(path, 4) == b"\x7fELF";
    let is_derny = env::current_exe().is_ok_and(|own| identity(&own) == identity(program));
    !is_derny && program.canonicalize().is_ok_and(|path| path.ends_with("bin/java") && has_library(&path))
}

/// The words that Linux puts before a script, as its `#!` line says.
fn interpreter_of(script: &Path) -> Option<Vec<OsString>> {
    let start = start_of(script, LONGEST_FIRST_LINE);
    let line = start.strip_prefix(b"#!")?.split(|&byte| byte == b'\n').next()?.trim_ascii();
    let (interpreter, rest) = line.split_at(line.iter().position(u8::is_ascii_whitespace).unwrap_or(line.len()));
    let rest = rest.trim_ascii();
    let arguments = match rest.strip_prefix(b"-S").filter(|_| interpreter.ends_with(b"/env")) {
        Some(words) => shlex::bytes::split(words)?,
        None => Vec::from_iter((!rest.is_empty()).then(|| rest.to_vec())),
    };
    Some(iter::once(interpreter.to_vec()).chain(arguments).map(OsString::from_vec).collect())
}

impl Redirector {
    pub fn new(java: &Path, derny: Vec<OsString>) -> Self {
        Self { java: identity(java), derny, depth: 0, warnings: Vec::new() }
    }

    /// The command line with Derny in the place of `java`, if it has that.
    pub fn redirect(&mut self, words: Vec<OsString>, surroundings: &Surroundings) -> Option<Vec<OsString>> {
        let command: Vec<Word> = words.iter().map(Word::certain).collect();
        // `ProcessBuilder` searches the PATH of this process, not that of the child.
        let program = surroundings.find(command.first()?, env::var_os("PATH").as_deref())?;
        Some(self.examine_program(&program, &command, surroundings)?.applied_to(words))
    }

    fn is_java(&self, path: &Path) -> bool {
        self.java.is_some() && identity(path) == self.java
    }

    fn warn_of(&mut self, what: impl std::fmt::Display) {
        self.warnings.push(format!("{what} may start java where Derny cannot take its place, so on HotSpot"));
    }

    fn examine(&mut self, command: &[Word], surroundings: &Surroundings) -> Option<Replacement> {
        let first = command.first().filter(|_| self.depth < DEEPEST)?;
        self.depth += 1;
        let replacement = match surroundings.find(first, surroundings.search_path()) {
            Some(program) => self.examine_program(&program, command, surroundings),
            None => self.examine_unknown(command, surroundings),
        };
        self.depth -= 1;
        replacement
    }

    fn examine_program(
        &mut self,
        program: &Path,
        command: &[Word],
        surroundings: &Surroundings,
    ) -> Option<Replacement> {
        let name = command[0].file_name();
        if self.is_java(program) {
            Some(Replacement { at: 0, words: self.derny.clone() })
        } else if is_launcher_of_a_jdk(program) {
            self.warnings.push(format!("{program:?} belongs to another JDK, so that process does not run on Derny"));
            None
        } else if SHELLS.contains(&name) || WRAPPERS.contains(&name) {
            self.examine_unknown(command, surroundings)
        } else if let Some(mut words) = interpreter_of(program) {
            words.push(program.into());
            let whole: Vec<Word> = words.iter().map(Word::certain).chain(command[1..].iter().cloned()).collect();
            let replacement = self.examine(&whole, surroundings).filter(|found| found.at < words.len())?;
            Some(Replacement { at: 0, words: replacement.applied_to(words) })
        } else {
            self.examine_unknown(command, surroundings)
        }
    }

    /// Goes by the name of the first word alone.
    fn examine_unknown(&mut self, command: &[Word], surroundings: &Surroundings) -> Option<Replacement> {
        let first = &command[0];
        if SHELLS.contains(&first.file_name()) {
            return self.examine_shell(command, surroundings);
        } else if WRAPPERS.contains(&first.file_name()) {
            return self.examine_wrapper(command, surroundings);
        }
        if first.looks_like_java() {
            self.warn_of(format_args!("the command {:?}", first.text));
        }
        self.check_arguments(command, surroundings);
        None
    }

    /// As the last argument, `java` is more likely a file to look at than one to run.
    fn check_arguments(&mut self, command: &[Word], surroundings: &Surroundings) {
        let names_java = |word: &Word| {
            word.file_name() == "java" && surroundings.find(word, None).is_some_and(|path| self.is_java(&path))
        };
        if command[..command.len() - 1].iter().skip(1).any(names_java) {
            self.warn_of(format_args!("{:?}", command[0].text));
        }
    }

    /// The wrapped command starts at the first argument that is a program, so options need not be understood.
    fn examine_wrapper(&mut self, command: &[Word], surroundings: &Surroundings) -> Option<Replacement> {
        let (wrapper, mut surroundings) = (command[0].file_name(), surroundings.clone());
        // perf's subcommand `stat` is also the name of a program.
        for (at, word) in command.iter().enumerate().skip(if wrapper == "perf" { 2 } else { 1 }) {
            let text = word.text.as_bytes();
            if let Some(name) = shell::assigned_name(text) {
                surroundings.variables.remove(name);
            } else if text.starts_with(b"-") {
                if wrapper == "env" && text != b"--" {
                    surroundings = Surroundings::default();
                }
            } else if word.looks_like_java() || surroundings.find(word, surroundings.search_path()).is_some() {
                let inner = self.examine(&command[at..], &surroundings)?;
                return Some(Replacement { at: at + inner.at, ..inner });
            }
        }
        None
    }

    fn examine_shell(&mut self, command: &[Word], surroundings: &Surroundings) -> Option<Replacement> {
        let (mut at, mut letters) = (1, Vec::new());
        while let [b'-' | b'+', option @ ..] = command.get(at)?.text.as_bytes() {
            let short = if option.starts_with(b"-") { &[] } else { option };
            letters.extend(if option == b"-login" { b"l" } else { short });
            at += if short.ends_with(b"o") { 2 } else { 1 };
        }
        let operand = &command[at];
        self.check_arguments(command, surroundings);
        if !letters.contains(&b'c') {
            let script = surroundings.resolve(operand.text.as_ref())?;
            if shell::mentions_java(&start_of(&script, LONGEST_SCRIPT)) {
                self.warn_of(format_args!("the script {script:?}"));
            }
            return None;
        }
        // A login shell first runs the user's profile.
        let surroundings = if letters.contains(&b'l') { &Surroundings::default() } else { surroundings };
        let script = self.rewrite_script(operand, surroundings)?;
        Some(Replacement { at, words: vec![script] })
    }

    fn rewrite_script(&mut self, script: &Word, surroundings: &Surroundings) -> Option<OsString> {
        let text = script.text.as_bytes();
        let surroundings = shell::surroundings_within(text, surroundings);
        let Some(commands) = shell::commands(text, &surroundings).filter(|_| !script.is_uncertain) else {
            if shell::mentions_java(text) {
                self.warn_of(format_args!("the shell command {:?}", script.text));
            }
            return None;
        };
        let mut edits = Vec::new();
        for command in commands {
            if command.assignments.iter().any(|word| word.text.as_bytes().ends_with(b"bin/java")) {
                self.warn_of(format_args!("the shell command {:?}", script.text));
            }
            if let Some(Replacement { at, words }) = self.examine(&command.words, &surroundings) {
                let quoted = shlex::bytes::try_join(words.iter().map(|word| word.as_bytes())).ok()?;
                edits.push((command.places[at].clone(), quoted));
            }
        }
        edits.sort_by_key(|(place, _)| place.start);
        let mut rewritten = text.to_vec();
        edits.iter().rev().for_each(|(place, quoted)| _ = rewritten.splice(place.clone(), quoted.iter().copied()));
        (!edits.is_empty()).then(|| OsString::from_vec(rewritten))
    }
}
