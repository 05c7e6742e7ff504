//! Makes several trips of a small counted loop with one test and one poll.
//!
//! The unrolled loop is put before the original, which makes the trips that are left. So the counter's test
//! leaves only from the original. Each other exit is copied with its trip.

use derny_vm::base::options::flags;

use super::loop_copies::{SimpleLoop, start_loop_before};
use super::loops::{self, Counted, LoopView};
use super::vectorization;
use crate::ir::{Binary, BlockId, Editor, NodeId, Op, Question, Ty, Unary};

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

impl Candidate {
    fn has_other_exits(&self, graph: &Editor) -> bool {
        self.found.exits.iter().any(|&from| graph.terminator(from) != self.counted.test)
    }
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
        && !found.instructions(graph).any(is_dear)
        && !(flags().vectorize && vectorization::would_take(graph, view));
    fits.then_some(Candidate { found, counted, factor })
}

/// The value that the counter has to be short of for a whole round to fit. Where that would wrap around, it is the end
/// of the ints, which the counter is never short of.
fn add_end(graph: &mut Editor, block: BlockId, Candidate { counted, factor, .. }: &Candidate) -> NodeId {
    let distance = counted.slack + counted.step.signum() - (*factor as i64 - 1) * counted.step;
    let (clamp, edge) = if counted.step > 0 { (Binary::Max, i32::MIN) } else { (Binary::Min, i32::MAX) };
    let limit = graph.append_with_constant(block, clamp, counted.limit, i64::from(edge) - distance);
    graph.append_with_constant(block, Binary::Add, limit, distance)
}

fn unroll(graph: &mut Editor, candidate: &Candidate) {
    let Candidate { found, counted, factor } = candidate;
    graph.work_for(counted.test);
    let before = found.detach(graph);
    let end = add_end(graph, before.block, candidate);
    let (once, often) = (graph[before.block].frequency, graph[found.header()].frequency);
    let rounds = often / *factor as f32;
    let at_round = start_loop_before(graph, found.header(), before, rounds);
    let (header, counter) = (at_round.block, found.value_at(graph, counted.counter, &at_round));
    graph.work_for(counted.test);
    let compared = if counted.step > 0 { [counter, end] } else { [end, counter] };
    let [mut arrival, rest] = graph.branch(at_round, Question::Less.is(true), &compared, 1.0 - once / rounds);
    let wide = graph.append_unary(arrival.block, Unary::Convert, Ty::Long, counter);
    for trip in 0..*factor as i64 {
        let own = found.value_at(graph, counted.counter, &arrival);
        arrival = found.copy_passing_trip(graph, counted, arrival, (rounds - once) / often);
        // The counter does not wrap around within a round, so addresses can share one long.
        let is_widened = |&user: &NodeId| graph[user].op == graph[wide].op && graph[user].ty == Ty::Long;
        for widened in Vec::from_iter(graph.users(own).filter(|user| trip > 0 && is_widened(user))) {
            let distance = graph.long(trip * counted.step);
            graph.rewrite(widened, Op::Binary(Binary::Add), &[wide, distance]);
        }
    }
    graph.attach(arrival, header);
    graph.enter_loop(rest, found.header());
    found.scale_frequencies(graph, once * (*factor as f32 + 1.0) / 2.0 / often);
}

pub fn run(graph: &mut Editor) {
    let (others, plain): (Vec<_>, Vec<_>) =
        loops::candidates(graph, candidate).into_iter().partition(|candidate| candidate.has_other_exits(graph));
    plain.iter().for_each(|candidate| unroll(graph, candidate));
    if !others.is_empty() && flags().unroll_exits {
        loops::change_hottest(
            graph,
            |graph, view| candidate(graph, view).filter(|it| it.has_other_exits(graph)),
            unroll,
        );
    }
}
