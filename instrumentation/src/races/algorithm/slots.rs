//! The birth and death of actors. Each has a slot in every vector clock, which a later one may take over.

use std::cell::UnsafeCell;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use hashbrown::HashMap;

use super::absence::FarSlots;
use super::arena::Holdings;
use super::clock::{Clock, Epoch, Snapshot, Version};
use super::labels::{Labels, ThreadLabel};
use super::{Absent, Accessor, Actor, Detector, SyncClock, watch};

/// With so many slots, a new actor takes a dead one's without knowing all that it knew, which makes its edges dearer.
pub(super) const FEW_SLOTS: usize = 256;
/// With so many, one that follows no dead one's accesses gets a far slot.
const MOST_SLOTS_WANTED: usize = 1024;
const STALE: u64 = u64::MAX;

/// The part of an actor that others look at. It has a cache line to itself.
#[repr(align(64))]
pub(super) struct Slot {
    pub number: usize,
    /// The epoch for new records, until somebody else may know of it.
    pub current: AtomicU64,
    latest: AtomicU64,
    /// By generation.
    pub holdings: UnsafeCell<[Holdings; 2]>,
}

// SAFETY: only the slot's actor touches the holdings, or the collector while the world is stopped.
unsafe impl Sync for Slot {}

impl Slot {
    pub fn begin_epoch(&self, epoch: Epoch) {
        self.latest.store(epoch.0, Relaxed);
        self.current.store(epoch.0, Relaxed);
    }

    #[inline]
    pub fn end_epoch(&self) {
        self.current.store(STALE, Relaxed);
    }
}

struct Dead {
    number: usize,
    /// What the slot's actors knew, all together.
    clock: Clock,
    last_version: Epoch,
}

#[derive(Default)]
pub(super) struct Slots {
    pub all: Vec<Arc<Slot>>,
    pub far: FarSlots,
    pub labels: Labels,
    /// The watch bits of the slots that have had a contender.
    own_bits: HashMap<usize, u32>,
    /// The longest dead come first.
    dead: VecDeque<Dead>,
    /// No record that this clock knows is left.
    pub forgotten: Clock,
    /// All that has been recorded, while the detector rests.
    recorded: Option<Arc<Clock>>,
    /// Counts the releases by everybody.
    last_release: Epoch,
}

pub(super) fn give_up(threads: usize) -> ! {
    eprintln!("derny: the race detector cannot follow more than {threads} threads at once");
    std::process::exit(1)
}

impl Slots {
    pub fn new_slot(&mut self) -> Arc<Slot> {
        let number = self.all.len();
        if number == Epoch::NO_SLOT {
            give_up(number);
        }
        self.all.push(Arc::new(Slot {
            number,
            current: STALE.into(),
            latest: 0.into(),
            holdings: UnsafeCell::default(),
        }));
        Arc::clone(&self.all[number])
    }

    /// Epochs of one slot have to grow, so a dead actor's slot is free for whoever follows its accesses.
    fn take(&mut self, known: &Clock, few_slots: usize) -> Option<Dead> {
        let is_followed = |dead: &Dead| known.knows(dead.clock.get(dead.number));
        let index = self.dead.iter().rposition(|dead| is_followed(dead) && known.covers(&dead.clock));
        let index = index.or_else(|| self.dead.iter().position(is_followed).filter(|_| self.all.len() >= few_slots));
        index.and_then(|index| self.dead.remove(index)).or_else(|| {
            let number = (self.all.len() < MOST_SLOTS_WANTED).then(|| self.new_slot().number)?;
            Some(Dead { number, clock: Clock::default(), last_version: Epoch::NONE })
        })
    }

    /// For an actor that begins to run.
    pub fn bring_up_to_date(&self, actor: &mut Actor) {
        actor.catch_up(&self.forgotten);
        actor.set_recorded(self.recorded.clone());
    }

    /// Takes back the actor's slot.
    pub fn vacate(&mut self, actor: &mut Actor, has_ended: bool) {
        actor.slot.end_epoch();
        if actor.epoch_slot != actor.slot.number {
            return self.far.take_back(actor, has_ended);
        }
        let mut clock = std::mem::take(&mut actor.clock);
        actor.unheard.take().inspect(|unheard| _ = clock.join(unheard));
        self.dead.push_back(Dead { number: actor.slot.number, last_version: actor.last_version, clock });
    }

    /// All that has happened so far. What each actor does next is not part of it.
    pub fn everything(&self) -> Clock {
        let mut clock = self.far.latest.clone();
        self.all.iter().for_each(|slot| slot.end_epoch());
        self.all.iter().for_each(|slot| _ = clock.learn(Epoch(slot.latest.load(Relaxed))));
        clock
    }

