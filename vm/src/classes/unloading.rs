//! Unloading, which a full collection does between marking and compacting. A class lives while its mirror is reachable.
//!
//! Whatever holds the address of a *mortal* class, or of one of its members, is of one of four sorts:
//! - It keeps the mirror reachable: see `visit_kept_by` and `Unloading::visit_roots`. A class's resolved entries
//!   and baseline code name only what its loader, its supertypes or its constants keep.
//! - It is a cache, and forgets the class in `Unloading::finish`.
//! - It is Rust code that may collect. That needs a frame or a handle which keeps the class, or a [`Postponement`].
//! - It is a tool, or a probe, and is left with the class's [`super::remains`].

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use super::{Class, ClassRef, Dispatch, Loader, Method, Shape, Trait, constraints, dynamic, known, selectors, storage};
use crate::memory::metadata;
use crate::object::Obj;
use crate::options::flags;
use crate::runtime::errors::{OUT_OF_MEMORY, Result};
use crate::threads::Thread;
use crate::threads::safepoint::World;
use crate::{frames, heap, probes, tiering};

crate::known_members! {
    THROWABLE = "java/lang/Throwable" {
        // A `long[]` with the address of a method in the high half of each element.
        field BACKTRACE = "backtrace" "Ljava/lang/Object;";
    }
}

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

/// Collects if the classes that may have died take too much memory. Fails if there is no room for another class.
pub(super) fn make_room(t: &mut Thread, is_mortal: bool, file_size: usize) -> Result<()> {
    if is_mortal && flags().class_unloading {
        // Tying this to the heap's size bounds the share of time that these collections take.
        let allowance = LEAST_ALLOWANCE.max(SURVIVING_WEIGHT.load(Relaxed)).max(heap::statistics().old.used / 8);
        if NEW_WEIGHT.fetch_add(weight(file_size), Relaxed) > allowance && NEW_WEIGHT.swap(0, Relaxed) > allowance {
            heap::collect_for_classes(t, false);
        }
    }
    let is_full = || metadata::is_nearly_full() || heap::pinned::is_nearly_full();
    // The error's own classes come out of the reserve.
    if is_full() && t.throw_depth == 0 {
        heap::collect_for_classes(t, true);
        if is_full() {
            crate::emergencies::memory_ran_out(t, "Metaspace");
            return OUT_OF_MEMORY.throw(t, "Metaspace");
        }
    }
    Ok(())
}

impl Class {
    /// Whether it can ever be unloaded.
    #[inline]
    pub fn is_mortal(&self) -> bool {
        self.has(Trait::Mortal)
    }

    /// Whether [`visit_kept_by`] may find anything for an instance.
    #[inline(always)]
    pub(crate) fn may_keep_classes(&self) -> bool {
        self.traits & (Trait::Mortal as u32 | Trait::NamesClasses as u32) != 0
    }
}

/// Visits the classes that the optimizing compiler can learn of from a constant.
pub(crate) fn visit_named_by(object: Obj, mut visit: impl FnMut(ClassRef)) {
    let class = object.class();
    visit(class);
    if class.shape == Shape::Mirror {
        visit(object.mirrored_class());
    } else if class.has(Trait::NamesClasses)
        && known::MEMBER_NAME.is(class)
        && let Some(method) = dynamic::member_method(object)
    {
        visit(method.class());
        if let Dispatch::Selector(selector) = Dispatch::decode(object.get(known::MEMBER_NAME_VM_INDEX.offset())) {
            visit(selectors::subject(selector));
        }
    }
}

/// Visits the objects, mostly mirrors, that `object` keeps alive otherwise than through its slots.
#[inline]
pub(crate) fn visit_kept_by(object: Obj, mut visit: impl FnMut(usize)) {
    let class = object.class();
    if !class.has(Trait::NamesClasses) {
        return visit(class.mirror_address() as usize);
    }
    let mut keep = |class: ClassRef| {
        if class.is_mortal() {
            visit(class.mirror_address() as usize);
        }
    };
    visit_named_by(object, &mut keep);
    if class.shape == Shape::Mirror {
        let class = object.mirrored_class();
        let relatives = [class.superclass, class.component, class.existing_array(), class.nest_host.get().copied()];
        relatives.into_iter().flatten().chain(class.interfaces.iter().copied()).for_each(keep);
        class.loader.address_of_object().into_iter().for_each(visit);
    } else if THROWABLE.includes(class) {
        let entries: &[u64] = object.get_ref(BACKTRACE.offset()).map_or(&[], Obj::elements);
        // SAFETY: reflection does not show the field, so it holds what the VM stored, which this function keeps alive.
        entries.iter().for_each(|entry| keep(unsafe { Method::at((entry >> 32) as u32) }.class()));
    } else if known::CLASS_LOADER.includes(class)
        && let Some(loader) = Loader::existing(object)
    {
        loader.visit_classes(keep);
        loader.visit_objects(&mut visit);
    }
}

/// What a complete marking has found.
#[derive(Clone, Copy)]
pub(crate) struct Liveness(fn(usize) -> bool);

impl Liveness {
    pub fn has_object(self, address: usize) -> bool {
        self.0(address)
    }

    pub fn has_class(self, class: &Class) -> bool {
        !class.is_mortal() || self.has_object(class.mirror_address() as usize)
    }

    pub fn has_loader(self, loader: &Loader) -> bool {
        loader.address_of_object().is_none_or(self.0)
    }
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
        for frame in world.threads().flat_map(|thread| frames::frames(thread)) {
            match frame.optimized_code() {
                Some(installed) => installed.code.needs().for_each(&mut *visit),
                None => frame.method().into_iter().for_each(|method| visit(method.class().mirror_address() as usize)),
            }
        }
        let shown = tiering::shown_methods().into_iter().map(Method::class);
        self.compilers.classes_in_use().chain(shown).for_each(|class| visit(class.mirror_address() as usize));
    }

    /// Frees the dead among `classes`, which are all that have a mirror, with their loaders and code.
    ///
    /// # Safety
    /// `is_marked` holds for all that is reachable, through [`visit_kept_by`] too, from the collector's roots, those of
    /// [`Self::visit_roots`] and the mirrors of the classes that are not mortal.
    pub unsafe fn finish(mut self, classes: Vec<ClassRef>, is_marked: fn(usize) -> bool) {
        let liveness = Liveness(is_marked);
        let (live, dead): (Vec<ClassRef>, Vec<ClassRef>) = classes.iter().partition(|class| liveness.has_class(class));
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
                probes::free_dead_copies(liveness);
            }
            selectors::forget_dead(&live, liveness);
            storage::forget_dead(liveness).into_iter().filter(|class| !class.is_array()).for_each(report);
        }
        let dead_loaders = Loader::take_dead(liveness);
        if !dead_loaders.is_empty() {
            constraints::forget_dead(liveness);
            Loader::all().into_iter().for_each(|loader| loader.forget_dead_audiences(liveness));
        }
        // SAFETY: nothing live refers to them, and every cache has forgotten them.
        unsafe {
            match probes::has_tools() {
                true => dead.into_iter().for_each(|class| Class::reduce_to_remains(class)),
                false => dead.into_iter().for_each(|class| Class::free(class.address())),
            }
            dead_loaders.into_iter().for_each(|loader| Loader::free(loader));
        }
    }
}

fn report(class: ClassRef) {
    UNLOADED.fetch_add(1, Relaxed);
    crate::log::write(
        crate::log::Topic::ClassUnload,
        format_args!("unloading class {class} {:#018x}", class.address()),
    );
}
