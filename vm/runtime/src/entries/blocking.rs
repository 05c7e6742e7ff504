//! The entries that wait for a monitor. A virtual thread unmounts in them where it can: the entry returns from the
//! continuation, and a twin of it runs in the same exit frame when the thread is mounted again.

use std::time::Duration;

use derny_code::entries::Entry;
use derny_code::frames::ContinuationFrame;
use derny_code::frames::layout::exit_frame;
use derny_model::handles::Handle;
use derny_model::values::identity;
use derny_threads::monitor::unmounted;
use derny_threads::{Thread, monitor};

use super::{object_argument, registers};
use crate::errors::{ILLEGAL_ARGUMENT, Result};
use crate::prelude::*;
use crate::{continuations, monitors};

/// Says whether the thread's frames have gone to the heap. They come back in `again`.
fn unmount(t: &mut Thread, again: Entry) -> bool {
    let is_virtual = ContinuationFrame::innermost(t).is_some_and(ContinuationFrame::is_virtual);
    if !(is_virtual && t.virtual_object().is_some() && unmounted::is_supported()) {
        return false;
    }
    // SAFETY: the two entries leave their caller's frame in the same state.
    unsafe { registers(t).0.offset(exit_frame::TAG).set(again as usize) };
    continuations::freeze(t).map_err(|out_of_memory| t.catch(out_of_memory)).is_ok_and(|frozen| frozen.is_ok())
}

/// Takes the lock that the thread has unmounted for, and says whether it was notified. `None` if it has unmounted again.
fn take_awaited<'s>(t: &mut Thread<'s>) -> Option<(Handle<'s>, bool)> {
    let object = t.handle(t.object().and_then(unmounted::awaited_by).expect("the thread has unmounted for a monitor"));
    if !unmounted::retry(t, object.get(t)) {
        if unmount(t, registers(t).entry()) {
            unmounted::block(t, object.get(t));
            return None;
        }
        unmounted::acquire_pinned(t, object);
    }
    Some((object, unmounted::finish(t)))
}

pub(super) fn monitor_enter(t: &mut Thread) -> Result<()> {
    let object = object_argument(t, 0).or_throw(t)?;
    identity::check_lockable(object.get(t)).or_throw(t)?;
    if monitor::try_enter(t, object) {
        return Ok(());
    }
    if unmount(t, Entry::MonitorEnterAgain) {
        unmounted::block(t, object.get(t));
    } else {
        monitor::enter_slowly(t, object);
    }
    Ok(())
}

pub(super) fn monitor_enter_again(t: &mut Thread) {
    if let Some((object, _)) = take_awaited(t) {
        monitor::add_entry(t, object, false);
    }
}

pub(super) fn wait(t: &mut Thread) -> Result<()> {
    let object = object_argument(t, 0).or_throw(t)?;
    let Ok(milliseconds) = u64::try_from(t.arguments()[1] as i64) else {
        return ILLEGAL_ARGUMENT.throw(t, "timeout value is negative");
    };
    monitors::begin_wait(t, object).or_throw(t)?;
    if unmount(t, Entry::WaitAgain) {
        unmounted::wait(t, object, milliseconds);
        return Ok(());
    }
    let was_notified = monitor::wait(t, object, (milliseconds != 0).then(|| Duration::from_millis(milliseconds)));
    monitors::end_wait(t, object, was_notified).or_throw(t)
}

pub(super) fn wait_again(t: &mut Thread) -> Result<()> {
    take_awaited(t).map_or(Ok(()), |(object, was_notified)| monitors::end_wait(t, object, was_notified).or_throw(t))
}
