//! Templates for calls and returns. A call template finds the method; an adapter of [`super::shapes`] calls it.

use derny_classfile::{Kind, access};
use derny_code::convention::{RAX, RCX};
use derny_code::entries::Entry;
use derny_code::frames::layout;
use derny_code::masm::{Address, Masm, Operand};
use derny_code::{asm, stubs};
use derny_model::classes::Trait;
use derny_model::classes::member::offsets as method;
use derny_model::classes::pool::offsets as entry;
use dynasmrt::{DynasmApi, DynasmLabelApi};

use super::{Generator, quick};
use crate::interpreter::Steps;
use crate::interpreter::objects::EntrySteps;

/// Flushes, and notes the instruction and its `length` in the frame.
fn begin_call(m: &mut Masm, length: i8) {
    asm!(m; push rax; mov [rbp + layout::CURRENT_OPCODE], r13d; lea ecx, [BYTE r13 + length]; mov [rbp + layout::NEXT_OPCODE], ecx);
}

/// Leaves the receiver's class in `eax`, which also checks it for null.
fn load_receiver_class(m: &mut Masm) {
    asm!(m; movzx ecx, WORD [rsi + entry::ARGUMENT_SLOTS]; mov rax, [rsp + rcx * 8 - 8]; mov eax, [rax]);
}

fn push_appendix(m: &mut Masm) {
    asm!(m; mov eax, [rsi + entry::ROOT]; test eax, eax; jz BYTE >none);
    m.load(Kind::Reference, RAX, Address::Based(RAX, 0));
    asm!(m; push rax; none:);
}

/// Calls the method that the entry in `rsi` holds at `offset`.
fn call_held(m: &mut Masm, offset: i32) {
    asm!(m; mov ebx, [rsi + offset]);
    call_selected(m);
}

fn call_selected(m: &mut Masm) {
    asm!(m; mov eax, [rsi + entry::ADAPTER]; jmp rax);
}

fn dispatching_call(m: &mut Masm, length: i8) {
    m.load_entry(2);
    begin_call(m, length);
    load_receiver_class(m);
    asm!(m; mov r10d, [rsi + entry::DISPATCH]);
    m.dispatch(RAX, stubs().selector_miss);
    call_selected(m);
}

pub(super) fn return_value(m: &mut Masm, kind: Kind) {
    match kind {
        Kind::Int => asm!(m
            ; mov ebx, [rbp + layout::METHOD]
            ; and eax, [rbx + method::RESULT_MASK]
            ; xor eax, [rbx + method::RESULT_SIGN]
            ; sub eax, [rbx + method::RESULT_SIGN]
        ),
        Kind::Float | Kind::Double => asm!(m; movq xmm0, rax),
        _ => {}
    }
    asm!(m; leave; ret);
}

fn return_unlocking(m: &mut Masm) {
    let unbalanced = m.label();
    asm!(m; mov ebx, [rbp + layout::METHOD]; test BYTE [rbx + method::ACCESS], access::SYNCHRONIZED as i8; jz >plain);
    m.leave_frame_monitors(true, unbalanced);
    asm!(m; jmp >done; plain:);
    m.leave_frame_monitors(false, unbalanced);
    // A mask of all ones leaves results of any kind as they are.
    asm!(m; done:; movq xmm0, rax; cmp DWORD [rbx + method::RESULT_MASK], BYTE -1; jne BYTE >narrow; leave; ret; narrow:);
    return_value(m, Kind::Int);
    asm!(m; =>unbalanced; push rax);
    m.call_from_template(Entry::UnbalancedReturn, &[]);
}

fn return_registering(m: &mut Masm) {
    let finalizable = m.label();
    asm!(m; mov rcx, [rbp + layout::slot_offset(0)]);
    m.jump_if_has(RCX, Trait::Finalizer, finalizable);
    asm!(m; leave; ret; =>finalizable; push rax);
    m.call_from_template(Entry::RegisterFinalizer, &[Operand::Register(RCX)]);
    asm!(m; leave; ret);
}

pub(super) fn quick_templates(generator: &mut Generator) {
    generator.template(quick::INVOKE_STATIC, |m, _| {
        m.load_entry(2);
        begin_call(m, 3);
        call_held(m, entry::VALUE);
    });
    generator.template(quick::INVOKE_STATIC_CHECKED, |m, shared| {
        m.load_entry(2);
        asm!(m; mov ebx, [rsi + entry::VALUE]; mov edx, [rbx + method::CLASS]);
        m.relink_unless_initializing(shared);
        begin_call(m, 3);
        call_selected(m);
    });
    for (opcode, offset) in [(quick::INVOKE_SPECIAL, entry::EXTRA), (quick::INVOKE_FINAL, entry::VALUE)] {
        generator.template(opcode, |m, _| {
            m.load_entry(2);
            begin_call(m, 3);
            load_receiver_class(m);
            call_held(m, offset);
        });
    }
    generator.template(quick::INVOKE_VIRTUAL, |m, _| dispatching_call(m, 3));
    generator.template(quick::INVOKE_INTERFACE, |m, _| dispatching_call(m, 5));
    generator.template(quick::INVOKE_HANDLE, |m, _| {
        m.load_entry(2);
        begin_call(m, 3);
        push_appendix(m);
        load_receiver_class(m);
        call_held(m, entry::VALUE);
    });
    generator.template(quick::INVOKE_DYNAMIC, |m, _| {
        asm!(m; mov esi, [r13 + 1]);
        begin_call(m, 5);
        push_appendix(m);
        call_held(m, entry::VALUE);
    });
    generator.template(quick::RETURN_UNLOCKING, |m, _| return_unlocking(m));
    generator.template(quick::RETURN_REGISTERING, |m, _| return_registering(m));
}
