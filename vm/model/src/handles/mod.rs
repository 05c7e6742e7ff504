//! References that survive a collection: slots that the collector knows and updates. A `Thread` has the local ones of
//! its thread, and a [`Global`] belongs to no thread.

mod area;
mod globals;
mod mutator;

use std::marker::PhantomData;
use std::ptr::NonNull;

pub use globals::{Global, Strength, Table, visit_globals};
pub use mutator::{HandleMark, Mutator};

use crate::classes::ClassRef;
use crate::object::Obj;

/// Fills a slot that is not in use. It is odd, which no object's address is.
pub(super) const VACANT: usize = 1;

/// A non-null reference in a slot that lasts for `'s`: a local one's scope, or the borrow of a [`Global`].
/// `Option<Handle>` has the layout of JNI's `jobject`.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Handle<'s>(NonNull<usize>, PhantomData<&'s ()>);

impl Handle<'_> {
    /// # Safety
    /// The slot is a root for as long as the handle's lifetime says.
    #[inline]
    unsafe fn in_slot(slot: NonNull<usize>) -> Self {
        Self(slot, PhantomData)
    }

    #[inline]
    pub fn get<'t>(self, t: &'t Mutator) -> Obj<'t> {
        self.get_weak(t).expect("only weak handles are cleared")
    }

    /// Like [`Self::get`], for a handle from native code, which may be a cleared weak one.
    #[inline]
    pub fn get_weak<'t>(self, _running: &'t Mutator) -> Option<Obj<'t>> {
        // SAFETY: the slot is a root, and the thread cannot stop while it is borrowed.
        unsafe { Obj::from_address(self.0.read_volatile() & !VACANT) }
    }

    /// For handles that pass through C, where nothing tracks their scope.
    ///
    /// # Safety
    /// The result is used only while the slot lasts.
    #[inline]
    pub unsafe fn with_any_lifetime<'any>(self) -> Handle<'any> {
        Handle(self.0, PhantomData)
    }

    pub fn class(self, t: &Mutator) -> ClassRef {
        self.get(t).class()
    }

    /// The class that this `java.lang.Class` stands for.
    pub fn mirrored_class(self, t: &Mutator) -> ClassRef {
        self.get(t).mirrored_class()
    }

    pub fn element<'s>(self, t: &Mutator<'s>, index: usize) -> Option<Handle<'s>> {
        self.get(t).element(index).map(|object| t.handle(object))
    }

    pub fn set_element<'v>(self, t: &Mutator, index: usize, value: impl Into<Option<Handle<'v>>>) {
        self.get(t).set_element(index, value.into().map(|value| value.get(t)));
    }
}
