//! Bringing a continuation's frames back from their [`chunks`](super::chunks).
//!
//! Entering a continuation leaves room on the stack for all its frames, and fills only the newest chunk's part. The link
//! of the oldest frame there gets the *return barrier*. Whoever follows that link, by returning or by walking the
//! stack, first fills the next part.

use derny_model::object::Obj;
use derny_threads::Thread;
use derny_threads::locks::RECURSIVE;

use super::chunks::{Chunk, Contents, NO_REFERENCE, REDIRECTED};
use super::freezing::shift_lock_height;
use super::{ContinuationFrame, FrameKind, Word, classify};
use crate::optimized;
use crate::stubs::stubs;

/// Makes frames of a chunk's words in `stack`, which has their number. `add_lock` is shown its entries of the lock
/// stack, and `add_link` each link, whose return address may be [`REDIRECTED`].
#[inline(always)]
pub(super) fn unpack(
    chunk: Chunk,
    contents: Contents,
    stack: &mut [usize],
    mut add_lock: impl FnMut(usize),
    mut add_link: impl FnMut(&mut [usize]),
) {
    let (words, references) = chunk.arrays();
    let words = words.elements::<u64>();
    // SAFETY: the two types have one layout.
    let words = unsafe { std::slice::from_raw_parts(words.as_ptr().cast::<usize>(), words.len()) };
    stack.copy_from_slice(&words[..contents.frame_words]);
    let (mut place, mut number) = (contents.first_reference, 0);
    while place != NO_REFERENCE {
        let address = Obj::address_or_null(references.element(number));
        match stack.get_mut(place) {
            Some(word) => *word = address,
            None => add_lock(address | words[place] & RECURSIVE),
        }
        (place, number) = (words[place] >> 1, number + 1);
    }
    let (start, mut link) = (stack.as_mut_ptr().expose_provenance(), 0);
    while link < stack.len() {
        stack[link] = start + 8 * words[link];
        add_link(&mut stack[link..link + 2]);
        link = words[link];
    }
}

/// Puts the newest frames that are in the heap into their part of the stack, and gives the link to them.
///
/// # Safety
/// The thread is the caller or is stopped. The continuation has frames in the heap, and the stack has room for them.
#[inline(always)]
unsafe fn thaw(t: &Thread, entered: ContinuationFrame, add_lock: impl FnMut(usize)) -> usize {
    let newest = Chunk::newest_of(entered.object(t)).expect("the continuation has yielded");
    let (mut chunk, mut contents) = (newest, newest.contents());
    if contents.frame_words == 0 {
        chunk = newest.older().expect("frames are left");
        contents = chunk.contents();
    }
    let start = entered.base() - 8 * chunk.total_words();
    // SAFETY: the caller's promise. The oldest frame's link follows its words.
    let stack = unsafe { std::slice::from_raw_parts_mut(start as *mut usize, contents.frame_words + 2) };
    let (stack, last_link) = stack.split_at_mut(contents.frame_words);
    let (may_be_invalid, mut redirected) = (contents.invalidations != optimized::invalidations(), Vec::new());
    let is_invalid = |fp, pc| {
        let is_optimized =
            crate::cache::find(pc).and_then(optimized::Installed::of).is_some_and(|it| it.code.is_invalid());
        is_optimized && matches!(classify(Word(fp), pc, false), Some(FrameKind::Optimized { .. }))
    };
    unpack(chunk, contents, stack, add_lock, |link| {
        if link[1] & REDIRECTED != 0 || may_be_invalid && is_invalid(link[0], link[1]) {
            redirected.push((link[0], link[1] & !REDIRECTED));
            link[1] = stubs().deoptimize_on_return;
        }
    });
    if !redirected.is_empty() {
        t.context.redirected.extend(redirected.into_iter().rev());
    }
    let older = chunk.older();
    last_link[0] = entered.fp().address();
    last_link[1] = if older.is_some() { stubs().return_barrier } else { stubs().leave_continuation };
    if entered.lock_height() > 0 {
        let links = std::iter::successors(Some(start), |&link| Some(Word(link).get()));
        for link in links.take_while(|&link| link < start + 8 * contents.frame_words) {
            // SAFETY: the frame has just come from the heap.
            unsafe { shift_lock_height(t, link, entered.lock_height() as i32) };
        }
    }
    if chunk.object() == newest.object() {
        let references = chunk.arrays().1;
        // SAFETY: these are the array's elements, and null needs no write barrier.
        unsafe { (references.elements_address() as *mut u32).write_bytes(0, references.length()) };
    }
    newest.set(Contents::default(), older);
    start
}

/// `Leaf::Resume`.
///
/// # Safety
/// Only the stub that enters a continuation calls it.
pub unsafe extern "C" fn resume(t: &mut Thread) -> usize {
    let (entered, mut locks) = (ContinuationFrame::innermost(t).expect("it has been entered"), Vec::new());
    // SAFETY: the stub has made room, and nothing collects before the entries are back.
    unsafe {
        let link = thaw(t, entered, |entry| locks.push(entry));
        locks.into_iter().for_each(|entry| t.context.locks.push(entry));
        link
    }
}

/// `Leaf::Thaw`.
///
/// # Safety
/// `link` has the return barrier. Its thread is the caller, or is stopped.
#[cold]
pub unsafe extern "C" fn thaw_next(t: &Thread, link: usize) {
    // SAFETY: such a link leads to its continuation's frame, and the room for the next frames starts with it.
    let filled = unsafe { thaw(t, ContinuationFrame(Word(Word(link).get())), |_| unreachable!("locks come first")) };
    assert_eq!(filled, link);
}
