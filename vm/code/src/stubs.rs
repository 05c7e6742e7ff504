//! The fixed pieces of code between Java frames and Rust, and the slow paths that all tiers share.

use std::mem::offset_of;
use std::sync::OnceLock;

use derny_base::memory::metadata::MetaSlice;
use derny_model::classes::class::offsets as class;
use derny_model::classes::member::offsets as method;
use derny_model::classes::selectors::PROBES;
use derny_model::classes::{Method, Trait};
use derny_model::object::layout::ZEROING_STEP;
use derny_threads::offsets as thread;
use dynasmrt::{DynasmApi, DynasmLabelApi};

use crate::baseline::{InlineCache, TYPE_ROWS};
use crate::cache::Content;
use crate::convention::{CallRegisters, FLOAT_ARGUMENTS, INTEGER_ARGUMENTS, R11, R12, R15, RAX, RBP, RSP, Register};
use crate::entries::Entry;
use crate::frames::layout::{continuation_frame, entry_frame, exit_frame};
use crate::leaves::Leaf;
use crate::masm::Masm;
use crate::{asm, cache};

/// The addresses of the stubs.
pub struct Stubs {
    runtime: Vec<usize>,
    /// Where every method starts out. It prepares the method and calls it again.
    pub first_call: usize,
    /// The checked entry of methods that are not compiled.
    pub checked_entry: usize,
    /// Where a checked entry goes when the class is wrong. The inline cache is in `r10`.
    pub inline_cache_miss: usize,
    /// Calls the method in `ebx`, or the one that the receiver selects if the dispatch code in `r10d` is not zero.
    pub dispatch: usize,
    /// Leaves in `r11` the answer to a selector that is not in its home slot. Class and selector are the thread's
    /// runtime arguments. It keeps all other registers, and never collects.
    pub selector_miss: usize,
    /// Zeroes the allocation buffer up to the address in `r11`, and a step further. The flags say "above" if the
    /// buffer is too short for that. It keeps all registers.
    pub(crate) zero_buffer: usize,
    /// Counts the class in `r11d` in the type profile at `r10`.
    pub profile_type: usize,
    /// What an optimized frame's callee returns to once the frame has to be deoptimized.
    pub deoptimize_on_return: usize,
    /// Sets the zero flag if the different references in the thread's arguments are the same value.
    pub(crate) same_value: usize,
    /// Makes the buffers for the scalarized list of the signature in the thread's first argument.
    pub(crate) buffer_value_args: usize,
    /// How Rust calls a method, and the return address of that call.
    pub call_java: usize,
    pub call_java_return: usize,
    /// `(continuation, whether it has run before, whether it is a virtual thread's)`, with `Continuation.enter` in `ebx`.
    /// For one that has run, `r10` has the size of its frames.
    pub enter_continuation: usize,
    /// Where a continuation goes when it ends or yields.
    pub leave_continuation: usize,
    /// What a continuation's frame returns to while its caller is still in the heap.
    pub return_barrier: usize,
    /// Runs the entry of an exit frame that has come back from the heap.
    pub(crate) resume_runtime_call: usize,
    /// Looks like a method, and throws the error of the selector that was last missed.
    pub failed_selection: u32,
}

impl Stubs {
    /// The code to call for a runtime entry, or to jump to for one that stands in for a method's entry.
    pub fn runtime(&self, entry: Entry) -> usize {
        self.runtime[entry as usize]
    }
}

static STUBS: OnceLock<Stubs> = OnceLock::new();

#[inline]
pub fn stubs() -> &'static Stubs {
    STUBS.get().expect("the stubs have been generated")
}

/// Installs a piece of code for good, and gives its address.
pub fn stub(name: &str, emit: impl FnOnce(&mut Masm)) -> usize {
    let mut masm = Masm::default();
    emit(&mut masm);
    cache::install_essential(&masm.finish(), Content::Stub(name.into()))
}

fn saved_registers() -> impl Iterator<Item = Register> {
    (0..16).filter(|register| ![RSP, RBP, R11, R15].contains(register))
}

