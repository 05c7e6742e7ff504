//! The monitors that the runtime and native code enter and leave. Unlike those in bytecode they have no probes, so
//! tools are told from here.

use std::time::Duration;

use derny_model::classes::known;
use derny_model::errors::{INTERRUPTED, JavaError};
use derny_model::handles::Handle;
use derny_threads::{Thread, WaitReason, monitor};

use crate::watcher;
use crate::watcher::SyncKind;

/// An acquire or release of the monitor that was entered last.
pub(crate) fn report_last(t: &mut Thread, is_acquire: bool) {
    if let Some(watcher) = watcher::listening_to(t)
        && let Some(object) = t.last_locked().map(|object| t.handle(object))
    {
        watcher.synchronized(t, SyncKind::Monitor, is_acquire, Some(object), 0);
    }
}

/// Leaves the monitors above `height` of the lock stack.
pub(crate) fn exit_down_to(t: &mut Thread, height: usize) {
    while t.context.locks.height() > height {
        report_last(t, false);
        monitor::exit_last(t);
    }
}

/// Runs `body` as in `synchronized (object)`.
pub fn synchronized<'s, R>(t: &mut Thread<'s>, object: Handle, body: impl FnOnce(&mut Thread<'s>) -> R) -> R {
    let height = t.context.locks.height();
    monitor::enter(t, object);
    t.context.locks.of_runtime.push(height);
    report_last(t, true);
    let result = body(t);
    exit_down_to(t, height);
    t.context.locks.of_runtime.pop();
    result
}

/// JNI's `MonitorEnter`.
pub fn enter_native(t: &mut Thread, object: Handle) {
    monitor::enter_native(t, object);
    watcher::acquire(t, SyncKind::Monitor, Some(object), 0);
}

/// JNI's `MonitorExit`.
pub fn exit_native(t: &mut Thread, object: Handle) -> Result<(), JavaError> {
    monitor::exit_native(t, object, |t| watcher::release(t, SyncKind::Monitor, Some(object), 0))
}

pub fn release_all(t: &mut Thread) {
    exit_down_to(t, 0);
    while let Some(object) = t.locked_objects().last().map(|object| t.handle(object)) {
        _ = exit_native(t, object);
    }
}

/// Clears the interrupt and says whether there was one.
fn take_interrupt(t: &mut Thread) -> bool {
    let interrupted = t.is_interrupted();
    if let Some(flagged) = t.platform_object().filter(|_| interrupted) {
        // A virtual thread's interrupt is copied to its carrier, and the library clears the original.
        flagged.set(&known::THREAD_INTERRUPTED, 0_u8);
        let object = t.object().map(|object| t.handle(object));
        watcher::acquire(t, SyncKind::Volatile, object, known::THREAD_INTERRUPTED.offset());
    }
    interrupted
}

/// `Object.wait`, up to where the monitor is given up.
pub(crate) fn begin_wait(t: &mut Thread, object: Handle) -> Result<(), JavaError> {
    monitor::check_owner(t, object)?;
    if take_interrupt(t) {
        return Err(INTERRUPTED.plain());
    }
    watcher::release(t, SyncKind::Wait, Some(object), 0);
    Ok(())
}

/// `Object.wait`, from where the thread has the monitor again.
pub(crate) fn end_wait(t: &mut Thread, object: Handle, was_notified: bool) -> Result<(), JavaError> {
    watcher::acquire(t, SyncKind::Wait, Some(object), 0);
    // A notified thread returns normally and keeps its interrupt, or the notification would be lost.
    if !was_notified && take_interrupt(t) { Err(INTERRUPTED.plain()) } else { Ok(()) }
}

/// `Thread.sleep`.
pub fn sleep(t: &mut Thread, duration: Duration) -> Result<(), JavaError> {
    t.wait(WaitReason::Sleep, Some(duration), |t| t.is_interrupted());
    if take_interrupt(t) { Err(INTERRUPTED.with("sleep interrupted")) } else { Ok(()) }
}
