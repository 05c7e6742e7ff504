//! Makes the runs, in rounds. What a run learns serves only later rounds, so it does not matter which worker is faster.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use derny_instrumentation::schedules::file::{Failure, World};
use derny_instrumentation::schedules::protocol::{Outcome, Plan, Request};
use derny_instrumentation::schedules::strategy;
use indicatif::{ProgressBar, ProgressStyle};

use super::workers::{Launch, Role, Worker};
use crate::shard::Shard;

pub const MIXED: &str = "mixed";

/// Its runs are all scouts. Each later round is three times as long as all before it, up to [`LONGEST_ROUND`].
const FIRST_ROUND: u32 = 4;
const LONGEST_ROUND: u32 = 512;
/// After the first round, one run in so many is a scout. It shares no factor with the number of strategies.
const SCOUTING_PERIOD: u32 = 32;
const FIRST_GUESS_OF_CHOICES: u64 = 20;

/// No two shards of an exploration make the same run.
#[derive(Clone, Copy)]
pub struct Seeds {
    pub seed: u32,
    pub shard: Shard,
}

impl Seeds {
    /// `number` counts the shard's own runs, from zero.
    fn of_run(self, number: u32) -> u32 {
        let in_whole = number * self.shard.count + self.shard.index - 1;
        fastrand::Rng::with_seed(u64::from(self.seed) << 32 | u64::from(in_whole)).u32(..)
    }
}

pub struct Found {
    pub seed: u32,
    pub strategy: &'static str,
    pub failure: Failure,
    pub outcome: Outcome,
}

pub struct Search<'a> {
    pub world: World,
    pub runs: u32,
    pub timed_out: u32,
    pub depends_on_outside: bool,
    workers: Vec<Worker<'a>>,
    most_choices: Option<u64>,
}

/// One run, and its outcome unless it has timed out.
struct Attempt {
    number: u32,
    seed: u32,
    strategy: &'static str,
    outcome: Option<Outcome>,
}

impl<'a> Search<'a> {
    pub fn new(launch: &'a Launch, world: World) -> Self {
        let processors = std::thread::available_parallelism().map_or(1, usize::from);
        let workers = (0..processors).map(|processor| Worker::new(launch, processor)).collect();
        Self { world, runs: 0, timed_out: 0, depends_on_outside: false, workers, most_choices: None }
    }

    pub fn worker(&mut self) -> &mut Worker<'a> {
        &mut self.workers[0]
    }

    /// Goes on until a run fails or there have been `budget` runs. It also ends if a whole round times out.
    pub fn make_runs(&mut self, budget: u32, seeds: Seeds, strategy: &str) -> Result<Option<Found>, String> {
        let strategies = strategy::ALL.iter().map(|row| row.0).filter(|&name| [name, MIXED].contains(&strategy));
        let strategies = Vec::from_iter(strategies);
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} runs, {eta} left").expect("it is well-formed");
        let bar = ProgressBar::new(budget.into()).with_style(style);
        let mut found = None;
        while found.is_none() && self.runs < budget && (self.runs == 0 || self.timed_out < self.runs) {
            let length = self.runs.saturating_mul(3).clamp(FIRST_ROUND, LONGEST_ROUND).min(budget - self.runs);
            let attempts = self.make_round(self.runs..self.runs + length, seeds, &strategies, &bar)?;
            found = self.learn_from(attempts);
        }
        bar.finish_and_clear();
        Ok(found)
    }

    /// They are in order, and complete up to the first that has failed.
    fn make_round(
        &mut self,
        numbers: Range<u32>,
        seeds: Seeds,
        strategies: &[&'static str],
        bar: &ProgressBar,
    ) -> Result<Vec<Attempt>, String> {
        let (next, is_over) = (AtomicU64::new(numbers.start.into()), AtomicBool::new(false));
        let (world, expected_choices) = (&self.world, self.most_choices.unwrap_or(FIRST_GUESS_OF_CHOICES));
        let attempt = |worker: &mut Worker| {
            let number = (!is_over.load(Relaxed)).then(|| next.fetch_add(1, Relaxed))?;
            let number = u32::try_from(number).ok().filter(|number| numbers.contains(number))?;
            let role = if number < FIRST_ROUND || number % SCOUTING_PERIOD == 0 { Role::Scout } else { Role::Plain };
            let seed = seeds.of_run(number);
            let strategy = strategies[number as usize % strategies.len()];
            let plan = Plan::Search { strategy: strategy.into(), expected_choices };
            let outcome = worker.run(role, world, &Request { seed, plan });
            is_over.fetch_or(!matches!(outcome, Ok(None | Some(Outcome { failure: None, .. }))), Relaxed);
            bar.inc(1);
            Some(outcome.map(|outcome| Attempt { number, seed, strategy, outcome }))
        };
        let mut attempts = std::thread::scope(|scope| {
            let work = |worker: &mut Worker| Vec::from_iter(std::iter::from_fn(|| attempt(worker)));
            let threads = Vec::from_iter(self.workers.iter_mut().map(|worker| scope.spawn(move || work(worker))));
            threads
                .into_iter()
                .flat_map(|thread| thread.join().expect("a worker does not panic"))
                .collect::<Result<Vec<_>, _>>()
        })?;
        attempts.sort_by_key(|attempt| attempt.number);
        Ok(attempts)
    }

    fn learn_from(&mut self, attempts: Vec<Attempt>) -> Option<Found> {
        let mut racy_places = self.world.racy_places.clone();
        for Attempt { seed, strategy, outcome, .. } in attempts {
            self.runs += 1;
            let Some(mut outcome) = outcome else {
                self.timed_out += 1;
                continue;
            };
            self.depends_on_outside |= outcome.depends_on_outside;
            if let Some(failure) = outcome.failure {
                return Some(Found { seed, strategy, failure, outcome });
            }
            self.most_choices = self.most_choices.max(Some(outcome.choices));
            racy_places.append(&mut outcome.racy_places);
        }
        racy_places.sort();
        racy_places.dedup();
        self.world.racy_places = racy_places;
        None
    }
}
