//! Removes the range checks of counted loops.
//!
//! An index that is linear in the counter lies between its values for the first and the last trip, so it is enough to
//! check those two, in long arithmetic, before the loop. What can be proved is not checked at all. The guard before the
//! loop may fail for a loop that would have ended early; the loop then keeps its checks the next time.

use derny_vm::code::optimized::Reason;

use super::loops::{Counted, LoopView, NOT_COUNTED, for_each_loop};
use crate::ir::{Binary, Editor, Graph, Node, NodeId, Op, Question, Ty, Unary};

/// In shorter loops the guard costs more than the checks.
const TRIPS_WORTH_A_GUARD: f32 = 6.0;
const DEEPEST_INDEX: u32 = 4;

/// What a guard in the loop asks of `index`: `low <= index` and `index < high`.
struct Check {
    guard: NodeId,
    index: NodeId,
    low: Option<NodeId>,
    high: Option<NodeId>,
}

/// A value as another plus a constant.
fn split_constant(graph: &Graph, value: NodeId) -> (NodeId, i64) {
    graph.with_constant(value, Binary::Add).unwrap_or((value, 0))
}

fn is_widened(graph: &Graph, value: NodeId, counter: NodeId) -> bool {
    graph[value].op == Op::Unary(Unary::Convert) && graph[value].ty == Ty::Long && graph[value].inputs[0] == counter
}

/// The factors are so small that at this depth the exact value fits a long. In between an int may wrap around: where the
/// exact value is an index, the wrapped one is the same.
fn is_linear(graph: &Graph, view: &LoopView, counter: NodeId, index: NodeId, depth: u32) -> bool {
    let inputs = &graph[index].inputs;
    let linear = |input: &NodeId| is_linear(graph, view, counter, *input, depth - 1);
    // A long may hold anything, so only a small constant is sure to leave the exact value in range.
    let is_small = || graph[index].ty == Ty::Int || graph.bits(index).is_some_and(|value| i32::try_from(value).is_ok());
    index == counter
        || is_widened(graph, index, counter)
        || view.is_invariant(graph, index) && is_small()
        || depth > 0
            && match graph[index].op {
                Op::Binary(Binary::Add | Binary::Sub) => inputs.iter().all(linear),
                Op::Binary(Binary::Shl) => {
                    graph.bits(inputs[1]).is_some_and(|count| (0..8).contains(&count)) && linear(&inputs[0])
                }
                Op::Binary(Binary::Mul) => {
                    graph.bits(inputs[1]).is_some_and(|factor| factor.abs() < 128) && linear(&inputs[0])
                }
                _ => false,
            }
}

fn check_of(graph: &mut Editor, view: &LoopView, counter: NodeId, guard: NodeId) -> Option<Check> {
    let (Op::Guard(test, _), &[index, bound]) = (graph[guard].op, &graph[guard].inputs[..]) else { return None };
    (matches!(graph[index].ty, Ty::Int | Ty::Long)
        && view.is_invariant(graph, bound)
        && !view.is_invariant(graph, index))
    .then_some(())?;
    let (low, high) = match (test.question, test.expects) {
        (Question::Below, true) if is_linear(graph, view, counter, index, DEEPEST_INDEX) => {
            (Some(graph.constant(graph[index].ty, 0)), Some(bound))
        }
        // Without both bounds the index might wrap around, which the counter does not.
        (Question::Less, true) if index == counter => (None, Some(bound)),
        (Question::Less, false) if index == counter => (Some(bound), None),
        (Question::Less, false) if is_widened(graph, index, counter) && graph.bits(bound) == Some(0) => {
            (Some(bound), None)
        }
        _ => return None,
    };
    Some(Check { guard, index, low, high })
}

/// The counter's values in the body lie between these, each a node plus a constant.
fn extremes(counted: &Counted) -> [(NodeId, i64); 2] {
    let (first, last) = ((counted.start, 0), (counted.limit, counted.slack));
    if counted.step > 0 { [first, last] } else { [last, first] }
}

fn cannot_wrap(graph: &Graph, counted: &Counted) -> bool {
    let (low, high) = graph.range(counted.limit);
    i32::try_from(if counted.step > 0 { high } else { low } + counted.slack + counted.step).is_ok()
}

/// Drops the bounds of a check that hold in any case.
fn drop_proven(graph: &Graph, counted: &Counted, check: &mut Check) {
    let (base, offset) = split_constant(graph, check.index);
    if base != counted.counter || !cannot_wrap(graph, counted) {
        return;
    }
    let [(least, below), (greatest, above)] = extremes(counted);
    let is_above_low = |low: &mut NodeId| graph.range(least).0 + below + offset >= graph.range(*low).1;
    // A length minus a constant does not wrap around.
    let (length, added) = Some(split_constant(graph, greatest))
        .filter(|split| split.1 <= 0 && graph.range(split.0).0 >= 0)
        .unwrap_or((greatest, 0));
    let is_below_high = |high: &mut NodeId| {
        *high == length && added + above + offset < 0 || graph.range(greatest).1 + above + offset < graph.range(*high).0
    };
    check.low.take_if(is_above_low);
    check.high.take_if(is_below_high);
}

/// Builds long arithmetic in the block before the loop. The simplifier folds it afterwards.
struct Predicate<'a> {
    graph: &'a mut Editor,
    view: &'a LoopView<'a>,
    counter: NodeId,
}

