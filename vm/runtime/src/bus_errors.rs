//! A bus error in an `Unsafe` access, such as one past the end of a mapped file, becomes an `InternalError`.
//!
//! Rust code abandons the access and throws at once. Optimized code has no state to throw from at an access, so it
//! skips the instruction, and the thread throws when it next enters a method.

use std::cell::Cell;

use derny_base::memory::bulk;
use derny_code::cache;
use derny_code::cache::Content;
use derny_code::frames::redirect_frames;
use derny_threads as threads;
use derny_threads::Thread;
use iced_x86::{Decoder, DecoderOptions, Mnemonic, Register};

use crate::errors::{INTERNAL, Result};
use crate::prelude::*;

/// In the order of their numbers in an instruction.
const REGISTERS: [i32; 16] = {
    use libc::*;
    [
        REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI, REG_R8, REG_R9, REG_R10, REG_R11,
        REG_R12, REG_R13, REG_R14, REG_R15,
    ]
};

/// Where a thread goes on when its access is abandoned. `pc` is zero outside an access.
#[derive(Clone, Copy)]
#[repr(C)]
struct Escape {
    pc: usize,
    sp: usize,
}

thread_local! {
    static ESCAPE: Cell<Escape> = const { Cell::new(Escape { pc: 0, sp: 0 }) };
}

/// Fills `escape` and calls `function(argument)`. Both ways out restore the registers that a callee must keep.
#[unsafe(naked)]
unsafe extern "C" fn call_with_escape(argument: *mut (), function: unsafe extern "C" fn(*mut ()), escape: *mut Escape) {
    std::arch::naked_asm!(
        // The directives let debuggers walk through the frame.
        ".cfi_startproc",
        "push rbp; push rbx; push r12; push r13; push r14; push r15; push rax",
        ".cfi_def_cfa_offset 64; .cfi_offset rbp, -16",
        "lea rax, [rip + 2f]; mov [rdx], rax; mov [rdx + 8], rsp",
        "call rsi",
        "2: pop rax; pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp",
        ".cfi_def_cfa_offset 8; .cfi_restore rbp",
        "ret",
        ".cfi_endproc",
    )
}

/// Gives `None` if `access` met a bus error. Being `Copy`, it owns nothing that would have to be dropped then.
fn attempt<R, A: FnOnce() -> R + Copy>(access: A) -> Option<R> {
    unsafe extern "C" fn run<R, A: FnOnce() -> R + Copy>(state: *mut ()) {
        // SAFETY: `attempt` passes its own pair.
        let (access, result) = unsafe { &mut *state.cast::<(A, Option<R>)>() };
        *result = Some(access());
    }
    let mut state = (access, None);
    // SAFETY: the argument has the type that `run` expects, and `ESCAPE` is this thread's own.
    ESCAPE.with(|escape| unsafe { call_with_escape((&raw mut state).cast(), run::<R, A>, escape.as_ptr()) });
    ESCAPE.set(Escape { pc: 0, sp: 0 });
    state.1
}

fn throw<R>(t: &mut Thread) -> Result<R> {
    INTERNAL.throw(t, "a fault occurred in an unsafe memory access operation")
}

/// Runs an access to memory that may be a mapped file. It must only load and store: it may be left at any point.
pub fn guard<R>(t: &mut Thread, access: impl FnOnce() -> R + Copy) -> Result<R> {
    attempt(access).map_or_else(|| throw(t), Ok)
}

/// The same for a leaf, which cannot throw and has to go on without a result.
pub(crate) fn guard_leaf<R>(access: impl FnOnce() -> R + Copy) -> Option<R> {
    attempt(access).or_else(|| throw_later().and(None))
}

fn throw_later() -> Option<()> {
    // SAFETY: the pointer is null or this thread's own, and only atomic fields are changed.
    unsafe { threads::current().as_ref() }.map(Thread::note_bus_error)
}

/// At a poll in a loop, which may have no calls left in it: in the interpreter, each access is one.
pub(crate) fn hasten_error(t: &mut Thread) {
    if t.has_bus_error() {
        redirect_frames(t, |_| true);
    }
}

/// At a poll at a method's entry.
pub(crate) fn throw_if_due(t: &mut Thread) -> Result<()> {
    if t.take_bus_error() { throw(t) } else { Ok(()) }
}

/// Called by the signal handler. `None` if the fault was not in an access that can be survived.
pub(crate) fn recover(context: &mut Context) -> Option<()> {
    let escape = ESCAPE.get();
    if escape.pc != 0 {
        (context[libc::REG_RIP as usize], context[libc::REG_RSP as usize]) = (escape.pc as i64, escape.sp as i64);
        return Some(());
    }
    let pc = context[libc::REG_RIP as usize] as usize;
    if bulk::is_inside(pc) {
        // SAFETY: such a routine has its return address on top of the stack.
        context[libc::REG_RIP as usize] = unsafe { *(context[libc::REG_RSP as usize] as *const i64) };
        context[libc::REG_RSP as usize] += 8;
        return throw_later();
    }
    let blob = cache::find(pc).filter(|blob| matches!(blob.content, Content::Optimized(_)))?;
    // SAFETY: the bytes lie in the blob, which this thread is running.
    let bytes = unsafe { std::slice::from_raw_parts(pc as *const u8, blob.range.end - pc) };
    let instruction = Some(Decoder::new(64, bytes, DecoderOptions::NONE).decode()).filter(|it| !it.is_invalid())?;
    // The code relies on the range of a loaded value, so a load must not leave what the register held before.
    let is_load =
        matches!(instruction.mnemonic(), Mnemonic::Mov | Mnemonic::Movzx | Mnemonic::Movsx | Mnemonic::Movsxd);
    let number_from = |first: Register| (instruction.op0_register() as usize).checked_sub(first as usize);
    let number = [Register::RAX, Register::EAX].into_iter().find_map(number_from);
    if let Some(&register) = number.filter(|_| is_load).and_then(|number| REGISTERS.get(number)) {
        context[register as usize] = 0;
    }
    context[libc::REG_RIP as usize] += instruction.len() as i64;
    throw_later()
}

/// The registers at a fault, indexed by `libc::REG_*`.
pub(crate) type Context = [i64; 23];
