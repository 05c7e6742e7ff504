//! Handing out memory: thread-local buffers in eden, large objects in the old space, and pinned objects.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::slots::object_at;
use super::spaces::{self, EDEN, OLD};
use super::{KB, cards, collection, pinned, sizing};
use crate::classes::{ClassRef, Shape};
use crate::frames::java_frames;
use crate::object::{Obj, layout};
use crate::options::flags;
use crate::threads::safepoint::World;
use crate::threads::{Handle, Thread};

const SMALLEST_BUFFER: usize = 2 * KB;
const LARGEST_BUFFER: usize = 512 * KB;
/// A buffer is zeroed this much at a time, so that objects are born in the core's cache.
const ZEROING_STEP: usize = 32 * KB;

/// A thread's allocation buffer, and the rest of what the heap keeps for each thread.
#[repr(C)]
#[derive(Default)]
pub(crate) struct Tlab {
    pub(crate) top: usize,
    /// The memory from `top` to here is zero, and generated code may take it.
    pub(crate) end: usize,
    /// The end of the buffer, whose part beyond `end` has yet to be zeroed.
    limit: usize,
    /// Doubles with each buffer and shrinks with each collection, so that threads that allocate little hold little.
    buffer_size: usize,
    /// How many JNI critical regions the thread is in.
    pub(crate) critical_depth: u32,
}

impl Tlab {
    fn rest(&self) -> usize {
        self.limit - self.top
    }

    fn allocate(&mut self, size: usize) -> Option<usize> {
        if self.top + size > self.limit {
            self.buffer_size = (self.buffer_size * 2).min(EDEN.capacity() / 64).clamp(SMALLEST_BUFFER, LARGEST_BUFFER);
            if size > self.buffer_size / 8 {
                return claim_zeroed(size, Placement::Eden);
            }
            let buffer = EDEN.claim_up_to(size, layout::align_down(self.buffer_size))?;
            (self.top, self.end, self.limit) = (buffer.start, buffer.start, buffer.end);
        }
        let start = self.top;
        self.top += size;
        if self.top > self.end {
            let end = self.limit.min(self.top.next_multiple_of(64) + ZEROING_STEP);
            // SAFETY: the range lies in this buffer.
            unsafe { EDEN.zero(self.end..end) };
            self.end = end;
        }
        Some(start)
    }
}

impl Thread {
    pub fn allocated_bytes(&self) -> usize {
        self.claimed_bytes - self.tlab.rest()
    }

    /// Nothing walks eden, so the buffer's rest needs no filler.
    pub(super) fn give_up_buffer(&mut self) {
        self.claimed_bytes = self.allocated_bytes();
        (self.tlab.top, self.tlab.end, self.tlab.limit) = (0, 0, 0);
        self.tlab.buffer_size /= 2;
    }
}

static ALLOCATED_BY_ENDED: AtomicUsize = AtomicUsize::new(0);

/// By all threads, those that have ended included.
pub fn allocated_bytes(world: &mut World) -> usize {
    ALLOCATED_BY_ENDED.load(Relaxed) + world.threads().map(|thread| thread.allocated_bytes()).sum::<usize>()
}

