//! The birth and death of actors. Each has a slot in every vector clock, which a later one may take over.

use std::cell::UnsafeCell;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use hashbrown::{HashMap, HashSet};

use super::arena::Holdings;
use super::clock::{Clock, Epoch, Snapshot, Version};
use super::{Accessor, Actor, Detector, SyncClock, watch};

/// With so many slots, a new actor takes a dead one's without knowing all that it knew, which makes its edges dearer.
pub(super) const FEW_SLOTS: usize = 256;
/// With so many, it does so even if it then follows the dead one's own accesses.
const MOST_SLOTS_WANTED: usize = 1024;
/// After so many new labels, those that no record needs are looked for.
const MANY_LABELS: usize = 4096;
const STALE: u64 = u64::MAX;

/// What a report says of the thread that made an earlier access.
#[derive(Clone, Debug, Default)]
pub struct ThreadLabel {
    pub name: String,
    /// The stack that started it.
    pub started_at: Option<u64>,
}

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
    /// For each slot, the first epoch of each actor that has recorded anything.
    histories: Vec<VecDeque<(Epoch, ThreadLabel)>>,
    /// How many labels have been added since they were last sifted, and how many were left then.
    label_counts: (usize, usize),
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

impl Slots {
    /// Epochs of one slot have to grow, so a dead actor's slot is free for whoever follows its accesses.
    fn take(&mut self, known: &Clock, few_slots: usize) -> Dead {
        let is_followed = |dead: &Dead| known.knows(dead.clock.get(dead.number));
        let index = self.dead.iter().rposition(|dead| is_followed(dead) && known.knows_all(dead.clock.epochs()));
        let index = index
            .or_else(|| self.dead.iter().position(is_followed).filter(|_| self.all.len() >= few_slots))
            .or((self.all.len() >= MOST_SLOTS_WANTED).then_some(0));
        index.and_then(|index| self.dead.remove(index)).unwrap_or_else(|| {
            let number = self.all.len();
            if number == Epoch::NO_SLOT {
                eprintln!("derny: the race detector cannot follow more than {number} threads at once");
                std::process::exit(1);
            }
            let holdings = UnsafeCell::default();
            self.all.push(Arc::new(Slot { number, current: STALE.into(), latest: 0.into(), holdings }));
            self.histories.push(VecDeque::new());
            Dead { number, clock: Clock::default(), last_version: Epoch::NONE }
        })
    }

    /// All that has happened so far. What each actor does next is not part of it.
    pub fn everything(&self) -> Clock {
        let mut clock = Clock::default();
        self.all.iter().for_each(|slot| slot.end_epoch());
        clock.learn_all(self.all.iter().map(|slot| Epoch(slot.latest.load(Relaxed))));
        clock
    }

    pub fn has_many_labels(&self) -> bool {
        self.label_counts.0 > MANY_LABELS.max(self.label_counts.1)
    }

    /// Keeps the labels of these epochs, and each slot's last.
    pub fn keep_labels_of(&mut self, epochs: impl IntoIterator<Item = Epoch>) {
        let first_of = |epoch: Epoch| {
            let history = &self.histories[epoch.slot()];
            Some(history.get(history.partition_point(|entry| entry.0 <= epoch).checked_sub(1)?)?.0)
        };
        let lasts = self.histories.iter().filter_map(|history| Some(history.back()?.0));
        let needed: HashSet<Epoch> = epochs.into_iter().filter_map(first_of).chain(lasts).collect();
        self.histories.iter_mut().for_each(|history| history.retain(|entry| needed.contains(&entry.0)));
        self.label_counts = (0, needed.len());
    }

    /// Drops the labels that no record can need.
    pub fn trim_histories(&mut self) {
        for history in &mut self.histories {
            while history.get(1).is_some_and(|next| self.forgotten.knows(next.0)) {
                history.pop_front();
            }
        }
    }
}

impl Detector {
    /// A thread that nobody has been seen to start. It is no contender yet.
    pub fn new_actor(&self) -> Actor {
        self.actor_knowing(Clock::default(), None)
    }

    /// A thread that `starter` is about to start. It is no contender yet.
    pub fn start(&self, starter: &mut Actor, stack: Option<u64>) -> Actor {
        starter.slot.end_epoch();
        self.actor_knowing(starter.clock.clone(), stack)
    }

    /// The same for a thread that is not to follow its starter.
    pub fn start_unrelated(&self, stack: Option<u64>) -> Actor {
        self.actor_knowing(Clock::default(), stack)
    }

    fn actor_knowing(&self, mut known: Clock, started_at: Option<u64>) -> Actor {
        let mut slots = self.slots.lock();
        known.learn_all(slots.forgotten.epochs());
        let Dead { number, clock, last_version } = slots.take(&known, self.few_slots);
        known.learn(clock.get(number));
        let unheard = (!known.knows_all(clock.epochs())).then_some(clock);
        let mut actor = Actor::new(Arc::clone(&slots.all[number]), last_version, unheard, started_at);
        actor.learn(known.epochs());
        actor.catch_up(&slots.forgotten);
        actor.set_recorded(slots.recorded.clone());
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
        actor.slot.end_epoch();
        let mut clock = std::mem::take(&mut actor.clock);
        actor.unheard.take().inspect(|unheard| _ = clock.learn_all(unheard.epochs()));
        self.slots.lock().dead.push_back(Dead { number: actor.slot.number, last_version: actor.last_version, clock });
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
        actor.learn(self.slots.lock().everything().epochs());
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
        let now = actor.tick();
        if !self.remembers.load(Relaxed) {
            self.remembers.store(true, Relaxed);
        }
        if let Some(started_at) = actor.started_at.take() {
            let label = ThreadLabel { name: accessor.thread_name(), started_at };
            let slots = &mut *self.slots.lock();
            slots.histories[now.slot()].push_back((now, label));
            slots.label_counts.0 += 1;
        }
        now
    }

    /// The thread that a record's epoch belongs to.
    pub fn thread_of(&self, epoch: Epoch) -> ThreadLabel {
        let history = &self.slots.lock().histories[epoch.slot()];
        history.iter().rfind(|(first, _)| *first <= epoch).map(|(_, label)| label.clone()).unwrap_or_default()
    }

    pub fn label_count(&self) -> usize {
        self.slots.lock().histories.iter().map(VecDeque::len).sum()
    }

    /// The length of the longest vector clock.
    pub fn slot_count(&self) -> usize {
        self.slots.lock().all.len()
    }
}
