//! Takes a branch whose outcome does not change out of its loop, by making a copy of the loop for each outcome.

use super::loop_copies::{SimpleLoop, offer_state, start_loop_before};
use super::loops::{self, LoopView};
use crate::ir::{BlockId, Editor, Motion, Op};

const LARGEST_LOOP: usize = 120;
const FEWEST_TRIPS: f32 = 6.0;
/// A loop is left alone unless its header runs so often for each entry into the compiled code.
const HOT: f32 = 4.0;
/// The branch has to run on this share of the trips.
const USUAL: f32 = 0.5;

/// The loop, and the block that ends with the branch.
fn candidate(graph: &Editor, view: &LoopView) -> Option<(SimpleLoop, BlockId)> {
    let often = graph[view.found.header()].frequency;
    (often >= HOT && view.trips(graph) >= FEWEST_TRIPS).then_some(())?;
    let found = SimpleLoop::of(graph, view).filter(|found| found.instructions(graph).count() <= LARGEST_LOOP)?;
    let is_decided_before = |&block: &BlockId| {
        let branch = &graph[graph.terminator(block)];
        // Each copy has to stay a loop.
        matches!(branch.op, Op::Branch(test) if test.question.motion() == Motion::Free)
            && !found.exits.contains(&block)
            && branch.inputs.iter().all(|&input| view.is_invariant(graph, input))
            && graph[block].frequency >= USUAL * often
    };
    let block = found.blocks.iter().copied().find(is_decided_before)?;
    Some((found, block))
}

/// The simplifier then decides the branch in each copy from the one before them.
fn unswitch(graph: &mut Editor, &(ref found, block): &(SimpleLoop, BlockId)) {
    let (header, branch) = (found.header(), graph.terminator(block));
    let (Op::Branch(test), inputs) = (graph[branch].op, graph[branch].inputs.clone()) else { unreachable!() };
    let sides = [0, 1].map(|side| graph[block].successors[side]);
    let [passed, failed] = sides.map(|side| graph[side].frequency.max(1e-9));
    let share = (passed / (passed + failed)).clamp(0.01, 0.99);
    let entry = found.detach(graph);
    graph.work_for(branch);
    let [to_copy, to_original] = graph.branch(entry, test, &inputs, share);
    [&to_copy, &to_original].into_iter().for_each(|arrival| offer_state(graph, header, arrival));

    let at_copy = start_loop_before(graph, header, to_copy, share * graph[header].frequency);
    let copied_header = at_copy.block;
    let mut trip = found.copy_trip(graph, at_copy, share);
    graph.attach(trip.end.take().expect("a loop has a back edge"), copied_header);
    graph.enter_loop(to_original, header);
    found.scale_frequencies(graph, 1.0 - share);

    // The side that a copy keeps now runs as often as the branch did there.
    let cfg = graph.cfg();
    for &inside in &found.blocks {
        for (side, kept, share) in [(sides[0], trip.block(inside), share), (sides[1], inside, 1.0 - share)] {
            if cfg.dominates(side, inside) {
                graph.set_frequency(kept, graph[kept].frequency / share);
            }
        }
    }
    graph.join_exits(&trip);
}

pub fn run(graph: &mut Editor) {
    loops::change_hottest(graph, candidate, unswitch);
}
