//! Templates for constants, locals and the operand stack.

use derny_classfile::{Insn, Kind, StackOp, opcode};
use derny_code::asm;
use derny_code::convention::{RCX, RDI, RDX, RSI};
use derny_code::frames::layout::slot_offset;
use derny_code::masm::Masm;
use dynasmrt::{DynasmApi, DynasmLabelApi};

use crate::interpreter::Steps;

const LOCAL_0: i8 = slot_offset(0) as i8;

pub(super) fn push_immediate(m: &mut Masm, length: usize) {
    asm!(m; push rax);
    if length == 2 {
        asm!(m; movsx eax, BYTE [r13 + 1]);
    } else {
        asm!(m; movzx eax, WORD [r13 + 1]; bswap eax; sar eax, 16);
    }
    m.next(length);
}

fn push_constant(m: &mut Masm, kind: Kind, bits: u64) {
    m.push_operand(kind);
    match u32::try_from(bits) {
        Ok(0) => asm!(m; xor eax, eax),
        Ok(small) => asm!(m; mov eax, small as i32),
        Err(_) => asm!(m; mov rax, QWORD bits as i64),
    }
}

/// Emits an instruction on a local: the one with a fixed `index`, or else the one whose negated index is in `rcx`.
macro_rules! on_local {
    ($m:expr, $index:expr, [$($before:tt)*] [$($after:tt)*]) => {
        match $index {
            Some(index) => asm!($m; $($before)* [BYTE rbp + slot_offset(usize::from(index)) as i8] $($after)*),
            None => asm!($m; $($before)* [BYTE rbp + rcx * 8 + LOCAL_0] $($after)*),
        }
    };
}

fn load(m: &mut Masm, kind: Kind, index: Option<u16>) {
    m.push_operand(kind);
    if matches!(kind, Kind::Int | Kind::Float) {
        on_local!(m, index, [mov eax,] [])
    } else {
        on_local!(m, index, [mov rax,] [])
    }
}

fn store(m: &mut Masm, kind: Kind, index: Option<u16>) {
    if matches!(kind, Kind::Int | Kind::Float) {
        on_local!(m, index, [mov] [, eax])
    } else {
        on_local!(m, index, [mov] [, rax])
    }
    m.drop_operands(kind, 0);
}

fn shuffle(m: &mut Masm, operation: StackOp) {
    match operation {
        StackOp::Pop => asm!(m; pop rax),
        StackOp::Dup => asm!(m; push rax),
        _ => {
            let (popped, pushed) = operation.shuffle();
            let held = [RCX, RDX, RSI, RDI];
            asm!(m; mov Rq(held[popped - 1]), rax);
            held[..popped - 1].iter().rev().for_each(|&register| asm!(m; pop Rq(register)));
            match pushed.split_last() {
                Some((&top, below)) => {
                    below.iter().for_each(|&slot| asm!(m; push Rq(held[slot])));
                    asm!(m; mov rax, Rq(held[top]));
                }
                None => asm!(m; pop rax),
            }
        }
    }
}

/// `insn` is a sample: its index counts only if the instruction has no operand bytes.
pub(super) fn simple(m: &mut Masm, insn: Insn, length: usize) {
    if length > 1 {
        asm!(m; movzx ecx, BYTE [r13 + 1]; neg rcx);
    }
    let fixed = |index: u16| (length == 1).then_some(index);
    match insn {
        Insn::Nop => {}
        Insn::Null => push_constant(m, Kind::Reference, 0),
        Insn::Int(value) => push_constant(m, Kind::Int, (value as u32).into()),
        Insn::Long(value) => push_constant(m, Kind::Long, value as u64),
        Insn::Float(value) => push_constant(m, Kind::Float, value.to_bits().into()),
        Insn::Double(value) => push_constant(m, Kind::Double, value.to_bits()),
        Insn::Load(kind, index) => load(m, kind, fixed(index)),
        Insn::Store(kind, index) => store(m, kind, fixed(index)),
        Insn::Increment(..) => asm!(m; movsx edx, BYTE [r13 + 2]; add [BYTE rbp + rcx * 8 + LOCAL_0], edx),
        Insn::Stack(operation) => shuffle(m, operation),
        other => unreachable!("{other:?} has a template of its own"),
    }
}

pub(super) fn wide(m: &mut Masm) {
    asm!(m; movzx ecx, WORD [r13 + 2]; rol cx, 8; neg rcx);
    for (offset, kind) in (0..).zip([Kind::Int, Kind::Long, Kind::Float, Kind::Double, Kind::Reference]) {
        for (first, emit) in [(opcode::ILOAD, load as fn(&mut Masm, Kind, Option<u16>)), (opcode::ISTORE, store)] {
            asm!(m; cmp BYTE [r13 + 1], (first + offset) as i8; jne BYTE >other);
            emit(m, kind, None);
            m.next(4);
            asm!(m; other:);
        }
    }
    asm!(m; movzx edx, WORD [r13 + 4]; bswap edx; sar edx, 16; add [BYTE rbp + rcx * 8 + LOCAL_0], edx);
    m.next(6);
}
