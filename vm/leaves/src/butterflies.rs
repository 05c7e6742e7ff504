//! The layers of a number-theoretic transform of 256 coefficients.
//!
//! Each layer pairs the two halves of the array and interleaves its results. That turns the bits of an index by one
//! place, so all layers are the same loop, and the compiler vectorizes it.

pub const HALF: usize = 128;

/// `mix` is given the index of a pair, and the coefficient at that index in each half.
#[inline(always)]
pub fn interleave<T: Copy + Default>(from: &[T; 256], mix: impl Fn(usize, T, T) -> [T; 2]) -> [T; 256] {
    let mut to = [T::default(); 256];
    for pair in 0..HALF {
        [to[2 * pair], to[2 * pair + 1]] = mix(pair, from[pair], from[HALF + pair]);
    }
    to
}

/// The opposite movement.
#[inline(always)]
pub fn separate<T: Copy + Default>(from: &[T; 256], mix: impl Fn(usize, T, T) -> [T; 2]) -> [T; 256] {
    let mut to = [T::default(); 256];
    for pair in 0..HALF {
        [to[pair], to[HALF + pair]] = mix(pair, from[2 * pair], from[2 * pair + 1]);
    }
    to
}
