//! Finds an object's shadow from its address, in two steps: a table with an entry for each stretch of the heap, and a
//! leaf with an entry for each place in it at which an object may start.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use memmap2::{MmapOptions, MmapRaw};

use super::arena::{Arena, Holdings, UNIT};

/// All objects lie below this.
pub const ADDRESS_LIMIT: usize = 1 << 38;
/// No object is smaller, and each is aligned to half of it.
pub const SMALLEST_OBJECT: usize = 16;
const LEAF_LENGTH: usize = 32;
/// Young and old objects never share one.
const STRETCH: usize = LEAF_LENGTH * SMALLEST_OBJECT;

/// An entry is zero, or a shadow's block and a bit for the half of [`SMALLEST_OBJECT`] that the object starts in.
type Leaf = [AtomicU32; LEAF_LENGTH];

pub(super) struct Map(MmapRaw);

impl Map {
    pub fn new() -> std::io::Result<Self> {
        Ok(Self(MmapOptions::new().len(ADDRESS_LIMIT / STRETCH * 4).no_reserve_swap().map_anon()?.into()))
    }

    #[inline(always)]
    fn stretches(&self) -> &[AtomicU32] {
        // SAFETY: the mapping has room for them, and starts as zero.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), ADDRESS_LIMIT / STRETCH) }
    }

    #[inline(always)]
    fn leaf<'a>(&self, arena: &'a Arena, stretch: usize) -> Option<&'a Leaf> {
        let block = self.stretches()[stretch].load(Acquire);
        // SAFETY: a leaf's block is given back only once the table no longer names it.
        (block != 0).then(|| unsafe { &*arena.at::<Leaf>(block) })
    }

    #[inline(always)]
    pub fn get(&self, arena: &Arena, address: usize) -> Option<u32> {
        let entry = self.leaf(arena, address / STRETCH)?[address % STRETCH / SMALLEST_OBJECT].load(Acquire);
        (entry != 0).then_some(entry >> 1)
    }

    /// Gives the object's shadow, which is `block` unless another thread has been faster.
    #[inline(always)]
    pub fn insert(&self, arena: &Arena, holdings: &mut Holdings, address: usize, block: u32) -> u32 {
        let stretch = address / STRETCH;
        let leaf = self.leaf(arena, stretch).unwrap_or_else(|| self.new_leaf(arena, holdings, stretch));
        let entry = block << 1 | u32::from(!address.is_multiple_of(SMALLEST_OBJECT));
        let place = &leaf[address % STRETCH / SMALLEST_OBJECT];
        place.compare_exchange(0, entry, AcqRel, Acquire).map_or_else(|winner| winner >> 1, |_| block)
    }

    #[inline(never)]
    fn new_leaf<'a>(&self, arena: &'a Arena, holdings: &mut Holdings, stretch: usize) -> &'a Leaf {
        let block = arena.allocate_zeroed(holdings, size_of::<Leaf>() / UNIT);
        if self.stretches()[stretch].compare_exchange(0, block, AcqRel, Acquire).is_ok() {
            holdings.leaves.push(stretch as u32);
        }
        self.leaf(arena, stretch).expect("somebody has made it")
    }

    /// Takes a stretch out of the map, and shows `visit` the address and the shadow of each of its objects.
    #[inline]
    pub fn drain(&self, arena: &Arena, stretch: u32, visit: impl FnMut(usize, u32)) {
        let Some(leaf) = self.leaf(arena, stretch as usize) else { return };
        self.stretches()[stretch as usize].store(0, Relaxed);
        visit_leaf(leaf, stretch, visit);
    }

    /// The same, and the stretch stays.
    pub fn visit(&self, arena: &Arena, stretch: u32, visit: impl FnMut(usize, u32)) {
        if let Some(leaf) = self.leaf(arena, stretch as usize) {
            visit_leaf(leaf, stretch, visit);
        }
    }
}

#[inline]
fn visit_leaf(leaf: &Leaf, stretch: u32, mut visit: impl FnMut(usize, u32)) {
    let filled = leaf.iter().rev().fold(0, |mask, entry| mask << 1 | u32::from(entry.load(Relaxed) != 0));
    for index in super::records::bits(filled) {
        let (entry, start) = (leaf[index].load(Relaxed), stretch as usize * STRETCH + index * SMALLEST_OBJECT);
        visit(start + (entry as usize & 1) * SMALLEST_OBJECT / 2, entry >> 1);
    }
}
