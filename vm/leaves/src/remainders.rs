//! Java's `%` on floating-point numbers, which C calls `fmod`.

/// Below this, a quotient is an exact integer once it is truncated.
const LARGEST_QUOTIENT: f64 = (1_u64 << 53) as f64;

/// The library's `fmod` takes a step for each bit of the quotient. This takes one division.
#[inline]
pub fn remainder(dividend: f64, divisor: f64) -> f64 {
    let (size, step) = (dividend.abs(), divisor.abs());
    let quotient = size / step;
    if size < step {
        dividend
    } else if quotient < LARGEST_QUOTIENT {
        // Rounding may have made the quotient one too large. Either way what is left is exact.
        let left = (-(quotient as i64 as f64)).mul_add(step, size);
        (if left < 0.0 { left + step } else { left }).copysign(dividend)
    } else {
        dividend % divisor
    }
}
