//! Instructions that name a constant-pool entry.
//!
//! One that can be linked now is compiled for what it names. Any other reads its resolved entry at run time, after
//! having the runtime link it if the interpreter's copy of its opcode is still unchanged. So no code is ever patched.

use derny_classfile::{Insn, Kind};
use derny_vm::code::asm;
use derny_vm::code::convention::R10;
use derny_vm::code::entries::Entry;
use derny_vm::code::masm::Address;
use derny_vm::model::classes::link;
use derny_vm::model::classes::link::Linked;
use derny_vm::model::classes::member::offsets as method;
use derny_vm::model::classes::pool::offsets as entry;
use dynasmrt::{DynasmApi, DynasmLabelApi};

use crate::Compiler;
use crate::operands::Place;

impl Compiler<'_> {
    /// The address of a word of the class's entry at `index`.
    pub fn entry_word(&self, index: u16, offset: i32) -> i32 {
        self.method.class().entry(index).address() as i32 + offset
    }

    /// Makes sure that the instruction is linked, and the class that it needs initialized, before it runs. Gives what it
    /// names if that is known already.
    pub fn link(&mut self) -> Option<Linked> {
        let insn = self.code.at(self.bci).0;
        let Some(linked) = link::peek(self.method, self.bci) else {
            self.link_at_run_time(insn);
            return None;
        };
        self.note_linked(linked);
        if let Some(class) = linked.initializes(&insn).filter(|class| !class.is_initialized()) {
            self.flush();
            self.with_slow_path(Entry::Link, &[], None, |masm, slow| {
                asm!(masm; mov r10d, class.address() as i32);
                masm.check_initialized(R10, slow);
            });
        }
        Some(linked)
    }

    pub fn link_at_run_time(&mut self, insn: Insn) {
        self.flush();
        let (opcode, unlinked) =
            (self.method.body().opcode_address(self.bci) as i32, self.code.bytecode[self.bci] as i8);
        // The word that leads to the class which has to be initialized, and whether it does so through a method.
        let needed = match insn {
            Insn::New(index) => Some((self.entry_word(index, entry::VALUE), false)),
            Insn::GetStatic(index) | Insn::PutStatic(index) => Some((self.entry_word(index, entry::EXTRA), false)),
            Insn::Invoke(derny_classfile::InvokeKind::Static, index) => {
                Some((self.entry_word(index, entry::VALUE), true))
            }
            _ => None,
        };
        self.with_slow_path(Entry::Link, &[], None, |masm, slow| {
            asm!(masm; cmp BYTE [opcode], unlinked; je =>slow);
            if let Some((word, is_method)) = needed {
                asm!(masm; mov r10d, [word]);
                if is_method {
                    asm!(masm; mov r10d, [r10 + method::CLASS]);
                }
                masm.check_initialized(R10, slow);
            }
        });
    }

    pub fn load_constant(&mut self, index: u16) {
        let kind = self.method.pool().constant_kind(index);
        let address = match self.link() {
            Some(Linked::Number(bits)) if kind.slots() == 2 => return self.push(kind, Place::Constant(bits as i64)),
            Some(Linked::Number(bits)) => return self.push(kind, Place::Constant((bits as i32).into())),
            Some(Linked::Object(root)) => Address::Absolute(root.address()),
            _ if kind == Kind::Reference => {
                let root = self.entry_word(index, entry::ROOT);
                asm!(self.masm; mov r10d, [root]);
                Address::Based(R10, 0)
            }
            _ => Address::Absolute(self.entry_word(index, entry::VALUE) as u32),
        };
        let result = self.temporary();
        self.masm.load(kind, result, address);
        self.push(kind, Place::General(result));
    }
}
