//! Accesses by offset, for code that has no field or index to name: `Unsafe`, deoptimization, flat values and tools.
//!
//! Each function here has one condition for safety: a value of that size lies at the offset, and it is a reference if
//! and only if the function takes it for one. Java allows races on such values.

#![expect(clippy::missing_safety_doc, reason = "the condition is the same for all, and stands above")]

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};

use derny_classfile::Kind;

use super::{Obj, Scalar, Value, layout};
use crate::handles::Mutator;

impl<'t> Obj<'t> {
    #[inline]
    pub fn pointer<T>(self, offset: usize) -> *mut T {
        debug_assert!(offset + size_of::<T>() <= self.size(), "offset {offset} in {}", self.class());
        self.address().wrapping_add(offset) as *mut T
    }

    #[inline]
    pub unsafe fn read<T: Scalar>(self, offset: usize) -> T {
        // SAFETY: the caller's promise.
        unsafe { self.pointer::<T>(offset).read_volatile() }
    }

    #[inline]
    pub unsafe fn write<T: Scalar>(self, offset: usize, value: T) {
        // SAFETY: the caller's promise.
        unsafe { self.pointer::<T>(offset).write_volatile(value) }
    }

    #[inline]
    pub unsafe fn word(self, offset: usize) -> &'t AtomicU32 {
        // SAFETY: the caller's promise; values of 32 bits are aligned.
        unsafe { AtomicU32::from_ptr(self.pointer(offset)) }
    }

    #[inline]
    pub unsafe fn read_ref(self, offset: usize) -> Option<Obj<'t>> {
        // SAFETY: the caller's promise; a reference is null or an object.
        unsafe { Self::from_address(layout::decompress(self.word(offset).load(Acquire))) }
    }

    #[inline]
    pub unsafe fn write_ref(self, offset: usize, value: Option<Obj<'t>>) {
        // SAFETY: the caller's promise.
        unsafe {
            self.word(offset).store(layout::compress(Self::address_or_null(value)), Release);
            self.dirty_cards(offset, 4);
        }
    }

    /// Stores `value` if the place holds the very address of `expected`. Returns what it held.
    pub unsafe fn exchange_ref(self, offset: usize, expected: Option<Self>, value: Option<Self>) -> Option<Self> {
        let [expected, value] = [expected, value].map(|object| layout::compress(Self::address_or_null(object)));
        // SAFETY: the caller's promise; a reference is null or an object.
        unsafe {
            let (Ok(old) | Err(old)) = self.word(offset).compare_exchange(expected, value, SeqCst, SeqCst);
            self.dirty_cards(offset, 4);
            Self::from_address(layout::decompress(old))
        }
    }

    /// Reads a value whose kind is known only at run time.
    #[inline(always)]
    pub unsafe fn read_value<'s>(self, t: &Mutator<'s>, offset: usize, kind: Kind) -> Value<'s> {
        // SAFETY: the caller's promise.
        unsafe {
            match kind {
                Kind::Boolean | Kind::Byte => Value::Int(self.read::<i8>(offset).into()),
                Kind::Char => Value::Int(self.read::<u16>(offset).into()),
                Kind::Short => Value::Int(self.read::<i16>(offset).into()),
                Kind::Int => Value::Int(self.read(offset)),
                Kind::Long => Value::Long(self.read(offset)),
                Kind::Float => Value::Float(self.read(offset)),
                Kind::Double => Value::Double(self.read(offset)),
                Kind::Reference => self.read_ref(offset).map(|object| t.handle(object)).into(),
                Kind::Void => Value::Void,
            }
        }
    }

    #[inline(always)]
    pub unsafe fn write_value(self, t: &'t Mutator, offset: usize, kind: Kind, value: Value) {
        let bits = value.to_bits(t);
        // SAFETY: the caller's promise.
        unsafe {
            match kind {
                Kind::Boolean => self.write(offset, bits as u8 & 1),
                Kind::Byte => self.write(offset, bits as u8),
                Kind::Char | Kind::Short => self.write(offset, bits as u16),
                Kind::Int | Kind::Float => self.write(offset, bits as u32),
                Kind::Long | Kind::Double => self.write(offset, bits),
                Kind::Reference => self.write_ref(offset, value.reference().map(|object| object.get(t))),
                Kind::Void => {}
            }
        }
    }

    /// The write barrier, for references stored in `size` bytes from `offset`.
    #[inline]
    pub unsafe fn dirty_cards(self, offset: usize, size: usize) {
        let start = self.address() + offset;
        for card in layout::card_of(start).addr()..=layout::card_of(start + size - 1).addr() {
            // SAFETY: the caller's promise; the card table covers the whole heap.
            unsafe { (card as *mut u8).write_volatile(layout::DIRTY_CARD) };
        }
    }
}
