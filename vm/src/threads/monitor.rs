//! The slow paths of monitors.
//!
//! A lock is two bits of the header and is never inflated. Threads that must wait queue in a side table, found by the
//! object's identity hash. Unlocking a contended object wakes one of them and clears `CONTENDED`; the woken thread sets
//! it again. Running threads may overtake it meanwhile at full speed.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use super::locks::RECURSIVE;
use super::parker::deadline_after;
use super::{Handle, Status, Thread};
use crate::object::Obj;
use crate::object::layout::{CONTENDED, LOCKED};
use crate::probes::{SyncKind, report};
use crate::runtime::errors::{ILLEGAL_MONITOR_STATE, INTERRUPTED, Result};

const SPINS: u32 = 10;

struct Waiter {
    thread: usize,
    /// Whether it waits for a notification, and not yet for the lock.
    wants_notification: bool,
}

impl Waiter {
    fn thread(&self) -> &Thread {
        // SAFETY: a queued thread does not go on, let alone end, before it has left the queue.
        unsafe { &*(self.thread as *const Thread) }
    }

    fn is_on(&self, object: Obj) -> bool {
        self.thread().queued_on.get() == object.address()
    }
}

static QUEUES: [Mutex<Vec<Waiter>>; 128] = [const { Mutex::new(Vec::new()) }; 128];

fn queue_of(t: &Thread, object: Obj) -> MutexGuard<'static, Vec<Waiter>> {
    QUEUES[object.identity_hash(t) as usize % QUEUES.len()].lock()
}

fn enqueue(t: &Thread, queue: &mut Vec<Waiter>, object: Obj, wants_notification: bool) {
    t.queued_on.set(object.address());
    t.dequeued.store(false, Relaxed);
    queue.push(Waiter { thread: std::ptr::from_ref(t).addr(), wants_notification });
}

fn sleep_until_dequeued(t: &mut Thread) {
    let parker = t.parker;
    while !t.dequeued.load(Acquire) {
        t.while_stopped(|| parker.event.take(None));
    }
}

fn try_lock(object: Obj, bits: u32) -> bool {
    object.state().fetch_update(SeqCst, Relaxed, |state| (state & LOCKED == 0).then_some(state | bits)).is_ok()
}

/// Takes the lock. A thread that `was_woken` may have left others in the queue, so it marks the lock as contended.
fn acquire(t: &mut Thread, object: Handle, mut was_woken: bool) {
    loop {
        let bits = if was_woken { LOCKED | CONTENDED } else { LOCKED };
        let raw = object.get(t);
        for spin in 0..SPINS {
            if try_lock(raw, bits) {
                if was_woken {
                    t.queued_on.set(0);
                    t.set_status(Status::Runnable);
                }
                return;
            }
            (0..1 << spin.min(5)).for_each(|_| std::hint::spin_loop());
        }
        let mut queue = queue_of(t, raw);
        let mark = |state| (state & LOCKED != 0).then_some(state | CONTENDED);
        if raw.state().fetch_update(SeqCst, Relaxed, mark).is_ok() {
            enqueue(t, &mut queue, raw, false);
            drop(queue);
            t.set_status(Status::Blocked);
            sleep_until_dequeued(t);
            was_woken = true;
        }
    }
}

fn release(t: &Thread, object: Obj) {
    if object.state().fetch_and(!LOCKED, SeqCst) & CONTENDED != 0 {
        wake_one(t, object);
    }
}

/// The second half of unlocking a contended object.
pub(crate) fn wake_one(t: &Thread, object: Obj) {
    if object.state().fetch_and(!CONTENDED, SeqCst) & CONTENDED == 0 {
        return;
    }
    let mut queue = queue_of(t, object);
    if let Some(index) = queue.iter().position(|waiter| !waiter.wants_notification && waiter.is_on(object)) {
        let waiter = queue.remove(index);
        drop(queue);
        let parker = waiter.thread().parker;
        waiter.thread().dequeued.store(true, Release);
        parker.event.give();
    }
}

/// `monitorenter`.
pub fn enter(t: &mut Thread, object: Handle) {
    let recursive = t.holds_lock(object.get(t));
    if !recursive {
        acquire(t, object, false);
    }
    let entry = object.get(t).address() | if recursive { RECURSIVE } else { 0 };
    t.locks.insert(t.locks.height(), entry);
}

/// Gives a lock that the optimizer removed its entry, at `index` of the lock stack. No other thread knows the object,
/// or this one holds it already.
pub(crate) fn relock(t: &mut Thread, object: Handle, index: usize) {
    let recursive = !try_lock(object.get(t), LOCKED);
    let entry = object.get(t).address() | if recursive { RECURSIVE } else { 0 };
    t.locks.insert(index, entry);
}

/// Removes the lock stack's entry at `index`.
fn exit_entry(t: &mut Thread, index: usize) {
    let entry = t.locks.remove(index);
    if entry & RECURSIVE == 0 {
        hand_over_or_release(t, entry);
    }
}

