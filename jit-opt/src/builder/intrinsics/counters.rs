//! The counter manager's counted event, which becomes one placeholder node.

use derny_classfile::Kind;
use derny_vm::probes::counters;

use super::Intrinsic;
use crate::builder::Builder;
use crate::ir::{Access, Assumption, Node, NodeId, Op, Place, Question, Ty, Unary};
use crate::simplify::Condition;

/// No run is long enough for such amounts to fill a word.
const LARGEST_COUNT: f64 = 1024.0;

impl Builder<'_> {
    /// `Counters.add(handle, index, increment)`. An increment that is no whole number is left to the method itself.
    pub(super) fn counted_event(&mut self, call: &mut Intrinsic) -> Option<Option<NodeId>> {
        let ("add", &[handle, index, increment]) = (call.method.name(), call.arguments) else { return None };
        let (layout, handle) = (counters::layout(), self.s.graph.bits(handle)? as i32);
        let constant = self.s.graph.bits(increment).map(|bits| f64::from_bits(bits as u64));
        constant.is_none_or(|value| f64::from(value as i32) == value).then_some(())?;
        let is_small = constant.is_some_and(|value| value.abs() <= LARGEST_COUNT);
        let (op, index) = match self.s.graph.bits(index) {
            Some(index) if !is_small => (Op::AddToSum(counters::sum_part(handle, index as i32)?), None),
            Some(index) => (Op::Count(counters::whole_part(handle, index as i32)?), None),
            None => {
                let placement = counters::placement(handle)?;
                let place = self.s.graph.long(placement.length.into());
                let access = Access { is_unchecked: true, ..Access::new(Place::Anywhere, Kind::Int, 0) };
                let length = self.s.load(access, &[place]);
                self.require(call, Condition::that(Question::Below, &[index, length]));
                (Op::CountAt(placement.row), Some(index))
            }
        };
        self.s.graph.assume(Assumption::CounterLayout(layout));
        let amount = match constant {
            Some(value) => self.s.graph.long(value as i64),
            None => match (self.s.graph[increment].op, &self.s.graph[increment].inputs[..]) {
                (Op::Unary(Unary::Convert), &[long]) if index.is_none() && self.s.graph[long].ty == Ty::Long => long,
                _ => self.whole_number(call, increment),
            },
        };
        self.s.add(Node::new(op, Ty::Void, &Vec::from_iter([amount].into_iter().chain(index))));
        Some(None)
    }

    /// A double as a long, on the way on which it is an `int`.
    fn whole_number(&mut self, call: &mut Intrinsic, value: NodeId) -> NodeId {
        let node = &self.s.graph[value];
        let int = match (node.op, &node.inputs[..]) {
            (Op::Unary(Unary::Convert), &[int]) if self.s.graph[int].ty == Ty::Int => int,
            _ => {
                let int = self.s.convert(Ty::Int, value);
                let both = [self.s.convert(Ty::Double, int), value];
                let bits = both.map(|double| self.s.unary(Unary::Reinterpret, Ty::Long, double));
                self.require(call, Condition::that(Question::Equal, &bits));
                int
            }
        };
        self.s.convert(Ty::Long, int)
    }
}
