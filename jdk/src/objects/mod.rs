//! What the library asks about objects: the natives of `Object`, of reflective arrays and of references.
//!
//! It must not know `reflection`, JNI or stacks.

pub mod arrays;
pub mod references;

use derny_classfile::access::ABSTRACT;
use derny_vm::model::classes::{ClassRef, known};
use derny_vm::model::handles::Handle;
use derny_vm::prelude::*;
use derny_vm::probes::report;
use derny_vm::runtime::errors::{ErrorClass, NULL_POINTER, OrThrow, Result};
use derny_vm::runtime::objects::{allocate_instance, clone_object, strings};
use derny_vm::threads::{Thread, monitor};

use crate::exports::{NativeTable, jvm_exports, native_table};

pub const INSTANTIATION_EXCEPTION: ErrorClass = ErrorClass("java/lang/InstantiationException");
const ILLEGAL_ACCESS_EXCEPTION: ErrorClass = ErrorClass("java/lang/IllegalAccessException");

/// An instance on which no constructor has run, for JNI and `Unsafe`.
pub fn instantiate<'s>(t: &mut Thread<'s>, class: Option<ClassRef>) -> Result<Handle<'s>> {
    match class {
        None => NULL_POINTER.throw_plain(t),
        Some(class) if class.is_primitive() => INSTANTIATION_EXCEPTION.throw_plain(t),
        Some(class) if class.is_array() || class.is_interface() || class.is(ABSTRACT) => {
            INSTANTIATION_EXCEPTION.throw(t, class.to_string())
        }
        Some(class) if known::CLASS.is(class) => ILLEGAL_ACCESS_EXCEPTION.throw(t, class.to_string()),
        Some(class) => {
            class.initialize(t)?;
            allocate_instance(t, class).and_then(|object| report_unconstructed(t, object))
        }
    }
}

/// Reports an instance whose constructor is still to run, unless it is a value. Gives it back.
pub fn report_unconstructed<'s>(t: &mut Thread<'s>, object: Handle<'s>) -> Result<Handle<'s>> {
    if object.class(t).is_value() { Ok(object) } else { report::allocation(t, object) }
}

/// Reports a value, which comes into being when its constructor has finished. Gives the object back.
pub fn report_constructed<'s>(t: &mut Thread<'s>, object: Handle<'s>) -> Result<Handle<'s>> {
    if object.class(t).is_value() { report::allocation(t, object) } else { Ok(object) }
}

fn identity_hash(t: &mut Thread, _class: usize, object: Option<Handle>) -> i32 {
    object.map_or(0, |object| t.hash_of(object.get(t)))
}

fn intern<'s>(t: &mut Thread<'s>, this: Handle) -> Handle<'s> {
    t.handle(strings::intern(t, this.get(t)))
}

fn array_copy(
    t: &mut Thread,
    _class: usize,
    source: Option<Handle>,
    from: i32,
    target: Option<Handle>,
    to: i32,
    count: i32,
) -> Result<()> {
    let (source, target) = (source.or_throw(t)?, target.or_throw(t)?);
    report::array_copy(t, source, from, target, to, count)?;
    derny_vm::runtime::objects::array_copy::copy(t, source, from, target, to, count)
}

pub static NATIVES: NativeTable = native_table! {
    "java/lang/Object" {
        "getClass" "()Ljava/lang/Class;" => |t: &mut Thread, this: Handle| this.class(t),
        "hashCode" "()I" => |t: &mut Thread, this: Handle| t.hash_of(this.get(t)),
        "clone" "()Ljava/lang/Object;" => clone_object,
        "notify" "()V" => |t: &mut Thread, this: Handle| monitor::notify(t, this, 1).or_throw(t),
        "notifyAll" "()V" => |t: &mut Thread, this: Handle| monitor::notify(t, this, usize::MAX).or_throw(t),
    }
    "java/lang/String" {
        "intern" "()Ljava/lang/String;" => intern,
    }
    "java/lang/System" {
        "identityHashCode" "(Ljava/lang/Object;)I" => identity_hash,
        "arraycopy" "(Ljava/lang/Object;ILjava/lang/Object;II)V" => array_copy,
    }
};

jvm_exports! {
    fn JVM_IHashCode(t, object: Option<Handle>) -> i32 {
        identity_hash(t, 0, object)
    }

    fn JVM_InternString(t, string: Option<Handle>) -> Option<Handle<'s>> {
        string.map(|string| intern(t, string))
    }

    fn JVM_ArrayCopy(
        t, class: usize, source: Option<Handle>, from: i32, target: Option<Handle>, to: i32, count: i32,
    ) -> Result<()> {
        array_copy(t, class, source, from, target, to, count)
    }
}
