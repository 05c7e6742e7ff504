//! The second half of a full collection: slides all live objects, young ones too, to the start of the old space.
//!
//! New addresses come from the live map alone, so threads can update and move regions of the heap independently. The
//! one rule is that a region moves only after the regions that it will overwrite.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use derny_base::memory;
use derny_model::object::{Obj, layout};

use crate::roots::{Roots, Scope};
use crate::slots::{ANYWHERE, object_at};
use crate::spaces::{EDEN, OLD, PINNED};
use crate::{KB, MB, cards, collection, live_map, pinned, slots, spaces, verify, workers};

/// Small enough to stay in a core's cache between being updated and being moved.
const REGION_SIZE: usize = 256 * KB;
/// With fewer live bytes, waking the workers does not pay.
const LEAST_TO_SHARE: usize = 4 * MB;

/// A range that no live object straddles.
struct Region {
    source: Range<usize>,
    destination: Range<usize>,
    has_moved: AtomicBool,
}

impl Region {
    fn wait_until_moved(&self) {
        for round in 0_usize.. {
            match round {
                _ if self.has_moved.load(Acquire) => return,
                0..4000 => std::hint::spin_loop(),
                // The thread that has the region may need this core.
                _ => std::thread::sleep(Duration::from_micros(20)),
            }
        }
    }
}

struct Compaction {
    /// In ascending order, and only those with live objects.
    regions: Vec<Region>,
    next_region: AtomicUsize,
    /// Objects below this address stay where they are.
    first_gap: usize,
    shift: u32,
}

impl Compaction {
    /// Assigns every live object its destination.
    fn plan() -> Self {
        let mut regions = Vec::new();
        let mut destination = OLD.start();
        for space in spaces::movable() {
            let Range { mut start, end } = space.occupied();
            let space_destination_end = live_map::assign_destinations(start..end, destination);
            let mut wanted_end = start;
            while start < end {
                wanted_end = (wanted_end.max(start) + 1).next_multiple_of(REGION_SIZE);
                let region_end = match wanted_end {
                    _ if wanted_end >= end => end,
                    // Young spaces record no object starts, but no live object straddles a dead word.
                    _ if spaces::is_young(start) => live_map::next_dead(wanted_end..end),
                    _ => cards::covering_object(wanted_end),
                };
                let next = if region_end < end { live_map::destination_of(region_end) } else { space_destination_end };
                if next > destination {
                    let (source, has_moved) = (start..region_end, AtomicBool::new(false));
                    regions.push(Region { source, destination: destination..next, has_moved });
                }
                (start, destination) = (region_end, next);
            }
        }
        let first_gap = live_map::next_dead(OLD.occupied());
        Self { regions, next_region: AtomicUsize::new(0), first_gap, shift: layout::reference_shift() }
    }

    fn new_top(&self) -> usize {
        self.regions.last().map_or(OLD.start(), |region| region.destination.end)
    }

    fn new_address(&self, address: usize) -> usize {
        if address < self.first_gap { address } else { live_map::destination_of(address) }
    }

    #[inline(always)]
    fn update_references(&self, object: Obj) {
        let (shift, first_gap) = (self.shift, self.first_gap);
        slots::for_each_slot(
            object,
            ANYWHERE,
            #[inline(always)]
            |slot| {
                let target = (slot.load() as usize) << shift;
                if target >= first_gap {
                    slot.store((live_map::destination_of(target) >> shift) as u32);
                }
            },
        );
    }

    fn update_region(&self, region: &Region) {
        let mut destination = region.destination.start;
        live_map::for_each_live_run(region.source.clone(), |run| {
            let mut address = run.start;
            while address < run.end {
                // SAFETY: a run consists of whole objects, and nothing overwrites a region before it has moved.
                let object = unsafe { object_at(address) };
                let size = object.size();
                self.update_references(object);
                cards::record_object(destination, size);
                address += size;
                destination += size;
            }
        });
    }

    fn move_region(&self, index: usize) {
        let (earlier, region) = (&self.regions[..index], &self.regions[index]);
        let first_overwritten = earlier.partition_point(|other| other.source.end <= region.destination.start);
        let overwritten = earlier[first_overwritten..].iter();
        overwritten.take_while(|other| other.source.start < region.destination.end).for_each(Region::wait_until_moved);

        let mut destination = region.destination.start;
        live_map::for_each_live_run(region.source.clone(), |run| {
            if destination != run.start {
                // SAFETY: what lay at the destination is dead or has moved.
                unsafe { std::ptr::copy(run.start as *const u8, destination as *mut u8, run.len()) };
            }
            destination += run.len();
        });
        region.has_moved.store(true, Release);
    }

    /// Regions are taken in order, so any that one waits for is already in the hands of a running thread.
    fn work_off_regions(&self) {
        loop {
            let index = self.next_region.fetch_add(1, Relaxed);
            let Some(region) = self.regions.get(index) else { return };
            self.update_region(region);
            self.move_region(index);
        }
    }
}

/// Compacts the heap that has just been marked. Afterwards the nursery is empty and all cards are clean.
pub(crate) fn compact_heap(roots: &mut dyn Roots) {
    let compaction = Arc::new(Compaction::plan());
    OLD.commit(compaction.new_top()).unwrap_or_else(|_| memory::refused("the heap"));
    if compaction.new_top() - OLD.start() < LEAST_TO_SHARE {
        compaction.work_off_regions();
    } else {
        let for_workers = Arc::clone(&compaction);
        workers::with_help(move || for_workers.work_off_regions(), || compaction.work_off_regions());
        compaction.regions.iter().for_each(Region::wait_until_moved);
    }

    pinned::for_each_object(|object| compaction.update_references(object));
    collection::visit_roots(roots, Scope::Everything, &mut |root| *root = compaction.new_address(*root));
    roots.sweep_weak(Scope::Everything, &mut |address| {
        live_map::is_live(address).then(|| compaction.new_address(address))
    });

    for space in spaces::movable().into_iter().chain([&PINNED]) {
        live_map::clear(space.occupied());
    }
    cards::clean(PINNED.occupied());
    cards::clean(OLD.occupied());
    verify::poison_nursery();
    OLD.set_top(compaction.new_top());
    EDEN.clear();
    spaces::occupied_survivor().clear();
}
