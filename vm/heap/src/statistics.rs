//! What the VM reports of its memory: the usage of each pool, and what the collections did.

use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, Instant};

use derny_base::clock;
use derny_base::memory::metadata;
use derny_base::options::flags;
use parking_lot::Mutex;

use crate::roots::Scope;
use crate::spaces;
use crate::spaces::{EDEN, OLD, SURVIVOR_RATIO};

/// In bytes. `used` includes the whole of each thread's allocation buffer, and no pinned object.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub used: usize,
    pub committed: usize,
    /// `usize::MAX` if there is no limit.
    pub max: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pool {
    Code,
    Metadata,
    Eden,
    Survivor,
    Old,
}

/// One for each pool, in the order of [`Pool::ALL`].
pub type Usages = [Usage; Pool::ALL.len()];

impl Pool {
    pub const ALL: [Self; 5] = [Self::Code, Self::Metadata, Self::Eden, Self::Survivor, Self::Old];
    pub const OF_HEAP: [Self; 3] = [Self::Eden, Self::Survivor, Self::Old];

    pub fn usage(self) -> Usage {
        let of_space = |space: &spaces::Space, max| Usage { used: space.used(), committed: space.capacity(), max };
        let grown_on_demand = |used, max| Usage { used, committed: used, max };
        let Usage { used, committed, max } = match self {
            Self::Code => grown_on_demand(CODE_IN_USE.get().map_or(0, |read| read()), flags().code_cache_size),
            Self::Metadata => {
                let max = Some(flags().max_metaspace).filter(|&max| max != 0).unwrap_or(usize::MAX);
                grown_on_demand(metadata::in_use(), max)
            }
            Self::Eden => of_space(&EDEN, spaces::largest_eden()),
            Self::Survivor => of_space(spaces::occupied_survivor(), spaces::largest_eden() / SURVIVOR_RATIO),
            Self::Old => {
                let max = spaces::max_heap();
                Usage { used: OLD.used().min(max), committed: OLD.capacity().min(max), max }
            }
        };
        // Figures that are read at different moments need not be in order.
        Usage { used, committed: committed.max(used), max: max.max(committed).max(used) }
    }

    /// The usage when the most was in use.
    pub fn peak(self) -> Usage {
        let now = self.usage();
        let peak = &mut RECORDED.lock().peaks[self as usize];
        raise(peak, now);
        *peak
    }

    pub fn reset_peak(self) {
        let now = self.usage();
        RECORDED.lock().peaks[self as usize] = now;
    }

    /// What the heap's pool had committed at the start. That changes only in collections.
    pub fn initial_size(self) -> usize {
        RECORDED.lock().initial.map_or_else(|| self.usage(), |initial| initial[self as usize]).committed
    }
}

fn raise(peak: &mut Usage, usage: Usage) {
    if usage.used >= peak.used {
        *peak = usage;
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Collection {
    pub scope: Scope,
    pub cause: &'static str,
    /// Among those of its scope, from one.
    pub number: u64,
    /// Measured from the start of the VM.
    pub start: Duration,
    pub end: Duration,
    pub before: Usages,
    pub after: Usages,
}

/// The collections of one kind so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Collections {
    pub count: u64,
    pub time: Duration,
    pub last: Option<Collection>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Statistics {
    pub young_collections: Collections,
    pub full_collections: Collections,
    /// How many of the collections `-XX:+ScavengeALot` caused.
    pub stress_collections: u64,
    /// When the latest full collection ended.
    pub last_full_collection: Option<Instant>,
    pub old: Usage,
    peaks: Usages,
    /// Before the first collection.
    initial: Option<Usages>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Allocation,
    /// An allocation that a full collection could not satisfy.
    LastResort,
    Requested,
    /// Many classes that could be unloaded have been defined.
    Metadata,
    Stress,
    /// A tool holds much for objects that may be dead.
    Tool,
}

impl Cause {
    /// HotSpot's word for it, where it has one.
    pub fn name(self) -> &'static str {
        match self {
            Self::Allocation => "Allocation Failure",
            Self::LastResort => "Last Resort",
            Self::Requested => "System.gc()",
            Self::Metadata => "Metadata GC Threshold",
            Self::Stress => "ScavengeALot",
            Self::Tool => "Tool Memory",
        }
    }
}

/// Its `old` is not kept up to date.
static RECORDED: LazyLock<Mutex<Statistics>> = LazyLock::new(Mutex::default);
pub(crate) static CODE_IN_USE: OnceLock<fn() -> usize> = OnceLock::new();
static OBSERVER: OnceLock<fn(Collection)> = OnceLock::new();

/// Has `observer` told of each collection while the world is still stopped. Only the first call counts.
pub fn observe_collections(observer: fn(Collection)) {
    OBSERVER.get_or_init(|| observer);
}

/// The most threads that one collection uses.
pub fn collecting_threads() -> usize {
    crate::workers::count() + 1
}

pub fn usages() -> Usages {
    Pool::ALL.map(Pool::usage)
}

/// Of the whole heap.
pub fn usage() -> Usage {
    let (pools, max) = (Pool::OF_HEAP.map(Pool::usage), spaces::max_heap());
    let total = |figure: fn(&Usage) -> usize| max.min(pools.iter().map(figure).sum());
    Usage { used: total(|pool| pool.used), committed: total(|pool| pool.committed), max }
}

pub fn statistics() -> Statistics {
    Statistics { old: Pool::Old.usage(), ..*RECORDED.lock() }
}

/// Counts a collection that has just ended.
pub(crate) fn record(scope: Scope, cause: Cause, before: Usages, pause: Duration) {
    let (after, end) = (usages(), clock::uptime());
    let mut recorded = RECORDED.lock();
    let number = recorded.young_collections.count + recorded.full_collections.count;
    recorded.stress_collections += u64::from(cause == Cause::Stress);
    let collections = match scope {
        Scope::Young => &mut recorded.young_collections,
        Scope::Everything => {
            recorded.last_full_collection = Some(Instant::now());
            &mut recorded.full_collections
        }
    };
    collections.count += 1;
    collections.time += pause;
    let start = end.saturating_sub(pause);
    let collection = Collection { scope, cause: cause.name(), number: collections.count, start, end, before, after };
    collections.last = Some(collection);
    recorded.initial.get_or_insert(before);
    for usages in [before, after] {
        recorded.peaks.iter_mut().zip(usages).for_each(|(peak, usage)| raise(peak, usage));
    }
    drop(recorded);
    OBSERVER.get().inspect(|observer| observer(collection));
    let used_before = Pool::OF_HEAP.iter().map(|&pool| before[pool as usize].used).sum();
    crate::log::collection_ended(number, scope, cause, used_before, pause);
}
