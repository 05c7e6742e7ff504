//! Up to 32 neighbouring variables of one object. Each has its last plain write, and the accesses since then that no
//! other of their kind follows.

use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};

use super::arena::Arena;
use super::clock::{Clock, Epoch};
use super::layers::Layers;
use super::records::{Record, Records, Room, SharedRecords, bits};
use super::{Earlier, Kind};

pub(super) const PAGE_LENGTH: usize = 32;

/// What does not fit a page's one write and one read for each variable, by the [`Kind`] of the access.
type Overflow = [Layers; 3];

#[repr(C)]
#[derive(Default)]
pub(super) struct Page {
    writes: SharedRecords,
    reads: SharedRecords,
    is_locked: AtomicBool,
    /// The block of an [`Overflow`], or zero.
    overflow: AtomicU32,
}

/// Which variables have records of some kind, and which have one that is not before some clock.
#[derive(Clone, Copy, Default)]
pub(super) struct Census {
    pub held: u32,
    pub unknown: u32,
}

impl Kind {
    /// Those that have layers, in the order of an [`Overflow`].
    const LAYERED: [Kind; 3] = [Kind::Read, Kind::AtomicRead, Kind::AtomicWrite];

    #[inline(always)]
    fn conflicts_with(self, other: Kind) -> bool {
        (self.is_write() || other.is_write()) && !(self.is_atomic() && other.is_atomic())
    }
}

