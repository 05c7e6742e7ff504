//! The nursery collection: copies the live young objects, depth first, to the vacant survivor space or to the old one.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use derny_base::memory;
use derny_model::classes::{Class, ClassRef, Shape};
use derny_model::object::layout::{AGE_MASK, AGE_SHIFT};
use derny_model::object::{Obj, layout};

use crate::cards::CARD_SIZE;
use crate::references::{Collector, Discovery, SoftPolicy};
use crate::roots::{Roots, Scope};
use crate::slots::{Slot, object_at};
use crate::spaces::{EDEN, OLD, PINNED, Space};
use crate::tracing::{Task, Tracer, Work};
use crate::{KB, cards, references, slots, spaces, tracing};

/// The header of a copied object is the address of its copy plus this bit, which no class's address has.
const FORWARDED: u64 = 1;
/// Where the age lies when the header is read as one word.
const HEADER_AGE_SHIFT: u32 = 8 * layout::STATE_OFFSET as u32 + AGE_SHIFT;
pub(crate) const AGES: usize = (AGE_MASK >> AGE_SHIFT) as usize + 1;

const BUFFER_SIZE: usize = 32 * KB;
/// A larger object that does not fit a buffer goes beside it, which bounds the part of a buffer that is wasted.
const LARGEST_WASTE: usize = BUFFER_SIZE / 32;
/// An atomic instruction waits for the stores before it, so their memory is fetched this far ahead.
const PREFETCH_DISTANCE: usize = 512;
/// Up to here, a loop over words beats a call of `memcpy`.
const LARGEST_INLINE_COPY: usize = 96;

/// The bytes that survived a nursery collection, by the age that they had before it.
pub(crate) type Survival = [usize; AGES];

/// A piece of a space that one thread copies into.
#[derive(Default)]
struct Buffer {
    top: usize,
    end: usize,
}

impl Buffer {
    #[inline(always)]
    fn bump(&mut self, size: usize) -> Option<usize> {
        let start = self.top;
        if start + size > self.end {
            return None;
        }
        self.top = start + size;
        Some(start)
    }

    fn take_rest(&mut self) -> Range<usize> {
        let Self { top, end } = std::mem::take(self);
        top..end
    }
}

/// Takes `size` bytes of the old space, whatever its current capacity.
fn claim_old(size: usize) -> usize {
    // It is reserved with room for the nursery, so only committing can fail.
    OLD.claim_within(size, EDEN.start() - OLD.start()).unwrap_or_else(|| memory::refused("the heap"))
}

/// Disposes of memory that was claimed in the old space and never written to.
fn abandon_old(unused: Range<usize>) {
    if !OLD.give_back(unused.clone()) {
        // SAFETY: the callers own the range.
        unsafe { cards::fill(unused) };
    }
}

/// # Safety
/// An object, forwarded or not, starts at `address`.
#[inline(always)]
unsafe fn header_at<'pause>(address: usize) -> &'pause AtomicU64 {
    // SAFETY: the caller's promise; objects are aligned.
    unsafe { AtomicU64::from_ptr(address as *mut u64) }
}

/// Its single tasks are slots that refer to young objects which may not have been copied yet.
struct Scavenger {
    tasks: Vec<Task>,
    shift: u32,
    young_start: usize,
    /// `young_start`, compressed.
    lowest_young_reference: u32,
    /// Objects of this age are promoted. It drops to zero when the survivor space is full.
    tenuring_age: usize,
    survivor_space: &'static Space,
    survivor_buffer: Buffer,
    old_buffer: Buffer,
    survival: Survival,
    discovery: Discovery,
}

impl Scavenger {
    fn new(tenuring_age: usize, discovery: Discovery) -> Self {
        Self {
            tasks: Vec::new(),
            shift: layout::reference_shift(),
            young_start: EDEN.start(),
            lowest_young_reference: layout::compress(EDEN.start()),
            tenuring_age,
            survivor_space: spaces::vacant_survivor(),
            survivor_buffer: Buffer::default(),
            old_buffer: Buffer::default(),
            survival: [0; AGES],
            discovery,
        }
    }

    #[inline(always)]
    fn push_if_young(&mut self, slot: Slot) {
        let reference = slot.load();
        if reference >= self.lowest_young_reference {
            slots::prefetch((reference as usize) << self.shift);
            self.tasks.push(Task::single(slot.address()));
        }
    }

