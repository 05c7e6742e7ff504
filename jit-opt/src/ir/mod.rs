//! The IR: SSA over an explicit control-flow graph, with nodes, blocks and states in tables and named by index.
//!
//! [`verify`] lists its invariants. Lowering leaves it in the same form, with operations closer to the machine.
//! This folder uses nothing else of the crate.

pub mod cfg;
mod op;
mod origins;
mod print;
mod ranges;
mod states;
mod type_info;
pub mod verify;

use std::ops::{Index, IndexMut};

use derny_classfile::Kind;
use derny_vm::classes::{ClassRef, MethodRef};
use derny_vm::threads::Handle;
use derny_vm::tiering::Reason;
use hashbrown::HashMap;
pub use op::{Access, Atomic, Binary, Lanes, Op, Place, Question, Test, Ty, Unary, Writes};
pub use ranges::{full_range, kind_range};
use smallvec::SmallVec;
pub use states::{HeldLock, State, VirtualObject};
pub use type_info::TypeInfo;

macro_rules! index_type {
    ($name:ident, $prefix:literal, $table:ident, $element:ty) => {
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                write!(f, concat!($prefix, "{}"), self.0)
            }
        }

        impl Index<$name> for Graph {
            type Output = $element;

            #[inline]
            fn index(&self, id: $name) -> &$element {
                &self.$table[id.index()]
            }
        }

        impl IndexMut<$name> for Graph {
            #[inline]
            fn index_mut(&mut self, id: $name) -> &mut $element {
                &mut self.$table[id.index()]
            }
        }
    };
}

index_type!(NodeId, "v", nodes, Node);
index_type!(BlockId, "B", blocks, Block);
index_type!(StateId, "s", states, State);

pub const ENTRY: BlockId = BlockId(0);

pub type Inputs = SmallVec<[NodeId; 4]>;

#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    pub ty: Ty,
    pub inputs: Inputs,
    pub state: Option<StateId>,
    /// What holds wherever the value is used.
    pub info: TypeInfo,
    /// After lowering: this access also checks its object for null, by faulting, and deoptimizes for this reason.
    pub checks_null: Option<Reason>,
}

impl Node {
    pub fn new(op: Op, ty: Ty, inputs: &[NodeId]) -> Self {
        Self { op, ty, inputs: inputs.into(), state: None, info: TypeInfo::default(), checks_null: None }
    }

    pub fn with_state(self, state: StateId) -> Self {
        Self { state: Some(state), ..self }
    }

    pub fn with_info(self, info: TypeInfo) -> Self {
        Self { info, ..self }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub phis: Vec<NodeId>,
    /// The last is the terminator.
    pub nodes: Vec<NodeId>,
    /// A loop header's first predecessor enters the loop, and the others are back edges.
    pub predecessors: SmallVec<[BlockId; 2]>,
    pub successors: SmallVec<[BlockId; 2]>,
    /// The expected executions for each entry into the compiled code.
    pub frequency: f32,
}

#[derive(Clone, Copy, Debug)]
pub struct ObjectConstant {
    pub handle: Handle,
    pub class: ClassRef,
    /// The address of an object that never moves.
    pub pinned_at: Option<u32>,
    /// For this many dimensions, the array's elements never change once they are set.
    pub stable_dimensions: u8,
}

/// Something that the code takes for granted, without a guard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assumption {
    NoSubtypes(ClassRef),
    NoFinalizers(ClassRef),
    NotOverridden(MethodRef),
    CounterLayout(u32),
    NoValues,
    DormantProbes,
    /// Indices into the graph's objects.
    CallSiteTarget {
        site: u16,
        target: u16,
    },
}

#[derive(Clone, Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub blocks: Vec<Block>,
    pub states: Vec<State>,
    pub objects: Vec<ObjectConstant>,
    /// For each index of a switch, the position of its target among the block's successors.
    pub jump_tables: Vec<Vec<u32>>,
    pub assumptions: Vec<Assumption>,
    /// How the compiled method is called, if it has values.
    pub convention: Option<&'static derny_vm::values::Convention>,
    /// Whether the code keeps the thread's sampling mask in a register.
    pub holds_sample_mask: bool,
    /// Why a pass has given up.
    pub refusal: Option<&'static str>,
    pub origins: origins::Origins,
    constants: HashMap<(Op, Ty), NodeId>,
    /// What each node has been replaced by; itself, if by nothing.
    replacements: Vec<NodeId>,
}

impl Graph {
    /// Adds a node that is in no block yet.
    pub fn add_node(&mut self, node: Node) -> NodeId {
        let id = NodeId(self.nodes.len() as u32);
        self.nodes.push(node);
        self.replacements.push(id);
        self.origins.add_node();
        id
    }

