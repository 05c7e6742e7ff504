//! Where two ranges first differ, and the order of strings.

use std::arch::x86_64::{_mm_cmpeq_epi8, _mm_loadu_si128, _mm_movemask_epi8};

use crate::Unit;

/// As `String.compareTo`: the difference of the first units that differ, or else of the lengths.
#[inline(always)]
pub fn compare<T: Unit>(ours: &[T], theirs: &[T]) -> i32 {
    match first_difference(ours, theirs) {
        Some(index) => Into::<i32>::into(ours[index]) - Into::<i32>::into(theirs[index]),
        None => ours.len() as i32 - theirs.len() as i32,
    }
}

/// The first index that both have and at which they differ.
#[inline(always)]
pub fn first_difference<T: Unit>(ours: &[T], theirs: &[T]) -> Option<usize> {
    let size = size_of_val(ours).min(size_of_val(theirs));
    // SAFETY: both have so many bytes.
    Some(unsafe { compare_bytes(ours.as_ptr().cast(), theirs.as_ptr().cast(), size) }? / size_of::<T>())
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
unsafe fn compare_bytes(first: *const u8, second: *const u8, size: usize) -> Option<usize> {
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
