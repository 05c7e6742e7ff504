//! Checksums and the steps of the message digests, each continued from a state that the caller keeps.

use crc_fast::{CrcAlgorithm, Digest};
pub use md5::block_api::compress as md5;
pub use sha1::block_api::compress as sha1;
pub use sha2::block_api::{compress256 as sha256, compress512 as sha512};

/// The class library keeps the sum inverted between calls.
#[inline]
pub fn append_to_crc32c(sum: i32, bytes: &[u8]) -> i32 {
    let mut digest = Digest::new_with_init_state(CrcAlgorithm::Crc32Iscsi, (sum as u32).into());
    digest.update(bytes);
    digest.get_state() as i32
}

#[inline]
pub fn append_to_crc32(sum: u32, bytes: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(sum);
    hasher.update(bytes);
    hasher.finalize()
}
