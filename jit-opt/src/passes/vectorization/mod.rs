//! Runs counted loops over arrays and native memory on vectors: maps and integer reductions, with or without conditions.
//!
//! `recipe` reads a loop's body, `indices` decides whether its trips are independent, and `lanes` writes a loop that makes
//! many trips at once. This file puts such loops before the scalar one, which makes the trips that are left:
//!
//! 1. In a long loop, scalar trips up to where one array's vectors are aligned.
//! 2. The widest vectors. They go in strips with a poll between.
//! 3. Single wide vectors, if that loop makes several in a round, and narrow ones, if the wide ones can leave many trips.

mod indices;
mod lanes;
mod recipe;

use derny_vm::base::options::flags;
use indices::Overlap;
use recipe::{Recipe, Work};

use super::loop_copies::{SimpleLoop, start_loop_before};
use super::loops::{self, Counted, LoopView};
use crate::ir::{Arrival, Binary, BlockId, Editor, Lanes, Node, NodeId, Op, Question, Shape, Ty, Unary};
use derny_vm::base::cpu::cpu;
use lanes::Round;

/// The most trips between two polls.
const STRIP: i64 = 1 << 16;
/// In bytes. Every processor has these.
const NARROW_VECTOR: usize = 16;
/// No instruction loads fewer bytes into a vector.
const SMALLEST_VECTOR: usize = 4;
/// A loop has to fill so many vectors, or it gets narrower ones.
const FEWEST_VECTORS: f32 = 2.0;
/// A long loop of no more steps than this makes several vectors for each test.
const LARGEST_UNROLLED: usize = 12;
const UNROLLED_VECTORS: usize = 4;

/// Why a loop is not vectorized.
type Objection = &'static str;

fn require(holds: bool, otherwise: Objection) -> Result<(), Objection> {
    holds.then_some(()).ok_or(otherwise)
}

struct Candidate {
    found: SimpleLoop,
    counted: Counted,
    recipe: Recipe,
    overlaps: Vec<Overlap>,
    trips: f32,
    /// How many trips the widest vectors make at once.
    lanes: usize,
}

fn candidate(graph: &Editor, view: &LoopView) -> Result<Candidate, Objection> {
    const EXITS: &str = "it has more than one exit, or a loop inside";
    let counted = view.counted(graph).ok_or(loops::NOT_COUNTED)?;
    let found = SimpleLoop::of(graph, view).filter(|found| found.exits.len() == 1).ok_or(EXITS)?;
    require(graph.terminator(found.exits[0]) == counted.test, EXITS)?;
    let only_polls = graph[found.header()].nodes[1..] == [counted.test];
    require(only_polls, "it does work before it tests its counter")?;
    let (recipe, trips) = (Recipe::of(graph, view, &found, &counted)?, view.trips(graph));
    let (narrowest, widest) = recipe.lane_sizes();
    let mut lanes = cpu().vector_size / widest;
    while trips < FEWEST_VECTORS * lanes as f32 && lanes * widest > NARROW_VECTOR {
        lanes /= 2;
    }
    require(trips >= lanes.max(4) as f32, "it makes too few trips")?;
    require(lanes * narrowest >= SMALLEST_VECTOR, "its elements differ too much in size")?;
    let overlaps = indices::overlaps(&recipe, lanes)?;
    Ok(Candidate { found, counted, recipe, overlaps, trips, lanes })
}

pub fn would_take(graph: &Editor, view: &LoopView) -> bool {
    candidate(graph, view).is_ok()
}

pub fn objection(graph: &Editor, view: &LoopView) -> Option<Objection> {
    if flags().vectorize { candidate(graph, view).err() } else { Some("disallowed by the command line") }
}

impl Candidate {
    fn counter_at(&self, graph: &Editor, arrival: &Arrival) -> NodeId {
        self.found.value_at(graph, self.counted.counter, arrival)
    }

    /// How many trips the loop has yet to make, but no more than `most`, which is a long.
    fn trips_left(&self, graph: &mut Editor, at: &Arrival, most: NodeId) -> NodeId {
        let (&Counted { limit, step, slack, .. }, block) = (&self.counted, at.block);
        let ends = [limit, self.counter_at(graph, at)];
        let [limit, counter] = ends.map(|int| graph.append_unary(block, Unary::Convert, Ty::Long, int));
        let (high, low) = if step > 0 { (limit, counter) } else { (counter, limit) };
        let distance = graph.append_binary(block, Binary::Sub, high, low);
        let left = graph.append_with_constant(block, Binary::Add, distance, step.abs() + step.signum() * slack);
        let halvings = graph.int(step.abs().ilog2() as i32);
        let left = graph.append_binary(block, Binary::Shr, left, halvings);
        let left = graph.append_binary(block, Binary::Min, left, most);
        let left = graph.append_with_constant(block, Binary::Max, left, 0);
        graph.append_unary(block, Unary::Convert, Ty::Int, left)
    }

    /// What the counter is after `count` trips.
    fn advanced(&self, graph: &mut Editor, block: BlockId, counter: NodeId, count: NodeId) -> NodeId {
        let distance = graph.append_with_constant(block, Binary::Mul, count, self.counted.step.abs());
        graph.append_binary(block, if self.counted.step > 0 { Binary::Add } else { Binary::Sub }, counter, distance)
    }

