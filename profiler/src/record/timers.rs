//! A timer on each thread's CPU clock.
//!
//! Linux looks at such timers on the scheduler's tick, and only for the thread that is running. So a thread that waits
//! is never disturbed, no system call is interrupted, and each sample stands for one tick.

use std::time::Duration;
use std::{fs, io, mem, ptr};

use hashbrown::{HashMap, HashSet};

/// The length of a tick, by which the coarse clocks advance.
pub fn period() -> Duration {
    let mut tick = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a local.
    unsafe { libc::clock_getres(libc::CLOCK_MONOTONIC_COARSE, &raw mut tick) };
    Duration::from_nanos(tick.tv_nsec as u64).max(Duration::from_millis(1))
}

pub fn calling_thread() -> libc::pid_t {
    // SAFETY: the call has no preconditions, and a signal handler may make it.
    unsafe { libc::gettid() }
}

struct Timer(usize);

impl Timer {
    fn start(thread: libc::pid_t) -> io::Result<Self> {
        // This is how `pthread_getcpuclockid` names the clock of a thread.
        let clock = !thread << 3 | 6;
        // It has to have expired at each tick, even if the thread has run for only a part of the time since the last.
        let step = libc::timespec { tv_sec: 0, tv_nsec: period().as_nanos() as i64 / 16 };
        // SAFETY: zero is valid for the event, all pointers are to locals, and the timer is set only if it was made.
        unsafe {
            let (mut event, mut timer): (libc::sigevent, _) = (mem::zeroed(), ptr::null_mut());
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, libc::SIGPROF);
            event.sigev_notify_thread_id = thread;
            if libc::timer_create(clock, &raw mut event, &raw mut timer) != 0 {
                return Err(io::Error::last_os_error());
            }
            libc::timer_settime(timer, 0, &libc::itimerspec { it_interval: step, it_value: step }, ptr::null_mut());
            Ok(Self(timer.expose_provenance()))
        }
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        // SAFETY: the timer exists until now.
        unsafe { libc::timer_delete(ptr::with_exposed_provenance_mut(self.0)) };
    }
}

/// By thread id. `None` once sampling has stopped.
pub struct Timers(Option<HashMap<libc::pid_t, Timer>>);

impl Timers {
    /// Starts with the calling thread, and fails if the system has no such timers.
    pub fn new() -> io::Result<Self> {
        Ok(Self(Some([(calling_thread(), Timer::start(calling_thread())?)].into())))
    }

    /// The id may have been that of a thread which has ended, so its timer is replaced.
    pub fn follow_calling_thread(&mut self) {
        let Some(timers) = &mut self.0 else { return };
        timers.extend(Timer::start(calling_thread()).map(|timer| (calling_thread(), timer)));
    }

    /// Finds the threads that never attach, such as the collector's and native code's, and forgets those that have ended.
    pub fn follow_other_threads(&mut self) {
        let (Some(timers), Ok(entries)) = (&mut self.0, fs::read_dir("/proc/self/task")) else { return };
        let mut threads: HashSet<libc::pid_t> =
            entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect();
        threads.remove(&calling_thread());
        timers.retain(|thread, _| threads.remove(thread));
        timers.extend(threads.into_iter().filter_map(|thread| Some((thread, Timer::start(thread).ok()?))));
    }

    pub fn stop(&mut self) {
        self.0 = None;
    }
}
