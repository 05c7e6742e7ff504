//! `StackWalker`. The VM fills a first batch of frames and calls back into the library, which may then ask for more.

use derny_vm::code::frames::{ContinuationFrame, Frame, JavaFrame, StackView};
use derny_vm::model::classes::known::{CONTINUATION, KnownField};
use derny_vm::model::classes::{ClassRef, Mark};
use derny_vm::model::handles::Handle;
use derny_vm::model::known_members;
use derny_vm::prelude::*;
use derny_vm::runtime::calls::call;
use derny_vm::runtime::errors::{INTERNAL, Result, UNSUPPORTED_OPERATION};
use derny_vm::threads::Thread;
use smallvec::SmallVec;

use super::frame_info;
use crate::nesting::Nesting;
use crate::process::release;

known_members! {
    STACK_WALKER = "java/lang/StackWalker" {}
    TRAVERSAL = "java/lang/StackStreamFactory$AbstractStackWalker" {
        method CONSUME_FRAMES = "doStackWalk" "(JIIII)Ljava/lang/Object;";
    }
}

static SCOPE: KnownField = KnownField::new(&CONTINUATION, "scope", "Ljdk/internal/vm/ContinuationScope;");

/// The bits of a walk's mode. Until 21 the mode is a `long`, whose upper half is unused.
const FOR_CALLER_CLASS: i32 = 0x4;
const SHOW_HIDDEN: i32 = 0x20;
const LIVE_FRAMES: i32 = 0x100;

thread_local! {
    /// This thread's open walks, which nest. A walk's anchor is its position from one.
    static WALKS: Nesting<Walk> = const { Nesting::new() };
}

/// How far a walk has come. Its frames lie below the one that began it, so they stay as they are.
enum Walk {
    OnStack {
        frame: Option<Frame>,
        /// How many of that frame's methods it has passed.
        passed: usize,
        /// No frame above this address belongs to the walk.
        end: usize,
    },
    /// Those that are left of a continuation that does not run, the innermost last. The library holds on to it.
    Parked(Vec<JavaFrame>),
}

impl Walk {
    fn of_parked(t: &Thread, continuation: Handle) -> Self {
        let mut frames = Vec::from_iter(StackView::of_parked(t, continuation.get(t)).java_frames());
        frames.reverse();
        Self::Parked(frames)
    }

    fn peek(&mut self, t: &Thread) -> Option<JavaFrame> {
        match self {
            Self::Parked(frames) => frames.last().copied(),
            Self::OnStack { frame, passed, end } => loop {
                let current = frame.filter(|frame| frame.fp.address() < *end)?;
                if let Some(found) = current.java_frames().nth(*passed) {
                    return Some(found);
                }
                (*frame, *passed) = (current.caller(t), 0);
            },
        }
    }

    fn next_if(&mut self, t: &Thread, is_wanted: impl FnOnce(&JavaFrame) -> bool) -> Option<JavaFrame> {
        self.peek(t).filter(is_wanted).inspect(|_| match self {
            Self::OnStack { passed, .. } => *passed += 1,
            Self::Parked(frames) => _ = frames.pop(),
        })
    }

    fn rest(&mut self, t: &Thread) -> impl Iterator<Item = JavaFrame> {
        std::iter::from_fn(|| self.next_if(t, |_| true))
    }
}

fn is_walker(class: ClassRef) -> bool {
    STACK_WALKER.is(class) || TRAVERSAL.includes(class)
}

