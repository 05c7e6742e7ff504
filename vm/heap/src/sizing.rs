//! The policy: how large the spaces are, when objects are promoted, and when a full collection is due.

use std::time::Duration;

use derny_base::clock::uptime;
use parking_lot::Mutex;

use crate::eden_size::EdenSize;
use crate::scavenge::Survival;
use crate::spaces::{EDEN, OLD, SURVIVOR_RATIO};
use crate::{KB, MB, spaces};

/// How far the heap may exceed its maximum while a class of the library is initialized.
pub(crate) const INITIALIZERS_RESERVE: usize = 3 * MB;
/// How much further, while the VM builds an exception.
pub(crate) const EMERGENCY_RESERVE: usize = MB;
/// The old space may grow by this much between full collections, however little is live.
const SMALLEST_HEADROOM: usize = 24 * MB;
/// The share of the time that full collections should take.
const FULL_TIME_SHARE: f64 = 0.03;
const OLDEST_TENURING_AGE: usize = 6;
/// How many collections promote everything before the survivor spaces get another try.
const DIRECT_PROMOTIONS: u32 = 8;

pub(crate) struct Sizing {
    eden: EdenSize,
    /// The size of the old space at which the next collection is a full one.
    old_limit: usize,
    tenuring_age: usize,
    direct_promotions_left: u32,
    /// The bytes that the previous nursery collection left in the survivor space.
    survivor_bytes: usize,
    free_after_collection: usize,
    old_after_full: usize,
    /// Measured from the start of the VM.
    last_collection_end: Duration,
    last_full_end: Duration,
}

static SIZING: Mutex<Option<Sizing>> = Mutex::new(None);

pub(crate) fn with<R>(body: impl FnOnce(&mut Sizing) -> R) -> R {
    body(SIZING.lock().as_mut().expect("the heap is initialized"))
}

pub(crate) fn initialize() {
    let sizing = Sizing {
        eden: EdenSize::new(),
        old_limit: old_limit_for(0, SMALLEST_HEADROOM),
        tenuring_age: OLDEST_TENURING_AGE,
        direct_promotions_left: 0,
        survivor_bytes: 0,
        free_after_collection: 0,
        old_after_full: 0,
        last_collection_end: Duration::ZERO,
        last_full_end: Duration::ZERO,
    };
    SIZING.lock().insert(sizing).apply(0);
}

/// Whether `size` more bytes leave enough free for the program to do more than collect.
pub(crate) fn has_room_for(size: usize) -> bool {
    let least_free = (spaces::max_heap() / 64).clamp(128 * KB, 32 * MB);
    spaces::used() + size + least_free <= spaces::max_heap()
}

/// Leaves part of the free memory to the nursery, and honours `-Xms`.
fn old_limit_for(live: usize, headroom: usize) -> usize {
    let free = spaces::max_heap().saturating_sub(live);
    let to_initial_size = (spaces::initial_size() / 8 * 5).saturating_sub(live);
    live + headroom.max(to_initial_size).min(free / 4 * 3)
}

impl Sizing {
    pub fn tenuring_age(&self) -> usize {
        self.tenuring_age
    }

    pub fn free_after_collection(&self) -> usize {
        self.free_after_collection
    }

    pub fn is_full_collection_due(&self) -> bool {
        OLD.used() > self.old_limit
    }

    /// Learns from a nursery collection that has just ended.
    pub fn adapt_nursery(&mut self, pause: Duration, survival: &Survival) {
        self.adapt_tenuring(survival);
        self.eden.adapt(pause, uptime() - self.last_collection_end, survival[0]);
    }

    fn adapt_tenuring(&mut self, survival: &Survival) {
        let capacity = spaces::occupied_survivor().capacity();
        let waited = std::mem::replace(&mut self.survivor_bytes, spaces::occupied_survivor().used());
        let survived_again: usize = survival[1..].iter().sum();
        // If many objects survive and next to none of them dies while it waits, the extra copy is wasted.
        if waited > capacity / 4 && survival[0] > capacity / 2 && survived_again > waited / 10 * 9 {
            self.direct_promotions_left = DIRECT_PROMOTIONS;
        }
        if self.direct_promotions_left > 0 && survival[0] > capacity / 2 {
            self.direct_promotions_left -= 1;
            self.tenuring_age = 0;
            return;
        }
        // Otherwise keep as many ages as fill half of a survivor space.
        let mut total = 0;
        let fitting_ages = survival.iter().take_while(|&&bytes| {
            total += bytes;
            total <= capacity / 2
        });
        self.tenuring_age = (fitting_ages.count() + 1).min(OLDEST_TENURING_AGE);
    }

    /// Learns from a full collection that has just ended, and after which `wanted` bytes will be allocated.
    pub fn adapt_old(&mut self, pause: Duration, old_before: usize, wanted: usize) {
        let live = OLD.used() + wanted;
        let growth = (old_before + wanted).saturating_sub(self.old_after_full) as f64;
        let interval = (uptime() - self.last_full_end).saturating_sub(pause).as_secs_f64().max(1e-6);
        // The room that lasts, at the recent rate of growth, until another such pause is affordable.
        let headroom = (growth / interval * pause.as_secs_f64() / FULL_TIME_SHARE) as usize;
        let headroom = headroom.clamp(SMALLEST_HEADROOM.max(live / 2), 2 * (SMALLEST_HEADROOM + live));
        self.old_limit = old_limit_for(live, headroom);
        (self.old_after_full, self.last_full_end, self.survivor_bytes) = (live, uptime(), 0);
        OLD.release_beyond(self.old_limit + EDEN.capacity() / 2);
    }

    /// Gives up spare memory after a full collection that the program asked for.
    pub fn shrink(&mut self) {
        self.eden.halve();
        OLD.release_beyond(old_limit_for(OLD.used(), SMALLEST_HEADROOM));
    }

    /// Sets the spaces' capacities while eden is empty, leaving `wanted` bytes for an object in the old space.
    pub fn apply(&mut self, wanted: usize) {
        let (occupied, vacant) = (spaces::occupied_survivor(), spaces::vacant_survivor());
        let free = spaces::max_heap().saturating_sub(spaces::used() + wanted);
        // All of eden may survive, and must then fit in the old space.
        let eden = self.eden.target().min(free / 2);
        for (space, capacity) in [(&EDEN, eden), (occupied, eden / SURVIVOR_RATIO), (vacant, eden / SURVIVOR_RATIO)] {
            space.set_capacity(capacity);
            space.release_beyond(capacity);
        }
        let beside_nursery = spaces::max_heap().saturating_sub(eden + occupied.used());
        OLD.set_capacity(self.old_limit.min(beside_nursery));
        OLD.release_beyond(beside_nursery);
        (self.free_after_collection, self.last_collection_end) = (free, uptime());
    }
}