    /// Keeps the labels of these epochs, and of the threads that may record more.
    pub fn keep_labels_of(&mut self, epochs: impl IntoIterator<Item = Epoch>) {
        self.labels.keep_those_of(epochs, self.far.vacant.iter().map(|last| last.slot()).collect());
    }
}

impl Detector {
    /// A thread that nobody has been seen to start. It is no contender yet.
    pub fn new_actor(&self) -> Actor {
        self.settle(Absent::started_by(None, None))
    }

    /// Lets a new thread run that stays until it ends.
    pub fn settle(&self, thread: Absent) -> Actor {
        let (mut slots, mut known) = (self.slots.lock(), thread.known.to_clock());
        known.join(&slots.forgotten);
        let Some(Dead { number, clock, last_version }) = slots.take(&known, self.few_slots) else {
            return slots.far_actor(thread);
        };
        let unheard = (!known.covers(&clock)).then_some(clock);
        let mut actor = Actor::new(Arc::clone(&slots.all[number]), last_version, unheard, thread.started_at);
        actor.learn(&known);
        slots.bring_up_to_date(&mut actor);
        actor
    }

    /// Only races with a contender are sure to be found: an access is forgotten once all of them are ordered after it.
    /// An actor that becomes one has to be new, or to acquire what it has missed.
    pub fn set_contender(&self, actor: &mut Actor, is_contender: bool) {
        match (std::mem::replace(&mut actor.is_contender, is_contender), is_contender) {
            (false, true) => {
                self.add_contender();
                // The slot's bit is clear where its earlier actors had no need to look.
                if actor.unheard.is_none() {
                    let own_bits = &mut self.slots.lock().own_bits;
                    let next = watch::nth_own_bit(own_bits.len());
                    actor.own_bit = *own_bits.entry(actor.slot.number).or_insert(next);
                }
            }
            (true, false) => _ = self.contenders.fetch_sub(1, Relaxed),
            _ => {}
        }
    }

    /// Counts one that is never given up, so that nobody is alone any more.
    pub fn add_contender(&self) {
        self.contenders.fetch_add(1, Relaxed);
    }

    /// The actor must not be used again.
    pub fn retire(&self, actor: &mut Actor) {
        self.set_contender(actor, false);
        self.slots.lock().vacate(actor, true);
    }

    /// Promises that no access will be sampled until this is called with `false`. The world is stopped, and `actors` are
    /// all that live.
    pub fn rest<'a>(&self, is_resting: bool, actors: impl Iterator<Item = &'a mut Actor>) {
        let slots = &mut *self.slots.lock();
        slots.recorded = is_resting.then(|| Arc::new(slots.everything()));
        actors.for_each(|actor| actor.set_recorded(slots.recorded.clone()));
    }

    /// Orders `actor` after all that any thread has done.
    pub fn acquire_everything(&self, actor: &mut Actor) {
        actor.learn(&self.slots.lock().everything());
    }

    /// A release by every thread at once, to a clock that nothing else releases to.
    pub fn release_everything(&self, target: &SyncClock) {
        let slots = &mut *self.slots.lock();
        slots.last_release = slots.last_release.next(0);
        // No actor counts versions in this slot.
        let version = Version::of_merge(Epoch(slots.last_release.0 | Epoch::NO_SLOT as u64));
        target.locked(|old_version, snapshot| (*old_version, *snapshot) = (version, Snapshot::of(slots.everything())));
    }

    #[inline(always)]
    pub(super) fn now(&self, actor: &mut Actor, accessor: &mut impl Accessor) -> Epoch {
        Some(actor.current_epoch()).filter(|now| now.0 != STALE).unwrap_or_else(|| self.begin_epoch(actor, accessor))
    }

    #[inline(never)]
    fn begin_epoch(&self, actor: &mut Actor, accessor: &mut impl Accessor) -> Epoch {
        if actor.epoch_slot == Epoch::NO_SLOT {
            self.slots.lock().far.assign(actor);
        }
        let now = actor.tick();
        if !self.remembers.load(Relaxed) {
            self.remembers.store(true, Relaxed);
        }
        if let Some(started_at) = actor.started_at.take() {
            let label = ThreadLabel { name: accessor.thread_name(), started_at };
            self.slots.lock().labels.add(now, label);
        }
        now
    }

    /// The thread that a record's epoch belongs to.
    pub fn thread_of(&self, epoch: Epoch) -> ThreadLabel {
        self.slots.lock().labels.of(epoch)
    }

    pub fn label_count(&self) -> usize {
        self.slots.lock().labels.count()
    }

    /// The length of the longest vector clock, without its far part.
    pub fn slot_count(&self) -> usize {
        self.slots.lock().all.len()
    }
}