/// Builds an exit frame with all registers in it, and `r11` as its tag.
fn save_registers(m: &mut Masm) {
    asm!(m; push rbp; mov rbp, rsp; push r11; sub rsp, exit_frame::SIZE; and rsp, BYTE -16);
    saved_registers().for_each(|register| asm!(m; mov [rbp + exit_frame::register(register)], Rq(register)));
    (0..16).for_each(|register| asm!(m; movsd QWORD [rbp + exit_frame::float_register(register)], Rx(register)));
}

fn restore_registers(m: &mut Masm) {
    saved_registers().for_each(|register| asm!(m; mov Rq(register), [rbp + exit_frame::register(register)]));
    (0..16).for_each(|register| asm!(m; movsd Rx(register), QWORD [rbp + exit_frame::float_register(register)]));
    asm!(m; leave);
}

/// Runs the entry in `r11d`, and leaves the exit frame.
fn run_entry(m: &mut Masm) {
    asm!(m
        ; mov [r15 + thread::EXIT_FRAME], rbp
        ; mov rdi, r15
        ; mov esi, r11d
        ; call QWORD [Leaf::RunEntry.table_address() as i32]
        ; mov r11, rax
        ; cmp QWORD [r15 + thread::TRANSFER_PC], BYTE 0
        ; jne >transfer
    );
    restore_registers(m);
}

/// Gives the offset of its return address.
fn enter_continuation(m: &mut Masm, throw_pending: usize) -> u32 {
    asm!(m; push rbp; mov rbp, rsp; push rsi; push QWORD [r15 + thread::CONTINUATION_FRAME]);
    m.load_lock_height();
    asm!(m
        ; push r11
        ; shl rcx, 32
        ; push rcx
        ; mov [r15 + thread::CONTINUATION_FRAME], rbp
        ; test edx, edx
        ; jnz BYTE >resume
        ; call QWORD [rbx + method::ENTRY]
    );
    let return_address = m.position();
    asm!(m
        ; mov rcx, [rbp + continuation_frame::OUTER]
        ; mov [r15 + thread::CONTINUATION_FRAME], rcx
        ; leave
        ; cmp QWORD [r15 + thread::PENDING_EXCEPTION], BYTE 0
    );
    m.jump_to_if_not_equal(throw_pending);
    asm!(m; ret; resume:; lea rsp, [rbp + continuation_frame::BASE]; sub rsp, r10; mov rdi, r15);
    m.call_leaf(Leaf::Resume);
    // The zero is what `doYield` gives.
    asm!(m; mov rsp, rax; xor eax, eax; pop rbp; ret);
    return_address
}

/// The frame that has returned here has left its link just below the stack pointer. That is filled anew and followed.
fn return_barrier(m: &mut Masm) {
    asm!(m; start:; lea r11, [<start]; push r11; push rbp; push r11);
    save_registers(m);
    asm!(m; mov rdi, r15; lea rsi, [rbp + 16]; call QWORD [Leaf::Thaw.table_address() as i32]);
    restore_registers(m);
    asm!(m; pop r11; pop rbp; ret);
}

fn transfer(m: &mut Masm) {
    asm!(m
        ; transfer:
        ; mov rbp, [r15 + thread::TRANSFER_FP]
        ; mov rsp, [r15 + thread::TRANSFER_SP]
        ; mov rsi, [r15 + thread::TRANSFER_SOURCE]
        ; mov rdi, [r15 + thread::TRANSFER_TARGET]
        ; mov rcx, [r15 + thread::TRANSFER_COUNT]
        ; jmp BYTE >test
        ; copy:
        ; mov rax, [rsi + rcx * 8]
        ; mov [rdi + rcx * 8], rax
        ; test:
        ; sub rcx, BYTE 1
        ; jns BYTE <copy
        ; mov rax, [r15 + thread::TRANSFER_RESULT]
        ; movq xmm0, rax
        ; mov r11, [r15 + thread::TRANSFER_PC]
        ; mov QWORD [r15 + thread::TRANSFER_PC], 0
        ; jmp r11
    );
}

