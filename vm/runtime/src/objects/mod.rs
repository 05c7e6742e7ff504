//! Making objects from Rust, and the reads that have to make one. Each of these may collect.

pub mod array_copy;
pub mod flat;
pub mod references;
pub mod strings;

use derny_base::memory::bulk;
use derny_classfile::Kind;
use derny_heap as heap;
use derny_heap::Blueprint;
use derny_model::classes::{ClassRef, MethodRef, Shape, Trait, known};
use derny_model::handles::Handle;
use derny_model::object::value::Value;
use derny_model::object::{Obj, layout};
use derny_threads::Thread;
use smallvec::{SmallVec, smallvec};

use crate::calls::call;
use crate::errors::{NEGATIVE_ARRAY_SIZE, Result};
use crate::prelude::*;
use crate::{collection, errors, watcher};

/// The longest array, as on HotSpot.
const MAX_ARRAY_LENGTH: i32 = i32::MAX - 2;

fn allocate<'s>(t: &mut Thread<'s>, blueprint: Blueprint) -> Result<Handle<'s>> {
    collection::allocate(t, blueprint).ok_or_else(|| errors::throw_out_of_memory(t))
}

/// Makes an object finalizable. Only `Object`'s constructor and `clone` do.
pub(crate) fn register_finalizer(t: &mut Thread, object: Handle) -> Result<()> {
    if !object.class(t).is_in_jdk() {
        watcher::watcher().inspect(|watcher| watcher.program_has_finalizer(t));
    }
    let register = known::FINALIZER_REGISTER.get(t)?;
    call(t, register, &[object.into()]).map(drop)
}

/// A zeroed instance of a concrete class. No constructor runs, and the class is not initialized.
pub fn allocate_instance<'s>(t: &mut Thread<'s>, class: ClassRef) -> Result<Handle<'s>> {
    allocate(t, Blueprint::instance(class))
}

/// Does what `new` and a call of the constructor with `descriptor` do.
pub fn new_instance<'s>(
    t: &mut Thread<'s>,
    class: ClassRef,
    descriptor: &str,
    arguments: &[Value],
) -> Result<Handle<'s>> {
    class.initialize(t)?;
    let Some(constructor) = class.declared_method("<init>", descriptor) else {
        return errors::NO_SUCH_METHOD.throw(t, format!("{class}.<init>{descriptor}"));
    };
    construct(t, constructor, arguments)
}

/// The same, with a constructor whose class has been initialized.
pub fn construct<'s>(t: &mut Thread<'s>, constructor: MethodRef, arguments: &[Value]) -> Result<Handle<'s>> {
    let object = allocate_instance(t, constructor.class())?;
    let mut all: SmallVec<[Value; 8]> = smallvec![object.into()];
    all.extend_from_slice(arguments);
    call(t, constructor, &all)?;
    Ok(object)
}

/// A zeroed array. `class` is the array's class, not the element's.
pub fn new_array<'s>(t: &mut Thread<'s>, class: ClassRef, length: i32) -> Result<Handle<'s>> {
    if length < 0 {
        return NEGATIVE_ARRAY_SIZE.throw(t, length.to_string());
    }
    if length > MAX_ARRAY_LENGTH {
        return errors::throw_lack_of_memory(t, "Requested array size exceeds VM limit");
    }
    allocate(t, Blueprint::array(class, length as u32))
}

pub fn new_multi_array<'s>(t: &mut Thread<'s>, class: ClassRef, lengths: &[i32]) -> Result<Handle<'s>> {
    if let Some(negative) = lengths.iter().find(|&&length| length < 0) {
        return NEGATIVE_ARRAY_SIZE.throw(t, negative.to_string());
    }
    let array = new_array(t, class, lengths[0])?;
    if lengths.len() > 1 {
        let component = class.component.expect("the class has as many dimensions as there are lengths");
        for index in 0..lengths[0] as usize {
            t.scope(|t| {
                let element = new_multi_array(t, component, &lengths[1..])?;
                array.get(t).set_element(index, Some(element.get(t)));
                Ok(())
            })?;
        }
    }
    Ok(array)
}

/// `Object.clone`.
pub fn clone_object<'s>(t: &mut Thread<'s>, original: Handle<'s>) -> Result<Handle<'s>> {
    let (class, size) = (original.class(t), original.get(t).size());
    if !class.has(Trait::Cloneable) || matches!(class.shape, Shape::Reference(_)) {
        return errors::CLONE_NOT_SUPPORTED.throw(t, class.to_string());
    }
    if class.is_value() {
        return Ok(original);
    }
    let length = class.is_array().then(|| original.get(t).length() as u32);
    let copy =
        allocate(t, length.map_or_else(|| Blueprint::instance(class), |length| Blueprint::array(class, length)))?;
    watcher::listening_to(t).map_or(Ok(()), |watcher| watcher.cloning(t, original, copy))?;
    if let Some(length) = length.filter(|&length| length as usize > array_copy::PIECE) {
        return array_copy::copy(t, original, 0, copy, 0, length as i32).map(|()| copy);
    }
    copy_content(original.get(t), copy.get(t), size);
    // A snippet may have collected since the copy was made.
    if !heap::is_young(copy.get(t).address()) && class.shape != Shape::PrimitiveArray {
        // SAFETY: that is the whole object.
        unsafe { copy.get(t).dirty_cards(0, size) };
    }
    if class.has(Trait::Finalizer) {
        register_finalizer(t, copy)?;
    }
    Ok(copy)
}

/// Copies all but the header and the tools' words between two objects of `size` bytes.
fn copy_content(original: Obj, copy: Obj, size: usize) {
    let copy_part = |start: usize, end: usize| {
        let [from, to] = [original, copy].map(|object| (object.address() + start) as *mut u8);
        // SAFETY: the part is empty, or ends within both objects.
        unsafe { bulk::copy(to, from, end.min(size).saturating_sub(start)) };
    };
    let tool_words = layout::tool_words();
    if tool_words.is_empty() {
        return copy_part(layout::HEADER_SIZE, size);
    }
    // Fields of eight bytes stay whole only in a part that starts at a multiple of eight.
    let aligned = tool_words.end.next_multiple_of(8);
    copy_part(layout::HEADER_SIZE, tool_words.start);
    copy_part(tool_words.end, aligned);
    copy_part(aligned, size);
}

/// Wraps a primitive of `kind` in a fresh box; a reference stays as it is, and `void` gives null.
pub fn box_value<'s>(t: &mut Thread<'s>, kind: Kind, value: Value<'s>) -> Result<Option<Handle<'s>>> {
    let Some(&(_, field)) = known::BOXES.iter().find(|row| row.0 == kind) else {
        return Ok(if kind == Kind::Void { None } else { value.reference() });
    };
    let class = field.class.get(t)?;
    class.initialize(t)?;
    let object = allocate_instance(t, class)?;
    object.get(t).set_value(t, field, value);
    Ok(Some(object))
}

/// The kind and content of a box, or `None` for any other object.
pub fn unbox<'s>(t: &Thread<'s>, object: Obj) -> Option<(Kind, Value<'s>)> {
    let &(kind, field) = known::BOXES.iter().find(|row| row.1.class.is(object.class()))?;
    Some((kind, object.get_value(t, field)))
}
