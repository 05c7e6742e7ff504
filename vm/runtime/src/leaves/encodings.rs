//! The adapters that scan and narrow text for the charsets, and those of Base64.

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
        encodings::encode_base64(text, heap.read(bytes, from, count)?, is_for_urls != 0).map(|_| 0)
    }

    /// Decodes the groups of four digits that come before any other character, and gives how many bytes they make.
    fn decode_base64(heap, text: Array<u8>, from: i32, end: i32, bytes: Array<u8>, to: i32, is_for_urls: i32) {
        let is_for_urls = is_for_urls != 0;
        let groups = encodings::count_base64_groups(heap.read(text, from, end.checked_sub(from)?)?, is_for_urls) as i32;
        let (bytes, heap) = heap.write(bytes, to, 3 * groups)?;
        encodings::decode_base64(bytes, heap.read(text, from, 4 * groups)?, is_for_urls).map(|count| count as i32)
    }
}
