//! Reading a `java.lang.String`.

use derny_classfile::text;

use super::Obj;
use crate::classes::known;

pub const LATIN1: u8 = 0;

const UTF16: u8 = 1;

/// The bytes that a string holds for `units`. The library relies on Latin-1 being used whenever it fits.
pub fn encode(units: &[u16]) -> (Vec<u8>, u8) {
    if units.iter().all(|&unit| unit < 256) {
        (units.iter().map(|&unit| unit as u8).collect(), LATIN1)
    } else {
        (units.iter().flat_map(|unit| unit.to_le_bytes()).collect(), UTF16)
    }
}

pub fn content(string: Obj<'_>) -> (&[u8], u8) {
    let bytes = string.get_ref(&known::STRING_VALUE).map_or(&[][..], Obj::elements);
    (bytes, string.get(&known::STRING_CODER))
}

/// The length in UTF-16 units.
pub fn length(string: Obj) -> usize {
    let (bytes, coder) = content(string);
    bytes.len() >> coder
}

pub fn to_utf16(string: Obj) -> Vec<u16> {
    match content(string) {
        (bytes, LATIN1) => bytes.iter().map(|&byte| byte.into()).collect(),
        (bytes, _) => bytes.chunks_exact(2).map(|unit| u16::from_le_bytes([unit[0], unit[1]])).collect(),
    }
}

pub fn to_rust(string: Obj) -> String {
    match content(string) {
        (bytes, LATIN1) => bytes.iter().map(|&byte| char::from(byte)).collect(),
        _ => text::name_from_utf16(&to_utf16(string)),
    }
}
