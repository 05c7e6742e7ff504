//! Base64 without padding. The crate has nothing for AVX-512, whose shuffles of bytes look up 64 digits at once.

use std::arch::x86_64::*;
use std::array::from_fn;
use std::mem::transmute;
use std::sync::LazyLock;

use base64::Engine;
use base64::alphabet::{STANDARD, URL_SAFE};
use base64::engine::Simd;
use base64::engine::general_purpose::NO_PAD;

use crate::encodings::leading;

/// What one vector holds of each.
const DIGITS: usize = 64;
const BYTES: usize = 48;
const NO_DIGIT: u8 = 0x80;

pub struct Alphabet {
    engine: Simd,
    digits: [u8; DIGITS],
    /// By ASCII character.
    values: [u8; 128],
}

fn vector(bytes: [u8; 64]) -> __m512i {
    // SAFETY: a vector is any 64 bytes.
    unsafe { transmute(bytes) }
}

fn bytes_of(vector: __m512i) -> [u8; 64] {
    // SAFETY: as above.
    unsafe { transmute(vector) }
}

impl Alphabet {
    #[inline]
    pub fn of(is_for_urls: bool) -> &'static Self {
        static BOTH: LazyLock<[Alphabet; 2]> = LazyLock::new(|| {
            [(Simd::standard(NO_PAD), STANDARD), (Simd::url_safe(NO_PAD), URL_SAFE)].map(|(engine, alphabet)| {
                let digits: [u8; DIGITS] = from_fn(|value| alphabet.as_str().as_bytes()[value]);
                let value = |code| digits.iter().position(|&digit| usize::from(digit) == code);
                Alphabet { engine, digits, values: from_fn(|code| value(code).map_or(NO_DIGIT, |value| value as u8)) }
            })
        });
        &BOTH[usize::from(is_for_urls)]
    }

    /// Gives how many digits there are, if `text` has room for them.
    #[inline]
    pub fn encode(&self, text: &mut [u8], bytes: &[u8]) -> Option<usize> {
        self.engine.encode_slice(bytes, text).ok()
    }

    /// Decodes the groups of four digits that come before any other character and fit, and gives how many bytes they make.
    #[inline(always)]
    pub fn decode(&self, bytes: &mut [u8], text: &[u8]) -> Option<usize> {
        let [.., plus, slash] = self.digits;
        let is_digit = |byte: u8| {
            ((byte | 0x20).wrapping_sub(b'a') < 26) | (byte.wrapping_sub(b'0') < 10) | (byte == plus) | (byte == slash)
        };
        let groups = (leading(text, is_digit) / 4).min(bytes.len() / 3);
        self.engine.decode_slice(&text[..4 * groups], &mut bytes[..3 * groups]).ok()
    }

    /// # Safety
    /// The processor has these features.
    #[target_feature(enable = "avx512bw,avx512vbmi")]
    pub fn encode_widely(&self, text: &mut [u8], bytes: &[u8]) -> Option<usize> {
        // Each int gets three bytes with the first on top, and then each of its bytes gets six bits of those.
        let order = vector(from_fn(|at| (at / 4 * 3 + 2 - (at % 4).min(2)) as u8));
        let places = vector(from_fn(|at| (at % 8 / 4 * 32 + 18 - at % 4 * 6) as u8));
        let mut done = 0;
        for (text, bytes) in text.as_chunks_mut::<DIGITS>().0.iter_mut().zip(bytes.as_chunks::<BYTES>().0) {
            // SAFETY: the mask has a bit for each of the bytes.
            let bytes = unsafe { _mm512_maskz_loadu_epi8((1 << BYTES) - 1, bytes.as_ptr().cast()) };
            let values = _mm512_multishift_epi64_epi8(places, _mm512_permutexvar_epi8(order, bytes));
            (*text, done) = (bytes_of(_mm512_permutexvar_epi8(values, vector(self.digits))), done + 1);
        }
        Some(done * DIGITS + self.encode(&mut text[done * DIGITS..], &bytes[done * BYTES..])?)
    }

    /// # Safety
    /// The processor has these features.
    #[target_feature(enable = "avx512bw,avx512vbmi")]
    pub fn decode_widely(&self, bytes: &mut [u8], text: &[u8]) -> Option<usize> {
        let [low, high] = [0, 1].map(|half| vector(self.values.as_chunks().0[half]));
        let order = vector(from_fn(|at| (at / 3 * 4 + 2 - at % 3) as u8));
        let mut done = 0;
        for (bytes, &text) in bytes.as_chunks_mut::<BYTES>().0.iter_mut().zip(text.as_chunks::<DIGITS>().0) {
            let values = _mm512_permutex2var_epi8(low, vector(text), high);
            if _mm512_movepi8_mask(_mm512_or_si512(values, vector(text))) != 0 {
                break;
            }
            let pairs = _mm512_maddubs_epi16(values, _mm512_set1_epi16(1 << 8 | 1 << 6));
            let groups = _mm512_madd_epi16(pairs, _mm512_set1_epi32(1 << 16 | 1 << 12));
            bytes.copy_from_slice(&bytes_of(_mm512_permutexvar_epi8(order, groups))[..BYTES]);
            done += 1;
        }
        Some(done * BYTES + self.decode(&mut bytes[done * BYTES..], &text[done * DIGITS..])?)
    }
}
