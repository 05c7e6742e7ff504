//! Calls from Java to C. Each ends in `MethodHandle.linkToNative`, a native method that takes any descriptor and whose
//! last argument has the address of a stub. The stub serves all functions with one signature, and stays for good.

use std::sync::LazyLock;

use derny_classfile::Kind;
use derny_vm::code::asm;
use derny_vm::code::convention::{Location, R10, R11, RAX, RSP, Register, STACK_ARGUMENTS, locations};
use derny_vm::code::entries::Entry;
use derny_vm::code::masm::Masm;
use derny_vm::code::{stub, stubs};
use derny_vm::model::classes::{MethodRef, known};
use derny_vm::model::handles::Handle;
use derny_vm::model::known_members;
use derny_vm::prelude::*;
use derny_vm::runtime::errors::{LINKAGE, OrThrow, Result};
use derny_vm::runtime::library::Native;
use derny_vm::runtime::natives::{RESULT, convert_result, return_from_foreign_code};
use derny_vm::threads::safepoint::STOPPED;
use derny_vm::threads::{Thread, offsets as thread};
use dynasmrt::{DynasmApi, DynasmLabelApi};
use hashbrown::HashMap;
use parking_lot::Mutex;

use super::storage::{ResultPart, Storage, location_of};
use crate::invoke::{PARAMETER_TYPES, RESULT_TYPE};

known_members! {
    ENTRY_POINT = "jdk/internal/foreign/abi/NativeEntryPoint" {
        field STUB = "downcallStubAddress" "J";
    }
}

#[derive(PartialEq, Eq, Hash)]
struct Signature {
    arguments: Box<[(Kind, Storage)]>,
    results: Box<[ResultPart]>,
    result: Kind,
    /// The function is short and does not call back. Its thread keeps running, so no array moves meanwhile.
    is_critical: bool,
}

static STUBS: LazyLock<Mutex<HashMap<Signature, usize>>> = LazyLock::new(Mutex::default);

#[expect(clippy::too_many_arguments, reason = "they are the Java method's")]
pub(super) fn make(
    t: &mut Thread,
    _class: usize,
    method_type: Handle,
    _abi: usize,
    arguments: Handle,
    results: Handle,
    _needs_result_buffer: bool,
    _captured_state: i32,
    needs_transition: bool,
) -> Result<usize> {
    let storages = Storage::all_of(arguments.get(t)).or_throw(t)?;
    let results = ResultPart::all_of(results.get(t)).or_throw(t)?;
    let result = method_type.field(t, &RESULT_TYPE).or_throw(t)?.mirrored_class(t).kind;
    let types = method_type.field(t, &PARAMETER_TYPES).or_throw(t)?.get(t);
    let kinds = (0..types.length()).filter_map(|index| Some(types.element(index)?.mirrored_class().kind));
    let signature =
        Signature { arguments: kinds.zip(storages).collect(), results, result, is_critical: !needs_transition };
    Ok(*STUBS.lock().entry(signature).or_insert_with_key(|signature| stub("downcall", |m| signature.emit(m))))
}

pub fn is_linker(method: MethodRef) -> bool {
    method.name() == "linkToNative" && known::METHOD_HANDLE.is(method.class())
}

/// The code of `linkToNative` with one descriptor. It leaves the method in `ebx`, and jumps to the stub.
pub fn link_to_native(t: &mut Thread, method: MethodRef) -> Result<Native> {
    ENTRY_POINT.get(t)?;
    let Some((Kind::Reference, entry_point)) = locations(method.argument_kinds()).last() else {
        return LINKAGE.throw(t, format!("{method:?} takes no entry point"));
    };
    Ok(Native::Generated(stub(method.name(), |m| {
        let slow = m.label();
        asm!(m; mov ebx, method.address() as i32);
        m.poll(RSP, slow);
        match entry_point {
            Location::Stack(word) => asm!(m; mov rax, [rsp + 8 + 8 * i32::from(word)]),
            Location::Integer(register) | Location::Float(register) => asm!(m; mov rax, Rq(register)),
        }
        asm!(m; jmp QWORD [rax + STUB.offset() as i32]; =>slow; mov rax, rsp);
        m.jump_to(stubs().runtime(Entry::EntryPoll));
    })))
}

