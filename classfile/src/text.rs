//! Conversions among modified UTF-8 (class files, JNI), UTF-16 (Java strings) and `str` (names inside the VM).
//!
//! A `str` cannot hold a lone surrogate, so a name stands in for each with one of the last 2048 private-use
//! characters. A real character of that range is spelled as two stand-ins, which keeps the mapping lossless.

use std::borrow::Cow;

const FIRST_SURROGATE: u32 = 0xD800;
const FIRST_STAND_IN: u32 = 0x10_F800;

/// The name that `modified_utf8` spells.
pub fn decode(modified_utf8: &[u8]) -> Cow<'_, str> {
    match std::str::from_utf8(modified_utf8) {
        Ok(name) => Cow::Borrowed(name),
        Err(_) => Cow::Owned(name_from_utf16(&to_utf16(modified_utf8))),
    }
}

/// The modified UTF-8 of a name.
pub fn encode(name: &str) -> Cow<'_, [u8]> {
    if name.bytes().all(|byte| byte != 0 && byte < 0xF0) {
        Cow::Borrowed(name.as_bytes())
    } else {
        Cow::Owned(from_utf16(&name_to_utf16(name)))
    }
}

/// Decodes modified UTF-8. Native code passes all sorts of things, so a stray byte stands for itself.
pub fn to_utf16(modified_utf8: &[u8]) -> Vec<u16> {
    let mut units = Vec::with_capacity(modified_utf8.len());
    let mut rest = modified_utf8;
    while let Some(&first) = rest.first() {
        let (unit, length) = first_unit(rest).unwrap_or((first.into(), 1));
        units.push(unit);
        rest = &rest[length..];
    }
    units
}

/// The first UTF-16 unit of `bytes` and the number of bytes that spell it.
#[inline]
fn first_unit(bytes: &[u8]) -> Option<(u16, usize)> {
    let low = |byte: u8| u16::from(byte & 0x3F);
    match *bytes {
        [a @ 0x01..=0x7F, ..] => Some((a.into(), 1)),
        [a @ 0xC0..=0xDF, b @ 0x80..=0xBF, ..] => Some((low(a) << 6 | low(b), 2)),
        [a @ 0xE0..=0xEF, b @ 0x80..=0xBF, c @ 0x80..=0xBF, ..] => {
            Some((u16::from(a & 0x0F) << 12 | low(b) << 6 | low(c), 3))
        }
        _ => None,
    }
}

fn encoded_length(unit: u16) -> usize {
    match unit {
        0x01..=0x7F => 1,
        0 | 0x80..=0x7FF => 2,
        _ => 3,
    }
}

pub(crate) fn is_modified_utf8(mut bytes: &[u8], allow_overlong: bool) -> bool {
    while !bytes.is_empty() {
        match first_unit(bytes) {
            Some((unit, length)) if allow_overlong || length == encoded_length(unit) => bytes = &bytes[length..],
            _ => return false,
        }
    }
    true
}

/// Encodes a Java string as modified UTF-8.
pub fn from_utf16(units: &[u16]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(units.len());
    let continuation = |bits: u16| 0x80 | (bits & 0x3F) as u8;
    for &unit in units {
        match encoded_length(unit) {
            1 => bytes.push(unit as u8),
            2 => bytes.extend([0xC0 | (unit >> 6) as u8, continuation(unit)]),
            _ => bytes.extend([0xE0 | (unit >> 12) as u8, continuation(unit >> 6), continuation(unit)]),
        }
    }
    bytes
}

pub fn name_to_utf16(name: &str) -> Vec<u16> {
    let mut units = Vec::with_capacity(name.len());
    for character in name.chars() {
        match u32::from(character).checked_sub(FIRST_STAND_IN) {
            Some(offset) => units.push((FIRST_SURROGATE + offset) as u16),
            None => units.extend_from_slice(character.encode_utf16(&mut [0; 2])),
        }
    }
    units
}

pub fn name_from_utf16(units: &[u16]) -> String {
    let stand_in = |unit: u16| char::from_u32(FIRST_STAND_IN + u32::from(unit) - FIRST_SURROGATE);
    let mut name = String::with_capacity(units.len());
    for decoded in char::decode_utf16(units.iter().copied()) {
        match decoded {
            Ok(character) if u32::from(character) < FIRST_STAND_IN => name.push(character),
            Ok(character) => name.extend(character.encode_utf16(&mut [0; 2]).iter().filter_map(|&unit| stand_in(unit))),
            Err(lone) => name.extend(stand_in(lone.unpaired_surrogate())),
        }
    }
    name
}
