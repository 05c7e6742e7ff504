//! `-Xcheck:jni`: a second table of functions, each of which looks at its arguments and then goes on to the real one.
//!
//! What would corrupt the VM ends the process. What only breaks a rule draws a warning, as on HotSpot.

mod arguments;
mod signatures;

pub(super) use arguments::check_reference;
use derny_vm::base::output;
use derny_vm::code::frames::java_frames;
use derny_vm::threads;
use derny_vm::threads::{Stopped, Thread};
use signatures::{SIGNATURES, Signature, Tolerance};

use crate::exports::FunctionPointer;
use crate::foreign::storage::{Registers, each_register};
use crate::threads::dump;

const FUNCTIONS: usize = 236;
const THUNK_SIZE: usize = 16;

/// The checking form of each entry of the real table.
pub(super) fn table() -> Vec<FunctionPointer> {
    assert_eq!([SIGNATURES.len(), super::unchecked().len()], [FUNCTIONS; 2]);
    (0..FUNCTIONS).map(|index| FunctionPointer((thunks as *const ()).wrapping_byte_add(index * THUNK_SIZE))).collect()
}

/// Each has [`check`] see the registers, and leaves them and the stack as they were for the real function.
#[unsafe(naked)]
unsafe extern "C" fn thunks() {
    std::arch::naked_asm!(
        ".set .Lindex, 0",
        ".rept {functions}",
        // `mov r10d, index` and `jmp`, spelt out so that each thunk has the same size.
        ".byte 0x41, 0xba; .long .Lindex",
        ".byte 0xe9; .long 2f - . - 4",
        ".fill {size} - 11, 1, 0xcc",
        ".set .Lindex, .Lindex + 1",
        ".endr",
        "2: push rbp; mov rbp, rsp; sub rsp, {room}",
        each_register!(store "rsp"),
        "mov rdi, r10; mov rsi, rsp",
        "call {check}",
        "mov r11, rax",
        each_register!(load "rsp"),
        "leave; jmp r11",
        functions = const FUNCTIONS,
        size = const THUNK_SIZE,
        room = const size_of::<Registers>().next_multiple_of(16),
        check = sym check,
    )
}

extern "C" fn check(index: usize, registers: &Registers) -> FunctionPointer {
    let (signature, own) = (&SIGNATURES[index], threads::current());
    // SAFETY: the pointer is null or this thread's own, and the native code in between does not use it.
    let Some(t) = unsafe { own.cast::<Stopped>().as_mut() }.filter(|_| own.addr() as u64 == registers.0[0]) else {
        end(&format!("{} was given the JNIEnv of another thread\n", signature.name))
    };
    t.while_running(|t| {
        check_moment(t, signature);
        if let Err(problem) = arguments::check_all(t, signature.parameters, signature.kind, &registers.0[1..]) {
            fail(t, &format!("{} was given {problem}", signature.name));
        }
    });
    super::unchecked()[index]
}

fn check_moment(t: &mut Thread, Signature { name, tolerance, .. }: &Signature) {
    if t.is_in_critical_region() && !name.ends_with("Critical") {
        warn(t, &format!("{name} was called inside a critical region"));
    }
    match tolerance {
        Tolerance::Handles => t.carrier.owes_exception_check = false,
        Tolerance::Tolerates => {}
        Tolerance::Forbids if t.pending_exception().is_some() => {
            t.carrier.owes_exception_check = false;
            warn(t, &format!("{name} was called with an exception pending"));
        }
        Tolerance::Forbids if std::mem::take(&mut t.carrier.owes_exception_check) => {
            warn(t, &format!("{name} was called after a Java method, without checking for an exception"));
        }
        Tolerance::Forbids => {}
    }
}

fn with_stack(t: &Thread, problem: &str) -> String {
    format!("{problem}\n{}", String::from_iter(java_frames(t).map(dump::describe_frame)))
}

fn warn(t: &Thread, problem: &str) {
    output::print_line(format_args!("WARNING in native method: {}", with_stack(t, problem).trim_end()));
}

pub(super) fn fail(t: &Thread, problem: &str) -> ! {
    end(&with_stack(t, problem))
}

/// The fault is not the VM's, so there is no crash log.
fn end(report: &str) -> ! {
    output::print_line(format_args!("FATAL ERROR in native method: {}", report.trim_end()));
    std::process::abort()
}
