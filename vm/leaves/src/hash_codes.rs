//! The hash code that Java gives strings and arrays.
//!
//! It is written with intrinsics, since the compiler takes the plain loops apart into single elements.

use std::arch::x86_64::*;

use crate::tails::{VECTOR, peek};

const HASH_FACTOR: i32 = 31;
/// The ints in a vector of AVX2.
const LANES: usize = 8;
/// So many sums hide the time that a multiplication takes.
const SUMS: usize = 4;

pub trait Element: Copy + Into<i32> {
    const IS_SIGNED: bool;
}

macro_rules! elements {
    ($($type:ty),*) => {$(
        impl Element for $type {
            const IS_SIGNED: bool = <$type>::MIN != 0;
        }
    )*};
}

elements!(u8, i8, u16, i16, i32);

/// What a hash code is multiplied by when so many items follow.
const fn weight(items: usize) -> i32 {
    HASH_FACTOR.wrapping_pow(items as u32)
}

/// How many items fill a vector.
const fn per_vector<T>() -> usize {
    size_of::<__m256i>() / size_of::<T>()
}

/// Turns each lane into the hash code of the items that lie in it.
#[inline]
#[target_feature(enable = "avx2")]
fn hash_lanes<T: Element>(items: __m256i) -> __m256i {
    let of_bytes = _mm256_set1_epi16(1 << 8 | HASH_FACTOR as i16);
    let join = |halves, first_weight: i32| _mm256_madd_epi16(halves, _mm256_set1_epi32(1 << 16 | first_weight));
    match (size_of::<T>(), T::IS_SIGNED) {
        // The instruction takes its first operand as unsigned, and its second as signed.
        (1, false) => join(_mm256_maddubs_epi16(items, of_bytes), weight(2)),
        (1, true) => join(_mm256_maddubs_epi16(of_bytes, items), weight(2)),
        (2, true) => join(items, HASH_FACTOR),
        (2, false) => {
            let signed = join(_mm256_xor_si256(items, _mm256_set1_epi16(i16::MIN)), HASH_FACTOR);
            _mm256_add_epi32(signed, _mm256_set1_epi32((HASH_FACTOR + 1) << 15))
        }
        _ => items,
    }
}

#[inline]
#[target_feature(enable = "avx2")]
fn weighted(lanes: __m256i, weights: &[i32]) -> __m256i {
    // SAFETY: eight weights fill a vector.
    _mm256_mullo_epi32(lanes, unsafe { _mm256_loadu_si256(weights[..LANES].as_ptr().cast()) })
}

#[inline]
#[target_feature(enable = "avx2")]
fn total(sums: __m256i) -> i32 {
    let sums = _mm_add_epi32(_mm256_castsi256_si128(sums), _mm256_extracti128_si256::<1>(sums));
    let sums = _mm_add_epi32(sums, _mm_srli_si128::<8>(sums));
    _mm_cvtsi128_si32(_mm_add_epi32(sums, _mm_srli_si128::<4>(sums)))
}

/// Takes in as many groups of `N` vectors as there are, with a sum for each lane of a group. Gives the items left.
#[inline]
#[target_feature(enable = "avx2")]
fn hash_groups<'a, T: Element, const N: usize>(hash: &mut i32, items: &'a [T]) -> &'a [T] {
    let weights = const {
        let (mut weights, mut lane) = ([[0; LANES]; N], 0);
        while lane < N * LANES {
            weights[lane / LANES][lane % LANES] = weight((N * LANES - 1 - lane) * per_vector::<T>() / LANES);
            lane += 1;
        }
        weights
    };
    let (groups, step) = (items.chunks_exact(N * per_vector::<T>()), const { weight(N * per_vector::<T>()) });
    let (rest, mut sums) = (groups.remainder(), [_mm256_setzero_si256(); N]);
    if rest.len() < items.len() {
        for group in groups {
            *hash = hash.wrapping_mul(step);
            for (sum, part) in sums.iter_mut().zip(group.chunks_exact(per_vector::<T>())) {
                // SAFETY: the part fills a vector.
                let lanes = hash_lanes::<T>(unsafe { _mm256_loadu_si256(part.as_ptr().cast()) });
                *sum = _mm256_add_epi32(_mm256_mullo_epi32(*sum, _mm256_set1_epi32(step)), lanes);
            }
        }
        let mut all = _mm256_setzero_si256();
        for (&sum, weights) in sums.iter().zip(&weights) {
            all = _mm256_add_epi32(all, weighted(sum, weights));
        }
        *hash = hash.wrapping_add(total(all));
    }
    rest
}

/// Takes in up to 16 bytes of items. What lies after them is given the weight zero.
#[inline]
#[target_feature(enable = "avx2")]
fn hash_tail<T: Element>(hash: i32, items: &[T]) -> i32 {
    static WEIGHTS: [i32; 2 * VECTOR + 1] = {
        let (mut weights, mut power) = ([0; 2 * VECTOR + 1], 0);
        while power <= VECTOR {
            weights[VECTOR - power] = weight(power);
            power += 1;
        }
        weights
    };
    let Some(vector) = peek(items).filter(|_| size_of::<T>() < 4) else {
        return items.iter().fold(hash, |hash, &item| hash.wrapping_mul(HASH_FACTOR).wrapping_add(item.into()));
    };
    let weights = &WEIGHTS[VECTOR - items.len()..][..=VECTOR];
    let widen = |vector| match (size_of::<T>(), T::IS_SIGNED) {
        (1, true) => _mm256_cvtepi8_epi32(vector),
        (1, false) => _mm256_cvtepu8_epi32(vector),
        (_, true) => _mm256_cvtepi16_epi32(vector),
        (_, false) => _mm256_cvtepu16_epi32(vector),
    };
    let mut sums = weighted(widen(vector), &weights[1..]);
    if size_of::<T>() == 1 {
        sums = _mm256_add_epi32(sums, weighted(widen(_mm_srli_si128::<8>(vector)), &weights[1 + LANES..]));
    }
    hash.wrapping_mul(weights[0]).wrapping_add(total(sums))
}

/// Continues `hash` over the items: times 31, plus the next.
///
/// # Safety
/// The processor has AVX2.
#[inline]
#[target_feature(enable = "avx2")]
pub fn hash<T: Element>(hash: i32, items: &[T]) -> i32 {
    if size_of_val(items) <= VECTOR { hash_tail(hash, items) } else { hash_many(hash, items) }
}

#[inline(never)]
#[target_feature(enable = "avx2")]
fn hash_many<T: Element>(mut hash: i32, items: &[T]) -> i32 {
    let rest = hash_groups::<T, SUMS>(&mut hash, items);
    let rest = hash_groups::<T, 1>(&mut hash, rest);
    let (first, second) = rest.split_at(rest.len().min(VECTOR / size_of::<T>()));
    hash_tail(hash_tail(hash, first), second)
}
