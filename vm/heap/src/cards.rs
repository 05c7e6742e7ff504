//! Finding the references from old and pinned objects to young ones.
//!
//! The write barrier dirties cards. To find the objects on a card, a second table records for each card the object that
//! covers its first byte, and the old space stays walkable: each gap in it holds a filler.

use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use derny_model::object::Obj;
use derny_model::object::layout::{CARD_SHIFT, DIRTY_CARD, card_of};

use crate::slots::{Slot, for_each_slot, object_at};
use crate::spaces::SideTable;

pub(crate) const CARD_SIZE: usize = 1 << CARD_SHIFT;
/// The memory whose cards fill one cache line.
const STRIPE_SIZE: usize = 64 * CARD_SIZE;
/// The class word of a gap, whose state word is its size.
const FILLER: u32 = 2;

/// How many words before the card each starts.
static COVERING_OBJECT: SideTable<AtomicU32> = SideTable::new();

pub(crate) fn initialize(heap_end: usize) -> Result<(), String> {
    COVERING_OBJECT.reserve(heap_end)
}

pub(crate) fn commit(part: &Range<usize>) -> std::io::Result<()> {
    COVERING_OBJECT.commit(part)
}

/// Notes an object or filler in the old or the pinned space.
#[inline(always)]
pub(crate) fn record_object(start: usize, size: usize) {
    let mut card_start = (start + CARD_SIZE - 1) & !(CARD_SIZE - 1);
    while card_start < start + size {
        COVERING_OBJECT.at(card_start).store(((card_start - start) >> 3) as u32, Relaxed);
        card_start += CARD_SIZE;
    }
}

/// The object or filler that covers the first byte of the card that holds `address`.
pub(crate) fn covering_object(address: usize) -> usize {
    (address & !(CARD_SIZE - 1)) - ((COVERING_OBJECT.at(address).load(Relaxed) as usize) << 3)
}

/// # Safety
/// The caller claimed `gap` from the old or the pinned space, and has no use for it.
pub(crate) unsafe fn fill(gap: Range<usize>) {
    if !gap.is_empty() {
        // SAFETY: the caller's promise. Sizes are multiples of 8.
        unsafe { (gap.start as *mut [u32; 2]).write([FILLER, gap.len() as u32]) };
        record_object(gap.start, gap.len());
    }
}

/// # Safety
/// `rest` is the first part of a filler, and the caller makes an object of the other part.
pub(crate) unsafe fn shorten_filler(rest: Range<usize>) {
    if !rest.is_empty() {
        // SAFETY: the caller's promise.
        unsafe { (rest.start as *mut [u32; 2]).write([FILLER, rest.len() as u32]) };
    }
}

/// Visits the objects that start in `range`.
///
/// # Safety
/// `range` starts with an object or filler in the old or the pinned space, and ends at or below that space's top.
#[inline(always)]
pub(crate) unsafe fn for_each_object(range: Range<usize>, mut visit: impl FnMut(Obj)) {
    let mut address = range.start;
    while address < range.end {
        // SAFETY: objects and fillers follow each other without gaps.
        let [class, filler_size] = unsafe { *(address as *const [u32; 2]) };
        if class == FILLER {
            address += filler_size as usize;
        } else {
            // SAFETY: as above.
            let object = unsafe { object_at(address) };
            address += object.size();
            visit(object);
        }
    }
}

#[inline(always)]
pub(crate) fn dirty(address: usize) {
    // SAFETY: the card table covers the heap.
    unsafe { card_of(address).write_volatile(DIRTY_CARD) };
}

#[inline(always)]
pub(crate) fn is_dirty(address: usize) -> bool {
    // SAFETY: the card table covers the heap.
    unsafe { card_of(address).read() != 0 }
}

/// Cleans the cards of `range`, which starts a card.
pub(crate) fn clean(range: Range<usize>) {
    // SAFETY: the card table covers the heap.
    unsafe { card_of(range.start).write_bytes(0, range.len().div_ceil(CARD_SIZE)) };
}

/// Visits the stripes of `space` that have a dirty card, the last first.
pub(crate) fn for_each_dirty_stripe(space: Range<usize>, mut visit: impl FnMut(Range<usize>)) {
    let mut start = space.end.next_multiple_of(STRIPE_SIZE);
    while start > space.start {
        start -= STRIPE_SIZE;
        // SAFETY: spaces are aligned to stripes, so these cards are in the table and aligned too.
        let [a, b, c, d] = unsafe { card_of(start).cast::<[u128; 4]>().read() };
        if a | b | c | d != 0 {
            visit(start..space.end.min(start + STRIPE_SIZE));
        }
    }
}

/// Cleans the dirty cards of `stripe` and visits the slots on them.
///
/// # Safety
/// `stripe` came from [`for_each_dirty_stripe`] during this safepoint.
#[inline(always)]
pub(crate) unsafe fn take_dirty_slots(stripe: Range<usize>, mut visit: impl FnMut(Slot)) {
    let mut start = stripe.start;
    while start < stripe.end {
        let mut end = start;
        while end < stripe.end && is_dirty(end) {
            end += CARD_SIZE;
        }
        if end > start {
            clean(start..end);
            let objects = covering_object(start)..end.min(stripe.end);
            // SAFETY: the stripe lies below its space's top, where every card has its covering object.
            unsafe { for_each_object(objects, |object| for_each_slot(object, start..end, &mut visit)) };
        }
        start = end + CARD_SIZE;
    }
}
