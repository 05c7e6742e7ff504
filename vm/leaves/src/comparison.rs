//! Where two ranges first differ, and the order of strings.

use std::arch::x86_64::{
    __m128i, _mm_cmpeq_epi8, _mm_loadu_si128, _mm_movemask_epi8, _mm256_cmpeq_epi8, _mm256_loadu_si256,
    _mm256_movemask_epi8,
};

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

/// The same for a Latin-1 string and a UTF-16 one.
#[inline(always)]
pub fn compare_mixed(ours: &[u8], theirs: &[u16]) -> i32 {
    const GROUP: usize = 16;
    let difference = |(&ours, &theirs): (&u8, &u16)| i32::from(ours) - i32::from(theirs);
    // Whole groups are tested without a branch, which compiles to vector code.
    let groups = ours.as_chunks::<GROUP>().0.iter().zip(theirs.as_chunks::<GROUP>().0);
    let same = GROUP
        * groups
            .take_while(|(ours, theirs)| (0..GROUP).fold(0, |bits, at| bits | u16::from(ours[at]) ^ theirs[at]) == 0)
            .count();
    let first = ours[same..].iter().zip(&theirs[same..]).map(difference).find(|&difference| difference != 0);
    first.unwrap_or(ours.len() as i32 - theirs.len() as i32)
}

/// The first index that both have and at which they differ.
#[inline(always)]
pub fn first_difference<T: Unit>(ours: &[T], theirs: &[T]) -> Option<usize> {
    let (count, lanes) = (ours.len().min(theirs.len()), VECTOR / size_of::<T>());
    if count >= 4 * lanes && is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has the instructions, and both slices have so many bytes.
        let offset =
            unsafe { first_different_byte(ours.as_ptr().cast(), theirs.as_ptr().cast(), count * size_of::<T>()) };
        offset.map(|offset| offset / size_of::<T>())
    } else if count >= lanes {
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

/// # Safety
/// `size` bytes, which are at least 64, can be read at both places.
#[target_feature(enable = "avx2")]
unsafe fn first_different_byte(ours: *const u8, theirs: *const u8, size: usize) -> Option<usize> {
    let equal = |at: usize| {
        // SAFETY: it is asked only for a whole vector within `size`.
        let (ours, theirs) =
            unsafe { (_mm256_loadu_si256(ours.add(at).cast()), _mm256_loadu_si256(theirs.add(at).cast())) };
        u64::from(_mm256_movemask_epi8(_mm256_cmpeq_epi8(ours, theirs)) as u32)
    };
    let mut at = 0;
    loop {
        let both = equal(at) | equal(at + 32) << 32;
        if both != u64::MAX {
            return Some(at + both.trailing_ones() as usize);
        }
        (at < size - 64).then_some(())?;
        at = (at + 64).min(size - 64);
    }
}

/// How many at the start are the same.
#[inline(always)]
fn equal_bytes(ours: __m128i, theirs: __m128i) -> usize {
    // SAFETY: every x86-64 has these instructions.
    unsafe { _mm_movemask_epi8(_mm_cmpeq_epi8(ours, theirs)) }.trailing_ones() as usize
}
