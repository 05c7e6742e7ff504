//! JNI's critical regions, during which objects must not move.
//!
//! Entering and leaving write only to the thread itself. A collector counts the threads inside at its safepoint, and if
//! there are any, closes the entrance and waits for them to leave.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use crate::threads::Thread;
use crate::threads::parker::futex;
use crate::threads::safepoint::{World, stop_the_world};

/// Non-zero while a collection is waiting. It is set only at a safepoint.
static CLOSED: AtomicU32 = AtomicU32::new(0);
/// While the entrance is closed, the threads that are still inside.
static INSIDE: AtomicU32 = AtomicU32::new(0);

/// Holds off collections until the matching [`exit_critical`]. The call itself may let one happen.
#[inline]
pub fn enter_critical(t: &mut Thread) {
    while t.tlab.critical_depth == 0 && CLOSED.load(SeqCst) != 0 {
        t.while_stopped(|| futex::wait(&CLOSED, 1, None));
    }
    t.tlab.critical_depth += 1;
}

#[inline]
pub fn exit_critical(t: &mut Thread) {
    // Native code may release what it never acquired.
    let Some(depth) = t.tlab.critical_depth.checked_sub(1) else { return };
    t.tlab.critical_depth = depth;
    if depth == 0 && CLOSED.load(SeqCst) != 0 && INSIDE.fetch_sub(1, SeqCst) == 1 {
        futex::wake(&INSIDE, 1);
    }
}

/// Runs `operation` at a safepoint at which no thread is in a critical region. The caller is in none, and no other
/// thread is in this function.
pub(super) fn stop_the_world_outside<R>(t: &mut Thread, mut operation: impl FnMut(&mut World) -> R) -> R {
    loop {
        let result = stop_the_world(t, |world| {
            let inside = world.threads().filter(|thread| thread.tlab.critical_depth > 0).count() as u32;
            INSIDE.store(inside, SeqCst);
            if CLOSED.swap((inside > 0).into(), SeqCst) != 0 {
                futex::wake(&CLOSED, i32::MAX);
            }
            (inside == 0).then(|| operation(world))
        });
        if let Some(result) = result {
            return result;
        }
        t.while_stopped(|| {
            while let inside @ 1.. = INSIDE.load(SeqCst) {
                futex::wait(&INSIDE, inside, None);
            }
        });
    }
}
