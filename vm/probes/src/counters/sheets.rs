//! Each thread's own words to count in, so that an add needs no lock and loses nothing.
//!
//! A *sheet* is a mapping with a [`Thread`] at its start, so code adds to a word at a fixed distance from `r15`. It costs
//! memory only for the pages that its thread counts in. When the thread ends, the sheet keeps its counts and goes to the
//! next thread that starts. A word's value is its sum over all sheets.

use std::io;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU32};

use derny_base::memory::Mapping;
use derny_threads::Thread;
use parking_lot::{Mutex, RwLock};

const WORDS: u32 = 1 << 21;
const FIRST_WORD: usize = size_of::<Thread>().next_multiple_of(64);

/// The start of each sheet. None is ever unmapped.
pub(crate) static ALL: RwLock<Vec<usize>> = RwLock::new(Vec::new());
static VACANT: Mutex<Vec<usize>> = Mutex::new(Vec::new());
static RESERVED: AtomicU32 = AtomicU32::new(0);

/// It is settled before the first thread is attached.
fn are_used() -> bool {
    crate::setup::setup().is_some_and(|setup| setup.counts)
}

fn new_sheet() -> io::Result<usize> {
    let sheet = ManuallyDrop::new(Mapping::anywhere(FIRST_WORD + 8 * WORDS as usize)?).range();
    // SAFETY: this advice changes no content. With huge pages, each thread's first count would take two megabytes.
    unsafe { libc::madvise(sheet.start as *mut _, sheet.len(), libc::MADV_NOHUGEPAGE) };
    ALL.write().push(sheet.start);
    Ok(sheet.start)
}

/// Moves a new thread to where it stays: a sheet, if a tool may count.
pub(crate) fn settle(thread: Thread<'static>) -> io::Result<NonNull<Thread<'static>>> {
    if !are_used() {
        return Ok(Box::leak(Box::new(thread)).into());
    }
    let vacant = VACANT.lock().pop();
    let place = NonNull::new(vacant.map_or_else(new_sheet, Ok)? as *mut Thread).expect("nothing is mapped at zero");
    // SAFETY: the sheet starts with room for a thread, and has none.
    unsafe { place.write(thread) };
    Ok(place)
}

/// # Safety
/// `thread` comes from [`settle`], and is not used again.
pub(crate) unsafe fn dispose(thread: NonNull<Thread<'static>>) {
    if are_used() {
        // SAFETY: the caller's promise.
        unsafe { thread.drop_in_place() };
        VACANT.lock().push(thread.as_ptr().expose_provenance());
    } else {
        // SAFETY: the same.
        drop(unsafe { Box::from_raw(thread.as_ptr()) });
    }
}

/// Neighbouring words, which every sheet has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Words {
    first: u32,
    count: u32,
}

impl Words {
    /// `None` if threads have no sheets, or those have no room.
    pub fn reserve(count: u32) -> Option<Self> {
        let take = |first: u32| first.checked_add(count).filter(|&end| end <= WORDS && are_used());
        RESERVED.fetch_update(Relaxed, Relaxed, take).ok().map(|first| Self { first, count })
    }

    /// All that have been reserved so far.
    pub fn all() -> Self {
        Self { first: 0, count: RESERVED.load(Relaxed) }
    }

    /// Their places among [`Self::all`].
    pub fn indices(self) -> Range<usize> {
        self.first as usize..(self.first + self.count) as usize
    }

    pub fn one(self, index: usize) -> Option<Self> {
        (index < self.count as usize).then(|| Self { first: self.first + index as u32, count: 1 })
    }

    /// The first one's, from `r15`.
    pub fn offset(self) -> i32 {
        (FIRST_WORD + 8 * self.first as usize) as i32
    }

    /// # Safety
    /// `sheet` is the start of one.
    unsafe fn in_sheet(self, sheet: usize) -> &'static [AtomicI64] {
        // SAFETY: the caller's promise. Reserved words lie within a sheet.
        unsafe { std::slice::from_raw_parts((sheet + self.offset() as usize) as *const AtomicI64, self.count as usize) }
    }

    /// Adds to the first, in the sheet of the calling thread.
    pub fn add(self, t: &Thread, amount: i64) {
        // SAFETY: words can be reserved only if each thread lies at the start of a sheet.
        let word = &unsafe { self.in_sheet(std::ptr::from_ref(t).addr()) }[0];
        word.store(word.load(Relaxed).wrapping_add(amount), Relaxed);
    }

    /// Shows `visit` these words in each sheet.
    pub fn visit(self, mut visit: impl FnMut(&[AtomicI64])) {
        // SAFETY: the list holds the starts of sheets.
        ALL.read().iter().for_each(|&sheet| visit(unsafe { self.in_sheet(sheet) }));
    }

    /// The sum of their values.
    pub fn total(self) -> i64 {
        let mut total = 0;
        self.visit(|words| total = words.iter().map(|word| word.load(Relaxed)).fold(total, i64::wrapping_add));
        total
    }

    /// The value of each.
    pub fn values(self) -> Vec<i64> {
        let mut sums = vec![0_i64; self.count as usize];
        self.visit(|words| {
            sums.iter_mut().zip(words).for_each(|(sum, word)| *sum = sum.wrapping_add(word.load(Relaxed)))
        });
        sums
    }
}
