//! Which bytecode each node stands for, and what was decided at each call. Only listings read this, and without them
//! nothing is kept.

use derny_vm::code::notes::{Inlining, Notes, Position};
use derny_vm::model::classes::MethodRef;
use derny_vm::probes::ProbeRef;
use hashbrown::HashMap;

use super::{BlockId, NodeId};

#[derive(Clone, Default)]
pub struct Origins {
    /// The positions and the inlining decisions. The backend adds the rest.
    pub notes: Notes,
    /// For each node, an index into the notes' positions.
    of_node: Vec<Option<u32>>,
    /// For each node, the probe that it is part of.
    probes: Vec<Option<ProbeRef>>,
    probe: Option<ProbeRef>,
    /// The origin of the nodes that are added now.
    current: Option<u32>,
    /// The position of the instruction being parsed in each method, from the outermost on.
    parsing: Vec<u32>,
    /// The positions of the counts that have been taken out of each block.
    sunk_counts: HashMap<BlockId, Vec<u32>>,
}

impl Origins {
    pub(super) fn add_node(&mut self) {
        if self.notes.are_kept() {
            self.of_node.push(self.current);
            self.probes.push(self.probe);
        }
    }

    pub fn of(&self, node: NodeId) -> Option<u32> {
        *self.of_node.get(node.index())?
    }

    /// The nodes that are added from now on do the work of `node`, or of no bytecode.
    pub(super) fn follow(&mut self, node: Option<NodeId>) {
        self.current = node.and_then(|node| self.of(node));
        self.probe = node.and_then(|node| self.probe_of(node));
    }

    pub fn probe_of(&self, node: NodeId) -> Option<ProbeRef> {
        *self.probes.get(node.index())?
    }

    /// The nodes that are added from now on are part of `probe`, or of none.
    pub fn enter_probe(&mut self, probe: Option<ProbeRef>) {
        self.probe = probe;
    }

    pub fn note_sunk_count(&mut self, block: BlockId, count: NodeId) {
        if let Some(position) = self.of(count) {
            self.sunk_counts.entry(block).or_default().push(position);
        }
    }

    pub fn sunk_counts(&self, block: BlockId) -> &[u32] {
        self.sunk_counts.get(&block).map_or(&[], Vec::as_slice)
    }

    /// The builder has come to an instruction of the method that is inlined `depth` levels deep.
    pub fn parse(&mut self, depth: usize, method: MethodRef, bci: usize) {
        if self.notes.are_kept() {
            self.parsing.truncate(depth);
            let index = self.notes.positions.len() as u32;
            self.notes.positions.push(Position { method, bci: Some(bci as u16), caller: self.parsing.last().copied() });
            self.parsing.push(index);
            self.current = Some(index);
        }
    }

    /// The builder is back at the call that the method at `depth` is making.
    pub fn resume(&mut self, depth: usize) {
        self.current = self.parsing.get(depth).copied();
    }

    /// Records the fate of the call that the method at `depth` is making.
    pub fn decide(&mut self, depth: usize, callee: MethodRef, outcome: Result<&'static str, &'static str>) {
        let Some(&call) = self.parsing.get(depth) else { return };
        let Position { method: caller, bci, .. } = self.notes.positions[call as usize];
        let (Ok(reason) | Err(reason)) = outcome;
        let (depth, bci) = (depth as u32, bci.unwrap_or(0));
        self.notes.inlining.push(Inlining {
            depth,
            position: call,
            caller,
            bci,
            callee,
            is_inlined: outcome.is_ok(),
            reason,
        });
    }
}
