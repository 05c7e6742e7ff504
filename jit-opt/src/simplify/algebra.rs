//! Folding and algebra. Each rule gives the same bits as the operation that it replaces, for every input; the only
//! freedom taken is which NaN comes out.

use derny_classfile::Kind;

use super::Simplifier;
use crate::ir::{Binary, NodeId, Op, Ty, Unary, kind_range};

fn fold_integers(operation: Binary, ty: Ty, left: i64, right: i64) -> Option<i64> {
    let count = right as u32 % ty.bits();
    Some(match operation {
        Binary::Add => left.wrapping_add(right),
        Binary::Sub => left.wrapping_sub(right),
        Binary::Mul => left.wrapping_mul(right),
        Binary::Div | Binary::Rem if right == 0 => return None,
        Binary::Div => left.wrapping_div(right),
        Binary::Rem => left.wrapping_rem(right),
        Binary::Shl => left << count,
        Binary::Shr => left >> count,
        Binary::Ushr if ty.is_wide() => (left as u64 >> count) as i64,
        Binary::Ushr => (left as u32 >> count).into(),
        Binary::RotateLeft if ty.is_wide() => left.rotate_left(count),
        Binary::RotateLeft => (left as i32).rotate_left(count).into(),
        Binary::And => left & right,
        Binary::Or => left | right,
        Binary::Xor => left ^ right,
        Binary::Min => left.min(right),
        Binary::Max => left.max(right),
        Binary::MulHigh => ((i128::from(left) * i128::from(right)) >> 64) as i64,
    })
}

impl Simplifier<'_> {
    pub(super) fn simplify_arithmetic(&mut self, id: NodeId) -> Option<NodeId> {
        let (op, ty) = (self.graph[id].op, self.graph[id].ty);
        match (op, &self.graph[id].inputs[..]) {
            (Op::Binary(operation), &[mut left, mut right]) => {
                // Constants go to the right; otherwise a fixed order lets value numbering see through commutation.
                let rank = |node: NodeId| (self.graph[node].op.is_constant(), node);
                if operation.is_commutative() && rank(left) > rank(right) {
                    (left, right) = (right, left);
                    self.graph[id].inputs.swap(0, 1);
                }
                if ty.is_floating() {
                    self.simplify_floats(operation, ty, left, right)
                } else {
                    self.simplify_integers(operation, ty, left, right)
                }
            }
            (Op::Unary(operation), &[input]) => self.simplify_unary(operation, ty, input),
            (Op::Compare { nan_is_less }, &[left, right]) => {
                let order = match self.graph[left].ty {
                    Ty::Long => Some(self.graph.bits(left)?.cmp(&self.graph.bits(right)?)),
                    _ => self.graph.float_value(left)?.partial_cmp(&self.graph.float_value(right)?),
                };
                Some(self.graph.int(order.map_or(if nan_is_less { -1 } else { 1 }, |order| order as i32)))
            }
            _ => None,
        }
    }

    /// A double holds the result of these operations on two floats so exactly that rounding twice does no harm.
    fn simplify_floats(&mut self, operation: Binary, ty: Ty, left: NodeId, right: NodeId) -> Option<NodeId> {
        let divisor = self.graph.float_value(right)?;
        let Some(dividend) = self.graph.float_value(left) else {
            let is_power_of_two = divisor.to_bits() << 12 == 0 && (1e-30..1e30).contains(&divisor.abs());
            let reciprocal = (operation == Binary::Div && is_power_of_two)
                .then(|| self.graph.float_constant(ty, divisor.recip()))?;
            return Some(self.binary(Binary::Mul, left, reciprocal));
        };
        let result = match operation {
            Binary::Add => dividend + divisor,
            Binary::Sub => dividend - divisor,
            Binary::Mul => dividend * divisor,
            Binary::Div => dividend / divisor,
            _ => return None,
        };
        (!result.is_nan()).then(|| self.graph.float_constant(ty, result))
    }

    fn simplify_integers(&mut self, operation: Binary, ty: Ty, left: NodeId, right: NodeId) -> Option<NodeId> {
        match (self.graph.bits(left), self.graph.bits(right)) {
            (Some(left), Some(right)) => {
                return fold_integers(operation, ty, left, right).map(|bits| self.graph.constant(ty, bits));
            }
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
        let count = value & i64::from(ty.bits() - 1);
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
                Some(self.with_constant(operation, operand, fold_integers(operation, ty, earlier, value)?))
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
        (is_widened && mask == i64::from(u32::MAX))
            .then(|| node.inputs[0])
            .map(|int| self.unary(Unary::Reinterpret, ty, int))
    }

    fn fold_unary(&mut self, operation: Unary, ty: Ty, input: NodeId) -> Option<NodeId> {
        let (bits, from) = (self.graph.bits(input)?, self.graph[input].ty);
        if from.is_floating() && operation != Unary::Reinterpret {
            let value = self.graph.float_value(input).filter(|value| !value.is_nan())?;
            return match (operation, ty) {
                (Unary::Convert, Ty::Int) => Some(self.graph.int(value as i32)),
                (Unary::Convert, Ty::Long) => Some(self.graph.long(value as i64)),
                (Unary::Convert, _) => Some(self.graph.float_constant(ty, value)),
                (Unary::Negate, _) => Some(self.graph.float_constant(ty, -value)),
                _ => None,
            };
        }
        let unsigned = if from.is_wide() { bits as u64 } else { (bits as u32).into() };
        let result = match (operation, ty) {
            (Unary::Negate, _) => bits.wrapping_neg(),
            (Unary::Narrow(Kind::Byte), _) => (bits as i8).into(),
            (Unary::Narrow(Kind::Char), _) => (bits as u16).into(),
            (Unary::Narrow(_), _) => (bits as i16).into(),
            (Unary::Convert, Ty::Float) => (bits as f32).to_bits().into(),
            (Unary::Convert, Ty::Double) => (bits as f64).to_bits() as i64,
            (Unary::Convert, _) => bits,
            (Unary::Reinterpret, Ty::Ref) => return None,
            (Unary::Reinterpret, _) => unsigned as i64,
            (Unary::BitCount, _) => unsigned.count_ones().into(),
            (Unary::LeadingZeros, _) => (unsigned.leading_zeros() + from.bits() - 64).into(),
            (Unary::TrailingZeros, _) => unsigned.trailing_zeros().min(from.bits()).into(),
            _ => return None,
        };
        Some(self.graph.constant(ty, result))
    }

    fn simplify_unary(&mut self, operation: Unary, ty: Ty, input: NodeId) -> Option<NodeId> {
        if let Some(folded) = self.fold_unary(operation, ty, input) {
            return Some(folded);
        }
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
