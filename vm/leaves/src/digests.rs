//! Checksums and the steps of the message digests, each continued from a state that the caller keeps.

pub use md5::block_api::compress as md5;
pub use sha1::block_api::compress as sha1;
pub use sha2::block_api::{compress256 as sha256, compress512 as sha512};

/// The class library keeps the sum inverted between calls.
#[inline]
pub fn append_to_crc32c(sum: i32, bytes: &[u8]) -> i32 {
    !crc32c::crc32c_append(!sum as u32, bytes) as i32
}
