//! Bytecodes and their places in the source, in HotSpot's words.

use std::cell::RefCell;
use std::fmt::Write;

use derny_classfile::Insn;
use derny_vm::classes::MethodRef;
use hashbrown::HashMap;

const MOST_RECENT_PLACES: usize = 3000;

/// The opcode's name and what it refers to: `getfield data`.
pub fn instruction(method: MethodRef, bci: u16) -> String {
    let (code, pool, bci) = (&method.body().code, method.class().pool(), usize::from(bci));
    let name = code.mnemonic(bci);
    match code.at(bci).0 {
        Insn::GetField(index)
        | Insn::PutField(index)
        | Insn::GetStatic(index)
        | Insn::PutStatic(index)
        | Insn::Invoke(_, index) => [name, " ", pool.member(index).name].concat(),
        _ => name.into(),
    }
}

/// `Sample::at@1 (line 6)`. The method's entry counts as -1.
pub fn place(method: MethodRef, bci: Option<u16>) -> String {
    place_after("", method, bci)
}

fn place_after(prefix: &str, method: MethodRef, bci: Option<u16>) -> String {
    thread_local! {
        /// A listing names the same few places over and over, and finding their lines is slow.
        static RECENT: RefCell<HashMap<(MethodRef, Option<u16>), String>> = RefCell::default();
    }
    RECENT.with_borrow_mut(|recent| {
        if recent.len() >= MOST_RECENT_PLACES {
            recent.clear();
        }
        let place = recent.entry((method, bci)).or_insert_with(|| {
            let mut place = String::with_capacity(96);
            _ = write!(place, "{method}@{}", bci.map_or(-1, |bci| method.body().code.original_bci(bci.into()) as i32));
            if let Some(line) = method.line(bci.unwrap_or(0).into()) {
                _ = write!(place, " (line {line})");
            }
            place
        });
        [prefix, place].concat()
    })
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
            lines.push(bci.map_or_else(
                || "*synchronization entry".into(),
                |bci| {
                    let [reexecute, return_oop] =
                        [reexecutes, returns_reference].map(|is_set| if is_set { "1" } else { "0" });
                    [
                        "*",
                        &instruction(method, bci),
                        " {reexecute=",
                        reexecute,
                        " rethrow=0 return_oop=",
                        return_oop,
                        "}",
                    ]
                    .concat()
                },
            ));
        }
        lines.push(place_after(" - ", method, bci));
    }
    lines
}
