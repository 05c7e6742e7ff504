//! Runs simple counted loops on vectors: maps and integer reductions over arrays with elements of one size.
//!
//! A vector loop is put before the scalar one, which does the trips that are left. It works in strips, with a poll
//! between them, so no vector is live where the thread can stop. All accesses to a kind of array that the loop writes
//! must have the same index; then trips are independent even if the arrays are one and the same.

use derny_classfile::Kind;
use derny_vm::base::options::flags;
use hashbrown::HashMap;

use super::loop_copies::start_loop_before;
use super::loops::{self, Counted, LoopView};
use crate::cpu::cpu;
use crate::ir::{
    Access, Arrival, Binary, BlockId, Editor, Graph, Lanes, Node, NodeId, Op, Place, Question, Substitution, Ty, Unary,
};

/// The most elements between two polls.
const STRIP: i32 = 1 << 16;

/// A phi that only accumulates.
#[derive(Clone, Copy)]
struct Reduction {
    phi: NodeId,
    operation: Binary,
    update: NodeId,
}

/// A loop that can be vectorized.
struct Candidate {
    header: BlockId,
    counted: Counted,
    /// The body's nodes, without its terminator.
    nodes: Vec<NodeId>,
    /// The nodes that compute indices, and stay scalar.
    indices: Vec<NodeId>,
    reductions: Vec<Reduction>,
    element_size: usize,
}

fn lane_kind(ty: Ty, element_size: usize) -> Option<Kind> {
    match (ty, element_size) {
        (Ty::Int, 1) => Some(Kind::Byte),
        (Ty::Int, 2) => Some(Kind::Short),
        _ => Some(ty.kind()).filter(|kind| kind.size() == element_size && ty != Ty::Ref),
    }
}

/// Narrow lanes hold only the low bits, so they allow only operations whose low bits depend on nothing else.
fn is_supported(operation: Binary, kind: Kind) -> bool {
    match operation {
        Binary::Add | Binary::Sub | Binary::And | Binary::Or | Binary::Xor => true,
        Binary::Mul => !matches!(kind, Kind::Byte | Kind::Long),
        Binary::Div => kind.is_floating(),
        Binary::Shl => kind != Kind::Byte,
        Binary::Ushr => matches!(kind, Kind::Int | Kind::Long),
        Binary::Shr => kind == Kind::Int,
        Binary::Min | Binary::Max => kind == Kind::Int || kind.is_floating(),
        _ => false,
    }
}

/// The access, base and index of an array access.
fn element_access(graph: &Graph, node: NodeId) -> Option<(Access, NodeId, NodeId)> {
    match (graph[node].op, &graph[node].inputs[..]) {
        (Op::Load(access), &[base, index]) | (Op::Store(access), &[_, base, index]) => Some((access, base, index)),
        _ => None,
    }
}

/// A lane holds only a part of the total. So in the loop the phi and its update must use each other, once, and nothing
/// else may use either.
fn reduction(graph: &Editor, view: &LoopView, phi: NodeId) -> Option<Reduction> {
    let update = graph[phi].inputs[1];
    let Op::Binary(operation @ (Binary::Add | Binary::And | Binary::Or | Binary::Xor | Binary::Min | Binary::Max)) =
        graph[update].op
    else {
        return None;
    };
    let is_only_for = |value: NodeId, only: NodeId| {
        graph[only].inputs.iter().filter(|&&input| input == value).count() == 1
            && graph.users(value).all(|user| user == only || view.is_invariant(graph, user))
    };
    (is_only_for(phi, update) && is_only_for(update, phi) && !graph[phi].ty.is_floating()).then_some(Reduction {
        phi,
        operation,
        update,
    })
}

