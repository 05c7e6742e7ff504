//! What the heap reports: its usage, the counts and times of collections, and the lines of `-verbose:gc`.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::MB;
use super::roots::Scope;
use super::spaces::{self, EDEN, OLD, SURVIVOR_RATIO};
use crate::options::flags;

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
    let (kind, collections) = match scope {
        Scope::Young => ("Young", &mut recorded.young_collections),
        Scope::Everything => {
            recorded.last_full_collection = Some(Instant::now());
            ("Full", &mut recorded.full_collections)
        }
    };
    collections.count += 1;
    collections.time += pause;

    if flags().print_gc {
        let cause = match cause {
            Cause::Allocation => "Allocation Failure",
            Cause::LastResort => "Last Resort",
            Cause::Requested => "System.gc()",
            Cause::Metadata => "Metadata GC Threshold",
            Cause::Stress => "ScavengeALot",
            Cause::Tool => "Tool Memory",
        };
        let [before, after, committed] = [used_before, spaces::used(), usage().committed].map(|bytes| bytes / MB);
        let (now, pause) = (crate::uptime().as_secs_f64(), pause.as_secs_f64() * 1e3);
        // The form is HotSpot's, so that tools for its logs can read it.
        crate::print_line(format_args!(
            "[{now:.3}s][info][gc] GC({number}) Pause {kind} ({cause}) {before}M->{after}M({committed}M) {pause:.3}ms"
        ));
    }
}
