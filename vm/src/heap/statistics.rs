//! What the heap reports: its usage, and the counts and times of collections.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::roots::Scope;
use super::spaces::{self, EDEN, OLD, SURVIVOR_RATIO};

/// In bytes. `used` includes the whole of each thread's allocation buffer, and no pinned object.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub used: usize,
    pub committed: usize,
    pub max: usize,
}

/// The collections of one kind so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Collections {
    pub count: u64,
    pub time: Duration,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Statistics {
    pub young_collections: Collections,
    pub full_collections: Collections,
    /// How many of the collections `-XX:+ScavengeALot` caused.
    pub stress_collections: u64,
    /// When the latest full collection ended.
    pub last_full_collection: Option<Instant>,
    pub young: Usage,
    pub old: Usage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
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

/// Its usages are not kept up to date.
static RECORDED: LazyLock<Mutex<Statistics>> = LazyLock::new(Mutex::default);

fn young_usage() -> Usage {
    let survivor = spaces::occupied_survivor();
    let committed = EDEN.capacity() + survivor.capacity();
    let max = committed.max(spaces::largest_eden() + spaces::largest_eden() / SURVIVOR_RATIO);
    Usage { used: EDEN.used() + survivor.used(), committed, max }
}

fn old_usage() -> Usage {
    let max = spaces::max_heap();
    Usage { used: OLD.used().min(max), committed: OLD.capacity().min(max), max }
}

pub fn usage() -> Usage {
    let (young, old, max) = (young_usage(), old_usage(), spaces::max_heap());
    Usage { used: max.min(young.used + old.used), committed: max.min(young.committed + old.committed), max }
}

pub fn statistics() -> Statistics {
    Statistics { young: young_usage(), old: old_usage(), ..*RECORDED.lock() }
}

/// Counts a collection that has just ended.
pub(super) fn record(scope: Scope, cause: Cause, used_before: usize, pause: Duration) {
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
    drop(recorded);
    super::log::collection_ended(number, scope, cause, used_before, pause);
}
