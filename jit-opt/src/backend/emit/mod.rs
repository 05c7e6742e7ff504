//! Emits the allocated instructions, and the tables that the runtime needs to walk and deoptimize their frames.
//!
//! Below `rbp` come the baseline frame if the code takes one over, or its header if a tool takes stacks; then the
//! spill slots, the saved vectors, and the outgoing stack words.

mod arithmetic;
mod calls;
mod conditions;
mod loop_heads;
mod memory;
mod moves;
mod notes;
mod operands;
mod opto;
mod probes;
mod saved_vectors;
mod sites;
mod twins;
mod values;
mod vector_api;
mod vectors;

use derny_vm::base::options::flags;
use derny_vm::code::convention::{RAX, RBP, RBX, RSI, RSP, STACK_ARGUMENTS};
use derny_vm::code::entries::Entry;
use derny_vm::code::frames::layout;
use derny_vm::code::notes::DataKind;
use derny_vm::code::optimized::{Compiled, Request};
use derny_vm::code::{convention, fast_paths, stubs};
use derny_vm::probes::keeps_stacks;
use derny_vm::runtime::tiering::Refusal;
use derny_vm::threads::offsets as thread;
use iced_x86::Code;
use operands::{Alu, SCRATCH, absolute, at, dword, in_thread, indexed, qword};

use super::allocation::{Allocation, Instruction, Move, Step};
use super::assembler::Operand::Immediate;
use super::assembler::{Assembler, Flag, Label};
use super::constraints::{Register, argument_locations};
use super::places::Places;
use crate::ir::cfg::Cfg;
use crate::ir::{BlockId, Graph, NodeId, Op};

/// A frame up to this size may overstep the stack's limit, into the reserve.
const UNCHECKED_FRAME: u32 = 4096;
const LOOP_ALIGNMENT: u32 = 32;

type Deferred<'a> = Box<dyn FnOnce(&mut Emitter<'a>) + 'a>;

pub struct Emitter<'a> {
    asm: Assembler,
    graph: &'a Graph,
    allocation: &'a Allocation,
    places: Places<'a>,
    /// The words between `rbp` and the spill slots.
    inherited_words: u32,
    frame_size: u32,
    /// The bytes of the widest vector, which are what a move of any vector copies.
    vector_size: usize,
    block_labels: Vec<Label>,
    /// What listings call the first block.
    first_block_number: u32,
    twins: twins::Twins<'a>,
    /// Slow paths, which come after the blocks.
    deferred: Vec<(Label, Deferred<'a>)>,
    /// Constants that are read from memory, after the code.
    pool: Vec<(u128, Label)>,
    jump_tables: Vec<(Label, Vec<Label>)>,
    tables: sites::Recorder,
    notes: notes::Recorder,
}

fn outgoing_words(graph: &Graph, node: NodeId) -> usize {
    match graph[node].op {
        Op::Call { signature: Some(signature), .. } => signature.stack_words(),
        Op::Call { .. } => argument_locations(graph, node)
            .iter()
            .filter(|location| matches!(location, convention::Location::Stack(_)))
            .count(),
        Op::NewMultiArray(_) => graph[node].inputs.len(),
        _ => 0,
    }
}

