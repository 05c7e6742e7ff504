//! Templates for fields, arrays, allocation, type tests, monitors and resolved constants.
//!
//! Nothing tests for null: an access through it faults, and the fault is turned into the exception.

use derny_classfile::Kind;
use derny_code::asm;
use derny_code::convention::{R8, RAX, RCX, RDI, RDX, RSI, RSP};
use derny_code::entries::Entry;
use derny_code::masm::Operand::Register;
use derny_code::masm::{Address, Masm};
use derny_model::classes::class::offsets as class;
use derny_model::classes::pool::offsets as entry;
use derny_model::classes::{Class, State, Trait};
use derny_model::object::layout::{LENGTH_OFFSET, array_base};
use dynasmrt::{DynasmApi, DynasmLabelApi};
use easy_ext::ext;

use super::quick::FIELD_KINDS;
use super::{Generator, Shared, quick};
use crate::interpreter::Steps;

#[ext(EntrySteps)]
impl Masm {
    /// Leaves in `rsi` the address of the entry whose index is the instruction's operand of `width` bytes.
    pub(super) fn load_entry(&mut self, width: usize) {
        const { assert!(entry::SIZE == 24) };
        if width == 1 {
            asm!(self; movzx esi, BYTE [r13 + 1])
        } else {
            asm!(self; movzx esi, WORD [r13 + 1]; rol si, 8)
        }
        asm!(self; lea esi, [rsi + rsi * 2]; lea esi, [r14 + rsi * 8]);
    }

    /// Links the instruction again, unless this thread is initializing the class in `edx`.
    pub(super) fn relink_unless_initializing(&mut self, shared: &Shared) {
        asm!(self; cmp r15, [rdx + class::INITIALIZING_THREAD]; jne =>shared.link);
    }
}

/// Checks the index in `ecx` against the array in `rdx`, and leaves the element's address less the base in `rsi`.
fn address_element(m: &mut Masm, shared: &Shared, kind: Kind) -> Address {
    asm!(m; cmp ecx, [rdx + LENGTH_OFFSET as i32]; jae =>shared.throw_index);
    match kind.size() {
        1 => asm!(m; lea rsi, [rdx + rcx]),
        2 => asm!(m; lea rsi, [rdx + rcx * 2]),
        4 => asm!(m; lea rsi, [rdx + rcx * 4]),
        _ => asm!(m; lea rsi, [rdx + rcx * 8]),
    }
    Address::Based(RSI, array_base() as i32)
}

pub(super) fn load_element(m: &mut Masm, shared: &Shared, kind: Kind) {
    // The array's slot becomes a long's padding.
    if kind.slots() == 2 {
        asm!(m; mov rdx, [rsp])
    } else {
        asm!(m; pop rdx)
    }
    asm!(m; mov ecx, eax);
    let element = address_element(m, shared, kind);
    if kind != Kind::Reference {
        return m.load(kind, RAX, element);
    }
    let flat = m.label();
    m.jump_if_has(RDX, Trait::Flat, flat);
    m.load(kind, RAX, element);
    m.next(1);
    asm!(m; =>flat; push rdx; push rax);
    m.call_from_template(Entry::LoadFlatElement, &[Register(RDX), Register(RCX)]);
    asm!(m; add rsp, BYTE 16; mov rax, r11);
}

fn pop_array_and_index(m: &mut Masm, kind: Kind) {
    if kind.slots() == 2 {
        asm!(m; pop rcx);
    }
    asm!(m; pop rcx; pop rdx; mov ecx, ecx);
}

pub(super) fn store_element(m: &mut Masm, shared: &Shared, kind: Kind) {
    pop_array_and_index(m, kind);
    let element = address_element(m, shared, kind);
    if kind == Kind::Byte {
        m.narrow_for_byte_array(RDX, RAX);
    }
    m.store(kind, element, RAX);
    asm!(m; pop rax);
}

pub(super) fn store_reference_element(m: &mut Masm, shared: &Shared) {
    let (wrong_type, flat) = (m.label(), m.label());
    pop_array_and_index(m, Kind::Reference);
    let element = address_element(m, shared, Kind::Reference);
    asm!(m; test rax, rax; jz >store; mov edi, [rax]; mov r8d, [rdx]; mov r8d, [r8 + class::COMPONENT]);
    m.check_subtype(RDI, R8, wrong_type);
    asm!(m; store:);
    m.jump_if_has(RDX, Trait::Flat, flat);
    m.store(Kind::Reference, element, RAX);
    asm!(m; pop rax);
    m.next(1);
    m.bind(flat);
    m.call_runtime(Entry::StoreFlatElement, &[Register(RDX), Register(RCX), Register(RAX)]);
    asm!(m; pop rax);
    m.next(1);
    m.bind(wrong_type);
    m.call_from_template(Entry::ThrowArrayStore, &[Register(RAX)]);
}

