//! Makes several trips of a small counted loop with one test and one poll.
//!
//! The unrolled loop is put before the original, which makes the trips that are left. So it is the original that
//! leaves, and the code after it needs no change.

use derny_vm::base::options::flags;

use super::loop_copies::{SimpleLoop, start_loop_before};
use super::loops::{self, Counted, LoopView};
use super::vectorization;
use crate::ir::{Arrival, Binary, BlockId, Editor, Node, NodeId, Op, Question, Ty};

/// The most instructions in an unrolled loop.
const LARGEST_LOOP: usize = 80;
/// The unrolled loop has to go round so often each time that it is entered.
const FEWEST_ROUNDS: f32 = 4.0;
/// A loop is left alone unless its header runs so often for each entry into the compiled code.
const HOT: f32 = 4.0;
const LARGEST_STEP: i64 = 1 << 16;

struct Candidate {
    found: SimpleLoop,
    counted: Counted,
    /// How many trips make a round.
    factor: usize,
}

fn candidate(graph: &Editor, view: &LoopView) -> Option<Candidate> {
    let found = SimpleLoop::of(graph, view).filter(|found| graph[found.header()].frequency >= HOT)?;
    let counted = view.counted(graph).filter(|counted| counted.step.abs() <= LARGEST_STEP)?;
    // Beside a call or an allocation, the test and the poll cost nothing to speak of.
    let is_dear = |node: NodeId| match graph[node].op {
        Op::Poll | Op::Lock => false,
        op => op.may_collect() || matches!(op, Op::Leaf(..) | Op::Probe { .. }),
    };
    let fitting = (LARGEST_LOOP / found.instructions(graph).count()).min((view.trips(graph) / FEWEST_ROUNDS) as usize);
    let factor = 1 << fitting.min(flags().most_unrolled).checked_ilog2()?;
    let fits = factor > 1
        && found.exits.iter().all(|&from| graph.terminator(from) == counted.test)
        && !found.instructions(graph).any(is_dear)
        && !(flags().vectorize && vectorization::would_take(graph, view));
    fits.then_some(Candidate { found, counted, factor })
}

/// The value that the counter has to be short of for a whole round to fit. Where that would wrap around, it is the end
/// of the ints, which the counter is never short of.
fn add_end(graph: &mut Editor, block: BlockId, Candidate { counted, factor, .. }: &Candidate) -> NodeId {
    let distance = counted.slack + counted.step.signum() - (*factor as i64 - 1) * counted.step;
    let (clamp, edge) = if counted.step > 0 { (Binary::Max, i32::MIN) } else { (Binary::Min, i32::MAX) };
    let (edge, distance) = (graph.int(edge - distance as i32), graph.int(distance as i32));
    let limit = graph.append(block, Node::new(Op::Binary(clamp), Ty::Int, &[counted.limit, edge]));
    graph.append(block, Node::new(Op::Binary(Binary::Add), Ty::Int, &[limit, distance]))
}

/// Adds a trip in which the loop's test is known to pass.
fn add_trip(graph: &mut Editor, Candidate { found, counted, .. }: &Candidate, start: Arrival, share: f32) -> Arrival {
    let trip = found.copy_trip(graph, start, share);
    let test = trip.nodes.node(counted.test);
    match graph.home(test).filter(|_| graph[test].op.is_terminator()) {
        Some(block) => graph.fold_terminator(block, test, trip.block(counted.body)),
        None => graph.remove(test),
    }
    trip.end.expect("a loop has a back edge")
}

fn unroll(graph: &mut Editor, candidate: &Candidate) {
    let Candidate { found, counted, factor } = candidate;
    graph.work_for(counted.test);
    let before = found.detach(graph);
    let end = add_end(graph, before.block, candidate);
    let (once, often) = (graph[before.block].frequency, graph[found.header()].frequency);
    let rounds = often / *factor as f32;
    let (header, at_round) = start_loop_before(graph, found.header(), before, rounds);
    let [body, rest] = [rounds - once, once].map(|frequency| graph.add_block(frequency));
    graph.work_for(counted.test);
    let counter = at_round.node(counted.counter);
    let compared = if counted.step > 0 { [counter, end] } else { [end, counter] };
    graph.append(header, Node::new(Op::Branch(Question::Less.is(true)), Ty::Void, &compared));
    [body, rest].into_iter().for_each(|successor| graph.add_edge(header, successor));

    let mut arrival = Arrival { block: body, values: graph[header].phis.clone() };
    for _ in 0..*factor {
        arrival = add_trip(graph, candidate, arrival, (rounds - once) / often);
    }
    graph.attach(arrival, header);
    graph.enter_loop(Arrival { block: rest, values: graph[header].phis.clone() }, found.header());
    let share_left = once * (*factor as f32 + 1.0) / 2.0 / often;
    found.blocks.iter().for_each(|&block| graph.set_frequency(block, graph[block].frequency * share_left));
}

pub fn run(graph: &mut Editor) {
    loops::candidates(graph, candidate).iter().for_each(|candidate| unroll(graph, candidate));
}
