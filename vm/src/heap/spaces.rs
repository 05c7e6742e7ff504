//! The heap's address ranges. In ascending order: pinned, old, eden and two survivor spaces.
//!
//! The young spaces come last, so one comparison tells a young reference from null and from an old one.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use super::MB;
use crate::memory::{self, HEAP_START, Mapping};
use crate::object::layout::CARD_SHIFT;

const HUGE_PAGE: usize = 2 * MB;
/// Eden is this many times the size of a survivor space.
pub(super) const SURVIVOR_RATIO: usize = 4;
/// The largest heap that leaves room for a nursery within the reach of 32-bit references.
pub(super) const LARGEST_HEAP: usize = 30 << 30;
const LARGEST_EDEN: usize = 2 << 30;

/// A range that is filled from its start. Each has a cache line of its own, since all threads bump `top`.
#[repr(align(64))]
pub(super) struct Space {
    start: AtomicUsize,
    top: AtomicUsize,
    /// Where ordinary allocation stops. The reserved range goes on.
    end: AtomicUsize,
    /// Memory above both this and `top` is zero and costs nothing.
    touched: AtomicUsize,
}

pub(super) static PINNED: Space = Space::new();
pub(super) static OLD: Space = Space::new();
pub(super) static EDEN: Space = Space::new();
static SURVIVORS: [Space; 2] = [const { Space::new() }; 2];
static OCCUPIED_SURVIVOR: AtomicUsize = AtomicUsize::new(0);
static MAX_HEAP: AtomicUsize = AtomicUsize::new(0);
static HEAP_END: AtomicUsize = AtomicUsize::new(0);

impl Space {
    const fn new() -> Self {
        Self {
            start: AtomicUsize::new(0),
            top: AtomicUsize::new(0),
            end: AtomicUsize::new(0),
            touched: AtomicUsize::new(0),
        }
    }

    /// The first `small_pages` bytes get no huge pages, so that a space that is hardly used stays cheap.
    fn place(&self, range: Range<usize>, small_pages: usize) {
        for bound in [&self.start, &self.top, &self.end, &self.touched] {
            bound.store(range.start, Relaxed);
        }
        memory::prefer_huge_pages(range.start + small_pages..range.end);
    }

    #[inline]
    pub fn start(&self) -> usize {
        self.start.load(Relaxed)
    }

    pub fn top(&self) -> usize {
        self.top.load(Relaxed)
    }

    pub fn occupied(&self) -> Range<usize> {
        self.start()..self.top()
    }

    pub fn used(&self) -> usize {
        self.top() - self.start()
    }

    pub fn capacity(&self) -> usize {
        self.end.load(Relaxed).max(self.top()) - self.start()
    }

    pub fn set_capacity(&self, capacity: usize) {
        self.end.store(self.start() + (capacity & !7), Relaxed);
    }

    /// Moves the top after a collection.
    pub fn set_top(&self, top: usize) {
        self.touched.fetch_max(self.top.swap(top, Relaxed), Relaxed);
    }

    pub fn clear(&self) {
        self.set_top(self.start());
    }

    /// Takes `wanted` bytes, or what is left if that is at least `needed`.
    pub fn claim_up_to(&self, needed: usize, wanted: usize) -> Option<Range<usize>> {
        self.claim_below(needed, wanted, self.end.load(Relaxed))
    }

    pub fn claim(&self, size: usize) -> Option<usize> {
        self.claim_up_to(size, size).map(|claimed| claimed.start)
    }

    /// Like [`Self::claim`], as if the space had this `capacity`.
    pub fn claim_within(&self, size: usize, capacity: usize) -> Option<usize> {
        self.claim_below(size, size, self.start() + capacity).map(|claimed| claimed.start)
    }

    fn claim_below(&self, needed: usize, wanted: usize, end: usize) -> Option<Range<usize>> {
        let advance = |top: usize| (top + needed <= end).then(|| end.min(top + wanted));
        let start = self.top.fetch_update(Relaxed, Relaxed, advance).ok()?;
        Some(start..end.min(start + wanted))
    }

    /// Undoes a claim that was never written to, which works only if no other has followed it.
    pub fn give_back(&self, unused: Range<usize>) -> bool {
        self.top.compare_exchange(unused.end, unused.start, Relaxed, Relaxed).is_ok()
    }

    /// Zeroes freshly claimed memory, leaving alone the pages that have never been used.
    ///
    /// # Safety
    /// The caller claimed `range` from this space.
    pub unsafe fn zero(&self, range: Range<usize>) {
        let stale = range.start..range.end.min(self.touched.load(Relaxed));
        // SAFETY: the caller's promise.
        unsafe { (stale.start as *mut u8).write_bytes(0, stale.len()) };
    }