    /// Branches on whether whole vectors of `lanes` can make any trips. Gives their number, the way on which there are
    /// some, and the other.
    fn fill_vectors(&self, graph: &mut Editor, at: Arrival, most: NodeId, lanes: usize) -> (NodeId, [Arrival; 2]) {
        graph.work_for(self.counted.test);
        let left = self.trips_left(graph, &at, most);
        let count = graph.append_with_constant(at.block, Binary::And, left, -(lanes as i64));
        let [some, none] = unless_zero(graph, at, count);
        // Nothing can stop the thread before the vectors have made these trips.
        for &(counter, amount) in &self.recipe.counts {
            let trips = graph.append_unary(some.block, Unary::Convert, Ty::Long, count);
            let total = graph.append_binary(some.block, Binary::Mul, trips, amount);
            graph.append(some.block, Node::new(Op::Count(counter), Ty::Void, &[total]));
        }
        (count, [some, none])
    }

    /// A misaligned vector takes two accesses. Each scalar trip that this costs has to be made up for by several vectors.
    fn is_worth_aligning(&self) -> bool {
        flags().align_vectors && self.lanes >= 4 && self.trips >= (4 * self.lanes * self.lanes) as f32
    }

    fn is_worth_unrolling(&self) -> bool {
        flags().most_unrolled >= UNROLLED_VECTORS
            && self.recipe.steps.len() <= LARGEST_UNROLLED
            && self.trips >= (4 * UNROLLED_VECTORS * self.lanes) as f32
    }

    /// Aligns the first array that is written, or else the first that is read.
    fn align(&self, graph: &mut Editor, at: Arrival) -> Arrival {
        let steps = &self.recipe.steps;
        let first_store = steps.iter().find(|step| matches!(step.work, Work::Store(_)));
        let element = first_store.into_iter().chain(steps).find_map(|step| step.element()).expect("it uses an array");
        let (block, counter) = (at.block, self.counter_at(graph, &at));
        let address = element.address(graph, [block; 2], counter);
        let phase = Op::Vector(Lanes::Phase(element.access), Shape::new(element.access.kind, self.lanes));
        let phase = graph.append(block, Node::new(phase, Ty::Int, &address));
        let distance = match self.counted.step {
            1.. => graph.append_unary(block, Unary::Negate, Ty::Int, phase),
            _ => graph.append_with_constant(block, Binary::Add, phase, 1),
        };
        let distance = graph.append_with_constant(block, Binary::And, distance, self.lanes as i64 - 1);
        let distance = graph.append_unary(block, Unary::Convert, Ty::Long, distance);
        let count = self.trips_left(graph, &at, distance);
        let end = self.advanced(graph, block, counter, count);

        let (once, trips) = (graph[block].frequency, self.lanes as f32 / 2.0);
        let header = graph.add_block(once * (trips + 1.0));
        let values = at.values.iter().map(|&value| graph.add_phi(header, graph[value].ty, &[])).collect();
        let here = Arrival { block: header, values };
        graph.attach(at, header);
        let left = graph.append_binary(header, Binary::Sub, end, self.counter_at(graph, &here));
        let [trip, aligned] = unless_zero(graph, here, left);
        graph.set_frequency(trip.block, once * trips);
        graph.set_frequency(aligned.block, once);
        let share = once * trips / graph[self.found.header()].frequency;
        let trip = self.found.copy_passing_trip(graph, &self.counted, trip, share);
        graph.attach(trip, header);
        aligned
    }

    fn vectorize(&self, graph: &mut Editor) {
        let (header, lanes) = (self.found.header(), self.lanes);
        graph.work_for(self.counted.test);
        let mut at = self.found.detach(graph);
        let once = graph[at.block].frequency;
        let strip = graph.long(STRIP);
        let first = self.counter_at(graph, &at);
        let most =
            self.overlaps.iter().fold(strip, |most, overlap| overlap.or_zero(graph, at.block, first, most, lanes));
        if self.is_worth_aligning() {
            at = self.align(graph, at);
        }
        let here = start_loop_before(graph, header, at, 2.0 * once);
        let strips = here.block;
        let round = Round { lanes, vectors: if self.is_worth_unrolling() { UNROLLED_VECTORS } else { 1 } };
        let (count, [strip, mut rest]) = self.fill_vectors(graph, here, most, round.trips());
        let after = lanes::add_loop(graph, self, strip, count, round, self.trips / round.trips() as f32);
        graph.attach(after, strips);

        let (narrowest, widest) = self.recipe.lane_sizes();
        let narrow = (NARROW_VECTOR / widest).max(SMALLEST_VECTOR / narrowest);
        let for_the_rest = [(round.vectors > 1, lanes), (lanes >= 16 && lanes > narrow, narrow)];
        for (_, lanes) in for_the_rest.into_iter().filter(|&(is_needed, _)| is_needed) {
            let (count, [some, none]) = self.fill_vectors(graph, rest, most, lanes);
            let after = lanes::add_loop(graph, self, some, count, Round { lanes, vectors: 1 }, 2.0);
            rest = graph.merge([after, none]);
        }
        graph.enter_loop(rest, header);
    }
}

/// Gives the way on which the int is not zero, and the other. Each is taken half of the time.
fn unless_zero(graph: &mut Editor, at: Arrival, count: NodeId) -> [Arrival; 2] {
    let zero = graph.int(0);
    graph.branch(at, Question::Equal.is(false), &[count, zero], 0.5)
}

pub fn run(graph: &mut Editor) {
    let candidates = loops::candidates(graph, |graph, view| candidate(graph, view).ok());
    candidates.iter().for_each(|candidate| candidate.vectorize(graph));
}
