//! A thread's clock, and what acquires, releases and fences do to it.
//!
//! Only a recorded access makes time advance, so outside sampling all clocks soon become equal. Equal clocks take the
//! same version, and from then on an acquire or a release is one comparison.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::clock::{Clock, Epoch, Knowledge, SLOT_BITS, Snapshot, Version};
use super::slots::Slot;
use super::sync::SyncClock;

const REMEMBERED_MERGES: usize = 32;

#[derive(Default)]
pub(super) struct Fences {
    /// The clock at the last releasing fence.
    fenced: (Version, Snapshot),
    /// What opaque reads have found since the last acquiring fence, and the version of the latest find.
    pending: Option<(Version, Clock)>,
}

impl Fences {
    pub fn are_unused(&self) -> bool {
        self.fenced.0 == Version::default() && self.pending.is_none()
    }
}

pub struct Actor {
    pub(super) slot: Arc<Slot>,
    /// The slot of its epochs. That is `slot`'s own number, or a far one, or none before a far actor's first epoch.
    pub(super) epoch_slot: usize,
    pub(super) clock: Clock,
    version: Version,
    /// The clock as others are given it. Without a base it is out of date.
    snapshot: Snapshot,
    /// The count of the versions that the slot's actors have made.
    pub(super) last_version: Epoch,
    /// What the slot's earlier actors knew, if this one did not start with all of it. Then its versions do not cover
    /// theirs, and so they all count as merges.
    pub(super) unheard: Option<Clock>,
    /// The latest version of each slot that the clock covers.
    seen: Clock,
    seen_merges: [Version; REMEMBERED_MERGES],
    /// The last version that was released in vain, and the version that turned out to cover it.
    covered: (Version, Version),
    has_news: bool,
    pub(super) is_contender: bool,
    /// The stack that started it, until the first tick puts that in the slot's history.
    pub(super) started_at: Option<Option<u64>>,
    pub(super) fences: Fences,
    /// Its watch bit, or zero.
    pub(super) own_bit: u32,
    /// Spreads its reviews over its accesses.
    pub(super) reviews: u32,
    pub(super) acquires: u32,
    /// All that has been recorded, while the detector rests.
    recorded: Option<Arc<Clock>>,
    is_free: bool,
}

impl Actor {
    pub(super) fn new(slot: Arc<Slot>, last_version: Epoch, unheard: Option<Clock>, started_at: Option<u64>) -> Self {
        let mut seen = Clock::default();
        if unheard.is_none() {
            seen.learn(last_version);
        }
        Self {
            epoch_slot: slot.number,
            slot,
            clock: Clock::default(),
            version: Version::default(),
            snapshot: Snapshot::default(),
            last_version,
            unheard,
            seen,
            seen_merges: Default::default(),
            covered: Default::default(),
            has_news: false,
            is_contender: false,
            started_at: Some(started_at),
            fences: Fences::default(),
            own_bit: 0,
            reviews: 0,
            acquires: 0,
            recorded: None,
            is_free: false,
        }
    }

    /// Whether it knows of a record that others may not know of. Otherwise its releases do nothing.
    #[inline]
    pub fn has_news(&self) -> bool {
        self.has_news
    }

    /// It changes whenever the clock does.
    #[inline(always)]
    pub fn version(&self) -> u64 {
        self.version.0
    }

    pub fn is_contender(&self) -> bool {
        self.is_contender
    }

    /// Whether no actor records anything: see [`super::Detector::rest`].
    #[inline(always)]
    pub fn is_resting(&self) -> bool {
        self.recorded.is_some()
    }

    /// Whether it is after all that has been recorded, so that it can neither race nor learn anything.
    #[inline]
    pub fn is_free(&self) -> bool {
        self.is_free
    }

    pub(super) fn set_recorded(&mut self, recorded: Option<Arc<Clock>>) {
        self.recorded = recorded;
        self.update_freedom();
    }

    fn update_freedom(&mut self) {
        self.is_free = self.recorded.as_ref().is_some_and(|recorded| self.clock.covers(&**recorded));
    }

    pub(super) fn knows_all_of(&self, source: &SyncClock) -> bool {
        !self.may_learn_from(source) || source.is_known_to(&self.clock)
    }

    /// What `source` holds, unless all that is before the actor.
    pub(super) fn unheard_of(&self, source: &SyncClock) -> Option<Snapshot> {
        self.may_learn_from(source).then_some(())?;
        source.locked(|_, theirs| (!self.clock.covers(theirs)).then(|| theirs.clone()))
    }

    /// It equals no record's epoch if the next record needs a new one.
    #[inline]
    pub(super) fn current_epoch(&self) -> Epoch {
        Epoch(self.slot.current.load(Relaxed))
    }

    pub(super) fn tick(&mut self) -> Epoch {
        let number = self.epoch_slot;
        let now = self.clock.get(number).next(number);
        self.clock.learn(now);
        self.slot.begin_epoch(now);
        if self.snapshot.latest != Epoch::NONE && self.snapshot.latest.slot() != number {
            self.snapshot.base = None;
        }
        (self.snapshot.latest, self.version, self.has_news) = (now, self.new_version(), true);
        now
    }

    fn count_version(&mut self) -> Epoch {
        self.last_version = self.last_version.next(self.slot.number);
        self.last_version
    }

