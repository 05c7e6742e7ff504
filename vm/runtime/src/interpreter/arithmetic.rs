//! Templates for arithmetic, conversions and comparisons.

use derny_classfile::{BinaryOp, Kind};
use derny_code::asm;
use derny_code::convention::{RAX, RCX};
use derny_code::leaves::Leaf;
use derny_code::masm::Masm;
use dynasmrt::DynasmLabelApi;

use super::Shared;
use crate::interpreter::Steps;

/// Leaves the left operand in `rax` and the right in `rcx`. The left one's padding stays, for the result.
fn pop_both(m: &mut Masm, right: Kind) {
    asm!(m; mov rcx, rax);
    m.drop_operands(right, 0);
}

fn result_from_float(m: &mut Masm, kind: Kind) {
    if kind == Kind::Float { asm!(m; movd eax, xmm0) } else { asm!(m; movq rax, xmm0) }
}

pub(super) fn binary(m: &mut Masm, shared: &Shared, kind: Kind, operation: BinaryOp) {
    pop_both(m, if operation.is_shift() { Kind::Int } else { kind });
    if kind.is_floating() {
        asm!(m; movq xmm0, rax; movq xmm1, rcx);
        m.float_operation(kind, operation, 0, 1);
        if operation == BinaryOp::Rem {
            m.call_leaf(if kind == Kind::Float { Leaf::FloatRemainder } else { Leaf::DoubleRemainder });
        }
        return result_from_float(m, kind);
    }
    if !matches!(operation, BinaryOp::Div | BinaryOp::Rem) {
        return m.integer_operation(kind, operation, RAX, RCX);
    }
    asm!(m; test rcx, rcx; jz =>shared.throw_division);
    m.divide(kind, RCX);
    if operation == BinaryOp::Rem {
        asm!(m; mov rax, rdx);
    }
}

pub(super) fn convert(m: &mut Masm, from: Kind, to: Kind) {
    if from.is_floating() {
        asm!(m; movq xmm0, rax);
    }
    m.convert(from, 0, to, 0);
    if to.is_floating() {
        result_from_float(m, to);
    }
    match (from.slots(), to.slots()) {
        (1, 2) => asm!(m; push rax),
        (2, 1) => asm!(m; pop rcx),
        _ => {}
    }
}

pub(super) fn compare(m: &mut Masm, kind: Kind, nan_is_less: bool) {
    pop_both(m, kind);
    if kind.slots() == 2 {
        asm!(m; pop rdx);
    }
    if kind == Kind::Long {
        asm!(m; cmp rax, rcx);
        m.sign_of_comparison(RAX);
    } else {
        asm!(m; movq xmm0, rax; movq xmm1, rcx);
        m.compare_floats(kind, nan_is_less, 0, 1, RAX);
    }
}
