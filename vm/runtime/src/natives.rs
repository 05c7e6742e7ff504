//! Native wrappers: the code between a Java call and a function with JNI's signature.

use std::sync::atomic::Ordering::Release;

use derny_base::{barrier, options};
use derny_classfile::{Kind, access};
use derny_code::cache::Content;
use derny_code::convention::{Location, R10, RAX, RDX, RSI, RSP, STACK_ARGUMENTS, c_locations, locations};
use derny_code::entries::Entry;
use derny_code::leaves::Leaf;
use derny_code::masm::{Masm, Operand};
use derny_code::notes::{Constant, Note, Section};
use derny_code::{asm, cache, fast_paths, stubs};
use derny_model::classes::MethodRef;
use derny_threads::safepoint::{RUNNING, STOPPED};
use derny_threads::{Result, Thread, offsets as thread};
use dynasmrt::{DynasmApi, DynasmLabelApi};

use crate::library::Native;

/// The frame holds the method, as every exit frame's tag does, and then these.
const HANDLE_MARK: i32 = -16;
pub const RESULT: i32 = -24;

pub(crate) fn bind_at_first_call(t: &mut Thread, method: MethodRef) -> Result<()> {
    let native = crate::library::library().find_native(t, method)?;
    bind(method, Some(native));
    Ok(())
}

/// Replaces the reference in `rax` by a handle in the slot at `r10`. Null takes none: a zero starts a frame of handles.
fn make_handle(m: &mut Masm) {
    asm!(m; test rax, rax; jz BYTE >null; mov [r10], rax; mov rax, r10; add r10, BYTE 8; null:);
}

/// Moves the arguments from Java's places to C's, where the receiver or class is the second.
fn move_arguments(m: &mut Masm, method: MethodRef) {
    let added = if method.is_static() { 2 } else { 1 };
    let targets = c_locations(std::iter::repeat_n(Kind::Reference, added).chain(method.argument_kinds())).skip(added);
    let moves: Vec<_> = locations(method.argument_kinds()).zip(targets).collect();
    let words = moves.iter().filter(|(_, (_, target))| matches!(target, Location::Stack(_))).count();
    asm!(m; sub rsp, 8 * words as i32 + 8; and rsp, BYTE -16; mov r10, [rbp + HANDLE_MARK]);
    // Each argument moves to a later place than it came from, so going backwards overwrites none.
    for &((kind, source), (_, target)) in moves.iter().rev() {
        match source {
            Location::Float(_) => continue,
            _ if source == target && kind != Kind::Reference && !matches!(source, Location::Stack(_)) => continue,
            Location::Integer(register) => asm!(m; mov rax, Rq(register)),
            Location::Stack(word) => asm!(m; mov rax, [rbp + STACK_ARGUMENTS + 8 * i32::from(word)]),
        }
        if kind == Kind::Reference {
            make_handle(m);
        }
        match target {
            Location::Stack(word) => asm!(m; mov [rsp + 8 * i32::from(word)], rax),
            Location::Integer(register) | Location::Float(register) => asm!(m; mov Rq(register), rax),
        }
    }
    if method.is_static() {
        asm!(m; mov eax, method.class().mirror_address() as i32);
        make_handle(m);
        asm!(m; mov rsi, rax);
    }
    asm!(m; mov [r15 + thread::HANDLE_TOP], r10; mov rdi, r15);
}

/// Makes the thread running again. The collector may be reading the frame, so this leaves it as it is.
pub fn return_from_foreign_code(m: &mut Masm, result: Kind) {
    if barrier::is_asymmetric() {
        asm!(m; mov DWORD [r15 + thread::STATE], RUNNING as i32);
    } else {
        asm!(m; mov r11d, RUNNING as i32; xchg [r15 + thread::STATE], r11d);
    }
    asm!(m; cmp QWORD [r15 + thread::POLL_LIMIT], BYTE -1; jne BYTE >running);
    if result.is_floating() {
        asm!(m; movq rax, xmm0);
    }
    asm!(m; mov [rbp + RESULT], rax; mov rdi, r15);
    m.call_leaf(Leaf::Poll);
    asm!(m; mov rax, [rbp + RESULT]; movq xmm0, rax; running:);
}

/// Each native method answers for its own calls only.
fn forgive_exception_check(m: &mut Masm) {
    if options::flags().check_jni {
        asm!(m; mov BYTE [r15 + thread::OWES_EXCEPTION_CHECK], 0);
    }
}

