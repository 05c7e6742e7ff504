//! Whole numbers that generated code adds to.
//!
//! A counter's value is the sum of its words and of the pairs that it is part of. Both keep work out of compiled code:
//! an add to one word need not wait for an add to another, and one add to a pair counts two events.

use std::sync::LazyLock;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use hashbrown::HashMap;
use parking_lot::RwLock;
use smallvec::SmallVec;

use crate::memory::metadata;

const STRIPES: usize = 8;

/// It never moves, and is never freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Counter {
    address: u32,
    words: u8,
}

/// All counters here have one word, and are named by its address.
#[derive(Default)]
struct Pairs {
    of_parts: HashMap<[u32; 2], u32>,
    /// A pair of one counter with itself is listed twice.
    with_part: HashMap<u32, SmallVec<[u32; 4]>>,
}

static PAIRS: LazyLock<RwLock<Pairs>> = LazyLock::new(RwLock::default);

impl Default for Counter {
    fn default() -> Self {
        Self::of(metadata::leak([const { AtomicI64::new(0) }; 1]))
    }
}

impl Counter {
    /// For a counter of a space, which many sites may share and a tool may read often.
    pub(super) fn striped() -> Self {
        Self::of(metadata::leak([const { AtomicI64::new(0) }; STRIPES]))
    }

    fn of(words: &'static [AtomicI64]) -> Self {
        Self { address: metadata::address_of(&words[0]), words: words.len() as u8 }
    }

    fn words(self) -> &'static [AtomicI64] {
        // SAFETY: `of` took both from a slice that is never freed.
        unsafe { std::slice::from_raw_parts(self.address as usize as *const AtomicI64, self.words.into()) }
    }

    /// The address of one of its words. Any `choice` will do.
    pub fn address(self, choice: usize) -> u32 {
        self.address + (8 * (choice % usize::from(self.words))) as u32
    }

    /// Those of a space cannot, as pairs are slow to read and cannot be cleared.
    pub fn can_be_paired(self) -> bool {
        self.words == 1
    }

    /// The counter whose every unit counts for both.
    pub fn paired_with(self, other: Counter) -> Counter {
        assert!(self.can_be_paired() && other.can_be_paired());
        let (Pairs { of_parts, with_part }, parts) = (&mut *PAIRS.write(), [self.address, other.address]);
        let address = *of_parts.entry(parts).or_insert_with(|| {
            let pair = Counter::default().address;
            parts.into_iter().for_each(|part| with_part.entry(part).or_default().push(pair));
            pair
        });
        Counter { address, words: 1 }
    }

    fn own(self) -> i64 {
        self.words().iter().map(|word| word.load(Relaxed)).fold(0, i64::wrapping_add)
    }

    fn with_pairs(self, pairs: &Pairs) -> i64 {
        let containing = pairs.with_part.get(&self.address).into_iter().flatten();
        containing.map(|&address| Counter { address, words: 1 }.with_pairs(pairs)).fold(self.own(), i64::wrapping_add)
    }

    pub fn get(self) -> i64 {
        if self.can_be_paired() { self.with_pairs(&PAIRS.read()) } else { self.own() }
    }

    pub fn add(self, amount: i64) {
        let word = &self.words()[0];
        word.store(word.load(Relaxed).wrapping_add(amount), Relaxed);
    }

    pub(super) fn clear(self) {
        self.words().iter().for_each(|word| word.store(0, Relaxed));
    }
}
