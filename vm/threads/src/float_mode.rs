//! The processor's mode of rounding and of treating subnormal numbers. Java allows only the standard one, and native
//! code may change it: a library that was linked with `-ffast-math` does when it is loaded.

use std::arch::asm;

const STANDARD: u32 = 0x1f80;
/// They record what has happened, and change no result.
const STATUS_BITS: u32 = 0x3f;

#[inline]
fn get() -> u32 {
    let mut mode = 0_u32;
    // SAFETY: the instruction stores four bytes there.
    unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut mode, options(nostack, preserves_flags)) };
    mode
}

fn set(mode: u32) {
    // SAFETY: the mode is the standard one, or is that of the native code to which the caller is returning.
    unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const mode, options(nostack, readonly)) };
}

pub fn reset() {
    set(STANDARD);
}

/// Runs `body` in the standard mode, for a caller that may be in another.
#[inline]
pub fn in_standard(body: impl FnOnce()) {
    let foreign = Some(get()).filter(|mode| mode & !STATUS_BITS != STANDARD).inspect(|_| reset());
    body();
    foreign.into_iter().for_each(set);
}