/// The owning entry for `object` is gone. Exits need not be nested, so another entry may have to take over.
fn hand_over_or_release(t: &mut Thread, object: usize) {
    if t.locks.native.contains(&object) {
        return;
    }
    if let Some(entry) = t.locks.entries_mut().iter_mut().find(|entry| **entry == object | RECURSIVE) {
        *entry = object;
    // SAFETY: the address comes from a root, and the thread has not stopped since.
    } else if let Some(object) = unsafe { Obj::from_address(object) } {
        release(t, object);
    }
}

/// Leaves the monitors above `height` of the lock stack, for code that has no probes there.
pub(crate) fn exit_down_to(t: &mut Thread, height: usize) {
    while t.locks.height() > height {
        report::last_monitor(t, false);
        exit_entry(t, t.locks.height() - 1);
    }
}

fn not_owner<T>(t: &mut Thread) -> Result<T> {
    ILLEGAL_MONITOR_STATE.throw(t, "current thread is not owner")
}

/// `monitorexit`.
pub fn exit(t: &mut Thread, object: Handle) -> Result<()> {
    let Some(index) = t.locks.position(object.get(t).address()) else { return not_owner(t) };
    exit_entry(t, index);
    Ok(())
}

/// Runs `body` as in `synchronized (object)`.
pub fn synchronized<R>(t: &mut Thread, object: Handle, body: impl FnOnce(&mut Thread) -> R) -> R {
    let height = t.locks.height();
    enter(t, object);
    t.locks.of_runtime.push(height);
    report::last_monitor(t, true);
    let result = body(t);
    exit_down_to(t, height);
    t.locks.of_runtime.pop();
    result
}

/// JNI's `MonitorEnter`. While native code holds a monitor, all entries for it in the lock stack count as recursive.
pub fn enter_native(t: &mut Thread, object: Handle) {
    if !t.holds_lock(object.get(t)) {
        acquire(t, object, false);
    }
    let address = object.get(t).address();
    t.locks.entries_mut().iter_mut().filter(|entry| **entry == address).for_each(|entry| *entry |= RECURSIVE);
    t.locks.native.push(address);
    report::acquire(t, SyncKind::Monitor, Some(object), 0);
}

/// JNI's `MonitorExit`.
pub fn exit_native(t: &mut Thread, object: Handle) -> Result<()> {
    let address = object.get(t).address();
    let Some(index) = t.locks.native.iter().rposition(|&held| held == address) else { return not_owner(t) };
    report::release(t, SyncKind::Monitor, Some(object), 0);
    let address = t.locks.native.remove(index);
    hand_over_or_release(t, address);
    Ok(())
}

pub fn release_all(t: &mut Thread) {
    exit_down_to(t, 0);
    while let Some(object) = t.locked_objects().last().map(|object| t.handle(object)) {
        _ = exit_native(t, object);
    }
}

/// `Object.wait`. The lock stack keeps its entries meanwhile.
pub fn wait(t: &mut Thread, object: Handle, timeout: Option<Duration>) -> Result<()> {
    if !t.holds_lock(object.get(t)) {
        return not_owner(t);
    }
    if t.take_interrupt() {
        return INTERRUPTED.throw_plain(t);
    }
    report::release(t, SyncKind::Wait, Some(object), 0);
    let (parker, deadline) = (t.parker, deadline_after(timeout));
    t.set_status(if timeout.is_some() { Status::WaitingTimed } else { Status::Waiting });
    t.probes.waits_untimed.store(timeout.is_none(), Relaxed);
    enqueue(t, &mut queue_of(t, object.get(t)), object.get(t), true);
    release(t, object.get(t));
    let is_due = || deadline.is_some_and(|deadline| Instant::now() >= deadline);
    while !t.dequeued.load(Acquire) && !t.is_interrupted() && !is_due() {
        t.while_stopped(|| parker.event.take(deadline));
    }
    t.probes.waits_untimed.store(false, Relaxed);

    let mut queue = queue_of(t, object.get(t));
    let this = std::ptr::from_ref(t).addr();
    let unnotified = queue.iter().position(|waiter| waiter.thread == this && waiter.wants_notification);
    unnotified.map(|index| queue.remove(index));
    drop(queue);
    if unnotified.is_none() {
        sleep_until_dequeued(t);
    }
    acquire(t, object, true);
    report::acquire(t, SyncKind::Wait, Some(object), 0);
    // A notified thread returns normally and keeps its interrupt, or the notification would be lost.
    if unnotified.is_some() && t.take_interrupt() { INTERRUPTED.throw_plain(t) } else { Ok(()) }
}

/// Lets up to `count` waiting threads compete for the lock once it is free.
pub fn notify(t: &mut Thread, object: Handle, count: usize) -> Result<()> {
    let raw = object.get(t);
    if !t.holds_lock(raw) {
        return not_owner(t);
    }
    let mut queue = queue_of(t, raw);
    for waiter in queue.iter_mut().filter(|waiter| waiter.wants_notification && waiter.is_on(raw)).take(count) {
        waiter.wants_notification = false;
        waiter.thread().probes.waits_untimed.store(false, Relaxed);
        waiter.thread().set_status(Status::Blocked);
        raw.state().fetch_or(CONTENDED, Relaxed);
    }
    Ok(())
}