/// Allocates an array of the class in `edx`, with the length in `eax`.
fn new_array(m: &mut Masm, element: Kind, length: usize) {
    let slow = m.label();
    m.allocate_array(RDI, Register(RDX), element, RAX, slow);
    asm!(m; mov rax, rdi);
    m.next(length);
    asm!(m; =>slow; push rax);
    m.call_from_template(Entry::NewArray, &[Register(RDX), Register(RAX)]);
    asm!(m; pop rax; mov rax, r11);
    m.next(length);
}

pub(super) fn new_primitive_array(m: &mut Masm) {
    // The operand that names each kind, the most common first.
    let kinds = [
        (8, Kind::Byte),
        (10, Kind::Int),
        (5, Kind::Char),
        (11, Kind::Long),
        (7, Kind::Double),
        (4, Kind::Boolean),
        (6, Kind::Float),
        (9, Kind::Short),
    ];
    for (code, kind) in kinds {
        let other = m.label();
        asm!(m; cmp BYTE [r13 + 1], code; jne =>other; mov edx, [Class::primitive_array_slot(kind) as i32]);
        new_array(m, kind, 2);
        m.bind(other);
    }
    asm!(m; ud2);
}

pub(super) fn monitor(m: &mut Masm, slow_entry: Entry) {
    let slow = m.label();
    asm!(m; test rax, rax; jz =>slow);
    if slow_entry == Entry::MonitorEnter {
        m.lock(RAX, slow)
    } else {
        m.unlock(RAX, slow)
    }
    asm!(m; done:; pop rax);
    m.next(1);
    asm!(m; =>slow; push rax);
    m.call_from_template(slow_entry, &[Register(RAX)]);
    asm!(m; pop rax; jmp <done);
}

/// A type test of null resolves nothing, and leaves `rax` as it is: null, or zero for "no".
pub(super) fn unlinked_type_test(m: &mut Masm, shared: &Shared) {
    asm!(m; test rax, rax; jnz =>shared.link);
    m.next(3);
}

