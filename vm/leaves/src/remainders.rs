//! Java's `%` on floating-point numbers, which C calls `fmod`.

/// Below this, a quotient is an exact integer once it is truncated.
const LARGEST_QUOTIENT: f64 = (1_u64 << 53) as f64;

#[inline]
pub fn remainder(dividend: f64, divisor: f64) -> f64 {
    // SAFETY: the processor has the instructions.
    if is_x86_feature_detected!("fma") { unsafe { by_one_division(dividend, divisor) } } else { dividend % divisor }
}

/// The library's `fmod` takes a step for each bit of the quotient.
#[target_feature(enable = "fma")]
fn by_one_division(dividend: f64, divisor: f64) -> f64 {
    let (size, step) = (dividend.abs(), divisor.abs());
    let quotient = size / step;
    if quotient < LARGEST_QUOTIENT && step.is_finite() {
        // Rounding may have made the quotient one too large. Either way what is left is exact.
        let left = (-quotient.trunc()).mul_add(step, size);
        (if left < 0.0 { left + step } else { left }).copysign(dividend)
    } else {
        dividend % divisor
    }
}
