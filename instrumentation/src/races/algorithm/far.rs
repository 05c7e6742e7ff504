//! The part of a vector clock for *far* slots, of which there may be millions: one for each virtual thread.
//!
//! Clocks share the nodes of one kind of tree, so a copy costs nothing, and a join or a comparison looks only at the
//! nodes that differ. The latest few epochs stay outside the tree, which spares most changes the copying of a path.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::clock::{Epoch, SLOT_BITS};

const DIGIT_BITS: u32 = 4;
const WIDTH: usize = 1 << DIGIT_BITS;
const MOST_RECENT: usize = 8;

static LIVE_NODES: AtomicUsize = AtomicUsize::new(0);

/// The memory that the trees of all clocks take.
pub(super) fn bytes_in_trees() -> usize {
    LIVE_NODES.load(Relaxed) * size_of::<Node>()
}

type Tree = Option<Arc<Node>>;

#[derive(Clone, Debug)]
enum Children {
    Nodes([Tree; WIDTH]),
    Epochs([Epoch; WIDTH]),
}

/// Names one value of a node: a lineage, and a generation in the low bits. Those of one lineage have each been made
/// from the one before by adding to it, so a later one covers an earlier one.
#[derive(Clone, Copy, Debug)]
struct Stamp(u64);

impl Stamp {
    const GENERATION_BITS: u32 = 16;

    fn of_new_lineage() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Relaxed) << Self::GENERATION_BITS)
    }

    fn is_heir_of(self, other: Self) -> bool {
        (self.0 ^ other.0) >> Self::GENERATION_BITS == 0 && self.0 >= other.0
    }
}

#[derive(Debug)]
struct Node {
    stamp: Stamp,
    has_successor: AtomicBool,
    /// The last nodes of other lineages that were found to cover it.
    covered_by: [AtomicU64; 2],
    children: Children,
}

/// Which child leads to a slot, in a node whose children are `shift` bits of slots wide.
fn digit(slot: usize, shift: u32) -> usize {
    (slot >> shift) % WIDTH
}

impl Drop for Node {
    fn drop(&mut self) {
        LIVE_NODES.fetch_sub(1, Relaxed);
    }
}

impl Node {
    fn new(stamp: Stamp, children: Children) -> Self {
        LIVE_NODES.fetch_add(1, Relaxed);
        Self { stamp, has_successor: false.into(), covered_by: Default::default(), children }
    }

    fn next_stamp(&self) -> Stamp {
        let next = Some(Stamp(self.stamp.0 + 1)).filter(|next| next.is_heir_of(self.stamp));
        next.filter(|_| !self.has_successor.swap(true, Relaxed)).unwrap_or_else(Stamp::of_new_lineage)
    }

    /// False if it takes a look at the children to tell.
    fn plainly_covers(&self, other: &Node) -> bool {
        self.stamp.is_heir_of(other.stamp)
            || other.covered_by.iter().any(|stamp| self.stamp.is_heir_of(Stamp(stamp.load(Relaxed))))
    }

