//! The code between the forms of a call. It comes before a compiled method's body, or stands alone as an adapter.
//!
//! Some of it builds a frame, which holds nothing and stands for no method. It changes `r11` to `r14`, and keeps `eax`,
//! `ebx` and `r10`, which an inline cache and a failed poll pass on.

use std::mem::offset_of;
use std::sync::atomic::Ordering::Release;

use derny_classfile::Kind;
use derny_model::classes::member::offsets as method;
use derny_model::classes::{ClassRef, MethodRef, Trait};
use derny_threads::offsets as thread;
use dynasmrt::{DynasmApi, DynasmLabelApi};

use super::convention::stack_words;
use super::{Convention, Parameter, Signature, null_free_arguments, result_locations};
use crate::cache::Content;
use crate::convention::{Location, R11, R13, R15, RAX, RBP, RSP, Register, STACK_ARGUMENTS, locations};
use crate::entries::Entry;
use crate::masm::{Address, Label, Masm, Operand};
use crate::notes::{Note, Section};
use crate::stubs::stubs;
use crate::{asm, cache};

/// The entries of a compiled method that has a [`Convention`], as offsets in its code.
#[derive(Clone, Copy, Debug, Default)]
pub struct ValueEntries {
    pub checked_by_reference: u32,
    pub by_reference: u32,
    pub checked: u32,
    pub dispatched: u32,
    pub scalarized: u32,
    /// A return address up to here belongs to a frame that holds nothing.
    pub end: u32,
}

/// The addresses of a signature's code that works for any method in `ebx`. The first three buffer, and go on by reference.
#[derive(Clone, Copy)]
pub struct Adapters {
    to_entry: usize,
    to_checked_entry: usize,
    /// For the scalarized entry of optimized code whose poll has failed.
    pub to_poll: usize,
    /// These go to the method's own entry if it takes this signature, and else buffer.
    pub dispatch: usize,
    pub dispatch_checked: usize,
}

/// A word of a list: in a register, or in memory.
#[derive(Clone, Copy, PartialEq)]
enum Word {
    Integer(Register),
    Float(Register),
    Memory(Register, i32),
}

/// Where a list's stack words start.
type Stack = (Register, i32);
const CALLERS_WORDS: Stack = (RSP, 8);

fn word(location: Location, (base, start): Stack) -> Word {
    match location {
        Location::Integer(register) => Word::Integer(register),
        Location::Float(register) => Word::Float(register),
        Location::Stack(index) => Word::Memory(base, start + 8 * i32::from(index)),
    }
}

fn scratch_word(parameter: usize) -> Word {
    Word::Memory(R15, thread::VALUE_SCRATCH + 8 * parameter as i32)
}

/// What becomes of one word of the list that comes in.
struct Move {
    from: Word,
    kind: Kind,
    to: Option<Word>,
    /// For a reference that is taken apart: the kind, offset and place of each part.
    parts: Vec<(Kind, usize, Word)>,
}

impl Move {
    fn targets(&self) -> impl Iterator<Item = Word> {
        self.to.into_iter().chain(self.parts.iter().map(|part| part.2))
    }
}

impl Masm {
    /// It changes `r11`.
    fn move_word(&mut self, kind: Kind, to: Word, from: Word) {
        match (to, from) {
            _ if to == from => {}
            (Word::Integer(to), Word::Integer(from)) => asm!(self; mov Rq(to), Rq(from)),
            (Word::Float(to), Word::Float(from)) => asm!(self; movaps Rx(to), Rx(from)),
            (Word::Float(to), Word::Integer(from)) => asm!(self; movq Rx(to), Rq(from)),
            (Word::Integer(to), Word::Float(from)) => asm!(self; movq Rq(to), Rx(from)),
            (Word::Integer(to), Word::Memory(base, offset)) if kind.on_stack() == Kind::Int => {
                asm!(self; mov Rd(to), [Rq(base) + offset])
            }
            (Word::Integer(to), Word::Memory(base, offset)) => asm!(self; mov Rq(to), [Rq(base) + offset]),
            (Word::Float(to), Word::Memory(base, offset)) => asm!(self; movq Rx(to), QWORD [Rq(base) + offset]),
            (Word::Memory(base, offset), Word::Integer(from)) => asm!(self; mov [Rq(base) + offset], Rq(from)),
            (Word::Memory(base, offset), Word::Float(from)) => asm!(self; movq QWORD [Rq(base) + offset], Rx(from)),
            (Word::Memory(..), Word::Memory(..)) => {
                self.move_word(kind, Word::Integer(R11), from);
                self.move_word(kind, to, Word::Integer(R11));
            }
        }
    }

