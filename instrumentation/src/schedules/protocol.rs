//! What `derny-lab explore` and a VM that serves it send each other, as lines of JSON.
//!
//! The VM reads a [`Setup`], and then answers each [`Request`] with a [`Reply`].

use std::io::{self, BufRead, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::file::{Failure, Program, Turn, World};
use crate::java_code::Frame;

#[derive(Clone, Serialize, Deserialize)]
pub struct Setup {
    pub world: World,
    /// Whether a race is a failure, and not only a hint.
    pub judges_races: bool,
    /// The seconds after which a run is given up.
    pub timeout: u32,
    /// Which of the processors the VM stays on. Handing over to a thread on another takes many times as long.
    pub processor: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    pub seed: u32,
    pub plan: Plan,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Plan {
    Search {
        strategy: String,
        /// How many choices earlier runs have had.
        expected_choices: u64,
    },
    /// The turns that cannot be taken are left out.
    Follow { turns: Vec<Turn>, tells_story: bool },
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Ended(Outcome),
    TimedOut,
    /// The VM has failed, in this way.
    Lost(String),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Outcome {
    pub program: Program,
    pub failure: Option<Failure>,
    /// Those that were taken, if the run has failed.
    pub turns: Vec<Turn>,
    pub story: Vec<String>,
    /// How many the strategy has made.
    pub choices: u64,
    pub racy_places: Vec<Frame>,
    /// Whether other threads ran while one was in a system call, whose timing no schedule holds.
    pub depends_on_outside: bool,
}

pub fn send(mut pipe: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    pipe.write_all(&line)
}

/// `None` if the other side has gone.
pub fn receive<T: DeserializeOwned>(pipe: &mut impl BufRead) -> Option<T> {
    let mut line = String::new();
    pipe.read_line(&mut line).ok()?;
    serde_json::from_str(&line).ok()
}
