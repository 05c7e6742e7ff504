//! The built-in sampling policies, one to a file. A policy that [`ALL`] lists serves live runs, replays and sweeps, and
//! appears in their help.

mod literace;
mod pacer;

use fastrand::Rng;

/// The first is the default.
pub const ALL: &[Policy] = &[pacer::POLICY, literace::POLICY];

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub name: &'static str,
    pub decides: Decides,
}

#[derive(Clone, Copy, Debug)]
pub enum Decides {
    /// For all threads at once. There is one for the run.
    Periods(fn(Request) -> Box<dyn PeriodPolicy>),
    /// There is one for each thread.
    Calls(fn(Request) -> Box<dyn CallPolicy>),
}

/// What the user has asked for.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub rate: f64,
    pub seed: u64,
    /// In units of work: calls and loop trips in a live run, and accesses in a replay.
    pub longest_period: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Period {
    pub is_sampled: bool,
    pub length: u64,
}

pub trait PeriodPolicy: Send {
    /// The period that starts after so much work.
    fn next_period(&mut self, work: u64) -> Period;
}

pub trait CallPolicy: Send {
    /// Whether the call that starts now is sampled. `place` is a small number for the method, or in a replay the site.
    fn samples_call(&mut self, place: usize) -> bool;
}

impl Policy {
    pub const DEFAULT: Policy = ALL[0];

    pub fn named(name: &str) -> Option<Self> {
        ALL.iter().copied().find(|policy| policy.name == name)
    }

    /// For messages.
    pub fn names() -> String {
        Vec::from_iter(ALL.iter().map(|policy| policy.name)).join(", ")
    }
}

impl Request {
    /// Consecutive seeds give unrelated sequences.
    fn generator(self) -> Rng {
        Rng::with_seed(self.seed).fork()
    }
}

/// One that every reader of JSON holds exactly.
pub(super) fn random_seed() -> u64 {
    Rng::new().u32(..).into()
}
