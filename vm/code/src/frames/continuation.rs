//! The frame through which a continuation has been entered.

use derny_model::object::Obj;
use derny_threads::Thread;

use super::Word;
use super::chunks::Chunk;
use super::layout::LOCK_HEIGHT;
use super::layout::continuation_frame::{BASE, IS_VIRTUAL, OBJECT, OUTER, PINS};

#[derive(Clone, Copy)]
pub struct ContinuationFrame(pub(super) Word);

impl ContinuationFrame {
    fn at(fp: usize) -> Option<Self> {
        (fp != 0).then_some(Self(Word(fp)))
    }

    /// The thread is the caller, or is stopped.
    #[inline]
    pub fn innermost(t: &Thread) -> Option<Self> {
        Self::at(t.continuation_frame())
    }

    /// Innermost first.
    pub fn all(t: &Thread) -> impl Iterator<Item = Self> {
        std::iter::successors(Self::innermost(t), |inner| Self::at(inner.0.offset(OUTER).get()))
    }

    /// The one at which a mounted virtual thread's frames end, and its carrier's begin.
    pub fn of_virtual_thread(t: &Thread) -> Option<Self> {
        Self::all(t).find(|entered| entered.is_virtual())
    }

    pub fn fp(self) -> Word {
        self.0
    }

    /// The `Continuation`.
    pub fn object<'t>(self, _: &'t Thread) -> Obj<'t> {
        // SAFETY: the word is a root.
        unsafe { Obj::from_address(self.0.offset(OBJECT).get()) }.expect("a continuation is never null")
    }

    pub fn is_virtual(self) -> bool {
        self.0.offset(IS_VIRTUAL).get_half() != 0
    }

    /// How many entries the lock stack had when the continuation was entered.
    pub fn lock_height(self) -> usize {
        self.0.offset(LOCK_HEIGHT).get_half() as usize / 8
    }

    pub fn pins(self) -> u32 {
        self.0.offset(PINS).get_half()
    }

    pub fn set_pins(self, pins: u32) {
        // SAFETY: the word holds a count.
        unsafe { self.0.offset(PINS).set_half(pins) };
    }

    /// The link of the continuation's oldest frame.
    pub(super) fn base(self) -> usize {
        self.0.offset(BASE).address()
    }

    /// How many words of the continuation's frames are in the heap.
    pub fn parked_words(self, t: &Thread) -> usize {
        Chunk::newest_of(self.object(t)).map_or(0, Chunk::total_words)
    }
}
