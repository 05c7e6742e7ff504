//! Operands, and the instructions that come in a form for each size and kind of operand.

use derny_vm::code::convention::{R11, R15, RBP};
use iced_x86::{Code, MemoryOperand, Register as Iced};

use super::Emitter;
use crate::backend::allocation::{Instruction, Location};
use crate::backend::assembler::{Flag, Operand};
use crate::backend::constraints::{Register, XMM0};
use crate::ir::{NodeId, Ty};
use derny_vm::base::cpu::cpu;

pub const SCRATCH: Register = R11;
pub const FLOAT_SCRATCH: Register = XMM0 + 15;

pub fn qword(register: Register) -> Operand {
    Operand::Register(Iced::RAX + u32::from(register))
}

pub fn dword(register: Register) -> Operand {
    Operand::Register(Iced::EAX + u32::from(register))
}

pub fn word(register: Register) -> Operand {
    Operand::Register(Iced::AX + u32::from(register))
}

pub fn byte(register: Register) -> Operand {
    // The high-byte registers come between `bl` and `spl`.
    Operand::Register(Iced::AL + u32::from(if register < 4 { register } else { register + 4 }))
}

pub fn sized(is_wide: bool, register: Register) -> Operand {
    if is_wide { qword(register) } else { dword(register) }
}

pub fn xmm(register: Register) -> Operand {
    Operand::Register(Iced::XMM0 + u32::from(register - XMM0))
}

/// The narrowest form of a vector register that holds `size` bytes.
pub fn vector(register: Register, size: usize) -> Operand {
    let first = match size {
        ..=16 => Iced::XMM0,
        32 => Iced::YMM0,
        _ => Iced::ZMM0,
    };
    Operand::Register(first + u32::from(register - XMM0))
}

/// `base + (index << scale) + offset`.
pub fn indexed(base: Option<Register>, index: Option<(Register, u8)>, offset: i32) -> Operand {
    let full = |register: Option<Register>| register.map_or(Iced::None, |register| Iced::RAX + u32::from(register));
    let offset_size = if base.is_none() { 8 } else { u32::from(offset != 0) };
    let scale = index.map_or(1, |index| 1 << index.1);
    Operand::Memory(MemoryOperand::new(
        full(base),
        full(index.map(|index| index.0)),
        scale,
        offset.into(),
        offset_size,
        false,
        Iced::None,
    ))
}

pub fn at(base: Register, offset: i32) -> Operand {
    indexed(Some(base), None, offset)
}

pub fn absolute(address: usize) -> Operand {
    indexed(None, None, address as i32)
}

