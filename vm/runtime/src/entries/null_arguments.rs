//! The exception for a null that is passed to a null-free parameter.
//!
//! The check comes before the method has a frame. The stack trace still starts in that method, as if its first statement
//! had thrown: reflection goes by the trace to tell the method's failures from its own.

use std::cell::Cell;

use derny_code::frames::JavaFrame;
use derny_model::classes::{Method, MethodRef};
use derny_threads::Thread;

use crate::errors::{NULL_POINTER, Result};
use crate::prelude::*;

thread_local! {
    static REFUSING: Cell<Option<MethodRef>> = const { Cell::new(None) };
}

/// The thread's arguments are the address of the method, and the position of the null among its arguments.
pub(crate) fn throw(t: &mut Thread) -> Result<()> {
    // SAFETY: the entry's description says that this argument is a method.
    let method = unsafe { Method::at(t.arguments()[0] as u32) };
    // It keeps the method's class loaded.
    method.class().mirror_handle(t);
    let number = t.arguments()[1] + usize::from(method.is_static());
    REFUSING.set(Some(method));
    let thrown = NULL_POINTER.throw(t, format!("Parameter {number} of {method} is marked @NonNull"));
    REFUSING.take();
    thrown
}

/// The frame that the stack lacks, if that exception is being made.
pub fn missing_frame() -> Option<JavaFrame> {
    REFUSING.get().map(|method| JavaFrame { method, bci: Some(0) })
}
