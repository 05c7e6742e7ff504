//! Quickening: once an instruction is linked, its opcode is replaced by one that needs no further check.

use std::sync::atomic::Ordering::{Relaxed, Release};

use derny_classfile::{Insn, InvokeKind, Kind, access, opcode};

use super::shapes;
use crate::classes::link::{self, Call, Linked};
use crate::classes::{Dispatch, MethodRef, Trait, dynamic};
use crate::runtime::errors::Result;
use crate::threads::Thread;

/// How fields are accessed. Each group of field opcodes has one for each, in this order.
pub(super) const FIELD_KINDS: [Kind; 7] =
    [Kind::Boolean, Kind::Byte, Kind::Char, Kind::Short, Kind::Int, Kind::Long, Kind::Reference];
const GROUP: u8 = FIELD_KINDS.len() as u8;

pub const GET_FIELD: u8 = opcode::JSR_W + 1;
pub const PUT_FIELD: u8 = GET_FIELD + GROUP;
pub const GET_STATIC: u8 = PUT_FIELD + GROUP;
pub const PUT_STATIC: u8 = GET_STATIC + GROUP;
/// These three find the kind at run time. They serve volatile writes, and classes that are still being initialized.
pub const PUT_FIELD_FENCED: u8 = PUT_STATIC + GROUP;
pub const GET_STATIC_CHECKED: u8 = PUT_FIELD_FENCED + 1;
pub const PUT_STATIC_CHECKED: u8 = GET_STATIC_CHECKED + 1;
pub const INVOKE_STATIC: u8 = PUT_STATIC_CHECKED + 1;
pub const INVOKE_STATIC_CHECKED: u8 = INVOKE_STATIC + 1;
pub const INVOKE_SPECIAL: u8 = INVOKE_STATIC_CHECKED + 1;
pub const INVOKE_FINAL: u8 = INVOKE_SPECIAL + 1;
pub const INVOKE_VIRTUAL: u8 = INVOKE_FINAL + 1;
pub const INVOKE_INTERFACE: u8 = INVOKE_VIRTUAL + 1;
/// A call of a method handle or `VarHandle` that has an appendix.
pub const INVOKE_HANDLE: u8 = INVOKE_INTERFACE + 1;
/// Its four operand bytes are the address of the call site's entry.
pub const INVOKE_DYNAMIC: u8 = INVOKE_HANDLE + 1;
pub const NEW: u8 = INVOKE_DYNAMIC + 1;
pub const NEW_CHECKED: u8 = NEW + 1;
pub const NEW_REFERENCE_ARRAY: u8 = NEW_CHECKED + 1;
pub const NEW_MULTI_ARRAY: u8 = NEW_REFERENCE_ARRAY + 1;
pub const CHECK_CAST: u8 = NEW_MULTI_ARRAY + 1;
pub const INSTANCE_OF: u8 = CHECK_CAST + 1;
/// For `ldc`, `ldc_w` and `ldc2_w`, in that order.
pub const LOAD_NUMBER: u8 = INSTANCE_OF + 1;
/// For `ldc` and `ldc_w`.
pub const LOAD_OBJECT: u8 = LOAD_NUMBER + 3;
/// Any return in a method that uses locks.
pub const RETURN_UNLOCKING: u8 = LOAD_OBJECT + 2;
/// The runtime does these two, which are the last opcodes: the field is flat, or has special writes.
pub const GET_FIELD_SPECIAL: u8 = RETURN_UNLOCKING + 1;
pub const PUT_FIELD_SPECIAL: u8 = GET_FIELD_SPECIAL + 1;
/// The return of `Object`'s constructor. No opcode is left, so it has that of an instruction that never runs.
pub const RETURN_REGISTERING: u8 = opcode::JSR_W;

/// The kind through which a field of `kind` is accessed.
pub(super) fn access_kind(kind: Kind) -> Kind {
    match kind {
        Kind::Float => Kind::Int,
        Kind::Double => Kind::Long,
        other => other,
    }
}

fn in_group(first: u8, kind: Kind) -> u8 {
    first + FIELD_KINDS.iter().take_while(|&&other| other != access_kind(kind)).count() as u8
}