/// Settles the heap's accounts with a thread that is about to detach.
pub(crate) fn retire_tlab(t: &mut Thread) {
    t.give_up_buffer();
    ALLOCATED_BY_ENDED.fetch_add(std::mem::take(&mut t.claimed_bytes), Relaxed);
    while t.tlab.critical_depth > 0 {
        super::exit_critical(t);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Placement {
    Eden,
    Old,
}

impl Placement {
    /// Most large arrays die young too, so only those that would crowd eden stay out of it.
    pub fn of(size: usize) -> Self {
        if size <= EDEN.capacity() / 2 { Self::Eden } else { Self::Old }
    }

    /// Takes memory that may hold anything, if that needs no collection.
    pub fn claim(self, size: usize) -> Option<usize> {
        match self {
            Self::Eden => EDEN.claim(size),
            Self::Old => OLD.claim(size),
        }
    }
}

fn claim_zeroed(size: usize, placement: Placement) -> Option<usize> {
    // SAFETY: the memory has just been claimed.
    placement.claim(size).inspect(|&start| unsafe { zero(start, size) })
}

/// # Safety
/// The caller claimed `size` bytes at `start`, in eden or in the old space.
unsafe fn zero(start: usize, size: usize) {
    let space = if spaces::is_young(start) { &EDEN } else { &OLD };
    // SAFETY: the caller's promise.
    unsafe { space.zero(start..start + size) };
}

/// Takes old memory beyond the point at which a collection is due, and up to `reserve` beyond the heap's maximum.
fn overdraw(size: usize, reserve: usize) -> Option<usize> {
    let heap_limit = spaces::max_heap() + reserve;
    OLD.claim_within(size, heap_limit.saturating_sub(EDEN.capacity() + spaces::occupied_survivor().used()))
}

/// How far the thread may exceed the heap's maximum now, if at all.
fn reserve_for(t: &Thread) -> Option<usize> {
    match t.throw_depth {
        0 => java_frames(t).any(|frame| frame.method.initializes_library()).then_some(sizing::INITIALIZERS_RESERVE),
        _ => Some(sizing::INITIALIZERS_RESERVE + sizing::EMERGENCY_RESERVE),
    }
}

/// Zeroed memory, from whichever place needs no collection.
fn find_memory_at_once(t: &mut Thread, size: usize) -> Option<usize> {
    let placement = Placement::of(size);
    if placement == Placement::Eden && !flags().scavenge_a_lot {
        let allocated = t.allocated_bytes();
        let start = t.tlab.allocate(size);
        t.claimed_bytes = allocated + t.tlab.rest();
        start
    } else {
        claim_zeroed(size, placement)
    }
}

/// Zeroed memory, at the price of collections if need be.
fn find_memory(t: &mut Thread, size: usize) -> Option<usize> {
    let start = loop {
        let epoch = collection::epoch();
        if let Some(start) = find_memory_at_once(t, size) {
            return Some(start);
        }
        if t.tlab.critical_depth > 0 {
            break overdraw(size, reserve_for(t).unwrap_or(0))?;
        }
        // The collections that led to an `OutOfMemoryError` would not do better for the error itself.
        if collection::is_exhausted()
            && let Some(start) = reserve_for(t).and_then(|reserve| overdraw(size, reserve))
        {
            break start;
        }
        match collection::collect_and_claim(t, size, epoch) {
            collection::Outcome::Claimed(start) => break start,
            collection::Outcome::CollectedByAnother => {}
            collection::Outcome::OutOfMemory => break overdraw(size, reserve_for(t)?)?,
        }
    };
    // SAFETY: the memory was claimed above, and the thread has not stopped since.
    unsafe { zero(start, size) };
    Some(start)
}

/// # Safety
/// The caller owns enough zeroed memory at `start` for the object.
unsafe fn write_header<'t>(start: usize, class: ClassRef, length: Option<u32>) -> Obj<'t> {
    // SAFETY: the caller's promise.
    unsafe {
        *((start + layout::CLASS_OFFSET) as *mut u32) = class.address();
        if let Some(length) = length {
            *((start + layout::LENGTH_OFFSET) as *mut u32) = length;
        }
        object_at(start)
    }
}

/// Makes an object outside the nursery known to the card scanner. Stores into a fresh object may skip the barrier.
fn announce_old(object: Obj, size: usize) {
    cards::record_object(object.address(), size);
    if object.class().shape != Shape::PrimitiveArray {
        object.dirty_cards(0, size);
    }
}

/// A zeroed object with its header, or `None` if there is no room even without the soft references.
pub(crate) fn allocate(t: &mut Thread, class: ClassRef, size: usize, length: Option<u32>) -> Option<Handle> {
    static STRESSED_ALLOCATIONS: AtomicUsize = AtomicUsize::new(1);
    if flags().scavenge_a_lot && STRESSED_ALLOCATIONS.fetch_add(1, Relaxed).is_multiple_of(flags().stress_interval) {
        collection::collect_for_stress(t);
    }
    let start = find_memory(t, size)?;
    t.claimed_bytes += size;
    // SAFETY: `find_memory` gave this thread `size` zeroed bytes.
    let object = unsafe { write_header(start, class, length) };
    if !spaces::is_young(start) {
        announce_old(object, size);
    }
    Some(t.handle(object))
}

/// An object that never moves. `initialize` must set whatever its size depends on. Never collects.
pub(crate) fn allocate_pinned(
    t: &mut Thread,
    class: ClassRef,
    size: usize,
    length: Option<u32>,
    initialize: impl FnOnce(Obj),
) -> Option<Handle> {
    let start = pinned::claim(size)?;
    // SAFETY: the memory has just been claimed, and is zero.
    let object = unsafe { write_header(start, class, length) };
    initialize(object);
    cards::record_object(start, size);
    (start..start + size).step_by(cards::CARD_SIZE).chain([start + size - 1]).for_each(cards::dirty);
    Some(t.handle(object))
}
