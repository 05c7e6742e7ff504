//! The time that the compilers have taken.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use derny_base::activity::Activity;

static NANOSECONDS: AtomicU64 = AtomicU64::new(0);

/// Summed over all threads.
pub fn time_compiling() -> Duration {
    Duration::from_nanos(NANOSECONDS.load(Relaxed))
}

pub(super) fn timed<R>(compile: impl FnOnce() -> R) -> R {
    let start = Instant::now();
    let result = Activity::Compiling.run(compile);
    NANOSECONDS.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
    result
}
