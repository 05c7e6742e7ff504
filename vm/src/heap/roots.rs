//! Where references into the heap are held outside it. The collector knows the rest of the VM only through this.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

pub(super) use crate::classes::unloading::{Unloading, visit_kept_by};
use crate::code::optimized;
use crate::object::strings;
use crate::probes;
use crate::threads::safepoint::World;
use crate::threads::{Table, Thread, visit_globals};

/// Which references a collection cares about. With `Young`, roots known to be old may be skipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Young,
    Everything,
}

/// Visits each non-null reference in a stopped thread's frames and handles, once.
pub(crate) fn visit_thread(thread: &mut Thread, visit: &mut dyn FnMut(&mut usize)) {
    thread.visit_roots(visit);
    crate::frames::visit_roots(thread, visit);
}

/// Visits the strong global handles.
pub(crate) fn visit_strong(visit: &mut dyn FnMut(&mut usize)) {
    visit_globals(Table::Strong, visit);
}

/// Visits what loaders, modules and compiled code hold. These are roots unless the collection unloads classes.
pub(crate) fn visit_owned(scope: Scope, visit: &mut dyn FnMut(&mut usize)) {
    visit_globals(Table::Owned, visit);
    optimized::visit_constants(scope, visit);
}

/// Updates weak handles, interned strings and the tools' tables. `survivor` gives an object's new address, or
/// `None` if it died.
pub(crate) fn sweep_weak(scope: Scope, survivor: &mut dyn FnMut(usize) -> Option<usize>) {
    visit_globals(Table::Weak, &mut |slot| *slot = survivor(*slot).unwrap_or(0));
    strings::sweep_interned(scope, survivor);
    if probes::has_tools() {
        let start = Instant::now();
        probes::tools().iter().for_each(|tool| tool.sweep(scope, survivor));
        *TIME_IN_TOOLS.lock() = start.elapsed();
    }
}

static TIME_IN_TOOLS: Mutex<Duration> = Mutex::new(Duration::ZERO);

/// How much of the last pause the tools took. That grows with the dead objects, so a larger eden would not lower it.
pub(super) fn time_in_tools() -> Duration {
    *TIME_IN_TOOLS.lock()
}

/// Tells the tools, while the world is still stopped.
pub(crate) fn collected(world: &mut World, scope: Scope) {
    if probes::has_tools() {
        // Objects have moved.
        world.threads().for_each(|thread| thread.forget_repeats());
    }
    let collection = || probes::Collection { scope, has_pending_references: super::references::has_pending() };
    probes::tools().iter().filter(|_| probes::have_started()).for_each(|tool| tool.collected(world, collection()));
}
