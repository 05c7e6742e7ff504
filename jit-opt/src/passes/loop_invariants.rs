//! Moves what does not change out of loops: arithmetic, loads that nothing in the loop overwrites, and guards.
//!
//! A load is safe only below the tests of its object and index. The graph has no edges for that, so the rule is that a
//! value which a test still in the loop has mentioned is not loaded through outside it. A guard that is moved may fail
//! where it would never have run; the loop then keeps its guards the next time.

use derny_vm::tiering::Reason;
use hashbrown::HashSet;

use super::loops::{LoopView, for_each_loop, loop_writes};
use crate::ir::{Binary, BlockId, Graph, NodeId, Op, Question, StateId, Ty, Writes};

/// A node is moved if its block runs this often for each entry into the loop.
const WORTHWHILE: f32 = 1.5;
/// A guard is moved out of a block that some trips skip if it runs on this share of them.
const USUAL: f32 = 0.3;

#[derive(Default)]
struct Tested {
    /// By tests that are invariant themselves, directly or through pure nodes.
    invariantly: HashSet<NodeId>,
    /// Against something that changes, which can only tell something about a number.
    variably: HashSet<NodeId>,
}

impl Tested {
    fn add_deeply(&mut self, graph: &Graph, value: NodeId) {
        if graph.bits(value).is_none() && self.invariantly.insert(value) && graph[value].op.is_pure() {
            graph[value].inputs.iter().for_each(|&input| self.add_deeply(graph, input));
        }
    }

    fn note(&mut self, graph: &Graph, view: &LoopView, node: NodeId) {
        let inputs = &graph[node].inputs;
        if !matches!(graph[node].op, Op::Guard(..) | Op::Branch(_) | Op::Switch(_)) {
            return;
        }
        if inputs.iter().all(|&input| view.is_invariant(input)) {
            inputs.iter().for_each(|&input| self.add_deeply(graph, input));
        } else {
            self.variably.extend(inputs.iter().filter(|&&input| graph[input].ty != Ty::Ref));
        }
    }

    fn may_rely_on(&self, value: NodeId) -> bool {
        !self.invariantly.contains(&value)
    }
}

struct Motion {
    writes: Vec<Writes>,
    tested: Tested,
    guard_state: Option<StateId>,
}

impl Motion {
    fn may_move(&self, graph: &Graph, view: &LoopView, block: BlockId, id: NodeId) -> bool {
        let node = &graph[id];
        // Numbers and null are not tracked. A node that looks through one lies behind a test that is yet to be folded.
        let looked_through = match (node.op, node.op.test()) {
            (Op::Load(_), _) => &node.inputs[..1],
            (_, Some((test, first))) if test.question.reads_memory() => &node.inputs[first..],
            _ => &[],
        };
        let is_untested = || {
            looked_through.iter().all(|&input| graph.bits(input).is_none() || graph.known_class(input).is_some())
                && node.inputs.iter().all(|&input| self.tested.may_rely_on(input))
        };
        let is_free_number = |number: &NodeId| !self.tested.variably.contains(number);
        let is_usual = || {
            view.runs_on_every_trip(graph, block)
                || graph[block].frequency >= USUAL * graph[view.found.header()].frequency
        };
        node.inputs.iter().all(|&input| view.is_invariant(input))
            && match node.op {
                Op::Binary(Binary::Div | Binary::Rem) if !node.ty.is_floating() => {
                    graph.bits(node.inputs[1]).is_some_and(|divisor| divisor != 0)
                }
                Op::Load(access) => {
                    let is_overwritten = self.writes.iter().any(|writes| writes.includes(access.place));
                    !access.is_ordered
                        && !access.is_unchecked
                        && !is_overwritten
                        && is_untested()
                        && node.inputs[1..].iter().all(is_free_number)
                }
                Op::Guard(test, _) => {
                    self.guard_state.is_some()
                        && !matches!(test.question, Question::Always | Question::LastLocked)
                        && is_untested()
                        && is_usual()
                }
                Op::Select(_) => is_untested(),
                op => op.is_pure(),
            }
    }
}

fn hoist_from(graph: &mut Graph, view: &mut LoopView) {
    let (writes, guard_state) =
        (loop_writes(graph, view.cfg, view.found), view.entry_state(graph, Reason::LoopPredicate));
    let mut motion = Motion { writes, tested: Tested::default(), guard_state };
    for &block in view.cfg.blocks_of(view.found) {
        let is_worthwhile = graph[block].frequency >= WORTHWHILE * graph[view.preheader(graph)].frequency;
        for node in std::mem::take(&mut graph[block].nodes) {
            if !is_worthwhile || !motion.may_move(graph, view, block, node) {
                motion.tested.note(graph, view, node);
                graph[block].nodes.push(node);
                continue;
            }
            if let Op::Guard(test, _) = graph[node].op {
                (graph[node].op, graph[node].state) = (Op::Guard(test, Reason::LoopPredicate), guard_state);
            }
            view.hoist(graph, node);
        }
    }
}

pub fn run(graph: &mut Graph) {
    for_each_loop(graph, hoist_from);
}
