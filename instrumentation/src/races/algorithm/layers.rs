//! Records of which one variable may have one for each thread: reads that no other read follows, and atomic accesses.
//!
//! Each thread has a layer of its own, so that threads which keep reading the same data write to no common cache line.
//! Threads with far slots are too many for that, and take over each other's.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};

use super::arena::{Arena, UNIT};
use super::clock::{Clock, Epoch};
use super::records::{Record, Records, Room, SharedRecords};

const LEAST_CAPACITY: u32 = 4;
/// Of so many unordered accesses to the same variables from far slots, a further one replaces one.
const MOST_FAR_LAYERS: usize = 64;

#[repr(C)]
pub(super) struct Layer {
    slot: AtomicUsize,
    pub records: SharedRecords,
}

/// It changes only under its page's lock.
#[repr(C, align(16))]
#[derive(Default)]
pub(super) struct Layers {
    /// The variables that may have a record in some layer.
    mask: AtomicU32,
    /// Its capacity is the next power of two.
    count: AtomicU32,
    block: AtomicU32,
}

const _: () = assert!(size_of::<Layer>() == UNIT && size_of::<Layers>() == UNIT);

impl Layers {
    #[inline(always)]
    pub fn mask(&self) -> u32 {
        self.mask.load(Relaxed)
    }

    #[inline(always)]
    pub fn all<'a>(&self, arena: &'a Arena) -> &'a [Layer] {
        let count = self.count.load(Acquire) as usize;
        // SAFETY: a larger block is stored before a larger count, and a layer before the count that takes it in.
        unsafe { std::slice::from_raw_parts(arena.at(self.block.load(Acquire)), count) }
    }

    #[inline(always)]
    pub fn of_slot<'a>(&self, arena: &'a Arena, slot: usize) -> Option<&'a Layer> {
        self.all(arena).iter().find(|layer| layer.slot.load(Relaxed) == slot)
    }

    pub fn clear(&self, arena: &Arena, dropped: u32) {
        if self.mask() & dropped != 0 {
            self.mask.store(self.mask() & !dropped, Relaxed);
            self.all(arena).iter().for_each(|layer| layer.records.set(layer.records.get().without(dropped)));
        }
    }

    /// Empties a layer for a far slot. One whose records are all before the access is no loss: a write that races with
    /// them races with the access too.
    fn take_over<'a>(&self, arena: &'a Arena, wanted: u32, slot: usize, clock: &Clock) -> Option<&'a Layer> {
        let is_replaceable = |layer: &&Layer| {
            layer.slot.load(Relaxed) >= Epoch::FIRST_FAR_SLOT && layer.records.get().mask() & !wanted == 0
        };
        let candidates = || self.all(arena).iter().filter(is_replaceable);
        let followed = candidates().find(|layer| layer.records.get().unknown(arena, wanted, clock) == 0);
        let crowded = || candidates().nth(MOST_FAR_LAYERS - 1).and_then(|_| candidates().nth(slot % MOST_FAR_LAYERS));
        followed.or_else(crowded).inspect(|layer| {
            layer.records.set(layer.records.get().without(wanted));
            layer.slot.store(slot, Relaxed);
        })
    }

    pub fn add(&self, room: &mut Room, wanted: u32, record: Record, clock: &Clock) {
        let (slot, arena) = (record.epoch.slot(), room.arena);
        let taken_over = || record.epoch.is_far().then(|| self.take_over(arena, wanted, slot, clock))?;
        match self.of_slot(arena, slot).or_else(taken_over) {
            Some(layer) => layer.records.set(layer.records.get().with(room, wanted, record)),
            None => {
                let records = Records::default().with(room, wanted, record);
                self.push(room, slot, records);
            }
        }
        self.mask.store(self.mask() | wanted, Relaxed);
    }

    fn push(&self, room: &mut Room, slot: usize, records: Records) {
        let (arena, count) = (room.arena, self.count.load(Relaxed));
        let put = |block: u32, slot, records| {
            let layer = Layer { slot: AtomicUsize::new(slot), records: SharedRecords::default() };
            layer.records.set(records);
            // SAFETY: the block has room for the layer, and no count takes it in yet.
            unsafe { arena.at::<Layer>(block).write(layer) };
        };
        if count == 0 || count >= LEAST_CAPACITY && count.is_power_of_two() {
            let block = arena.allocate(room.holdings, LEAST_CAPACITY.max(2 * count) as usize);
            (block..)
                .zip(self.all(arena))
                .for_each(|(block, layer)| put(block, layer.slot.load(Relaxed), layer.records.get()));
            self.block.store(block, Release);
        }
        put(self.block.load(Relaxed) + count, slot, records);
        self.count.store(count + 1, Release);
    }

    /// Adds the records of `source` that `forgotten` does not know.
    pub fn copy_from(&self, source: &Layers, room: &mut Room, forgotten: Option<&Clock>) {
        for layer in source.all(room.arena) {
            let records = layer.records.get().relocated(room, forgotten, true);
            if records.mask() != 0 {
                self.push(room, layer.slot.load(Relaxed), records);
                self.mask.store(self.mask() | records.mask(), Relaxed);
            }
        }
    }
}
