//! `StackWalker`. The VM fills a first batch of frames and calls back into the library, which may then ask for more.

use std::cell::RefCell;
use std::vec;

use derny_classfile::access;
use derny_vm::classes::dynamic::member_method;
use derny_vm::classes::{ClassRef, Mark};
use derny_vm::frames::{JavaFrame, java_frames};
use derny_vm::known_members;
use derny_vm::runtime::calls::call;
use derny_vm::runtime::errors::{INTERNAL, JavaError, OrThrow, Result, UNSUPPORTED_OPERATION};
use derny_vm::threads::{Handle, Thread};

use super::elements::fill_element;
use crate::exports::jvm_exports;
use crate::invoke;

known_members! {
    STACK_WALKER = "java/lang/StackWalker" {}
    TRAVERSAL = "java/lang/StackStreamFactory$AbstractStackWalker" {
        method CONSUME_FRAMES = "doStackWalk" "(JIIII)Ljava/lang/Object;";
    }
    FRAME_INFO = "java/lang/StackFrameInfo" {
        field FRAME_METHOD = "memberName" "Ljava/lang/Object;";
        field FRAME_BCI = "bci" "I";
    }
}

/// The bits of a walk's mode.
const CLASSES_ONLY: i64 = 0x2;
const FOR_CALLER_CLASS: i64 = 0x4;
const SHOW_HIDDEN: i64 = 0x20;
const LIVE_FRAMES: i64 = 0x100;

thread_local! {
    /// The frames left in each of this thread's open walks, which nest. A walk's anchor is its position from one.
    static WALKS: RefCell<Vec<vec::IntoIter<JavaFrame>>> = const { RefCell::new(Vec::new()) };
}

fn is_walker(class: ClassRef) -> bool {
    STACK_WALKER.is(class) || TRAVERSAL.includes(class)
}

/// Moves up to `count` frames into `buffer` from `start`, and returns the index after the last.
fn fill_batch(t: &Thread, mode: i64, anchor: i64, count: i32, start: i32, buffer: Handle) -> Result<i32, JavaError> {
    let (buffer, mut end) = (buffer.get(t), start);
    let misuse = || INTERNAL.with("a stack walk was given a wrong anchor or buffer");
    WALKS.with_borrow_mut(|walks| {
        let walk = walks.get_mut((anchor as usize).wrapping_sub(1)).ok_or_else(misuse)?;
        for (index, JavaFrame { method, bci }) in (start as usize..buffer.length()).take(count as usize).zip(walk) {
            if mode & CLASSES_ONLY == 0 {
                let info = buffer.element(index).ok_or_else(misuse)?;
                invoke::set_method(t, info.get_ref(FRAME_METHOD.offset()).ok_or_else(misuse)?, method);
                info.set(FRAME_BCI.offset(), bci.map_or(0, |bci| bci as i32));
            } else if mode & FOR_CALLER_CLASS != 0 && end == start && method.has(Mark::CallerSensitive) {
                let message = format!("StackWalker::getCallerClass called from @CallerSensitive {method:?} method");
                return Err(UNSUPPORTED_OPERATION.with(message));
            } else {
                buffer.set_element(index, Some(method.class().mirror(t)));
            }
            end += 1;
        }
        Ok(end)
    })
}

jvm_exports! {
    fn JVM_CallStackWalk(
        t,
        traversal: Handle,
        mode: i64,
        skipped: i32,
        count: i32,
        start: i32,
        buffer: Handle,
    ) -> Result<Option<Handle>> {
        if mode & LIVE_FRAMES != 0 {
            return UNSUPPORTED_OPERATION.throw(t, "Derny does not support LiveStackFrame");
        }
        let consume = CONSUME_FRAMES.get(t)?;
        let shows_hidden = mode & (SHOW_HIDDEN | FOR_CALLER_CLASS) == SHOW_HIDDEN;
        let frames = java_frames(t).skip_while(|frame| is_walker(frame.method.class())).skip(skipped as usize);
        let frames: Vec<JavaFrame> = frames.filter(|frame| shows_hidden || !frame.method.has(Mark::Hidden)).collect();
        let anchor = WALKS.with_borrow_mut(|walks| {
            walks.push(frames.into_iter());
            walks.len() as i64
        });
        let result = fill_batch(t, mode, anchor, count, start, buffer).or_throw(t).and_then(|end| {
            call(t, consume, &[traversal.into(), anchor.into(), skipped.into(), count.into(), start.into(), end.into()])
        });
        WALKS.with_borrow_mut(Vec::pop);
        Ok(result?.reference())
    }

    fn JVM_MoreStackWalk(t, _traversal: usize, mode: i64, anchor: i64, count: i32, start: i32, buffer: Handle) -> Result<i32> {
        fill_batch(t, mode, anchor, count, start, buffer).or_throw(t)
    }

    fn JVM_InitStackTraceElement(t, element: Handle, info: Handle) -> Result<()> {
        let Some(method) = info.get(t).get_ref(FRAME_METHOD.offset()).and_then(member_method) else {
            return INTERNAL.throw(t, "the stack frame was never filled in");
        };
        let bci = (!method.is(access::NATIVE)).then(|| info.get(t).get::<i32>(FRAME_BCI.offset()) as usize);
        fill_element(t, element, &JavaFrame { method, bci })
    }
}
