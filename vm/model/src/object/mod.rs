//! Java objects as Rust sees them.
//!
//! An [`Obj`] is a raw reference. It borrows the thread, and whatever can collect takes the thread mutably, so the
//! compiler refuses a raw reference that is held across a collection. A [`Handle`] crosses such calls.
//!
//! It owns the [`layout`] of objects and the typed accesses to them.

pub mod arrays;
pub mod layout;
pub mod strings;
pub mod value;
pub mod watch_bits;

use std::marker::PhantomData;
use std::num::NonZeroUsize;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use derny_classfile::Kind;
use layout::{CLASS_OFFSET, DIRTY_CARD, HASH_SHIFT, STATE_OFFSET};
pub use value::Value;

use crate::classes::{Class, ClassRef, Shape, known};
use crate::handles::Mutator;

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
pub struct Obj<'t>(NonZeroUsize, PhantomData<&'t Mutator>);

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

    #[inline]
    pub fn place<T>(self, offset: usize) -> *mut T {
        debug_assert!(offset + size_of::<T>() <= self.size(), "offset {offset} in {}", self.class());
        (self.address() + offset) as *mut T
    }

    #[inline]
    pub fn get<T: Scalar>(self, offset: usize) -> T {
        // SAFETY: offsets come from the layout of this object's class. Java allows races on such values.
        unsafe { self.place::<T>(offset).read_volatile() }
    }

    #[inline]
    pub fn set<T: Scalar>(self, offset: usize, value: T) {
        // SAFETY: as in `get`.
        unsafe { self.place::<T>(offset).write_volatile(value) }
    }

    #[inline]
    pub fn word(self, offset: usize) -> &'t AtomicU32 {
        // SAFETY: as in `get`; 32-bit fields are aligned.
        unsafe { AtomicU32::from_ptr(self.place(offset)) }
    }

    #[inline]
    pub fn get_ref(self, offset: usize) -> Option<Obj<'t>> {
        // SAFETY: a reference field holds null or an object.
        unsafe { Self::from_address(layout::decompress(self.word(offset).load(Acquire))) }
    }

    #[inline]
    pub fn set_ref(self, offset: usize, value: Option<Obj<'t>>) {
        self.word(offset).store(layout::compress(Self::address_or_null(value)), Release);
        self.dirty_cards(offset, 4);
    }

    /// Reads a field or element whose kind is known only at run time.
    pub fn get_value(self, t: &'t Mutator, offset: usize, kind: Kind) -> Value {
        match kind {
            Kind::Boolean | Kind::Byte => Value::Int(self.get::<i8>(offset).into()),
            Kind::Char => Value::Int(self.get::<u16>(offset).into()),
            Kind::Short => Value::Int(self.get::<i16>(offset).into()),
            Kind::Int => Value::Int(self.get(offset)),
            Kind::Long => Value::Long(self.get(offset)),
            Kind::Float => Value::Float(self.get(offset)),
            Kind::Double => Value::Double(self.get(offset)),
            Kind::Reference => self.get_ref(offset).map(|object| t.handle(object)).into(),
            Kind::Void => Value::Void,
        }
    }

    pub fn set_value(self, t: &'t Mutator, offset: usize, kind: Kind, value: Value) {
        let bits = value.to_bits(t);
        match kind {
            Kind::Boolean => self.set(offset, bits as u8 & 1),
            Kind::Byte => self.set(offset, bits as u8),
            Kind::Char | Kind::Short => self.set(offset, bits as u16),
            Kind::Int | Kind::Float => self.set(offset, bits as u32),
            Kind::Long | Kind::Double => self.set(offset, bits),
            Kind::Reference => self.set_ref(offset, value.reference().map(|object| object.get(t))),
            Kind::Void => {}
        }
    }

    /// Stores `value` if the field holds the very address of `expected`. Returns what it held.
    pub fn exchange_ref(self, offset: usize, expected: Option<Obj<'t>>, value: Option<Obj<'t>>) -> Option<Obj<'t>> {
        let [expected, value] = [expected, value].map(|object| layout::compress(Self::address_or_null(object)));
        let (Ok(old) | Err(old)) = self.word(offset).compare_exchange(expected, value, SeqCst, SeqCst);
        self.dirty_cards(offset, 4);
        // SAFETY: as in `get_ref`.
        unsafe { Self::from_address(layout::decompress(old)) }
    }

    /// The write barrier, for references stored in `size` bytes from `offset`.
    #[inline]
    pub fn dirty_cards(self, offset: usize, size: usize) {
        let start = self.address() + offset;
        for card in layout::card_of(start).addr()..=layout::card_of(start + size - 1).addr() {
            // SAFETY: the card table covers the whole heap.
            unsafe { (card as *mut u8).write_volatile(DIRTY_CARD) };
        }
    }

    pub fn state(self) -> &'t AtomicU32 {
        self.word(STATE_OFFSET)
    }

    pub(crate) fn hash_word(self) -> &'t AtomicU32 {
        self.word(layout::hash_offset())
    }

    pub fn identity_hash(self, t: &Mutator) -> i32 {
        let drawn = |state: u32| state >> HASH_SHIFT;
        if self.class().is_value() && drawn(self.hash_word().load(Relaxed)) == 0 {
            crate::values::identity::compute_hash(t, self);
        }
        let draw = |state| (drawn(state) == 0).then(|| state | t.draw_hash() << HASH_SHIFT);
        _ = self.hash_word().fetch_update(Relaxed, Relaxed, draw);
        drawn(self.hash_word().load(Relaxed)) as i32
    }

    /// The class that this `java.lang.Class` stands for.
    pub fn mirrored_class(self) -> ClassRef {
        debug_assert!(self.class().shape == Shape::Mirror);
        // SAFETY: a mirror gets its class's address before anything else sees it.
        unsafe { Class::at(self.get(known::CLASS_VM_CLASS.offset())) }
    }
}
