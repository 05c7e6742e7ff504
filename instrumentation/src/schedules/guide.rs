//! Where one run's choices come from: a strategy, or the turns of an earlier run.

use std::collections::VecDeque;

use fastrand::Rng;
use hashbrown::HashMap;

use super::file::Turn;
use super::protocol::{Plan, Request};
use super::strategy::{self, Strategy};

pub enum Guide {
    Search(Search),
    Follow(Script),
}

pub struct Search {
    pub strategy: Box<dyn Strategy>,
    pub choices: u64,
    rng: Rng,
    wakes_spuriously: bool,
}

pub struct Script {
    pub turns: Vec<Turn>,
    /// Whether a turn that cannot be taken ends the run.
    pub is_strict: bool,
    by_thread: HashMap<String, Vec<usize>>,
}

/// One thread's turns that are still to come, each as its step and its index in the script.
#[derive(Default)]
pub struct Cues(VecDeque<(u64, usize)>);

impl Guide {
    pub fn new(Request { seed, plan }: Request) -> Self {
        let (name, expected_choices) = match plan {
            Plan::Follow { turns, .. } => return Self::following(turns, false),
            Plan::Search { strategy, expected_choices } => (strategy, expected_choices),
        };
        let (_, make) = strategy::ALL.iter().find(|row| row.0 == name).expect("derny-lab has checked the name");
        let mut rng = Rng::with_seed(seed.into());
        let (strategy, wakes_spuriously) = (make(rng.fork(), expected_choices), rng.u8(..4) == 0);
        Self::Search(Search { strategy, choices: 0, rng, wakes_spuriously })
    }

    pub fn following(turns: Vec<Turn>, is_strict: bool) -> Self {
        let mut by_thread = HashMap::<_, Vec<_>>::new();
        turns.iter().enumerate().for_each(|(index, turn)| by_thread.entry_ref(&turn.thread).or_default().push(index));
        Self::Follow(Script { turns, is_strict, by_thread })
    }

    pub fn cues_of(&mut self, thread: &str) -> Cues {
        let Self::Follow(script) = self else { return Cues::default() };
        let own = script.by_thread.remove(thread).unwrap_or_default();
        Cues(own.into_iter().map(|index| (script.turns[index].step, index)).collect())
    }
}

impl Cues {
    pub fn take(&mut self, step: u64) -> Option<usize> {
        while self.0.front().is_some_and(|cue| cue.0 < step) {
            self.0.pop_front();
        }
        self.0.front().filter(|cue| cue.0 == step).map(|cue| cue.1)
    }
}

impl Search {
    /// Whether the strategy is asked at a place that the thread has come to so often. The later trips of a loop seldom
    /// show what the first did not, and would crowd out the places that are passed once.
    pub fn is_curious(&mut self, visits: u32) -> bool {
        const ALWAYS: u32 = 4;
        self.rng.u32(..visits.max(1)) < ALWAYS
    }

    pub fn waiter(&mut self, count: usize) -> usize {
        self.rng.usize(..count)
    }

    /// Most runs have none, as a spurious wake-up would hide a lost notification.
    pub fn wakes_spuriously(&mut self) -> bool {
        self.wakes_spuriously && self.rng.u8(..4) == 0
    }
}
