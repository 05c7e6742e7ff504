//! Keeps values as their markers and parts, through merges and loops, and removes the nodes that stand for them.
//!
//! What can be answered from the parts is. Any other use gets the value's buffer, which is made there if there is none,
//! with the state of the last checkpoint. States describe a value as they do an object that was never allocated.

use derny_vm::model::classes::{ClassRef, Trait};
use hashbrown::{HashMap, HashSet};
use smallvec::SmallVec;

use crate::ir::cfg::Cfg;
use crate::ir::{
    Access, BlockId, Editor, Graph, Inputs, Node, NodeId, Op, Place, Question, StateId, Test, Ty, VirtualObject,
};
use crate::simplify::field_access;

struct Scalar {
    class: ClassRef,
    /// The marker, then the parts.
    words: Inputs,
    /// An even marker may be any object, as one of its sources is a slot of a frame that was taken over.
    is_mixed: bool,
    /// Each is the marker from some block on.
    buffers: Vec<(BlockId, NodeId)>,
}

/// The point that the pass has come to.
#[derive(Clone, Default)]
struct Point {
    /// A state from which running again repeats no effect.
    checkpoint: Option<StateId>,
    /// The objects allocated since, into which a store is no effect.
    fresh: SmallVec<[NodeId; 2]>,
}

struct Pass<'a> {
    graph: &'a mut Editor,
    cfg: &'a Cfg,
    scalars: HashMap<NodeId, Scalar>,
    block: BlockId,
    point: Point,
}

/// The phis that a value flows into and that nothing of another class does, each with whether it is mixed.
fn value_phis(graph: &Graph, cfg: &Cfg) -> HashMap<NodeId, (ClassRef, bool)> {
    let phis = Vec::from_iter(
        cfg.order.iter().flat_map(|&block| &graph[block].phis).copied().filter(|&phi| graph[phi].ty == Ty::Ref),
    );
    let (mut found, mut excluded) = (HashMap::<NodeId, (ClassRef, bool)>::new(), HashSet::new());
    loop {
        let before = (found.clone(), excluded.len());
        for &phi in &phis {
            let source = |input: &NodeId| {
                if let Op::Value(class) = graph[*input].op {
                    Some(class)
                } else {
                    found.get(input).map(|found| found.0)
                }
            };
            let Some(class) = graph[phi].inputs.iter().find_map(source).filter(|_| !excluded.contains(&phi)) else {
                continue;
            };
            let is_certain = |input: &NodeId| match found.get(input) {
                Some(&other) => other == (class, false),
                None => {
                    *input == phi || graph.bits(*input).is_some() || graph[*input].info.exact_class() == Some(class)
                }
            };
            let may_be_one = |input: &NodeId| match found.get(input) {
                Some(other) => other.0 == class,
                None => is_certain(input) || matches!(graph[*input].op, Op::OsrValue(_) | Op::Phi),
            };
            // A phi that is yet to be found makes this one mixed for good, which costs only a buffer for a type test.
            let is_mixed = found.get(&phi).is_some_and(|found| found.1) || !graph[phi].inputs.iter().all(is_certain);
            if graph[phi].inputs.iter().all(may_be_one) && found.get(&phi).is_none_or(|found| found.0 == class) {
                found.insert(phi, (class, is_mixed));
            } else {
                found.remove(&phi);
                excluded.insert(phi);
            }
        }
        if (&found, excluded.len()) == (&before.0, before.1) {
            return found;
        }
    }
}

pub fn run(graph: &mut Editor) {
    if !graph.placed_nodes().any(|node| matches!(graph[node].op, Op::Value(_) | Op::Part(..))) {
        return;
    }
    let cfg = graph.cfg();
    let phis = value_phis(graph, &cfg);
    let mut pass = Pass { graph, cfg: &cfg, scalars: HashMap::new(), block: cfg.order[0], point: Point::default() };
    let own_phis = Vec::from_iter(pass.graph.blocks.iter().map(|block| block.phis.clone()));
    cfg.order.iter().for_each(|&block| pass.split_phis(block, &phis));
    let mut exits = vec![Point::default(); own_phis.len()];
    for &block in &cfg.order {
        let point = if let [only] = pass.graph[block].predecessors[..] {
            exits[only.index()].clone()
        } else {
            Point::default()
        };
        (pass.block, pass.point) = (block, point);
        for node in pass.graph.take_nodes(block) {
            // Only a goto leads to a block with phis.
            if pass.graph[node].op == Op::Goto {
                let successor = pass.graph[block].successors[0];
                own_phis[successor.index()].iter().for_each(|&phi| pass.feed_phi(successor, phi));
            }
            pass.visit(node);
        }
        exits[block.index()] = pass.point.clone();
    }
}

