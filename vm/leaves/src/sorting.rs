//! Sorting numbers.

use smallvec::SmallVec;

/// From this length on, a radix sort of four bytes beats comparisons.
const SHORTEST_BY_RADIX: usize = 400;
/// Input whose runs are this long on average is merged.
const LONG_RUN: usize = 64;

/// Sorts by `key`, which `value` undoes. It works on a copy, so a racing thread cannot lead it astray.
#[inline(always)]
pub fn sort<T: Copy, K: Copy + Ord + radsort::Key>(values: &mut [T], key: impl Fn(T) -> K, value: impl Fn(K) -> T) {
    let mut keys: SmallVec<[K; 64]> = values.iter().map(|&value| key(value)).collect();
    let count = |is_turn: fn(&K, &K) -> bool| {
        keys.iter().zip(keys.iter().skip(1)).filter(|pair| is_turn(pair.0, pair.1)).count()
    };
    match keys.len() {
        length @ LONG_RUN.. if count(K::gt).min(count(K::lt)) < length / LONG_RUN => keys.sort(),
        SHORTEST_BY_RADIX.. if size_of::<K>() <= 4 => radsort::sort(&mut keys),
        _ => keys.sort_unstable(),
    }
    values.iter_mut().zip(&keys).for_each(|(place, &key)| *place = value(key));
}

/// Turns a float's bits into an integer that sorts as the float does, and back.
#[inline(always)]
pub fn float_order(bits: i32) -> i32 {
    bits ^ (bits >> 31 & i32::MAX)
}

/// The same for a double.
#[inline(always)]
pub fn double_order(bits: i64) -> i64 {
    bits ^ (bits >> 63 & i64::MAX)
}