/// `fn(thread, method, registers, stack words, count)`. Gives the offset of its return address.
fn call_java(m: &mut Masm) -> u32 {
    let floats = offset_of!(CallRegisters, floats) as i32;
    asm!(m
        ; push rbp
        ; mov rbp, rsp
        ; push QWORD [rdi + thread::EXIT_FRAME]
        ; push rdx
        ; push rbx; push r12; push r13; push r14; push r15
        ; mov r15, rdi
        ; mov ebx, esi
        ; mov rax, rdx
        ; jmp BYTE >test
        ; next:
        ; push QWORD [rcx + r8 * 8]
        ; test:
        ; sub r8, BYTE 1
        ; jns BYTE <next
    );
    for (offset, register) in (0..).step_by(8).zip(INTEGER_ARGUMENTS) {
        asm!(m; mov Rq(register), [rax + offset]);
    }
    (0..FLOAT_ARGUMENTS as u8)
        .for_each(|register| asm!(m; movsd Rx(register), QWORD [rax + floats + 8 * i32::from(register)]));
    asm!(m; call QWORD [rbx + method::ENTRY]);
    let return_address = m.position();
    asm!(m
        ; mov rcx, [rbp + entry_frame::EARLIER_EXIT]
        ; mov [r15 + thread::EXIT_FRAME], rcx
        ; mov rcx, [rbp - 16]
        ; mov [rcx], rax
        ; movsd QWORD [rcx + floats], xmm0
        ; lea rsp, [rbp - 56]
        ; pop r15; pop r14; pop r13; pop r12; pop rbx
        ; leave
        ; ret
    );
    return_address
}

fn selector_miss(m: &mut Masm, answer: usize) {
    asm!(m
        ; push rax
        ; mov rax, [r15 + thread::ARGUMENTS]
        ; mov r11d, [rax + class::SELECTOR_MASK]
        ; and r11d, [r15 + thread::ARGUMENTS + 8]
        ; add r11d, [rax + class::SELECTOR_TABLE]
        ; mov eax, [r15 + thread::ARGUMENTS + 8]
    );
    for _ in 1..PROBES {
        asm!(m; add r11, BYTE 8; cmp eax, [r11]; je BYTE >found);
    }
    asm!(m; pop rax);
    m.jump_to(answer);
    asm!(m; found:; mov r11d, [r11 + 4]; pop rax; ret);
}

fn inline_cache_miss(m: &mut Masm, selector_miss: usize, failed_selection: u32) {
    asm!(m; mov r12d, [rsi]; mov r13, r10; mov r10d, [r10 + InlineCache::DISPATCH]);
    m.dispatch(R12, selector_miss);
    asm!(m; test eax, eax; jz BYTE >empty; call:);
    m.jump_to_method();
    asm!(m
        ; empty:
        ; mov rax, [r13]
        ; test eax, eax
        ; jnz BYTE <call
        ; cmp ebx, failed_selection as i32
        ; je BYTE <call
        ; mov r11, rbx
        ; shl r11, 32
        ; or r11, r12
        ; lock cmpxchg [r13], r11
        ; jmp BYTE <call
    );
}

fn zero_buffer(m: &mut Masm) {
    asm!(m
        ; push rcx
        ; lea rcx, [r11 + ZEROING_STEP as i32]
        ; and rcx, BYTE -64
        ; cmp rcx, [r15 + thread::TLAB_LIMIT]
        ; ja BYTE >done
        ; push rax; push rdi
        ; mov rdi, [r15 + thread::TLAB_END]
        ; mov [r15 + thread::TLAB_END], rcx
        ; sub rcx, rdi
        ; shr rcx, 3
        ; xor eax, eax
        ; rep stosq
        ; pop rdi; pop rax
        ; done:
        ; pop rcx
        ; ret
    );
}

fn profile_type(m: &mut Masm) {
    for _ in 0..TYPE_ROWS {
        asm!(m; cmp r11d, [r10]; je BYTE >count; cmp DWORD [r10], BYTE 0; je BYTE >claim; add r10, BYTE 8);
    }
    // After the rows comes the count of all other classes.
    asm!(m; add DWORD [r10], BYTE 1; ret; claim:; mov [r10], r11d; count:; add DWORD [r10 + 4], BYTE 1; ret);
}

