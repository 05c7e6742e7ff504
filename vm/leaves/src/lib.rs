//! The work behind the library methods that optimized code replaces by a call of Rust, as safe functions of slices.
//!
//! This crate is internal, and its API may change in any release. It must not know the VM: no object, thread or flag.
//! The adapters that take Java arrays are the VM's `runtime::leaves`, and most functions here are inlined into them.
//!
//! A function that needs more of the processor than every x86-64 has says so with `target_feature`. One whose slices
//! do not have the lengths that it asks for may panic.

pub mod aes;
pub mod base64;
pub mod big_numbers;
mod butterflies;
pub mod chacha;
pub mod comparison;
pub mod digests;
pub mod encodings;
pub mod ghash;
pub mod hash_codes;
pub mod ml_dsa;
pub mod ml_kem;
pub mod poly1305;
pub mod remainders;
pub mod search;
pub mod sorting;
mod tails;

/// What a string is made of: a Latin-1 byte or a UTF-16 unit.
pub trait Unit: Copy + Into<u16> + Into<i32> + sealed::Sealed {}

impl Unit for u8 {}
impl Unit for u16 {}

/// Units are read as plain bytes, so no other type may be one.
mod sealed {
    pub trait Sealed {}

    impl Sealed for u8 {}
    impl Sealed for u16 {}
}
