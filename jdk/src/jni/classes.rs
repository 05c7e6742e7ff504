//! Classes, the IDs of their members, and the registration of native methods.

use std::borrow::Cow;
use std::ffi::c_char;

use derny_classfile::access::NATIVE;
use derny_vm::code::frames::java_frames;
use derny_vm::model::classes::build::Definition;
use derny_vm::model::classes::{ClassRef, FieldRef, Loader, LoaderRef, MethodRef, known, lookup};
use derny_vm::model::handles::Handle;
use derny_vm::model::known_members;
use derny_vm::prelude::*;
use derny_vm::runtime::calls::call;
use derny_vm::runtime::errors::{
    CLASS_FORMAT, ILLEGAL_ARGUMENT, NO_CLASS_DEF_FOUND, NO_SUCH_FIELD, NO_SUCH_METHOD, NULL_POINTER, Result,
};
use derny_vm::runtime::library::Native;
use derny_vm::runtime::natives;
use derny_vm::threads::Thread;
use jni_sys::{JNI_ERR, JNI_OK, JNINativeMethod};

use super::exceptions::keeping_pending;
use crate::exports::from_c_string;
use crate::loading::define;
use crate::reflection;

known_members! {
    NATIVE_LIBRARIES = "jdk/internal/loader/NativeLibraries" {
        method LOADING_CLASS = "getFromClass" "()Ljava/lang/Class;";
    }
    CLASS_LOADER = "java/lang/ClassLoader" {
        field SYSTEM_LOADER = "scl" "Ljava/lang/ClassLoader;";
    }
}

/// A name that native code passed. Null is the empty name, which nothing has.
fn text<'a>(name: *const c_char) -> Cow<'a, str> {
    // SAFETY: native code passes null or a string, which lasts for the call.
    unsafe { from_c_string(name) }.unwrap_or_default()
}

pub fn define_class(
    t: &mut Thread,
    name: *const c_char,
    loader: Option<Handle>,
    bytes: *const u8,
    length: i32,
) -> Result<ClassRef> {
    if bytes.is_null() || length < 0 {
        return CLASS_FORMAT.throw(t, "Truncated class file");
    }
    // SAFETY: native code passes this many bytes.
    let bytes = unsafe { std::slice::from_raw_parts(bytes, length as usize) };
    let name = (!name.is_null()).then(|| text(name));
    let definition = Definition::new(Loader::of(t, loader), name.as_deref(), "JNI");
    keeping_pending(t, |t| define(t, bytes.into(), &definition))
}

/// The loader of the running native method's class, or in `JNI_OnLoad` of the class that asked for the library. A
/// thread with no Java frames uses the system class loader.
fn loader_of_caller(t: &mut Thread) -> Result<LoaderRef> {
    let caller = java_frames(t).next().map(|frame| frame.method.class());
    Ok(match caller {
        Some(class) if NATIVE_LIBRARIES.is(class) => {
            let loading_class = LOADING_CLASS.get(t)?;
            call(t, loading_class, &[])?.reference().map_or(Loader::boot(), |class| class.mirrored_class(t).loader)
        }
        Some(class) => class.loader,
        None => {
            let statics = CLASS_LOADER.get(t)?.mirror_handle(t);
            Loader::of(t, statics.field(t, &SYSTEM_LOADER))
        }
    })
}

pub fn find_class(t: &mut Thread, name: *const c_char) -> Result<ClassRef> {
    if name.is_null() {
        return NO_CLASS_DEF_FOUND.throw(t, "No class name given");
    }
    let name = text(name);
    // Libraries in the wild pass descriptors, which HotSpot accepts.
    let name = name.strip_prefix('L').and_then(|rest| rest.strip_suffix(';')).unwrap_or(&name);
    keeping_pending(t, |t| {
        let class = loader_of_caller(t)?.load(t, name)?;
        class.initialize(t).map(|()| class)
    })
}

pub fn superclass(_: &mut Thread, class: ClassRef) -> Option<ClassRef> {
    class.superclass.filter(|_| !class.is_interface())
}

pub fn is_assignable_from(_: &mut Thread, subtype: ClassRef, supertype: ClassRef) -> bool {
    subtype.is_subtype_of(supertype)
}

pub fn object_class(t: &mut Thread, object: Handle) -> ClassRef {
    object.class(t)
}

