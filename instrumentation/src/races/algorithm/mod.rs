//! FastTrack under Pacer's sampling. Nothing here knows of the VM, so live runs, replays and tests share it.
//!
//! A thread is an [`Actor`]. The `map` leads from an object to its `shadow`, which has a `page` of `records` for each
//! 32 variables, and clocks as its `parts`. `watch` says which accesses can be passed over outside sampling.
//! A virtual thread is [`Absent`] while it is not mounted, and has its epochs in the `far` part of clocks.
//! Every function of [`Detector`] may run on many threads at once, except those that say that the world is stopped.

mod absence;
mod actor;
mod arena;
mod clock;
mod collection;
mod far;
mod labels;
mod layers;
mod map;
mod page;
mod parts;
mod plain;
mod records;
mod shadow;
mod slots;
mod sync;
mod watch;

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

pub use crate::memory_model::order::Part;
pub use absence::Absent;
pub use actor::Actor;
pub use arena::Generation;
use arena::{Arena, Holdings};
pub use clock::{Epoch, Snapshot};
use hashbrown::HashMap;
pub use labels::ThreadLabel;
use page::PAGE_LENGTH;
use parking_lot::Mutex;
pub use parts::Note;
pub use plain::PlainObject;
use records::Record;
use shadow::Shadow;
pub use sync::SyncClock;
pub use watch::Interests;

/// Something with variables, such as a Java object.
pub trait Object {
    /// A multiple of 8 below 32 GB, and at least 16 from that of any other object.
    fn address(&self) -> usize;
    /// The two generations lie in different pages of memory.
    fn generation(&self) -> Generation;
    /// How many variables it has.
    fn variables(&self) -> usize;
    fn is_array(&self) -> bool;
    /// An array's size in bytes, and zero for other objects.
    fn array_size(&self) -> usize;
    /// 26 bits that start as zero, and belong to the detector: see [`Interests`].
    fn watch_bits(&self) -> u32;
    fn change_watch_bits(&self, change: impl Fn(u32) -> u32);
}

/// What the detector asks of the one who makes an access, and tells it.
pub trait Accessor {
    /// Any number: it comes back in [`Earlier`].
    fn stack(&mut self, now: Epoch) -> u64;
    fn thread_name(&mut self) -> String;
    fn raced(&mut self, variable: usize, earlier: Earlier);
}

/// The first access of a race.
#[derive(Clone, Copy, Debug)]
pub struct Earlier {
    pub is_write: bool,
    pub epoch: Epoch,
    pub stack: u64,
}

/// Atomic accesses race with plain ones, and not with each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Read,
    AtomicRead,
    AtomicWrite,
    Write,
}

impl Kind {
    #[inline(always)]
    pub fn new(is_write: bool, is_atomic: bool) -> Self {
        [[Kind::Read, Kind::AtomicRead], [Kind::Write, Kind::AtomicWrite]][usize::from(is_write)]
            [usize::from(is_atomic)]
    }

    #[inline(always)]
    pub fn is_write(self) -> bool {
        matches!(self, Kind::Write | Kind::AtomicWrite)
    }

