//! Probes, around the code of the instruction that they belong to.
//!
//! They work on copies of the operands, in `r10` and `r12`, so that only a call of Java code has to flush the frame.

use derny_classfile::{Insn, InvokeKind, Kind};
use derny_vm::code::baseline::SiteKind;
use derny_vm::code::convention::{INTEGER_ARGUMENTS, R10, R11, R12, RAX, RBX};
use derny_vm::code::entries::Entry;
use derny_vm::code::frames::layout;
use derny_vm::code::masm::{Label, Operand};
use derny_vm::code::notes::Note;
use derny_vm::code::{asm, fast_paths, stubs};
use derny_vm::model::classes::class::offsets as class;
use derny_vm::model::classes::member::offsets as method;
use derny_vm::model::object::layout::LENGTH_OFFSET;
use derny_vm::probes;
use derny_vm::probes::{Action, EmitProbes, Payload, ProbeRef, Probes, Subject};
use derny_vm::threads::{offsets as thread, offsets};
use dynasmrt::{DynasmApi, DynasmLabelApi};

use crate::operands::{Item, Place};
use crate::{Compiler, Detour};

fn calls_java(probe: &ProbeRef) -> bool {
    matches!(probe.action, Action::Snippet(_)) || probe.needs_runtime()
}

impl Compiler<'_> {
    pub fn emit_entry_probes(&mut self) {
        self.plan.into_iter().for_each(|plan| self.fire_all(plan.entry()));
    }

    pub fn emit_with_probes(&mut self, insn: Insn) {
        let Some(plan) = self.plan else { return self.emit_instruction(insn) };
        self.fire_all(plan.arrival(self.bci));
        let Some(probes) = plan.at(self.bci) else { return self.emit_unlinked(insn) };
        self.fire_before(insn, &probes);
        let outliving = probes.after.iter().find(|probe| probe.outlives_subject());
        if let Some(probe) = outliving {
            self.load_subject(probe.subject);
            self.store_subject(probe.subject, thread::REMEMBERED);
        }
        self.emit_instruction(insn);
        self.at_next_instruction(|compiler| compiler.fire_all(&probes.after));
        if outliving.is_some() {
            asm!(self.masm; mov QWORD [r15 + thread::REMEMBERED], 0);
        }
    }

    /// Where to jump to reach `target` at `bci`, counting the edge on the way.
    pub fn label_of_edge(&mut self, bci: usize, target: Label) -> Label {
        match self.edge_counters(bci).next() {
            Some(_) => self.detour(Detour::Edge { bci, target }),
            None => target,
        }
    }

    pub fn count_edge(&mut self, bci: usize) {
        self.edge_counters(bci).for_each(|counter| self.masm.add_to_counter(counter));
    }

    fn edge_counters(&self, bci: usize) -> impl Iterator<Item = probes::counters::Counter> + use<> {
        let probes = self.plan.and_then(|plan| plan.at(self.bci));
        Vec::from_iter(probes.iter().flat_map(|probes| probes.edges_to(bci))).into_iter()
    }

    fn at_next_instruction(&mut self, emit: impl FnOnce(&mut Self)) {
        let bci = self.bci;
        self.bci = self.code.at(bci).1;
        emit(self);
        self.bci = bci;
    }

    /// The runtime finds out what the probes are, unless the interpreter knows by then that there are none.
    fn emit_unlinked(&mut self, insn: Insn) {
        let is_clear = self.method.body().opcode_address(self.bci) as usize + probes::clear_byte_distance();
        let ask_runtime = |compiler: &mut Self, entry: Entry| {
            compiler.flush();
            let (skip, top) = (compiler.masm.label(), compiler.own_slot(compiler.stack.len()) - 1);
            compiler.masm.note(|| Note::Probe(Some("not linked yet".into())));
            compiler.masm.skip_if_silent(skip);
            asm!(compiler.masm
                ; mov r10, QWORD is_clear as i64
                ; mov r10b, [r10]
                ; cmp r10b, [r15 + offsets::LEAST_CLEAR]
                ; jae =>skip
                ; lea r10, [rbp + layout::slot_offset(top)]
            );
            compiler.call_runtime(entry, &[Operand::Register(R10)]);
            compiler.masm.bind(skip);
            compiler.masm.note(|| Note::Probe(None));
        };
        ask_runtime(self, Entry::ProbesBefore);
        self.emit_instruction(insn);
        if matches!(insn, Insn::GetField(_) | Insn::GetStatic(_) | Insn::New(_) | Insn::Invoke(InvokeKind::Special, _))
        {
            self.at_next_instruction(|compiler| ask_runtime(compiler, Entry::ProbesAfter));
        }
    }

    fn operand(&self, depth: u8) -> Item {
        self.stack[self.stack.len() - 1 - usize::from(depth)]
    }

    /// The instruction's own code throws afterwards, if one of its checks fails.
    fn fire_before(&mut self, insn: Insn, probes: &Probes) {
        if probes.all().all(|probe| probe.is_idle()) {
            return;
        }
        if probes.initializes.is_some() {
            self.link();
        }
        let (skip, checks_class) = (self.masm.label(), insn == Insn::ArrayStore(Kind::Reference));
        if checks_class || probes.before.iter().any(calls_java) {
            self.flush();
        }
        if let Some(subject) = probes.checked_subject().filter(|_| !probes.before.is_empty()) {
            self.load_subject(subject);
            asm!(self.masm; test r10, r10; jz =>skip);
            if let Subject::Element(_) = subject {
                asm!(self.masm; cmp r12d, [r10 + LENGTH_OFFSET as i32]; jae =>skip);
            }
            if checks_class {
                let storable = self.masm.label();
                self.move_to(self.top(), RAX);
                asm!(self.masm; test rax, rax; jz =>storable; mov eax, [rax]; mov ebx, [r10]; mov ebx, [rbx + class::COMPONENT]);
                self.masm.check_subtype(RAX, RBX, skip);
                self.masm.bind(storable);
            }
        }
        self.fire_all(&probes.before);
        self.masm.bind(skip);
    }

    /// Leaves the object in `r10`, and an element's index in `r12`.
    fn load_subject(&mut self, subject: Subject) {
        match subject {
            Subject::None => {}
            Subject::Operand(depth) => self.move_to(self.operand(depth), R10),
            Subject::Element(depth) => {
                self.move_to(self.operand(depth), R10);
                self.move_to(self.operand(depth - 1), R12);
            }
            Subject::Mirror(class) => asm!(self.masm; mov r10d, class.mirror_address() as i32),
            Subject::Local(slot) => asm!(self.masm; mov r10, [rbp + layout::slot_offset(slot.into())]),
            Subject::LastLock => fast_paths::load_last_lock(&mut self.masm, R10),
        }
    }

    /// From those registers to two words of the thread's.
    fn store_subject(&mut self, subject: Subject, place: i32) {
        if subject != Subject::None {
            asm!(self.masm; mov [r15 + place], r10);
        }
        if let Subject::Element(_) = subject {
            asm!(self.masm; mov [r15 + place + 8], r12);
        }
    }

    fn fire_all(&mut self, probes: &[ProbeRef]) {
        if probes.iter().any(calls_java) {
            self.flush();
        }
        for &probe in probes.iter().filter(|probe| !probe.is_idle()) {
            let skip = self.masm.label();
            self.masm.note(|| Note::Probe(Some(format!("{probe:?}"))));
            match probe.action {
                Action::Count(_) => {}
                _ if probe.outlives_subject() => {
                    asm!(self.masm; mov r10, [r15 + thread::REMEMBERED]; mov r12, [r15 + thread::REMEMBERED + 8])
                }
                _ => self.load_subject(probe.subject),
            }
            self.masm.test_filter(probe.filter, probe.mask(), (probe.subject != Subject::None).then_some(R10), skip);
            match probe.action {
                Action::Count(counter) => self.masm.add_to_counter(counter),
                Action::Snippet(snippet) if !probe.needs_runtime() => self.call_snippet(probe, snippet.address(), skip),
                _ => self.call_tool(probe),
            }
            self.masm.bind(skip);
            self.masm.note(|| Note::Probe(None));
        }
    }

    fn call_tool(&mut self, probe: ProbeRef) {
        self.store_subject(probe.subject, thread::ARGUMENTS);
        if probe.takes_value() {
            self.move_to(self.top(), R11);
            asm!(self.masm; mov [r15 + thread::ARGUMENTS + 16], r11);
        }
        if probe.needs_runtime() {
            asm!(self.masm; mov QWORD [r15 + thread::ARGUMENTS + 24], probe.address() as i32);
            self.masm.call_to(stubs().runtime(Entry::Probe));
            return self.add_site(self.masm.position(), SiteKind::Runtime);
        }
        let holds_floats = self.stack.iter().any(|item| matches!(item.place, Place::Float(_)));
        self.masm.call_probe(probe, holds_floats);
    }

    fn call_snippet(&mut self, probe: ProbeRef, snippet: u32, skip: Label) {
        self.masm.skip_if_silent(skip);
        let mut registers = INTEGER_ARGUMENTS.into_iter();
        let mut next = || registers.next().expect("a snippet has at most five arguments");
        if probe.subject != Subject::None {
            let object = next();
            asm!(self.masm; mov Rq(object), r10);
        }
        if let Subject::Element(_) = probe.subject {
            let index = next();
            asm!(self.masm; mov Rd(index), r12d);
        }
        let site = next();
        asm!(self.masm; mov Rd(site), probe.site.id as i32);
        if probe.takes_value() {
            let (bits, reference, value) = (next(), next(), self.top());
            let (used, unused) = if value.kind == Kind::Reference { (reference, bits) } else { (bits, reference) };
            self.move_to(value, used);
            asm!(self.masm; xor Rd(unused), Rd(unused));
            if matches!(value.kind, Kind::Int | Kind::Float) {
                asm!(self.masm; movsxd Rq(bits), Rd(bits));
            }
        }
        if probe.payload == Payload::Outcome {
            // A return has no exception, and may have no result.
            for _ in 0..if probe.takes_value() { 1 } else { 3 } {
                let unused = next();
                asm!(self.masm; xor Rd(unused), Rd(unused));
            }
        }
        self.masm.set_in_snippet(true);
        asm!(self.masm; mov ebx, snippet as i32; call QWORD [rbx + method::ENTRY]);
        self.add_site(self.masm.position(), SiteKind::Snippet);
        self.masm.set_in_snippet(false);
    }
}
