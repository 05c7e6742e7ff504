//! One record each for some of a page's variables.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use super::arena::{Arena, Holdings};
use super::clock::{Clock, Epoch};

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Record {
    pub epoch: Epoch,
    pub stack: u64,
}

/// Room for a record, which takes one unit of the arena. It is atomic as some look at it without the page's lock.
pub(super) struct Place([AtomicU64; 2]);

impl Place {
    #[inline(always)]
    pub fn epoch(&self) -> Epoch {
        Epoch(self.0[0].load(Relaxed))
    }

    #[inline(always)]
    pub fn get(&self) -> Record {
        Record { epoch: self.epoch(), stack: self.0[1].load(Relaxed) }
    }

    #[inline(always)]
    fn set(&self, record: Record) {
        self.0[1].store(record.stack, Relaxed);
        self.0[0].store(record.epoch.0, Relaxed);
    }

    /// No later load passes it.
    #[inline(always)]
    pub fn set_and_fence(&self, record: Record) {
        self.0[1].store(record.stack, Relaxed);
        self.0[0].swap(record.epoch.0, SeqCst);
    }
}

/// Where a page gets its blocks, and how large they are.
pub(super) struct Room<'a> {
    pub arena: &'a Arena,
    pub holdings: &'a mut Holdings,
    /// The number of the page's variables.
    pub length: usize,
    /// Neighbouring elements often have the same record. Fields hardly ever do.
    pub is_array: bool,
}

/// A bit for each variable that has a record, and their block. That has a place for each variable of the page, unless it
/// is *uniform*, with one place for all. Places without a bit hold anything.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Records(u64);

/// It changes only under its page's lock.
#[derive(Default)]
pub(super) struct SharedRecords(AtomicU64);

impl SharedRecords {
    #[inline(always)]
    pub fn get(&self) -> Records {
        Records(self.0.load(Acquire))
    }

    #[inline(always)]
    pub fn set(&self, records: Records) {
        self.0.store(records.0, Release);
    }
}

/// The positions of the bits that are set.
#[inline(always)]
pub(super) fn bits(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let index = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(index)
    })
}

impl Records {
    const UNIFORM: u64 = 1 << 63;

    #[inline(always)]
    fn new(block: u32, is_uniform: bool, mask: u32) -> Self {
        Self(u64::from(block) << 32 | u64::from(mask) | if is_uniform { Self::UNIFORM } else { 0 })
    }

    #[inline(always)]
    pub fn mask(self) -> u32 {
        self.0 as u32
    }

    #[inline(always)]
    fn block(self) -> u32 {
        ((self.0 & !Self::UNIFORM) >> 32) as u32
    }

    #[inline(always)]
    pub fn is_uniform(self) -> bool {
        self.0 & Self::UNIFORM != 0
    }

    /// `index` is that of one of the page's variables, and there is a block.
    #[inline(always)]
    pub fn place(self, arena: &Arena, index: usize) -> &Place {
        // SAFETY: the block has such a place, and lasts until the world is next stopped.
        unsafe { &*arena.at(self.block() + if self.is_uniform() { 0 } else { index as u32 }) }
    }

    /// Those of `wanted` whose record has an epoch that `is_chosen`.
    #[inline(always)]
    fn select(self, arena: &Arena, wanted: u32, is_chosen: impl Fn(Epoch) -> bool) -> u32 {
        let held = wanted & self.mask();
        match held {
            0 => 0,
            // The compiler knows this where one variable is accessed.
            _ if wanted.is_power_of_two() => {
                wanted * u32::from(is_chosen(self.place(arena, wanted.trailing_zeros() as usize).epoch()))
            }
            _ if self.is_uniform() => held * u32::from(is_chosen(self.place(arena, 0).epoch())),
            _ => {
                bits(held).fold(0, |mask, index| mask | u32::from(is_chosen(self.place(arena, index).epoch())) << index)
            }
        }
    }

    /// Those of `wanted` whose record is not before `clock`.
    #[inline(always)]
    pub fn unknown(self, arena: &Arena, wanted: u32, clock: &Clock) -> u32 {
        self.select(
            arena,
            wanted,
            #[inline(always)]
            |epoch| !clock.knows(epoch),
        )
    }

    /// Whether all of `wanted` have a record of this epoch.
    #[inline(always)]
    pub fn are_of(self, arena: &Arena, wanted: u32, now: Epoch) -> bool {
        self.select(arena, wanted, |epoch| epoch == now) == wanted
    }

    #[inline(always)]
    pub fn without(self, dropped: u32) -> Self {
        Self(self.0 & !u64::from(dropped))
    }

    #[inline(always)]
    pub fn with(mut self, room: &mut Room, wanted: u32, record: Record) -> Self {
        let (arena, kept) = (room.arena, self.mask() & !wanted);
        if self.block() == 0 {
            let block = arena.allocate(room.holdings, if room.is_array { 1 } else { room.length });
            self = Self::new(block, room.is_array, 0);
        } else if self.is_uniform() && kept != 0 && self.place(arena, 0).get() != record {
            self = self.spread(room);
        }
        match self.is_uniform() || wanted.is_power_of_two() {
            true => self.place(arena, wanted.trailing_zeros() as usize).set(record),
            false => bits(wanted).for_each(|index| self.place(arena, index).set(record)),
        }
        Self(self.0 | u64::from(wanted))
    }

    /// The same records, with a place each.
    #[inline(never)]
    fn spread(self, room: &mut Room) -> Self {
        self.copy_to(room.arena, Self::new(room.arena.allocate(room.holdings, room.length), false, self.mask()))
    }

    /// Those that `forgotten` does not know, in a new block.
    pub fn relocated(self, room: &mut Room, forgotten: Option<&Clock>, is_apart: bool) -> Self {
        let Room { arena, holdings, length, .. } = room;
        let kept = forgotten.map_or(self.mask(), |forgotten| self.unknown(arena, u32::MAX, forgotten));
        let units = if self.is_uniform() { 1 } else { *length };
        let block = match kept {
            0 => return Self::default(),
            _ if is_apart => arena.allocate_apart(holdings, units),
            _ => arena.allocate(holdings, units),
        };
        self.copy_to(arena, Self::new(block, self.is_uniform(), kept))
    }

    fn copy_to(self, arena: &Arena, copy: Self) -> Self {
        let places = if copy.is_uniform() { 1 } else { copy.mask() };
        bits(places).for_each(|index| copy.place(arena, index).set(self.place(arena, index).get()));
        copy
    }
}
