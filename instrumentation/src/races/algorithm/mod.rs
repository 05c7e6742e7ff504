//! FastTrack under Pacer's sampling. Nothing here knows of the VM, so live runs, replays and tests share it.
//!
//! A thread is an [`Actor`]. An object's word numbers its `shadow`, which holds its `variable`s and its `sync` clocks.
//! Every function of [`Detector`] may run on many threads at once, except those that say that the world is stopped.

mod actor;
mod arena;
mod clock;
mod collection;
mod plain;
mod shadow;
mod slots;
mod sync;
mod variable;

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

pub use actor::Actor;
use arena::Arena;
pub use clock::Epoch;
use hashbrown::HashMap;
use parking_lot::Mutex;
pub use plain::PlainObject;
pub use shadow::Part;
use shadow::{PAGE_LENGTH, Page, Shadow};
pub use slots::ThreadLabel;
pub use sync::SyncClock;
pub use variable::Earlier;
use variable::Record;

/// Something with variables, such as a Java object.
pub trait Object {
    /// It starts as zero, and belongs to the detector.
    fn word(&self) -> &AtomicU32;
    /// What [`Detector::sweep`] and [`Detector::forget_ordered`] know it by.
    fn address(&self) -> usize;
    /// How many variables it has.
    fn variables(&self) -> usize;
    /// An array's size in bytes, and zero for other objects.
    fn array_size(&self) -> usize;
    /// While this is off, the detector need not hear of accesses outside sampling.
    fn set_watched(&self, is_watched: bool);
}

/// What the detector asks of the one who makes an access, and tells it.
pub trait Accessor {
    /// Any number: it comes back in [`Earlier`].
    fn stack(&mut self) -> u64;
    fn thread_name(&mut self) -> String;
    fn raced(&mut self, variable: usize, earlier: Earlier);
}

#[derive(Clone, Copy, Debug)]
pub struct Operation {
    pub is_write: bool,
    pub is_sampled: bool,
}

/// An access on its way through an object's pages. Without a record it is only checked.
struct Checking<'a, O> {
    shadow: Shadow<'a>,
    object: &'a O,
    record: Option<Record>,
    is_write: bool,
}

