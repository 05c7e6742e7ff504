//! Simplifies nodes as they are added to a block: constant folding, value numbering, removal of tests whose outcome is
//! known, and forwarding of loads.
//!
//! The builder adds every node through this. After the builder, and after each pass that has changed something, a `sweep`
//! adds them all once more and proves where each is safe. Both visit a block after those that lead to it, so what has
//! been learned in a block's dominators holds in it.
//!
//! Of this crate it uses only `ir`.

mod algebra;
mod conditions;
mod constants;
pub mod dead_code;
mod division;
mod facts;
mod memory;
mod phis;
mod proofs;
#[cfg(test)]
mod rule_tests;
mod sweep;

use std::cell::RefCell;

use bumpalo::Bump;
pub use conditions::Condition;
use derny_vm::code::optimized::Reason;
use derny_vm::runtime::tiering::CompilerThread;
use facts::Facts;
use memory::Memory;
pub use memory::field_access;
pub use proofs::check_proofs;
use smallvec::SmallVec;
pub use sweep::simplify_again;

use crate::ir::{
    Binary, BlockId, Editor, Inputs, Motion, Node, NodeId, Op, Question, StateId, Table, Test, Ty, TypeInfo, Unary,
    Witnesses, Writes,
};

struct Visit<'a> {
    dominator: Option<BlockId>,
    depth: usize,
    memory: Memory<'a>,
}

pub struct Simplifier<'a> {
    pub graph: &'a mut Editor,
    arena: &'a Bump,
    /// The compiler's own thread, which is stopped except while it reads the heap. Without one, no load is folded.
    thread: Option<&'a mut CompilerThread>,
    /// Whether a node gives way to an earlier one with the same value.
    reuses: bool,
    /// Whether nodes get their proofs. The builder leaves that to the first sweep.
    proves: bool,
    block: BlockId,
    visits: Vec<Option<Visit<'a>>>,
    /// The current block's dominators by depth, itself included.
    chain: Vec<BlockId>,
    numbered: Table<'a, (Op, Ty, Inputs), (BlockId, NodeId)>,
    answers: Facts<'a, facts::Asked, bool>,
    types: Facts<'a, NodeId, TypeInfo>,
    /// While something is being proved: the witnesses of the facts that were looked at.
    relied_on: RefCell<Option<Witnesses>>,
    memory: Memory<'a>,
    /// A guard in the current block always fails, so nothing after it runs.
    pub is_dead: bool,
}

impl<'a> Simplifier<'a> {
    pub fn new(graph: &'a mut Editor, arena: &'a Bump, thread: Option<&'a mut CompilerThread>) -> Self {
        // A table that grows leaves its old room behind in the arena.
        let room = 32 + graph.nodes.len() / 6;
        Self {
            graph,
            arena,
            thread,
            reuses: true,
            proves: false,
            block: crate::ir::ENTRY,
            visits: Vec::new(),
            chain: Vec::new(),
            numbered: Table::with_capacity_in(room, arena),
            answers: Table::with_capacity_in(room, arena),
            types: Table::with_capacity_in(room, arena),
            relied_on: RefCell::default(),
            memory: Memory::new_in(arena),
            is_dead: false,
        }
    }

    pub fn block(&self) -> BlockId {
        self.block
    }

    pub fn has_visited(&self, block: BlockId) -> bool {
        self.visits.get(block.index()).is_some_and(Option::is_some)
    }

