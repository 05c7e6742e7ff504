//! A loop's body as a list of steps without branches. Where ways merge, a step chooses between the values of both.

use derny_classfile::Kind;
use derny_vm::base::cpu::cpu;
use derny_vm::probes::counters::Counter;
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::indices::Element;
use super::{Objection, require};
use crate::ir::{Access, Binary, BlockId, Editor, Graph, NodeId, Op, Question, Test, Ty, Unary};
use crate::passes::loop_copies::SimpleLoop;
use crate::passes::loops::{Counted, LoopView};

const MOST_INSTRUCTIONS: usize = 200;
/// Every lane pays for all ways through the body.
const MOST_BLOCKS: usize = 12;
const NO_VECTOR_FORM: Objection = "it has an operation with no vector form";

pub enum Work {
    /// The step's origin, which does not change in the loop.
    Invariant,
    Counter,
    /// What a reduction has come to before the trip.
    Carried,
    Load(Element),
    /// `(value)`.
    Store(Element),
    Binary(Binary),
    Unary(Unary),
    FusedMultiplyAdd,
    /// `(if so, if not, left, right)`.
    Choice(Question),
}

pub struct Step {
    pub origin: NodeId,
    pub ty: Ty,
    pub work: Work,
    /// Earlier steps.
    pub inputs: SmallVec<[usize; 4]>,
}

impl Step {
    pub fn element(&self) -> Option<&Element> {
        if let Work::Load(element) | Work::Store(element) = &self.work { Some(element) } else { None }
    }
}

/// A phi that only accumulates, with its steps before and after a trip.
pub struct Reduction {
    pub carried: usize,
    pub next: usize,
    pub operation: Binary,
}

pub struct Recipe {
    pub steps: Vec<Step>,
    pub reductions: Vec<Reduction>,
    /// What each trip adds to the counters of tools.
    pub counts: Vec<(Counter, NodeId)>,
    /// The lanes that hold ints. They are narrower than that if only the low bits matter.
    pub int_lanes: Kind,
}

/// Narrow lanes hold only the low bits, so they allow only operations whose low bits depend on nothing else.
fn is_supported(operation: Binary, kind: Kind) -> bool {
    match operation {
        Binary::Add | Binary::Sub | Binary::And | Binary::Or | Binary::Xor => true,
        Binary::Mul => kind != Kind::Long || cpu().has_avx2,
        Binary::Div => kind.is_floating(),
        Binary::Shl => true,
        Binary::Shr | Binary::Ushr | Binary::RotateLeft => matches!(kind, Kind::Int | Kind::Long),
        Binary::Min | Binary::Max => {
            kind == Kind::Int || kind.is_floating() || kind == Kind::Long && cpu().has_avx512()
        }
        Binary::Rem | Binary::MulHigh | Binary::UnsignedMulHigh | Binary::Compress | Binary::Expand => false,
    }
}

impl Recipe {
    pub fn of(graph: &Editor, view: &LoopView, found: &SimpleLoop, counted: &Counted) -> Result<Self, Objection> {
        let is_small = found.blocks.len() <= MOST_BLOCKS && found.instructions(graph).count() <= MOST_INSTRUCTIONS;
        require(is_small, "its body is too large")?;
        let is_vector = |node: NodeId| graph[node].ty == Ty::Vector;
        require(!view.cfg.nodes_of(graph, view.found).any(is_vector), "it works on vectors already")?;
        // A call is named first, because it is often why the checks before it have stayed.
        let is_call = |node: NodeId| matches!(graph[node].op, Op::Call { .. } | Op::Leaf(..));
        require(!found.instructions(graph).any(is_call), "it makes a call")?;
        let mut reader = Reader { graph, view, counted, steps: Vec::new(), known: HashMap::new() };
        let mut counts = Vec::new();
        for node in found.instructions(graph).skip(2) {
            match view.steady_count(graph, node) {
                Some(count) => counts.push(count),
                None => reader.read(node)?,
            }
        }
        require(reader.steps.iter().any(|step| step.element().is_some()), "it uses no array")?;
        let mut carried = Vec::new();
        for &phi in graph[found.header()].phis.iter().filter(|&&phi| phi != counted.counter) {
            let next = reader.merged(phi, counted.body)?.expect("the body leads to the header");
            carried.push((reader.value(phi)?, next));
        }
        let reductions = reductions(&reader.steps, &carried)
            .ok_or("a value is carried from trip to trip, and is no integer sum, minimum, maximum or bitwise total")?;
        let mut recipe = Self { steps: reader.steps, reductions, counts, int_lanes: Kind::Int };
        for int_lanes in [Kind::Byte, Kind::Short, Kind::Int] {
            recipe.int_lanes = int_lanes;
            if recipe.steps.iter().all(|step| recipe.fits_its_lanes(graph, step)) {
                return Ok(recipe);
            }
        }
        Err(NO_VECTOR_FORM)
    }

