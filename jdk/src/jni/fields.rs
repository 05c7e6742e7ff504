//! Reading and writing fields. The class that comes with a static field's ID is not needed.

use std::sync::atomic::{Ordering::SeqCst, fence};

use derny_classfile::Kind;
use derny_classfile::access::VOLATILE;
use derny_vm::classes::FieldRef;
use derny_vm::object::Obj;
use derny_vm::threads::{Handle, Thread};

use super::Primitive;

fn order_if_volatile(field: FieldRef) {
    if field.is(VOLATILE) {
        fence(SeqCst);
    }
}

fn store<T: Primitive>(holder: Obj, field: FieldRef, value: T) {
    if T::KIND == Kind::Boolean {
        // SAFETY: a boolean is passed as a byte.
        holder.set(field.offset(), unsafe { std::mem::transmute_copy::<T, u8>(&value) } & 1);
    } else {
        holder.set(field.offset(), value);
    }
    order_if_volatile(field);
}

pub fn get<T: Primitive>(t: &mut Thread, object: Handle, field: FieldRef) -> T {
    object.get(t).get(field.offset())
}

pub fn set<T: Primitive>(t: &mut Thread, object: Handle, field: FieldRef, value: T) {
    store(object.get(t), field, value);
}

pub fn get_object(t: &mut Thread, object: Handle, field: FieldRef) -> Option<Handle> {
    object.field(t, field.offset())
}

pub fn set_object(t: &mut Thread, object: Handle, field: FieldRef, value: Option<Handle>) {
    object.set_field(t, field.offset(), value);
    order_if_volatile(field);
}

pub fn get_static<T: Primitive>(t: &mut Thread, _class: usize, field: FieldRef) -> T {
    field.class().mirror(t).get(field.offset())
}

pub fn set_static<T: Primitive>(t: &mut Thread, _class: usize, field: FieldRef, value: T) {
    store(field.class().mirror(t), field, value);
}

pub fn get_static_object(t: &mut Thread, _class: usize, field: FieldRef) -> Option<Handle> {
    field.class().mirror_handle(t).field(t, field.offset())
}

pub fn set_static_object(t: &mut Thread, _class: usize, field: FieldRef, value: Option<Handle>) {
    let statics = field.class().mirror_handle(t);
    set_object(t, statics, field, value);
}
