//! The natives of continuations and virtual threads. Scheduling them is the library's business.

use derny_vm::code::frames::ContinuationFrame;
use derny_vm::code::frames::freezing::Survey;
use derny_vm::model::classes::known::{KnownMethod, VIRTUAL_THREAD};
use derny_vm::model::handles::Handle;
use derny_vm::prelude::*;
use derny_vm::probes::virtual_threads;
use derny_vm::runtime::calls::call;
use derny_vm::runtime::continuations;
use derny_vm::runtime::errors::{ILLEGAL_STATE, Result};
use derny_vm::threads::Thread;
use derny_vm::threads::monitor::unmounted;

use crate::exports::{NativeTable, native_table};

static UNBLOCK: KnownMethod = KnownMethod::new(&VIRTUAL_THREAD, "unblock", "()V");

/// Zero once the continuation runs again, or at once the reason why it is pinned.
fn yield_continuation(t: &mut Thread) -> Result<i32> {
    Ok(continuations::freeze(t)?.map_or_else(|pinned| pinned as i32, |()| 0))
}

fn why_pinned(t: &mut Thread) -> i32 {
    let pinned = ContinuationFrame::innermost(t).and_then(|entered| Survey::default().take(t, entered).err());
    pinned.map_or(0, |pinned| pinned as i32)
}

fn add_pins(t: &mut Thread, change: i32, complaint: &str) -> Result<()> {
    let Some(entered) = ContinuationFrame::innermost(t) else { return Ok(()) };
    let Some(pins) = entered.pins().checked_add_signed(change) else { return ILLEGAL_STATE.throw(t, complaint) };
    entered.set_pins(pins);
    Ok(())
}

fn set_current_thread(t: &mut Thread, _carrier: usize, thread: Handle) {
    virtual_threads::switch_to(t, thread);
    if let Some(successor) = unmounted::take_successor(t)
        && let Err(thrown) = UNBLOCK.get(t).and_then(|unblock| call(t, unblock, &[successor.handle().into()]))
    {
        t.catch(thrown);
        unmounted::wake(successor);
    }
}

fn take_woken<'s>(t: &mut Thread<'s>) -> Option<Handle<'s>> {
    unmounted::take_woken(t)
}

/// For events that only a debugger or the flight recorder would hear of.
fn ignore(_: &mut Thread) {}

pub static NATIVES: NativeTable = native_table! {
    "jdk/internal/vm/Continuation" {
        "doYield" "()I" => yield_continuation,
        "isPinned0" "(Ljdk/internal/vm/ContinuationScope;)I" => why_pinned,
        "pin" "()V" => |t: &mut Thread| add_pins(t, 1, "Pin overflow"),
        "unpin" "()V" => |t: &mut Thread| add_pins(t, -1, "Not pinned"),
    }
    "java/lang/Thread" {
        "setCurrentThread" "(Ljava/lang/Thread;)V" => set_current_thread,
    }
    "java/lang/VirtualThread" {
        "takeVirtualThreadListToUnblock" "()Ljava/lang/VirtualThread;" => take_woken,
        "postPinnedEvent" "(Ljava/lang/String;)V" => ignore,
        "notifyJvmtiStart" "()V" => virtual_threads::started,
        "notifyJvmtiEnd" "()V" => virtual_threads::ended,
        "notifyJvmtiMount" "(Z)V" => ignore,
        "notifyJvmtiUnmount" "(Z)V" => ignore,
        "notifyJvmtiHideFrames" "(Z)V" => ignore,
        "notifyJvmtiDisableSuspend" "(Z)V" => ignore,
    }
};
