//! Poly1305's polynomial, continued from a sum that the class library keeps in five limbs of 26 bits. No crate can be
//! given that state.

use std::array::from_fn;

const BLOCK: usize = 16;
const BITS: u32 = 26;
const MASK: u64 = (1 << BITS) - 1;
/// So many blocks are taken side by side, in loops that the compiler turns into vector instructions.
const LANES: usize = 8;

/// A number modulo 2^130 - 5, lowest limb first. Each limb has at most 28 bits.
type Number = [u64; 5];

/// Brings the limbs back to about 26 bits.
#[inline(always)]
fn carry(mut limbs: Number) -> Number {
    for from in [0, 3, 1, 4, 2, 0, 3] {
        let excess = limbs[from] >> BITS;
        limbs[from] &= MASK;
        limbs[(from + 1) % 5] += if from == 4 { excess + (excess << 2) } else { excess };
    }
    limbs
}

#[inline(always)]
fn multiply(left: Number, right: Number) -> Number {
    let mut sums = [0; 5];
    for (i, &left) in left.iter().enumerate() {
        for (j, &right) in right.iter().enumerate() {
            let right = if i + j < 5 { right } else { 5 * right };
            sums[(i + j) % 5] += u64::from(left as u32) * u64::from(right as u32);
        }
    }
    carry(sums)
}

#[inline(always)]
fn add_block(sum: Number, low: u64, high: u64) -> Number {
    let block =
        [low & MASK, low >> 26 & MASK, (low >> 52 | high << 12) & MASK, high >> 14 & MASK, high >> 40 | 1 << 24];
    from_fn(|limb| sum[limb] + block[limb])
}

#[inline(always)]
fn halves(block: &[u8; BLOCK]) -> [u64; 2] {
    from_fn(|half| u64::from_le_bytes(block.as_chunks().0[half]))
}

/// The library's limbs have signs. A multiple of the modulus does away with those.
fn from_signed(limbs: [i64; 5]) -> Number {
    let modulus = [MASK - 4, MASK, MASK, MASK, MASK];
    carry(from_fn(|limb| (modulus[limb] << 6).wrapping_add_signed((limbs[limb] as i32).into())))
}

/// Each lane has the sum of every eighth block.
#[inline(always)]
fn absorb_groups(sum: Number, key: Number, groups: &[[[u8; BLOCK]; LANES]]) -> Number {
    let mut powers = [key; LANES];
    (1..LANES).for_each(|index| powers[index] = multiply(powers[index / 2], powers[(index - 1) / 2]));
    let mut sums: [[u64; LANES]; 5] = sum.map(|limb| from_fn(|lane| if lane == 0 { limb } else { 0 }));
    let mut factors: [[u64; LANES]; 5] = powers[LANES - 1].map(|limb| [limb; LANES]);
    for (index, group) in groups.iter().enumerate() {
        if index + 1 == groups.len() {
            factors = from_fn(|limb| from_fn(|lane| powers[LANES - 1 - lane][limb]));
        }
        // It keeps the compiler from unrolling this loop, which it would then not vectorize.
        for lane in 0..std::hint::black_box(LANES).min(LANES) {
            let [low, high] = halves(&group[lane]);
            let product =
                multiply(add_block(from_fn(|limb| sums[limb][lane]), low, high), from_fn(|limb| factors[limb][lane]));
            (0..5).for_each(|limb| sums[limb][lane] = product[limb]);
        }
    }
    carry(sums.map(|lanes| lanes.iter().sum()))
}

/// Takes in whole blocks.
pub fn absorb(state: &mut [i64; 5], key: [i64; 5], blocks: &[[u8; BLOCK]]) {
    #[target_feature(enable = "avx512f,avx512vl,avx512bw")]
    fn with_avx512(state: &mut [i64; 5], key: [i64; 5], blocks: &[[u8; BLOCK]]) {
        absorb_inline(state, key, blocks);
    }
    if is_x86_feature_detected!("avx512vl") && is_x86_feature_detected!("avx512bw") {
        // SAFETY: the processor has the instructions.
        unsafe { with_avx512(state, key, blocks) }
    } else {
        absorb_inline(state, key, blocks)
    }
}

#[inline(always)]
fn absorb_inline(state: &mut [i64; 5], key: [i64; 5], mut blocks: &[[u8; BLOCK]]) {
    let (mut sum, key) = (from_signed(*state), from_signed(key));
    if blocks.len() >= 2 * LANES {
        let groups;
        (groups, blocks) = blocks.as_chunks();
        sum = absorb_groups(sum, key, groups);
    }
    for [low, high] in blocks.iter().map(halves) {
        sum = multiply(add_block(sum, low, high), key);
    }
    *state = sum.map(|limb| limb as i64);
}

#[cfg(test)]
mod tests {
    use num_bigint::BigInt;

    use super::*;

    #[test]
    fn sums_are_those_of_big_numbers() {
        let (mut random, modulus) = (fastrand::Rng::with_seed(3), (BigInt::from(1) << 130) - 5);
        let value = |limbs: [i64; 5]| limbs.iter().rev().fold(BigInt::ZERO, |high, &limb| (high << BITS) + limb);
        for count in (0..70).flat_map(|count| [count; 6]) {
            let is_extreme = random.bool();
            let [start, key] = [(); 2].map(|()| {
                [(); 5].map(|()| {
                    if is_extreme { [-1 << 27, 1 << 27][random.usize(..2)] } else { random.i64(-1 << 26..1 << 26) }
                })
            });
            let blocks = Vec::from_iter((0..count).map(|_| if is_extreme { u128::MAX } else { random.u128(..) }));
            let expected = blocks
                .iter()
                .fold(value(start), |sum, &block| (sum + block + (BigInt::from(1) << 128)) * value(key) % &modulus);
            for function in [absorb, absorb_inline] {
                let mut state = start;
                function(&mut state, key, &Vec::from_iter(blocks.iter().map(|block| block.to_le_bytes())));
                assert_eq!((value(state) - &expected) % &modulus, BigInt::ZERO, "{count} blocks");
                assert!(state.iter().all(|limb| (0..1 << 27).contains(limb)));
            }
        }
    }
}