pub fn is_instance_of(t: &mut Thread, object: Option<Handle>, class: ClassRef) -> bool {
    object.is_none_or(|object| object.get(t).is_instance_of(class))
}

pub fn module<'s>(t: &mut Thread<'s>, class: Option<Handle>) -> Result<Option<Handle<'s>>> {
    match class {
        Some(class) if known::CLASS.is(class.class(t)) => Ok(class.field(t, &known::CLASS_MODULE)),
        Some(_) => ILLEGAL_ARGUMENT.throw(t, "Invalid class"),
        None => NULL_POINTER.throw(t, "class is null"),
    }
}

pub fn method_id<const STATIC: bool>(
    t: &mut Thread,
    class: ClassRef,
    name: *const c_char,
    descriptor: *const c_char,
) -> Result<MethodRef> {
    keeping_pending(t, |t| class.initialize(t))?;
    let (name, descriptor) = (text(name), text(descriptor));
    match lookup::find_method(class, &name, &descriptor) {
        Some(method) if method.is_static() == STATIC => Ok(method),
        None => NO_SUCH_METHOD.throw(t, name),
        Some(_) => NO_SUCH_METHOD
            .throw(t, format!("{}{}.{name}{descriptor}", if STATIC { "static " } else { "" }, class.descriptor())),
    }
}

pub fn field_id<const STATIC: bool>(
    t: &mut Thread,
    class: ClassRef,
    name: *const c_char,
    descriptor: *const c_char,
) -> Result<FieldRef> {
    keeping_pending(t, |t| class.initialize(t))?;
    let (name, descriptor) = (text(name), text(descriptor));
    let found = match lookup::find_field(class, &name, &descriptor) {
        Some(field) if field.is_static() == STATIC => Some(field),
        // A field of the other sort may hide the one that is wanted.
        _ => class
            .ancestry()
            .filter_map(|class| class.declared_field(&name, &descriptor))
            .find(|field| field.is_static() == STATIC),
    };
    found.map_or_else(
        || NO_SUCH_FIELD.throw(t, if STATIC { name.to_string() } else { format!("{class}.{name} {descriptor}") }),
        Ok,
    )
}

pub fn from_reflected_method(t: &mut Thread, method: Handle) -> Result<MethodRef> {
    let method = reflection::method_of(t, method);
    keeping_pending(t, |t| method.class().initialize(t)).map(|()| method)
}

pub fn from_reflected_field(t: &mut Thread, field: Handle) -> Result<FieldRef> {
    let field = reflection::field_of(t, field);
    keeping_pending(t, |t| field.class().initialize(t)).map(|()| field)
}

pub fn to_reflected_method<'s>(t: &mut Thread<'s>, _class: Option<Handle>, method: MethodRef) -> Result<Handle<'s>> {
    keeping_pending(t, |t| reflection::method_object(t, method))
}

pub fn to_reflected_field<'s>(t: &mut Thread<'s>, _class: Option<Handle>, field: FieldRef) -> Result<Handle<'s>> {
    keeping_pending(t, |t| reflection::field_object(t, field))
}

pub fn register_natives(t: &mut Thread, class: ClassRef, entries: *const JNINativeMethod, count: i32) -> i32 {
    for index in 0..count.max(0) as usize {
        // SAFETY: native code passes this many entries.
        let entry = unsafe { &*entries.add(index) };
        let (name, descriptor) = (text(entry.name), text(entry.signature));
        let method = class.ancestry().find_map(|class| class.declared_method(&name, &descriptor));
        match method {
            Some(method) if crate::natives::built_in(method).is_some() => {}
            Some(method) if method.is(NATIVE) => {
                natives::bind(method, (!entry.fnPtr.is_null()).then(|| Native::Foreign(entry.fnPtr.addr())));
            }
            _ => {
                let fault =
                    if method.is_some() { "is not declared as native" } else { "name or signature does not match" };
                let method = lookup::no_such_method(class, &name, &descriptor).message.unwrap_or_default();
                NO_SUCH_METHOD.with(format!("Method {method} {fault}")).raise(t);
                return JNI_ERR;
            }
        }
    }
    JNI_OK
}

pub fn unregister_natives(_: &mut Thread, class: ClassRef) -> i32 {
    class.methods().filter(|method| method.is(NATIVE)).for_each(|method| natives::bind(method, None));
    JNI_OK
}
