//! What this compiler tells listings about its code. Nothing here emits an instruction.

use derny_classfile::InvokeKind;
use derny_vm::code::notes::{Block, CallKind, Constant, Note};
use derny_vm::model::classes::Dispatch;
use derny_vm::model::classes::link::{Call, Linked};

use crate::Compiler;

impl Compiler<'_> {
    /// The code that follows stands for the bytecode at `bci`, or for the method's entry.
    pub fn note_bytecode(&mut self, bci: Option<usize>) {
        let offset = self.masm.position();
        self.masm.notes.add_bytecode(offset, self.method, bci.map(|bci| bci as u16));
    }

    /// Each block's header, for when its code starts. There are none if no notes are kept.
    pub fn block_notes(&self) -> Vec<Block> {
        if !self.masm.notes.are_kept() {
            return Vec::new();
        }
        let number = |index: usize| index as u32 + 1;
        let headers = self.blocks.iter().enumerate().map(|(index, block)| Block {
            number: number(index),
            successors: block.successors.iter().copied().map(number).collect(),
            predecessors: Vec::new(),
            frequency: None,
        });
        let mut headers: Vec<Block> = headers.collect();
        for (index, block) in self.blocks.iter().enumerate() {
            block.successors.iter().for_each(|&successor| headers[successor].predecessors.push(number(index)));
        }
        headers
    }

    /// Names the addresses that the code for a linked instruction may hold.
    pub fn note_linked(&mut self, linked: Linked) {
        let notes = &mut self.masm.notes;
        match linked {
            Linked::Class(class) => notes.name_constant(class.address() as usize, || Constant::Class(class)),
            Linked::Call(Call { target, .. }) => {
                notes.name_constant(target.method.address() as usize, || Constant::Method(target.method));
            }
            Linked::Field(field) if field.is_static() => {
                notes.name_constant(field.address() as usize, || Constant::External(format!("{field:?}")));
            }
            Linked::Object(root) => {
                notes.name_constant(root.address() as usize, || Constant::External("resolved constant".into()));
            }
            Linked::Field(_) | Linked::Number(_) => {}
        }
    }

    /// The instruction that was just emitted is the call.
    pub fn note_call(&mut self, kind: InvokeKind, call: Option<Call>) {
        let may_dispatch = matches!(kind, InvokeKind::Virtual | InvokeKind::Interface);
        let kind = match call.map_or(may_dispatch, |call| call.target.dispatch != Dispatch::Direct) {
            true => CallKind::Virtual,
            false if kind.has_receiver() => CallKind::Direct,
            false => CallKind::Static,
        };
        let last_byte = self.masm.position() - 1;
        self.masm.notes.add(last_byte, || Note::Call(kind, call.map(|call| call.target.method)));
    }
}
