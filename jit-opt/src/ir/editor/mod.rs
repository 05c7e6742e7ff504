//! The one way to change a graph. It keeps the lists of uses, each node's block and origin, and the proofs.
//!
//! This file edits nodes, `blocks` edits blocks and edges, and `regions` copies them. An edit may leave nodes that can be
//! simplified and proofs that are out of date, so it marks the graph as *touched*. The pipeline then has the simplifier
//! go over it before the next pass.

mod blocks;
mod constants;
mod regions;
mod repair;
mod uses;

use std::cell::OnceCell;
use std::ops::Deref;
use std::rc::Rc;

pub use blocks::Arrival;
use derny_vm::code::optimized::Reason;
use derny_vm::code::values::Convention;
use derny_vm::model::classes::MethodRef;
use hashbrown::HashMap;
pub use regions::{RegionCopy, Substitution};
use uses::{User, Uses};

use super::cfg::Cfg;
use super::origins::Origins;
use super::{Assumption, BlockId, Graph, Inputs, Node, NodeId, Op, State, StateId, Ty, TypeInfo, Witnesses};

#[derive(Clone, Default)]
pub struct Editor {
    graph: Graph,
    uses: Uses,
    constants: HashMap<(Op, Ty), NodeId>,
    is_touched: bool,
    /// It is worked out when somebody asks, and kept until a block or an edge changes.
    cfg: OnceCell<Rc<Cfg>>,
}

impl Deref for Editor {
    type Target = Graph;

    #[inline]
    fn deref(&self) -> &Graph {
        &self.graph
    }
}

impl Editor {
    /// Whether anything has changed since the graph was last simplified.
    pub fn is_touched(&self) -> bool {
        self.is_touched
    }

    /// The order, dominators and loops as they are now.
    pub fn cfg(&self) -> Rc<Cfg> {
        Rc::clone(self.cfg.get_or_init(|| Rc::new(Cfg::of(self))))
    }

    pub fn mark_simplified(&mut self) {
        self.is_touched = false;
    }

    /// The nodes that are added from now on do the work of `node`, and listings show them at its bytecode.
    pub fn work_for(&mut self, node: NodeId) {
        self.graph.origins.follow(Some(node));
    }

    pub fn work_for_nothing(&mut self) {
        self.graph.origins.follow(None);
    }

    pub fn origins_mut(&mut self) -> &mut Origins {
        &mut self.graph.origins
    }

    /// A constant is never replaced, so it has no list.
    fn note_use(&mut self, node: NodeId, user: User) {
        if !self[node].op.is_constant() {
            self.uses.add(node, user);
        }
    }

    fn note_inputs(&mut self, id: NodeId) {
        (0..self[id].inputs.len()).for_each(|index| self.note_use(self[id].inputs[index], User::Node(id)));
    }

    /// The nodes in blocks that have `node`, which is no constant, as an input. One may come more than once.
    pub fn users(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        let mut cursor = self.uses.start(node);
        std::iter::from_fn(move || self.uses.next(&mut cursor)).filter_map(move |user| match user {
            User::Node(user) => (self.home(user).is_some() && self[user].inputs.contains(&node)).then_some(user),
            User::State(_) => None,
        })
    }

    fn push_node(&mut self, node: Node) -> NodeId {
        self.graph.nodes.push(node);
        self.graph.homes.push(None);
        self.graph.origins.add_node();
        self.uses.add_node();
        NodeId(self.nodes.len() as u32 - 1)
    }

    /// Adds a node that is in no block yet. It has no proof until the simplifier finds one.
    pub fn add_node(&mut self, node: Node) -> NodeId {
        let id = self.push_node(Node { proof: None, ..node });
        self.note_inputs(id);
        self.is_touched = true;
        id
    }

    pub fn add_state(&mut self, state: State) -> StateId {
        let id = StateId(self.states.len() as u32);
        state.nodes().for_each(|node| self.note_use(node, User::State(id)));
        self.graph.states.push(state);
        id
    }

    /// What a node's proof, and the proofs that name it, have said need no longer be true.
    fn changed(&mut self, id: NodeId) -> &mut Node {
        self.is_touched = true;
        self.pin_dependents(id);
        self.graph[id].proof = None;
        &mut self.graph[id]
    }

    /// The nodes whose proofs name `witness` stay where they are.
    fn pin_dependents(&mut self, witness: NodeId) {
        let op = self[witness].op;
        if op.test().is_some_and(|(_, first)| first == 0) || op.is_allocation() {
            let mut cursor = self.uses.start(witness);
            while let Some(user) = self.uses.next(&mut cursor) {
                if let User::Node(user) = user {
                    self.graph[user].proof.take_if(|proof| proof.contains(&witness));
                }
            }
        }
    }

    /// Has the node get its value another way.
    pub fn rewrite(&mut self, id: NodeId, op: Op, inputs: &[NodeId]) {
        if self[id].op != op || self[id].inputs[..] != *inputs {
            let node = self.changed(id);
            (node.op, node.inputs) = (op, Inputs::from_slice(inputs));
            self.note_inputs(id);
        }
    }

    /// Like [`Self::rewrite`], for all that a node has.
    pub fn redefine(&mut self, id: NodeId, node: Node) {
        *self.changed(id) = Node { proof: None, ..node };
        self.note_inputs(id);
    }

