//! Loads, stores, atomics, allocation, monitors and the polls of loops.

use derny_classfile::Kind;
use derny_vm::base::options::flags;
use derny_vm::code::convention::{R10, RAX, RSP};
use derny_vm::code::entries::Entry;
use derny_vm::code::fast_paths::{Extent, Marking, Memory};
use derny_vm::code::masm::Operand as Number;
use derny_vm::code::{fast_paths, stubs};
use derny_vm::model::classes::{ClassRef, Trait};
use derny_vm::model::object::layout;
use derny_vm::model::object::layout::reference_shift;
use iced_x86::Code::*;

use super::Emitter;
use super::operands::{Alu, SCRATCH, absolute, at, byte, dword, indexed, qword, sized, word};
use crate::backend::allocation::{Instruction, Location};
use crate::backend::assembler::Operand::{self, Immediate};
use crate::backend::assembler::{Flag, Label};
use crate::backend::constraints::Register;
use crate::ir::{Access, Atomic, Ty};

/// An array of a constant length up to this has its size worked out while compiling.
const LONGEST_KNOWN_ARRAY: u32 = 1 << 20;

impl<'a> Emitter<'a> {
    pub fn address(&self, access: Access, instruction: &Instruction, first: usize) -> Operand {
        let Memory { base, index, offset } = self.memory(access, instruction, first);
        indexed(base, index, offset)
    }

    /// The address whose base is the input at `first`.
    fn memory(&self, access: Access, instruction: &Instruction, first: usize) -> Memory {
        let index = instruction.inputs.get(first + 1).map(|_| (instruction.register(first + 1), access.scale));
        match instruction.inputs[first] {
            Location::Constant(base) => {
                let base = self.graph.absolute(base).expect("the base is absolute") as i32;
                Memory { base: None, index, offset: base + access.offset }
            }
            _ => Memory { base: Some(instruction.register(first)), index, offset: access.offset },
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

    fn write_barrier(&mut self, slot: Memory) {
        fast_paths::write_barrier(self, slot, if flags().test_cards { Marking::IfClean } else { Marking::Always });
    }

    pub fn load(&mut self, access: Access, instruction: &'a Instruction) {
        let (target, address) = (instruction.output(), self.address(access, instruction, 0));
        self.next_may_fault(instruction);
        match access.is_unsigned {
            true => self.asm.emit(Movzx_r32_rm8, &[dword(target), address]),
            false => self.load_kind(access.kind, target, address),
        }
    }

    pub fn take_address(&mut self, access: Access, instruction: &Instruction) {
        let index = (instruction.inputs.len() > 1).then(|| (instruction.register(1), access.scale));
        self.lea(true, instruction.output(), indexed(Some(instruction.register(0)), index, access.offset));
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
            self.write_barrier(self.memory(access, instruction, 1));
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
            self.write_barrier(self.memory(access, instruction, 1 + usize::from(compares)));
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
        let extent = Extent::Bytes(Number::Constant(class.instance_size));
        fast_paths::allocate(self, result, Number::Constant(class.address()), extent, slow);
    }

    pub fn new_array(&mut self, kind: Kind, instruction: &'a Instruction) {
        let (result, shift) = (instruction.output(), kind.size().ilog2());
        let [length, class] = [0, 1].map(|index| match self.operand(Ty::Int, instruction.inputs[index]) {
            Immediate(known) => Number::Constant(known as u32),
            _ => Number::Register(instruction.register(index)),
        });
        let arguments = [1, 0].map(|index| self.operand(Ty::Long, instruction.inputs[index]));
        let extent = match length {
            Number::Register(length) => Extent::Elements { length, shift: shift as u8 },
            Number::Constant(known @ ..LONGEST_KNOWN_ARRAY) => {
                Extent::Bytes(Number::Constant(layout::array_size(shift, known as usize) as u32))
            }
            Number::Constant(_) => return self.call_runtime(Entry::NewArray, &arguments, instruction),
        };
        let (slow, back) = self.slow_path(Entry::NewArray, arguments.into(), instruction);
        fast_paths::allocate(self, result, class, extent, slow);
        fast_paths::set_length(self, result, length);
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
        fast_paths::poll(self, RSP, slow);
        instruction.result.into_iter().for_each(|answer| self.mov(true, qword(answer), qword(instruction.register(0))));
        self.asm.bind(back);
    }

    /// The profile's first row is counted in line.
    pub fn tally_class(&mut self, cell: u32, instruction: &Instruction) {
        let (object, done) = (instruction.register(0), self.asm.label());
        let other = self.defer(move |emitter| {
            emitter.mov(false, dword(R10), Immediate(cell as i32));
            emitter.asm.call(stubs().profile_type);
            emitter.asm.jump(done);
        });
        self.test(true, qword(object), qword(object));
        self.asm.jump_if(Flag::EQUAL, done);
        self.mov(false, dword(SCRATCH), at(object, 0));
        self.alu(Alu::Cmp, false, dword(SCRATCH), absolute(cell as usize));
        self.asm.jump_if(Flag::NOT_EQUAL, other);
        self.asm.emit(Inc_rm32, &[absolute(cell as usize + 4)]);
        self.asm.bind(done);
    }

    pub fn lock(&mut self, instruction: &'a Instruction) {
        let object = instruction.register(0);
        let (slow, back) = self.slow_path(Entry::MonitorEnter, vec![qword(object)], instruction);
        fast_paths::lock(self, object, instruction.temporaries[0], slow);
        self.asm.bind(back);
    }
}
