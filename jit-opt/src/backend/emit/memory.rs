//! Loads, stores, atomics, allocation, monitors and the polls of loops. The fast paths repeat those of the VM's macro
//! assembler, so a change to one has to be made to the other.

use derny_classfile::Kind;
use derny_vm::classes::{ClassRef, Trait};
use derny_vm::code::convention::{RAX, RSP};
use derny_vm::code::stubs;
use derny_vm::memory::CARD_TABLE;
use derny_vm::object::layout::{
    self, CARD_SHIFT, CONTENDED, DIRTY_CARD, LENGTH_OFFSET, LOCKED, STATE_OFFSET, reference_shift,
};
use derny_vm::options::flags;
use derny_vm::runtime::entries::Entry;
use derny_vm::threads::locks::RECURSIVE;
use derny_vm::threads::offsets as thread;
use iced_x86::Code::*;

use super::Emitter;
use super::operands::{Alu, SCRATCH, absolute, at, byte, dword, in_thread, indexed, qword, sized, word};
use crate::backend::allocation::{Instruction, Location};
use crate::backend::assembler::Operand::{self, Immediate};
use crate::backend::assembler::{Flag, Label};
use crate::backend::constraints::Register;
use crate::ir::{Access, Atomic, Ty};

/// An array of a constant length up to this has its size worked out while compiling.
const LONGEST_KNOWN_ARRAY: i64 = 1 << 20;

impl<'a> Emitter<'a> {
    /// The address whose base is the input at `first`.
    pub fn address(&self, access: Access, instruction: &Instruction, first: usize) -> Operand {
        let index = instruction.inputs.get(first + 1).map(|_| (instruction.register(first + 1), access.scale));
        match instruction.inputs[first] {
            Location::Constant(base) => {
                indexed(None, index, self.graph.absolute(base).expect("the base is absolute") as i32 + access.offset)
            }
            _ => indexed(Some(instruction.register(first)), index, access.offset),
        }
    }

    pub fn shift_reference(&mut self, code: iced_x86::Code, register: Register) {
        if reference_shift() != 0 {
            self.asm.emit(code, &[qword(register), Immediate(reference_shift() as i32)]);
        }
    }

    /// A register that holds the value in `source` as the heap does: itself, or `spare`.
    pub fn as_stored(&mut self, kind: Kind, source: Register, spare: Register) -> Register {
        if kind != Kind::Reference || reference_shift() == 0 {
            return source;
        }
        self.mov(true, qword(spare), qword(source));
        self.shift_reference(Shr_rm64_imm8, spare);
        spare
    }

    fn write_barrier(&mut self, address: Operand) {
        let card = match address {
            Operand::Memory(slot) if slot.base == iced_x86::Register::None && slot.index == slot.base => {
                absolute(layout::card_of(slot.displacement as usize).addr())
            }
            _ => {
                self.lea(true, SCRATCH, address);
                self.asm.emit(Shr_rm64_imm8, &[qword(SCRATCH), Immediate(CARD_SHIFT as i32)]);
                at(SCRATCH, CARD_TABLE as i32)
            }
        };
        let (dirty, done) = ([card, Immediate(DIRTY_CARD.into())], self.asm.label());
        // One cache line holds the cards of 32 KB, so threads that share no object would still fight over it.
        if flags().test_cards {
            let mark = self.defer(move |emitter| {
                emitter.asm.emit(Mov_rm8_imm8, &dirty);
                emitter.asm.jump(done);
            });
            self.asm.emit(Cmp_rm8_imm8, &dirty);
            self.asm.jump_if(Flag::NOT_EQUAL, mark);
        } else {
            self.asm.emit(Mov_rm8_imm8, &dirty);
        }
        self.asm.bind(done);
    }

    pub fn load(&mut self, access: Access, instruction: &'a Instruction) {
        let (target, address) = (instruction.output(), self.address(access, instruction, 0));
        self.next_may_fault(instruction);
        self.load_kind(access.kind, target, address);
    }

    pub fn load_kind(&mut self, kind: Kind, target: Register, address: Operand) {
        match kind {
            Kind::Boolean | Kind::Byte => self.asm.emit(Movsx_r32_rm8, &[dword(target), address]),
            Kind::Char => self.asm.emit(Movzx_r32_rm16, &[dword(target), address]),
            Kind::Short => self.asm.emit(Movsx_r32_rm16, &[dword(target), address]),
            Kind::Reference => {
                self.mov(false, dword(target), address);
                self.shift_reference(Shl_rm64_imm8, target);
            }
            kind => self.load_word(Ty::of(kind), target, address),
        }
    }

