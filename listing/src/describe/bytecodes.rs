//! Bytecodes and their places in the source, in HotSpot's words.

use derny_classfile::{Insn, opcode};
use derny_vm::classes::MethodRef;

/// The opcode's name and what it refers to: `getfield data`.
pub fn instruction(method: MethodRef, bci: u16) -> String {
    let (code, pool, bci) = (&method.body().code, method.class().pool(), usize::from(bci));
    let name = opcode::name(code.bytecode[bci]).unwrap_or("?");
    match code.at(bci).0 {
        Insn::GetField(index)
        | Insn::PutField(index)
        | Insn::GetStatic(index)
        | Insn::PutStatic(index)
        | Insn::Invoke(_, index) => {
            format!("{name} {}", pool.member(index).name)
        }
        _ => name.into(),
    }
}

/// `Sample::at@1 (line 6)`. The method's entry counts as -1.
pub fn place(method: MethodRef, bci: Option<u16>) -> String {
    let index = bci.map_or(-1, |bci| method.body().code.original_bci(bci.into()) as i32);
    match method.line(bci.unwrap_or(0).into()) {
        Some(line) => format!("{method}@{index} (line {line})"),
        None => format!("{method}@{index}"),
    }
}

/// The `;*` comment and a line for each level of `chain`, which starts with the innermost.
pub fn comments(
    chain: impl Iterator<Item = (MethodRef, Option<u16>)>,
    reexecutes: bool,
    returns_reference: bool,
) -> Vec<String> {
    let mut lines = Vec::with_capacity(4);
    for (method, bci) in chain {
        if lines.is_empty() {
            lines.push(bci.map_or("*synchronization entry".into(), |bci| {
                let [reexecute, return_oop] = [reexecutes, returns_reference].map(u8::from);
                format!("*{} {{reexecute={reexecute} rethrow=0 return_oop={return_oop}}}", instruction(method, bci))
            }));
        }
        lines.push(format!(" - {}", place(method, bci)));
    }
    lines
}
