//! The life of optimized code: installed, retired when a guess fails, invalidated when an assumption does, and freed.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use derny_base::options;
use derny_code::frames::redirect_frames;
use derny_code::observers::Compilation;
use derny_code::optimized::{Compiled, DirectCall, Installed, Reason, Request, Scope, Version};
use derny_code::{cache, frames, observers, optimized};
use derny_model::classes;
use derny_model::classes::{ClassRef, liveness};
use derny_threads::Thread;
use derny_threads::safepoint::{World, stop_the_world};
use hashbrown::HashSet;

use super::state::Caller;
use super::{BUSY_THRESHOLD, CALL_THRESHOLD, Refusal, Tiered, compile_baseline, is_eager, log, queue, refinement};
use crate::tiering::dependencies::Holds;
use crate::{interpreter, watcher};

/// A method whose optimized code has been thrown away this often stays in baseline code.
const MOST_RETIREMENTS: u32 = 60;
/// Retired code is looked at once there is this much of it.
const SWEEP_THRESHOLD: usize = 2 << 20;

static RETIRED_BYTES: AtomicUsize = AtomicUsize::new(0);
static GENERATION: AtomicUsize = AtomicUsize::new(0);

/// A compilation during which this changes gives no code.
pub(super) fn generation() -> usize {
    GENERATION.load(Acquire)
}

fn size_of_code(installed: Installed) -> usize {
    cache::find(installed.start).map_or(0, |blob| blob.range.len())
}

fn caller(installed: Installed, call: &DirectCall) -> Caller {
    Caller {
        displacement: installed.start + call.offset as usize,
        trampoline: installed.start + call.trampoline as usize,
    }
}

/// The mortal classes that this thread's compilation started from: its method's, those in the profiles that it read,
/// and those that its constants name. It can have reached others only by steps that keep them alive.
fn classes_seen(t: &Thread, compiled: &Compiled) -> Box<[ClassRef]> {
    let mut classes = queue::classes_in_use();
    compiled
        .seen_objects
        .iter()
        .for_each(|object| liveness::visit_named_by(object.get(t), |class| classes.push(class)));
    classes.retain(|class| class.is_mortal());
    classes.sort_unstable_by_key(|class| class.address());
    classes.dedup();
    classes.into()
}

/// Installs what the compiler made, or notes that it refused. The thread does not stop in between, so whoever breaks a
/// dependency after it was checked here finds the code installed.
pub(super) fn finish(t: &Thread, request: Request, started_in: usize, mut result: Result<Compiled, Refusal>) {
    let noted =
        result.as_mut().ok().map(|compiled| (compiled.code.bytes.len(), std::mem::take(&mut compiled.code.notes)));
    let Request { id, method, osr_bci, .. } = request;
    let installed = result.and_then(|compiled| {
        if started_in != generation()
            || watcher::has_replaced(method)
            || !compiled.dependencies.iter().all(|dependency| dependency.register(t))
        {
            return Ok(None);
        }
        let classes = classes_seen(t, &compiled);
        optimized::install(t, id, method, osr_bci, compiled, classes)
            .map(Some)
            .ok_or_else(|| "the code cache is full".into())
    });
    if let Ok(Some(installed)) = installed {
        for call in &installed.code.tables.direct_calls {
            let mut callee = call.callee.body().tiering().state.lock();
            caller(installed, call).point_at(callee.compiled_entries().map(|entries| entries.1));
            callee.callers.push(caller(installed, call));
        }
        if let (Some(blob), Some((length, notes))) = (cache::find(installed.start), noted) {
            observers::announce(
                &blob,
                length,
                &notes,
                Some(Compilation { request: installed.code.request(), level: 4 }),
            );
        }
    }
    let mut state = method.body().tiering().state.lock();
    state.requested.retain(|&requested| requested != osr_bci);
    match installed {
        Ok(Some(installed)) if osr_bci.is_some() => state.osr.push(installed),
        Ok(Some(installed)) => {
            let replaced = state.optimized.replace(installed);
            state.update_entries(method);
            state.refinement.note_installed(installed.code.version);
            if installed.code.version == Version::First {
                state.optimized_size = Some(size_of_code(installed));
            }
            drop(state);
            if let Some(replaced) = replaced.filter(|&replaced| withdraw(replaced, "newer code replaces it")) {
                RETIRED_BYTES.fetch_add(size_of_code(replaced), Relaxed);
            }
        }
        Err(reason) if request.version != Version::First => {
            state.refinement.give_up();
            drop(state);
            log::refusal(request, 4, &reason);
            log::failure(request, 4, &reason);
        }
        Ok(None) => {
            state.refinement.is_due = false;
            log::compilation(request, 4, "   made not entrant: an assumption failed during compilation");
            log::failure(request, 4, "an assumption failed during compilation");
        }
        Err(reason) => {
            state.refused.push(osr_bci);
            drop(state);
            log::refusal(request, 4, &reason);
            log::failure(request, 4, &reason);
            if osr_bci.is_none() {
                compile_baseline(method, false);
            }
        }
    }
}

/// Keeps new calls out of the code, and says whether that is news. Frames that are in it go on.
pub(super) fn withdraw(installed: Installed, why: &str) -> bool {
    let (code, method) = (installed.code, installed.code.method);
    if code.is_retired.swap(true, Relaxed) {
        return false;
    }
    log::compilation(code.request(), 4, &format!("   made not entrant: {why}"));
    observers::notify(|observer| observer.invalidated(installed, why));
    let mut state = method.body().tiering().state.lock();
    state.osr.retain(|osr| osr.start != installed.start);
    state.optimized.take_if(|optimized| optimized.start == installed.start);
    state.update_entries(method);
    true
}

