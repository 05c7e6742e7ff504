//! Handing out memory: thread-local buffers in eden, large objects in the old space, and pinned objects.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use derny_base::options::flags;
use derny_model::classes::{ClassRef, Shape, known};
use derny_model::handles::Mutator;
use derny_model::object::{Obj, layout};

use crate::slots::object_at;
use crate::spaces::{EDEN, OLD};
use crate::{KB, cards, pinned, sizing, spaces};

const SMALLEST_BUFFER: usize = 2 * KB;
const LARGEST_BUFFER: usize = 512 * KB;

/// A thread's allocation buffer.
#[repr(C)]
#[derive(Default)]
pub struct Tlab {
    top: usize,
    /// The memory from `top` to here is zero, and generated code may take it.
    end: usize,
    /// The end of the buffer, whose part beyond `end` has yet to be zeroed.
    limit: usize,
    /// Doubles with each buffer and shrinks with each collection, so that threads that allocate little hold little.
    buffer_size: usize,
    /// What the thread has allocated, and the rest of the buffer.
    claimed_bytes: usize,
}

static ALLOCATED_BY_ENDED: AtomicUsize = AtomicUsize::new(0);

/// What was allocated through the buffers that have been [retired](Tlab::retire).
pub fn allocated_by_ended_threads() -> usize {
    ALLOCATED_BY_ENDED.load(Relaxed)
}

impl Tlab {
    /// Where generated code finds the bounds of what it may take, and of what it may zero.
    pub const TOP: usize = std::mem::offset_of!(Tlab, top);
    pub const END: usize = std::mem::offset_of!(Tlab, end);
    pub const LIMIT: usize = std::mem::offset_of!(Tlab, limit);

    /// Room in whichever place needs no collection.
    #[inline(always)]
    pub fn find_room(&mut self, blueprint: Blueprint, _running: &Mutator) -> Option<Room> {
        if blueprint.size <= self.end - self.top {
            // The room is booked once it is an object.
            (self.top, self.claimed_bytes) = (self.top + blueprint.size, self.claimed_bytes - blueprint.size);
            return Some(Room { start: self.top - blueprint.size, blueprint, is_zeroed: true });
        }
        let (size, placement) = (blueprint.size, Placement::of(blueprint.size));
        if placement == Placement::Old || flags().scavenge_a_lot {
            return placement.claim(size).map(|start| Room::stale(start, blueprint));
        }
        let (allocated, start) = (self.allocated_bytes(), self.allocate(size));
        self.claimed_bytes = allocated + self.rest();
        Some(Room { start: start?, blueprint, is_zeroed: true })
    }

    pub fn allocated_bytes(&self) -> usize {
        self.claimed_bytes - self.rest()
    }

    /// Nothing walks eden, so the buffer's rest needs no filler.
    pub fn give_up(&mut self) {
        self.claimed_bytes = self.allocated_bytes();
        (self.top, self.end, self.limit) = (0, 0, 0);
        self.buffer_size /= 2;
    }

    /// Settles the heap's accounts with a thread that is about to end.
    pub fn retire(&mut self) {
        self.give_up();
        ALLOCATED_BY_ENDED.fetch_add(std::mem::take(&mut self.claimed_bytes), Relaxed);
    }

    fn rest(&self) -> usize {
        self.limit - self.top
    }