impl Pass<'_> {
    fn split_phis(&mut self, block: BlockId, found: &HashMap<NodeId, (ClassRef, bool)>) {
        for phi in self.graph[block].phis.clone().into_iter().filter(|phi| found.contains_key(phi)) {
            self.graph.work_for(phi);
            let ((class, is_mixed), inputs) = (found[&phi], self.graph[phi].inputs.clone());
            let types = [Ty::Ref].into_iter().chain(class.parts().iter().map(|part| Ty::of(part.kind)));
            let words = types.map(|ty| self.graph.add_phi(block, ty, &inputs)).collect();
            self.graph.make_virtual(phi);
            self.scalars.insert(phi, Scalar { class, words, is_mixed, buffers: Vec::new() });
        }
    }

    /// The current block is about to jump to the phi's.
    fn feed_phi(&mut self, to: BlockId, phi: NodeId) {
        let position = self.graph.predecessor_position(self.block, to);
        let input = self.graph[phi].inputs[position];
        let Some((class, phis)) = self.scalars.get(&phi).map(|scalar| (scalar.class, scalar.words.clone())) else {
            return self.set_real_input(phi, position, input);
        };
        for (index, word_phi) in phis.into_iter().enumerate() {
            let word = self.word(input, class, index);
            self.set_real_input(word_phi, position, word);
        }
    }

    fn set_real_input(&mut self, node: NodeId, index: usize, value: NodeId) {
        let real = self.real(value);
        self.graph.set_input(node, index, real);
    }

    fn add(&mut self, node: Node) -> NodeId {
        self.graph.append(self.block, node)
    }

    fn marker(&self, scalar: &Scalar) -> NodeId {
        let buffer = scalar.buffers.iter().find(|buffer| self.cfg.dominates(buffer.0, self.block));
        buffer.map_or(scalar.words[0], |buffer| buffer.1)
    }

    /// As [`Op::Part`].
    fn word(&mut self, value: NodeId, class: ClassRef, index: usize) -> NodeId {
        if let Some(scalar) = self.scalars.get(&value).filter(|scalar| scalar.class == class) {
            return if index == 0 { self.marker(scalar) } else { scalar.words[index] };
        }
        let object = self.real(value);
        let Some(part) = index.checked_sub(1).map(|part| class.parts()[part]) else { return object };
        if self.graph.bits(object).is_some() {
            return self.graph.zero(part.kind);
        }
        let (is_one, zeros) = (Question::Instance { class, is_exact: true, on_null: Some(false) }, self.graph.zeros());
        let base = self.add(Node::new(Op::Select(is_one.is(true)), Ty::Ref, &[object, zeros, object]));
        let access = Access { is_unchecked: true, ..field_access(part) };
        self.add(Node::new(Op::Load(access), Ty::of(part.kind), &[base]))
    }

    /// The node as a reference that any code can use.
    fn real(&mut self, value: NodeId) -> NodeId {
        let Some(scalar) = self.scalars.get(&value) else { return value };
        let (class, marker, mut words) = (scalar.class, self.marker(scalar), scalar.words.clone());
        if marker != words[0] {
            return marker;
        }
        words[1..].iter_mut().for_each(|part| *part = self.real(*part));
        let state = self.point.checkpoint.map(|state| self.describe(state));
        if state.is_none() {
            self.graph.refuse("a value needs its buffer where no state is known");
        }
        let buffer =
            self.add(Node { state, ..Node::new(Op::Buffer(class), Ty::Ref, &words).with_info(self.graph[value].info) });
        self.scalars.entry(value).and_modify(|scalar| scalar.buffers.push((self.block, buffer)));
        buffer
    }

    /// The test on the marker that gives the same answer as `test` on the value.
    fn test_on_marker(&mut self, test: Test, inputs: &[NodeId]) -> Option<(Test, Inputs)> {
        let scalar = self.scalars.get(inputs.first()?)?;
        let (class, marker) = (scalar.class, self.marker(scalar));
        let (if_null, if_present) = match test.question {
            Question::Equal => self.graph.bits(inputs[1]).map(|_| (true, false))?,
            _ if scalar.is_mixed => return None,
            Question::Instance { class: wanted, is_exact, on_null } => {
                let answer = if is_exact { class == wanted } else { class.is_subtype_of(wanted) };
                (on_null.unwrap_or(answer), answer)
            }
            Question::HasTrait(wanted) => (false, wanted == Trait::Value || class.has(wanted)),
            Question::Storable => (true, class.is_subtype_of(self.graph.known_class(inputs[1])?)),
            _ => return None,
        };
        Some(match if_null == if_present {
            true => (Question::Always.is(if_null == test.expects), Inputs::new()),
            false => (Question::Equal.is(if_null == test.expects), [marker, self.graph.null()][..].into()),
        })
    }

    /// The node that gives the same as `id`, where that needs no buffer.
    fn fold(&mut self, id: NodeId) -> Option<NodeId> {
        match (self.graph[id].op, &self.graph[id].inputs[..]) {
            (Op::Part(class, index), &[value]) => Some(self.word(value, class, index.into())),
            (Op::Load(access), &[base]) => {
                let &Scalar { class, is_mixed, ref words, .. } = self.scalars.get(&base)?;
                match access.place {
                    Place::Class if !is_mixed => Some(self.graph.class_constant(class)),
                    Place::Field(field) | Place::FixedField(field) if field.kind == access.kind => {
                        class.parts().iter().position(|&part| part == field).map(|position| words[1 + position]).filter(
                            |_| {
                                // A field of an abstract value class may be that of another subclass.
                                !is_mixed || field.class() == class
                            },
                        )
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }

    fn visit(&mut self, id: NodeId) {
        self.graph.work_for(id);
        let (op, state, inputs) = (self.graph[id].op, self.graph[id].state, self.graph[id].inputs.clone());
        if let Op::Value(class) = op {
            self.graph.make_virtual(id);
            self.scalars.insert(id, Scalar { class, words: inputs, is_mixed: false, buffers: Vec::new() });
            return;
        }
        if matches!(op, Op::Assume(_)) && inputs.iter().any(|input| self.scalars.contains_key(input)) {
            return self.graph.remove(id);
        }
        if let Some(same) = self.fold(id) {
            return self.graph.replace(id, same);
        }
        if let Some((test, first)) = op.test()
            && let Some((simpler, tested)) = self.test_on_marker(test, &inputs[first..])
        {
            self.graph.rewrite(id, op.with_test(simpler), &[&inputs[..first], &tested].concat());
        }
        if op.runs_again() {
            self.point = Point { checkpoint: state, fresh: SmallVec::new() };
        }
        for index in 0..self.graph[id].inputs.len() {
            self.set_real_input(id, index, self.graph[id].inputs[index]);
        }
        let state = state.map(|state| self.describe(state));
        self.graph.set_state(id, state);
        self.graph.place(self.block, id);
        if op.is_allocation() {
            self.point.fresh.push(id);
        } else if op.has_effect() && !(matches!(op, Op::Store(_)) && self.point.fresh.contains(&inputs[1])) {
            self.point.checkpoint = None;
        }
    }

    /// The state with a description of each value that it mentions.
    fn describe(&mut self, state: StateId) -> StateId {
        let is_scalar = |value: &NodeId| self.scalars.contains_key(value);
        let uses = self.graph.frames(Some(state)).flat_map(|frame| frame.uses());
        let mut pending = Vec::from_iter(uses.filter(is_scalar));
        if pending.is_empty() {
            return state;
        }
        let mut described = self.graph[state].clone();
        while let Some(id) = pending.pop() {
            if described.virtual_objects.iter().all(|object| object.id != id) {
                let scalar = &self.scalars[&id];
                let fields = Vec::from_iter(
                    scalar.class.parts().iter().map(|part| part.offset() as u16).zip(scalar.words[1..].iter().copied()),
                );
                pending.extend(fields.iter().map(|field| field.1).filter(is_scalar));
                let marker = Some(self.marker(scalar)).filter(|&marker| !matches!(self.graph[marker].op, Op::Odd(_)));
                described.virtual_objects.push(VirtualObject { id, class: scalar.class, length: 0, fields, marker });
            }
        }
        self.graph.add_state(described)
    }
}
