//! What the loop passes share: the walk over the loops, the block before one, what it writes, and counted loops.

use derny_vm::tiering::Reason;

use crate::ir::cfg::{Cfg, Loop};
use crate::ir::{Binary, BlockId, Graph, NodeId, Op, Question, StateId, Ty, Writes};

/// A loop, with the means to tell what is outside it.
pub struct LoopView<'a> {
    pub cfg: &'a Cfg,
    pub found: &'a Loop,
    pub homes: &'a mut Vec<Option<BlockId>>,
}

/// A loop whose int counter moves by a constant step while it is short of a limit that does not change.
pub struct Counted {
    pub counter: NodeId,
    pub start: NodeId,
    pub step: i64,
    pub limit: NodeId,
    /// The counter's last value in the body is at most `limit + slack`, or for a negative step at least that.
    pub slack: i64,
    /// The branch or guard that ends the loop, and the block from which on it has passed.
    pub test: NodeId,
    pub body: BlockId,
}

impl LoopView<'_> {
    pub fn preheader(&self, graph: &Graph) -> BlockId {
        graph[self.found.header()].predecessors[0]
    }

    /// How often the header runs each time that the loop is entered.
    pub fn trips(&self, graph: &Graph) -> f32 {
        graph[self.found.header()].frequency / graph[self.preheader(graph)].frequency.max(1e-9)
    }

    pub fn is_invariant(&self, node: NodeId) -> bool {
        self.homes.get(node.index()).copied().flatten().is_none_or(|home| !self.cfg.contains(self.found, home))
    }

    pub fn runs_on_every_trip(&self, graph: &Graph, block: BlockId) -> bool {
        graph[self.found.header()].predecessors[1..].iter().all(|&latch| self.cfg.dominates(block, latch))
    }

    /// The state for a guard before the loop, unless such a guard has failed there for this reason.
    pub fn entry_state(&self, graph: &Graph, reason: Reason) -> Option<StateId> {
        let nodes = &graph[self.preheader(graph)].nodes;
        let state = graph[*nodes.iter().rfind(|&&node| graph[node].op == Op::Checkpoint)?].state?;
        (!graph[state].method.body().tiering.has_seen(graph[state].bci.into(), reason)).then_some(state)
    }

    /// Puts a node at the end of the block before the loop.
    pub fn hoist(&mut self, graph: &mut Graph, node: NodeId) {
        let preheader = self.preheader(graph);
        graph.insert_before_terminator(preheader, node);
        self.homes.resize(graph.nodes.len(), None);
        self.homes[node.index()] = Some(preheader);
    }

    fn step_of(&self, graph: &Graph, counter: NodeId) -> Option<i64> {
        (graph[counter].ty == Ty::Int && graph[self.found.header()].phis.contains(&counter)).then_some(())?;
        let step =
            |next: &NodeId| graph.with_constant(*next, Binary::Add).filter(|sum| sum.0 == counter).map(|sum| sum.1);
        let first = step(graph[counter].inputs.get(1)?)?;
        graph[counter].inputs[2..].iter().all(|next| step(next) == Some(first)).then_some(first)
    }

    fn counted_by(&self, graph: &Graph, block: BlockId, test: NodeId) -> Option<Counted> {
        let (stays, body) = match (graph[test].op, &graph[block].successors[..]) {
            (Op::Guard(stays, Reason::Unreached), _) => (stays, block),
            (Op::Branch(passes), &[passed, failed]) => {
                match [passed, failed].map(|successor| self.cfg.contains(self.found, successor)) {
                    [true, false] => (passes, passed),
                    [false, true] => (passes.negated(), failed),
                    _ => return None,
                }
            }
            _ => return None,
        };
        let (Question::Less, &[left, right]) = (stays.question, &graph[test].inputs[..]) else { return None };
        let (counter, limit) = if self.is_invariant(right) { (left, right) } else { (right, left) };
        let (step, counts_up) = (self.step_of(graph, counter)?, (counter == left) == stays.expects);
        let slack = if stays.expects { -step.signum() } else { 0 };
        (self.is_invariant(limit) && counts_up == (step > 0)).then(|| Counted {
            counter,
            start: graph[counter].inputs[0],
            step,
            limit,
            slack,
            test,
            body,
        })
    }

    /// A branch out of the loop is preferred to a guard, which may be no more than a check that never fails.
    pub fn counted(&self, graph: &Graph) -> Option<Counted> {
        let blocks =
            self.cfg.blocks_of(self.found).iter().copied().filter(|&block| self.runs_on_every_trip(graph, block));
        let by_branch = blocks.clone().find_map(|block| self.counted_by(graph, block, graph.terminator(block)));
        by_branch.or_else(|| {
            blocks
                .flat_map(|block| graph[block].nodes.iter().map(move |&node| (block, node)))
                .find_map(|(block, node)| self.counted_by(graph, block, node))
        })
    }
}

/// Visits inner loops before outer ones. `visit` may add nodes, but no blocks.
pub fn for_each_loop(graph: &mut Graph, mut visit: impl FnMut(&mut Graph, &mut LoopView)) {
    let cfg = Cfg::of(graph);
    let mut homes = if cfg.loops().is_empty() { Vec::new() } else { cfg.homes(graph) };
    cfg.loops().iter().rev().for_each(|found| visit(graph, &mut LoopView { cfg: &cfg, found, homes: &mut homes }));
}

/// What `examine` makes of each loop that it accepts, outer loops first. This is for passes that add blocks: they look
/// at all loops before they change one.
pub fn candidates<T>(graph: &Graph, examine: impl Fn(&Graph, &LoopView) -> Option<T>) -> Vec<T> {
    let cfg = Cfg::of(graph);
    let homes = &mut if cfg.loops().is_empty() { Vec::new() } else { cfg.homes(graph) };
    cfg.loops().iter().filter_map(|found| examine(graph, &LoopView { cfg: &cfg, found, homes })).collect()
}

/// What the nodes of a loop may overwrite.
pub fn loop_writes(graph: &Graph, cfg: &Cfg, found: &Loop) -> Vec<Writes> {
    let mut all = Vec::new();
    for writes in cfg.nodes_of(graph, found).map(|node| graph[node].op.writes()) {
        if writes != Writes::Nothing && !all.contains(&writes) {
            all.push(writes);
        }
    }
    all
}
