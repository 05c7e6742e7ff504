//! From the flags and the machine to the heap's size, the places of its spaces and the form of its references.

use derny_base::memory::{HEAP_STARTS, HUGE_PAGE};
use derny_base::options::Flags;

use crate::spaces::SURVIVOR_RATIO;
use crate::{GB, MB};

const SMALLEST_HEAP: usize = 2 * MB;
/// A share of the memory is raised to this, or to `MinRAMPercentage` if that is less.
const MODEST_HEAP: usize = 125 * MB;
/// The largest that leaves room for a nursery where references are plain addresses.
const LARGEST_UNSHIFTED_HEAP: usize = 2 * GB + 128 * MB;
const LARGEST_EDEN: usize = 2 * GB;
/// A card's 64 live bits and the card table's place below 2 GB allow no more.
const ALIGNMENTS: [usize; 4] = [8, 16, 32, 64];
/// The old space's room for the reserves beyond the maximum, and for the gaps between promotion buffers.
const OLD_MARGIN: usize = 12 * MB;

#[derive(Debug)]
pub(crate) struct Geometry {
    pub max_heap: usize,
    pub initial_heap: usize,
    pub alignment: usize,
    pub is_shifted: bool,
    /// The old space, eden and two survivor spaces follow each other from here.
    pub start: usize,
    pub old: usize,
    pub eden: usize,
    pub survivor: usize,
}

/// What 32 bits reach, less the low addresses and a nursery.
fn largest_heap(alignment: usize) -> usize {
    (alignment << 32) - if alignment == 8 { 2 * GB } else { 4 * GB }
}

/// The initial and the maximum size, by HotSpot's rules.
fn sizes(flags: &Flags, memory: usize, address_space: usize) -> Result<(usize, usize), String> {
    let memory = if flags.max_ram > 0 { flags.max_ram } else { memory };
    let share = |percentage: f64| (memory as f64 * percentage / 100.0) as usize;
    let max = match flags.max_heap {
        0 => {
            let usual = match share(flags.min_ram_percentage) {
                small @ ..MODEST_HEAP => small,
                _ => share(flags.max_ram_percentage).max(MODEST_HEAP),
            };
            // Wider alignment wastes memory, so it has to be asked for.
            let is_asked = flags.max_ram > 0 || flags.max_ram_percentage != Flags::default().max_ram_percentage;
            let alignment =
                if flags.object_alignment > 0 { flags.object_alignment } else { ALIGNMENTS[3 * usize::from(is_asked)] };
            usual.min(largest_heap(alignment)).min(address_space / 3).max(flags.initial_heap).max(8 * MB)
        }
        1..SMALLEST_HEAP => return Err(format!("the maximum heap size must be at least {} MB", SMALLEST_HEAP / MB)),
        max if flags.initial_heap > max => return Err("the initial heap size is larger than the maximum".into()),
        max => max,
    };
    Ok((if flags.initial_heap > 0 { flags.initial_heap } else { share(flags.initial_ram_percentage).min(max) }, max))
}

impl Geometry {
    pub fn new(flags: &Flags, memory: usize, address_space: usize) -> Result<Self, String> {
        let asked = Some(flags.object_alignment).filter(|&alignment| alignment > 0);
        if asked.is_some_and(|asked| !ALIGNMENTS.contains(&asked)) {
            return Err("-XX:ObjectAlignmentInBytes must be 8, 16, 32 or 64".into());
        }
        let (initial_heap, max_heap) = sizes(flags, memory, address_space)?;
        let allowed = |&alignment: &usize| alignment >= asked.unwrap_or(0) && max_heap <= largest_heap(alignment);
        let too_large = || format!("the heap can be at most {} GB", largest_heap(ALIGNMENTS[3]) / GB);
        let alignment = ALIGNMENTS.into_iter().find(allowed).ok_or_else(too_large)?;
        let max_heap = max_heap.next_multiple_of(MB);

        // A heap that can do without shifted references does, even if its nursery is a little smaller for it.
        let is_shifted = alignment > 8 || max_heap > LARGEST_UNSHIFTED_HEAP;
        let reach = if is_shifted { alignment << 32 } else { 1 << 32 };
        let earliest = if alignment > 8 { HEAP_STARTS.end } else { HEAP_STARTS.start };
        let spare = reach - earliest - max_heap - OLD_MARGIN - 24 * MB;
        let survivor =
            ((max_heap / 4).min(spare / 8 * 5).min(LARGEST_EDEN) / SURVIVOR_RATIO).next_multiple_of(HUGE_PAGE);
        let eden = survivor * SURVIVOR_RATIO;
        // Old and young objects together never exceed `max_heap` by more than the reserves, so promotion cannot fail.
        let old = (max_heap + eden / 16 + OLD_MARGIN).next_multiple_of(HUGE_PAGE);
        let start = HEAP_STARTS.end.min(reach - (old + eden + 2 * survivor));
        Ok(Self { max_heap, initial_heap, alignment, is_shifted, start, old, eden, survivor })
    }

    pub fn end(&self) -> usize {
        self.start + self.old + self.eden + 2 * self.survivor
    }
}

#[cfg(test)]
mod tests {
    use derny_model::object::layout::card_of;

    use super::*;

    #[test]
    fn the_default_heap_is_hotspots() {
        let megabytes = |flags, memory| Geometry::new(&flags, memory * MB, usize::MAX).unwrap().max_heap / MB;
        let by_default = [128, 256, 400, 1024, 1 << 20].map(|memory| megabytes(Flags::default(), memory));
        assert_eq!(by_default, [64, 125, 125, 256, 30 << 10]);
        assert_eq!(megabytes(Flags { max_ram_percentage: 75.0, ..Flags::default() }, 128 << 10), 96 << 10);
    }

    #[test]
    fn every_size_lies_within_reach_and_leaves_low_addresses_free() {
        for max_heap in (2..4096).chain((4096..=252 << 10).step_by(64)).map(|megabytes| megabytes * MB) {
            let plan = Geometry::new(&Flags { max_heap, ..Flags::default() }, GB, usize::MAX).unwrap();
            assert!(plan.end() <= if plan.is_shifted { plan.alignment << 32 } else { 1 << 32 }, "{plan:?}");
            assert!(card_of(plan.end()).addr() + 128 * MB <= plan.start, "{plan:?}");
            assert!(plan.eden >= (max_heap / 8).min(256 * MB), "{plan:?}");
            assert_eq!(plan.alignment > 8, max_heap > 30 * GB);
        }
    }
}
