//! Where references into the heap are held outside it. The collector knows the rest of the VM only through this.

use crate::code::optimized;
use crate::object::strings;
use crate::threads::{Strength, Thread, visit_globals};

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

/// Visits the strong global handles and the constants in compiled code. Objects in the pinned space are roots too.
pub(crate) fn visit_strong(scope: Scope, visit: &mut dyn FnMut(&mut usize)) {
    visit_globals(Strength::Strong, visit);
    optimized::visit_constants(scope, visit);
}

/// Updates weak handles and interned strings. `survivor` gives an object's new address, or `None` if it died.
pub(crate) fn sweep_weak(scope: Scope, survivor: &mut dyn FnMut(usize) -> Option<usize>) {
    visit_globals(Strength::Weak, &mut |slot| *slot = survivor(*slot).unwrap_or(0));
    strings::sweep_interned(scope, survivor);
}
