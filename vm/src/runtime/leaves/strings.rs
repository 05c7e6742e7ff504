//! Comparing, searching and hashing the arrays beneath strings.

use std::arch::x86_64::{
    __m128i, _mm_and_si128, _mm_cmpeq_epi8, _mm_cmpeq_epi16, _mm_movemask_epi8, _mm_set1_epi8, _mm_set1_epi16,
};

use derny_classfile::Kind;

use super::arguments::{Array, MOST_ELEMENTS, Outcome, Reference, attempt};
use super::copying::first_difference;
use crate::memory::bulk;

#[inline(always)]
fn compare<T: Copy + Into<i32>>(ours: &[T], theirs: &[T]) -> i32 {
    let size = size_of_val(ours).min(size_of_val(theirs));
    // SAFETY: both have so many bytes.
    match unsafe { first_difference(ours.as_ptr().cast(), theirs.as_ptr().cast(), size) } {
        Some(offset) => ours[offset / size_of::<T>()].into() - theirs[offset / size_of::<T>()].into(),
        None => ours.len() as i32 - theirs.len() as i32,
    }
}

pub extern "C" fn compare_latin1(ours: Array<u8>, theirs: Array<u8>, our_length: i32, their_length: i32) -> Outcome {
    attempt(|| Some(compare(ours.range(0, our_length)?, theirs.range(0, their_length)?)))
}

pub extern "C" fn compare_utf16(ours: Array<u8>, theirs: Array<u8>, our_length: i32, their_length: i32) -> Outcome {
    attempt(|| Some(compare(ours.chars(0, our_length)?, theirs.chars(0, their_length)?)))
}

/// Of the places in the first sixteen bytes of `text`, those that hold `first` and have `last` at `distance`. Each
/// gives the bit at its byte offset.
#[inline(always)]
fn likely_places<T>(text: &[T], [first, last]: [u16; 2], distance: usize) -> u32 {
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

/// The index of `pattern` in `text`, which starts at the index `from`, or -1. It declines if near misses add up.
#[inline(always)]
fn search<T: Copy + Into<u16>, P: Copy + Into<u16>>(text: &[T], from: i32, pattern: &[P]) -> Option<i32> {
    let (ends, lanes) = ([*pattern.first()?, *pattern.last()?].map(P::into), size_of::<__m128i>() / size_of::<T>());
    let places = (text.len() + 1).saturating_sub(pattern.len());
    let matching = |place: usize| {
        text[place..].iter().zip(pattern).take_while(|pair| (*pair.0).into() == (*pair.1).into()).count()
    };
    let Some(last_group) = places.checked_sub(lanes) else {
        return Some(
            (0..places).find(|&place| matching(place) == pattern.len()).map_or(-1, |place| from + place as i32),
        );
    };
    let (mut group, mut allowance) = (0, MOST_ELEMENTS);
    loop {
        let mut bits = likely_places(&text[group..], ends, pattern.len() - 1);
        while bits != 0 {
            let place = group + bits.trailing_zeros() as usize / size_of::<T>();
            match matching(place) {
                length if length == pattern.len() => return Some(from + place as i32),
                length => allowance = allowance.checked_sub(length)?,
            }
            bits &= bits - 1;
        }
        if group == last_group {
            return Some(-1);
        }
        group = last_group.min(group + lanes);
    }
}

pub extern "C" fn find_latin1(text: Array<u8>, end: i32, pattern: Array<u8>, length: i32, from: i32) -> Outcome {
    attempt(|| search(text.range(from, end.checked_sub(from)?)?, from, pattern.range(0, length)?))
}

pub extern "C" fn find_utf16(text: Array<u8>, end: i32, pattern: Array<u8>, length: i32, from: i32) -> Outcome {
    attempt(|| search(text.chars(from, end.checked_sub(from)?)?, from, pattern.chars(0, length)?))
}

pub extern "C" fn find_latin1_in_utf16(
    text: Array<u8>,
    end: i32,
    pattern: Array<u8>,
    length: i32,
    from: i32,
) -> Outcome {
    attempt(|| search(text.chars(from, end.checked_sub(from)?)?, from, pattern.range(0, length)?))
}

pub extern "C" fn find_char(text: Array<u8>, wanted: i32, from: i32, end: i32) -> Outcome {
    attempt(|| search(text.chars(from, end.checked_sub(from)?)?, from, &[u16::try_from(wanted).ok()?]))
}

pub extern "C" fn utf16_to_chars(text: Array<u8>, from: i32, end: i32, chars: Array<u16>, to: i32) -> Outcome {
    attempt(|| {
        let count = end.checked_sub(from)?;
        let (target, source) = (chars.apart_from(text, to, count)?, text.chars(from, count)?);
        // SAFETY: both have `count` chars.
        unsafe { bulk::copy(target.as_mut_ptr().cast(), source.as_ptr().cast(), size_of_val(source)) };
        Some(0)
    })
}

const HASH_FACTOR: i32 = 31;

/// Takes in as many groups of `N` items as there are, with a sum for each place in a group. Gives the items left.
#[inline(always)]
fn hash_groups<'a, T: Copy + Into<i32>, const N: usize>(hash: &mut i32, items: &'a [T]) -> &'a [T] {
    let weights = const {
        let (mut weights, mut place) = ([0; N], 0);
        while place < N {
            weights[place] = HASH_FACTOR.wrapping_pow((N - 1 - place) as u32);
            place += 1;
        }
        weights
    };
    let ((groups, rest), step) = (items.as_chunks::<N>(), weights[0].wrapping_mul(HASH_FACTOR));
    if !groups.is_empty() {
        let mut sums = [0_i32; N];
        for group in groups {
            *hash = hash.wrapping_mul(step);
            sums.iter_mut().zip(group).for_each(|(sum, &item)| *sum = sum.wrapping_mul(step).wrapping_add(item.into()));
        }
        *hash = sums.iter().zip(weights).fold(*hash, |hash, (sum, weight)| hash.wrapping_add(sum.wrapping_mul(weight)));
    }
    rest
}