    fn take_apart(&mut self, found: &Move) {
        let (is_null, done) = (self.label(), self.label());
        self.move_word(Kind::Reference, Word::Integer(R13), found.from);
        found.to.into_iter().for_each(|marker| self.move_word(Kind::Reference, marker, Word::Integer(R13)));
        asm!(self; test r13, r13; jz =>is_null);
        for &(kind, offset, to) in &found.parts {
            let through = if let Word::Integer(register) = to { register } else { R11 };
            self.load(kind, through, Address::Based(R13, offset as i32));
            self.move_word(kind, to, Word::Integer(through));
        }
        asm!(self; jmp =>done; =>is_null);
        found.parts.iter().for_each(|&(kind, _, to)| self.move_word(kind, to, Word::Integer(R13)));
        self.bind(done);
    }

    /// Makes all moves as if at once. Each goes with the number of its parameter.
    fn shuffle_arguments(&mut self, moves: impl Iterator<Item = Move>) {
        let mut pending = Vec::from_iter(moves.enumerate());
        while !pending.is_empty() {
            let blocker = |(index, found): &(usize, Move)| {
                pending
                    .iter()
                    .position(|(other, waiting)| other != index && found.targets().any(|to| to == waiting.from))
            };
            let Some(ready) = pending.iter().position(|found| blocker(found).is_none()) else {
                let position = blocker(&pending[0]).expect("none is ready");
                let (index, blocking) = &mut pending[position];
                self.move_word(blocking.kind, scratch_word(*index), blocking.from);
                blocking.from = scratch_word(*index);
                continue;
            };
            match pending.remove(ready).1 {
                found if !found.parts.is_empty() => self.take_apart(&found),
                Move { from, kind, to, .. } => to.into_iter().for_each(|to| self.move_word(kind, to, from)),
            }
        }
    }

    /// Turns the scalarized list into the one by reference, where it lies.
    fn buffer_arguments(&mut self, signature: &Signature) {
        let (places, allocate, buffered) = (signature.places(), self.label(), self.label());
        let is_null_free = |parameter: &Parameter| matches!(parameter, Parameter::Value { is_null_free: true, .. });
        let markers = Vec::from_iter(places.iter().filter(|place| matches!(place.0, Parameter::Value { .. })));
        if !signature.parameters.iter().any(is_null_free) {
            for (_, words) in &markers {
                match word(words[0].1, CALLERS_WORDS) {
                    Word::Memory(base, offset) => asm!(self; test BYTE [Rq(base) + offset], 1),
                    Word::Integer(register) | Word::Float(register) => asm!(self; test Rb(register), 1),
                }
                asm!(self; jnz =>allocate);
            }
            if !markers.is_empty() {
                asm!(self; jmp =>buffered);
            }
        }
        self.bind(allocate);
        if !markers.is_empty() {
            asm!(self; push rbp; mov rbp, rsp; mov r11d, signature.address() as i32; mov [r15 + thread::ARGUMENTS], r11);
            self.call_to(stubs().buffer_value_args);
            asm!(self; leave);
        }
        self.bind(buffered);
        let targets = locations(signature.parameters.iter().map(|parameter| parameter.kind_by_reference()));
        self.shuffle_arguments(places.iter().zip(targets).enumerate().map(
            |(index, ((parameter, words), (kind, to)))| {
                let from = if is_null_free(parameter) { scratch_word(index) } else { word(words[0].1, CALLERS_WORDS) };
                Move { from, kind, to: Some(word(to, CALLERS_WORDS)), parts: Vec::new() }
            },
        ));
    }

    /// Turns the list of `given` into that of `wanted`, which scalarizes the same parameters or more.
    fn scalarize_arguments(&mut self, given: &[Parameter], wanted: &Signature, [from, to]: [Stack; 2]) {
        let mut sources =
            locations(given.iter().flat_map(|parameter| parameter.kinds())).map(|place| word(place.1, from));
        let mut moves = Vec::new();
        for (&given, (wanted, words)) in given.iter().zip(wanted.places()) {
            let mut words = words.into_iter().map(|(kind, location)| (kind, word(location, to)));
            match wanted {
                Parameter::Value { class, is_null_free } if given != wanted => {
                    let marker = (!is_null_free).then(|| words.next()).flatten().map(|marker| marker.1);
                    let parts =
                        class.parts().iter().zip(words).map(|(part, (kind, to))| (kind, part.offset(), to)).collect();
                    moves.extend(sources.next().map(|from| Move { from, kind: Kind::Reference, to: marker, parts }));
                }
                _ => moves.extend(words.zip(&mut sources).map(|((kind, to), from)| Move {
                    from,
                    kind,
                    to: Some(to),
                    parts: Vec::new(),
                })),
            }
        }
        self.shuffle_arguments(moves.into_iter());
    }

