//! Throwing: finds the handler by table, releases the monitors of the frames above it, and goes there.

use derny_base::options::probing;
use derny_classfile::access;
use derny_code::cache::Blob;
use derny_code::entries::Entry;
use derny_code::frames::{Frame, FrameKind, JavaFrame, Progress, calling_frame, layout};
use derny_code::optimized::{Destination, Installed, Reason, Site, SiteKind, slice};
use derny_code::{baseline, stubs};
use derny_model::Kept;
use derny_model::classes::{ClassRef, Method, MethodRef, pool};
use derny_model::handles::Handle;
use derny_model::object::Obj;
use derny_threads::Thread;

use super::deoptimize;
use super::deoptimize::Continuation;
use crate::errors::{OUT_OF_MEMORY, Result, STACK_OVERFLOW, Thrown};
use crate::loading::resolution;
use crate::prelude::*;
use crate::{interpreter, tiering, watcher};

/// With less stack than this left, a class loader is not asked for a catch type if its name decides. The loader might
/// overflow in each of thousands of frames, and leave classes that it initializes on the way unusable.
const STACK_FOR_LOADING: usize = 64 << 10;

/// The catch types of the handlers that cover `bci`, in the order in which they are tried, each with its target.
fn handlers(method: &Method, bci: usize) -> impl Iterator<Item = (u16, usize)> {
    let covering = method.body().code().handlers.iter().filter(move |handler| handler.covers(bci));
    covering.map(|handler| (handler.catch_type, handler.target.into()))
}

/// Whether the catch type takes `exception`, if that can be told without loading it.
fn peek_catches(user: ClassRef, catch_type: u16, exception: Obj) -> Option<bool> {
    Some(catch_type == 0 || exception.is_instance_of(pool::peek_class(user, catch_type)?))
}

/// The same by its name alone, which misses only that it may fail to resolve.
fn catches_by_name(user: ClassRef, catch_type: u16, exception: Obj) -> Option<bool> {
    let name = user.pool().class_name(catch_type);
    let Some(namesake) = exception.class().ancestry().find(|class| class.name() == name) else { return Some(false) };
    // No loader can have a class of its own by such a name.
    (name.starts_with("java/") && namesake.is(access::PUBLIC)).then_some(true)
}

fn catches(t: &mut Thread, user: ClassRef, catch_type: u16, exception: Handle) -> Result<bool> {
    if let Some(answer) = peek_catches(user, catch_type, exception.get(t)) {
        return Ok(answer);
    }
    let by_name = catches_by_name(user, catch_type, exception.get(t));
    if let Some(answer) = by_name.filter(|_| crate::overflow::stack_left(t) < STACK_FOR_LOADING) {
        return Ok(answer);
    }
    match (resolution::resolve_class(t, user, catch_type), by_name) {
        (Ok(class), _) => Ok(exception.get(t).is_instance_of(class)),
        (Err(thrown), Some(answer)) => {
            t.catch_only(thrown, STACK_OVERFLOW).or_else(|thrown| t.catch_only(thrown, OUT_OF_MEMORY)).map(|_| answer)
        }
        (Err(thrown), None) => Err(thrown),
    }
}

/// The handler of `method` that catches `exception` at `bci`. If a catch type cannot be resolved, that error takes the
/// exception's place.
fn find_handler<'s>(t: &mut Thread<'s>, method: MethodRef, bci: usize, exception: &mut Handle<'s>) -> Option<usize> {
    for (catch_type, target) in handlers(&method, bci) {
        match catches(t, method.class(), catch_type, *exception) {
            Ok(true) => return Some(target),
            Ok(false) => {}
            Err(thrown) => *exception = t.catch(thrown),
        }
    }
    None
}

