//! Scanning, widening and narrowing text for the charsets, and Base64.

use std::arch::x86_64::{
    __m128i, _mm_and_si128, _mm_cmpeq_epi8, _mm_movemask_epi8, _mm_or_si128, _mm_packus_epi16, _mm_set1_epi16,
    _mm_setzero_si128, _mm_storeu_si128,
};
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::Simd;
use base64::engine::general_purpose::NO_PAD;

/// How many items at the start fit. Whole groups are tested without a branch, which compiles to vector code.
#[inline(always)]
fn leading<T: Copy>(items: &[T], fits: impl Fn(T) -> bool) -> usize {
    const GROUP: usize = 16;
    let all_fit = |group: &&[T; GROUP]| group.iter().fold(true, |all, &item| all & fits(item));
    let checked = GROUP * items.as_chunks::<GROUP>().0.iter().take_while(all_fit).count();
    checked + items[checked..].iter().take_while(|&&item| fits(item)).count()
}

/// How many bytes at the start are ASCII.
#[inline(always)]
pub fn count_ascii(bytes: &[u8]) -> usize {
    leading(bytes, |byte| byte < 0x80)
}

#[inline(always)]
pub fn count_non_zero_ascii(bytes: &[u8]) -> usize {
    leading(bytes, |byte| byte as i8 > 0)
}

#[inline(always)]
pub fn widen(units: &mut [u16], bytes: &[u8]) {
    units.iter_mut().zip(bytes).for_each(|(unit, &byte)| *unit = byte.into());
}

/// Copies units to bytes while they are below `limit`, a power of two up to 256, and gives how many were. It reads each
/// unit that it copies once: tested first and read again, one that another thread has changed would lose its high bits.
#[inline(always)]
pub fn narrow(bytes: &mut [u8], units: &[u16], limit: u16) -> usize {
    const GROUP: usize = 16;
    #[repr(C, packed)]
    struct Unaligned(__m128i);

    let mut done = 0;
    for (bytes, units) in bytes.as_chunks_mut::<GROUP>().0.iter_mut().zip(units.as_chunks::<GROUP>().0) {
        // SAFETY: the units fill two vectors and the bytes one, and every x86-64 has these instructions.
        unsafe {
            let start = units.as_ptr().cast::<Unaligned>();
            let (low, high) = (start.read_volatile().0, start.add(1).read_volatile().0);
            let excess = _mm_and_si128(_mm_or_si128(low, high), _mm_set1_epi16(limit.wrapping_neg() as i16));
            if _mm_movemask_epi8(_mm_cmpeq_epi8(excess, _mm_setzero_si128())) != 0xffff {
                break;
            }
            _mm_storeu_si128(bytes.as_mut_ptr().cast(), _mm_packus_epi16(low, high));
        }
        done += GROUP;
    }
    // SAFETY: a reference can be read.
    let rest = units[done..].iter().map(|unit| unsafe { std::ptr::read_volatile(unit) });
    for (byte, unit) in bytes[done..].iter_mut().zip(rest.take_while(|&unit| unit < limit)) {
        *byte = unit as u8;
        done += 1;
    }
    done
}

#[inline]
fn base64(is_for_urls: bool) -> &'static Simd {
    static ENGINES: LazyLock<[Simd; 2]> = LazyLock::new(|| [Simd::standard(NO_PAD), Simd::url_safe(NO_PAD)]);
    &ENGINES[usize::from(is_for_urls)]
}

/// Writes the digits, with no padding, and gives how many there are if `text` has room for them.
#[inline]
pub fn encode_base64(text: &mut [u8], bytes: &[u8], is_for_urls: bool) -> Option<usize> {
    base64(is_for_urls).encode_slice(bytes, text).ok()
}

/// How many groups of four digits come before any other character.
#[inline]
pub fn count_base64_groups(text: &[u8], is_for_urls: bool) -> usize {
    let signs = if is_for_urls { b"-_" } else { b"+/" };
    let is_digit = |byte: u8| {
        ((byte | 0x20).wrapping_sub(b'a') < 26)
            | (byte.wrapping_sub(b'0') < 10)
            | (byte == signs[0])
            | (byte == signs[1])
    };
    leading(text, is_digit) / 4
}

/// Gives how many bytes the text makes, if it is all digits and `bytes` has room.
#[inline]
pub fn decode_base64(bytes: &mut [u8], text: &[u8], is_for_urls: bool) -> Option<usize> {
    base64(is_for_urls).decode_slice(text, bytes).ok()
}
