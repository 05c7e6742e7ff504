//! Copying, comparing and converting ranges that generated code has checked. A place in an array is passed as a
//! [`Pointer`], so that generated code never holds an address that the collector does not know.

use std::slice;

use derny_base::memory::bulk;
use derny_leaves::comparison::first_difference;
use derny_leaves::encodings::{count_ascii, narrow, widen};
use derny_model::classes::Trait;
use derny_model::object::{Obj, layout};

use crate::bus_errors::guard_leaf;
use crate::objects::array_copy::copy_while_fitting;

/// An array, or null, and a byte offset from it. It takes two argument registers.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Pointer(usize, usize);

impl Pointer {
    fn get<T>(self) -> *mut T {
        self.0.wrapping_add(self.1) as *mut T
    }
}

pub unsafe extern "C" fn copy_bytes(to: Pointer, from: Pointer, size: usize) {
    // SAFETY: generated code has checked both ranges.
    unsafe { bulk::copy(to.get(), from.get(), size) };
}

pub unsafe extern "C" fn copy_references(to: Pointer, from: Pointer, size: usize) {
    let (to, from) = (to.get::<u8>(), from.get::<u8>());
    if size > 0 {
        let (first, last) = (layout::card_of(to.addr()), layout::card_of(to.addr() + size - 1));
        // SAFETY: generated code has checked both ranges, and the card table covers the heap.
        unsafe {
            bulk::copy(to, from, size);
            (first.addr()..=last.addr()).for_each(|card| (card as *mut u8).write_volatile(layout::DIRTY_CARD));
        }
    }
}

pub unsafe extern "C" fn copy_checked_references(to: Pointer, from: Pointer, size: usize) -> isize {
    // SAFETY: generated code passes two arrays, and nothing collects during a leaf.
    let [Some(target), Some(source)] = [to, from].map(|start| unsafe { Obj::from_address(start.0) }) else { return -1 };
    if source.class().has(Trait::Flat) || target.class().has(Trait::Flat) {
        return -1;
    }
    if source.class().is_subtype_of(target.class()) {
        // SAFETY: generated code has checked both ranges.
        unsafe { copy_references(to, from, size) };
        return 0;
    }
    // The arrays are not the same, so it does no harm to copy the first elements again.
    let ([to, from], count) = ([to, from].map(|start| (start.1 - layout::array_base()) / 4), size / 4);
    if copy_while_fitting(source, from, target, to, count) == count { 0 } else { -1 }
}

pub unsafe extern "C" fn set_memory(to: Pointer, size: usize, byte: i32) {
    // SAFETY: the caller of `Unsafe` vouches for the range.
    unsafe { bulk::fill(to.get(), size, byte as u8) };
}

pub unsafe extern "C" fn mismatch(first: Pointer, second: Pointer, size: usize) -> isize {
    // An empty buffer may have the address zero, which no slice has.
    if size == 0 {
        return -1;
    }
    // SAFETY: generated code has checked both ranges.
    let [ours, theirs] = [first, second].map(|start| unsafe { slice::from_raw_parts(start.get::<u8>(), size) });
    let compare = || first_difference(ours, theirs);
    let found = if first.0 == 0 || second.0 == 0 { guard_leaf(compare).flatten() } else { compare() };
    found.map_or(-1, |offset| offset as isize)
}

pub unsafe extern "C" fn find_byte(start: Pointer, size: usize, byte: i32) -> isize {
    let start = start.get::<u8>();
    // SAFETY: generated code has checked the range.
    let found = unsafe { libc::memchr(start.cast(), byte, size) };
    if found.is_null() { -1 } else { (found.addr() - start.addr()) as isize }
}

pub unsafe extern "C" fn has_negatives(start: Pointer, size: usize) -> usize {
    // SAFETY: generated code has checked the range.
    usize::from(count_ascii(unsafe { slice::from_raw_parts(start.get::<u8>(), size) }) < size)
}

pub unsafe extern "C" fn inflate(to: Pointer, from: Pointer, count: usize) {
    let (to, from) = (to.get::<u16>(), from.get::<u8>());
    // SAFETY: generated code has checked both ranges, which lie in different arrays.
    let (to, from) = unsafe { (slice::from_raw_parts_mut(to, count), slice::from_raw_parts(from, count)) };
    widen(to, from);
}

pub unsafe extern "C" fn compress(to: Pointer, from: Pointer, count: usize) -> usize {
    let (to, from) = (to.get::<u8>(), from.get::<u16>());
    // SAFETY: as in `inflate`.
    let (to, from) = unsafe { (slice::from_raw_parts_mut(to, count), slice::from_raw_parts(from, count)) };
    narrow(to, from, 0x100)
}
