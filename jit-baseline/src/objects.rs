//! Fields, arrays, allocation, type tests and monitors.

use derny_classfile::{Insn, Kind, access};
use derny_vm::code::asm;
use derny_vm::code::baseline::SiteKind;
use derny_vm::code::convention::{R10, Register};
use derny_vm::code::entries::Entry;
use derny_vm::code::frames::layout;
use derny_vm::code::masm::{Address, Operand};
use derny_vm::model::classes::class::offsets as class;
use derny_vm::model::classes::link::Linked;
use derny_vm::model::classes::pool::offsets as entry;
use derny_vm::model::classes::{Class, FieldRef, Trait, link};
use derny_vm::model::object::layout::{LENGTH_OFFSET, array_base};
use derny_vm::runtime::interpreter::quick;
use dynasmrt::{DynasmApi, DynasmLabelApi};

use crate::operands::Place;
use crate::{Compiler, Detour};

impl Compiler<'_> {
    fn link_field(&mut self, index: u16) -> (Option<FieldRef>, Kind) {
        let field = if let Some(Linked::Field(field)) = self.link() { Some(field) } else { None };
        (field, Kind::of(self.method.pool().member_descriptor(index)))
    }

    /// The address of a field of `object`, or of a static. It may change `r10`.
    fn field_address(&mut self, field: Option<FieldRef>, index: u16, object: Option<Register>) -> Address {
        match (field, object) {
            (Some(field), Some(object)) => Address::Based(object, field.offset() as i32),
            (Some(field), None) => Address::Absolute(field.address()),
            (None, _) => {
                let offset = self.entry_word(index, entry::VALUE);
                asm!(self.masm; mov r10d, [offset]);
                object.into_iter().for_each(|object| asm!(self.masm; add r10, Rq(object)));
                Address::Based(R10, 0)
            }
        }
    }

    pub fn get_field(&mut self, insn: Insn, index: u16) {
        let (field, kind) = self.link_field(index);
        let has_object = matches!(insn, Insn::GetField(_));
        let top = has_object.then(|| self.prepare_special_field(field, kind, false)).flatten();
        let object = has_object.then(|| self.pop_to_register());
        let result = object.unwrap_or_else(|| self.temporary());
        let done = top.map(|top| self.divert_special_field(field, top, Some(result)));
        let address = self.field_address(field, index, object);
        if object.is_some() {
            self.next_may_fault();
        }
        self.masm.load(kind, result, address);
        done.into_iter().for_each(|done| self.masm.bind(done));
        self.push(kind, Place::General(result));
    }

    pub fn put_field(&mut self, insn: Insn, index: u16) {
        let (field, kind) = self.link_field(index);
        let has_object = matches!(insn, Insn::PutField(_));
        let top = has_object.then(|| self.prepare_special_field(field, kind, true)).flatten();
        let value = self.pop_to_register();
        let object = has_object.then(|| self.pop_to_register());
        let done = top.map(|top| self.divert_special_field(field, top, None));
        let address = self.field_address(field, index, object);
        let store = self.masm.store(kind, address, value);
        if object.is_some() {
            self.add_site(store + 1, SiteKind::NullCheck);
        }
        match field {
            Some(field) if field.is(access::VOLATILE) => self.masm.fence(),
            Some(_) => {}
            None => {
                // The opcodes from this one up may stand for a volatile write.
                let opcode = self.method.body().opcode_address(self.bci) as i32;
                asm!(self.masm; cmp BYTE [opcode], quick::PUT_FIELD_FENCED as i8; jb BYTE >plain);
                self.masm.fence();
                asm!(self.masm; plain:);
            }
        }
        done.into_iter().for_each(|done| self.masm.bind(done));
    }

    pub fn array_length(&mut self) {
        let array = self.pop_to_register();
        self.next_may_fault();
        asm!(self.masm; mov Rd(array), [Rq(array) + LENGTH_OFFSET as i32]);
        self.push(Kind::Int, Place::General(array));
    }

    /// Pops an index and an array, and checks both.
    fn pop_element(&mut self) -> (Register, Register) {
        let (index, array) = (self.pop_to_register(), self.pop_to_register());
        let outside =
            self.throwing(Entry::ThrowIndexOutOfBounds, &[Operand::Register(index), Operand::Register(array)]);
        self.next_may_fault();
        asm!(self.masm; cmp Rd(index), [Rq(array) + LENGTH_OFFSET as i32]; jae =>outside);
        (array, index)
    }

    fn element_address(&mut self, kind: Kind, array: Register, index: Register) -> Address {
        match kind.size() {
            1 => asm!(self.masm; lea r10, [Rq(array) + Rq(index)]),
            2 => asm!(self.masm; lea r10, [Rq(array) + Rq(index) * 2]),
            4 => asm!(self.masm; lea r10, [Rq(array) + Rq(index) * 4]),
            _ => asm!(self.masm; lea r10, [Rq(array) + Rq(index) * 8]),
        }
        Address::Based(R10, array_base() as i32)
    }

    pub fn load_element(&mut self, kind: Kind) {
        let (array, index) = self.pop_element();
        let back = self.masm.label();
        if kind == Kind::Reference {
            let flat = self.detour(Detour::FlatElement { below: self.stack.clone(), array, index, back });
            self.masm.jump_if_has(array, Trait::Flat, flat);
        }
        let address = self.element_address(kind, array, index);
        self.masm.load(kind, array, address);
        self.masm.bind(back);
        self.push(kind, Place::General(array));
    }

    pub fn store_element(&mut self, kind: Kind) {
        let value = self.pop_to_register();
        let (array, index) = self.pop_element();
        if kind == Kind::Byte {
            self.masm.narrow_for_byte_array(array, value);
        } else if kind == Kind::Reference {
            let (actual, wanted, checked) = (self.temporary(), self.temporary(), self.masm.label());
            let wrong_type = self.throwing(Entry::ThrowArrayStore, &[Operand::Register(value)]);
            // The profile is of the array's class, which is what lets the optimizer drop the check.
            asm!(self.masm; mov Rd(wanted), [Rq(array)]);
            self.count_class(wanted);
            asm!(self.masm; test Rq(value), Rq(value); jz =>checked; mov Rd(actual), [Rq(value)]; mov Rd(wanted), [Rq(wanted) + class::COMPONENT]);
            self.masm.check_subtype(actual, wanted, wrong_type);
            self.masm.bind(checked);
            let arguments = [array, index, value].map(Operand::Register);
            return self.with_slow_path(Entry::StoreFlatElement, &arguments, None, |masm, flat| {
                masm.jump_if_has(array, Trait::Flat, flat);
                asm!(masm; lea r10, [Rq(array) + Rq(index) * 4]);
                masm.store(kind, Address::Based(R10, array_base() as i32), value);
            });
        }
        let address = self.element_address(kind, array, index);
        self.masm.store(kind, address, value);
    }

    /// Links the instruction, and gives its class as a constant or in a register.
    fn link_class(&mut self, index: u16) -> Operand {
        if let Some(Linked::Class(class)) = self.link() {
            return Operand::Constant(class.address());
        }
        let (register, word) = (self.temporary(), self.entry_word(index, entry::VALUE));
        asm!(self.masm; mov Rd(register), [word]);
        Operand::Register(register)
    }

    pub fn new_instance(&mut self, index: u16) {
        self.flush();
        let (class, result) = (self.link_class(index), self.temporary());
        let plain = Trait::PlainAllocation as i32;
        let is_known_plain = matches!(link::peek(self.method, self.bci), Some(Linked::Class(class)) if class.has(Trait::PlainAllocation));
        self.with_slow_path(Entry::NewInstance, &[class], Some(result), |masm, slow| {
            match class {
                _ if is_known_plain => {}
                Operand::Register(class) => asm!(masm; test DWORD [Rq(class) + class::TRAITS], plain; jz =>slow),
                Operand::Constant(_) => asm!(masm; jmp =>slow),
            }
            masm.allocate_instance(result, class, slow);
        });
        self.push(Kind::Reference, Place::General(result));
    }

    /// `index` names the component of an array of references.
    pub fn new_array(&mut self, element: Kind, index: Option<u16>) {
        self.flush();
        let class =
            index.map_or(Operand::Constant(Class::primitive_array(element).address()), |index| self.link_class(index));
        if let Operand::Register(component) = class {
            asm!(self.masm; mov Rd(component), [Rq(component) + class::ARRAY_CLASS]);
        }
        let (length, result) = (self.pop_to_register(), self.temporary());
        self.with_slow_path(Entry::NewArray, &[class, Operand::Register(length)], Some(result), |masm, slow| {
            masm.allocate_array(result, class, element, length, slow);
        });
        self.push(Kind::Reference, Place::General(result));
    }

    pub fn new_multi_array(&mut self, index: u16, dimensions: usize) {
        self.flush();
        let (class, result, first) = (self.link_class(index), self.temporary(), self.stack.len() - dimensions);
        let lengths = layout::slot_offset(self.own_slot(first));
        asm!(self.masm; lea Rq(result), [rbp + lengths]);
        self.call_runtime(
            Entry::NewMultiArray,
            &[class, Operand::Register(result), Operand::Constant(dimensions as u32)],
        );
        asm!(self.masm; mov Rq(result), r11);
        self.stack.truncate(first);
        self.push(Kind::Reference, Place::General(result));
    }

    pub fn type_test(&mut self, insn: Insn, index: u16) {
        let known = if let Some(Linked::Class(class)) = link::peek(self.method, self.bci) { Some(class) } else { None };
        if known.is_none() {
            self.flush();
        }
        let (operand, done) = (self.top(), self.masm.label());
        let (object, actual, wanted) = (self.pop_to_register(), self.temporary(), self.temporary());
        // Null passes a cast, and as a number it is the answer "no". It resolves nothing.
        self.skip_if_null(object, done);
        if known.is_none() {
            self.link_at_run_time(insn);
            self.move_to(operand, object);
            let word = self.entry_word(index, entry::VALUE);
            asm!(self.masm; mov Rd(wanted), [word]);
        }
        asm!(self.masm; mov Rd(actual), [Rq(object)]);
        self.count_class(actual);
        let is_cast = matches!(insn, Insn::CheckCast(_));
        let fail = if is_cast {
            let class = known.map_or(Operand::Register(wanted), |class| Operand::Constant(class.address()));
            self.throwing(Entry::ThrowClassCast, &[Operand::Register(object), class])
        } else {
            asm!(self.masm; xor Rd(object), Rd(object));
            done
        };
        match known {
            Some(class) => self.masm.check_known_subtype(actual, class, fail),
            None => self.masm.check_subtype(actual, wanted, fail),
        }
        if !is_cast {
            asm!(self.masm; mov Rd(object), 1);
        }
        self.masm.bind(done);
        self.push(if is_cast { Kind::Reference } else { Kind::Int }, Place::General(object));
    }

    pub fn monitor(&mut self, slow_entry: Entry) {
        self.flush();
        let object = self.pop_to_register();
        self.with_slow_path(slow_entry, &[Operand::Register(object)], None, |masm, slow| {
            asm!(masm; test Rq(object), Rq(object); jz =>slow);
            if slow_entry == Entry::MonitorEnter { masm.lock(object, slow) } else { masm.unlock(object, slow) }
        });
    }
}
