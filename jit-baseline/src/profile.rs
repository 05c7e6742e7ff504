//! The code that fills a method's profile with counts and classes, for the optimizing compiler.

use derny_vm::code::asm;
use derny_vm::code::masm::Label;
use derny_vm::code::notes::Note;
use derny_vm::runtime::tiering::profile::SAW_NULL;
use dynasmrt::{DynasmApi, DynasmLabelApi};

use crate::{Compiler, Detour};

impl Compiler<'_> {
    pub fn count(&mut self, cell: u32, name: &'static str) {
        self.masm.note(|| Note::Counter(name));
        asm!(self.masm; inc DWORD [cell as i32]);
    }

    /// Counts the class in `class` in this instruction's type profile. It changes `r10`.
    pub fn count_class(&mut self, class: u8) {
        let Some(cell) = self.profile.map(|profile| profile.address(self.bci)) else { return };
        let back = self.masm.label();
        let other = self.detour(Detour::CountClass { cell, back });
        asm!(self.masm; mov r11d, Rd(class); cmp r11d, [cell as i32]; jne =>other);
        self.count(cell + 4, "first class");
        self.masm.bind(back);
    }

    /// Jumps to `target` if `object` is null, and notes that in this instruction's type profile.
    pub fn skip_if_null(&mut self, object: u8, mut target: Label) {
        if let Some(profile) = self.profile {
            let cell = profile.address(self.bci) + SAW_NULL;
            target = self.detour(Detour::SawNull { cell, back: target });
        }
        asm!(self.masm; test Rq(object), Rq(object); jz =>target);
    }
}
