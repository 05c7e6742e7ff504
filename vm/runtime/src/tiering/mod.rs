//! When a method moves from one tier to the next, and back.
//!
//! The interpreter counts calls and back edges together. A method that reaches `BASELINE_THRESHOLD` is compiled on
//! the spot by the baseline compiler, whose code gathers a profile. Once that is full enough, the method is queued for
//! the optimizing compiler. The hottest of that code is compiled again, by [`refinement`].

mod contexts;
mod dependencies;
mod lifecycle;
mod log;
pub mod profile;
mod queue;
mod refinement;
mod shown;
mod state;
mod timing;
mod unloading;

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

pub use contexts::Context;
use derny_base::options::{Directive, Tier, flags, options};
use derny_code::cache::Content;
use derny_code::frames::{Frame, FrameKind, layout};
use derny_code::observers::Compilation;
use derny_code::optimized::{Request, Version};
use derny_code::{baseline, cache, observers, optimized};
use derny_model::classes::MethodRef;
use derny_model::{Kept, classes};
use derny_threads::{Stopped, Thread};
pub(crate) use lifecycle::invalidate_dependents;
pub use lifecycle::{discard_all_code, forget_running_compilations, invalidate_broken, on_trap, retire};
use profile::Profile;
pub use queue::dismiss_compilers;
pub(crate) use queue::{HeldCompilers, hold_compilers};
pub(crate) use refinement::on_sample;
pub use refinement::{Contexts, contexts_of};
pub(crate) use shown::{optimize_shown_methods, shown_methods};
pub use state::{MethodTiering, Tiered};
pub use timing::time_compiling;
pub(crate) use unloading::{forget_dead_methods, free_dead_optimized_code};

use crate::interpreter;

const BASELINE_THRESHOLD: u32 = 150;
/// A method is optimized after this many calls, or after fewer if its loops bring the sum to `BUSY_THRESHOLD`.
const CALL_THRESHOLD: u32 = 4000;
const MINIMUM_CALLS: u32 = 300;
const BUSY_THRESHOLD: u32 = 12_000;
const OSR_THRESHOLD: u32 = 30_000;
/// How often baseline code reports to the runtime.
const CALL_PERIOD: u32 = 256;
const LOOP_PERIOD: u32 = 2048;
/// With `-Xcomp`, a method whose code keeps meeting unlinked instructions has to get hot like any other after this.
const EAGER_RETRIES: u32 = 3;

/// Why a compiler leaves a method alone.
pub type Refusal = String;

pub type BaselineCompiler = fn(MethodRef, Option<Kept<Profile>>) -> Result<baseline::Compiled, Refusal>;
/// It runs only while its compiler reads the heap.
pub type CompilerThread = Stopped<'static>;
pub type OptimizingCompiler = fn(&mut CompilerThread, Request) -> Result<optimized::Compiled, Refusal>;

#[derive(Default)]
pub struct Compilers {
    pub baseline: Option<BaselineCompiler>,
    pub optimizing: Option<OptimizingCompiler>,
}

static COMPILERS: OnceLock<Compilers> = OnceLock::new();
static IS_EAGER: AtomicBool = AtomicBool::new(false);

pub(crate) fn initialize(compilers: Compilers) {
    COMPILERS.get_or_init(|| compilers);
    interpreter::FIRST_COUNTDOWN.store(scaled(BASELINE_THRESHOLD) as i32, Relaxed);
}

fn compilers() -> &'static Compilers {
    COMPILERS.get().expect("the VM has been created")
}

/// Says that the program starts. `-Xcomp` applies from now on, to the methods that have run already too.
pub(crate) fn start_compiling() {
    if options().compile_at_first_call {
        IS_EAGER.store(true, Relaxed);
        interpreter::FIRST_COUNTDOWN.store(0, Relaxed);
        classes::all_classes()
            .iter()
            .flat_map(|class| class.methods())
            .for_each(|method| method.countdown.store(0, Relaxed));
    }
}

