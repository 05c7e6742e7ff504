//! The addresses of freed code, while an observer knows code by its address alone.
//!
//! It would take new code for the old, so the addresses rest. Most runs end before any has to be used again.

use std::ops::Range;

use derny_base::options::flags;
use parking_lot::Mutex;
use smallvec::{SmallVec, smallvec};

use crate::observers;

const MOST_RESTING_BYTES: usize = 16 << 20;

/// Oldest first, and the sum of their lengths.
static RESTING: Mutex<(Vec<Range<usize>>, usize)> = Mutex::new((Vec::new(), 0));

/// Takes the addresses of freed code, and gives those that may be used again.
pub(crate) fn exchange(freed: Range<usize>) -> SmallVec<[Range<usize>; 1]> {
    if !observers::all().any(|observer| observer.goes_by_address()) {
        return smallvec![freed];
    }
    let (ranges, bytes) = &mut *RESTING.lock();
    *bytes += freed.len();
    ranges.push(freed);
    if *bytes <= MOST_RESTING_BYTES.min(flags().code_cache_size / 4) {
        return SmallVec::new();
    }
    // Many go at once, as the observer has much to do each time.
    let rested = SmallVec::from_iter(ranges.drain(..ranges.len().div_ceil(2)));
    *bytes -= rested.iter().map(Range::len).sum::<usize>();
    observers::all().for_each(|observer| observer.reusing(&rested));
    rested
}