    pub fn kind_of(&self, ty: Ty) -> Kind {
        if ty == Ty::Int { self.int_lanes } else { ty.kind() }
    }

    fn fits_its_lanes(&self, graph: &Graph, step: &Step) -> bool {
        let (kind, is_narrow) = (self.kind_of(step.ty), self.int_lanes != Kind::Int);
        let input = |index: usize| &self.steps[step.inputs[index]];
        match step.work {
            _ if is_narrow && step.ty != Ty::Int => false,
            Work::Invariant => !matches!(step.ty, Ty::Ref | Ty::Vector),
            Work::Load(Element { access, .. }) | Work::Store(Element { access, .. }) => {
                !is_narrow || access.kind.size() == kind.size()
            }
            Work::Binary(operation) => {
                let can_count = graph.bits(input(1).origin).is_some() || cpu().has_avx2 && !is_narrow;
                is_supported(operation, kind) && (!operation.is_shift() || can_count)
            }
            Work::Unary(Unary::Narrow(narrow)) => !is_narrow || narrow.size() >= kind.size(),
            Work::Unary(Unary::Negate) => true,
            Work::Unary(Unary::LeadingZeros | Unary::TrailingZeros) => false,
            Work::Unary(Unary::Reinterpret) => input(0).ty != Ty::Ref,
            // The processor does not convert between longs and floats.
            Work::Unary(Unary::Convert) => {
                let types = [input(0).ty, step.ty];
                !types.contains(&Ty::Long) || types.contains(&Ty::Int)
            }
            Work::Unary(_) | Work::FusedMultiplyAdd | Work::Counter | Work::Carried | Work::Choice(_) => !is_narrow,
        }
    }

    /// The bytes of the narrowest and of the widest lane.
    pub fn lane_sizes(&self) -> (usize, usize) {
        let computed = self.steps.iter().filter(|step| !matches!(step.work, Work::Invariant));
        let widest = computed.map(|step| self.kind_of(step.ty).size()).max();
        let narrowest = self.steps.iter().filter_map(|step| Some(step.element()?.access.kind.size())).min();
        narrowest.zip(widest).expect("it uses an array")
    }
}

/// A lane holds only a part of a total. So what depends on a carried value may only add to it, or choose between such sums.
fn reductions(steps: &[Step], carried: &[(usize, usize)]) -> Option<Vec<Reduction>> {
    let (mut owners, mut operations) = (Vec::<Option<usize>>::new(), vec![None; carried.len()]);
    for (index, step) in steps.iter().enumerate() {
        let inputs: SmallVec<[_; 4]> = step.inputs.iter().map(|&input| owners[input]).collect();
        owners.push(match (&step.work, &inputs[..]) {
            (Work::Carried, _) => carried.iter().position(|pair| pair.0 == index),
            _ if inputs.iter().all(Option::is_none) => None,
            (Work::Choice(_), &[Some(first), Some(second), None, None]) if first == second => Some(first),
            (&Work::Binary(operation), &[Some(owner), None] | &[None, Some(owner)]) => {
                let operation = if operation == Binary::Sub && inputs[0].is_some() { Binary::Add } else { operation };
                (*operations[owner].get_or_insert(operation) == operation).then_some(Some(owner))?
            }
            _ => return None,
        });
    }
    let reduction = |(own, (&(carried, next), operation)): (usize, (&(usize, usize), Option<Binary>))| {
        use Binary::{Add, And, Max, Min, Or, Xor};
        let operation = operation.filter(|operation| matches!(operation, Add | And | Or | Xor | Min | Max))?;
        (owners[next] == Some(own) && !steps[next].ty.is_floating()).then_some(Reduction { carried, next, operation })
    };
    carried.iter().zip(operations).enumerate().map(reduction).collect()
}

/// Accesses become steps in their order, and all else when it is first needed. So what only computes an index does not.
struct Reader<'a> {
    graph: &'a Editor,
    view: &'a LoopView<'a>,
    counted: &'a Counted,
    steps: Vec<Step>,
    known: HashMap<NodeId, usize>,
}

