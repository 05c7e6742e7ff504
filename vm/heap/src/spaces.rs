//! The heap's address ranges. In ascending order: pinned, old, eden and two survivor spaces.
//!
//! The young spaces come last, so one comparison tells a young reference from null and from an old one.

use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use derny_base::memory;
use derny_base::memory::{Frontier, HUGE_PAGE};
use derny_model::object::layout;
use derny_model::object::layout::CARD_SHIFT;

use crate::geometry::Geometry;
use crate::{cards, live_map};

/// Eden is this many times the size of a survivor space.
pub(crate) const SURVIVOR_RATIO: usize = 4;

/// A range that is filled from its start. Each has a cache line of its own, since all threads bump `top`.
#[repr(align(64))]
pub(crate) struct Space {
    start: AtomicUsize,
    top: AtomicUsize,
    /// Where ordinary allocation stops. The reserved range goes on.
    end: AtomicUsize,
    /// Memory above both this and `top` is zero and costs nothing.
    touched: AtomicUsize,
    committed: Frontier,
}

pub(crate) static PINNED: Space = Space::new();
pub(crate) static OLD: Space = Space::new();
pub(crate) static EDEN: Space = Space::new();
static SURVIVORS: [Space; 2] = [const { Space::new() }; 2];
static OCCUPIED_SURVIVOR: AtomicUsize = AtomicUsize::new(0);
static MAX_HEAP: AtomicUsize = AtomicUsize::new(0);
static INITIAL_HEAP: AtomicUsize = AtomicUsize::new(0);
static HEAP_END: AtomicUsize = AtomicUsize::new(0);

impl Space {
    const fn new() -> Self {
        Self {
            start: AtomicUsize::new(0),
            top: AtomicUsize::new(0),
            end: AtomicUsize::new(0),
            touched: AtomicUsize::new(0),
            committed: Frontier::at(0),
        }
    }

    /// The first `small_pages` bytes get no huge pages, so that a space that is hardly used stays cheap.
    fn place(&self, range: Range<usize>, small_pages: usize) {
        for bound in [&self.start, &self.top, &self.end, &self.touched] {
            bound.store(range.start, Relaxed);
        }
        self.committed.start_at(range.start);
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
        self.end.store(self.start() + layout::align_down(capacity), Relaxed);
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
        self.claim_below(size, size, self.start() + layout::align_down(capacity)).map(|claimed| claimed.start)
    }

    fn claim_below(&self, needed: usize, wanted: usize, end: usize) -> Option<Range<usize>> {
        let advance = |top: usize| {
            (top + needed <= end).then(|| end.min(top + wanted)).filter(|&new_top| self.commit(new_top).is_ok())
        };
        let start = self.top.fetch_update(Relaxed, Relaxed, advance).ok()?;
        Some(start..end.min(start + wanted))
    }

