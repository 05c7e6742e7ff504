//! Mirrors: the `java.lang.Class` objects. They hold their class's statics and are pinned, so a static has an address
//! that generated code can name.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, Release};

use derny_classfile::{InnerClass, access};

use super::{Class, ClassRef, all_classes, known, modules};
use crate::heap;
use crate::object::layout;
use crate::runtime::errors::{Result, throw_out_of_memory};
use crate::threads::Thread;

static STATICS_OFFSET: AtomicUsize = AtomicUsize::new(0);

/// Where a mirror's statics begin.
#[inline]
pub fn statics_offset() -> usize {
    STATICS_OFFSET.load(Relaxed)
}

impl Class {
    /// The row of its `InnerClasses` attribute in which a nested class describes itself.
    pub fn own_inner_class_row(&self) -> Option<InnerClass> {
        let file = self.file()?;
        file.inner_classes().find(|row| file.pool.class_name(row.inner) == file.name())
    }

    /// The flags as the source declared them, which for a nested class differ from the class file's.
    pub fn modifiers(&self) -> u16 {
        const VISIBILITY: u16 = access::PUBLIC | access::PROTECTED | access::PRIVATE;
        *self.modifiers.get_or_init(|| match self.component {
            Some(component) => component.modifiers() & VISIBILITY | access::ABSTRACT | access::FINAL,
            None => self.own_inner_class_row().map_or(self.access, |row| row.access) & !access::SUPER,
        })
    }
}

pub(super) fn allocate(t: &mut Thread, class: ClassRef) -> Option<()> {
    let size = statics_offset() + class.statics_size as usize;
    let mirror = heap::allocate_pinned(t, known::CLASS.loaded()?, size, None, |mirror| {
        // SAFETY: both fields lie in the mirror. `Obj::set` would ask for the size, which this is about to store.
        unsafe {
            ((mirror.address() + known::CLASS_VM_SIZE.offset()) as *mut u32).write(size as u32);
            ((mirror.address() + known::CLASS_VM_CLASS.offset()) as *mut u32).write(class.address());
        }
    })?;
    mirror.set_field(t, known::CLASS_LOADER_FIELD.offset(), class.loader.object());
    mirror.set_field(
        t,
        known::CLASS_COMPONENT_TYPE.offset(),
        class.component.map(|component| component.mirror_handle(t)),
    );
    mirror.set_field(t, known::CLASS_MODULE.offset(), modules::module_object(t, class));
    if known::CLASS_MODIFIERS.exists() {
        mirror.get(t).set(known::CLASS_MODIFIERS.offset(), class.modifiers());
        mirror.get(t).set(known::CLASS_IS_PRIMITIVE.offset(), u8::from(class.is_primitive()));
    }
    let address = mirror.get(t).address();
    class.mirror_reference.store(layout::compress(address), Relaxed);
    class.mirror_address.store(address as u32, Release);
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
    STATICS_OFFSET.store(known::CLASS.get(t)?.instance_size as usize, Relaxed);
    all_classes().into_iter().try_for_each(|class| create(t, class).map(drop))
}
