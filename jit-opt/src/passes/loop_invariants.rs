//! Moves what does not change out of loops: arithmetic, loads that nothing in the loop overwrites, and guards.
//!
//! A node that can do harm moves only once the witnesses in its proof are outside the loop. A guard that is moved may
//! fail where it would never have run; the loop then keeps its guards the next time.
//!
//! A number that each trip loads from one place and stores back is loaded once, and then carried from trip to trip.

use std::iter::once;

use derny_classfile::Kind;
use derny_vm::base::options::flags;
use derny_vm::code::optimized::Reason;
use hashbrown::HashSet;

use super::loops::{LoopView, for_each_loop};
use crate::ir::{BlockId, Editor, Graph, Motion, NodeId, Op, StateId, Writes};

/// A node is moved if its block runs this often for each entry into the loop.
const WORTHWHILE: f32 = 1.5;
/// A guard is moved out of a block that some trips skip if it runs on this share of them.
const USUAL: f32 = 0.3;
/// Each carried number takes a register, so only a loop's first few writes are considered.
const MOST_CARRIED: usize = 4;

struct Mover<'a> {
    graph: &'a mut Editor,
    view: &'a LoopView<'a>,
    guard_state: Option<StateId>,
    /// The values on which the trip has branched so far, although they do not change. A check of one usually holds on
    /// one side only, so it would fail before the loop.
    told_apart: HashSet<NodeId>,
}

impl Mover<'_> {
    fn is_worthwhile(&self, block: BlockId) -> bool {
        self.graph[block].frequency >= WORTHWHILE * self.graph[self.view.preheader(self.graph)].frequency
    }

    fn note_branch_on(&mut self, value: NodeId) {
        if self.graph.bits(value).is_none() && self.told_apart.insert(value) && self.graph[value].op.is_pure() {
            self.graph[value].inputs.clone().into_iter().for_each(|input| self.note_branch_on(input));
        }
    }

    /// Whether a guard before the loop may stand in for this check, and is likely to pass.
    fn may_test_early(&self, check: NodeId) -> bool {
        let Some(block) = self.graph.home(check) else { return false };
        let is_usual = self.graph[block].frequency >= USUAL * self.graph[self.view.found.header()].frequency;
        self.guard_state.is_some()
            && (is_usual || self.view.runs_on_every_trip(self.graph, block))
            && !self.graph[check].inputs.iter().any(|input| self.told_apart.contains(input))
    }

    /// Whether the node is safe before the loop, once the assumptions that it relies on have been tested there. What it
    /// reads is the caller's concern.
    fn may_move(&self, id: NodeId) -> bool {
        let node = &self.graph[id];
        let is_invariant = |node: NodeId| self.view.is_invariant(self.graph, node);
        let is_met = |&witness: &NodeId| {
            is_invariant(witness) || matches!(self.graph[witness].op, Op::Assume(_)) && self.may_move(witness)
        };
        let is_safe = || match node.op.motion() {
            Motion::Free => true,
            Motion::Proven => node.proof.as_ref().is_some_and(|witnesses| witnesses.iter().all(is_met)),
            Motion::Fixed => false,
        };
        node.inputs.iter().all(|&input| is_invariant(input))
            && is_safe()
            && (!is_check(node.op) || self.may_test_early(id))
    }

    fn hoist_witnesses(&mut self, id: NodeId) {
        for witness in self.graph[id].proof.clone().into_iter().flatten() {
            if !self.view.is_invariant(self.graph, witness) {
                self.hoist(witness);
            }
        }
    }

    fn hoist(&mut self, id: NodeId) {
        self.hoist_witnesses(id);
        if let Some(state) = self.guard_state.filter(|_| is_check(self.graph[id].op)) {
            self.graph.set_deoptimization(id, Reason::LoopPredicate, state);
        }
        self.view.hoist(self.graph, id);
    }

    /// Makes a load a phi of the loop's header, with the load itself before the loop.
    fn carry(&mut self, load: NodeId, stored: NodeId) {
        let header = self.view.found.header();
        self.hoist_witnesses(load);
        self.graph.work_for(load);
        let first = self.graph.add_node(self.graph[load].clone());
        self.graph.set_proof(first, self.graph[load].proof.clone());
        self.view.hoist(self.graph, first);
        let inputs = Vec::from_iter(once(first).chain(self.graph[header].predecessors[1..].iter().map(|_| stored)));
        let phi = self.graph.add_phi(header, self.graph[load].ty, &inputs);
        self.graph.replace(load, phi);
    }
}

fn is_check(op: Op) -> bool {
    matches!(op, Op::Guard(..) | Op::Assume(_))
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
            && graph.home(store).is_some_and(|home| view.runs_on_every_trip(graph, home))
            && writers.iter().all(|&other| other == store || !graph[other].op.writes().includes(access.place))
    };
    writers.iter().copied().take(MOST_CARRIED).filter(is_sole).collect()
}

/// What one of `stores` puts where the load reads.
fn stored_for(graph: &Graph, stores: &[NodeId], load: NodeId) -> Option<NodeId> {
    let Op::Load(access) = graph[load].op else { return None };
    let is_same_place =
        |&store: &NodeId| graph[store].op == Op::Store(access) && graph[store].inputs[1..] == graph[load].inputs[..];
    stores.iter().copied().find(is_same_place).map(|store| graph[store].inputs[0])
}

fn hoist_from(graph: &mut Editor, view: &LoopView) {
    let mut mover =
        Mover { guard_state: view.entry_state(graph, Reason::LoopPredicate), told_apart: HashSet::new(), graph, view };
    let blocks = view.cfg.blocks_of(view.found).iter();
    let nodes =
        Vec::from_iter(blocks.flat_map(|&block| mover.graph[block].nodes.iter().map(move |&node| (block, node))));
    // A guard that sees what other threads have written goes first, or it would keep every load in the loop.
    for &(block, node) in &nodes {
        if mover.graph[node].op.writes() == Writes::Everything && mover.is_worthwhile(block) && mover.may_move(node) {
            mover.hoist(node);
        }
    }
    let writes = view.cfg.writes_of(mover.graph, view.found);
    // Those that are still to come in the trip, so a load of their place reads what the trip before has stored.
    let mut stores_ahead = sole_stores(mover.graph, view, &writes);
    for (block, node) in nodes {
        stores_ahead.retain(|&store| store != node);
        let (op, inputs) = (mover.graph[node].op, &mover.graph[node].inputs);
        if op.is_terminator() && inputs.iter().all(|&input| view.is_invariant(mover.graph, input)) {
            inputs.clone().into_iter().for_each(|input| mover.note_branch_on(input));
        }
        if op.is_marker()
            || mover.graph.home(node) != Some(block)
            || !mover.is_worthwhile(block)
            || !mover.may_move(node)
        {
            continue;
        }
        match op {
            Op::Load(access) if writes.iter().any(|writes| writes.includes(access.place)) => {
                stored_for(mover.graph, &stores_ahead, node).into_iter().for_each(|stored| mover.carry(node, stored))
            }
            _ => mover.hoist(node),
        }
    }
}

pub fn run(graph: &mut Editor) {
    for_each_loop(graph, hoist_from);
}
