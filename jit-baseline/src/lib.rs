//! The baseline compiler: one pass over the bytecode, fast enough to run on the thread that needs the code.
//!
//! Its frames are the interpreter's. Locals stay in their slots; operands stay symbolic, or in registers, until a call
//! or the end of a block needs them in theirs. When the next tier is on, the code also counts branches and classes.
//!
//! This crate is internal. It uses `derny-vm` and `derny-classfile`, and knows nothing of the optimizing compiler.

mod arithmetic;
mod calls;
mod control;
mod detours;
mod linking;
mod notes;
mod objects;
mod operands;
mod probes;
mod profile;
mod values;

use derny_classfile::flow::Blocks;
use derny_classfile::{Code, Insn, Kind, access};
use derny_vm::base::memory::metadata::MetaSlice;
use derny_vm::code::baseline::{BaselineCode, Compiled, InlineCache, Site, SiteKind};
use derny_vm::code::convention::{RAX, RSI};
use derny_vm::code::entries::Entry;
use derny_vm::code::frames::layout;
use derny_vm::code::masm::{Label, Masm, Operand};
use derny_vm::code::notes::{Note, Section};
use derny_vm::code::values::entries::ValueEntries;
use derny_vm::code::{asm, stubs};
use derny_vm::model::Kept;
use derny_vm::model::classes::{CallTarget, MethodRef};
use derny_vm::prelude::Scalarized;
use derny_vm::probes::{MethodPlan, plan_of};
use derny_vm::runtime::tiering::Refusal;
use derny_vm::runtime::tiering::profile::Profile;
use detours::Detour;
use dynasmrt::{DynasmApi, DynasmLabelApi};
use operands::{Item, Place};

struct Compiler<'m> {
    masm: Masm,
    method: MethodRef,
    code: &'m Code<'m>,
    blocks: &'m Blocks,
    profile: Option<Kept<Profile>>,
    plan: Option<Kept<MethodPlan>>,
    block_labels: Vec<Label>,
    /// The instruction being compiled.
    bci: usize,
    stack: Vec<Item>,
    /// The registers that this instruction has taken for itself: general-purpose ones, then `xmm`, a bit for each.
    reserved: u32,
    detours: Vec<(Label, usize, Detour)>,
    sites: Vec<Site>,
    block_entries: Vec<(u16, u32)>,
    /// The target of each inline cache, and the position of the word that is to hold its address.
    inline_caches: Vec<(CallTarget, u32)>,
}

/// Compiles `method`. With a `profile`, the code fills it and reports to the runtime as it gets hot.
pub fn compile(method: MethodRef, profile: Option<Kept<Profile>>) -> Result<Compiled, Refusal> {
    let (code, blocks) = (method.body().code(), &method.analysis().blocks);
    let mut masm = Masm::default();
    masm.reserve_ops(32 * code.bytecode.len());
    let block_labels = blocks.iter().map(|_| masm.label()).collect();
    let mut compiler = Compiler {
        masm,
        method,
        code,
        blocks,
        profile,
        plan: plan_of(method),
        block_labels,
        bci: 0,
        stack: Vec::new(),
        reserved: 0,
        detours: Vec::new(),
        sites: Vec::new(),
        block_entries: Vec::new(),
        inline_caches: Vec::new(),
    };
    let (verified_entry, value_entries) = compiler.emit_method();

    let Compiler { masm, sites, block_entries, inline_caches: targets, .. } = compiler;
    let mut assembled = masm.finish();
    let inline_caches = MetaSlice::from_fn(targets.len(), |index| InlineCache::new(targets[index].0));
    for (cache, &(_, position)) in inline_caches.iter().zip(&targets) {
        assembled.bytes[position as usize..][..4].copy_from_slice(&cache.address().to_le_bytes());
    }
    Ok((
        assembled,
        BaselineCode {
            method,
            verified_entry,
            value_entries,
            sites: sites.into(),
            block_entries: block_entries.into(),
            inline_caches,
        },
    ))
}

