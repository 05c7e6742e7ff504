//! Mirrors: the `java.lang.Class` objects. They hold their class's statics and are pinned, so a static has an address
//! that generated code can name.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, Release};

use derny_classfile::{InnerClass, access};

use super::{Class, ClassRef};
use crate::classes::Shape;
use crate::object::{Obj, layout};

static STATICS_OFFSET: AtomicUsize = AtomicUsize::new(0);

/// Where a mirror's statics begin.
#[inline]
pub fn statics_offset() -> usize {
    STATICS_OFFSET.load(Relaxed)
}

/// Call it with `java.lang.Class`, before any mirror is made.
pub fn place_statics_after(class_class: ClassRef) {
    STATICS_OFFSET.store(class_class.instance_size as usize, Relaxed);
}

impl Class {
    /// The size of its mirror, which holds its statics.
    pub fn mirror_size(&self) -> usize {
        statics_offset() + self.statics_size as usize
    }

    pub fn set_mirror(&self, mirror: Obj) {
        assert!(mirror.class().shape == Shape::Mirror && *mirror.mirrored_class() == *self);
        self.mirror_reference.store(layout::compress(mirror.address()), Relaxed);
        self.mirror_address.store(mirror.address() as u32, Release);
    }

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
