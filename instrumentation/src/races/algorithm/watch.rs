//! An object's watch bits say who has to tell the detector of accesses to it and acquires on it, outside sampling.
//!
//! A thread that is after all of an object's records and clocks can neither race there nor learn anything. The first
//! slots with a contender have a bit each, which a write or a release sets for all the others, and which its thread
//! clears once it has found that it need not look. So data that is private, handed over or only read costs nothing,
//! though its records stay for whoever has not heard of them.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::fence;

use super::clock::Clock;
use super::page::Census;
use super::shadow::Shadow;
use super::{Actor, Detector, Kind, Object, Part};

/// For the threads without a bit of their own: it may have a write or a freeze.
const WRITTEN: u32 = 1;
/// It may have a read that is not before some thread whose bit is clear. Only writes look at this.
const READ: u32 = 2;
/// It may have a clock. The acquires of threads without a bit of their own look at this.
const CLOCKS: u32 = 4;
const FIRST_OWN_BIT: usize = 3;
const ACQUIRES_PER_REVIEW: u32 = 7;
const BITS: usize = 26;
const OWN_BITS: u32 = (1 << BITS) - (1 << FIRST_OWN_BIT);
const EVERYBODY: u32 = WRITTEN | OWN_BITS;

/// Outside sampling, the detector has to hear of an operation only if the object has one of these bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Interests {
    pub reads: u32,
    pub writes: u32,
    pub acquires: u32,
}

/// The bit for the slot that asks after so many others. Zero if none is left.
pub(super) fn nth_own_bit(count: usize) -> u32 {
    if count < BITS - FIRST_OWN_BIT { 1 << (FIRST_OWN_BIT + count) } else { 0 }
}

impl Actor {
    /// They only shrink until sampling next begins.
    pub fn interests(&self) -> Interests {
        let (reads, acquires) = if self.own_bit == 0 { (WRITTEN, CLOCKS) } else { (self.own_bit, self.own_bit) };
        match self.is_free() {
            true => Interests::default(),
            false => Interests { reads, writes: reads | READ, acquires },
        }
    }

    /// The actor has changed one of the object's clocks.
    #[inline]
    pub fn mark_clocks(&self, object: &impl Object) {
        fence(SeqCst);
        object.change_watch_bits(|bits| bits | CLOCKS | OWN_BITS & !self.own_bit);
    }

    /// The actor has recorded an access to `object`.
    #[inline(always)]
    pub(super) fn mark(&self, object: &impl Object, is_write: bool) {
        let (others, bits) = (EVERYBODY & !self.own_bit, object.watch_bits());
        if bits & others != others && (is_write || bits & READ == 0) {
            object.change_watch_bits(|bits| bits | if is_write { others } else { READ });
        }
    }
}

fn census(shadow: Shadow, clock: &Clock, is_write: bool) -> Census {
    let of_pages =
        shadow.pages().map(|page| page.census(shadow.arena, !0, clock, |kind: Kind| kind.is_write() == is_write));
    let freeze = shadow.clock(Part::FREEZE).filter(|_| is_write);
    let of_freeze = freeze.map(|freeze| Census { held: 1, unknown: (!freeze.is_known_to(clock)).into() });
    let both = |a: Census, b: Census| Census { held: a.held | b.held, unknown: a.unknown | b.unknown };
    of_pages.chain(of_freeze).fold(Census::default(), both)
}

/// The bits of an object that has just lost records, and now has this shadow.
pub(super) fn after_forgetting(bits: u32, shadow: Option<Shadow>) -> u32 {
    let Some(shadow) = shadow else { return 0 };
    let is_held = |is_write| census(shadow, &Clock::default(), is_write).held != 0;
    let of_records = if is_held(true) { bits & (EVERYBODY | READ) } else { READ * u32::from(is_held(false)) };
    of_records | if shadow.has_parts() && bits & CLOCKS != 0 { bits & (CLOCKS | OWN_BITS) } else { 0 }
}

impl Detector {
    /// Clears what bits the actor can. Nobody records meanwhile, so what it finds of the records stays true.
    #[inline(never)]
    pub(super) fn review(&self, actor: &mut Actor, object: &impl Object, shadow: Shadow, is_write: bool) {
        // That makes the look at a large array cost one page for each access.
        actor.reviews = actor.reviews.wrapping_add(0x9e37_79b9);
        if (actor.reviews as u64 * shadow.page_count() as u64) >> 32 != 0 {
            return;
        }
        let (writes, own) = (census(shadow, &actor.clock, true), actor.own_bit);
        let knows_clocks = || shadow.clocks().all(|clock| actor.knows_all_of(clock));
        if writes.unknown != 0 || object.watch_bits() & CLOCKS != 0 && !knows_clocks() {
            return;
        }
        let reads = census(shadow, &actor.clock, false);
        let for_records = |bits: u32| match (writes.held != 0, reads.held != 0) {
            (false, false) => 0,
            _ if own != 0 && reads.unknown == 0 && is_write && bits & READ != 0 => EVERYBODY & !own,
            (true, _) if reads.unknown == 0 => bits & !own,
            (true, _) => bits & !own | READ,
            (false, true) => READ,
        };
        let for_clocks = |bits: u32| if bits & CLOCKS == 0 { 0 } else { bits & (CLOCKS | OWN_BITS) & !own };
        object.change_watch_bits(|bits| for_records(bits) | for_clocks(bits));
        // A release that has come in between may have found the bit still set.
        if object.watch_bits() & CLOCKS != 0 && !knows_clocks() {
            object.change_watch_bits(|bits| bits | own);
        }
    }

    /// The actor has acquired from the object. Most objects are acquired too seldom to be worth a look.
    #[inline(always)]
    pub fn after_acquire(&self, actor: &mut Actor, object: &impl Object) {
        actor.acquires = actor.acquires.wrapping_add(1);
        if actor.acquires.is_multiple_of(ACQUIRES_PER_REVIEW)
            && actor.is_resting()
            && object.watch_bits() & actor.own_bit != 0
        {
            self.shadow_of(object).inspect(|&shadow| self.review(actor, object, shadow, false));
        }
    }
}
