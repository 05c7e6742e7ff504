//! What a leaf that stands for a whole library method takes and gives.
//!
//! Such a leaf gets the method's own arguments and makes its own checks. Where the method would throw, or the work
//! would keep a safepoint waiting, the leaf *declines* before it has changed anything, and the method is called.

use std::cell::Cell;
use std::marker::PhantomData;

use derny_model::classes::known::KnownField;
use derny_model::object::{Obj, layout};

/// The most elements that a leaf works through, which takes it a few milliseconds.
pub const MOST_ELEMENTS: usize = 1 << 23;

/// The method's int result without its sign extended, or a negative number if the leaf has declined.
#[repr(transparent)]
pub struct Outcome(i64);

#[inline(always)]
pub fn attempt(work: impl FnOnce() -> Option<i32>) -> Outcome {
    Outcome(work().map_or(-1, |result| (result as u32).into()))
}

/// Defines leaves. Each names its [`Heap`] before the method's arguments, and its body gives `None` to decline. Its
/// caller must pass what the Java method's descriptor says, on a processor that has the leaf's target features.
macro_rules! method_leaves {
    ($($(#[$attribute:meta])* fn $name:ident($heap:ident, $($parameter:ident: $type:ty),*) $body:block)*) => {$(
        $(#[$attribute])*
        pub unsafe extern "C" fn $name($($parameter: $type),*) -> crate::leaves::arguments::Outcome {
            // SAFETY: generated code has just called this leaf, and no leaf calls another.
            let $heap = &mut unsafe { crate::leaves::arguments::Heap::enter() };
            crate::leaves::arguments::attempt(|| $body)
        }
    )*};
}
pub(super) use method_leaves;

/// A reference, or null. It is good until the leaf returns.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Reference<'leaf>(usize, PhantomData<Obj<'leaf>>);

impl<'leaf> Reference<'leaf> {
    #[inline]
    pub fn object(self) -> Option<Obj<'leaf>> {
        // SAFETY: only generated code makes these, and nothing collects during a leaf.
        unsafe { Obj::from_address(self.0) }
    }

    /// # Safety
    /// It is null, or its class has the field, which holds a reference.
    #[inline]
    pub unsafe fn field(self, field: &KnownField) -> Option<Self> {
        Some(Self(Obj::address_or_null(self.object()?.get_ref(field)), PhantomData))
    }

    /// # Safety
    /// It is null, or an array whose elements are numbers of the size of `T`, which is an integer type.
    #[inline]
    pub unsafe fn as_array<T>(self) -> Array<'leaf, T> {
        Array(self, PhantomData)
    }
}

/// An array of numbers, or null. Its elements are reached through a [`Heap`].
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Array<'leaf, T>(Reference<'leaf>, PhantomData<T>);

impl<T: Copy> Array<'_, T> {
    #[inline]
    pub fn length(self) -> Option<i32> {
        Some(self.0.object()?.length() as i32)
    }

    /// `count` elements from `from` on, with the array's bytes taken as `U`, if they all exist.
    #[inline]
    fn place<U>(self, from: i32, count: i32) -> Option<*mut [U]> {
        let length = self.length()? as usize * size_of::<T>() / size_of::<U>();
        let (from, count) = (usize::try_from(from).ok()?, usize::try_from(count).ok()?);
        let start = (self.0.0 + layout::array_base() + from * size_of::<U>()) as *mut U;
        (from + count <= length && count <= MOST_ELEMENTS).then(|| std::ptr::slice_from_raw_parts_mut(start, count))
    }
}

/// A leaf's right to the elements of arrays. Any two arguments may be the same array, so each slice borrows this, and
/// it declines to give a second slice of the array that is being written. A range that does not exist declines too.
///
/// A racing Java thread may still change the elements, so no leaf trusts a value that it has read before.
pub struct Heap {
    written: usize,
}

impl Heap {
    /// # Safety
    /// The thread is in a leaf, and has no other `Heap`. This one ends before the leaf does.
    #[inline(always)]
    pub unsafe fn enter() -> Self {
        Self { written: 0 }
    }

    #[inline(always)]
    fn readable<T: Copy, U>(&self, array: Array<T>, from: i32, count: i32) -> Option<*mut [U]> {
        array.place(from, count).filter(|_| array.0.0 != self.written)
    }

    #[inline(always)]
    pub fn read<T: Copy>(&self, array: Array<T>, from: i32, count: i32) -> Option<&[T]> {
        // SAFETY: the elements exist, and are not being written.
        Some(unsafe { &*self.readable(array, from, count)? })
    }

    /// A range of the UTF-16 units that a string keeps in its bytes.
    #[inline(always)]
    pub fn read_chars(&self, array: Array<u8>, from: i32, count: i32) -> Option<&[u16]> {
        // SAFETY: the elements exist and are not being written, and an array's first is aligned.
        Some(unsafe { &*self.readable(array, from, count)? })
    }

    /// A range to write, and the right to read all other arrays meanwhile.
    #[inline(always)]
    pub fn write<T: Copy>(&mut self, array: Array<T>, from: i32, count: i32) -> Option<(&mut [T], &Heap)> {
        self.written = array.0.0;
        // SAFETY: the elements exist. Earlier slices have ended with their borrow, and later ones leave this array out.
        Some((unsafe { &mut *array.place(from, count)? }, self))
    }

    #[inline(always)]
    pub fn share_bytes(&mut self) -> SharedBytes<'_> {
        SharedBytes(self)
    }
}

/// The heap, for a leaf that reads and writes ranges of bytes that may be the same.
#[derive(Clone, Copy)]
pub struct SharedBytes<'heap>(&'heap Heap);

impl<'heap> SharedBytes<'heap> {
    #[inline(always)]
    pub fn cells(self, array: Array<u8>, from: i32, count: i32) -> Option<&'heap [Cell<u8>]> {
        // SAFETY: the elements exist, and while the heap is lent to this, all slices of byte arrays are of cells.
        Some(unsafe { &*array.place(from, count)? })
    }

    #[inline(always)]
    pub fn ints(self, array: Array<u32>) -> Option<&'heap [u32]> {
        self.0.read(array, 0, array.length()?)
    }
}
