//! Finds one string in another, sixteen bytes at a time.

use std::arch::x86_64::{
    __m128i, _mm_and_si128, _mm_cmpeq_epi8, _mm_cmpeq_epi16, _mm_movemask_epi8, _mm_set1_epi8, _mm_set1_epi16,
};

use crate::Unit;

/// The search has compared as many units in near misses as it was allowed to.
#[derive(Debug, PartialEq, Eq)]
pub struct GaveUp;

/// The first index of `pattern` in `text`. Near misses may take up to `allowance` comparisons in all.
#[inline(always)]
pub fn find<T: Unit, P: Unit>(text: &[T], pattern: &[P], mut allowance: usize) -> Result<Option<usize>, GaveUp> {
    let (Some(&first), Some(&last)) = (pattern.first(), pattern.last()) else { return Ok(Some(0)) };
    let (ends, lanes) = ([first, last].map(Into::<u16>::into), size_of::<__m128i>() / size_of::<T>());
    let places = (text.len() + 1).saturating_sub(pattern.len());
    let are_equal = |&(&ours, &theirs): &(&T, &P)| Into::<u16>::into(ours) == Into::<u16>::into(theirs);
    let matching = |place: usize| text[place..].iter().zip(pattern).take_while(are_equal).count();
    let Some(last_group) = places.checked_sub(lanes) else {
        return Ok((0..places).find(|&place| matching(place) == pattern.len()));
    };
    let mut group = 0;
    loop {
        let mut bits = likely_places(&text[group..], ends, pattern.len() - 1);
        while bits != 0 {
            let place = group + bits.trailing_zeros() as usize / size_of::<T>();
            match matching(place) {
                length if length == pattern.len() => return Ok(Some(place)),
                length => allowance = allowance.checked_sub(length).ok_or(GaveUp)?,
            }
            bits &= bits - 1;
        }
        if group == last_group {
            return Ok(None);
        }
        group = last_group.min(group + lanes);
    }
}

/// Of the places in the first sixteen bytes of `text`, those that hold `first` and have `last` at `distance`. Each
/// gives the bit at its byte offset.
#[inline(always)]
fn likely_places<T: Unit>(text: &[T], [first, last]: [u16; 2], distance: usize) -> u32 {
    let lanes = size_of::<__m128i>() / size_of::<T>();
    let matches = |units: &[T], wanted: u16| {
        // SAFETY: the units fill a vector, and every x86-64 has these instructions.
        unsafe {
            let units = units[..lanes].as_ptr().cast::<__m128i>().read_unaligned();
            match size_of::<T>() {
                1 => _mm_cmpeq_epi8(units, _mm_set1_epi8(wanted as i8)),
                _ => _mm_cmpeq_epi16(units, _mm_set1_epi16(wanted as i16)),
            }
        }
    };
    // SAFETY: every x86-64 has these instructions.
    let bits = unsafe { _mm_movemask_epi8(_mm_and_si128(matches(text, first), matches(&text[distance..], last))) };
    bits as u32 & if size_of::<T>() == 1 { 0xffff } else { 0x5555 }
}