    /// The children, for adding to them. The node is copied if another clock has it too.
    fn grow(node: &mut Arc<Node>) -> &mut Children {
        let stamp = node.next_stamp();
        match Arc::get_mut(node) {
            Some(own) => (own.stamp, own.has_successor, own.covered_by) = (stamp, false.into(), Default::default()),
            None => *node = Arc::new(Node::new(stamp, node.children.clone())),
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
    match Node::grow(tree.get_or_insert_with(|| Arc::new(Node::new(Stamp::of_new_lineage(), empty())))) {
        Children::Nodes(nodes) => insert(&mut nodes[digit(epoch.slot(), shift)], epoch, shift - DIGIT_BITS),
        Children::Epochs(epochs) => epochs[digit(epoch.slot(), shift)] = epoch,
    }
}

/// `None` unless each epoch of `theirs` is known to `ours`, or is one that `is_known` otherwise. Else it says whether
/// `ours` has sufficed.
fn cover(ours: Option<&Node>, theirs: Option<&Node>, is_known: &impl Fn(Epoch) -> bool) -> Option<bool> {
    let Some(theirs) = theirs.filter(|theirs| !ours.is_some_and(|ours| ours.plainly_covers(theirs))) else {
        return Some(true);
    };
    let own = ours.map(|ours| &ours.children);
    let cover_child = |index: usize| match (own, &theirs.children) {
        (Some(Children::Nodes(own)), Children::Nodes(other)) => {
            cover(own[index].as_deref(), other[index].as_deref(), is_known)
        }
        (_, Children::Nodes(other)) => cover(None, other[index].as_deref(), is_known),
        (Some(Children::Epochs(own)), Children::Epochs(other)) if own[index] >= other[index] => Some(true),
        (_, Children::Epochs(other)) if other[index] == Epoch::NONE => Some(true),
        (_, Children::Epochs(other)) => is_known(other[index]).then_some(false),
    };
    let has_sufficed = (0..WIDTH).try_fold(true, |so_far, index| Some(so_far & cover_child(index)?))?;
    if let Some(ours) = ours.filter(|_| has_sufficed) {
        theirs.covered_by[1].store(theirs.covered_by[0].swap(ours.stamp.0, Relaxed), Relaxed);
    }
    Some(has_sufficed)
}

fn covers(ours: &Node, theirs: &Node) -> bool {
    cover(Some(ours), Some(theirs), &|_| false).is_some()
}

/// The latest joins of two nodes that each know something more. Many threads may acquire the same two clocks, which
/// differ all over, and would each make a tree of their own.
static JOINS: [Mutex<([u64; 2], Tree)>; 1 << 12] = [const { Mutex::new(([0; 2], None)) }; _];

pub(super) fn forget_joins() {
    JOINS.iter().for_each(|line| *line.lock() = ([0; 2], None));
}

/// Where both know the same it takes their node, so that clocks which meet come to share.
fn join(ours: &mut Tree, theirs: &Tree) {
    let Some(other) = theirs else { return };
    match ours {
        Some(own) if own.stamp.is_heir_of(other.stamp) => {}
        Some(own) if !covers(other, own) => {
            if !covers(own, other) {
                merge(own, other);
            }
        }
        _ => ours.clone_from(theirs),
    }
}

fn merge(own: &mut Arc<Node>, other: &Node) {
    let key = [own.stamp.0, other.stamp.0];
    let hash = (key[0].wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ key[1]).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let line = &JOINS[(hash >> (64 - JOINS.len().ilog2())) as usize];
    if let (known, Some(result)) = &*line.lock()
        && *known == key
    {
        return own.clone_from(result);
    }
    match (Node::grow(own), &other.children) {
        (Children::Nodes(own), Children::Nodes(other)) => own.iter_mut().zip(other).for_each(|(a, b)| join(a, b)),
        (Children::Epochs(own), Children::Epochs(other)) => {
            own.iter_mut().zip(other).for_each(|(own, &other)| *own = other.max(*own))
        }
        _ => unreachable!("all trees have one height"),
    }
    *line.lock() = (key, Some(Arc::clone(own)));
}

fn intersection(ours: &Tree, theirs: &Tree) -> Tree {
    let (own, other) = (ours.as_ref()?, theirs.as_ref()?);
    let children = match (&own.children, &other.children) {
        _ if other.plainly_covers(own) => return ours.clone(),
        _ if own.plainly_covers(other) => return theirs.clone(),
        (Children::Nodes(a), Children::Nodes(b)) => {
            Children::Nodes(std::array::from_fn(|i| intersection(&a[i], &b[i])))
        }
        (Children::Epochs(a), Children::Epochs(b)) => Children::Epochs(std::array::from_fn(|i| a[i].min(b[i]))),
        _ => unreachable!("all trees have one height"),
    };
    Some(Arc::new(Node::new(Stamp::of_new_lineage(), children)))
}

#[derive(Clone, Debug, Default)]
pub(super) struct FarClock {
    tree: Tree,
    /// The tree knows none of these, and no two are of one slot.
    recent: SmallVec<[Epoch; 2]>,
    /// The tree with those in it, once they are many. All who go on from this clock share it.
    settled: OnceLock<Tree>,
}

impl FarClock {
    #[inline(never)]
    pub fn get(&self, slot: usize) -> Epoch {
        self.recent.iter().copied().find(|epoch| epoch.slot() == slot).unwrap_or_else(|| get(&self.tree, slot))
    }

    fn knows(&self, epoch: Epoch) -> bool {
        epoch <= self.get(epoch.slot())
    }

    fn is_crowded(&self) -> bool {
        self.recent.len() >= MOST_RECENT
    }

    fn add_recent_to(&self, mut tree: Tree) -> Tree {
        self.recent.iter().for_each(|&epoch| insert(&mut tree, epoch, SLOT_BITS - DIGIT_BITS));
        tree
    }

    fn settled(&self) -> &Tree {
        self.settled.get_or_init(|| self.add_recent_to(self.tree.clone()))
    }

    /// The clock, for changing it. It is copied if another has it too.
    pub fn edit(clock: &mut Arc<Self>) -> &mut Self {
        if clock.is_crowded() {
            let own_tree = Arc::get_mut(clock).filter(|own| own.settled.get().is_none()).map(|own| own.tree.take());
            let tree = own_tree.map_or_else(|| clock.settled().clone(), |tree| clock.add_recent_to(tree));
            *clock = Arc::new(Self { tree, ..Self::default() });
        }
        Arc::make_mut(clock)
    }

    /// The clock does not know `epoch`.
    pub fn learn(&mut self, epoch: Epoch) {
        self.recent.retain(|earlier| earlier.slot() != epoch.slot());
        self.recent.reserve_exact(1);
        self.recent.push(epoch);
    }

    /// Whether it knows all that `other` does, given that it knows `also`.
    pub fn covers(&self, also: Epoch, other: &FarClock) -> bool {
        let follows = |known: Epoch, epoch: Epoch| known.slot() == epoch.slot() && epoch <= known;
        let is_outside_tree = |epoch| follows(also, epoch) || self.recent.iter().any(|&known| follows(known, epoch));
        other.recent.iter().all(|&epoch| follows(also, epoch) || self.knows(epoch))
            && cover(self.tree.as_deref(), other.tree.as_deref(), &is_outside_tree).is_some()
    }

    pub fn join(&mut self, other: &FarClock) {
        let (tree, recent) =
            if other.is_crowded() { (other.settled(), &[][..]) } else { (&other.tree, &other.recent[..]) };
        join(&mut self.tree, tree);
        let own = std::mem::replace(&mut self.recent, SmallVec::with_capacity(recent.len() + 1));
        for epoch in own.into_iter().chain(recent.iter().copied()) {
            if !self.knows(epoch) {
                self.learn(epoch);
            }
        }
    }

    /// Keeps only what `other` knows too.
    pub fn intersect(&mut self, other: &FarClock) {
        let slots = self.recent.iter().chain(&other.recent).map(|epoch| epoch.slot());
        let common: SmallVec<[Epoch; 2 * MOST_RECENT]> =
            slots.map(|slot| self.get(slot).min(other.get(slot))).collect();
        *self = Self { tree: intersection(&self.tree, &other.tree), ..Self::default() };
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
