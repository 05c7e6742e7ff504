//! Epochs and vector clocks, and the form in which threads share a clock.

use std::sync::Arc;

use smallvec::SmallVec;

const SLOT_BITS: u32 = 16;

/// A count and a thread's slot. Those of one slot compare as their counts do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Epoch(pub(super) u64);

impl Epoch {
    /// It is before every thread.
    pub(super) const NONE: Epoch = Epoch(0);
    /// No thread has this slot.
    pub(super) const NO_SLOT: usize = (1 << SLOT_BITS) - 1;

    #[inline]
    pub(super) fn slot(self) -> usize {
        self.0 as u16 as usize
    }

    /// The one after this, which is `slot`'s or none.
    #[inline]
    pub(super) fn next(self, slot: usize) -> Epoch {
        Epoch((self.0 | slot as u64) + (1 << SLOT_BITS))
    }
}

/// The latest known epoch of each slot.
#[derive(Clone, Debug, Default)]
pub(super) struct Clock(SmallVec<[Epoch; 8]>);

impl Clock {
    #[inline]
    pub fn get(&self, slot: usize) -> Epoch {
        self.0.get(slot).copied().unwrap_or_default()
    }

    /// Whether `epoch` is before whoever has this clock.
    #[inline]
    pub fn knows(&self, epoch: Epoch) -> bool {
        epoch <= self.get(epoch.slot())
    }

    /// Says whether it was new.
    #[inline]
    pub fn learn(&mut self, epoch: Epoch) -> bool {
        let is_new = !self.knows(epoch);
        if is_new {
            if self.0.len() <= epoch.slot() {
                self.0.resize(epoch.slot() + 1, Epoch::NONE);
            }
            self.0[epoch.slot()] = epoch;
        }
        is_new
    }

    /// Says whether anything was new.
    pub fn learn_all(&mut self, epochs: impl Iterator<Item = Epoch>) -> bool {
        epochs.fold(false, |has_learnt, epoch| self.learn(epoch) | has_learnt)
    }

    pub fn knows_all(&self, mut epochs: impl Iterator<Item = Epoch>) -> bool {
        epochs.all(|epoch| self.knows(epoch))
    }

    /// Keeps only what `other` knows too.
    pub fn intersect(&mut self, other: &Clock) {
        self.0.truncate(other.0.len());
        self.0.iter_mut().zip(&other.0).for_each(|(ours, &theirs)| *ours = theirs.min(*ours));
    }

    pub fn epochs(&self) -> impl Iterator<Item = Epoch> {
        self.0.iter().copied()
    }
}

/// A clock that never changes: a shared vector and one later epoch, so that a thread's tick copies nothing.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub(super) base: Option<Arc<Clock>>,
    pub(super) latest: Epoch,
}

impl Snapshot {
    /// It knows only the epoch and those of its thread before it.
    pub fn up_to(latest: Epoch) -> Self {
        Self { base: None, latest }
    }

    pub fn knows(&self, epoch: Epoch) -> bool {
        self.knows_all([epoch].into_iter())
    }

    pub fn join(&mut self, other: &Snapshot) {
        if !self.covers(other) {
            let mut both = Clock::default();
            both.learn_all(self.epochs().chain(other.epochs()));
            *self = Self::of(both);
        }
    }

    pub fn covers(&self, other: &Snapshot) -> bool {
        self.knows_all(other.epochs())
    }

    pub(super) fn of(clock: Clock) -> Self {
        Self { base: Some(Arc::new(clock)), latest: Epoch::NONE }
    }

    pub(super) fn epochs(&self) -> impl Iterator<Item = Epoch> {
        [self.latest].into_iter().chain(self.base.as_ref().map_or(&[][..], |base| &base.0).iter().copied())
    }

    pub(super) fn knows_all(&self, mut epochs: impl Iterator<Item = Epoch>) -> bool {
        epochs.all(|epoch| {
            epoch.slot() == self.latest.slot() && epoch <= self.latest
                || self.base.as_ref().map_or(epoch == Epoch::NONE, |base| base.knows(epoch))
        })
    }

    /// It leaves the counts of references alone if the vector is the same.
    #[inline]
    pub(super) fn assign(&mut self, other: &Snapshot) {
        if self.base.as_ref().map(Arc::as_ptr) != other.base.as_ref().map(Arc::as_ptr) {
            self.base = other.base.clone();
        }
        self.latest = other.latest;
    }
}

/// Names one value of a clock: a count of changes and the slot that made it. Zero names the empty clock.
///
/// A thread's clock only grows, so whoever has merged one version knows all the earlier ones of that slot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Version(pub u64);

impl Version {
    /// Marks one that says nothing of other versions, such as a merge that was never any thread's clock.
    const MERGE: u64 = 1 << 63;

    pub fn of_merge(count: Epoch) -> Self {
        Self(count.0 | Self::MERGE)
    }

    pub fn is_merge(self) -> bool {
        self.0 & Self::MERGE != 0
    }
}
