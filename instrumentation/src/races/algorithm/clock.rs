//! Epochs and vector clocks, and the form in which threads share a clock.

use std::sync::Arc;

use smallvec::SmallVec;

use super::far::FarClock;

pub(super) const SLOT_BITS: u32 = 24;

/// A count and a thread's slot. Those of one slot compare as their counts do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Epoch(pub(super) u64);

impl Epoch {
    /// It is before every thread.
    pub(super) const NONE: Epoch = Epoch(0);
    /// No thread has this slot.
    pub(super) const NO_SLOT: usize = Self::FIRST_FAR_SLOT - 1;
    /// Slots from here on are [far](super::far).
    pub(super) const FIRST_FAR_SLOT: usize = 1 << 16;

    #[inline]
    pub(super) fn is_far(self) -> bool {
        self.slot() >= Self::FIRST_FAR_SLOT
    }

    #[inline]
    pub(super) fn slot(self) -> usize {
        self.0 as usize % (1 << SLOT_BITS)
    }

    /// The one after this, which is `slot`'s or none.
    #[inline]
    pub(super) fn next(self, slot: usize) -> Epoch {
        Epoch((self.0 | slot as u64) + (1 << SLOT_BITS))
    }
}

/// The latest known epoch of each slot.
#[derive(Clone, Debug, Default)]
pub(super) struct Clock {
    near: SmallVec<[Epoch; 4]>,
    far: Option<Arc<FarClock>>,
}

static EMPTY: Clock = Clock { near: SmallVec::new_const(), far: None };

impl Clock {
    #[inline]
    pub fn get(&self, slot: usize) -> Epoch {
        match (self.near.get(slot), &self.far) {
            (Some(&epoch), _) => epoch,
            (None, Some(far)) if slot >= Epoch::FIRST_FAR_SLOT => far.get(slot),
            _ => Epoch::NONE,
        }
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
        if is_new && epoch.is_far() {
            FarClock::edit(self.far.get_or_insert_default()).learn(epoch);
        } else if is_new {
            if self.near.len() <= epoch.slot() {
                self.near.resize(epoch.slot() + 1, Epoch::NONE);
            }
            self.near[epoch.slot()] = epoch;
        }
        is_new
    }

    /// Says whether anything was new.
    pub fn join(&mut self, other: &impl Knowledge) -> bool {
        let (other, latest) = other.parts();
        if self.near.len() < other.near.len() {
            self.near.resize(other.near.len(), Epoch::NONE);
        }
        let mut has_learnt = false;
        for (ours, &theirs) in self.near.iter_mut().zip(&other.near) {
            (has_learnt, *ours) = (has_learnt | (theirs > *ours), theirs.max(*ours));
        }
        if let Some(theirs) = other.far.as_ref().filter(|_| !self.covers_far(Epoch::NONE, other)) {
            has_learnt = true;
            match &mut self.far {
                Some(ours) if !theirs.covers(Epoch::NONE, ours) => FarClock::edit(ours).join(theirs),
                ours => *ours = Some(Arc::clone(theirs)),
            }
        }
        self.learn(latest) | has_learnt
    }

    #[inline]
    fn covers_far(&self, also: Epoch, other: &Clock) -> bool {
        match (&self.far, &other.far) {
            (_, None) => true,
            (Some(ours), Some(theirs)) => Arc::ptr_eq(ours, theirs) || ours.covers(also, theirs),
            (None, Some(theirs)) => FarClock::default().covers(also, theirs),
        }
    }

    /// Whether it knows all that `other` does.
    pub fn covers(&self, other: &impl Knowledge) -> bool {
        covers(self.parts(), other.parts())
    }

    /// Keeps only what `other` knows too.
    pub fn intersect(&mut self, other: &Clock) {
        self.near.truncate(other.near.len());
        self.near.iter_mut().zip(&other.near).for_each(|(ours, &theirs)| *ours = theirs.min(*ours));
        match (&mut self.far, &other.far) {
            (Some(ours), Some(theirs)) => FarClock::edit(ours).intersect(theirs),
            (ours, _) => *ours = None,
        }
    }
}

/// A [`Clock`] or a [`Snapshot`].
pub(super) trait Knowledge {
    /// A clock, and one further epoch.
    fn parts(&self) -> (&Clock, Epoch);
}

impl Knowledge for Clock {
    #[inline]
    fn parts(&self) -> (&Clock, Epoch) {
        (self, Epoch::NONE)
    }
}

impl Knowledge for Snapshot {
    #[inline]
    fn parts(&self) -> (&Clock, Epoch) {
        (self.base.as_deref().unwrap_or(&EMPTY), self.latest)
    }
}

#[inline]
fn covers((ours, also): (&Clock, Epoch), (theirs, latest): (&Clock, Epoch)) -> bool {
    let knows = |epoch: Epoch| ours.knows(epoch) || epoch.slot() == also.slot() && epoch <= also;
    knows(latest) && theirs.near.iter().all(|&epoch| knows(epoch)) && ours.covers_far(also, theirs)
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
        self.covers(&Self::up_to(epoch))
    }

    pub fn join(&mut self, other: &Snapshot) {
        if !self.covers(other) {
            let mut both = self.to_clock();
            both.join(other);
            *self = Self::of(both);
        }
    }

    pub fn covers(&self, other: &Snapshot) -> bool {
        covers(self.parts(), other.parts())
    }

    pub(super) fn covers_clock(&self, other: &Clock) -> bool {
        covers(self.parts(), other.parts())
    }

    pub(super) fn of(clock: Clock) -> Self {
        Self { base: Some(Arc::new(clock)), latest: Epoch::NONE }
    }

    pub(super) fn to_clock(&self) -> Clock {
        let mut clock = self.parts().0.clone();
        clock.learn(self.latest);
        clock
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
