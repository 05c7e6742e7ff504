//! Strings, as UTF-16 and as modified UTF-8.

use std::borrow::Cow;
use std::ffi::{CStr, c_char, c_void};
use std::ops::Range;

use derny_classfile::text;
use derny_vm::model::classes::known;
use derny_vm::model::handles::Handle;
use derny_vm::model::object::Obj;
use derny_vm::prelude::*;
use derny_vm::runtime::errors::{ErrorClass, NEGATIVE_ARRAY_SIZE, Result};
use derny_vm::runtime::objects::strings;
use derny_vm::threads::{Stopped, Thread};

use super::copy_for_native_code;

const STRING_INDEX: ErrorClass = ErrorClass("java/lang/StringIndexOutOfBoundsException");

/// A string's bytes, and whether they are Latin-1.
fn content(string: Obj<'_>) -> (&[u8], bool) {
    let bytes = string.get_ref(&known::STRING_VALUE).map_or(&[][..], Obj::elements);
    (bytes, string.get::<u8>(&known::STRING_CODER) == 0)
}

fn units(string: Obj, range: Range<usize>) -> Vec<u16> {
    match content(string) {
        (bytes, true) => bytes[range].iter().map(|&byte| byte.into()).collect(),
        (bytes, false) => range.map(|index| u16::from_le_bytes([bytes[2 * index], bytes[2 * index + 1]])).collect(),
    }
}

fn modified_utf8(string: Obj<'_>, range: Range<usize>) -> Cow<'_, [u8]> {
    match content(string) {
        (bytes, true) if bytes[range.clone()].iter().all(|byte| (1..0x80).contains(byte)) => bytes[range].into(),
        _ => text::from_utf16(&units(string, range)).into(),
    }
}

fn whole(string: Obj) -> Range<usize> {
    0..strings::length(string)
}

fn checked_range(t: &mut Thread, string: Handle, start: i32, count: i32) -> Result<Range<usize>> {
    if start < 0 || count < 0 || start as usize + count as usize > strings::length(string.get(t)) {
        return STRING_INDEX.throw_plain(t);
    }
    Ok(start as usize..start as usize + count as usize)
}

pub fn new<'s>(t: &mut Thread<'s>, units: *const u16, count: i32) -> Result<Handle<'s>> {
    match count {
        ..0 => NEGATIVE_ARRAY_SIZE.throw(t, count.to_string()),
        0 => strings::new(t, ""),
        // SAFETY: native code passes this many units.
        _ => strings::from_utf16(t, unsafe { std::slice::from_raw_parts(units, count as usize) }),
    }
}

pub fn new_utf<'s>(t: &mut Thread<'s>, bytes: *const c_char) -> Result<Option<Handle<'s>>> {
    if bytes.is_null() {
        return Ok(None);
    }
    // SAFETY: native code passes a string.
    let bytes = unsafe { CStr::from_ptr(bytes) }.to_bytes();
    match str::from_utf8(bytes) {
        Ok(ascii) if ascii.is_ascii() => strings::new(t, ascii),
        _ => strings::from_utf16(t, &text::to_utf16(bytes)),
    }
    .map(Some)
}

pub fn length(t: &mut Thread, string: Handle) -> i32 {
    strings::length(string.get(t)) as i32
}

pub fn utf_length(t: &mut Thread, string: Handle) -> i32 {
    utf_length_as_long(t, string).try_into().unwrap_or(i32::MAX)
}

pub fn utf_length_as_long(t: &mut Thread, string: Handle) -> usize {
    modified_utf8(string.get(t), whole(string.get(t))).len()
}

pub fn chars(t: &mut Thread, string: Handle, is_copy: *mut u8) -> Result<*mut u16> {
    let units = strings::to_utf16(string.get(t));
    copy_for_native_code(t, units.as_slice(), is_copy)
}

pub fn utf_chars(t: &mut Thread, string: Handle, is_copy: *mut u8) -> Result<*mut u8> {
    let bytes = modified_utf8(string.get(t), whole(string.get(t))).into_owned();
    copy_for_native_code(t, bytes.as_slice(), is_copy)
}

pub extern "C" fn release(_: &Stopped, _string: Option<Handle>, copy: *mut c_void) {
    // SAFETY: native code gives back null or what `copy_for_native_code` allocated.
    unsafe { libc::free(copy) }
}

pub fn region(t: &mut Thread, string: Handle, start: i32, count: i32, buffer: *mut u16) -> Result<()> {
    let range = checked_range(t, string, start, count)?;
    if count > 0 {
        // SAFETY: native code passes room for this many units.
        unsafe { buffer.copy_from_nonoverlapping(units(string.get(t), range).as_ptr(), count as usize) };
    }
    Ok(())
}

pub fn utf_region(t: &mut Thread, string: Handle, start: i32, count: i32, buffer: *mut u8) -> Result<()> {
    let range = checked_range(t, string, start, count)?;
    let bytes = modified_utf8(string.get(t), range);
    if !buffer.is_null() {
        // SAFETY: native code passes room for the bytes, and for the zero that libraries expect after them.
        unsafe {
            buffer.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            buffer.add(bytes.len()).write(0);
        }
    }
    Ok(())
}
