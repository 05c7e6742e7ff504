//! The values that an int or long can have, wherever it is used. What a test has shown is the simplifier's to know.

use derny_classfile::Kind;

use super::arithmetic::{bits_of, exactly, shift_count};
use super::{Binary, Graph, NodeId, Op, Place, Ty, Unary};

/// How far [`Graph::range`] looks through inputs.
const RANGE_DEPTH: u32 = 3;

pub fn full_range(ty: Ty) -> (i64, i64) {
    signed_range(ty.bits())
}

fn signed_range(bits: u32) -> (i64, i64) {
    (i64::MIN >> (64 - bits), i64::MAX >> (64 - bits))
}

pub fn kind_range(kind: Kind) -> (i64, i64) {
    match kind {
        Kind::Boolean => (0, 1),
        Kind::Char => (0, (1 << bits_of(kind)) - 1),
        Kind::Byte | Kind::Short => signed_range(bits_of(kind)),
        _ => full_range(Ty::of(kind)),
    }
}

/// The range of a sum, difference or product, unless it may wrap around.
fn exact_range(operation: Binary, ty: Ty, left: (i64, i64), right: (i64, i64)) -> Option<(i64, i64)> {
    let (full, mut range) = (full_range(ty), (i64::MAX, i64::MIN));
    for (left, right) in [(left.0, right.0), (left.0, right.1), (left.1, right.0), (left.1, right.1)] {
        let corner = i64::try_from(exactly(operation, left, right)?).ok()?;
        range = (range.0.min(corner), range.1.max(corner));
    }
    (range.0 >= full.0 && range.1 <= full.1).then_some(range)
}

impl Graph {
    /// Few graphs ask this, so it looks further than [`Self::range`].
    pub fn cannot_overflow(&self, operation: Binary, left: NodeId, right: NodeId) -> bool {
        let [ours, theirs] = [left, right].map(|input| self.range_within(input, 2 * RANGE_DEPTH));
        exact_range(operation, self[left].ty, ours, theirs).is_some()
    }

    /// The least and the greatest value of an int or long, from how it is computed.
    pub fn range(&self, node: NodeId) -> (i64, i64) {
        self.range_within(node, RANGE_DEPTH)
    }

    fn range_within(&self, id: NodeId, depth: u32) -> (i64, i64) {
        let (node, full) = (&self[id], full_range(self[id].ty));
        let input = |index: usize| self.range_within(node.inputs[index], depth - 1);
        match node.op {
            Op::Constant(value) => (value, value),
            // The VM refuses longer arrays.
            Op::Load(access) if access.place == Place::Length => (0, full.1 - 2),
            Op::Load(access) if access.is_unsigned => (0, 0xff),
            Op::Load(access) => kind_range(access.kind),
            Op::Unary(Unary::Narrow(kind)) => kind_range(kind),
            Op::Unary(Unary::BitCount | Unary::LeadingZeros | Unary::TrailingZeros) => {
                (0, self[node.inputs[0]].ty.bits().into())
            }
            Op::Compare { .. } => (-1, 1),
            _ if depth == 0 => full,
            Op::Unary(Unary::Convert) if !self[node.inputs[0]].ty.is_floating() => {
                Some(input(0)).filter(|range| range.0 >= full.0 && range.1 <= full.1).unwrap_or(full)
            }
            Op::Unary(Unary::Negate) => exact_range(Binary::Sub, node.ty, (0, 0), input(0)).unwrap_or(full),
            Op::Unary(Unary::Reinterpret) if self[node.inputs[0]].ty == Ty::Int => (0, (1 << Ty::Int.bits()) - 1),
            Op::Select(_) => (input(0).0.min(input(1).0), input(0).1.max(input(1).1)),
            Op::Binary(operation) => {
                let (left, right) = (input(0), input(1));
                let count = (right.0 == right.1).then_some(shift_count(node.ty, right.0));
                match (operation, count) {
                    (Binary::Add | Binary::Sub | Binary::Mul, _) => {
                        exact_range(operation, node.ty, left, right).unwrap_or(full)
                    }
                    (Binary::And, _) => {
                        [left, right].iter().filter(|side| side.0 >= 0).map(|side| (0, side.1)).min().unwrap_or(full)
                    }
                    (Binary::Shr, Some(count)) => (left.0 >> count, left.1 >> count),
                    (Binary::Ushr, Some(count)) if left.0 >= 0 => (left.0 >> count, left.1 >> count),
                    (Binary::Ushr, Some(count @ 1..)) => (0, full.1 >> (count - 1)),
                    (Binary::Shr | Binary::Ushr, None) if left.0 >= 0 => (0, left.1),
                    (Binary::Rem, _) if right.0 > 0 => (if left.0 >= 0 { 0 } else { 1 - right.1 }, right.1 - 1),
                    (Binary::Min, _) => (left.0.min(right.0), left.1.min(right.1)),
                    (Binary::Max, _) => (left.0.max(right.0), left.1.max(right.1)),
                    _ => full,
                }
            }
            _ => full,
        }
    }
}
