//! Unloading, which a full collection does between marking and compacting. A class lives while its mirror is reachable.
//!
//! Whatever holds the address of a *mortal* class, or of one of its members, is of one of four sorts:
//! - It keeps the mirror reachable: see `visit_kept_by` and `Unloading::visit_roots`. A class's resolved entries
//!   and baseline code name only what its loader, its supertypes or its constants keep.
//! - It is a cache, and forgets the class in `Unloading::finish`.
//! - It is Rust code that may collect. That needs a frame or a handle which keeps the class, or a [`Postponement`].
//! - It is a tool, or a probe, and is left with the class's `classes::remains`.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use derny_base::log;
use derny_base::log::Topic;
use derny_base::memory::metadata;
use derny_base::options::flags;
use derny_code::frames;
use derny_code::observers::{self, Observer};
use derny_heap as heap;
use derny_heap::Cause;
use derny_model::classes::liveness::Liveness;
use derny_model::classes::{Class, ClassRef, Loader, constraints, selectors, storage};
use derny_threads::Thread;
use derny_threads::safepoint::World;

use crate::collection::collect_all;
use crate::tiering;
use crate::watcher::watcher;

/// Mortal classes of this weight in bytes can be defined before they cause a collection.
const LEAST_ALLOWANCE: usize = 16 << 20;

static POSTPONEMENTS: AtomicUsize = AtomicUsize::new(0);
static UNLOADED: AtomicU64 = AtomicU64::new(0);
/// The weight of the mortal classes defined since the last unloading, and of those that survived it.
static NEW_WEIGHT: AtomicUsize = AtomicUsize::new(0);
static SURVIVING_WEIGHT: AtomicUsize = AtomicUsize::new(0);

/// While one exists, no class is unloaded. It is for code that looks at other threads' frames, or at all classes.
pub struct Postponement(());

pub fn postpone() -> Postponement {
    POSTPONEMENTS.fetch_add(1, Relaxed);
    Postponement(())
}

impl Drop for Postponement {
    fn drop(&mut self) {
        POSTPONEMENTS.fetch_sub(1, Relaxed);
    }
}

/// How many classes have been unloaded, arrays aside.
pub fn count() -> u64 {
    UNLOADED.load(Relaxed)
}

/// An estimate of the memory outside the heap that a class takes once it has run.
fn weight(file_size: usize) -> usize {
    2048 + 4 * file_size
}

/// Collects if the classes that may have died take too much memory. Says whether there is room for another class.
pub(crate) fn make_room(t: &mut Thread, is_mortal: bool, file_size: usize) -> bool {
    if is_mortal && flags().class_unloading {
        // Tying this to the heap's size bounds the share of time that these collections take.
        let allowance = LEAST_ALLOWANCE.max(SURVIVING_WEIGHT.load(Relaxed)).max(heap::statistics().old.used / 8);
        if NEW_WEIGHT.fetch_add(weight(file_size), Relaxed) > allowance && NEW_WEIGHT.swap(0, Relaxed) > allowance {
            collect_all(t, Cause::Metadata);
        }
    }
    let is_full = || metadata::is_nearly_full() || heap::pinned::is_nearly_full();
    // The error's own classes come out of the reserve.
    if !is_full() || t.context.throw_depth > 0 {
        return true;
    }
    collect_all(t, Cause::LastResort);
    !is_full()
}

/// One full collection's unloading. The world is stopped while it exists.
pub(crate) struct Unloading {
    compilers: tiering::HeldCompilers,
}

impl Unloading {
    /// `None` if no class may be unloaded now.
    pub fn begin() -> Option<Self> {
        (flags().class_unloading && POSTPONEMENTS.load(Relaxed) == 0)
            .then(|| Self { compilers: tiering::hold_compilers() })
    }

    /// Visits what running code and running compilations need.
    pub fn visit_roots(&self, world: &mut World, visit: &mut dyn FnMut(usize)) {
        for frame in world.threads().flat_map(|thread| frames::frames_on_stack(thread)) {
            match frame.optimized_code() {
                Some(installed) => installed.code.needs().for_each(&mut *visit),
                None => frame.method().into_iter().for_each(|method| visit(method.class().mirror_address() as usize)),
            }
        }
        let shown = tiering::shown_methods().into_iter().map(|member| member.class());
        self.compilers.classes_in_use().chain(shown).for_each(|class| visit(class.mirror_address() as usize));
    }

    /// Frees the dead among `classes`, which are all that have a mirror, with their loaders and code.
    ///
    /// # Safety
    /// `liveness` has all that is reachable, through `visit_kept_by` too, from the collector's roots, those of
    /// [`Self::visit_roots`] and the mirrors of the classes that are not mortal.
    pub unsafe fn finish(mut self, classes: Vec<ClassRef>, liveness: Liveness) {
        let (live, dead): (Vec<ClassRef>, Vec<ClassRef>) =
            classes.iter().partition(|&&class| liveness.has_class(class));
        let files = live.iter().filter(|class| class.is_mortal());
        SURVIVING_WEIGHT.store(files.map(|class| weight(class.file_size as usize)).sum(), Relaxed);
        NEW_WEIGHT.store(0, Relaxed);

        // SAFETY: the world is stopped, and all that a frame's code needs is live.
        unsafe { tiering::free_dead_optimized_code(liveness) };
        if !dead.is_empty() {
            self.compilers.forget_dead(liveness);
            // SAFETY: as above; the optimized code that called this code has gone.
            unsafe {
                tiering::forget_dead_methods(liveness);
                watcher().inspect(|watcher| watcher.classes_died(liveness));
            }
            frames::shapes::forget_all();
            selectors::forget_dead(&live, liveness);
            storage::forget_dead(liveness).into_iter().filter(|class| !class.is_array()).for_each(report);
            observers::all().for_each(Observer::freeing_classes);
        }
        let dead_loaders = Loader::take_dead(liveness);
        if !dead_loaders.is_empty() {
            constraints::forget_dead(liveness);
            Loader::all().into_iter().for_each(|loader| loader.forget_dead_audiences(liveness));
        }
        // SAFETY: nothing live refers to them, and every cache has forgotten them.
        unsafe {
            for class in dead {
                match watcher() {
                    Some(watcher) => Class::reduce_to_remains(class, |body| watcher.method_died(body)),
                    None => Class::free(class.address()),
                }
            }
            dead_loaders.into_iter().for_each(|loader| Loader::free(loader));
        }
    }
}

fn report(class: ClassRef) {
    UNLOADED.fetch_add(1, Relaxed);
    log::write(Topic::ClassUnload, format_args!("unloading class {class} {:#018x}", class.address()));
}
