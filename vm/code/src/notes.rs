//! Code notes: what an emitter says about its code, for listings, profilers and debuggers.
//!
//! The runtime never reads them. They go to the [`crate::observers`] when the code is installed, and are then dropped.
//! Unless one reads them nothing is kept, and each note costs one test of a flag.
//!
//! What the runtime's own tables or the calling convention already tell is not noted again: reference maps, traps,
//! null checks, object constants and the places of the parameters.

use derny_model::classes::{ClassRef, MethodRef};

use crate::observers::{self, Detail};
use crate::values::Signature;

/// Something that holds at one offset of the code. A note on one instruction may stand at any of its bytes.
#[derive(Clone, Debug)]
pub enum Note {
    /// A separately named piece starts, such as an interpreter template. Jumps to it are shown with this name.
    Piece(String),
    /// The whole code is an adapter between the interpreter and the calling convention, with this name.
    Adapter(String),
    Section(Section),
    /// The entries that start here take this scalarized list, or the one by reference. Only a method that has value
    /// entries says so; any other takes references at its verified entry.
    Parameters(Option<&'static Signature>),
    /// Boxed, because a profiler keeps millions of notes, and this would double the size of each.
    Block(Box<Block>),
    /// What follows stands for the bytecode at this index into [`Notes::positions`], or for none.
    Bytecode(Option<u32>),
    /// The instruction calls a Java method. The callee is missing while the call is not linked.
    Call(CallKind, Option<MethodRef>),
    /// The instruction updates the profile counter of this name.
    Counter(&'static str),
    /// The instructions from here on belong to this probe, or to none again.
    Probe(Option<String>),
    /// The block that starts here runs a count of the bytecode at this position, which has no instruction of its own.
    SunkCount(u32),
    /// So many bytes are not instructions.
    Data(DataKind, u32),
    Comment(String),
    /// The instruction of the optimizer's IR that the following code stands for.
    Ir(String),
    /// A line of the opto listing.
    Opto(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    /// Checks the receiver's class.
    Entry,
    VerifiedEntry,
    /// These two take values by reference.
    ValueEntry,
    VerifiedValueEntry,
    /// It takes only the receiver by reference.
    VerifiedValueEntryWithReceiver,
    OsrEntry,
    /// Slow paths and trampolines.
    Stubs,
    ExceptionHandler,
    /// Where failed guards go.
    Traps,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub number: u32,
    pub successors: Vec<u32>,
    pub predecessors: Vec<u32>,
    /// Executions for each entry of the method, if that is known.
    pub frequency: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallKind {
    Static,
    /// It has a receiver, but needs no dispatch.
    Direct,
    Virtual,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataKind {
    Words32,
    Words64,
    /// 32-bit addresses of code.
    JumpTable,
}

/// A bytecode at one level of inlining.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub method: MethodRef,
    /// `None` is the method's entry, before its first bytecode.
    pub bci: Option<u16>,
    /// The index of the call that this is inlined into.
    pub caller: Option<u32>,
}

/// What a number among the instructions is the address of.
#[derive(Clone, Debug)]
pub enum Constant {
    Class(ClassRef),
    Method(MethodRef),
    /// A word outside the heap or a function, with its name.
    External(String),
}

/// What the optimizing compiler did about one call.
#[derive(Clone, Debug)]
pub struct Inlining {
    /// Zero for a call in the compiled method itself.
    pub depth: u32,
    /// The call, as an index into [`Notes::positions`].
    pub position: u32,
    pub caller: MethodRef,
    pub bci: u16,
    pub callee: MethodRef,
    pub is_inlined: bool,
    pub reason: &'static str,
}

/// What the optimizing compiler's passes have or have not achieved at one of the [`Notes::positions`].
#[derive(Clone, Copy, Debug)]
pub struct Finding {
    pub position: u32,
    pub verdict: Verdict,
}

#[derive(Clone, Copy, Debug)]
pub enum Verdict {
    AllocationRemoved(ClassRef),
    LockRemoved,
    /// The allocation stays, because of what happens at the position `at`.
    Escapes {
        class: ClassRef,
        reason: &'static str,
        at: Option<u32>,
    },
    /// It stays in a loop, for this reason.
    RangeCheck(&'static str),
    /// This is about the loop around the position.
    NotVectorized(&'static str),
}

#[derive(Clone, Debug)]
pub struct Notes {
    is_kept: bool,
    /// With their offsets. Those at one offset are in the order in which they are to be shown.
    pub entries: Vec<(u32, Note)>,
    pub positions: Vec<Position>,
    pub constants: Vec<(usize, Constant)>,
    /// Each inlined call is followed by the decisions inside its callee.
    pub inlining: Vec<Inlining>,
    pub findings: Vec<Finding>,
}

impl Default for Notes {
    fn default() -> Self {
        Self {
            is_kept: observers::want(Detail::Positions),
            entries: Vec::new(),
            positions: Vec::new(),
            constants: Vec::new(),
            inlining: Vec::new(),
            findings: Vec::new(),
        }
    }
}

impl Notes {
    /// Work that serves only the notes is skipped unless this is true.
    #[inline]
    pub fn are_kept(&self) -> bool {
        self.is_kept
    }

    #[inline]
    pub fn add(&mut self, offset: u32, note: impl FnOnce() -> Note) {
        if self.is_kept {
            self.entries.push((offset, note()));
        }
    }

    #[inline]
    pub fn name_constant(&mut self, address: usize, constant: impl FnOnce() -> Constant) {
        if self.is_kept {
            self.constants.push((address, constant()));
        }
    }

    /// Says that the code from `offset` on stands for a bytecode that is not inlined.
    #[inline]
    pub fn add_bytecode(&mut self, offset: u32, method: MethodRef, bci: Option<u16>) {
        if self.is_kept {
            self.entries.push((offset, Note::Bytecode(Some(self.positions.len() as u32))));
            self.positions.push(Position { method, bci, caller: None });
        }
    }

    /// The position of the code after the entry at `index`, if that is a [`Note::Bytecode`]. The moves with which a block
    /// starts have none of their own, and are there for the sake of the block's first instruction.
    pub fn position_served(&self, index: usize) -> Option<u32> {
        let rest = self.entries[index..].iter().map(|entry| &entry.1);
        let mut in_block = rest.take_while(|note| !matches!(note, Note::Block(_) | Note::Section(_)));
        in_block.find_map(|note| if let Note::Bytecode(position) = note { *position } else { None })
    }

    /// The position at `index` and the calls that it is inlined into, innermost first.
    pub fn chain(&self, index: u32) -> impl Iterator<Item = &Position> {
        let position = |index: u32| &self.positions[index as usize];
        std::iter::successors(Some(position(index)), move |inner| inner.caller.map(position))
    }
}
