//! The counter manager's counted event, which becomes one placeholder node.

use derny_classfile::Kind;
use derny_vm::probes::counters;

use super::Intrinsic;
use crate::builder::Builder;
use crate::ir::{Access, Assumption, Node, NodeId, Op, Place, Question, Ty, Unary};
use crate::simplify::Condition;

impl Builder<'_> {
    /// `Counters.add(handle, index, increment)`.
    pub(super) fn counted_event(&mut self, call: &mut Intrinsic) -> Option<Option<NodeId>> {
        let ("add", &[handle, index, increment]) = (call.method.name, call.arguments) else { return None };
        let (layout, handle) = (counters::layout(), self.s.graph.bits(handle)? as i32);
        let placement = counters::placement(handle)?;
        self.s.graph.assume(Assumption::CounterLayout(layout));
        let whole = self.whole_number(increment).zip(self.s.graph.bits(index));
        if let Some((amount, counter)) =
            whole.and_then(|(amount, index)| Some((amount, counters::whole_part(handle, index as i32)?)))
        {
            self.s.add(Node::new(Op::Count(counter), Ty::Void, &[amount]));
            return Some(None);
        }
        let place = self.s.graph.long(placement.length.into());
        let length = self.s.load(Access { is_unchecked: true, ..Access::new(Place::Anywhere, Kind::Int, 0) }, &[place]);
        self.require(call, Condition::that(Question::Below, &[index, length]));
        self.s.add(Node::new(Op::CountAt(placement.values), Ty::Void, &[increment, index]));
        Some(None)
    }

    /// A double as a long, if it is sure to be a whole number.
    fn whole_number(&mut self, value: NodeId) -> Option<NodeId> {
        let node = &self.s.graph[value];
        match (node.op, &node.inputs[..]) {
            (Op::Constant(bits), _) => {
                let value = f64::from_bits(bits as u64);
                (f64::from(value as i32) == value).then(|| self.s.graph.long(value as i64))
            }
            (Op::Unary(Unary::Convert), &[int]) if self.s.graph[int].ty == Ty::Int => {
                Some(self.s.convert(Ty::Long, int))
            }
            _ => None,
        }
    }
}
