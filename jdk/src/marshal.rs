//! Builds Java arrays and strings from Rust values, and the reverse.

use derny_classfile::Kind;
use derny_vm::classes::known::{self, KnownClass};
use derny_vm::classes::{Class, ClassRef};
use derny_vm::object::{new_array, strings};
use derny_vm::runtime::errors::Result;
use derny_vm::threads::{Handle, Thread};

/// An array of `component` that holds what `convert` makes of each item.
pub fn object_array<T, E: Into<Option<Handle>>>(
    t: &mut Thread,
    component: &KnownClass,
    items: &[T],
    mut convert: impl FnMut(&mut Thread, &T) -> Result<E>,
) -> Result<Handle> {
    let class = component.get(t)?.array(t)?;
    let array = new_array(t, class, items.len() as i32)?;
    for (index, item) in items.iter().enumerate() {
        t.scope(|t| convert(t, item).map(|element| array.set_element(t, index, element)))?;
    }
    Ok(array)
}

pub fn class_array(t: &mut Thread, classes: &[ClassRef]) -> Result<Handle> {
    object_array(t, &known::CLASS, classes, |t, class| Ok(class.mirror_handle(t)))
}

pub fn string_array(t: &mut Thread, texts: &[impl AsRef<str>]) -> Result<Handle> {
    object_array(t, &known::STRING, texts, |t, text| strings::new(t, text.as_ref()))
}

/// A `byte[]` or a `boolean[]`.
pub fn byte_array(t: &mut Thread, kind: Kind, bytes: &[u8]) -> Result<Handle> {
    let array = new_array(t, Class::primitive_array(kind), bytes.len() as i32)?;
    array.get(t).set_elements(0, bytes);
    Ok(array)
}

pub fn interned_or_null(t: &mut Thread, text: Option<&str>) -> Result<Option<Handle>> {
    text.map(|text| strings::intern_text(t, text)).transpose()
}

pub fn text_of(t: &Thread, string: Handle) -> String {
    strings::to_rust(string.get(t))
}
