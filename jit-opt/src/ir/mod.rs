//! The IR: SSA over an explicit control-flow graph, with nodes, blocks and states in tables and named by index.
//!
//! A [`Graph`] can only be read, and the [`Editor`] makes every change. [`verify`] lists the invariants. Lowering leaves
//! the IR in the same form, with operations closer to the machine.
//!
//! This folder uses nothing else of the crate. It reads the VM's classes, and needs no thread, heap or bytecode.

pub mod arithmetic;
pub mod cfg;
mod class_words;
mod editor;
mod normal_form;
mod op;
mod origins;
#[cfg(test)]
pub mod parse;
mod print;
mod properties;
mod ranges;
mod states;
mod type_info;
pub mod verify;

use std::ops::{Index, IndexMut};
use std::sync::Arc;

pub use class_words::ClassWord;
use derny_vm::code::optimized::Reason;
use derny_vm::code::values::Convention;
use derny_vm::model::classes::{ClassRef, MethodRef};
use derny_vm::model::handles::Global;
pub use editor::{Arrival, Editor, RegionCopy, Substitution};
use hashbrown::HashMap;
pub use op::{Access, Atomic, Binary, Lanes, Op, Place, Question, Shape, Species, Test, Ty, Unary, integer_like};
pub use properties::{FAULTING_RANGE, Motion, Writes};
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

/// The guards, branches, allocations and assumptions that have established a fact.
pub type Witnesses = SmallVec<[NodeId; 4]>;

/// A table that lives in the arena of one pass.
pub type Table<'a, K, V> = HashMap<K, V, hashbrown::DefaultHashBuilder, &'a bumpalo::Bump>;

#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    pub ty: Ty,
    pub inputs: Inputs,
    pub state: Option<StateId>,
    /// For an operation that can do harm, such as a load: it is safe wherever these have passed. Without a proof, it is
    /// known to be safe only where it stands.
    pub proof: Option<Witnesses>,
    /// What holds wherever the value is used.
    pub info: TypeInfo,
    /// After lowering: this access also checks its object for null, by faulting, and deoptimizes for this reason.
    pub checks_null: Option<Reason>,
}

impl Node {
    pub fn new(op: Op, ty: Ty, inputs: &[NodeId]) -> Self {
        Self {
            op,
            ty,
            inputs: Inputs::from_slice(inputs),
            state: None,
            proof: None,
            info: TypeInfo::default(),
            checks_null: None,
        }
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

/// What passes may know of a constant object.
#[derive(Clone, Copy, Debug)]
pub struct ObjectConstant {
    pub class: ClassRef,
    /// The class that a `java.lang.Class` stands for.
    pub mirrored: Option<ClassRef>,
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
    OpenScopes,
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
    /// The objects themselves, where the graph comes from a running VM.
    pub handles: Vec<Arc<Global>>,
    /// The loads that were done while compiling, by object and offset.
    pub folded_reads: HashMap<(u16, i32), NodeId>,
    /// For each index of a switch, the position of its target among the block's successors.
    pub jump_tables: Vec<Vec<u32>>,
    pub assumptions: Vec<Assumption>,
    /// The loops, by method and header, before which a guard has failed for this reason.
    pub failed_predicates: Vec<(MethodRef, u16, Reason)>,
    /// How the compiled method is called, if it has values.
    pub convention: Option<&'static Convention>,
    /// Whether the code keeps the thread's sampling mask in a register.
    pub holds_sample_mask: bool,
    /// Whether it uses the Vector API, and so has vectors outside the vectorizer's loops.
    pub uses_vector_api: bool,
    /// The operations have their machine forms, which are simplified no further.
    pub is_lowered: bool,
    /// Why a pass has given up.
    pub refusal: Option<&'static str>,
    pub origins: origins::Origins,
    homes: Vec<Option<BlockId>>,
}

impl Graph {
    /// The node's block. Constants, virtual objects and nodes that were removed have none.
    pub fn home(&self, node: NodeId) -> Option<BlockId> {
        self.homes[node.index()]
    }

    pub fn block_ids(&self) -> impl DoubleEndedIterator<Item = BlockId> + use<> {
        (0..self.blocks.len() as u32).map(BlockId)
    }

    /// The block's phis, and then its other nodes.
    pub fn nodes_of(&self, block: BlockId) -> impl Iterator<Item = NodeId> + Clone {
        self[block].phis.iter().chain(&self[block].nodes).copied()
    }

    /// The nodes of all blocks.
    pub fn placed_nodes(&self) -> impl Iterator<Item = NodeId> {
        self.block_ids().flat_map(|block| self.nodes_of(block))
    }

    pub fn predecessor_position(&self, from: BlockId, to: BlockId) -> usize {
        self[to].predecessors.iter().position(|&predecessor| predecessor == from).expect("the edge exists")
    }

    pub fn terminator(&self, block: BlockId) -> NodeId {
        *self[block].nodes.last().expect("a block ends in a terminator")
    }

    /// The bits of a constant number, or zero for null.
    pub fn bits(&self, node: NodeId) -> Option<i64> {
        if let Op::Constant(bits) = self[node].op { Some(bits) } else { None }
    }

    /// The left input and the constant right input of a node that does `operation`.
    pub fn with_constant(&self, node: NodeId, operation: Binary) -> Option<(NodeId, i64)> {
        (self[node].op == Op::Binary(operation)).then_some(())?;
        Some((self[node].inputs[0], self.bits(self[node].inputs[1])?))
    }

    /// What a node loads from, if it loads from `place`.
    pub fn loaded_from(&self, node: NodeId, place: Place) -> Option<NodeId> {
        matches!(self[node].op, Op::Load(access) if access.place == place).then(|| self[node].inputs[0])
    }

    pub fn float_value(&self, node: NodeId) -> Option<f64> {
        Some(arithmetic::float(self[node].ty, self.bits(node)?))
    }

    pub fn object(&self, node: NodeId) -> Option<ObjectConstant> {
        if let Op::Object(index) = self[node].op { Some(self.objects[index as usize]) } else { None }
    }

    /// The class that a constant `java.lang.Class` stands for.
    pub fn mirrored(&self, node: NodeId) -> Option<ClassRef> {
        self.object(node)?.mirrored
    }

    pub fn known_class(&self, node: NodeId) -> Option<ClassRef> {
        if let Op::Class(class) = self[node].op { Some(class) } else { None }
    }

    /// A constant as the machine sees it, unless it is an object that moves.
    pub fn absolute(&self, node: NodeId) -> Option<i64> {
        match self[node].op {
            Op::Odd(address) => Some(address.into()),
            Op::Class(class) => Some(class.address().into()),
            Op::Method(method) => Some(method.address().into()),
            _ => self.bits(node).or_else(|| self.object(node)?.pinned_at.map(i64::from)),
        }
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
        for node in blocks.iter().flat_map(|&block| self.nodes_of(block)) {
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