pub struct Detector {
    /// Shadows and their clocks, which are freed only while the world is stopped.
    shadows: Arena,
    /// Variables, which are freed at any time. Whoever looks without a lock may see the block's next contents.
    records: Arena,
    slots: Mutex<slots::Slots>,
    few_slots: usize,
    generations: Mutex<collection::Generations>,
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
            shadows: Arena::new()?,
            records: Arena::new()?,
            slots: Mutex::default(),
            few_slots,
            generations: Mutex::default(),
            addresses: Mutex::default(),
            has_addresses: false.into(),
            contenders: 0.into(),
            remembers: false.into(),
        })
    }

    /// What the only contender does happens before everything that any other will do, so it needs no record.
    #[inline]
    pub fn is_alone(&self, actor: &Actor) -> bool {
        actor.is_contender && self.contenders.load(Relaxed) == 1
    }

    /// Whether two actors may race with each other.
    pub fn has_rivals(&self) -> bool {
        self.contenders.load(Relaxed) > 1
    }

    /// Whether [`Self::access`] would do nothing. It takes no lock and writes nothing.
    #[inline(always)]
    pub fn is_settled(&self, actor: &Actor, object: &impl Object, variable: usize, operation: Operation) -> bool {
        let records = operation.is_sampled && !self.is_alone(actor);
        let Some(shadow) = self.shadow_of(object) else { return !records };
        let page = Page(shadow.page(variable / PAGE_LENGTH).load(Acquire));
        if page.occupied() >> (variable % PAGE_LENGTH) & 1 == 0 {
            return !records;
        }
        let variable = self.variable(page, variable % PAGE_LENGTH);
        match records {
            true => variable.holds(&self.records, actor.current_epoch(), operation.is_write),
            false => !operation.is_write && variable.ignores_unsampled_read(&self.records, &actor.clock),
        }
    }

    /// Checks and records an access to each of `variables`.
    #[inline(always)]
    pub fn access(
        &self,
        actor: &mut Actor,
        object: &impl Object,
        variables: Range<usize>,
        operation: Operation,
        accessor: &mut impl Accessor,
    ) {
        let record = (operation.is_sampled && !self.is_alone(actor))
            .then(|| Record { epoch: self.now(actor, accessor), stack: accessor.stack() });
        let shadow = if record.is_some() { Some(self.shadow(actor, object)) } else { self.shadow_of(object) };
        let Some(shadow) = shadow else { return };
        let checking = Checking { shadow, object, record, is_write: operation.is_write };
        let (start, end) = (variables.start, variables.end);
        if end.wrapping_sub(start) == 1 {
            let index = start % PAGE_LENGTH;
            let only = |bits| (bits != 0).then_some(index);
            return self.access_page(actor, &checking, start / PAGE_LENGTH, 1 << index, only, accessor);
        }
        for number in start / PAGE_LENGTH..end.div_ceil(PAGE_LENGTH) {
            let below = |end: usize| (1_u32 << end.saturating_sub(number * PAGE_LENGTH).min(PAGE_LENGTH)) - 1;
            self.access_page(actor, &checking, number, below(end) & !below(start), shadow::bits, accessor);
        }
    }

    /// `wanted` has a bit for each variable of the page that is accessed, and `indices` lists the bits of a part of it.
    #[inline(always)]
    fn access_page<I: IntoIterator<Item = usize>>(
        &self,
        actor: &mut Actor,
        &Checking { shadow, object, record, is_write }: &Checking<impl Object>,
        number: usize,
        wanted: u32,
        indices: impl FnOnce(u32) -> I,
        accessor: &mut impl Accessor,
    ) {
        if record.is_none() && Page(shadow.page(number).load(Acquire)).occupied() & wanted == 0 {
            return;
        }
        let mut races = Vec::new();
        self.update_page(
            shadow,
            object,
            number,
            &mut actor.spare_records,
            #[inline(always)]
            |page, spares| {
                for index in indices(if record.is_some() { wanted } else { wanted & page.occupied() }) {
                    let variable = self.variable(*page, index);
                    let raced = |earlier| races.push((number * PAGE_LENGTH + index, earlier));
                    match is_write {
                        true => variable.write(&self.records, spares, &actor.clock, record, raced),
                        false => variable.read(&self.records, spares, &actor.clock, record, raced),
                    }
                    page.note(index, variable);
                }
            },
        );
        races.into_iter().rev().for_each(|(variable, earlier)| accessor.raced(variable, earlier));
    }

    #[inline]
    pub fn acquire(&self, actor: &mut Actor, object: &impl Object, part: Part) {
        if let Some(clock) = self.clock_of(object, part) {
            actor.acquire(clock);
        }
    }

    #[inline]
    pub fn release(&self, actor: &mut Actor, object: &impl Object, part: Part) {
        if actor.has_news() {
            let clock = self.clock(actor, object, part);
            actor.release(clock);
        }
    }

    /// The end of a constructor. The object stays watched, for whoever reads its final fields to acquire.
    pub fn freeze(&self, actor: &mut Actor, object: &impl Object) {
        if !self.is_alone(actor) {
            self.release(actor, object, Part::FREEZE);
        }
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

    #[inline]
    fn shadow_of(&self, object: &impl Object) -> Option<Shadow<'_>> {
        Some(object.word().load(Acquire)).filter(|&block| block != 0).map(|block| self.shadow_at(block))
    }
}

/// Waits a moment for a spin lock. Its holder may have lost its core.
#[cold]
fn pause(rounds: &mut u32) {
    *rounds += 1;
    if *rounds < 64 { std::hint::spin_loop() } else { std::thread::yield_now() }
}
