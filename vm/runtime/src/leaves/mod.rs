//! The functions behind the [`Leaf`]s.

pub mod arguments;
mod big_numbers;
mod ciphers;
mod copying;
mod digests;
mod encodings;
pub mod math;
mod sorting;
mod strings;

use std::time::{Duration, SystemTime};

pub use ciphers::COUNTER_PAD_USED;
use derny_code::frames::thawing;
use derny_code::leaves::Leaf;
use derny_model::classes::known::KnownField;
use derny_model::values::identity;
use derny_threads::Thread;
use digests::{MD5_STATE, SHA1_STATE, SHA256_STATE, SHA512_STATE};

/// Gives each leaf its function.
macro_rules! functions {
    ($($variant:ident => $function:expr,)*) => {
        fn function(leaf: Leaf) -> *const () {
            match leaf {
                $(Leaf::$variant => $function as *const (),)*
            }
        }
    };
}

functions! {
    RunEntry => crate::entries::run,
    Poll => poll,
    Resume => thawing::resume,
    Thaw => thawing::thaw_next,
    AreSame => identity::compare,
    FloatRemainder => math::float_remainder,
    DoubleRemainder => math::double_remainder,
    Exp => math::exp,
    Log => math::log,
    Pow => math::pow,
    ToHalf => math::to_half,
    FromHalf => math::from_half,
    NanoTime => nano_time,
    CurrentTimeMillis => current_time_millis,
    CopyBytes => copying::copy_bytes,
    CopyReferences => copying::copy_references,
    CopyCheckedReferences => copying::copy_checked_references,
    CopyMemory => copying::copy_bytes,
    SetMemory => copying::set_memory,
    Mismatch => copying::mismatch,
    FindByte => copying::find_byte,
    HasNegatives => copying::has_negatives,
    Inflate => copying::inflate,
    Compress => copying::compress,

    CompareLatin1 => strings::compare_latin1,
    CompareUtf16 => strings::compare_utf16,
    CompareLatin1WithUtf16 => strings::compare_latin1_with_utf16,
    FindLatin1 => strings::find_latin1,
    FindUtf16 => strings::find_utf16,
    FindLatin1InUtf16 => strings::find_latin1_in_utf16,
    FindChar => strings::find_char,
    Utf16ToChars => strings::utf16_to_chars,
    HashLatin1 => strings::hash_latin1,
    HashElements => strings::hash_elements,
    CountAscii => encodings::count_ascii,
    CountNonZeroAscii => encodings::count_non_zero_ascii,
    CharsToAscii => encodings::chars_to_ascii,
    CharsToLatin1 => encodings::chars_to_latin1,
    Utf16ToLatin1 => encodings::utf16_to_latin1,
    EncodeBase64 => encodings::encode_base64,
    DecodeBase64 => encodings::decode_base64,
    Crc32OfByte => digests::crc32_of_byte,
    Crc32cOfArray => digests::crc32c_of_array,
    Crc32cOfMemory => digests::crc32c_of_memory,
    Md5Block => digests::md5_block,
    Sha1Block => digests::sha1_block,
    Sha256Block => digests::sha256_block,
    Sha512Block => digests::sha512_block,
    EncryptBlock => ciphers::encrypt_block,
    DecryptBlock => ciphers::decrypt_block,
    EncryptEach => ciphers::encrypt_each,
    DecryptEach => ciphers::decrypt_each,
    EncryptChained => ciphers::encrypt_chained,
    DecryptChained => ciphers::decrypt_chained,
    CryptByCounter => ciphers::crypt_by_counter,
    HashBlock => ciphers::hash_block,
    HashBlocks => ciphers::hash_blocks,
    ChaChaBlocks => ciphers::chacha_blocks,
    Poly1305Blocks => ciphers::poly1305_blocks,
    MlKemTransform => ciphers::ml_kem_transform,
    MlKemTransformBack => ciphers::ml_kem_transform_back,
    MlKemMultiply => ciphers::ml_kem_multiply,
    MlDsaTransform => ciphers::ml_dsa_transform,
    MlDsaTransformBack => ciphers::ml_dsa_transform_back,
    SortInts => sorting::sort_ints,
    SortLongs => sorting::sort_longs,
    SortFloats => sorting::sort_floats,
    SortDoubles => sorting::sort_doubles,
    Multiply => big_numbers::multiply,
    Square => big_numbers::square,
    MultiplyAdd => big_numbers::multiply_add,
    MontgomeryMultiply => big_numbers::montgomery_multiply,
    MontgomerySquare => big_numbers::montgomery_square,
}

pub(crate) fn fill_table() {
    // SAFETY: the table is mapped, and has a word for each leaf.
    Leaf::ALL.iter().for_each(|&leaf| unsafe { (leaf.table_address() as *mut *const ()).write(function(leaf)) });
}

extern "C" fn poll(t: &mut Thread) {
    t.poll();
}

extern "C" fn nano_time() -> i64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is valid for the call.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &raw mut time) };
    time.tv_sec * 1_000_000_000 + time.tv_nsec
}

extern "C" fn current_time_millis() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().as_ref().map_or(0, Duration::as_millis) as i64
}

/// Whether the fields that the leaf reads are there. It may be called only once they have been found in this way.
pub fn has_its_fields(leaf: Leaf) -> bool {
    use ciphers::{AES_KEYS, CHAINING_PREVIOUS, COUNTER, COUNTER_PAD, MODE_CIPHER};
    let are_there =
        |fields: &[&KnownField]| fields.iter().all(|field| field.class.loaded().is_some() && field.exists());
    match leaf {
        Leaf::Md5Block => are_there(&[&MD5_STATE]),
        Leaf::Sha1Block => are_there(&[&SHA1_STATE]),
        Leaf::Sha256Block => are_there(&[&SHA256_STATE]),
        Leaf::Sha512Block => are_there(&[&SHA512_STATE]),
        Leaf::EncryptBlock | Leaf::DecryptBlock => are_there(&[&AES_KEYS]),
        Leaf::EncryptEach | Leaf::DecryptEach => are_there(&[&AES_KEYS, &MODE_CIPHER]),
        Leaf::EncryptChained | Leaf::DecryptChained => are_there(&[&AES_KEYS, &MODE_CIPHER, &CHAINING_PREVIOUS]),
        Leaf::CryptByCounter => are_there(&[&AES_KEYS, &MODE_CIPHER, &COUNTER, &COUNTER_PAD, &COUNTER_PAD_USED]),
        _ => true,
    }
}
