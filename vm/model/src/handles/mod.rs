//! References that survive a collection: slots that the collector knows and updates. A [`Thread`] has the local ones of
//! its thread, and a [`Global`] belongs to no thread.

mod area;
mod globals;
mod mutator;

use std::ptr::NonNull;

pub use globals::{Global, Strength, Table, visit_globals};
pub use mutator::{HandleMark, Mutator};

use crate::classes::ClassRef;
use crate::object::Obj;

/// Fills a slot that is not in use. It is odd, which no object's address is.
pub(super) const VACANT: usize = 1;

/// A non-null reference in a slot. A local one lasts until the native call, runtime call or scope that
/// made it ends. `Option<Handle>` has the layout of JNI's `jobject`.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Handle(pub(super) NonNull<usize>);

impl Handle {
    #[inline]
    pub fn get(self, t: &Mutator) -> Obj<'_> {
        self.get_weak(t).expect("only weak handles are cleared")
    }

    /// Like [`Self::get`], for a handle from native code, which may be a cleared weak one.
    #[inline]
    pub fn get_weak(self, _running: &Mutator) -> Option<Obj<'_>> {
        // SAFETY: the slot is a root, and the thread cannot stop while it is borrowed.
        unsafe { Obj::from_address(self.0.read_volatile() & !VACANT) }
    }

    pub fn class(self, t: &Mutator) -> ClassRef {
        self.get(t).class()
    }

    /// The class that this `java.lang.Class` stands for.
    pub fn mirrored_class(self, t: &Mutator) -> ClassRef {
        self.get(t).mirrored_class()
    }

    /// Reads a reference field into a new handle.
    pub fn field(self, t: &Mutator, offset: usize) -> Option<Handle> {
        self.get(t).get_ref(offset).map(|object| t.handle(object))
    }

    pub fn set_field(self, t: &Mutator, offset: usize, value: impl Into<Option<Handle>>) {
        self.get(t).set_ref(offset, value.into().map(|value| value.get(t)));
    }

    pub fn element(self, t: &Mutator, index: usize) -> Option<Handle> {
        self.get(t).element(index).map(|object| t.handle(object))
    }

    pub fn set_element(self, t: &Mutator, index: usize, value: impl Into<Option<Handle>>) {
        self.get(t).set_element(index, value.into().map(|value| value.get(t)));
    }
}
