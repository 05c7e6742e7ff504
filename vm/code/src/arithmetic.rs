//! Java's arithmetic on registers, for the interpreter and the baseline compiler. It may change `r11`.

use derny_classfile::{BinaryOp, Condition, Kind};
use dynasmrt::{DynasmApi, DynasmLabelApi};

use crate::asm;
use crate::convention::Register;
use crate::masm::{Label, Masm};

impl Masm {
    /// Any operation on ints or longs but division. A shift takes its count in `cl`.
    pub fn integer_operation(&mut self, kind: Kind, operation: BinaryOp, left: Register, right: Register) {
        macro_rules! sized {
            ($mnemonic:ident, cl) => {
                if kind == Kind::Long { asm!(self; $mnemonic Rq(left), cl) } else { asm!(self; $mnemonic Rd(left), cl) }
            };
            ($mnemonic:ident) => {
                if kind == Kind::Long { asm!(self; $mnemonic Rq(left), Rq(right)) } else { asm!(self; $mnemonic Rd(left), Rd(right)) }
            };
        }
        match operation {
            BinaryOp::Add => sized!(add),
            BinaryOp::Sub => sized!(sub),
            BinaryOp::Mul => sized!(imul),
            BinaryOp::And => sized!(and),
            BinaryOp::Or => sized!(or),
            BinaryOp::Xor => sized!(xor),
            BinaryOp::Shl => sized!(shl, cl),
            BinaryOp::Shr => sized!(sar, cl),
            BinaryOp::Ushr => sized!(shr, cl),
            BinaryOp::Div | BinaryOp::Rem => unreachable!("division needs fixed registers"),
        }
    }

    /// Floats and doubles are negated as bits, in a general-purpose register.
    pub fn negate(&mut self, kind: Kind, value: Register) {
        match kind {
            Kind::Long => asm!(self; neg Rq(value)),
            Kind::Float => asm!(self; btc Rd(value), 31),
            Kind::Double => asm!(self; btc Rq(value), 63),
            _ => asm!(self; neg Rd(value)),
        }
    }

    /// Emits nothing for a remainder, which takes a call.
    pub fn float_operation(&mut self, kind: Kind, operation: BinaryOp, left: Register, right: Register) {
        macro_rules! sized {
            ($single:ident, $double:ident) => {
                if kind == Kind::Float { asm!(self; $single Rx(left), Rx(right)) } else { asm!(self; $double Rx(left), Rx(right)) }
            };
        }
        match operation {
            BinaryOp::Add => sized!(addss, addsd),
            BinaryOp::Sub => sized!(subss, subsd),
            BinaryOp::Mul => sized!(mulss, mulsd),
            BinaryOp::Div => sized!(divss, divsd),
            _ => {}
        }
    }

    /// Floats and doubles are in `xmm` registers.
    pub fn convert(&mut self, from: Kind, source: Register, to: Kind, result: Register) {
        if to.is_floating() && !from.is_floating() {
            // The conversion writes only part of the register, and would wait for the rest.
            asm!(self; xorps Rx(result), Rx(result));
        }
        match (from, to) {
            (Kind::Int, Kind::Long) => asm!(self; movsxd Rq(result), Rd(source)),
            (Kind::Long, Kind::Int) => asm!(self; mov Rd(result), Rd(source)),
            (_, Kind::Byte) => asm!(self; movsx Rd(result), Rb(source)),
            (_, Kind::Char) => asm!(self; movzx Rd(result), Rw(source)),
            (_, Kind::Short) => asm!(self; movsx Rd(result), Rw(source)),
            (_, Kind::Boolean) => asm!(self; mov Rd(result), Rd(source); and Rd(result), BYTE 1),
            (Kind::Int, Kind::Float) => asm!(self; cvtsi2ss Rx(result), Rd(source)),
            (Kind::Int, Kind::Double) => asm!(self; cvtsi2sd Rx(result), Rd(source)),
            (Kind::Long, Kind::Float) => asm!(self; cvtsi2ss Rx(result), Rq(source)),
            (Kind::Long, Kind::Double) => asm!(self; cvtsi2sd Rx(result), Rq(source)),
            (Kind::Float, Kind::Double) => asm!(self; cvtss2sd Rx(result), Rx(source)),
            (Kind::Double, Kind::Float) => asm!(self; cvtsd2ss Rx(result), Rx(source)),
            _ => self.truncate(from, source, to, result),
        }
    }