impl Reader<'_> {
    fn add(&mut self, origin: NodeId, ty: Ty, work: Work, inputs: &[usize]) -> usize {
        self.steps.push(Step { origin, ty, work, inputs: inputs.into() });
        self.steps.len() - 1
    }

    fn element(&self, node: NodeId, access: Access, address: &[NodeId]) -> Result<Element, Objection> {
        let (graph, view) = (self.graph, self.view);
        let element = Element::of(graph, view, self.counted, access, address)?;
        let is_certain = graph.home(node).is_some_and(|block| view.runs_on_every_trip(graph, block));
        require(is_certain, "an access does not run on every trip").map(|()| element)
    }

    fn read(&mut self, node: NodeId) -> Result<(), Objection> {
        let inputs = &self.graph[node].inputs;
        match self.graph[node].op {
            Op::Load(access) => {
                let step = self.add(node, Ty::of(access.kind), Work::Load(self.element(node, access, inputs)?), &[]);
                self.known.insert(node, step);
            }
            Op::Store(access) => {
                let (element, value) = (self.element(node, access, &inputs[1..])?, self.value(inputs[0])?);
                self.add(node, Ty::of(access.kind), Work::Store(element), &[value]);
            }
            Op::Guard(..) => return Err("a check stays in its body"),
            Op::Branch(_) => {}
            // The scalar loop follows, and keeps it.
            Op::KeepAlive if self.view.is_invariant(self.graph, inputs[0]) => {}
            op => require(op.is_pure(), NO_VECTOR_FORM)?,
        }
        Ok(())
    }

    fn values(&mut self, nodes: &[NodeId]) -> Result<SmallVec<[usize; 4]>, Objection> {
        nodes.iter().map(|&node| self.value(node)).collect()
    }

    fn value(&mut self, node: NodeId) -> Result<usize, Objection> {
        if let Some(&known) = self.known.get(&node) {
            return Ok(known);
        }
        let (graph, ty, inputs) = (self.graph, self.graph[node].ty, &self.graph[node].inputs);
        let step = match (graph[node].op, graph.home(node)) {
            _ if self.view.is_invariant(graph, node) => self.add(node, ty, Work::Invariant, &[]),
            _ if node == self.counted.counter => self.add(node, ty, Work::Counter, &[]),
            (Op::Phi, Some(home)) if home == self.view.found.header() => self.add(node, ty, Work::Carried, &[]),
            (Op::Phi, Some(home)) => {
                self.merged(node, self.view.cfg.immediate_dominator(home))?.expect("a dominator leads there")
            }
            (Op::Select(test), _) => {
                let values = self.values(&inputs[..2])?;
                self.choose(node, test, [values[0], values[1]], &inputs[2..])?
            }
            (op, _) => {
                let work = match op {
                    Op::Binary(operation) => Work::Binary(operation),
                    Op::Unary(operation) => Work::Unary(operation),
                    Op::FusedMultiplyAdd => Work::FusedMultiplyAdd,
                    _ => return Err(NO_VECTOR_FORM),
                };
                let inputs = self.values(inputs)?;
                self.add(node, ty, work, &inputs)
            }
        };
        self.known.insert(node, step);
        Ok(step)
    }

    /// What `phi` is for the trips that pass through `block`, if any of those reach it.
    fn merged(&mut self, phi: NodeId, block: BlockId) -> Result<Option<usize>, Objection> {
        let (graph, last) = (self.graph, self.graph.terminator(block));
        let mut ways = SmallVec::<[usize; 2]>::new();
        for &next in &graph[block].successors {
            if Some(next) == graph.home(phi) {
                ways.push(self.value(graph[phi].inputs[graph.predecessor_position(block, next)])?);
            } else if next != self.view.found.header() {
                ways.extend(self.merged(phi, next)?);
            }
        }
        match (graph[last].op, &ways[..]) {
            (Op::Branch(test), &[passed, failed]) if passed != failed => {
                self.choose(last, test, [passed, failed], &graph[last].inputs).map(Some)
            }
            _ => Ok(ways.first().copied()),
        }
    }

    fn choose(
        &mut self,
        origin: NodeId,
        test: Test,
        ways: [usize; 2],
        compared: &[NodeId],
    ) -> Result<usize, Objection> {
        use Question::{Below, Equal, Less, LessOrEqual};
        require(matches!(test.question, Equal | Less | LessOrEqual | Below), NO_VECTOR_FORM)?;
        let (left, right, ty) = (self.value(compared[0])?, self.value(compared[1])?, self.steps[ways[0]].ty);
        let [yes, no] = if test.expects { ways } else { [ways[1], ways[0]] };
        Ok(match (test.question, ty) {
            (Less, Ty::Int) if [yes, no] == [left, right] => self.add(origin, ty, Work::Binary(Binary::Min), &ways),
            (Less, Ty::Int) if [no, yes] == [left, right] => self.add(origin, ty, Work::Binary(Binary::Max), &ways),
            (question, _) => self.add(origin, ty, Work::Choice(question), &[yes, no, left, right]),
        })
    }
}
