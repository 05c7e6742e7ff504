//! The last few bytes of a text, read at once. Short texts come in all lengths, so a loop over them would often be
//! mispredicted.

use std::arch::asm;
use std::arch::x86_64::__m128i;

pub const VECTOR: usize = 16;
const PAGE: usize = 4096;

/// The first 16 bytes of the items and of whatever follows them, unless that lies in another page or there are none.
#[inline(always)]
pub fn peek<T>(items: &[T]) -> Option<__m128i> {
    ((size_of_val(items) > 0) & (items.as_ptr().addr() % PAGE <= PAGE - VECTOR)).then(|| {
        let bytes;
        // SAFETY: all lie in the page of the first item. It is in assembly, as Rust may not read past a slice.
        unsafe {
            asm!("movdqu {}, [{}]", out(xmm_reg) bytes, in(reg) items.as_ptr(), options(nostack, readonly, preserves_flags));
        }
        bytes
    })
}
