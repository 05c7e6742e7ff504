//! The opcodes that replace an instruction once it is linked, and that need no further check.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Relaxed, Release};

use derny_base::memory::metadata::MetaSlice;
use derny_base::options::probing;
use derny_classfile::{Code, Insn, Kind, opcode};
use derny_code::frames::layout;
use derny_model::classes::Method;

/// How fields are accessed. Each group of field opcodes has one for each, in this order.
pub(crate) const FIELD_KINDS: [Kind; 7] =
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
pub(crate) fn access_kind(kind: Kind) -> Kind {
    match kind {
        Kind::Float => Kind::Int,
        Kind::Double => Kind::Long,
        other => other,
    }
}

/// The name of any opcode that has a template, for listings.
pub(crate) fn name(code: u8) -> String {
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

/// Gets a method ready to be interpreted, and gives the copy of its bytecode that will be quickened.
pub(super) fn prepare(method: &Method, code: &Code, uses_locks: bool) -> MetaSlice<AtomicU8> {
    // Probes keep a byte at a fixed distance from each opcode, which takes fewer pages if those lie together.
    let allocate = if probing().has_tools { MetaSlice::packed } else { MetaSlice::from_fn };
    let quickened = allocate(code.bytecode.len(), |bci| AtomicU8::new(code.bytecode[bci]));
    if uses_locks || method.is_object_constructor() {
        let quick = if uses_locks { RETURN_UNLOCKING } else { RETURN_REGISTERING };
        for (bci, _) in code.instructions().filter(|(_, insn)| matches!(insn, Insn::Return(_))) {
            quickened[bci].store(quick, Relaxed);
        }
    }
    method.locals_size.store(layout::locals_size(code) as u32, Relaxed);
    method.frame_size.store(layout::frame_size(code) as u32, Relaxed);
    method.entries.store(method.class().entries().address(), Relaxed);
    method.countdown.store(super::FIRST_COUNTDOWN.load(Relaxed), Relaxed);
    method.bytecode.store(quickened.address(), Release);
    quickened
}