impl Predicate<'_> {
    fn add(&mut self, op: Op, inputs: &[NodeId]) -> NodeId {
        let node = self.graph.add_node(Node::new(op, Ty::Long, inputs));
        self.view.hoist(self.graph, node);
        node
    }

    fn widened(&mut self, (value, constant): (NodeId, i64)) -> NodeId {
        let value = if self.graph[value].ty == Ty::Int { self.add(Op::Unary(Unary::Convert), &[value]) } else { value };
        let inputs = [value, self.graph.long(constant)];
        self.add(Op::Binary(Binary::Add), &inputs)
    }

    /// The exact value of a linear index when the counter is `at`.
    fn evaluate(&mut self, index: NodeId, at: NodeId) -> NodeId {
        let Node { op, inputs, .. } = self.graph[index].clone();
        if index == self.counter || is_widened(self.graph, index, self.counter) {
            return at;
        } else if self.view.is_invariant(self.graph, index) {
            return self.widened((index, 0));
        }
        let left = self.evaluate(inputs[0], at);
        let right = if op == Op::Binary(Binary::Shl) { inputs[1] } else { self.evaluate(inputs[1], at) };
        self.add(op, &[left, right])
    }

    /// A value that is negative if the loop runs at all and some check might fail.
    fn violation(&mut self, counted: &Counted, checks: &[Check]) -> NodeId {
        let [mut least, mut greatest] = extremes(counted).map(|end| self.widened(end));
        // The counter stops up to a step short of its limit, and a wide access needs that room.
        if counted.step.abs() > 1 && counted.step.unsigned_abs().is_power_of_two() {
            let inputs = [self.add(Op::Binary(Binary::Sub), &[greatest, least]), self.graph.long(-counted.step.abs())];
            let span = self.add(Op::Binary(Binary::And), &inputs);
            match counted.step {
                1.. => greatest = self.add(Op::Binary(Binary::Add), &[least, span]),
                _ => least = self.add(Op::Binary(Binary::Sub), &[greatest, span]),
            }
        }
        let mut margins = Vec::new();
        if !cannot_wrap(self.graph, counted) {
            let (lower, upper) = if counted.step > 0 { (greatest, i32::MAX) } else { (least, i32::MIN) };
            let edge = self.graph.long(i64::from(upper) - counted.step);
            margins.push(if counted.step > 0 { [edge, lower] } else { [lower, edge] });
        }
        for check in checks {
            let is_rising = split_constant(self.graph, check.index).0 == counted.counter;
            for (end, is_least) in [(least, true), (greatest, false)] {
                let index = self.evaluate(check.index, end);
                margins.extend(check.low.filter(|_| is_least || !is_rising).map(|low| [index, self.widened((low, 0))]));
                margins.extend(
                    check.high.filter(|_| !is_least || !is_rising).map(|high| [self.widened((high, -1)), index]),
                );
            }
        }
        let zero = self.graph.long(0);
        let any = margins.into_iter().fold(zero, |any, margin| {
            let difference = self.add(Op::Binary(Binary::Sub), &margin);
            self.add(Op::Binary(Binary::Or), &[any, difference])
        });
        self.add(Op::Select(Question::Less.is(true)), &[zero, any, greatest, least])
    }
}

fn eliminate(graph: &mut Editor, view: &LoopView) {
    let Some(counted) = view.counted(graph) else { return };
    let state = view.entry_state(graph, Reason::RangePredicate).filter(|_| view.trips(graph) >= TRIPS_WORTH_A_GUARD);
    let (mut removed, mut open) = (Vec::new(), Vec::new());
    for &block in view.cfg.blocks_of(view.found).iter().filter(|&&block| view.cfg.dominates(counted.body, block)) {
        let nodes = graph[block].nodes.clone();
        let after_test = nodes
            .iter()
            .position(|&node| node == counted.test && !graph[node].op.is_terminator())
            .map_or(0, |test| test + 1);
        for &node in &nodes[after_test..] {
            let Some(mut check) = check_of(graph, view, counted.counter, node) else { continue };
            drop_proven(graph, &counted, &mut check);
            if check.low.is_none() && check.high.is_none() {
                removed.push(check.guard);
            } else if state.is_some() && view.runs_on_every_trip(graph, block) {
                removed.push(check.guard);
                open.push(check);
            }
        }
    }
    if let Some(state) = state.filter(|_| !open.is_empty()) {
        graph.work_for(open[0].guard);
        let violation = Predicate { graph, view, counter: counted.counter }.violation(&counted, &open);
        let guard = Node::new(
            Op::Guard(Question::Less.is(false), Reason::RangePredicate),
            Ty::Void,
            &[violation, graph.long(0)],
        );
        let guard = graph.add_node(guard.with_state(state));
        view.hoist(graph, guard);
    }
    // An assumption takes each check's place, so that what relied on it still has a witness.
    for guard in removed {
        let (test, _) = graph[guard].op.test().expect("a check is a guard");
        graph.redefine(guard, Node::new(Op::Assume(test), Ty::Void, &graph[guard].inputs));
    }
}

/// Why [`run`] has left this range check in the loop.
pub fn objection(graph: &Editor, view: &LoopView, check: NodeId) -> &'static str {
    let (Some(counted), &[index, length]) = (view.counted(graph), &graph[check].inputs[..]) else {
        return NOT_COUNTED;
    };
    if !view.is_invariant(graph, length) {
        "the array may differ from trip to trip"
    } else if !is_linear(graph, view, counted.counter, index, DEEPEST_INDEX) {
        "the index is not linear in the loop's counter"
    } else if !graph.home(check).is_some_and(|block| view.runs_on_every_trip(graph, block)) {
        "the access does not run on every trip"
    } else if view.trips(graph) < TRIPS_WORTH_A_GUARD {
        "the loop is too short for a check before it to pay"
    } else if view.entry_state(graph, Reason::RangePredicate).is_none() {
        "a check before the loop has failed in earlier code"
    } else {
        "it cannot be checked before the loop"
    }
}

pub fn run(graph: &mut Editor) {
    for_each_loop(graph, eliminate);
}
