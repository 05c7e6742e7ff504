//! What each operation may do, as one row of a table. The table has no default, so a new operation does not compile
//! until it has said where it may move, what it writes and whether it can stop.

use derny_vm::code::leaves::Leaf;
use derny_vm::probes::Filter;

use super::{Access, Binary, Graph, Lanes, NodeId, Op, Place, Question};

/// Accesses this far past null are sure to fault.
pub const FAULTING_RANGE: i32 = 1 << 20;

/// Why a node is in the graph.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Nature {
    /// It is in no block.
    Constant,
    /// Its result depends on its inputs alone.
    Pure,
    /// It is there only for its result.
    Droppable,
    /// It has to run, and running it twice does no harm.
    Kept,
    /// Running it twice would show, to the program or to a tool.
    Effect,
    /// It informs passes, and emits nothing.
    Marker,
    Terminator,
}

/// Where a node may be moved, given that its inputs are there and that it reads the same from memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Free,
    /// Only below the witnesses in its [`super::Node::proof`].
    Proven,
    Fixed,
}

/// What an operation may overwrite.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writes {
    Nothing,
    Only(Place),
    /// It may also see what other threads have written.
    Everything,
}

/// What becomes of a node's state.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stop {
    /// It needs none.
    Never,
    /// The interpreter may take over, and then does the node's work again.
    Restarts,
    /// The same, and a collection may happen from which the code goes on.
    Collects,
    /// A collection may happen, and the state is not one from which to do the node's work again.
    Waits,
}

impl Writes {
    #[inline]
    fn of(store: Access) -> Self {
        match store.place {
            _ if store.is_ordered => Writes::Everything,
            Place::Anywhere if !store.is_outside_heap => Writes::Everything,
            place => Writes::Only(place),
        }
    }

    pub fn includes(self, place: Place) -> bool {
        match self {
            Writes::Nothing => false,
            Writes::Only(written) => written == place || place == Place::Anywhere,
            Writes::Everything => !place.is_immutable(),
        }
    }
}

impl Question {
    pub fn motion(self) -> Motion {
        match self {
            // These follow a pointer without testing it.
            Question::Instance { on_null: None, .. } | Question::Subtype | Question::Storable => Motion::Proven,
            Question::Equal | Question::Less | Question::LessOrEqual | Question::Below | Question::Disjoint => {
                Motion::Free
            }
            Question::Overflows(_) => Motion::Free,
            Question::Instance { .. } | Question::Array | Question::HasTrait(_) | Question::Initialized(_) => {
                Motion::Free
            }
            // The answer means something only at this very point.
            Question::Always | Question::LastLocked => Motion::Fixed,
        }
    }
}

