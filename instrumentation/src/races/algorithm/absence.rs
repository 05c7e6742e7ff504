//! Actors that are not running: a thread that has yet to start, or a virtual thread that is not mounted.
//!
//! Such a thread keeps little more than a shared clock. To run it borrows a spare [`Slot`], for its versions and its
//! memory. Its epochs are those of a far slot, which it takes with its first record and keeps until it ends.

use std::collections::VecDeque;
use std::sync::Arc;

use super::actor::Fences;
use super::clock::{Clock, Epoch, SLOT_BITS, Snapshot};
use super::slots::{Slot, Slots};
use super::{Actor, Detector};

/// A new thread looks at so many of the far slots that were left last, for one whose epochs it follows.
const SEARCHED: usize = 16;
/// With so many far slots vacant it takes the oldest, even if it then follows that one's accesses.
const MOST_VACANT: usize = 1 << 20;

pub struct Absent {
    pub(super) known: Snapshot,
    /// The stack that started it.
    pub started_at: Option<u64>,
    /// [`Epoch::NO_SLOT`] if it has no far one.
    epoch_slot: u32,
    is_contender: bool,
    fences: Option<Box<Fences>>,
}

impl Absent {
    /// A thread that is about to start, after all that its `starter` has done. It is no contender yet.
    pub fn started_by(starter: Option<&mut Actor>, started_at: Option<u64>) -> Self {
        let known = starter.map(Actor::share).unwrap_or_default();
        Self { known, started_at, epoch_slot: Epoch::NO_SLOT as u32, is_contender: false, fences: None }
    }
}

#[derive(Default)]
pub(super) struct FarSlots {
    pub count: usize,
    /// The last epoch of each that no thread has, the longest vacant first.
    pub vacant: VecDeque<Epoch>,
    /// The last epoch of each that no running actor has.
    pub latest: Clock,
    /// What far actors borrow, each with the count of its versions.
    spare: Vec<(Arc<Slot>, Epoch)>,
}

impl FarSlots {
    /// Gives the actor its far slot. One that it takes over makes no clock longer.
    pub fn assign(&mut self, actor: &mut Actor) {
        let newest = (self.vacant.len().saturating_sub(SEARCHED)..self.vacant.len()).rev();
        let mut searched = newest.chain(0..self.vacant.len().min(1));
        let is_full = self.vacant.len() >= MOST_VACANT || Epoch::FIRST_FAR_SLOT + self.count == 1 << SLOT_BITS;
        let index = searched.find(|&index| actor.clock.knows(self.vacant[index])).or(is_full.then_some(0));
        if let Some(last) = index.and_then(|index| self.vacant.remove(index)) {
            actor.learn(&Snapshot::up_to(last));
            actor.epoch_slot = last.slot();
        } else if is_full {
            super::slots::give_up(self.count);
        } else {
            actor.epoch_slot = Epoch::FIRST_FAR_SLOT + self.count;
            self.count += 1;
        }
    }

    /// Takes back what a far actor has borrowed.
    pub fn take_back(&mut self, actor: &Actor, has_ended: bool) {
        if actor.epoch_slot != Epoch::NO_SLOT {
            let last = actor.clock.get(actor.epoch_slot);
            self.latest.learn(last);
            self.vacant.extend(has_ended.then_some(last));
        }
        self.spare.push((Arc::clone(&actor.slot), actor.last_version));
    }
}

impl Slots {
    pub(super) fn far_actor(&mut self, absent: Absent) -> Actor {
        let (slot, last_version) = self.far.spare.pop().unwrap_or_else(|| (self.new_slot(), Epoch::NONE));
        // It knows nothing of what the slot's earlier actors knew.
        let mut actor = Actor::new(slot, last_version, Some(Clock::default()), absent.started_at);
        (actor.epoch_slot, actor.is_contender) = (absent.epoch_slot as usize, absent.is_contender);
        actor.started_at.take_if(|_| actor.epoch_slot != Epoch::NO_SLOT);
        actor.fences = absent.fences.map(|fences| *fences).unwrap_or_default();
        actor.start_from(absent.known);
        self.bring_up_to_date(&mut actor);
        actor
    }
}

impl Detector {
    /// The thread counts as a contender from now on, although it does not run yet.
    pub fn expect(&self, absent: &mut Absent) {
        if !std::mem::replace(&mut absent.is_contender, true) {
            self.add_contender();
        }
    }

    /// Lets a thread run that may soon [leave](Self::leave) again.
    pub fn arrive(&self, absent: Absent) -> Actor {
        self.slots.lock().far_actor(absent)
    }

    /// The actor must not be used again.
    pub fn leave(&self, actor: &mut Actor, started_at: Option<u64>) -> Absent {
        let epoch_slot = if actor.epoch_slot == actor.slot.number { Epoch::NO_SLOT } else { actor.epoch_slot } as u32;
        let fences = (!actor.fences.are_unused()).then(|| Box::new(std::mem::take(&mut actor.fences)));
        let absent = Absent { known: actor.share(), started_at, epoch_slot, is_contender: actor.is_contender, fences };
        self.slots.lock().vacate(actor, false);
        absent
    }
}
