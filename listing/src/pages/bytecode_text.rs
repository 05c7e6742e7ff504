//! A bytecode instruction with its operands spelled out.

use derny_classfile::{Constant, ConstantPool, Insn};
use derny_vm::model::classes::MethodRef;

/// Longer string constants are cut short.
const MOST_CHARACTERS: usize = 60;

/// The instruction, and the name of its local variable if the class file has it.
pub fn bytecode_text(method: MethodRef, bci: usize) -> (String, String) {
    let (code, pool) = (method.body().code(), method.pool());
    let (insn, next) = code.at(bci);
    let name = code.mnemonic(bci);
    let operands = match insn {
        _ if next == bci + 1 => String::new(),
        Insn::Int(value) => value.to_string(),
        Insn::Load(_, slot) | Insn::Store(_, slot) => slot.to_string(),
        Insn::Increment(slot, amount) => format!("{slot}, {amount}"),
        Insn::Ldc(index) => constant_text(pool, index),
        Insn::GetField(index)
        | Insn::PutField(index)
        | Insn::GetStatic(index)
        | Insn::PutStatic(index)
        | Insn::Invoke(_, index) => pool.member(index).name.into(),
        Insn::New(index)
        | Insn::NewReferenceArray(index)
        | Insn::NewMultiArray(index, _)
        | Insn::CheckCast(index)
        | Insn::InstanceOf(index) => constant_text(pool, index),
        Insn::NewArray(kind) => format!("{kind:?}").to_lowercase(),
        Insn::Switch(switch) => {
            let cases = switch.cases().map(|(value, target)| format!("{value}: {}, ", code.original_bci(target)));
            format!("{}default: {}", cases.collect::<String>(), code.original_bci(switch.default()))
        }
        _ => insn.targets().map(|target| code.original_bci(target).to_string()).collect(),
    };
    let local = match insn {
        Insn::Load(_, slot) | Insn::Increment(slot, _) => code.local_name(slot, bci),
        // A variable's range starts after its first store.
        Insn::Store(_, slot) => code.local_name(slot, next),
        _ => None,
    };
    (format!("{name} {operands}").trim_end().into(), local.unwrap_or_default().into())
}

fn constant_text(pool: &ConstantPool, index: u16) -> String {
    match pool.get(index) {
        Some(Constant::Class(_)) => pool.class_name(index).rsplit('/').next().unwrap_or_default().into(),
        Some(Constant::String(_)) => {
            let text = pool.string(index);
            let ellipsis = if text.len() > MOST_CHARACTERS { "…" } else { "" };
            format!("{:?}{ellipsis}", String::from_utf16_lossy(&text[..text.len().min(MOST_CHARACTERS)]))
        }
        Some(Constant::Integer(value)) => value.to_string(),
        Some(Constant::Long(value)) => format!("{value}L"),
        Some(Constant::Float(value)) => format!("{value:?}f"),
        Some(Constant::Double(value)) => format!("{value:?}"),
        _ => format!("#{index}"),
    }
}
