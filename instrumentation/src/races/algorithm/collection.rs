//! Giving memory back while the world is stopped: that of dead objects, and of accesses that can no longer race.

use std::borrow::Cow;
use std::sync::atomic::Ordering::Relaxed;

use hashbrown::HashSet;

use super::arena::{Generation, Holdings};
use super::clock::{Clock, Snapshot};
use super::shadow::Shadow;
use super::{Absent, Actor, Detector, Object, far, parts, watch};

/// What the far parts of all clocks may take, for each virtual thread that has recorded anything and in any case.
const CLOCK_BYTES_PER_THREAD: usize = 1024;
const LEAST_CLOCK_BYTES: usize = 64 << 20;

impl Detector {
    /// Moves the shadows of these generations to new blocks. `survivor` gives an object's address and generation from now
    /// on, or `None` if it has died. `moved` is told of the address and of what is left there. Gives the
    /// bytes that it has copied.
    ///
    /// # Safety
    /// As for [`Self::sweep`].
    unsafe fn relocate(
        &self,
        generations: &[Generation],
        forgotten: Option<&Clock>,
        mut survivor: impl FnMut(usize) -> Option<(usize, Generation)>,
        mut moved: impl FnMut(usize, Option<Shadow>),
    ) -> usize {
        let (arena, own, slots) = (&self.arena, &mut *self.relocated.lock(), self.slots.lock());
        // SAFETY: the caller's promise.
        let holders = slots.all.iter().map(|slot| unsafe { &mut *slot.holdings.get() }).chain([&mut *own]);
        let mut vacated = Vec::<Holdings>::new();
        for holdings in holders {
            vacated.extend(generations.iter().map(|&generation| std::mem::take(&mut holdings[generation as usize])));
        }
        let before = arena.held();
        let mut settle = |((address, generation), block): ((usize, Generation), u32)| {
            let (shadow, holdings) = (Shadow { arena, block }, &mut own[generation as usize]);
            // Only forgetting and reviews clear watch bits, and both find an object by its shadow.
            let empty = |holdings| forgotten.is_none().then(|| Shadow::new(arena, holdings, shadow.variables()));
            let copy = shadow.relocated(holdings, forgotten).or_else(|| empty(holdings));
            copy.inspect(|copy| _ = self.map.insert(arena, holdings, address, copy.block));
            moved(address, copy);
        };
        // In a collection an object may move to a stretch that is still to be emptied, and so has to wait.
        let (mut survivors, may_move) = (Vec::new(), forgotten.is_none());
        for &stretch in vacated.iter().flat_map(|holdings| &holdings.leaves) {
            self.map.drain(arena, stretch, |address, block| survivors.extend(survivor(address).map(|to| (to, block))));
            if !may_move {
                survivors.drain(..).for_each(&mut settle);
            }
        }
        survivors.into_iter().for_each(settle);
        let copied = arena.held() - before;
        for holdings in vacated {
            // SAFETY: nothing leads to these clocks any more, and each is listed once.
            holdings.clocks.iter().for_each(|&block| unsafe { parts::clock_in(arena, block).drop_in_place() });
            arena.take_back(holdings);
        }
        copied
    }

    /// Follows a collection. `survivor` gives an object's new address and generation, or `None` if it died.
    /// Unless the collection `is_full`, it is not asked about old objects. Gives the bytes of the young
    /// shadows that have survived, if it has looked at no others.
    ///
    /// # Safety
    /// The world is stopped: no other thread is in the detector, and nobody holds on to a clock of an object.
    pub unsafe fn sweep(&self, is_full: bool, survivor: impl FnMut(usize) -> Option<(usize, Generation)>) -> usize {
        // SAFETY: the caller's promise.
        let copied =
            unsafe { self.relocate(if is_full { BOTH } else { &[Generation::Young] }, None, survivor, |_, _| ()) };
        let (arena, own, slots) = (&self.arena, &*self.relocated.lock(), &mut *self.slots.lock());
        if slots.labels.are_many() {
            let mut in_use = HashSet::new();
            let mut note = |_, block| {
                Shadow { arena, block }
                    .pages()
                    .for_each(|page| page.for_each_epoch(arena, |epoch| _ = in_use.insert(epoch)))
            };
            // SAFETY: the caller's promise.
            let holders = slots.all.iter().map(|slot| unsafe { &*slot.holdings.get() }).chain([own]);
            holders
                .flatten()
                .flat_map(|holdings| &holdings.leaves)
                .for_each(|&leaf| self.map.visit(arena, leaf, &mut note));
            slots.keep_labels_of(in_use);
        }
        if is_full {
            arena.shrink();
        }
        if is_full { 0 } else { copied }
    }

