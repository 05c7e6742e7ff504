//! Runs one process in fixed surroundings, with a time limit.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::thread;
use std::time::Duration;

use libtest_mimic::Failed;
use wait_timeout::ChildExt;

use crate::jdk;

/// Variables through which the caller's shell would change what a test means.
const HIDDEN_VARIABLES: [&str; 5] =
    ["CLASSPATH", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS", "DERNY_OPTIONS"];
const FIXED_VARIABLES: [(&str, &str); 2] = [("LC_ALL", "C.UTF-8"), ("TZ", "UTC")];

/// Everything about a run but the program.
#[derive(Clone, Default, Hash)]
pub struct Invocation {
    pub arguments: Vec<String>,
    /// Where it runs. The default is a new, empty folder.
    pub folder: Option<PathBuf>,
    pub variables: Vec<(&'static str, &'static str)>,
    pub stdin: Vec<u8>,
}

pub struct Outcome {
    /// `None` if the time ran out.
    pub status: Option<ExitStatus>,
    pub stdout: String,
    pub stderr: String,
    pub crash_log: Option<PathBuf>,
}

impl Invocation {
    pub fn new(arguments: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { arguments: arguments.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// The same run with `flags` in front.
    pub fn with_flags(&self, flags: &[&str]) -> Self {
        let arguments = flags.iter().map(|flag| flag.to_string()).chain(self.arguments.iter().cloned()).collect();
        Self { arguments, ..self.clone() }
    }

    /// Runs the VM under test, for at most `seconds` unless `DERNY_TIMEOUT` says otherwise.
    pub fn run_derny(&self, seconds: u64) -> Result<Outcome, Failed> {
        self.run(crate::derny(), crate::time_limit(Duration::from_secs(seconds))?)
    }

    pub fn run(&self, program: impl AsRef<Path>, limit: Duration) -> Result<Outcome, Failed> {
        let (program, empty) = (program.as_ref(), tempfile::tempdir()?);
        let folder = self.folder.as_deref().unwrap_or(empty.path());
        // Files never fill up, and unlike pipes they are not held open by a process that the child left behind.
        let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        let mut command = crate::command(program);
        for variable in HIDDEN_VARIABLES {
            command.env_remove(variable);
        }
        command.envs(FIXED_VARIABLES).env("JAVA_HOME", jdk::home()?).envs(self.variables.iter().copied());
        command.args(&self.arguments).current_dir(folder);
        command.stdin(Stdio::piped()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
        let mut child = command.spawn().map_err(|error| format!("cannot start {}: {error}", program.display()))?;

        let (mut pipe, input) = (child.stdin.take().expect("stdin is piped"), self.stdin.clone());
        // A child that stops reading breaks the pipe, and its output will show that.
        thread::spawn(move || pipe.write_all(&input));
        let status = child.wait_timeout(limit)?;
        if status.is_none() {
            child.kill()?;
            child.wait()?;
        }
        let log_name = format!("hs_err_pid{}.log", child.id());
        let kept_log = crate::kept_files().join(&log_name);
        let crash_log = fs::copy(folder.join(log_name), &kept_log).is_ok().then_some(kept_log);
        Ok(Outcome { status, stdout: text_of(stdout)?, stderr: text_of(stderr)?, crash_log })
    }

    /// A line to paste into a shell.
    pub fn shell_command(&self, program: impl AsRef<Path>) -> String {
        let quote = |word: &str| shlex::try_quote(word).unwrap_or(word.into()).into_owned();
        let mut words = Vec::new();
        words.extend(self.folder.iter().map(|folder| format!("cd {} &&", quote(&folder.to_string_lossy()))));
        words.extend(jdk::chosen_home().map(|home| format!("JAVA_HOME={}", quote(&home.to_string_lossy()))));
        words.extend(
            FIXED_VARIABLES.iter().chain(&self.variables).map(|(name, text)| format!("{name}={}", quote(text))),
        );
        words.push(quote(&program.as_ref().to_string_lossy()));
        words.extend(self.arguments.iter().map(|argument| quote(argument)));
        words.join(" ")
    }
}

/// Bytes that are not UTF-8 become escapes, so that two different ones still differ.
fn text_of(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes.utf8_chunks().map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect())
}
