//! Scanning and narrowing text for the charsets, and Base64.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::Simd;
use base64::engine::general_purpose::NO_PAD;

use super::arguments::{Array, Outcome, attempt};
use super::copying::narrow;

/// How many items at the start fit. Whole groups are tested without a branch, which compiles to vector code.
#[inline(always)]
pub fn leading<T: Copy>(items: &[T], fits: impl Fn(T) -> bool) -> usize {
    const GROUP: usize = 16;
    let all_fit = |group: &&[T; GROUP]| group.iter().fold(true, |all, &item| all & fits(item));
    let checked = GROUP * items.as_chunks::<GROUP>().0.iter().take_while(all_fit).count();
    checked + items[checked..].iter().take_while(|&&item| fits(item)).count()
}

pub extern "C" fn count_ascii(bytes: Array<u8>, from: i32, count: i32) -> Outcome {
    attempt(|| Some(leading(bytes.range(from, count)?, |byte| byte < 0x80) as i32))
}

pub extern "C" fn count_non_zero_ascii(bytes: Array<u8>, from: i32, count: i32) -> Outcome {
    attempt(|| Some(leading(bytes.range(from, count)?, |byte| byte as i8 > 0) as i32))
}

pub extern "C" fn chars_to_ascii(chars: Array<u16>, from: i32, bytes: Array<u8>, to: i32, count: i32) -> Outcome {
    attempt(|| Some(narrow(bytes.apart_from(chars, to, count)?, chars.range(from, count)?, 0x80) as i32))
}

pub extern "C" fn chars_to_latin1(chars: Array<u16>, from: i32, bytes: Array<u8>, to: i32, count: i32) -> Outcome {
    attempt(|| Some(narrow(bytes.apart_from(chars, to, count)?, chars.range(from, count)?, 0x100) as i32))
}

pub extern "C" fn utf16_to_latin1(text: Array<u8>, from: i32, bytes: Array<u8>, to: i32, count: i32) -> Outcome {
    attempt(|| Some(narrow(bytes.apart_from(text, to, count)?, text.chars(from, count)?, 0x100) as i32))
}

fn base64(is_for_urls: bool) -> &'static Simd {
    static ENGINES: LazyLock<[Simd; 2]> = LazyLock::new(|| [Simd::standard(NO_PAD), Simd::url_safe(NO_PAD)]);
    &ENGINES[usize::from(is_for_urls)]
}

pub extern "C" fn encode_base64(
    bytes: Array<u8>,
    from: i32,
    end: i32,
    text: Array<u8>,
    to: i32,
    is_for_urls: i32,
) -> Outcome {
    attempt(|| {
        let input = bytes.range(from, end.checked_sub(from).filter(|count| count % 3 == 0)?)?;
        let output = text.apart_from(bytes, to, input.len() as i32 / 3 * 4)?;
        base64(is_for_urls != 0).encode_slice(input, output).ok().map(|_| 0)
    })
}

/// Decodes the groups of four digits that come before any other character, and gives how many bytes they make.
pub extern "C" fn decode_base64(
    text: Array<u8>,
    from: i32,
    end: i32,
    bytes: Array<u8>,
    to: i32,
    is_for_urls: i32,
) -> Outcome {
    attempt(|| {
        let (input, signs) = (text.range(from, end.checked_sub(from)?)?, if is_for_urls != 0 { b"-_" } else { b"+/" });
        let is_digit = |byte: u8| {
            ((byte | 0x20).wrapping_sub(b'a') < 26)
                | (byte.wrapping_sub(b'0') < 10)
                | (byte == signs[0])
                | (byte == signs[1])
        };
        let groups = leading(input, is_digit) / 4;
        let output = bytes.apart_from(text, to, 3 * groups as i32)?;
        base64(is_for_urls != 0).decode_slice(&input[..4 * groups], output).ok().map(|count| count as i32)
    })
}
