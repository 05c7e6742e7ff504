//! Where two ranges first differ, and the order of strings.

use std::arch::x86_64::{__m128i, _mm_cmpeq_epi8, _mm_loadu_si128, _mm_movemask_epi8};

use crate::Unit;
use crate::tails::{VECTOR, peek};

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
    let (count, lanes) = (ours.len().min(theirs.len()), VECTOR / size_of::<T>());
    if count >= lanes {
        let differs = |at: usize| {
            // SAFETY: it is asked only for a whole vector within `count`.
            let [ours, theirs] = [ours, theirs].map(|units| unsafe { _mm_loadu_si128(units.as_ptr().add(at).cast()) });
            Some(equal_bytes(ours, theirs)).filter(|&equal| equal < VECTOR).map(|equal| at + equal / size_of::<T>())
        };
        (0..count - lanes).step_by(lanes).find_map(differs).or_else(|| differs(count - lanes))
    } else if let (Some(ours), Some(theirs)) = (peek(ours), peek(theirs)) {
        Some(equal_bytes(ours, theirs) / size_of::<T>()).filter(|&index| index < count)
    } else {
        ours.iter().zip(theirs).position(|(&ours, &theirs)| Into::<i32>::into(ours) != Into::<i32>::into(theirs))
    }
}

/// How many at the start are the same.
#[inline(always)]
fn equal_bytes(ours: __m128i, theirs: __m128i) -> usize {
    // SAFETY: every x86-64 has these instructions.
    unsafe { _mm_movemask_epi8(_mm_cmpeq_epi8(ours, theirs)) }.trailing_ones() as usize
}
