//! Simplifies nodes as they are added to a block: constant folding, value numbering, removal of tests whose outcome is
//! known, and forwarding of loads.
//!
//! The builder adds every node through this, and the `value_numbering` pass adds them all once more. Both visit a block
//! after those that lead to it, so what has been learned in a block's dominators holds in it.
//!
//! Of this crate it uses only `ir`.

mod algebra;
mod conditions;
mod constants;
mod division;
mod memory;

pub use conditions::Condition;
use derny_vm::threads::Thread;
use derny_vm::tiering::Reason;
use hashbrown::HashMap;
pub use memory::field_access;
use smallvec::SmallVec;

use crate::ir::{Binary, BlockId, Graph, Inputs, Node, NodeId, Op, Question, StateId, Ty, TypeInfo, Unary, Writes};

#[derive(Default)]
struct Visit {
    dominator: Option<BlockId>,
    depth: usize,
    memory: Vec<memory::Known>,
}

/// Things that are known, each from some block on.
type Scoped<T> = SmallVec<[(BlockId, T); 1]>;

pub struct Simplifier<'a> {
    pub graph: &'a mut Graph,
    /// The compiler's own thread, which is stopped except while it reads the heap.
    thread: &'a mut Thread,
    block: BlockId,
    visits: Vec<Option<Visit>>,
    /// The current block's dominators by depth, itself included.
    chain: Vec<BlockId>,
    numbered: HashMap<(Op, Ty, Inputs), (BlockId, NodeId)>,
    answers: HashMap<(Question, Inputs), Scoped<bool>>,
    facts: HashMap<NodeId, Scoped<TypeInfo>>,
    memory: Vec<memory::Known>,
    /// A guard in the current block always fails, so nothing after it runs.
    pub is_dead: bool,
}

impl<'a> Simplifier<'a> {
    pub fn new(graph: &'a mut Graph, thread: &'a mut Thread) -> Self {
        Self {
            graph,
            thread,
            block: crate::ir::ENTRY,
            visits: Vec::new(),
            chain: Vec::new(),
            numbered: HashMap::new(),
            answers: HashMap::new(),
            facts: HashMap::new(),
            memory: Vec::new(),
            is_dead: false,
        }
    }

    pub fn block(&self) -> BlockId {
        self.block
    }

    pub fn has_visited(&self, block: BlockId) -> bool {
        self.visits.get(block.index()).is_some_and(Option::is_some)
    }

    fn visit(&self, block: BlockId) -> &Visit {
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
        if let Some(left) = &mut self.visits[self.block.index()] {
            left.memory = std::mem::take(&mut self.memory);
        }
        (self.block, self.is_dead) = (block, false);
        let is_new = !self.has_visited(block);
        let earlier: SmallVec<[BlockId; 4]> =
            self.graph[block].predecessors.iter().copied().filter(|&from| self.has_visited(from)).collect();
        if is_new {
            let dominator = earlier.iter().copied().reduce(|first, second| self.common_dominator(first, second));
            let depth = dominator.map_or(0, |dominator| self.visit(dominator).depth + 1);
            self.visits[block.index()] = Some(Visit { dominator, depth, memory: Vec::new() });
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
            let branch = &self.graph[self.graph.terminator(from)];
            if let Op::Branch(test) = branch.op {
                let test = if self.graph[from].successors[0] == block { test } else { test.negated() };
                self.learn(&Condition { test, inputs: branch.inputs.clone() });
            }
        }
    }

    /// What is known about a reference here.
    pub fn info(&self, node: NodeId) -> TypeInfo {
        let learned = self.facts.get(&node).into_iter().flatten().filter(|fact| self.holds_here(fact.0));
        learned.fold(self.graph[node].info, |info, fact| info.and(fact.1))
    }

    /// Notes that `info` holds from here on.
    pub fn assert(&mut self, node: NodeId, info: TypeInfo) {
        let known = self.info(node);
        if known.and(info) != known && !self.graph[node].op.is_constant() {
            self.facts.entry(node).or_default().push((self.block, info));
        }
    }

    /// Adds a node that is not a terminator, and gives the node that stands for its value.
    pub fn add(&mut self, node: Node) -> NodeId {
        let id = self.graph.add_node(node);
        self.place(id)
    }

    /// Like [`Self::add`], for a node that exists and is in no block.
    pub fn place(&mut self, id: NodeId) -> NodeId {
        let op = self.graph[id].op;
        let simpler = match op {
            Op::Guard(test, reason) => return self.place_guard(id, test, reason),
            Op::Load(access) => self.simplify_load(id, access),
            Op::Store(access) => self.simplify_store(id, access),
            Op::Select(test) => self.simplify_select(id, test),
            _ if op.is_pure() => self.simplify_arithmetic(id),
            _ => None,
        };
        if let Some(simpler) = simpler {
            return simpler;
        }
        let node = &self.graph[id];
        if node.op.is_pure() {
            let key = (node.op, node.ty, node.inputs.clone());
            if let Some(&(_, same)) = self.numbered.get(&key).filter(|found| self.holds_here(found.0)) {
                return same;
            }
            self.numbered.insert(key, (self.block, id));
        } else {
            self.note_effects(id);
        }
        self.graph[self.block].nodes.push(id);
        id
    }

    fn place_guard(&mut self, id: NodeId, test: crate::ir::Test, reason: Reason) -> NodeId {
        let condition = match self.decide(Condition { test, inputs: self.graph[id].inputs.clone() }) {
            Ok(true) => return id,
            Ok(false) => Condition::new(Question::Always.is(false), &[]),
            Err(open) => open,
        };
        self.is_dead |= condition.test.question == Question::Always;
        self.learn(&condition);
        (self.graph[id].op, self.graph[id].inputs) = (Op::Guard(condition.test, reason), condition.inputs);
        self.graph[self.block].nodes.push(id);
        id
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

    /// Drops what is known about memory that `writes` may change.
    pub fn forget(&mut self, writes: Writes) {
        self.memory.retain(|known| !writes.includes(known.access.place));
    }
}
