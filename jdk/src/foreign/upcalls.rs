//! Calls from C to Java. C gets the address of a *thunk*, which puts the address of its [`Slot`] in `r10` and jumps to
//! code that all thunks share.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::io;
use std::sync::LazyLock;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use derny_classfile::Kind;
use derny_vm::base::emergencies::fatal;
use derny_vm::base::memory::PAGE;
use derny_vm::model::classes::linkers::member_method;
use derny_vm::model::classes::{MethodRef, known};
use derny_vm::model::handles::{Global, Handle};
use derny_vm::model::known_members;
use derny_vm::prelude::*;
use derny_vm::runtime::attachment;
use derny_vm::runtime::calls::Arguments;
use derny_vm::runtime::errors::{INTERNAL, OUT_OF_MEMORY, OrThrow, Result};
use derny_vm::threads;
use derny_vm::threads::{Stopped, Thread};
use memmap2::MmapMut;
use parking_lot::Mutex;

use super::storage::{Registers, ResultPart, Storage, each_register};
use crate::exports::enter_current;

known_members! {
    CALL_REGISTERS = "jdk/internal/foreign/abi/UpcallLinker$CallRegs" {
        field ARGUMENTS = "argRegs" "[Ljdk/internal/foreign/abi/VMStorage;";
        field RESULTS = "retRegs" "[Ljdk/internal/foreign/abi/VMStorage;";
    }
}

struct Upcall {
    /// Takes and gives only primitives, and ends the process if the program's code throws.
    method_handle: Global,
    /// The method behind the handle, and the `MemberName` that keeps it loaded.
    entry: (MethodRef, Global),
    arguments: Box<[(Storage, Kind)]>,
    results: Box<[ResultPart]>,
}

