//! The collector's side of the runtime: it stops the world, and shows the heap its roots.

pub(crate) mod interned;
mod roots;
pub mod unloading;

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use derny_base::options::flags;
use derny_code::frames::java_frames;
use derny_heap as heap;
use derny_heap::{Blueprint, Cause, Reserve, Room, Roots};
use derny_model::handles::Handle;
use derny_model::object::Obj;
use derny_threads::safepoint::World;
use derny_threads::{Thread, WaitReason, WaitSet, critical};
use parking_lot::{Mutex, MutexGuard};
use roots::WorldRoots;

/// The reference handler, while it has nothing to do.
static AWAITING_REFERENCES: WaitSet = WaitSet::new();
/// The right to collect. Its holder stops the world, so threads wait for it only while stopped.
pub static TURN: Mutex<()> = Mutex::new(());

fn wait_for_turn(t: &mut Thread) -> MutexGuard<'static, ()> {
    TURN.try_lock().unwrap_or_else(|| t.while_stopped(|| TURN.lock()))
}

/// A safepoint at which objects may move.
fn pause<R>(t: &mut Thread, _turn: MutexGuard<()>, mut body: impl FnMut(&mut dyn Roots) -> R) -> R {
    let result = critical::stop_the_world_outside(t, |world| {
        world.threads().for_each(Thread::give_up_buffer);
        body(&mut WorldRoots::of(world))
    });
    if heap::references::has_pending() {
        AWAITING_REFERENCES.wake_all();
    }
    result
}

/// How far the thread may exceed the heap's maximum now, if at all.
fn reserve_for(t: &Thread) -> Option<Reserve> {
    match t.context.throw_depth {
        0 => java_frames(t).any(|frame| frame.method.initializes_library()).then_some(Reserve::ForInitializers),
        _ => Some(Reserve::ForErrors),
    }
}

/// Room for an object, at the price of collections if need be.
#[cold]
fn make_room(t: &mut Thread, blueprint: Blueprint) -> Option<Room> {
    let overdraw = |t: &Thread| heap::overdraw(blueprint, reserve_for(t)?, t);
    loop {
        let epoch = heap::epoch();
        if let Some(room) = t.find_room(blueprint) {
            return Some(room);
        }
        if t.is_in_critical_region() {
            return heap::overdraw(blueprint, reserve_for(t).unwrap_or(Reserve::None), t);
        }
        // The collections that led to an `OutOfMemoryError` would not do better for the error itself.
        if let Some(room) = heap::is_exhausted().then(|| overdraw(t)).flatten() {
            return Some(room);
        }
        let turn = wait_for_turn(t);
        if heap::epoch() == epoch {
            return pause(t, turn, |roots| heap::make_room(roots, blueprint)).or_else(|| overdraw(t));
        }
    }
}

/// A zeroed object, or `None` if there is no room even without the soft references.
#[inline(always)]
pub(crate) fn allocate<'s>(t: &mut Thread<'s>, blueprint: Blueprint) -> Option<Handle<'s>> {
    static STRESSED_ALLOCATIONS: AtomicUsize = AtomicUsize::new(1);
    if flags().scavenge_a_lot && STRESSED_ALLOCATIONS.fetch_add(1, Relaxed).is_multiple_of(flags().stress_interval) {
        collect_early(t, Cause::Stress, || true);
    }
    match t.find_room(blueprint) {
        // SAFETY: the thread has not stopped since it took the room.
        Some(room) => Some(unsafe { t.make_object(room) }),
        // SAFETY: as above.
        None => make_room(t, blueprint).map(|room| unsafe { t.make_object(room) }),
    }
}

/// Runs the next collection now, if it `is_needed` once other threads' collections have ended. It does nothing in a
/// critical region.
pub fn collect_early(t: &mut Thread, cause: Cause, is_needed: impl FnOnce() -> bool) {
    if !t.is_in_critical_region() {
        let turn = wait_for_turn(t);
        if is_needed() {
            pause(t, turn, |roots| heap::collect_early(roots, cause));
        }
    }
}

/// Collects everything. It does nothing in a critical region.
pub fn collect_all(t: &mut Thread, cause: Cause) {
    if !t.is_in_critical_region() {
        let turn = wait_for_turn(t);
        pause(t, turn, |roots| heap::collect_all(roots, cause));
    }
}

/// Returns once the collector has cleared references that nobody has taken.
pub fn wait_for_pending(t: &mut Thread) {
    AWAITING_REFERENCES.wait(t, WaitReason::References, heap::references::has_pending);
}

/// Shows `visit` each movable object that is reachable, however weakly, once.
pub fn for_each_reachable(world: &mut World, visit: impl FnMut(Obj)) {
    heap::for_each_reachable(&mut WorldRoots::of(world), visit);
}

/// By all threads, those that have ended included.
pub fn allocated_bytes(world: &mut World) -> usize {
    heap::allocated_by_ended_threads() + world.threads().map(|thread| thread.allocated_bytes()).sum::<usize>()
}