    /// Replaces an odd marker in `rax` by a buffer.
    fn buffer_result(&mut self, class: ClassRef) {
        let (slow, done) = (self.label(), self.label());
        asm!(self; test al, 1; jz =>done);
        if class.has(Trait::PlainAllocation) {
            self.allocate_instance(R13, Operand::Constant(class.address()), slow);
            let places =
                result_locations(class.parts().iter().map(|part| part.kind)).expect("the result is scalarized");
            for (part, location) in class.parts().iter().zip(places) {
                self.move_word(part.kind, Word::Integer(RAX), word(location, CALLERS_WORDS));
                self.store(part.kind, Address::Based(R13, part.offset() as i32), RAX);
            }
            asm!(self; mov rax, r13; jmp =>done);
        }
        self.bind(slow);
        self.call_runtime(Entry::BufferValueResult, &[]);
        asm!(self; mov rax, r11; =>done);
    }

    /// Goes from an entry that takes `given` to the scalarized `body`. If the caller's stack words are too few, or it
    /// cannot take the result, the body is called.
    fn enter_body(&mut self, given: &[Parameter], wanted: &Signature, buffered_result: Option<ClassRef>, body: Label) {
        let given_words = stack_words(given.iter().flat_map(|parameter| parameter.kinds()));
        if buffered_result.is_none() && wanted.stack_words() <= given_words {
            self.scalarize_arguments(given, wanted, [CALLERS_WORDS; 2]);
            return asm!(self; jmp =>body);
        }
        asm!(self; push rbp; mov rbp, rsp; sub rsp, 8 * wanted.stack_words() as i32);
        self.scalarize_arguments(given, wanted, [(RBP, STACK_ARGUMENTS), (RSP, 0)]);
        asm!(self; call =>body);
        buffered_result.into_iter().for_each(|class| self.buffer_result(class));
        asm!(self; leave; ret);
    }

    /// Throws if a null-free argument, which comes by reference, is null. There is no frame yet.
    pub fn check_null_free_arguments(&mut self, method: MethodRef) {
        let places = Vec::from_iter(locations(method.argument_kinds()));
        for position in null_free_arguments(method) {
            let is_present = self.label();
            self.move_word(Kind::Reference, Word::Integer(R11), word(places[position].1, CALLERS_WORDS));
            asm!(self; test r11, r11; jnz BYTE =>is_present);
            self.set_arguments(&[method.address(), position as u32].map(Operand::Constant));
            self.jump_to(stubs().runtime(Entry::ThrowNullArgument));
            self.bind(is_present);
        }
    }

    /// Starts the entries that coincide here, and gives their offset.
    fn start_entries(&mut self, sections: &[Section], form: Option<&'static Signature>) -> u32 {
        sections.iter().for_each(|&section| self.note(|| Note::Section(section)));
        self.note(|| Note::Parameters(form));
        self.position()
    }

    fn start_checked_entry(&mut self, section: Section, miss: usize) -> u32 {
        let offset = self.position();
        self.note(|| Note::Section(section));
        self.check_receiver(miss);
        offset
    }

    /// Starts the entry that takes the scalarized list, with the others that take the same.
    fn start_scalarized_entry(&mut self, method: MethodRef, convention: &Convention) -> u32 {
        let sections = [Section::Entry, Section::VerifiedEntry, Section::VerifiedValueEntryWithReceiver];
        let shared =
            usize::from(!method.is_static())..if convention.dispatched == convention.scalarized { 3 } else { 2 };
        self.start_entries(&sections[shared], Some(convention.scalarized))
    }

    /// What comes before a baseline body, which takes references and starts where this ends.
    pub fn entries_before_baseline_body(&mut self, method: MethodRef, convention: &'static Convention) -> ValueEntries {
        let (mut entries, body) = (ValueEntries::default(), self.label());
        if !method.is_static() {
            entries.checked =
                self.start_checked_entry(Section::Entry, convention.dispatched.adapters().to_checked_entry);
        }
        entries.dispatched = self.position();
        if convention.dispatched != convention.scalarized {
            self.start_entries(&[Section::VerifiedValueEntryWithReceiver], Some(convention.dispatched));
            self.buffer_arguments(convention.dispatched);
            asm!(self; jmp =>body);
        }
        entries.scalarized = self.start_scalarized_entry(method, convention);
        self.buffer_arguments(convention.scalarized);
        asm!(self; jmp =>body);
        entries.end = self.position();
        if !method.is_static() {
            entries.checked_by_reference = self.start_checked_entry(Section::ValueEntry, stubs().inline_cache_miss);
        }
        self.bind(body);
        entries.by_reference = self.start_entries(&[Section::VerifiedValueEntry], None);
        entries
    }

