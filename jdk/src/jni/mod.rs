//! The Java Native Interface: the table of functions behind `JNIEnv`, and the invocation interface behind `JavaVM`.
//!
//! A `JNIEnv` is the [`Thread`], a `jobject` is a handle, and the ID of a method or field is its address. The
//! functions trust their callers as far as the specification lets them; [`crate::exports::foreign`] wraps most.
//!
//! No native of the VM may call them: what both need lies in a lower layer.

mod arrays;
mod calls;
mod checking;
mod classes;
mod direct_buffers;
mod exceptions;
mod fields;
mod invocation;
mod references;
mod strings;

use std::ffi::c_void;
use std::sync::LazyLock;

use derny_classfile::Kind;
use derny_vm::base::memory::bulk;
use derny_vm::base::options::flags;
use derny_vm::model::handles::Handle;
use derny_vm::model::object::Scalar;
use derny_vm::model::object::value::Value;
use derny_vm::prelude::*;
use derny_vm::runtime::errors::{OUT_OF_MEMORY, Result};
use derny_vm::threads::Thread;
use jni_sys::{JNI_ERR, JNI_OK};

use crate::exports::{FunctionPointer, foreign};

/// A Java primitive as JNI passes it.
trait Primitive: Scalar {
    const KIND: Kind;

    fn into_value(self) -> Value<'static>;
    fn from_value(value: Value) -> Self;
}

macro_rules! primitives {
    ($($type:ty = $kind:ident as $variant:ident),*) => {$(
        impl Primitive for $type {
            const KIND: Kind = Kind::$kind;

            fn from_value(value: Value) -> Self {
                let Value::$variant(number) = value else { unreachable!("it has the field's type") };
                number as _
            }

            fn into_value(self) -> Value<'static> {
                Value::$variant(self.into())
            }
        }
    )*};
}

primitives!(u8 = Boolean as Int, i8 = Byte as Int, u16 = Char as Int, i16 = Short as Int, i32 = Int as Int);
primitives!(i64 = Long as Long, f32 = Float as Float, f64 = Double as Double);

/// One generic function for each primitive, in the table's order.
macro_rules! for_each_primitive {
    ($module:ident::$function:ident) => {
        for_each_primitive!($module::$function: u8 i8 u16 i16 i32 i64 f32 f64)
    };
    ($module:ident::$function:ident: $($type:ty)*) => { [$(foreign($module::$function::<$type>)),*] };
}

/// What a function that returns a status gives for `result`.
fn status(result: Result<()>) -> i32 {
    if result.is_ok() { JNI_OK } else { JNI_ERR }
}

/// Tells the caller, if it asked, whether it was given a copy.
fn report_copy(is_copy: *mut u8, copied: bool) {
    // SAFETY: the caller passes null or a place for a boolean.
    if let Some(is_copy) = unsafe { is_copy.as_mut() } {
        *is_copy = copied.into();
    }
}

/// Copies `values` to the C heap, and ends them with zero.
fn copy_for_native_code<T: Scalar>(t: &mut Thread, values: *const [T], is_copy: *mut u8) -> Result<*mut T> {
    // SAFETY: any size may be asked for.
    let copy = unsafe { libc::malloc((values.len() + 1) * size_of::<T>()) }.cast::<T>();
    if copy.is_null() {
        return OUT_OF_MEMORY.throw(t, "no room in the C heap for a copy that JNI asked for");
    }
    // SAFETY: the copy has room, and the thread has not stopped since the caller found the values.
    unsafe {
        bulk::copy(copy.cast(), values.cast(), values.len() * size_of::<T>());
        copy.add(values.len()).write_bytes(0, 1);
    }
    report_copy(is_copy, true);
    Ok(copy)
}

extern "C" fn version() -> i32 {
    crate::process::release().newest_jni_version
}

fn is_virtual_thread(t: &mut Thread, object: Option<Handle>) -> bool {
    object.is_some_and(|object| crate::threads::is_virtual(object.get(t)))
}

