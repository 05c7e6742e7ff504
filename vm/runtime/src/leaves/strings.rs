//! The adapters that compare, search and hash the arrays beneath strings.

use derny_base::memory::bulk;
use derny_classfile::Kind;
use derny_leaves::comparison::{compare, compare_mixed};
use derny_leaves::hash_codes::hash;
use derny_leaves::{Unit, search};

use super::arguments::{Array, MOST_ELEMENTS, Reference};
use crate::leaves::arguments::method_leaves;

/// The index of `pattern` in `text`, which starts at the index `from`, or -1. It declines if near misses add up.
#[inline(always)]
fn find(text: &[impl Unit], from: i32, pattern: &[impl Unit]) -> Option<i32> {
    pattern.first()?;
    Some(search::find(text, pattern, MOST_ELEMENTS).ok()?.map_or(-1, |place| from + place as i32))
}

method_leaves! {
    fn compare_latin1(heap, ours: Array<u8>, theirs: Array<u8>, our_length: i32, their_length: i32) {
        Some(compare(heap.read(ours, 0, our_length)?, heap.read(theirs, 0, their_length)?))
    }

    fn compare_utf16(heap, ours: Array<u8>, theirs: Array<u8>, our_length: i32, their_length: i32) {
        Some(compare(heap.read_chars(ours, 0, our_length)?, heap.read_chars(theirs, 0, their_length)?))
    }

    fn compare_latin1_with_utf16(heap, ours: Array<u8>, theirs: Array<u8>, our_length: i32, their_length: i32) {
        Some(compare_mixed(heap.read(ours, 0, our_length)?, heap.read_chars(theirs, 0, their_length)?))
    }

    fn find_latin1(heap, text: Array<u8>, end: i32, pattern: Array<u8>, length: i32, from: i32) {
        find(heap.read(text, from, end.checked_sub(from)?)?, from, heap.read(pattern, 0, length)?)
    }

    fn find_utf16(heap, text: Array<u8>, end: i32, pattern: Array<u8>, length: i32, from: i32) {
        find(heap.read_chars(text, from, end.checked_sub(from)?)?, from, heap.read_chars(pattern, 0, length)?)
    }

    fn find_latin1_in_utf16(heap, text: Array<u8>, end: i32, pattern: Array<u8>, length: i32, from: i32) {
        find(heap.read_chars(text, from, end.checked_sub(from)?)?, from, heap.read(pattern, 0, length)?)
    }

    fn find_char(heap, text: Array<u8>, wanted: i32, from: i32, end: i32) {
        find(heap.read_chars(text, from, end.checked_sub(from)?)?, from, &[u16::try_from(wanted).ok()?])
    }

    fn utf16_to_chars(heap, text: Array<u8>, from: i32, end: i32, chars: Array<u16>, to: i32) {
        let count = end.checked_sub(from)?;
        let (target, heap) = heap.write(chars, to, count)?;
        let source = heap.read_chars(text, from, count)?;
        // SAFETY: both have `count` chars.
        unsafe { bulk::copy(target.as_mut_ptr().cast(), source.as_ptr().cast(), size_of_val(source)) };
        Some(0)
    }

    #[target_feature(enable = "avx2")]
    fn hash_latin1(heap, text: Array<u8>) {
        Some(hash(0, heap.read(text, 0, text.length()?)?))
    }

    /// `code` says how to read the elements, as the operand of `newarray` would; that of booleans means unsigned bytes.
    #[target_feature(enable = "avx2")]
    fn hash_elements(heap, array: Reference, from: i32, count: i32, initial: i32, code: i32) {
        let kind = array.object()?.class().component?.kind;
        // SAFETY: each arm has seen that the elements are of its size.
        Some(unsafe {
            match (code, kind) {
                (4, Kind::Byte) => hash(initial, heap.read(array.as_array::<u8>(), from, count)?),
                (5, Kind::Byte) => hash(initial, heap.read_chars(array.as_array::<u8>(), from, count)?),
                (5, Kind::Char) => hash(initial, heap.read(array.as_array::<u16>(), from, count)?),
                (8, Kind::Byte) => hash(initial, heap.read(array.as_array::<i8>(), from, count)?),
                (9, Kind::Short) => hash(initial, heap.read(array.as_array::<i16>(), from, count)?),
                (10, Kind::Int) => hash(initial, heap.read(array.as_array::<i32>(), from, count)?),
                _ => return None,
            }
        })
    }
}
