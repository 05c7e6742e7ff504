//! ChaCha20's key stream. The `chacha20` crate uses AVX-512, which is four times as fast, only if the whole build is
//! configured for that. So that case is written here.

use std::arch::x86_64::{__m128i, __m512i, _mm512_add_epi32, _mm512_rol_epi32, _mm512_shuffle_epi32, _mm512_xor_si512};
use std::array::from_fn;
use std::mem::transmute;

use chacha20::ChaCha20;
use chacha20::cipher::{KeyIvInit, StreamCipher, StreamCipherSeek};

const BLOCK: u64 = 64;
/// Sixteen blocks, as the class library takes them.
pub type Stream = [u8; 1024];

/// Fills `stream` from the sixteen words of RFC 8439's state. It may give `None` where the counter wraps around.
#[inline]
pub fn key_stream(state: &[u32; 16], stream: &mut Stream) -> Option<()> {
    if !is_x86_feature_detected!("avx512f") {
        return by_crate(state, stream);
    }
    // SAFETY: the processor has the instructions.
    unsafe { with_avx512(state, stream) };
    Some(())
}

fn by_crate(state: &[u32; 16], stream: &mut Stream) -> Option<()> {
    let bytes = state.map(u32::to_le_bytes);
    let mut cipher = ChaCha20::new_from_slices(bytes[4..12].as_flattened(), bytes[13..].as_flattened()).ok()?;
    cipher.try_seek(u64::from(state[12]) * BLOCK).ok()?;
    cipher.try_write_keystream(stream).ok()
}

/// The rows of four blocks, each of which has one lane of 16 bytes.
type Rows = [__m512i; 4];

/// Mixes each column, and then turns the rows against each other, so that the diagonals become columns or the reverse.
#[inline]
#[target_feature(enable = "avx512f")]
fn round<const FIRST: i32, const THIRD: i32>([a, b, c, d]: Rows) -> Rows {
    let a = _mm512_add_epi32(a, b);
    let d = _mm512_rol_epi32::<16>(_mm512_xor_si512(d, a));
    let c = _mm512_add_epi32(c, d);
    let b = _mm512_rol_epi32::<12>(_mm512_xor_si512(b, c));
    let a = _mm512_add_epi32(a, b);
    let d = _mm512_rol_epi32::<8>(_mm512_xor_si512(d, a));
    let c = _mm512_add_epi32(c, d);
    // The second row is done last, so it is the one that stays.
    let b = _mm512_rol_epi32::<7>(_mm512_xor_si512(b, c));
    [_mm512_shuffle_epi32::<FIRST>(a), b, _mm512_shuffle_epi32::<THIRD>(c), _mm512_shuffle_epi32::<0x4e>(d)]
}

#[target_feature(enable = "avx512f")]
fn with_avx512(state: &[u32; 16], stream: &mut Stream) {
    let rows: &[[u32; 4]] = state.as_chunks().0;
    // SAFETY: any sixteen words are a vector.
    let vector = |lanes: [[u32; 4]; 4]| unsafe { transmute::<[[u32; 4]; 4], __m512i>(lanes) };
    let starts: [Rows; 4] = from_fn(|set| {
        let [a, b, c, d] = from_fn(|row| vector([rows[row]; 4]));
        [a, b, c, _mm512_add_epi32(d, vector(from_fn(|lane| [(4 * set + lane) as u32, 0, 0, 0])))]
    });
    let mut sets = starts;
    for _ in 0..10 {
        for rows in &mut sets {
            *rows = round::<0x39, 0x93>(round::<0x93, 0x39>(*rows));
        }
    }
    for set in 0..4 {
        for row in 0..4 {
            // SAFETY: a vector is four lanes, and the stream has 64 of those.
            unsafe {
                let lanes = transmute::<__m512i, [__m128i; 4]>(_mm512_add_epi32(sets[set][row], starts[set][row]));
                for (lane, words) in lanes.into_iter().enumerate() {
                    stream.as_mut_ptr().cast::<__m128i>().add(16 * set + 4 * lane + row).write_unaligned(words);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stream_is_that_of_rfc_8439() {
        let mut bytes = [&b"expand 32-byte k"[..], &Vec::from_iter(0..32), &[1, 0, 0, 0]].concat();
        bytes.extend(hex::decode("000000090000004a00000000").unwrap());
        let state = from_fn(|word| u32::from_le_bytes(bytes.as_chunks().0[word]));
        let [mut ours, mut theirs] = [[0; 1024]; 2];
        assert_eq!((key_stream(&state, &mut ours), by_crate(&state, &mut theirs)), (Some(()), Some(())));
        assert_eq!(hex::encode(&ours[..16]), "10f1e7e4d13b5915500fdd1fa32071c4");
        assert_eq!(ours, theirs);
    }
}
