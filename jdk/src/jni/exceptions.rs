//! Throwing and catching.

use std::ffi::c_char;

use derny_vm::base::emergencies::fatal;
use derny_vm::model::classes::ClassRef;
use derny_vm::model::handles::Handle;
use derny_vm::model::known_members;
use derny_vm::prelude::*;
use derny_vm::runtime::calls::call_virtual;
use derny_vm::runtime::errors::Result;
use derny_vm::runtime::objects::{new_instance, strings};
use derny_vm::threads::{Stopped, Thread};
use jni_sys::{JNI_ERR, JNI_OK};

use crate::exports::from_c_string;

known_members! {
    THROWABLE = "java/lang/Throwable" {
        method PRINT_STACK_TRACE = "printStackTrace" "()V";
    }
}

fn take_pending<'s>(t: &Thread<'s>) -> Option<Handle<'s>> {
    t.check_exception().err().map(|thrown| t.catch(thrown))
}

/// Runs `body`, which may run Java code, for native code that has not dealt with an exception. The specification
/// forbids such a call, but libraries make it. The old exception stays pending unless there is a new one.
#[inline]
pub fn keeping_pending<'s, T>(t: &mut Thread<'s>, body: impl FnOnce(&mut Thread<'s>) -> Result<T>) -> Result<T> {
    let pending = take_pending(t);
    let result = body(t)?;
    if let Some(pending) = pending {
        t.throw(pending);
    }
    Ok(result)
}

pub fn throw(t: &mut Thread, exception: Option<Handle>) -> i32 {
    exception.map(|exception| t.throw(exception)).map_or(JNI_ERR, |_| JNI_OK)
}

pub fn throw_new(t: &mut Thread, class: ClassRef, message: *const c_char) -> i32 {
    clear(t);
    // SAFETY: native code passes null or a string.
    let exception = match unsafe { from_c_string(message) } {
        Some(message) => strings::new(t, &message)
            .and_then(|message| new_instance(t, class, "(Ljava/lang/String;)V", &[message.into()])),
        None => new_instance(t, class, "()V", &[]),
    };
    throw(t, exception.ok())
}

pub fn occurred<'s>(t: &mut Thread<'s>) -> Option<Handle<'s>> {
    t.pending_exception().map(|exception| t.handle(exception))
}

pub fn describe(t: &mut Thread) {
    let Some(exception) = take_pending(t) else { return };
    eprint!("Exception in thread \"{}\" ", t.object().map(crate::threads::name_of).unwrap_or_default());
    _ = PRINT_STACK_TRACE.get(t).and_then(|print| call_virtual(t, print, &[exception.into()]));
    clear(t);
}

pub fn clear(t: &mut Thread) {
    take_pending(t);
}

/// A collection may move the exception meanwhile, but cannot change whether there is one.
pub extern "C" fn check(t: &Stopped) -> bool {
    t.has_exception()
}

pub extern "C" fn fatal_error(_: &Stopped, message: *const c_char) -> ! {
    // SAFETY: native code passes null or a string.
    fatal(&format!("FATAL ERROR in native method: {}", unsafe { from_c_string(message) }.unwrap_or_default()))
}