    fn visit(&self, block: BlockId) -> &Visit<'a> {
        self.visits[block.index()].as_ref().expect("the block has been entered")
    }

    fn common_dominator(&self, mut first: BlockId, mut second: BlockId) -> BlockId {
        while first != second {
            let deeper = if self.visit(first).depth > self.visit(second).depth { &mut first } else { &mut second };
            *deeper = self.visit(*deeper).dominator.expect("the entry dominates both");
        }
        first
    }

    /// Whether what was learned in `block` holds here.
    fn holds_here(&self, block: BlockId) -> bool {
        self.chain.get(self.visit(block).depth) == Some(&block)
    }

    /// Makes `block` current, for the first time or again. At a loop header, call [`Self::forget`] next.
    pub fn enter(&mut self, block: BlockId) {
        self.visits.resize_with(self.graph.blocks.len(), || None);
        let memory = self.take_memory();
        if let Some(left) = &mut self.visits[self.block.index()] {
            left.memory = memory;
        }
        (self.block, self.is_dead) = (block, false);
        let is_new = !self.has_visited(block);
        let earlier: SmallVec<[BlockId; 4]> =
            self.graph[block].predecessors.iter().copied().filter(|&from| self.has_visited(from)).collect();
        if is_new {
            let dominator = earlier.iter().copied().reduce(|first, second| self.common_dominator(first, second));
            let depth = dominator.map_or(0, |dominator| self.visit(dominator).depth + 1);
            self.visits[block.index()] = Some(Visit { dominator, depth, memory: Memory::new_in(self.arena) });
        }
        self.chain.resize(self.visit(block).depth + 1, BlockId(u32::MAX));
        let mut next = Some(block);
        while let Some(dominator) = next.filter(|&dominator| !self.holds_here(dominator)) {
            let Visit { depth, dominator: above, .. } = *self.visit(dominator);
            (self.chain[depth], next) = (dominator, above);
        }
        if !is_new {
            self.memory = self.visit(block).memory.clone();
            return;
        }
        self.memory = self.merge_memory(&earlier);
        if let [from] = self.graph[block].predecessors[..] {
            self.learn_from_branch(self.graph.terminator(from), self.graph[from].successors[0] == block);
        }
    }

    /// Adds a node that is not a terminator, and gives the node that stands for its value.
    pub fn add(&mut self, node: Node) -> NodeId {
        let id = self.graph.add_node(node);
        self.place(id)
    }

    /// Like [`Self::add`], for a node that exists and is in no block. A test that is sure to pass stays in none.
    fn place(&mut self, id: NodeId) -> NodeId {
        let op = self.graph[id].op;
        let simpler = match op {
            Op::Guard(test, _) | Op::Assume(test) => self.simplify_test(id, test),
            Op::Load(access) => self.simplify_load(id, access),
            Op::Store(access) => self.simplify_store(id, access),
            Op::Select(test) => self.simplify_select(id, test),
            _ if op.is_pure() => self.simplify_arithmetic(id),
            _ => None,
        };
        if let Some(same) = simpler.or_else(|| self.number(id)) {
            return same;
        }
        if self.proves && self.graph[id].op.motion() == Motion::Proven {
            self.prove(id);
        }
        self.graph.place(self.block, id);
        if !op.is_pure() {
            self.note_effects(id);
            self.learn_from(id);
        }
        id
    }

    /// An earlier node with the same value. Without one, later nodes will find this one.
    fn number(&mut self, id: NodeId) -> Option<NodeId> {
        let node = Some(&self.graph[id]).filter(|node| node.op.is_pure())?;
        let key = (node.op, node.ty, Inputs::from_slice(&node.inputs));
        let same = self.numbered(&key).filter(|_| self.reuses);
        if same.is_none() {
            self.numbered.insert(key, (self.block, id));
        }
        same
    }

    fn numbered(&self, key: &(Op, Ty, Inputs)) -> Option<NodeId> {
        self.numbered.get(key).filter(|found| self.holds_here(found.0)).map(|found| found.1)
    }

    /// Gives the guard or assumption back if it is needless.
    fn simplify_test(&mut self, id: NodeId, test: Test) -> Option<NodeId> {
        let op = self.graph[id].op;
        let condition = match self.decide(Condition::new(test, &self.graph[id].inputs)) {
            Err(open) => open,
            Ok(false) if matches!(op, Op::Guard(..)) => Condition::new(Question::Always.is(false), &[]),
            // An assumption that fails is in code that never runs, and nothing is made of that.
            Ok(_) => return Some(id),
        };
        self.is_dead |= condition.test.question == Question::Always;
        self.graph.rewrite(id, op.with_test(condition.test), &condition.inputs);
        None
    }

    pub fn guard(&mut self, condition: Condition, reason: Reason, state: StateId) {
        self.add(Node::new(Op::Guard(condition.test, reason), Ty::Void, &condition.inputs).with_state(state));
    }

    pub fn binary(&mut self, operation: Binary, left: NodeId, right: NodeId) -> NodeId {
        self.add(Node::new(Op::Binary(operation), self.graph[left].ty, &[left, right]))
    }

    /// `left` and a constant of the type that the operation takes on its right.
    pub fn with_constant(&mut self, operation: Binary, left: NodeId, value: i64) -> NodeId {
        let right = self.graph.constant(if operation.is_shift() { Ty::Int } else { self.graph[left].ty }, value);
        self.binary(operation, left, right)
    }

    pub fn unary(&mut self, operation: Unary, ty: Ty, input: NodeId) -> NodeId {
        self.add(Node::new(Op::Unary(operation), ty, &[input]))
    }

    pub fn convert(&mut self, ty: Ty, input: NodeId) -> NodeId {
        self.unary(Unary::Convert, ty, input)
    }

    pub fn select(&mut self, condition: &Condition, if_passed: NodeId, if_failed: NodeId) -> NodeId {
        let inputs: Inputs = [if_passed, if_failed].into_iter().chain(condition.inputs.iter().copied()).collect();
        self.add(Node::new(Op::Select(condition.test), self.graph[if_passed].ty, &inputs))
    }

    /// 1 if the condition holds, else 0.
    pub fn boolean(&mut self, condition: &Condition) -> NodeId {
        let (yes, no) = (self.graph.int(1), self.graph.int(0));
        self.select(condition, yes, no)
    }

    pub fn forget_finals_too(&mut self) {
        self.memory.clear();
    }

    /// Drops what is known about memory that `writes` may change.
    pub fn forget(&mut self, writes: Writes) {
        self.memory.retain(|known| !writes.includes(known.access.place));
    }
}
