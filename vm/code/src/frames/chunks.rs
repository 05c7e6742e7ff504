//! A continuation's frames in the heap: a list of `StackChunk`s, from the newest frames to the oldest.
//!
//! A chunk has two ordinary arrays, so the collector needs to know nothing about it:
//!
//! - A `long[]` holds a piece of the stack. It starts with the link to its first frame, and ends just before the link
//!   of its last. Entries of the lock stack follow in the newest chunk. Nothing in it is an address of the stack or the
//!   heap. A link has the index of the next link instead, and a reference has the index of the next reference.
//! - An `Object[]` holds those references in that order, and then whatever keeps the frames' code and classes alive.
//!
//! The newest chunk stays while the continuation runs, empty, and is filled again when it yields.

use std::sync::LazyLock;

use derny_model::classes::known::{
    CHUNK_VM_FIRST_REFERENCE, CHUNK_VM_INVALIDATIONS, CHUNK_VM_LOCKS, CHUNK_VM_REFERENCES, CHUNK_VM_WORDS,
    CONTINUATION_TAIL, KnownField, STACK_CHUNK,
};
use derny_model::object::Obj;

static OLDER: KnownField = KnownField::new(&STACK_CHUNK, "parent", "Ljdk/internal/vm/StackChunk;");
/// Those of this chunk and all older ones.
static TOTAL_WORDS: KnownField = KnownField::new(&STACK_CHUNK, "size", "I");
/// The library takes a chunk for empty if this equals `sp`, which stays zero.
static FRAME_WORDS: KnownField = KnownField::new(&STACK_CHUNK, "bottom", "I");

/// A thread may yield millions of times in a second, so a chunk's class is checked once, and not for each field.
struct Offsets {
    older: usize,
    words: usize,
    references: usize,
    total_words: usize,
    frame_words: usize,
    locks: usize,
    first_reference: usize,
    invalidations: usize,
}

static OFFSETS: LazyLock<Offsets> = LazyLock::new(|| Offsets {
    older: OLDER.offset(),
    words: CHUNK_VM_WORDS.offset(),
    references: CHUNK_VM_REFERENCES.offset(),
    total_words: TOTAL_WORDS.offset(),
    frame_words: FRAME_WORDS.offset(),
    locks: CHUNK_VM_LOCKS.offset(),
    first_reference: CHUNK_VM_FIRST_REFERENCE.offset(),
    invalidations: CHUNK_VM_INVALIDATIONS.offset(),
});

/// Set in a link's return address if the frame is to be deoptimized.
pub(super) const REDIRECTED: usize = 1 << 63;
/// As the index of the next reference: there is none. The first word is a link.
pub(super) const NO_REFERENCE: usize = 0;

#[derive(Clone, Copy)]
pub struct Chunk<'t>(Obj<'t>, &'static Offsets);

/// What a chunk holds.
#[derive(Clone, Copy, Default)]
pub(super) struct Contents {
    pub frame_words: usize,
    pub locks: usize,
    pub first_reference: usize,
    /// The count of invalidations when it was filled.
    pub invalidations: u32,
}

impl<'t> Chunk<'t> {
    #[inline]
    pub fn new(object: Obj<'t>) -> Self {
        assert!(object.class() == TOTAL_WORDS.field().class());
        Self(object, &OFFSETS)
    }

    /// `None` until the continuation has yielded.
    #[inline(always)]
    pub fn newest_of(continuation: Obj<'t>) -> Option<Self> {
        continuation.get_ref(&CONTINUATION_TAIL).map(Self::new)
    }

    #[inline]
    pub(super) fn become_newest_of(self, continuation: Obj<'t>) {
        continuation.set_ref(&CONTINUATION_TAIL, Some(self.0));
    }

    pub fn object(self) -> Obj<'t> {
        self.0
    }

    #[inline(always)]
    fn reference(self, offset: usize) -> Option<Obj<'t>> {
        // SAFETY: the callers pass the offset of a chunk's field of this type.
        unsafe { self.0.read_ref(offset) }
    }

    #[inline(always)]
    fn number(self, offset: usize) -> u32 {
        // SAFETY: as above.
        unsafe { self.0.read(offset) }
    }

    #[inline]
    pub(super) fn older(self) -> Option<Self> {
        self.reference(self.1.older).map(|older| Self(older, self.1))
    }

    #[inline]
    pub(super) fn total_words(self) -> usize {
        self.number(self.1.total_words) as usize
    }

    /// For generated code.
    pub fn total_words_offset() -> usize {
        OFFSETS.total_words
    }

    #[inline]
    pub fn words(self) -> Option<Obj<'t>> {
        self.reference(self.1.words)
    }

    #[inline]
    pub fn references(self) -> Option<Obj<'t>> {
        self.reference(self.1.references)
    }

    #[inline]
    pub(super) fn arrays(self) -> (Obj<'t>, Obj<'t>) {
        self.words().zip(self.references()).expect("a chunk is given its arrays before it is filled")
    }

    #[inline]
    pub(super) fn contents(self) -> Contents {
        Contents {
            frame_words: self.number(self.1.frame_words) as usize,
            locks: self.number(self.1.locks) as usize,
            first_reference: self.number(self.1.first_reference) as usize,
            invalidations: self.number(self.1.invalidations),
        }
    }

    #[inline]
    pub(super) fn set(self, contents: Contents, older: Option<Self>) {
        let Self(chunk, offsets) = self;
        // SAFETY: these are the offsets of a chunk's fields of these types.
        unsafe {
            chunk.write(offsets.frame_words, contents.frame_words as u32);
            chunk.write(offsets.total_words, (contents.frame_words + older.map_or(0, Self::total_words)) as u32);
            chunk.write(offsets.locks, contents.locks as u32);
            chunk.write(offsets.first_reference, contents.first_reference as u32);
            chunk.write(offsets.invalidations, contents.invalidations);
            if self.reference(offsets.older) != older.map(Self::object) {
                chunk.write_ref(offsets.older, older.map(Self::object));
            }
        }
    }
}
