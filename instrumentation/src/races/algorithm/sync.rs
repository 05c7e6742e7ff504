//! The clock of a monitor, a volatile field, or anything else that threads release and acquire.

use std::cell::UnsafeCell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::clock::{Clock, Snapshot, Version};

/// As a version: nobody has seen it, so everybody waits for the lock.
const LOCKED: u64 = u64::MAX;

/// All zeros are an empty one.
#[derive(Default)]
pub struct SyncClock {
    version: AtomicU64,
    snapshot: UnsafeCell<Snapshot>,
}

// SAFETY: the snapshot is touched only under the lock.
unsafe impl Sync for SyncClock {}

impl SyncClock {
    #[inline]
    pub(super) fn version(&self) -> Version {
        Version(self.version.load(Acquire))
    }

    pub(super) fn is_known_to(&self, clock: &Clock) -> bool {
        self.locked(|_, snapshot| clock.covers(snapshot))
    }

    /// Leaves `other` empty.
    pub(super) fn take_over(&self, other: &mut SyncClock) {
        let SyncClock { version, snapshot } = std::mem::take(other);
        self.locked(|own_version, own| (*own_version, *own) = (Version(version.into_inner()), snapshot.into_inner()));
    }

    #[inline]
    pub(super) fn locked<R>(&self, body: impl FnOnce(&mut Version, &mut Snapshot) -> R) -> R {
        let mut rounds = 0;
        let mut version = loop {
            match self.version.swap(LOCKED, Acquire) {
                LOCKED => super::pause(&mut rounds),
                version => break Version(version),
            }
        };
        // SAFETY: this thread holds the lock.
        let result = body(&mut version, unsafe { &mut *self.snapshot.get() });
        self.version.store(version.0, Release);
        result
    }
}
