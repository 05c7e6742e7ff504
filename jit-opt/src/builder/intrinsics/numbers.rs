//! `Math`, and the bit operations of the boxes.

use derny_classfile::Kind;

use super::Intrinsic;
use crate::builder::Builder;
use crate::ir::{Binary, Node, NodeId, Op, Question, Ty, Unary, integer_like};
use crate::simplify::Condition;
use derny_vm::base::cpu::cpu;
use derny_vm::runtime::leaves::math::leaf_for;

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
            ("addExact", &[left, right], _) => Some(self.exact(call, Binary::Add, left, right)),
            ("subtractExact", &[left, right], _) => Some(self.exact(call, Binary::Sub, left, right)),
            ("multiplyExact", &[left, right], _) if self.s.graph[right].ty == ty => {
                Some(self.exact(call, Binary::Mul, left, right))
            }
            (name @ ("incrementExact" | "decrementExact"), &[value], _) => {
                let step = self.s.graph.constant(ty, if name == "incrementExact" { 1 } else { -1 });
                Some(self.exact(call, Binary::Add, value, step))
            }
            ("negateExact", &[value], _) => {
                let zero = self.s.graph.constant(ty, 0);
                Some(self.exact(call, Binary::Sub, zero, value))
            }
            ("signum", &[value], true) => Some(self.signum(ty, value)),
            ("pow", &[base, exponent], _) if self.s.graph.float_value(exponent) == Some(2.0) => {
                Some(self.s.binary(Binary::Mul, base, base))
            }
            ("fma", ..) if cpu().has_avx2 => Some(self.s.add(Node::new(Op::FusedMultiplyAdd, ty, call.arguments))),
            _ => None,
        }
    }

    fn exact(&mut self, call: &mut Intrinsic, operation: Binary, left: NodeId, right: NodeId) -> NodeId {
        self.require(call, Condition::that(Question::Overflows(operation), &[left, right]).negated());
        self.s.binary(operation, left, right)
    }

    /// The library's test for NaN would become a guard, which keeps a loop from being vectorized.
    fn signum(&mut self, ty: Ty, value: NodeId) -> NodeId {
        let [zero, one] = [0.0, 1.0].map(|constant| self.s.graph.float_constant(ty, constant));
        let (integer, magnitude) = (Ty::of(integer_like(ty.kind())), self.s.unary(Unary::Abs, ty, value));
        let [bits, unsigned, one] =
            [value, magnitude, one].map(|float| self.s.unary(Unary::Reinterpret, integer, float));
        let sign = self.s.binary(Binary::Xor, bits, unsigned);
        let unit = self.s.binary(Binary::Or, sign, one);
        let result = self.s.select(&Condition::that(Question::Less, &[zero, magnitude]), unit, bits);
        self.s.unary(Unary::Reinterpret, ty, result)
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
            // The library's own code treats the bits of a NaN otherwise than the processor and the leaves do.
            ("floatToFloat16", &[value]) if cpu().has_avx2 && leaf_for(call.method).is_some() => {
                let half = self.s.unary(Unary::ToHalf, ty, value);
                return Some(self.s.narrow(Kind::Short, half));
            }
            ("float16ToFloat", _) if cpu().has_avx2 && leaf_for(call.method).is_some() => Unary::FromHalf,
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
