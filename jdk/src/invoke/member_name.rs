//! How a `MemberName` holds its member. Two injected fields carry a method and its dispatch code, or a field's offset.

use derny_classfile::{Kind, access, reference_kind};
use derny_vm::model::classes::known::{MEMBER_NAME_VM_INDEX, MEMBER_NAME_VM_METHOD};
use derny_vm::model::classes::linkers::member_method;
use derny_vm::model::classes::{CallTarget, ClassRef, Dispatch, FieldRef, Mark, MethodRef, known, lookup};
use derny_vm::model::handles::Handle;
use derny_vm::model::known_members;
use derny_vm::model::object::Obj;
use derny_vm::prelude::*;
use derny_vm::runtime::errors::{INTERNAL, OrThrow, Result};
use derny_vm::runtime::objects::{box_value, strings};
use derny_vm::threads::Thread;

use crate::marshal::nullable_array;
use crate::reflection;

known_members! {
    MEMBER_NAME = "java/lang/invoke/MemberName" {
        field CLASS = "clazz" "Ljava/lang/Class;";
        field NAME = "name" "Ljava/lang/String;";
        field TYPE = "type" "Ljava/lang/Object;";
        field FLAGS = "flags" "I";
    }
}

/// The bits of `flags` above the modifiers.
const IS_METHOD: i32 = 0x1_0000;
const IS_CONSTRUCTOR: i32 = 0x2_0000;
const IS_FIELD: i32 = 0x4_0000;
const CALLER_SENSITIVE: i32 = 0x10_0000;
const TRUSTED_FINAL: i32 = 0x20_0000;
const KIND_SHIFT: u32 = 24;

pub(super) fn reference_kind_of(member: Obj) -> u8 {
    (member.get::<i32>(&FLAGS) >> KIND_SHIFT) as u8 & 0xf
}

pub(super) fn is_field(member: Obj) -> bool {
    member.get::<i32>(&FLAGS) & IS_FIELD != 0
}

fn fill(t: &Thread, member: Obj, class: ClassRef, flags: i32, kind: u8, index: i32) {
    member.set_ref(&CLASS, Some(class.mirror(t)));
    member.set(&FLAGS, flags | i32::from(kind) << KIND_SHIFT);
    member.set(&MEMBER_NAME_VM_INDEX, index);
}

/// Makes `member` stand for a call of `target`, which was named through `named`.
pub(super) fn set_target(t: &Thread, member: Obj, named: ClassRef, target: CallTarget) {
    let (method, holder) = (target.method, target.method.class());
    let (kind, class) = match target.dispatch {
        _ if method.is_static() => (reference_kind::INVOKE_STATIC, holder),
        Dispatch::Direct => (reference_kind::INVOKE_SPECIAL, holder),
        _ if !holder.is_interface() => (reference_kind::INVOKE_VIRTUAL, holder),
        _ if named.is_interface() => (reference_kind::INVOKE_INTERFACE, holder),
        // The library expects a class behind a virtual call, even if that class only inherits the method.
        _ => (reference_kind::INVOKE_VIRTUAL, named),
    };
    let sort = if method.is_constructor() { IS_CONSTRUCTOR } else { IS_METHOD };
    let sensitivity = if method.has(Mark::CallerSensitive) { CALLER_SENSITIVE } else { 0 };
    fill(t, member, class, i32::from(method.access) | sort | sensitivity, kind, target.dispatch.encode());
    member.set(&MEMBER_NAME_VM_METHOD, method.address());
}

/// Makes `member` stand for exactly `method`. The library asks for its name and type when it needs them.
pub fn set_method(t: &Thread, member: Obj, method: MethodRef) {
    set_target(t, member, method.class(), CallTarget::direct(method));
}

/// The target of a call that dispatches on its receiver, whose type the method handle has already checked.
pub(super) fn dispatching(method: MethodRef) -> CallTarget {
    if method.is_final() { CallTarget::direct(method) } else { CallTarget::dispatching(method.class(), method) }
}

pub(super) fn set_field(t: &Thread, member: Obj, field: FieldRef, is_setter: bool) {
    let kind = match (field.is_static(), is_setter) {
        (false, false) => reference_kind::GET_FIELD,
        (true, false) => reference_kind::GET_STATIC,
        (false, true) => reference_kind::PUT_FIELD,
        (true, true) => reference_kind::PUT_STATIC,
    };
    let trust = if field.is_trusted_final() { TRUSTED_FINAL } else { 0 };
    fill(t, member, field.class(), i32::from(field.access) | IS_FIELD | trust, kind, field.offset() as i32);
}

fn field_of(member: Obj) -> Option<FieldRef> {
    let class = member.get_ref(&CLASS).filter(|_| is_field(member))?.mirrored_class();
    let is_static = member.get::<i32>(&FLAGS) & i32::from(access::STATIC) != 0;
    let offset = member.get::<i32>(&MEMBER_NAME_VM_INDEX) as usize;
    class.fields().find(|field| field.is_static() == is_static && field.offset() == offset)
}

/// Fills `member` from a `Field`, `Method` or `Constructor`.
pub(super) fn from_reflection(t: &mut Thread, _natives: usize, member: Handle, source: Option<Handle>) -> Result<()> {
    let source = source.or_throw(t)?;
    if reflection::FIELD.is(source.class(t)) {
        set_field(t, member.get(t), reflection::field_of(t, source), false);
        return Ok(());
    }
    let method = reflection::method_of(t, source);
    // A signature-polymorphic method has no code to call. The library sees that nothing was filled in, and copes.
    if lookup::signature_polymorphic(method.class(), method.name()) != Some(method) {
        set_target(t, member.get(t), method.class(), dispatching(method));
    }
    Ok(())
}

/// Fills in the name and type where they are missing. The library turns a descriptor into a type.
pub(super) fn expand(t: &mut Thread, _natives: usize, member: Handle) -> Result<()> {
    let resolved = (member_method(member.get(t)), field_of(member.get(t)));
    let (name, descriptor) = match &resolved {
        (Some(method), _) => (method.name(), method.descriptor()),
        (_, Some(field)) => (field.name(), field.descriptor()),
        _ => return INTERNAL.throw(t, "nothing to expand"),
    };
    for (field, text) in [(&NAME, name), (&TYPE, descriptor)] {
        if member.field(t, field).is_none() {
            let text = strings::intern_text(t, text)?;
            member.set_field(t, field, text);
        }
    }
    Ok(())
}

pub(super) fn field_offset(t: &mut Thread, _natives: usize, member: Handle) -> i64 {
    member.get(t).get::<i32>(&MEMBER_NAME_VM_INDEX).into()
}

pub(super) fn static_field_base<'s>(t: &mut Thread<'s>, _natives: usize, member: Handle) -> Option<Handle<'s>> {
    member.field(t, &CLASS)
}

/// An index and a target, which only the library's assertions read. The index is negative for direct calls alone.
pub(super) fn describe_for_assertions<'s>(t: &mut Thread<'s>, _natives: usize, member: Handle) -> Result<Handle<'s>> {
    let index = i64::from(member.get(t).get::<i32>(&MEMBER_NAME_VM_INDEX));
    let (index, target) = match is_field(member.get(t)) {
        true => (index, member.field(t, &CLASS)),
        false => (if index == 0 { -1 } else { index.abs() }, Some(member)),
    };
    let parts = [box_value(t, Kind::Long, index.into())?, target];
    nullable_array(t, &known::OBJECT, &parts, |t, part| Ok(part.map(|part| t.handle(part.get(t)))))
}
