//! Moves what does not change out of loops: arithmetic, loads that nothing in the loop overwrites, and guards.
//!
//! A number that each trip loads from one place and stores back is loaded once, and then carried from trip to trip.
//!
//! A load is safe only below the tests of its object and index. The graph has no edges for that, so the rule is that a
//! value which a test still in the loop has mentioned is not loaded through outside it. A guard that is moved may fail
//! where it would never have run; the loop then keeps its guards the next time.

use std::iter::once;

use derny_classfile::Kind;
use derny_vm::options::flags;
use derny_vm::tiering::Reason;
use hashbrown::HashSet;

use super::loops::{LoopView, for_each_loop, loop_writes};
use crate::ir::{Binary, BlockId, Graph, Node, NodeId, Op, Question, StateId, Ty, Writes};

/// A node is moved if its block runs this often for each entry into the loop.
const WORTHWHILE: f32 = 1.5;
/// A guard is moved out of a block that some trips skip if it runs on this share of them.
const USUAL: f32 = 0.3;
/// Each carried number takes a register, so only a loop's first few writes are considered.
const MOST_CARRIED: usize = 4;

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
    /// Those of [`sole_stores`] that are still to come in the trip.
    sole_stores: Vec<NodeId>,
    tested: Tested,
    guard_state: Option<StateId>,
}

impl Motion {
    /// What the trip before has stored where this load reads, if nothing else in the loop can write there.
    fn stored_last_trip(&self, graph: &Graph, load: NodeId) -> Option<NodeId> {
        let Op::Load(access) = graph[load].op else { return None };
        let is_same_place = |&store: &NodeId| {
            graph[store].op == Op::Store(access) && graph[store].inputs[1..] == graph[load].inputs[..]
        };
        self.sole_stores.iter().copied().find(is_same_place).map(|store| graph[store].inputs[0])
    }

    /// With `is_carried`, the loop's own write to a load's place is no obstacle.
    fn may_move(&self, graph: &Graph, view: &LoopView, block: BlockId, id: NodeId, is_carried: bool) -> bool {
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
                        && (is_carried || !is_overwritten)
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

/// The stores that run once on every trip of an innermost loop, and alone write their place in it. Narrow ones are left
/// out, since they drop bits.
fn sole_stores(graph: &Graph, view: &LoopView, writes: &[Writes]) -> Vec<NodeId> {
    if view.found.has_inner_loops || writes.contains(&Writes::Everything) || !flags().carry_loads {
        return Vec::new();
    }
    let writers: Vec<NodeId> =
        view.cfg.nodes_of(graph, view.found).filter(|&node| graph[node].op.writes() != Writes::Nothing).collect();
    let is_sole = |&store: &NodeId| {
        let Op::Store(access) = graph[store].op else { return false };
        matches!(access.kind, Kind::Int | Kind::Long | Kind::Float | Kind::Double)
            && view.homes[store.index()].is_some_and(|home| view.runs_on_every_trip(graph, home))
            && writers.iter().all(|&other| other == store || !graph[other].op.writes().includes(access.place))
    };
    writers.iter().copied().take(MOST_CARRIED).filter(is_sole).collect()
}

/// Makes a load a phi of the loop's header, with the load itself before the loop.
fn carry(graph: &mut Graph, view: &mut LoopView, load: NodeId, stored: NodeId) {
    let header = view.found.header();
    graph.origins.follow(Some(load));
    let first = graph.add_node(graph[load].clone());
    graph.origins.follow(None);
    view.hoist(graph, first);
    let inputs: Vec<NodeId> = once(first).chain(graph[header].predecessors[1..].iter().map(|_| stored)).collect();
    graph[load] = Node::new(Op::Phi, graph[first].ty, &inputs);
    graph[header].phis.push(load);
    view.homes[load.index()] = Some(header);
}

fn hoist_from(graph: &mut Graph, view: &mut LoopView) {
    let (writes, guard_state) =
        (loop_writes(graph, view.cfg, view.found), view.entry_state(graph, Reason::LoopPredicate));
    let mut motion =
        Motion { sole_stores: sole_stores(graph, view, &writes), writes, tested: Tested::default(), guard_state };
    for &block in view.cfg.blocks_of(view.found) {
        let is_worthwhile = graph[block].frequency >= WORTHWHILE * graph[view.preheader(graph)].frequency;
        for node in std::mem::take(&mut graph[block].nodes) {
            motion.sole_stores.retain(|&store| store != node);
            let stored = motion.stored_last_trip(graph, node);
            if !is_worthwhile || !motion.may_move(graph, view, block, node, stored.is_some()) {
                motion.tested.note(graph, view, node);
                graph[block].nodes.push(node);
                continue;
            }
            if let Some(stored) = stored {
                carry(graph, view, node, stored);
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
