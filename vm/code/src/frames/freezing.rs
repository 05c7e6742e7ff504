//! Moving the innermost continuation's frames from the stack into [`chunks`](super::chunks).
//!
//! A [`Survey`] finds out what room they need, the runtime allocates that, and [`Survey::freeze`] fills it.

use derny_model::handles::Handle;
use derny_model::object::Obj;
use derny_threads::Thread;
use derny_threads::locks::RECURSIVE;
use derny_threads::monitor::unmounted;
use smallvec::SmallVec;

use super::chunks::{Chunk, Contents, NO_REFERENCE, REDIRECTED};
use super::layout::{LOCK_HEIGHT, exit_frame};
use super::shapes::{Shape, Shapes};
use super::{ContinuationFrame, Frame, FrameKind, Word};
use crate::entries::Entry;
use crate::optimized::{self, Installed};
use crate::stubs::stubs;

/// A piece ends with the first frame that takes it past so many words. Only the newest piece comes back at once, so a
/// thread that blocks again and again near the top of a deep stack moves little.
const PIECE_WORDS: usize = 192;

/// Why a continuation cannot yield. The numbers are the library's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pinned {
    CriticalSection = 2,
    Native = 3,
    Monitor = 4,
}

/// What a frame needs besides its references.
#[derive(Clone, Copy)]
pub enum Need {
    Code(Installed),
    /// The address of the mirror of a class that could be unloaded.
    Class(usize),
}

/// The frames for one chunk.
#[derive(Clone, Copy, Default)]
struct Piece {
    /// Where its part of each of the survey's lists ends.
    links: usize,
    references: usize,
    needs: usize,
}

/// The lengths of a chunk's arrays.
#[derive(Clone, Copy)]
pub struct Room {
    pub words: usize,
    pub references: usize,
}

/// It stays true across collections, but not across a walk that brings further frames back from the heap.
#[derive(Default)]
pub struct Survey {
    /// The addresses of the links to the frames, newest first, and then of the oldest frame's own.
    links: SmallVec<[usize; 24]>,
    /// The addresses of the words that hold references.
    references: SmallVec<[usize; 48]>,
    pub needs: SmallVec<[Need; 8]>,
    pieces: SmallVec<[Piece; 2]>,
    locks: usize,
    /// The newest frame is a runtime call, which is kept and made again. Its link is not on the stack.
    resumes_runtime_call: bool,
}

fn check_thread(t: &Thread, entered: ContinuationFrame) -> Result<(), Pinned> {
    let holds_monitors = t.context.locks.height() > entered.lock_height();
    // A monitor that is also held beneath the continuation cannot go with it.
    let keeps_monitors = || entered.lock_height() == 0 && unmounted::is_supported();
    if entered.pins() > 0 || t.is_in_critical_region() || t.context.probes.is_in_snippet.get() || t.has_bus_error() {
        Err(Pinned::CriticalSection)
    } else if t.context.locks.has_native_entries() || holds_monitors && !keeps_monitors() {
        Err(Pinned::Monitor)
    } else {
        Ok(())
    }
}

impl Survey {
    /// Looks at the frames that have called the native method or runtime entry that is running.
    #[inline]
    pub fn take(&mut self, t: &Thread, entered: ContinuationFrame) -> Result<(), Pinned> {
        check_thread(t, entered)?;
        let top = Frame::top(t).expect("Java code has called");
        self.locks = t.context.locks.height() - entered.lock_height();
        self.resumes_runtime_call = top.own_registers().is_some();
        if self.resumes_runtime_call {
            self.links.push(top.fp.offset(exit_frame::TAG - exit_frame::SIZE - 16).address());
        }
        self.links.push(top.fp.address());
        let (mut link, mut registers, mut piece_start) = (top.fp, top.own_registers(), self.links[0]);
        Shapes::with(|shapes| {
            while link.get() != entered.fp().address() {
                if link.address() - piece_start > 8 * PIECE_WORDS {
                    piece_start = link.address();
                    self.end_piece();
                }
                let (fp, registers) = (Word(link.get()), registers.take());
                match shapes.get(link) {
                    Some(shape) => self.add_known(fp, shape),
                    None => self.add(&Frame::linked(t, link, registers), shapes)?,
                }
                self.links.push(fp.address());
                link = fp;
            }
            self.end_piece();
            Ok(())
        })
    }

    #[inline(always)]
    fn add_known(&mut self, fp: Word, shape: &Shape) {
        let mut left = shape.references;
        while left != 0 {
            let word = fp.offset(-8 * left.trailing_zeros() as i32);
            if word.is_reference() {
                self.references.push(word.address());
            }
            left &= left - 1;
        }
        self.add_need(shape.need);
    }

    #[inline(never)]
    fn add(&mut self, frame: &Frame, shapes: &mut Shapes) -> Result<(), Pinned> {
        match frame.kind {
            // This one wrapper holds nothing of the carrier's.
            FrameKind::Native(_) if frame.registers.is_some_and(|it| it.entry() == Entry::WaitAgain) => {}
            FrameKind::Optimized { installed, site } if installed.scopes(site).any(|it| it.progress.is_in_snippet) => {
                return Err(Pinned::CriticalSection);
            }
            FrameKind::Optimized { .. } | FrameKind::Unoptimized { .. } | FrameKind::Adapter(_) => {}
            _ => return Err(Pinned::Native),
        }
        let mortal = || frame.method().map(|method| method.class()).filter(|class| class.is_mortal());
        let class = || mortal().map(|class| Need::Class(class.mirror_address() as usize));
        let need = frame.optimized_code().map(Need::Code).or_else(class);
        frame.visit_references(|word| self.references.push(word.address()));
        self.add_need(need);
        shapes.remember(frame, need);
        Ok(())
    }

