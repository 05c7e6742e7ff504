//! What the operations on numbers compute. Constant folding and the oracle both go by this.
//!
//! A number is its bits, sign-extended to 64. Every NaN that arithmetic makes is the same one.

use std::cmp::Ordering;
use std::ops::BitOr;

use derny_classfile::Kind;
use half::f16;

use super::{Binary, Op, Question, Ty, Unary};

#[cfg(test)]
thread_local! {
    /// Integers have `1 << NARROWING` times fewer bits, so that a test can try a rule on all of them.
    pub static NARROWING: std::cell::Cell<u32> = const { std::cell::Cell::new(0) };
}

/// The width of an integer. Rules ask for it and never assume it.
#[inline]
pub fn bits_of(kind: Kind) -> u32 {
    let bits = 8 * kind.size() as u32;
    #[cfg(test)]
    let bits = bits >> NARROWING.get();
    bits
}

fn sign_extended(width: u32, bits: i64) -> i64 {
    bits << (64 - width) >> (64 - width)
}

fn zero_extended(width: u32, bits: i64) -> u64 {
    (bits as u64) << (64 - width) >> (64 - width)
}

/// Drops the bits that `ty` has no room for.
pub fn wrap(ty: Ty, bits: i64) -> i64 {
    sign_extended(ty.bits(), bits)
}

pub fn unsigned(ty: Ty, bits: i64) -> u64 {
    zero_extended(ty.bits(), bits)
}

/// What is read back after `bits` have been stored as `kind`.
pub fn narrow(kind: Kind, bits: i64) -> i64 {
    match kind {
        Kind::Boolean => bits & 1,
        Kind::Char => zero_extended(bits_of(kind), bits) as i64,
        Kind::Byte | Kind::Short => sign_extended(bits_of(kind), bits),
        _ => wrap(Ty::of(kind), bits),
    }
}

/// How far a value of type `ty` is really shifted.
pub fn shift_count(ty: Ty, count: i64) -> u32 {
    count as u32 % ty.bits()
}

pub fn float(ty: Ty, bits: i64) -> f64 {
    if ty == Ty::Float { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits as u64) }
}

pub fn float_bits(ty: Ty, value: f64) -> i64 {
    let value = if value.is_nan() { f64::NAN } else { value };
    if ty == Ty::Float { ((value as f32).to_bits() as i32).into() } else { value.to_bits() as i64 }
}

/// A double holds the result of these operations on two floats so exactly that rounding twice does no harm.
fn float_binary(operation: Binary, left: f64, right: f64) -> Option<f64> {
    Some(match operation {
        Binary::Add => left + right,
        Binary::Sub => left - right,
        Binary::Mul => left * right,
        Binary::Div => left / right,
        Binary::Min | Binary::Max if left.is_nan() || right.is_nan() => f64::NAN,
        Binary::Min => std::cmp::min_by(left, right, f64::total_cmp),
        Binary::Max => std::cmp::max_by(left, right, f64::total_cmp),
        _ => return None,
    })
}

/// For each set bit, how many come before it, and its place.
fn set_bits(ty: Ty, mask: i64) -> impl Iterator<Item = (usize, u32)> {
    (0..ty.bits()).filter(move |place| mask >> place & 1 != 0).enumerate()
}

/// `None` for a division by zero, and for an operation that the type lacks.
pub fn binary(operation: Binary, ty: Ty, left: i64, right: i64) -> Option<i64> {
    if ty.is_floating() {
        return float_binary(operation, float(ty, left), float(ty, right)).map(|result| float_bits(ty, result));
    }
    let (count, pattern) = (shift_count(ty, right), unsigned(ty, left));
    let result = match operation {
        Binary::Add => left.wrapping_add(right),
        Binary::Sub => left.wrapping_sub(right),
        Binary::Mul => left.wrapping_mul(right),
        Binary::Div | Binary::Rem if right == 0 => return None,
        Binary::Div => left.wrapping_div(right),
        Binary::Rem => left.wrapping_rem(right),
        Binary::Shl => left << count,
        Binary::Shr => left >> count,
        Binary::Ushr => (pattern >> count) as i64,
        Binary::RotateLeft => (pattern << count | pattern >> shift_count(ty, -i64::from(count))) as i64,
        Binary::And => left & right,
        Binary::Or => left | right,
        Binary::Xor => left ^ right,
        Binary::Min => left.min(right),
        Binary::Max => left.max(right),
        Binary::MulHigh => ((i128::from(left) * i128::from(right)) >> ty.bits()) as i64,
        Binary::UnsignedMulHigh => ((u128::from(pattern) * u128::from(unsigned(ty, right))) >> ty.bits()) as i64,
        Binary::Compress => set_bits(ty, right).map(|(rank, place)| (left >> place & 1) << rank).fold(0, BitOr::bitor),
        Binary::Expand => set_bits(ty, right).map(|(rank, place)| (left >> rank & 1) << place).fold(0, BitOr::bitor),
    };
    Some(wrap(ty, result))
}