    #[inline(always)]
    pub fn is_atomic(self) -> bool {
        matches!(self, Kind::AtomicRead | Kind::AtomicWrite)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Operation {
    pub kind: Kind,
    /// Whether to record it. It is checked in any case.
    pub is_sampled: bool,
}

pub struct Detector {
    arena: Arena,
    map: map::Map,
    /// What collections have moved, by generation.
    relocated: Mutex<[Holdings; 2]>,
    slots: Mutex<slots::Slots>,
    few_slots: usize,
    /// The clocks of addresses outside any object.
    addresses: Mutex<HashMap<usize, SyncClock>>,
    has_addresses: AtomicBool,
    /// The number of actors that may yet race with something.
    contenders: AtomicUsize,
    /// Whether an access has been recorded that has not been forgotten.
    remembers: AtomicBool,
}

impl Detector {
    /// It fails only if there is no address space left.
    pub fn new() -> std::io::Result<Self> {
        Self::sharing_slots_from(slots::FEW_SLOTS)
    }

    /// With so many slots, unrelated actors begin to share them. That changes no verdict.
    pub fn sharing_slots_from(few_slots: usize) -> std::io::Result<Self> {
        Ok(Self {
            map: map::Map::new()?,
            arena: Arena::new()?,
            relocated: Mutex::default(),
            slots: Mutex::default(),
            few_slots,
            addresses: Mutex::default(),
            has_addresses: false.into(),
            contenders: 0.into(),
            remembers: false.into(),
        })
    }

    /// What the only contender does happens before everything that any other will do, so it needs no record.
    #[inline(always)]
    pub fn is_alone(&self, actor: &Actor) -> bool {
        self.contenders.load(Relaxed) == 1 && actor.is_contender
    }

    /// Whether two actors may race with each other.
    pub fn has_rivals(&self) -> bool {
        self.contenders.load(Relaxed) > 1
    }

    /// Checks an access to each of `variables`, and records it if it is sampled.
    #[inline(always)]
    pub fn access(
        &self,
        actor: &mut Actor,
        object: &impl Object,
        variables: Range<usize>,
        Operation { kind, is_sampled }: Operation,
        accessor: &mut impl Accessor,
    ) {
        let records = is_sampled && !self.is_alone(actor);
        let shadow = if records { Some(self.shadow(actor, object)) } else { self.shadow_of(object) };
        let Some(shadow) = shadow else { return };
        let (Range { start: mut first, end }, mut record) = (variables, None);
        let is_single = end.wrapping_sub(first) == 1;
        while is_single || first < end {
            let (number, index) = (first / PAGE_LENGTH, first % PAGE_LENGTH);
            let count = if is_single { 1 } else { (end - first).min(PAGE_LENGTH - index) };
            let wanted = u32::MAX >> (PAGE_LENGTH - count) << index;
            let races = match records {
                true => self.record_in_page(actor, object, (shadow, number, wanted), kind, &mut record, accessor),
                false => self.check_in_page(actor, object, (shadow, number, wanted), kind),
            };
            if let Some(races) = races {
                tell_races(accessor, number, races);
            }
            if is_single {
                break;
            }
            first += count;
        }
        if record.is_some() {
            actor.mark(object, kind.is_write());
        } else if !is_sampled && actor.is_resting() {
            self.review(actor, object, shadow, kind.is_write());
        }
    }

    /// The variables are those of a page that have a bit in `wanted`. It makes the `record` if there is none yet.
    #[inline(always)]
    fn record_in_page(
        &self,
        actor: &mut Actor,
        object: &impl Object,
        (shadow, number, wanted): (Shadow, usize, u32),
        kind: Kind,
        record: &mut Option<Record>,
        accessor: &mut impl Accessor,
    ) -> Option<Vec<(usize, Earlier)>> {
        let (arena, generation) = (&self.arena, object.generation());
        let page = shadow.page(number).unwrap_or_else(|| shadow.new_page(actor.holdings(generation), number));
        let now = actor.current_epoch();
        if page.holds(arena, wanted, kind, now) {
            return None;
        }
        let layer = page.layer(arena, kind, actor.epoch_slot);
        if layer.is_some_and(|layer| layer.get().are_of(arena, wanted, now)) {
            return None;
        }
        let record = match *record {
            Some(record) => record,
            None => {
                let epoch = self.now(actor, accessor);
                *record.insert(Record { epoch, stack: accessor.stack(epoch) })
            }
        };
        // A far actor's layer may pass to another at any time.
        if layer.is_some_and(|layer| {
            !record.epoch.is_far() && page.renew(arena, layer, (wanted, kind), record, &actor.clock)
        }) {
            return None;
        }
        let (holdings, clock) = actor.holdings_and_clock(generation);
        page.access(&mut shadow.room(holdings, number, object.is_array()), wanted, kind, Some(record), clock)
    }

    #[inline(never)]
    fn check_in_page(
        &self,
        actor: &mut Actor,
        object: &impl Object,
        (shadow, number, wanted): (Shadow, usize, u32),
        kind: Kind,
    ) -> Option<Vec<(usize, Earlier)>> {
        let page = shadow.page(number)?;
        let rivals = page.rivals(&self.arena, wanted, kind, &actor.clock);
        (rivals.unknown != 0 || kind == Kind::Write && rivals.held != 0).then_some(())?;
        let (holdings, clock) = actor.holdings_and_clock(object.generation());
        page.access(&mut shadow.room(holdings, number, object.is_array()), wanted, kind, None, clock)
    }

    #[inline(always)]
    pub fn acquire(&self, actor: &mut Actor, object: &impl Object, part: Part) {
        if let Some(clock) = self.clock_of(object, part) {
            actor.acquire(clock);
        }
        self.after_acquire(actor, object);
    }

    #[inline(always)]
    pub fn release(&self, actor: &mut Actor, object: &impl Object, part: Part) {
        if actor.has_news() {
            let clock = self.clock(actor, object, part);
            if actor.release(clock) {
                actor.mark_clocks(object);
            }
        }
    }

    pub fn write_opaque(&self, actor: &mut Actor, object: &impl Object, part: Part) {
        if actor.has_fenced_news() {
            let clock = self.clock(actor, object, part);
            if actor.write_opaque(clock) {
                actor.mark_clocks(object);
            }
        }
    }

    /// The end of a constructor of an object with final fields. It orders nothing.
    pub fn freeze(&self, actor: &mut Actor, object: &impl Object) {
        if actor.has_news() && !self.is_alone(actor) {
            let clock = self.clock(actor, object, Part::FREEZE);
            actor.release(clock);
            actor.mark(object, true);
        }
    }

    /// The actor reads a final field. Gives what was before the object's freeze, unless all that is before the actor.
    #[inline]
    pub fn unheard_freeze(&self, actor: &mut Actor, object: &impl Object) -> Option<Snapshot> {
        let shadow = self.shadow_of(object)?;
        let unheard = shadow.clock(Part::FREEZE).and_then(|freeze| actor.unheard_of(freeze));
        if unheard.is_none() && actor.is_resting() {
            self.review(actor, object, shadow, false);
        }
        unheard
    }

    /// Gives `body` the clock of an address outside any object. Unless it `creates` one, there may be none.
    pub fn with_address(&self, address: usize, creates: bool, body: impl FnOnce(&SyncClock)) {
        if creates {
            self.has_addresses.store(true, Relaxed);
            body(self.addresses.lock().entry(address).or_default());
        } else if self.has_addresses.load(Relaxed) {
            self.addresses.lock().get(&address).map(body);
        }
    }
}

#[cold]
fn tell_races(accessor: &mut impl Accessor, page: usize, races: Vec<(usize, Earlier)>) {
    races.into_iter().for_each(|(index, earlier)| accessor.raced(page * PAGE_LENGTH + index, earlier));
}

/// Waits a moment for a spin lock. Its holder may have lost its core.
#[cold]
fn pause(rounds: &mut u32) {
    *rounds += 1;
    if *rounds < 64 { std::hint::spin_loop() } else { std::thread::yield_now() }
}
