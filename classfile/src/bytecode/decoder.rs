//! From bytes to an [`Insn`].

use super::opcode::{self, *};
use super::{BinaryOp, CodeError, Condition, Insn, InvokeKind, StackOp, Switch};
use crate::Kind::{self, Boolean, Byte, Char, Double, Float, Int, Long, Reference, Short, Void};

/// The order in which a family of opcodes goes through the types.
const FAMILY: [Kind; 8] = [Int, Long, Float, Double, Reference, Byte, Char, Short];
const CONDITIONS: [Condition; 6] = {
    use Condition::*;
    [Eq, Ne, Lt, Ge, Gt, Le]
};
const ARITHMETIC: [BinaryOp; 5] = {
    use BinaryOp::*;
    [Add, Sub, Mul, Div, Rem]
};
const BITWISE: [BinaryOp; 6] = {
    use BinaryOp::*;
    [Shl, Shr, Ushr, And, Or, Xor]
};
const SHUFFLES: [StackOp; 9] = {
    use StackOp::*;
    [Pop, Pop2, Dup, DupX1, DupX2, Dup2, Dup2X1, Dup2X2, Swap]
};
const CONVERSION_RESULTS: [Kind; 12] = [Long, Float, Double, Int, Float, Double, Int, Long, Double, Int, Long, Float];
/// The element types of `newarray`, whose codes start at 4.
const ARRAY_TYPES: [Kind; 8] = [Boolean, Char, Float, Double, Byte, Short, Int, Long];

const TRUNCATED: &str = "Instruction runs past the end of the code";
const BAD_INSTRUCTION: &str = "Bad instruction";

/// The instruction at `bci` and the offset of the next. Branch targets are not checked, and may be far out of range.
#[inline]
pub fn decode(bytecode: &[u8], bci: usize) -> Result<(Insn<'_>, usize), CodeError> {
    let error = |reason| CodeError { bci, reason };
    let op = *bytecode.get(bci).ok_or(error(TRUNCATED))?;
    let Some(length) = opcode::length(op) else { return decode_variable(bytecode, bci).map_err(error) };
    let bytes = bytecode.get(bci..bci + length).ok_or(error(TRUNCATED))?;
    let index = || u16::from_be_bytes([bytes[1], bytes[2]]);
    let near = || bci.wrapping_add_signed((index() as i16).into());
    let far = || bci.wrapping_add_signed(i32::from_be_bytes([bytes[1], bytes[2], bytes[3], bytes[4]]) as isize);
    let after = |first: u8| usize::from(op - first);
    let insn = match op {
        NOP => Insn::Nop,
        ACONST_NULL => Insn::Null,
        ICONST_M1..=ICONST_5 => Insn::Int(i32::from(op) - i32::from(ICONST_0)),
        LCONST_0..=LCONST_1 => Insn::Long((op - LCONST_0).into()),
        FCONST_0..=FCONST_2 => Insn::Float((op - FCONST_0).into()),
        DCONST_0..=DCONST_1 => Insn::Double((op - DCONST_0).into()),
        BIPUSH => Insn::Int((bytes[1] as i8).into()),
        SIPUSH => Insn::Int((index() as i16).into()),
        LDC => Insn::Ldc(bytes[1].into()),
        LDC_W | LDC2_W => Insn::Ldc(index()),
        ILOAD..=ALOAD => Insn::Load(FAMILY[after(ILOAD)], bytes[1].into()),
        ILOAD_0..=ALOAD_3 => Insn::Load(FAMILY[after(ILOAD_0) / 4], after(ILOAD_0) as u16 % 4),
        IALOAD..=SALOAD => Insn::ArrayLoad(FAMILY[after(IALOAD)]),
        ISTORE..=ASTORE => Insn::Store(FAMILY[after(ISTORE)], bytes[1].into()),
        ISTORE_0..=ASTORE_3 => Insn::Store(FAMILY[after(ISTORE_0) / 4], after(ISTORE_0) as u16 % 4),
        IASTORE..=SASTORE => Insn::ArrayStore(FAMILY[after(IASTORE)]),
        POP..=SWAP => Insn::Stack(SHUFFLES[after(POP)]),
        IADD..=DREM => Insn::Binary(FAMILY[after(IADD) % 4], ARITHMETIC[after(IADD) / 4]),
        INEG..=DNEG => Insn::Negate(FAMILY[after(INEG)]),
        ISHL..=LXOR => Insn::Binary(FAMILY[after(ISHL) % 2], BITWISE[after(ISHL) / 2]),
        IINC => Insn::Increment(bytes[1].into(), (bytes[2] as i8).into()),
        I2L..=D2F => Insn::Convert(FAMILY[after(I2L) / 3], CONVERSION_RESULTS[after(I2L)]),
        I2B..=I2S => Insn::Convert(Int, [Byte, Char, Short][after(I2B)]),
        LCMP => Insn::Compare { kind: Long, nan_is_less: false },
        FCMPL | FCMPG => Insn::Compare { kind: Float, nan_is_less: op == FCMPL },
        DCMPL | DCMPG => Insn::Compare { kind: Double, nan_is_less: op == DCMPL },
        IFEQ..=IFLE => Insn::IfZero(Int, CONDITIONS[after(IFEQ)], near()),
        IF_ICMPEQ..=IF_ICMPLE => Insn::IfCompare(Int, CONDITIONS[after(IF_ICMPEQ)], near()),
        IF_ACMPEQ..=IF_ACMPNE => Insn::IfCompare(Reference, CONDITIONS[after(IF_ACMPEQ)], near()),
        IFNULL..=IFNONNULL => Insn::IfZero(Reference, CONDITIONS[after(IFNULL)], near()),
        GOTO => Insn::Goto(near()),
        GOTO_W => Insn::Goto(far()),
        JSR => Insn::Jsr(near()),
        JSR_W => Insn::Jsr(far()),
        RET => Insn::Ret(bytes[1].into()),
        IRETURN..=ARETURN => Insn::Return(FAMILY[after(IRETURN)]),
        RETURN => Insn::Return(Void),
        GETSTATIC => Insn::GetStatic(index()),
        PUTSTATIC => Insn::PutStatic(index()),
        GETFIELD => Insn::GetField(index()),
        PUTFIELD => Insn::PutField(index()),
        INVOKEVIRTUAL => Insn::Invoke(InvokeKind::Virtual, index()),
        INVOKESPECIAL => Insn::Invoke(InvokeKind::Special, index()),
        INVOKESTATIC => Insn::Invoke(InvokeKind::Static, index()),
        INVOKEINTERFACE => Insn::Invoke(InvokeKind::Interface, index()),
        INVOKEDYNAMIC => Insn::Invoke(InvokeKind::Dynamic, index()),
        NEW => Insn::New(index()),
        NEWARRAY => Insn::NewArray(
            *ARRAY_TYPES.get(usize::from(bytes[1].wrapping_sub(4))).ok_or(error("Illegal primitive array type"))?,
        ),
        ANEWARRAY => Insn::NewReferenceArray(index()),
        MULTIANEWARRAY => Insn::NewMultiArray(index(), bytes[3]),
        ARRAYLENGTH => Insn::ArrayLength,
        ATHROW => Insn::Throw,
        CHECKCAST => Insn::CheckCast(index()),
        INSTANCEOF => Insn::InstanceOf(index()),
        MONITORENTER => Insn::MonitorEnter,
        MONITOREXIT => Insn::MonitorExit,
        _ => return Err(error(BAD_INSTRUCTION)),
    };
    Ok((insn, bci + length))
}

