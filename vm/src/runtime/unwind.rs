//! Throwing: finds the handler by table, releases the monitors of the frames above it, and goes there.

use super::deoptimize::{self, Continuation};
use super::entries::calling_frame;
use super::errors::Thrown;
use crate::classes::{MethodRef, pool};
use crate::code::cache::{Blob, Content};
use crate::code::optimized::{Destination, Installed, Site, SiteKind, slice};
use crate::code::stubs;
use crate::frames::{Frame, FrameKind, layout};
use crate::interpreter;
use crate::probes::{self, Progress, report};
use crate::threads::{Handle, Thread, monitor};
use crate::tiering::{self, Reason};

/// The handler of `method` that catches `exception` at `bci`. If a catch type cannot be resolved, that error takes the
/// exception's place.
fn find_handler(t: &mut Thread, method: MethodRef, bci: usize, exception: &mut Handle) -> Option<usize> {
    for handler in method.body().code.handlers.iter().filter(|handler| handler.covers(bci)) {
        if handler.catch_type != 0 {
            match pool::resolve_class(t, method.class(), handler.catch_type) {
                Ok(class) if exception.get(t).is_instance_of(class) => {}
                Ok(_) => continue,
                Err(thrown) => {
                    *exception = t.catch(thrown);
                    continue;
                }
            }
        }
        return Some(handler.target.into());
    }
    None
}

/// The exception is about to pass from a snippet to the code whose probe called it.
fn leave_snippet(t: &mut Thread, exception: Handle) {
    probes::check_escaping(t, exception);
    t.probes.is_in_snippet.set(false);
    t.probes.reported.take();
}

fn enter_unoptimized_handler(
    t: &mut Thread,
    frame: Frame,
    method: MethodRef,
    target: usize,
    code: Option<&Blob>,
    exception: Handle,
) {
    let body = method.body();
    body.tiering.record(target, Reason::Handler);
    let operand = frame.fp.offset(layout::slot_offset(layout::operand_slot(&body.code, 0))).0;
    let (pc, sp) = match code.map(|blob| (blob, &blob.content)) {
        Some((blob, Content::Baseline(code))) => {
            let entry = code.block_entry(target).expect("baseline code has all its handlers");
            (blob.range.start + entry as usize, frame.fp.0 - layout::frame_size(&body.code))
        }
        _ => {
            frame.fp.offset(layout::CURRENT_OPCODE).set(body.opcode_address(target) as usize);
            frame.fp.offset(layout::PROGRESS).set_half(Progress::default().encode());
            (interpreter::entry_points().resume, operand)
        }
    };
    t.transfer_to(pc, frame.fp.0, sp, 0);
    t.transfer_words(operand, &[exception.get(t).address()]);
}

/// Says whether one of the frame's scopes catches the exception.
fn try_optimized(
    t: &mut Thread,
    frame: Frame,
    installed: Installed,
    site: &'static Site,
    exception: &mut Handle,
) -> bool {
    let tables = &installed.code.tables;
    let mut depth = installed.code.scopes(site).count();
    let mut monitors: usize = installed.code.scopes(site).map(|scope| usize::from(scope.monitors)).sum();
    if installed.code.scopes(site).any(|scope| scope.progress.is_in_snippet) {
        t.probes.is_in_snippet.set(true);
    }
    for scope in installed.code.scopes(site) {
        depth -= 1;
        if scope.progress.is_in_snippet {
            leave_snippet(t, *exception);
        }
        if let Some(target) = find_handler(t, scope.method, scope.bci.into(), exception) {
            let mut pads = slice(&tables.landing_pads, &site.landing_pads).iter();
            let pad = pads.find(|pad| usize::from(pad.depth) == depth && usize::from(pad.handler_bci) == target);
            let is_redirected = frame.return_address().get() == stubs().deoptimize_on_return;
            if let Some(pad) = pad.filter(|_| !is_redirected) {
                let (pc, sp) = (installed.start + pad.offset as usize, frame.fp.0 - installed.code.frame_size as usize);
                t.transfer_to(pc, frame.fp.0, sp, exception.get(t).address());
                return true;
            }
            if scope.method.body().tiering.record(target, Reason::Handler)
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
        report::unwound(t, scope.method);
        for _ in 0..scope.monitors {
            monitors -= 1;
            let elided = Destination::Lock { index: monitors as u16 };
            if !slice(&tables.values, &site.values).iter().any(|value| value.destination == elided) {
                monitor::exit_down_to(t, t.locks.height() - 1);
            }
        }
    }
    false
}

/// Sets up the transfer to the handler of the pending exception, or back to the Rust code that called Java.
pub(super) fn throw(t: &mut Thread, thrown: Thrown) {
    let mut exception = t.catch(thrown);
    if !t.is_silent() {
        t.probes.reported.take();
    }
    // A loop can be made of a handler alone, and that has no poll.
    t.poll();
    let mut frame = calling_frame(t);
    loop {
        match frame.kind {
            FrameKind::Unoptimized { method, bci, baseline, .. } => {
                if probes::has_tools() && frame.is_in_snippet() {
                    leave_snippet(t, exception);
                }
                if let Some(target) = find_handler(t, method, bci, &mut exception) {
                    break enter_unoptimized_handler(t, frame, method, target, baseline, exception);
                }
                report::unwound(t, method);
                if method.body().uses_locks {
                    monitor::exit_down_to(t, frame.lock_height());
                }
            }
            FrameKind::Optimized { installed, site } => {
                if try_optimized(t, frame, installed, site, &mut exception) {
                    break;
                }
            }
            FrameKind::Adapter(_) => {}
            FrameKind::Entry => {
                t.throw(exception);
                break t.transfer_to(stubs().call_java_return, frame.fp.0, frame.callee_fp.0, 0);
            }
            FrameKind::Native(_) | FrameKind::RuntimeCall(_) => {
                unreachable!("exceptions return from Rust and native code")
            }
        }
        frame = frame.caller(t).expect("Java frames lie above an entry frame");
    }
    t.redirected.retain(|redirected| redirected.fp > frame.fp.0);
}