fn same_value(m: &mut Masm, compare: usize) {
    let differ = m.label();
    asm!(m; mov r11, [r15 + thread::ARGUMENTS]; test r11, r11; jz =>differ; mov r11d, [r11]);
    asm!(m; test DWORD [r11 + class::TRAITS], Trait::Value as i32; jz =>differ);
    m.call_to(compare);
    asm!(m; cmp r11d, BYTE 1; ret; =>differ; test rsp, rsp; ret);
}

pub fn generate_stubs() {
    let returning = stub("runtime call", |m| {
        save_registers(m);
        run_entry(m);
        asm!(m; ret);
        transfer(m);
    });
    let calling_again = stub("runtime call at method entry", |m| {
        save_registers(m);
        run_entry(m);
        m.jump_to_method();
        transfer(m);
    });
    let mut offsets = Vec::new();
    let start = stub("runtime entries", |m| {
        for &entry in Entry::ALL {
            offsets.push(m.position() as usize);
            m.start_piece(format_args!("{entry:?}"));
            asm!(m; mov r11d, entry as i32);
            m.jump_to(if entry.is_at_method_entry() { calling_again } else { returning });
        }
    });
    let runtime: Vec<usize> = offsets.iter().map(|offset| start + offset).collect();

    // Only the entry of this method is ever read, and that it has no convention for values.
    let word = |index| if index == 0 { runtime[Entry::ThrowFailedSelection as usize] } else { 0 };
    let failed_selection = MetaSlice::from_fn(size_of::<Method>() / 8, word);
    let failed_selection = std::mem::ManuallyDrop::new(failed_selection).address() - method::ENTRY as u32;
    let selector_miss = stub("selector miss", |m| selector_miss(m, runtime[Entry::AnswerSelector as usize]));
    let inline_cache_miss = stub("inline cache miss", |m| inline_cache_miss(m, selector_miss, failed_selection));
    let mut return_offset = 0;
    let call_java = stub("call Java", |m| return_offset = call_java(m));
    let mut leave_offset = 0;
    let throw_pending = runtime[Entry::ThrowPending as usize];
    let enter_continuation = stub("enter continuation", |m| leave_offset = enter_continuation(m, throw_pending));
    let stubs = Stubs {
        first_call: runtime[Entry::FirstCall as usize],
        checked_entry: stub("checked entry", |m| {
            m.check_receiver(inline_cache_miss);
            m.jump_to_method();
        }),
        inline_cache_miss,
        dispatch: stub("dispatch", |m| {
            asm!(m; test r10d, r10d; jz BYTE >direct; mov eax, [rsi]);
            m.dispatch(RAX, selector_miss);
            asm!(m; direct:);
            m.jump_to_method();
        }),
        selector_miss,
        zero_buffer: stub("zero buffer", zero_buffer),
        profile_type: stub("profile type", profile_type),
        deoptimize_on_return: stub("deoptimize on return", |m| {
            // The return address goes back where it was, so that the frame can be walked.
            asm!(m; start:; lea r11, [<start]; push r11);
            m.jump_to(runtime[Entry::DeoptimizeOnReturn as usize]);
        }),
        same_value: stub("same value", |m| same_value(m, runtime[Entry::AreSame as usize])),
        buffer_value_args: stub("buffer value args", |m| m.jump_to(runtime[Entry::BufferValueArguments as usize])),
        call_java,
        call_java_return: call_java + return_offset as usize,
        enter_continuation,
        leave_continuation: enter_continuation + leave_offset as usize,
        return_barrier: stub("return barrier", return_barrier),
        resume_runtime_call: stub("resume runtime call", |m| {
            asm!(m; and rsp, BYTE -16; mov r11d, [rbp + exit_frame::TAG]);
            run_entry(m);
            asm!(m; ret);
            transfer(m);
        }),
        failed_selection,
        runtime,
    };
    STUBS.get_or_init(|| stubs);
}
