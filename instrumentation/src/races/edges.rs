//! What each kind of acquire and release does to the clocks.
//!
//! A monitor or variable has a twin clock for [quiet](super::quiet) releases, which only the other acquires look at. So
//! an edge is left out only if both of its ends are quiet.

use derny_vm::probes::SyncKind;

use super::algorithm::{Actor, Detector, Object, Part, SyncClock};

/// The detector, with the clocks that belong to no object.
pub struct Edges {
    pub detector: Detector,
    /// Of the threads that the shutdown waits for.
    ended: SyncClock,
    references: SyncClock,
}

impl Edges {
    pub fn new() -> Result<Self, String> {
        let detector = Detector::new().map_err(|error| format!("no address space for the race detector: {error}"))?;
        Ok(Self { detector, ended: SyncClock::default(), references: SyncClock::default() })
    }

    /// A thread's start is left to the caller, who makes its actor with [`Detector::start`].
    #[inline(always)]
    pub fn acquire(
        &self,
        actor: &mut Actor,
        kind: SyncKind,
        object: Option<impl Object>,
        offset: usize,
        is_quiet: impl FnOnce() -> bool,
    ) {
        match (part_of(kind, offset), &object) {
            (Some(part), Some(object)) => {
                self.detector.acquire(actor, object, part);
                if let Some(twin) = self.detector.clock_of(object, part.twin()).filter(|_| !is_quiet()) {
                    actor.acquire(twin);
                }
            }
            _ => self.acquire_rarely(actor, kind, object, offset),
        }
    }

    #[inline(never)]
    fn acquire_rarely(&self, actor: &mut Actor, kind: SyncKind, object: Option<impl Object>, offset: usize) {
        let detector = &self.detector;
        match (kind, object) {
            (SyncKind::Volatile | SyncKind::Atomic, None) => {
                detector.with_address(offset, false, |clock| actor.acquire(clock));
            }
            (SyncKind::Opaque, None) => detector.with_address(offset, false, |clock| actor.read_opaque(clock)),
            (SyncKind::Opaque, Some(object)) => {
                detector.clock_of(&object, Part::at(offset)).inspect(|clock| actor.read_opaque(clock));
            }
            (SyncKind::Fence, _) => actor.acquire_fence(),
            (SyncKind::ThreadAttach, _) => detector.acquire_everything(actor),
            (SyncKind::Shutdown, _) => {
                detector.set_contender(actor, true);
                actor.acquire(&self.ended);
            }
            (SyncKind::References, _) => actor.acquire(&self.references),
            _ => {}
        }
    }

    /// A thread's start and end are left to the caller.
    #[inline(always)]
    pub fn release(
        &self,
        actor: &mut Actor,
        kind: SyncKind,
        object: Option<impl Object>,
        offset: usize,
        mut is_quiet: impl FnMut() -> bool,
    ) {
        match (part_of(kind, offset), &object) {
            (Some(part), Some(object)) if actor.has_news() && is_quiet() => {
                self.detector.release(actor, object, part.twin())
            }
            (Some(part), Some(object)) => self.detector.release(actor, object, part),
            // Linking ends with fences, which would let the thread's later opaque writes release.
            (None, None) if kind == SyncKind::Fence && is_quiet() => {}
            _ => self.release_rarely(actor, kind, object, offset),
        }
    }

    #[inline(never)]
    fn release_rarely(&self, actor: &mut Actor, kind: SyncKind, object: Option<impl Object>, offset: usize) {
        let detector = &self.detector;
        match (kind, object) {
            (SyncKind::Volatile | SyncKind::Atomic, None) if actor.has_news() => {
                detector.with_address(offset, true, |clock| actor.release(clock));
            }
            (SyncKind::Opaque, None) if actor.has_fenced_news() => {
                detector.with_address(offset, true, |clock| actor.write_opaque(clock));
            }
            (SyncKind::Opaque, Some(object)) if actor.has_fenced_news() => {
                let clock = detector.clock(actor, &object, Part::at(offset));
                actor.write_opaque(clock);
            }
            (SyncKind::Fence, _) => actor.release_fence(),
            _ => {}
        }
    }

    /// The thread has run its last code. The main thread goes on to run the shutdown.
    pub fn thread_ended(&self, actor: &mut Actor, is_daemon: bool) {
        if !is_daemon {
            actor.release(&self.ended);
        }
        self.detector.set_contender(actor, false);
    }

    /// A collection has cleared references.
    pub fn references_pending(&self) {
        self.detector.release_everything(&self.references);
    }
}

/// The clock in the object, for the kinds that simply acquire or release one.
#[inline(always)]
fn part_of(kind: SyncKind, offset: usize) -> Option<Part> {
    match kind {
        SyncKind::Monitor | SyncKind::Wait => Some(Part::MONITOR),
        SyncKind::Volatile | SyncKind::Atomic | SyncKind::Lazy => Some(Part::at(offset)),
        SyncKind::ClassInitialization => Some(Part::INITIALIZATION),
        _ => None,
    }
}
