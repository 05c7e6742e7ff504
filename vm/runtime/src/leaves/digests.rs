//! The adapters of the checksums, and of one block of each message digest.

use derny_leaves::digests::{self, append_to_crc32c};
use derny_model::known_members;

use super::arguments::{Array, Heap, MOST_ELEMENTS, Outcome, Reference, attempt};
use crate::leaves::arguments::method_leaves;

known_members! {
    MD5 = "sun/security/provider/MD5" { field MD5_STATE = "state" "[I"; }
    SHA1 = "sun/security/provider/SHA" { field SHA1_STATE = "state" "[I"; }
    SHA256 = "sun/security/provider/SHA2" { field SHA256_STATE = "state" "[I"; }
    SHA512 = "sun/security/provider/SHA5" { field SHA512_STATE = "state" "[J"; }
}

method_leaves! {
    fn crc32c_of_array(heap, sum: i32, bytes: Array<u8>, from: i32, end: i32) {
        Some(append_to_crc32c(sum, heap.read(bytes, from, end.checked_sub(from)?)?))
    }
}

pub extern "C" fn crc32_of_byte(sum: u32, byte: u32) -> Outcome {
    attempt(|| Some(digests::append_to_crc32(sum, &[byte as u8]) as i32))
}

pub unsafe extern "C" fn crc32c_of_memory(sum: i32, address: *const u8, from: i32, end: i32) -> Outcome {
    attempt(|| {
        let count = usize::try_from(end.checked_sub(from)?).ok().filter(|count| (1..=MOST_ELEMENTS).contains(count))?;
        // SAFETY: the library passes a range of a direct buffer, which it keeps alive.
        let bytes = unsafe { std::slice::from_raw_parts(address.offset(from as isize), count) };
        crate::bus_errors::guard_leaf(|| append_to_crc32c(sum, bytes))
    })
}

#[inline(always)]
fn compress<T: Copy, const WORDS: usize, const BYTES: usize>(
    heap: &mut Heap,
    state: Array<T>,
    (bytes, from): (Array<u8>, i32),
    function: fn(&mut [T; WORDS], &[[u8; BYTES]]),
) -> Option<i32> {
    let (state, heap) = heap.write(state, 0, WORDS as i32)?;
    function(state.first_chunk_mut()?, heap.read(bytes, from, BYTES as i32)?.as_chunks().0);
    Some(0)
}

macro_rules! digests {
    ($($name:ident: $state:ident, $function:path;)*) => {method_leaves! {$(
        fn $name(heap, digest: Reference, bytes: Array<u8>, from: i32) {
            // SAFETY: the receiver is of the field's class, and the function's words are those of its descriptor.
            compress(heap, unsafe { digest.field(&$state)?.as_array() }, (bytes, from), $function)
        }
    )*}};
}

digests! {
    md5_block: MD5_STATE, digests::md5;
    sha1_block: SHA1_STATE, digests::sha1;
    sha256_block: SHA256_STATE, digests::sha256;
    sha512_block: SHA512_STATE, digests::sha512;
}
