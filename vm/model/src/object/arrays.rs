//! The elements of arrays.

use derny_base::memory::bulk;

use super::layout::{LENGTH_OFFSET, array_base};
use super::{Obj, Scalar};
use crate::classes::{Class, Shape};

impl Class {
    /// How far apart the library takes this array class's elements to be. For a flat array it is that of references.
    pub fn index_scale(&self) -> usize {
        self.element_kind().size()
    }
}

impl<'t> Obj<'t> {
    #[inline]
    pub fn length(self) -> usize {
        assert!(matches!(self.class().shape, Shape::ReferenceArray | Shape::PrimitiveArray));
        // SAFETY: every array has its length here.
        unsafe { *((self.address() + LENGTH_OFFSET) as *const u32) as usize }
    }

    /// The address of the first element.
    pub fn elements_address(self) -> usize {
        self.address() + array_base()
    }

    fn elements_pointer<T: Scalar>(self) -> *mut [T] {
        let class = self.class();
        assert!(class.shape == Shape::PrimitiveArray && size_of::<T>() == 1 << class.element_shift);
        std::ptr::slice_from_raw_parts_mut(self.elements_address() as *mut T, self.length())
    }

    /// The elements of a primitive array.
    pub fn elements<T: Scalar>(self) -> &'t [T] {
        // SAFETY: the size was checked, and any bits are a valid scalar.
        unsafe { &*self.elements_pointer() }
    }

    /// Overwrites the elements of a primitive array from `start`.
    pub fn set_elements<T: Scalar>(self, start: usize, values: &[T]) {
        let elements = self.elements_pointer::<T>();
        assert!(start + values.len() <= elements.len());
        // SAFETY: the range was checked, and `copy` allows overlap.
        unsafe { bulk::copy(elements.cast::<T>().add(start).cast(), values.as_ptr().cast(), size_of_val(values)) };
    }

    /// A copy of the elements of a primitive array, which other threads may be writing.
    pub fn elements_to_vec<T: Scalar>(self) -> Vec<T> {
        let elements = self.elements_pointer::<T>();
        let mut copy = Vec::<T>::with_capacity(elements.len());
        // SAFETY: the vector has room for the elements, and is given its length once it holds them.
        unsafe {
            bulk::copy(copy.as_mut_ptr().cast(), elements.cast(), elements.len() * size_of::<T>());
            copy.set_len(elements.len());
        }
        copy
    }

    fn element_offset(self, index: usize) -> usize {
        assert!(self.class().shape == Shape::ReferenceArray && index < self.length());
        array_base() + 4 * index
    }

    /// An element of an array that cannot be flat. `flat::get_element` takes any.
    pub fn element(self, index: usize) -> Option<Obj<'t>> {
        // SAFETY: the offset has been checked.
        unsafe { self.read_ref(self.element_offset(index)) }
    }

    /// Stores without checking the element's type.
    pub fn set_element(self, index: usize, value: Option<Obj<'t>>) {
        // SAFETY: the offset has been checked.
        unsafe { self.write_ref(self.element_offset(index), value) };
    }
}
