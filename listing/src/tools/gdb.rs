//! GDB's JIT interface: a list of ELF images in memory, and a function in which the debugger keeps a breakpoint.

use std::collections::BTreeMap;
use std::ptr::null_mut;

use derny_vm::code::cache::Blob;
use derny_vm::code::observers::{NewCode, Observer};
use parking_lot::Mutex;

use super::elf_image::elf_image;
use super::symbol::Symbol;

pub struct Debugger;

impl Observer for Debugger {
    fn installed(&self, new: NewCode) {
        let symbol = Symbol::of(new);
        match elf_image(&symbol) {
            Ok(image) => register(symbol.code.address, image),
            Err(error) => eprintln!("derny: cannot describe {} to GDB: {error}", symbol.name),
        }
    }

    fn freed(&self, blob: &Blob) {
        unregister(blob.range.start as u64);
    }
}

#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    image: *const u8,
    image_size: u64,
}

#[repr(C)]
struct Descriptor {
    version: u32,
    action: u32,
    changed: *mut Entry,
    first: *mut Entry,
}

const REGISTER: u32 = 1;
const UNREGISTER: u32 = 2;

#[unsafe(no_mangle)]
static mut __jit_debug_descriptor: Descriptor =
    Descriptor { version: 1, action: 0, changed: null_mut(), first: null_mut() };

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn __jit_debug_register_code() {
    // Keeps the call, and the stores before it, from being optimized away.
    std::hint::black_box(&raw const __jit_debug_descriptor);
}

struct Registration {
    entry: *mut Entry,
    _image: Vec<u8>,
}

// SAFETY: the entry is owned, and is touched only under the lock of `REGISTERED`.
unsafe impl Send for Registration {}

/// By the address of the code. Its lock guards the descriptor and the list too.
static REGISTERED: Mutex<BTreeMap<u64, Registration>> = Mutex::new(BTreeMap::new());

fn register(address: u64, image: Vec<u8>) {
    let mut registered = REGISTERED.lock();
    // SAFETY: the lock is held, and all entries in the list are alive.
    let entry = unsafe {
        let next = __jit_debug_descriptor.first;
        let entry = Entry { next, previous: null_mut(), image: image.as_ptr(), image_size: image.len() as u64 };
        let entry = Box::into_raw(Box::new(entry));
        if let Some(next) = next.as_mut() {
            next.previous = entry;
        }
        __jit_debug_descriptor = Descriptor { version: 1, action: REGISTER, changed: entry, first: entry };
        entry
    };
    __jit_debug_register_code();
    registered.insert(address, Registration { entry, _image: image });
}

fn unregister(address: u64) {
    let mut registered = REGISTERED.lock();
    let Some(registration) = registered.remove(&address) else { return };
    // SAFETY: as in `register`, which made the box. The debugger is done with it once the call returns.
    unsafe {
        let Entry { next, previous, .. } = *registration.entry;
        if let Some(next) = next.as_mut() {
            next.previous = previous;
        }
        match previous.as_mut() {
            Some(previous) => previous.next = next,
            None => __jit_debug_descriptor.first = next,
        }
        __jit_debug_descriptor.action = UNREGISTER;
        __jit_debug_descriptor.changed = registration.entry;
        __jit_debug_register_code();
        drop(Box::from_raw(registration.entry));
    }
}
