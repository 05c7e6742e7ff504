//! Folding and algebra. Each rule gives the same bits as the operation that it replaces, for every input; the only
//! freedom taken is which NaN comes out. A rule may take the nodes that it looks at to be in normal form, and asks the
//! type for its width. `rule_tests` then tries it on all narrow integers.

use derny_classfile::Kind;

use super::Simplifier;
use crate::ir::arithmetic::{self, shift_count, unsigned};
use crate::ir::{Binary, NodeId, Op, Ty, Unary, kind_range};

impl Simplifier<'_> {
    pub(super) fn simplify_arithmetic(&mut self, id: NodeId) -> Option<NodeId> {
        let (op, ty) = (self.graph[id].op, self.graph[id].ty);
        if let Some(bits) = self.graph.folded(id) {
            return Some(self.graph.constant(ty, bits));
        }
        match (op, &self.graph[id].inputs[..]) {
            (Op::Binary(operation), &[mut left, mut right]) => {
                if operation.is_commutative() && self.is_out_of_order(left, right) {
                    (left, right) = (right, left);
                    self.graph.rewrite(id, op, &[left, right]);
                }
                if ty.is_floating() {
                    self.simplify_floats(operation, ty, left, right)
                } else {
                    self.simplify_integers(operation, ty, left, right)
                }
            }
            (Op::Unary(operation), &[input]) => self.simplify_unary(operation, ty, input),
            _ => None,
        }
    }

    /// Constants go to the right; otherwise a fixed order lets value numbering see through commutation.
    pub(super) fn is_out_of_order(&self, left: NodeId, right: NodeId) -> bool {
        let rank = |node: NodeId| (self.graph.bits(node).is_some(), self.graph[node].op.is_constant(), node);
        rank(left) > rank(right)
    }

    /// The reciprocal of a power of two is exact, as long as it is no subnormal float.
    fn simplify_floats(&mut self, operation: Binary, ty: Ty, left: NodeId, right: NodeId) -> Option<NodeId> {
        let divisor = self.graph.float_value(right).filter(|_| operation == Binary::Div)?;
        let is_power_of_two = divisor.to_bits() << 12 == 0 && (1e-30..1e30).contains(&divisor.abs());
        let reciprocal = is_power_of_two.then(|| self.graph.float_constant(ty, divisor.recip()))?;
        Some(self.binary(Binary::Mul, left, reciprocal))
    }

    fn simplify_integers(&mut self, operation: Binary, ty: Ty, left: NodeId, right: NodeId) -> Option<NodeId> {
        match (self.graph.bits(left), self.graph.bits(right)) {
            (_, Some(value)) => return self.simplify_with_constant(operation, ty, left, value),
            (Some(0), _) if operation == Binary::Sub => return Some(self.unary(Unary::Negate, ty, right)),
            (Some(0), _) if operation.is_shift() => return Some(left),
            _ => {}
        }
        let (left_node, right_node) = (&self.graph[left], &self.graph[right]);
        match operation {
            Binary::Sub | Binary::Xor if left == right => Some(self.graph.constant(ty, 0)),
            Binary::And | Binary::Or | Binary::Min | Binary::Max if left == right => Some(left),
            Binary::Sub if left_node.op == Op::Binary(Binary::Add) && left_node.inputs.contains(&right) => {
                Some(left_node.inputs[usize::from(left_node.inputs[0] == right)])
            }
            Binary::Add if right_node.op == Op::Unary(Unary::Negate) => {
                Some(self.binary(Binary::Sub, left, right_node.inputs[0]))
            }
            Binary::Or | Binary::Xor | Binary::Add => {
                self.rotation(ty, left, right).or_else(|| self.rotation(ty, right, left))
            }
            _ if operation.is_shift() => {
                // The processor masks the count by itself.
                let mask = i64::from(ty.bits() - 1);
                let (count, _) =
                    self.graph.with_constant(right, Binary::And).filter(|masked| masked.1 & mask == mask)?;
                Some(self.binary(operation, left, count))
            }
            _ => None,
        }
    }

    /// `x << n | x >>> -n` for a constant `n`.
    fn rotation(&mut self, ty: Ty, high: NodeId, low: NodeId) -> Option<NodeId> {
        let ((value, up), (same, down)) =
            (self.graph.with_constant(high, Binary::Shl)?, self.graph.with_constant(low, Binary::Ushr)?);
        (value == same && up + down == i64::from(ty.bits())).then(|| self.with_constant(Binary::RotateLeft, value, up))
    }

    fn simplify_with_constant(&mut self, operation: Binary, ty: Ty, left: NodeId, value: i64) -> Option<NodeId> {
        let count = i64::from(shift_count(ty, value));
        let inner = self.graph.with_constant(left, operation);
        match (operation, value) {
            (Binary::Add | Binary::Sub | Binary::Or | Binary::Xor, 0)
            | (Binary::Mul | Binary::Div, 1)
            | (Binary::And, -1) => Some(left),
            (Binary::Mul | Binary::And, 0) | (Binary::Or, -1) => Some(self.graph.constant(ty, value)),
            (Binary::Rem, 1 | -1) => Some(self.graph.constant(ty, 0)),
            (Binary::Mul | Binary::Div, -1) => Some(self.unary(Unary::Negate, ty, left)),
            (Binary::Sub, _) => Some(self.with_constant(Binary::Add, left, value.wrapping_neg())),
            (Binary::Mul, 2..) if value.count_ones() == 1 => {
                Some(self.with_constant(Binary::Shl, left, value.trailing_zeros().into()))
            }
            (Binary::Add | Binary::Mul | Binary::And | Binary::Or | Binary::Xor, _) if inner.is_some() => {
                let (operand, earlier) = inner?;
                Some(self.with_constant(operation, operand, arithmetic::binary(operation, ty, earlier, value)?))
            }
            (Binary::And, _) => self.simplify_mask(ty, left, value),
            _ if operation.is_shift() && count == 0 => Some(left),
            _ if operation.is_shift() && count != value => Some(self.with_constant(operation, left, count)),
            (Binary::Shl | Binary::Shr | Binary::Ushr, _) => {
                let (operand, earlier) = inner.filter(|inner| inner.1 + count < i64::from(ty.bits()))?;
                Some(self.with_constant(operation, operand, earlier + count))
            }
            (Binary::Div | Binary::Rem, _) => self.divide_by_constant(operation, ty, left, value),
            (Binary::Min | Binary::Max, _) => {
                let (low, high) = self.graph.range(left);
                (if operation == Binary::Min { high <= value } else { low >= value }).then_some(left)
            }
            _ => None,
        }
    }

    fn simplify_mask(&mut self, ty: Ty, value: NodeId, mask: i64) -> Option<NodeId> {
        let ((low, high), node) = (self.graph.range(value), &self.graph[value]);
        if mask >= 0 && mask & mask.wrapping_add(1) == 0 && low >= 0 && high <= mask {
            return Some(value);
        }
        let is_widened = node.op == Op::Unary(Unary::Convert) && self.graph[node.inputs[0]].ty == Ty::Int;
        (is_widened && mask as u64 == unsigned(Ty::Int, -1))
            .then(|| node.inputs[0])
            .map(|int| self.unary(Unary::Reinterpret, ty, int))
    }

    fn simplify_unary(&mut self, operation: Unary, ty: Ty, input: NodeId) -> Option<NodeId> {
        let inner = &self.graph[input];
        let original = inner.inputs.first().copied().filter(|&original| self.graph[original].ty == ty);
        match (operation, inner.op) {
            (Unary::Narrow(kind), _) => {
                let (range, limits) = (self.graph.range(input), kind_range(kind));
                (range.0 >= limits.0 && range.1 <= limits.1).then_some(input)
            }
            (Unary::Negate, Op::Unary(Unary::Negate)) => original,
            (Unary::Reinterpret, Op::Unary(Unary::Reinterpret)) => original,
            (Unary::Convert, Op::Unary(Unary::Convert | Unary::Reinterpret))
                if ty == Ty::Int && inner.ty == Ty::Long =>
            {
                original
            }
            _ => None,
        }
    }

    /// The value that is read back after `value` has been stored as `kind`.
    pub fn narrow(&mut self, kind: Kind, value: NodeId) -> NodeId {
        match kind {
            Kind::Boolean => self.with_constant(Binary::And, value, 1),
            Kind::Byte | Kind::Char | Kind::Short => self.unary(Unary::Narrow(kind), Ty::Int, value),
            _ => value,
        }
    }
}