fn type_test(m: &mut Masm, is_cast: bool) {
    let fail = m.label();
    asm!(m; test rax, rax; jz >done);
    m.load_entry(2);
    asm!(m; mov edx, [rsi + entry::VALUE]; mov ecx, [rax]);
    m.check_subtype(RCX, RDX, fail);
    if !is_cast {
        asm!(m; mov eax, 1);
    }
    asm!(m; done:);
    m.next(3);
    m.bind(fail);
    if is_cast {
        m.call_from_template(Entry::ThrowClassCast, &[Register(RAX), Register(RDX)]);
    } else {
        asm!(m; xor eax, eax);
        m.next(3);
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Access {
    GetField,
    PutField,
    GetStatic,
    PutStatic,
}

/// The entry is in `rsi`.
fn access_field(m: &mut Masm, access: Access, kind: Kind, is_fenced: bool) {
    asm!(m; mov ecx, [rsi + entry::VALUE]);
    match access {
        Access::GetField => {
            asm!(m; add rcx, rax);
            m.load(kind, RAX, Address::Based(RCX, 0));
            if kind.slots() == 2 {
                asm!(m; push rax);
            }
        }
        Access::GetStatic => {
            m.push_operand(kind);
            m.load(kind, RAX, Address::Based(RCX, 0));
        }
        Access::PutField | Access::PutStatic => {
            if access == Access::PutField {
                asm!(m; add rcx, [BYTE rsp + 8 * (kind.slots() as i8 - 1)]);
            }
            m.store(kind, Address::Based(RCX, 0), RAX);
            if is_fenced {
                m.fence();
            }
            m.drop_operands(kind, usize::from(access == Access::PutField));
        }
    }
    m.next(3);
}

fn access_field_of_any_kind(m: &mut Masm, access: Access) {
    for kind in [
        Kind::Reference,
        Kind::Int,
        Kind::Long,
        Kind::Boolean,
        Kind::Byte,
        Kind::Char,
        Kind::Short,
        Kind::Float,
        Kind::Double,
    ] {
        asm!(m; cmp BYTE [rsi + entry::KIND], kind as i8; jne >other);
        access_field(m, access, quick::access_kind(kind), true);
        asm!(m; other:);
    }
    asm!(m; ud2);
}

fn field_templates(generator: &mut Generator) {
    let groups = [
        (quick::GET_FIELD, Access::GetField),
        (quick::PUT_FIELD, Access::PutField),
        (quick::GET_STATIC, Access::GetStatic),
        (quick::PUT_STATIC, Access::PutStatic),
    ];
    for (first, access) in groups {
        for (opcode, kind) in (first..).zip(FIELD_KINDS) {
            generator.template(opcode, |m, _| {
                m.load_entry(2);
                access_field(m, access, kind, false);
            });
        }
    }
    for opcode in [quick::GET_FIELD_SPECIAL, quick::PUT_FIELD_SPECIAL] {
        generator.template(opcode, |m, _| {
            asm!(m; push rax);
            m.call_from_template(Entry::SpecialField, &[Register(RSP)]);
            if opcode == quick::GET_FIELD_SPECIAL {
                asm!(m; pop rax; mov rax, r11)
            } else {
                asm!(m; add rsp, BYTE 16; pop rax)
            }
            m.next(3);
        });
    }
    generator.template(quick::PUT_FIELD_FENCED, |m, _| {
        m.load_entry(2);
        access_field_of_any_kind(m, Access::PutField);
    });
    generator.template(quick::GET_STATIC_CHECKED, |m, shared| {
        m.load_entry(2);
        asm!(m; mov edx, [rsi + entry::EXTRA]);
        m.relink_unless_initializing(shared);
        access_field_of_any_kind(m, Access::GetStatic);
    });
    generator.template(quick::PUT_STATIC_CHECKED, |m, shared| {
        m.load_entry(2);
        asm!(m; mov edx, [rsi + entry::EXTRA]);
        m.check_initialized(RDX, shared.link);
        access_field_of_any_kind(m, Access::PutStatic);
    });
}

fn allocate_slowly(m: &mut Masm) {
    m.call_from_template(Entry::NewInstance, &[Register(RDX)]);
    asm!(m; mov rax, r11);
    m.next(3);
}

fn allocation_templates(generator: &mut Generator) {
    generator.template(quick::NEW, |m, _| {
        let slow = m.label();
        m.load_entry(2);
        asm!(m; mov edx, [rsi + entry::VALUE]; push rax);
        m.allocate_instance(RAX, Register(RDX), slow);
        m.next(3);
        m.bind(slow);
        allocate_slowly(m);
    });
    generator.template(quick::NEW_CHECKED, |m, shared| {
        m.load_entry(2);
        asm!(m; mov edx, [rsi + entry::VALUE]);
        m.check_initialized(RDX, shared.link);
        // A class that has been initialized meanwhile may allow the fast form.
        asm!(m
            ; cmp BYTE [rdx + class::STATE], State::Initialized as i8
            ; jne BYTE >slowly
            ; test DWORD [rdx + class::TRAITS], Trait::PlainAllocation as i32
            ; jnz =>shared.link
            ; slowly:
            ; push rax
        );
        allocate_slowly(m);
    });
    generator.template(quick::NEW_REFERENCE_ARRAY, |m, _| {
        m.load_entry(2);
        asm!(m; mov edx, [rsi + entry::VALUE]; mov edx, [rdx + class::ARRAY_CLASS]);
        new_array(m, Kind::Reference, 3);
    });
    generator.template(quick::NEW_MULTI_ARRAY, |m, _| {
        m.load_entry(2);
        asm!(m; push rax; mov edx, [rsi + entry::VALUE]; movzx ecx, BYTE [r13 + 3]; lea rdi, [rsp + rcx * 8 - 8]);
        m.call_from_template(Entry::NewMultiArray, &[Register(RDX), Register(RDI), Register(RCX)]);
        asm!(m; lea rsp, [rdi + 8]; mov rax, r11);
        m.next(4);
    });
}

pub(super) fn quick_templates(generator: &mut Generator) {
    field_templates(generator);
    allocation_templates(generator);
    generator.template(quick::CHECK_CAST, |m, _| type_test(m, true));
    generator.template(quick::INSTANCE_OF, |m, _| type_test(m, false));
    for (opcode, (width, kind)) in (quick::LOAD_NUMBER..).zip([(1, Kind::Int), (2, Kind::Int), (2, Kind::Long)]) {
        generator.template(opcode, |m, _| {
            m.load_entry(width);
            m.push_operand(kind);
            m.load(kind, RAX, Address::Based(RSI, entry::VALUE));
            m.next(1 + width);
        });
    }
    for (opcode, width) in (quick::LOAD_OBJECT..).zip([1, 2]) {
        generator.template(opcode, |m, _| {
            m.load_entry(width);
            asm!(m; push rax; mov eax, [rsi + entry::ROOT]);
            m.load(Kind::Reference, RAX, Address::Based(RAX, 0));
            m.next(1 + width);
        });
    }
}
