//! The examples are NIST's, from FIPS 197 (appendix C) and SP 800-38A (appendix F).

use std::cell::Cell;

use derny_leaves::aes::{self, BLOCK, Block, Keys, Stream};

use crate::{bytes, random_bytes};

const MODES_KEY: &str = "2b7e151628aed2a6abf7158809cf4f3c";
const MODES_PLAIN: &str = "6bc1bee22e409f96e93d7e117393172aae2d8a571e03ac9c9eb76fac45af8e51\
    30c81c46a35ce411e5fbc1191a0a52eff69f2445df4f9b17ad2b417be66c3710";

/// In the field of AES.
fn times(left: u8, right: u8) -> u8 {
    let double = |value: u8| value << 1 ^ (0x1b * (value >> 7));
    (0..8).rev().fold(0, |product, bit| double(product) ^ (left * (right >> bit & 1)))
}

fn substitute(word: u32) -> u32 {
    u32::from_be_bytes(word.to_be_bytes().map(|byte| {
        let inverse = (0..=255).find(|&other| times(byte, other) == 1).unwrap_or(0);
        (0..5).fold(0x63, |sum, turn| sum ^ inverse.rotate_left(turn))
    }))
}

/// The round keys as the class library lays them out.
struct Cipher {
    encrypting: Vec<u32>,
    decrypting: Vec<u32>,
}

impl Cipher {
    fn new(key: &[u8]) -> Self {
        assert!(is_x86_feature_detected!("aes") && is_x86_feature_detected!("ssse3"), "these tests need AES-NI");
        let mut words: Vec<u32> = key.as_chunks().0.iter().map(|&word| u32::from_be_bytes(word)).collect();
        let (length, mut constant) = (words.len(), 1);
        for index in length..4 * (length + 7) {
            let mut word = words[index - 1];
            if index % length == 0 {
                word = substitute(word.rotate_left(8)) ^ u32::from(constant) << 24;
                constant = times(constant, 2);
            } else if length == 8 && index % length == 4 {
                word = substitute(word);
            }
            words.push(words[index - length] ^ word);
        }
        let unmix = |word: &u32| {
            let part = |(factor, place): (u8, u32)| {
                u32::from_be_bytes(word.rotate_left(8 * place).to_be_bytes().map(|byte| times(byte, factor)))
            };
            [14, 11, 13, 9].into_iter().zip(0..).map(part).fold(0, |sum, part| sum ^ part)
        };
        let (middle, last) = words[4..].split_at(words.len() - 8);
        let decrypting = words[..4].iter().chain(last).copied().chain(middle.rchunks(4).flatten().map(unmix)).collect();
        Self { encrypting: words, decrypting }
    }

    fn keys(&self) -> [Keys<'_>; 2] {
        [&self.encrypting, &self.decrypting].map(|words| Keys::new(words).unwrap())
    }

    fn encrypt(&self, input: &[u8]) -> Vec<u8> {
        let data = cells(input);
        // SAFETY: `new` has seen the instructions.
        unsafe { aes::encrypt_block(self.keys()[0], &blocks(&data)[0], &blocks(&data)[0]) };
        values(&data)
    }

    /// Encrypts in place in two calls, and checks that two calls decrypt the result.
    fn chain(&self, start: &[u8], plain: &[u8], split: usize) -> Vec<u8> {
        let (data, decrypted, saved) = (cells(plain), cells(&vec![0; plain.len()]), [cells(start), cells(start)]);
        let [encrypting, decrypting] = self.keys();
        for part in [0..split, split..plain.len() / BLOCK] {
            let (data, decrypted) = (&blocks(&data)[part.clone()], &blocks(&decrypted)[part]);
            // SAFETY: `new` has seen the instructions.
            unsafe {
                aes::encrypt_chained(encrypting, &blocks(&saved[0])[0], data, data);
                aes::decrypt_chained(decrypting, &blocks(&saved[1])[0], data, decrypted);
            }
        }
        assert_eq!(values(&decrypted), plain);
        values(&data)
    }