    fn allocate(&mut self, size: usize) -> Option<usize> {
        if self.top + size > self.limit {
            self.buffer_size = (self.buffer_size * 2).min(EDEN.capacity() / 64).clamp(SMALLEST_BUFFER, LARGEST_BUFFER);
            if size > self.buffer_size / 8 {
                // SAFETY: the memory has just been claimed.
                return EDEN.claim(size).inspect(|&start| unsafe { zero(start, size) });
            }
            let buffer = EDEN.claim_up_to(size, layout::align_down(self.buffer_size))?;
            (self.top, self.end, self.limit) = (buffer.start, buffer.start, buffer.end);
        }
        let start = self.top;
        self.top += size;
        if self.top > self.end {
            let end = self.limit.min(self.top.next_multiple_of(64) + layout::ZEROING_STEP);
            // SAFETY: the range lies in this buffer.
            unsafe { EDEN.zero(self.end..end) };
            self.end = end;
        }
        Some(start)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Placement {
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

/// # Safety
/// The caller claimed `size` bytes at `start`, in eden or in the old space.
unsafe fn zero(start: usize, size: usize) {
    let space = if spaces::is_young(start) { &EDEN } else { &OLD };
    // SAFETY: the caller's promise.
    unsafe { space.zero(start..start + size) };
}

/// All that has to be known to make an object.
#[derive(Clone, Copy)]
pub struct Blueprint {
    class: ClassRef,
    size: usize,
    length: Option<u32>,
    mirrored: Option<ClassRef>,
}

impl Blueprint {
    #[inline]
    pub fn instance(class: ClassRef) -> Self {
        assert!(matches!(class.shape, Shape::Instance | Shape::Reference(_)) && class.instance_size > 0);
        Self { class, size: class.instance_size as usize, length: None, mirrored: None }
    }

    #[inline]
    pub fn array(class: ClassRef, length: u32) -> Self {
        assert!(class.is_array());
        Self {
            class,
            size: layout::array_size(class.element_shift, length as usize),
            length: Some(length),
            mirrored: None,
        }
    }

    /// `None` while `java.lang.Class` has not been loaded. Only [`allocate_pinned`] takes it.
    pub fn mirror_of(class: ClassRef) -> Option<Self> {
        Some(Self { class: known::CLASS.loaded()?, size: class.mirror_size(), length: None, mirrored: Some(class) })
    }

    pub fn size(self) -> usize {
        self.size
    }

    /// # Safety
    /// The caller owns enough zeroed memory at `start` for the object.
    #[inline(always)]
    unsafe fn write_header<'t>(self, start: usize, _running: &'t Mutator) -> Obj<'t> {
        // SAFETY: the caller's promise; each of these words lies in such an object.
        unsafe {
            let write = |offset: usize, word: u32| *((start + offset) as *mut u32) = word;
            write(layout::CLASS_OFFSET, self.class.address());
            self.length.into_iter().for_each(|length| write(layout::LENGTH_OFFSET, length));
            if let Some(mirrored) = self.mirrored {
                write(known::CLASS_VM_SIZE.offset(), self.size as u32);
                write(known::CLASS_VM_CLASS.offset(), mirrored.address());
            }
            object_at(start)
        }
    }
}

/// Memory that has been taken for one object.
#[must_use]
pub struct Room {
    start: usize,
    blueprint: Blueprint,
    is_zeroed: bool,
}

impl Room {
    /// `start` has just been claimed in eden or in the old space, and may hold anything.
    pub(crate) fn stale(start: usize, blueprint: Blueprint) -> Self {
        Self { start, blueprint, is_zeroed: false }
    }

    /// Makes the object, zeroed, and books it to the thread that has `tlab`.
    ///
    /// # Safety
    /// There has been no collection since the room was taken.
    #[inline(always)]
    pub unsafe fn into_object<'t>(self, tlab: &mut Tlab, running: &'t Mutator) -> Obj<'t> {
        let Self { start, blueprint: blueprint @ Blueprint { size, .. }, is_zeroed } = self;
        assert!(blueprint.mirrored.is_none());
        // SAFETY: the memory is still this value's own.
        let object = unsafe {
            if !is_zeroed {
                zero(start, size);
            }
            blueprint.write_header(start, running)
        };
        tlab.claimed_bytes += size;
        if !spaces::is_young(start) {
            cards::record_object(start, size);
            // Stores into a fresh object may skip the barrier.
            if blueprint.class.shape != Shape::PrimitiveArray {
                // SAFETY: that is the whole object.
                unsafe { object.dirty_cards(0, size) };
            }
        }
        object
    }
}

/// How far an allocation may exceed the heap's maximum.
#[derive(Clone, Copy)]
pub enum Reserve {
    None,
    /// A class of the library is being initialized.
    ForInitializers,
    /// The VM is building an exception.
    ForErrors,
}

/// Takes old memory beyond the point at which a collection is due.
pub fn overdraw(blueprint: Blueprint, reserve: Reserve, _running: &Mutator) -> Option<Room> {
    let reserve = match reserve {
        Reserve::None => 0,
        Reserve::ForInitializers => sizing::INITIALIZERS_RESERVE,
        Reserve::ForErrors => sizing::INITIALIZERS_RESERVE + sizing::EMERGENCY_RESERVE,
    };
    let capacity = (spaces::max_heap() + reserve).saturating_sub(EDEN.capacity() + spaces::occupied_survivor().used());
    OLD.claim_within(blueprint.size, capacity).map(|start| Room::stale(start, blueprint))
}

/// An object that never moves. This never collects.
pub fn allocate_pinned<'t>(running: &'t Mutator, blueprint: Blueprint) -> Option<Obj<'t>> {
    let (start, size) = (pinned::claim(blueprint.size)?, blueprint.size);
    // SAFETY: the memory has just been claimed, and is zero.
    let object = unsafe { blueprint.write_header(start, running) };
    cards::record_object(start, size);
    (start..start + size).step_by(cards::CARD_SIZE).chain([start + size - 1]).for_each(cards::dirty);
    Some(object)
}
