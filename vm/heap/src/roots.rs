//! Where references into the heap are held outside it. The collector knows the rest of the VM only through this.

use std::time::Duration;

use derny_model::classes::ClassRef;
use derny_model::classes::liveness::Liveness;

/// Which references a collection cares about. With `Young`, roots known to be old may be skipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Young,
    Everything,
}

/// The stopped world, as the collector sees it. A `visit` is shown each non-null reference once, and may change it.
///
/// # Safety
/// While the value exists, no other thread touches the heap. Its functions leave out no reference that will be used
/// again, and every [`crate::Tlab`] has been given up before a collection starts.
pub unsafe trait Roots {
    /// Visits what threads and strong handles hold.
    fn visit_strong(&mut self, visit: &mut dyn FnMut(&mut usize));

    /// Visits what loaders, modules and compiled code hold. These are roots unless the collection unloads classes.
    fn visit_owned(&mut self, scope: Scope, visit: &mut dyn FnMut(&mut usize));

    /// Updates what keeps no object alive. `survivor` gives an object's new address, or `None` if it died.
    fn sweep_weak(&mut self, scope: Scope, survivor: &mut dyn FnMut(usize) -> Option<usize>);

    /// Says whether this full collection may unload classes. If so, `keep` is shown what running code needs.
    fn begin_unloading(&mut self, _keep: &mut dyn FnMut(usize)) -> bool {
        false
    }

    /// Frees the dead among `classes`, which are all that have a mirror.
    ///
    /// # Safety
    /// [`Self::begin_unloading`] has agreed, and `liveness` has all that is reachable from what it and
    /// [`Self::visit_strong`] gave, and from the mirrors of the classes that cannot be unloaded.
    unsafe fn finish_unloading(&mut self, _classes: Vec<ClassRef>, _liveness: Liveness) {}

    /// How much of this pause tools have taken. That grows with the dead objects, so a larger eden would not lower it.
    fn time_in_tools(&self) -> Duration {
        Duration::ZERO
    }

    /// A collection has ended.
    fn collected(&mut self, _scope: Scope) {}
}
