//! Deciding which collection to run, and running it at a safepoint.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use parking_lot::{Mutex, MutexGuard};

use super::allocation::Placement;
use super::references::{self, SoftPolicy};
use super::roots::{self, Scope};
use super::sizing::{self, Sizing};
use super::spaces::OLD;
use super::statistics::{self, Cause};
use super::{compact, critical, mark, scavenge, verify};
use crate::options::flags;
use crate::threads::Thread;
use crate::threads::safepoint::World;

static EPOCH: AtomicUsize = AtomicUsize::new(0);
static EXHAUSTED: AtomicBool = AtomicBool::new(false);
/// The right to collect. Its holder stops the world, so threads wait for it only while stopped.
static TURN: Mutex<()> = Mutex::new(());

/// The number of collections so far.
pub(super) fn epoch() -> usize {
    EPOCH.load(Relaxed)
}

/// Whether the latest collection failed to make the room that was asked for.
pub(super) fn is_exhausted() -> bool {
    EXHAUSTED.load(Relaxed)
}

/// Visits every strong root but the pinned objects.
pub(super) fn visit_roots(world: &mut World, scope: Scope, visit: &mut dyn FnMut(&mut usize)) {
    visit_unconditional_roots(world, visit);
    roots::visit_owned(scope, visit);
}

/// Visits the roots that do not depend on which classes live.
pub(super) fn visit_unconditional_roots(world: &mut World, visit: &mut dyn FnMut(&mut usize)) {
    world.threads().for_each(|thread| roots::visit_thread(thread, visit));
    roots::visit_strong(visit);
    references::visit_pending(visit);
}

/// A safepoint at which objects may move.
struct Pause<'a, 'w> {
    world: &'a mut World<'w>,
    sizing: &'a mut Sizing,
    cause: Cause,
}

impl Pause<'_, '_> {
    fn soft_policy(&self) -> SoftPolicy {
        match self.cause {
            Cause::LastResort => SoftPolicy::CLEAR_ALL,
            _ => SoftPolicy::least_recently_used(self.sizing.free_after_collection()),
        }
    }

    fn run(&mut self, scope: Scope, collect: impl FnOnce(&mut Self, Instant)) {
        if flags().verify_heap {
            verify::verify_heap(self.world, "before");
        }
        let (before, start) = (statistics::usages(), Instant::now());
        collect(self, start);
        references::finish_collection();
        roots::collected(self.world, scope);
        EPOCH.fetch_add(1, Relaxed);
        EXHAUSTED.store(false, Relaxed);
        statistics::record(scope, self.cause, before, start.elapsed());
        if flags().verify_heap {
            verify::verify_heap(self.world, "after");
        }
    }

    fn collect_nursery(&mut self) {
        self.run(Scope::Young, |pause, start| {
            let soft_policy = pause.soft_policy();
            let survival = scavenge::collect_nursery(pause.world, pause.sizing.tenuring_age(), soft_policy);
            if !matches!(pause.cause, Cause::Stress | Cause::Tool) {
                pause.sizing.adapt_nursery(start.elapsed().saturating_sub(roots::time_in_tools()), &survival);
            }
            pause.sizing.apply(0);
        });
    }

    /// Collects everything, and leaves room for an object of `size` if it can.
    fn collect_all(&mut self, size: usize) {
        self.run(Scope::Everything, |pause, start| {
            let (soft_policy, old_before) = (pause.soft_policy(), OLD.used());
            mark::mark_heap(pause.world, soft_policy);
            compact::compact_heap(pause.world);
            let wanted = if sizing::has_room_for(size) { size } else { 0 };
            pause.sizing.adapt_old(start.elapsed(), old_before, wanted);
            if pause.cause == Cause::Requested {
                pause.sizing.shrink();
            }
            pause.sizing.apply(wanted);
        });
    }

    /// Tries ever more thorough collections until `size` bytes can be claimed.
    fn make_room(&mut self, size: usize) -> Option<usize> {
        let claim = || if sizing::has_room_for(size) { Placement::of(size).claim(size) } else { None };
        if Placement::of(size) == Placement::Eden && !self.sizing.is_full_collection_due() {
            self.collect_nursery();
            if let Some(start) = claim() {
                return Some(start);
            }
        }
        for cause in [Cause::Allocation, Cause::LastResort] {
            self.cause = cause;
            self.collect_all(size);
            if let Some(start) = claim() {
                return Some(start);
            }
        }
        EXHAUSTED.store(true, Relaxed);
        None
    }
}

fn wait_for_turn(t: &mut Thread) -> MutexGuard<'static, ()> {
    TURN.try_lock().unwrap_or_else(|| t.while_stopped(|| TURN.lock()))
}

fn pause<R>(t: &mut Thread, _turn: MutexGuard<()>, cause: Cause, mut body: impl FnMut(&mut Pause) -> R) -> R {
    critical::stop_the_world_outside(t, |world| {
        world.threads().for_each(Thread::give_up_buffer);
        sizing::with(|sizing| body(&mut Pause { world, sizing, cause }))
    })
}

pub(super) enum Outcome {
    /// The address of memory that is not yet zeroed.
    Claimed(usize),
    CollectedByAnother,
    OutOfMemory,
}

/// Collects for an allocation that failed at `failed_epoch`. The memory is claimed before other threads can take it.
pub(super) fn collect_and_claim(t: &mut Thread, size: usize, failed_epoch: usize) -> Outcome {
    let turn = wait_for_turn(t);
    if epoch() != failed_epoch {
        return Outcome::CollectedByAnother;
    }
    pause(t, turn, Cause::Allocation, |pause| pause.make_room(size)).map_or(Outcome::OutOfMemory, Outcome::Claimed)
}

/// `-XX:+ScavengeALot`.
pub(super) fn collect_for_stress(t: &mut Thread) {
    collect_early(t, Cause::Stress, || true);
}

/// `is_needed` is asked once other threads' collections have ended.
pub(crate) fn collect_for_tool(t: &mut Thread, is_needed: impl FnOnce() -> bool) {
    collect_early(t, Cause::Tool, is_needed);
}

fn collect_early(t: &mut Thread, cause: Cause, is_needed: impl FnOnce() -> bool) {
    if t.tlab.critical_depth == 0 {
        let turn = wait_for_turn(t);
        if !is_needed() {
            return;
        }
        pause(t, turn, cause, |pause| {
            // A collection empties eden, so in a full heap this one would keep the allocation from ever failing.
            if !sizing::has_room_for(0) {
                return;
            }
            if pause.sizing.is_full_collection_due() {
                pause.collect_all(0);
            } else {
                pause.collect_nursery();
            }
        });
    }
}

/// `System.gc`: collects everything and returns spare memory to the system. It does nothing in a critical region.
pub fn collect(t: &mut Thread) {
    collect_all_because(t, Cause::Requested);
}

/// Collects everything, so that classes are unloaded. It does nothing in a critical region.
pub(crate) fn collect_for_classes(t: &mut Thread, is_last_resort: bool) {
    collect_all_because(t, if is_last_resort { Cause::LastResort } else { Cause::Metadata });
}

fn collect_all_because(t: &mut Thread, cause: Cause) {
    if t.tlab.critical_depth == 0 {
        let turn = wait_for_turn(t);
        pause(t, turn, cause, |pause| pause.collect_all(0));
    }
}
