//! Reading and writing fields. The class that comes with a static field's ID is not needed.

use derny_classfile::access;
use derny_vm::model::classes::FieldRef;
use derny_vm::model::handles::Handle;
use derny_vm::probes::report::Accessed;
use derny_vm::runtime::errors::Result;
use derny_vm::threads::Thread;

use super::Primitive;

pub fn get<T: Primitive>(t: &mut Thread, object: Handle, field: FieldRef) -> Result<T> {
    if t.is_silent() {
        return Ok(object.get(t).get(field));
    }
    Accessed::field(object, field, None).load(t).map(T::from_value)
}

pub fn set<T: Primitive>(t: &mut Thread, object: Handle, field: FieldRef, value: T) -> Result<()> {
    // Describing the access takes longer than making it.
    if t.is_silent() && !field.is(access::VOLATILE) {
        object.get(t).set(field, value);
        return Ok(());
    }
    Accessed::field(object, field, Some(value.into_value())).store(t)
}

pub fn get_object<'s>(t: &mut Thread<'s>, object: Handle, field: FieldRef) -> Result<Option<Handle<'s>>> {
    Ok(Accessed::field(object, field, None).load(t)?.reference())
}

pub fn set_object(t: &mut Thread, object: Handle, field: FieldRef, value: Option<Handle>) -> Result<()> {
    Accessed::field(object, field, Some(value.into())).store(t)
}

pub fn get_static<T: Primitive>(t: &mut Thread, _class: usize, field: FieldRef) -> Result<T> {
    get(t, field.class().mirror_handle(t), field)
}

pub fn set_static<T: Primitive>(t: &mut Thread, _class: usize, field: FieldRef, value: T) -> Result<()> {
    set(t, field.class().mirror_handle(t), field, value)
}

pub fn get_static_object<'s>(t: &mut Thread<'s>, _class: usize, field: FieldRef) -> Result<Option<Handle<'s>>> {
    get_object(t, field.class().mirror_handle(t), field)
}

pub fn set_static_object(t: &mut Thread, _class: usize, field: FieldRef, value: Option<Handle>) -> Result<()> {
    set_object(t, field.class().mirror_handle(t), field, value)
}
