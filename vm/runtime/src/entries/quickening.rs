//! Links an instruction for the interpreter, and gives it its quick opcode.

use std::sync::atomic::Ordering::{Relaxed, Release};

use derny_classfile::{Insn, InvokeKind, Kind, access, opcode};
use derny_model::classes::link::{Call, Linked};
use derny_model::classes::{Dispatch, MethodRef, Trait, pool};
use derny_threads::Thread;

use crate::errors::Result;
use crate::interpreter::quick::{self, access_kind};
use crate::interpreter::shapes;
use crate::loading::resolution;
use crate::prelude::*;

fn in_group(first: u8, kind: Kind) -> u8 {
    first + quick::FIELD_KINDS.iter().take_while(|&&other| other != access_kind(kind)).count() as u8
}

fn quicken_call(method: MethodRef, bci: usize, kind: InvokeKind, index: u16, call: Call, is_ready: bool) -> u8 {
    let entry = if kind == InvokeKind::Dynamic {
        pool::call_site_entry(method, bci)
    } else {
        method.class().part(|class| class.entry(index))
    };
    entry.adapter.store(shapes::call_adapter(call.target.method) as u32, Relaxed);
    match (kind, call.target.dispatch) {
        (InvokeKind::Dynamic, _) => {
            let operands = &method.body().quickened[bci + 1..];
            operands.iter().zip(entry.address().to_le_bytes()).for_each(|(operand, byte)| operand.store(byte, Relaxed));
            quick::INVOKE_DYNAMIC
        }
        _ if call.appendix.is_some() => quick::INVOKE_HANDLE,
        (InvokeKind::Static, _) if is_ready => quick::INVOKE_STATIC,
        (InvokeKind::Static, _) => quick::INVOKE_STATIC_CHECKED,
        (InvokeKind::Special, _) if call.target.method.linker.is_none() => quick::INVOKE_SPECIAL,
        (InvokeKind::Interface, _) => quick::INVOKE_INTERFACE,
        (_, Dispatch::Direct) => quick::INVOKE_FINAL,
        _ => quick::INVOKE_VIRTUAL,
    }
}

/// Links the instruction at `bci`, initializes the class that it needs, and quickens it.
pub fn link_instruction(t: &mut Thread, method: MethodRef, bci: usize) -> Result<()> {
    let body = method.body();
    let (insn, linked) = (body.code().at(bci).0, resolution::link(t, method, bci)?);
    let needed = linked.initializes(&insn);
    needed.map_or(Ok(()), |class| class.initialize(t))?;
    let is_ready = needed.is_none_or(|class| class.is_initialized());
    let quick = match (insn, linked) {
        (Insn::GetField(_), Linked::Field(field)) if field.flat.is_some() => quick::GET_FIELD_SPECIAL,
        (Insn::PutField(_), Linked::Field(field)) if field.has_special_writes() => quick::PUT_FIELD_SPECIAL,
        (Insn::GetField(_), Linked::Field(field)) => in_group(quick::GET_FIELD, field.kind),
        (Insn::PutField(_), Linked::Field(field)) if field.is(access::VOLATILE) => quick::PUT_FIELD_FENCED,
        (Insn::PutField(_), Linked::Field(field)) => in_group(quick::PUT_FIELD, field.kind),
        (Insn::GetStatic(_), Linked::Field(field)) if is_ready => in_group(quick::GET_STATIC, field.kind),
        (Insn::GetStatic(_), _) => quick::GET_STATIC_CHECKED,
        (Insn::PutStatic(_), Linked::Field(field)) if is_ready && !field.is(access::VOLATILE) => {
            in_group(quick::PUT_STATIC, field.kind)
        }
        (Insn::PutStatic(_), _) => quick::PUT_STATIC_CHECKED,
        (Insn::Invoke(kind, index), Linked::Call(call)) => quicken_call(method, bci, kind, index, call, is_ready),
        (Insn::New(_), Linked::Class(class)) if is_ready && class.has(Trait::PlainAllocation) => quick::NEW,
        (Insn::New(_), _) => quick::NEW_CHECKED,
        (Insn::NewReferenceArray(_), _) => quick::NEW_REFERENCE_ARRAY,
        (Insn::NewMultiArray(..), _) => quick::NEW_MULTI_ARRAY,
        (Insn::CheckCast(_), _) => quick::CHECK_CAST,
        (Insn::InstanceOf(_), _) => quick::INSTANCE_OF,
        (_, Linked::Number(_)) => quick::LOAD_NUMBER + (body.code().bytecode[bci] - opcode::LDC),
        _ => quick::LOAD_OBJECT + (body.code().bytecode[bci] - opcode::LDC),
    };
    body.quickened[bci].store(quick, Release);
    Ok(())
}