fn require(holds: bool, otherwise: &'static str) -> Result<(), &'static str> {
    holds.then_some(()).ok_or(otherwise)
}

/// The error says why the loop is none.
fn candidate(graph: &Editor, view: &LoopView) -> Result<Candidate, &'static str> {
    const BRANCHES: &str = "its body branches, or it has more than one exit";
    let counted = view.counted(graph).ok_or(loops::NOT_COUNTED)?;
    require(counted.step == 1, "its counter does not go up by one")?;
    let &[header, body] = view.cfg.blocks_of(view.found) else { return Err(BRANCHES) };
    require(counted.body == body, BRANCHES)?;
    let only_polls = matches!(graph[header].nodes[..], [poll, _] if graph[poll].op == Op::Poll);
    require(only_polls, "it does work before it tests its counter")?;
    let nodes: Vec<NodeId> = graph[body]
        .nodes
        .iter()
        .copied()
        .filter(|&node| !graph[node].op.is_marker() && graph[node].op != Op::Goto)
        .collect();
    let accesses: Vec<(Access, NodeId, NodeId)> =
        nodes.iter().filter_map(|&node| element_access(graph, node)).collect();
    let element_size = accesses.first().ok_or("it uses no array")?.0.kind.size();
    let is_index = |node: NodeId| {
        let inputs = &graph[node].inputs;
        node == counted.counter
            || graph[node].op == Op::Binary(Binary::Add)
                && inputs.contains(&counted.counter)
                && inputs.iter().any(|&input| view.is_invariant(graph, input))
    };
    let is_written =
        |place: Place| nodes.iter().any(|&node| matches!(graph[node].op, Op::Store(access) if access.place == place));
    require(!nodes.iter().any(|&node| matches!(graph[node].op, Op::Call { .. } | Op::Leaf(..))), "it makes a call")?;
    require(!nodes.iter().any(|&node| matches!(graph[node].op, Op::Guard(..))), "a check stays in its body")?;
    for &(access, base, index) in &accesses {
        let is_plain = access == Access::element(access.kind) && access.kind != Kind::Reference;
        require(is_plain, "it accesses references, or memory that is no array element")?;
        require(access.kind.size() == element_size, "its arrays have elements of different sizes")?;
        require(view.is_invariant(graph, base), "an array may differ from trip to trip")?;
        require(is_index(index), "an index is not the counter plus a fixed offset")?;
        let is_independent =
            !is_written(access.place) || accesses.iter().all(|other| other.0.place != access.place || other.2 == index);
        require(is_independent, "one trip may use an element that another writes")?;
    }
    let others = graph[header].phis.iter().filter(|&&phi| phi != counted.counter);
    let reductions: Vec<Reduction> = others
        .map(|&phi| reduction(graph, view, phi))
        .collect::<Option<_>>()
        .ok_or("a value is carried from trip to trip, and is no integer sum, minimum, maximum or bitwise total")?;
    let is_lanewise = |&id: &NodeId| {
        let (node, kind) = (&graph[id], lane_kind(graph[id].ty, element_size));
        let values = if matches!(node.op, Op::Load(_)) {
            0
        } else if matches!(node.op, Op::Store(_)) {
            1
        } else {
            node.inputs.len()
        };
        !node.inputs[..values].iter().any(|&input| is_index(input))
            && match node.op {
                Op::Load(_) | Op::Store(_) => element_access(graph, id).is_some(),
                Op::Binary(operation) => {
                    kind.is_some_and(|kind| is_supported(operation, kind))
                        && (!operation.is_shift() || graph.bits(node.inputs[1]).is_some())
                }
                Op::Unary(Unary::Narrow(narrow)) => narrow.size() >= element_size,
                Op::Unary(Unary::Sqrt) => kind.is_some(),
                Op::Unary(Unary::Abs | Unary::Negate) => kind.is_some_and(Kind::is_floating),
                _ => false,
            }
    };
    let (indices, computed): (Vec<NodeId>, Vec<NodeId>) = nodes.iter().partition(|&&node| is_index(node));
    let lanes = cpu().vector_size() / element_size;
    require(
        computed.iter().all(is_lanewise),
        "it has an operation with no vector form, or uses the counter as a value",
    )?;
    require(reductions.is_empty() || element_size >= 4, "it accumulates elements that are narrower than an int")?;
    require(view.trips(graph) >= lanes as f32, "it makes too few trips")?;
    Ok(Candidate { header, counted, nodes, indices, reductions, element_size })
}

pub fn would_take(graph: &Editor, view: &LoopView) -> bool {
    candidate(graph, view).is_ok()
}

pub fn objection(graph: &Editor, view: &LoopView) -> Option<&'static str> {
    if flags().vectorize { candidate(graph, view).err() } else { Some("disallowed by the command line") }
}