impl Op {
    #[rustfmt::skip]
    #[inline(always)]
    fn row(&self) -> (Nature, Motion, Writes, Stop) {
        use {Motion::*, Nature::*, Stop::*, Writes::*};
        let effect_if = |shows: bool| if shows { Effect } else { Kept };
        match *self {
            Op::Constant(_) | Op::Object(_) | Op::Odd(_)                => (Constant, Fixed, Nothing, Never),
            Op::Class(_) | Op::Method(_)                                => (Constant, Fixed, Nothing, Never),
            Op::Parameter(_) | Op::OsrValue(_) | Op::Phi                => (Droppable, Fixed, Nothing, Never),
            Op::Exception { .. } | Op::Virtual                          => (Kept, Fixed, Nothing, Never),

            Op::Binary(Binary::Div | Binary::Rem)                       => (Pure, Proven, Nothing, Never),
            Op::Binary(_) | Op::Unary(_) | Op::Compare { .. }           => (Pure, Free, Nothing, Never),
            Op::FusedMultiplyAdd | Op::ScaledAdd { .. }                 => (Pure, Free, Nothing, Never),
            Op::Select(test)                                            => (Pure, test.question.motion(), Nothing, Never),
            Op::CurrentThread | Op::Boxed(_) | Op::Silence              => (Pure, Free, Nothing, Never),

            Op::Vector(lanes, _) => match lanes {
                Lanes::Store(access) | Lanes::MaskedStore(access)       => (Effect, Fixed, Writes::of(access), Never),
                Lanes::Load(_) | Lanes::MaskedLoad(_) | Lanes::Phase(_) => (Droppable, Fixed, Nothing, Never),
                Lanes::Scatter(access)                                  => (Effect, Fixed, Writes::of(access), Never),
                Lanes::Gather(_)                                        => (Droppable, Fixed, Nothing, Never),
                Lanes::Finish                                           => (Kept, Fixed, Nothing, Never),
                Lanes::Broadcast | Lanes::Numbers | Lanes::FromBits     => (Pure, Free, Nothing, Never),
                Lanes::Binary(_) | Lanes::ShiftEach(_) | Lanes::Unary(_)=> (Pure, Free, Nothing, Never),
                Lanes::MultiplyHalves | Lanes::FusedMultiplyAdd         => (Pure, Free, Nothing, Never),
                Lanes::Convert(_) | Lanes::Permute | Lanes::Extend      => (Pure, Free, Nothing, Never),
                Lanes::Pack(_)                                          => (Pure, Free, Nothing, Never),
                Lanes::Compare(_) | Lanes::CompareToBits(_)             => (Pure, Free, Nothing, Never),
                Lanes::Reduce(_) | Lanes::Extract(_) | Lanes::Signs     => (Pure, Free, Nothing, Never),
            },
            Op::Packed(_)                                               => (Droppable, Fixed, Nothing, Restarts),
            Op::Unpacked(_)                                             => (Pure, Proven, Nothing, Never),

            Op::Load(Access { is_ordered: true, .. })                   => (Effect, Fixed, Everything, Never),
            Op::Load(Access { is_unchecked: true, .. })                 => (Droppable, Fixed, Nothing, Never),
            Op::Load(access) => match access.place {
                Place::Class | Place::Length                            => (Pure, Proven, Nothing, Never),
                Place::Metadata | Place::Vtable(_)                      => (Pure, Proven, Nothing, Never),
                Place::Field(_) | Place::FixedField(_)                  => (Droppable, Proven, Nothing, Never),
                Place::Elements(_)                                      => (Droppable, Proven, Nothing, Never),
                Place::Anywhere                                         => (Droppable, Fixed, Nothing, Never),
            },
            Op::Store(access)                                           => (Effect, Fixed, Writes::of(access), Never),
            Op::Atomic(..) | Op::Fence { .. } | Op::SpinHint            => (Effect, Fixed, Everything, Never),

            Op::New(_)                                                  => (Droppable, Fixed, Nothing, Collects),
            // These throw for a negative length.
            Op::NewArray(_) | Op::NewMultiArray(_)                      => (Kept, Fixed, Nothing, Collects),
            Op::Value(_) | Op::Part(..) | Op::ResultPart(_)             => (Droppable, Fixed, Nothing, Never),
            Op::Buffer(_)                                               => (Droppable, Fixed, Nothing, Waits),

            Op::Lock                                                    => (Effect, Fixed, Everything, Waits),
            Op::Unlock                                                  => (Effect, Fixed, Nothing, Never),
            Op::Poll                                                    => (Kept, Fixed, Nothing, Collects),
            Op::KeepAlive | Op::Blackhole                               => (Kept, Fixed, Nothing, Never),
            Op::Checkpoint                                              => (Marker, Fixed, Nothing, Restarts),
            Op::Assume(test)                                            => (Marker, test.question.motion(), Nothing, Never),
            Op::Guard(test, _) => match test.question {
                // From here on, the thread sees all that the class's initializer has written.
                Question::Initialized(_)                                => (Kept, Free, Everything, Restarts),
                question                                                => (Kept, question.motion(), Nothing, Restarts),
            },

            Op::Call { .. } | Op::Throw(_) | Op::RuntimeProbe(_)        => (Effect, Fixed, Everything, Waits),
            Op::Leaf(Leaf::CopyMemory | Leaf::SetMemory, _)             => (Effect, Fixed, Everything, Never),
            Op::Leaf(_, Some(kind))                                     => (Effect, Fixed, Only(Place::elements(kind)), Never),
            Op::Leaf(leaf, None)                                        => (effect_if(!leaf.is_pure()), Fixed, Nothing, Never),

            Op::Probe { probe, .. }                                     => (effect_if(!probe.needs().skips_redundant), Fixed, Nothing, Never),
            Op::Watched { .. } | Op::Address(_) | Op::InThread(_)       => (Droppable, Fixed, Nothing, Never),
            Op::SetInSnippet(_) | Op::LastLock                          => (Kept, Fixed, Nothing, Never),
            Op::Count(_) | Op::CountAt(_) | Op::Increment(_)            => (Effect, Fixed, Nothing, Never),
            Op::AddToSum(_)                                             => (Effect, Fixed, Nothing, Never),
            Op::Tally(_) | Op::TallyClass(_)                            => (Kept, Fixed, Nothing, Never),

            Op::Goto | Op::Branch(_) | Op::Switch(_)                    => (Terminator, Fixed, Nothing, Never),
            Op::Catch | Op::Return | Op::Unreachable                    => (Terminator, Fixed, Nothing, Never),
        }
    }

