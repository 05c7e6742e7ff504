//! Virtual threads that wait for a monitor without a carrier, as the library allows since 24.
//!
//! The runtime first moves the thread's frames to the heap, and then calls [`block`] or [`wait`]. They set a state that
//! tells the library why the continuation has returned. Leaving a monitor may run no Java code, so a woken thread is
//! handed to the library's unblocker thread, which schedules it. It may also be run for no reason, and then tries again.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::fence;

use derny_model::classes::known::KnownField;
use derny_model::classes::known::{VIRTUAL_THREAD, VIRTUAL_THREAD_VM_MONITOR, VIRTUAL_THREAD_VM_TICKET};
use derny_model::handles::{Global, Handle};
use derny_model::object::Obj;
use derny_model::object::layout::{CONTENDED, LOCKED};
use parking_lot::Mutex;

use super::queues::{Queue, Queues, Waiter};
use super::{acquire, mark_contended, shared_bit, spin_for_lock, unlock};
use crate::virtual_threads::{state, state_of};
use crate::{Thread, WaitReason, WaitSet};

static BLOCK_PERMIT: KnownField = KnownField::new(&VIRTUAL_THREAD, "blockPermit", "Z");
static NOTIFIED: KnownField = KnownField::new(&VIRTUAL_THREAD, "notified", "Z");
static TIMEOUT: KnownField = KnownField::new(&VIRTUAL_THREAD, "timeout", "J");
static IS_LISTED: KnownField = KnownField::new(&VIRTUAL_THREAD, "onWaitingList", "Z");
static NEXT: KnownField = KnownField::new(&VIRTUAL_THREAD, "next", "Ljava/lang/VirtualThread;");

static WOKEN: Mutex<Vec<Global>> = Mutex::new(Vec::new());
static UNBLOCKER: WaitSet = WaitSet::new();

/// Whether this release of the library lets a virtual thread unmount in and around monitors. It has made one.
pub fn is_supported() -> bool {
    BLOCK_PERMIT.exists()
}

fn current<'t>(t: &'t Thread) -> Obj<'t> {
    t.virtual_object().expect("a virtual thread is mounted")
}

/// The object whose monitor a virtual thread has unmounted for, until it has taken that.
pub fn awaited_by(thread: Obj<'_>) -> Option<Obj<'_>> {
    thread.get_ref(&VIRTUAL_THREAD_VM_MONITOR)
}

fn enqueue(queues: &mut Queues, queue: Queue, thread: Obj) {
    thread.set(&VIRTUAL_THREAD_VM_TICKET, queues.push(queue, Waiter::Unmounted(Global::new(thread))));
}

/// The current thread is to run again once the lock may be free.
pub fn block(t: &Thread, object: Obj) {
    let (thread, mut queues) = (current(t), Queues::of(t, object));
    thread.set_ref(&VIRTUAL_THREAD_VM_MONITOR, Some(object));
    state_of(thread).store(state::BLOCKING, SeqCst);
    if mark_contended(object) {
        enqueue(&mut queues, Queue::BlockedUnmounted, thread);
    } else {
        thread.set(&BLOCK_PERMIT, 1_u8);
    }
}

/// The current thread gives up a monitor that it owns. Zero milliseconds mean no timeout.
pub fn wait(t: &mut Thread, object: Handle, milliseconds: u64) {
    let (thread, object) = (current(t), object.get(t));
    thread.set_ref(&VIRTUAL_THREAD_VM_MONITOR, Some(object));
    thread.set(&TIMEOUT, milliseconds);
    state_of(thread).store(if milliseconds == 0 { state::WAITING } else { state::TIMED_WAITING }, SeqCst);
    object.state().fetch_or(shared_bit(), Relaxed);
    enqueue(&mut Queues::of(t, object), Queue::Waiting, thread);
    t.carrier.to_unblock = unlock(t, object);
}

/// The thread that the last [`wait`] on this carrier has woken. The carrier is about to be free, so it can schedule that
/// one by itself, which spares the system two changes of threads.
#[inline]
pub fn take_successor(t: &mut Thread) -> Option<Global> {
    t.carrier.to_unblock.take()
}

/// The current thread runs again. It leaves the queues, and says whether it has got the lock.
pub fn retry(t: &Thread, object: Obj) -> bool {
    let (ticket, mut queues) = (current(t).get(&VIRTUAL_THREAD_VM_TICKET), Queues::of(t, object));
    _ = queues.remove(Queue::Waiting, ticket).or_else(|| queues.remove(Queue::BlockedUnmounted, ticket));
    drop(queues);
    spin_for_lock(object, LOCKED | CONTENDED)
}

/// Waits on the carrier, after a [`retry`] that has failed.
pub fn acquire_pinned(t: &mut Thread, object: Handle) {
    acquire(t, object, LOCKED | CONTENDED);
}

/// The current thread has the lock that it unmounted for. Says whether it was notified meanwhile.
pub fn finish(t: &Thread) -> bool {
    let thread = current(t);
    let was_notified = thread.get::<u8>(&NOTIFIED) != 0;
    thread.set(&NOTIFIED, 0_u8);
    thread.set(&VIRTUAL_THREAD_VM_TICKET, 0_u64);
    thread.set_ref(&VIRTUAL_THREAD_VM_MONITOR, None);
    was_notified
}

pub(super) fn notify(thread: Obj) {
    thread.set(&NOTIFIED, 1_u8);
    // If the thread is still on its way to one of these states, the library looks at the field afterwards.
    fence(SeqCst);
    let block = |now| matches!(now, state::WAIT | state::TIMED_WAIT).then_some(state::BLOCKED);
    _ = state_of(thread).fetch_update(SeqCst, SeqCst, block);
}

/// Has the unblocker thread schedule `thread`.
pub fn wake(thread: Global) {
    WOKEN.lock().push(thread);
    UNBLOCKER.wake_all();
}

/// For the unblocker thread: waits until threads have been woken, and gives the first of a list of them.
pub fn take_woken<'s>(t: &mut Thread<'s>) -> Option<Handle<'s>> {
    UNBLOCKER.wait(t, WaitReason::Unblocking, || !WOKEN.lock().is_empty());
    let (woken, mut first) = (std::mem::take(&mut *WOKEN.lock()), None);
    for thread in woken.iter().rev().map(|thread| thread.get(t)) {
        if thread.get::<u8>(&IS_LISTED) == 0 {
            thread.set(&IS_LISTED, 1_u8);
            thread.set_ref(&NEXT, first.replace(thread));
        }
    }
    first.map(|first| t.handle(first))
}
