//! AES with its ECB, CBC and counter modes. The class library has expanded the key already, in a layout of its own, so the
//! rounds are done here and not by a crate.
//!
//! A mode's input and output may be the same bytes, so both are cells. They have the same length.

use std::arch::x86_64::{
    __m128i, __m512i, _mm_aesdec_si128, _mm_aesdeclast_si128, _mm_aesenc_si128, _mm_aesenclast_si128, _mm_set_epi64x,
    _mm_shuffle_epi8, _mm_xor_si128, _mm512_add_epi64, _mm512_aesdec_epi128, _mm512_aesdeclast_epi128,
    _mm512_aesenc_epi128, _mm512_aesenclast_epi128, _mm512_broadcast_i32x4, _mm512_loadu_si512, _mm512_storeu_si512,
    _mm512_xor_si512,
};
use std::cell::Cell;
use std::mem::transmute;

use crate::ghash::{reversed, vector};

pub const BLOCK: usize = 16;
/// So many blocks go through the rounds side by side, which hides the instructions' latency.
const ABREAST: usize = 8;
/// The same with AVX-512, which has four blocks in a vector.
const WIDE: usize = 32;

pub type Block = [Cell<u8>; BLOCK];

#[inline(always)]
fn load(block: &Block) -> __m128i {
    // SAFETY: a block has a vector's size.
    unsafe { block.as_ptr().cast::<__m128i>().read_unaligned() }
}

#[inline(always)]
fn store(block: &Block, value: __m128i) {
    // SAFETY: a block has a vector's size, and cells may be written.
    unsafe { block.as_ptr().cast::<__m128i>().cast_mut().write_unaligned(value) }
}

/// The round keys, as big-endian words. For decryption, the last round's key comes first.
#[derive(Clone, Copy)]
pub struct Keys<'a>(&'a [[u32; 4]]);

impl<'a> Keys<'a> {
    /// Takes the words that a key of 128, 192 or 256 bits expands to.
    #[inline]
    pub fn new(words: &'a [u32]) -> Option<Self> {
        matches!(words.len(), 44 | 52 | 60).then(|| Self(words.as_chunks().0))
    }

    #[inline]
    #[target_feature(enable = "aes,ssse3")]
    fn get(self, round: usize) -> __m128i {
        // SAFETY: any four words are a vector.
        let words = unsafe { transmute::<[u32; 4], __m128i>(self.0[round]) };
        _mm_shuffle_epi8(words, _mm_set_epi64x(0x0c0d_0e0f_0809_0a0b, 0x0405_0607_0001_0203))
    }

    #[inline]
    #[target_feature(enable = "aes,ssse3")]
    fn encrypt<const N: usize>(self, mut blocks: [__m128i; N]) -> [__m128i; N] {
        let last = self.0.len() - 1;
        for block in &mut blocks {
            *block = _mm_xor_si128(*block, self.get(0));
        }
        for round in 1..last {
            let key = self.get(round);
            for block in &mut blocks {
                *block = _mm_aesenc_si128(*block, key);
            }
        }
        for block in &mut blocks {
            *block = _mm_aesenclast_si128(*block, self.get(last));
        }
        blocks
    }

    #[inline]
    #[target_feature(enable = "aes,ssse3")]
    fn decrypt<const N: usize>(self, mut blocks: [__m128i; N]) -> [__m128i; N] {
        for block in &mut blocks {
            *block = _mm_xor_si128(*block, self.get(1));
        }
        for round in 2..self.0.len() {
            let key = self.get(round);
            for block in &mut blocks {
                *block = _mm_aesdec_si128(*block, key);
            }
        }
        for block in &mut blocks {
            *block = _mm_aesdeclast_si128(*block, self.get(0));
        }
        blocks
    }
}

/// # Safety
/// The processor has AES-NI and SSSE3.
#[inline]
#[target_feature(enable = "aes,ssse3")]
pub fn encrypt_block(keys: Keys, input: &Block, output: &Block) {
    store(output, keys.encrypt([load(input)])[0]);
}

/// # Safety
/// The processor has AES-NI and SSSE3.
#[inline]
#[target_feature(enable = "aes,ssse3")]
pub fn decrypt_block(keys: Keys, input: &Block, output: &Block) {
    store(output, keys.decrypt([load(input)])[0]);
}

