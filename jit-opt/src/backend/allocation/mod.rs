//! Register allocation, in one greedy pass over the blocks.
//!
//! A value is in a register, in its slot, or in both. When registers run out, the value whose next use is furthest away
//! or coldest leaves. [`boundaries`] decides what is in registers where control merges. Since a value never changes, it
//! is stored to its slot once, where it is defined, whenever that is no more frequent than storing it on demand.

mod boundaries;

use fixedbitset::FixedBitSet;
use smallvec::SmallVec;

use super::constraints::{self, Constraints, Policy, Register, RegisterSet, bit, class_of};
use super::liveness::{Liveness, is_variable, phi_inputs};
use crate::ir::cfg::{Cfg, Loop};
use crate::ir::{BlockId, Graph, Lanes, NodeId, Op, Ty};

/// How many of a value's next uses are looked at to rate it.
const LOOKAHEAD: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Register(Register),
    /// The slot of this value.
    Slot(NodeId),
    Constant(NodeId),
}

#[derive(Clone, Copy, Debug)]
pub struct Move {
    pub from: Location,
    pub to: Location,
    pub value: NodeId,
}

impl Move {
    /// Whether it stores a value to its own slot.
    pub fn is_spill(&self) -> bool {
        self.to == Location::Slot(self.value)
    }
}

/// What the registers hold at one point.
#[derive(Clone, Copy, Default)]
pub struct RegisterFile {
    values: [Option<std::num::NonZeroU32>; 32],
    /// The registers whose value is in its slot as well.
    clean: RegisterSet,
}

impl RegisterFile {
    pub fn value_in(&self, register: Register) -> Option<NodeId> {
        self.values[usize::from(register)].map(|value| NodeId(value.get() - 1))
    }

    pub fn register_of(&self, value: NodeId) -> Option<Register> {
        self.values
            .iter()
            .position(|&held| held.map_or(0, u32::from) == value.0 + 1)
            .map(|register| register as Register)
    }

    pub fn is_clean(&self, register: Register) -> bool {
        self.clean & bit(register) != 0
    }

    pub fn contents(self) -> impl Iterator<Item = (Register, NodeId)> {
        (0..32).filter_map(move |register| Some((register, self.value_in(register)?)))
    }

    fn set(&mut self, register: Register, value: Option<NodeId>, is_clean: bool) {
        self.values[usize::from(register)] = value.and_then(|value| std::num::NonZeroU32::new(value.0 + 1));
        self.clean = self.clean & !bit(register) | if is_clean { bit(register) } else { 0 };
    }

    fn location_of(&self, graph: &Graph, value: NodeId) -> Location {
        if is_variable(graph, value) {
            self.register_of(value).map_or(Location::Slot(value), Location::Register)
        } else {
            Location::Constant(value)
        }
    }
}

/// What the runtime has to know about a node that has a state.
pub struct Snapshot {
    pub registers: RegisterFile,
    pub live_references: Vec<NodeId>,
}

pub struct Instruction {
    pub node: NodeId,
    pub inputs: SmallVec<[Location; 4]>,
    pub result: Option<Register>,
    pub temporaries: SmallVec<[Register; 1]>,
    pub snapshot: Option<Box<Snapshot>>,
    /// Whether an `xmm` register holds a value that outlives it.
    pub keeps_floats: bool,
}

impl Instruction {
    pub fn site(&self) -> &Snapshot {
        self.snapshot.as_ref().expect("a site has a state")
    }
}

pub enum Step {
    Move(Move),
    Instruction(Instruction),
}

#[derive(Default)]
pub struct BlockCode {
    pub entry: RegisterFile,
    pub steps: Vec<Step>,
    /// Made all at once, before the jump to the successor.
    pub exit_moves: Vec<Move>,
    exit: RegisterFile,
}

