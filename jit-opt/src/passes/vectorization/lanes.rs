//! Writes a loop that follows a recipe for several trips at once.

use derny_classfile::Kind;

use super::Candidate;
use super::indices::Element;
use super::recipe::{Recipe, Reduction, Step, Work};
use crate::ir::{
    Access, Arrival, Binary, BlockId, Editor, Lanes, Node, NodeId, Op, Question, Shape, Substitution, Ty, Unary,
    integer_like,
};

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
    /// How far the trips at hand are from `position`, in a loop that makes several vectors for each round.
    displacement: i32,
    /// The vector of each step so far.
    vectors: Vec<NodeId>,
    invariants: Vec<NodeId>,
}

impl Writer<'_> {
    fn add_in(&mut self, block: BlockId, lanes: Lanes, kind: Kind, inputs: &[NodeId]) -> NodeId {
        self.graph.append(block, Node::new(Op::Vector(lanes, Shape::new(kind, self.lanes)), lanes.ty(kind), inputs))
    }

    fn add(&mut self, lanes: Lanes, kind: Kind, inputs: &[NodeId]) -> NodeId {
        self.add_in(self.body, lanes, kind, inputs)
    }

    /// The vectors of a round share these, as each takes a register.
    fn invariant(&mut self, lanes: Lanes, kind: Kind, inputs: &[NodeId]) -> NodeId {
        let op = Op::Vector(lanes, Shape::new(kind, self.lanes));
        let is_same = |&&node: &&NodeId| self.graph[node].op == op && self.graph[node].inputs[..] == *inputs;
        self.invariants.iter().find(is_same).copied().unwrap_or_else(|| {
            let node = self.add_in(self.before, lanes, kind, inputs);
            self.invariants.push(node);
            node
        })
    }

    fn displaced(&self, access: Access) -> Access {
        Access { offset: access.offset + (self.displacement << access.scale), ..access }
    }

    fn binary(&mut self, operation: Binary, kind: Kind, left: NodeId, right: NodeId) -> NodeId {
        self.add(Lanes::Binary(operation), kind, &[left, right])
    }

    fn constant(&mut self, kind: Kind, bits: i64) -> NodeId {
        let kind = if kind.is_floating() { integer_like(kind) } else { kind };
        let scalar = self.graph.constant(Ty::of(kind), bits);
        self.invariant(Lanes::Broadcast, kind, &[scalar])
    }

    fn with_constant(&mut self, operation: Binary, kind: Kind, left: NodeId, bits: i64) -> NodeId {
        let right = if operation.is_shift() { self.graph.int(bits as i32) } else { self.constant(kind, bits) };
        self.binary(operation, kind, left, right)
    }

    fn convert(&mut self, from: Kind, to: Kind, vector: NodeId) -> NodeId {
        if from == to { vector } else { self.add(Lanes::Convert(from), to, &[vector]) }
    }

    /// The lanes in which an element is loaded and stored, and its address.
    fn address(&mut self, element: &Element) -> (Kind, [NodeId; 2]) {
        let offset = element.offset.append_to(self.graph, self.before);
        let index = self.graph.append_binary(self.body, Binary::Add, self.position, offset);
        let kind = match element.access.kind {
            _ if self.recipe.int_lanes != Kind::Int => self.recipe.int_lanes,
            Kind::Boolean => Kind::Byte,
            kind => kind,
        };
        (kind, [element.base, index])
    }

    fn unary(&mut self, operation: Unary, from: Kind, kind: Kind, input: NodeId) -> NodeId {
        let magnitude = i64::MAX >> (64 - 8 * kind.size());
        match operation {
            Unary::Sqrt => self.add(Lanes::Sqrt, kind, &[input]),
            Unary::Abs => self.with_constant(Binary::And, kind, input, magnitude),
            Unary::Negate if kind.is_floating() => self.with_constant(Binary::Xor, kind, input, !magnitude),
            Unary::Negate => {
                let zero = self.constant(kind, 0);
                self.binary(Binary::Sub, kind, zero, input)
            }
            Unary::Convert => self.convert(from, kind, input),
            Unary::Reinterpret if from.size() < kind.size() => {
                let widened = self.convert(from, kind, input);
                self.with_constant(Binary::And, kind, widened, u32::MAX.into())
            }
            Unary::Narrow(Kind::Char) if kind == Kind::Int => {
                self.with_constant(Binary::And, kind, input, u16::MAX.into())
            }
            Unary::Narrow(narrow) if kind == Kind::Int => {
                let dropped = 32 - 8 * narrow.size() as i64;
                let raised = self.with_constant(Binary::Shl, kind, input, dropped);
                self.with_constant(Binary::Shr, kind, raised, dropped)
            }
            Unary::Narrow(_) | Unary::Reinterpret => input,
            other => unreachable!("no recipe has {other:?}"),
        }
    }

    /// All ones in the lanes for which the answer is yes.
    fn mask(&mut self, question: Question, kind: Kind, mut compared: [NodeId; 2]) -> NodeId {
        if question != Question::Below {
            return self.add(Lanes::Compare(question), kind, &compared);
        }
        let sign = i64::MIN >> (64 - 8 * kind.size());
        compared = compared.map(|side| self.with_constant(Binary::Xor, kind, side, sign));
        self.add(Lanes::Compare(Question::Less), kind, &compared)
    }

    fn write(&mut self, step: &Step) -> NodeId {
        let (recipe, kind) = (self.recipe, self.recipe.kind_of(step.ty));
        let inputs = Vec::from_iter(step.inputs.iter().map(|&input| self.vectors[input]));
        let input_kind = |index: usize| recipe.kind_of(recipe.steps[step.inputs[index]].ty);
        match step.work {
            Work::Invariant => self.invariant(Lanes::Broadcast, kind, &[step.origin]),
            Work::Counter => {
                let numbers = self.invariant(Lanes::Numbers, kind, &[]);
                let lowest =
                    self.graph.append_with_constant(self.body, Binary::Add, self.position, self.displacement.into());
                let position = self.add(Lanes::Broadcast, kind, &[lowest]);
                self.binary(Binary::Add, kind, position, numbers)
            }
            Work::Carried => self.graph.add_phi(self.body, Ty::Vector, &[]),
            Work::Load(ref element) => {
                let (stored, address) = self.address(element);
                let loaded = self.add(Lanes::Load(self.displaced(element.access)), stored, &address);
                self.convert(stored, kind, loaded)
            }
            Work::Store(ref element) => {
                let (stored, [base, index]) = self.address(element);
                let value = self.convert(kind, stored, inputs[0]);
                self.add(Lanes::Store(self.displaced(element.access)), stored, &[value, base, index])
            }
            Work::Binary(operation) if operation.is_shift() => {
                let count = self.graph.bits(recipe.steps[step.inputs[1]].origin).expect("the count is constant");
                if operation != Binary::RotateLeft {
                    return self.with_constant(operation, kind, inputs[0], count);
                }
                let high = self.with_constant(Binary::Shl, kind, inputs[0], count);
                let low = self.with_constant(Binary::Ushr, kind, inputs[0], i64::from(step.ty.bits()) - count);
                self.binary(Binary::Or, kind, high, low)
            }
            Work::Binary(operation) => self.binary(operation, kind, inputs[0], inputs[1]),
            Work::Unary(operation) => self.unary(operation, input_kind(0), kind, inputs[0]),
            Work::Choice(question) => {
                let mask = self.mask(question, input_kind(2), [inputs[2], inputs[3]]);
                let mask = self.convert(integer_like(input_kind(2)), integer_like(kind), mask);
                let difference = self.binary(Binary::Xor, kind, inputs[0], inputs[1]);
                let change = self.binary(Binary::And, kind, difference, mask);
                self.binary(Binary::Xor, kind, inputs[1], change)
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
    let lowest = if counted.step > 0 { 0 } else { 1 - lanes as i64 };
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
        displacement: 0,
        vectors: Vec::new(),
        invariants: Vec::new(),
    };
    writer.write_all(counted.test, &[]);
    let first_vectors = writer.vectors.clone();
    for _ in 1..vectors {
        writer.displacement += counted.step as i32 * lanes as i32;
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