    /// Whether [`Self::forget_ordered`] could find anything.
    pub fn remembers(&self) -> bool {
        self.remembers.load(Relaxed)
    }

    /// Whether [`Self::forget_ordered`] would leave nothing.
    pub fn can_forget_everything(&self, actors: &[(&mut Actor, bool)], absent: &[&Absent]) -> bool {
        horizon_of(actors, absent).is_some_and(|horizon| horizon.covers(&self.slots.lock().everything()))
    }

    /// Drops the records that are before every actor that counts, and so before every thread to come, and the clocks that
    /// tell of nothing else.
    ///
    /// `actors` are all that live, each with whether it counts: one that is sure to follow some other before it
    /// does anything need not. All that are `absent` count. Gives a measure of
    /// the time that went on what had to be kept.
    ///
    /// # Safety
    /// As for [`Self::sweep`].
    pub unsafe fn forget_ordered<O: Object>(
        &self,
        actors: &mut [(&mut Actor, bool)],
        absent: &[&Absent],
        object_at: impl Fn(usize) -> O,
    ) -> usize {
        let is_news = horizon_of(actors, absent).is_some_and(|horizon| self.slots.lock().forgotten.join(&horizon));
        // SAFETY: the caller's promise.
        if is_news { unsafe { self.drop_forgotten(actors.iter_mut().map(|both| &mut *both.0), object_at) } } else { 0 }
    }

    /// Whether the clocks take more memory than the number of threads accounts for. They do where very many threads
    /// each hear of a different selection of the others.
    pub fn has_huge_clocks(&self) -> bool {
        let bytes = far::bytes_in_trees();
        bytes > LEAST_CLOCK_BYTES && bytes > CLOCK_BYTES_PER_THREAD * self.slots.lock().far.count
    }

    /// Drops all records and clocks, as if all threads had synchronized with each other. Races with the accesses so far
    /// are lost. `actors` and `absent` are all that live.
    ///
    /// # Safety
    /// As for [`Self::sweep`].
    pub unsafe fn forget_everything<'a, O: Object>(
        &self,
        actors: impl Iterator<Item = &'a mut Actor>,
        absent: impl Iterator<Item = &'a mut Absent>,
        object_at: impl Fn(usize) -> O,
    ) {
        let mut slots = self.slots.lock();
        slots.forgotten = slots.everything();
        let everything = Snapshot::of(slots.forgotten.clone());
        drop(slots);
        absent.for_each(|absent| absent.known.assign(&everything));
        far::forget_joins();
        // SAFETY: the caller's promise.
        unsafe { self.drop_forgotten(actors, object_at) };
    }

    /// # Safety
    /// As for [`Self::sweep`].
    unsafe fn drop_forgotten<'a, O: Object>(
        &self,
        actors: impl Iterator<Item = &'a mut Actor>,
        object_at: impl Fn(usize) -> O,
    ) -> usize {
        let mut slots = self.slots.lock();
        let horizon = slots.forgotten.clone();
        slots.labels.drop_forgotten(&horizon);
        self.remembers.store(!horizon.covers(&slots.everything()), Relaxed);
        drop(slots);
        actors.for_each(|actor| actor.catch_up(&horizon));
        self.addresses.lock().retain(|_, clock| !clock.is_known_to(&horizon));

        let mut kept = 0;
        let moved = |address, shadow: Option<Shadow>| {
            kept += shadow.map_or(0, Shadow::page_count);
            object_at(address).change_watch_bits(|bits| watch::after_forgetting(bits, shadow));
        };
        // SAFETY: the caller's promise.
        unsafe { self.relocate(BOTH, Some(&horizon), |at| Some((at, object_at(at).generation())), moved) };
        kept
    }

    /// The bytes that shadows take now.
    pub fn size(&self) -> usize {
        self.arena.held()
    }

    /// The most memory that shadows have taken at once, in bytes.
    pub fn footprint(&self) -> usize {
        self.arena.footprint()
    }
}

const BOTH: &[Generation] = &[Generation::Young, Generation::Old];

/// What all the actors that count know.
fn horizon_of(actors: &[(&mut Actor, bool)], absent: &[&Absent]) -> Option<Clock> {
    let present = actors.iter().filter(|(_, counts)| *counts).map(|both| Cow::Borrowed(&both.0.clock));
    let mut clocks = present.chain(absent.iter().map(|absent| Cow::Owned(absent.known.to_clock())));
    let mut horizon = clocks.next()?.into_owned();
    clocks.for_each(|clock| horizon.intersect(&clock));
    Some(horizon)
}

impl Drop for Detector {
    fn drop(&mut self) {
        // SAFETY: nobody else can reach the detector.
        unsafe { self.sweep(true, |_| None) };
    }
}