impl Page {
    #[inline(always)]
    fn overflow<'a>(&self, arena: &'a Arena) -> Option<&'a Overflow> {
        let block = self.overflow.load(Acquire);
        // SAFETY: the block holds one, and lasts as long as the page.
        (block != 0).then(|| unsafe { &*arena.at(block) })
    }

    #[inline(always)]
    fn layers<'a>(&self, arena: &'a Arena, kind: Kind) -> Option<&'a Layers> {
        self.overflow(arena)?.get(kind as usize)
    }

    /// The caller holds the lock.
    fn new_or_old_overflow<'a>(&self, room: &mut Room<'a>) -> &'a Overflow {
        self.overflow(room.arena).unwrap_or_else(|| {
            self.overflow.store(room.arena.allocate_zeroed(room.holdings, Kind::LAYERED.len()), Release);
            self.overflow(room.arena).expect("it has just been made")
        })
    }

    /// Shows `visit` the records of the kinds that are `chosen`, where they may be for any of `wanted`.
    #[inline(always)]
    fn for_each(
        &self,
        arena: &Arena,
        wanted: u32,
        chosen: impl Fn(Kind) -> bool,
        mut visit: impl FnMut(Kind, Records),
    ) {
        if chosen(Kind::Write) {
            visit(Kind::Write, self.writes.get());
        }
        if chosen(Kind::Read) {
            visit(Kind::Read, self.reads.get());
        }
        let Some(overflow) = self.overflow(arena) else { return };
        for kind in Kind::LAYERED {
            let layers = &overflow[kind as usize];
            if chosen(kind) && layers.mask() & wanted != 0 {
                for layer in layers.all(arena) {
                    visit(kind, layer.records.get());
                }
            }
        }
    }

    /// Without the lock, the answer is only a hint unless no thread is recording.
    #[inline(always)]
    pub fn census(&self, arena: &Arena, wanted: u32, clock: &Clock, chosen: impl Fn(Kind) -> bool) -> Census {
        let mut census = Census::default();
        self.for_each(
            arena,
            wanted,
            chosen,
            #[inline(always)]
            |_, records| {
                census.held |= records.mask() & wanted;
                census.unknown |= records.unknown(arena, wanted, clock);
            },
        );
        census
    }

    pub fn for_each_epoch(&self, arena: &Arena, mut visit: impl FnMut(Epoch)) {
        let of_records =
            |_, records: Records| bits(records.mask()).for_each(|index| visit(records.place(arena, index).epoch()));
        self.for_each(arena, u32::MAX, |_| true, of_records);
    }

    /// The records that such an access would race with, if they are unknown.
    #[inline(always)]
    pub fn rivals(&self, arena: &Arena, wanted: u32, kind: Kind, clock: &Clock) -> Census {
        self.census(arena, wanted, clock, |other| kind.conflicts_with(other))
    }

    /// The layer in which a thread's accesses of this kind may be.
    #[inline(always)]
    pub fn layer<'a>(&self, arena: &'a Arena, kind: Kind, slot: usize) -> Option<&'a SharedRecords> {
        Some(&self.layers(arena, kind)?.of_slot(arena, slot)?.records)
    }

    /// Whether a record of the epoch `now` stands for this access already. A write stands for any.
    #[inline(always)]
    pub fn holds(&self, arena: &Arena, wanted: u32, kind: Kind, now: Epoch) -> bool {
        self.writes.get().are_of(arena, wanted, now)
            || kind == Kind::Read && self.reads.get().are_of(arena, wanted, now)
    }

    /// Renews a thread's record of one variable in its `layer`, without the lock. Says whether that was all.
    #[inline(always)]
    pub fn renew(
        &self,
        arena: &Arena,
        layer: &SharedRecords,
        (wanted, kind): (u32, Kind),
        record: Record,
        clock: &Clock,
    ) -> bool {
        let records = layer.get();
        let has_own_place = if records.is_uniform() { records.mask() == wanted } else { records.mask() & wanted != 0 };
        if !(wanted.is_power_of_two() && has_own_place) {
            return false;
        }
        records.place(arena, wanted.trailing_zeros() as usize).set_and_fence(record);
        // Whoever takes the lock from here on sees the record, and what came before shows now.
        !self.is_locked.load(SeqCst)
            && self.layer(arena, kind, record.epoch.slot()).is_some_and(|layer| layer.get() == records)
            && self.rivals(arena, wanted, kind, clock).unknown == 0
    }

    /// Checks an access and records it. Without a record, a write still drops what it follows.
    #[inline(always)]
    pub fn access(
        &self,
        room: &mut Room,
        wanted: u32,
        kind: Kind,
        record: Option<Record>,
        clock: &Clock,
    ) -> Option<Vec<(usize, Earlier)>> {
        let (arena, mut rounds) = (room.arena, 0);
        while self.is_locked.swap(true, SeqCst) {
            super::pause(&mut rounds);
        }
        let is_racy = self.rivals(arena, wanted, kind, clock).unknown != 0;
        let races = is_racy.then(|| self.races(arena, wanted, kind, clock));
        match (kind, record) {
            (Kind::Write, _) => {
                self.reads.set(self.reads.get().without(wanted));
                if let Some(overflow) = self.overflow(arena) {
                    overflow.iter().for_each(|layers| layers.clear(arena, wanted));
                }
                let writes = self.writes.get();
                self.writes.set(match record {
                    Some(record) => writes.with(room, wanted, record),
                    None => writes.without(wanted),
                });
            }
            (Kind::Read, Some(record)) => self.add_read(room, wanted, record, clock),
            (_, Some(record)) => self.add_to_layer(room, wanted, kind, record, clock),
            (_, None) => {}
        }
        self.is_locked.store(false, Release);
        races
    }

    /// A read that is before this one goes: a write that races with it races with this one too.
    #[inline(always)]
    fn add_read(&self, room: &mut Room, wanted: u32, record: Record, clock: &Clock) {
        let reads = self.reads.get();
        let unknown = reads.unknown(room.arena, wanted, clock);
        let shared = unknown | self.layers(room.arena, Kind::Read).map_or(0, Layers::mask) & wanted;
        let reads = reads.without(wanted & !unknown);
        self.reads.set(if shared == wanted { reads } else { reads.with(room, wanted & !shared, record) });
        if shared != 0 {
            self.add_to_layer(room, shared, Kind::Read, record, clock);
        }
    }

    #[inline(never)]
    fn add_to_layer(&self, room: &mut Room, wanted: u32, kind: Kind, record: Record, clock: &Clock) {
        self.new_or_old_overflow(room)[kind as usize].add(room, wanted, record, clock);
    }

    #[cold]
    fn races(&self, arena: &Arena, wanted: u32, kind: Kind, clock: &Clock) -> Vec<(usize, Earlier)> {
        let mut races = Vec::new();
        let add = |kind: Kind, records: Records| {
            for index in bits(records.unknown(arena, wanted, clock)) {
                let Record { epoch, stack } = records.place(arena, index).get();
                races.push((index, Earlier { is_write: kind.is_write(), epoch, stack }));
            }
        };
        self.for_each(arena, wanted, |other| kind.conflicts_with(other), add);
        races
    }

    /// The records that `forgotten` does not know, in new blocks. `None` if there are none.
    #[inline]
    pub fn relocated(&self, room: &mut Room, forgotten: Option<&Clock>) -> Option<Page> {
        let copy = Page::default();
        copy.writes.set(self.writes.get().relocated(room, forgotten, false));
        copy.reads.set(self.reads.get().relocated(room, forgotten, false));
        let mut held = copy.writes.get().mask() | copy.reads.get().mask();
        for (index, layers) in self.overflow(room.arena).into_iter().flatten().enumerate() {
            if layers.mask() != 0 {
                let copied = &copy.new_or_old_overflow(room)[index];
                copied.copy_from(layers, room, forgotten);
                held |= copied.mask();
            }
        }
        (held != 0).then_some(copy)
    }
}
