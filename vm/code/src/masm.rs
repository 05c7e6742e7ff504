//! The macro assembler of the interpreter, the baseline compiler and the stubs. What optimized code emits too is in
//! [`fast_paths`], and is given its registers here.
//!
//! Every function may change `r11` and the flags; one that also changes `r10` says so.

use std::ops::{Deref, DerefMut};

use derny_base::memory::VALUES_EXIST;
use derny_base::options::probing;
use derny_classfile::Kind;
use derny_model::classes::class::offsets as class;
use derny_model::classes::member::offsets as method;
use derny_model::classes::{Class, ClassRef, Trait};
use derny_model::object::layout::reference_shift;
use derny_threads::offsets as thread;
pub use dynasmrt::DynamicLabel as Label;
use dynasmrt::x64::X64Relocation;
use dynasmrt::{DynasmApi, DynasmLabelApi, VecAssembler};

use crate::cache::Assembled;
use crate::convention::{Location, R10, R11, Register, STACK_ARGUMENTS, locations};
use crate::entries::Entry;
use crate::fast_paths;
use crate::fast_paths::{Assembler, Condition, Extent, Marking, Memory};
use crate::frames::layout::{CALLERS, LOCK_HEIGHT};
use crate::leaves::Leaf;
use crate::notes::{Note, Notes};
use crate::stubs::stubs;

/// `dynasm!` for x86-64.
#[macro_export]
macro_rules! asm {
    ($masm:expr; $($code:tt)*) => {{
        // The macro converts each operand, whether or not it has the right type already.
        #[allow(clippy::useless_conversion)]
        { dynasmrt::dynasm!($masm; .arch x64; $($code)*); }
    }};
}

/// A memory operand.
#[derive(Clone, Copy, Debug)]
pub enum Address {
    Absolute(u32),
    Based(Register, i32),
}

/// A number that is either in a register or known while assembling.
#[derive(Clone, Copy, Debug)]
pub enum Operand {
    Register(Register),
    Constant(u32),
}

/// Emits an instruction for either form of an [`Address`], which stands between the two bracketed parts.
macro_rules! with_address {
    ($masm:expr, $address:expr, [$($before:tt)*] [$($after:tt)*]) => {
        match $address {
            Address::Absolute(address) => asm!($masm; $($before)* [address as i32] $($after)*),
            Address::Based(base, offset) => asm!($masm; $($before)* [Rq(base) + offset] $($after)*),
        }
    };
}

/// Emits the jump for a [`Condition`].
macro_rules! with_condition {
    (@one $masm:expr, $jump:ident, [$($target:tt)*]) => { asm!($masm; $jump $($target)*) };
    ($masm:expr, $condition:expr, [$($target:tt)*]) => {
        with_condition!($masm, $condition, [$($target)*],
            0 jo 1 jno 2 jb 3 jae 4 je 5 jne 6 jbe 7 ja 8 js 9 jns 10 jp 11 jnp 12 jl 13 jge 14 jle 15 jg)
    };
    ($masm:expr, $condition:expr, $target:tt, $($code:literal $jump:ident)*) => {
        match $condition.0 {
            $($code => with_condition!(@one $masm, $jump, $target),)*
            code => unreachable!("there is no condition {code}"),
        }
    };
}

pub struct Masm {
    assembler: VecAssembler<X64Relocation>,
    relative: Vec<(u32, u32)>,
    absolute: Vec<(u32, Label)>,
    pub notes: Notes,
}

impl Deref for Masm {
    type Target = VecAssembler<X64Relocation>;

    fn deref(&self) -> &Self::Target {
        &self.assembler
    }
}

impl DerefMut for Masm {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.assembler
    }
}

impl Default for Masm {
    fn default() -> Self {
        Self { assembler: VecAssembler::new(0), relative: Vec::new(), absolute: Vec::new(), notes: Notes::default() }
    }
}

impl Assembler for Masm {
    type Label = Label;

    fn label(&mut self) -> Label {
        Masm::label(self)
    }

    fn bind(&mut self, label: Label) {
        Masm::bind(self, label);
    }

    fn add_bytes(&mut self, bytes: &[u8]) {
        self.assembler.extend(bytes);
    }

    fn call_stub(&mut self, stub: usize) {
        self.call_to(stub);
    }

    fn branch(&mut self, condition: Condition, target: Label) {
        with_condition!(self, condition, [=>target]);
    }