impl Compiler<'_> {
    fn emit_plain_entries(&mut self) {
        if !self.method.is_static() {
            self.masm.note(|| Note::Section(Section::Entry));
            self.masm.check_receiver(stubs().inline_cache_miss);
        }
        self.masm.note(|| Note::Section(Section::VerifiedEntry));
    }

    /// Gives the offset of the verified entry that takes references, and those for values.
    fn emit_method(&mut self) -> (u32, Option<ValueEntries>) {
        let value_entries =
            self.method.convention().map(|convention| self.masm.entries_before_baseline_body(self.method, convention));
        if value_entries.is_none() {
            self.emit_plain_entries();
        }
        let verified_entry = self.masm.position();
        self.note_bytecode(None);
        self.masm.check_null_free_arguments(self.method);
        let (poll, hot) = (self.masm.label(), self.masm.label());
        self.emit_prologue(poll, hot);
        self.emit_entry_probes();
        self.emit_blocks();
        self.masm.note(|| Note::Section(Section::Stubs));
        self.emit_detours();
        self.note_bytecode(None);
        for (label, entry) in [(poll, Entry::EntryPoll), (hot, Entry::HotCall)] {
            asm!(self.masm; =>label; mov ebx, self.method.address() as i32);
            self.masm.jump_to(stubs().runtime(entry));
        }
        (verified_entry, value_entries)
    }

    fn emit_prologue(&mut self, poll: Label, hot: Label) {
        let frame_size = layout::frame_size(self.code) as i32;
        asm!(self.masm; lea rax, [rsp - frame_size]);
        self.masm.poll(RAX, poll);
        if let Some(profile) = self.profile {
            self.masm.note(|| Note::Counter("calls"));
            asm!(self.masm; sub DWORD [profile.calls().address() as i32], BYTE 1; js =>hot);
        }
        asm!(self.masm; push rbp; mov rbp, rsp; sub rsp, frame_size);
        self.masm.store_arguments(self.method.argument_kinds());
        self.masm.forget_callers();
        if self.method.body().uses_locks {
            self.masm.load_lock_height();
            asm!(self.masm; mov [rbp + layout::LOCK_HEIGHT], r11d);
        }
        if self.method.is(access::SYNCHRONIZED) {
            if self.method.is_static() {
                asm!(self.masm; mov esi, self.method.class().mirror_address() as i32);
            }
            self.with_slow_path(Entry::MonitorEnter, &[Operand::Register(RSI)], None, |masm, slow| {
                masm.lock(RSI, slow)
            });
        }
    }

    fn emit_blocks(&mut self) {
        let method = self.method;
        let (blocks, frames) = (self.blocks, &method.analysis().frames);
        let mut is_loop_header = vec![false; blocks.len()];
        for (index, block) in blocks.iter().enumerate() {
            block
                .successors
                .iter()
                .filter(|&&successor| successor <= index)
                .for_each(|&header| is_loop_header[header] = true);
        }
        let mut headers = self.block_notes().into_iter();
        for (index, block) in blocks.iter().enumerate() {
            self.masm.bind(self.block_labels[index]);
            let header = headers.next();
            let Some((_, operands)) = frames.slots_at_block(index) else { continue };
            self.start_block(operands);
            self.bci = block.start;
            header.into_iter().for_each(|header| self.masm.note(|| Note::Block(header.into())));
            if is_loop_header[index]
                || self.code.handlers.iter().any(|handler| usize::from(handler.target) == block.start)
            {
                self.block_entries.push((block.start as u16, self.masm.position()));
            }
            if is_loop_header[index] {
                self.note_bytecode(Some(block.start));
                self.emit_loop_header();
            }
            for (bci, insn) in self.code.instructions_between(block.start, block.end) {
                (self.bci, self.reserved) = (bci, 0);
                self.note_bytecode(Some(bci));
                self.emit_with_probes(insn);
                if bci == block.last && insn.falls_through() {
                    self.flush();
                }
            }
        }
    }

    fn emit_instruction(&mut self, insn: Insn) {
        match insn {
            Insn::Nop => {}
            Insn::Null => self.push(Kind::Reference, Place::Constant(0)),
            Insn::Int(value) => self.push(Kind::Int, Place::Constant(value.into())),
            Insn::Long(value) => self.push(Kind::Long, Place::Constant(value)),
            Insn::Float(value) => self.push(Kind::Float, Place::Constant((value.to_bits() as i32).into())),
            Insn::Double(value) => self.push(Kind::Double, Place::Constant(value.to_bits() as i64)),
            Insn::Ldc(index) => self.load_constant(index),
            Insn::Load(kind, local) => self.push(kind, Place::Slot(local.into())),
            Insn::Store(_, local) => self.store_local(local.into()),
            Insn::Increment(local, amount) => {
                self.detach_from_local(local.into());
                asm!(self.masm; add DWORD [rbp + layout::slot_offset(local.into())], amount.into());
            }
            Insn::Stack(operation) => self.shuffle(operation),
            Insn::Binary(kind, operation) => self.binary(kind, operation),
            Insn::Negate(kind) => self.negate(kind),
            Insn::Convert(from, to) => self.convert(from, to),
            Insn::Compare { kind, nan_is_less } => self.compare(kind, nan_is_less),
            Insn::IfZero(kind, condition, target) => {
                self.push(kind, Place::Constant(0));
                self.branch(kind, condition, target);
            }
            Insn::IfCompare(kind, condition, target) => self.branch(kind, condition, target),
            Insn::Goto(target) => {
                self.flush();
                let target = self.label_at(target);
                asm!(self.masm; jmp =>target);
            }
            Insn::Switch(switch) => self.switch(switch),
            Insn::Return(kind) => self.return_value(kind),
            Insn::Throw => {
                let exception = self.pop_to_register();
                self.call_runtime(Entry::Throw, &[Operand::Register(exception)]);
            }
            Insn::ArrayLoad(kind) => self.load_element(kind),
            Insn::ArrayStore(kind) => self.store_element(kind),
            Insn::ArrayLength => self.array_length(),
            Insn::GetStatic(index) | Insn::GetField(index) => self.get_field(insn, index),
            Insn::PutStatic(index) | Insn::PutField(index) => self.put_field(insn, index),
            Insn::Invoke(kind, index) => self.invoke(kind, index),
            Insn::New(index) => self.new_instance(index),
            Insn::NewArray(kind) => self.new_array(kind, None),
            Insn::NewReferenceArray(index) => self.new_array(Kind::Reference, Some(index)),
            Insn::NewMultiArray(index, dimensions) => self.new_multi_array(index, dimensions.into()),
            Insn::CheckCast(index) | Insn::InstanceOf(index) => self.type_test(insn, index),
            Insn::MonitorEnter => self.monitor(Entry::MonitorEnter),
            Insn::MonitorExit => self.monitor(Entry::MonitorExit),
            Insn::Jsr(_) | Insn::Ret(_) => unreachable!("subroutines are inlined before a method runs"),
        }
    }

    fn label_at(&self, bci: usize) -> Label {
        self.block_labels[self.blocks.index_at(bci)]
    }

    fn add_site(&mut self, offset: u32, kind: SiteKind) {
        self.sites.push(Site { offset, bci: self.bci as u16, kind });
    }

    /// The next instruction checks for null by faulting.
    fn next_may_fault(&mut self) {
        self.add_site(self.masm.position() + 1, SiteKind::NullCheck);
    }

    /// Unless the entry throws, the frame must be flushed, with the instruction's operands still in it.
    fn call_runtime(&mut self, entry: Entry, arguments: &[Operand]) {
        self.masm.call_runtime(entry, arguments);
        self.add_site(self.masm.position(), SiteKind::Runtime);
    }
}
