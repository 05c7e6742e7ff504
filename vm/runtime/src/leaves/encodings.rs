//! The adapters that scan and narrow text for the charsets, and those of Base64.

use derny_base::cpu::cpu;
use derny_leaves::base64::Alphabet;
use derny_leaves::encodings::{self, narrow};

use super::arguments::Array;
use crate::leaves::arguments::method_leaves;

method_leaves! {
    fn count_ascii(heap, bytes: Array<u8>, from: i32, count: i32) {
        Some(encodings::count_ascii(heap.read(bytes, from, count)?) as i32)
    }

    fn count_non_zero_ascii(heap, bytes: Array<u8>, from: i32, count: i32) {
        Some(encodings::count_non_zero_ascii(heap.read(bytes, from, count)?) as i32)
    }

    fn chars_to_ascii(heap, chars: Array<u16>, from: i32, bytes: Array<u8>, to: i32, count: i32) {
        let (bytes, heap) = heap.write(bytes, to, count)?;
        Some(narrow(bytes, heap.read(chars, from, count)?, 0x80) as i32)
    }

    fn chars_to_latin1(heap, chars: Array<u16>, from: i32, bytes: Array<u8>, to: i32, count: i32) {
        let (bytes, heap) = heap.write(bytes, to, count)?;
        Some(narrow(bytes, heap.read(chars, from, count)?, 0x100) as i32)
    }

    fn utf16_to_latin1(heap, text: Array<u8>, from: i32, bytes: Array<u8>, to: i32, count: i32) {
        let (bytes, heap) = heap.write(bytes, to, count)?;
        Some(narrow(bytes, heap.read_chars(text, from, count)?, 0x100) as i32)
    }

    fn encode_base64(heap, bytes: Array<u8>, from: i32, end: i32, text: Array<u8>, to: i32, is_for_urls: i32) {
        let count = end.checked_sub(from).filter(|count| count % 3 == 0)?;
        let (text, heap) = heap.write(text, to, (count / 3).checked_mul(4)?)?;
        let (alphabet, bytes) = (Alphabet::of(is_for_urls != 0), heap.read(bytes, from, count)?);
        // SAFETY: the processor has these instructions.
        if cpu().has_avx512() { unsafe { alphabet.encode_widely(text, bytes) } } else { alphabet.encode(text, bytes) }.map(|_| 0)
    }

    /// Decodes the groups of four digits that come before any other character, and gives how many bytes they make.
    #[target_feature(enable = "avx2")]
    fn decode_base64(heap, text: Array<u8>, from: i32, end: i32, bytes: Array<u8>, to: i32, is_for_urls: i32) {
        let count = end.checked_sub(from)?;
        let (bytes, heap) = heap.write(bytes, to, bytes.length()?.checked_sub(to)?.min(count / 4 * 3))?;
        let (alphabet, text) = (Alphabet::of(is_for_urls != 0), heap.read(text, from, count)?);
        // SAFETY: the processor has these instructions.
        let made = if cpu().has_avx512() { unsafe { alphabet.decode_widely(bytes, text) } } else { alphabet.decode(bytes, text) };
        made.map(|count| count as i32)
    }
}
