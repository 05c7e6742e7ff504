//! What an allocation and its slots come to: which moves are made, and where the runtime is told to look for values.
//! The emitter acts on these answers, and the checker judges the same ones.

use smallvec::SmallVec;

use super::allocation::{Allocation, Instruction, Location, Move, RegisterFile};
use super::constraints::Register;
use super::liveness::is_variable;
use super::slots::Slots;
use crate::ir::{Graph, NodeId, Ty};

/// Unlike a [`Location`], it is the same for values that share a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Register(Register),
    /// By its [`Slots::depth`].
    Slot(u32),
}

#[derive(Clone, Copy)]
pub struct Places<'a> {
    pub graph: &'a Graph,
    pub allocation: &'a Allocation,
    pub slots: &'a Slots,
}

impl Places<'_> {
    fn slot_of(&self, value: NodeId) -> Place {
        Place::Slot(self.slots.depth[&value])
    }

    /// A constant has none.
    pub fn of(&self, location: Location) -> Option<Place> {
        match location {
            Location::Register(register) => Some(Place::Register(register)),
            Location::Slot(value) => Some(self.slot_of(value)),
            Location::Constant(_) => None,
        }
    }

    pub fn is_needless(&self, found: &Move) -> bool {
        found.is_spill() && self.allocation.is_spilled_early.contains(found.value.index())
            || self.of(found.from) == self.of(found.to)
    }

    /// The store that follows the definition of `value` in `register`, if there is one.
    pub fn early_spill(&self, value: NodeId, register: Option<Register>) -> Option<Move> {
        let register = register.filter(|_| self.allocation.is_spilled_early.contains(value.index()))?;
        Some(Move { from: Location::Register(register), to: Location::Slot(value), value })
    }

    /// The register that holds a live value, unless its slot does too.
    fn only_in_register(&self, registers: &RegisterFile, value: NodeId) -> Option<Register> {
        let register = registers.register_of(value)?;
        (!registers.is_clean(register) && !self.allocation.is_spilled_early.contains(value.index())).then_some(register)
    }

    /// Where deoptimization reads a variable. A slot stays the same from site to site, which lets them share tables.
    pub fn in_state(&self, registers: &RegisterFile, value: NodeId) -> Place {
        self.only_in_register(registers, value).map_or_else(|| self.slot_of(value), Place::Register)
    }

    /// The reference map of a site from which the code goes on.
    pub fn references(&self, instruction: &Instruction) -> SmallVec<[Place; 16]> {
        let snapshot = instruction.site();
        self.copies(&snapshot.registers, &snapshot.live_references)
    }

    /// The reference map of a trap. It collects only if it has objects to allocate, and then only its state matters.
    pub fn references_at_trap(&self, instruction: &Instruction) -> SmallVec<[Place; 16]> {
        let (graph, node) = (self.graph, instruction.node);
        if graph[node].state.is_none_or(|state| graph[state].virtual_objects.is_empty()) {
            return SmallVec::new();
        }
        let is_reference = |&value: &NodeId| graph[value].ty == Ty::Ref && is_variable(graph, value);
        let mut held = Vec::from_iter(graph.state_uses(node).filter(is_reference));
        held.sort_unstable();
        held.dedup();
        self.copies(&instruction.site().registers, &held)
    }

    /// Every copy of each value, so that the collector leaves none stale.
    fn copies(&self, registers: &RegisterFile, values: &[NodeId]) -> SmallVec<[Place; 16]> {
        let in_slots = values.iter().filter(|&&value| self.only_in_register(registers, value).is_none());
        let in_registers = values.iter().filter_map(|&value| registers.register_of(value));
        in_slots.map(|&value| self.slot_of(value)).chain(in_registers.map(Place::Register)).collect()
    }
}
