//! All the frames and monitors of one Java thread, whether it is running, carrying another, or parked in the heap.

use derny_model::object::Obj;
use derny_threads::Thread;
use derny_threads::locks::RECURSIVE;

use super::chunks::{Chunk, REDIRECTED};
use super::thawing::unpack;
use super::{ContinuationFrame, Frame, JavaFrame, Word, frames};

/// No collection may happen while it is in use, and the thread that it shows does not go on.
pub struct StackView<'t> {
    pub(super) frames: Vec<Frame>,
    /// The entries of the lock stack that belong to frames, each with its index.
    pub(super) locks: Vec<(usize, Obj<'t>)>,
    /// The monitors that JNI or the runtime has entered.
    pub(super) locks_apart: Vec<Obj<'t>>,
    /// Where frames from the heap lie.
    _copy: Vec<usize>,
}

impl<'t> StackView<'t> {
    fn on_stack(t: &'t Thread, frames: Vec<Frame>, has_entry: impl Fn(usize) -> bool) -> Self {
        let stack = &t.context.locks;
        let (locks, apart): (Vec<_>, Vec<_>) = (t.locked_objects().enumerate())
            .filter(|(index, _)| has_entry(*index))
            .partition(|(index, _)| *index < stack.height() && !stack.of_runtime.contains(index));
        Self { frames, locks, locks_apart: apart.into_iter().map(|lock| lock.1).collect(), _copy: Vec::new() }
    }

    /// Of the platform thread, without what is mounted on it.
    pub fn of_platform_thread(t: &'t Thread) -> Self {
        let Some(entered) = ContinuationFrame::of_virtual_thread(t) else {
            return Self::on_stack(t, frames(t).collect(), |_| true);
        };
        let beneath = std::iter::successors(Some(Frame::caller_of(t, entered.fp())), |frame| frame.caller(t));
        Self::on_stack(t, beneath.collect(), |index| index < entered.lock_height())
    }

    /// `None` unless a virtual thread's continuation is running.
    pub fn of_mounted_thread(t: &'t Thread) -> Option<Self> {
        let entered = ContinuationFrame::of_virtual_thread(t)?;
        Some(Self::on_stack(t, frames(t).collect(), |index| index >= entered.lock_height()))
    }

    /// Of a continuation that is not running. `t` is any thread.
    pub fn of_parked(t: &Thread, continuation: Obj<'t>) -> Self {
        let newest = Chunk::newest_of(continuation);
        let (mut copy, mut locks) = (vec![0; newest.map_or(0, Chunk::total_words)], Vec::new());
        let mut rest = &mut copy[..];
        for chunk in std::iter::successors(newest, |chunk| chunk.older()) {
            let stack = rest.split_off_mut(..chunk.contents().frame_words).expect("the total covers all chunks");
            // SAFETY: an entry is an object's address, but for that bit.
            let add_lock = |entry| locks.extend(unsafe { Obj::from_address(entry & !RECURSIVE) });
            unpack(chunk, chunk.contents(), stack, add_lock, |link| link[1] &= !REDIRECTED);
        }
        let words = copy.as_ptr_range();
        let (start, end) = (words.start.expose_provenance(), words.end.addr());
        let first = (start < end).then(|| Frame::linked(t, Word(start), None));
        let next = |frame: &Frame| (frame.fp.address() < end).then(|| frame.caller_on_stack(t)).flatten();
        let frames = std::iter::successors(first, next).collect();
        Self { frames, locks: locks.into_iter().enumerate().collect(), locks_apart: Vec::new(), _copy: copy }
    }

    /// Innermost first.
    pub fn java_frames(&self) -> impl Iterator<Item = JavaFrame> {
        self.frames.iter().copied().flat_map(Frame::java_frames)
    }
}
