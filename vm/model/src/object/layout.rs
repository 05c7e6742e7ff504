//! Where things lie in an object. The interpreter, both compilers and the collector all work from this description.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use derny_base::memory::CARD_TABLE;
use derny_base::{barrier, options};

/// The class's address, in 32 bits.
pub const CLASS_OFFSET: usize = 0;
/// The 32-bit state word, whose bits follow.
pub const STATE_OFFSET: usize = 4;
pub const LENGTH_OFFSET: usize = 8;

pub const LOCKED: u32 = 1;
/// Some thread is parked on the lock, so unlocking has to wake it.
pub const CONTENDED: u32 = 2;
pub const AGE_SHIFT: u32 = 2;
pub const AGE_MASK: u32 = 0xf << AGE_SHIFT;
/// The [`watch_bits`] start here.
pub const WATCH_SHIFT: u32 = 6;
/// Only where [`unlocks_plainly`]: the lock has been contended, and is no longer left with a plain store.
pub const SHARED: u32 = 1 << 7;
/// The identity hash fills the bits from here up, of the word at [`hash_offset`]; zero means that none has been drawn.
pub const HASH_SHIFT: u32 = 8;

/// An allocation buffer is zeroed this much at a time, so that objects are born in the core's first cache.
pub const ZEROING_STEP: usize = 8 << 10;

pub const CARD_SHIFT: u32 = 9;
/// A clean card is zero, so untouched pages of the table cost nothing.
pub const DIRTY_CARD: u8 = 1;

/// An instance's fields start here, and flow around the tool words.
pub const HEADER_SIZE: usize = 8;
const FIRST_TOOL_WORD: u32 = 12;

static TOOL_WORDS_END: AtomicU32 = AtomicU32::new(FIRST_TOOL_WORD);
static ARRAY_BASE: AtomicU32 = AtomicU32::new(16);
/// Bit `i` is set if the tool word at offset `4 * i` holds a reference.
static TOOL_REFERENCES: AtomicU32 = AtomicU32::new(0);

static HASH_OFFSET: AtomicU32 = AtomicU32::new(STATE_OFFSET as u32);
static WATCH_BITS: AtomicU32 = AtomicU32::new(1 << WATCH_SHIFT);

#[inline]
pub fn hash_offset() -> usize {
    HASH_OFFSET.load(Relaxed) as usize
}

/// The bits of the state word that make sampled probes fire on the object outside sampling periods too.
#[inline]
pub fn watch_bits() -> u32 {
    WATCH_BITS.load(Relaxed)
}

/// Whether generated code leaves a lock without an atomic instruction, by rewriting the state word's first byte. Tools
/// change their watch bits in that byte at any time.
pub fn unlocks_plainly() -> bool {
    barrier::is_asymmetric() && !options::probing().has_tools
}

pub fn move_hash_out_of_state() {
    HASH_OFFSET.store(add_tool_word(false) as u32, Relaxed);
    WATCH_BITS.store(u32::MAX << WATCH_SHIFT, Relaxed);
}

/// Gives every object a further word, and its offset. No class has been loaded yet.
pub fn add_tool_word(is_reference: bool) -> usize {
    let offset = TOOL_WORDS_END.fetch_add(4, Relaxed);
    // Code adds the array base as a signed byte.
    assert!(offset < 112, "the launcher limits the number of tools");
    ARRAY_BASE.store((offset + 4).next_multiple_of(8), Relaxed);
    TOOL_REFERENCES.fetch_or(u32::from(is_reference) << (offset / 4), Relaxed);
    offset as usize
}

/// The bytes of every object that are the tools'.
pub fn tool_words() -> std::ops::Range<usize> {
    FIRST_TOOL_WORD as usize..TOOL_WORDS_END.load(Relaxed) as usize
}

/// The offsets of the tool words that hold references.
pub(crate) fn tool_references() -> impl Iterator<Item = u32> {
    (0..32).filter(|word| TOOL_REFERENCES.load(Relaxed) >> word & 1 != 0).map(|word| 4 * word)
}

/// The offset of an array's first element.
#[inline]
pub fn array_base() -> usize {
    ARRAY_BASE.load(Relaxed) as usize
}

pub fn array_size(element_shift: u32, length: usize) -> usize {
    align(array_base() + (length << element_shift))
}

static ALIGNMENT: AtomicU32 = AtomicU32::new(8);
static REFERENCE_SHIFT: AtomicU32 = AtomicU32::new(0);

/// What each object's address and size are multiples of: 8, or more where 32 bits have to reach a large heap.
#[inline]
pub fn object_alignment() -> usize {
    ALIGNMENT.load(Relaxed) as usize
}

#[inline]
pub fn align(size: usize) -> usize {
    let slack = object_alignment() - 1;
    (size + slack) & !slack
}

pub fn align_down(size: usize) -> usize {
    size & !(object_alignment() - 1)
}

/// How far a reference in the heap is shifted: not at all, or by the bits that the alignment leaves zero.
#[inline]
pub fn reference_shift() -> u32 {
    REFERENCE_SHIFT.load(Relaxed)
}

pub fn set_encoding(alignment: usize, is_shifted: bool) {
    ALIGNMENT.store(alignment as u32, Relaxed);
    REFERENCE_SHIFT.store(if is_shifted { alignment.ilog2() } else { 0 }, Relaxed);
}

#[inline]
pub fn compress(address: usize) -> u32 {
    (address >> reference_shift()) as u32
}

#[inline]
pub fn decompress(reference: u32) -> usize {
    (reference as usize) << reference_shift()
}

/// The card that covers `address`. The write barrier dirties the card of the very slot that it stores to.
#[inline]
pub fn card_of(address: usize) -> *mut u8 {
    (CARD_TABLE + (address >> CARD_SHIFT)) as *mut u8
}