    /// Returns to the system the free memory beyond the first `kept` bytes. Call it at a safepoint.
    pub fn release_beyond(&self, kept: usize) {
        let start = self.top().max(self.start() + kept).next_multiple_of(HUGE_PAGE);
        let touched = self.touched.load(Relaxed);
        // SAFETY: no object lies above the top, and spaces end at a multiple of the huge page size.
        if start < touched && unsafe { discard(start..touched.next_multiple_of(HUGE_PAGE)) } {
            self.touched.store(start, Relaxed);
        }
    }
}

/// Makes whole pages zero and free, and says whether that worked.
///
/// # Safety
/// Nothing needs the content of `pages`.
unsafe fn discard(pages: Range<usize>) -> bool {
    // SAFETY: the caller's promise.
    unsafe { libc::madvise(pages.start as *mut _, pages.len(), libc::MADV_DONTNEED) == 0 }
}

/// Reserves all spaces and gives the address at which they end.
pub(super) fn reserve(max_heap: usize) -> Result<usize, String> {
    // A heap that can do without shifted references does, even if its nursery is a little smaller for it.
    let reach: usize = if max_heap <= 2304 * MB { 1 << 32 } else { 32 << 30 };
    let spare = reach - HEAP_START - max_heap - 32 * MB;
    let survivor = ((max_heap / 4).min(spare / 8 * 5).min(LARGEST_EDEN) / SURVIVOR_RATIO).next_multiple_of(HUGE_PAGE);
    let eden = survivor * SURVIVOR_RATIO;
    // Old and young objects together never exceed `max_heap` by more than the emergency reserve. The rest of the margin
    // is for the gaps between promotion buffers, so promotion cannot fail.
    let old = (max_heap + eden / 16 + 8 * MB).next_multiple_of(HUGE_PAGE);

    let end = HEAP_START + old + eden + 2 * survivor;
    memory::reserve(memory::PINNED, "class mirrors")?;
    memory::reserve(HEAP_START..end, "the heap")?;
    PINNED.place(memory::PINNED, HUGE_PAGE);
    PINNED.set_capacity(memory::PINNED.len());
    let mut start = HEAP_START;
    let [first, second] = &SURVIVORS;
    for (space, size, small_pages) in
        [(&OLD, old, HUGE_PAGE), (&EDEN, eden, 0), (first, survivor, HUGE_PAGE), (second, survivor, HUGE_PAGE)]
    {
        space.place(start..start + size, small_pages);
        start += size;
    }
    MAX_HEAP.store(max_heap, Relaxed);
    HEAP_END.store(end, Relaxed);
    Ok(end)
}

/// `-Xmx`.
pub(super) fn max_heap() -> usize {
    MAX_HEAP.load(Relaxed)
}

pub(super) fn largest_eden() -> usize {
    (SURVIVORS[0].start() - EDEN.start()).min(max_heap() / 4)
}

/// The survivor space that holds objects between collections.
pub(super) fn occupied_survivor() -> &'static Space {
    &SURVIVORS[OCCUPIED_SURVIVOR.load(Relaxed)]
}

/// The survivor space that the next nursery collection fills.
pub(super) fn vacant_survivor() -> &'static Space {
    &SURVIVORS[OCCUPIED_SURVIVOR.load(Relaxed) ^ 1]
}

pub(super) fn swap_survivors() {
    OCCUPIED_SURVIVOR.fetch_xor(1, Relaxed);
}

/// The spaces whose objects can move, in ascending order.
pub(super) fn movable() -> [&'static Space; 3] {
    [&OLD, &EDEN, occupied_survivor()]
}

/// The bytes that count against `-Xmx`.
pub(super) fn used() -> usize {
    movable().iter().map(|space| space.used()).sum()
}

/// Whether the object at `address` can move in a nursery collection.
#[inline]
pub fn is_young(address: usize) -> bool {
    address >= EDEN.start()
}

/// Whether `address` lies in the range reserved for objects, pinned ones included.
pub fn contains(address: usize) -> bool {
    (memory::PINNED.start..HEAP_END.load(Relaxed)).contains(&address)
}

/// An array with an entry, at first zero, for each card of the heap.
pub(super) struct SideTable<T>(AtomicPtr<T>);

impl<T> SideTable<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }

    pub fn reserve(&self, heap_end: usize) -> Result<(), String> {
        // One more entry lets a loop look at the card that starts at the end.
        let mapping = Mapping::anywhere(((heap_end >> CARD_SHIFT) + 1) * size_of::<T>())
            .map_err(|error| format!("cannot reserve address space for the collector's tables: {error}"))?;
        self.0.store(mapping.range().start as *mut T, Relaxed);
        std::mem::forget(mapping);
        Ok(())
    }

    /// The entry for the card that holds the heap address `address`.
    #[inline(always)]
    pub fn at(&self, address: usize) -> &T {
        // SAFETY: the table is reserved before any object exists, covers the heap, and holds atomic integers.
        unsafe { &*self.0.load(Relaxed).add(address >> CARD_SHIFT) }
    }
}
