//! Which thread an epoch belongs to. A slot has one thread after another, each known by its first epoch.

use std::collections::BTreeMap;

use hashbrown::HashSet;

use super::clock::{Clock, Epoch};

/// After so many new labels, those that no record needs are looked for.
const MANY: usize = 4096;

/// What a report says of the thread that made an earlier access.
#[derive(Clone, Debug, Default)]
pub struct ThreadLabel {
    pub name: String,
    /// The stack that started it.
    pub started_at: Option<u64>,
}

/// An epoch, in the order of slots.
type Key = (u32, Epoch);

fn key(epoch: Epoch) -> Key {
    (epoch.slot() as u32, epoch)
}

#[derive(Default)]
pub(super) struct Labels {
    /// Of the threads that have recorded anything.
    all: BTreeMap<Key, ThreadLabel>,
    /// How many were left when they were last sifted.
    left: usize,
}

impl Labels {
    pub fn add(&mut self, first: Epoch, label: ThreadLabel) {
        self.all.insert(key(first), label);
    }

    fn entry_of(&self, epoch: Epoch) -> Option<(&Key, &ThreadLabel)> {
        self.all.range((key(epoch).0, Epoch::NONE)..=key(epoch)).next_back()
    }

    pub fn of(&self, epoch: Epoch) -> ThreadLabel {
        self.entry_of(epoch).map(|entry| entry.1.clone()).unwrap_or_default()
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn are_many(&self) -> bool {
        self.count().saturating_sub(self.left) > MANY.max(self.left)
    }

    /// Drops those for which `is_needless` says so, given their first epoch and that of the slot's next thread.
    fn sift(&mut self, is_needless: impl Fn(Epoch, Option<Epoch>) -> bool) {
        let mut next = Vec::from_iter(self.all.keys().skip(1).copied()).into_iter();
        self.all.retain(|&(slot, first), _| !is_needless(first, next.next().filter(|next| next.0 == slot).map(|it| it.1)));
    }

    /// Keeps the labels of these epochs, and each slot's last unless it is among the `vacant`.
    pub fn keep_those_of(&mut self, epochs: impl IntoIterator<Item = Epoch>, vacant: HashSet<usize>) {
        let needed: HashSet<Epoch> = epochs.into_iter().filter_map(|epoch| Some(self.entry_of(epoch)?.0.1)).collect();
        self.sift(|first, next| !needed.contains(&first) && (next.is_some() || vacant.contains(&first.slot())));
        self.left = self.count();
    }

    /// Drops the labels that no record can need.
    pub fn drop_forgotten(&mut self, forgotten: &Clock) {
        self.sift(|_, next| next.is_some_and(|next| forgotten.knows(next)));
    }
}