#[target_feature(enable = "avx2")]
fn hash<T: Copy + Into<i32>>(mut hash: i32, items: &[T]) -> i32 {
    let rest = hash_groups::<T, 32>(&mut hash, items);
    let rest = hash_groups::<T, 8>(&mut hash, rest);
    rest.iter().fold(hash, |hash, &item| hash.wrapping_mul(HASH_FACTOR).wrapping_add(item.into()))
}

#[target_feature(enable = "avx2")]
pub unsafe extern "C" fn hash_latin1(text: Array<u8>) -> Outcome {
    attempt(|| Some(hash(0, text.range(0, text.length()?)?)))
}

/// `code` says how to read the elements, as the operand of `newarray` would; that of booleans means unsigned bytes.
#[target_feature(enable = "avx2")]
pub unsafe extern "C" fn hash_elements(array: Reference, from: i32, count: i32, initial: i32, code: i32) -> Outcome {
    attempt(|| {
        let kind = array.object()?.class().component?.kind;
        // SAFETY: each arm has seen that the elements are of its size.
        Some(unsafe {
            match (code, kind) {
                (4, Kind::Byte) => hash(initial, array.as_array::<u8>().range(from, count)?),
                (5, Kind::Byte) => hash(initial, array.as_array::<u8>().chars(from, count)?),
                (5, Kind::Char) => hash(initial, array.as_array::<u16>().range(from, count)?),
                (8, Kind::Byte) => hash(initial, array.as_array::<i8>().range(from, count)?),
                (9, Kind::Short) => hash(initial, array.as_array::<i16>().range(from, count)?),
                (10, Kind::Int) => hash(initial, array.as_array::<i32>().range(from, count)?),
                _ => return None,
            }
        })
    })
}
