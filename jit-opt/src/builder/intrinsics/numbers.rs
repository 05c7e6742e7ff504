//! `Math`, and the bit operations of the boxes.

use derny_classfile::Kind;

use super::Intrinsic;
use crate::builder::Builder;
use crate::ir::{Binary, Node, NodeId, Op, Question, Ty, Unary};
use crate::simplify::Condition;
use derny_vm::base::cpu::cpu;

impl Builder<'_> {
    pub(super) fn math_intrinsic(&mut self, call: &mut Intrinsic) -> Option<NodeId> {
        let ty = Ty::of(call.method.result_kind());
        let mut unary = |operation| Some(self.s.unary(operation, ty, call.arguments[0]));
        match (call.method.name(), call.arguments, ty.is_floating()) {
            ("sqrt", _, true) => unary(Unary::Sqrt),
            ("floor", _, true) => unary(Unary::Floor),
            ("ceil", _, true) => unary(Unary::Ceil),
            ("rint", _, true) => unary(Unary::Rint),
            ("abs", _, true) => unary(Unary::Abs),
            ("abs", &[value], false) => {
                let (negated, is_negative) =
                    (self.s.unary(Unary::Negate, ty, value), self.s.compare_with(Question::Less, value, 0));
                Some(self.s.select(&is_negative, negated, value))
            }
            ("min", &[left, right], _) => Some(self.s.binary(Binary::Min, left, right)),
            ("max", &[left, right], _) => Some(self.s.binary(Binary::Max, left, right)),
            ("multiplyHigh", &[left, right], _) => Some(self.s.binary(Binary::MulHigh, left, right)),
            ("unsignedMultiplyHigh", &[left, right], _) => Some(self.s.binary(Binary::UnsignedMulHigh, left, right)),
            // The library divides to find an overflow.
            ("multiplyExact", &[left, right], _) if call.method.descriptor() == "(JJ)J" => {
                let fits_int = |factor| matches!(self.s.graph.range(factor), (-0x8000_0000.., ..=0x7fff_ffff));
                if fits_int(left) && fits_int(right) {
                    return Some(self.s.binary(Binary::Mul, left, right));
                }
                let [low, high] = [Binary::Mul, Binary::MulHigh].map(|half| self.s.binary(half, left, right));
                let sign = self.s.with_constant(Binary::Shr, low, 63);
                self.require(call, Condition::that(Question::Equal, &[high, sign]));
                Some(low)
            }
            ("pow", &[base, exponent], _) if self.s.graph.float_value(exponent) == Some(2.0) => {
                Some(self.s.binary(Binary::Mul, base, base))
            }
            ("fma", ..) if cpu().has_avx2 => Some(self.s.add(Node::new(Op::FusedMultiplyAdd, ty, call.arguments))),
            _ => None,
        }
    }

    pub(super) fn bits_intrinsic(&mut self, call: &mut Intrinsic) -> Option<NodeId> {
        let ty = Ty::of(call.method.result_kind());
        let operation = match (call.method.name(), call.arguments) {
            ("floatToRawIntBits" | "intBitsToFloat" | "doubleToRawLongBits" | "longBitsToDouble", _) => {
                Unary::Reinterpret
            }
            // Without branches of its own, this merges with the caller's test of the result.
            ("compare", &[left, right]) if !self.s.graph[left].ty.is_floating() => {
                return Some(self.s.add(Node::new(Op::Compare { nan_is_less: false }, ty, &[left, right])));
            }
            ("compress", &[bits, mask]) if cpu().has_avx2 => return Some(self.s.binary(Binary::Compress, bits, mask)),
            ("expand", &[bits, mask]) if cpu().has_avx2 => return Some(self.s.binary(Binary::Expand, bits, mask)),
            // The processor treats the bits of a NaN otherwise than the library does.
            ("floatToFloat16", &[value]) if cpu().has_avx2 => {
                self.require(call, Condition::that(Question::Equal, &[value, value]));
                let half = self.s.unary(Unary::ToHalf, ty, value);
                return Some(self.s.narrow(Kind::Short, half));
            }
            ("float16ToFloat", &[half]) if cpu().has_avx2 => {
                let value = self.s.unary(Unary::FromHalf, ty, half);
                self.require(call, Condition::that(Question::Equal, &[value, value]));
                return Some(value);
            }
            ("bitCount", _) => Unary::BitCount,
            ("numberOfLeadingZeros", _) if cpu().has_avx2 => Unary::LeadingZeros,
            ("numberOfTrailingZeros", _) if cpu().has_avx2 => Unary::TrailingZeros,
            ("reverseBytes", _) => Unary::ReverseBytes,
            ("rotateLeft", &[value, count]) => return Some(self.s.binary(Binary::RotateLeft, value, count)),
            ("rotateRight", &[value, count]) => {
                let opposite = self.s.unary(Unary::Negate, Ty::Int, count);
                return Some(self.s.binary(Binary::RotateLeft, value, opposite));
            }
            _ => return None,
        };
        Some(self.s.unary(operation, ty, call.arguments[0]))
    }
}