/// It owns its upcall, and is null while its thunk is spare.
type Slot = AtomicPtr<Upcall>;
/// The address of the code, and its slot.
type Thunk = (usize, &'static Slot);

static THUNKS_IN_USE: Mutex<BTreeMap<usize, &'static Slot>> = Mutex::new(BTreeMap::new());
static SPARE_THUNKS: Mutex<Vec<Thunk>> = Mutex::new(Vec::new());

/// A result takes at most two registers.
const RESULT_BUFFER_WORDS: usize = 4;

/// Makes a page of thunks, which is never written again, nor unmapped.
fn new_thunks() -> io::Result<impl Iterator<Item = Thunk>> {
    const SIZE: usize = 32;
    const NEXT_WORD_TO_R10: [u8; 2] = [0x49, 0xba];
    const JUMP_THROUGH_NEXT_WORD: [u8; 6] = [0xff, 0x25, 0, 0, 0, 0];
    let target = (save_registers_and_call as *const ()).addr().to_le_bytes();
    let mut page = MmapMut::map_anon(PAGE)?;
    let slots: &[Slot] = Vec::from_iter((0..PAGE / SIZE).map(|_| Slot::default())).leak();
    for (thunk, slot) in page.chunks_exact_mut(SIZE).zip(slots) {
        let slot = std::ptr::from_ref(slot).expose_provenance().to_le_bytes();
        let code = [&NEXT_WORD_TO_R10[..], &slot, &JUMP_THROUGH_NEXT_WORD, &target].concat();
        thunk[..code.len()].copy_from_slice(&code);
    }
    let start = std::mem::ManuallyDrop::new(page.make_exec()?).as_ptr().addr();
    Ok((start..).step_by(SIZE).zip(slots))
}

fn take_thunk() -> Option<Thunk> {
    let mut spare = SPARE_THUNKS.lock();
    if spare.is_empty() {
        spare.extend(new_thunks().ok()?);
    }
    spare.pop()
}

pub(super) fn make(t: &mut Thread, _class: usize, target: Handle, _abi: usize, registers: Handle) -> Result<usize> {
    let arguments = registers.field(t, &ARGUMENTS).or_throw(t)?;
    let results = registers.field(t, &RESULTS).or_throw(t)?;
    let form = target.get(t).get_ref(&known::METHOD_HANDLE_FORM);
    let member = form.and_then(|form| form.get_ref(&known::LAMBDA_FORM_ENTRY));
    let Some(entry) = member.and_then(|member| Some((member_method(member)?, Global::new(member)))) else {
        return INTERNAL.throw(t, "an upcall's method handle has no code");
    };
    let upcall = Upcall {
        method_handle: Global::new(target.get(t)),
        arguments: Storage::all_of(arguments.get(t))
            .or_throw(t)?
            .into_iter()
            .zip(entry.0.argument_kinds().skip(1))
            .collect(),
        entry,
        results: ResultPart::all_of(results.get(t)).or_throw(t)?,
    };
    let Some((thunk, slot)) = take_thunk() else { return OUT_OF_MEMORY.throw(t, "no room for an upcall stub") };
    slot.store(Box::into_raw(Box::new(upcall)), Release);
    THUNKS_IN_USE.lock().insert(thunk, slot);
    Ok(thunk)
}

pub(super) fn free(_: &mut Thread, _class: usize, thunk: usize) -> bool {
    let Some(slot) = THUNKS_IN_USE.lock().remove(&thunk) else { return false };
    // SAFETY: `make` has filled the slot. A call that is under way has finished with the upcall before Java code runs,
    // and the program vouches that C starts none while the arena is closed.
    drop(unsafe { Box::from_raw(slot.swap(std::ptr::null_mut(), AcqRel)) });
    SPARE_THUNKS.lock().push((thunk, slot));
    true
}

#[unsafe(naked)]
unsafe extern "C" fn save_registers_and_call() {
    std::arch::naked_asm!(
        "push rbp; mov rbp, rsp; sub rsp, {room}",
        each_register!(store "rsp"),
        "mov rdi, r10; mov rsi, rsp; lea rdx, [rbp + 16]",
        "call {call_java}",
        each_register!(load "rsp"),
        "leave; ret",
        room = const size_of::<Registers>().next_multiple_of(16),
        call_java = sym call_java,
    )
}

extern "C" fn call_java(slot: &Slot, registers: &mut Registers, stack: *const u8) {
    attach_if_foreign();
    // SAFETY: the calling thread is attached by now.
    if unsafe { &*threads::current() }.is_running() {
        fatal("a function that was linked as critical made an upcall");
    }
    enter_current(|t| {
        if let Err(thrown) = call_handle(t, slot, registers, stack) {
            fatal(&format!("an upcall threw {}, which native code cannot catch", t.catch(thrown).class(t)));
        }
    });
}

fn call_handle(t: &mut Thread, slot: &Slot, registers: &mut Registers, stack: *const u8) -> Result<()> {
    // SAFETY: see `free`. The reference ends before the call, which may close the arena.
    let upcall = unsafe { slot.load(Acquire).as_ref() };
    let upcall = upcall.unwrap_or_else(|| fatal("native code called an upcall stub whose arena is closed"));
    let (receiver, entry) = (upcall.method_handle.get(t), upcall.entry.0);
    let mut buffer = [0_u64; RESULT_BUFFER_WORDS];
    let mut arguments = Arguments::default();
    arguments.push(Kind::Reference, receiver.address() as u64);
    for &(storage, kind) in &upcall.arguments {
        let bits = match storage {
            Storage::Register(register) => registers.0[register],
            Storage::Stack { offset, size } => {
                let mut bytes = [0; 8];
                // SAFETY: the program vouches that C passed this argument, and its size is at most a word.
                unsafe { stack.add(offset).copy_to_nonoverlapping(bytes.as_mut_ptr(), size) };
                u64::from_le_bytes(bytes)
            }
            _ => buffer.as_mut_ptr().expose_provenance() as u64,
        };
        arguments.push(kind, if matches!(kind, Kind::Long | Kind::Double) { bits } else { bits & 0xffff_ffff });
    }
    let results = [0, 1].map(|index| upcall.results.get(index).copied());
    // SAFETY: the arguments are the handle and the primitives that it takes, and the thread has not stopped since.
    let result = unsafe { arguments.call(t, entry) }?;
    for part in results.into_iter().flatten() {
        registers.0[part.register] = if results[1].is_none() { result } else { buffer[part.offset / 8] };
    }
    Ok(())
}

/// Takes a thread that C started out of the VM when it ends.
extern "C" fn detach_at_end(_: *mut c_void) {
    // SAFETY: the pointer is null or this thread's own, and the thread has left all Java frames.
    unsafe {
        if let Some(t) = threads::current().cast::<Stopped>().as_mut().filter(|_| !threads::has_ended()) {
            let t = t.resume();
            crate::threads::exit_current(t);
            attachment::detach(t);
        }
    }
}

fn attach_if_foreign() {
    // Unlike Rust's own, a key's destructor runs again if another destructor makes an upcall after it.
    static KEY: LazyLock<libc::pthread_key_t> = LazyLock::new(|| {
        let mut key = 0;
        // SAFETY: the pointer is valid for the call.
        if unsafe { libc::pthread_key_create(&raw mut key, Some(detach_at_end)) } != 0 {
            fatal("native code has used up the keys for thread-specific data");
        }
        key
    });
    if !threads::current().is_null() {
        return;
    }
    let t =
        attachment::attach().unwrap_or_else(|error| fatal(&format!("cannot attach a thread for an upcall: {error}")));
    if let Err(thrown) = t.scope(|t| crate::threads::adopt_current(t, None, None, true)) {
        fatal(&format!("cannot attach a thread for an upcall: {}", t.catch(thrown).class(t)));
    }
    // SAFETY: the thread is found again as a stopped one. The key exists, and any value but null has its destructor run.
    unsafe {
        t.leave_stopped();
        libc::pthread_setspecific(*KEY, std::ptr::dangling());
    }
}
