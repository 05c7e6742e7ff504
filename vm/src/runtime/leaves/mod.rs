//! The Rust functions that generated code calls directly, by C's convention and through one table.
//!
//! Apart from the first two they neither collect nor throw, so a call of one needs no frame state. None takes more
//! arguments than go in registers.

mod arguments;
mod big_numbers;
mod ciphers;
mod copying;
mod digests;
mod encodings;
mod strings;

use std::time::{Duration, SystemTime};

pub use ciphers::COUNTER_PAD_USED;

use crate::classes::known::KnownField;
use crate::memory::{PRIMITIVE_ARRAY_TABLE, TABLES};
use crate::threads::Thread;

macro_rules! leaves {
    ($($(#[$doc:meta])* $variant:ident => $function:expr,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Leaf {
            $($(#[$doc])* $variant,)*
        }

        impl Leaf {
            pub const ALL: &[Leaf] = &[$(Leaf::$variant,)*];
        }

        pub(crate) fn fill_table() {
            // SAFETY: the table is mapped, and has a word for each leaf.
            $(unsafe { (Leaf::$variant.table_address() as *mut *const ()).write($function as *const ()) };)*
        }
    };
}

leaves! {
    RunEntry => super::entries::run,
    Poll => poll,
    /// `==` on two references, which may be values.
    AreSame => crate::values::identity::compare,
    FloatRemainder => float_remainder,
    DoubleRemainder => double_remainder,
    NanoTime => nano_time,
    CurrentTimeMillis => current_time_millis,
    /// `(to, from, bytes)`.
    CopyBytes => copying::copy_bytes,
    /// `(to, from, bytes)`, with the write barrier.
    CopyReferences => copying::copy_references,
    /// `(first, second, bytes)`: the offset of the first difference, or -1.
    Mismatch => copying::mismatch,
    /// `(start, bytes, byte)`: the offset of the byte, or -1.
    FindByte => copying::find_byte,
    /// `(start, bytes)`: whether any byte has its high bit set.
    HasNegatives => copying::has_negatives,
    /// `(to, from, count)`: widens bytes to chars.
    Inflate => copying::inflate,
    /// `(to, from, count)`: narrows chars to bytes while they fit, and gives how many did.
    Compress => copying::compress,

    // These stand for whole methods of the library, as `arguments` describes.
    CompareLatin1 => strings::compare_latin1,
    CompareUtf16 => strings::compare_utf16,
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
    Crc32cOfArray => digests::crc32c_of_array,
    Crc32cOfMemory => digests::crc32c_of_memory,
    Md5Block => digests::md5_block,
    Sha1Block => digests::sha1_block,
    Sha256Block => digests::sha256_block,
    Sha512Block => digests::sha512_block,
    EncryptBlock => ciphers::encrypt_block,
    DecryptBlock => ciphers::decrypt_block,
    EncryptChained => ciphers::encrypt_chained,
    DecryptChained => ciphers::decrypt_chained,
    CryptByCounter => ciphers::crypt_by_counter,
    HashBlock => ciphers::hash_block,
    HashBlocks => ciphers::hash_blocks,
    Multiply => big_numbers::multiply,
    Square => big_numbers::square,
    MultiplyAdd => big_numbers::multiply_add,
    MontgomeryMultiply => big_numbers::montgomery_multiply,
    MontgomerySquare => big_numbers::montgomery_square,
}

const _: () = assert!(TABLES.start + 8 * Leaf::ALL.len() <= PRIMITIVE_ARRAY_TABLE, "the leaves' table is full");

impl Leaf {
    pub fn table_address(self) -> usize {
        TABLES.start + 8 * self as usize
    }

    /// Whether the fields that the leaf reads are there. It may be called only once they have been found in this way.
    pub fn has_its_fields(self) -> bool {
        use ciphers::{AES_KEYS, CHAINING_PREVIOUS, COUNTER, COUNTER_PAD, MODE_CIPHER};
        let are_there =
            |fields: &[&KnownField]| fields.iter().all(|field| field.class.loaded().is_some() && field.exists());
        match self {
            Leaf::Md5Block => are_there(&[&digests::MD5_STATE]),
            Leaf::Sha1Block => are_there(&[&digests::SHA1_STATE]),
            Leaf::Sha256Block => are_there(&[&digests::SHA256_STATE]),
            Leaf::Sha512Block => are_there(&[&digests::SHA512_STATE]),
            Leaf::EncryptBlock | Leaf::DecryptBlock => are_there(&[&AES_KEYS]),
            Leaf::EncryptChained | Leaf::DecryptChained => are_there(&[&AES_KEYS, &MODE_CIPHER, &CHAINING_PREVIOUS]),
            Leaf::CryptByCounter => are_there(&[&AES_KEYS, &MODE_CIPHER, &COUNTER, &COUNTER_PAD, &COUNTER_PAD_USED]),
            _ => true,
        }
    }
}

extern "C" fn poll(t: &mut Thread) {
    t.poll();
}

extern "C" fn float_remainder(dividend: f32, divisor: f32) -> f32 {
    dividend % divisor
}

extern "C" fn double_remainder(dividend: f64, divisor: f64) -> f64 {
    dividend % divisor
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
