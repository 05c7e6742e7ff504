//! What keeps a class loaded. A class lives while its mirror is reachable, and so does all that belongs to it.

use super::{Class, ClassRef, Dispatch, Loader, Method, Shape, Trait, known, linkers, selectors};
use crate::object::Obj;

impl Class {
    /// Whether it can ever be unloaded.
    #[inline]
    pub fn is_mortal(&self) -> bool {
        self.has(Trait::Mortal)
    }

    /// Whether [`visit_kept_by`] may find anything for an instance.
    #[inline(always)]
    pub fn may_keep_classes(&self) -> bool {
        self.traits & (Trait::Mortal as u32 | Trait::NamesClasses as u32) != 0
    }
}

/// Visits the classes that the optimizing compiler can learn of from a constant.
pub fn visit_named_by(object: Obj, mut visit: impl FnMut(ClassRef)) {
    let class = object.class();
    visit(class);
    if class.shape == Shape::Mirror {
        visit(object.mirrored_class());
    } else if class.has(Trait::NamesClasses)
        && known::MEMBER_NAME.is(class)
        && let Some(method) = linkers::member_method(object)
    {
        visit(method.class());
        if let Dispatch::Selector(selector) = Dispatch::decode(object.get(&known::MEMBER_NAME_VM_INDEX)) {
            visit(selectors::subject(selector));
        }
    }
}

/// Visits the objects, mostly mirrors, that `object` keeps alive otherwise than through its slots.
#[inline]
pub fn visit_kept_by(object: Obj, mut visit: impl FnMut(usize)) {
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
    } else if known::THROWABLE.includes(class) {
        let entries: &[u64] = object.get_ref(&known::THROWABLE_BACKTRACE).map_or(&[], Obj::elements);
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
pub struct Liveness(pub fn(usize) -> bool);

impl Liveness {
    pub fn has_object(self, address: usize) -> bool {
        self.0(address)
    }

    pub fn has_class(self, class: ClassRef) -> bool {
        !class.is_mortal() || self.has_object(class.mirror_address() as usize)
    }

    pub fn has_loader(self, loader: super::LoaderRef) -> bool {
        loader.address_of_object().is_none_or(self.0)
    }
}
