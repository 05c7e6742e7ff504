//! What the loop passes share: the walk over the loops, the block before one, and counted loops.

use std::rc::Rc;

use derny_vm::code::optimized::Reason;

use derny_vm::probes::counters::Counter;

use crate::ir::cfg::{Cfg, Loop};
use crate::ir::{Binary, Block, BlockId, Editor, Graph, NodeId, Op, Question, StateId, Ty};

const MOST_CHANGED: usize = 8;

/// A loop, and the shape of the graph around it.
pub struct LoopView<'a> {
    pub cfg: &'a Cfg,
    pub found: &'a Loop,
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

pub const NOT_COUNTED: &str = "the loop has no int counter with a constant step and a fixed limit";

impl LoopView<'_> {
    pub fn preheader(&self, graph: &Graph) -> BlockId {
        graph[self.found.header()].predecessors[0]
    }

    /// How often the header runs each time that the loop is entered.
    pub fn trips(&self, graph: &Graph) -> f32 {
        graph[self.found.header()].frequency / graph[self.preheader(graph)].frequency.max(1e-9)
    }

    pub fn is_invariant(&self, graph: &Graph, node: NodeId) -> bool {
        graph.home(node).is_none_or(|home| !self.cfg.contains(self.found, home))
    }

    /// The counter and the amount, if the node adds the same on every trip. Such counts can be made for many trips at once.
    pub fn steady_count(&self, graph: &Graph, node: NodeId) -> Option<(Counter, NodeId)> {
        let (Op::Count(counter), &[amount]) = (graph[node].op, &graph[node].inputs[..]) else { return None };
        (self.is_invariant(graph, amount) && self.runs_on_every_trip(graph, graph.home(node)?))
            .then_some((counter, amount))
    }

    pub fn runs_on_every_trip(&self, graph: &Graph, block: BlockId) -> bool {
        graph[self.found.header()].predecessors[1..].iter().all(|&latch| self.cfg.dominates(block, latch))
    }

    /// The state for a guard at the end of the block before the loop, unless such a guard has failed there for this
    /// reason. Whoever makes a loop puts a checkpoint there, and nothing that shows is added after it.
    pub fn entry_state(&self, graph: &Graph, reason: Reason) -> Option<StateId> {
        let nodes = &graph[self.preheader(graph)].nodes;
        let state = graph[*nodes.iter().rfind(|&&node| graph[node].op == Op::Checkpoint)?].state?;
        (!graph.failed_predicates.contains(&(graph[state].method, graph[state].bci, reason))).then_some(state)
    }

    /// Moves a node to the end of the block before the loop, or puts a new one there.
    pub fn hoist(&self, graph: &mut Editor, node: NodeId) {
        graph.insert_before_terminator(self.preheader(graph), node);
    }

    /// The constant that each trip adds to a phi of the header, if that is an int or a long.
    pub fn step_of(&self, graph: &Graph, counter: NodeId) -> Option<i64> {
        (matches!(graph[counter].ty, Ty::Int | Ty::Long) && graph[self.found.header()].phis.contains(&counter))
            .then_some(())?;
        let step =
            |next: &NodeId| graph.with_constant(*next, Binary::Add).filter(|sum| sum.0 == counter).map(|sum| sum.1);
        let first = step(graph[counter].inputs.get(1)?)?;
        graph[counter].inputs[2..].iter().all(|next| step(next) == Some(first)).then_some(first)
    }

    fn counted_by(&self, graph: &Graph, block: BlockId, test: NodeId) -> Option<Counted> {
        let (stays, body) = match (graph[test].op, &graph[block].successors[..]) {
            (Op::Guard(stays, Reason::Unreached | Reason::Context), _) => (stays, block),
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
        let (counter, limit) = if self.is_invariant(graph, right) { (left, right) } else { (right, left) };
        (graph[counter].ty == Ty::Int).then_some(())?;
        let (step, counts_up) = (self.step_of(graph, counter)?, (counter == left) == stays.expects);
        let slack = if stays.expects { -step.signum() } else { 0 };
        (self.is_invariant(graph, limit) && counts_up == (step > 0)).then(|| Counted {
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
    /// The test runs on every trip, so the counter is short of the limit whenever it is stepped.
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
pub fn for_each_loop(graph: &mut Editor, mut visit: impl FnMut(&mut Editor, &LoopView)) {
    let Some(cfg) = cfg_with_loops(graph) else { return };
    cfg.loops().iter().rev().for_each(|found| visit(graph, &LoopView { cfg: &cfg, found }));
}

/// What `examine` makes of each loop that it accepts, outer loops first. This is for passes that add blocks: they look
/// at all loops before they change one.
pub fn candidates<T>(graph: &Editor, examine: impl Fn(&Editor, &LoopView) -> Option<T>) -> Vec<T> {
    let Some(cfg) = cfg_with_loops(graph) else { return Vec::new() };
    cfg.loops().iter().filter_map(|found| examine(graph, &LoopView { cfg: &cfg, found })).collect()
}

/// For passes that change what follows a loop, and so may outdate what they have learnt about another. Each loop is
/// examined anew, which costs a walk over the graph, so only the hottest few are changed.
pub fn change_hottest<T>(
    graph: &mut Editor,
    examine: impl Fn(&Editor, &LoopView) -> Option<T>,
    change: impl Fn(&mut Editor, &T),
) {
    let mut headers = candidates(graph, |graph, view| examine(graph, view).map(|_| view.found.header()));
    headers.sort_by(|&first, &second| graph[second].frequency.total_cmp(&graph[first].frequency));
    for header in headers.into_iter().take(MOST_CHANGED) {
        let cfg = graph.cfg();
        let found = cfg.loop_headed_by(header).and_then(|found| examine(graph, &LoopView { cfg: &cfg, found }));
        found.inspect(|found| change(graph, found));
    }
}

/// Every loop that these passes take starts with a poll, and most graphs have none.
fn cfg_with_loops(graph: &Editor) -> Option<Rc<Cfg>> {
    let polls = |block: &Block| block.nodes.first().is_some_and(|&first| graph[first].op == Op::Poll);
    graph.blocks.iter().any(polls).then(|| graph.cfg())
}
