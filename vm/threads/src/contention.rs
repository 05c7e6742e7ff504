//! How long each thread has been blocked and has waited. The clock is read only while someone asks for these times.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use derny_base::clock;
use derny_model::classes::known;
use derny_model::object::Obj;

use crate::safepoint::World;
use crate::shared::Status;
use crate::thread::Thread;

static IS_MEASURED: AtomicBool = AtomicBool::new(false);

pub fn is_measured() -> bool {
    IS_MEASURED.load(Relaxed)
}

/// Starts or ends the measuring. Either way all times start again from zero.
pub fn measure(world: &mut World, is_on: bool) {
    IS_MEASURED.store(is_on, Relaxed);
    world.threads().for_each(|thread| thread.shared.parker.clocks.restart(now()));
}

fn now() -> u64 {
    clock::uptime().as_nanos() as u64
}

/// In nanoseconds. A thread that notifies another changes that one's status, so these are atomic.
#[derive(Default)]
pub(crate) struct Clocks {
    /// When the status last changed.
    since: AtomicU64,
    blocked: AtomicU64,
    waited: AtomicU64,
}

#[derive(Clone, Copy)]
pub struct Times {
    pub blocked: Duration,
    pub waited: Duration,
}

impl Clocks {
    pub(crate) fn restart(&self, now: u64) {
        self.since.store(now, Relaxed);
        self.blocked.store(0, Relaxed);
        self.waited.store(0, Relaxed);
    }

    /// Books the time since the last change of status under the status that the thread has now.
    pub(crate) fn settle(&self, object: Obj) {
        let Clocks { since, blocked, waited } = self;
        let now = now();
        let spent = now.saturating_sub(since.fetch_max(now, Relaxed));
        match known::THREAD_STATUS.get::<i32>(object) {
            status if status == Status::Blocked as i32 => blocked.fetch_add(spent, Relaxed),
            status if status & Status::ANY_WAITING != 0 => waited.fetch_add(spent, Relaxed),
            _ => 0,
        };
    }
}

impl<'s> Thread<'s> {
    /// The times up to now, if they are measured.
    pub fn contention_times(&self) -> Option<Times> {
        is_measured().then(|| {
            let clocks = &self.shared.parker.clocks;
            self.platform_object().into_iter().for_each(|object| clocks.settle(object));
            let read = |clock: &AtomicU64| Duration::from_nanos(clock.load(Relaxed));
            Times { blocked: read(&clocks.blocked), waited: read(&clocks.waited) }
        })
    }
}
