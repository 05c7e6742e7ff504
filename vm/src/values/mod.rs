//! Value classes: objects without identity, which the VM may copy, take apart, and rebuild on the heap as a *buffer*.
//!
//! `admission` says which classes are values and `identity` what `==`, hashing and locking do with them. That is all
//! that a program can see. `flat` stores values inside their holders, `convention` passes them in registers, `entries`
//! is the code between the forms of a call, and `buffering` the runtime's part of that.

pub(crate) mod admission;
pub(crate) mod buffering;
mod convention;
pub mod entries;
pub mod flat;
pub mod identity;
pub(crate) mod identity_exception;
pub mod null_arguments;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

pub use convention::{Convention, Parameter, Signature, null_free_arguments, result_locations};
use derny_classfile::{Kind, access};

use crate::classes::{Class, ClassRef, FieldRef, Trait};
use crate::runtime::errors::Result;
use crate::threads::Thread;

fn exist_byte() -> &'static AtomicBool {
    // SAFETY: the byte lies in the runtime's tables, which are mapped before any class is loaded.
    unsafe { AtomicBool::from_ptr(crate::memory::VALUES_EXIST as *mut bool) }
}

/// Whether a value class has been defined. Until then optimized code assumes that every object has identity.
#[inline]
pub fn exist() -> bool {
    exist_byte().load(SeqCst)
}

/// A value class has been built, and has no instances yet.
pub(crate) fn class_defined(t: &mut Thread) -> Result<()> {
    static HAS_INVALIDATED: AtomicBool = AtomicBool::new(false);
    flat::load_element_accessors(t)?;
    exist_byte().store(true, SeqCst);
    // A second definition must not overtake the first one's invalidation.
    if !HAS_INVALIDATED.load(SeqCst) {
        crate::tiering::invalidate_broken(t);
        HAS_INVALIDATED.store(true, SeqCst);
    }
    Ok(())
}

impl Class {
    /// Whether its instances are values. An abstract value class has none of its own.
    #[inline]
    pub fn is_value(&self) -> bool {
        self.has(Trait::Value) && !self.is(access::ABSTRACT)
    }

    /// Whether a value can be an instance of it.
    pub fn may_be_value(&'static self) -> bool {
        self.has(Trait::Value) || self.is_interface() || admission::is_open_to_values(self)
    }

    /// What a value consists of: its stored fields in the order of their declaration, inherited ones first. A flat
    /// field counts as its null byte and then its own parts.
    pub fn parts(&'static self) -> &'static [FieldRef] {
        self.parts.get_or_init(|| {
            let declared = Vec::from_iter(self.ancestry()).into_iter().rev().flat_map(|class| class.fields());
            let declared = declared.filter(|field| !field.is_static() && !field.is_injected());
            declared.flat_map(|field| field.storage()).collect()
        })
    }
}

/// The value class that `user` knows by this field descriptor already.
pub(crate) fn loaded_class(user: ClassRef, descriptor: &str) -> Option<ClassRef> {
    (exist() && Kind::of(descriptor) == Kind::Reference)
        .then(|| user.loader.loaded_type(descriptor))?
        .filter(|class| class.is_value())
}
