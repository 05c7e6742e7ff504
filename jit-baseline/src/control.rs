//! Branches, switches, loop headers and returns.

use derny_classfile::{Condition, Kind, Switch, access};
use derny_vm::code::asm;
use derny_vm::code::convention::{RAX, RSP, Register};
use derny_vm::code::entries::Entry;
use derny_vm::code::frames::layout;
use derny_vm::code::masm::{Label, Operand};
use derny_vm::code::notes::{DataKind, Note};
use derny_vm::model::classes::Trait;
use dynasmrt::{DynasmApi, DynasmLabelApi};

use crate::{Compiler, Detour};

impl Compiler<'_> {
    pub fn emit_loop_header(&mut self) {
        self.with_slow_path(Entry::Poll, &[], None, |masm, slow| masm.poll(RSP, slow));
        if let Some(counter) = self.profile.map(|profile| profile.loops().address() as i32) {
            self.masm.note(|| Note::Counter("loops"));
            self.with_slow_path(
                Entry::HotLoop,
                &[],
                None,
                |masm, slow| asm!(masm; sub DWORD [counter], BYTE 1; js =>slow),
            );
        }
    }

    /// Where to jump to reach `target`, counting on the way in the instruction's profile word at `index`.
    fn counted_label(&mut self, target: usize, index: usize) -> Label {
        let target = self.label_of_edge(target, self.label_at(target));
        match self.profile {
            Some(profile) => self.detour(Detour::Count { cell: profile.address(self.bci) + 4 * index as u32, target }),
            None => target,
        }
    }

    pub fn branch(&mut self, kind: Kind, condition: Condition, target: usize) {
        let right = self.pop();
        let left = self.pop_to_register();
        let right = right.immediate().ok_or_else(|| self.in_register(right));
        self.flush();
        match (right, kind == Kind::Reference) {
            (Ok(_), true) => asm!(self.masm; test Rq(left), Rq(left)),
            (Ok(value), false) => asm!(self.masm; cmp Rd(left), value),
            (Err(right), true) => self.masm.compare_references(left, right),
            (Err(right), false) => asm!(self.masm; cmp Rd(left), Rd(right)),
        }
        let taken = self.counted_label(target, 0);
        self.masm.jump_if(condition, taken);
        if let Some(profile) = self.profile {
            self.count(profile.address(self.bci) + 4, "not taken");
        }
        self.count_edge(self.code.at(self.bci).1);
    }

    pub fn switch(&mut self, switch: Switch) {
        let key = self.pop_to_register();
        self.flush();
        let default = self.counted_label(switch.default(), switch.len());
        let cases: Vec<(i32, Label)> = switch
            .cases()
            .enumerate()
            .map(|(index, (value, target))| (value, self.counted_label(target, index)))
            .collect();
        if !switch.is_table() || cases.len() < 4 {
            return self.search(key, &cases, default);
        }
        let table = self.masm.label();
        asm!(self.masm; sub Rd(key), cases[0].0; cmp Rd(key), cases.len() as i32; jae =>default; mov r11d, [Rq(key) * 4 + i32::MAX]);
        self.masm.last_word_is_address_of(table);
        asm!(self.masm; jmp r11; .align 4; =>table);
        self.masm.note(|| Note::Data(DataKind::JumpTable, 4 * cases.len() as u32));
        for &(_, target) in &cases {
            self.masm.push_u32(0);
            self.masm.last_word_is_address_of(target);
        }
    }

    fn search(&mut self, key: Register, cases: &[(i32, Label)], default: Label) {
        if cases.len() <= 3 {
            cases.iter().for_each(|&(value, target)| asm!(self.masm; cmp Rd(key), value; je =>target));
            return asm!(self.masm; jmp =>default);
        }
        let ((lower, upper), in_upper) = (cases.split_at(cases.len() / 2), self.masm.label());
        asm!(self.masm; cmp Rd(key), upper[0].0; jge =>in_upper);
        self.search(key, lower, default);
        self.masm.bind(in_upper);
        self.search(key, upper, default);
    }

    pub fn return_value(&mut self, kind: Kind) {
        if self.method.is_object_constructor() {
            self.flush();
            asm!(self.masm; mov rax, [rbp + layout::slot_offset(0)]);
            self.with_slow_path(Entry::RegisterFinalizer, &[Operand::Register(RAX)], None, |masm, slow| {
                masm.jump_if_has(RAX, Trait::Finalizer, slow)
            });
        }
        if self.method.body().uses_locks {
            self.flush();
            let unbalanced = self.throwing(Entry::UnbalancedReturn, &[]);
            self.masm.leave_frame_monitors(self.method.is(access::SYNCHRONIZED), unbalanced);
        }
        if kind != Kind::Void {
            let result = self.pop();
            if kind.is_floating() { self.move_to_float(result, 0) } else { self.move_to(result, RAX) }
        }
        let declared = self.method.result_kind();
        if declared != declared.on_stack() {
            self.masm.convert(Kind::Int, RAX, declared, RAX);
        }
        asm!(self.masm; leave; ret);
    }
}