fn convert(from: Ty, to: Ty, bits: i64) -> i64 {
    match (from.is_floating(), to) {
        (true, Ty::Int) => (float(from, bits) as i32).into(),
        (true, Ty::Long) => float(from, bits) as i64,
        (true, _) => float_bits(to, float(from, bits)),
        // Going through a double would round twice.
        (false, Ty::Float) => float_bits(to, (bits as f32).into()),
        (false, Ty::Double) => float_bits(to, bits as f64),
        (false, _) => bits,
    }
}

pub fn unary(operation: Unary, from: Ty, to: Ty, bits: i64) -> i64 {
    let (pattern, sign) = (unsigned(from, bits), 1_i64 << (from.bits() - 1));
    let of_float = |function: fn(f64) -> f64| float_bits(to, function(float(from, bits)));
    let result = match operation {
        Unary::Negate if from.is_floating() => bits ^ sign,
        Unary::Negate => bits.wrapping_neg(),
        Unary::Abs => bits & !sign,
        Unary::Sqrt => of_float(f64::sqrt),
        Unary::Floor => of_float(f64::floor),
        Unary::Ceil => of_float(f64::ceil),
        Unary::Rint => of_float(f64::round_ties_even),
        Unary::BitCount => pattern.count_ones().into(),
        Unary::LeadingZeros => (pattern.leading_zeros() + from.bits() - 64).into(),
        Unary::TrailingZeros => pattern.trailing_zeros().min(from.bits()).into(),
        Unary::ReverseBytes => bits.swap_bytes() >> (64 - from.bits()),
        Unary::ToHalf => f16::from_f32(f32::from_bits(bits as u32)).to_bits().into(),
        Unary::FromHalf => f16::from_bits(bits as u16).to_f32().to_bits().into(),
        Unary::Narrow(kind) => narrow(kind, bits),
        Unary::Convert => convert(from, to, bits),
        Unary::Reinterpret => pattern as i64,
    };
    wrap(to, result)
}

/// A sum, difference or product that does not wrap around.
pub fn exactly(operation: Binary, left: i64, right: i64) -> Option<i128> {
    let (left, right) = (i128::from(left), i128::from(right));
    match operation {
        Binary::Add => Some(left + right),
        Binary::Sub => Some(left - right),
        Binary::Mul => Some(left * right),
        _ => None,
    }
}

/// `None` if one is NaN.
fn order(ty: Ty, left: i64, right: i64) -> Option<Ordering> {
    if ty.is_floating() { float(ty, left).partial_cmp(&float(ty, right)) } else { Some(left.cmp(&right)) }
}

/// `None` if the question is not about two numbers.
pub fn answer(question: Question, ty: Ty, left: i64, right: i64) -> Option<bool> {
    Some(match question {
        Question::Equal => order(ty, left, right).is_some_and(Ordering::is_eq),
        Question::Less => order(ty, left, right).is_some_and(Ordering::is_lt),
        Question::LessOrEqual => order(ty, left, right).is_some_and(Ordering::is_le),
        Question::Below => unsigned(ty, left) < unsigned(ty, right),
        Question::Disjoint => left & right == 0,
        Question::Overflows(operation) => {
            exactly(operation, left, right)? != binary(operation, ty, left, right)?.into()
        }
        _ => return None,
    })
}

/// The result, of type `ty`, for inputs of which the first has the type `from`. `None` if `op` is no arithmetic, or
/// divides by zero.
pub fn evaluate(op: Op, from: Ty, ty: Ty, inputs: &[i64]) -> Option<i64> {
    match (op, inputs) {
        (Op::Binary(operation), &[left, right]) => binary(operation, ty, left, right),
        (Op::Unary(operation), &[bits]) => Some(unary(operation, from, ty, bits)),
        (Op::Compare { nan_is_less }, &[left, right]) => {
            Some(order(from, left, right).map_or(if nan_is_less { -1 } else { 1 }, |order| order as i64))
        }
        (Op::ScaledAdd { scale, offset }, &[base, index]) => {
            Some(wrap(ty, base.wrapping_add(index << scale).wrapping_add(offset.into())))
        }
        (Op::FusedMultiplyAdd, &[first, second, addend]) => {
            let [first, second, addend] = [first, second, addend].map(|bits| float(ty, bits));
            let single = || (first as f32).mul_add(second as f32, addend as f32).into();
            Some(float_bits(ty, if ty == Ty::Float { single() } else { first.mul_add(second, addend) }))
        }
        _ => None,
    }
}
