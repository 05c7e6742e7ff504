//! Templates for branches and switches.

use derny_base::options::{Tier, options};
use derny_classfile::{Insn, decode};
use derny_code::asm;
use derny_code::convention::{RAX, RCX, RSP};
use derny_code::entries::Entry;
use derny_code::frames::layout;
use derny_code::masm::Masm;
use derny_model::classes::member::offsets as method;
use dynasmrt::{DynasmApi, DynasmLabelApi};

use super::Shared;
use crate::interpreter::Steps;

/// Branches by the signed offset in `ecx`.
fn branch_by(m: &mut Masm, shared: &Shared) {
    asm!(m; movsxd rcx, ecx; add r13, rcx; test ecx, ecx; jle BYTE >backward);
    m.next(0);
    asm!(m; backward:);
    if options().highest_tier > Tier::Interpreter {
        asm!(m; mov ebx, [rbp + layout::METHOD]; sub DWORD [rbx + method::COUNTDOWN], BYTE 1; js =>shared.back_edge);
    }
    m.poll(RSP, shared.back_edge);
    m.next(0);
}

/// The slow path of a backward branch that has been taken.
pub(super) fn back_edge(m: &mut Masm, shared: &Shared) {
    asm!(m; =>shared.back_edge; push rax);
    m.call_from_template(Entry::Poll, &[]);
    asm!(m; mov ebx, [rbp + layout::METHOD]; cmp DWORD [rbx + method::COUNTDOWN], BYTE 0; jge BYTE >cold);
    m.call_from_template(Entry::HotLoop, &[]);
    asm!(m; cold:; pop rax);
    m.next(0);
}

/// `goto`, or with a `length` of 5, `goto_w`.
pub(super) fn branch(m: &mut Masm, shared: &Shared, length: usize) {
    if length == 3 {
        asm!(m; movzx ecx, WORD [r13 + 1]; bswap ecx; sar ecx, 16)
    } else {
        asm!(m; mov ecx, [r13 + 1]; bswap ecx)
    }
    branch_by(m, shared);
}

pub(super) fn conditional(m: &mut Masm, shared: &Shared, opcode: u8) {
    let is_reference = |kind| kind == derny_classfile::Kind::Reference;
    let condition = match decode(&[opcode, 0, 0], 0).expect("the sample is a branch").0 {
        Insn::IfZero(kind, condition, _) => {
            if is_reference(kind) {
                asm!(m; test rax, rax)
            } else {
                asm!(m; test eax, eax)
            }
            condition
        }
        Insn::IfCompare(kind, condition, _) => {
            asm!(m; pop rcx);
            if is_reference(kind) {
                m.compare_references(RCX, RAX)
            } else {
                asm!(m; cmp ecx, eax)
            }
            condition
        }
        other => unreachable!("{other:?} is no conditional branch"),
    };
    let taken = m.label();
    asm!(m; pop rax);
    m.jump_if(condition, taken);
    m.next(3);
    m.bind(taken);
    branch(m, shared, 3);
}

/// Leaves the key in `esi` and the address of the switch's table in `rdx`. The bytecode starts on a multiple of 4.
fn start_switch(m: &mut Masm) {
    asm!(m; mov esi, eax; pop rax; lea rdx, [r13 + 4]; and rdx, BYTE -4);
}

pub(super) fn table_switch(m: &mut Masm, shared: &Shared) {
    start_switch(m);
    asm!(m
        ; mov ecx, [rdx + 4]
        ; mov edi, [rdx + 8]
        ; bswap ecx
        ; bswap edi
        ; sub esi, ecx
        ; sub edi, ecx
        ; cmp esi, edi
        ; lea rsi, [rdx + rsi * 4 + 12]
        ; cmova rsi, rdx
        ; mov ecx, [rsi]
        ; bswap ecx
    );
    branch_by(m, shared);
}

/// A binary search over the pairs from `r8` up to `r9`.
pub(super) fn lookup_switch(m: &mut Masm, shared: &Shared) {
    start_switch(m);
    asm!(m
        ; xor r8d, r8d
        ; mov r9d, [rdx + 4]
        ; bswap r9d
        ; search:
        ; cmp r8d, r9d
        ; jae BYTE >chosen
        ; lea edi, [r8 + r9]
        ; shr edi, 1
        ; mov ecx, [rdx + rdi * 8 + 8]
        ; bswap ecx
        ; cmp esi, ecx
        ; lea ecx, [rdi + 1]
        ; cmovl r9d, edi
        ; cmovg r8d, ecx
        ; jne BYTE <search
        ; lea rdx, [rdx + rdi * 8 + 12]
        ; chosen:
        ; mov ecx, [rdx]
        ; bswap ecx
    );
    branch_by(m, shared);
}
