//! `java.lang.reflect.Array`.

use derny_classfile::Kind;
use derny_classfile::descriptor::MAX_DIMENSIONS;
use derny_vm::model::classes::ClassRef;
use derny_vm::model::handles::Handle;
use derny_vm::model::object::value::Value;
use derny_vm::prelude::*;
use derny_vm::probes::report;
use derny_vm::probes::report::Accessed;
use derny_vm::runtime::errors::{ARRAY_INDEX, ILLEGAL_ARGUMENT, NEGATIVE_ARRAY_SIZE, OrThrow, Result};
use derny_vm::runtime::objects::{box_value, new_array, new_multi_array, unbox};
use derny_vm::threads::Thread;

use crate::exports::{NativeTable, jvm_exports, native_table};

/// The kind that `libjava` means by one of `newarray`'s type codes.
fn kind_of_code(code: u8) -> Kind {
    use Kind::{Boolean, Byte, Char, Double, Float, Int, Long, Short};
    let kinds = [Boolean, Char, Float, Double, Byte, Short, Int, Long];
    kinds.get(usize::from(code).wrapping_sub(4)).copied().unwrap_or(Kind::Void)
}

fn widen<'h>(t: &mut Thread, value: Value<'h>, from: Kind, to: Kind) -> Result<Value<'h>> {
    crate::marshal::widen(value, from, to).map_or_else(|| ILLEGAL_ARGUMENT.throw(t, "argument type mismatch"), Ok)
}

/// An array and the class of its components.
fn checked<'h>(t: &mut Thread, array: Option<Handle<'h>>) -> Result<(Handle<'h>, ClassRef)> {
    let array = array.or_throw(t)?;
    match array.class(t).component {
        Some(component) => Ok((array, component)),
        None => ILLEGAL_ARGUMENT.throw(t, "Argument is not an array"),
    }
}

fn checked_primitive<'h>(t: &mut Thread, array: Option<Handle<'h>>) -> Result<(Handle<'h>, Kind)> {
    match checked(t, array)? {
        (array, component) if component.is_primitive() => Ok((array, component.kind)),
        _ => ILLEGAL_ARGUMENT.throw(t, "Argument is not an array of primitive type"),
    }
}

fn checked_index(t: &mut Thread, array: Handle, index: i32) -> Result<usize> {
    if index < 0 || index as usize >= array.get(t).length() {
        return ARRAY_INDEX.throw_plain(t);
    }
    Ok(index as usize)
}

fn load<'s>(t: &mut Thread<'s>, array: Handle, index: i32) -> Result<Value<'s>> {
    let index = checked_index(t, array, index)?;
    Accessed::element(t, array, index, None).load(t)
}

fn store(t: &mut Thread, array: Handle, index: i32, kind: Kind, value: Value) -> Result<()> {
    let (index, element_kind) = (checked_index(t, array, index)?, array.class(t).element_kind());
    let value = widen(t, value, kind, element_kind)?;
    Accessed::element(t, array, index, Some(value)).store(t)
}

fn length(t: &mut Thread, _class: usize, array: Option<Handle>) -> Result<i32> {
    checked(t, array).map(|(array, _)| array.get(t).length() as i32)
}

fn get<'s>(t: &mut Thread<'s>, _class: usize, array: Option<Handle>, index: i32) -> Result<Option<Handle<'s>>> {
    let (array, component) = checked(t, array)?;
    let value = load(t, array, index)?;
    box_value(t, component.kind, value)
}

fn set(t: &mut Thread, _class: usize, array: Option<Handle>, index: i32, value: Option<Handle>) -> Result<()> {
    let (array, component) = checked(t, array)?;
    if component.is_primitive() {
        let Some(value) = value else { return ILLEGAL_ARGUMENT.throw_plain(t) };
        let (kind, value) = unbox(t, value.get(t)).unwrap_or((Kind::Void, Value::Void));
        return store(t, array, index, kind, value);
    }
    let index = checked_index(t, array, index)?;
    if value.is_some_and(|value| !value.get(t).is_instance_of(component)) {
        return ILLEGAL_ARGUMENT.throw(t, "array element type mismatch");
    }
    Accessed::element(t, array, index, Some(value.into())).store(t)
}

fn new<'s>(t: &mut Thread<'s>, _class: usize, component: Option<Handle>, length: i32) -> Result<Handle<'s>> {
    let component = component.or_throw(t)?.mirrored_class(t);
    if length < 0 {
        return NEGATIVE_ARRAY_SIZE.throw(t, length.to_string());
    }
    let class = component.array(t)?;
    new_array(t, class, length).and_then(|array| report::allocation(t, array))
}

pub static NATIVES: NativeTable = native_table! {
    "java/lang/reflect/Array" {
        "getLength" "(Ljava/lang/Object;)I" => length,
        "get" "(Ljava/lang/Object;I)Ljava/lang/Object;" => get,
        "set" "(Ljava/lang/Object;ILjava/lang/Object;)V" => set,
        "newArray" "(Ljava/lang/Class;I)Ljava/lang/Object;" => new,
    }
};

jvm_exports! {
    fn JVM_GetArrayLength(t, array: Option<Handle>) -> Result<i32> {
        length(t, 0, array)
    }

    fn JVM_GetArrayElement(t, array: Option<Handle>, index: i32) -> Result<Option<Handle<'s>>> {
        get(t, 0, array, index)
    }

    fn JVM_SetArrayElement(t, array: Option<Handle>, index: i32, value: Option<Handle>) -> Result<()> {
        set(t, 0, array, index, value)
    }

    /// Returns a `jvalue`.
    fn JVM_GetPrimitiveArrayElement(t, array: Option<Handle>, index: i32, wanted: i32) -> Result<u64> {
        let (array, kind) = checked_primitive(t, array)?;
        let value = load(t, array, index)?;
        widen(t, value, kind, kind_of_code(wanted as u8)).map(|value| value.to_bits(t))
    }

    /// `bits` is a `jvalue`.
    fn JVM_SetPrimitiveArrayElement(t, array: Option<Handle>, index: i32, bits: u64, code: u8) -> Result<()> {
        let (array, _) = checked_primitive(t, array)?;
        let kind = kind_of_code(code);
        store(t, array, index, kind, crate::marshal::primitive_value(kind, bits))
    }

    fn JVM_NewArray(t, component: Option<Handle>, length: i32) -> Result<Handle<'s>> {
        new(t, 0, component, length)
    }

    fn JVM_NewMultiArray(t, element: Option<Handle>, lengths: Option<Handle>) -> Result<Handle<'s>> {
        let lengths = lengths.or_throw(t)?.get(t).elements_to_vec::<i32>();
        let element = element.or_throw(t)?.mirrored_class(t);
        if !(1..=MAX_DIMENSIONS).contains(&lengths.len()) {
            return ILLEGAL_ARGUMENT.throw_plain(t);
        }
        let class = lengths.iter().try_fold(element, |class, _| class.array(t))?;
        new_multi_array(t, class, &lengths).and_then(|array| report::multi_allocation(t, array, lengths.len()))
    }
}
