//! Arithmetic that has no instruction.
//!
//! The C library's `exp`, `log` and `pow` are closer to the truth than `StrictMath`'s, and so differ from those now and
//! then. A result must not change when its caller is compiled, so `Math`'s own code for them never runs.

use derny_base::options::flags;
use derny_code::asm;
use derny_code::leaves::Leaf;
use derny_code::stub;
use derny_leaves::remainders::remainder;
use derny_model::classes::MethodRef;

/// The leaf that stands for the method in every tier.
pub fn leaf_for(method: MethodRef) -> Option<Leaf> {
    let class = method.class();
    (class.name() == "java/lang/Math" && class.loader.is_boot() && flags().math_intrinsics).then_some(())?;
    match method.name() {
        "exp" => Some(Leaf::Exp),
        "log" => Some(Leaf::Log),
        "pow" => Some(Leaf::Pow),
        _ => None,
    }
}

/// The entry of such a method. Java and C pass doubles alike.
pub(crate) fn entry_for(method: MethodRef) -> Option<usize> {
    let leaf = leaf_for(method)?;
    Some(stub(&method.to_string(), |m| {
        asm!(m; push rbp; mov rbp, rsp);
        m.call_leaf(leaf);
        asm!(m; pop rbp; ret);
    }))
}

pub(super) extern "C" fn float_remainder(dividend: f32, divisor: f32) -> f32 {
    remainder(dividend.into(), divisor.into()) as f32
}

pub(super) extern "C" fn double_remainder(dividend: f64, divisor: f64) -> f64 {
    remainder(dividend, divisor)
}

pub(super) extern "C" fn exp(exponent: f64) -> f64 {
    exponent.exp()
}

pub(super) extern "C" fn log(value: f64) -> f64 {
    value.ln()
}

pub(super) extern "C" fn pow(base: f64, exponent: f64) -> f64 {
    match exponent {
        // The optimizer turns a square into a product.
        2.0 => base * base,
        // C gives 1 for these.
        _ if !exponent.is_finite() && base.abs() == 1.0 => f64::NAN,
        // The C library tells signalling NaNs apart, and Java does not.
        0.0 => 1.0,
        _ => base.powf(exponent),
    }
}
