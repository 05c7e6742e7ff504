//! The few instructions that the fast paths are made of, each in its shortest encoding.
//!
//! Neither assembler's own encoder would serve both: `dynasm` pads an instruction whose registers are chosen at run
//! time, and iced has tables to build, which would delay the interpreter's start.

use smallvec::SmallVec;

use crate::convention::{RBP, RSP, Register};

/// `base + (index << shift) + offset`.
#[derive(Clone, Copy, Debug)]
pub struct Memory {
    pub base: Option<Register>,
    pub index: Option<(Register, u8)>,
    pub offset: i32,
}

impl Memory {
    pub fn at(base: Register, offset: i32) -> Self {
        Self { base: Some(base), index: None, offset }
    }

    pub fn absolute(address: u32) -> Self {
        Self { base: None, index: None, offset: address as i32 }
    }

    pub(super) fn plus(self, offset: i32) -> Self {
        Self { offset: self.offset + offset, ..self }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Place {
    Reg(Register),
    Mem(Memory),
    Imm(i32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Size {
    Byte,
    Dword,
    Qword,
}

/// The first four have the numbers that the encoding gives them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mnemonic {
    Add = 0,
    And = 4,
    Sub = 5,
    Cmp = 7,
    Mov,
    Lea,
    Test,
    Shr,
    Bts,
    /// It ignores its source.
    PrefetchForWriting,
}

pub(super) const LOCK_PREFIX: u8 = 0xf0;
const REX: u8 = 0x40;

pub(super) fn push(register: Register) -> SmallVec<[u8; 2]> {
    with_register_in_opcode(0x50, register)
}

pub(super) fn pop(register: Register) -> SmallVec<[u8; 2]> {
    with_register_in_opcode(0x58, register)
}

fn with_register_in_opcode(opcode: u8, register: Register) -> SmallVec<[u8; 2]> {
    (register >= 8).then_some(REX | 1).into_iter().chain([opcode | register & 7]).collect()
}

pub(super) fn encode(mnemonic: Mnemonic, size: Size, target: Place, source: Place) -> SmallVec<[u8; 16]> {
    use Mnemonic::{Add, And, Bts, Cmp, Lea, Mov, PrefetchForWriting, Shr, Sub, Test};
    use Place::{Imm, Mem, Reg};
    let (wide, number) = (u8::from(size != Size::Byte), mnemonic as u8);
    let full = if size == Size::Byte { 1 } else { 4 };
    // ModRM's first field holds a register or more of the opcode, and its second a register or memory.
    let (opcode, first, second, immediate_size) = match (mnemonic, target, source) {
        (Add | And | Sub | Cmp, _, Imm(-128..=127)) if size != Size::Byte => (0x83, number, target, 1),
        (Add | And | Sub | Cmp, _, Imm(_)) => (0x80 + wide, number, target, full),
        (Add | And | Sub | Cmp, Reg(register), _) => (8 * number + 2 + wide, register, source, 0),
        (Add | And | Sub | Cmp, _, Reg(register)) => (8 * number + wide, register, target, 0),
        (Mov, _, Imm(_)) => (0xc6 + wide, 0, target, full),
        (Mov, Reg(register), _) => (0x8a + wide, register, source, 0),
        (Mov, _, Reg(register)) => (0x88 + wide, register, target, 0),
        (Lea, Reg(register), Mem(_)) => (0x8d, register, source, 0),
        (Test, _, Imm(_)) => (0xf6 + wide, 0, target, full),
        (Test, _, Reg(register)) => (0x84 + wide, register, target, 0),
        (Shr, _, Imm(_)) => (0xc0 + wide, 5, target, 1),
        (Bts, _, Imm(_)) => (0xba, 5, target, 1),
        (PrefetchForWriting, Mem(_), _) => (0x0d, 1, target, 0),
        _ => unreachable!("{mnemonic:?} cannot take {target:?} and {source:?}"),
    };
    let (base, index) = match second {
        Reg(register) => (register, 0),
        Mem(memory) => (memory.base.unwrap_or(0), memory.index.map_or(0, |index| index.0)),
        Imm(_) => unreachable!("{mnemonic:?} cannot write a number"),
    };
    let mut bytes = SmallVec::new();
    let extension = u8::from(size == Size::Qword) << 3 | first >> 3 << 2 | index >> 3 << 1 | base >> 3;
    // Without the prefix, the byte registers from 4 on would be `ah` and its kin.
    if extension != 0 || size == Size::Byte && [target, source].iter().any(|place| matches!(place, Reg(4..))) {
        bytes.push(REX | extension);
    }
    if matches!(mnemonic, Bts | PrefetchForWriting) {
        bytes.push(0x0f);
    }
    bytes.push(opcode);
    match second {
        Mem(memory) => encode_address(&mut bytes, first, memory),
        _ => bytes.push(fields(3, first, base)),
    }
    if let Imm(value) = source {
        bytes.extend_from_slice(&value.to_le_bytes()[..immediate_size]);
    }
    bytes
}

/// A ModRM or SIB byte.
fn fields(high: u8, middle: u8, low: u8) -> u8 {
    high << 6 | (middle & 7) << 3 | low & 7
}

/// In ModRM, `rsp` means that a SIB byte follows. There it means no index, and `rbp` in mode 0 means no base.
fn encode_address(bytes: &mut SmallVec<[u8; 16]>, first: u8, Memory { base, index, offset }: Memory) {
    let (mode, offset_size) = match (base, offset) {
        (None, _) => (0, 4),
        (Some(base), 0) if base & 7 != RBP => (0, 0),
        (_, -128..=127) => (1, 1),
        _ => (2, 4),
    };
    match (base, index) {
        (Some(base), None) if base & 7 != RSP => bytes.push(fields(mode, first, base)),
        _ => {
            let (index, shift) = index.unwrap_or((RSP, 0));
            bytes.extend_from_slice(&[fields(mode, first, RSP), fields(shift, index, base.unwrap_or(RBP))]);
        }
    }
    bytes.extend_from_slice(&offset.to_le_bytes()[..offset_size]);
}

#[cfg(test)]
mod tests {
    use iced_x86::{Decoder, Encoder, Instruction, OpKind};

    use super::Mnemonic::*;
    use super::Place::{Imm, Mem, Reg};
    use super::*;

    fn named(size: Size, register: Register) -> iced_x86::Register {
        match size {
            Size::Byte => iced_x86::Register::AL + u32::from(if register < 4 { register } else { register + 4 }),
            Size::Dword => iced_x86::Register::EAX + u32::from(register),
            Size::Qword => iced_x86::Register::RAX + u32::from(register),
        }
    }

    fn has_operand(decoded: &Instruction, position: u32, size: Size, place: Place) -> bool {
        let bits = [8, 32, 64][size as usize];
        let full = |register: Option<Register>| register.map_or_else(Default::default, |r| named(Size::Qword, r));
        match place {
            Reg(register) => decoded.op_register(position) == named(size, register),
            Imm(value) => decoded.immediate(position) as i32 == value,
            Mem(Memory { base, index, offset }) => {
                decoded.op_kind(position) == OpKind::Memory
                    && (decoded.memory_base(), decoded.memory_index()) == (full(base), full(index.map(|index| index.0)))
                    && decoded.memory_index_scale() == index.map_or(1, |index| 1 << index.1)
                    && decoded.memory_displacement32() as i32 == offset
                    && [format!("rm{bits}"), format!("r{bits}_m")]
                        .iter()
                        .any(|form| format!("{:?}", decoded.code()).contains(form))
            }
        }
    }

    #[test]
    fn iced_reads_back_what_was_encoded() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let mnemonic = random.choice([Add, And, Sub, Cmp, Mov, Lea, Test, Shr, Bts]).unwrap();
            let sizes = [Size::Byte, Size::Dword, Size::Qword];
            let size = *random.choice(&sizes[usize::from(matches!(mnemonic, Lea | Bts))..]).unwrap();
            let numbers = [0, 1, 127, 128, -1, -128, -129, i32::MAX, i32::MIN];
            let memory = Mem(Memory {
                base: Some(random.u8(..17)).filter(|&base| base < 16),
                index: Some((random.u8(..32), random.u8(..4))).filter(|&(index, _)| index < 16 && index != RSP),
                offset: random.choice(numbers).unwrap(),
            });
            let is_small = size == Size::Byte || matches!(mnemonic, Shr | Bts);
            let number = Imm(if is_small { random.i32(0..128) } else { random.choice(numbers).unwrap() });
            let [one, other] = [(); 2].map(|()| Reg(random.u8(..16)));
            let forms = [(one, number), (memory, number), (one, other), (memory, one), (one, memory)];
            let allowed = match mnemonic {
                Shr | Bts => 0..2,
                Test => 0..4,
                Lea => 4..5,
                _ => 0..5,
            };
            let (target, source) = forms[random.usize(allowed)];

            let bytes = encode(mnemonic, size, target, source);
            let decoded = Decoder::new(64, &bytes, 0).decode();
            assert!(
                format!("{:?}", decoded.mnemonic()) == format!("{mnemonic:?}")
                    && has_operand(&decoded, 0, size, target)
                    && has_operand(&decoded, 1, size, source)
                    && Encoder::new(64).encode(&decoded, 0).ok() == Some(bytes.len()),
                "{mnemonic:?} {size:?} {target:?}, {source:?} became {decoded}"
            );
        }
    }
}
