//! JNI's critical regions, during which objects must not move.
//!
//! Entering and leaving write only to the thread itself. A collector counts the threads inside at its safepoint, and if
//! there are any, closes the entrance and waits for them to leave.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};

use crate::safepoint::{World, stop_the_world};
use crate::thread::Thread;
use crate::waiting::{WaitReason, WaitSet};

/// True while a collection is waiting. It is set only at a safepoint.
static CLOSED: AtomicBool = AtomicBool::new(false);
/// While the entrance is closed, the threads that are still inside.
static INSIDE: AtomicU32 = AtomicU32::new(0);
static WAITING: WaitSet = WaitSet::new();

/// Holds off collections until the matching [`exit_critical`]. The call itself may let one happen.
#[inline]
pub fn enter_critical(t: &mut Thread) {
    if t.carrier.critical_depth == 0 && CLOSED.load(SeqCst) {
        WAITING.wait(t, WaitReason::CriticalRegion, || !CLOSED.load(SeqCst));
    }
    t.carrier.critical_depth += 1;
}

#[inline]
pub fn exit_critical(t: &mut Thread) {
    // Native code may release what it never acquired.
    let Some(depth) = t.carrier.critical_depth.checked_sub(1) else { return };
    t.carrier.critical_depth = depth;
    if depth == 0 && CLOSED.load(SeqCst) && INSIDE.fetch_sub(1, SeqCst) == 1 {
        WAITING.wake_all();
    }
}

/// Runs `operation` at a safepoint at which no thread is in a critical region. The caller is in none, and no other
/// thread is in this function.
pub fn stop_the_world_outside<R>(t: &mut Thread, mut operation: impl FnMut(&mut World) -> R) -> R {
    loop {
        let result = stop_the_world(t, |world| {
            let inside = world.threads().filter(|thread| thread.carrier.critical_depth > 0).count() as u32;
            INSIDE.store(inside, SeqCst);
            if CLOSED.swap(inside > 0, SeqCst) {
                WAITING.wake_all();
            }
            (inside == 0).then(|| operation(world))
        });
        if let Some(result) = result {
            return result;
        }
        WAITING.wait(t, WaitReason::CriticalRegion, || INSIDE.load(SeqCst) == 0);
    }
}
