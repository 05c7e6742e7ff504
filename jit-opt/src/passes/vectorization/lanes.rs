//! Writes a loop that follows a recipe for several trips at once.

use derny_classfile::Kind;

use super::Candidate;
use super::indices::Element;
use super::recipe::{Recipe, Reduction, Step, Work};
use crate::ir::{
    Access, Arrival, Binary, BlockId, Editor, Lanes, Node, NodeId, Op, Question, Shape, Substitution, Ty, Unary,
    integer_like,
};
use crate::lanewise::{Destination, Lanewise};

/// What a vector loop does between two tests.
#[derive(Clone, Copy)]
pub struct Round {
    pub lanes: usize,
    pub vectors: usize,
}

impl Round {
    pub fn trips(self) -> usize {
        self.lanes * self.vectors
    }
}

struct Writer<'a> {
    graph: &'a mut Editor,
    recipe: &'a Recipe,
    lanes: usize,
    /// What does not change is computed here.
    before: BlockId,
    body: BlockId,
    /// The lowest value of the counter among the trips at hand.
    position: NodeId,
    /// What the counter differs by from lane to lane.
    stride: i64,
    /// How many lanes the trips at hand are from `position`, in a loop that makes several vectors for each round.
    displacement: i32,
    /// The vector of each step so far.
    vectors: Vec<NodeId>,
    invariants: Vec<NodeId>,
}

impl Destination for Writer<'_> {
    fn graph(&mut self) -> &mut Editor {
        self.graph
    }

    /// The vectors of a round share what does not change, as each takes a register.
    fn add(&mut self, node: Node) -> NodeId {
        if !node.op.is_pure() || node.inputs.iter().any(|&input| self.graph.home(input) == Some(self.body)) {
            return self.graph.append(self.body, node);
        }
        let is_same = |&&known: &&NodeId| self.graph[known].op == node.op && self.graph[known].inputs == node.inputs;
        self.invariants.iter().find(is_same).copied().unwrap_or_else(|| {
            let new = self.graph.append(self.before, node);
            self.invariants.push(new);
            new
        })
    }
}

impl Writer<'_> {
    fn add_in(&mut self, block: BlockId, lanes: Lanes, kind: Kind, inputs: &[NodeId]) -> NodeId {
        self.graph.append(block, Node::new(Op::Vector(lanes, Shape::new(kind, self.lanes)), lanes.ty(kind), inputs))
    }

    fn of(&mut self, kind: Kind) -> Lanewise<'_, Self> {
        Lanewise { shape: Shape::new(kind, self.lanes), s: self }
    }

    fn convert(&mut self, from: Kind, to: Kind, vector: NodeId) -> NodeId {
        self.of(to).convert(from, vector).expect("the recipe has only conversions that fit")
    }

    /// The lanes in which an element is loaded and stored, its access and its address.
    fn locate(&mut self, element: &Element) -> (Kind, Access, Vec<NodeId>) {
        let Element { access, .. } = *element;
        let kind = match access.kind {
            _ if self.recipe.int_lanes != Kind::Int => self.recipe.int_lanes,
            Kind::Boolean => Kind::Byte,
            kind => kind,
        };
        let offset = access.offset + self.displacement * kind.size() as i32;
        (kind, Access { offset, ..access }, element.address(self.graph, [self.before, self.body], self.position))
    }

    fn unary(&mut self, operation: Unary, from: Kind, kind: Kind, input: NodeId) -> NodeId {
        match operation {
            Unary::Convert => self.convert(from, kind, input),
            Unary::Reinterpret if from.size() < kind.size() => {
                let widened = self.convert(from, kind, input);
                self.of(kind).with_constant(Binary::And, widened, u32::MAX.into())
            }
            Unary::Narrow(Kind::Char) if kind == Kind::Int => {
                self.of(kind).with_constant(Binary::And, input, u16::MAX.into())
            }
            Unary::Narrow(narrow) if kind == Kind::Int => {
                let dropped = 32 - 8 * narrow.size() as i64;
                let raised = self.of(kind).shift(Binary::Shl, input, dropped);
                self.of(kind).shift(Binary::Shr, raised, dropped)
            }
            Unary::Narrow(_) | Unary::Reinterpret => input,
            Unary::FromHalf => {
                let halves = self.convert(from, Kind::Short, input);
                self.of(kind).unary(operation, halves)
            }
            _ => {
                let result = self.of(from).unary(operation, input);
                self.convert(if operation == Unary::ToHalf { Kind::Char } else { from }, kind, result)
            }
        }
    }

    fn binary(&mut self, operation: Binary, kind: Kind, step: &Step) -> NodeId {
        let [left, mut right] = [0, 1].map(|input| self.vectors[step.inputs[input]]);
        if operation.is_shift() {
            if let Some(count) = self.graph.bits(self.recipe.steps[step.inputs[1]].origin) {
                return self.of(kind).shift(operation, left, count);
            }
            let counts = self.of(Kind::Int).with_constant(Binary::And, right, i64::from(step.ty.bits()) - 1);
            right = self.convert(Kind::Int, kind, counts);
        }
        self.of(kind).binary(operation, left, right).expect("the recipe has only operations that fit")
    }

    fn counters(&mut self) -> NodeId {
        let (stride, distance) = (self.stride, i64::from(self.displacement) * self.stride);
        let lowest = self.graph.append_with_constant(self.body, Binary::Add, self.position, distance);
        let mut ints = self.of(Kind::Int);
        let (lowest, numbers) = (ints.add(Lanes::Broadcast, &[lowest]), ints.add(Lanes::Numbers, &[]));
        let distances = ints.shift(Binary::Shl, numbers, stride.ilog2().into());
        ints.plain(Binary::Add, lowest, distances)
    }

    fn write(&mut self, step: &Step) -> NodeId {
        let (recipe, kind) = (self.recipe, self.recipe.kind_of(step.ty));
        let inputs = Vec::from_iter(step.inputs.iter().map(|&input| self.vectors[input]));
        let input_kind = |index: usize| recipe.kind_of(recipe.steps[step.inputs[index]].ty);
        match step.work {
            Work::Invariant => self.of(kind).add(Lanes::Broadcast, &[step.origin]),
            Work::Counter => self.counters(),
            Work::Carried => self.graph.add_phi(self.body, Ty::Vector, &[]),
            Work::Load(ref element) => {
                let (stored, access, address) = self.locate(element);
                let loaded = self.of(stored).add(Lanes::Load(access), &address);
                self.convert(stored, kind, loaded)
            }
            Work::Store(ref element) => {
                let (stored, access, mut operands) = self.locate(element);
                operands.insert(0, self.convert(kind, stored, inputs[0]));
                self.of(stored).add(Lanes::Store(access), &operands)
            }
            Work::Binary(operation) => self.binary(operation, kind, step),
            Work::Unary(operation) => self.unary(operation, input_kind(0), kind, inputs[0]),
            Work::FusedMultiplyAdd => self.of(kind).add(Lanes::FusedMultiplyAdd, &inputs),
            Work::Choice(question) => {
                let mask = self.of(input_kind(2)).compare(question, [inputs[2], inputs[3]]);
                let mask = self.convert(integer_like(input_kind(2)), integer_like(kind), mask);
                self.of(kind).blend(inputs[1], inputs[0], mask)
            }
        }
    }

    /// Writes one vector of a round. `previous` has the steps of the one before it, if there is one.
    fn write_all(&mut self, test: NodeId, previous: &[NodeId]) {
        let recipe = self.recipe;
        for (index, step) in recipe.steps.iter().enumerate() {
            self.graph.work_for(if matches!(step.work, Work::Invariant) { test } else { step.origin });
            let reduction = recipe.reductions.iter().find(|reduction| reduction.carried == index);
            let carried = reduction.and_then(|reduction| previous.get(reduction.next).copied());
            let vector = carried.unwrap_or_else(|| self.write(step));
            self.vectors.push(vector);
        }
    }

    /// Starts a reduction's lanes, carries them round the loop, and gives its total in `after`.
    fn reduce(&mut self, &Reduction { carried, next, operation }: &Reduction, old: NodeId, after: BlockId) -> NodeId {
        self.graph.work_for(self.recipe.steps[next].origin);
        let kind = self.graph[old].ty.kind();
        // Adding or flipping the old value in every lane would count it several times.
        let neutral = if matches!(operation, Binary::Add | Binary::Xor) { self.graph.zero(kind) } else { old };
        let first = self.add_in(self.before, Lanes::Broadcast, kind, &[neutral]);
        self.graph.rewrite(self.vectors[carried], Op::Phi, &[first, self.vectors[next]]);
        let own = self.add_in(after, Lanes::Reduce(operation), kind, &[self.vectors[next]]);
        self.graph.append_binary(after, operation, own, old)
    }
}