    /// Makes the space writable up to `end`, and its part of the side tables too.
    #[inline]
    pub fn commit(&self, end: usize) -> io::Result<()> {
        self.committed.advance(end, |part| {
            cards::commit(&part)?;
            live_map::commit(&part)?;
            memory::commit(part)
        })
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
        let pages = stale.start.next_multiple_of(HUGE_PAGE)..stale.end / HUGE_PAGE * HUGE_PAGE;
        // SAFETY: the caller's promise.
        unsafe {
            let clear = |part: Range<usize>| (part.start as *mut u8).write_bytes(0, part.len());
            // The thread cannot stop meanwhile. Linux clears discarded pages as they are used, when it can.
            if pages.len() > LARGEST_CLEARING && discard(pages.clone()) {
                [stale.start..pages.start, pages.end..stale.end].into_iter().for_each(clear);
            } else {
                clear(stale);
            }
        }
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

/// Clearing so many bytes takes a few milliseconds.
const LARGEST_CLEARING: usize = 64 << 20;

/// Makes whole pages zero and free, and says whether that worked.
///
/// # Safety
/// Nothing needs the content of `pages`.
unsafe fn discard(pages: Range<usize>) -> bool {
    // SAFETY: the caller's promise.
    unsafe { libc::madvise(pages.start as *mut _, pages.len(), libc::MADV_DONTNEED) == 0 }
}

pub(crate) fn reserve(plan: &Geometry) -> Result<(), String> {
    let pinned = memory::affordable(memory::PINNED);
    memory::reserve(pinned.clone(), "class mirrors")?;
    memory::reserve(plan.start..plan.end(), "the heap")?;
    PINNED.place(pinned.clone(), HUGE_PAGE);
    PINNED.set_capacity(pinned.len());
    let (mut start, [first, second]) = (plan.start, &SURVIVORS);
    let survivors = [first, second].map(|space| (space, plan.survivor, HUGE_PAGE));
    for (space, size, small_pages) in [(&OLD, plan.old, HUGE_PAGE), (&EDEN, plan.eden, 0)].into_iter().chain(survivors)
    {
        space.place(start..start + size, small_pages);
        start += size;
    }
    MAX_HEAP.store(plan.max_heap, Relaxed);
    INITIAL_HEAP.store(plan.initial_heap, Relaxed);
    HEAP_END.store(plan.end(), Relaxed);
    Ok(())
}

/// `-Xmx`.
pub(crate) fn max_heap() -> usize {
    MAX_HEAP.load(Relaxed)
}

/// `-Xms`, or zero.
pub fn initial_size() -> usize {
    INITIAL_HEAP.load(Relaxed)
}

pub(crate) fn largest_eden() -> usize {
    (SURVIVORS[0].start() - EDEN.start()).min(max_heap() / 4)
}

/// The survivor space that holds objects between collections.
pub(crate) fn occupied_survivor() -> &'static Space {
    &SURVIVORS[OCCUPIED_SURVIVOR.load(Relaxed)]
}

/// The survivor space that the next nursery collection fills.
pub(crate) fn vacant_survivor() -> &'static Space {
    &SURVIVORS[OCCUPIED_SURVIVOR.load(Relaxed) ^ 1]
}

pub(crate) fn swap_survivors() {
    OCCUPIED_SURVIVOR.fetch_xor(1, Relaxed);
}

/// The spaces whose objects can move, in ascending order.
pub(crate) fn movable() -> [&'static Space; 3] {
    [&OLD, &EDEN, occupied_survivor()]
}

/// The bytes that count against `-Xmx`.
pub(crate) fn used() -> usize {
    movable().iter().map(|space| space.used()).sum()
}

/// Whether the object at `address` can move in a nursery collection.
#[inline]
pub fn is_young(address: usize) -> bool {
    address >= EDEN.start()
}

/// Whether `address` lies in the range reserved for objects, pinned ones included.
pub fn contains(address: usize) -> bool {
    memory::PINNED.contains(&address) || (OLD.start()..end()).contains(&address)
}

/// All objects lie below this.
pub fn end() -> usize {
    HEAP_END.load(Relaxed)
}

/// An array with an entry, at first zero, for each card of the heap.
pub(crate) struct SideTable<T>(AtomicPtr<T>);

impl<T> SideTable<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }

    pub fn reserve(&self, heap_end: usize) -> Result<(), String> {
        // One more entry lets a loop look at the card that starts at the end.
        let size = ((heap_end >> CARD_SHIFT) + 1) * size_of::<T>();
        self.0.store(memory::reserve_anywhere(size, "the collector's tables")? as *mut T, Relaxed);
        Ok(())
    }

    /// Makes the entries for a part of the heap writable.
    pub fn commit(&self, part: &Range<usize>) -> io::Result<()> {
        let [start, end] = [part.start, part.end].map(|address| std::ptr::from_ref(self.at(address)).addr());
        memory::commit(start..end)
    }

    /// The entry for the card that holds the heap address `address`.
    #[inline(always)]
    pub fn at(&self, address: usize) -> &T {
        // SAFETY: the table is reserved before any object exists, covers the heap, and holds atomic integers.
        unsafe { &*self.0.load(Relaxed).add(address >> CARD_SHIFT) }
    }
}