    pub fn store(&mut self, access: Access, instruction: &'a Instruction) {
        let (address, size) = (self.address(access, instruction, 1), access.kind.size());
        if let Location::Constant(value) = instruction.inputs[0] {
            let bits = self.graph.bits(value).expect("the constant is a number") as i32;
            self.next_may_fault(instruction);
            return match size {
                1 => self.asm.emit(Mov_rm8_imm8, &[address, Immediate((bits as i8).into())]),
                2 => self.asm.emit(Mov_rm16_imm16, &[address, Immediate((bits as i16).into())]),
                _ => self.mov(size == 8, address, Immediate(bits)),
            };
        }
        let source = self.as_stored(access.kind, instruction.register(0), SCRATCH);
        self.next_may_fault(instruction);
        self.store_kind(access.kind, address, source);
        if access.kind == Kind::Reference && !access.skips_barrier {
            self.write_barrier(address);
        }
    }

    /// A reference has been compressed already.
    pub fn store_kind(&mut self, kind: Kind, address: Operand, source: Register) {
        match (kind.size(), kind) {
            (1, _) => self.asm.emit(Mov_rm8_r8, &[address, byte(source)]),
            (2, _) => self.asm.emit(Mov_rm16_r16, &[address, word(source)]),
            (_, Kind::Reference) => self.mov(false, address, dword(source)),
            (_, kind) => self.store_word(Ty::of(kind), address, source),
        }
    }

    pub fn atomic(&mut self, operation: Atomic, access: Access, instruction: &Instruction) {
        let (kind, is_wide, result) = (access.kind, access.kind == Kind::Long, instruction.output());
        let compares = matches!(operation, Atomic::CompareAndSet | Atomic::CompareAndExchange);
        let address = self.address(access, instruction, 1 + usize::from(compares));
        // The result's register starts out with the value to expect, to store or to add.
        let first = self.as_stored(kind, instruction.register(usize::from(compares)), result);
        self.mov(true, qword(result), qword(first));
        match operation {
            Atomic::Exchange => {
                self.by_size(is_wide, [Xchg_rm32_r32, Xchg_rm64_r64], &[address, sized(is_wide, result)])
            }
            Atomic::Add => self
                .asm
                .emit_locked(if is_wide { Xadd_rm64_r64 } else { Xadd_rm32_r32 }, &[address, sized(is_wide, result)]),
            _ => {
                let new = self.as_stored(kind, instruction.register(0), SCRATCH);
                self.asm.emit_locked(
                    if is_wide { Cmpxchg_rm64_r64 } else { Cmpxchg_rm32_r32 },
                    &[address, sized(is_wide, new)],
                );
            }
        }
        if operation == Atomic::CompareAndSet {
            self.set_if(Flag::EQUAL, RAX);
            self.asm.emit(Movzx_r32_rm8, &[dword(RAX), byte(RAX)]);
        } else if kind == Kind::Reference {
            self.shift_reference(Shl_rm64_imm8, result);
        }
        // The result is early or reserved, so the address is still good.
        if kind == Kind::Reference {
            self.write_barrier(address);
        }
    }

    /// Gives the label of a path that calls the runtime, and the label at which it comes back.
    fn slow_path(&mut self, entry: Entry, arguments: Vec<Operand>, instruction: &'a Instruction) -> (Label, Label) {
        let back = self.asm.label();
        let slow = self.defer(move |emitter| {
            emitter.call_runtime(entry, &arguments, instruction);
            emitter.asm.jump(back);
        });
        (slow, back)
    }

    /// The scratch register holds the end of the object, which starts at `result`.
    fn claim(&mut self, result: Register, class: Operand, slow: Label) {
        self.alu(Alu::Cmp, true, qword(SCRATCH), in_thread(thread::TLAB_END));
        self.asm.jump_if(Flag::ABOVE, slow);
        self.mov(true, in_thread(thread::TLAB_TOP), qword(SCRATCH));
        self.mov(false, at(result, 0), class);
    }

    pub fn new_instance(&mut self, class: ClassRef, instruction: &'a Instruction) {
        let (result, address) = (instruction.output(), Immediate(class.address() as i32));
        if !class.has(Trait::PlainAllocation) {
            return self.call_runtime(Entry::NewInstance, &[address], instruction);
        }
        let (slow, back) = self.slow_path(Entry::NewInstance, vec![address], instruction);
        self.bump_allocate(class, result, slow);
        self.asm.bind(back);
    }

    pub fn bump_allocate(&mut self, class: ClassRef, result: Register, slow: Label) {
        self.mov(true, qword(result), in_thread(thread::TLAB_TOP));
        self.lea(true, SCRATCH, at(result, class.instance_size as i32));
        self.claim(result, Immediate(class.address() as i32), slow);
    }