    /// Encrypts in place, so many bytes in each call.
    fn count(&self, start: &[u8], plain: &[u8], step: usize) -> Vec<u8> {
        let (data, counter, pad) = (cells(plain), cells(start), Block::default());
        data.chunks(step).fold(BLOCK, |used, part| {
            let stream = Stream { counter: &blocks(&counter)[0], pad: &pad, used };
            // SAFETY: `new` has seen the instructions.
            unsafe { aes::crypt_by_counter(self.keys()[0], stream, part, part) }
        });
        values(&data)
    }
}

fn cells(bytes: &[u8]) -> Vec<Cell<u8>> {
    bytes.iter().copied().map(Cell::new).collect()
}

fn blocks(cells: &[Cell<u8>]) -> &[Block] {
    cells.as_chunks().0
}

fn values(cells: &[Cell<u8>]) -> Vec<u8> {
    cells.iter().map(Cell::get).collect()
}

fn xor(left: &[u8], right: &[u8]) -> Vec<u8> {
    left.iter().zip(right).map(|(left, right)| left ^ right).collect()
}

#[test]
fn one_block_with_each_size_of_key() {
    let plain = bytes("00112233445566778899aabbccddeeff");
    for (size, expected) in [
        (16, "69c4e0d86a7b0430d8cdb78070b4c55a"),
        (24, "dda97ca4864cdfe06eaf70a0ec0d7191"),
        (32, "8ea2b7ca516745bfeafc49904b496089"),
    ] {
        let (cipher, decrypted) = (Cipher::new(&Vec::from_iter(0..size)), Block::default());
        assert_eq!(cipher.encrypt(&plain), bytes(expected));
        // SAFETY: `new` has seen the instructions.
        unsafe { aes::decrypt_block(cipher.keys()[1], &blocks(&cells(&bytes(expected)))[0], &decrypted) };
        assert_eq!(values(&decrypted), plain);
    }
    assert!(Keys::new(&[0; 48]).is_none());
}

#[test]
fn the_published_examples_of_the_modes() {
    let (cipher, plain) = (Cipher::new(&bytes(MODES_KEY)), bytes(MODES_PLAIN));
    assert_eq!(
        hex::encode(cipher.chain(&Vec::from_iter(0..16), &plain, 1)),
        "7649abac8119b246cee98e9b12e9197d5086cb9b507219ee95db113a917678b2\
        73bed6b8e3c1743b7116e69e222295163ff1caa1681fac09120eca307586e1a7"
    );
    assert_eq!(
        hex::encode(cipher.count(&Vec::from_iter(0xf0..=0xff), &plain, 23)),
        "874d6191b620e3261bef6864990db6ce9806f66b7970fdff8617187bb9fffdff\
        5ae4df3edbd5d35e5b4f09020db03eab1e031dda2fbe03d1792170a0f3009cee"
    );
}

#[test]
fn the_modes_agree_with_one_block_at_a_time() {
    let mut random = fastrand::Rng::with_seed(1);
    let ciphers = [16, 24, 32].map(|size| Cipher::new(&random_bytes(&mut random, size)));
    for cipher in ciphers.iter().cycle().take(300) {
        let count = random.usize(..120);
        let plain = random_bytes(&mut random, count * BLOCK);
        // Some counters carry into their upper half, and some wrap around.
        let near = [random.u128(..), 1 << 64, 0][random.usize(..3)];
        let start = near.wrapping_sub(random.u128(..100));
        let (mut chained, mut counted) = (start.to_be_bytes().to_vec(), Vec::new());
        for (block, index) in plain.chunks(BLOCK).zip(0..) {
            chained.extend(cipher.encrypt(&xor(block, &chained[chained.len() - BLOCK..])));
            counted.extend(xor(block, &cipher.encrypt(&start.wrapping_add(index).to_be_bytes())));
        }
        assert_eq!(cipher.chain(&start.to_be_bytes(), &plain, random.usize(..=count)), chained[BLOCK..]);
        assert_eq!(cipher.count(&start.to_be_bytes(), &plain, random.usize(1..2000)), counted);
    }
}