struct Vectorizer<'a> {
    graph: &'a mut Editor,
    candidate: &'a Candidate,
    /// Where the vectors of invariants are made.
    strip: BlockId,
    /// The counterpart of each node of the scalar loop.
    copies: HashMap<NodeId, NodeId>,
}

impl Vectorizer<'_> {
    fn kind_of(&self, node: NodeId) -> Kind {
        lane_kind(self.graph[node].ty, self.candidate.element_size).expect("the loop was checked")
    }

    fn int(&mut self, block: BlockId, operation: Binary, left: NodeId, right: NodeId) -> NodeId {
        self.graph.append(block, Node::new(Op::Binary(operation), Ty::Int, &[left, right]))
    }

    fn plus(&mut self, block: BlockId, value: NodeId, constant: i32) -> NodeId {
        let constant = self.graph.int(constant);
        self.int(block, Binary::Add, value, constant)
    }

    fn broadcast(&mut self, scalar: NodeId) -> NodeId {
        self.graph
            .append(self.strip, Node::new(Op::Vector(Lanes::Broadcast, self.kind_of(scalar)), Ty::Vector, &[scalar]))
    }

    fn vector_of(&mut self, node: NodeId) -> NodeId {
        self.copies.get(&node).copied().unwrap_or_else(|| {
            let vector = self.broadcast(node);
            self.copies.insert(node, vector);
            vector
        })
    }

    fn copy_body(&mut self, body: BlockId) {
        for &id in &self.candidate.nodes {
            self.graph.work_for(id);
            let Node { op, inputs, .. } = self.graph[id].clone();
            let (counter, at) = (self.candidate.counted.counter, self.copies[&self.candidate.counted.counter]);
            let copy = match op {
                _ if self.candidate.indices.contains(&id) => {
                    Node::new(op, Ty::Int, &[0, 1].map(|side| if inputs[side] == counter { at } else { inputs[side] }))
                }
                Op::Load(access) => Node::new(
                    Op::Vector(Lanes::Load(access), self.kind_of(id)),
                    Ty::Vector,
                    &[inputs[0], self.copies[&inputs[1]]],
                ),
                Op::Store(access) => Node::new(
                    Op::Vector(Lanes::Store(access), access.kind),
                    Ty::Void,
                    &[self.vector_of(inputs[0]), inputs[1], self.copies[&inputs[2]]],
                ),
                Op::Binary(operation) => {
                    let right = if operation.is_shift() { inputs[1] } else { self.vector_of(inputs[1]) };
                    Node::new(
                        Op::Vector(Lanes::Binary(operation), self.kind_of(id)),
                        Ty::Vector,
                        &[self.vector_of(inputs[0]), right],
                    )
                }
                Op::Unary(Unary::Sqrt) => {
                    Node::new(Op::Vector(Lanes::Sqrt, self.kind_of(id)), Ty::Vector, &[self.vector_of(inputs[0])])
                }
                Op::Unary(change @ (Unary::Abs | Unary::Negate)) => {
                    let ty = self.graph[id].ty;
                    let magnitude = i64::MAX >> (64 - ty.bits());
                    let (operation, bits) =
                        if change == Unary::Abs { (Binary::And, magnitude) } else { (Binary::Xor, !magnitude) };
                    let mask = self.graph.constant(if ty.is_wide() { Ty::Long } else { Ty::Int }, bits);
                    Node::new(
                        Op::Vector(Lanes::Binary(operation), self.kind_of(id)),
                        Ty::Vector,
                        &[self.vector_of(inputs[0]), self.vector_of(mask)],
                    )
                }
                _ => {
                    let same = self.vector_of(inputs[0]);
                    self.copies.insert(id, same);
                    continue;
                }
            };
            self.copies.insert(id, self.graph.append(body, copy));
        }
    }

    fn branch_if_less(&mut self, block: BlockId, inputs: [NodeId; 2], successors: [BlockId; 2]) {
        self.graph.append(block, Node::new(Op::Branch(Question::Less.is(true)), Ty::Void, &inputs));
        successors.into_iter().for_each(|successor| self.graph.add_edge(block, successor));
    }

    /// The loop over one strip, while the counter is below `end`. `before` has what the scalar loop's phis are at its
    /// start, and the arrival has what they are after it.
    fn emit_strip(&mut self, before: &Substitution, end: NodeId, lanes: i32) -> Arrival {
        let (candidate, counter) = (self.candidate, self.candidate.counted.counter);
        let (once, often) = (self.graph[self.strip].frequency, self.graph[candidate.header].frequency);
        let [body, latch, after] = [often, often, once].map(|frequency| self.graph.add_block(frequency));
        let position = self.graph.add_phi(body, Ty::Int, &[before.node(counter)]);
        self.copies.insert(counter, position);
        for &Reduction { phi, operation, .. } in &candidate.reductions {
            // Adding or flipping the old value in every lane would count it several times.
            let neutral = if matches!(operation, Binary::Add | Binary::Xor) {
                self.graph.constant(self.graph[phi].ty, 0)
            } else {
                before.node(phi)
            };
            let initial = self.broadcast(neutral);
            self.copies.insert(phi, self.graph.add_phi(body, Ty::Vector, &[initial]));
        }
        self.copy_body(body);
        self.graph.work_for(candidate.counted.test);
        let next = self.plus(body, position, lanes);
        self.graph.end_with_goto(self.strip, body);
        self.branch_if_less(body, [next, end], [latch, after]);
        let updates = candidate.reductions.iter().map(|reduction| self.copies[&reduction.update]);
        self.graph.attach(Arrival { block: latch, values: [next].into_iter().chain(updates).collect() }, body);
        let mut totals = HashMap::<NodeId, NodeId>::from([(counter, next)]);
        for &Reduction { phi, operation, update } in &candidate.reductions {
            self.graph.work_for(update);
            let (ty, reduce) = (self.graph[phi].ty, Op::Vector(Lanes::Reduce(operation), self.kind_of(phi)));
            let own = self.graph.append(after, Node::new(reduce, ty, &[self.copies[&update]]));
            totals
                .insert(phi, self.graph.append(after, Node::new(Op::Binary(operation), ty, &[own, before.node(phi)])));
        }
        self.graph.append(after, Node::new(Op::Vector(Lanes::Finish, Kind::Void), Ty::Void, &[]));
        Arrival { block: after, values: self.graph[candidate.header].phis.iter().map(|phi| totals[phi]).collect() }
    }
}

