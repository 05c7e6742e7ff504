//! Compiles the hottest code again, better.
//!
//! An idle compiler thread samples the running threads at their polls. A method that keeps turning up gets *counting*
//! code, which fills a profile for each [`Context`] that it inlines. Once that has been sampled often enough too, the
//! method gets its *refined* code.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use derny_base::options::{flags, probing};
use derny_code::frames::{calling_frame, redirect_frames};
use derny_code::optimized::{Installed, Scope, Version};
use derny_model::classes::MethodRef;
use derny_threads::{Thread, safepoint};

use super::contexts::Context;
use super::{Tiered, queue, scaled};

const SAMPLING_PERIOD: Duration = Duration::from_millis(1);
/// While no thread runs, the pauses between samples grow up to this.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// A frame that is sampled this often in counting code that has been replaced is deoptimized.
const LINGERING_SAMPLES: u32 = 50;
/// A method that turns up this often is hot, and counting code that does has seen enough.
const HOT_SAMPLES: u32 = 3;
/// In milliseconds. Code that is younger may yet fail a guard, and counting code has seen too little of the program.
const SETTLED_AGE: u32 = 300;
const COUNTING_AGE: u32 = 200;
/// Counting code that turns up this often costs too much to wait for its age.
const MOST_COUNTING_SAMPLES: u32 = 30;
/// Code with probes takes about so many times as long to compile, so it has to run that much longer to be worth it.
const COST_OF_PROBES: u32 = 3;
const MOST_ROUNDS: u32 = 3;
const MOST_FAILURES: u32 = 3;

/// How far a method has come.
#[derive(Default)]
pub(super) struct Refinement {
    /// What the method's next compilation is asked for.
    pub wanted: Version,
    /// Whether that compilation is to replace code that is still good.
    pub is_due: bool,
    is_refused: bool,
    pub root: Option<Arc<Context>>,
    /// How often counting code has served its time.
    pub rounds: u32,
    /// How many guesses that rested on a context have failed.
    pub failures: u32,
    /// Those since the method last got new code, and when that was.
    samples: u32,
    installed_at: Option<Instant>,
}

impl Refinement {
    pub fn note_installed(&mut self, version: Version) {
        (self.wanted, self.is_due, self.samples, self.installed_at) = (version, false, 0, Some(Instant::now()));
    }

    /// The compiler has refused. The method gets its first version again, and keeps that.
    pub fn give_up(&mut self) {
        (self.wanted, self.is_due, self.is_refused) = (Version::First, false, true);
    }

    /// Counting code slows a method down, and runs long enough to see several phases of a program only if that is cheap.
    fn has_served(&self, version: Version) -> bool {
        let age = self.installed_at.map_or(0, |time| time.elapsed().as_millis());
        let has = |samples: u32, milliseconds: u32| {
            self.samples >= scaled(samples) && (flags().refine_a_lot || age >= scaled(milliseconds).into())
        };
        let cost = if probing().has_tools && !flags().refine_a_lot { COST_OF_PROBES } else { 1 };
        match version {
            Version::First => !self.is_refused && has(cost * cost * HOT_SAMPLES, cost * SETTLED_AGE),
            Version::Counting => has(HOT_SAMPLES, COUNTING_AGE) || has(MOST_COUNTING_SAMPLES, 0),
            Version::Refined => false,
        }
    }
}

/// How long an idle compiler thread waits before its first sample, if it takes any. `-Xbatch` promises runs that repeat.
pub(super) fn first_pause() -> Option<Duration> {
    (flags().refine && flags().background_compilation && !flags().refine_a_lot).then_some(SAMPLING_PERIOD)
}

/// Has each running thread report at its next poll. Gives the pause that follows one of length `last`.
pub(super) fn request_samples(last: Duration) -> Duration {
    let (running, all) = safepoint::request_samples();
    // Looking at a thread takes a cache miss.
    let shortest = SAMPLING_PERIOD.max(Duration::from_micros(10) * all as u32);
    if running > 0 { shortest } else { (last + last / 8).min(LONGEST_PAUSE).max(shortest) }
}

/// The thread has come to a poll: in a loop, or at the entry of the method that is `entered`. The time since the last
/// poll may have been spent on either side of that call.
pub(crate) fn on_sample(t: &mut Thread, entered: Option<MethodRef>) {
    let running = calling_frame(t).optimized_code();
    let called = entered.and_then(|method| method.existing_body()?.tiering().state.lock().optimized);
    running.into_iter().chain(called).for_each(|installed| charge(t, installed));
}

fn charge(t: &mut Thread, installed: Installed) {
    let (method, version) = (installed.code.method, installed.code.version);
    if version == Version::Refined || installed.code.osr_bci.is_some() {
        return;
    }
    if installed.code.is_retired.load(Relaxed) {
        if version == Version::Counting && installed.code.late_samples.fetch_add(1, Relaxed) >= LINGERING_SAMPLES {
            redirect_frames(t, |other| other.start == installed.start);
        }
        return;
    }
    let mut state = method.body().tiering().state.lock();
    let refinement = &mut state.refinement;
    refinement.samples += 1;
    if refinement.is_due || !refinement.has_served(version) {
        return;
    }
    refinement.is_due = true;
    refinement.rounds += u32::from(version == Version::Counting);
    refinement.wanted = match version {
        _ if refinement.is_refused => Version::First,
        Version::First => Version::Counting,
        _ => Version::Refined,
    };
    refinement.root.get_or_insert_with(|| Context::new(method));
    drop(state);
    queue::request(t, method, None, false);
}

/// A guess that rested on the context of `scope` has failed.
pub(super) fn record_failure(installed: Installed, scope: &Scope) {
    fn context_of(installed: Installed, scope: &Scope, root: Arc<Context>) -> Option<Arc<Context>> {
        let Some(caller) = scope.caller.map(|index| &installed.code.tables.scopes[index as usize]) else {
            return Some(root);
        };
        context_of(installed, caller, root)?.callee(caller.bci.into(), scope.method)
    }
    let mut state = installed.code.method.body().tiering().state.lock();
    if let Some(context) = state.refinement.root.clone().and_then(|root| context_of(installed, scope, root))
        && !context.has_failed_at(scope.bci.into())
    {
        context.record_failure(scope.bci);
        state.refinement.failures += 1;
    }
}

/// What a compilation of a hot method has to go by.
pub struct Contexts {
    pub root: Arc<Context>,
    /// Whether refined code may be put off for another round of counting.
    pub may_count_again: bool,
    /// Whether code may leave out what has not happened in a context. Each failure of that costs a compilation.
    pub may_guess: bool,
}

pub fn contexts_of(method: MethodRef) -> Option<Contexts> {
    let Refinement { root, rounds, failures, .. } = &method.body().tiering().state.lock().refinement;
    Some(Contexts { root: root.clone()?, may_count_again: *rounds < MOST_ROUNDS, may_guess: *failures < MOST_FAILURES })
}
