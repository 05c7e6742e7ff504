//! Which thread an epoch belongs to. A slot has one thread after another, each known by its first epoch.

use std::collections::BTreeMap;
use std::num::NonZeroU64;

use hashbrown::HashSet;

use super::clock::{Clock, Epoch, SLOT_BITS};

/// After so many new labels, those that no record needs are looked for.
const MANY: usize = 4096;

/// What a report says of the thread that made an earlier access.
#[derive(Clone, Debug, Default)]
pub struct ThreadLabel {
    pub name: String,
    /// The stack that started it, which is not zero.
    pub started_at: Option<u64>,
}

/// An epoch, in the order of slots.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key(u64);

impl Key {
    fn of(epoch: Epoch) -> Self {
        Self(epoch.0.rotate_right(SLOT_BITS))
    }

    fn epoch(self) -> Epoch {
        Epoch(self.0.rotate_left(SLOT_BITS))
    }
}

#[derive(Default)]
pub(super) struct Labels {
    /// Of the threads that have recorded anything.
    all: BTreeMap<Key, (Box<str>, Option<NonZeroU64>)>,
    /// How many were left when they were last sifted.
    left: usize,
}

impl Labels {
    pub fn add(&mut self, first: Epoch, label: ThreadLabel) {
        self.all.insert(Key::of(first), (label.name.into(), label.started_at.and_then(NonZeroU64::new)));
    }

    /// The first epoch of the thread that `epoch` belongs to.
    fn first_of(&self, epoch: Epoch) -> Option<Epoch> {
        Some(self.all.range(..=Key::of(epoch)).next_back()?.0.epoch()).filter(|first| first.slot() == epoch.slot())
    }

    pub fn of(&self, epoch: Epoch) -> ThreadLabel {
        let Some((name, started_at)) = self.first_of(epoch).map(|first| &self.all[&Key::of(first)]) else {
            return ThreadLabel::default();
        };
        ThreadLabel { name: name.to_string(), started_at: started_at.map(NonZeroU64::get) }
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn are_many(&self) -> bool {
        self.count().saturating_sub(self.left) > MANY.max(self.left)
    }

    /// Drops those for which `is_needless` says so, given their first epoch and that of the slot's next thread.
    fn sift(&mut self, is_needless: impl Fn(Epoch, Option<Epoch>) -> bool) {
        let mut later = Vec::from_iter(self.all.keys().skip(1).map(|key| key.epoch())).into_iter();
        self.all
            .retain(|key, _| !is_needless(key.epoch(), later.next().filter(|next| next.slot() == key.epoch().slot())));
    }

    /// Keeps the labels of these epochs, and each slot's last unless it is among the `vacant`.
    pub fn keep_those_of(&mut self, epochs: impl IntoIterator<Item = Epoch>, vacant: HashSet<usize>) {
        let needed: HashSet<Epoch> = epochs.into_iter().filter_map(|epoch| self.first_of(epoch)).collect();
        self.sift(|first, next| !needed.contains(&first) && (next.is_some() || vacant.contains(&first.slot())));
        self.left = self.count();
    }

    /// Drops the labels that no record can need.
    pub fn drop_forgotten(&mut self, forgotten: &Clock) {
        self.sift(|_, next| next.is_some_and(|next| forgotten.knows(next)));
    }
}