    fn skip(&mut self, condition: Condition, target: Label) {
        with_condition!(self, condition, [BYTE =>target]);
    }

    fn detour(&mut self, condition: Condition, back: Label, path: impl FnOnce(&mut Self)) {
        let usual = self.label();
        self.skip(condition.negated(), usual);
        path(self);
        asm!(self; jmp BYTE =>back; =>usual);
    }
}

impl Masm {
    pub fn label(&mut self) -> Label {
        self.new_dynamic_label()
    }

    pub fn bind(&mut self, label: Label) {
        self.dynamic_label(label);
    }

    pub fn position(&self) -> u32 {
        self.offset().0 as u32
    }

    /// Says something about the next instruction.
    #[inline]
    pub fn note(&mut self, note: impl FnOnce() -> Note) {
        let offset = self.position();
        self.notes.add(offset, note);
    }

    /// Starts a piece that listings show by itself.
    pub fn start_piece(&mut self, name: impl std::fmt::Display) {
        self.note(|| Note::Piece(name.to_string()));
    }

    pub fn finish(self) -> Assembled {
        let offset_of = |label| self.assembler.labels().resolve_dynamic(label).expect("the label is bound").0 as u32;
        let words: Vec<(u32, u32)> = self.absolute.iter().map(|&(offset, label)| (offset, offset_of(label))).collect();
        let mut bytes = self.assembler.finalize().expect("all labels are bound");
        for &(offset, target) in &words {
            bytes[offset as usize..][..4].copy_from_slice(&target.to_le_bytes());
        }
        Assembled {
            bytes,
            relative: self.relative,
            absolute: words.iter().map(|word| word.0).collect(),
            notes: self.notes,
        }
    }

    fn reach(&mut self, opcode: &[u8], target: usize) {
        self.assembler.extend(opcode);
        self.relative.push((self.position(), target as u32));
        self.push_u32(0);
    }

    pub fn call_to(&mut self, target: usize) {
        self.reach(&[0xe8], target);
    }

    pub fn jump_to(&mut self, target: usize) {
        self.reach(&[0xe9], target);
    }

    pub fn jump_to_if_not_equal(&mut self, target: usize) {
        self.reach(&[0x0f, 0x85], target);
    }

    /// Makes the last four bytes emitted hold the address of `label`.
    pub fn last_word_is_address_of(&mut self, label: Label) {
        self.absolute.push((self.position() - 4, label));
    }

    /// Calls the runtime, which keeps every register but `r11`, where the result comes back.
    pub fn call_runtime(&mut self, entry: Entry, arguments: &[Operand]) {
        self.set_arguments(arguments);
        self.call_to(stubs().runtime(entry));
    }

    pub(crate) fn set_arguments(&mut self, arguments: &[Operand]) {
        fast_paths::set_arguments(self, arguments);
    }

    /// Calls a Rust function by C's convention. It also changes `r12`.
    pub fn call_leaf(&mut self, leaf: Leaf) {
        asm!(self; mov r12, rsp; and rsp, BYTE -16; call QWORD [leaf.table_address() as i32]; mov rsp, r12);
    }

    pub fn decompress(&mut self, register: Register) {
        if reference_shift() != 0 {
            asm!(self; shl Rq(register), reference_shift() as i8);
        }
    }

    /// Loads a value from the heap into a general-purpose register.
    pub fn load(&mut self, kind: Kind, to: Register, address: Address) {
        match kind {
            Kind::Boolean | Kind::Byte => with_address!(self, address, [movsx Rd(to), BYTE] []),
            Kind::Char => with_address!(self, address, [movzx Rd(to), WORD] []),
            Kind::Short => with_address!(self, address, [movsx Rd(to), WORD] []),
            Kind::Long | Kind::Double => with_address!(self, address, [mov Rq(to), QWORD] []),
            _ => with_address!(self, address, [mov Rd(to), DWORD] []),
        }
        if kind == Kind::Reference {
            self.decompress(to);
        }
    }

