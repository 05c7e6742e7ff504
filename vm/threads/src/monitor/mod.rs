//! The slow paths of monitors.
//!
//! A lock is two bits of the header and is never inflated. Threads that must wait queue in a side table, found by the
//! object's identity hash. Unlocking a contended object wakes one of them and clears `CONTENDED`; the woken thread sets
//! it again. Running threads may overtake it meanwhile at full speed.
//!
//! Generated code leaves a lock with a plain store, until the first thread that has to wait for it sets `SHARED`.

mod queues;
pub mod unmounted;

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::time::{Duration, Instant};

use derny_base::barrier;
use derny_model::errors::{ILLEGAL_MONITOR_STATE, JavaError};
use derny_model::handles::{Global, Handle};
use derny_model::object::Obj;
use derny_model::object::layout::{CONTENDED, LOCKED, SHARED, unlocks_plainly};
use queues::{Queue, Queues, Ticket, Waiter};

use crate::context::Result;
use crate::locks::RECURSIVE;
use crate::schedule::{self, Question};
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

fn enqueue(t: &Thread, queues: &mut Queues, queue: Queue, object: Obj) -> Ticket {
    t.shared.queued_on.store(object.address(), Relaxed);
    t.shared.is_queued.store(true, Relaxed);
    queues.push(queue, Waiter::Sleeping(t.address()))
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

/// Makes sure that the owner will wake a thread, unless the lock has been left meanwhile. The caller holds the queues.
fn mark_contended(object: Obj) -> bool {
    let needed = shared_bit();
    if object.state().fetch_or(needed, SeqCst) & needed != needed {
        // A plain store that is under way may yet wipe the bit out. Once that is ruled out, each unlocking sees it.
        barrier::heavy();
    }
    let mark = |state| (state & (LOCKED | needed) == LOCKED | needed).then_some(state | CONTENDED);
    object.state().fetch_update(SeqCst, Relaxed, mark).is_ok()
}

/// Joins the queue, unless the lock has been left meanwhile.
fn queue_for_lock(t: &Thread, object: Obj) -> bool {
    let mut queues = Queues::of(t, object);
    mark_contended(object).then(|| enqueue(t, &mut queues, Queue::Blocked, object)).is_some()
}

/// Takes the lock, and sets `bits`. A thread that was woken may have left others in the queue, so it sets `CONTENDED`.
fn acquire(t: &mut Thread, object: Handle, bits: u32) {
    let has_spun = !is_queued(t);
    if has_spun && spin_for_lock(object.get(t), bits) {
        t.shared.queued_on.store(0, Relaxed);
    } else {
        sleep_for_lock(t, object, bits, has_spun);
    }
}

fn sleep_for_lock(t: &mut Thread, object: Handle, mut bits: u32, mut has_spun: bool) {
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
    t.shared.queued_on.store(0, Relaxed);
}

/// Gives the unmounted thread that is to be woken.
fn unlock(t: &Thread, object: Obj) -> Option<Global> {
    (object.state().fetch_and(!LOCKED, SeqCst) & CONTENDED != 0).then(|| wake_sleeper(t, object))?
}

fn release(t: &Thread, object: Obj) {
    unlock(t, object).into_iter().for_each(unmounted::wake);
}

/// The second half of unlocking a contended object.
pub fn wake_one(t: &Thread, object: Obj) {
    wake_sleeper(t, object).into_iter().for_each(unmounted::wake);
}

/// Also gives an unmounted thread that is to be woken. One would not do for both kinds: the unmounted thread may have
/// to wait for the very carriers that are blocked here.
fn wake_sleeper(t: &Thread, object: Obj) -> Option<Global> {
    (object.state().fetch_and(!CONTENDED, SeqCst) & CONTENDED != 0).then_some(())?;
    let mut queues = Queues::of(t, object);
    let [sleeper, unmounted] = [Queue::Blocked, Queue::BlockedUnmounted].map(|queue| queues.pop(t, queue, 0));
    drop(queues);
    if let Some(thread) = sleeper.as_ref().and_then(|(_, waiter)| waiter.sleeper()) {
        let parker = thread.parker;
        thread.is_queued.store(false, Release);
        parker.event.give();
    }
    if let Some((_, Waiter::Unmounted(thread))) = unmounted { Some(thread) } else { None }
}

/// `monitorenter`, if that takes no more than a moment.
pub fn try_enter(t: &mut Thread, object: Handle) -> bool {
    let recursive = t.holds_lock(object.get(t));
    if !recursive && !try_lock(object.get(t), LOCKED) {
        t.carrier.backoff.retreat();
        if !spin_for_lock(object.get(t), LOCKED) {
            return false;
        }
    }
    add_entry(t, object, recursive);
    true
}

/// Notes a monitor whose lock the thread has.
pub fn add_entry(t: &mut Thread, object: Handle, is_recursive: bool) {
    let entry = object.get(t).address() | if is_recursive { RECURSIVE } else { 0 };
    t.context.locks.insert(t.context.locks.height(), entry);
}

/// `monitorenter`, after [`try_enter`] has failed.
pub fn enter_slowly(t: &mut Thread, object: Handle) {
    sleep_for_lock(t, object, LOCKED, true);
    add_entry(t, object, false);
}

/// `monitorenter`.
pub fn enter(t: &mut Thread, object: Handle) {
    if !try_enter(t, object) {
        enter_slowly(t, object);
    }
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
    let (mut ticket, timeout) = (None, if t.wakes_spuriously() { Some(Duration::ZERO) } else { timeout });
    t.wait(WaitReason::Notification, timeout, |t| {
        if ticket.is_none() {
            t.shared.waits_untimed.store(timeout.is_none(), Relaxed);
            // The owner needs no barrier for this.
            object.get(t).state().fetch_or(shared_bit(), Relaxed);
            ticket = Some(enqueue(t, &mut Queues::of(t, object.get(t)), Queue::Waiting, object.get(t)));
            release(t, object.get(t));
        }
        !is_queued(t) || t.is_interrupted()
    });
    t.shared.waits_untimed.store(false, Relaxed);
    let was_notified = ticket.and_then(|ticket| Queues::of(t, object.get(t)).remove(Queue::Waiting, ticket)).is_none();
    if !was_notified {
        t.shared.is_queued.store(false, Relaxed);
    }
    acquire(t, object, LOCKED | CONTENDED);
    t.set_status(Status::Runnable);
    was_notified
}

/// Whether the monitor that was entered last was held already.
pub fn has_reentered(t: &Thread) -> bool {
    t.context.locks.entries().last().is_some_and(|entry| entry & RECURSIVE != 0)
}

/// Runs `body` as if the thread had yet to enter the monitor that it has entered last, and for the first time.
pub fn before_entering(t: &mut Thread, body: impl FnOnce(&mut Thread)) {
    let object = t.last_locked().filter(|_| !has_reentered(t)).map(|object| t.handle(object));
    let object = object.expect("the thread has just taken a lock");
    release(t, object.get(t));
    body(t);
    acquire(t, object, LOCKED);
}

/// Lets up to `count` waiting threads compete for the lock once it is free.
pub fn notify(t: &Thread, object: Handle, count: usize) -> Result<(), JavaError> {
    check_owner(t, object)?;
    // A thread that waits would have drawn one.
    if !object.get(t).has_identity_hash() {
        return Ok(());
    }
    let place = schedule::in_control().filter(|_| count == 1).map_or(0, |scheduler| {
        let waiters = Queues::of(t, object.get(t)).tickets(t, Queue::Waiting).count();
        scheduler.pick(t, Question::Waiter, waiters.max(1))
    });
    let mut queues = Queues::of(t, object.get(t));
    for _ in 0..count {
        let Some((ticket, waiter)) = queues.pop(t, Queue::Waiting, place) else { break };
        let mut next = Queue::Blocked;
        if let Some(thread) = waiter.sleeper() {
            thread.waits_untimed.store(false, Relaxed);
            thread.set_status(t, Status::Blocked);
        } else if let Waiter::Unmounted(thread) = &waiter {
            unmounted::notify(thread.get(t));
            next = Queue::BlockedUnmounted;
        }
        queues.insert(next, ticket, waiter);
        object.get(t).state().fetch_or(CONTENDED, Relaxed);
    }
    Ok(())
}