pub struct Allocation {
    pub blocks: Vec<BlockCode>,
    pub has_slot: FixedBitSet,
    /// These values are in their slots from their definition on, so moves that spill them are left out.
    pub is_spilled_early: FixedBitSet,
}

struct Allocator<'a> {
    graph: &'a Graph,
    cfg: &'a Cfg,
    liveness: &'a Liveness,
    blocks: Vec<BlockCode>,
    /// By value: the register in which a call or return first wants it.
    wanted_in: Vec<Option<Register>>,
    /// By value: a phi that it flows into.
    feeds: Vec<Option<NodeId>>,
    /// By phi: its register, or until it has one, that of an input.
    phi_register: Vec<Option<Register>>,
    references: FixedBitSet,
    /// The positions of calls, in ascending order.
    calls: Vec<u32>,

    block: BlockId,
    position: u32,
    file: RegisterFile,
    live: FixedBitSet,
    steps: Vec<Step>,
    /// The registers that the current instruction needs.
    pinned: RegisterSet,
}

pub fn allocate(graph: &Graph, cfg: &Cfg, liveness: &Liveness) -> Allocation {
    let count = graph.nodes.len();
    let mut allocator = Allocator {
        graph,
        cfg,
        liveness,
        blocks: graph.blocks.iter().map(|_| BlockCode::default()).collect(),
        wanted_in: vec![None; count],
        feeds: vec![None; count],
        phi_register: vec![None; count],
        references: (0..count).filter(|&index| graph.nodes[index].ty == Ty::Ref).collect(),
        calls: Vec::new(),
        block: crate::ir::ENTRY,
        position: 0,
        file: RegisterFile::default(),
        live: FixedBitSet::new(),
        steps: Vec::new(),
        pinned: 0,
    };
    allocator.gather_hints();
    cfg.order.iter().for_each(|&block| allocator.allocate_block(block));
    cfg.order.iter().for_each(|&block| allocator.connect(block));
    allocator.place_spills()
}

