//! Whole numbers that generated code adds to.
//!
//! A counter's value is the sum of its words and of the pairs that it is part of. Both keep work out of compiled code:
//! an add to one word need not wait for an add to another, and one add to a pair counts two events.

use std::sync::LazyLock;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use derny_base::memory::metadata;
use derny_threads::Thread;
use hashbrown::HashMap;
use parking_lot::RwLock;
use smallvec::SmallVec;

use super::sheets::Words;

const STRIPES: u32 = 8;

/// It never moves, and is never freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Counter(Storage);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Storage {
    InThreads(Words),
    /// The address of one word for all threads, where their sheets have no room.
    Shared(u32),
}

/// The 64-bit word that an instruction adds to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CountedWord {
    /// At this offset from `r15`.
    InThread(i32),
    /// At this address. The add has to be locked.
    Shared(u32),
}

#[derive(Default)]
struct Pairs {
    of_parts: HashMap<[Counter; 2], Counter>,
    /// A pair of one counter with itself is listed twice.
    with_part: HashMap<Counter, SmallVec<[Counter; 2]>>,
    /// The counters that many sites share, and their pairs: all but the last part of each, and that. The parts are kept
    /// in order, so that all the orders in which code meets them give one pair.
    sorted: HashMap<Counter, (Option<Counter>, Counter)>,
}

impl Pairs {
    fn pair(&mut self, total: Counter, next: Counter) -> Counter {
        if let Some(&known) = self.of_parts.get(&[total, next]) {
            return known;
        }
        let pair = match self.sorted.get(&total).copied().filter(|_| self.sorted.contains_key(&next)) {
            Some((front, last)) if last > next => {
                let front = front.map_or(next, |front| self.pair(front, next));
                self.pair(front, last)
            }
            parts => {
                let pair = Counter::default();
                [total, next].into_iter().for_each(|part| self.with_part.entry(part).or_default().push(pair));
                self.sorted.extend(parts.map(|_| (pair, (Some(total), next))));
                pair
            }
        };
        self.of_parts.insert([total, next], pair);
        pair
    }
}

static PAIRS: LazyLock<RwLock<Pairs>> = LazyLock::new(RwLock::default);

impl Default for Counter {
    fn default() -> Self {
        Self::with_words(1)
    }
}

fn shared_word(address: u32) -> &'static AtomicI64 {
    // SAFETY: only `with_words` makes such an address, from a word that is never freed.
    unsafe { &*(address as usize as *const AtomicI64) }
}

impl Counter {
    /// For a counter of a space, which many sites may share.
    pub(super) fn of_space(is_read_often: bool) -> Self {
        let counter = Self::with_words(if is_read_often { STRIPES } else { 1 });
        PAIRS.write().sorted.insert(counter, (None, counter));
        counter
    }

    fn with_words(count: u32) -> Self {
        let shared = || Storage::Shared(metadata::address_of(metadata::leak(AtomicI64::new(0))));
        Self(Words::reserve(count).map_or_else(shared, Storage::InThreads))
    }

    /// One of its words. Any `choice` will do.
    pub fn word(self, choice: usize) -> CountedWord {
        match self.0 {
            Storage::InThreads(words) => {
                CountedWord::InThread(words.offset() + 8 * (choice % words.indices().len()) as i32)
            }
            Storage::Shared(address) => CountedWord::Shared(address),
        }
    }

    /// One that is read often cannot, as pairs are slow to read.
    pub fn can_be_paired(self) -> bool {
        matches!(self.0, Storage::InThreads(words) if words.indices().len() == 1)
    }

    /// The counter whose every unit counts for both.
    pub fn paired_with(self, other: Counter) -> Counter {
        PAIRS.write().pair(self, other)
    }

    fn sum(self, pairs: &Pairs, total: &impl Fn(Words) -> i64) -> i64 {
        let own = match self.0 {
            Storage::InThreads(words) => total(words),
            Storage::Shared(address) => shared_word(address).load(Relaxed),
        };
        let containing = pairs.with_part.get(&self).into_iter().flatten();
        containing.map(|pair| pair.sum(pairs, total)).fold(own, i64::wrapping_add)
    }

    pub fn get(self) -> i64 {
        self.sum(&PAIRS.read(), &Words::total)
    }

    /// The same for many, in one pass over each thread's words.
    pub fn get_all(counters: &[Counter]) -> Vec<i64> {
        let pairs = PAIRS.read();
        let values = Words::all().values();
        let total = |words: Words| values[words.indices()].iter().copied().fold(0, i64::wrapping_add);
        counters.iter().map(|counter| counter.sum(&pairs, &total)).collect()
    }

    /// `t` is the calling thread.
    pub(crate) fn add(self, t: &Thread, amount: i64) {
        match self.0 {
            Storage::InThreads(words) => words.add(t, amount),
            Storage::Shared(address) => _ = shared_word(address).fetch_add(amount, Relaxed),
        }
    }
}
