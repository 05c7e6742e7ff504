//! Flat fields and elements, which the runtime reads and writes for this code.

use derny_classfile::Kind;
use derny_vm::code::asm;
use derny_vm::code::convention::{R10, Register};
use derny_vm::code::entries::Entry;
use derny_vm::code::frames::layout;
use derny_vm::code::masm::{Label, Operand};
use derny_vm::model::classes::FieldRef;
use derny_vm::runtime::interpreter::quick;
use dynasmrt::{DynasmApi, DynasmLabelApi};

use crate::operands::{Item, Place};
use crate::{Compiler, Detour};

impl Compiler<'_> {
    /// If the instance field is or may turn out to be special, flushes the frame and gives the top operand's slot.
    pub fn prepare_special_field(&mut self, field: Option<FieldRef>, kind: Kind, is_write: bool) -> Option<usize> {
        let is_special = |field: FieldRef| if is_write { field.has_special_writes() } else { field.flat.is_some() };
        field.map_or(kind == Kind::Reference, is_special).then(|| {
            self.flush();
            self.own_slot(self.stack.len() - 1)
        })
    }

    /// Leaves the access to the runtime if the field is special. Gives the label to bind after the ordinary access.
    pub fn divert_special_field(&mut self, field: Option<FieldRef>, top: usize, result: Option<Register>) -> Label {
        let (back, arguments) = (self.masm.label(), [Operand::Register(R10)][..].into());
        let special = self.detour(Detour::Runtime { entry: Entry::SpecialField, arguments, back: Some(back), result });
        asm!(self.masm; lea r10, [rbp + layout::slot_offset(top)]);
        if field.is_some() {
            asm!(self.masm; jmp =>special);
        } else {
            let opcode = self.method.body().opcode_address(self.bci) as i32;
            asm!(self.masm; cmp BYTE [opcode], quick::GET_FIELD_SPECIAL as i8; jae =>special);
        }
        back
    }

    /// Making a buffer may collect, so the operands go through their slots, on this path alone.
    pub fn load_flat_element(&mut self, below: Vec<Item>, array: Register, index: Register) {
        self.stack.clone_from(&below);
        self.push(Kind::Reference, Place::General(array));
        self.flush();
        self.call_runtime(Entry::LoadFlatElement, &[Operand::Register(array), Operand::Register(index)]);
        asm!(self.masm; mov Rq(array), r11);
        for (depth, item) in below.into_iter().enumerate() {
            if let (Kind::Reference, Place::General(register)) = (item.kind, item.place) {
                self.move_to(self.stack[depth], register);
            }
        }
    }
}
