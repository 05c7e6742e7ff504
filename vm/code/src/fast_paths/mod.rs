//! The sequences that every tier emits: polls, allocation, the write barrier, monitors, and questions about classes.
//!
//! Each is written once, for any [`Assembler`]. It may change `r11` and the flags, and no other register unless it is
//! given one. A `slow` label leads to the caller's own call of the runtime, since the tiers describe frames differently.

mod encoding;

use derny_base::memory::CARD_TABLE;
use derny_base::options::{flags, probing};
use derny_model::classes::class::offsets as class;
use derny_model::classes::{ClassRef, State, Trait};
use derny_model::object::layout;
use derny_model::object::layout::{CARD_SHIFT, CONTENDED, DIRTY_CARD, LENGTH_OFFSET, LOCKED, SHARED, STATE_OFFSET};
use derny_threads::locks::RECURSIVE;
use derny_threads::offsets as thread;
use encoding::LOCK_PREFIX;
pub use encoding::Memory;
use encoding::Mnemonic::{self, Add, And, Bts, Cmp, Lea, Mov, PrefetchForWriting, Shr, Sub, Test};
use encoding::Place::{self, Imm, Mem, Reg};
use encoding::Size::{self, Byte, Dword, Qword};

use crate::convention::{R11, R15, Register};
use crate::entries::Entry;
use crate::masm::Operand;
use crate::stubs::stubs;

/// What the sequences need from an assembler.
pub trait Assembler {
    type Label: Copy + 'static;

    fn label(&mut self) -> Self::Label;
    fn bind(&mut self, label: Self::Label);
    fn add_bytes(&mut self, bytes: &[u8]);
    fn call_stub(&mut self, stub: usize);
    fn branch(&mut self, condition: Condition, target: Self::Label);

    /// A branch that an assembler which cannot size its jumps may take to be short.
    fn skip(&mut self, condition: Condition, target: Self::Label) {
        self.branch(condition, target);
    }

    /// If the condition holds, which is rare, runs `path` and goes on at `back`, which is near. An assembler may put
    /// the path out of line.
    fn detour(&mut self, condition: Condition, back: Self::Label, path: impl FnOnce(&mut Self) + 'static);
}

/// The condition of a jump, `set` or `cmov`, by its encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Condition(pub u8);

impl Condition {
    pub const OVERFLOW: Self = Self(0);
    pub const BELOW: Self = Self(2);
    pub const ABOVE_OR_EQUAL: Self = Self(3);
    pub const EQUAL: Self = Self(4);
    pub const NOT_EQUAL: Self = Self(5);
    pub const BELOW_OR_EQUAL: Self = Self(6);
    pub const ABOVE: Self = Self(7);
    pub const PARITY: Self = Self(10);
    pub const LESS: Self = Self(12);
    pub const LESS_OR_EQUAL: Self = Self(14);
    pub const GREATER: Self = Self(15);

    pub fn negated(self) -> Self {
        Self(self.0 ^ 1)
    }

