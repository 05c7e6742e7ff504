//! The layout, initialization and definition of classes.

use derny_vm::model::classes::build::Definition;
use derny_vm::model::classes::{ClassRef, FieldRef, Loader};
use derny_vm::model::handles::Handle;
use derny_vm::model::object::layout;
use derny_vm::prelude::*;
use derny_vm::runtime::errors::{ARRAY_INDEX, ILLEGAL_ARGUMENT, INTERNAL, Result};
use derny_vm::runtime::objects::strings;
use derny_vm::threads::Thread;

use super::This;
use crate::loading::define;

pub fn allocate_instance<'s>(t: &mut Thread<'s>, _: This, class: Option<ClassRef>) -> Result<Handle<'s>> {
    crate::objects::instantiate(t, class)
}

#[expect(clippy::too_many_arguments, reason = "they are the Java method's")]
pub fn define_class(
    t: &mut Thread,
    _: This,
    name: Option<Handle>,
    bytes: Handle,
    start: i32,
    length: i32,
    loader: Option<Handle>,
    protection_domain: Option<Handle>,
) -> Result<ClassRef> {
    let range = usize::try_from(start).ok().zip(usize::try_from(length).ok());
    let bytes = range.and_then(|(start, length)| bytes.get(t).elements::<u8>().get(start..start + length));
    let Some(bytes) = bytes.map(Box::from) else { return ARRAY_INDEX.throw_plain(t) };
    let name = name.map(|name| strings::to_rust(name.get(t)).replace('.', "/"));
    let definition = Definition {
        protection_domain,
        ..Definition::new(Loader::of(t, loader), name.as_deref(), "Unsafe.defineClass")
    };
    define(t, bytes, &definition)
}

fn field_of_sort(t: &mut Thread, field: Handle, is_static: bool) -> Result<FieldRef> {
    let field = crate::reflection::field_of(t, field);
    if field.is_static() == is_static { Ok(field) } else { ILLEGAL_ARGUMENT.throw_plain(t) }
}

pub fn field_offset<const STATIC: bool>(t: &mut Thread, _: This, field: Handle) -> Result<usize> {
    field_of_sort(t, field, STATIC).map(|field| field.offset())
}

pub fn named_field_offset(t: &mut Thread, _: This, class: ClassRef, name: Handle) -> Result<usize> {
    let name = strings::to_rust(name.get(t));
    match class.fields().find(|field| field.name() == name && !field.is_injected()) {
        Some(field) => Ok(field.offset()),
        None => INTERNAL.throw(t, format!("{class} has no field {name}")),
    }
}

pub fn static_field_base(t: &mut Thread, _: This, field: Handle) -> Result<ClassRef> {
    field_of_sort(t, field, true).map(|field| field.class())
}

pub fn should_be_initialized(_: &mut Thread, _: This, class: ClassRef) -> bool {
    !class.is_initialized()
}

pub fn initialize(t: &mut Thread, _: This, class: ClassRef) -> Result<()> {
    class.initialize(t)
}

fn require_array(t: &mut Thread, class: ClassRef) -> Result<()> {
    if class.is_array() { Ok(()) } else { ILLEGAL_ARGUMENT.throw(t, format!("{class} is not an array class")) }
}

pub fn array_base_offset(t: &mut Thread, _: This, class: ClassRef) -> Result<i32> {
    require_array(t, class).map(|()| layout::array_base() as i32)
}

pub fn array_index_scale(t: &mut Thread, _: This, class: ClassRef) -> Result<i32> {
    require_array(t, class).map(|()| class.index_scale() as i32)
}