    #[inline(always)]
    fn update<const SHARED: bool>(&mut self, slot: Slot) {
        let copy = self.evacuate::<SHARED>((slot.load() as usize) << self.shift);
        slot.store((copy >> self.shift) as u32);
        if slot.address() < self.young_start && copy >= self.young_start {
            cards::dirty(slot.address());
        }
    }

    /// The new address of the young object at `original`, which is copied if it has not been.
    #[inline(always)]
    fn evacuate<const SHARED: bool>(&mut self, original: usize) -> usize {
        // SAFETY: the address came from a root or a slot.
        let header_word = unsafe { header_at(original) };
        let header = header_word.load(Relaxed);
        if header & FORWARDED != 0 {
            return (header ^ FORWARDED) as usize;
        }
        // SAFETY: the header was not forwarded when it was read, so it starts with the class.
        let class = unsafe { Class::at(header as u32) };
        let size = if matches!(class.shape, Shape::ReferenceArray | Shape::PrimitiveArray) {
            // SAFETY: the object is an array, and forwarding leaves its length alone.
            let length = unsafe { *((original + layout::LENGTH_OFFSET) as *const u32) };
            layout::array_size(class.element_shift, length as usize)
        } else {
            class.instance_size as usize
        };
        let age = (header >> HEADER_AGE_SHIFT) as usize % AGES;
        let buffer = if age < self.tenuring_age { &mut self.survivor_buffer } else { &mut self.old_buffer };
        let copy = match buffer.bump(size) {
            Some(copy) => copy,
            None => self.allocate_slowly(size, age),
        };

        slots::prefetch(copy + PREFETCH_DISTANCE);

        // Other threads need only the address, so the race is decided before anything is copied.
        if !SHARED {
            header_word.store(copy as u64 | FORWARDED, Relaxed);
        } else if let Err(winner) = header_word.compare_exchange(header, copy as u64 | FORWARDED, Relaxed, Relaxed) {
            self.undo_allocation(copy..copy + size);
            return (winner ^ FORWARDED) as usize;
        }
        self.survival[age] += size;
        let header = if copy < self.young_start {
            cards::record_object(copy, size);
            header
        } else {
            header + (1 << HEADER_AGE_SHIFT)
        };
        // SAFETY: this thread won the object, and owns `size` bytes at `copy`.
        let object = unsafe { copy_object(original, copy, header, size) };
        self.scan(object, class);
        copy
    }

    #[inline(always)]
    fn scan(&mut self, object: Obj, class: ClassRef) {
        match class.shape {
            Shape::ReferenceArray => {
                let first = Task::split_elements(slots::elements(object), &mut self.tasks);
                // SAFETY: these are elements of the array.
                unsafe { slots::for_each_in(first, |slot| self.push_if_young(slot)) };
            }
            Shape::Reference(kind) => {
                let referent = slots::referent(object);
                if referent.load() >= self.lowest_young_reference && !self.discovery.discover(object, kind) {
                    self.push_if_young(referent);
                }
            }
            // Mirrors are pinned, and never get here.
            Shape::Instance | Shape::Mirror | Shape::PrimitiveArray => {}
        }
        slots::for_each_field(object, |slot| self.push_if_young(slot));
    }

    #[cold]
    fn allocate_slowly(&mut self, size: usize, age: usize) -> usize {
        if age < self.tenuring_age
            && let Some(copy) = self.allocate_survivor(size)
        {
            return copy;
        }
        if let Some(copy) = self.old_buffer.bump(size) {
            return copy;
        }
        if size > LARGEST_WASTE {
            return claim_old(size);
        }
        abandon_old(self.old_buffer.take_rest());
        let start = claim_old(BUFFER_SIZE);
        self.old_buffer = Buffer { top: start + size, end: start + BUFFER_SIZE };
        start
    }

    fn allocate_survivor(&mut self, size: usize) -> Option<usize> {
        if size > LARGEST_WASTE {
            return self.survivor_space.claim(size);
        }
        let Some(claimed) = self.survivor_space.claim_up_to(size, BUFFER_SIZE) else {
            self.tenuring_age = 0;
            return None;
        };
        self.survivor_buffer = Buffer { top: claimed.start + size, end: claimed.end };
        Some(claimed.start)
    }

    #[cold]
    fn undo_allocation(&mut self, unused: Range<usize>) {
        let is_old = unused.start < self.young_start;
        let buffer = if is_old { &mut self.old_buffer } else { &mut self.survivor_buffer };
        if buffer.top == unused.end {
            buffer.top = unused.start;
        } else if is_old {
            abandon_old(unused);
        }
    }

