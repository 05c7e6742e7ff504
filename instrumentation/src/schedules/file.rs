//! The schedule file: one JSON object, with all that a replay needs.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::java_code::Frame;

/// Later releases may add fields without changing this.
pub const FORMAT_VERSION: u64 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Schedule {
    pub version: u64,
    pub program: Program,
    pub failure: Failure,
    /// For people.
    pub story: Vec<String>,
    #[serde(flatten)]
    pub world: World,
    /// Identity hashes and the clock's start follow from it.
    pub seed: u32,
    pub turns: Vec<Turn>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Program {
    /// The main class, jar or source file, and its arguments.
    pub command: String,
    pub jdk: String,
}

/// What has to be known before the VM starts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct World {
    /// When the VM is to have started, in seconds since 1970.
    pub epoch: u32,
    /// The lines whose plain accesses are points of choice.
    pub racy_places: Vec<Frame>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Failure {
    Exception,
    Exit(i32),
    Deadlock,
    Race,
}

/// A choice that differs from the one that the scheduler makes by itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    /// By ancestry: the main thread is `1`, and the second thread that it starts is `1.2`.
    pub thread: String,
    /// Which of that thread's choices it is, from one.
    pub step: u64,
    #[serde(flatten)]
    pub choice: Choice,
    /// Where the thread stands, for a replay to check.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Choice {
    /// The thread that runs next.
    Run(String),
    /// The answer to a [question](derny_vm::threads::schedule::Question).
    Answer(usize),
}

impl Failure {
    /// As a report has it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Exception => "exception",
            Self::Exit(_) => "exit",
            Self::Deadlock => "deadlock",
            Self::Race => "race",
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Exception => f.write_str("an uncaught exception"),
            Self::Exit(status) => write!(f, "the exit status {status}"),
            Self::Deadlock => f.write_str("a deadlock"),
            Self::Race => f.write_str("a data race"),
        }
    }
}

impl Schedule {
    pub fn read(path: &Path) -> Result<Self, String> {
        let bytes = std::fs::read(path).map_err(|error| error.to_string());
        let schedule = bytes.and_then(|bytes| Self::parse(&encoding_rs::UTF_8.decode(&bytes).0));
        schedule.map_err(|problem| format!("cannot use the schedule {}: {problem}", path.display()))
    }

    fn parse(text: &str) -> Result<Self, String> {
        let explain = |error: serde_json::Error| match error.is_eof() {
            true => "it is cut short".to_owned(),
            false => format!("it is not a schedule of derny-lab explore: {error}"),
        };
        let whole: serde_json::Value = serde_json::from_str(text).map_err(explain)?;
        match whole["version"].as_u64() {
            Some(version) if version > FORMAT_VERSION => {
                Err(format!("it has format {version}, which takes a newer Derny"))
            }
            _ => Self::deserialize(whole).map_err(explain),
        }
    }
}

impl Program {
    /// Says why a schedule of this program does not suit `actual`.
    pub(super) fn check(&self, actual: &Self) -> Result<(), String> {
        match () {
            () if self.command != actual.command => {
                Err(format!("it was made for the program '{}', not for '{}'", self.command, actual.command))
            }
            () if self.jdk != actual.jdk => Err(format!("it was made on JDK {}, not on {}", self.jdk, actual.jdk)),
            () => Ok(()),
        }
    }
}
