//! The clocks of the operating system. It must not know the VM.

use std::time::Duration;

pub fn read_clock(clock: libc::clockid_t) -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is valid for the call.
    unsafe { libc::clock_gettime(clock, &raw mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// The time since 1970.
pub fn wall_clock() -> Duration {
    read_clock(libc::CLOCK_REALTIME)
}
