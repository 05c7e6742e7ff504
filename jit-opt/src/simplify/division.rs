//! Division by a constant, as a multiplication by its reciprocal (Granlund and Montgomery, 1994).

use super::Simplifier;
use crate::ir::{Binary, NodeId, Ty, full_range};

impl Simplifier<'_> {
    pub(super) fn divide_by_constant(
        &mut self,
        operation: Binary,
        ty: Ty,
        dividend: NodeId,
        divisor: i64,
    ) -> Option<NodeId> {
        // What is made for a dividend that is not negative is right only here, but is harmless anywhere.
        let magnitude = divisor.unsigned_abs();
        if magnitude < 2 || divisor == full_range(ty).0 {
            return None;
        }
        let is_natural = self.is_non_negative(dividend);
        if operation == Binary::Rem && is_natural && magnitude.is_power_of_two() {
            return Some(self.with_constant(Binary::And, dividend, magnitude as i64 - 1));
        }
        let quotient = self.divide_by_magnitude(ty, dividend, magnitude, is_natural);
        Some(match operation {
            Binary::Div => self.with_constant(Binary::Mul, quotient, divisor.signum()),
            _ => {
                let product = self.with_constant(Binary::Mul, quotient, magnitude as i64);
                self.binary(Binary::Sub, dividend, product)
            }
        })
    }

    fn divide_by_magnitude(&mut self, ty: Ty, dividend: NodeId, divisor: u64, is_natural: bool) -> NodeId {
        let (bits, log) = (i64::from(ty.bits()), i64::from(divisor.next_power_of_two().ilog2()));
        // All ones for a negative dividend, which has to be rounded up instead of down.
        let sign =
            if is_natural { self.graph.constant(ty, 0) } else { self.with_constant(Binary::Shr, dividend, bits - 1) };
        if divisor.is_power_of_two() {
            let bias = self.with_constant(Binary::Ushr, sign, bits - log);
            let biased = self.binary(Binary::Add, dividend, bias);
            return self.with_constant(Binary::Shr, biased, log);
        }
        let multiplier = (1_u128 << (bits - 1 + log)) / u128::from(divisor) + 1;
        let rounded_down = if ty == Ty::Int {
            let wide = self.convert(Ty::Long, dividend);
            let product = self.with_constant(Binary::Mul, wide, multiplier as i64);
            let shifted = self.with_constant(Binary::Shr, product, bits - 1 + log);
            self.convert(Ty::Int, shifted)
        } else {
            // The multiplier has its top bit set, so as a signed number it is 2^64 too small.
            let high = self.with_constant(Binary::MulHigh, dividend, multiplier as i64);
            let corrected = self.binary(Binary::Add, high, dividend);
            self.with_constant(Binary::Shr, corrected, log - 1)
        };
        self.binary(Binary::Sub, rounded_down, sign)
    }
}