/// The entries of `JNINativeInterface_`, in the order of `jni.h`.
fn table() -> Vec<FunctionPointer> {
    // These need no transition, or make their own.
    let direct = |function: *const ()| FunctionPointer(function);
    let parts: &[&[FunctionPointer]] = &[
        &[direct(std::ptr::null()); 4],
        &[
            direct(version as _),
            foreign(classes::define_class),
            foreign(classes::find_class),
            foreign(classes::from_reflected_method),
            foreign(classes::from_reflected_field),
            foreign(classes::to_reflected_method),
            foreign(classes::superclass),
            foreign(classes::is_assignable_from),
            foreign(classes::to_reflected_field),
            foreign(exceptions::throw),
            foreign(exceptions::throw_new),
            foreign(exceptions::occurred),
            foreign(exceptions::describe),
            foreign(exceptions::clear),
            direct(exceptions::fatal_error as _),
            direct(references::push_local_frame as _),
            direct(references::pop_local_frame as _),
            direct(references::new_global as _),
            direct(references::delete_global as _),
            direct(references::delete_local as _),
            foreign(references::is_same_object),
            foreign(references::new_local),
            direct(references::ensure_local_capacity as _),
            foreign(crate::objects::instantiate),
        ],
        &calls::NEW_OBJECT,
        &[foreign(classes::object_class), foreign(classes::is_instance_of), foreign(classes::method_id::<false>)],
        &calls::VIRTUAL.repeat(calls::RESULT_TYPES),
        &calls::NONVIRTUAL.repeat(calls::RESULT_TYPES),
        &[foreign(classes::field_id::<false>), foreign(fields::get_object)],
        &for_each_primitive!(fields::get),
        &[foreign(fields::set_object)],
        &for_each_primitive!(fields::set),
        &[foreign(classes::method_id::<true>)],
        &calls::STATIC.repeat(calls::RESULT_TYPES),
        &[foreign(classes::field_id::<true>), foreign(fields::get_static_object)],
        &for_each_primitive!(fields::get_static),
        &[foreign(fields::set_static_object)],
        &for_each_primitive!(fields::set_static),
        &[
            foreign(strings::new),
            foreign(strings::length),
            foreign(strings::chars),
            direct(strings::release as _),
            foreign(strings::new_utf),
            foreign(strings::utf_length),
            foreign(strings::utf_chars),
            direct(strings::release as _),
            foreign(arrays::length),
            foreign(arrays::new_object_array),
            foreign(arrays::get_element),
            foreign(arrays::set_element),
        ],
        &for_each_primitive!(arrays::new),
        &for_each_primitive!(arrays::elements),
        &for_each_primitive!(arrays::release_elements),
        &for_each_primitive!(arrays::get_region),
        &for_each_primitive!(arrays::set_region),
        &[
            foreign(classes::register_natives),
            foreign(classes::unregister_natives),
            foreign(references::monitor_enter),
            foreign(references::monitor_exit),
            direct(invocation::get_java_vm as _),
            foreign(strings::region),
            foreign(strings::utf_region),
            foreign(arrays::enter_critical),
            foreign(arrays::exit_critical),
            // Most strings are Latin-1 and have to be copied, so the critical forms are the ordinary ones.
            foreign(strings::chars),
            direct(strings::release as _),
            direct(references::new_weak as _),
            direct(references::delete_weak as _),
            direct(exceptions::check as _),
            foreign(direct_buffers::new_direct_buffer),
            foreign(direct_buffers::address),
            foreign(direct_buffers::capacity),
            direct(references::reference_type as _),
            foreign(classes::module),
            foreign(is_virtual_thread),
            foreign(strings::utf_length_as_long),
        ],
    ];
    parts.concat()
}

fn unchecked() -> &'static [FunctionPointer] {
    static TABLE: LazyLock<Vec<FunctionPointer>> = LazyLock::new(table);
    &TABLE
}

/// What a `JNIEnv` points to.
pub fn functions() -> *const c_void {
    static CHECKED: LazyLock<Vec<FunctionPointer>> = LazyLock::new(checking::table);
    if flags().check_jni { &CHECKED } else { unchecked() }.as_ptr().cast()
}
