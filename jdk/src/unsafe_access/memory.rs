//! Blocks of memory, in the C heap or inside primitive arrays.

use std::ffi::c_void;

use derny_vm::base::memory::bulk;
use derny_vm::model::handles::Handle;
use derny_vm::runtime::bus_errors;
use derny_vm::runtime::errors::Result;
use derny_vm::threads::Thread;

use super::{This, access, address};

/// The library turns null into an `OutOfMemoryError`.
pub fn allocate(_: &mut Thread, _: This, size: usize) -> *mut c_void {
    // SAFETY: any size may be asked for.
    unsafe { libc::malloc(size) }
}

pub fn reallocate(_: &mut Thread, _: This, block: *mut c_void, size: usize) -> *mut c_void {
    // SAFETY: the caller vouches for the block.
    unsafe { libc::realloc(block, size) }
}

pub fn free(_: &mut Thread, _: This, block: *mut c_void) {
    // SAFETY: the caller vouches for the block.
    unsafe { libc::free(block) }
}

pub fn fill(t: &mut Thread, _: This, base: Option<Handle>, offset: usize, size: usize, value: u8) -> Result<()> {
    // SAFETY: the caller vouches for the range.
    access(t, base, offset, |start: *mut u8| unsafe { bulk::fill(start, size, value) })
}

pub fn copy(
    t: &mut Thread,
    _: This,
    source: Option<Handle>,
    from: usize,
    target: Option<Handle>,
    to: usize,
    size: usize,
) -> Result<()> {
    let (from, to) = (address::<u8>(t, source, from), address(t, target, to));
    // SAFETY: the caller vouches for the ranges, which may overlap.
    bus_errors::guard(t, || unsafe { bulk::copy(to, from, size) })
}

/// Copies elements of `width` bytes, and reverses the bytes of each.
#[expect(clippy::too_many_arguments, reason = "they are the Java method's")]
pub fn copy_swapping(
    t: &mut Thread,
    _: This,
    source: Option<Handle>,
    from: usize,
    target: Option<Handle>,
    to: usize,
    size: usize,
    width: usize,
) -> Result<()> {
    let (from, to) = (address::<u8>(t, source, from), address(t, target, to));
    let copy = match width {
        2 => bulk::copy_swapping::<2>,
        4 => bulk::copy_swapping::<4>,
        _ => bulk::copy_swapping::<8>,
    };
    // SAFETY: the caller vouches for the ranges, which may overlap.
    bus_errors::guard(t, || unsafe { copy(to, from, size) })
}
