//! Copying, comparing and converting ranges that generated code has checked. A place in an array is passed as a
//! [`Pointer`], so that generated code never holds an address that the collector does not know.

use std::arch::x86_64::{
    __m128i, _mm_and_si128, _mm_cmpeq_epi8, _mm_loadu_si128, _mm_movemask_epi8, _mm_or_si128, _mm_packus_epi16,
    _mm_set1_epi16, _mm_setzero_si128, _mm_storeu_si128,
};

use crate::memory::bulk;
use crate::object::layout;
use crate::runtime::bus_errors::guard_leaf;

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

pub unsafe extern "C" fn mismatch(first: Pointer, second: Pointer, size: usize) -> isize {
    // SAFETY: generated code has checked both ranges.
    let compare = || unsafe { first_difference(first.get(), second.get(), size) };
    let found = if first.0 == 0 || second.0 == 0 { guard_leaf(compare).flatten() } else { compare() };
    found.map_or(-1, |offset| offset as isize)
}

/// Compares in pieces of `N` bytes, of which the last may overlap the one before.
///
/// # Safety
/// `size` bytes, at least `N`, can be read at both addresses.
#[inline(always)]
unsafe fn compare_pieces<const N: usize>(first: *const u8, second: *const u8, size: usize) -> Option<usize> {
    let piece = |start: *const u8, offset: usize| {
        let mut bytes = [0; 8];
        // SAFETY: the caller's range holds at least one piece, and no offset is past that of the last.
        bytes[..N].copy_from_slice(&unsafe { start.add(offset).cast::<[u8; N]>().read() });
        u64::from_le_bytes(bytes)
    };
    let differs = |offset: usize| {
        let difference = piece(first, offset) ^ piece(second, offset);
        (difference != 0).then(|| offset + difference.trailing_zeros() as usize / 8)
    };
    (0..size - N).step_by(N).find_map(differs).or_else(|| differs(size - N))
}

/// # Safety
/// `size` bytes can be read at both addresses.
#[inline(always)]
pub unsafe fn first_difference(first: *const u8, second: *const u8, size: usize) -> Option<usize> {
    // SAFETY: each arm reads within `size`, and every x86-64 has these instructions.
    unsafe {
        let differs = |offset: usize| {
            let [ours, theirs] = [first, second].map(|start| _mm_loadu_si128(start.add(offset).cast()));
            let unequal = !_mm_movemask_epi8(_mm_cmpeq_epi8(ours, theirs)) as u16;
            (unequal != 0).then(|| offset + unequal.trailing_zeros() as usize)
        };
        match size {
            16.. => (0..size - 16).step_by(16).find_map(differs).or_else(|| differs(size - 16)),
            8.. => compare_pieces::<8>(first, second, size),
            4.. => compare_pieces::<4>(first, second, size),
            _ => (0..size).find(|&offset| *first.add(offset) != *second.add(offset)),
        }
    }
}

pub unsafe extern "C" fn find_byte(start: Pointer, size: usize, byte: i32) -> isize {
    let start = start.get::<u8>();
    // SAFETY: generated code has checked the range.
    let found = unsafe { libc::memchr(start.cast(), byte, size) };
    if found.is_null() { -1 } else { (found.addr() - start.addr()) as isize }
}

pub unsafe extern "C" fn has_negatives(start: Pointer, size: usize) -> usize {
    // SAFETY: generated code has checked the range.
    usize::from(!unsafe { std::slice::from_raw_parts(start.get::<u8>(), size) }.is_ascii())
}

pub unsafe extern "C" fn inflate(to: Pointer, from: Pointer, count: usize) {
    let (to, from) = (to.get::<u16>(), from.get::<u8>());
    // SAFETY: generated code has checked both ranges, which lie in different arrays.
    let (to, from) = unsafe { (std::slice::from_raw_parts_mut(to, count), std::slice::from_raw_parts(from, count)) };
    to.iter_mut().zip(from).for_each(|(unit, &byte)| *unit = byte.into());
}

pub unsafe extern "C" fn compress(to: Pointer, from: Pointer, count: usize) -> usize {
    let (to, from) = (to.get::<u8>(), from.get::<u16>());
    // SAFETY: as in `inflate`.
    let (to, from) = unsafe { (std::slice::from_raw_parts_mut(to, count), std::slice::from_raw_parts(from, count)) };
    narrow(to, from, 0x100)
}

/// Copies units to bytes while they are below `limit`, a power of two up to 256, and gives how many were. It reads each
/// unit that it copies once: tested first and read again, one that another thread has changed would lose its high bits.
#[inline(always)]
pub fn narrow(bytes: &mut [u8], units: &[u16], limit: u16) -> usize {
    const GROUP: usize = 16;
    #[repr(C, packed)]
    struct Unaligned(__m128i);

    let mut done = 0;
    for (bytes, units) in bytes.as_chunks_mut::<GROUP>().0.iter_mut().zip(units.as_chunks::<GROUP>().0) {
        // SAFETY: the units fill two vectors and the bytes one, and every x86-64 has these instructions.
        unsafe {
            let start = units.as_ptr().cast::<Unaligned>();
            let (low, high) = (start.read_volatile().0, start.add(1).read_volatile().0);
            let excess = _mm_and_si128(_mm_or_si128(low, high), _mm_set1_epi16(limit.wrapping_neg() as i16));
            if _mm_movemask_epi8(_mm_cmpeq_epi8(excess, _mm_setzero_si128())) != 0xffff {
                break;
            }
            _mm_storeu_si128(bytes.as_mut_ptr().cast(), _mm_packus_epi16(low, high));
        }
        done += GROUP;
    }
    // SAFETY: a reference can be read.
    let rest = units[done..].iter().map(|unit| unsafe { std::ptr::read_volatile(unit) });
    for (byte, unit) in bytes[done..].iter_mut().zip(rest.take_while(|&unit| unit < limit)) {
        *byte = unit as u8;
        done += 1;
    }
    done
}
