//! Partial escape analysis (Stadler, Würthinger and Mössenböck, 2014).
//!
//! An allocation starts out *virtual*: its fields are values, its locks are counts, and states describe it. It is
//! *materialized* only on the paths where it escapes, with the state of the last checkpoint. Where that cannot be done,
//! or would be done in too many places, the allocation is banned and the pass starts again on the original graph.

mod merges;
mod probes;
mod states;

use derny_classfile::Kind;
use derny_vm::base::options::flags;
use derny_vm::model::classes::{ClassRef, Shape, Trait};
use derny_vm::model::object::layout::array_base;
use derny_vm::probes::hears_every_monitor;
use hashbrown::{HashMap, HashSet};
use smallvec::SmallVec;

use crate::ir::cfg::Cfg;
use crate::ir::{Access, BlockId, Editor, Graph, Node, NodeId, Op, Place, Question, StateId, Ty, Unary};

const LONGEST_ARRAY: i64 = 32;
const MOST_OBJECTS: usize = 64;
const MOST_MATERIALIZATIONS: u32 = 2;
const MOST_ROUNDS: usize = 4;

#[derive(Clone)]
enum Object {
    /// The fields that have been written, each with the access that did it.
    Virtual {
        fields: SmallVec<[(Access, NodeId); 4]>,
        locks: u32,
    },
    Real(NodeId),
}

/// The tracked objects at one point.
#[derive(Clone, Default)]
struct Flow {
    objects: Vec<(NodeId, Object)>,
    /// A state from which running again repeats no effect.
    checkpoint: Option<StateId>,
    /// The last write to each place of a virtual object, if its probe was dropped.
    writes: Vec<probes::Unreported>,
}

impl Flow {
    fn get(&self, id: NodeId) -> Option<&Object> {
        self.objects.iter().find(|object| object.0 == id).map(|object| &object.1)
    }

    fn get_mut(&mut self, id: NodeId) -> Option<&mut Object> {
        self.objects.iter_mut().find(|object| object.0 == id).map(|object| &mut object.1)
    }

    fn is_virtual(&self, id: NodeId) -> bool {
        matches!(self.get(id), Some(Object::Virtual { .. }))
    }

    fn fields(&self, id: NodeId) -> &[(Access, NodeId)] {
        if let Some(Object::Virtual { fields, .. }) = self.get(id) { fields } else { &[] }
    }

    /// The node that stands for a value in real code.
    fn real(&self, value: NodeId) -> NodeId {
        if let Some(&Object::Real(real)) = self.get(value) { real } else { value }
    }
}

/// An allocation that has been made virtual.
struct Allocation {
    node: Node,
    class: ClassRef,
    length: u32,
    materializations: u32,
    releases: Vec<probes::Unreported>,
    has_lost_writes: bool,
}

struct Analysis<'a> {
    graph: &'a mut Editor,
    cfg: &'a Cfg,
    banned: &'a mut HashSet<NodeId>,
    allocations: HashMap<NodeId, Allocation>,
    /// By node: the position of the last block that uses it.
    last_use: Vec<u32>,
    exits: Vec<Flow>,
    headers: HashMap<BlockId, merges::LoopEntry>,
}

fn shape_of(graph: &Graph, node: NodeId) -> Option<(ClassRef, u32)> {
    match (graph[node].op, &graph[node].inputs[..]) {
        (Op::New(class), _) => {
            (class.has(Trait::PlainAllocation) && class.shape == Shape::Instance).then_some((class, 0))
        }
        (Op::NewArray(_), &[length, class]) => graph
            .known_class(class)
            .zip(graph.bits(length).filter(|length| (0..=LONGEST_ARRAY).contains(length)).map(|length| length as u32)),
        _ => None,
    }
}

pub fn takes(graph: &Graph, allocation: NodeId) -> bool {
    shape_of(graph, allocation).is_some()
}

fn last_uses(graph: &Graph, cfg: &Cfg) -> Vec<u32> {
    let (mut last, mut seen) = (vec![0; graph.nodes.len()], vec![false; graph.states.len()]);
    for (position, &block) in cfg.order.iter().enumerate().rev() {
        let mut note = |value: NodeId| last[value.index()] = last[value.index()].max(position as u32);
        for &successor in &graph[block].successors {
            graph[successor]
                .phis
                .iter()
                .for_each(|&phi| note(graph[phi].inputs[graph.predecessor_position(block, successor)]));
        }
        for &node in &graph[block].nodes {
            graph[node].inputs.iter().copied().for_each(&mut note);
            let mut next = graph[node].state;
            while let Some(state) = next.filter(|state| !std::mem::replace(&mut seen[state.index()], true)) {
                graph[state].uses().chain(graph[state].locks.iter().filter_map(|lock| lock.object)).for_each(&mut note);
                next = graph[state].caller;
            }
        }
    }
    last
}

