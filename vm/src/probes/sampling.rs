//! Sampling periods. The run is cut into periods of equal work, a unit being one poll passed by any thread, and the
//! sampled tool says which of them sample. The mode changes only while the world is stopped, so compiled code may
//! rely on a negative test until its next safepoint.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::Mutex;

use super::Tool;
use crate::object::Obj;
use crate::object::layout::{STATE_OFFSET, WATCHED};
use crate::threads::Thread;
use crate::threads::safepoint::stop_the_world;

/// Outside sampling, only a watched object's header has a bit of the mask. Inside, every header has: its class.
const WATCHED_ONLY: u64 = (WATCHED as u64) << (8 * STATE_OFFSET);
const EVERYTHING: u64 = u64::MAX;
const LARGEST_BATCH: u64 = 50_000;

static IS_SAMPLING: AtomicBool = AtomicBool::new(false);
/// The address of the thread that [`Thread::excuse_from_sampling`] has last let off, or zero.
static EXCUSED: Mutex<usize> = Mutex::new(0);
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
    super::setup().is_some_and(|setup| setup.sampler.is_some())
}

pub(super) fn sampler() -> Option<(&'static dyn Tool, u64)> {
    super::setup()?.sampler.map(|(tool, period)| (&*super::tools()[tool], period))
}

/// At least two, as a poll at a method's entry is made again after it has failed.
fn batch(period: u64) -> i32 {
    (period / 4).clamp(2, LARGEST_BATCH) as i32
}

pub(super) fn join(t: &mut Thread) {
    t.probes.work_left = sampler().map_or(0, |(_, period)| batch(period));
    t.sample_locally(IS_SAMPLING.load(Relaxed));
}

/// Adds the polls that the thread has passed to the run's work, and starts the next period if that is due.
pub(crate) fn report_work(t: &mut Thread) {
    let Some((_, period)) = sampler() else { return };
    let work = (batch(period) - std::mem::replace(&mut t.probes.work_left, batch(period))) as u64;
    if !t.is_silent() {
        SAMPLED_WORK.fetch_add(if t.is_sampling() { work } else { 0 }, Relaxed);
        if WORK.fetch_add(work, Relaxed) + work >= PERIOD_END.load(Relaxed) {
            start_period_if_due(t);
        }
    }
}

pub(super) fn start_period_if_due(t: &mut Thread) {
    static TURN: Mutex<()> = Mutex::new(());
    let Some((tool, period)) = sampler() else { return };
    // Its holder may stop the world. Waiting, not skipping, keeps other threads from stretching the period.
    let _turn = TURN.try_lock().unwrap_or_else(|| t.while_stopped(|| TURN.lock()));
    if WORK.load(Relaxed) < PERIOD_END.load(Relaxed) {
        return;
    }
    let samples = t.silently(|t| tool.samples_next_period(t));
    if samples != IS_SAMPLING.load(Relaxed) {
        stop_the_world(t, |world| {
            IS_SAMPLING.store(samples, Relaxed);
            recall_excused();
            world.threads().for_each(|thread| thread.sample_locally(samples));
        });
    }
    PERIODS.fetch_add(1, Relaxed);
    SAMPLED_PERIODS.fetch_add(samples.into(), Relaxed);
    PERIOD_END.store(WORK.load(Relaxed) + period, Relaxed);
}

/// Takes back [`Thread::excuse_from_sampling`]. If that was another thread's, code that has tested before a loop
/// notices within a batch of polls.
pub fn recall_excused() {
    let mut excused = EXCUSED.lock();
    // SAFETY: a thread calls this before it leaves the VM, and only an atomic is touched.
    if let Some(thread) = unsafe { (std::mem::take(&mut *excused) as *const Thread).as_ref() } {
        thread.probes.sample_mask.store(EVERYTHING, Relaxed);
    }
}

impl Thread {
    #[inline]
    pub fn is_sampling(&self) -> bool {
        self.probes.is_sampling.get()
    }

    /// Lets the sampled probes of a thread fire on watched objects only, although its work still counts as sampled.
    /// That lasts until the mode of the periods changes. Whoever makes `is_needless` false calls [`recall_excused`].
    #[cold]
    pub fn excuse_from_sampling(&self, is_needless: impl FnOnce() -> bool) {
        let mut excused = EXCUSED.lock();
        let own = std::ptr::from_ref(self).expose_provenance();
        if [0, own].contains(&*excused) && is_needless() {
            *excused = own;
            self.probes.sample_mask.store(WATCHED_ONLY, Relaxed);
        }
    }

    /// Whether a sampled probe fires now, on `object` or on nothing.
    #[inline]
    pub fn samples(&self, object: Option<Obj>) -> bool {
        self.probes.sample_mask.load(Relaxed) == EVERYTHING || object.is_some_and(Obj::is_watched)
    }

    /// Switches sampling for this thread alone, until the mode of the periods next changes.
    /// It takes [`super::Needs::samples_locally`].
    #[inline]
    pub fn sample_locally(&self, is_on: bool) {
        self.probes.is_sampling.set(is_on);
        self.probes.sample_mask.store(if is_on { EVERYTHING } else { WATCHED_ONLY }, Relaxed);
    }
}
