//! Allocation in the metadata range, for the plain data that generated code reads.

use std::ops::{Deref, DerefMut, Range};
use std::ptr::NonNull;

use parking_lot::Mutex;

use super::{FreeList, Frontier, METADATA};
use crate::options::flags;

const ALIGNMENT: usize = 16;
const PACKED_STRETCH: usize = 64 << 10;

struct Allocator {
    top: usize,
    end: usize,
    free: FreeList,
}

static ALLOCATOR: Mutex<Allocator> = Mutex::new(Allocator { top: METADATA.start, end: 0, free: FreeList::new() });
static COMMITTED: Frontier = Frontier::at(METADATA.start);

/// What is left of the stretch for [`MetaSlice::packed`].
static PACKED: Mutex<Range<usize>> = Mutex::new(0..0);

pub(super) fn initialize() -> Result<(), String> {
    let range = super::affordable(METADATA);
    super::reserve(range.clone(), "class metadata")?;
    // Small programs stay small: only what lies past their needs gets huge pages.
    super::prefer_huge_pages(range.start + (4 << 20)..range.end);
    ALLOCATOR.lock().end = range.end;
    Ok(())
}

fn block_size(size: usize) -> usize {
    size.max(1).next_multiple_of(ALIGNMENT)
}

/// Returns the address of `size` zeroed bytes.
pub fn allocate(size: usize) -> usize {
    let size = block_size(size);
    let mut allocator = ALLOCATOR.lock();
    if let Some(block) = allocator.free.take(size).map(|rest| rest.end) {
        // SAFETY: the block has this size and was freed, so nothing else refers to it.
        unsafe { (block as *mut u8).write_bytes(0, size) };
        return block;
    }
    let block = allocator.top;
    if block + size > allocator.end {
        crate::emergencies::fatal("the space for class metadata is full");
    }
    COMMITTED.advance(block + size, super::commit).unwrap_or_else(|_| super::refused("class metadata"));
    allocator.top += size;
    block
}

fn allocate_packed(size: usize) -> usize {
    let size = block_size(size);
    let rest = &mut *PACKED.lock();
    if rest.len() < size {
        let start = allocate(size.max(PACKED_STRETCH));
        *rest = start..start + size.max(PACKED_STRETCH);
    }
    rest.start += size;
    rest.start - size
}

/// Whether so little is left that no further class should be defined: the rest is for those that exist.
pub fn is_nearly_full() -> bool {
    in_use() > limit()
}

/// The bytes in use beyond which no further class is defined.
pub fn limit() -> usize {
    let room = (ALLOCATOR.lock().end - METADATA.start) / 8 * 7;
    if flags().max_metaspace == 0 { room } else { room.min(flags().max_metaspace) }
}

/// # Safety
/// [`allocate`] gave `address` for this `size`, and nothing refers to the block any more.
pub unsafe fn free(address: usize, size: usize) {
    ALLOCATOR.lock().free.add(address..address + block_size(size));
}

/// The bytes that have been allocated and not freed.
pub fn in_use() -> usize {
    let allocator = ALLOCATOR.lock();
    allocator.top - METADATA.start - allocator.free.bytes()
}

/// The bytes from the start of the range to the end of all that was ever allocated.
pub fn used() -> usize {
    ALLOCATOR.lock().top - METADATA.start
}

/// Like `Box<[T]>`, with an address that fits 32 bits.
pub struct MetaSlice<T>(NonNull<[T]>);

// SAFETY: the slice is owned, as by a `Box`.
unsafe impl<T: Send> Send for MetaSlice<T> {}
// SAFETY: only shared references to the elements are handed out.
unsafe impl<T: Sync> Sync for MetaSlice<T> {}

impl<T> MetaSlice<T> {
    pub fn from_fn(length: usize, element: impl FnMut(usize) -> T) -> Self {
        Self::allocated_by(allocate, length, element)
    }

    /// The same, beside the others that were made this way.
    pub fn packed(length: usize, element: impl FnMut(usize) -> T) -> Self {
        Self::allocated_by(allocate_packed, length, element)
    }

    fn allocated_by(allocate: fn(usize) -> usize, length: usize, mut element: impl FnMut(usize) -> T) -> Self {
        const { assert!(align_of::<T>() <= ALIGNMENT) };
        let start = allocate(length * size_of::<T>()) as *mut T;
        for index in 0..length {
            // SAFETY: the block has room for `length` elements.
            unsafe { start.add(index).write(element(index)) };
        }
        Self(NonNull::slice_from_raw_parts(NonNull::new(start).expect("metadata lies above zero"), length))
    }

    pub fn address(&self) -> u32 {
        self.0.as_ptr().addr() as u32
    }
}

impl<T> Deref for MetaSlice<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: `from_fn` initialized every element.
        unsafe { self.0.as_ref() }
    }
}

impl<T> DerefMut for MetaSlice<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`, and the slice is owned.
        unsafe { self.0.as_mut() }
    }
}

impl<T> Drop for MetaSlice<T> {
    fn drop(&mut self) {
        let size = size_of_val::<[T]>(self);
        // SAFETY: the elements and their block are owned, and never used again.
        unsafe {
            self.0.drop_in_place();
            free(self.address() as usize, size);
        }
    }
}

/// Puts a value where generated code can name it, for the life of the process.
pub fn leak<T>(value: T) -> &'static T {
    const { assert!(align_of::<T>() <= ALIGNMENT) };
    let place = allocate(size_of::<T>()) as *mut T;
    // SAFETY: the block has room for the value, and is never freed.
    unsafe {
        place.write(value);
        &*place
    }
}

/// The 32-bit address of a piece of metadata.
pub fn address_of<T>(metadata: &T) -> u32 {
    let address = std::ptr::from_ref(metadata).addr();
    debug_assert!(METADATA.contains(&address));
    address as u32
}
