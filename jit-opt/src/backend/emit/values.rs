//! Buffers for values, and scalarized calls.

use derny_classfile::Kind;
use derny_vm::base::memory::ZEROS;
use derny_vm::code::convention::{RAX, RBX};
use derny_vm::code::entries::Entry;
use derny_vm::code::masm::Masm;
use derny_vm::code::optimized::Request;
use derny_vm::code::values::entries::ValueEntries;
use derny_vm::code::values::{Convention, result_locations};
use derny_vm::model::classes::{ClassRef, Trait};
use iced_x86::Code;

use super::Emitter;
use super::operands::{SCRATCH, absolute, at, byte, dword, qword};
use crate::backend::allocation::{Instruction, Location};
use crate::backend::assembler::Operand::Immediate;
use crate::backend::assembler::{Flag, Label};
use crate::backend::constraints::register_at;
use crate::ir::Ty;

impl<'a> Emitter<'a> {
    /// The entries that come before a scalarized body. Nothing has been emitted yet.
    pub fn value_entries(&mut self, request: Request, convention: &'static Convention) -> ValueEntries {
        let mut masm = Masm::default();
        let entries = masm.entries_before_optimized_body(request.method, convention);
        let code = masm.finish();
        self.asm.append(&code);
        self.notes.start_with(code.notes);
        entries
    }

    /// For a method that takes references although it has null-free parameters.
    pub fn check_null_free_arguments(&mut self, request: Request) {
        let mut masm = Masm::default();
        masm.check_null_free_arguments(request.method);
        self.asm.append(&masm.finish());
    }

    pub fn call_scalarized_entry(&mut self, callee: u32, convention: &Convention) -> Label {
        self.mov(false, dword(RBX), Immediate(callee as i32));
        self.mov(false, dword(SCRATCH), absolute(convention.entry_address() as usize));
        self.asm.emit(Code::Call_rm64, &[qword(SCRATCH)]);
        self.asm.here()
    }

    /// Makes the parts of a result valid whatever its marker is.
    pub fn complete_result(&mut self, class: ClassRef) {
        let done = self.asm.label();
        let load = self.defer(move |emitter| {
            let places =
                result_locations(class.parts().iter().map(|part| part.kind)).expect("the result is scalarized");
            emitter.mov(false, dword(SCRATCH), Immediate(ZEROS as i32));
            emitter.test(true, qword(RAX), qword(RAX));
            emitter.move_if(Flag::NOT_EQUAL, true, SCRATCH, qword(RAX));
            for (part, register) in class.parts().iter().zip(places.into_iter().filter_map(register_at)) {
                emitter.load_kind(part.kind, register, at(SCRATCH, part.offset() as i32));
            }
            emitter.asm.jump(done);
        });
        self.asm.emit(Code::Test_rm8_imm8, &[byte(RAX), Immediate(1)]);
        self.asm.jump_if(Flag::EQUAL, load);
        self.asm.bind(done);
    }

    pub fn buffer(&mut self, class: ClassRef, instruction: &'a Instruction) {
        let (result, address) = (instruction.output(), Immediate(class.address() as i32));
        let (allocated, done) = (self.asm.label(), self.asm.label());
        if let Location::Register(marker) = instruction.inputs[0] {
            self.mov(true, qword(result), qword(marker));
            self.asm.emit(Code::Test_rm8_imm8, &[byte(marker), Immediate(1)]);
            self.asm.jump_if(Flag::EQUAL, done);
        }
        let slow = self.defer(move |emitter| {
            emitter.call_runtime(Entry::NewInstance, &[address], instruction);
            emitter.asm.jump(allocated);
        });
        match class.has(Trait::PlainAllocation) {
            true => self.bump_allocate(class, result, slow),
            false => self.asm.jump(slow),
        }
        self.asm.bind(allocated);
        // The collector allows plain stores into an object until it next runs.
        for (part, &held) in class.parts().iter().zip(&instruction.inputs[1..]) {
            let (kind, register) = match (held, part.kind) {
                (Location::Register(register), kind) => (kind, register),
                (_, Kind::Float) => (Kind::Int, SCRATCH),
                (_, Kind::Double) => (Kind::Long, SCRATCH),
                (_, kind) => (kind, SCRATCH),
            };
            self.transfer(Ty::of(kind), Location::Register(register), held);
            let source = self.as_stored(kind, register, SCRATCH);
            self.store_kind(kind, at(result, part.offset() as i32), source);
        }
        self.asm.bind(done);
    }
}
