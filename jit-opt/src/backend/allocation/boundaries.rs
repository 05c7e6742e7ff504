//! What is in registers at the start of a block, and the moves that bring each predecessor in line with that.

use smallvec::SmallVec;

use super::{Allocator, Location, Move, RegisterFile};
use crate::backend::constraints::{Register, class_of};
use crate::backend::liveness::phi_inputs;
use crate::ir::cfg::Loop;
use crate::ir::{BlockId, NodeId, Ty};

/// A value stays in its register across a merge if it is there on this share of the ways in.
const MOSTLY: f32 = 0.7;
/// A loop that calls on this share of its trips gains nothing from keeping values in registers between them.
const CALL_HEAVY: f32 = 0.5;
/// The registers of each class that a loop's own temporary values are left.
const WORKING_REGISTERS: usize = 2;

fn free_in(file: &RegisterFile, class: &[Register], hints: &[Option<Register>]) -> Option<Register> {
    hints
        .iter()
        .flatten()
        .filter(|hint| class.contains(hint))
        .chain(class)
        .copied()
        .find(|&register| file.value_in(register).is_none())
}

impl Allocator<'_> {
    pub(super) fn entry_file(&mut self, block: BlockId) -> RegisterFile {
        let file = match (self.cfg.loop_headed_by(block), &self.graph[block].predecessors[..]) {
            (_, []) => RegisterFile::default(),
            (Some(found), _) => self.loop_entry_file(found),
            (None, &[only]) if self.graph[block].phis.is_empty() => self.inherited(only, block),
            (None, _) => self.merge_entry_file(block),
        };
        self.graph[block].phis.iter().for_each(|&phi| self.phi_register[phi.index()] = file.register_of(phi));
        file
    }

    /// The registers at the end of `from`, without what is dead in `block`.
    fn inherited(&self, from: BlockId, block: BlockId) -> RegisterFile {
        let mut file = self.blocks[from.index()].exit;
        let dead = file.contents().filter(|(_, value)| !self.liveness.live_in[block.index()].contains(value.index()));
        dead.for_each(|(register, _)| file.set(register, None, false));
        file
    }

    /// Whether the value is used in `block` before any call.
    fn is_needed_soon(&self, value: NodeId, block: BlockId) -> bool {
        let (start, end) = (self.position, self.liveness.block_end(self.graph, block));
        let call =
            self.calls.get(self.calls.partition_point(|&call| call < start)).map_or(end, |&call| end.min(call + 1));
        self.liveness.uses_from(value, start).first().is_some_and(|&at| at < call)
    }

    fn merge_entry_file(&self, block: BlockId) -> RegisterFile {
        let (graph, predecessors) = (self.graph, &self.graph[block].predecessors);
        let weight = |from: &BlockId| graph[*from].frequency.max(1e-9);
        let exit = |from: &BlockId| &self.blocks[from.index()].exit;
        let total: f32 = predecessors.iter().map(weight).sum();
        let main = (0..predecessors.len())
            .max_by(|&first, &second| weight(&predecessors[first]).total_cmp(&weight(&predecessors[second])))
            .unwrap_or(0);
        let is_worth_a_register = |value: NodeId, incoming: &dyn Fn(usize) -> NodeId| {
            let is_at_hand = |(index, from): &(usize, &BlockId)| {
                !matches!(exit(from).location_of(graph, incoming(*index)), Location::Slot(_))
            };
            predecessors.iter().enumerate().filter(is_at_hand).map(|(_, from)| weight(from)).sum::<f32>()
                >= MOSTLY * total
                || self.is_needed_soon(value, block)
        };
        let mut file = self.inherited(predecessors[main], block);
        for (register, value) in file.contents() {
            let is_clean = predecessors
                .iter()
                .map(exit)
                .all(|other| other.register_of(value).is_none_or(|held| other.is_clean(held)));
            file.set(register, is_worth_a_register(value, &|_| value).then_some(value), is_clean);
        }
        // Phis that can stay where their input is choose first.
        let wanting: SmallVec<[NodeId; 8]> = graph[block]
            .phis
            .iter()
            .copied()
            .filter(|&phi| is_worth_a_register(phi, &|index| graph[phi].inputs[index]))
            .collect();
        for &phi in &wanting {
            let register = exit(&predecessors[main])
                .register_of(graph[phi].inputs[main])
                .filter(|&register| file.value_in(register).is_none());
            register.into_iter().for_each(|register| file.set(register, Some(phi), false));
        }
        for &phi in &wanting {
            let hints = [self.phi_hint(phi), self.phi_register[phi.index()], self.wanted_in[phi.index()]];
            let register =
                free_in(&file, class_of(graph, graph[phi].ty), &hints).filter(|_| file.register_of(phi).is_none());
            register.into_iter().for_each(|register| file.set(register, Some(phi), false));
        }
        file
    }

    /// The values that get a register at a loop's header: those that the loop uses most.
    fn loop_residents(&self, found: &Loop, entering: &RegisterFile) -> SmallVec<[NodeId; 16]> {
        let (graph, header, span) = (self.graph, found.header(), self.loop_positions(found));
        let per_trip = |at: &u32| self.liveness.frequency_at[*at as usize] / graph[header].frequency.max(1e-9);
        let calls: f32 = self.calls.iter().filter(|call| span.contains(call)).map(per_trip).sum();
        let gain = |value: NodeId| match calls >= CALL_HEAVY {
            true => f32::from(graph[header].phis.contains(&value) && self.is_needed_soon(value, header)),
            // A call that runs now and then costs a reload each time.
            false => {
                self.liveness
                    .uses_from(value, span.start)
                    .iter()
                    .take_while(|at| span.contains(at))
                    .map(per_trip)
                    .sum::<f32>()
                    - calls
            }
        };
        let through = self.liveness.live_in[header.index()]
            .ones()
            .map(|index| NodeId(index as u32))
            .map(|value| (value, gain(value)));
        // A phi in a slot also costs a store on each trip.
        let phis =
            graph[header].phis.iter().map(|&phi| (phi, if calls < CALL_HEAVY { gain(phi) + 0.5 } else { gain(phi) }));
        let mut ranked: Vec<(NodeId, f32)> = phis.chain(through).collect();
        ranked.sort_by(|first, second| second.1.total_cmp(&first.1));
        let mut residents = SmallVec::new();
        for class in [Ty::Long, Ty::Double].map(|ty| class_of(graph, ty)) {
            let ours = ranked.iter().filter(|(value, _)| class_of(graph, graph[*value].ty) == class);
            let used = ours.clone().take_while(|(_, gain)| *gain > 0.01).take(class.len() - WORKING_REGISTERS);
            // Values that only pass through stay if the loop has plenty of room.
            let room = if calls > 0.01 || span.len() > 60 {
                0
            } else {
                (class.len() / 2 + 1).saturating_sub(used.clone().count())
            };
            let idle =
                ours.skip(used.clone().count()).filter(|(value, _)| entering.register_of(*value).is_some()).take(room);
            residents.extend(used.chain(idle).map(|(value, _)| *value));
        }
        residents
    }

    fn loop_entry_file(&self, found: &Loop) -> RegisterFile {
        let (graph, header) = (self.graph, found.header());
        let entering = self.blocks[graph[header].predecessors[0].index()].exit;
        let (residents, mut file) = (self.loop_residents(found, &entering), RegisterFile::default());
        let is_phi = |value: NodeId| graph[header].phis.contains(&value);
        let is_clean = |value: NodeId| {
            !is_phi(value) && entering.register_of(value).is_none_or(|register| entering.is_clean(register))
        };
        // Values keep the register that they come in, if they can; then phis take that of their input.
        for phis_turn in [false, true] {
            for &value in residents.iter().filter(|&&value| is_phi(value) == phis_turn) {
                let register = entering.register_of(if phis_turn { graph[value].inputs[0] } else { value });
                register
                    .filter(|&register| file.value_in(register).is_none())
                    .into_iter()
                    .for_each(|register| file.set(register, Some(value), is_clean(value)));
            }
        }
        for &value in &residents {
            let register =
                free_in(&file, class_of(graph, graph[value].ty), &[]).filter(|_| file.register_of(value).is_none());
            register.into_iter().for_each(|register| file.set(register, Some(value), is_clean(value)));
        }
        file
    }

    /// Works out the moves at the end of a block that jumps to a merge.
    pub(super) fn connect(&mut self, block: BlockId) {
        let graph = self.graph;
        let &[to] = &graph[block].successors[..] else { return };
        let (exit, entry, live) =
            (self.blocks[block.index()].exit, self.blocks[to.index()].entry, &self.liveness.live_in[to.index()]);
        let mut moves = Vec::new();
        for (register, value) in
            exit.contents().filter(|&(register, value)| live.contains(value.index()) && !exit.is_clean(register))
        {
            if entry.register_of(value).is_none_or(|register| entry.is_clean(register)) {
                moves.push(Move { from: Location::Register(register), to: Location::Slot(value), value });
            }
        }
        for (register, value) in entry.contents().filter(|(_, value)| live.contains(value.index())) {
            moves.push(Move { from: exit.location_of(graph, value), to: Location::Register(register), value });
        }
        for (phi, input) in phi_inputs(graph, block) {
            let to = entry.location_of(graph, phi);
            // A phi that is its own input may be in its slot already.
            let is_there = phi == input
                && exit.register_of(phi).is_none_or(|register| exit.is_clean(register))
                && to == Location::Slot(phi);
            moves.extend((!is_there).then_some(Move { from: exit.location_of(graph, input), to, value: input }));
        }
        moves.retain(|found| found.from != found.to);
        self.blocks[block.index()].exit_moves = moves;
    }
}
