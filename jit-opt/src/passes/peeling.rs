//! Puts a copy of a loop's first trip before it, where the loop makes the same check on every trip.
//!
//! Such a check is still there if moving it before the loop has failed, as it does when a loop that makes no trip is
//! given null. The copy's check runs only if the loop's would, and the simplifier then drops the one in the loop.

use derny_vm::code::optimized::Reason;

use super::loop_copies::{SimpleLoop, offer_state};
use super::loops::{self, LoopView};
use crate::ir::{Editor, Motion, NodeId, Op};

const LARGEST_LOOP: usize = 80;
const FEWEST_TRIPS: f32 = 4.0;

fn candidate(graph: &Editor, view: &LoopView) -> Option<SimpleLoop> {
    (view.trips(graph) >= FEWEST_TRIPS && view.entry_state(graph, Reason::LoopPredicate).is_none()).then_some(())?;
    let found = SimpleLoop::of(graph, view).filter(|found| found.instructions(graph).count() <= LARGEST_LOOP)?;
    let is_repeated_check = |&node: &NodeId| {
        matches!(graph[node].op, Op::Guard(..))
            && graph[node].op.motion() != Motion::Fixed
            && graph[node].inputs.iter().all(|&input| view.is_invariant(graph, input))
    };
    let mut usual = found.blocks.iter().filter(|&&block| view.runs_on_every_trip(graph, block));
    usual.any(|&block| graph[block].nodes.iter().any(is_repeated_check)).then_some(found)
}

fn peel(graph: &mut Editor, found: &SimpleLoop) {
    let start = found.detach(graph);
    let share = graph[start.block].frequency / graph[found.header()].frequency;
    let mut trip = found.copy_trip(graph, start, share);
    let end = trip.end.take().expect("a loop has a back edge");
    offer_state(graph, found.header(), &end);
    graph.enter_loop(end, found.header());
    graph.join_exits(&trip);
}

pub fn run(graph: &mut Editor) {
    loops::change_hottest(graph, candidate, peel);
}
