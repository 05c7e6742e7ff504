//! Giving memory back while the world is stopped: that of dead objects, and of accesses that can no longer race.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::arena::Spares;
use super::clock::Clock;
use super::shadow::{ClockNode, Page, bits};
use super::{Actor, Detector, Object, SyncClock};

/// Every shadow is in one of these lists, or in that of the slot which made it.
#[derive(Default)]
pub(super) struct Generations {
    young: Vec<u32>,
    old: Vec<u32>,
    spare_shadows: Spares,
    spare_records: Spares,
}

impl Detector {
    /// # Safety
    /// The world is stopped.
    unsafe fn gather_new_shadows(&self, generations: &mut Generations) {
        for slot in &self.slots.lock().all {
            // SAFETY: the caller's promise.
            generations.young.extend(std::mem::take(unsafe { &mut *slot.new_shadows.get() }));
        }
    }

    /// Follows a collection. `survivor` gives an object's new address and whether it is young, or `None` if it died.
    /// Unless the collection `is_full`, it is not asked about old objects.
    ///
    /// # Safety
    /// The world is stopped: no other thread is in the detector, and nobody holds on to a [`SyncClock`] of an object.
    pub unsafe fn sweep(&self, is_full: bool, mut survivor: impl FnMut(usize) -> Option<(usize, bool)>) {
        let generations = &mut *self.generations.lock();
        // SAFETY: the caller's promise.
        unsafe { self.gather_new_shadows(generations) };
        let Generations { young, old, spare_shadows, spare_records } = generations;
        if is_full {
            young.append(old);
        }
        young.retain(|&block| {
            let address = &self.shadow_at(block).header.address;
            let Some((new_address, is_young)) = survivor(address.load(Relaxed)) else {
                self.free_all(block, spare_shadows, spare_records);
                return false;
            };
            address.store(new_address, Relaxed);
            old.extend((!is_young).then_some(block));
            is_young
        });
        // The collector allocates none, so what it kept would only make the threads take more.
        self.shadows.take_back(spare_shadows);
        self.records.take_back(spare_records);
    }

    fn free_all(&self, block: u32, spare_shadows: &mut Spares, spare_records: &mut Spares) {
        let shadow = self.shadow_at(block);
        let pages = shadow.pages().iter().map(|entry| Page(entry.load(Relaxed))).enumerate();
        for (number, page) in pages.filter(|(_, page)| page.block() != 0) {
            for index in bits(if page.has_many_readers() { page.occupied() } else { 0 }) {
                self.variable(page, index).clear_reads(&self.records, spare_records);
            }
            self.records.free(spare_records, page.block(), shadow.page_length(number));
        }
        self.clock_lists(shadow).for_each(|list| self.retain_clocks(list, spare_shadows, |_| false));
        self.free_shadow(spare_shadows, block);
    }