/// CBC. `saved` holds the encrypted block that came before, and is left with the last.
///
/// # Safety
/// The processor has AES-NI and SSSE3.
#[inline]
#[target_feature(enable = "aes,ssse3")]
pub fn encrypt_chained(keys: Keys, saved: &Block, input: &[Block], output: &[Block]) {
    let mut previous = load(saved);
    for (plain, encrypted) in input.iter().zip(output) {
        [previous] = keys.encrypt([_mm_xor_si128(load(plain), previous)]);
        store(encrypted, previous);
    }
    store(saved, previous);
}

/// Undoes [`encrypt_chained`]. Here the output must lie apart from the input.
///
/// # Safety
/// The processor has AES-NI and SSSE3.
#[inline]
#[target_feature(enable = "aes,ssse3")]
pub fn decrypt_chained(keys: Keys, saved: &Block, input: &[Block], output: &[Block]) {
    let mut previous = load(saved);
    let rest = unchain::<ABREAST>(keys, (input, output), &mut previous);
    unchain::<1>(keys, rest, &mut previous);
    store(saved, previous);
}

/// Decrypts as many groups of `N` blocks as there are, and gives the blocks that are left.
#[inline]
#[target_feature(enable = "aes,ssse3")]
fn unchain<'a, const N: usize>(
    keys: Keys,
    (input, output): (&'a [Block], &'a [Block]),
    previous: &mut __m128i,
) -> (&'a [Block], &'a [Block]) {
    let (input, output) = (input.as_chunks::<N>(), output.as_chunks::<N>());
    for (encrypted, plain) in input.0.iter().zip(output.0) {
        let decrypted = keys.decrypt::<N>(std::array::from_fn(|index| load(&encrypted[index])));
        for index in 0..N {
            store(&plain[index], _mm_xor_si128(decrypted[index], *previous));
            *previous = load(&encrypted[index]);
        }
    }
    (input.1, output.1)
}

/// The next `N` blocks of the key stream.
#[inline]
#[target_feature(enable = "aes,ssse3")]
fn next_pads<const N: usize>(keys: Keys, counter: &mut u128) -> [__m128i; N] {
    let first = std::mem::replace(counter, counter.wrapping_add(N as u128));
    keys.encrypt(std::array::from_fn(|index| {
        // SAFETY: any sixteen bytes are a vector.
        unsafe { transmute::<[u8; BLOCK], __m128i>(first.wrapping_add(index as u128).to_be_bytes()) }
    }))
}

fn has_wide_aes() -> bool {
    is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("vaes")
}

/// Sends whole groups of blocks through the rounds. `before` makes each four that go in from the input, and `after`
/// makes the output from the input and from what comes out.
#[inline]
#[target_feature(enable = "aes,ssse3,vaes,avx512bw")]
fn crypt_widely<const DECRYPTS: bool>(
    keys: Keys,
    (input, output): (&[[Block; WIDE]], &[[Block; WIDE]]),
    mut before: impl FnMut(__m512i) -> __m512i,
    after: impl Fn(__m512i, __m512i) -> __m512i,
) {
    let (mut wide_keys, last) = ([vector([0; 4]); 15], keys.0.len() - 1);
    for (round, key) in wide_keys[..=last].iter_mut().enumerate() {
        *key = _mm512_broadcast_i32x4(keys.get(if !DECRYPTS {
            round
        } else if round < last {
            round + 1
        } else {
            0
        }));
    }
    for (input, output) in input.iter().zip(output) {
        // SAFETY: the group has four blocks for each index.
        let read = |index: usize| unsafe { _mm512_loadu_si512(input.as_ptr().add(4 * index).cast()) };
        let mut all = [wide_keys[0]; WIDE / 4];
        for (index, four) in all.iter_mut().enumerate() {
            *four = _mm512_xor_si512(*four, before(read(index)));
        }
        for &key in &wide_keys[1..last] {
            for four in &mut all {
                *four = if DECRYPTS { _mm512_aesdec_epi128(*four, key) } else { _mm512_aesenc_epi128(*four, key) };
            }
        }
        for (index, four) in all.into_iter().enumerate() {
            let key = wide_keys[last];
            let four = if DECRYPTS { _mm512_aesdeclast_epi128(four, key) } else { _mm512_aesenclast_epi128(four, key) };
            // SAFETY: as above, and cells may be written.
            unsafe { _mm512_storeu_si512(output.as_ptr().add(4 * index).cast_mut().cast(), after(read(index), four)) };
        }
    }
}

