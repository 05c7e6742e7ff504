//! Leaves out the turns that a failure does not need: first long stretches of them, then shorter ones.

use std::time::{Duration, Instant};

use derny_instrumentation::schedules::file::{Failure, Turn, World};
use derny_instrumentation::schedules::protocol::{Outcome, Plan, Request};

use super::workers::{Role, Worker};

const MOST_RUNS: u32 = 1000;
const LONGEST_TIME: Duration = Duration::from_secs(60);
/// A run that depends on the outside world may fail only now and then.
const RETRIES: usize = 10;

/// Gives the outcome of the simplest run that ends with `failure` too, with its story.
pub fn shrink(
    worker: &mut Worker,
    world: &World,
    seed: u32,
    failure: Failure,
    first: &Outcome,
) -> Result<Outcome, String> {
    let mut follow = |turns: Vec<Turn>, tells_story| {
        let outcome = worker.run(Role::Plain, world, &Request { seed, plan: Plan::Follow { turns, tells_story } })?;
        Ok::<_, String>(outcome.filter(|outcome| outcome.failure == Some(failure)))
    };
    let (mut turns, start, mut runs) = (first.turns.clone(), Instant::now(), 0);
    let (mut length, mut has_shrunk) = (turns.len(), false);
    while length > 0 {
        // From the end, as a later turn relies on the earlier ones.
        let mut end = turns.len();
        while end > 0 && runs < MOST_RUNS && start.elapsed() < LONGEST_TIME {
            let from = end.saturating_sub(length);
            runs += 1;
            if let Some(outcome) = follow([&turns[..from], &turns[end..]].concat(), false)? {
                (turns, has_shrunk) = (outcome.turns, true);
            }
            // A switch and the one back can often go only together, so each pair is tried.
            end = if length == 2 { end - 1 } else { from }.min(turns.len());
        }
        // Pairs and single turns are tried until none can go.
        length = if length == 1 { 2 * usize::from(std::mem::take(&mut has_shrunk)) } else { length.div_ceil(2) };
    }
    let told = (0..RETRIES).find_map(|_| follow(turns.clone(), true).transpose());
    told.unwrap_or_else(|| {
        Err(format!("a run has ended with {failure}, but does not under the same schedule: something outside the program differs between runs"))
    })
}
