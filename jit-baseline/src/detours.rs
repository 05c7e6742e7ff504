//! Slow paths, throws and counts on edges. An instruction asks for them, and they are emitted after the last block.

use derny_vm::code::entries::Entry;
use derny_vm::code::masm::{Label, Masm, Operand};
use derny_vm::code::notes::Note;
use derny_vm::code::{asm, stubs};
use dynasmrt::{DynasmApi, DynasmLabelApi};
use smallvec::SmallVec;

use crate::Compiler;
use crate::operands::Item;

/// Code that lies after the method's blocks, out of their way.
pub enum Detour {
    /// Calls the runtime, and if that returns goes `back`, with the result in the register that is given.
    Runtime { entry: Entry, arguments: SmallVec<[Operand; 2]>, back: Option<Label>, result: Option<u8> },
    /// Counts in the profile word at `cell` on the way to `target`.
    Count { cell: u32, target: Label },
    /// Counts the branch to `bci` for a tool, on the way to `target`.
    Edge { bci: usize, target: Label },
    /// Counts the class in `r11d` in the type profile at `cell`.
    CountClass { cell: u32, back: Label },
    /// Reads an element of a flat array into the array's register, with these operands below.
    FlatElement { below: Vec<Item>, array: u8, index: u8, back: Label },
    /// Notes in the word at `cell` that null was seen.
    SawNull { cell: u32, back: Label },
}

impl Compiler<'_> {
    pub fn detour(&mut self, detour: Detour) -> Label {
        let label = self.masm.label();
        self.detours.push((label, self.bci, detour));
        label
    }

    pub fn throwing(&mut self, entry: Entry, arguments: &[Operand]) -> Label {
        self.detour(Detour::Runtime { entry, arguments: arguments.into(), back: None, result: None })
    }

    /// Emits a `fast` path that leaves what it cannot do to a runtime entry.
    pub fn with_slow_path(
        &mut self,
        entry: Entry,
        arguments: &[Operand],
        result: Option<u8>,
        fast: impl FnOnce(&mut Masm, Label),
    ) {
        let back = self.masm.label();
        let slow = self.detour(Detour::Runtime { entry, arguments: arguments.into(), back: Some(back), result });
        fast(&mut self.masm, slow);
        self.masm.bind(back);
    }

    pub fn emit_detours(&mut self) {
        for (label, bci, detour) in std::mem::take(&mut self.detours) {
            self.bci = bci;
            self.masm.bind(label);
            self.note_bytecode(Some(bci));
            let next = match detour {
                Detour::Runtime { entry, arguments, back, result } => {
                    self.call_runtime(entry, &arguments);
                    result.into_iter().for_each(|result| asm!(self.masm; mov Rq(result), r11));
                    back
                }
                Detour::Count { cell, target } => {
                    self.count(cell, "taken");
                    Some(target)
                }
                Detour::Edge { bci, target } => {
                    self.count_edge(bci);
                    Some(target)
                }
                Detour::CountClass { cell, back } => {
                    asm!(self.masm; mov r10d, cell as i32);
                    self.masm.call_to(stubs().profile_type);
                    Some(back)
                }
                Detour::FlatElement { below, array, index, back } => {
                    self.load_flat_element(below, array, index);
                    Some(back)
                }
                Detour::SawNull { cell, back } => {
                    self.masm.note(|| Note::Counter("null seen"));
                    asm!(self.masm; mov BYTE [cell as i32], 1);
                    Some(back)
                }
            };
            next.into_iter().for_each(|next| asm!(self.masm; jmp =>next));
        }
    }
}