fn scaled(count: u32) -> u32 {
    (f64::from(count) * flags().compile_threshold_scaling).clamp(1.0, 1e9) as u32
}

/// Whether a `-XX:CompileCommand` of this sort matches the method.
pub fn is_directed(method: MethodRef, wanted: Directive) -> bool {
    let mut commands = options().compile_commands.iter();
    commands.any(|(directive, pattern)| *directive == wanted && method.matches(pattern))
}

/// The tier that a `-XX:CompileCommand` holds the method in.
pub fn held_tier(method: MethodRef) -> Option<Tier> {
    [Tier::Interpreter, Tier::Baseline, Tier::Optimized]
        .into_iter()
        .find(|&tier| is_directed(method, Directive::Hold(tier)))
}

/// Whether the method has more locals and operands than the tables of optimized code can number.
pub fn has_too_many_slots(method: MethodRef) -> bool {
    layout::frame_size(method.body().code()) / 8 > usize::from(u16::MAX)
}

fn highest_tier(method: MethodRef) -> Tier {
    let is_selective = options().compile_commands.iter().any(|command| command.0 == Directive::CompileOnly);
    let available = match compilers() {
        _ if is_directed(method, Directive::Exclude) => Tier::Interpreter,
        _ if is_selective && !is_directed(method, Directive::CompileOnly) => Tier::Interpreter,
        Compilers { baseline: None, .. } => Tier::Interpreter,
        Compilers { optimizing: None, .. } => Tier::Baseline,
        // Optimized code inlines `Object`'s constructor, and calls it only to have a finalizer registered.
        _ if has_too_many_slots(method) || method.is_object_constructor() => {
            held_tier(method).unwrap_or(Tier::Baseline).min(Tier::Baseline)
        }
        _ => held_tier(method).unwrap_or(Tier::Optimized),
    };
    available.min(options().highest_tier)
}

fn is_eager(method: MethodRef) -> bool {
    IS_EAGER.load(Relaxed) || held_tier(method).is_some()
}

pub(crate) fn on_first_call(method: MethodRef) {
    if is_eager(method) || shown::is_shown(method) {
        method.countdown.store(0, Relaxed);
    }
    method.body().tiering().state.lock().update_entries(method);
}

/// Gives the method baseline code, which gathers a profile if the next tier can use one.
fn compile_baseline(method: MethodRef, with_profile: bool) {
    let (body, Some(compile)) = (method.body(), compilers().baseline) else { return };
    let profile = with_profile
        .then(|| method.part(|method| method.body().tiering().profile.get_or_init(|| Profile::new(body.code()))));
    if let Some(profile) = profile {
        profile.calls().restart(scaled(CALL_PERIOD) as i32);
        profile.loops().restart(scaled(LOOP_PERIOD) as i32);
    }
    let request = Request { id: log::next_id(), method, osr_bci: None, version: Version::First };
    let level = if with_profile { 3 } else { 1 };
    log::start(request, level);
    let installed = timing::timed(|| compile(method, profile)).and_then(|(code, notes)| {
        let blob = cache::install(&code, Content::Baseline(notes)).ok_or("the code cache is full")?;
        observers::announce(&blob, code.bytes.len(), &code.notes, Some(Compilation { request, level }));
        Ok(blob)
    });
    let mut state = body.tiering().state.lock();
    match installed {
        Ok(blob) => {
            state.baseline = Some(blob);
            state.update_entries(method);
        }
        Err(reason) => {
            state.baseline_refused = true;
            log::refusal(request, level, &reason);
            log::failure(request, level, &reason);
        }
    }
}

