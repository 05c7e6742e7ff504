//! The operations of the IR. [`super::properties`] says what each may do.

use derny_classfile::Kind;
use derny_vm::code::convention::Location;
use derny_vm::code::entries::Entry;
use derny_vm::code::leaves::Leaf;
use derny_vm::code::optimized::Reason;
use derny_vm::code::values::Signature;
use derny_vm::model::classes::{CallTarget, Class, ClassRef, FieldRef, MethodRef, Trait};
use derny_vm::model::object::layout;
use derny_vm::probes::counters::{CountedWord, Counter, Sum};
use derny_vm::probes::{Mask, ProbeRef};

use super::arithmetic::bits_of;

/// What a node gives. An int has zeros in the upper half of its register. A class is an int.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ty {
    Void,
    Int,
    Long,
    Float,
    Double,
    Ref,
    /// Several lanes. The operations on it know their [`Shape`].
    Vector,
}

impl Ty {
    pub fn of(kind: Kind) -> Ty {
        match kind.on_stack() {
            Kind::Void => Ty::Void,
            Kind::Long => Ty::Long,
            Kind::Float => Ty::Float,
            Kind::Double => Ty::Double,
            Kind::Reference => Ty::Ref,
            _ => Ty::Int,
        }
    }

    pub fn kind(self) -> Kind {
        match self {
            Ty::Void | Ty::Vector => Kind::Void,
            Ty::Int => Kind::Int,
            Ty::Long => Kind::Long,
            Ty::Float => Kind::Float,
            Ty::Double => Kind::Double,
            Ty::Ref => Kind::Reference,
        }
    }

    /// Whether values of this type live in `xmm` registers.
    pub fn is_floating(self) -> bool {
        matches!(self, Ty::Float | Ty::Double | Ty::Vector)
    }

    pub fn is_wide(self) -> bool {
        matches!(self, Ty::Long | Ty::Double | Ty::Ref)
    }

    pub fn bits(self) -> u32 {
        match self {
            Ty::Int | Ty::Long => bits_of(self.kind()),
            _ if self.is_wide() => 64,
            _ => 32,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// An integer divisor must not be zero.
    Div,
    Rem,
    /// The count of a shift is an int, of which only the low five or six bits matter.
    Shl,
    Shr,
    Ushr,
    RotateLeft,
    And,
    Or,
    Xor,
    /// As `Math` has them: of floats, NaN if either is, and -0.0 is less than 0.0.
    Min,
    Max,
    /// The upper half of the signed product of two longs.
    MulHigh,
    UnsignedMulHigh,
    /// `(bits, mask)`, as `Long` has them.
    Compress,
    Expand,
}

impl Binary {
    pub fn is_commutative(self) -> bool {
        use Binary::{Add, And, Max, Min, Mul, MulHigh, Or, UnsignedMulHigh, Xor};
        matches!(self, Add | Mul | And | Or | Xor | Min | Max | MulHigh | UnsignedMulHigh)
    }

    pub fn is_shift(self) -> bool {
        matches!(self, Binary::Shl | Binary::Shr | Binary::Ushr | Binary::RotateLeft)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Negate,
    /// Of floats and doubles only, as are the next four.
    Abs,
    Sqrt,
    Floor,
    Ceil,
    Rint,
    BitCount,
    LeadingZeros,
    TrailingZeros,
    ReverseBytes,
    /// Between a float and the 16 bits of a half-precision one, in an int. A NaN becomes a quiet one.
    ToHalf,
    FromHalf,
    /// From an int to a byte, char or short, and back.
    Narrow(Kind),
    /// Java's conversion from the input's type to the node's.
    Convert,
    /// The same bits as another type; from an int to a long, zero-extended.
    Reinterpret,
}

/// A question about one or two inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Question {
    /// No inputs.
    Always,
    /// With floats, these three are false if either input is NaN.
    Equal,
    Less,
    /// Of floats only: for integers it is a negated `Less`.
    LessOrEqual,
    /// Unsigned.
    Below,
    /// The inputs have no set bit in common.
    Disjoint,
    /// The sum, difference or product of two signed integers does not fit their type.
    Overflows(Binary),
    /// `(object)`. `on_null` is the answer for null, if the object may be null.
    Instance {
        class: ClassRef,
        is_exact: bool,
        on_null: Option<bool>,
    },
    /// `(object or null)`: it is null or an array.
    Array,
    /// `(object or null)`: its class has the trait.
    HasTrait(Trait),
    /// `(class, supertype)`.
    Subtype,
    /// `(object or null, component class)`: may the object be stored in such an array?
    Storable,
    /// No inputs: the class is initialized, or this thread is initializing it.
    Initialized(ClassRef),
    /// `(object)`: its monitor is the one that the thread entered last.
    LastLocked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Test {
    pub question: Question,
    /// The answer with which the test passes.
    pub expects: bool,
}

impl Question {
    pub fn is(self, expects: bool) -> Test {
        Test { question: self, expects }
    }
}

impl Test {
    pub fn negated(self) -> Test {
        self.question.is(!self.expects)
    }
}

/// A part of memory that no access to another part touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    Field(FieldRef),
    /// A field that is written once, before anything reads it.
    FixedField(FieldRef),
    /// The elements of all arrays of one kind. Booleans count as bytes.
    Elements(Kind),
    /// An object's class.
    Class,
    Length,
    /// A word of a class that never changes.
    Metadata,
    /// The entry for this method in a class's vtable.
    Vtable(MethodRef),
    /// Any of these, or memory outside the heap.
    Anywhere,
}

impl Place {
    pub fn elements(kind: Kind) -> Place {
        Place::Elements(if kind == Kind::Boolean { Kind::Byte } else { kind })
    }

    pub fn is_immutable(self) -> bool {
        matches!(self, Place::FixedField(_) | Place::Class | Place::Length | Place::Metadata | Place::Vtable(_))
    }
}

/// A load or store at `base + offset + (index << scale)`. The index is optional.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub place: Place,
    pub kind: Kind,
    pub offset: i32,
    pub scale: u8,
    /// It is neither removed nor moved, and no load moves from after it to before it.
    pub is_ordered: bool,
    /// Only the code that asked for it knows why it is safe, so it is never moved.
    pub is_unchecked: bool,
    /// Its place is [`Place::Anywhere`], but is known to be in no object.
    pub is_outside_heap: bool,
    /// The write barrier is known to be needless.
    pub skips_barrier: bool,
    /// After lowering: a byte is loaded without its sign.
    pub is_unsigned: bool,
}

impl Access {
    pub fn new(place: Place, kind: Kind, offset: usize) -> Self {
        Self {
            place,
            kind,
            offset: offset as i32,
            scale: 0,
            is_ordered: false,
            is_unchecked: false,
            is_outside_heap: false,
            skips_barrier: false,
            is_unsigned: false,
        }
    }

