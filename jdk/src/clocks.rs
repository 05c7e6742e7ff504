//! The clocks of the operating system, and those of Java, for which a scheduler may stand in.

use std::time::Duration;

use derny_vm::threads::Thread;
use derny_vm::threads::schedule::scheduler;

pub fn read_clock(clock: libc::clockid_t) -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is valid for the call.
    unsafe { libc::clock_gettime(clock, &raw mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// `System.nanoTime`.
pub fn steady_time(t: &mut Thread) -> Duration {
    // Programs take zero to mean that a time has not been set.
    const SCHEDULED_START: Duration = Duration::from_secs(1000);
    scheduler().map_or_else(|| read_clock(libc::CLOCK_MONOTONIC), |scheduler| SCHEDULED_START + scheduler.read_clock(t))
}

/// The time since 1970, for Java code that asks.
pub fn calendar_time(t: &mut Thread) -> Duration {
    scheduler().map_or_else(wall_clock, |scheduler| scheduler.epoch() + scheduler.read_clock(t))
}

/// The same for the VM's own use.
pub fn wall_clock() -> Duration {
    scheduler().map_or_else(|| read_clock(libc::CLOCK_REALTIME), |scheduler| scheduler.epoch() + scheduler.now())
}
