//! Every place outside the heap that refers into it.

use std::time::{Duration, Instant};

use derny_code::{frames, optimized};
use derny_heap::{Roots, Scope};
use derny_model::classes::ClassRef;
use derny_model::classes::liveness::Liveness;
use derny_model::handles::{Table, visit_globals};
use derny_threads::safepoint::World;

use super::unloading::Unloading;
use crate::collection::interned;
use crate::watcher::watcher;

pub(super) struct WorldRoots<'a, 'w> {
    world: &'a mut World<'w>,
    unloading: Option<Unloading>,
    time_in_tools: Duration,
}

impl<'a, 'w> WorldRoots<'a, 'w> {
    pub fn of(world: &'a mut World<'w>) -> Self {
        Self { world, unloading: None, time_in_tools: Duration::ZERO }
    }
}

// SAFETY: the world is stopped, these are all the places that hold an object's address, and `pause` takes the buffers.
unsafe impl Roots for WorldRoots<'_, '_> {
    fn visit_strong(&mut self, visit: &mut dyn FnMut(&mut usize)) {
        for thread in self.world.threads() {
            // SAFETY: here and below, the world is stopped, and the collector leaves objects where it finds them.
            unsafe {
                thread.visit_roots(visit);
                frames::visit_roots(thread, visit);
            }
        }
        // SAFETY: as above.
        unsafe { visit_globals(Table::Strong, visit) };
    }

    fn visit_owned(&mut self, scope: Scope, visit: &mut dyn FnMut(&mut usize)) {
        // SAFETY: as above.
        unsafe { visit_globals(Table::Owned, visit) };
        optimized::visit_constants(scope, visit);
    }

    fn sweep_weak(&mut self, scope: Scope, survivor: &mut dyn FnMut(usize) -> Option<usize>) {
        // SAFETY: as above.
        unsafe { visit_globals(Table::Weak, &mut |slot| *slot = survivor(*slot).unwrap_or(0)) };
        interned::sweep_interned(scope, survivor);
        if let Some(watcher) = watcher() {
            let start = Instant::now();
            watcher.sweep(scope, survivor);
            self.time_in_tools = start.elapsed();
        }
    }

    fn begin_unloading(&mut self, keep: &mut dyn FnMut(usize)) -> bool {
        self.unloading = Unloading::begin();
        self.unloading.as_ref().inspect(|unloading| unloading.visit_roots(self.world, keep)).is_some()
    }

    unsafe fn finish_unloading(&mut self, classes: Vec<ClassRef>, liveness: Liveness) {
        // SAFETY: the caller's promise.
        unsafe { self.unloading.take().expect("unloading has begun").finish(classes, liveness) };
    }

    fn time_in_tools(&self) -> Duration {
        self.time_in_tools
    }

    fn collected(&mut self, scope: Scope) {
        watcher().inspect(|watcher| watcher.collected(self.world, scope));
    }
}
