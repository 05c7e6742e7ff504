//! What the emitter tells listings about its code. Nothing here emits an instruction, or does any work unless notes are
//! kept. The lines of the opto listing come from [`super::opto`].

use derny_vm::code::notes::{Block, CallKind, Constant, DataKind, Note, Notes, Position, Section};
use derny_vm::code::observers::{self, Detail};
use derny_vm::code::optimized::{Request, SiteKind, Tables};
use derny_vm::model::classes::{Dispatch, MethodRef};
use derny_vm::probes::ProbeRef;
use hashbrown::HashMap;

use super::Emitter;
use crate::backend::allocation::{Instruction, Step};
use crate::backend::assembler::{Label, Offsets};
use crate::ir::{BlockId, Graph, NodeId, Op, Question, Test};

/// The notes, while offsets are still labels.
pub struct Recorder {
    notes: Notes,
    entries: Vec<(Label, Note)>,
    /// The position of the code that is being emitted.
    position: Option<u32>,
    probe: Option<ProbeRef>,
    /// The slow paths that are still to come, each with the position and the probe that it serves.
    deferred: std::collections::VecDeque<(Option<u32>, Option<ProbeRef>)>,
    slow_paths: Vec<Label>,
    /// Where the code for each call starts.
    calls: Vec<(Label, CallKind, MethodRef)>,
}

impl Recorder {
    pub fn new(graph: &Graph, request: Request) -> Self {
        let mut notes = graph.origins.notes.clone();
        let position = notes.are_kept().then(|| {
            notes.positions.push(Position { method: request.method, bci: request.osr_bci, caller: None });
            notes.positions.len() as u32 - 1
        });
        let (entries, deferred, slow_paths, calls) = Default::default();
        Self { notes, entries, position, probe: None, deferred, slow_paths, calls }
    }

    /// Takes over the notes of the value entries, which start the code and end at its verified entry.
    pub fn start_with(&mut self, entries: Notes) {
        self.notes.entries = entries.entries;
    }

    /// Slow paths are emitted in the order in which they were deferred.
    pub fn defer(&mut self) {
        if self.notes.are_kept() {
            self.deferred.push_back((self.position, self.probe));
        }
    }

    pub fn start_slow_path(&mut self, label: Label) {
        if let Some((position, probe)) = self.deferred.pop_front() {
            self.enter_probe(label, probe);
            self.position = position;
            self.slow_paths.push(label);
            self.entries.push((label, Note::Bytecode(position)));
        }
    }

    fn enter_probe(&mut self, label: Label, probe: Option<ProbeRef>) {
        if std::mem::replace(&mut self.probe, probe) != probe {
            self.entries.push((label, Note::Probe(probe.map(|probe| format!("{probe:?}")))));
        }
    }

    pub fn add_data(&mut self, label: Label, kind: DataKind, length: usize) {
        if self.notes.are_kept() {
            self.enter_probe(label, None);
            self.entries.extend([(label, Note::Bytecode(None)), (label, Note::Data(kind, length as u32))]);
        }
    }

    pub fn finish(self, request: Request, entry: u32, offsets: &Offsets, tables: &Tables) -> Notes {
        let mut notes = self.notes;
        if !notes.are_kept() {
            return notes;
        }
        let entry_position = notes.positions.len() as u32 - 1;
        let entries = &mut notes.entries;
        if entries.is_empty() {
            entries.extend((entry > 0).then_some((0, Note::Section(Section::Entry))));
            entries.push((
                entry,
                Note::Section(if request.osr_bci.is_some() { Section::OsrEntry } else { Section::VerifiedEntry }),
            ));
        }
        entries.push((entry, Note::Bytecode(Some(entry_position))));

        let sites_after = |offset: u32| &tables.sites[tables.sites.partition_point(|site| site.offset <= offset)..];
        let mut last = None;
        let starts = self.slow_paths.iter().map(|&label| offsets.of(label));
        for (start, end) in starts.clone().zip(starts.skip(1).chain([u32::MAX])) {
            let trap = sites_after(start).first().filter(|site| matches!(site.kind, SiteKind::Trap(_)));
            let is_trap = trap.is_some_and(|site| site.offset <= end);
            let section = if is_trap { Section::Traps } else { Section::Stubs };
            if last.replace(section) != Some(section) {
                entries.push((start, Note::Section(section)));
            }
        }
        for &(start, kind, callee) in &self.calls {
            let Some(site) = sites_after(offsets.of(start)).iter().find(|site| site.kind == SiteKind::Call) else {
                continue;
            };
            // The runtime's own table names the calls that it patches.
            if !tables.direct_calls.iter().any(|call| call.offset + 4 == site.offset) {
                entries.push((site.offset - 1, Note::Call(kind, Some(callee))));
            }
        }
        entries.extend(self.entries.into_iter().map(|(label, note)| (offsets.of(label), note)));
        entries.sort_by_key(|entry| entry.0);
        add_predecessors(entries);
        notes
    }
}