    fn retain_clocks<'d>(
        &'d self,
        list: &'d AtomicU32,
        spares: &mut Spares,
        mut keeps: impl FnMut(&ClockNode) -> bool,
    ) {
        let mut link = list;
        while let Some(node) = self.node(link.load(Relaxed)) {
            if keeps(node) {
                link = &node.next;
                continue;
            }
            let block = link.load(Relaxed);
            link.store(node.next.load(Relaxed), Relaxed);
            // SAFETY: the world is stopped, and the node is in no list any more.
            unsafe { self.shadows.at::<ClockNode>(block).drop_in_place() };
            self.shadows.free(spares, block, 1);
        }
    }

    /// Whether [`Self::forget_ordered`] could find anything.
    pub fn remembers(&self) -> bool {
        self.remembers.load(Relaxed)
    }

    /// Whether [`Self::forget_ordered`] would leave nothing.
    pub fn can_forget_everything(&self, actors: &[(&mut Actor, bool)]) -> bool {
        horizon_of(actors).is_some_and(|horizon| horizon.knows_all(self.slots.lock().everything().epochs()))
    }

    /// Drops the records that are before every contender, and so before every thread to come, and the clocks that
    /// tell of nothing else. Objects that are written once and then only read stop being watched this way.
    ///
    /// `actors` are all that live, each with whether to count it as a contender even if it is none. Gives a measure of
    /// the time that went on what had to be kept.
    ///
    /// # Safety
    /// As for [`Self::sweep`].
    pub unsafe fn forget_ordered<O: Object>(
        &self,
        actors: &mut [(&mut Actor, bool)],
        object_at: impl Fn(usize) -> O,
    ) -> usize {
        let Some(horizon) = horizon_of(actors) else { return 0 };
        let mut slots = self.slots.lock();
        if !slots.forgotten.learn_all(horizon.epochs()) {
            return 0;
        }
        let horizon = slots.forgotten.clone();
        slots.trim_histories();
        self.remembers.store(!horizon.knows_all(slots.everything().epochs()), Relaxed);
        drop(slots);
        actors.iter_mut().for_each(|(actor, _)| actor.catch_up(&horizon));
        self.addresses.lock().retain(|_, clock| tells_more(clock, &horizon));

        let (generations, mut kept) = (&mut *self.generations.lock(), 0);
        // SAFETY: the caller's promise.
        unsafe { self.gather_new_shadows(generations) };
        let Generations { young, old, spare_shadows, spare_records } = generations;
        let mut is_needed = |&block: &u32| {
            let object = object_at(self.shadow_at(block).header.address.load(Relaxed));
            let size = self.forget_in(block, &object, &horizon, spare_shadows, spare_records);
            if size == 0 {
                object.word().store(0, Relaxed);
                self.free_shadow(spare_shadows, block);
            }
            kept += size;
            size > 0
        };
        young.retain(&mut is_needed);
        old.retain(is_needed);
        kept
    }

    /// Gives the number of variables and clocks that are left.
    fn forget_in(
        &self,
        block: u32,
        object: &impl Object,
        horizon: &Clock,
        spare_shadows: &mut Spares,
        spare_records: &mut Spares,
    ) -> usize {
        let (shadow, mut kept) = (self.shadow_at(block), 0);
        for number in (0..shadow.pages().len()).filter(|&number| shadow.page(number).load(Relaxed) != 0) {
            self.update_page(shadow, object, number, spare_records, |page, spares| {
                for index in bits(page.occupied()) {
                    let variable = self.variable(*page, index);
                    variable.forget(&self.records, spares, horizon);
                    page.note(index, variable);
                }
                kept += page.occupied().count_ones() as usize;
            });
        }
        for (list, is_first) in self.clock_lists(shadow).zip(std::iter::once(true).chain(std::iter::repeat(false))) {
            self.retain_clocks(list, spare_shadows, |node| {
                let is_needed = tells_more(&node.clock, horizon);
                if !is_needed && is_first && node.is_freeze() {
                    shadow.add_watchers(object, -1);
                }
                kept += usize::from(is_needed);
                is_needed
            });
        }
        kept
    }

    /// The most memory that shadows and records have taken at once, in bytes.
    pub fn footprint(&self) -> usize {
        self.shadows.footprint() + self.records.footprint()
    }
}

/// What all the actors that count know.
fn horizon_of(actors: &[(&mut Actor, bool)]) -> Option<Clock> {
    let mut clocks = actors.iter().filter(|(actor, counts)| actor.is_contender || *counts).map(|both| &both.0.clock);
    let mut horizon = clocks.next()?.clone();
    clocks.for_each(|clock| horizon.intersect(clock));
    Some(horizon)
}

fn tells_more(clock: &SyncClock, horizon: &Clock) -> bool {
    clock.locked(|_, snapshot| !horizon.knows_all(snapshot.epochs()))
}

impl Drop for Detector {
    fn drop(&mut self) {
        // SAFETY: nobody else can reach the detector.
        unsafe { self.sweep(true, |_| None) };
    }
}
