//! The part of a vector clock for *far* slots, of which there may be millions: one for each virtual thread.
//!
//! Clocks share the nodes of one kind of tree, so a copy costs nothing, and a join or a comparison looks only at the
//! nodes that differ. The latest few epochs stay outside the tree, which spares most changes the copying of a path.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use smallvec::SmallVec;

use super::clock::{Epoch, SLOT_BITS};

const DIGIT_BITS: u32 = 4;
const WIDTH: usize = 1 << DIGIT_BITS;
const MOST_RECENT: usize = 8;

type Tree = Option<Arc<Node>>;

#[derive(Clone, Debug)]
enum Children {
    Nodes([Tree; WIDTH]),
    Epochs([Epoch; WIDTH]),
}

/// Nodes of one lineage have each been made from the one before by adding to it, so a later one covers an earlier one.
#[derive(Debug)]
struct Node {
    lineage: u64,
    generation: u32,
    has_successor: AtomicBool,
    children: Children,
}

fn new_lineage() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Relaxed)
}

/// Which child leads to a slot, in a node whose children are `shift` bits of slots wide.
fn digit(slot: usize, shift: u32) -> usize {
    (slot >> shift) % WIDTH
}

impl Node {
    fn new(children: Children) -> Self {
        Self { lineage: new_lineage(), generation: 0, has_successor: false.into(), children }
    }

    fn next_in_line(&self) -> (u64, u32) {
        match self.generation.checked_add(1).filter(|_| !self.has_successor.swap(true, Relaxed)) {
            Some(generation) => (self.lineage, generation),
            None => (new_lineage(), 0),
        }
    }

    fn is_heir_of(&self, other: &Node) -> bool {
        self.lineage == other.lineage && self.generation >= other.generation
    }

    /// The children, for adding to them. The node is copied if another clock has it too.
    fn grow(node: &mut Arc<Node>) -> &mut Children {
        let ((lineage, generation), has_successor) = (node.next_in_line(), false.into());
        match Arc::get_mut(node) {
            Some(own) => (own.lineage, own.generation, own.has_successor) = (lineage, generation, has_successor),
            None => *node = Arc::new(Node { lineage, generation, has_successor, children: node.children.clone() }),
        }
        &mut Arc::get_mut(node).expect("no other clock has it").children
    }
}

fn get(mut tree: &Tree, slot: usize) -> Epoch {
    let mut shift = SLOT_BITS;
    while let Some(node) = tree {
        shift -= DIGIT_BITS;
        match &node.children {
            Children::Nodes(nodes) => tree = &nodes[digit(slot, shift)],
            Children::Epochs(epochs) => return epochs[digit(slot, shift)],
        }
    }
    Epoch::NONE
}

/// The tree does not know `epoch`.
fn insert(tree: &mut Tree, epoch: Epoch, shift: u32) {
    let empty = || if shift == 0 { Children::Epochs(Default::default()) } else { Children::Nodes(Default::default()) };
    match Node::grow(tree.get_or_insert_with(|| Arc::new(Node::new(empty())))) {
        Children::Nodes(nodes) => insert(&mut nodes[digit(epoch.slot(), shift)], epoch, shift - DIGIT_BITS),
        Children::Epochs(epochs) => epochs[digit(epoch.slot(), shift)] = epoch,
    }
}

/// Whether each epoch of `theirs` is known to `ours`, or is one that `is_known` otherwise.
fn covers(ours: Option<&Node>, theirs: &Tree, is_known: &impl Fn(Epoch) -> bool) -> bool {
    let Some(theirs) = theirs.as_deref().filter(|theirs| !ours.is_some_and(|ours| ours.is_heir_of(theirs))) else {
        return true;
    };
    let ours = ours.map(|ours| &ours.children);
    match &theirs.children {
        Children::Nodes(nodes) => nodes.iter().enumerate().all(|(index, theirs)| {
            covers(if let Some(Children::Nodes(ours)) = ours { ours[index].as_deref() } else { None }, theirs, is_known)
        }),
        Children::Epochs(epochs) => epochs.iter().enumerate().all(|(index, &epoch)| {
            epoch <= if let Some(Children::Epochs(ours)) = ours { ours[index] } else { Epoch::NONE } || is_known(epoch)
        }),
    }
}

/// Where both know the same it takes their node, so that clocks which meet come to share.
fn join(ours: &mut Tree, theirs: &Tree) {
    let Some(other) = theirs else { return };
    match ours {
        Some(own) if own.is_heir_of(other) => {}
        Some(own) if !covers(Some(other), &Some(Arc::clone(own)), &|_| false) => {
            if covers(Some(own), theirs, &|_| false) {
                return;
            }
            match (Node::grow(own), &other.children) {
                (Children::Nodes(own), Children::Nodes(other)) => own.iter_mut().zip(other).for_each(|(a, b)| join(a, b)),
                (Children::Epochs(own), Children::Epochs(other)) => {
                    own.iter_mut().zip(other).for_each(|(own, &other)| *own = other.max(*own))
                }
                _ => unreachable!("all trees have one height"),
            }
        }
        _ => ours.clone_from(theirs),
    }
}