    pub fn element(kind: Kind) -> Self {
        Self { scale: kind.size().ilog2() as u8, ..Self::new(Place::elements(kind), kind, layout::array_base()) }
    }

    /// Whether it takes whole elements of such an array, as they are stored.
    pub fn is_element_of(self, array: ClassRef) -> bool {
        let stored = Place::elements(array.stored_element_kind());
        let is_aligned = (self.offset as usize).wrapping_sub(layout::array_base()).is_multiple_of(self.kind.size());
        array.is_array() && self.place == stored && Place::elements(self.kind) == stored && is_aligned
    }

    pub fn class() -> Self {
        Self::new(Place::Class, Kind::Int, layout::CLASS_OFFSET)
    }

    pub fn length() -> Self {
        Self::new(Place::Length, Kind::Int, layout::LENGTH_OFFSET)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atomic {
    /// `(new, expected, base, index)`: gives whether it stored.
    CompareAndSet,
    /// The same, and gives what was there.
    CompareAndExchange,
    /// `(value, base, index)`: gives what was there.
    Exchange,
    Add,
}

/// What a vector holds. It need not fill a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub kind: Kind,
    pub lanes: u8,
}

impl Shape {
    pub fn new(kind: Kind, lanes: usize) -> Self {
        Self { kind, lanes: lanes as u8 }
    }

    /// The same bytes as lanes of another kind.
    pub fn viewed_as(self, kind: Kind) -> Self {
        Self::new(kind, self.size() / kind.size())
    }

    /// In bytes.
    pub fn size(self) -> usize {
        self.kind.size() * usize::from(self.lanes)
    }
}

/// A class of the Vector API, whose objects stand for vectors of one shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Species {
    pub class: ClassRef,
    pub shape: Shape,
    /// Its vectors have all ones or zeros in each lane, and its objects have booleans.
    pub is_mask: bool,
}

impl Species {
    /// The field that holds an object's array, if the class is one of the Vector API's.
    pub fn payload_of(class: ClassRef) -> Option<FieldRef> {
        let base = class.ancestry().find(|base| base.name() == "jdk/internal/vm/vector/VectorSupport$VectorPayload")?;
        base.declared_field("payload", "Ljava/lang/Object;").filter(|_| base.loader.is_boot())
    }

    pub fn payload(self) -> FieldRef {
        Self::payload_of(self.class).expect("a species has a payload")
    }