/// Whether the search of this frame comes to a catch type that has to be loaded.
fn needs_loading(frame: Frame, exception: Obj) -> bool {
    for JavaFrame { method, bci } in frame.java_frames() {
        for (catch_type, _) in bci.into_iter().flat_map(|bci| handlers(&method, bci)) {
            match peek_catches(method.class(), catch_type, exception) {
                Some(false) => {}
                answer => return answer.is_none(),
            }
        }
    }
    false
}

/// Makes the exception pending again, for frames further out.
fn pass_on(t: &mut Thread, exception: Handle) {
    watcher::listening_to(t).inspect(|watcher| watcher.passing_on(t, exception));
    t.throw(exception);
}

/// Drops the frames above `frame`, and throws again as if that one had called the runtime. Their stack and the objects
/// that they held are then free for a class loader, and it does not see them.
fn throw_again_from(t: &mut Thread, frame: Frame, exception: Handle) {
    pass_on(t, exception);
    t.context.redirected.forget_up_to(frame.callee_fp.address());
    // SAFETY: the stack is then as if the frame had called this entry.
    unsafe {
        t.transfer_to(
            stubs().runtime(Entry::ThrowPending),
            [frame.fp.address(), frame.return_address().address()],
            0,
            (0, &[]),
        )
    };
}

/// The exception is about to pass from a snippet to the code whose probe called it.
fn leave_snippet(t: &mut Thread, exception: Handle) {
    watcher::watcher().inspect(|watcher| watcher.snippet_threw(t, exception));
    t.context.probes.is_in_snippet.set(false);
    t.context.probes.reported.take();
}

fn enter_unoptimized_handler(
    t: &mut Thread,
    frame: Frame,
    method: MethodRef,
    target: usize,
    code: Option<Kept<Blob>>,
    exception: Handle,
) {
    let body = method.body();
    body.tiering().record(target, Reason::Handler);
    let operand = frame.fp.offset(layout::slot_offset(layout::operand_slot(body.code(), 0))).address();
    let (pc, sp) = match code.zip(code.as_deref().and_then(Blob::baseline)) {
        Some((blob, code)) => {
            let entry = code.block_entry(target).expect("baseline code has all its handlers");
            (blob.range.start + entry as usize, frame.fp.address() - layout::frame_size(body.code()))
        }
        _ => {
            // SAFETY: the frame is an interpreted one of this method.
            unsafe {
                frame.fp.offset(layout::CURRENT_OPCODE).set(body.opcode_address(target) as usize);
                frame.fp.offset(layout::PROGRESS).set_half(Progress::default().encode());
            }
            (interpreter::entry_points().resume, operand)
        }
    };
    let exception = exception.get(t).address();
    // SAFETY: a handler expects its frame with the exception as the only operand.
    unsafe { t.transfer_to(pc, [frame.fp.address(), sp], 0, (operand, &[exception])) };
}