impl Allocator<'_> {
    fn gather_hints(&mut self) {
        let graph = self.graph;
        for &block in &self.cfg.order {
            for &node in &graph[block].nodes {
                for (input, location) in graph[node].inputs.iter().zip(constraints::argument_locations(graph, node)) {
                    self.wanted_in[input.index()] =
                        self.wanted_in[input.index()].or(constraints::register_at(location));
                }
                if matches!(graph[node].op, Op::Call { .. }) {
                    self.calls.push(self.liveness.position[node.index()]);
                }
            }
            phi_inputs(graph, block).for_each(|(phi, input)| self.feeds[input.index()] = Some(phi));
        }
    }

    fn allocate_block(&mut self, block: BlockId) {
        (self.block, self.position) = (block, self.liveness.block_start[block.index()]);
        self.file = self.entry_file(block);
        self.blocks[block.index()].entry = self.file;
        self.live.clone_from(&self.liveness.live_in[block.index()]);
        self.live.extend(self.graph[block].phis.iter().map(|phi| phi.index()));
        self.steps.reserve(self.graph[block].nodes.len() + 2);
        self.graph[block].nodes.iter().for_each(|&node| self.allocate_node(node));
        (self.blocks[block.index()].steps, self.blocks[block.index()].exit) =
            (std::mem::take(&mut self.steps), self.file);
    }

    /// How long the register holding `value` would lie idle: the distance to its next use, stretched if that is cold.
    fn idleness(&self, value: NodeId) -> f32 {
        let (liveness, here) = (self.liveness, self.graph[self.block].frequency);
        let rate = |distance: u32, at: u32| {
            (distance as f32 + 1.0) * (here / liveness.frequency_at[at as usize].max(1e-9)).max(1.0)
        };
        let ahead =
            liveness.uses_from(value, self.position).iter().take(LOOKAHEAD).map(|&at| rate(at - self.position, at));
        let around =
            self.cfg.structure.loop_of(self.block.index()).map(|index| self.loop_positions(&self.cfg.loops()[index]));
        let next_trip =
            around.filter(|span| liveness.position[value.index()] < span.start).into_iter().flat_map(|span| {
                let earlier =
                    liveness.uses_from(value, span.start).iter().take(LOOKAHEAD).filter(|&&at| at < self.position);
                earlier.map(move |&at| rate(span.len() as u32 + at - self.position, at))
            });
        ahead.chain(next_trip).fold(f32::INFINITY, f32::min)
    }

    fn loop_positions(&self, found: &Loop) -> std::ops::Range<u32> {
        self.liveness.block_start[found.header]..self.liveness.block_end(self.graph, self.cfg.order[found.span.end - 1])
    }

    fn emit_move(&mut self, value: NodeId, from: Location, to: Location) {
        self.steps.push(Step::Move(Move { from, to, value }));
    }

    fn is_free(&self, register: Register) -> bool {
        self.pinned & bit(register) == 0 && self.file.value_in(register).is_none()
    }

    fn free_register(&self, ty: Ty, hints: &[Option<Register>]) -> Option<Register> {
        let hinted = hints.iter().flatten().filter(|hint| class_of(self.graph, ty).contains(hint));
        hinted.chain(class_of(self.graph, ty)).copied().find(|&register| self.is_free(register))
    }

    fn spill(&mut self, register: Register) {
        if let Some(value) = self.file.value_in(register).filter(|_| !self.file.is_clean(register)) {
            self.emit_move(value, Location::Register(register), Location::Slot(value));
            self.file.set(register, Some(value), true);
        }
    }

    /// A register that is free, or has been made so.
    fn take_register(&mut self, ty: Ty, hints: &[Option<Register>]) -> Register {
        self.free_register(ty, hints).unwrap_or_else(|| {
            let rating = |register: Register| {
                self.file
                    .value_in(register)
                    .map_or(0.0, |value| self.idleness(value) * if self.file.is_clean(register) { 2.0 } else { 1.0 })
            };
            let candidates = class_of(self.graph, ty)
                .iter()
                .filter(|&&register| self.pinned & bit(register) == 0)
                .map(|&register| (register, rating(register)));
            let victim = candidates
                .max_by(|first, second| first.1.total_cmp(&second.1))
                .expect("no instruction needs all registers")
                .0;
            self.spill(victim);
            self.file.set(victim, None, false);
            victim
        })
    }

    /// Moves the value out of a register, into a free one outside `avoided` or else into its slot.
    fn vacate(&mut self, register: Register, avoided: RegisterSet) {
        let Some(value) = self.file.value_in(register) else { return };
        let mut free = class_of(self.graph, self.graph[value].ty).iter().copied();
        match free
            .find(|&other| avoided & bit(other) == 0 && self.is_free(other))
            .filter(|_| self.idleness(value).is_finite())
        {
            Some(other) => {
                self.emit_move(value, Location::Register(register), Location::Register(other));
                self.file.set(other, Some(value), self.file.is_clean(register));
            }
            None => self.spill(register),
        }
        self.file.set(register, None, false);
    }

    /// The register that a later phi would like `value` to be in.
    fn phi_hint(&self, value: NodeId) -> Option<Register> {
        let chain = std::iter::successors(self.feeds[value.index()], |phi| self.feeds[phi.index()]);
        chain.take(LOOKAHEAD).find_map(|phi| self.phi_register[phi.index()])
    }

    fn load(&mut self, value: NodeId) -> Location {
        let register = self.take_register(self.graph[value].ty, &[self.phi_hint(value), self.wanted_in[value.index()]]);
        self.emit_move(value, self.file.location_of(self.graph, value), Location::Register(register));
        if is_variable(self.graph, value) {
            self.file.set(register, Some(value), true);
        }
        self.pinned |= bit(register);
        Location::Register(register)
    }

    /// A wide value's parts could fill all registers, but its buffer needs one for the marker and one for the result.
    fn leave_room_for_buffer(&mut self, parts: &[NodeId]) {
        let holds_part = |register: &Register| self.file.value_in(*register).is_some_and(|held| parts.contains(&held));
        let general = class_of(self.graph, Ty::Long);
        let taken = Vec::from_iter(general.iter().copied().filter(holds_part));
        for &register in taken.iter().skip(general.len() - 2) {
            self.spill(register);
            self.file.set(register, None, false);
        }
    }

    fn place_inputs(&mut self, node: NodeId) -> SmallVec<[Location; 4]> {
        let (graph, inputs) = (self.graph, &self.graph[node].inputs);
        if let Op::Buffer(_) = graph[node].op {
            self.leave_room_for_buffer(&inputs[1..]);
        }
        inputs
            .iter()
            .filter_map(|&input| self.file.register_of(input))
            .for_each(|register| self.pinned |= bit(register));
        let place = |(index, &input): (usize, &NodeId)| {
            let is_worth_loading = |this: &Self| {
                !this.liveness.uses_from(input, this.position + 1).is_empty()
                    && this.free_register(graph[input].ty, &[]).is_some()
            };
            match (self.file.location_of(graph, input), constraints::policy(graph, node, index)) {
                (Location::Slot(_) | Location::Constant(_), Policy::Register)
                | (Location::Slot(_), Policy::RegisterOrConstant) => self.load(input),
                (Location::Slot(_), Policy::Flexible) if is_worth_loading(self) => self.load(input),
                (location, _) => location,
            }
        };
        inputs.iter().enumerate().map(place).collect()
    }

    /// Saves what has to outlast a call. The arguments stay where they are, for the emitter to move.
    fn prepare_call(&mut self, node: NodeId, destroyed: RegisterSet) -> SmallVec<[Location; 4]> {
        let (graph, dying) = (self.graph, &self.liveness.dying[node.index()]);
        let locations = graph[node].inputs.iter().map(|&input| self.file.location_of(graph, input)).collect();
        graph[node]
            .inputs
            .iter()
            .filter_map(|&input| self.file.register_of(input))
            .for_each(|register| self.pinned |= bit(register));
        for &value in dying.iter().filter(|&&value| value != node && !graph.state_uses(node).any(|kept| kept == value))
        {
            self.release(value);
        }
        (0..32)
            .filter(|&register| destroyed & bit(register) != 0)
            .for_each(|register| self.vacate(register, destroyed));
        locations
    }

    fn release(&mut self, value: NodeId) {
        self.live.remove(value.index());
        self.file.register_of(value).into_iter().for_each(|register| self.file.set(register, None, false));
    }

    fn snapshot(&self, node: NodeId) -> Box<Snapshot> {
        let references = self.live.intersection(&self.references).map(|index| NodeId(index as u32));
        let live_references = if self.graph[node].op.may_collect() { references.collect() } else { Vec::new() };
        Box::new(Snapshot { registers: self.file, live_references })
    }

    fn result_register(&mut self, node: NodeId, inputs: &[Location]) -> Register {
        let reused = |index: usize| {
            if let Some(&Location::Register(register)) = inputs.get(index) { Some(register) } else { None }
        };
        let second = matches!(self.graph[node].op, Op::Binary(operation) if operation.is_commutative())
            || matches!(self.graph[node].op, Op::Select(_));
        let (phi, wanted) = (self.phi_hint(node), self.wanted_in[node.index()]);
        let hints = match self.graph[node].op {
            Op::Load(_) => [phi, wanted, None, None],
            Op::FusedMultiplyAdd | Op::Vector(Lanes::FusedMultiplyAdd, _) => [phi, reused(2), wanted, None],
            _ => [phi, reused(0), reused(1).filter(|_| second), wanted],
        };
        self.take_register(self.graph[node].ty, &hints)
    }

    fn allocate_node(&mut self, node: NodeId) {
        let (graph, dying) = (self.graph, &self.liveness.dying[node.index()]);
        let Constraints { scratch, destroyed, temporaries, is_early, fixed_result } =
            constraints::constraints(graph, node);
        (self.position, self.pinned) = (self.liveness.position[node.index()], scratch);
        (0..32).filter(|&register| scratch & bit(register) != 0).for_each(|register| self.vacate(register, scratch));
        if constraints::loses_vectors(graph[node].op) {
            for (register, _) in self.file.contents().filter(|&(_, value)| graph[value].ty == Ty::Vector) {
                self.spill(register);
                self.file.set(register, None, false);
            }
        }
        let inputs = if destroyed == 0 { self.place_inputs(node) } else { self.prepare_call(node, destroyed) };
        let temporaries: SmallVec<[Register; 1]> = temporaries
            .iter()
            .map(|&ty| {
                let register = self.take_register(ty, &[]);
                self.pinned |= bit(register);
                register
            })
            .collect();

        // A state is read with the registers as they are after any eviction for the result.
        let has_result = graph[node].ty != Ty::Void;
        let mut result = fixed_result.filter(|_| has_result);
        if has_result && result.is_none() && (is_early || graph[node].state.is_some() && !self.frees_a_register(node)) {
            result = Some(self.result_register(node, &inputs));
        }
        let snapshot = graph[node].state.map(|_| self.snapshot(node));
        dying.iter().for_each(|&value| self.release(value));
        if has_result && result.is_none() {
            let still_read = inputs
                .iter()
                .filter_map(|input| if let Location::Register(register) = *input { Some(register) } else { None });
            // An input that lives on may be evicted for the result: it is stored first, and read before it is overwritten.
            self.pinned = still_read.fold(self.pinned, |pinned, register| pinned & !bit(register));
            result = Some(self.result_register(node, &inputs));
        }
        let keeps_floats = self.file.values[usize::from(constraints::XMM0)..].iter().any(Option::is_some);
        self.steps.push(Step::Instruction(Instruction { node, inputs, result, temporaries, snapshot, keeps_floats }));
        if let Some(register) = result.filter(|_| !dying.contains(&node)) {
            self.file.set(register, Some(node), false);
            self.live.insert(node.index());
            if let Some(phi) = self.feeds[node.index()] {
                self.phi_register[phi.index()].get_or_insert(register);
            }
        }
    }

    /// Whether a register of the node's class is free once it has run.
    fn frees_a_register(&self, node: NodeId) -> bool {
        let ty = self.graph[node].ty;
        let held = self.liveness.dying[node.index()].iter().filter_map(|&value| self.file.register_of(value));
        held.into_iter().any(|register| class_of(self.graph, ty).contains(&register))
            || self.free_register(ty, &[]).is_some()
    }

    fn place_spills(self) -> Allocation {
        let (graph, count) = (self.graph, self.graph.nodes.len());
        let (mut has_slot, mut on_demand) = (FixedBitSet::with_capacity(count), vec![0.0_f32; count]);
        for &block in &self.cfg.order {
            let code = &self.blocks[block.index()];
            let moves =
                code.steps.iter().filter_map(|step| if let Step::Move(found) = step { Some(found) } else { None });
            for found in moves.chain(&code.exit_moves) {
                if let Location::Slot(owner) = found.to {
                    has_slot.insert(owner.index());
                    on_demand[owner.index()] += if found.is_spill() { graph[block].frequency.max(1e-9) } else { 0.0 };
                }
            }
        }
        let defined = |value: usize| self.liveness.frequency_at[self.liveness.position[value] as usize];
        let mut is_spilled_early: FixedBitSet = has_slot
            .ones()
            .filter(|&value| on_demand[value] > 0.0 && on_demand[value] >= 0.99 * defined(value))
            .collect();
        is_spilled_early.grow(count);
        Allocation { blocks: self.blocks, has_slot, is_spilled_early }
    }
}