    /// Stores a general-purpose register into the heap, with the write barrier. Gives the position of the store.
    pub fn store(&mut self, kind: Kind, address: Address, mut from: Register) -> u32 {
        if kind == Kind::Boolean {
            asm!(self; mov r11d, Rd(from); and r11d, BYTE 1);
            from = R11;
        } else if kind == Kind::Reference && reference_shift() != 0 {
            asm!(self; mov r11, Rq(from); shr r11, reference_shift() as i8);
            from = R11;
        }
        let position = self.position();
        match kind.size() {
            1 => with_address!(self, address, [mov BYTE] [, Rb(from)]),
            2 => with_address!(self, address, [mov WORD] [, Rw(from)]),
            4 => with_address!(self, address, [mov DWORD] [, Rd(from)]),
            _ => with_address!(self, address, [mov QWORD] [, Rq(from)]),
        }
        if kind == Kind::Reference {
            let slot = match address {
                Address::Absolute(slot) => Memory::absolute(slot),
                Address::Based(base, offset) => Memory::at(base, offset),
            };
            fast_paths::write_barrier(self, slot, Marking::Always);
        }
        position
    }

    /// `bastore` serves boolean arrays too, and stores only the lowest bit in those.
    pub fn narrow_for_byte_array(&mut self, array: Register, value: Register) {
        let done = self.label();
        asm!(self
            ; mov r11d, [Rq(array)]
            ; cmp r11d, [Class::primitive_array_slot(Kind::Boolean) as i32]
            ; jne BYTE =>done
            ; and Rd(value), BYTE 1
            ; =>done
        );
    }

    /// Keeps later loads from passing earlier stores.
    pub fn fence(&mut self) {
        asm!(self; lock add DWORD [rsp - 64], BYTE 0);
    }

    /// Goes to `slow` if the thread has to stop, or if `lowest`, the end of the frame, is past the stack's limit.
    pub fn poll(&mut self, lowest: Register, slow: Label) {
        fast_paths::poll(self, lowest, slow);
    }

    /// Allocates an instance of an initialized class with [`derny_model::classes::Trait::PlainAllocation`].
    pub fn allocate_instance(&mut self, result: Register, class: Operand, slow: Label) {
        match class {
            Operand::Register(class) => asm!(self; mov r11d, [Rq(class) + class::INSTANCE_SIZE]),
            Operand::Constant(class) => asm!(self; mov r11d, [class as i32 + class::INSTANCE_SIZE]),
        }
        fast_paths::allocate(self, result, class, Extent::Bytes(Operand::Register(R11)), slow);
    }

    /// A negative length, taken as unsigned, never fits the buffer.
    pub fn allocate_array(&mut self, result: Register, class: Operand, element: Kind, length: Register, slow: Label) {
        if element == Kind::Reference {
            let traits = match class {
                Operand::Register(class) => Address::Based(class, class::TRAITS),
                Operand::Constant(class) => Address::Absolute(class + class::TRAITS as u32),
            };
            with_address!(self, traits, [test DWORD] [, Trait::Flat as i32]);
            asm!(self; jnz =>slow);
        }
        asm!(self; mov r11d, Rd(length));
        let extent = Extent::Elements { length: R11, shift: element.size().ilog2() as u8 };
        fast_paths::allocate(self, result, class, extent, slow);
        fast_paths::set_length(self, result, Operand::Register(length));
    }

    /// Leaves in `ebx` the method that the class in `class` selects for the non-zero dispatch code in `r10d`.
    pub fn dispatch(&mut self, class: Register, miss_stub: usize) {
        let (selector, done) = (self.label(), self.label());
        asm!(self
            ; test r10d, r10d
            ; js BYTE =>selector
            ; mov ebx, [Rq(class) + r10]
            ; jmp BYTE =>done
            ; =>selector
            ; neg r10d
        );
        fast_paths::answer_selector(self, class, Operand::Register(R10), miss_stub);
        asm!(self; mov ebx, r11d; =>done);
    }

    /// Goes to `fail` unless the class in `sub` is a subtype of the class in `target`. It also changes `r10`.
    pub fn check_subtype(&mut self, sub: Register, target: Register, fail: Label) {
        let done = self.label();
        let is_subtype = fast_paths::test_subtype(self, sub, target, Some(R10), [done, fail]);
        self.branch(is_subtype.negated(), fail);
        self.bind(done);
    }

    /// Like [`Self::check_subtype`], for a class that is known now.
    pub fn check_known_subtype(&mut self, sub: Register, target: ClassRef, fail: Label) {
        let is_subtype = fast_paths::test_known_subtype(self, sub, target);
        self.branch(is_subtype.negated(), fail);
    }

