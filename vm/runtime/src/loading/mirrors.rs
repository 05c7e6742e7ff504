//! Giving each class its `java.lang.Class`.

use derny_heap as heap;
use derny_heap::Blueprint;
use derny_model::classes::mirror::{place_statics_after, statics_offset};
use derny_model::classes::{ClassRef, all_classes, known, modules};
use derny_threads::Thread;

use crate::errors::{Result, throw_out_of_memory};
use crate::prelude::*;

pub(super) fn allocate(t: &Thread, class: ClassRef) -> Option<()> {
    let mirror = t.handle(heap::allocate_pinned(t, Blueprint::mirror_of(class)?)?);
    mirror.set_field(t, &known::CLASS_LOADER_FIELD, class.loader.object());
    mirror.set_field(t, &known::CLASS_COMPONENT_TYPE, class.component.map(|component| component.mirror_handle(t)));
    mirror.set_field(t, &known::CLASS_MODULE, modules::module_object(t, class));
    if known::CLASS_MODIFIERS.exists() {
        mirror.get(t).set(&known::CLASS_MODIFIERS, class.modifiers());
        mirror.get(t).set(&known::CLASS_IS_PRIMITIVE, u8::from(class.is_primitive()));
    }
    class.set_mirror(mirror.get(t));
    Some(())
}

/// Gives the class its mirror, and says so, unless `java.lang.Class` itself is still being loaded.
pub(super) fn create(t: &mut Thread, class: ClassRef) -> Result<bool> {
    if statics_offset() == 0 {
        return Ok(false);
    }
    allocate(t, class).map(|()| true).ok_or_else(|| throw_out_of_memory(t))
}

pub(super) fn create_first_mirrors(t: &mut Thread) -> Result<()> {
    known::CLASS.get(t).map(place_statics_after)?;
    all_classes().into_iter().try_for_each(|class| create(t, class).map(drop))
}