    pub fn array_class(self) -> ClassRef {
        Class::primitive_array(if self.is_mask { Kind::Boolean } else { self.shape.kind })
    }
}

/// An operation on all lanes of a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lanes {
    /// `(scalar)`.
    Broadcast,
    /// Ints that count up from zero.
    Numbers,
    /// `(base, index)`: gives an int, the lane that the element has in an aligned vector. It is good only as a hint.
    Phase(Access),
    /// `(base, index)`.
    Load(Access),
    /// `(vector, base, index)`.
    Store(Access),
    /// `(mask, base, index)`: touches only the lanes of the mask, and gives zero for the others.
    MaskedLoad(Access),
    /// `(mask, vector, base, index)`.
    MaskedStore(Access),
    /// `(mask, array, indices)`: the elements at those ints, and zero outside the mask.
    Gather(Access),
    /// `(mask, array, indices, vector)`: stores the lanes of the mask, in their order.
    Scatter(Access),
    /// A shift takes one constant count for all lanes.
    Binary(Binary),
    /// `(vector, counts)`, each of which is less than the width of a lane.
    ShiftEach(Binary),
    /// The products of the unsigned lower halves of longs.
    MultiplyHalves,
    FusedMultiplyAdd,
    /// With [`Unary::ToHalf`] and [`Unary::FromHalf`], the shape is that of the floats, and the halves are shorts.
    Unary(Unary),
    /// `(vector, indices)`, each of which names a lane.
    Permute,
    /// `(vector, mask)`: [`Binary::Compress`] or [`Binary::Expand`], with lanes for bits.
    Pack(Binary),
    /// `(vector)` of this shape: the same, with zeros after it.
    Extend,
    /// `(vector)`: this lane, as a scalar. The upper bits of a narrow one may be anything.
    Extract(u8),
    /// `(vector)`: a long with the top bit of each lane. Where it is narrower than 16 bytes, more bits may follow.
    Signs,
    /// The signs of a [`Lanes::Compare`], without the vector between.
    CompareToBits(Question),
    /// `(long)`: a mask that has the lanes whose bits are set.
    FromBits,
    /// Java's conversion, from as many lanes of this kind. From floats to ints, what does not fit gives the least int.
    Convert(Kind),
    /// All ones where the answer is yes, and else zero.
    Compare(Question),
    /// `(vector)`: combines the lanes into a scalar.
    Reduce(Binary),
    /// No vector is in a register after this.
    Finish,
}

impl Lanes {
    /// The type of the result, for lanes of this kind.
    pub fn ty(self, kind: Kind) -> Ty {
        match self {
            Lanes::Store(_) | Lanes::MaskedStore(_) | Lanes::Scatter(_) | Lanes::Finish => Ty::Void,
            Lanes::Reduce(_) | Lanes::Extract(_) => Ty::of(kind),
            Lanes::Phase(_) => Ty::Int,
            Lanes::Signs | Lanes::CompareToBits(_) => Ty::Long,
            _ => Ty::Vector,
        }
    }

    /// The access, and the position of its base among the inputs.
    pub fn access(&mut self) -> Option<(&mut Access, usize)> {
        match self {
            Lanes::Load(access) | Lanes::Phase(access) => Some((access, 0)),
            Lanes::Store(access) | Lanes::MaskedLoad(access) => Some((access, 1)),
            Lanes::MaskedStore(access) => Some((access, 2)),
            _ => None,
        }
    }
}