fn report_monitor(m: &mut Masm, is_acquire: bool) {
    if let Some(watcher) = crate::watcher::watcher() {
        let skip = m.label();
        watcher.skip_unless_monitor_is_heard(m, is_acquire, skip);
        m.call_runtime(Entry::ReportMonitor, &[Operand::Constant(is_acquire.into())]);
        m.bind(skip);
    }
}

/// Turns what C has left in `rax` into what Java expects there.
pub fn convert_result(m: &mut Masm, result: Kind) {
    match result {
        Kind::Boolean => asm!(m; test al, al; setnz al; movzx eax, al),
        Kind::Byte => asm!(m; movsx eax, al),
        Kind::Char => asm!(m; movzx eax, ax),
        Kind::Short => asm!(m; movsx eax, ax),
        Kind::Int => asm!(m; mov eax, eax),
        // A deleted handle holds an odd word, and counts as null.
        Kind::Reference => asm!(m; test rax, rax; jz BYTE >null; mov rax, [rax]; and rax, BYTE -2; null:),
        _ => {}
    }
}

fn wrapper(method: MethodRef, native: Native) -> Masm {
    let mut masm = Masm::default();
    let (m, result, is_synchronized) = (&mut masm, method.result_kind(), method.is(access::SYNCHRONIZED));
    let slow = m.label();
    m.note(|| Note::Section(Section::VerifiedEntry));
    m.poll(RSP, slow);
    asm!(m; push rbp; mov rbp, rsp; push method.address() as i32; push QWORD [r15 + thread::HANDLE_TOP]);
    move_arguments(m, method);
    if is_synchronized {
        let (slow, locked) = (m.label(), m.label());
        asm!(m; mov rax, [rsi]);
        fast_paths::lock(m, RAX, R10, slow);
        asm!(m; jmp =>locked; =>slow);
        m.call_runtime(Entry::MonitorEnter, &[Operand::Register(RAX)]);
        m.bind(locked);
        report_monitor(m, true);
    }
    let (Native::Foreign(function) | Native::Internal(function) | Native::Generated(function)) = native;
    m.notes.name_constant(function, || Constant::External(format!("native {method}")));
    asm!(m; mov [r15 + thread::EXIT_FRAME], rbp; mov Rq(RAX), QWORD function as i64);
    if let Native::Foreign(_) = native {
        forgive_exception_check(m);
        asm!(m; mov DWORD [r15 + thread::STATE], STOPPED as i32; call rax);
        forgive_exception_check(m);
        return_from_foreign_code(m, result);
    } else {
        asm!(m; call rax);
    }
    if is_synchronized {
        report_monitor(m, false);
        m.unlock_last();
    }
    asm!(m
        ; mov r11, [rbp + HANDLE_MARK]
        ; mov [r15 + thread::HANDLE_TOP], r11
        ; leave
        ; cmp QWORD [r15 + thread::PENDING_EXCEPTION], BYTE 0
    );
    m.jump_to_if_not_equal(stubs().runtime(Entry::ThrowPending));
    convert_result(m, result);
    asm!(m; ret);
    m.note(|| Note::Section(Section::Stubs));
    asm!(m; =>slow; mov ebx, method.address() as i32; mov rax, rsp);
    m.jump_to(stubs().runtime(Entry::EntryPoll));
    masm
}

/// The code of `Object.wait`'s native method. Unlike other wrappers' frames, its own may move to the heap.
pub fn wait_entry(method: MethodRef) -> usize {
    let mut masm = Masm::default();
    let m = &mut masm;
    m.note(|| Note::Section(Section::VerifiedEntry));
    asm!(m; push rbp; mov rbp, rsp; push method.address() as i32);
    m.call_runtime(Entry::Wait, &[Operand::Register(RSI), Operand::Register(RDX)]);
    asm!(m; leave; cmp QWORD [r15 + thread::PENDING_EXCEPTION], BYTE 0);
    m.jump_to_if_not_equal(stubs().runtime(Entry::ThrowPending));
    asm!(m; ret);
    cache::install_essential(&masm.finish(), Content::NativeWrapper(method))
}

/// Sets the function behind a native method. With `None`, the next call looks for it again.
pub fn bind(method: MethodRef, native: Option<Native>) {
    let entry = match native {
        None => stubs().first_call,
        Some(Native::Generated(entry)) => entry,
        Some(native) => cache::install_essential(&wrapper(method, native).finish(), Content::NativeWrapper(method)),
    };
    method.entry.store(entry, Release);
}
