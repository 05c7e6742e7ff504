//! Calls from Java to C. Each ends in `MethodHandle.linkToNative`, a native method that takes any descriptor and whose
//! last argument names a [`Downcall`].

use derny_classfile::Kind;
use derny_vm::base::emergencies::fatal;
use derny_vm::code::frames::java_frames;
use derny_vm::model::classes::{MethodRef, known};
use derny_vm::model::handles::Handle;
use derny_vm::model::known_members;
use derny_vm::runtime::errors::{OrThrow, Result};
use derny_vm::runtime::library::Native;
use derny_vm::threads::Thread;
use smallvec::{SmallVec, smallvec};

use super::storage::{Registers, ResultPart, Storage, each_register};
use crate::variadic::{VaList, variadic};

known_members! {
    ENTRY_POINT = "jdk/internal/foreign/abi/NativeEntryPoint" {
        field DOWNCALL = "downcallStubAddress" "J";
    }
}

/// What the library takes for the address of a stub. It serves all functions with one signature.
pub(super) struct Downcall {
    arguments: Box<[Storage]>,
    results: Box<[ResultPart]>,
    stack_words: usize,
    /// The function is short and does not call back. Its thread keeps running, so no array moves meanwhile.
    is_critical: bool,
}

#[expect(clippy::too_many_arguments, reason = "they are the Java method's")]
pub(super) fn make(
    t: &mut Thread,
    _class: usize,
    _method_type: usize,
    _abi: usize,
    arguments: Handle,
    results: Handle,
    _needs_result_buffer: bool,
    _captured_state: i32,
    needs_transition: bool,
) -> Result<*mut Downcall> {
    let arguments = Storage::all_of(arguments.get(t)).or_throw(t)?;
    let results = ResultPart::all_of(results.get(t)).or_throw(t)?;
    let end = |storage: &Storage| if let Storage::Stack { offset, size } = storage { offset + size } else { 0 };
    let stack_words = arguments.iter().map(end).max().unwrap_or(0).div_ceil(8);
    Ok(Box::into_raw(Box::new(Downcall { arguments, results, stack_words, is_critical: !needs_transition })))
}

pub(super) fn free(_: &mut Thread, _class: usize, downcall: *mut Downcall) -> bool {
    // SAFETY: the library frees what `make` gave it once, when no call can use it any more.
    drop(unsafe { Box::from_raw(downcall) });
    true
}

/// The function behind `linkToNative`, whatever its descriptor.
pub fn link_to_native(method: MethodRef) -> Option<Native> {
    let is_linker = method.name() == "linkToNative" && known::METHOD_HANDLE.is(method.class());
    is_linker.then(|| Native::Internal((gather_arguments as *const ()).addr()))
}

variadic!(fn gather_arguments(2, ...) => call_foreign(.., "rdx"));

/// C returns this in `rax` and `xmm0`, so it suits a method with any result.
#[repr(C)]
struct AnyResult(u64, f64);

/// What `linkToNative` was called with, but for the entry point.
type Arguments = SmallVec<[(Kind, u64); 16]>;

fn as_handle<'s>(_: &Thread<'s>, bits: u64) -> Option<Handle<'s>> {
    // SAFETY: the native wrapper has turned each reference into a handle or null.
    unsafe { std::mem::transmute::<u64, Option<Handle>>(bits) }
}

extern "C" fn call_foreign(t: &mut Thread, _class: usize, list: &mut VaList) -> AnyResult {
    let frame = java_frames(t).next();
    let kinds = frame.iter().flat_map(|frame| frame.method.argument_kinds());
    // SAFETY: the wrapper passes the arguments that the method's descriptor names. A float is the low half of its word.
    let mut arguments: Arguments = kinds.map(|kind| (kind, unsafe { list.next(kind.is_floating()) })).collect();
    let entry_point =
        arguments.pop().filter(|&(kind, _)| kind == Kind::Reference).and_then(|(_, bits)| as_handle(t, bits));
    let Some(entry_point) = entry_point.map(|handle| handle.get(t)).filter(|object| ENTRY_POINT.is(object.class()))
    else {
        fatal("linkToNative was called without an entry point")
    };
    // SAFETY: the field holds what `make` gave, and the handle keeps the entry point from being cleaned.
    let downcall = unsafe { &*(entry_point.get::<u64>(&DOWNCALL) as *const Downcall) };
    let bits = downcall.call(t, &arguments);
    AnyResult(bits, f64::from_bits(bits))
}

impl Downcall {
    fn call(&self, t: &mut Thread, arguments: &Arguments) -> u64 {
        let mut registers = Registers::default();
        let mut stack: SmallVec<[[u8; 8]; 8]> = smallvec![[0; 8]; self.stack_words];
        let (mut target, mut result_buffer, mut captured_state) = (0, 0, 0);
        for (index, (&storage, &(kind, bits))) in self.arguments.iter().zip(arguments).enumerate() {
            let bits = match kind {
                Kind::Reference => {
                    let base = as_handle(t, bits).map_or(0, |array| array.get(t).address() as u64);
                    base.wrapping_add(arguments[index + 1].1)
                }
                Kind::Int => i64::from(bits as i32) as u64,
                _ => bits,
            };
            match storage {
                Storage::Register(register) => registers.0[register] = bits,
                Storage::Stack { offset, size } => {
                    stack.as_flattened_mut()[offset..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
                }
                Storage::Target => target = bits,
                Storage::ResultBuffer => result_buffer = bits,
                Storage::CapturedState => captured_state = bits,
                Storage::Offset => {}
            }
        }
        // SAFETY: the program vouches for the function's signature, and the library has checked `errno`'s place.
        let mut run = || unsafe {
            call_with(&mut registers, target, stack.as_ptr(), stack.len());
            if captured_state != 0 {
                (captured_state as *mut i32).write_unaligned(*libc::__errno_location());
            }
        };
        if self.is_critical {
            run()
        } else {
            t.while_stopped(run)
        }
        for part in self.results.iter().filter(|_| result_buffer != 0) {
            // SAFETY: the library has made the buffer large enough for all parts.
            unsafe { ((result_buffer as usize + part.offset) as *mut u64).write_unaligned(registers.0[part.register]) };
        }
        self.results.first().map_or(0, |part| registers.0[part.register])
    }
}

/// Calls `target` with `registers` and `count` words of stack arguments, and leaves its registers in `registers`.
#[unsafe(naked)]
unsafe extern "C" fn call_with(registers: &mut Registers, target: u64, stack: *const [u8; 8], count: usize) {
    std::arch::naked_asm!(
        "push rbp; mov rbp, rsp; push rbx",
        "mov rbx, rdi; mov r11, rsi",
        // The stack has to be aligned once the arguments are on it.
        "and rsp, -16; test cl, 1; jz 2f; push rax",
        "2: sub rcx, 1; jb 3f; push qword ptr [rdx + 8 * rcx]; jmp 2b",
        "3:",
        each_register!(load "rbx"),
        "call r11",
        each_register!(store "rbx"),
        "mov rbx, [rbp - 8]; leave; ret",
    )
}