fn decode_variable(bytecode: &[u8], bci: usize) -> Result<(Insn<'_>, usize), &'static str> {
    match bytecode[bci..] {
        [TABLESWITCH | LOOKUPSWITCH, ..] => decode_switch(bytecode, bci),
        [WIDE, IINC, a, b, c, d, ..] => {
            Ok((Insn::Increment(u16::from_be_bytes([a, b]), i16::from_be_bytes([c, d])), bci + 6))
        }
        [WIDE, op, high, low, ..] => {
            let slot = u16::from_be_bytes([high, low]);
            let insn = match op {
                ILOAD..=ALOAD => Insn::Load(FAMILY[usize::from(op - ILOAD)], slot),
                ISTORE..=ASTORE => Insn::Store(FAMILY[usize::from(op - ISTORE)], slot),
                RET => Insn::Ret(slot),
                _ => return Err("Bad wide instruction"),
            };
            Ok((insn, bci + 4))
        }
        [WIDE, ..] => Err(TRUNCATED),
        _ => Err(BAD_INSTRUCTION),
    }
}

fn decode_switch(bytecode: &[u8], bci: usize) -> Result<(Insn<'_>, usize), &'static str> {
    let start = (bci + 1).next_multiple_of(4);
    let (words, _) = bytecode.get(start..).ok_or(TRUNCATED)?.as_chunks::<4>();
    let word = |at: usize| words.get(at).map(|&word| i32::from_be_bytes(word)).ok_or(TRUNCATED);
    let (low, header, count) = if bytecode[bci] == TABLESWITCH {
        let (low, high) = (word(1)?, word(2)?);
        if low > high {
            return Err("low must be less than or equal to high in tableswitch");
        }
        (Some(low), 3, high.abs_diff(low) as usize + 1)
    } else {
        (None, 2, 2 * usize::try_from(word(1)?).map_err(|_| "Negative number of cases in lookupswitch")?)
    };
    let words = words.get(header..header + count).ok_or(TRUNCATED)?;
    Ok((Insn::Switch(Switch { bci: bci as u32, default_offset: word(0)?, low, words }), start + 4 * (header + count)))
}