    /// Divides `rax` by a non-zero `divisor`, which is neither `rax` nor `rdx`: quotient in `rax`, remainder in `rdx`.
    pub fn divide(&mut self, kind: Kind, divisor: Register) {
        // The processor traps on the smallest number divided by -1.
        let (ordinary, done) = (self.label(), self.label());
        if kind == Kind::Long {
            asm!(self; cmp Rq(divisor), BYTE -1; jne BYTE =>ordinary; neg rax; xor edx, edx; jmp BYTE =>done);
            asm!(self; =>ordinary; cqo; idiv Rq(divisor); =>done);
        } else {
            asm!(self; cmp Rd(divisor), BYTE -1; jne BYTE =>ordinary; neg eax; xor edx, edx; jmp BYTE =>done);
            asm!(self; =>ordinary; cdq; idiv Rd(divisor); =>done);
        }
    }

    /// Java's conversion of the float or double in an `xmm` register to an int or long.
    fn truncate(&mut self, from: Kind, source: Register, to: Kind, result: Register) {
        let (nan, done) = (self.label(), self.label());
        match (from, to) {
            (Kind::Float, Kind::Int) => asm!(self; cvttss2si Rd(result), Rx(source); cmp Rd(result), BYTE 1),
            (Kind::Float, _) => asm!(self; cvttss2si Rq(result), Rx(source); cmp Rq(result), BYTE 1),
            (_, Kind::Int) => asm!(self; cvttsd2si Rd(result), Rx(source); cmp Rd(result), BYTE 1),
            _ => asm!(self; cvttsd2si Rq(result), Rx(source); cmp Rq(result), BYTE 1),
        }
        // The processor gives the smallest number for NaN and for everything out of range.
        asm!(self; jno BYTE =>done);
        match from {
            Kind::Float => asm!(self; ucomiss Rx(source), Rx(source); movmskps r11d, Rx(source)),
            _ => asm!(self; ucomisd Rx(source), Rx(source); movmskpd r11d, Rx(source)),
        }
        asm!(self; jp BYTE =>nan; test r11b, 1; jnz BYTE =>done);
        if to == Kind::Int {
            asm!(self; not Rd(result))
        } else {
            asm!(self; not Rq(result))
        }
        asm!(self; jmp BYTE =>done; =>nan; xor Rd(result), Rd(result); =>done);
    }

    /// `fcmpl` and its kin.
    pub fn compare_floats(&mut self, kind: Kind, nan_is_less: bool, left: Register, right: Register, result: Register) {
        // An unordered comparison reads as "below", so for `fcmpg` the operands are swapped and the result negated.
        let (first, second) = if nan_is_less { (left, right) } else { (right, left) };
        asm!(self; xor Rd(result), Rd(result));
        if kind == Kind::Float {
            asm!(self; ucomiss Rx(first), Rx(second))
        } else {
            asm!(self; ucomisd Rx(first), Rx(second))
        }
        asm!(self; seta Rb(result); sbb Rd(result), BYTE 0);
        if !nan_is_less {
            asm!(self; neg Rd(result));
        }
    }

    /// Turns the flags of a signed comparison into -1, 0 or 1.
    pub fn sign_of_comparison(&mut self, result: Register) {
        asm!(self; setg Rb(result); setl r11b; sub Rb(result), r11b; movsx Rd(result), Rb(result));
    }

    /// Jumps if the flags of a signed comparison meet `condition`.
    pub fn jump_if(&mut self, condition: Condition, target: Label) {
        match condition {
            Condition::Eq => asm!(self; je =>target),
            Condition::Ne => asm!(self; jne =>target),
            Condition::Lt => asm!(self; jl =>target),
            Condition::Ge => asm!(self; jge =>target),
            Condition::Gt => asm!(self; jg =>target),
            Condition::Le => asm!(self; jle =>target),
        }
    }
}
