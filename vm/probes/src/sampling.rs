//! Sampling periods. The run is cut into periods of work, a unit being one poll passed by any thread, and the
//! sampled tool says which of them sample. The mode changes only while the world is stopped, so compiled code may
//! rely on a negative test until its next safepoint.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use derny_heap::Cause;
use derny_runtime::collection;
use derny_threads::Thread;
use derny_threads::probe_state::masks;
use derny_threads::safepoint::stop_the_world;
use parking_lot::Mutex;

use crate::tool::Tool;

/// A period runs on by what the threads have not reported yet.
const BATCHES_PER_PERIOD: u64 = 64;
const LARGEST_BATCH: u64 = 50_000;

static IS_SAMPLING: AtomicBool = AtomicBool::new(false);
static PERIOD_LENGTH: AtomicU64 = AtomicU64::new(0);
static PERIOD_END: AtomicU64 = AtomicU64::new(0);
static WORK: AtomicU64 = AtomicU64::new(0);
static SAMPLED_WORK: AtomicU64 = AtomicU64::new(0);
static PERIODS: AtomicU64 = AtomicU64::new(0);
static SAMPLED_PERIODS: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy, Debug)]
pub struct Statistics {
    pub work: u64,
    pub sampled_work: u64,
    pub periods: u64,
    pub sampled_periods: u64,
}

pub fn statistics() -> Statistics {
    let [work, sampled_work, periods, sampled_periods] =
        [&WORK, &SAMPLED_WORK, &PERIODS, &SAMPLED_PERIODS].map(|count| count.load(Relaxed));
    Statistics { work, sampled_work, periods, sampled_periods }
}

/// Whether polls count work.
pub fn counts_work() -> bool {
    crate::setup::setup().is_some_and(|setup| setup.sampler.is_some())
}

pub(crate) fn sampler() -> Option<(&'static dyn Tool, u64)> {
    crate::setup::setup()?.sampler.map(|(tool, period)| (&*crate::setup::tools()[tool], period))
}

/// Counts the polls that the thread has passed, and gives it its next batch of them.
fn take_work(t: &mut Thread) {
    static BATCHES: AtomicU64 = AtomicU64::new(0);
    // At least two, as a poll at a method's entry is made again after it has failed.
    let shortest = (PERIOD_LENGTH.load(Relaxed) / BATCHES_PER_PERIOD / 2).clamp(2, LARGEST_BATCH / 2) as i32;
    // A batch that ends in a snippet is not counted. That leaves out the snippets' share of the polls, unless the
    // batches keep step with a loop.
    let batch = fastrand::Rng::with_seed(BATCHES.fetch_add(1, Relaxed)).i32(shortest..3 * shortest);
    let probes = &mut t.context.probes;
    let work = (std::mem::replace(&mut probes.batch, batch) - std::mem::replace(&mut probes.work_left, batch)) as u64;
    if !t.is_silent() && PERIODS.load(Relaxed) > 0 {
        SAMPLED_WORK.fetch_add(if t.is_sampling() { work } else { 0 }, Relaxed);
        WORK.fetch_add(work, Relaxed);
    }
}

pub(crate) fn join(t: &mut Thread) {
    if let Some((_, period)) = sampler() {
        _ = PERIOD_LENGTH.compare_exchange(0, period, Relaxed, Relaxed);
        take_work(t);
    }
    follow_period(t);
}

pub(crate) fn follow_period(t: &Thread) {
    t.sample_locally(IS_SAMPLING.load(Relaxed));
}

/// Adds the polls that the thread has passed to the run's work, and starts the next period if that is due.
pub(crate) fn report_work(t: &mut Thread) {
    if counts_work() {
        take_work(t);
        if !t.is_silent() && WORK.load(Relaxed) >= PERIOD_END.load(Relaxed) {
            start_period_if_due(t);
        }
    }
}

pub(crate) fn collect_if_wanted(t: &mut Thread) {
    if let Some((tool, _)) = sampler().filter(|(tool, _)| !t.is_silent() && tool.wants_collection()) {
        collection::collect_early(t, Cause::Tool, || tool.wants_collection());
    }
}

pub(crate) fn start_period_if_due(t: &mut Thread) {
    static TURN: Mutex<()> = Mutex::new(());
    let Some((tool, longest)) = sampler() else { return };
    // Its holder may stop the world. Waiting, not skipping, keeps other threads from stretching the period.
    let _turn = TURN.try_lock().unwrap_or_else(|| t.while_stopped(|| TURN.lock()));
    if WORK.load(Relaxed) < PERIOD_END.load(Relaxed) {
        return;
    }
    let samples = t.silently(|t| tool.samples_next_period(t));
    let length = tool.period_length().unwrap_or(longest);
    PERIOD_LENGTH.store(length, Relaxed);
    take_work(t);
    if samples != IS_SAMPLING.load(Relaxed) {
        stop_the_world(t, |world| {
            IS_SAMPLING.store(samples, Relaxed);
            masks::recall_excused();
            for thread in world.threads() {
                take_work(thread);
                thread.sample_locally(samples);
                thread.forget_repeats();
            }
            tool.sampling_changed(world, samples);
        });
    }
    PERIODS.fetch_add(1, Relaxed);
    SAMPLED_PERIODS.fetch_add(samples.into(), Relaxed);
    PERIOD_END.store(WORK.load(Relaxed) + length, Relaxed);
}
