//! Blocks of memory, in the C heap or inside primitive arrays.

use std::ffi::c_void;

use derny_vm::base::memory::bulk;
use derny_vm::model::handles::Handle;
use derny_vm::runtime::bus_errors;
use derny_vm::runtime::errors::Result;
use derny_vm::runtime::objects::array_copy::in_pieces;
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
    in_pieces(t, size, false, |t, done, size| {
        // SAFETY: the caller vouches for the range.
        access(t, base, offset + done, |start: *mut u8| unsafe { bulk::fill(start, size, value) })
    })
}

/// Has `copy` move each piece, given its target, its source and its size.
fn copy_with(
    t: &mut Thread,
    (source, from): (Option<Handle>, usize),
    (target, to): (Option<Handle>, usize),
    size: usize,
    copy: unsafe fn(*mut u8, *const u8, usize),
) -> Result<()> {
    let is_backward = address::<u8>(t, target, to).addr().wrapping_sub(address::<u8>(t, source, from).addr()) < size;
    in_pieces(t, size, is_backward, |t, done, size| {
        let (from, to) = (address::<u8>(t, source, from + done), address(t, target, to + done));
        // SAFETY: the caller of `Unsafe` vouches for the ranges, which may overlap.
        bus_errors::guard(t, || unsafe { copy(to, from, size) })
    })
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
    copy_with(t, (source, from), (target, to), size, bulk::copy)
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
    let copy = match width {
        2 => bulk::copy_swapping::<2>,
        4 => bulk::copy_swapping::<4>,
        _ => bulk::copy_swapping::<8>,
    };
    copy_with(t, (source, from), (target, to), size, copy)
}
