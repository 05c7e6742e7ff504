//! The platform threads that are alive. Virtual threads are daemons, and the library keeps its own list of them.

use std::time::Duration;

use derny_vm::model::handles::{Global, Handle};
use derny_vm::threads::{Thread, WaitReason, WaitSet};
use parking_lot::Mutex;

use super::{ID, is_daemon};

struct Entry {
    object: Global,
    id: i64,
    native: libc::pthread_t,
    is_daemon: bool,
}

struct Registry {
    live: Vec<Entry>,
    started: usize,
    peak: usize,
}

/// No thread resumes from a stop while it holds this lock, so running threads may wait for it.
static REGISTRY: Mutex<Registry> = Mutex::new(Registry { live: Vec::new(), started: 0, peak: 0 });
static NON_DAEMON_ENDED: WaitSet = WaitSet::new();

fn native_self() -> libc::pthread_t {
    // SAFETY: the call has no preconditions.
    unsafe { libc::pthread_self() }
}

/// Lists the calling thread, whose constructor has run.
pub(super) fn add_current(t: &Thread) {
    let Some(object) = t.object() else { return };
    let is_daemon = is_daemon(object);
    let entry = Entry { object: Global::new(object), id: object.get(&ID), native: native_self(), is_daemon };
    let mut registry = REGISTRY.lock();
    registry.live.push(entry);
    registry.started += 1;
    registry.peak = registry.peak.max(registry.live.len());
}

pub(super) fn remove_current(_running: &Thread) {
    let mut registry = REGISTRY.lock();
    if let Some(index) = registry.live.iter().rposition(|entry| entry.native == native_self())
        && !registry.live.remove(index).is_daemon
    {
        NON_DAEMON_ENDED.wake_all();
    }
}

/// Returns once all threads but the caller are daemons.
pub(super) fn wait_for_others(t: &mut Thread) {
    let keeps_vm_alive = |entry: &Entry| !entry.is_daemon && entry.native != native_self();
    NON_DAEMON_ENDED.wait(t, WaitReason::LastThread, || !REGISTRY.lock().live.iter().any(keeps_vm_alive));
}

/// Oldest first.
pub fn live_threads<'s>(t: &Thread<'s>) -> Vec<Handle<'s>> {
    REGISTRY.lock().live.iter().map(|entry| t.handle(entry.object.handle().get(t))).collect()
}

pub struct Counts {
    pub started: usize,
    pub live: usize,
    pub peak: usize,
    pub daemons: usize,
}

pub fn counts() -> Counts {
    let registry = REGISTRY.lock();
    let daemons = registry.live.iter().filter(|entry| entry.is_daemon).count();
    Counts { started: registry.started, live: registry.live.len(), peak: registry.peak, daemons }
}

pub fn reset_peak() {
    let mut registry = REGISTRY.lock();
    registry.peak = registry.live.len();
}

/// The processor time of the live thread with `id`, or of the caller for zero.
pub fn processor_time(id: i64, with_system_time: bool) -> Option<Duration> {
    // The lock keeps the thread from ending meanwhile.
    let registry = REGISTRY.lock();
    let native = if id == 0 { native_self() } else { registry.live.iter().find(|entry| entry.id == id)?.native };
    let mut clock = 0;
    // SAFETY: the thread exists.
    if unsafe { libc::pthread_getcpuclockid(native, &raw mut clock) } != 0 {
        return None;
    }
    // In the ID of a processor-time clock, Linux keeps what it counts in the low two bits: 1 is user time alone.
    Some(crate::clocks::read_clock(if with_system_time { clock } else { clock & !3 | 1 }))
}