/// Says whether one of the frame's scopes catches the exception.
fn try_optimized<'s>(
    t: &mut Thread<'s>,
    frame: Frame,
    installed: Installed,
    site: Kept<Site>,
    exception: &mut Handle<'s>,
) -> bool {
    let tables = &installed.code.tables;
    let mut depth = installed.scopes(site).count();
    let mut monitors: usize = installed.scopes(site).map(|scope| usize::from(scope.monitors)).sum();
    if installed.scopes(site).any(|scope| scope.progress.is_in_snippet) {
        t.context.probes.is_in_snippet.set(true);
    }
    for scope in installed.scopes(site) {
        depth -= 1;
        if scope.progress.is_in_snippet {
            leave_snippet(t, *exception);
        }
        if let Some(target) = find_handler(t, scope.method, scope.bci.into(), exception) {
            let mut pads = slice(&tables.landing_pads, &site.landing_pads).iter();
            let pad = pads.find(|pad| usize::from(pad.depth) == depth && usize::from(pad.handler_bci) == target);
            let is_redirected = frame.return_address().get() == stubs().deoptimize_on_return;
            if let Some(pad) = pad.filter(|_| !is_redirected) {
                let (pc, sp) =
                    (installed.start + pad.offset as usize, frame.fp.address() - installed.code.frame_size as usize);
                // SAFETY: a landing pad expects its frame, and the exception as a result.
                unsafe { t.transfer_to(pc, [frame.fp.address(), sp], exception.get(t).address(), (0, &[])) };
                return true;
            }
            if scope.method.body().tiering().record(target, Reason::Handler)
                || pad.is_none() && site.kind == SiteKind::Call
            {
                tiering::retire(installed, "an exception reached a handler that was left out");
            }
            match deoptimize::rebuild(t, frame, Continuation::Handler { depth, bci: target, exception: *exception }) {
                Ok(()) => return true,
                // A frame that cannot be rebuilt cannot run its handler either, and is left as on HotSpot.
                Err(out_of_memory) => *exception = t.catch(out_of_memory),
            }
        }
        watcher::listening_to(t).inspect(|watcher| watcher.unwound(t, scope.method, *exception));
        for _ in 0..scope.monitors {
            monitors -= 1;
            let elided = Destination::Lock { index: monitors as u16 };
            if !slice(&tables.values, &site.values).iter().any(|value| value.destination == elided) {
                crate::monitors::exit_down_to(t, t.context.locks.height() - 1);
            }
        }
    }
    false
}

/// Sets up the transfer to the handler of the pending exception, or back to the Rust code that called Java.
pub(super) fn throw(t: &mut Thread, thrown: Thrown, is_by_athrow: bool) {
    let mut exception = t.catch(thrown);
    watcher::listening_to(t).inspect(|watcher| watcher.throwing(t, exception, is_by_athrow));
    // A loop can be made of a handler alone, and that has no poll.
    t.poll();
    let mut frame = calling_frame(t);
    loop {
        match frame.kind {
            FrameKind::Unoptimized { method, bci, baseline, .. } => {
                if probing().has_tools && is_in_snippet(frame) {
                    leave_snippet(t, exception);
                }
                if let Some(target) = find_handler(t, method, bci, &mut exception) {
                    break enter_unoptimized_handler(t, frame, method, target, baseline, exception);
                }
                watcher::listening_to(t).inspect(|watcher| watcher.unwound(t, method, exception));
                if method.body().uses_locks {
                    crate::monitors::exit_down_to(t, frame.lock_height());
                }
            }
            FrameKind::Optimized { installed, site } => {
                if try_optimized(t, frame, installed, site, &mut exception) {
                    break;
                }
            }
            FrameKind::Adapter(_) => {}
            FrameKind::Entry | FrameKind::Continuation(_) => {
                pass_on(t, exception);
                let is_entry = matches!(frame.kind, FrameKind::Entry);
                let pc = if is_entry { stubs().call_java_return } else { stubs().leave_continuation };
                // SAFETY: this returns to the stub that has made the frame.
                break unsafe { t.transfer_to(pc, [frame.fp.address(), frame.callee_fp.address()], 0, (0, &[])) };
            }
            FrameKind::Native(_) | FrameKind::RuntimeCall(_) => {
                unreachable!("exceptions return from Rust and native code")
            }
        }
        frame = frame.caller(t).expect("Java frames lie above an entry frame");
        if needs_loading(frame, exception.get(t)) {
            return throw_again_from(t, frame, exception);
        }
    }
    t.context.redirected.forget_up_to(frame.fp.address());
}

/// Whether this unoptimized frame is waiting for a snippet that it has called itself.
fn is_in_snippet(frame: Frame) -> bool {
    let pc = frame.return_address().get();
    match frame.kind {
        FrameKind::Unoptimized { baseline: Some(blob), .. } => blob
            .baseline()
            .and_then(|code| code.site(blob.offset_of(pc)))
            .is_some_and(|site| site.kind == baseline::SiteKind::Snippet),
        _ => pc == crate::interpreter::entry_points().after_snippet,
    }
}
