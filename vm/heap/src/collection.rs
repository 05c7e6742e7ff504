//! Deciding which collection to run, and running it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Instant;

use derny_base::activity::Activity;
use derny_base::options::flags;

use crate::allocation::{Blueprint, Placement, Room};
use crate::references::SoftPolicy;
use crate::roots::{Roots, Scope};
use crate::sizing::Sizing;
use crate::spaces::OLD;
use crate::statistics::Cause;
use crate::{compact, mark, references, scavenge, sizing, statistics, verify};

static EPOCH: AtomicUsize = AtomicUsize::new(0);
static EXHAUSTED: AtomicBool = AtomicBool::new(false);

/// The number of collections so far.
pub fn epoch() -> usize {
    EPOCH.load(Relaxed)
}

/// Whether the latest collection failed to make the room that was asked for.
pub fn is_exhausted() -> bool {
    EXHAUSTED.load(Relaxed)
}

/// Visits every strong root but the pinned objects.
pub(crate) fn visit_roots(roots: &mut dyn Roots, scope: Scope, visit: &mut dyn FnMut(&mut usize)) {
    visit_unconditional_roots(roots, visit);
    roots.visit_owned(scope, visit);
}

/// Visits the roots that do not depend on which classes live.
pub(crate) fn visit_unconditional_roots(roots: &mut dyn Roots, visit: &mut dyn FnMut(&mut usize)) {
    roots.visit_strong(visit);
    references::visit_pending(visit);
}

/// A safepoint at which objects may move.
struct Pause<'a> {
    roots: &'a mut dyn Roots,
    sizing: &'a mut Sizing,
    cause: Cause,
}

impl Pause<'_> {
    /// `None` if all references count as strong.
    fn soft_policy(&self) -> Option<SoftPolicy> {
        match self.cause {
            Cause::LastResort => Some(SoftPolicy::CLEAR_ALL),
            cause if references::waits_for_request() => (cause == Cause::Requested).then_some(SoftPolicy::CLEAR_NONE),
            _ => Some(SoftPolicy::least_recently_used(self.sizing.free_after_collection())),
        }
    }

    fn run(&mut self, scope: Scope, collect: impl FnOnce(&mut Self, Instant)) {
        if flags().verify_heap {
            verify::verify_heap(self.roots, "before");
        }
        let (before, start) = (statistics::usages(), Instant::now());
        collect(self, start);
        references::finish_collection();
        self.roots.collected(scope);
        EPOCH.fetch_add(1, Relaxed);
        EXHAUSTED.store(false, Relaxed);
        statistics::record(scope, self.cause, before, start.elapsed());
        if flags().verify_heap {
            verify::verify_heap(self.roots, "after");
        }
    }

    fn collect_nursery(&mut self) {
        self.run(Scope::Young, |pause, start| {
            let soft_policy = pause.soft_policy();
            let survival = scavenge::collect_nursery(pause.roots, pause.sizing.tenuring_age(), soft_policy);
            if !matches!(pause.cause, Cause::Stress | Cause::Tool) {
                pause.sizing.adapt_nursery(start.elapsed().saturating_sub(pause.roots.time_in_tools()), &survival);
            }
            pause.sizing.apply(0);
        });
    }

    /// Collects everything, and leaves room for an object of `size` if it can.
    fn collect_all(&mut self, size: usize) {
        self.run(Scope::Everything, |pause, start| {
            let (soft_policy, old_before) = (pause.soft_policy(), OLD.used());
            mark::mark_heap(pause.roots, soft_policy);
            compact::compact_heap(pause.roots);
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

fn pause<R>(roots: &mut dyn Roots, cause: Cause, body: impl FnOnce(&mut Pause) -> R) -> R {
    Activity::Collecting.run(|| sizing::with(|sizing| body(&mut Pause { roots, sizing, cause })))
}

/// Collects for an object that has found no room. The room is taken before other threads can.
pub fn make_room(roots: &mut dyn Roots, blueprint: Blueprint) -> Option<Room> {
    let start = pause(roots, Cause::Allocation, |pause| pause.make_room(blueprint.size()))?;
    Some(Room::stale(start, blueprint))
}

/// Runs the collection that would come next, although eden is not full.
pub fn collect_early(roots: &mut dyn Roots, cause: Cause) {
    // A collection empties eden, so in a full heap this one would keep the allocation from ever failing.
    if sizing::has_room_for(0) {
        pause(roots, cause, |pause| match pause.sizing.is_full_collection_due() {
            true => pause.collect_all(0),
            false => pause.collect_nursery(),
        });
    }
}

/// Collects everything. With [`Cause::Requested`] it also returns spare memory to the system.
pub fn collect_all(roots: &mut dyn Roots, cause: Cause) {
    pause(roots, cause, |pause| pause.collect_all(0));
}