    pub fn add_block(&mut self, frequency: f32) -> BlockId {
        self.blocks.push(Block { frequency, ..Block::default() });
        BlockId(self.blocks.len() as u32 - 1)
    }

    pub fn add_state(&mut self, state: State) -> StateId {
        self.states.push(state);
        StateId(self.states.len() as u32 - 1)
    }

    pub fn append(&mut self, block: BlockId, node: Node) -> NodeId {
        let id = self.add_node(node);
        self[block].nodes.push(id);
        id
    }

    pub fn insert_before_terminator(&mut self, block: BlockId, node: NodeId) {
        let nodes = &mut self[block].nodes;
        nodes.insert(nodes.len() - 1, node);
    }

    pub fn add_phi(&mut self, block: BlockId, ty: Ty, inputs: &[NodeId]) -> NodeId {
        let phi = self.add_node(Node::new(Op::Phi, ty, inputs));
        self[block].phis.push(phi);
        phi
    }

    /// A phi of a block that is no loop header, which knows what all its inputs have in common.
    pub fn add_merging_phi(&mut self, block: BlockId, inputs: &[NodeId]) -> NodeId {
        let phi = self.add_phi(block, self[inputs[0]].ty, inputs);
        self.infer_phi(phi);
        phi
    }

    pub fn infer_phi(&mut self, phi: NodeId) {
        if self[phi].ty == Ty::Ref {
            let objects = self[phi].inputs.iter().filter(|&&input| self.bits(input).is_none());
            let common = objects.clone().map(|&input| self[input].info).reduce(TypeInfo::or).unwrap_or_default();
            self[phi].info =
                TypeInfo { is_non_null: common.is_non_null && objects.count() == self[phi].inputs.len(), ..common };
        }
    }

    pub fn add_edge(&mut self, from: BlockId, to: BlockId) {
        self[from].successors.push(to);
        self[to].predecessors.push(from);
    }

    pub fn end_with_goto(&mut self, from: BlockId, to: BlockId) {
        self.append(from, Node::new(Op::Goto, Ty::Void, &[]));
        self.add_edge(from, to);
    }

    /// Removes the edge, and its inputs to the target's phis.
    pub fn remove_edge(&mut self, from: BlockId, to: BlockId) {
        self[from].successors.retain(|successor| *successor != to);
        let position = self.predecessor_position(from, to);
        self[to].predecessors.remove(position);
        for index in 0..self[to].phis.len() {
            let phi = self[to].phis[index];
            self[phi].inputs.remove(position);
        }
    }

    pub fn predecessor_position(&self, from: BlockId, to: BlockId) -> usize {
        self[to].predecessors.iter().position(|&predecessor| predecessor == from).expect("the edge exists")
    }

    pub fn terminator(&self, block: BlockId) -> NodeId {
        *self[block].nodes.last().expect("a block ends in a terminator")
    }

    /// The one node for a constant.
    fn unique(&mut self, node: Node) -> NodeId {
        let key = (node.op, node.ty);
        self.constants.get(&key).copied().unwrap_or_else(|| {
            let id = self.add_node(node);
            self.constants.insert(key, id);
            id
        })
    }

    /// For a type of 32 bits, only the low half of `bits` counts.
    pub fn constant(&mut self, ty: Ty, bits: i64) -> NodeId {
        self.unique(Node::new(Op::Constant(if ty.is_wide() { bits } else { (bits as i32).into() }), ty, &[]))
    }

    pub fn int(&mut self, value: i32) -> NodeId {
        self.constant(Ty::Int, value.into())
    }

    pub fn long(&mut self, value: i64) -> NodeId {
        self.constant(Ty::Long, value)
    }

    pub fn null(&mut self) -> NodeId {
        self.constant(Ty::Ref, 0)
    }

    pub fn zero(&mut self, kind: Kind) -> NodeId {
        self.constant(Ty::of(kind), 0)
    }

    pub fn class_constant(&mut self, class: ClassRef) -> NodeId {
        let node = self.int(class.address() as i32);
        // An int that is used as a class can then be read back as one.
        self[node].info.class = Some(class);
        node
    }

    pub fn object_node(&mut self, index: u16) -> NodeId {
        let info = TypeInfo::exactly(self.objects[index as usize].class);
        self.unique(Node::new(Op::Object(index), Ty::Ref, &[]).with_info(info))
    }

    /// The marker of a value of `class` that has no buffer.
    pub fn unbuffered(&mut self, class: ClassRef) -> NodeId {
        self.unique(Node::new(Op::Odd(class.address() + 1), Ty::Ref, &[]).with_info(TypeInfo::NON_NULL))
    }