    pub fn holding(self, holds: bool) -> Self {
        if holds { self } else { self.negated() }
    }
}

impl From<Operand> for Place {
    fn from(operand: Operand) -> Self {
        match operand {
            Operand::Register(register) => Reg(register),
            Operand::Constant(value) => Imm(value as i32),
        }
    }
}

const SCRATCH: Place = Reg(R11);
/// Just beyond what has been zeroed. The next step then finds its memory in the cache, and need not wait for it.
const PREFETCH_DISTANCE: i32 = layout::ZEROING_STEP as i32 + 1024;

pub fn at(base: Register, offset: i32) -> Place {
    Mem(Memory::at(base, offset))
}

fn in_thread(offset: i32) -> Place {
    at(R15, offset)
}

#[inline]
fn emit(a: &mut impl Assembler, mnemonic: Mnemonic, size: Size, target: Place, source: Place) {
    a.add_bytes(&encoding::encode(mnemonic, size, target, source));
}

fn emit_locked(a: &mut impl Assembler, mnemonic: Mnemonic, target: Place, source: Place) {
    a.add_bytes(&[LOCK_PREFIX]);
    emit(a, mnemonic, Dword, target, source);
}

/// Puts arguments where the runtime's stubs look for them.
pub fn set_arguments(a: &mut impl Assembler, arguments: &[Operand]) {
    for (place, &argument) in (thread::ARGUMENTS..).step_by(8).zip(arguments) {
        emit(a, Mov, Qword, in_thread(place), argument.into());
    }
}

/// Goes to `slow` if the thread has to stop, or if `lowest`, the end of the frame, is past the stack's limit.
pub fn poll<A: Assembler>(a: &mut A, lowest: Register, slow: A::Label) {
    emit(a, Cmp, Qword, Reg(lowest), in_thread(thread::POLL_LIMIT));
    a.branch(Condition::BELOW_OR_EQUAL, slow);
    let stress = (flags().deoptimize_a_lot || flags().refine_a_lot).then_some(thread::POLL_COUNTDOWN);
    for countdown in stress.into_iter().chain(probing().counts_work.then_some(thread::WORK_LEFT)) {
        emit(a, Sub, Dword, in_thread(countdown), Imm(1));
        a.branch(Condition::LESS_OR_EQUAL, slow);
    }
}

/// How large a new object is. A register may be `r11`, and has zeros in its upper half.
#[derive(Clone, Copy)]
pub enum Extent {
    Bytes(Operand),
    /// An array, whose elements take `1 << shift` bytes each. A negative length, taken as unsigned, never fits.
    Elements {
        length: Register,
        shift: u8,
    },
}

/// Takes an object from the allocation buffer, which is already zeroed, and writes its class.
pub fn allocate<A: Assembler>(a: &mut A, result: Register, class: Operand, extent: Extent, slow: A::Label) {
    let alignment = layout::object_alignment() as i32;
    let (index, offset) = match extent {
        Extent::Bytes(Operand::Constant(size)) => (None, size as i32),
        Extent::Bytes(Operand::Register(size)) => (Some((size, 0)), 0),
        Extent::Elements { length, shift } => (Some((length, shift)), layout::array_base() as i32 + alignment - 1),
    };
    emit(a, Mov, Qword, Reg(result), in_thread(thread::TLAB_TOP));
    emit(a, Lea, Qword, SCRATCH, Mem(Memory { base: Some(result), index, offset }));
    if let Extent::Elements { .. } = extent {
        emit(a, And, Qword, SCRATCH, Imm(-alignment));
    }
    emit(a, Cmp, Qword, SCRATCH, in_thread(thread::TLAB_END));
    let fits = a.label();
    a.detour(Condition::ABOVE, fits, move |a| {
        a.call_stub(stubs().zero_buffer);
        a.branch(Condition::ABOVE, slow);
    });
    a.bind(fits);
    emit(a, Mov, Qword, in_thread(thread::TLAB_TOP), SCRATCH);
    if flags().allocation_prefetch != 0 {
        emit(a, PrefetchForWriting, Dword, at(R11, PREFETCH_DISTANCE), Imm(0));
    }
    emit(a, Mov, Dword, at(result, 0), class.into());
}

/// Completes the header of an array from [`allocate`].
pub fn set_length(a: &mut impl Assembler, array: Register, length: Operand) {
    emit(a, Mov, Dword, at(array, LENGTH_OFFSET as i32), length.into());
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Marking {
    Always,
    /// Longer, but one cache line holds the cards of 32 KB, so threads that share no object would else fight over it.
    IfClean,
}

/// Marks the card of a slot into which a reference has been stored.
pub fn write_barrier(a: &mut impl Assembler, slot: Memory, marking: Marking) {
    let card = if slot.base.is_none() && slot.index.is_none() {
        Mem(Memory::absolute(layout::card_of(slot.offset as usize).addr() as u32))
    } else {
        emit(a, Lea, Qword, SCRATCH, Mem(slot));
        emit(a, Shr, Qword, SCRATCH, Imm(CARD_SHIFT as i32));
        at(R11, CARD_TABLE as i32)
    };
    let dirty = Imm(DIRTY_CARD.into());
    if marking == Marking::Always {
        return emit(a, Mov, Byte, card, dirty);
    }
    let done = a.label();
    emit(a, Cmp, Byte, card, dirty);
    a.detour(Condition::NOT_EQUAL, done, move |a| emit(a, Mov, Byte, card, dirty));
    a.bind(done);
}

/// Enters the monitor of an object with identity that is unlocked or was the last one locked. It changes `top`.
pub fn lock<A: Assembler>(a: &mut A, object: Register, top: Register, slow: A::Label) {
    let push = a.label();
    emit(a, Mov, Qword, Reg(top), in_thread(thread::LOCK_TOP));
    emit(a, Cmp, Qword, Reg(top), in_thread(thread::LOCK_END));
    a.branch(Condition::EQUAL, slow);
    load_lock_below(a, R11, top);
    emit(a, Cmp, Qword, SCRATCH, Reg(object));
    emit(a, Lea, Qword, SCRATCH, at(object, RECURSIVE as i32));
    a.skip(Condition::EQUAL, push);
    emit_locked(a, Bts, at(object, STATE_OFFSET as i32), Imm(LOCKED.ilog2() as i32));
    a.branch(Condition::BELOW, slow);
    emit(a, Mov, Qword, SCRATCH, Reg(object));
    a.bind(push);
    emit(a, Mov, Qword, at(top, 0), SCRATCH);
    emit(a, Add, Qword, Reg(top), Imm(8));
    emit(a, Mov, Qword, in_thread(thread::LOCK_TOP), Reg(top));
}

fn load_lock_below(a: &mut impl Assembler, result: Register, top: Register) {
    emit(a, Mov, Qword, Reg(result), at(top, -8));
    emit(a, And, Qword, Reg(result), Imm(!RECURSIVE as i32));
}

/// Loads the object whose monitor was entered last. It changes no other register.
pub fn load_last_lock(a: &mut impl Assembler, result: Register) {
    emit(a, Mov, Qword, Reg(result), in_thread(thread::LOCK_TOP));
    load_lock_below(a, result, result);
}

/// Gives the condition under which the object's monitor is the one that was entered last.
pub fn test_last_lock(a: &mut impl Assembler, object: Register) -> Condition {
    load_last_lock(a, R11);
    emit(a, Cmp, Qword, SCRATCH, Reg(object));
    Condition::EQUAL
}

/// Leaves the monitor that was entered last. This never collects or throws.
pub fn unlock_last(a: &mut impl Assembler) {
    let (done, state) = (a.label(), at(R11, STATE_OFFSET as i32));
    emit(a, Mov, Qword, SCRATCH, in_thread(thread::LOCK_TOP));
    emit(a, Sub, Qword, SCRATCH, Imm(8));
    emit(a, Mov, Qword, in_thread(thread::LOCK_TOP), SCRATCH);
    emit(a, Mov, Qword, SCRATCH, at(R11, 0));
    emit(a, Test, Byte, SCRATCH, Imm(RECURSIVE as i32));
    a.skip(Condition::NOT_EQUAL, done);
    if layout::unlocks_plainly() {
        emit(a, Test, Byte, state, Imm((SHARED as i8).into()));
        a.detour(Condition::NOT_EQUAL, done, move |a| release_atomically(a, done));
        emit(a, And, Byte, state, Imm((!LOCKED as i8).into()));
        // The first contender may have come since the test, and the store may have wiped out its mark.
        emit(a, Test, Byte, state, Imm((SHARED as i8).into()));
        a.detour(Condition::NOT_EQUAL, done, move |a| {
            emit_locked(a, Bts, state, Imm(CONTENDED.ilog2() as i32));
            wake_contender(a);
        });
    } else {
        release_atomically(a, done);
    }
    a.bind(done);
}

/// The object is in `r11`.
fn release_atomically<A: Assembler>(a: &mut A, done: A::Label) {
    let state = at(R11, STATE_OFFSET as i32);
    emit_locked(a, And, state, Imm(!LOCKED as i32));
    emit(a, Test, Byte, state, Imm(CONTENDED as i32));
    a.skip(Condition::EQUAL, done);
    wake_contender(a);
}

fn wake_contender(a: &mut impl Assembler) {
    set_arguments(a, &[Operand::Register(R11)]);
    a.call_stub(stubs().runtime(Entry::WakeContender));
}

/// Leaves in `r11d` the answer of the class in `holder` to `selector`, from `miss_stub` if its table has none at hand.
pub fn answer_selector(a: &mut impl Assembler, holder: Register, selector: Operand, miss_stub: usize) {
    let done = a.label();
    emit(a, Mov, Dword, SCRATCH, at(holder, class::SELECTOR_MASK));
    emit(a, And, Dword, SCRATCH, selector.into());
    emit(a, Add, Dword, SCRATCH, at(holder, class::SELECTOR_TABLE));
    emit(a, Cmp, Dword, at(R11, 0), selector.into());
    a.detour(Condition::NOT_EQUAL, done, move |a| {
        set_arguments(a, &[Operand::Register(holder), selector]);
        a.call_stub(miss_stub);
    });
    emit(a, Mov, Dword, SCRATCH, at(R11, 4));
    a.bind(done);
}

fn test_answer(a: &mut impl Assembler) -> Condition {
    emit(a, Test, Dword, SCRATCH, SCRATCH);
    Condition::NOT_EQUAL
}

/// Gives the condition under which the class in `sub` is a subtype of `wanted`. If `wanted` has a place in the display,
/// `sub` may be `r11`.
pub fn test_known_subtype(a: &mut impl Assembler, sub: Register, wanted: ClassRef) -> Condition {
    if wanted.display_offset != 0 {
        emit(a, Cmp, Dword, at(sub, wanted.display_offset as i32), Imm(wanted.address() as i32));
        return Condition::EQUAL;
    }
    answer_selector(a, sub, Operand::Constant(wanted.selector), stubs().selector_miss);
    test_answer(a)
}

/// Asks whether the class in `sub` is a subtype of that in `wanted`. If the display decides, it skips to `yes` or
/// branches to `no`; else it gives the condition that means yes. It changes `spare`, or without one borrows `wanted`.
pub fn test_subtype<A: Assembler>(
    a: &mut A,
    sub: Register,
    wanted: Register,
    spare: Option<Register>,
    [yes, no]: [A::Label; 2],
) -> Condition {
    emit(a, Mov, Dword, SCRATCH, at(wanted, class::DISPLAY_OFFSET));
    emit(a, Cmp, Dword, Reg(wanted), Mem(Memory { base: Some(sub), index: Some((R11, 0)), offset: 0 }));
    a.skip(Condition::EQUAL, yes);
    emit(a, Test, Dword, SCRATCH, SCRATCH);
    a.branch(Condition::NOT_EQUAL, no);
    let selector = spare.unwrap_or(wanted);
    if spare.is_none() {
        a.add_bytes(&encoding::push(wanted));
    }
    emit(a, Mov, Dword, Reg(selector), at(wanted, class::SELECTOR));
    answer_selector(a, sub, Operand::Register(selector), stubs().selector_miss);
    if spare.is_none() {
        a.add_bytes(&encoding::pop(wanted));
    }
    test_answer(a)
}

/// Gives the condition under which the class of the non-null `object` has the trait.
pub fn test_trait(a: &mut impl Assembler, object: Register, wanted: Trait) -> Condition {
    emit(a, Mov, Dword, SCRATCH, at(object, 0));
    emit(a, Test, Dword, at(R11, class::TRAITS), Imm(wanted as i32));
    Condition::NOT_EQUAL
}

/// Skips to `yes` if the class is initialized. Else it gives the condition under which this thread is initializing it.
pub fn test_initialized<A: Assembler>(a: &mut A, class: Memory, yes: A::Label) -> Condition {
    emit(a, Cmp, Byte, Mem(class.plus(class::STATE)), Imm(State::Initialized as i32));
    a.skip(Condition::EQUAL, yes);
    emit(a, Cmp, Qword, Reg(R15), Mem(class.plus(class::INITIALIZING_THREAD)));
    Condition::EQUAL
}
