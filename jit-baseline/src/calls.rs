//! Calls.

use derny_classfile::{InvokeKind, Kind, descriptor};
use derny_vm::code::baseline::{InlineCache, SiteKind};
use derny_vm::code::convention::{Location, R11, RAX, locations};
use derny_vm::code::masm::Address;
use derny_vm::code::{asm, stubs};
use derny_vm::model::classes::link::{Call, Linked};
use derny_vm::model::classes::member::offsets as method;
use derny_vm::model::classes::pool::offsets as entry;
use derny_vm::model::classes::{Dispatch, known, pool};
use dynasmrt::{DynasmApi, DynasmLabelApi};
use smallvec::SmallVec;

use crate::Compiler;
use crate::operands::Place;

impl Compiler<'_> {
    /// Pushes the appendix as a last argument. An unlinked call that might have one gets null if it has none, which a
    /// callee that takes one argument less never sees.
    fn push_appendix(&mut self, call: Option<Call>, site: i32) {
        let register = self.temporary();
        match call.and_then(|call| call.appendix) {
            Some(root) => self.masm.load(Kind::Reference, register, Address::Absolute(root.address())),
            None => {
                asm!(self.masm; mov Rd(register), [site + entry::ROOT]; test Rd(register), Rd(register); jz BYTE >none);
                self.masm.load(Kind::Reference, register, Address::Based(register, 0));
                asm!(self.masm; none:);
            }
        }
        self.push(Kind::Reference, Place::General(register));
    }

    /// Moves the arguments, which start at `first`, to their places. Gives the number of words pushed.
    fn pass_arguments(&mut self, first: usize, kinds: &[Kind]) -> i32 {
        self.flush_below(first);
        let mut depth = first;
        let places = locations(kinds.iter().copied()).map(|(kind, location)| {
            depth += kind.slots();
            (depth - 1, location)
        });
        let places: SmallVec<[(usize, Location); 8]> = places.collect();
        let mut words = 0;
        for &(depth, _) in places.iter().rev().filter(|(_, location)| matches!(location, Location::Stack(_))) {
            self.move_to(self.stack[depth], R11);
            asm!(self.masm; push r11);
            self.stack[depth].place = Place::Padding;
            words += 1;
        }
        for (depth, location) in places {
            match location {
                Location::Integer(register) => self.fix_in(depth, Place::General(register)),
                Location::Float(register) => self.fix_in(depth, Place::Float(register)),
                Location::Stack(_) => {}
            }
        }
        self.stack.truncate(first);
        words
    }

    fn emit_call(&mut self, kind: InvokeKind, call: Option<Call>, site: i32) {
        let may_dispatch = matches!(kind, InvokeKind::Virtual | InvokeKind::Interface);
        if kind.has_receiver() {
            self.next_may_fault();
            asm!(self.masm; mov eax, [rsi]);
        }
        if may_dispatch && call.is_none_or(|call| call.target.dispatch != Dispatch::Direct) {
            self.count_class(RAX);
        }
        match call.map(|call| call.target) {
            Some(target) if target.dispatch == Dispatch::Direct => {
                asm!(self.masm; mov ebx, target.method.address() as i32; call QWORD [rbx + method::ENTRY]);
            }
            Some(target) => {
                asm!(self.masm; mov r10d, i32::MAX);
                self.inline_caches.push((target, self.masm.position() - 4));
                asm!(self.masm
                    ; mov eax, [r10 + InlineCache::CLASS]
                    ; mov ebx, [r10 + InlineCache::METHOD]
                    ; call QWORD [rbx + method::CHECKED_ENTRY]
                );
            }
            None if may_dispatch => {
                asm!(self.masm; mov ebx, [site + entry::VALUE]; mov r10d, [site + entry::DISPATCH]);
                self.masm.call_to(stubs().dispatch);
            }
            None => {
                let word = site + if kind == InvokeKind::Special { entry::EXTRA } else { entry::VALUE };
                asm!(self.masm; mov ebx, [word]; call QWORD [rbx + method::ENTRY]);
            }
        }
        self.note_call(kind, call);
        self.add_site(self.masm.position(), SiteKind::Call);
    }

    pub fn invoke(&mut self, kind: InvokeKind, index: u16) {
        let (method, call) = (self.method, if let Some(Linked::Call(call)) = self.link() { Some(call) } else { None });
        let member = method.pool().member(index);
        let site = match kind {
            InvokeKind::Dynamic => pool::call_site_entry(self.method, self.bci).address() as i32,
            _ => self.entry_word(index, 0),
        };
        let receiver = kind.has_receiver().then_some(Kind::Reference);
        let mut kinds: SmallVec<[Kind; 8]> =
            receiver.into_iter().chain(descriptor::parameters(member.descriptor).map(Kind::of)).collect();
        let first = self.stack.len() - kinds.iter().map(|kind| kind.slots()).sum::<usize>();
        let may_have_appendix = || {
            kind == InvokeKind::Dynamic
                || [known::METHOD_HANDLE.name, known::VAR_HANDLE.name].contains(&method.pool().class_name(member.class))
        };
        if call.map_or_else(may_have_appendix, |call| call.appendix.is_some()) {
            self.push_appendix(call, site);
            kinds.push(Kind::Reference);
        }
        let words = self.pass_arguments(first, &kinds);
        self.emit_call(kind, call, site);
        if words > 0 {
            asm!(self.masm; add rsp, 8 * words);
        }
        match Kind::of(descriptor::result(member.descriptor)) {
            Kind::Void => {}
            result if result.is_floating() => self.push(result, Place::Float(0)),
            result => self.push(result, Place::General(RAX)),
        }
    }
}