fn vectorize(graph: &mut Editor, candidate: &Candidate) {
    let (header, counted, lanes) =
        (candidate.header, &candidate.counted, (cpu().vector_size() / candidate.element_size) as i32);
    graph.work_for(counted.test);
    let entry = graph.detach(graph[header].predecessors[0]);
    let (before, once) = (entry.block, graph[entry.block].frequency);
    let [strip, rest] = [once, once].map(|frequency| graph.add_block(frequency));
    graph.set_frequency(header, graph[header].frequency.max(2.0 * once));
    let mut vectorizer = Vectorizer { graph, candidate, strip, copies: HashMap::new() };

    // A vector fits while the counter is below `end`. A limit so low that this would wrap around gets no vectors. Nor
    // can the counter wrap around: the loop has no range checks, so it stays within an array's length of its start.
    let floor = vectorizer.graph.int(i32::MIN + STRIP + lanes);
    let (never, end) =
        (vectorizer.graph.int(i32::MIN), vectorizer.plus(before, counted.limit, counted.slack as i32 + 2 - lanes));
    let choice = Node::new(Op::Select(Question::Less.is(true)), Ty::Int, &[never, end, counted.limit, floor]);
    let end = vectorizer.graph.append(before, choice);
    let last_full_strip = vectorizer.plus(before, end, -STRIP);
    let (strips, at_strip) = start_loop_before(vectorizer.graph, header, entry, 2.0 * once);
    vectorizer.graph.work_for(counted.test);
    vectorizer.branch_if_less(strips, [at_strip.node(counted.counter), end], [strip, rest]);

    let from = vectorizer.int(strip, Binary::Min, at_strip.node(counted.counter), last_full_strip);
    let strip_end = vectorizer.plus(strip, from, STRIP);
    let after = vectorizer.emit_strip(&at_strip, strip_end, lanes);
    graph.attach(after, strips);
    graph.enter_loop(Arrival { block: rest, values: graph[strips].phis.clone() }, header);
}

pub fn run(graph: &mut Editor) {
    let candidates = loops::candidates(graph, |graph, view| candidate(graph, view).ok());
    candidates.iter().for_each(|candidate| vectorize(graph, candidate));
}
