//! The first half of a full collection: records in the live map every object that can be reached.

use derny_model::classes::Shape;
use derny_model::classes::liveness::{Liveness, visit_kept_by};
use derny_model::object::{Obj, layout};

use crate::references::{Collector, Discovery, SoftPolicy};
use crate::roots::{Roots, Scope};
use crate::slots::{ANYWHERE, Slot, object_at};
use crate::tracing::{Task, Tracer, Work};
use crate::{collection, live_map, pinned, references, slots, tracing};

/// Its single tasks are objects that may not have been marked yet.
pub struct Marker {
    tasks: Vec<Task>,
    shift: u32,
    discovery: Discovery,
}

impl Marker {
    fn new(discovery: Discovery) -> Self {
        Self { tasks: Vec::new(), shift: layout::reference_shift(), discovery }
    }

    #[inline(always)]
    fn push(&mut self, address: usize) {
        if address != 0 {
            slots::prefetch(address);
            self.tasks.push(Task::single(address));
        }
    }

    #[inline(always)]
    fn push_target(&mut self, slot: Slot) {
        self.push((slot.load() as usize) << self.shift);
    }

    #[inline(always)]
    fn mark<const SHARED: bool>(&mut self, address: usize) {
        if live_map::is_live(address) {
            return;
        }
        // SAFETY: the address came from a root or a slot, and nothing moves while marking.
        let object = unsafe { object_at(address) };
        if !live_map::mark::<SHARED>(address, object.size()) {
            return;
        }
        if object.class().may_keep_classes() {
            self.push_classes(object);
        }
        match object.class().shape {
            Shape::ReferenceArray => {
                let first = Task::split_elements(slots::elements(object), &mut self.tasks);
                // SAFETY: these are elements of the array.
                unsafe { slots::for_each_in(first, |slot| self.push_target(slot)) };
            }
            Shape::Reference(kind) => {
                let referent = slots::referent(object).target();
                if self.survivor(referent).is_none() && !self.discovery.discover(object, kind) {
                    self.push(referent);
                }
            }
            Shape::Mirror => return self.push_mirror_slots(object),
            Shape::Instance | Shape::PrimitiveArray => {}
        }
        slots::for_each_field(object, |slot| self.push_target(slot));
    }

    #[inline(never)]
    fn push_mirror_slots(&mut self, mirror: Obj) {
        slots::for_each_slot(mirror, ANYWHERE, |slot| self.push_target(slot));
    }

    #[inline(never)]
    fn push_classes(&mut self, object: Obj) {
        visit_kept_by(object, |address| {
            if !live_map::is_live(address) {
                self.push(address);
            }
        });
    }
}

impl Tracer for Marker {
    #[inline(always)]
    fn tasks(&mut self) -> &mut Vec<Task> {
        &mut self.tasks
    }

    #[inline(always)]
    fn object_of(&self, object: usize) -> usize {
        object
    }

    #[inline(always)]
    fn perform<const SHARED: bool>(&mut self, work: Work) {
        match work {
            Work::Single(object) => self.mark::<SHARED>(object),
            // SAFETY: `mark` made the task from an array's elements.
            Work::Elements(elements) => unsafe { slots::for_each_in(elements, |slot| self.push_target(slot)) },
            Work::Cards(_) => unreachable!("marking does not use cards"),
        }
    }

    fn sibling(&self) -> Self {
        Self::new(self.discovery.sibling())
    }

    fn absorb(&mut self, sibling: Self) {
        self.discovery.absorb(sibling.discovery);
    }
}

impl Collector for Marker {
    fn discovery(&mut self) -> &mut Discovery {
        &mut self.discovery
    }

    fn survivor(&self, address: usize) -> Option<usize> {
        (address == 0 || live_map::is_live(address)).then_some(address)
    }

    fn keep_alive(&mut self, address: usize) -> usize {
        self.push(address);
        address
    }
}

/// Fills the live map, processes `java.lang.ref` references, and frees the classes and pinned objects that have died.
pub(crate) fn mark_heap(roots: &mut dyn Roots, soft_policy: Option<SoftPolicy>) {
    let mut marker = Marker::new(Discovery::new(soft_policy));
    let mut classes = Vec::new();
    pinned::for_each_object(|object| {
        classes.extend((object.class().shape == Shape::Mirror).then(|| object.mirrored_class()))
    });
    let unloads = roots.begin_unloading(&mut |address| marker.push(address));
    let lasting = classes.iter().filter(|class| !unloads || !class.is_mortal());
    lasting.for_each(|class| marker.push(class.mirror_address() as usize));
    if !unloads {
        roots.visit_owned(Scope::Everything, &mut |root| marker.push(*root));
    }
    collection::visit_unconditional_roots(roots, &mut |root| marker.push(*root));
    tracing::drain(&mut marker);
    references::process(&mut marker);
    if unloads {
        // SAFETY: marking is complete, and started from those roots.
        unsafe { roots.finish_unloading(classes, Liveness(live_map::is_live)) };
    }
    pinned::sweep();
}
