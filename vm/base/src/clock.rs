//! The time since the VM was created.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

static START: LazyLock<Instant> = LazyLock::new(Instant::now);

pub fn uptime() -> Duration {
    START.elapsed()
}