/// Makes `count` trips after `start`, which is a positive multiple of a round's, and is expected to take so many `rounds`.
pub fn add_loop(
    graph: &mut Editor,
    candidate: &Candidate,
    start: Arrival,
    count: NodeId,
    round @ Round { lanes, vectors }: Round,
    rounds: f32,
) -> Arrival {
    let Candidate { found, counted, recipe, .. } = candidate;
    let (old, before) = (Substitution::at(graph, found.header(), &start), start.block);
    let once = graph[before].frequency;
    let [body, latch, after] = [once * rounds, once * rounds, once].map(|frequency| graph.add_block(frequency));
    let lowest = if counted.step > 0 { 0 } else { counted.step * (lanes as i64 - 1) };
    let first = graph.append_with_constant(before, Binary::Add, old.node(counted.counter), lowest);
    let end = candidate.advanced(graph, before, first, count);
    let position = graph.add_phi(body, Ty::Int, &[]);
    let mut writer = Writer {
        graph,
        recipe,
        lanes,
        before,
        body,
        position,
        stride: counted.step.abs(),
        displacement: 0,
        vectors: Vec::new(),
        invariants: Vec::new(),
    };
    writer.write_all(counted.test, &[]);
    let first_vectors = writer.vectors.clone();
    for _ in 1..vectors {
        writer.displacement += counted.step.signum() as i32 * lanes as i32;
        let previous = std::mem::take(&mut writer.vectors);
        writer.write_all(counted.test, &previous);
    }
    recipe.reductions.iter().for_each(|reduction| writer.vectors[reduction.carried] = first_vectors[reduction.carried]);
    let mut totals = Vec::new();
    for reduction in &recipe.reductions {
        let phi = recipe.steps[reduction.carried].origin;
        totals.push((phi, writer.reduce(reduction, old.node(phi), after)));
    }
    writer.graph.work_for(counted.test);
    writer.add_in(after, Lanes::Finish, Kind::Void, &[]);

    let next = graph.append_with_constant(body, Binary::Add, position, counted.step * round.trips() as i64);
    graph.rewrite(position, Op::Phi, &[first, next]);
    graph.append(body, Node::new(Op::Branch(Question::Equal.is(false)), Ty::Void, &[next, end]));
    [latch, after].into_iter().for_each(|successor| graph.add_edge(body, successor));
    [before, latch].into_iter().for_each(|from| graph.end_with_goto(from, body));
    totals.push((counted.counter, graph.append_with_constant(after, Binary::Sub, next, lowest)));
    let totals = Substitution::new(totals);
    Arrival { block: after, values: graph[found.header()].phis.iter().map(|&phi| totals.node(phi)).collect() }
}