pub fn emit(places: Places, cfg: &Cfg, request: Request) -> Result<Compiled, Refusal> {
    let Places { graph, allocation, slots } = places;
    let nodes = || cfg.order.iter().flat_map(|&block| &graph[block].nodes).copied();
    let may_be_walked = |node: NodeId| graph[node].op.may_collect() || matches!(graph[node].op, Op::Probe { .. });
    let inherited_words = match request.osr_bci {
        Some(_) => layout::frame_size(request.method.body().code()) as u32 / 8,
        None if keeps_stacks() && nodes().any(may_be_walked) => layout::HEADER_SIZE as u32 / 8,
        None => 0,
    };
    let vector_size = nodes().map(|node| vectors::size_of(graph[node].op)).max().unwrap_or(0);
    let saved_words = if vector_size > 0 { saved_vectors::area_words(graph, allocation) } else { 0 };
    let words = inherited_words
        + slots.words
        + saved_words
        + nodes().map(|node| outgoing_words(graph, node)).max().unwrap_or(0) as u32;
    if words > u32::from(u16::MAX) {
        return Err("its frame is too large".into());
    }
    if graph.states.iter().any(|state| state.virtual_objects.len() > usize::from(u8::MAX)) {
        return Err("too many removed objects are live at once".into());
    }
    let mut asm = Assembler::default();
    let block_labels = graph.blocks.iter().map(|_| asm.label()).collect();
    let mut emitter = Emitter {
        asm,
        graph,
        allocation,
        places,
        inherited_words,
        frame_size: 8 * words,
        vector_size,
        block_labels,
        first_block_number: 0,
        twins: twins::Twins::default(),
        deferred: Vec::new(),
        pool: Vec::new(),
        jump_tables: Vec::new(),
        tables: sites::Recorder::default(),
        notes: notes::Recorder::new(graph, request),
    };
    // A method that calls nothing ends soon, or polls in its loops, and its frame fits in the stack's reserve.
    let must_poll = nodes().any(|node| matches!(graph[node].op, Op::Call { .. }))
        || emitter.frame_size > UNCHECKED_FRAME
        || flags().deoptimize_a_lot
        || flags().refine_a_lot;
    let value_entries = graph.convention.map(|convention| emitter.value_entries(request, convention));
    let entry = emitter.emit_entry(request, must_poll);
    if twins::are_worth_it(graph, cfg) {
        emitter.emit_twins(cfg);
    } else {
        emitter.emit_body(cfg);
    }
    emitter.emit_data();
    let (mut code, offsets) = emitter.asm.finish();
    let (tables, objects) = emitter.tables.finish(graph, &offsets)?;
    code.notes = emitter.notes.finish(request, offsets.of(entry), &offsets, &tables);
    Ok(Compiled {
        version: request.version,
        code,
        entry: value_entries.map_or(offsets.of(entry), |entries| entries.by_reference),
        value_entries,
        frame_size: emitter.frame_size,
        tables,
        objects,
        seen_objects: Vec::new(),
        dependencies: Vec::new(),
    })
}

impl fast_paths::Assembler for Emitter<'_> {
    type Label = Label;

    fn label(&mut self) -> Label {
        self.asm.label()
    }

    fn bind(&mut self, label: Label) {
        self.asm.bind(label);
    }

    fn add_bytes(&mut self, bytes: &[u8]) {
        self.asm.data(bytes);
    }

    fn call_stub(&mut self, stub: usize) {
        self.asm.call(stub);
    }

    fn branch(&mut self, condition: Flag, target: Label) {
        self.asm.jump_if(condition, target);
    }

    fn detour(&mut self, condition: Flag, back: Label, path: impl FnOnce(&mut Self) + 'static) {
        let start = self.defer(move |emitter| {
            path(emitter);
            emitter.asm.jump(back);
        });
        self.asm.jump_if(condition, start);
    }
}