    /// Goes to `target` if the class of the non-null `object` has the trait.
    pub fn jump_if_has(&mut self, object: Register, wanted: Trait, target: Label) {
        let has_it = fast_paths::test_trait(self, object, wanted);
        self.branch(has_it, target);
    }

    /// `==` on references, with the answer in the zero flag.
    pub fn compare_references(&mut self, left: Register, right: Register) {
        let done = self.label();
        asm!(self; cmp Rq(left), Rq(right); je BYTE =>done; cmp BYTE [VALUES_EXIST as i32], 1; jne BYTE =>done);
        self.set_arguments(&[Operand::Register(left), Operand::Register(right)]);
        self.call_to(stubs().same_value);
        self.bind(done);
    }

    /// Enters the monitor of a non-null object that is unlocked or was the last one locked. It also changes `r10`.
    pub fn lock(&mut self, object: Register, slow: Label) {
        self.jump_if_has(object, Trait::Value, slow);
        fast_paths::lock(self, object, R10, slow);
    }

    /// Leaves the monitor that was entered last. This never collects or throws.
    pub fn unlock_last(&mut self) {
        fast_paths::unlock_last(self);
    }

    /// Leaves the monitor of a non-null object, if it is the one that was entered last.
    pub fn unlock(&mut self, object: Register, slow: Label) {
        let is_last = fast_paths::test_last_lock(self, object);
        self.branch(is_last.negated(), slow);
        self.unlock_last();
    }

    /// Leaves the height of the lock stack, in bytes, in `r11`.
    pub fn load_lock_height(&mut self) {
        asm!(self; mov r11, [r15 + thread::LOCK_TOP]; sub r11, [r15 + thread::LOCK_BASE]);
    }

    /// Releases a returning method's own monitor. Goes to `slow` if its frame holds any other.
    pub fn leave_frame_monitors(&mut self, is_synchronized: bool, slow: Label) {
        self.load_lock_height();
        asm!(self
            ; sub r11d, [rbp + LOCK_HEIGHT]
            ; cmp r11d, BYTE if is_synchronized { 8 } else { 0 }
            ; jne =>slow
        );
        if is_synchronized {
            self.unlock_last();
        }
    }

    /// Goes to `slow` unless the class in `class` is initialized, or this thread is initializing it.
    pub fn check_initialized(&mut self, class: Register, slow: Label) {
        let done = self.label();
        let is_initializing = fast_paths::test_initialized(self, Memory::at(class, 0), done);
        self.branch(is_initializing.negated(), slow);
        self.bind(done);
    }

    /// Jumps to the verified entry of the method in `ebx`.
    pub fn jump_to_method(&mut self) {
        asm!(self; jmp QWORD [rbx + method::ENTRY]);
    }

    /// The start of a checked entry: compares the receiver's class with an inline cache's.
    pub fn check_receiver(&mut self, miss_stub: usize) {
        asm!(self; cmp eax, [rsi]);
        self.jump_to_if_not_equal(miss_stub);
    }
}

/// What frames and templates do for probes.
impl Masm {
    /// A new frame knows nothing of its callers yet.
    pub fn forget_callers(&mut self) {
        if probing().keeps_stacks {
            asm!(self; mov DWORD [rbp + CALLERS], 0);
        }
    }

    pub fn skip_if_silent(&mut self, skip: Label) {
        asm!(self; cmp WORD [r15 + thread::IN_SNIPPET], BYTE 0; jne =>skip);
    }

    pub fn set_in_snippet(&mut self, is_in_snippet: bool) {
        asm!(self; mov BYTE [r15 + thread::IN_SNIPPET], is_in_snippet as i8);
    }
}

impl Masm {
    /// Stores a method's arguments in its first locals. It changes `rax`.
    pub fn store_arguments(&mut self, kinds: impl Iterator<Item = Kind>) {
        let mut slot = 0;
        for (kind, location) in locations(kinds) {
            let local = crate::frames::layout::slot_offset(slot);
            match location {
                Location::Integer(register) => asm!(self; mov [rbp + local], Rq(register)),
                Location::Float(register) => asm!(self; movq QWORD [rbp + local], Rx(register)),
                Location::Stack(word) => {
                    asm!(self; mov rax, [rbp + STACK_ARGUMENTS + 8 * i32::from(word)]; mov [rbp + local], rax)
                }
            }
            slot += kind.slots();
        }
    }
}
