//! Decoded instructions: opcodes that differ only in type or operand width are folded together.

use crate::descriptor;
use crate::kind::Kind;
use crate::pool::ConstantPool;

/// Branch targets are absolute offsets, and a bare `u16` is a local's slot or a pool index.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Insn<'a> {
    Nop,
    Null,
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Ldc(u16),
    Load(Kind, u16),
    Store(Kind, u16),
    Increment(u16, i16),
    /// `Byte` covers arrays of booleans, here and in `ArrayStore`.
    ArrayLoad(Kind),
    ArrayStore(Kind),
    ArrayLength,
    Stack(StackOp),
    Binary(Kind, BinaryOp),
    Negate(Kind),
    /// From the first kind to the second.
    Convert(Kind, Kind),
    Compare {
        kind: Kind,
        nan_is_less: bool,
    },
    /// Compares an `Int` with zero or a `Reference` with null.
    IfZero(Kind, Condition, usize),
    IfCompare(Kind, Condition, usize),
    Goto(usize),
    Jsr(usize),
    Ret(u16),
    Switch(Switch<'a>),
    Return(Kind),
    GetStatic(u16),
    PutStatic(u16),
    GetField(u16),
    PutField(u16),
    Invoke(InvokeKind, u16),
    New(u16),
    NewArray(Kind),
    NewReferenceArray(u16),
    NewMultiArray(u16, u8),
    Throw,
    CheckCast(u16),
    InstanceOf(u16),
    MonitorEnter,
    MonitorExit,
}