/// Stores the lowest `size` bytes of `r10` at `offset` from `rsp`.
fn store_on_stack(m: &mut Masm, mut offset: i32, size: usize) {
    for part in [8, 4, 2, 1].into_iter().filter(|part| size as i32 & part != 0) {
        match part {
            8 => return asm!(m; mov [rsp + offset], r10),
            4 => asm!(m; mov [rsp + offset], r10d),
            2 => asm!(m; mov [rsp + offset], r10w),
            _ => asm!(m; mov [rsp + offset], r10b),
        }
        asm!(m; shr r10, 8 * part as i8);
        offset += part;
    }
}

impl Signature {
    /// Builds a native method's frame with Java's register arguments below it, and room for C's stack arguments. Gives
    /// each argument's offset from `rbp`.
    fn enter_frame(&self, m: &mut Masm) -> Vec<i32> {
        let end = |&(_, storage): &(Kind, Storage)| {
            if let Storage::Stack { offset, size } = storage { offset + size } else { 0 }
        };
        let size = -RESULT + (8 * self.arguments.len() + self.arguments.iter().map(end).max().unwrap_or(0)) as i32;
        asm!(m; push rbp; mov rbp, rsp; push rbx; push QWORD [r15 + thread::HANDLE_TOP]; lea rsp, [rbp - size]; and rsp, BYTE -16);
        let spill = |((_, location), index): ((Kind, Location), i32)| {
            let place = RESULT - 8 * index;
            match location {
                Location::Integer(register) => asm!(m; mov [rbp + place], Rq(register)),
                Location::Float(register) => asm!(m; movq QWORD [rbp + place], Rx(register)),
                Location::Stack(word) => return STACK_ARGUMENTS + 8 * i32::from(word),
            }
            place
        };
        locations(self.arguments.iter().map(|argument| argument.0)).zip(1..).map(spill).collect()
    }

    fn load(&self, m: &mut Masm, register: Register, places: &[i32], index: usize) {
        match self.arguments[index].0 {
            Kind::Reference => {
                asm!(m; mov Rq(register), [rbp + places[index]]; add Rq(register), [rbp + places[index + 1]])
            }
            Kind::Long | Kind::Double => asm!(m; mov Rq(register), [rbp + places[index]]),
            _ => asm!(m; movsxd Rq(register), DWORD [rbp + places[index]]),
        }
    }

    fn emit(&self, m: &mut Masm) {
        let places = self.enter_frame(m);
        for (index, &(_, storage)) in self.arguments.iter().enumerate() {
            match storage {
                Storage::Register(register) => match location_of(register) {
                    Location::Float(register) => asm!(m; movq Rx(register), QWORD [rbp + places[index]]),
                    Location::Integer(register) => self.load(m, register, &places, index),
                    Location::Stack(_) => unreachable!("it is a register"),
                },
                Storage::Stack { offset, size } => {
                    self.load(m, R10, &places, index);
                    store_on_stack(m, offset as i32, size);
                }
                Storage::Target => self.load(m, R11, &places, index),
                Storage::ResultBuffer | Storage::CapturedState | Storage::Offset => {}
            }
        }
        asm!(m; mov [r15 + thread::EXIT_FRAME], rbp);
        if !self.is_critical {
            asm!(m; mov DWORD [r15 + thread::STATE], STOPPED as i32);
        }
        asm!(m; call r11);
        let index_of = |wanted: Storage| self.arguments.iter().position(|argument| argument.1 == wanted);
        if let Some(buffer) = index_of(Storage::ResultBuffer) {
            self.load(m, R10, &places, buffer);
            for part in &self.results {
                match location_of(part.register) {
                    Location::Float(register) => asm!(m; movq QWORD [r10 + part.offset as i32], Rx(register)),
                    Location::Integer(register) => asm!(m; mov [r10 + part.offset as i32], Rq(register)),
                    Location::Stack(_) => unreachable!("it is a register"),
                }
            }
        }
        if let Some(state) = index_of(Storage::CapturedState) {
            // C keeps these two registers, and Java does not ask for that.
            asm!(m; mov r12, rax; movq r13, xmm0; mov Rq(RAX), QWORD (libc::__errno_location as *const ()).addr() as i64; call rax);
            self.load(m, R10, &places, state);
            asm!(m; test r10, r10; jz BYTE >unwanted; mov eax, [rax]; mov [r10], eax; unwanted:; mov rax, r12; movq xmm0, r13);
        }
        if !self.is_critical {
            return_from_foreign_code(m, self.result);
        }
        convert_result(m, self.result);
        asm!(m; leave; ret);
    }
}