impl<'a> Emitter<'a> {
    /// Gives a label for code that is emitted after the blocks.
    fn defer(&mut self, emit: impl FnOnce(&mut Emitter<'a>) + 'a) -> Label {
        let label = self.asm.label();
        self.deferred.push((label, Box::new(emit)));
        self.notes.defer();
        label
    }

    fn reset_stack_pointer(&mut self) {
        self.asm.emit(Code::Lea_r64_m, &[qword(RSP), at(RBP, -(self.frame_size as i32))]);
    }

    /// Gives the verified entry, or that for on-stack replacement.
    fn emit_entry(&mut self, request: Request, must_poll: bool) -> Label {
        if request.osr_bci.is_some() {
            let entry = self.asm.here();
            self.reset_stack_pointer();
            return entry;
        }
        let convention = self.graph.convention;
        if convention.is_none() && !request.method.is_static() {
            self.alu(Alu::Cmp, false, dword(RAX), at(RSI, 0));
            self.asm.jump_out(Some(Flag::NOT_EQUAL), stubs().inline_cache_miss);
        }
        let (entry, frame_size) = (self.asm.here(), self.frame_size as i32);
        if convention.is_none() {
            self.check_null_free_arguments(request);
        }
        if must_poll {
            let lowest = if self.frame_size > UNCHECKED_FRAME { RAX } else { RSP };
            let slow = self.defer(move |emitter| {
                emitter.mov(false, dword(RBX), Immediate(request.method.address() as i32));
                emitter.mov(true, qword(RAX), qword(lowest));
                let by_reference = stubs().runtime(Entry::EntryPoll);
                emitter.asm.jump_out(
                    None,
                    convention.map_or(by_reference, |convention| convention.scalarized.adapters().to_poll),
                );
            });
            if lowest == RAX {
                self.asm.emit(Code::Lea_r64_m, &[qword(RAX), at(RSP, -frame_size)]);
            }
            fast_paths::poll(self, lowest, slow);
        }
        self.asm.emit(Code::Push_r64, &[qword(RBP)]);
        self.mov(true, qword(RBP), qword(RSP));
        if frame_size > 0 {
            self.alu(Alu::Sub, true, qword(RSP), Immediate(frame_size));
        }
        if self.inherited_words > 0 {
            self.mov(false, at(RBP, layout::CALLERS), Immediate(0));
        }
        entry
    }

    /// Whether the block has nothing to do but to jump on.
    fn is_empty(&self, block: BlockId) -> bool {
        let (code, graph) = (&self.allocation.blocks[block.index()], self.graph);
        graph[graph.terminator(block)].op == Op::Goto
            && code.steps.len() == 1
            && graph[block].phis.iter().all(|phi| !self.allocation.is_spilled_early.contains(phi.index()))
            && code.exit_moves.iter().all(|found| self.places.is_needless(found))
    }

    /// Where a jump to `block` really goes. Every loop has a poll, so this ends.
    fn destination(&self, mut block: BlockId) -> BlockId {
        while self.is_empty(block) {
            block = self.graph[block].successors[0];
        }
        block
    }

    fn label_of(&self, block: BlockId) -> Label {
        self.block_labels[self.destination(block).index()]
    }

    fn emit_body(&mut self, cfg: &Cfg) {
        self.resume_probing(false);
        self.emit_blocks(cfg);
        self.emit_slow_paths();
    }

    fn emit_blocks(&mut self, cfg: &Cfg) {
        let mut layout = super::layout::lay_out(self.graph, cfg);
        layout.aligned.iter_mut().for_each(|block| *block = self.destination(*block));
        layout.order.retain(|&block| block == crate::ir::ENTRY || !self.is_empty(block));
        for (index, &block) in layout.order.iter().enumerate() {
            if layout.aligned.contains(&block) {
                self.asm.align(LOOP_ALIGNMENT);
            }
            self.asm.bind(self.block_labels[block.index()]);
            self.note_block(block);
            self.emit_block(block, layout.order.get(index + 1).map(|&next| self.block_labels[next.index()]));
        }
    }

    fn spill_if_early(&mut self, value: NodeId, register: Option<Register>) {
        if let Some(Move { from, to, .. }) = self.places.early_spill(value, register) {
            self.transfer(self.graph[value].ty, to, from);
        }
    }

    fn emit_block(&mut self, block: BlockId, next: Option<Label>) {
        let (graph, code) = (self.graph, &self.allocation.blocks[block.index()]);
        graph[block].phis.iter().for_each(|&phi| self.spill_if_early(phi, code.entry.register_of(phi)));
        for step in &code.steps {
            if self.leaves_out(step) {
                continue;
            }
            self.note_step(block, step);
            match step {
                Step::Move(found) if self.places.is_needless(found) => {}
                Step::Move(Move { from, to, value }) => self.transfer(graph[*value].ty, *to, *from),
                Step::Instruction(instruction) if graph[instruction.node].op.is_terminator() => {
                    self.emit_terminator(block, instruction, next)
                }
                Step::Instruction(instruction) => {
                    self.emit_instruction(block, instruction);
                    self.spill_if_early(instruction.node, instruction.result);
                }
            }
        }
    }

    fn jump_unless_next(&mut self, target: Label, next: Option<Label>) {
        if Some(target) != next {
            self.note_jump(target);
            self.asm.jump(target);
        }
    }

    fn emit_terminator(&mut self, block: BlockId, instruction: &'a Instruction, next: Option<Label>) {
        let (graph, successors) = (self.graph, &self.graph[block].successors);
        match graph[instruction.node].op {
            Op::Goto => {
                self.emit_parallel(&self.allocation.blocks[block.index()].exit_moves);
                self.go_on_from(block, next);
            }
            Op::Branch(test) => {
                let [passed, failed] = [0, 1].map(|index| self.label_of(successors[index]));
                let prefers_failing =
                    next != Some(failed) && graph[successors[1]].frequency > graph[successors[0]].frequency;
                let (test, taken, otherwise) = if next == Some(passed) || prefers_failing {
                    (test.negated(), failed, passed)
                } else {
                    (test, passed, failed)
                };
                self.note_branch(block, test, instruction, taken);
                self.jump_if(test, instruction, taken);
                self.jump_unless_next(otherwise, next);
            }
            Op::Switch(index) => {
                let positions = graph.jump_tables[index as usize].iter();
                let targets = Vec::from_iter(positions.map(|&position| self.label_of(successors[position as usize])));
                // The copies of a dispatch share one table.
                let shared = self.jump_tables.iter().find(|table| table.1 == targets).map(|table| table.0);
                let table = shared.unwrap_or_else(|| self.asm.label());
                self.jump_tables.extend(shared.is_none().then_some((table, targets)));
                self.mov(false, dword(SCRATCH), indexed(None, Some((instruction.register(0), 2)), i32::MAX));
                self.asm.last_word_is_address_of(table);
                self.asm.emit(Code::Jmp_rm64, &[qword(SCRATCH)]);
            }
            Op::Catch => {
                let returns_to = successors
                    .first()
                    .filter(|&&first| !matches!(graph[graph[first].nodes[0]].op, Op::Exception { .. }));
                returns_to.into_iter().for_each(|&normal| self.jump_unless_next(self.label_of(normal), next));
            }
            Op::Return => {
                self.pass_arguments(instruction);
                self.asm.emit(Code::Leaveq, &[]);
                self.asm.emit(Code::Retnq, &[]);
            }
            _ => {}
        }
    }

    fn emit_instruction(&mut self, block: BlockId, instruction: &'a Instruction) {
        let node = &self.graph[instruction.node];
        match node.op {
            Op::Parameter(convention::Location::Stack(word)) => {
                self.load_word(node.ty, instruction.output(), at(RBP, STACK_ARGUMENTS + 8 * i32::from(word)))
            }
            Op::OsrValue(slot) => {
                self.load_word(node.ty, instruction.output(), at(RBP, layout::slot_offset(slot.into())))
            }
            Op::Parameter(_) | Op::ResultPart(_) | Op::KeepAlive | Op::Blackhole | Op::Fence { is_full: false } => {}
            Op::Exception { .. } => self.resume_probing(false),
            Op::Binary(operation) => self.binary(operation, instruction),
            Op::Unary(operation) => self.unary(operation, instruction),
            Op::FusedMultiplyAdd => self.fused_multiply_add(instruction),
            Op::ScaledAdd { scale, offset } => {
                let address = indexed(Some(instruction.register(0)), Some((instruction.register(1), scale)), offset);
                self.lea(node.ty.is_wide(), instruction.output(), address);
            }
            Op::Compare { nan_is_less } => self.compare(nan_is_less, instruction),
            Op::Select(test) => self.select(test, instruction),
            Op::Guard(test, reason) => {
                let trap = self.trap(instruction, reason);
                self.jump_if(test.negated(), instruction, trap);
            }
            Op::Vector(lanes, shape) => self.vector_instruction(lanes, shape, instruction),
            Op::Unpacked(species) => self.unpack(species, instruction),
            Op::CurrentThread => self.mov(true, qword(instruction.output()), in_thread(thread::OBJECT)),
            Op::Load(access) => self.load(access, instruction),
            Op::Store(access) => self.store(access, instruction),
            Op::Atomic(operation, access) => self.atomic(operation, access, instruction),
            Op::Fence { is_full: true } => self.asm.emit_locked(Code::Add_rm32_imm8, &[at(RSP, -64), Immediate(0)]),
            Op::SpinHint => self.asm.emit(Code::Pause, &[]),
            Op::New(class) => self.new_instance(class, instruction),
            Op::NewArray(kind) => self.new_array(kind, instruction),
            Op::NewMultiArray(class) => self.new_multi_array(class, instruction),
            Op::Lock => self.lock(instruction),
            Op::Unlock => fast_paths::unlock_last(self),
            Op::Poll => self.loop_poll(instruction),
            Op::Call { target, is_cached, signature } => self.call(block, target, is_cached, signature, instruction),
            Op::Buffer(class) => self.buffer(class, instruction),
            Op::Leaf(leaf, _) => self.call_leaf(leaf, instruction),
            Op::Throw(entry) => self.throw(block, entry, instruction),
            Op::Probe { probe, is_pretested } => self.probe(probe, is_pretested, instruction),
            Op::RuntimeProbe(probe) => self.runtime_probe(probe, instruction),
            Op::Watched { may_be_null, mask } => {
                self.watched(instruction.output(), &instruction.inputs, may_be_null, mask)
            }
            Op::Address(access) => self.take_address(access, instruction),
            Op::InThread(offset) => self.load_word(node.ty, instruction.output(), in_thread(offset)),
            Op::Silence => self.silence(instruction.output()),
            Op::SetInSnippet(is_in_snippet) => self.set_in_snippet(is_in_snippet),
            Op::LastLock => fast_paths::load_last_lock(self, instruction.output()),
            Op::Increment(word) => self.increment(word, instruction),
            Op::AddToSum(sum) => self.add_to_sum(sum, instruction),
            Op::CountAt(row) => self.count_at(row, instruction),
            Op::Tally(cell) => self.asm.emit(Code::Inc_rm32, &[absolute(cell as usize)]),
            Op::TallyClass(cell) => self.tally_class(cell, instruction),
            other => unreachable!("{other} is not an instruction"),
        }
    }

    fn emit_slow_paths(&mut self) {
        while !self.deferred.is_empty() {
            for (label, emit) in std::mem::take(&mut self.deferred) {
                self.asm.bind(label);
                self.notes.start_slow_path(label);
                emit(self);
            }
        }
    }

    fn emit_data(&mut self) {
        if !self.pool.is_empty() || !self.jump_tables.is_empty() {
            self.asm.align(16);
        }
        for &(bits, label) in &self.pool {
            self.asm.bind(label);
            self.notes.add_data(label, if bits >> 32 == 0 { DataKind::Words32 } else { DataKind::Words64 }, 16);
            self.asm.data(&bits.to_le_bytes());
        }
        for (table, targets) in std::mem::take(&mut self.jump_tables) {
            self.asm.bind(table);
            self.notes.add_data(table, DataKind::JumpTable, 4 * targets.len());
            for target in targets {
                self.asm.data(&[0; 4]);
                self.asm.last_word_is_address_of(target);
            }
        }
    }
}
