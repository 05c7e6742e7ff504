//! The side table of the threads that wait for a monitor. It finds an object's by the identity hash.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use derny_model::classes::known;
use derny_model::handles::Global;
use derny_model::object::Obj;
use parking_lot::{Mutex, MutexGuard};

use crate::safepoint::shared_at;
use crate::{Shared, Thread};

/// Each object has these, in which the longest waiting come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Queue {
    /// For the lock, on a thread of the system's.
    Blocked,
    /// For the lock, without a carrier.
    BlockedUnmounted,
    /// For a notification.
    Waiting,
}

pub(super) enum Waiter {
    /// A platform thread or a pinned virtual one, by the address of its [`Thread`].
    Sleeping(usize),
    Unmounted(Global),
}

impl Waiter {
    pub fn sleeper(&self) -> Option<&Shared> {
        // SAFETY: a queued thread does not go on, let alone end, before it has left the queue.
        if let Self::Sleeping(thread) = *self { Some(unsafe { shared_at(thread) }) } else { None }
    }

    fn is_on(&self, t: &Thread, object: Obj) -> bool {
        match self {
            Self::Unmounted(thread) => thread.get(t).get_ref(&known::VIRTUAL_THREAD_VM_MONITOR) == Some(object),
            _ => self.sleeper().is_some_and(|thread| thread.queued_on.load(Relaxed) == object.address()),
        }
    }
}

/// A waiter's place, which it keeps from one queue to the next.
pub(super) type Ticket = u64;

struct Bucket {
    waiters: BTreeMap<(i32, Queue, Ticket), Waiter>,
    last_ticket: Ticket,
}

static BUCKETS: [Mutex<Bucket>; 128] = [const { Mutex::new(Bucket { waiters: BTreeMap::new(), last_ticket: 0 }) }; _];

/// One object's queues, which no other thread touches while this exists.
pub(super) struct Queues<'t> {
    bucket: MutexGuard<'static, Bucket>,
    hash: i32,
    object: Obj<'t>,
}

impl<'t> Queues<'t> {
    pub fn of(t: &Thread, object: Obj<'t>) -> Self {
        let hash = t.draw_hash_of(object, false);
        Self { bucket: BUCKETS[hash as usize % BUCKETS.len()].lock(), hash, object }
    }

    pub fn push(&mut self, queue: Queue, waiter: Waiter) -> Ticket {
        self.bucket.last_ticket += 1;
        let ticket = self.bucket.last_ticket;
        self.insert(queue, ticket, waiter);
        ticket
    }

    pub fn insert(&mut self, queue: Queue, ticket: Ticket, waiter: Waiter) {
        self.bucket.waiters.insert((self.hash, queue, ticket), waiter);
    }

    /// The longest waiting come first.
    pub fn tickets(&self, t: &Thread, queue: Queue) -> impl Iterator<Item = Ticket> {
        let namesakes = self.bucket.waiters.range((self.hash, queue, 0)..=(self.hash, queue, Ticket::MAX));
        namesakes.filter(|(_, waiter)| waiter.is_on(t, self.object)).map(|(&(_, _, ticket), _)| ticket)
    }

    /// Removes the waiter that has so many others before it.
    pub fn pop(&mut self, t: &Thread, queue: Queue, place: usize) -> Option<(Ticket, Waiter)> {
        let ticket = self.tickets(t, queue).nth(place)?;
        Some((ticket, self.remove(queue, ticket)?))
    }

    pub fn remove(&mut self, queue: Queue, ticket: Ticket) -> Option<Waiter> {
        self.bucket.waiters.remove(&(self.hash, queue, ticket))
    }
}
