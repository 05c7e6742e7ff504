//! Bytecodes and their places in the source, in HotSpot's words.

use std::cell::RefCell;
use std::fmt::Write;

use derny_classfile::Insn;
use derny_vm::model::classes::MethodRef;
use hashbrown::HashMap;

const MOST_RECENT_PLACES: usize = 3000;

/// Appends the opcode's name and what it refers to: `getfield data`.
fn write_instruction(out: &mut String, method: MethodRef, bci: u16) {
    let (code, pool, bci) = (method.body().code(), method.pool(), usize::from(bci));
    out.push_str(code.mnemonic(bci));
    if let Insn::GetField(index)
    | Insn::PutField(index)
    | Insn::GetStatic(index)
    | Insn::PutStatic(index)
    | Insn::Invoke(_, index) = code.at(bci).0
    {
        out.extend([" ", pool.member(index).name]);
    }
}

/// `Sample::at@1 (line 6)`. The method's entry counts as -1.
pub fn place(method: MethodRef, bci: Option<u16>) -> String {
    let mut place = String::new();
    write_place(&mut place, method, bci);
    place
}

pub fn write_place(out: &mut String, method: MethodRef, bci: Option<u16>) {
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
            _ = write!(
                place,
                "{method}@{}",
                bci.map_or(-1, |bci| method.body().code().original_bci(bci.into()) as i32)
            );
            if let Some(line) = method.line(bci.unwrap_or(0).into()) {
                _ = write!(place, " (line {line})");
            }
            place
        });
        out.push_str(place);
    })
}

/// Appends the `;*` comment and a line for each level of `chain`, which starts with the innermost.
pub fn write_comments(
    out: &mut String,
    chain: impl Iterator<Item = (MethodRef, Option<u16>)>,
    reexecutes: bool,
    returns_reference: bool,
) {
    let bit = |is_set: bool| if is_set { "1" } else { "0" };
    for (level, (method, bci)) in chain.enumerate() {
        match (level, bci) {
            (0, None) => out.push_str("*synchronization entry\n"),
            (0, Some(bci)) => {
                out.push('*');
                write_instruction(out, method, bci);
                out.extend([" {reexecute=", bit(reexecutes), " rethrow=0 return_oop=", bit(returns_reference), "}\n"]);
            }
            _ => {}
        }
        out.push_str(" - ");
        write_place(out, method, bci);
        out.push('\n');
    }
}
