//! The normal form: what passes and the backend may take for granted about a node, since the simplifier sees to it.

use smallvec::SmallVec;

use super::arithmetic::{self, shift_count};
use super::{Binary, Graph, NodeId, Op, Question, Unary};

/// A constant index below this goes into the offset of its access.
const LARGEST_DISPLACEMENT: i64 = 1 << 24;

impl Graph {
    /// The result of arithmetic on constants. A NaN is left to the processor, so that all tiers give the same one.
    pub fn folded(&self, id: NodeId) -> Option<i64> {
        let node = &self[id];
        let inputs: SmallVec<[i64; 3]> = node.inputs.iter().map(|&input| self.bits(input)).collect::<Option<_>>()?;
        let bits = arithmetic::evaluate(node.op, self[*node.inputs.first()?].ty, node.ty, &inputs)?;
        let is_nan = node.ty.is_floating() && arithmetic::float(node.ty, bits).is_nan();
        (!is_nan || node.op == Op::Unary(Unary::Reinterpret)).then_some(bits)
    }

    /// The constant index of a load or store, if its offset has room for that.
    pub fn displacement(&self, id: NodeId) -> Option<i32> {
        let ((Op::Load(_), &[_, index]) | (Op::Store(_), &[_, _, index])) = (self[id].op, &self[id].inputs[..]) else {
            return None;
        };
        self.bits(index).filter(|constant| (0..LARGEST_DISPLACEMENT).contains(constant)).map(|constant| constant as i32)
    }

    /// How the node departs from the normal form.
    pub(super) fn abnormality(&self, id: NodeId) -> Option<&'static str> {
        let node = &self[id];
        let is_constant = |input: &NodeId| self[*input].op.is_constant();
        if let Some((test, first)) = node.op.test() {
            let compares = matches!(test.question, Question::Equal | Question::Less | Question::Below);
            let never_passes = matches!(node.op, Op::Guard(..)) && !test.expects;
            if test.question == Question::Always && !never_passes
                || compares && node.inputs[first..].iter().all(is_constant)
            {
                return Some("tests what is known");
            }
        }
        match (node.op, &node.inputs[..]) {
            _ if self.folded(id).is_some() => Some("computes a constant"),
            _ if self.displacement(id).is_some() => Some("has a constant index"),
            (Op::Select(_), [passed, failed, ..]) if passed == failed => Some("chooses between equal values"),
            (Op::Phi, inputs) => {
                let mut others = inputs.iter().filter(|&&input| input != id);
                let first = others.next();
                others.all(|other| Some(other) == first).then_some("merges one value")
            }
            (Op::Binary(operation), [left, right]) => match self.bits(*right) {
                None if operation.is_commutative() && self.bits(*left).is_some() => Some("has a constant on its left"),
                Some(count) if operation.is_shift() && (count == 0 || count != shift_count(node.ty, count).into()) => {
                    Some("shifts by zero or past its width")
                }
                Some(_) if operation == Binary::Sub && !node.ty.is_floating() => Some("subtracts a constant"),
                _ => None,
            },
            _ => None,
        }
    }
}
