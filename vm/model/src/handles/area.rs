//! The memory of a thread's local handles: a stack of slots, in blocks that never move.
//!
//! Generated code knows only the address of the next slot, which it saves, advances and restores. A block is aligned to
//! its size, so that address tells the block.

use std::cell::RefCell;
use std::ops::Range;
use std::ptr::NonNull;

const BLOCK_SIZE: usize = 32 << 10;
/// A native wrapper adds up to 256 arguments without a check.
const SPARE: usize = 4 << 10;

#[repr(C, align(32768))]
struct Block {
    /// Its place in the stack.
    number: usize,
    /// Where its used slots end, if a later block is in use.
    used_end: usize,
}

const _: () = assert!(size_of::<Block>() == BLOCK_SIZE);
const FIRST_SLOT: usize = 16;

pub(super) struct HandleArea(RefCell<Vec<NonNull<Block>>>);

fn new_block(number: usize) -> NonNull<Block> {
    let block = NonNull::from(Box::leak(Box::<Block>::new_uninit())).cast::<Block>();
    // SAFETY: the block is fresh. Writing only this field leaves its other pages untouched.
    unsafe { (&raw mut (*block.as_ptr()).number).write(number) };
    block
}

fn block_of(slot: usize) -> *mut Block {
    (slot & !(BLOCK_SIZE - 1)) as *mut Block
}

impl HandleArea {
    pub fn new() -> Self {
        Self(vec![new_block(0)].into())
    }

    pub fn first_slot(&self) -> usize {
        self.0.borrow()[0].addr().get() + FIRST_SLOT
    }

    /// `top`, or the first slot of the next block if too little room follows it.
    ///
    /// # Safety
    /// Here and below, `top` and `slot` lie in this area.
    #[inline]
    pub unsafe fn with_room(&self, top: usize) -> usize {
        // SAFETY: the caller's promise.
        if top % BLOCK_SIZE < BLOCK_SIZE - SPARE { top } else { unsafe { self.next_block(top) } }
    }

    #[cold]
    unsafe fn next_block(&self, top: usize) -> usize {
        // SAFETY: the caller's promise.
        let number = unsafe {
            (*block_of(top)).used_end = top;
            (*block_of(top)).number + 1
        };
        let blocks = &mut *self.0.borrow_mut();
        if number == blocks.len() {
            blocks.push(new_block(number));
        }
        blocks[number].addr().get() + FIRST_SLOT
    }

    /// A number that is greater for later slots.
    #[inline]
    pub unsafe fn height(slot: usize) -> usize {
        // SAFETY: the caller's promise.
        unsafe { (*block_of(slot)).number * BLOCK_SIZE + slot % BLOCK_SIZE }
    }

    #[inline]
    pub fn contains(&self, address: usize, top: usize) -> bool {
        block_of(address) == block_of(top) || self.0.borrow().iter().any(|block| block.as_ptr() == block_of(address))
    }

    /// The slots below `top`.
    pub unsafe fn slots(&self, top: usize) -> impl Iterator<Item = usize> {
        // SAFETY: the caller's promise.
        let last = unsafe { (*block_of(top)).number };
        let used = move |number: usize| -> Range<usize> {
            let block = self.0.borrow()[number];
            // SAFETY: `next_block` has noted where each block before the last was left.
            block.addr().get() + FIRST_SLOT..if number == last { top } else { unsafe { block.as_ref().used_end } }
        };
        (0..=last).flat_map(move |number| used(number).step_by(8))
    }

    /// Whether the slot is one of those.
    #[inline]
    pub unsafe fn is_below(slot: usize, top: usize) -> bool {
        let (block, last) = (block_of(slot), block_of(top));
        // SAFETY: the caller's promise.
        if block == last { slot < top } else { unsafe { (*block).number < (*last).number && slot < (*block).used_end } }
    }
}

impl Drop for HandleArea {
    fn drop(&mut self) {
        for block in self.0.take() {
            // SAFETY: `new_block` leaked this box.
            drop(unsafe { Box::from_raw(block.cast::<std::mem::MaybeUninit<Block>>().as_ptr()) });
        }
    }
}
