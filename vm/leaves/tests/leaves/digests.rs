use derny_leaves::digests::append_to_crc32c;
use derny_leaves::ghash;

use crate::{bytes, random_bytes};

fn hashed(state: u128, key: u128, data: &[u8]) -> u128 {
    let halves = |number: u128| [(number >> 64) as u64, number as u64];
    let mut state = halves(state);
    ghash::absorb(&mut state, halves(key), data.as_chunks().0);
    u128::from(state[0]) << 64 | u128::from(state[1])
}

/// Test case 2 of McGrew and Viega, "The Galois/Counter Mode of Operation".
#[test]
fn the_published_example_of_ghash() {
    let data = bytes("0388dace60b6a392f328c2b971b2fe7800000000000000000000000000000080");
    assert_eq!(hashed(0, 0x66e94bd4ef8a2c3b884cfa59ca342b2e, &data), 0xf38cbb1ad69223dcc3457ae5b6b0f885);
}

#[test]
fn ghash_continues_from_any_state() {
    let times = |left: u128, right: u128| {
        let halve = |value: u128| value >> 1 ^ ((value & 1) * (0xe1 << 120));
        (0..128).fold(0, |product, bit| halve(product) ^ (right * (left >> bit & 1)))
    };
    let mut random = fastrand::Rng::with_seed(2);
    for count in 0..40 {
        let (state, key, data) = (random.u128(..), random.u128(..), random_bytes(&mut random, 16 * count));
        let expected =
            data.as_chunks().0.iter().fold(state, |state, &block| times(state ^ u128::from_be_bytes(block), key));
        assert_eq!(hashed(state, key, &data), expected);
    }
}

/// The examples of RFC 3720, B.4.
#[test]
fn crc32c_is_kept_inverted_between_calls() {
    for (data, expected) in
        [(vec![0; 32], 0x8a9136aa), (vec![0xff; 32], 0x62a8ab43), (Vec::from_iter(0..32), 0x46dd794e)]
    {
        assert_eq!(!data.chunks(13).fold(-1, append_to_crc32c) as u32, expected);
    }
}