    pub fn new_array(&mut self, kind: Kind, instruction: &'a Instruction) {
        let (result, shift) = (instruction.output(), kind.size().ilog2());
        let [length, class] = [0, 1].map(|index| self.operand(Ty::Int, instruction.inputs[index]));
        let arguments = [1, 0].map(|index| self.operand(Ty::Long, instruction.inputs[index]));
        let (slow, back) = self.slow_path(Entry::NewArray, arguments.into(), instruction);
        self.mov(true, qword(result), in_thread(thread::TLAB_TOP));
        match length {
            Immediate(known) if (0..LONGEST_KNOWN_ARRAY).contains(&known.into()) => {
                self.lea(true, SCRATCH, at(result, layout::array_size(shift, known as usize) as i32))
            }
            Immediate(_) => self.asm.jump(slow),
            _ => {
                // A negative length, taken as unsigned, never fits the buffer.
                self.lea(
                    true,
                    SCRATCH,
                    indexed(
                        Some(result),
                        Some((instruction.register(0), shift as u8)),
                        (layout::array_base() + layout::object_alignment() - 1) as i32,
                    ),
                );
                self.alu(Alu::And, true, qword(SCRATCH), Immediate(-(layout::object_alignment() as i32)));
            }
        }
        self.claim(result, class, slow);
        self.mov(false, at(result, LENGTH_OFFSET as i32), length);
        self.asm.bind(back);
    }

    pub fn new_multi_array(&mut self, class: ClassRef, instruction: &'a Instruction) {
        let (count, result) = (instruction.inputs.len() as i32, instruction.output());
        instruction
            .inputs
            .iter()
            .rev()
            .zip(0..)
            .for_each(|(&length, word)| self.store_to(Ty::Int, at(RSP, 8 * word), length));
        self.lea(true, result, at(RSP, 8 * (count - 1)));
        self.call_runtime(
            Entry::NewMultiArray,
            &[Immediate(class.address() as i32), qword(result), Immediate(count)],
            instruction,
        );
    }

    pub fn loop_poll(&mut self, instruction: &'a Instruction) {
        let back = self.asm.label();
        let slow = self.defer(move |emitter| {
            emitter.enter_runtime(Entry::Poll, instruction);
            instruction.result.into_iter().for_each(|answer| emitter.watch_again(answer, instruction));
            emitter.asm.jump(back);
        });
        self.poll(RSP, slow);
        instruction.result.into_iter().for_each(|answer| self.mov(true, qword(answer), qword(instruction.register(0))));
        self.asm.bind(back);
    }

    pub fn lock(&mut self, instruction: &'a Instruction) {
        let (object, top, push) = (instruction.register(0), instruction.temporaries[0], self.asm.label());
        let (slow, back) = self.slow_path(Entry::MonitorEnter, vec![qword(object)], instruction);
        self.mov(true, qword(top), in_thread(thread::LOCK_TOP));
        self.alu(Alu::Cmp, true, qword(top), in_thread(thread::LOCK_END));
        self.asm.jump_if(Flag::EQUAL, slow);
        self.mov(true, qword(SCRATCH), at(top, -8));
        self.alu(Alu::And, true, qword(SCRATCH), Immediate(!RECURSIVE as i32));
        self.alu(Alu::Cmp, true, qword(SCRATCH), qword(object));
        self.lea(true, SCRATCH, at(object, RECURSIVE as i32));
        self.asm.jump_if(Flag::EQUAL, push);
        self.asm.emit_locked(Bts_rm32_imm8, &[at(object, STATE_OFFSET as i32), Immediate(LOCKED.ilog2() as i32)]);
        self.asm.jump_if(Flag::BELOW, slow);
        self.mov(true, qword(SCRATCH), qword(object));
        self.asm.bind(push);
        self.mov(true, at(top, 0), qword(SCRATCH));
        self.alu(Alu::Add, true, qword(top), Immediate(8));
        self.mov(true, in_thread(thread::LOCK_TOP), qword(top));
        self.asm.bind(back);
    }

    pub fn last_lock(&mut self, result: Register) {
        self.mov(true, qword(result), in_thread(thread::LOCK_TOP));
        self.mov(true, qword(result), at(result, -8));
        self.alu(Alu::And, true, qword(result), Immediate(!RECURSIVE as i32));
    }

    pub fn unlock(&mut self) {
        let (done, state) = (self.asm.label(), at(SCRATCH, STATE_OFFSET as i32));
        let wake = self.defer(move |emitter| {
            emitter.mov(true, in_thread(thread::ARGUMENTS), qword(SCRATCH));
            emitter.asm.call(stubs().runtime(Entry::WakeContender));
            emitter.asm.jump(done);
        });
        self.mov(true, qword(SCRATCH), in_thread(thread::LOCK_TOP));
        self.alu(Alu::Sub, true, qword(SCRATCH), Immediate(8));
        self.mov(true, in_thread(thread::LOCK_TOP), qword(SCRATCH));
        self.mov(true, qword(SCRATCH), at(SCRATCH, 0));
        self.asm.emit(Test_rm8_imm8, &[byte(SCRATCH), Immediate(RECURSIVE as i32)]);
        self.asm.jump_if(Flag::NOT_EQUAL, done);
        self.asm.emit_locked(And_rm32_imm8, &[state, Immediate(!LOCKED as i32)]);
        self.asm.emit(Test_rm8_imm8, &[state, Immediate(CONTENDED as i32)]);
        self.asm.jump_if(Flag::NOT_EQUAL, wake);
        self.asm.bind(done);
    }
}
