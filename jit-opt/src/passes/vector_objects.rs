//! Keeps the objects of the Vector API as vectors, through phis and states, and allocates one only where it is needed.
//!
//! These objects are value-based: no program may rely on their identity. So each use may get an object of its own, and
//! so may deoptimization.

use derny_classfile::Kind;
use derny_vm::code::optimized::Reason;
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::loops::{LoopView, for_each_loop};
use crate::ir::{
    Access, Binary, BlockId, Editor, Graph, Inputs, Lanes, Node, NodeId, Op, Question, Species, StateId, Ty, TypeInfo,
    VirtualObject,
};
use crate::simplify::field_access;

/// The packed vectors, and the phis that they flow into.
type Objects = HashMap<NodeId, Species>;

fn species_of(graph: &Graph, node: NodeId) -> Option<Species> {
    if let Op::Packed(species) = graph[node].op { Some(species) } else { None }
}

/// A loop that goes round with one species is taken to start with it too.
fn guess_at_entries(graph: &mut Editor, view: &LoopView) {
    let Some(state) = view.entry_state(graph, Reason::LoopPredicate) else { return };
    for phi in graph[view.found.header()].phis.clone() {
        let (&entering, again) = graph[phi].inputs.split_first().expect("a loop is entered");
        let Some(species) = again.iter().find_map(|&input| species_of(graph, input)) else { continue };
        let known = TypeInfo::exactly(species.class);
        let keeps_it = again.iter().all(|&input| input == phi || graph[input].info == known);
        if keeps_it && graph[phi].info != known && graph.bits(entering).is_none() {
            let test = Question::Instance { class: species.class, is_exact: true, on_null: Some(false) }.is(true);
            graph.work_for(phi);
            let guard = Node::new(Op::Guard(test, Reason::LoopPredicate), Ty::Void, &[entering]).with_state(state);
            let guard = graph.add_node(guard);
            view.hoist(graph, guard);
            graph.refine(phi, known);
        }
    }
}

fn find_objects(graph: &Editor) -> Objects {
    let mut objects: Objects = graph.placed_nodes().filter_map(|node| Some((node, species_of(graph, node)?))).collect();
    let mut pending = Vec::from_iter(objects.keys().copied());
    while let Some(node) = pending.pop() {
        let species = objects[&node];
        // An allocation for the phi needs a state after it.
        let is_fit = |&phi: &NodeId| {
            graph[phi].op == Op::Phi
                && graph[phi].info == TypeInfo::exactly(species.class)
                && graph[phi].inputs.iter().all(|&input| graph.bits(input).is_none())
                && graph.home(phi).is_some_and(|block| graph[graph[block].nodes[0]].op.runs_again())
        };
        pending.extend(graph.users(node).filter(is_fit).filter(|&phi| objects.try_insert(phi, species).is_ok()));
    }
    objects
}

struct Unpacker<'a> {
    graph: &'a mut Editor,
    objects: Objects,
    /// For a phi of objects, that of their vectors.
    twins: HashMap<NodeId, NodeId>,
    /// What stands for an object's array in states.
    arrays: HashMap<NodeId, NodeId>,
    /// The real objects, by what they stand for and by the node that they follow.
    allocated: HashMap<(NodeId, NodeId), NodeId>,
}