/// They differ from the graph's, as empty blocks are not emitted.
fn add_predecessors(entries: &mut [(u32, Note)]) {
    let blocks =
        entries.iter_mut().filter_map(|entry| if let Note::Block(block) = &mut entry.1 { Some(block) } else { None });
    let (blocks, mut predecessors) = (Vec::from_iter(blocks), HashMap::<u32, Vec<u32>>::new());
    for block in &blocks {
        block.successors.iter().for_each(|&successor| predecessors.entry(successor).or_default().push(block.number));
    }
    blocks.into_iter().for_each(|block| block.predecessors = predecessors.remove(&block.number).unwrap_or_default());
}

impl Emitter<'_> {
    fn keeps_notes(&self) -> bool {
        self.notes.notes.are_kept()
    }

    fn keeps_opto_lines(&self) -> bool {
        self.keeps_notes() && observers::want(Detail::Opto)
    }

    fn note(&mut self, note: Note) {
        self.notes.entries.push((self.asm.here(), note));
    }

    pub(super) fn note_block(&mut self, block: BlockId) {
        if !self.keeps_notes() {
            return;
        }
        let graph = self.graph;
        if matches!(graph[graph[block].nodes[0]].op, Op::Exception { .. }) {
            self.note(Note::Section(Section::ExceptionHandler));
        }
        let mut successors = Vec::from_iter(
            graph[block].successors.iter().map(|&next| self.destination(next).0 + self.first_block_number),
        );
        successors.dedup();
        let frequency = Some(graph[block].frequency.into());
        self.note(Note::Block(Box::new(Block {
            number: block.0 + self.first_block_number,
            successors,
            predecessors: Vec::new(),
            frequency,
        })));
        graph.origins.sunk_counts(block).iter().for_each(|&position| self.note(Note::SunkCount(position)));
        graph[block].phis.iter().for_each(|&phi| self.note_ir(phi));
        // What comes before the block's first instruction has nothing to do with the block above.
        self.notes.position = None;
        self.note(Note::Bytecode(None));
    }

    pub(super) fn note_step(&mut self, block: BlockId, step: &Step) {
        if !self.keeps_notes() {
            return;
        }
        if let Step::Instruction(instruction) = step {
            self.note_node(instruction.node);
        }
        if self.keeps_opto_lines() {
            self.opto_lines(block, step).into_iter().for_each(|line| self.note(Note::Opto(line)));
        }
    }

    /// The branch goes to `taken` if `test` passes.
    pub(super) fn note_branch(&mut self, block: BlockId, test: Test, instruction: &Instruction, taken: Label) {
        if self.keeps_opto_lines() {
            self.note(Note::Opto(self.branch_line(block, test, instruction, taken)));
        }
    }

    pub(super) fn note_jump(&mut self, target: Label) {
        if self.keeps_opto_lines() {
            self.note(Note::Opto(self.jump_line(target)));
        }
    }

    fn note_ir(&mut self, node: NodeId) {
        if observers::want(Detail::Ir) {
            self.note(Note::Ir(self.graph.node_text(node)));
        }
    }

    fn note_node(&mut self, node: NodeId) {
        let graph = self.graph;
        // A node that no bytecode accounts for passes for part of the one before it.
        if let Some(position) = graph.origins.of(node).filter(|&position| Some(position) != self.notes.position) {
            self.notes.position = Some(position);
            self.note(Note::Bytecode(Some(position)));
        }
        let own =
            if let Op::Probe { probe, .. } | Op::RuntimeProbe(probe) = graph[node].op { Some(probe) } else { None };
        self.notes.enter_probe(self.asm.here(), own.or(graph.origins.probe_of(node)));
        self.note_ir(node);
        let named = match (graph[node].op, graph[node].op.test().map(|test| test.0.question)) {
            (Op::New(class) | Op::NewMultiArray(class), _) => Some(class),
            (_, Some(Question::Instance { class, .. } | Question::Initialized(class))) => Some(class),
            _ => None,
        };
        for class in graph[node].inputs.iter().filter_map(|&input| graph.known_class(input)).chain(named) {
            self.notes.notes.name_constant(class.address() as usize, || Constant::Class(class));
        }
        for &input in &graph[node].inputs {
            if let Op::Method(method) = graph[input].op {
                self.notes.notes.name_constant(method.address() as usize, || Constant::Method(method));
            }
        }
        if let Op::Call { target, .. } = graph[node].op {
            let kind = match target.dispatch {
                Dispatch::Direct if target.method.is_static() => CallKind::Static,
                Dispatch::Direct => CallKind::Direct,
                _ => CallKind::Virtual,
            };
            self.notes.calls.push((self.asm.here(), kind, target.method));
            self.notes.notes.name_constant(target.method.address() as usize, || Constant::Method(target.method));
        }
    }
}
