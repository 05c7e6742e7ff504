//! The hash code that Java gives strings and arrays.

use std::arch::x86_64::*;

use crate::tails::{VECTOR, peek};

const HASH_FACTOR: i32 = 31;

pub trait Element: Copy + Into<i32> {
    const IS_SIGNED_BYTE: bool = false;
}

impl Element for u8 {}
impl Element for u16 {}
impl Element for i16 {}
impl Element for i32 {}

impl Element for i8 {
    const IS_SIGNED_BYTE: bool = true;
}

/// Takes in as many groups of `N` items as there are, with a sum for each place in a group. Gives the items left.
#[inline(always)]
fn hash_groups<'a, T: Element, const N: usize>(hash: &mut i32, items: &'a [T]) -> &'a [T] {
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

/// Takes in fewer than 16 bytes. What lies after them is given the weight zero.
#[inline]
#[target_feature(enable = "avx2")]
fn hash_tail<T: Element>(hash: i32, bytes: &[T]) -> Option<i32> {
    static WEIGHTS: [i32; 2 * VECTOR] = {
        let (mut weights, mut power) = ([0; 2 * VECTOR], 0);
        while power < VECTOR {
            weights[VECTOR - 1 - power] = HASH_FACTOR.wrapping_pow(power as u32);
            power += 1;
        }
        weights
    };
    (size_of::<T>() == 1 && bytes.len() < VECTOR).then_some(())?;
    let items = peek(bytes)?;
    let (step, weights) = WEIGHTS[VECTOR - 1 - bytes.len()..][..=VECTOR].split_first()?;
    // Left to itself, the compiler takes the bytes apart one by one.
    let terms = |items: __m128i, weights: &[i32]| {
        let items = if T::IS_SIGNED_BYTE { _mm256_cvtepi8_epi32(items) } else { _mm256_cvtepu8_epi32(items) };
        // SAFETY: eight weights fill a vector.
        _mm256_mullo_epi32(items, unsafe { _mm256_loadu_si256(weights[..8].as_ptr().cast()) })
    };
    let sums = _mm256_add_epi32(terms(items, weights), terms(_mm_srli_si128::<8>(items), &weights[8..]));
    let sums = _mm_add_epi32(_mm256_castsi256_si128(sums), _mm256_extracti128_si256::<1>(sums));
    let sums = _mm_add_epi32(sums, _mm_srli_si128::<8>(sums));
    Some(hash.wrapping_mul(*step).wrapping_add(_mm_cvtsi128_si32(_mm_add_epi32(sums, _mm_srli_si128::<4>(sums)))))
}

/// Continues `hash` over the items: times 31, plus the next.
///
/// # Safety
/// The processor has AVX2.
#[target_feature(enable = "avx2")]
pub fn hash<T: Element>(mut hash: i32, items: &[T]) -> i32 {
    let rest = hash_groups::<T, 32>(&mut hash, items);
    let rest = hash_groups::<T, VECTOR>(&mut hash, rest);
    if let Some(hash) = hash_tail(hash, rest) {
        return hash;
    }
    let rest = hash_groups::<T, 8>(&mut hash, rest);
    rest.iter().fold(hash, |hash, &item| hash.wrapping_mul(HASH_FACTOR).wrapping_add(item.into()))
}
