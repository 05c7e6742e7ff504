//! Calls of Java methods, of the runtime and of leaves.

use derny_vm::code::baseline::InlineCache;
use derny_vm::code::convention::{R10, RAX, RBX, RSI, RSP};
use derny_vm::code::entries::Entry;
use derny_vm::code::leaves::Leaf;
use derny_vm::code::optimized::SiteKind;
use derny_vm::code::values::Signature;
use derny_vm::code::{fast_paths, masm, stubs};
use derny_vm::model::classes::member::offsets as method;
use derny_vm::model::classes::{CallTarget, Dispatch, MethodRef, State};
use derny_vm::prelude::Scalarized;
use derny_vm::threads::offsets as thread;
use iced_x86::Code;

use super::Emitter;
use super::operands::{Alu, SCRATCH, absolute, at, dword, in_thread, qword};
use crate::backend::allocation::Instruction;
use crate::backend::assembler::Label;
use crate::backend::assembler::Operand::{self, Immediate};
use crate::ir::{BlockId, Op};

impl<'a> Emitter<'a> {
    fn call_through_method(&mut self, entry: i32) -> Label {
        self.asm.emit(Code::Call_rm64, &[at(RBX, entry)]);
        self.asm.here()
    }

    /// The runtime points the call at the callee's compiled code while there is some.
    fn call_directly(&mut self, callee: MethodRef) -> Label {
        let address = Immediate(callee.address() as i32);
        if callee.linker.is_some() || callee.class().state() < State::Linked || callee.try_body().is_err() {
            self.mov(false, dword(RBX), address);
            return self.call_through_method(method::ENTRY);
        }
        let trampoline = self.tables.trampoline_to(callee).unwrap_or_else(|| {
            self.defer(move |emitter| {
                emitter.mov(false, dword(RBX), address);
                emitter.asm.emit(Code::Jmp_rm64, &[at(RBX, method::ENTRY)]);
            })
        });
        let return_address = self.asm.patchable_call();
        self.tables.add_direct_call(callee, return_address, trampoline);
        return_address
    }

    pub fn call(
        &mut self,
        block: BlockId,
        target: CallTarget,
        is_cached: bool,
        signature: Option<&Signature>,
        instruction: &'a Instruction,
    ) {
        self.pass_arguments(instruction);
        let call_selected = |emitter: &mut Self, is_checked: bool| match signature.map(Signature::adapters) {
            Some(adapters) => emitter.asm.call(if is_checked { adapters.dispatch_checked } else { adapters.dispatch }),
            None => emitter.call_through_method(if is_checked { method::CHECKED_ENTRY } else { method::ENTRY }),
        };
        let return_address = match target.dispatch {
            Dispatch::Direct => match signature.and(target.method.existing_convention()) {
                Some(convention) => self.call_scalarized_entry(target.method.address(), convention),
                None => self.call_directly(target.method),
            },
            _ if is_cached => {
                let cache = self.tables.add_inline_cache(target);
                self.mov(false, dword(R10), Immediate(cache as i32));
                self.mov(false, dword(RAX), at(R10, InlineCache::CLASS));
                self.mov(false, dword(RBX), at(R10, InlineCache::METHOD));
                call_selected(self, true)
            }
            Dispatch::Vtable(_) => {
                self.mov(false, dword(RAX), at(RSI, 0));
                self.mov(false, dword(RBX), at(RAX, target.dispatch.encode()));
                call_selected(self, false)
            }
            Dispatch::Selector(selector) => {
                self.mov(false, dword(RAX), at(RSI, 0));
                fast_paths::answer_selector(self, RAX, masm::Operand::Constant(selector), stubs().selector_miss);
                self.mov(false, dword(RBX), dword(SCRATCH));
                call_selected(self, false)
            }
        };
        self.add_call_site(return_address, block, instruction);
        self.resume_probing(false);
        signature.and_then(|signature| signature.result).into_iter().for_each(|class| self.complete_result(class));
    }

    /// Records the site with the landing pads that follow the instruction, if any do.
    fn add_call_site(&mut self, return_address: Label, block: BlockId, instruction: &Instruction) {
        let graph = self.graph;
        let is_last = graph[block].nodes.ends_with(&[instruction.node, graph.terminator(block)]);
        let pads =
            graph[block].successors.iter().filter(|_| is_last).filter_map(|&pad| match graph[graph[pad].nodes[0]].op {
                Op::Exception { depth, bci } => Some((depth, bci, self.block_labels[pad.index()])),
                _ => None,
            });
        let pads: Vec<_> = pads.collect();
        self.add_site(return_address, SiteKind::Call, instruction, &pads);
    }

    pub fn throw(&mut self, block: BlockId, entry: Entry, instruction: &Instruction) {
        let arguments = self.graph[instruction.node].inputs.iter().zip(&instruction.inputs);
        for ((&value, &location), place) in arguments.zip((thread::ARGUMENTS..).step_by(8)) {
            self.store_to(self.graph[value].ty, in_thread(place), location);
        }
        let return_address = self.asm.call(stubs().runtime(entry));
        self.add_call_site(return_address, block, instruction);
    }

    /// The runtime keeps all registers, and updates the references in them.
    pub fn call_runtime(&mut self, entry: Entry, arguments: &[Operand], instruction: &Instruction) {
        arguments
            .iter()
            .zip((thread::ARGUMENTS..).step_by(8))
            .for_each(|(&argument, place)| self.mov(true, in_thread(place), argument));
        self.enter_runtime(entry, instruction);
        instruction.result.into_iter().for_each(|result| self.mov(true, qword(result), qword(SCRATCH)));
    }

    /// The runtime may deoptimize, throw or exit, so owed counts are paid, and are taken back if it returns here.
    pub fn enter_runtime(&mut self, entry: Entry, instruction: &Instruction) {
        self.add_to_owed(instruction, 1);
        self.save_vectors(instruction);
        let return_address = self.asm.call(stubs().runtime(entry));
        self.add_site(return_address, SiteKind::Runtime, instruction, &[]);
        self.restore_vectors(instruction);
        self.add_to_owed(instruction, -1);
        self.resume_probing(true);
    }

    pub fn call_leaf(&mut self, leaf: Leaf, instruction: &Instruction) {
        self.pass_arguments(instruction);
        self.alu(Alu::And, true, qword(RSP), Immediate(-16));
        self.asm.emit(Code::Call_rm64, &[absolute(leaf.table_address())]);
        self.reset_stack_pointer();
    }
}