/// The integer lanes that are as wide as these.
pub fn integer_like(kind: Kind) -> Kind {
    [Kind::Byte, Kind::Short, Kind::Int, Kind::Long][kind.size().ilog2() as usize]
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// The bits, sign-extended. As a reference, zero is null. Constants are in no block.
    Constant(i64),
    /// An index into the graph's objects.
    Object(u16),
    /// These two are ints, whose bits only the backend asks for.
    Class(ClassRef),
    Method(MethodRef),
    /// An odd address as a reference, which the collector skips.
    Odd(u32),
    Parameter(Location),
    /// A slot of the baseline frame that on-stack replacement takes over.
    OsrValue(u16),
    /// One input for each predecessor.
    Phi,
    /// The first node of a landing pad, for the handler at `bci` of the scope at `depth`.
    Exception {
        depth: u8,
        bci: u16,
    },
    /// Stands in states for an object whose allocation was removed.
    Virtual,

    Binary(Binary),
    Unary(Unary),
    /// `(a, b, c)`: `a * b + c`, rounded once.
    FusedMultiplyAdd,
    /// `(base, index)`: `base + (index << scale) + offset`.
    ScaledAdd {
        scale: u8,
        offset: i32,
    },
    /// `lcmp`, `fcmpl` and their kin, and `Integer.compare`.
    Compare {
        nan_is_less: bool,
    },
    /// `(if passed, if failed, the test's inputs...)`.
    Select(Test),
    Vector(Lanes, Shape),
    /// `(vector)`: an object of the Vector API. It is allocated only where a later pass finds that it has to be.
    Packed(Species),
    /// `(object)`: the vector that it stands for.
    Unpacked(Species),
    CurrentThread,
    /// `(value, object)`: gives the object, which is from `valueOf` and holds the value in this field.
    Boxed(FieldRef),

    /// `(base, index)`.
    Load(Access),
    /// `(value, base, index)`.
    Store(Access),
    Atomic(Atomic, Access),
    /// Orders the compiler's accesses, and if `is_full` the processor's too.
    Fence {
        is_full: bool,
    },
    New(ClassRef),
    /// `(length, array class)`, with elements of this kind.
    NewArray(Kind),
    /// `(lengths...)`.
    NewMultiArray(ClassRef),
    /// `(marker, parts...)`: a value, or null.
    Value(ClassRef),
    /// `(reference)`: for 0 its marker, and from 1 on its parts as a value of this class, which are zero if it is none.
    Part(ClassRef, u16),
    /// `(marker, parts...)`: the marker, or if that is odd a new buffer.
    Buffer(ClassRef),
    /// A part of the scalarized result of the call that it follows.
    ResultPart(Location),
    /// `(object)`. The state is the one with the monitor held.
    Lock,
    /// `(object)`, which is the last one locked.
    Unlock,
    /// With inputs it is `(answer, objects...)`, and gives the answer of a [`Op::Watched`], made anew if it has stopped.
    Poll,
    /// Offers its state to passes that want to add a guard or an allocation here. It emits nothing.
    Checkpoint,
    /// `(object)`: `Reference.reachabilityFence`.
    KeepAlive,
    /// `(value)`, which has to be computed, and counts as escaping.
    Blackhole,
    SpinHint,
    /// Deoptimizes unless the test passes.
    Guard(Test, Reason),
    /// The test is sure to pass here, for a reason that the graph does not show. It emits nothing.
    Assume(Test),
    /// The state has given the arguments away. `is_cached` dispatches through an inline cache.
    Call {
        target: CallTarget,
        is_cached: bool,
        /// The form of the inputs and the result, if it has values.
        signature: Option<&'static Signature>,
    },
    /// A call of Rust that reads arrays and may write the elements of one kind.
    Leaf(Leaf, Option<Kind>),
    /// A runtime entry that throws.
    Throw(Entry),

    /// `(object, index or offset, value or count)`, as many as it has: tests the probe's filter and calls its tool. One that
    /// `is_pretested` has an [`Op::Watched`]'s answer as a further input, and does nothing if that is zero.
    Probe {
        probe: ProbeRef,
        is_pretested: bool,
    },
    /// The same for one that runs Java code. The state is the one after it.
    RuntimeProbe(ProbeRef),
    /// `(objects...)`: not zero if a sampled probe would fire on one of them, or without one.
    Watched {
        may_be_null: bool,
        mask: Mask,
    },
    /// `(object, index)`: where the access would go at this very point, as a long.
    Address(Access),
    /// What the thread holds at this offset, at this very point.
    InThread(i32),
    /// Not zero if the thread is silent.
    Silence,
    SetInSnippet(bool),
    /// The object whose monitor was entered last.
    LastLock,
    /// `(amount)`, a long: the placeholder of a counted event. It is no barrier to any access.
    Count(Counter),
    /// `(amount, index)`: the same for a row of words, which starts at this offset in the thread.
    CountAt(i32),
    /// `(amount)`, any long.
    AddToSum(Sum),
    /// `(amount)`: what a count is lowered to, one instruction that loads, adds and stores.
    Increment(CountedWord),
    /// Adds one to the word of a profile at this address.
    Tally(u32),
    /// `(object or null)`: counts its class in the type profile at this address.
    TallyClass(u32),

    Goto,
    /// To the first successor if the test passes.
    Branch(Test),
    /// `(index)`, which is within the table. It holds an index into the graph's jump tables.
    Switch(u32),
    /// Follows a call or throw. Its successors are the landing pads, after the block where a call returns.
    Catch,
    /// `(result)`, or the marker and the parts of a scalarized one.
    Return,
    Unreachable,
}

impl Op {
    /// Whether it gives an object that nothing else refers to yet.
    pub fn is_allocation(&self) -> bool {
        matches!(self, Op::New(_) | Op::NewArray(_))
    }

    /// The same guard, branch, select or assumption with another test.
    pub fn with_test(mut self, new: Test) -> Op {
        if let Op::Guard(test, _) | Op::Branch(test) | Op::Select(test) | Op::Assume(test) = &mut self {
            *test = new;
        }
        self
    }

    /// The test, and the position of its first input.
    pub fn test(&self) -> Option<(Test, usize)> {
        match *self {
            Op::Guard(test, _) | Op::Branch(test) | Op::Assume(test) => Some((test, 0)),
            Op::Select(test) => Some((test, 2)),
            _ => None,
        }
    }
}
