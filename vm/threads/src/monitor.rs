//! The slow paths of monitors.
//!
//! A lock is two bits of the header and is never inflated. Threads that must wait queue in a side table, found by the
//! object's identity hash. Unlocking a contended object wakes one of them and clears `CONTENDED`; the woken thread sets
//! it again. Running threads may overtake it meanwhile at full speed.
//!
//! Generated code leaves a lock with a plain store, until the first thread that has to wait for it sets `SHARED`.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::time::{Duration, Instant};

use derny_base::barrier;
use derny_model::errors::{ILLEGAL_MONITOR_STATE, JavaError};
use derny_model::handles::Handle;
use derny_model::object::Obj;
use derny_model::object::layout::{CONTENDED, LOCKED, SHARED, unlocks_plainly};
use parking_lot::{Mutex, MutexGuard};

use crate::Shared;
use crate::context::Result;
use crate::locks::RECURSIVE;
use crate::safepoint::shared_at;
use crate::shared::Status;
use crate::thread::Thread;
use crate::waiting::WaitReason;

const SPINS: u32 = 10;
/// A thread that runs into held locks this often does little else, so two such threads only pass cache lines around.
const CROWDED: Duration = Duration::from_micros(8);
const LONGEST_RETREAT: Duration = Duration::from_micros(32);

/// Keeps a thread away from locks for longer each time that it soon runs into one again. The owner then works alone.
#[derive(Default)]
pub(crate) struct Backoff {
    last_collision: Option<Instant>,
    retreat: Duration,
}

impl Backoff {
    fn retreat(&mut self) {
        let start = Instant::now();
        let is_crowded = self.last_collision.is_some_and(|last| start - last < CROWDED);
        self.retreat =
            if is_crowded { (2 * self.retreat).clamp(CROWDED / 16, LONGEST_RETREAT) } else { self.retreat / 4 };
        while start.elapsed() < self.retreat {
            std::hint::spin_loop();
        }
        self.last_collision = Some(start + self.retreat);
    }
}

struct Waiter {
    thread: usize,
    /// Whether it waits for a notification, and not yet for the lock.
    wants_notification: bool,
}

impl Waiter {
    fn thread(&self) -> &Shared {
        // SAFETY: a queued thread does not go on, let alone end, before it has left the queue.
        unsafe { shared_at(self.thread) }
    }

    fn is_on(&self, object: Obj) -> bool {
        self.thread().queued_on.load(Relaxed) == object.address()
    }
}

static QUEUES: [Mutex<Vec<Waiter>>; 128] = [const { Mutex::new(Vec::new()) }; 128];

fn queue_of(t: &Thread, object: Obj) -> MutexGuard<'static, Vec<Waiter>> {
    QUEUES[object.identity_hash(t) as usize % QUEUES.len()].lock()
}

fn enqueue(t: &Thread, queue: &mut Vec<Waiter>, object: Obj, wants_notification: bool) {
    t.shared.queued_on.store(object.address(), Relaxed);
    t.shared.is_queued.store(true, Relaxed);
    queue.push(Waiter { thread: t.address(), wants_notification });
}

fn is_queued(t: &Thread) -> bool {
    t.shared.is_queued.load(Acquire)
}

fn try_lock(object: Obj, bits: u32) -> bool {
    object.state().fetch_update(SeqCst, Relaxed, |state| (state & LOCKED == 0).then_some(state | bits)).is_ok()
}

fn spin_for_lock(object: Obj, bits: u32) -> bool {
    (0..SPINS).any(|spin| {
        let is_taken = try_lock(object, bits);
        if !is_taken {
            (0..1 << spin.min(5)).for_each(|_| std::hint::spin_loop());
        }
        is_taken
    })
}

/// What has to be set before a thread may wait for the lock.
fn shared_bit() -> u32 {
    if unlocks_plainly() { SHARED } else { 0 }
}

/// Joins the queue, unless the lock has been left meanwhile.
fn queue_for_lock(t: &Thread, object: Obj) -> bool {
    let mut queue = queue_of(t, object);
    let needed = shared_bit();
    if object.state().fetch_or(needed, SeqCst) & needed != needed {
        // A plain store that is under way may yet wipe the bit out. Once that is ruled out, each unlocking sees it.
        barrier::heavy();
    }
    let mark = |state| (state & (LOCKED | needed) == LOCKED | needed).then_some(state | CONTENDED);
    object.state().fetch_update(SeqCst, Relaxed, mark).inspect(|_| enqueue(t, &mut queue, object, false)).is_ok()
}

/// Takes the lock, and sets `bits`. A thread that was woken may have left others in the queue, so it sets `CONTENDED`.
fn acquire(t: &mut Thread, object: Handle, mut bits: u32) {
    let mut has_spun = !is_queued(t);
    if !(has_spun && spin_for_lock(object.get(t), bits)) {
        t.wait(WaitReason::Monitor, None, |t| {
            while !is_queued(t) {
                if !std::mem::take(&mut has_spun) && spin_for_lock(object.get(t), bits) {
                    return true;
                }
                if queue_for_lock(t, object.get(t)) {
                    bits |= CONTENDED;
                }
            }
            false
        });
    }
    t.shared.queued_on.store(0, Relaxed);
}

fn release(t: &Thread, object: Obj) {
    if object.state().fetch_and(!LOCKED, SeqCst) & CONTENDED != 0 {
        wake_one(t, object);
    }
}