pub fn run(graph: &mut Editor) {
    let mut candidates: Vec<NodeId> = graph.placed_nodes().filter(|&node| shape_of(graph, node).is_some()).collect();
    if candidates.is_empty() {
        return;
    }
    let (cfg, mut banned) = (graph.cfg(), HashSet::new());
    for _ in 0..MOST_ROUNDS {
        let (mut attempt, bans) = (graph.clone(), banned.len());
        let (last_use, exits) = (last_uses(graph, &cfg), vec![Flow::default(); graph.blocks.len()]);
        let mut analysis = Analysis {
            graph: &mut attempt,
            cfg: &cfg,
            banned: &mut banned,
            allocations: HashMap::new(),
            last_use,
            exits,
            headers: HashMap::new(),
        };
        cfg.order.iter().for_each(|&block| analysis.visit(block));
        if banned.len() == bans {
            return *graph = attempt;
        }
        candidates.retain(|candidate| !banned.contains(candidate));
        if candidates.is_empty() {
            return;
        }
    }
}

impl Analysis<'_> {
    fn visit(&mut self, block: BlockId) {
        let mut flow = self.entry_flow(block);
        let mut kept = Vec::new();
        for node in self.graph.take_nodes(block) {
            self.graph.work_for(node);
            match self.virtualize(&mut flow, node, &mut kept) {
                Some(()) => self.graph.remove(node),
                None => self.keep(&mut flow, node, &mut kept),
            }
        }
        kept.into_iter().for_each(|node| self.graph.place(block, node));
        self.exits[block.index()] = flow;
        self.close_loop(block);
    }

    fn keep(&mut self, flow: &mut Flow, node: NodeId, kept: &mut Vec<NodeId>) {
        let (op, state) = (self.graph[node].op, self.graph[node].state);
        if op.runs_again() {
            flow.checkpoint = state;
        }
        if !flow.objects.is_empty() {
            for index in 0..self.graph[node].inputs.len() {
                let real = self.materialize(flow, self.graph[node].inputs[index], kept);
                self.graph.set_input(node, index, real);
            }
            self.pass_with_writes(flow, op, kept);
            let state = state.map(|state| self.describe(flow, state));
            self.graph.set_state(node, state);
        }
        if op.has_effect() {
            flow.checkpoint = None;
        }
        kept.push(node);
    }

    /// Whether an access with no index names exactly one field or element of a virtual object.
    fn is_whole_field(&self, object: NodeId, access: Access) -> bool {
        let Allocation { class, length, .. } = self.allocations[&object];
        match access.place {
            Place::Field(field) | Place::FixedField(field) => {
                !field.is_static() && field.kind == access.kind && class.is_subtype_of(field.class())
            }
            Place::Elements(_) => {
                let index = (access.offset as usize).wrapping_sub(array_base()) / access.kind.size();
                access.is_element_of(class) && !class.has(Trait::Flat) && index < length as usize
            }
            _ => false,
        }
    }

    fn field_value(&mut self, flow: &Flow, object: NodeId, access: Access) -> NodeId {
        let written = flow.fields(object).iter().find(|field| field.0.offset == access.offset).map(|field| field.1);
        written.unwrap_or_else(|| self.graph.zero(access.kind))
    }

    fn load(
        &mut self,
        flow: &Flow,
        node: NodeId,
        object: NodeId,
        access: Access,
        kept: &mut Vec<NodeId>,
    ) -> Option<()> {
        let Allocation { class, length, .. } = self.allocations[&object];
        let value = match access.place {
            Place::Class => self.graph.class_constant(class),
            Place::Length => self.graph.int(length as i32),
            _ => self.is_whole_field(object, access).then(|| self.field_value(flow, object, access))?,
        };
        if matches!(access.kind, Kind::Byte | Kind::Char | Kind::Short) {
            let narrowed = self.graph.add_node(Node::new(Op::Unary(Unary::Narrow(access.kind)), Ty::Int, &[value]));
            self.graph.replace(node, narrowed);
            kept.push(narrowed);
        } else {
            self.graph.replace(node, value);
            if let Some(&used) = self.last_use.get(node.index()).filter(|_| flow.get(value).is_some()) {
                self.last_use[value.index()] = used.max(self.last_use[value.index()]);
            }
        }
        Some(())
    }

    /// The answer to a question about a virtual object.
    fn answer(&self, flow: &Flow, question: Question, inputs: &[NodeId]) -> Option<bool> {
        let class = self.allocations[inputs.iter().find(|&&input| flow.is_virtual(input))?].class;
        match question {
            Question::Equal => Some(inputs[0] == inputs[1]),
            Question::Instance { class: wanted, is_exact, .. } => {
                Some(if is_exact { class == wanted } else { class.is_subtype_of(wanted) })
            }
            Question::HasTrait(wanted) => Some(class.has(wanted)),
            Question::Storable => self.graph.known_class(inputs[1]).map(|component| class.is_subtype_of(component)),
            _ => None,
        }
    }

    /// Carries out the node on virtual objects, if it can be. Otherwise it stays.
    fn virtualize(&mut self, flow: &mut Flow, node: NodeId, kept: &mut Vec<NodeId>) -> Option<()> {
        let (op, inputs) = (self.graph[node].op, self.graph[node].inputs.clone());
        if let Some((class, length)) =
            shape_of(self.graph, node).filter(|_| flow.objects.len() < MOST_OBJECTS && !self.banned.contains(&node))
        {
            let original = self.graph[node].clone();
            self.graph.make_virtual(node);
            flow.checkpoint = original.state;
            let (materializations, releases, has_lost_writes) = Default::default();
            let allocation = Allocation { node: original, class, length, materializations, releases, has_lost_writes };
            self.allocations.insert(node, allocation);
            flow.objects.push((node, Object::Virtual { fields: SmallVec::new(), locks: 0 }));
            return Some(());
        }
        if let Op::Probe { probe, .. } = op {
            return self.virtualize_probe(flow, probe, &inputs);
        }
        if let Op::Assume(_) = op {
            return inputs.iter().any(|&input| flow.is_virtual(input)).then_some(());
        }
        if let Some((test, first)) = op.test() {
            let passes = self.answer(flow, test.question, &inputs[first..])? == test.expects;
            self.graph.rewrite(node, op.with_test(Question::Always.is(passes)), &inputs[..first]);
            return (passes && matches!(op, Op::Guard(..))).then_some(());
        }
        let object = inputs.last().copied().filter(|&object| flow.is_virtual(object))?;
        match (op, inputs.len()) {
            (Op::Load(access), 1) => return self.load(flow, node, object, access, kept),
            (Op::KeepAlive | Op::TallyClass(_), _) => return Some(()),
            (Op::Store(access), 2) => self.is_whole_field(object, access).then_some(())?,
            (Op::Lock | Op::Unlock, _) => (flags().eliminate_locks && !hears_every_monitor()).then_some(())?,
            _ => return None,
        }
        flow.checkpoint = None;
        let Object::Virtual { fields, locks } = flow.get_mut(object)? else { return None };
        match op {
            Op::Store(access) => {
                fields.retain(|field| field.0.offset != access.offset);
                fields.push((Access { is_ordered: false, ..access }, inputs[0]));
            }
            Op::Lock => *locks += 1,
            _ => *locks = locks.saturating_sub(1),
        }
        Some(())
    }

    /// The node that stands for `value` in real code, after allocating it at the end of `nodes` if it is virtual.
    fn materialize(&mut self, flow: &mut Flow, value: NodeId, nodes: &mut Vec<NodeId>) -> NodeId {
        if flow.is_virtual(value) {
            let state = flow.checkpoint.map(|state| self.describe(flow, state));
            self.allocate(flow, value, state, nodes);
        }
        flow.real(value)
    }

    fn allocate(&mut self, flow: &mut Flow, id: NodeId, state: Option<StateId>, nodes: &mut Vec<NodeId>) {
        let Some(object) = flow.get_mut(id).filter(|object| matches!(object, Object::Virtual { .. })) else { return };
        // Until it is done the object stands for itself, which shows up a cycle.
        let Object::Virtual { fields, locks } = std::mem::replace(object, Object::Real(id)) else { return };
        fields.iter().for_each(|field| self.allocate(flow, field.1, state, nodes));
        let allocation = self.allocations.get_mut(&id).expect("the object is tracked");
        allocation.materializations += 1;
        let is_cyclic = fields.iter().any(|field| self.graph[flow.real(field.1)].op == Op::Virtual);
        if state.is_none() || locks > 0 || is_cyclic || allocation.materializations > MOST_MATERIALIZATIONS {
            self.banned.insert(id);
        }
        self.graph.work_for(id);
        let real = self.graph.add_node(Node { state, ..allocation.node.clone() });
        nodes.push(real);
        for (access, value) in
            fields.into_iter().filter(|field| self.graph.bits(field.1) != Some(0)).collect::<Vec<_>>()
        {
            nodes.push(self.graph.add_node(Node::new(Op::Store(access), Ty::Void, &[flow.real(value), real])));
        }
        self.report_late(flow, id, real, nodes);
        flow.get_mut(id).into_iter().for_each(|object| *object = Object::Real(real));
    }
}
