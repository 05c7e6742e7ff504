//! Calls from C to Java. C gets the address of a *thunk*, which puts that address in `r10` and jumps to code that all
//! thunks share.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::io;
use std::sync::{Arc, LazyLock};

use derny_classfile::Kind;
use derny_vm::base::emergencies::fatal;
use derny_vm::base::memory::PAGE;
use derny_vm::model::classes::known;
use derny_vm::model::classes::linkers::member_method;
use derny_vm::model::handles::{Global, Handle};
use derny_vm::model::known_members;
use derny_vm::model::object::value::Value;
use derny_vm::prelude::*;
use derny_vm::runtime::attachment;
use derny_vm::runtime::calls::call;
use derny_vm::runtime::errors::{INTERNAL, OUT_OF_MEMORY, OrThrow, Result};
use derny_vm::threads;
use derny_vm::threads::{Stopped, Thread};
use memmap2::MmapMut;
use parking_lot::{Mutex, RwLock};
use smallvec::SmallVec;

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
    arguments: Box<[Storage]>,
    results: Box<[ResultPart]>,
}

/// By the address of the thunk.
static UPCALLS: RwLock<BTreeMap<usize, Arc<Upcall>>> = RwLock::new(BTreeMap::new());
static SPARE_THUNKS: Mutex<Vec<usize>> = Mutex::new(Vec::new());

/// A result takes at most two registers.
const RESULT_BUFFER_WORDS: usize = 4;

/// Makes a page of thunks. They differ only in their address, so the page is never written again, nor unmapped.
fn new_thunks() -> io::Result<impl Iterator<Item = usize>> {
    const SIZE: usize = 32;
    const OWN_ADDRESS_TO_R10: [u8; 7] = [0x4c, 0x8d, 0x15, 0xf9, 0xff, 0xff, 0xff];
    const JUMP_THROUGH_NEXT_WORD: [u8; 6] = [0xff, 0x25, 0, 0, 0, 0];
    let target = (save_registers_and_call as *const ()).addr().to_le_bytes();
    let code = [&OWN_ADDRESS_TO_R10[..], &JUMP_THROUGH_NEXT_WORD, &target].concat();
    let mut page = MmapMut::map_anon(PAGE)?;
    page.chunks_exact_mut(SIZE).for_each(|thunk| thunk[..code.len()].copy_from_slice(&code));
    let start = std::mem::ManuallyDrop::new(page.make_exec()?).as_ptr().addr();
    Ok((start..start + PAGE).step_by(SIZE))
}

fn take_thunk() -> Option<usize> {
    let mut spare = SPARE_THUNKS.lock();
    if spare.is_empty() {
        spare.extend(new_thunks().ok()?);
    }
    spare.pop()
}

pub(super) fn make(t: &mut Thread, _class: usize, target: Handle, _abi: usize, registers: Handle) -> Result<usize> {
    let arguments = registers.field(t, &ARGUMENTS).or_throw(t)?;
    let results = registers.field(t, &RESULTS).or_throw(t)?;
    let upcall = Upcall {
        method_handle: Global::new(target.get(t)),
        arguments: Storage::all_of(arguments.get(t)).or_throw(t)?,
        results: ResultPart::all_of(results.get(t)).or_throw(t)?,
    };
    let Some(thunk) = take_thunk() else { return OUT_OF_MEMORY.throw(t, "no room for an upcall stub") };
    UPCALLS.write().insert(thunk, Arc::new(upcall));
    Ok(thunk)
}

pub(super) fn free(_: &mut Thread, _class: usize, thunk: usize) -> bool {
    let was_in_use = UPCALLS.write().remove(&thunk).is_some();
    SPARE_THUNKS.lock().extend(was_in_use.then_some(thunk));
    was_in_use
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

extern "C" fn call_java(thunk: usize, registers: &mut Registers, stack: *const u8) {
    attach_if_foreign();
    // SAFETY: the calling thread is attached by now.
    if unsafe { &*threads::current() }.is_running() {
        fatal("a function that was linked as critical made an upcall");
    }
    enter_current(|t| {
        let upcall = UPCALLS.read().get(&thunk).cloned();
        let upcall = upcall.unwrap_or_else(|| fatal("native code called an upcall stub whose arena is closed"));
        if let Err(thrown) = upcall.call(t, registers, stack) {
            fatal(&format!("an upcall threw {}, which native code cannot catch", t.catch(thrown).class(t)));
        }
    });
}

impl Upcall {
    fn call(&self, t: &mut Thread, registers: &mut Registers, stack: *const u8) -> Result<()> {
        let receiver = self.method_handle.handle();
        let form = receiver.get(t).get_ref(&known::METHOD_HANDLE_FORM);
        let entry = form.and_then(|form| form.get_ref(&known::LAMBDA_FORM_ENTRY)).and_then(member_method);
        let entry = entry.ok_or_else(|| INTERNAL.with("an upcall's method handle has no code")).or_throw(t)?;

        let mut buffer = [0_u64; RESULT_BUFFER_WORDS];
        let buffer_address = buffer.as_mut_ptr().expose_provenance() as u64;
        let values = self.arguments.iter().zip(entry.argument_kinds().skip(1)).map(|(&storage, kind)| {
            let bits = match storage {
                Storage::Register(register) => registers.0[register],
                Storage::Stack { offset, size } => {
                    let mut bytes = [0; 8];
                    // SAFETY: the program vouches that C passed this argument, and its size is at most a word.
                    unsafe { stack.add(offset).copy_to_nonoverlapping(bytes.as_mut_ptr(), size) };
                    u64::from_le_bytes(bytes)
                }
                _ => buffer_address,
            };
            match kind {
                Kind::Long => Value::Long(bits as i64),
                Kind::Float => Value::Float(f32::from_bits(bits as u32)),
                Kind::Double => Value::Double(f64::from_bits(bits)),
                _ => Value::Int(bits as i32),
            }
        });
        let arguments: SmallVec<[Value; 8]> = std::iter::once(receiver.into()).chain(values).collect();
        let result = call(t, entry, &arguments)?.to_bits(t);
        for part in &self.results {
            registers.0[part.register] = if self.results.len() == 1 { result } else { buffer[part.offset / 8] };
        }
        Ok(())
    }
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
