//! The detector's vector clocks, as the [model](crate::memory_model::order) sees them.

use super::algorithm::{Absent, Actor, Detector, Object, SyncClock};
use crate::memory_model::order::{self, Channel, Clocks, Edge};

/// The detector, with the clocks that belong to no object.
pub struct Edges {
    pub detector: Detector,
    /// Of the threads that the shutdown waits for.
    ended: SyncClock,
    references: SyncClock,
}

struct OfActor<'a, Q> {
    edges: &'a Edges,
    actor: &'a mut Actor,
    is_quiet: Q,
    stack: Option<u64>,
    started: &'a mut Option<Box<Absent>>,
}

impl Edges {
    pub fn new() -> Result<Self, String> {
        let detector = Detector::new().map_err(|error| format!("no address space for the race detector: {error}"))?;
        Ok(Self { detector, ended: SyncClock::default(), references: SyncClock::default() })
    }

    /// If the edge starts a thread, this gives that, which reports say to have been started at `stack`.
    #[inline(always)]
    pub fn synchronize(
        &self,
        actor: &mut Actor,
        edge: Edge<impl Object + Copy>,
        stack: Option<u64>,
        is_quiet: impl FnMut() -> bool,
    ) -> Option<Box<Absent>> {
        let mut started = None;
        order::synchronize(&mut OfActor { edges: self, actor, is_quiet, stack, started: &mut started }, edge);
        started
    }

    /// A collection has cleared references.
    pub fn references_pending(&self) {
        self.detector.release_everything(&self.references);
    }
}

impl<O: Object, Q: FnMut() -> bool> Clocks<O> for OfActor<'_, Q> {
    #[inline(always)]
    fn is_quiet(&mut self) -> bool {
        (self.is_quiet)()
    }

    #[inline(always)]
    fn has_news(&self) -> bool {
        self.actor.has_news()
    }

    #[inline(always)]
    fn may_tell(&self, channel: Channel<O>) -> bool {
        let Channel::Of(object, part) = channel else { return true };
        self.edges.detector.clock_of(&object, part).is_some_and(|clock| self.actor.may_learn_from(clock))
    }

    #[inline(always)]
    fn acquire(&mut self, channel: Channel<O>) {
        let (detector, actor) = (&self.edges.detector, &mut *self.actor);
        match channel {
            Channel::Of(object, part) => detector.acquire(actor, &object, part),
            Channel::Address(address) => detector.with_address(address, false, |clock| actor.acquire(clock)),
        }
    }

    #[inline(always)]
    fn release(&mut self, channel: Channel<O>) {
        let (detector, actor) = (&self.edges.detector, &mut *self.actor);
        match channel {
            Channel::Of(object, part) => detector.release(actor, &object, part),
            Channel::Address(address) => {
                detector.with_address(address, actor.has_news(), |clock| _ = actor.release(clock))
            }
        }
    }

    fn read_opaque(&mut self, channel: Channel<O>) {
        let (detector, actor) = (&self.edges.detector, &mut *self.actor);
        match channel {
            Channel::Of(object, part) => _ = detector.clock_of(&object, part).inspect(|clock| actor.read_opaque(clock)),
            Channel::Address(address) => detector.with_address(address, false, |clock| actor.read_opaque(clock)),
        }
    }

    fn write_opaque(&mut self, channel: Channel<O>) {
        let (detector, actor) = (&self.edges.detector, &mut *self.actor);
        match channel {
            Channel::Of(object, part) => detector.write_opaque(actor, &object, part),
            Channel::Address(address) => {
                detector.with_address(address, actor.has_fenced_news(), |clock| _ = actor.write_opaque(clock));
            }
        }
    }

    fn acquire_fence(&mut self) {
        self.actor.acquire_fence();
    }

    fn release_fence(&mut self) {
        self.actor.release_fence();
    }

    fn start(&mut self, _: O, follows: bool) {
        *self.started = Some(Absent::started_by(follows.then_some(self.actor), self.stack).into());
    }

    fn end(&mut self, is_awaited: bool) {
        if is_awaited {
            self.actor.release(&self.edges.ended);
        }
        self.edges.detector.set_contender(self.actor, false);
    }

    fn begin_shutdown(&mut self) {
        self.edges.detector.set_contender(self.actor, true);
        self.actor.acquire(&self.edges.ended);
    }

    fn follow_everything(&mut self) {
        self.edges.detector.acquire_everything(self.actor);
    }

    fn follow_collection(&mut self) {
        self.actor.acquire(&self.edges.references);
    }
}