impl Unpacker<'_> {
    fn vector_of(&self, object: NodeId) -> NodeId {
        self.twins.get(&object).copied().unwrap_or(self.graph[object].inputs[0])
    }

    fn add_twins(&mut self) {
        let is_phi_of_objects = |node: &NodeId| self.graph[*node].op == Op::Phi && self.objects.contains_key(node);
        let phis = Vec::from_iter(self.graph.placed_nodes().filter(is_phi_of_objects));
        let home = |graph: &Graph, phi| graph.home(phi).expect("the phi is in a block");
        for &phi in &phis {
            self.graph.work_for(phi);
            self.twins.insert(phi, self.graph.add_phi(home(self.graph, phi), Ty::Vector, &[]));
        }
        for phi in phis {
            self.graph.work_for(phi);
            let ways =
                self.graph[phi].inputs.clone().into_iter().zip(self.graph[home(self.graph, phi)].predecessors.clone());
            let vector = |(input, from): (NodeId, BlockId)| {
                if self.objects.contains_key(&input) {
                    return self.vector_of(input);
                }
                let vector = self.graph.add_node(Node::new(Op::Unpacked(self.objects[&phi]), Ty::Vector, &[input]));
                self.graph.insert_before_terminator(from, vector);
                vector
            };
            let inputs: Inputs = ways.map(vector).collect();
            self.graph.rewrite(self.twins[&phi], Op::Phi, &inputs);
        }
    }

    /// The last place before `user` at which an allocation has a state: a block, and a position in it. A definition is
    /// such a place, or its block starts with one.
    fn place_before(&self, user: NodeId) -> (BlockId, usize) {
        let graph = &*self.graph;
        let mut block = graph.home(user).expect("the user is in a block");
        let mut before = &graph[block].nodes[..graph[block].nodes.iter().take_while(|&&node| node != user).count()];
        loop {
            if let Some(position) = before.iter().rposition(|&node| graph[node].op.runs_again()) {
                return (block, position);
            }
            block = graph.cfg().immediate_dominator(block);
            before = &graph[block].nodes;
        }
    }

    fn allocate_before(&mut self, user: NodeId, object: NodeId) -> NodeId {
        let (block, mut position) = self.place_before(user);
        let anchor = self.graph[block].nodes[position];
        if let Some(&known) = self.allocated.get(&(object, anchor)) {
            return known;
        }
        let (species, vector, state) = (self.objects[&object], self.vector_of(object), self.graph[anchor].state);
        let (graph, Species { class, shape, .. }, array_class) = (&mut *self.graph, species, species.array_class());
        graph.work_for(user);
        let mut add = |graph: &mut Editor, node: Node| {
            position += 1;
            let node = graph.add_node(node);
            graph.insert(block, position, node);
            node
        };
        let new = |op, inputs: &[NodeId], class| {
            Node { state, ..Node::new(op, Ty::Ref, inputs) }.with_info(TypeInfo::exactly(class))
        };
        let inputs = [graph.int(shape.lanes.into()), graph.class_constant(array_class)];
        let array = add(graph, new(Op::NewArray(array_class.element_kind()), &inputs, array_class));
        let elements = Access { is_unchecked: true, ..Access::element(array_class.element_kind()) };
        if species.is_mask {
            // Eight booleans at a time, for which an array's padding has room.
            let bits = add(graph, Node::new(Op::Vector(Lanes::Signs, shape), Ty::Long, &[vector]));
            for first in (0..shape.lanes).step_by(8) {
                let (count, ones) = (graph.int(first.into()), graph.long(0x0101_0101_0101_0101));
                let rest = add(graph, Node::new(Op::Binary(Binary::Ushr), Ty::Long, &[bits, count]));
                let booleans = add(graph, Node::new(Op::Binary(Binary::Expand), Ty::Long, &[rest, ones]));
                let access = Access { kind: Kind::Long, offset: elements.offset + i32::from(first), ..elements };
                add(graph, Node::new(Op::Store(access), Ty::Void, &[booleans, array]));
            }
        } else {
            add(graph, Node::new(Op::Vector(Lanes::Store(elements), shape), Ty::Void, &[vector, array]));
        }
        let real = add(graph, new(Op::New(class), &[], class));
        add(graph, Node::new(Op::Store(field_access(species.payload())), Ty::Void, &[array, real]));
        self.allocated.insert((object, anchor), real);
        real
    }

    fn serve(&mut self, user: NodeId) {
        for (index, object) in self.graph[user].inputs.clone().into_iter().enumerate() {
            let real = match self.graph[user].op {
                _ if !self.objects.contains_key(&object) => continue,
                Op::Unpacked(_) => return self.graph.replace(user, self.vector_of(object)),
                Op::Assume(_) | Op::KeepAlive | Op::TallyClass(_) => return self.graph.remove(user),
                Op::Lock => return self.graph.refuse("it locks a vector"),
                Op::Phi => {
                    let block = self.graph.home(user).expect("the phi is in a block");
                    self.allocate_before(self.graph.terminator(self.graph[block].predecessors[index]), object)
                }
                _ => self.allocate_before(user, object),
            };
            self.graph.set_input(user, index, real);
        }
    }

    /// The state with a description of each object that it mentions.
    fn describe(&mut self, state: StateId) -> StateId {
        let uses = self.graph.frames(Some(state)).flat_map(|frame| frame.uses());
        let mut mentioned: SmallVec<[NodeId; 8]> = uses.filter(|value| self.objects.contains_key(value)).collect();
        if mentioned.is_empty() {
            return state;
        }
        mentioned.sort_unstable();
        mentioned.dedup();
        let mut copy = self.graph[state].clone();
        for id in mentioned {
            let (species, vector) = (self.objects[&id], self.vector_of(id));
            let array =
                *self.arrays.entry(id).or_insert_with(|| self.graph.add_node(Node::new(Op::Virtual, Ty::Ref, &[])));
            let object =
                |id, class, length, field| VirtualObject { id, class, length, fields: vec![field], marker: None };
            copy.virtual_objects.extend([
                object(id, species.class, 0, (species.payload().offset() as u16, array)),
                object(
                    array,
                    species.array_class(),
                    species.shape.lanes.into(),
                    (species.shape.kind.size() as u16, vector),
                ),
            ]);
        }
        self.graph.add_state(copy)
    }
}

pub fn run(graph: &mut Editor) {
    if !graph.uses_vector_api {
        return;
    }
    for_each_loop(graph, guess_at_entries);
    let (objects, (twins, arrays, allocated)) = (find_objects(graph), Default::default());
    let mut unpacker = Unpacker { graph, objects, twins, arrays, allocated };
    unpacker.add_twins();
    let users = unpacker.graph.placed_nodes().filter(|node| !unpacker.objects.contains_key(node));
    Vec::from_iter(users).into_iter().for_each(|user| unpacker.serve(user));
    let mut described = HashMap::new();
    for node in Vec::from_iter(unpacker.graph.placed_nodes()) {
        let state =
            unpacker.graph[node].state.map(|state| *described.entry(state).or_insert_with(|| unpacker.describe(state)));
        unpacker.graph.set_state(node, state);
    }
    unpacker.objects.keys().for_each(|&node| unpacker.graph.make_virtual(node));
}
