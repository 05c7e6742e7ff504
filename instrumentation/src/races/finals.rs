//! Final fields (JLS 17.5): what was written before a constructor's end is before a read that goes through one of its
//! object's final fields, and before nothing else.
//!
//! That matters only if the object was published by a race, which is rare. So a thread merely remembers such objects, and
//! looks at what they lead to when one of its reads is about to be reported.

use std::collections::VecDeque;

use hashbrown::HashSet;

use super::algorithm::{Epoch, Snapshot};

/// A thread remembers so many final fields.
const MOST_ROOTS: usize = 1024;
/// So many objects behind each are noted at once, as a collection may take the first while the others are still in use.
const SEEDS: usize = 32;

/// Shows its second argument the objects that the first refers to. Objects are addresses.
pub trait Referents: Fn(usize, &mut dyn FnMut(usize)) {}

impl<F: Fn(usize, &mut dyn FnMut(usize))> Referents for F {}

/// A final field that the thread has read.
struct Root {
    number: u64,
    /// What was before the freeze.
    frozen: Snapshot,
    seeds: Vec<usize>,
    /// Whether the field leads to nothing but those.
    is_whole: bool,
}

/// A walk in breadth, which can be taken up again.
#[derive(Default)]
struct Search {
    found: HashSet<usize>,
    pending: VecDeque<usize>,
}

impl Search {
    fn add(&mut self, object: usize) {
        if self.found.insert(object) {
            self.pending.push_back(object);
        }
    }

    /// Says whether it came to be done before it ran out of objects.
    fn run(&mut self, referents: &impl Referents, is_done: impl Fn(&HashSet<usize>) -> bool) -> bool {
        while !is_done(&self.found) {
            let Some(next) = self.pending.pop_front() else { return false };
            referents(next, &mut |object| self.add(object));
        }
        true
    }
}

/// The final fields that one thread has read without being after their freezes.
#[derive(Default)]
pub struct Excuses {
    roots: VecDeque<Root>,
    count: u64,
    /// What was before the freezes whose objects can no longer be told, so that they cover any.
    untraceable: Snapshot,
    /// The last search, and the numbers of the roots that it started from.
    latest: Option<(Vec<u64>, Search)>,
}

impl Excuses {
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn note(&mut self, referent: usize, frozen: Snapshot, referents: impl Referents) {
        if self.roots.iter().rev().any(|root| root.seeds.first() == Some(&referent) && root.frozen.covers(&frozen)) {
            return;
        }
        let mut search = Search::default();
        search.add(referent);
        let is_whole = !search.run(&referents, |found| found.len() >= SEEDS);
        let seeds = [referent].into_iter().chain(search.found.into_iter().take(SEEDS)).collect();
        self.count += 1;
        self.roots.push_back(Root { number: self.count, frozen, seeds, is_whole });
        if let Some(oldest) = (self.roots.len() > MOST_ROOTS).then(|| self.roots.pop_front()).flatten() {
            self.untraceable.join(&oldest.frozen);
        }
    }

    /// Whether a freeze came after a write of this epoch.
    pub fn may_cover(&self, written: Epoch) -> bool {
        self.untraceable.knows(written) || self.roots.iter().any(|root| root.frozen.knows(written))
    }

    /// Whether a read of `object` is after such a write to it.
    pub fn cover(&mut self, object: usize, written: Epoch, referents: impl Referents) -> bool {
        let roots = || self.roots.iter().rev().filter(|root| root.frozen.knows(written));
        if self.untraceable.knows(written) || roots().any(|root| root.seeds.contains(&object)) {
            return true;
        }
        let numbers = Vec::from_iter(roots().map(|root| root.number));
        let (_, search) = match &mut self.latest {
            Some(latest) if latest.0 == numbers => latest,
            latest => {
                let mut search = Search::default();
                roots().flat_map(|root| &root.seeds).for_each(|&seed| search.add(seed));
                latest.insert((numbers, search))
            }
        };
        search.run(&referents, |found| found.contains(&object))
    }

    /// `survivor` gives an object's new address, or `None` if it has died.
    pub fn sweep(&mut self, survivor: &mut dyn FnMut(usize) -> Option<usize>) {
        self.latest = None;
        self.roots.retain_mut(|root| {
            let count = root.seeds.len();
            root.seeds = root.seeds.iter().filter_map(|&seed| survivor(seed)).collect();
            if !root.is_whole && root.seeds.len() < count {
                self.untraceable.join(&root.frozen);
                return false;
            }
            !root.seeds.is_empty()
        });
    }
}