    fn retire_buffers(&mut self) {
        abandon_old(self.old_buffer.take_rest());
        self.survivor_space.give_back(self.survivor_buffer.take_rest());
    }

    #[inline(never)]
    fn scan_cards(&mut self, stripe: Range<usize>) {
        // SAFETY: only `collect_nursery` makes such tasks, from dirty stripes.
        unsafe { cards::take_dirty_slots(stripe, |slot| self.push_if_young(slot)) };
    }
}

/// # Safety
/// `original` and `copy` each have `size` bytes, and `header` fits the object.
#[inline(always)]
unsafe fn copy_object<'pause>(original: usize, copy: usize, header: u64, size: usize) -> Obj<'pause> {
    // SAFETY: the caller's promise.
    unsafe {
        *(copy as *mut u64) = header;
        if size <= LARGEST_INLINE_COPY {
            let mut offset = 8;
            while offset < size {
                // Volatile, or the compiler turns the loop back into a call.
                ((copy + offset) as *mut u64).write_volatile(*((original + offset) as *const u64));
                offset += 8;
            }
        } else {
            std::ptr::copy_nonoverlapping((original + 8) as *const u8, (copy + 8) as *mut u8, size - 8);
        }
        object_at(copy)
    }
}

impl Tracer for Scavenger {
    #[inline(always)]
    fn tasks(&mut self) -> &mut Vec<Task> {
        &mut self.tasks
    }

    #[inline(always)]
    fn object_of(&self, slot: usize) -> usize {
        // SAFETY: `push_if_young` made the task from a slot.
        (unsafe { Slot::at(slot) }.load() as usize) << self.shift
    }

    #[inline(always)]
    fn perform<const SHARED: bool>(&mut self, work: Work) {
        match work {
            // SAFETY: `push_if_young` made the task from a slot.
            Work::Single(slot) => self.update::<SHARED>(unsafe { Slot::at(slot) }),
            // SAFETY: `scan` made the task from an array's elements.
            Work::Elements(elements) => unsafe { slots::for_each_in(elements, |slot| self.push_if_young(slot)) },
            Work::Cards(stripe) => self.scan_cards(stripe),
        }
    }

    fn sibling(&self) -> Self {
        Self::new(self.tenuring_age, self.discovery.sibling())
    }

    fn absorb(&mut self, mut sibling: Self) {
        sibling.retire_buffers();
        self.survival.iter_mut().zip(sibling.survival).for_each(|(ours, theirs)| *ours += theirs);
        self.discovery.absorb(sibling.discovery);
    }
}

impl Collector for Scavenger {
    fn discovery(&mut self) -> &mut Discovery {
        &mut self.discovery
    }

    fn survivor(&self, address: usize) -> Option<usize> {
        if address < self.young_start || self.survivor_space.occupied().contains(&address) {
            return Some(address);
        }
        // SAFETY: the address came from a reference.
        let header = unsafe { header_at(address) }.load(Relaxed);
        (header & FORWARDED != 0).then_some((header ^ FORWARDED) as usize)
    }

    fn keep_alive(&mut self, address: usize) -> usize {
        self.survivor(address).unwrap_or_else(|| self.evacuate::<false>(address))
    }
}

/// Empties eden and the occupied survivor space. Objects of `tenuring_age`, which is below [`AGES`], are promoted.
pub(crate) fn collect_nursery(roots: &mut dyn Roots, tenuring_age: usize, soft_policy: Option<SoftPolicy>) -> Survival {
    // Promotion starts on a fresh card, so that no thread cleans a card that another has just dirtied.
    let padding = OLD.top().next_multiple_of(CARD_SIZE) - OLD.top();
    let padding_start = claim_old(padding);
    // SAFETY: the range was claimed just now.
    unsafe { cards::fill(padding_start..padding_start + padding) };

    let mut scavenger = Scavenger::new(tenuring_age, Discovery::new(soft_policy));
    for space in [&OLD, &PINNED] {
        cards::for_each_dirty_stripe(space.occupied(), |stripe| scavenger.tasks.push(Task::cards(stripe)));
    }
    let mut visit = |root: &mut usize| *root = scavenger.keep_alive(*root);
    crate::collection::visit_roots(roots, Scope::Young, &mut visit);
    tracing::drain(&mut scavenger);
    references::process(&mut scavenger);
    roots.sweep_weak(Scope::Young, &mut |address| scavenger.survivor(address));
    scavenger.retire_buffers();

    crate::verify::poison_nursery();
    EDEN.clear();
    spaces::occupied_survivor().clear();
    spaces::swap_survivors();
    scavenger.survival
}
