//! Checksums, GCM's hash, and the steps of the message digests, each continued from a state that the caller keeps.

use ghash::GHash;
use ghash::universal_hash::UniversalHash;
pub use md5::block_api::compress as md5;
pub use sha1::block_api::compress as sha1;
pub use sha2::block_api::{compress256 as sha256, compress512 as sha512};

/// The class library keeps the sum inverted between calls.
#[inline]
pub fn append_to_crc32c(sum: i32, bytes: &[u8]) -> i32 {
    !crc32c::crc32c_append(!sum as u32, bytes) as i32
}

/// Takes in blocks of 16 bytes. The state and the key have their high halves first.
#[inline]
pub fn ghash(state: &mut [u64; 2], key: [u64; 2], blocks: &[[u8; 16]]) {
    let joined = |[high, low]: [u64; 2]| u128::from(high) << 64 | u128::from(low);
    if let Some((first, rest)) = blocks.split_first() {
        let mut hash = GHash::new(&joined(key).to_be_bytes().into());
        // The crate starts from zero, and a state is only ever added to the next block.
        hash.update(&[(joined(*state) ^ u128::from_be_bytes(*first)).to_be_bytes().into()]);
        hash.update_padded(rest.as_flattened());
        let result = u128::from_be_bytes(hash.finalize().into());
        *state = [(result >> 64) as u64, result as u64];
    }
}
