//! Buffers over memory outside the heap.

use derny_vm::model::handles::Handle;
use derny_vm::model::known_members;
use derny_vm::prelude::*;
use derny_vm::runtime::errors::{ILLEGAL_ARGUMENT, Result};
use derny_vm::threads::Thread;

use super::exceptions::keeping_pending;
use crate::marshal::direct_buffer;

known_members! {
    BUFFER = "java/nio/Buffer" {
        field ADDRESS = "address" "J";
        field CAPACITY = "capacity" "I";
    }
    DIRECT_BUFFER = "sun/nio/ch/DirectBuffer" {}
}

pub fn new_direct_buffer<'s>(t: &mut Thread<'s>, address: usize, capacity: i64) -> Result<Handle<'s>> {
    let Ok(capacity) = i32::try_from(capacity) else {
        return ILLEGAL_ARGUMENT.throw(t, format!("a buffer cannot have the capacity {capacity}"));
    };
    keeping_pending(t, |t| direct_buffer(t, address, capacity))
}

fn if_direct<'s>(t: &Thread<'s>, buffer: Option<Handle<'s>>) -> Option<Handle<'s>> {
    buffer.filter(|buffer| DIRECT_BUFFER.includes(buffer.class(t)))
}

pub fn address(t: &mut Thread, buffer: Option<Handle>) -> u64 {
    if_direct(t, buffer).map_or(0, |buffer| buffer.get(t).get(&ADDRESS))
}

pub fn capacity(t: &mut Thread, buffer: Option<Handle>) -> i64 {
    if_direct(t, buffer).map_or(-1, |buffer| buffer.get(t).get::<i32>(&CAPACITY).into())
}
