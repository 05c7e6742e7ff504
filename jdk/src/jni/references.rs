//! Local, global and weak references, and monitors.

use derny_vm::model::handles::{Global, Handle, Strength};
use derny_vm::model::values::identity;
use derny_vm::runtime::errors::OrThrow;
use derny_vm::runtime::monitors;
use derny_vm::threads::{Stopped, Thread};
use jni_sys::{JNI_ERR, JNI_OK, jobjectRefType};

use super::status;

/// The most local references that one request may reserve, as on HotSpot.
const MAX_LOCAL_CAPACITY: i32 = 65536;

pub extern "C" fn ensure_local_capacity(_: &Stopped, capacity: i32) -> i32 {
    if (0..=MAX_LOCAL_CAPACITY).contains(&capacity) { JNI_OK } else { JNI_ERR }
}

pub extern "C" fn push_local_frame(t: &mut Stopped, capacity: i32) -> i32 {
    let status = ensure_local_capacity(t, capacity);
    if status == JNI_OK {
        t.while_running(|t| t.open_handle_frame());
    }
    status
}

pub extern "C" fn pop_local_frame<'s>(t: &mut Stopped<'s>, kept: Option<Handle>) -> Option<Handle<'s>> {
    t.while_running(|t| {
        let start = t.handle_frame_start().unwrap_or(t.mark_handles());
        // SAFETY: native code has given up the frame's other references.
        unsafe { t.release_handles_keeping(start, kept) }
    })
}

/// The result of any function is moved to a slot of its own.
pub fn new_local<'s>(_: &mut Thread<'s>, object: Option<Handle<'s>>) -> Option<Handle<'s>> {
    object
}

pub extern "C" fn delete_local(t: &mut Stopped, handle: Option<Handle>) {
    if let Some(handle) = handle {
        t.while_running(|t| t.delete_handle(handle));
    }
}

fn create<'s>(t: &mut Stopped<'s>, object: Option<Handle>, strength: Strength) -> Option<Handle<'s>> {
    t.while_running(|t| Some(Global::with_strength(object?.get_weak(t)?, strength).leak()))
}

fn delete(t: &mut Stopped, handle: Option<Handle>, strength: Strength) {
    if let Some(handle) = handle {
        // SAFETY: native code deletes once what `create` gave it.
        t.while_running(|t| drop((!t.is_local(handle)).then(|| unsafe { Global::reclaim(handle, strength) })));
    }
}

pub extern "C" fn new_global<'s>(t: &mut Stopped<'s>, object: Option<Handle>) -> Option<Handle<'s>> {
    create(t, object, Strength::Strong)
}

pub extern "C" fn delete_global(t: &mut Stopped, handle: Option<Handle>) {
    delete(t, handle, Strength::Strong);
}

pub extern "C" fn new_weak<'s>(t: &mut Stopped<'s>, object: Option<Handle>) -> Option<Handle<'s>> {
    let check = |t: &mut Thread| {
        let referent = object.and_then(|object| object.get_weak(t));
        referent.map_or(Ok(()), |referent| identity::require_identity(referent, "make a weak reference to")).or_throw(t)
    };
    t.while_running(|t| t.scope(check)).ok()?;
    create(t, object, Strength::Weak)
}

pub extern "C" fn delete_weak(t: &mut Stopped, handle: Option<Handle>) {
    delete(t, handle, Strength::Weak);
}

pub extern "C" fn reference_type(t: &mut Stopped, handle: Option<Handle>) -> jobjectRefType {
    t.while_running(|t| match handle.and_then(Global::strength_of) {
        Some(Strength::Strong) => jobjectRefType::JNIGlobalRefType,
        Some(Strength::Weak) => jobjectRefType::JNIWeakGlobalRefType,
        None if handle.is_some_and(|handle| t.is_local(handle)) => jobjectRefType::JNILocalRefType,
        None => jobjectRefType::JNIInvalidRefType,
    })
}

pub fn is_same_object(t: &mut Thread, first: Option<Handle>, second: Option<Handle>) -> bool {
    identity::are_same(first.map(|first| first.get(t)), second.map(|second| second.get(t)))
}

pub fn monitor_enter(t: &mut Thread, object: Option<Handle>) -> i32 {
    let lockable =
        object.or_throw(t).and_then(|object| identity::check_lockable(object.get(t)).or_throw(t).map(|()| object));
    status(lockable.map(|object| monitors::enter_native(t, object)))
}

pub fn monitor_exit(t: &mut Thread, object: Option<Handle>) -> i32 {
    status(object.or_throw(t).and_then(|object| monitors::exit_native(t, object).or_throw(t)))
}
