//! Arithmetic that has no instruction.
//!
//! The C library's `exp`, `log` and `pow` are closer to the truth than `StrictMath`'s, and so differ from those now and
//! then. A result must not change when its caller is compiled, so `Math`'s own code for them never runs. Nor does
//! `Float`'s for half precision, which keeps a NaN signalling where the processor, and so `java`, does not.

use derny_base::options::flags;
use derny_code::asm;
use derny_code::leaves::Leaf;
use derny_code::stub;
use derny_leaves::remainders::remainder;
use derny_model::classes::MethodRef;
use half::f16;

/// The leaf that stands for the method in every tier.
pub fn leaf_for(method: MethodRef) -> Option<Leaf> {
    let class = method.class();
    (class.loader.is_boot() && flags().math_intrinsics).then_some(())?;
    match (class.name(), method.name()) {
        ("java/lang/Math", "exp") => Some(Leaf::Exp),
        ("java/lang/Math", "log") => Some(Leaf::Log),
        ("java/lang/Math", "pow") => Some(Leaf::Pow),
        ("java/lang/Float", "floatToFloat16") => Some(Leaf::ToHalf),
        ("java/lang/Float", "float16ToFloat") => Some(Leaf::FromHalf),
        _ => None,
    }
}

/// The entry of such a method. Java and C pass floats alike, and the first integer differently.
pub(crate) fn entry_for(method: MethodRef) -> Option<usize> {
    let leaf = leaf_for(method)?;
    Some(stub(&method.to_string(), |m| {
        asm!(m; push rbp; mov rbp, rsp; mov edi, esi);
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

/// An int has zeros in the upper half of its register.
pub(super) extern "C" fn to_half(value: f32) -> u64 {
    (f16::from_f32(value).to_bits() as i16 as u32).into()
}

pub(super) extern "C" fn from_half(bits: u32) -> f32 {
    f16::from_bits(bits as u16).to_f32()
}