    fn end_piece(&mut self) {
        self.pieces.push(Piece {
            links: self.links.len() - 1,
            references: self.references.len(),
            needs: self.needs.len(),
        });
    }

    #[inline(always)]
    fn add_need(&mut self, need: Option<Need>) {
        let last = self.needs[self.pieces.last().map_or(0, |piece| piece.needs)..].last();
        match (need, last) {
            (Some(Need::Code(code)), Some(Need::Code(last))) if last.start == code.start => {}
            (Some(need), _) => self.needs.push(need),
            (None, _) => {}
        }
    }

    /// Where a piece starts in the lists, and where it ends.
    fn bounds(&self, index: usize) -> [Piece; 2] {
        [index.checked_sub(1).map_or_else(Piece::default, |earlier| self.pieces[earlier]), self.pieces[index]]
    }

    /// What each chunk needs, the newest first.
    pub fn rooms(&self) -> impl Iterator<Item = Room> {
        (0..self.pieces.len()).map(|index| {
            let ([start, end], locks) = (self.bounds(index), if index == 0 { self.locks } else { 0 });
            Room {
                words: (self.links[end.links] - self.links[start.links]) / 8 + locks,
                references: end.references - start.references + end.needs - start.needs + locks,
            }
        })
    }

    /// Takes the frames and their monitors off the thread. The call that is running then returns from the continuation.
    ///
    /// # Safety
    /// The survey is still true. `chunks` are empty and have the [rooms](Self::rooms), and the first is the
    /// continuation's newest if it has any. `keepers` keep the [`Self::needs`] alive, one each.
    pub unsafe fn freeze(&self, t: &mut Thread, entered: ContinuationFrame, chunks: &[Handle], keepers: &[Handle]) {
        if entered.lock_height() > 0 {
            let links = &self.links[self.resumes_runtime_call.into()..self.links.len() - 1];
            // SAFETY: the frames are about to leave the stack.
            links.iter().for_each(|&link| unsafe { shift_lock_height(t, link, -(entered.lock_height() as i32)) });
        }
        let mut older = Chunk::newest_of(entered.object(t)).and_then(Chunk::older);
        for (index, chunk) in chunks.iter().enumerate().rev() {
            let chunk = Chunk::new(chunk.get(t));
            // SAFETY: the caller's promise.
            chunk.set(unsafe { self.fill(t, index, chunk, keepers) }, older.replace(chunk));
        }
        older.inspect(|newest| newest.become_newest_of(entered.object(t)));
        t.context.locks.truncate(entered.lock_height());
        t.context.redirected.forget_up_to(entered.base());
        let own_link = Word(t.exit_frame());
        // SAFETY: the stub needs no more than its frame pointer.
        unsafe {
            own_link.set(entered.fp().address());
            own_link.offset(8).set(stubs().leave_continuation);
        }
    }

    /// # Safety
    /// As for [`Self::freeze`].
    #[inline]
    unsafe fn fill(&self, t: &Thread, index: usize, chunk: Chunk, keepers: &[Handle]) -> Contents {
        let ([start, end], (words, references)) = (self.bounds(index), chunk.arrays());
        let links = &self.links[start.links..=end.links];
        let index_of = |address: usize| (address - links[0]) / 8;
        let frame_words = index_of(links[links.len() - 1]);
        let entries = t.context.locks.entries();
        let locks = &entries[entries.len() - if index == 0 { self.locks } else { 0 }..];
        // SAFETY: the array has the room, and only this thread uses it. The piece lies in the stack.
        let words = unsafe {
            let words = std::slice::from_raw_parts_mut(words.elements_address() as *mut usize, words.length());
            std::ptr::copy_nonoverlapping(links[0] as *const usize, words[..frame_words].as_mut_ptr(), frame_words);
            words
        };
        for pair in links.windows(2) {
            let link = index_of(pair[0]);
            words[link] = index_of(pair[1]);
            if index == 0 && link == 0 && self.resumes_runtime_call {
                words[1] = stubs().resume_runtime_call;
            } else if words[link + 1] == stubs().deoptimize_on_return {
                words[link + 1] = t.context.redirected.original_pc(pair[1]).expect("it is redirected") | REDIRECTED;
            }
        }
        words[frame_words..][..locks.len()].copy_from_slice(locks);
        let places = self.references[start.references..end.references].iter().map(|&address| index_of(address));
        let count = places.len() + locks.len();
        let mut first_reference = NO_REFERENCE;
        for (number, place) in (0..count).rev().zip(places.chain(frame_words..frame_words + locks.len()).rev()) {
            // SAFETY: the word is a reference or an entry of the lock stack.
            references.set_element(number, unsafe { Obj::from_address(words[place] & !RECURSIVE) });
            words[place] = first_reference << 1 | words[place] & RECURSIVE;
            first_reference = place;
        }
        for (number, keeper) in (count..).zip(&keepers[start.needs..end.needs]) {
            references.set_element(number, Some(keeper.get(t)));
        }
        Contents { frame_words, locks: locks.len(), first_reference, invalidations: optimized::invalidations() }
    }
}

/// In the heap, a frame's lock height counts from that of its continuation.
///
/// # Safety
/// `link` is one on the stack, and its frame is on its way to the heap or from it.
pub(super) unsafe fn shift_lock_height(t: &Thread, link: usize, entries: i32) {
    let frame = Frame::linked(t, Word(link), None);
    if matches!(frame.kind, FrameKind::Unoptimized { method, .. } if method.body().uses_locks) {
        let height = frame.fp.offset(LOCK_HEIGHT);
        // SAFETY: the caller's promise.
        unsafe { height.set_half(height.get_half().wrapping_add_signed(8 * entries)) };
    }
}
