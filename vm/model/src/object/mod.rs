//! Java objects as Rust sees them.
//!
//! An [`Obj`] is a raw reference. It borrows the thread, and whatever can collect takes the thread mutably, so the
//! compiler refuses a raw reference that is held across a collection. A `Handle` crosses such calls.
//!
//! It owns the [`layout`] of objects and the typed accesses to them.

pub mod arrays;
mod fields;
pub mod layout;
mod raw;
pub mod strings;
pub mod value;
pub mod watch_bits;

use std::marker::PhantomData;
use std::num::NonZeroUsize;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

pub use fields::NamesField;
use layout::{CLASS_OFFSET, HASH_SHIFT};
pub use value::Value;

use crate::classes::{Class, ClassRef, Shape, known};
use crate::handles::Mutator;
use crate::values::identity;

/// A Java primitive as it lies in the heap.
pub trait Scalar: Copy + 'static {}
impl Scalar for u8 {}
impl Scalar for i8 {}
impl Scalar for u16 {}
impl Scalar for i16 {}
impl Scalar for u32 {}
impl Scalar for i32 {}
impl Scalar for u64 {}
impl Scalar for i64 {}
impl Scalar for f32 {}
impl Scalar for f64 {}

/// A non-null reference that is valid until its thread next stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Obj<'t>(NonZeroUsize, PhantomData<&'t ()>);

impl<'t> Obj<'t> {
    /// # Safety
    /// `address` is zero or that of an object, and no collection happens during `'t`.
    #[inline]
    pub unsafe fn from_address(address: usize) -> Option<Self> {
        NonZeroUsize::new(address).map(|address| Self(address, PhantomData))
    }

    #[inline]
    pub fn address(self) -> usize {
        self.0.get()
    }

    #[inline]
    pub fn address_or_null(object: Option<Self>) -> usize {
        object.map_or(0, Self::address)
    }

    #[inline]
    pub fn class(self) -> ClassRef {
        // SAFETY: every object starts with the address of its class.
        unsafe { Class::at(*((self.address() + CLASS_OFFSET) as *const u32)) }
    }

    pub fn is_instance_of(self, class: ClassRef) -> bool {
        self.class().is_subtype_of(class)
    }

    /// The size in bytes, header and padding included.
    #[inline]
    pub fn size(self) -> usize {
        let class = self.class();
        match class.shape {
            Shape::Instance | Shape::Reference(_) => class.instance_size as usize,
            Shape::ReferenceArray | Shape::PrimitiveArray => layout::array_size(class.element_shift, self.length()),
            // SAFETY: every mirror has this injected field.
            Shape::Mirror => unsafe { *((self.address() + known::CLASS_VM_SIZE.offset()) as *const u32) as usize },
        }
    }

    /// The word of the header that has the lock, the age and the watch bits.
    #[inline]
    pub fn state(self) -> &'t AtomicU32 {
        // SAFETY: every object has it.
        unsafe { self.word(layout::STATE_OFFSET) }
    }

    pub(crate) fn hash_word(self) -> &'t AtomicU32 {
        // SAFETY: every object has it.
        unsafe { self.word(layout::hash_offset()) }
    }

    pub fn has_identity_hash(self) -> bool {
        self.hash_word().load(Relaxed) >> HASH_SHIFT != 0
    }

    pub fn identity_hash(self, t: &Mutator) -> i32 {
        let drawn = |state: u32| state >> HASH_SHIFT;
        if self.class().is_value() && drawn(self.hash_word().load(Relaxed)) == 0 {
            identity::compute_hash(t, self);
        }
        let draw = |state| (drawn(state) == 0).then(|| state | t.draw_hash() << HASH_SHIFT);
        _ = self.hash_word().fetch_update(Relaxed, Relaxed, draw);
        drawn(self.hash_word().load(Relaxed)) as i32
    }

    /// The class that this `java.lang.Class` stands for.
    pub fn mirrored_class(self) -> ClassRef {
        assert!(self.class().shape == Shape::Mirror);
        // SAFETY: a mirror gets its class's address before anything else sees it.
        unsafe { Class::at(self.read(known::CLASS_VM_CLASS.offset())) }
    }
}