impl Insn<'_> {
    /// Whether the next instruction can follow this one; after a `jsr` it does so once the subroutine returns.
    #[inline]
    pub fn falls_through(&self) -> bool {
        !matches!(self, Insn::Goto(_) | Insn::Ret(_) | Insn::Switch(_) | Insn::Return(_) | Insn::Throw)
    }

    /// Whether this is the last instruction of its basic block.
    #[inline]
    pub fn ends_block(&self) -> bool {
        !self.falls_through() || matches!(self, Insn::IfZero(..) | Insn::IfCompare(..) | Insn::Jsr(_))
    }

    /// The offsets that this instruction names, with repeats. A switch's default comes first.
    #[inline]
    pub fn targets(&self) -> impl Iterator<Item = usize> {
        let (first, switch) = match *self {
            Insn::IfZero(_, _, target) | Insn::IfCompare(_, _, target) | Insn::Goto(target) | Insn::Jsr(target) => {
                (Some(target), None)
            }
            Insn::Switch(switch) => (Some(switch.default()), Some(switch)),
            _ => (None, None),
        };
        first.into_iter().chain(switch.into_iter().flat_map(|switch| switch.cases().map(|(_, target)| target)))
    }

    /// Whether the instruction itself can raise an exception, linkage errors included. Returns count as safe.
    pub fn can_throw(&self) -> bool {
        use Insn::*;
        match self {
            Binary(kind, operation) => !kind.is_floating() && matches!(operation, BinaryOp::Div | BinaryOp::Rem),
            Ldc(_) | ArrayLoad(_) | ArrayStore(_) | ArrayLength | GetStatic(_) | PutStatic(_) | GetField(_)
            | PutField(_) | Invoke(..) | New(_) | NewArray(_) | NewReferenceArray(_) | NewMultiArray(..) | Throw
            | CheckCast(_) | InstanceOf(_) | MonitorEnter | MonitorExit => true,
            _ => false,
        }
    }

    /// The number of stack slots popped and the kind then pushed, `Void` for nothing.
    /// A `Stack` instruction gives `(0, Void)`: see [`StackOp::shuffle`].
    #[inline]
    pub fn stack_effect(&self, pool: &ConstantPool) -> (usize, Kind) {
        use Kind::{Int, Reference, Void};
        let field = |index| Kind::of(pool.member_descriptor(index)).on_stack();
        match *self {
            Insn::Nop | Insn::Increment(..) | Insn::Goto(_) | Insn::Ret(_) | Insn::Stack(_) => (0, Void),
            Insn::Null | Insn::New(_) | Insn::Jsr(_) => (0, Reference),
            Insn::Int(_) => (0, Int),
            Insn::Long(_) => (0, Kind::Long),
            Insn::Float(_) => (0, Kind::Float),
            Insn::Double(_) => (0, Kind::Double),
            Insn::Ldc(index) => (0, pool.constant_kind(index)),
            Insn::Load(kind, _) => (0, kind),
            Insn::Store(kind, _) | Insn::Return(kind) => (kind.slots(), Void),
            Insn::ArrayLoad(kind) => (2, kind.on_stack()),
            Insn::ArrayStore(kind) => (2 + kind.slots(), Void),
            Insn::ArrayLength | Insn::InstanceOf(_) => (1, Int),
            Insn::Binary(kind, operation) => (kind.slots() + if operation.is_shift() { 1 } else { kind.slots() }, kind),
            Insn::Negate(kind) => (kind.slots(), kind),
            Insn::Convert(from, to) => (from.slots(), to.on_stack()),
            Insn::Compare { kind, .. } => (2 * kind.slots(), Int),
            Insn::IfZero(..) | Insn::Switch(_) | Insn::Throw | Insn::MonitorEnter | Insn::MonitorExit => (1, Void),
            Insn::IfCompare(..) => (2, Void),
            Insn::GetStatic(index) => (0, field(index)),
            Insn::PutStatic(index) => (field(index).slots(), Void),
            Insn::GetField(index) => (1, field(index)),
            Insn::PutField(index) => (1 + field(index).slots(), Void),
            Insn::Invoke(kind, index) => {
                let method = pool.member_descriptor(index);
                let popped = descriptor::parameter_slots(method) + usize::from(kind.has_receiver());
                (popped, Kind::of(descriptor::result(method)).on_stack())
            }
            Insn::NewArray(_) | Insn::NewReferenceArray(_) | Insn::CheckCast(_) => (1, Reference),
            Insn::NewMultiArray(_, dimensions) => (dimensions.into(), Reference),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum StackOp {
    Pop,
    Pop2,
    Dup,
    DupX1,
    DupX2,
    Dup2,
    Dup2X1,
    Dup2X2,
    Swap,
}

impl StackOp {
    /// The number of slots popped, and the slots pushed as indices into the popped ones, of which 0 is the deepest.
    pub const fn shuffle(self) -> (usize, &'static [usize]) {
        match self {
            StackOp::Pop => (1, &[]),
            StackOp::Pop2 => (2, &[]),
            StackOp::Dup => (1, &[0, 0]),
            StackOp::DupX1 => (2, &[1, 0, 1]),
            StackOp::DupX2 => (3, &[2, 0, 1, 2]),
            StackOp::Dup2 => (2, &[0, 1, 0, 1]),
            StackOp::Dup2X1 => (3, &[1, 2, 0, 1, 2]),
            StackOp::Dup2X2 => (4, &[2, 3, 0, 1, 2, 3]),
            StackOp::Swap => (2, &[1, 0]),
        }
    }

    /// Shuffles a stack that has one item a slot. Gives false, and leaves it alone, if it is too shallow.
    #[inline]
    #[must_use]
    pub fn apply<T: Copy>(self, stack: &mut Vec<T>) -> bool {
        let (popped, pushed) = self.shuffle();
        let Some(base) = stack.len().checked_sub(popped) else { return false };
        let operands: [T; 4] = std::array::from_fn(|i| stack[base + i.min(popped - 1)]);
        stack.truncate(base);
        stack.extend(pushed.iter().map(|&i| operands[i]));
        true
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Shl,
    Shr,
    Ushr,
    And,
    Or,
    Xor,
}

impl BinaryOp {
    /// A shift's right operand is an `int` whatever its left one is.
    pub const fn is_shift(self) -> bool {
        matches!(self, BinaryOp::Shl | BinaryOp::Shr | BinaryOp::Ushr)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum InvokeKind {
    Virtual,
    Special,
    Static,
    Interface,
    Dynamic,
}

impl InvokeKind {
    pub const fn has_receiver(self) -> bool {
        !matches!(self, InvokeKind::Static | InvokeKind::Dynamic)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Condition {
    Eq,
    Ne,
    Lt,
    Ge,
    Gt,
    Le,
}

/// A `tableswitch` or a `lookupswitch`, read in place.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Switch<'a> {
    pub(super) bci: u32,
    pub(super) default_offset: i32,
    /// A table's first key.
    pub(super) low: Option<i32>,
    /// A table's offsets, or else pairs of key and offset.
    pub(super) words: &'a [[u8; 4]],
}

impl<'a> Switch<'a> {
    pub fn default(&self) -> usize {
        self.target(self.default_offset)
    }

    /// Whether the keys are consecutive.
    pub fn is_table(&self) -> bool {
        self.low.is_some()
    }

    pub fn len(&self) -> usize {
        if self.is_table() { self.words.len() } else { self.words.len() / 2 }
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// A case's key and target.
    #[inline]
    pub fn case(&self, index: usize) -> (i32, usize) {
        let word = |at: usize| i32::from_be_bytes(self.words[at]);
        match self.low {
            Some(low) => (low.wrapping_add(index as i32), self.target(word(index))),
            None => (word(2 * index), self.target(word(2 * index + 1))),
        }
    }

    pub fn cases(&self) -> impl ExactSizeIterator<Item = (i32, usize)> + DoubleEndedIterator + use<'a> {
        let switch = *self;
        (0..self.len()).map(move |index| switch.case(index))
    }

    fn target(&self, offset: i32) -> usize {
        (self.bci as usize).wrapping_add_signed(offset as isize)
    }
}
