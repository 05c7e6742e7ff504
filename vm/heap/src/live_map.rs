//! What a full collection knows about each card: which of its 64 words are live, and where the first of them goes.
//!
//! Live words keep their order, so an object's new address is its card's destination plus the live words before it.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use derny_model::object::layout;

use crate::cards::CARD_SIZE;
use crate::spaces::SideTable;

const WORD: usize = 8;

/// All zero outside a full collection.
static LIVE_WORDS: SideTable<AtomicU64> = SideTable::new();
/// Compressed references.
static DESTINATIONS: SideTable<AtomicU32> = SideTable::new();

pub(crate) fn initialize(heap_end: usize) -> Result<(), String> {
    LIVE_WORDS.reserve(heap_end)?;
    DESTINATIONS.reserve(heap_end)
}

pub(crate) fn commit(part: &Range<usize>) -> std::io::Result<()> {
    LIVE_WORDS.commit(part).and_then(|()| DESTINATIONS.commit(part))
}

#[inline(always)]
fn bit_of(address: usize) -> usize {
    address % CARD_SIZE / WORD
}

/// The `popcnt` instruction, which Derny requires but Rust's default target does not assume.
#[inline(always)]
fn count_bits(bits: u64) -> usize {
    let mut count = bits as usize;
    // SAFETY: the instruction touches only this register and the flags.
    unsafe { std::arch::asm!("popcnt {0}, {0}", inout(reg) count, options(pure, nomem, nostack)) };
    count
}

#[inline(always)]
pub(crate) fn is_live(address: usize) -> bool {
    LIVE_WORDS.at(address).load(Relaxed) >> bit_of(address) & 1 != 0
}

/// Sets `bits` for the card of `address`, unless the lowest of them is set already.
#[inline(always)]
fn set_bits<const SHARED: bool>(address: usize, bits: u64) -> bool {
    let entry = LIVE_WORDS.at(address);
    let mut before = entry.load(Relaxed);
    while before >> bit_of(address) & 1 == 0 {
        if !SHARED {
            entry.store(before | bits, Relaxed);
            return true;
        }
        match entry.compare_exchange_weak(before, before | bits, Relaxed, Relaxed) {
            Ok(_) => return true,
            Err(now) => before = now,
        }
    }
    false
}

/// Marks every word of an object, and says whether this call was the first to do so.
#[inline(always)]
pub(crate) fn mark<const SHARED: bool>(start: usize, size: usize) -> bool {
    let last = start + size - WORD;
    let (from_start, up_to_last) = (u64::MAX << bit_of(start), u64::MAX >> (63 - bit_of(last)));
    if start ^ last < CARD_SIZE {
        return set_bits::<SHARED>(start, from_start & up_to_last);
    }
    if !set_bits::<SHARED>(start, from_start) {
        return false;
    }
    let mut card_start = (start | (CARD_SIZE - 1)) + 1;
    while card_start + CARD_SIZE <= last {
        LIVE_WORDS.at(card_start).store(u64::MAX, Relaxed);
        card_start += CARD_SIZE;
    }
    set_bits::<SHARED>(card_start, up_to_last)
}

/// The first word in `range` whose bit differs from those of `skipped`, or the range's end.
#[inline(always)]
fn skip(range: Range<usize>, skipped: u64) -> usize {
    let mut address = range.start;
    while address < range.end {
        let bits = (LIVE_WORDS.at(address).load(Relaxed) ^ skipped) >> bit_of(address);
        if bits != 0 {
            return range.end.min(address + bits.trailing_zeros() as usize * WORD);
        }
        address = (address | (CARD_SIZE - 1)) + 1;
    }
    range.end
}

/// The first dead word in `range`, or its end.
pub(crate) fn next_dead(range: Range<usize>) -> usize {
    skip(range, u64::MAX)
}

/// Visits each stretch of live objects in `range`.
#[inline(always)]
pub(crate) fn for_each_live_run(range: Range<usize>, mut visit: impl FnMut(Range<usize>)) {
    let mut start = skip(range.clone(), 0);
    while start < range.end {
        let end = next_dead(start..range.end);
        visit(start..end);
        start = skip(end..range.end, 0);
    }
}

/// Assigns the live words of `space` to consecutive addresses from `destination`, and gives the next free address.
pub(crate) fn assign_destinations(space: Range<usize>, mut destination: usize) -> usize {
    for card_start in space.step_by(CARD_SIZE) {
        DESTINATIONS.at(card_start).store(layout::compress(destination), Relaxed);
        destination += count_bits(LIVE_WORDS.at(card_start).load(Relaxed)) * WORD;
    }
    destination
}

/// Where the first live word at or after `address` goes.
#[inline(always)]
pub(crate) fn destination_of(address: usize) -> usize {
    let live_before = LIVE_WORDS.at(address).load(Relaxed) & !(u64::MAX << bit_of(address));
    layout::decompress(DESTINATIONS.at(address).load(Relaxed)) + count_bits(live_before) * WORD
}

pub(crate) fn clear(space: Range<usize>) {
    for card_start in space.step_by(CARD_SIZE) {
        LIVE_WORDS.at(card_start).store(0, Relaxed);
    }
}
