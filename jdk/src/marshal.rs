//! Builds Java arrays, strings, numbers and buffers from Rust values, and the reverse.
//!
//! It must not know who asks.

use derny_classfile::Kind;
use derny_vm::model::classes::known::KnownClass;
use derny_vm::model::classes::{Class, ClassRef, known};
use derny_vm::model::handles::Handle;
use derny_vm::model::known_members;
use derny_vm::model::object::value::Value;
use derny_vm::prelude::*;
use derny_vm::runtime::errors::Result;
use derny_vm::runtime::objects::{construct, new_array, strings};
use derny_vm::threads::Thread;

known_members! {
    DIRECT_BYTE_BUFFER = "java/nio/DirectByteBuffer" {
        // Since 21 the capacity is a `long`.
        method CONSTRUCT = "<init>" "(JJ)V";
        method CONSTRUCT_WITH_INT = "<init>" "(JI)V";
    }
}

/// An array of `component` that holds what `convert` makes of each item.
pub fn object_array<'s, T>(
    t: &mut Thread<'s>,
    component: &KnownClass,
    items: &[T],
    mut convert: impl for<'i> FnMut(&mut Thread<'i>, &T) -> Result<Handle<'i>>,
) -> Result<Handle<'s>> {
    nullable_array(t, component, items, |t, item| convert(t, item).map(Some))
}

/// The same where an element may be null.
pub fn nullable_array<'s, T>(
    t: &mut Thread<'s>,
    component: &KnownClass,
    items: &[T],
    mut convert: impl for<'i> FnMut(&mut Thread<'i>, &T) -> Result<Option<Handle<'i>>>,
) -> Result<Handle<'s>> {
    let class = component.get(t)?.array(t)?;
    let array = new_array(t, class, items.len() as i32)?;
    for (index, item) in items.iter().enumerate() {
        t.scope(|t| convert(t, item).map(|element| array.set_element(t, index, element)))?;
    }
    Ok(array)
}

/// An array of `component` that holds these objects.
pub fn handle_array<'s>(t: &mut Thread<'s>, component: &KnownClass, objects: &[Handle]) -> Result<Handle<'s>> {
    object_array(t, component, objects, |t, object| Ok(t.handle(object.get(t))))
}

pub fn class_array<'s>(t: &mut Thread<'s>, classes: &[ClassRef]) -> Result<Handle<'s>> {
    object_array(t, &known::CLASS, classes, |t, class| Ok(class.mirror_handle(t)))
}

pub fn string_array<'s>(t: &mut Thread<'s>, texts: &[impl AsRef<str>]) -> Result<Handle<'s>> {
    object_array(t, &known::STRING, texts, |t, text| strings::new(t, text.as_ref()))
}

/// A `byte[]` or a `boolean[]`.
pub fn byte_array<'s>(t: &mut Thread<'s>, kind: Kind, bytes: &[u8]) -> Result<Handle<'s>> {
    let array = new_array(t, Class::primitive_array(kind), bytes.len() as i32)?;
    array.get(t).set_elements(0, bytes);
    Ok(array)
}

pub fn interned_or_null<'s>(t: &mut Thread<'s>, text: Option<&str>) -> Result<Option<Handle<'s>>> {
    text.map(|text| strings::intern_text(t, text)).transpose()
}

pub fn text_of(t: &Thread, string: Handle) -> String {
    strings::to_rust(string.get(t))
}

/// The identity conversion or a widening one (JLS 5.1.2).
pub fn widen(value: Value, from: Kind, to: Kind) -> Option<Value> {
    Some(match (value, to) {
        _ if from == to => value,
        _ if from == Kind::Boolean => return None,
        (Value::Int(_), Kind::Short) if from == Kind::Byte => value,
        (Value::Int(_), Kind::Int) => value,
        (Value::Int(number), Kind::Long) => Value::Long(number.into()),
        (Value::Int(number), Kind::Float) => Value::Float(number as f32),
        (Value::Int(number), Kind::Double) => Value::Double(number.into()),
        (Value::Long(number), Kind::Float) => Value::Float(number as f32),
        (Value::Long(number), Kind::Double) => Value::Double(number as f64),
        (Value::Float(number), Kind::Double) => Value::Double(number.into()),
        _ => return None,
    })
}

/// The primitive in a `jvalue`, whose other bits may hold anything.
pub fn primitive_value(kind: Kind, bits: u64) -> Value<'static> {
    match kind {
        Kind::Boolean => (bits as u8 != 0).into(),
        Kind::Byte => Value::Int((bits as i8).into()),
        Kind::Char => Value::Int((bits as u16).into()),
        Kind::Short => Value::Int((bits as i16).into()),
        Kind::Int => Value::Int(bits as i32),
        Kind::Long => Value::Long(bits as i64),
        Kind::Float => Value::Float(f32::from_bits(bits as u32)),
        Kind::Double => Value::Double(f64::from_bits(bits)),
        Kind::Reference | Kind::Void => Value::Void,
    }
}

/// A `ByteBuffer` over memory outside the heap.
pub fn direct_buffer<'s>(t: &mut Thread<'s>, address: usize, capacity: i32) -> Result<Handle<'s>> {
    let (constructor, capacity) = match CONSTRUCT.exists(t)? {
        true => (CONSTRUCT.get(t)?, i64::from(capacity).into()),
        false => (CONSTRUCT_WITH_INT.get(t)?, capacity.into()),
    };
    construct(t, constructor, &[(address as i64).into(), capacity])
}