/// Withdraws code that made a wrong guess. The method gathers more of its profile before it is compiled again.
pub fn retire(installed: Installed, why: &str) {
    if !withdraw(installed, why) {
        return;
    }
    let (code, method) = (installed.code, installed.code.method);
    let request = code.request();
    RETIRED_BYTES.fetch_add(size_of_code(installed), Relaxed);
    let tiering = method.body().tiering();
    let mut state = tiering.state.lock();
    state.retirements += 1;
    if state.retirements >= MOST_RETIREMENTS {
        state.refused.push(code.osr_bci);
        log::refusal(request, 4, "its code was thrown away too often");
    }
    if let Some(profile) = tiering.profile() {
        // Part of the way to the thresholds is granted, as the profile is mostly there.
        let granted = |threshold: u32| super::scaled(threshold) / 4 * 3;
        let calls = profile.calls().total().saturating_sub(granted(CALL_THRESHOLD));
        state.counts_at_retirement = (calls, profile.loops().total().saturating_sub(granted(BUSY_THRESHOLD)));
        if is_eager(method) {
            profile.calls().restart(0);
        }
    }
}

/// A guard has failed in `scope`. The next compilation does without the guess.
pub fn on_trap(installed: Installed, scope: &Scope, reason: Reason) {
    match reason {
        Reason::Context => refinement::record_failure(installed, scope),
        _ => _ = scope.method.body().tiering().record(scope.bci.into(), reason),
    }
    if !installed.code.is_retired.load(Relaxed) {
        retire(installed, &format!("{reason:?} in {} @ {}", scope.method, scope.bci));
    }
}

/// Frees the retired code that no frame holds.
fn sweep(world: &mut World) {
    let mut held = HashSet::new();
    for thread in world.threads() {
        held.extend(frames::frames_on_stack(thread).filter_map(|frame| Some(frame.optimized_code()?.start)));
    }
    let mut dead = optimized::all();
    dead.retain(|installed| installed.code.is_retired.load(Relaxed) && !held.contains(&installed.start));
    dead.retain(|installed| !installed.code.may_have_parked_frames());
    RETIRED_BYTES.store(0, Relaxed);
    // SAFETY: the world is stopped, and the lines above established the rest.
    unsafe { free(&dead) };
}

/// # Safety
/// The world is stopped, the code has been withdrawn, and no frame holds it.
pub(super) unsafe fn free(dead: &[Installed]) {
    let mut callees = HashSet::new();
    let mut calls = HashSet::new();
    for &installed in dead {
        for call in &installed.code.tables.direct_calls {
            callees.insert(call.callee);
            calls.insert(caller(installed, call).displacement);
        }
    }
    for callee in callees {
        callee.body().tiering().state.lock().callers.retain(|caller| !calls.contains(&caller.displacement));
    }
    // SAFETY: the caller's promise, and the direct calls have been unlinked.
    unsafe { optimized::free(dead, watcher::code_freed) };
}

pub(super) fn sweep_if_worthwhile(t: &mut Thread) {
    if RETIRED_BYTES.load(Relaxed) >= SWEEP_THRESHOLD.min(options::flags().code_cache_size / 8) {
        stop_the_world(t, sweep);
    }
}

/// Throws away all code whose dependencies no longer hold, and has its frames deoptimized.
pub fn invalidate_broken(t: &mut Thread) {
    invalidate_broken_among(t, optimized::all);
}

/// The same, where something has changed only about the classes and methods at these addresses.
pub(crate) fn invalidate_dependents(t: &mut Thread, subjects: Vec<u32>) {
    invalidate_broken_among(t, || optimized::dependents_of(subjects.into_iter()));
}

fn invalidate_broken_among(t: &mut Thread, suspects: impl FnOnce() -> Vec<Installed>) {
    stop_the_world(t, |world| {
        let t = world.current();
        let mut broken = suspects();
        broken.retain(|installed| !installed.code.dependencies.iter().all(|dependency| dependency.holds(t)));
        broken.iter().for_each(|&installed| retire(installed, "an assumption no longer holds"));
        broken.iter().for_each(|installed| installed.code.invalidate());
        for thread in world.threads().filter(|_| !broken.is_empty()) {
            redirect_frames(thread, |installed| broken.iter().any(|other| other.start == installed.start));
        }
    });
}

/// Sends every method back to the interpreter. Frames of baseline code go on as they are.
pub fn discard_all_code(world: &mut World) {
    for installed in optimized::all() {
        retire(installed, "the program starts");
        installed.code.invalidate();
    }
    world.threads().for_each(|thread| _ = redirect_frames(thread, |_| true));
    for method in classes::all_classes().into_iter().flat_map(|class| class.methods()) {
        let Some(mut state) = method.existing_body().map(|body| body.tiering().state.lock()) else { continue };
        if state.baseline.take().is_some() {
            state.update_entries(method);
            method.countdown.store(interpreter::FIRST_COUNTDOWN.load(Relaxed), Relaxed);
        }
    }
}

/// What is being compiled now will not be installed.
pub fn forget_running_compilations() {
    GENERATION.fetch_add(1, Release);
}
