//! GCM's hash. The `ghash` crate has no code for AVX-512, which is four times as fast on long input.
//!
//! With its bytes reversed, a block is an element of POLYVAL's field (RFC 8452, appendix A), where a product needs no
//! shift. Each lane of a vector hashes every fourth block.

use std::arch::x86_64::{
    __m512i, _mm512_clmulepi64_epi128, _mm512_set_epi64, _mm512_shuffle_epi8, _mm512_shuffle_epi32, _mm512_xor_si512,
};
use std::mem::transmute;

use ghash::GHash;
use ghash::universal_hash::UniversalHash;

type Block = [u8; 16];

/// Four vectors of four blocks share one reduction.
const GROUP: usize = 16;
/// The field's polynomial, without its highest term.
const POLYNOMIAL: u128 = 0xc2 << 120 | 1;

/// Takes in blocks. The state and the key have their high halves first.
#[inline]
pub fn absorb(state: &mut [u64; 2], key: [u64; 2], mut blocks: &[Block]) {
    let [mut sum, key] = [*state, key].map(|[high, low]| u128::from(high) << 64 | u128::from(low));
    if blocks.len() >= GROUP && is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("vpclmulqdq") {
        let groups;
        (groups, blocks) = blocks.as_chunks();
        // SAFETY: the processor has the instructions.
        sum = unsafe { absorb_groups(sum, key, groups) };
    }
    if let Some((first, rest)) = blocks.split_first() {
        let mut hash = GHash::new(&key.to_be_bytes().into());
        // The crate starts from zero, and a state is only ever added to the next block.
        hash.update(&[(sum ^ u128::from_be_bytes(*first)).to_be_bytes().into()]);
        hash.update_padded(rest.as_flattened());
        sum = u128::from_be_bytes(hash.finalize().into());
    }
    *state = [(sum >> 64) as u64, sum as u64];
}

#[inline(always)]
pub(crate) fn vector(lanes: [u128; 4]) -> __m512i {
    // SAFETY: any 64 bytes are a vector.
    unsafe { transmute(lanes) }
}

#[inline(always)]
fn lanes(vector: __m512i) -> [u128; 4] {
    // SAFETY: any 64 bytes are four numbers.
    unsafe { transmute(vector) }
}

/// Reverses the bytes of each lane.
#[inline]
#[target_feature(enable = "avx512bw")]
pub(crate) fn reversed(blocks: __m512i) -> __m512i {
    let (high, low) = (0x0001_0203_0405_0607, 0x0809_0a0b_0c0d_0e0f);
    _mm512_shuffle_epi8(blocks, _mm512_set_epi64(high, low, high, low, high, low, high, low))
}

/// The sum of the pairs' products, lane by lane.
#[inline]
#[target_feature(enable = "avx512bw,vpclmulqdq")]
fn dot<const N: usize>(pairs: [(__m512i, __m512i); N]) -> __m512i {
    let add = |left, right| _mm512_xor_si512(left, right);
    let [mut low, mut middle, mut high] = [vector([0; 4]); 3];
    for (left, right) in pairs {
        low = add(low, _mm512_clmulepi64_epi128::<0x00>(left, right));
        middle = add(middle, _mm512_clmulepi64_epi128::<0x01>(left, right));
        middle = add(middle, _mm512_clmulepi64_epi128::<0x10>(left, right));
        high = add(high, _mm512_clmulepi64_epi128::<0x11>(left, right));
    }
    // Montgomery's reduction, 64 bits at a time.
    let fold =
        |part| add(_mm512_shuffle_epi32::<0x4e>(part), _mm512_clmulepi64_epi128::<0x10>(part, vector([POLYNOMIAL; 4])));
    add(high, fold(add(middle, fold(low))))
}

#[target_feature(enable = "avx512bw,vpclmulqdq")]
fn absorb_groups(start: u128, key: u128, groups: &[[Block; GROUP]]) -> u128 {
    let first = vector([key << 1 ^ POLYNOMIAL & (key >> 127).wrapping_neg(); 4]);
    let second = dot([(first, first)]);
    let (third, fourth) = (dot([(second, first)]), dot([(second, second)]));
    let eighth = dot([(fourth, fourth)]);
    let (twelfth, sixteenth) = (dot([(eighth, fourth)]), dot([(eighth, eighth)]));
    let (mut sums, mut start) = (vector([0; 4]), vector([start, 0, 0, 0]));
    for group in groups {
        // SAFETY: any 256 bytes are four vectors.
        let [a, b, c, d] = unsafe { transmute::<[Block; GROUP], [__m512i; 4]>(*group) };
        let a = _mm512_xor_si512(reversed(a), std::mem::replace(&mut start, vector([0; 4])));
        let earlier = dot([(a, twelfth), (reversed(b), eighth), (reversed(c), fourth), (sums, sixteenth)]);
        sums = _mm512_xor_si512(earlier, reversed(d));
    }
    let powers = vector([fourth, third, second, first].map(|power| lanes(power)[0]));
    lanes(dot([(sums, powers)])).into_iter().fold(0, |sum, lane| sum ^ lane)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_blocks_give_what_one_at_a_time_does() {
        let mut random = fastrand::Rng::with_seed(5);
        for count in 0..100 {
            let [start, key] = [(); 2].map(|()| [random.u64(..), random.u64(..)]);
            let blocks = Vec::from_iter((0..count).map(|_| random.u128(..).to_le_bytes()));
            let (mut together, mut singly) = (start, start);
            absorb(&mut together, key, &blocks);
            blocks.chunks(1).for_each(|block| absorb(&mut singly, key, block));
            assert_eq!(together, singly, "{count} blocks");
        }
    }
}