/// The second half of unlocking a contended object.
pub fn wake_one(t: &Thread, object: Obj) {
    if object.state().fetch_and(!CONTENDED, SeqCst) & CONTENDED == 0 {
        return;
    }
    let mut queue = queue_of(t, object);
    if let Some(index) = queue.iter().position(|waiter| !waiter.wants_notification && waiter.is_on(object)) {
        let waiter = queue.remove(index);
        drop(queue);
        let parker = waiter.thread().parker;
        waiter.thread().is_queued.store(false, Release);
        parker.event.give();
    }
}

/// `monitorenter`.
pub fn enter(t: &mut Thread, object: Handle) {
    let recursive = t.holds_lock(object.get(t));
    if !recursive && !try_lock(object.get(t), LOCKED) {
        t.carrier.backoff.retreat();
        acquire(t, object, LOCKED);
    }
    let entry = object.get(t).address() | if recursive { RECURSIVE } else { 0 };
    t.context.locks.insert(t.context.locks.height(), entry);
}

/// Gives a lock that the optimizer removed its entry, at `index` of the lock stack. No other thread knows the object,
/// or this one holds it already.
pub fn relock(t: &mut Thread, object: Handle, index: usize) {
    let recursive = !try_lock(object.get(t), LOCKED);
    let entry = object.get(t).address() | if recursive { RECURSIVE } else { 0 };
    t.context.locks.insert(index, entry);
}

/// Removes the lock stack's entry at `index`.
fn exit_entry(t: &mut Thread, index: usize) {
    let entry = t.context.locks.remove(index);
    if entry & RECURSIVE == 0 {
        hand_over_or_release(t, entry);
    }
}

/// The owning entry for `object` is gone. Exits need not be nested, so another entry may have to take over.
fn hand_over_or_release(t: &mut Thread, object: usize) {
    if t.context.locks.native.contains(&object) {
        return;
    }
    if let Some(entry) = t.context.locks.entries_mut().iter_mut().find(|entry| **entry == object | RECURSIVE) {
        *entry = object;
    // SAFETY: the address comes from a root, and the thread has not stopped since.
    } else if let Some(object) = unsafe { Obj::from_address(object) } {
        release(t, object);
    }
}

/// Leaves the monitor that was entered last.
pub fn exit_last(t: &mut Thread) {
    exit_entry(t, t.context.locks.height() - 1);
}

fn not_owner() -> JavaError {
    ILLEGAL_MONITOR_STATE.with("current thread is not owner")
}

pub fn check_owner(t: &Thread, object: Handle) -> Result<(), JavaError> {
    t.holds_lock(object.get(t)).then_some(()).ok_or_else(not_owner)
}

/// `monitorexit`.
pub fn exit(t: &mut Thread, object: Handle) -> Result<(), JavaError> {
    t.context.locks.position(object.get(t).address()).map(|index| exit_entry(t, index)).ok_or_else(not_owner)
}

/// JNI's `MonitorEnter`. While native code holds a monitor, all entries for it in the lock stack count as recursive.
pub fn enter_native(t: &mut Thread, object: Handle) {
    if !t.holds_lock(object.get(t)) {
        acquire(t, object, LOCKED);
    }
    let address = object.get(t).address();
    t.context.locks.entries_mut().iter_mut().filter(|entry| **entry == address).for_each(|entry| *entry |= RECURSIVE);
    t.context.locks.native.push(address);
}

/// JNI's `MonitorExit`. `before` is called while the thread still holds the monitor.
pub fn exit_native(t: &mut Thread, object: Handle, before: impl FnOnce(&mut Thread)) -> Result<(), JavaError> {
    let address = object.get(t).address();
    let index = t.context.locks.native.iter().rposition(|&held| held == address).ok_or_else(not_owner)?;
    before(t);
    let address = t.context.locks.native.remove(index);
    hand_over_or_release(t, address);
    Ok(())
}

/// Gives up a monitor that the thread owns until it is notified or interrupted, or the time is up, and takes it back.
/// The lock stack keeps its entries meanwhile. Says whether the thread was notified.
pub fn wait(t: &mut Thread, object: Handle, timeout: Option<Duration>) -> bool {
    let mut is_owner = true;
    t.wait(WaitReason::Notification, timeout, |t| {
        if std::mem::take(&mut is_owner) {
            t.shared.waits_untimed.store(timeout.is_none(), Relaxed);
            // The owner needs no barrier for this.
            object.get(t).state().fetch_or(shared_bit(), Relaxed);
            enqueue(t, &mut queue_of(t, object.get(t)), object.get(t), true);
            release(t, object.get(t));
        }
        !is_queued(t) || t.is_interrupted()
    });
    t.shared.waits_untimed.store(false, Relaxed);
    let mut queue = queue_of(t, object.get(t));
    let unnotified = queue.iter().position(|waiter| waiter.thread == t.address() && waiter.wants_notification);
    if let Some(index) = unnotified {
        queue.remove(index);
        t.shared.is_queued.store(false, Relaxed);
    }
    drop(queue);
    acquire(t, object, LOCKED | CONTENDED);
    t.set_status(Status::Runnable);
    unnotified.is_none()
}

/// Lets up to `count` waiting threads compete for the lock once it is free.
pub fn notify(t: &Thread, object: Handle, count: usize) -> Result<(), JavaError> {
    check_owner(t, object)?;
    let raw = object.get(t);
    let mut queue = queue_of(t, raw);
    for waiter in queue.iter_mut().filter(|waiter| waiter.wants_notification && waiter.is_on(raw)).take(count) {
        waiter.wants_notification = false;
        waiter.thread().waits_untimed.store(false, Relaxed);
        waiter.thread().set_status(t, Status::Blocked);
        raw.state().fetch_or(CONTENDED, Relaxed);
    }
    Ok(())
}
