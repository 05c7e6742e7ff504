//! The objects in which `StackWalker` holds a frame.
//!
//! Until 21, a frame is a `StackFrameInfo` with a `MemberName`, or just a `Class`. In 25 it is a `ClassFrameInfo`, and
//! if it is a `StackFrameInfo` too, the VM keeps the method in a field of its own.

use derny_classfile::access;
use derny_vm::code::frames::JavaFrame;
use derny_vm::model::classes::known::STACK_FRAME_VM_METHOD;
use derny_vm::model::classes::linkers::member_method;
use derny_vm::model::classes::{Mark, Method, MethodRef, known};
use derny_vm::model::handles::Handle;
use derny_vm::model::known_members;
use derny_vm::prelude::*;
use derny_vm::runtime::errors::{INTERNAL, OrThrow, Result};
use derny_vm::runtime::objects::{allocate_instance, strings};
use derny_vm::threads::Thread;

use super::elements::fill_element;
use crate::exports::jvm_exports;
use crate::invoke;

known_members! {
    FRAME_INFO = "java/lang/StackFrameInfo" {
        field BCI = "bci" "I";
        // Until 21.
        field MEMBER_NAME = "memberName" "Ljava/lang/Object;";
        // In 25, with the two classes below.
        field NAME = "name" "Ljava/lang/String;";
        field TYPE = "type" "Ljava/lang/Object;";
    }
    CLASS_FRAME_INFO = "java/lang/ClassFrameInfo" {
        field CLASS_OR_METHOD = "classOrMemberName" "Ljava/lang/Object;";
        field FLAGS = "flags" "I";
    }
    RESOLVED_METHOD = "java/lang/invoke/ResolvedMethodName" {
        field METHOD_HOLDER = "vmholder" "Ljava/lang/Class;";
    }
}

/// The bits of `flags` above the method's modifiers. The highest byte is the library's.
const CALLER_SENSITIVE: i32 = 0x10_0000;
const HIDDEN: i32 = 0x40_0000;
const LIBRARY_FLAGS: i32 = !0xff_ffff;

fn flags_of(method: MethodRef) -> i32 {
    let flag = |mark, bit| if method.has(mark) { bit } else { 0 };
    i32::from(method.access) | flag(Mark::CallerSensitive, CALLER_SENSITIVE) | flag(Mark::Hidden, HIDDEN)
}

/// Makes the element of `buffer` at `index` stand for the frame.
pub(super) fn store(t: &mut Thread, buffer: Handle, index: usize, JavaFrame { method, bci }: JavaFrame) -> Result<()> {
    let mirror = method.class().mirror_handle(t);
    if buffer.class(t).component.is_some_and(|component| known::CLASS.is(component)) {
        buffer.set_element(t, index, mirror);
        return Ok(());
    }
    let info = buffer.element(t, index).or_throw(t)?;
    let mut subject = mirror;
    if FRAME_INFO.includes(info.class(t)) {
        info.get(t).set(&BCI, bci.map_or(0, |bci| bci as i32));
        if MEMBER_NAME.exists() {
            let member = info.field(t, &MEMBER_NAME).or_throw(t)?;
            invoke::set_method(t, member.get(t), method);
            return Ok(());
        }
        let class = RESOLVED_METHOD.initialized(t)?;
        subject = allocate_instance(t, class)?;
        subject.set_field(t, &METHOD_HOLDER, mirror);
        info.get(t).set(&STACK_FRAME_VM_METHOD, method.address());
    }
    info.set_field(t, &CLASS_OR_METHOD, subject);
    info.get(t).set(&FLAGS, info.get(t).get::<i32>(&FLAGS) & LIBRARY_FLAGS | flags_of(method));
    Ok(())
}

fn method_of(t: &mut Thread, info: Handle) -> Result<MethodRef> {
    let info = info.get(t);
    let method = match info.get::<u32>(&STACK_FRAME_VM_METHOD) {
        _ if MEMBER_NAME.exists() => info.get_ref(&MEMBER_NAME).and_then(member_method),
        0 => None,
        // SAFETY: only `store` writes this injected field, and the frame refers to the method's class.
        address => Some(unsafe { Method::at(address) }),
    };
    method.ok_or_else(|| INTERNAL.with("the stack frame was never filled in")).or_throw(t)
}

jvm_exports! {
    fn JVM_InitStackTraceElement(t, element: Handle, info: Handle) -> Result<()> {
        let method = method_of(t, info)?;
        let bci = (!method.is(access::NATIVE)).then(|| info.get(t).get::<i32>(&BCI) as usize);
        fill_element(t, element, &JavaFrame { method, bci })
    }

    /// The library turns the descriptor into a type.
    fn JVM_ExpandStackFrameInfo(t, info: Handle) -> Result<()> {
        let method = method_of(t, info)?;
        for (field, text) in [(&NAME, method.name()), (&TYPE, method.descriptor())] {
            if info.field(t, field).is_none() {
                let text = strings::intern_text(t, text)?;
                info.set_field(t, field, text);
            }
        }
        Ok(())
    }
}
