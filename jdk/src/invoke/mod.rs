//! The natives of `java.lang.invoke`.
//!
//! `member_name` says how a `MemberName` holds its method or field, and `resolution` finds that member by name. Calls
//! through method handles, and the upcalls that link them, belong to the VM.
//!
//! This module must not know stacks or JNI.

mod member_name;
mod resolution;

use derny_vm::model::handles::Handle;
use derny_vm::prelude::*;
use derny_vm::runtime::errors::{Result, UNSUPPORTED_OPERATION};
use derny_vm::runtime::loading::dynamic::{set_call_site_target, set_volatile_call_site_target};
use derny_vm::threads::Thread;
pub use member_name::set_method;
pub use resolution::{PARAMETER_TYPES, RESULT_TYPE};

use crate::exports::{NativeTable, native_table};

pub static NATIVES: NativeTable = native_table! {
    "java/lang/invoke/MethodHandleNatives" {
        "registerNatives" "()V" => nothing,
        "init" "(Ljava/lang/invoke/MemberName;Ljava/lang/Object;)V" => member_name::from_reflection,
        "expand" "(Ljava/lang/invoke/MemberName;)V" => member_name::expand,
        "resolve" "(Ljava/lang/invoke/MemberName;Ljava/lang/Class;IZ)Ljava/lang/invoke/MemberName;"
            => resolution::resolve,
        "objectFieldOffset" "(Ljava/lang/invoke/MemberName;)J" => member_name::field_offset,
        "staticFieldOffset" "(Ljava/lang/invoke/MemberName;)J" => member_name::field_offset,
        "staticFieldBase" "(Ljava/lang/invoke/MemberName;)Ljava/lang/Object;" => member_name::static_field_base,
        "getMemberVMInfo" "(Ljava/lang/invoke/MemberName;)Ljava/lang/Object;" => member_name::describe_for_assertions,
        "getNamedCon" "(I[Ljava/lang/Object;)I" => no_named_constants,
        "setCallSiteTargetNormal" "(Ljava/lang/invoke/CallSite;Ljava/lang/invoke/MethodHandle;)V" => set_target,
        "setCallSiteTargetVolatile" "(Ljava/lang/invoke/CallSite;Ljava/lang/invoke/MethodHandle;)V" => set_volatile,
        // The VM keeps nothing in a call site's context.
        "clearCallSiteContext" "(Ljava/lang/invoke/MethodHandleNatives$CallSiteContext;)V" => nothing,
    }
    "java/lang/invoke/MethodHandle" {
        "invoke" "([Ljava/lang/Object;)Ljava/lang/Object;" => |t: &mut Thread| refuse_reflection(t, "invoke"),
        "invokeExact" "([Ljava/lang/Object;)Ljava/lang/Object;" => |t: &mut Thread| refuse_reflection(t, "invokeExact"),
    }
};

/// Bytecode never reaches the declaration of a signature-polymorphic method, but reflection and JNI do.
fn refuse_reflection(t: &mut Thread, name: &str) -> Result<()> {
    UNSUPPORTED_OPERATION.throw(t, format!("MethodHandle.{name} cannot be invoked reflectively"))
}

fn nothing(_: &mut Thread) {}

/// Under `-esa` the library compares its constants with those that the VM lists.
fn no_named_constants(_: &mut Thread) -> i32 {
    0
}

fn set_volatile(t: &mut Thread, _natives: usize, site: Handle, target: Option<Handle>) {
    set_volatile_call_site_target(t, site, target);
}

fn set_target(t: &mut Thread, _natives: usize, site: Handle, target: Option<Handle>) {
    set_call_site_target(t, site, target);
}