    /// For the clock as it is now.
    fn new_version(&mut self) -> Version {
        let count = self.count_version();
        let version = if self.unheard.is_none() { Version(count.0) } else { Version::of_merge(count) };
        self.note_seen(version);
        version
    }

    fn note_seen(&mut self, version: Version) {
        match version.is_merge() {
            true => self.seen_merges[merge_index(version)] = version,
            false => _ = self.seen.learn(Epoch(version.0)),
        }
    }

    pub(super) fn learn(&mut self, news: &impl Knowledge) {
        if self.clock.join(news) {
            (self.snapshot.base, self.version, self.has_news) = (None, self.new_version(), true);
            self.update_freedom();
        }
    }

    /// No record that `forgotten` knows is left, so nobody needs to hear of those.
    pub(super) fn catch_up(&mut self, forgotten: &Clock) {
        self.learn(forgotten);
        self.slot.end_epoch();
        self.has_news = !forgotten.covers(&self.clock);
    }

    #[inline]
    fn has_seen(&self, version: Version) -> bool {
        self.seen.knows(Epoch(version.0)) || self.seen_merges[merge_index(version)] == version
    }

    /// False if acquiring it would change nothing.
    #[inline]
    pub fn may_learn_from(&self, source: &SyncClock) -> bool {
        !self.has_seen(source.version())
    }

    #[inline]
    pub fn acquire(&mut self, source: &SyncClock) {
        if self.may_learn_from(source) {
            self.merge(source);
        }
    }

    #[inline(never)]
    fn merge(&mut self, source: &SyncClock) {
        source.locked(|&mut version, theirs| {
            self.learn(theirs);
            self.note_seen(version);
            // Two threads must not just swap the versions of equal clocks.
            let would_adopt = self.snapshot.base.is_none() || version > self.version;
            if would_adopt && theirs.covers_clock(&self.clock) {
                self.snapshot.assign(theirs);
                self.version = version;
            }
        });
    }

    /// Says whether `target` may have changed.
    #[inline]
    pub fn release(&mut self, target: &SyncClock) -> bool {
        if !self.has_news {
            return false;
        }
        self.slot.end_epoch();
        let version = target.version();
        let is_news = version != self.version && (self.version, version) != self.covered;
        if is_news {
            self.publish(target);
        }
        is_news
    }

    fn update_snapshot(&mut self) {
        if self.snapshot.base.is_none() {
            self.snapshot = Snapshot::of(self.clock.clone());
        }
    }

    /// The clock, for another actor to start from. What this one does next is not part of it.
    pub(super) fn share(&mut self) -> Snapshot {
        self.slot.end_epoch();
        self.update_snapshot();
        self.snapshot.clone()
    }

    /// Gives a new actor its first knowledge, and goes on sharing that.
    pub(super) fn start_from(&mut self, known: Snapshot) {
        self.learn(&known);
        self.snapshot = known;
    }

    #[inline(never)]
    fn publish(&mut self, target: &SyncClock) {
        self.update_snapshot();
        target.locked(|version, theirs| {
            if self.has_seen(*version) {
                theirs.assign(&self.snapshot);
                *version = self.version;
            } else {
                self.add_to(version, theirs, (self.version, self.snapshot.clone()));
            }
        });
    }

    fn add_to(&mut self, version: &mut Version, theirs: &mut Snapshot, (our_version, ours): (Version, Snapshot)) {
        if ours.covers(theirs) {
            (*version, *theirs) = (our_version, ours);
            return;
        }
        if !theirs.covers(&ours) {
            theirs.join(&ours);
            *version = Version::of_merge(self.count_version());
        }
        self.covered = (our_version, *version);
    }

    pub fn release_fence(&mut self) {
        if self.has_news {
            self.slot.end_epoch();
            self.update_snapshot();
            self.fences.fenced.0 = self.version;
            self.fences.fenced.1.assign(&self.snapshot);
        }
    }

    pub fn acquire_fence(&mut self) {
        if let Some((_, pending)) = self.fences.pending.take() {
            self.learn(&pending);
        }
    }

    /// Whether an opaque write has anything to release.
    pub fn has_fenced_news(&self) -> bool {
        self.has_news && self.fences.fenced.0 != Version::default()
    }

    /// Says whether `target` may have changed.
    pub fn write_opaque(&mut self, target: &SyncClock) -> bool {
        let (ours, theirs) = (self.fences.fenced.0, target.version());
        let is_news = self.has_fenced_news() && theirs != ours && (ours, theirs) != self.covered;
        if is_news {
            target.locked(|version, theirs| self.add_to(version, theirs, self.fences.fenced.clone()));
        }
        is_news
    }

    pub fn read_opaque(&mut self, source: &SyncClock) {
        let version = source.version();
        if !self.has_seen(version) && self.fences.pending.as_ref().is_none_or(|pending| pending.0 != version) {
            let pending = self.fences.pending.get_or_insert_default();
            source.locked(|version, theirs| {
                pending.0 = *version;
                pending.1.join(theirs);
            });
        }
    }
}

#[inline]
fn merge_index(version: Version) -> usize {
    (version.0 ^ version.0 >> SLOT_BITS) as usize % REMEMBERED_MERGES
}
