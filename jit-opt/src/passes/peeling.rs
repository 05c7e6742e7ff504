//! Puts a copy of a loop's first trip before it, where the loop makes the same check on every trip.
//!
//! Such a check is still there if moving it before the loop has failed, as it does when a loop that makes no trip is
//! given null. The copy's check runs only if the loop's would, and value numbering then drops the one in the loop.

use derny_vm::tiering::Reason;

use super::loop_copies::{SimpleLoop, Substitution};
use super::loops::{self, LoopView};
use crate::ir::{BlockId, Graph, Node, NodeId, Op, Question, Ty};

const LARGEST_LOOP: usize = 80;
const FEWEST_TRIPS: f32 = 4.0;
/// Each loop costs a walk over the graph.
const MOST_LOOPS: usize = 8;

struct Candidate {
    found: SimpleLoop,
    /// The blocks whose values can be used after the loop.
    before_exit: Vec<BlockId>,
}

fn candidate(graph: &Graph, view: &LoopView) -> Option<Candidate> {
    let found = SimpleLoop::of(graph, view).filter(|found| found.instructions(graph).count() <= LARGEST_LOOP)?;
    let is_repeated_check = |&node: &NodeId| {
        let Op::Guard(test, _) = graph[node].op else { return false };
        !matches!(test.question, Question::Always | Question::LastLocked)
            && graph[node].inputs.iter().all(|&input| view.is_invariant(input))
    };
    let mut usual = found.blocks.iter().filter(|&&block| view.runs_on_every_trip(graph, block));
    (view.trips(graph) >= FEWEST_TRIPS && view.entry_state(graph, Reason::LoopPredicate).is_none()).then_some(())?;
    usual.any(|&block| graph[block].nodes.iter().any(is_repeated_check)).then_some(())?;
    let leads_out = |block: &BlockId| found.exit.is_some_and(|exit| view.cfg.dominates(*block, exit.0));
    Some(Candidate { before_exit: found.blocks.iter().copied().filter(leads_out).collect(), found })
}

/// Lets the copy's way out join the loop's. What comes after then has phis for the values of both.
fn join_exits(graph: &mut Graph, candidate: &Candidate, copied_exit: BlockId, copies: &Substitution) {
    let Some((inside, after)) = candidate.found.exit else { return };
    let own_exit = graph.add_block(graph[after].frequency);
    graph[inside].successors.iter_mut().filter(|to| **to == after).for_each(|to| *to = own_exit);
    graph[own_exit].predecessors.push(inside);
    graph[after].predecessors.clear();
    [own_exit, copied_exit].into_iter().for_each(|exit| graph.end_with_goto(exit, after));

    let nodes_of = |block: &BlockId| graph[*block].phis.iter().chain(&graph[*block].nodes).copied();
    let outside = (0..graph.blocks.len() as u32).map(BlockId).filter(|block| !candidate.found.blocks.contains(block));
    let users: Vec<NodeId> = outside.flat_map(|block| nodes_of(&block).collect::<Vec<_>>()).collect();
    let values: Vec<NodeId> =
        candidate.before_exit.iter().flat_map(nodes_of).filter(|&node| graph[node].ty != Ty::Void).collect();
    let mut merged = Substitution::new(
        values.into_iter().map(|value| (value, graph.add_merging_phi(after, &[value, copies.node(value)]))),
    );
    users.into_iter().for_each(|user| merged.apply_to(graph, user));
}

fn peel(graph: &mut Graph, candidate: &Candidate) {
    let (found, start) = (&candidate.found, candidate.found.detach(graph));
    let share = graph[start.block].frequency / graph[found.header()].frequency;
    let trip = found.copy_trip(graph, &start, share, None);
    let state = found.state_at(graph, &trip.end);
    graph.append(trip.end.block, Node::new(Op::Checkpoint, Ty::Void, &[]).with_state(state));
    found.enter_from(graph, trip.end);
    trip.exit.into_iter().for_each(|exit| join_exits(graph, candidate, exit, &trip.copies));
}

/// Gives whether it has changed anything.
pub fn run(graph: &mut Graph) -> bool {
    let mut candidates = loops::candidates(graph, candidate);
    candidates.truncate(MOST_LOOPS);
    candidates.iter().for_each(|candidate| peel(graph, candidate));
    !candidates.is_empty()
}