    pub fn set_op(&mut self, id: NodeId, op: Op) {
        if self[id].op != op {
            self.changed(id).op = op;
        }
    }

    pub fn set_input(&mut self, id: NodeId, index: usize, input: NodeId) {
        if self[id].inputs[index] != input {
            self.changed(id).inputs[index] = input;
            self.note_use(input, User::Node(id));
        }
    }

    pub fn push_input(&mut self, id: NodeId, input: NodeId) {
        self.changed(id).inputs.push(input);
        self.note_use(input, User::Node(id));
    }

    pub fn set_state(&mut self, id: NodeId, state: Option<StateId>) {
        self.is_touched |= std::mem::replace(&mut self.graph[id].state, state) != state;
    }

    /// Has a guard deoptimize another way, or makes a guard of an assumption. What it shows stays the same.
    pub fn set_deoptimization(&mut self, id: NodeId, reason: Reason, state: StateId) {
        let (test, _) = self[id].op.test().expect("the node is a guard or an assumption");
        self.graph[id].op = Op::Guard(test, reason);
        self.set_state(id, Some(state));
    }

    /// Has an access check its object for null, in place of `guard`.
    pub fn check_null_by_fault(&mut self, access: NodeId, guard: NodeId) {
        let Node { op: Op::Guard(_, reason), state, .. } = self[guard] else { unreachable!("the node is a guard") };
        (self.graph[access].checks_null, self.graph[access].state) = (Some(reason), state);
        self.remove(guard);
    }

    /// Adds to what holds wherever the value is used.
    pub fn refine(&mut self, id: NodeId, info: TypeInfo) {
        let refined = self[id].info.and(info);
        self.is_touched |= std::mem::replace(&mut self.graph[id].info, refined) != refined;
    }

    pub fn set_proof(&mut self, id: NodeId, proof: Option<Witnesses>) {
        if self[id].proof != proof {
            proof.iter().flatten().for_each(|&witness| self.uses.add(witness, User::Node(id)));
            self.graph[id].proof = proof;
        }
    }

    /// Has all that uses `old` use `new`, states included, and removes `old`.
    pub fn replace(&mut self, old: NodeId, new: NodeId) {
        let mut cursor = self.uses.start(old);
        while let Some(user) = self.uses.next(&mut cursor) {
            let mut is_named = false;
            let rename = |name: &mut NodeId| {
                if *name == old {
                    (*name, is_named) = (new, true);
                }
            };
            match user {
                User::Node(node) => self.graph[node].inputs.iter_mut().for_each(rename),
                User::State(state) => self.graph[state].nodes_mut().for_each(rename),
            }
            if is_named {
                self.note_use(new, user);
            }
            if let (User::Node(node), true) = (user, is_named) {
                self.graph[node].proof = None;
            }
        }
        self.remove(old);
    }

    /// Takes a node out of the graph, whether or not it is in a block now.
    pub fn remove(&mut self, id: NodeId) {
        self.unlink(id);
        self.changed(id);
    }

    /// Has a node stand, in states alone, for an object that is not allocated. It keeps its inputs and its type.
    pub fn make_virtual(&mut self, id: NodeId) {
        self.remove(id);
        (self.graph[id].op, self.graph[id].state) = (Op::Virtual, None);
    }

    pub fn add_phi(&mut self, block: BlockId, ty: Ty, inputs: &[NodeId]) -> NodeId {
        let phi = self.add_node(Node::new(Op::Phi, ty, inputs));
        self.place(block, phi);
        phi
    }

    /// A phi of a block that is no loop header, which knows what all its inputs have in common.
    pub fn add_merging_phi(&mut self, block: BlockId, inputs: &[NodeId]) -> NodeId {
        let phi = self.add_phi(block, self[inputs[0]].ty, inputs);
        let info = self.common_info(inputs.iter().map(|&input| (input, self[input].info)));
        self.refine(phi, info);
        phi
    }

    pub fn add_jump_table(&mut self, table: Vec<u32>) -> u32 {
        self.graph.jump_tables.push(table);
        self.jump_tables.len() as u32 - 1
    }

    pub fn assume(&mut self, assumption: Assumption) {
        if !self.assumptions.contains(&assumption) {
            self.graph.assumptions.push(assumption);
        }
    }

    pub fn note_failed_predicate(&mut self, method: MethodRef, header_bci: u16, reason: Reason) {
        self.graph.failed_predicates.push((method, header_bci, reason));
    }

    pub fn set_convention(&mut self, convention: Option<&'static Convention>) {
        self.graph.convention = convention;
    }

    pub fn use_vector_api(&mut self) {
        self.graph.uses_vector_api = true;
    }

    pub fn hold_sample_mask(&mut self) {
        self.graph.holds_sample_mask = true;
    }

    /// No node moves after this, so the proofs go.
    pub fn start_lowering(&mut self) {
        (self.graph.is_lowered, self.is_touched) = (true, true);
        self.graph.nodes.iter_mut().for_each(|node| node.proof = None);
    }

    pub fn refuse(&mut self, reason: &'static str) {
        self.graph.refusal.get_or_insert(reason);
    }
}