fn quicken_call(method: MethodRef, bci: usize, kind: InvokeKind, index: u16, call: Call, is_ready: bool) -> u8 {
    let entry =
        if kind == InvokeKind::Dynamic { dynamic::call_site_entry(method, bci) } else { method.class().entry(index) };
    entry.adapter.store(shapes::call_adapter(call.target.method) as u32, Relaxed);
    match (kind, call.target.dispatch) {
        (InvokeKind::Dynamic, _) => {
            let operands = &method.body().quickened[bci + 1..];
            operands.iter().zip(entry.address().to_le_bytes()).for_each(|(operand, byte)| operand.store(byte, Relaxed));
            INVOKE_DYNAMIC
        }
        _ if call.appendix.is_some() => INVOKE_HANDLE,
        (InvokeKind::Static, _) if is_ready => INVOKE_STATIC,
        (InvokeKind::Static, _) => INVOKE_STATIC_CHECKED,
        (InvokeKind::Special, _) if call.target.method.linker.is_none() => INVOKE_SPECIAL,
        (InvokeKind::Interface, _) => INVOKE_INTERFACE,
        (_, Dispatch::Direct) => INVOKE_FINAL,
        _ => INVOKE_VIRTUAL,
    }
}

/// Links the instruction at `bci`, initializes the class that it needs, and quickens it.
pub(crate) fn link_instruction(t: &mut Thread, method: MethodRef, bci: usize) -> Result<()> {
    let body = method.body();
    let (insn, linked) = (body.code.at(bci).0, link::link(t, method, bci)?);
    let needed = linked.initializes(&insn);
    needed.map_or(Ok(()), |class| class.initialize(t))?;
    let is_ready = needed.is_none_or(|class| class.is_initialized());
    let quick = match (insn, linked) {
        (Insn::GetField(_), Linked::Field(field)) if field.flat.is_some() => GET_FIELD_SPECIAL,
        (Insn::PutField(_), Linked::Field(field)) if field.has_special_writes() => PUT_FIELD_SPECIAL,
        (Insn::GetField(_), Linked::Field(field)) => in_group(GET_FIELD, field.kind),
        (Insn::PutField(_), Linked::Field(field)) if field.is(access::VOLATILE) => PUT_FIELD_FENCED,
        (Insn::PutField(_), Linked::Field(field)) => in_group(PUT_FIELD, field.kind),
        (Insn::GetStatic(_), Linked::Field(field)) if is_ready => in_group(GET_STATIC, field.kind),
        (Insn::GetStatic(_), _) => GET_STATIC_CHECKED,
        (Insn::PutStatic(_), Linked::Field(field)) if is_ready && !field.is(access::VOLATILE) => {
            in_group(PUT_STATIC, field.kind)
        }
        (Insn::PutStatic(_), _) => PUT_STATIC_CHECKED,
        (Insn::Invoke(kind, index), Linked::Call(call)) => quicken_call(method, bci, kind, index, call, is_ready),
        (Insn::New(_), Linked::Class(class)) if is_ready && class.has(Trait::PlainAllocation) => NEW,
        (Insn::New(_), _) => NEW_CHECKED,
        (Insn::NewReferenceArray(_), _) => NEW_REFERENCE_ARRAY,
        (Insn::NewMultiArray(..), _) => NEW_MULTI_ARRAY,
        (Insn::CheckCast(_), _) => CHECK_CAST,
        (Insn::InstanceOf(_), _) => INSTANCE_OF,
        (_, Linked::Number(_)) => LOAD_NUMBER + (body.code.bytecode[bci] - opcode::LDC),
        _ => LOAD_OBJECT + (body.code.bytecode[bci] - opcode::LDC),
    };
    body.quickened[bci].store(quick, Release);
    Ok(())
}

/// The name of any opcode that has a template, for listings.
pub(super) fn name(code: u8) -> String {
    const GROUPS: [&str; 4] = ["getfield", "putfield", "getstatic", "putstatic"];
    const OTHERS: [&str; (PUT_FIELD_SPECIAL - PUT_FIELD_FENCED) as usize + 1] = [
        "putfield_fenced",
        "getstatic_checked",
        "putstatic_checked",
        "invokestatic",
        "invokestatic_checked",
        "invokespecial",
        "invokefinal",
        "invokevirtual",
        "invokeinterface",
        "invokehandle",
        "invokedynamic",
        "new",
        "new_checked",
        "anewarray",
        "multianewarray",
        "checkcast",
        "instanceof",
        "ldc_number",
        "ldc_w_number",
        "ldc2_w",
        "ldc_object",
        "ldc_w_object",
        "return_unlocking",
        "getfield_special",
        "putfield_special",
    ];
    match code {
        RETURN_REGISTERING => "quick_return_registering".into(),
        ..RETURN_REGISTERING => opcode::name(code).unwrap_or_default().into(),
        GET_FIELD..PUT_FIELD_FENCED => {
            let (group, kind) = ((code - GET_FIELD) / GROUP, (code - GET_FIELD) % GROUP);
            format!("quick_{}_{:?}", GROUPS[usize::from(group)], FIELD_KINDS[usize::from(kind)]).to_lowercase()
        }
        _ => format!("quick_{}", OTHERS[usize::from(code - PUT_FIELD_FENCED)]),
    }
}