fn intersection(ours: &Tree, theirs: &Tree) -> Tree {
    let (own, other) = (ours.as_ref()?, theirs.as_ref()?);
    let children = match (&own.children, &other.children) {
        _ if other.is_heir_of(own) => return ours.clone(),
        _ if own.is_heir_of(other) => return theirs.clone(),
        (Children::Nodes(a), Children::Nodes(b)) => Children::Nodes(std::array::from_fn(|i| intersection(&a[i], &b[i]))),
        (Children::Epochs(a), Children::Epochs(b)) => Children::Epochs(std::array::from_fn(|i| a[i].min(b[i]))),
        _ => unreachable!("all trees have one height"),
    };
    Some(Arc::new(Node::new(children)))
}

#[derive(Clone, Debug, Default)]
pub(super) struct FarClock {
    tree: Tree,
    /// The tree knows none of these, and no two are of one slot.
    recent: SmallVec<[Epoch; MOST_RECENT]>,
}

impl FarClock {
    #[inline(never)]
    pub fn get(&self, slot: usize) -> Epoch {
        self.recent.iter().copied().find(|epoch| epoch.slot() == slot).unwrap_or_else(|| get(&self.tree, slot))
    }

    fn knows(&self, epoch: Epoch) -> bool {
        epoch <= self.get(epoch.slot())
    }

    fn settle(&mut self) {
        self.recent.drain(..).for_each(|epoch| insert(&mut self.tree, epoch, SLOT_BITS - DIGIT_BITS));
    }

    /// The clock does not know `epoch`.
    pub fn learn(&mut self, epoch: Epoch) {
        self.recent.retain(|earlier| earlier.slot() != epoch.slot());
        if self.recent.len() == MOST_RECENT {
            self.settle();
        }
        self.recent.push(epoch);
    }

    /// Whether it knows all that `other` does, given that it knows `also`.
    pub fn covers(&self, also: Epoch, other: &FarClock) -> bool {
        let follows = |known: Epoch, epoch: Epoch| known.slot() == epoch.slot() && epoch <= known;
        let is_outside_tree = |epoch| follows(also, epoch) || self.recent.iter().any(|&known| follows(known, epoch));
        other.recent.iter().all(|&epoch| follows(also, epoch) || self.knows(epoch))
            && covers(self.tree.as_deref(), &other.tree, &is_outside_tree)
    }

    pub fn join(&mut self, other: &FarClock) {
        join(&mut self.tree, &other.tree);
        for epoch in std::mem::take(&mut self.recent).into_iter().chain(other.recent.iter().copied()) {
            if !self.knows(epoch) {
                self.learn(epoch);
            }
        }
    }

    /// Keeps only what `other` knows too.
    pub fn intersect(&mut self, other: &FarClock) {
        let slots = self.recent.iter().chain(&other.recent).map(|epoch| epoch.slot());
        let common: SmallVec<[Epoch; 2 * MOST_RECENT]> = slots.map(|slot| self.get(slot).min(other.get(slot))).collect();
        *self = Self { tree: intersection(&self.tree, &other.tree), recent: SmallVec::new() };
        for epoch in common {
            if epoch != Epoch::NONE && !self.knows(epoch) {
                self.learn(epoch);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::clock::Clock;
    use super::*;

    const SLOTS: usize = 90;

    fn slot_at(index: usize) -> usize {
        Epoch::FIRST_FAR_SLOT + index * index * index % 5000 + index * 5000 * (index % 2)
    }

    #[test]
    fn clocks_that_share_nodes_act_like_plain_vectors() {
        let slots = Vec::from_iter(std::collections::BTreeSet::from_iter((0..SLOTS).map(slot_at)));
        for seed in 0..20 {
            let (mut random, mut latest) = (fastrand::Rng::with_seed(seed), vec![Epoch::NONE; slots.len()]);
            let mut clocks = vec![(Clock::default(), latest.clone()); 6];
            for _ in 0..1500 {
                let (other, other_plain) = clocks[random.usize(..clocks.len())].clone();
                let own = random.usize(..clocks.len());
                let (clock, plain) = &mut clocks[own];
                let covers = plain.iter().zip(&other_plain).all(|(ours, theirs)| ours >= theirs);
                assert_eq!(clock.covers(&other), covers, "seed {seed}");
                match random.u8(..40) {
                    0 => {
                        clock.intersect(&other);
                        plain.iter_mut().zip(other_plain).for_each(|(ours, theirs)| *ours = theirs.min(*ours));
                    }
                    1 => (*clock, *plain) = (other, other_plain),
                    2..12 => {
                        assert_eq!(clock.join(&other), !covers, "seed {seed}");
                        plain.iter_mut().zip(other_plain).for_each(|(ours, theirs)| *ours = theirs.max(*ours));
                    }
                    _ => {
                        let index = random.usize(..slots.len());
                        latest[index] = latest[index].next(slots[index]);
                        assert!(clock.learn(latest[index]));
                        plain[index] = latest[index];
                    }
                }
                assert_eq!(Vec::from_iter(slots.iter().map(|&slot| clock.get(slot))), *plain, "seed {seed}");
            }
        }
    }
}