/// The method's baseline code, compiled now if need be.
fn ensure_baseline(method: MethodRef) -> Option<Kept<cache::Blob>> {
    let (tiering, highest) = (method.body().tiering(), highest_tier(method));
    let state = tiering.state.lock();
    let is_wanted = state.baseline.is_none() && !state.baseline_refused && highest > Tier::Interpreter;
    drop(state);
    if is_wanted {
        // Keeps other threads from doing the same meanwhile.
        method.countdown.store(scaled(BASELINE_THRESHOLD) as i32, Relaxed);
        compile_baseline(method, highest == Tier::Optimized);
    }
    let baseline = tiering.state.lock().baseline;
    // Frames that are still interpreted move over at their next back edge.
    method.countdown.store(if baseline.is_some() { 0 } else { i32::MAX }, Relaxed);
    baseline
}

/// The profile's counts since the method's optimized code was last thrown away.
fn fresh_counts(method: MethodRef, profile: &Profile) -> (u32, u32) {
    let (calls, loops) = method.body().tiering().state.lock().counts_at_retirement;
    (profile.calls().total().saturating_sub(calls), profile.loops().total().saturating_sub(loops))
}

fn is_hot(calls: u32, loops: u32) -> bool {
    calls >= scaled(CALL_THRESHOLD)
        || calls >= scaled(MINIMUM_CALLS) && calls.saturating_add(loops) >= scaled(BUSY_THRESHOLD)
}

/// The interpreter or baseline code has used up its count of calls.
pub(crate) fn on_calls(t: &mut Thread, method: MethodRef) {
    let tiering = method.body().tiering();
    let Some(profile) = ensure_baseline(method).and(tiering.profile()) else { return };
    profile.calls().restart(scaled(CALL_PERIOD) as i32);
    let (calls, loops) = fresh_counts(method, profile);
    let is_due = is_eager(method) && tiering.state.lock().retirements <= EAGER_RETRIES;
    if is_due || is_hot(calls, loops) {
        queue::request(t, method, None, is_due);
    }
}

/// `frame` is at a loop header and has used up its count of back edges. Moves it to better code, if there is some.
pub(crate) fn on_loops(t: &mut Thread, frame: Frame) {
    let FrameKind::Unoptimized { method, bci, baseline, .. } = frame.kind else {
        unreachable!("optimized code counts nothing")
    };
    let (body, may_enter) = (method.body(), flags().on_stack_replacement);
    let sp = frame.fp.address() - layout::frame_size(body.code());
    if baseline.is_none() {
        match ensure_baseline(method).as_deref().filter(|_| may_enter).map(|blob| (blob.range.start, &blob.content)) {
            Some((start, Content::Baseline(code))) => {
                let entry = code.block_entry(bci).expect("baseline code has all its loop headers");
                // SAFETY: baseline code takes over an interpreted frame as it is.
                unsafe { t.transfer_to(start + entry as usize, [frame.fp.address(), sp], 0, (0, &[])) };
            }
            _ => method.countdown.store(i32::MAX, Relaxed),
        }
        return;
    }
    let Some(profile) = body.tiering().profile() else { return };
    profile.loops().restart(scaled(LOOP_PERIOD) as i32);
    let (calls, loops) = fresh_counts(method, profile);
    let wants_osr = may_enter && loops >= scaled(OSR_THRESHOLD);
    // A method that is worth replacing on the stack is worth having ready for its next call.
    if is_hot(calls, loops) || wants_osr && calls > 1 {
        queue::request(t, method, None, false);
    }
    // A frame that is about to end has no use for it: the loop has to go on after the method's own code is there.
    let is_pending = body.tiering().state.lock().requested.contains(&None) && calls >= scaled(MINIMUM_CALLS);
    if wants_osr && !is_pending {
        queue::request(t, method, Some(bci as u16), false);
    }
    let osr = body.tiering().state.lock().osr.iter().copied().find(|osr| osr.code.osr_bci == Some(bci as u16));
    if let Some(osr) = osr {
        // Later calls come here sooner.
        profile.loops().restart(scaled(LOOP_PERIOD).min(64) as i32);
        // SAFETY: the code was compiled for an unoptimized frame at this loop header.
        unsafe { t.transfer_to(osr.entry(), [frame.fp.address(), sp], 0, (0, &[])) };
    }
}