    #[inline]
    pub fn is_constant(&self) -> bool {
        self.row().0 == Nature::Constant
    }

    /// Whether the result depends on the inputs alone.
    #[inline]
    pub fn is_pure(&self) -> bool {
        self.row().0 == Nature::Pure
    }

    /// Whether the node may be dropped if nothing uses it or relies on it.
    #[inline]
    pub fn is_removable(&self) -> bool {
        matches!(self.row(), (Nature::Pure | Nature::Droppable, ..) | (Nature::Marker, _, _, Stop::Never))
    }

    /// Whether running it twice would show, to the program or to a tool.
    #[inline]
    pub fn has_effect(&self) -> bool {
        self.row().0 == Nature::Effect
    }

    /// Whether it only informs passes, and is gone after lowering.
    #[inline]
    pub fn is_marker(&self) -> bool {
        self.row().0 == Nature::Marker
    }

    #[inline]
    pub fn is_terminator(&self) -> bool {
        self.row().0 == Nature::Terminator
    }

    #[inline]
    pub fn motion(&self) -> Motion {
        self.row().1
    }

    #[inline]
    pub fn writes(&self) -> Writes {
        self.row().2
    }

    #[inline]
    pub fn needs_state(&self) -> bool {
        self.row().3 != Stop::Never
    }

    /// Whether its state is one from which the interpreter runs it again.
    #[inline]
    pub fn runs_again(&self) -> bool {
        matches!(self.row().3, Stop::Restarts | Stop::Collects)
    }

    /// Whether a collection may happen here and the code go on afterwards.
    #[inline]
    pub fn may_collect(&self) -> bool {
        matches!(self.row().3, Stop::Collects | Stop::Waits)
    }
}

impl Graph {
    /// Whether the first thing that `node` does is to touch the start of `object`.
    pub fn faults_on(&self, node: NodeId, object: NodeId) -> bool {
        match (self[node].op, &self[node].inputs[..]) {
            (Op::Load(access), &[base]) | (Op::Store(access), &[_, base]) => {
                base == object && (0..FAULTING_RANGE).contains(&access.offset)
            }
            (Op::Probe { probe, is_pretested: false }, &[subject, ..]) => {
                subject == object && probe.filter == Filter::Sampled
            }
            (Op::Guard(test, _), &[tested]) => {
                tested == object && matches!(test.question, Question::Instance { on_null: None, .. })
            }
            _ => false,
        }
    }
}