/// The counter's lower half does not wrap around meanwhile.
#[target_feature(enable = "aes,ssse3,vaes,avx512bw")]
fn count_widely(keys: Keys, counter: u128, groups: (&[[Block; WIDE]], &[[Block; WIDE]])) {
    let mut next = vector([0, 1, 2, 3].map(|lane| counter + lane));
    let counters = |_| {
        let counters = next;
        next = _mm512_add_epi64(next, vector([4; 4]));
        reversed(counters)
    };
    crypt_widely::<false>(keys, groups, counters, |input, pads| _mm512_xor_si512(input, pads));
}

/// ECB.
///
/// # Safety
/// The processor has AES-NI and SSSE3.
#[inline]
#[target_feature(enable = "aes,ssse3")]
pub fn crypt_each<const DECRYPTS: bool>(keys: Keys, input: &[Block], output: &[Block]) {
    let done = if has_wide_aes() { input.len() / WIDE * WIDE } else { 0 };
    if done > 0 {
        // SAFETY: the processor has the instructions.
        unsafe {
            crypt_widely::<DECRYPTS>(keys, (input.as_chunks().0, output.as_chunks().0), |four| four, |_, four| four)
        };
    }
    for (input, output) in input.iter().zip(output).skip(done) {
        if DECRYPTS { decrypt_block(keys, input, output) } else { encrypt_block(keys, input, output) }
    }
}

/// Where the counter mode has got to in its key stream.
pub struct Stream<'a> {
    /// What the next pad is made from, as a big-endian number.
    pub counter: &'a Block,
    pub pad: &'a Block,
    /// How many bytes of the pad have been used.
    pub used: usize,
}

/// Encrypts or decrypts, and gives the stream's new `used`.
///
/// # Safety
/// The processor has AES-NI and SSSE3.
#[inline]
#[target_feature(enable = "aes,ssse3")]
pub fn crypt_by_counter(keys: Keys, stream: Stream, input: &[Cell<u8>], output: &[Cell<u8>]) -> usize {
    let Stream { counter: saved, pad, mut used } = stream;
    let output = &output[..input.len()];
    let (mut counter, mut done) = (u128::from_be_bytes(saved.each_ref().map(Cell::get)), 0);
    while done < input.len() {
        let (input, output) = (&input[done..], &output[done..]);
        let (sources, targets) = (input.as_chunks::<BLOCK>().0, output.as_chunks::<BLOCK>().0);
        if used < BLOCK {
            let bytes = input.iter().zip(output).zip(&pad[used..]);
            let length = bytes.len();
            bytes.for_each(|((source, target), pad)| target.set(source.get() ^ pad.get()));
            (used, done) = (used + length, done + length);
        } else if sources.len() >= WIDE
            && (counter as u64).checked_add(sources.len() as u64).is_some()
            && has_wide_aes()
        {
            // SAFETY: the processor has the instructions.
            unsafe { count_widely(keys, counter, (sources.as_chunks().0, targets.as_chunks().0)) };
            let count = sources.len() / WIDE * WIDE;
            (counter, done) = (counter + count as u128, done + count * BLOCK);
        } else if sources.len() >= ABREAST {
            let pads = next_pads::<ABREAST>(keys, &mut counter);
            for index in 0..ABREAST {
                store(&targets[index], _mm_xor_si128(load(&sources[index]), pads[index]));
            }
            store(pad, pads[ABREAST - 1]);
            done += ABREAST * BLOCK;
        } else {
            store(pad, next_pads::<1>(keys, &mut counter)[0]);
            match sources.first() {
                Some(source) => {
                    store(&targets[0], _mm_xor_si128(load(source), load(pad)));
                    done += BLOCK;
                }
                None => used = 0,
            }
        }
    }
    saved.iter().zip(counter.to_be_bytes()).for_each(|(cell, byte)| cell.set(byte));
    used
}
