//! Arithmetic, conversions and comparisons.

use derny_classfile::{BinaryOp, Kind};
use derny_vm::code::asm;
use derny_vm::code::convention::{RAX, RCX, RDX};
use derny_vm::code::entries::Entry;
use derny_vm::code::leaves::Leaf;
use dynasmrt::{DynasmApi, DynasmLabelApi};

use crate::Compiler;
use crate::operands::Place;

impl Compiler<'_> {
    pub fn binary(&mut self, kind: Kind, operation: BinaryOp) {
        match operation {
            BinaryOp::Rem if kind.is_floating() => self.float_remainder(kind),
            _ if kind.is_floating() => {
                let (right, left) = (self.pop_to_float_register(), self.pop_to_float_register());
                self.masm.float_operation(kind, operation, left, right);
                self.push(kind, Place::Float(left));
            }
            BinaryOp::Div | BinaryOp::Rem => self.divide(kind, operation),
            _ => match self.top().immediate() {
                Some(value) => self.operate_with_constant(kind, operation, value),
                None => {
                    if operation.is_shift() {
                        self.fix_in(self.stack.len() - 1, Place::General(RCX));
                    }
                    let (right, left) = (self.pop_to_register(), self.pop_to_register());
                    self.masm.integer_operation(kind, operation, left, right);
                    self.push(kind, Place::General(left));
                }
            },
        }
    }

    fn operate_with_constant(&mut self, kind: Kind, operation: BinaryOp, value: i32) {
        self.pop();
        let left = self.pop_to_register();
        macro_rules! sized {
            ($mnemonic:ident, $value:expr) => {
                if kind == Kind::Long { asm!(self.masm; $mnemonic Rq(left), $value) } else { asm!(self.masm; $mnemonic Rd(left), $value) }
            };
        }
        let count = (value & if kind == Kind::Long { 63 } else { 31 }) as i8;
        match operation {
            BinaryOp::Add => sized!(add, value),
            BinaryOp::Sub => sized!(sub, value),
            BinaryOp::And => sized!(and, value),
            BinaryOp::Or => sized!(or, value),
            BinaryOp::Xor => sized!(xor, value),
            BinaryOp::Shl => sized!(shl, count),
            BinaryOp::Shr => sized!(sar, count),
            BinaryOp::Ushr => sized!(shr, count),
            _ if kind == Kind::Long => asm!(self.masm; imul Rq(left), Rq(left), value),
            _ => asm!(self.masm; imul Rd(left), Rd(left), value),
        }
        self.push(kind, Place::General(left));
    }

    fn divide(&mut self, kind: Kind, operation: BinaryOp) {
        let depth = self.stack.len() - 1;
        self.fix_in(depth, Place::General(RCX));
        self.fix_in(depth - kind.slots(), Place::General(RAX));
        self.pop();
        self.pop();
        self.reserve(Place::General(RDX));
        let by_zero = self.throwing(Entry::ThrowDivisionByZero, &[]);
        asm!(self.masm; test rcx, rcx; jz =>by_zero);
        self.masm.divide(kind, RCX);
        self.push(kind, Place::General(if operation == BinaryOp::Div { RAX } else { RDX }));
    }

    fn float_remainder(&mut self, kind: Kind) {
        self.flush();
        for register in [1, 0] {
            let operand = self.pop();
            self.move_to_float(operand, register);
        }
        self.masm.call_leaf(if kind == Kind::Float { Leaf::FloatRemainder } else { Leaf::DoubleRemainder });
        self.push(kind, Place::Float(0));
    }

    pub fn negate(&mut self, kind: Kind) {
        let value = self.pop_to_register();
        self.masm.negate(kind, value);
        self.push(kind, Place::General(value));
    }

    pub fn convert(&mut self, from: Kind, to: Kind) {
        let source = if from.is_floating() { self.pop_to_float_register() } else { self.pop_to_register() };
        let result = match (from.is_floating(), to.is_floating()) {
            (false, true) => self.float_temporary(),
            (true, false) => self.temporary(),
            _ => source,
        };
        self.masm.convert(from, source, to, result);
        self.push(to, if to.is_floating() { Place::Float(result) } else { Place::General(result) });
    }

    pub fn compare(&mut self, kind: Kind, nan_is_less: bool) {
        let result;
        if kind == Kind::Long {
            let right = self.pop_to_register();
            result = self.pop_to_register();
            asm!(self.masm; cmp Rq(result), Rq(right));
            self.masm.sign_of_comparison(result);
        } else {
            let (right, left) = (self.pop_to_float_register(), self.pop_to_float_register());
            result = self.temporary();
            self.masm.compare_floats(kind, nan_is_less, left, right, result);
        }
        self.push(Kind::Int, Place::General(result));
    }
}
