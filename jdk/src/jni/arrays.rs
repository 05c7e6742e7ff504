//! Arrays: their elements one by one, as copies, by region and in place.

use derny_vm::base::memory::bulk;
use derny_vm::model::classes::{Class, ClassRef};
use derny_vm::model::handles::Handle;
use derny_vm::model::object::Value;
use derny_vm::model::object::layout::array_base;
use derny_vm::prelude::*;
use derny_vm::probes::report;
use derny_vm::probes::report::Accessed;
use derny_vm::runtime::errors::{ARRAY_INDEX, ARRAY_STORE, Result};
use derny_vm::runtime::objects::{new_array, references};
use derny_vm::threads::{Thread, critical};
use jni_sys::{JNI_ABORT, JNI_COMMIT};

use super::{Primitive, copy_for_native_code, report_copy};

pub fn length(t: &mut Thread, array: Handle) -> i32 {
    array.get(t).length() as i32
}

pub fn new_object_array<'s>(
    t: &mut Thread<'s>,
    length: i32,
    component: ClassRef,
    initial: Option<Handle>,
) -> Result<Handle<'s>> {
    let class = component.array(t)?;
    let array = new_array(t, class, length)?;
    if initial.is_some() {
        // SAFETY: the array has these elements.
        (0..length as usize).try_for_each(|index| unsafe {
            references::store(t, array, array_base() + index * class.index_scale(), initial)
        })?;
    }
    report::allocation(t, array)
}

fn checked_index(t: &mut Thread, array: Handle, index: i32) -> Result<usize> {
    match length(t, array) {
        length if (0..length).contains(&index) => Ok(index as usize),
        length => ARRAY_INDEX.throw(t, format!("Index {index} out of bounds for length {length}")),
    }
}

pub fn get_element<'s>(t: &mut Thread<'s>, array: Handle, index: i32) -> Result<Option<Handle<'s>>> {
    let index = checked_index(t, array, index)?;
    Ok(Accessed::element(t, array, index, None).load(t)?.reference())
}

pub fn set_element(t: &mut Thread, array: Handle, index: i32, value: Option<Handle>) -> Result<()> {
    let index = checked_index(t, array, index)?;
    let array_class = array.class(t);
    if let Some((class, component)) = value.map(|value| value.class(t)).zip(array_class.component)
        && !class.is_subtype_of(component)
    {
        let inner_dimensions = "[]".repeat(component.name().bytes().take_while(|&byte| byte == b'[').count());
        let place = format!("{}[{index}]{inner_dimensions}", array_class.element());
        return ARRAY_STORE.throw(t, format!("type mismatch: can not store {class} to {place}"));
    }
    Accessed::element(t, array, index, Some(value.into())).store(t)
}

pub fn new<'s, T: Primitive>(t: &mut Thread<'s>, length: i32) -> Result<Handle<'s>> {
    new_array(t, Class::primitive_array(T::KIND), length).and_then(|array| report::allocation(t, array))
}

pub fn elements<T: Primitive>(t: &mut Thread, array: Handle, is_copy: *mut u8) -> Result<*mut T> {
    let elements = std::ptr::from_ref(array.get(t).elements::<T>());
    copy_for_native_code(t, elements, is_copy)
}

pub fn release_elements<T: Primitive>(t: &mut Thread, array: Handle, copy: *mut T, mode: i32) {
    let array = array.get(t);
    if mode != JNI_ABORT {
        // SAFETY: native code gives back what `elements` made of this array.
        array.set_elements(0, unsafe { std::slice::from_raw_parts(copy, array.length()) });
    }
    if mode != JNI_COMMIT {
        // SAFETY: as above.
        unsafe { libc::free(copy.cast()) };
    }
}

/// The address of the first element of a region that is about to be read, or to be written from `source`.
fn region<T: Primitive>(
    t: &mut Thread,
    array: Handle,
    start: i32,
    count: i32,
    source: Option<*mut T>,
) -> Result<*mut T> {
    let (length, end) = (length(t, array), i64::from(start) + i64::from(count));
    if count < 0 {
        return ARRAY_INDEX.throw(t, format!("Length {count} is negative"));
    }
    if start < 0 || end > length.into() {
        return ARRAY_INDEX.throw(t, format!("Array region {start}..{end} out of bounds for length {length}"));
    }
    let value: report::NewValues = &|_, index| {
        // SAFETY: native code passes a value for each element of the region, which need not be aligned.
        Ok(source
            .map_or(Value::Void, |source| unsafe { source.add(index - start as usize).read_unaligned() }.into_value()))
    };
    report::elements(t, array, start as usize..end as usize, source.and(Some(value)))?;
    Ok((array.get(t).elements_address() as *mut T).wrapping_add(start as usize))
}

pub fn get_region<T: Primitive>(t: &mut Thread, array: Handle, start: i32, count: i32, buffer: *mut T) -> Result<()> {
    let region = region::<T>(t, array, start, count, None)?;
    // SAFETY: the region was checked, and native code passes as much room, which need not be aligned.
    unsafe { bulk::copy(buffer.cast(), region.cast(), count as usize * size_of::<T>()) };
    Ok(())
}

pub fn set_region<T: Primitive>(t: &mut Thread, array: Handle, start: i32, count: i32, buffer: *mut T) -> Result<()> {
    let region = region::<T>(t, array, start, count, Some(buffer))?;
    // SAFETY: as in `get_region`.
    unsafe { bulk::copy(region.cast(), buffer.cast(), count as usize * size_of::<T>()) };
    Ok(())
}

pub fn enter_critical(t: &mut Thread, array: Handle, is_copy: *mut u8) -> usize {
    critical::enter_critical(t);
    report_copy(is_copy, false);
    array.get(t).elements_address()
}

pub fn exit_critical(t: &mut Thread) {
    critical::exit_critical(t);
}
