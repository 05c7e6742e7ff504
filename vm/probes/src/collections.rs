//! When tools in Java hear of collections. No Java code can run while the world is stopped, so they catch up later, on
//! one of the program's threads.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use derny_code::frames::{self, FrameKind, calling_frame, java_frames};
use derny_threads::Thread;
use derny_threads::safepoint::World;

use crate::setup::{are_on, tools};

/// A hook may cause a collection by itself, and so would never be done.
const MOST_ROUNDS: usize = 16;

static GUARDS_ADDRESSES: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    /// The program is about to allocate, in its own code or in the class library's.
    Allocation { is_in_library: bool },
    /// A snippet wants an address.
    Address,
    /// The program has asked for a collection, or has ended.
    Request,
}

/// From now on, no snippet gets an address while a tool has yet to hear of a collection.
pub fn guard_addresses() {
    GUARDS_ADDRESSES.store(true, Relaxed);
}

/// If so, code that gives out an address has to test the thread's `knows_collections` afterwards.
pub fn are_addresses_guarded() -> bool {
    GUARDS_ADDRESSES.load(Relaxed)
}

pub(crate) fn note(world: &mut World) {
    world.threads().for_each(|thread| thread.context.probes.knows_collections.set(0));
}

fn catch_up(t: &mut Thread, occasion: Occasion) -> bool {
    let behind = tools().iter().filter(|tool| tool.is_behind());
    behind.filter(|tool| t.scope(|t| tool.catch_up(t, occasion))).count() > 0
}

/// The thread is about to give a snippet an address.
#[inline]
pub fn tell_before_address(t: &mut Thread) {
    for _ in 0..MOST_ROUNDS {
        if t.context.probes.knows_collections.replace(1) != 0 {
            return;
        }
        catch_up(t, Occasion::Address);
    }
}

pub fn tell_on_request(t: &mut Thread) {
    if are_on() {
        catch_up(t, Occasion::Request);
    }
}

pub(crate) fn tell_before_allocation(t: &mut Thread) {
    if !tools().iter().any(|tool| tool.is_behind()) || t.is_in_upcall() || t.context.throw_depth > 0 {
        return;
    }
    let is_optimized = match calling_frame(t).kind {
        // An inlined snippet allocates without making its thread silent.
        FrameKind::Optimized { installed, site } if installed.scopes(site).any(|it| it.progress.is_in_snippet) => {
            return;
        }
        kind => matches!(kind, FrameKind::Optimized { .. }),
    };
    let is_in_library = java_frames(t).next().is_none_or(|frame| frame.method.class().is_in_jdk());
    if catch_up(t, Occasion::Allocation { is_in_library }) && is_optimized {
        // The frame may hold fields of the tool's in registers, which the hooks have changed.
        let mut is_first = true;
        frames::redirect_frames(t, |_| std::mem::take(&mut is_first));
    }
}
