//! Value classes: objects without identity, which the VM may copy, take apart, and rebuild on the heap as a *buffer*.
//!
//! [`admission`] says which classes are values and [`identity`] what `==`, hashing and locking do with them. That is all
//! that a program can see. [`flat`] lays values out inside their holders. Passing them in registers is up to `derny-code`.

pub mod admission;
pub mod flat;
pub mod identity;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use derny_base::memory::VALUES_EXIST;
use derny_classfile::{Kind, access};

use crate::classes::{Class, ClassRef, FieldRef, Trait};

fn exist_byte() -> &'static AtomicBool {
    // SAFETY: the byte lies in the runtime's tables, which are mapped before any class is loaded.
    unsafe { AtomicBool::from_ptr(VALUES_EXIST as *mut bool) }
}

/// Whether a value class has been defined. Until then optimized code assumes that every object has identity.
#[inline]
pub fn exist() -> bool {
    exist_byte().load(SeqCst)
}

impl Class {
    /// Whether its instances are values. An abstract value class has none of its own.
    #[inline]
    pub fn is_value(&self) -> bool {
        self.has(Trait::Value) && !self.is(access::ABSTRACT)
    }

    /// What a value consists of: its stored fields in the order of their declaration, inherited ones first. A flat
    /// field counts as its null byte and then its own parts.
    pub fn parts(&self) -> &[FieldRef] {
        self.parts.get_or_init(|| {
            let declared = Vec::from_iter(self.to_ref().ancestry()).into_iter().rev().flat_map(|class| class.fields());
            let declared = declared.filter(|field| !field.is_static() && !field.is_injected());
            declared.flat_map(|field| field.storage()).collect()
        })
    }
}

impl ClassRef {
    /// Whether a value can be an instance of it.
    pub fn may_be_value(self) -> bool {
        self.has(Trait::Value) || self.is_interface() || admission::is_open_to_values(self)
    }
}

/// The value class that `user` knows by this field descriptor already.
pub fn loaded_class(user: ClassRef, descriptor: &str) -> Option<ClassRef> {
    (exist() && Kind::of(descriptor) == Kind::Reference)
        .then(|| user.loader.loaded_type(descriptor))?
        .filter(|class| class.is_value())
}

pub fn note_existence() {
    exist_byte().store(true, SeqCst);
}