    /// What comes before an optimized body, which takes the scalarized list and starts where this ends.
    pub fn entries_before_optimized_body(
        &mut self,
        method: MethodRef,
        convention: &'static Convention,
    ) -> ValueEntries {
        let (mut entries, body, wanted) = (ValueEntries::default(), self.label(), convention.scalarized);
        if !method.is_static() {
            self.start_checked_entry(Section::ValueEntry, stubs().inline_cache_miss);
        }
        entries.by_reference = self.start_entries(&[Section::VerifiedValueEntry], None);
        self.check_null_free_arguments(method);
        let by_reference =
            Vec::from_iter(wanted.parameters.iter().map(|parameter| Parameter::Plain(parameter.kind_by_reference())));
        self.enter_body(&by_reference, wanted, wanted.result, body);
        if !method.is_static() {
            entries.checked =
                self.start_checked_entry(Section::Entry, convention.dispatched.adapters().to_checked_entry);
        }
        entries.dispatched = self.position();
        if convention.dispatched != wanted {
            self.start_entries(&[Section::VerifiedValueEntryWithReceiver], Some(convention.dispatched));
            self.enter_body(&convention.dispatched.parameters, wanted, None, body);
        }
        self.bind(body);
        entries.scalarized = self.start_scalarized_entry(method, convention);
        ValueEntries { end: entries.scalarized, ..entries }
    }
}

impl Signature {
    pub fn adapters(&self) -> &Adapters {
        self.adapters.get_or_init(|| {
            let mut m = Masm::default();
            m.note(|| Note::Adapter(format!("buffering for {self:?}")));
            let mut emit = |own_entry: Option<usize>, finish: &dyn Fn(&mut Masm)| {
                let (dispatch, other) = (m.position() as usize, m.label());
                if let Some(entry) = own_entry {
                    asm!(m
                        ; mov r11d, [rbx + method::CONVENTION]
                        ; test r11d, r11d
                        ; jz BYTE =>other
                        ; cmp DWORD [r11 + offset_of!(Convention, dispatched) as i32], self.address() as i32
                        ; jne BYTE =>other
                        ; mov r11d, [r11 + entry as i32]
                        ; jmp r11
                    );
                }
                m.bind(other);
                let buffering = m.position() as usize;
                m.buffer_arguments(self);
                finish(&mut m);
                [dispatch, buffering]
            };
            let plain = emit(Some(offset_of!(Convention, entries.dispatched)), &Masm::jump_to_method);
            let checked = emit(
                Some(offset_of!(Convention, entries.checked)),
                &|m| asm!(m; jmp QWORD [rbx + method::CHECKED_ENTRY]),
            );
            let poll = emit(None, &|m| m.jump_to(stubs().runtime(Entry::EntryPoll)));
            let start = cache::install_essential(&m.finish(), Content::Stub(ADAPTERS.into()));
            let [[dispatch, to_entry], [dispatch_checked, to_checked_entry], [_, to_poll]] =
                [plain, checked, poll].map(|offsets| offsets.map(|offset| start + offset));
            Adapters { to_entry, to_checked_entry, to_poll, dispatch, dispatch_checked }
        })
    }
}

/// The name of the stubs in which a frame that holds nothing can be.
pub(crate) const ADAPTERS: &str = "value adapters";

impl Convention {
    /// Sends scalarized calls to the code that starts at this address, or else through the adapters.
    pub fn lead_to(&self, code: Option<(usize, ValueEntries)>) {
        let (scalarized, dispatched) = (self.scalarized.adapters(), self.dispatched.adapters());
        let addresses = match code {
            Some((start, own)) => [own.scalarized, own.dispatched, own.checked].map(|offset| start + offset as usize),
            None => [scalarized.to_entry, dispatched.to_entry, dispatched.to_checked_entry],
        };
        for (entry, address) in
            [&self.entries.scalarized, &self.entries.dispatched, &self.entries.checked].into_iter().zip(addresses)
        {
            entry.store(address as u32, Release);
        }
    }
}

/// Code that checks the method's null-free arguments, and goes on at `entry`.
pub fn null_checking_entry(method: MethodRef, entry: usize) -> usize {
    crate::stub("null-free arguments", |m| {
        m.check_null_free_arguments(method);
        m.jump_to(entry);
    })
}