/// Moves frames into `buffer` from `start`, and says how many. The library's `size` limits either their number or the
/// index after the last.
fn fill_batch(t: &mut Thread, mode: i32, anchor: i64, size: i32, start: i32, buffer: Handle) -> Result<i32> {
    let end = if release().stack_walk_counts_frames { size } else { start.saturating_add(size) };
    let places = start as usize..buffer.get(t).length().min(end as usize);
    let shows_hidden = mode & (SHOW_HIDDEN | FOR_CALLER_CLASS) == SHOW_HIDDEN;
    let read = |walks: &mut [Walk]| {
        let frames = walks.get_mut((anchor as usize).wrapping_sub(1))?.rest(t);
        Some(places.zip(frames.filter(|frame| shows_hidden || !frame.method.has(Mark::Hidden))).collect())
    };
    let batch: Option<SmallVec<[(usize, JavaFrame); 8]>> = WALKS.with(|walks| walks.inspect(read));
    let Some(batch) = batch else { return INTERNAL.throw(t, "a stack walk was given a wrong anchor") };
    if let Some((_, JavaFrame { method, .. })) = batch.first()
        && mode & FOR_CALLER_CLASS != 0
        && method.has(Mark::CallerSensitive)
    {
        let message = format!("StackWalker::getCallerClass called from @CallerSensitive {method:?} method");
        return UNSUPPORTED_OPERATION.throw(t, message);
    }
    batch.iter().try_for_each(|&(index, frame)| t.scope(|t| frame_info::store(t, buffer, index, frame)))?;
    Ok(batch.len() as i32)
}

pub(super) fn begin<'s>(
    t: &mut Thread<'s>,
    traversal: Handle,
    mode: i32,
    skipped: i32,
    size: i32,
    start: i32,
    buffer: Handle,
) -> Result<Option<Handle<'s>>> {
    begin_in_continuation(t, traversal, mode, skipped, None, None, size, start, buffer)
}

/// The form since 21. It walks a `continuation` that does not run, or else this thread as far as one of `scope`.
#[expect(clippy::too_many_arguments, reason = "they are the Java method's")]
pub(super) fn begin_in_continuation<'s>(
    t: &mut Thread<'s>,
    traversal: Handle,
    mode: i32,
    skipped: i32,
    scope: Option<Handle>,
    continuation: Option<Handle>,
    size: i32,
    start: i32,
    buffer: Handle,
) -> Result<Option<Handle<'s>>> {
    if mode & LIVE_FRAMES != 0 {
        return UNSUPPORTED_OPERATION.throw(t, "Derny does not support LiveStackFrame");
    }
    let consume = CONSUME_FRAMES.get(t)?;
    let has_scope = |entered: &ContinuationFrame| entered.object(t).get_ref(&SCOPE) == scope.map(|scope| scope.get(t));
    let end = ContinuationFrame::all(t).find(has_scope).map_or(usize::MAX, |entered| entered.fp().address());
    let own = Walk::OnStack { frame: Frame::top(t), passed: 0, end };
    let mut frames = continuation.map_or(own, |continuation| Walk::of_parked(t, continuation));
    while frames.next_if(t, |frame| is_walker(frame.method.class())).is_some() {}
    frames.rest(t).take(skipped as usize).for_each(drop);
    let walk = |index: usize| {
        let anchor = index as i64 + 1;
        let count = fill_batch(t, mode, anchor, size, start, buffer)?;
        let (told, end) = (if release().stack_walk_counts_frames { count } else { size }, start + count);
        call(t, consume, &[traversal.into(), anchor.into(), skipped.into(), told.into(), start.into(), end.into()])
    };
    Ok(WALKS.with(|walks| walks.with_entry(frames, walk))?.reference())
}

/// The walk goes on in the continuation that the last one was nested in.
pub(super) fn go_on_in(t: &mut Thread, _traversal: usize, anchor: i64, _buffer: usize, continuation: Handle) {
    let replace = |walk: &mut Walk| *walk = Walk::of_parked(t, continuation);
    WALKS.with(|walks| walks.inspect(|walks| walks.get_mut((anchor as usize).wrapping_sub(1)).map(replace)));
}

pub(super) fn fetch_giving_end(
    t: &mut Thread,
    _traversal: usize,
    mode: i32,
    anchor: i64,
    size: i32,
    start: i32,
    buffer: Handle,
) -> Result<i32> {
    fill_batch(t, mode, anchor, size, start, buffer).map(|count| start + count)
}

#[expect(clippy::too_many_arguments, reason = "they are the Java method's")]
pub(super) fn fetch_giving_count(
    t: &mut Thread,
    _traversal: usize,
    mode: i32,
    anchor: i64,
    _previous_count: i32,
    size: i32,
    start: i32,
    buffer: Handle,
) -> Result<i32> {
    fill_batch(t, mode, anchor, size, start, buffer)
}