pub fn in_thread(offset: i32) -> Operand {
    at(R15, offset)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Alu {
    Add,
    Sub,
    And,
    Or,
    Xor,
    Cmp,
}

/// For each operation and size: into memory, from a register or memory, with a byte, with a double word.
const ALU: [[[Code; 4]; 2]; 6] = {
    use Code::*;
    [
        [
            [Add_rm32_r32, Add_r32_rm32, Add_rm32_imm8, Add_rm32_imm32],
            [Add_rm64_r64, Add_r64_rm64, Add_rm64_imm8, Add_rm64_imm32],
        ],
        [
            [Sub_rm32_r32, Sub_r32_rm32, Sub_rm32_imm8, Sub_rm32_imm32],
            [Sub_rm64_r64, Sub_r64_rm64, Sub_rm64_imm8, Sub_rm64_imm32],
        ],
        [
            [And_rm32_r32, And_r32_rm32, And_rm32_imm8, And_rm32_imm32],
            [And_rm64_r64, And_r64_rm64, And_rm64_imm8, And_rm64_imm32],
        ],
        [
            [Or_rm32_r32, Or_r32_rm32, Or_rm32_imm8, Or_rm32_imm32],
            [Or_rm64_r64, Or_r64_rm64, Or_rm64_imm8, Or_rm64_imm32],
        ],
        [
            [Xor_rm32_r32, Xor_r32_rm32, Xor_rm32_imm8, Xor_rm32_imm32],
            [Xor_rm64_r64, Xor_r64_rm64, Xor_rm64_imm8, Xor_rm64_imm32],
        ],
        [
            [Cmp_rm32_r32, Cmp_r32_rm32, Cmp_rm32_imm8, Cmp_rm32_imm32],
            [Cmp_rm64_r64, Cmp_r64_rm64, Cmp_rm64_imm8, Cmp_rm64_imm32],
        ],
    ]
};

/// An SSE instruction and its AVX form.
pub type Simd = (Code, Code);

/// The code that lies `steps` after `first` in iced's list, which follows the encoding.
pub fn code_after(first: Code, steps: u8) -> Code {
    Code::try_from(first as usize + usize::from(steps)).expect("the family has this member")
}

impl Instruction {
    /// The register of an input whose policy asks for one.
    pub fn register(&self, index: usize) -> Register {
        let Location::Register(register) = self.inputs[index] else { unreachable!("the input is in a register") };
        register
    }

    pub fn output(&self) -> Register {
        self.result.expect("the instruction has a result")
    }
}

impl Emitter<'_> {
    /// How many words below `rbp` a value's slot starts.
    pub fn slot_index(&self, value: NodeId) -> u32 {
        self.inherited_words + self.places.slots.depth[&value]
    }

    pub fn slot(&self, value: NodeId) -> Operand {
        at(RBP, -8 * self.slot_index(value) as i32)
    }

    pub fn pooled(&mut self, bits: u128) -> Operand {
        let known = self.pool.iter().find(|entry| entry.0 == bits).map(|entry| entry.1);
        Operand::Data(known.unwrap_or_else(|| {
            let label = self.asm.label();
            self.pool.push((bits, label));
            label
        }))
    }

    /// An input as the last operand of an instruction. A constant that fits no immediate goes through the scratch register.
    pub fn operand(&mut self, ty: Ty, location: Location) -> Operand {
        match location {
            Location::Register(register) if ty.is_floating() => xmm(register),
            Location::Register(register) => sized(ty.is_wide(), register),
            Location::Slot(value) => self.slot(value),
            Location::Constant(node) => match self.graph.absolute(node) {
                Some(bits) if ty.is_floating() => self.pooled(u128::from(bits as u64)),
                Some(bits) if i32::try_from(bits).is_ok() => Operand::Immediate(bits as i32),
                _ => {
                    self.transfer(ty, Location::Register(SCRATCH), location);
                    qword(SCRATCH)
                }
            },
        }
    }

    pub fn alu(&mut self, operation: Alu, is_wide: bool, target: Operand, source: Operand) {
        let form = match (target, source) {
            (_, Operand::Immediate(value)) => {
                if i8::try_from(value).is_ok() {
                    2
                } else {
                    3
                }
            }
            (Operand::Memory(_), _) => 0,
            _ => 1,
        };
        self.asm.emit(ALU[operation as usize][usize::from(is_wide)][form], &[target, source]);
    }

    /// Does not change the flags.
    pub fn mov(&mut self, is_wide: bool, target: Operand, source: Operand) {
        let codes = match (target, source) {
            _ if target == source && is_wide => return,
            (Operand::Register(_), Operand::Immediate(_)) => [Code::Mov_r32_imm32, Code::Mov_rm64_imm32],
            (_, Operand::Immediate(_)) => [Code::Mov_rm32_imm32, Code::Mov_rm64_imm32],
            (Operand::Memory(_), _) => [Code::Mov_rm32_r32, Code::Mov_rm64_r64],
            _ => [Code::Mov_r32_rm32, Code::Mov_r64_rm64],
        };
        self.asm.emit(codes[usize::from(is_wide)], &[target, source]);
    }

    pub fn by_size(&mut self, is_wide: bool, codes: [Code; 2], operands: &[Operand]) {
        self.asm.emit(codes[usize::from(is_wide)], operands);
    }

    pub fn lea(&mut self, is_wide: bool, target: Register, address: Operand) {
        self.by_size(is_wide, [Code::Lea_r32_m, Code::Lea_r64_m], &[sized(is_wide, target), address]);
    }

    pub fn test(&mut self, is_wide: bool, first: Operand, second: Operand) {
        match (first, second) {
            (_, Operand::Immediate(_)) => {
                self.by_size(is_wide, [Code::Test_rm32_imm32, Code::Test_rm64_imm32], &[first, second])
            }
            (_, Operand::Memory(_)) | (Operand::Immediate(_), _) => self.test(is_wide, second, first),
            _ => self.by_size(is_wide, [Code::Test_rm32_r32, Code::Test_rm64_r64], &[first, second]),
        }
    }

    pub fn move_if(&mut self, flag: Flag, is_wide: bool, target: Register, source: Operand) {
        let first = if is_wide { Code::Cmovo_r64_rm64 } else { Code::Cmovo_r32_rm32 };
        self.asm.emit(code_after(first, 3 * flag.0), &[sized(is_wide, target), source]);
    }

    pub fn set_if(&mut self, flag: Flag, target: Register) {
        self.asm.emit(code_after(Code::Seto_rm8, flag.0), &[byte(target)]);
    }

    /// An instruction that has the same operands in both forms.
    pub fn simd(&mut self, (sse, avx): Simd, operands: &[Operand]) {
        self.asm.emit(if cpu().has_avx2 { avx } else { sse }, operands);
    }

    /// `target = left op right`, where the SSE form overwrites its left operand.
    pub fn simd_binary(&mut self, (sse, avx): Simd, target: Operand, left: Operand, mut right: Operand) {
        if cpu().has_avx2 {
            return self.asm.emit(avx, &[target, left, right]);
        }
        if target != left {
            if target == right {
                right = xmm(FLOAT_SCRATCH);
                // The left operand may be in the scratch register itself.
                if left == right {
                    self.asm.emit(sse, &[left, target]);
                    return self.asm.emit(Code::Movaps_xmm_xmmm128, &[target, left]);
                }
                self.asm.emit(Code::Movaps_xmm_xmmm128, &[right, target]);
            }
            self.asm.emit(Code::Movaps_xmm_xmmm128, &[target, left]);
        }
        self.asm.emit(sse, &[target, right]);
    }
}