    /// What stands in for null where parts are loaded: all of them are zero there.
    pub fn zeros(&mut self) -> NodeId {
        self.unique(Node::new(Op::Odd(derny_vm::memory::ZEROS as u32 + 1), Ty::Ref, &[]).with_info(TypeInfo::NON_NULL))
    }

    pub fn bits(&self, node: NodeId) -> Option<i64> {
        if let Op::Constant(bits) = self[node].op { Some(bits) } else { None }
    }

    /// The left input and the constant right input of a node that does `operation`.
    pub fn with_constant(&self, node: NodeId, operation: Binary) -> Option<(NodeId, i64)> {
        (self[node].op == Op::Binary(operation)).then_some(())?;
        Some((self[node].inputs[0], self.bits(self[node].inputs[1])?))
    }

    pub fn float_value(&self, node: NodeId) -> Option<f64> {
        let bits = self.bits(node)?;
        Some(if self[node].ty == Ty::Float { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits as u64) })
    }

    pub fn float_constant(&mut self, ty: Ty, value: f64) -> NodeId {
        self.constant(ty, if ty == Ty::Float { (value as f32).to_bits().into() } else { value.to_bits() as i64 })
    }

    pub fn object(&self, node: NodeId) -> Option<ObjectConstant> {
        if let Op::Object(index) = self[node].op { Some(self.objects[index as usize]) } else { None }
    }

    /// A constant's bits, or the address of an object that never moves.
    pub fn absolute(&self, node: NodeId) -> Option<i64> {
        match self[node].op {
            Op::Odd(address) => Some(address.into()),
            _ => self.bits(node).or_else(|| self.object(node)?.pinned_at.map(i64::from)),
        }
    }

    /// The class that a node made by [`Self::class_constant`] holds.
    pub fn known_class(&self, node: NodeId) -> Option<ClassRef> {
        self[node].info.class.filter(|_| self[node].ty == Ty::Int)
    }

    pub fn assume(&mut self, assumption: Assumption) {
        if !self.assumptions.contains(&assumption) {
            self.assumptions.push(assumption);
        }
    }

    /// Has all uses of `old` mean `new`. They are rewritten by [`Self::apply_replacements`].
    pub fn replace(&mut self, old: NodeId, new: NodeId) {
        self.replacements[old.index()] = new;
    }

    #[inline]
    pub fn resolve(&self, node: NodeId) -> NodeId {
        resolve(&self.replacements, node)
    }

    pub fn resolve_inputs(&mut self, node: NodeId) {
        self.nodes[node.index()].inputs.iter_mut().for_each(|input| *input = resolve(&self.replacements, *input));
    }

    /// Rewrites all uses, and takes replaced nodes out of their blocks.
    pub fn apply_replacements(&mut self) {
        let replacements = &self.replacements;
        for block in &mut self.blocks {
            for list in [&mut block.phis, &mut block.nodes] {
                list.retain(|node| replacements[node.index()] == *node);
                for node in list {
                    self.nodes[node.index()].inputs.iter_mut().for_each(|input| *input = resolve(replacements, *input));
                }
            }
        }
        self.states.iter_mut().flat_map(State::nodes_mut).for_each(|value| *value = resolve(replacements, *value));
    }

    /// A state and those of its callers, innermost first.
    pub fn frames(&self, state: Option<StateId>) -> impl Iterator<Item = &State> {
        std::iter::successors(state.map(|state| &self[state]), |state| state.caller.map(|caller| &self[caller]))
    }

    /// The nodes that a node's state uses.
    pub fn state_uses(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        self.frames(self[node].state).flat_map(State::uses)
    }

    /// How often each node is an input; a use by a state counts as two.
    pub fn use_counts(&self, blocks: &[BlockId]) -> Vec<u32> {
        let (mut counts, mut seen) = (vec![0; self.nodes.len()], vec![false; self.states.len()]);
        for &node in blocks.iter().flat_map(|&block| self[block].phis.iter().chain(&self[block].nodes)) {
            self[node].inputs.iter().for_each(|input| counts[input.index()] += 1);
            let mut next = self[node].state;
            while let Some(state) = next.filter(|state| !std::mem::replace(&mut seen[state.index()], true)) {
                self[state].uses().for_each(|value| counts[value.index()] += 2);
                next = self[state].caller;
            }
        }
        counts
    }
}

#[inline]
fn resolve(replacements: &[NodeId], mut node: NodeId) -> NodeId {
    while replacements[node.index()] != node {
        node = replacements[node.index()];
    }
    node
}
