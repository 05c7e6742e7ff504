//! Sync-preserving prediction on a trace. Monitors are the [predictor's](crate::races::sync_preserving) locks, whose
//! sections a reordering may leave out. Every other edge stays.

use derny_vm::probes::SyncKind;
use hashbrown::{HashMap, HashSet};

use super::analysis::{Access, Analysis, Label, Named, Synchronization, Variables};
use crate::memory_model::order::{self, Channel, Clocks, Part};
use crate::races::sync_preserving::Predictor;

pub const ANALYSIS: Named = Named { name: "syncp", samples: false, new: || Ok(Box::new(Prediction::default())) };

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Line {
    Model(Channel<u32>),
    Start(u32),
    Freeze(u32),
    Ended,
    Collection,
    Everything,
}

/// An object, and an offset or an index.
type Variable = (u32, u32);

#[derive(Default)]
struct Prediction {
    predictor: Predictor<Variable, u32, Line, Label>,
    threads: HashSet<u32>,
    /// How often each thread has entered each monitor. A wait does not change that.
    depths: HashMap<(u32, u32), u32>,
    /// What to forget when each object dies.
    variables: HashMap<u32, HashSet<u32>>,
}

struct OfThread<'a> {
    all: &'a mut Prediction,
    event: Synchronization,
}

impl Prediction {
    fn send_from_all(&mut self, line: Line) {
        self.threads.iter().for_each(|&thread| self.predictor.send(thread, line));
    }
}

impl OfThread<'_> {
    fn send(&mut self, line: Line) {
        self.all.predictor.send(self.event.thread, line);
    }

    fn receive(&mut self, line: Line) {
        self.all.predictor.receive(self.event.thread, line);
    }

    /// Says whether the monitor changes hands.
    fn cross(&mut self, monitor: u32) -> bool {
        let (key, edge) = ((self.event.thread, monitor), self.event.edge);
        if edge.kind == SyncKind::Wait {
            return true;
        }
        let old = self.all.depths.remove(&key).unwrap_or(0);
        let new = if edge.is_acquire { old.saturating_add(1) } else { old.saturating_sub(1) };
        self.all.depths.extend((new > 0).then_some((key, new)));
        old.min(new) == 0
    }
}

impl Clocks<u32> for OfThread<'_> {
    fn is_quiet(&mut self) -> bool {
        self.event.is_quiet
    }

    fn acquire(&mut self, channel: Channel<u32>) {
        let Synchronization { thread, is_quiet, calls_out, .. } = self.event;
        match channel {
            Channel::Of(monitor, Part::MONITOR) if !is_quiet => {
                if self.cross(monitor) {
                    self.all.predictor.lock(thread, monitor);
                }
                if calls_out {
                    self.all.predictor.pin(thread);
                }
            }
            _ => self.receive(Line::Model(channel)),
        }
    }

    fn release(&mut self, channel: Channel<u32>) {
        // On a monitor, only quiet acquires receive this.
        self.send(Line::Model(channel));
        if let Channel::Of(monitor, Part::MONITOR) = channel
            && self.cross(monitor)
        {
            self.all.predictor.unlock(self.event.thread, monitor);
        }
    }

    // Taking these for edges without their fences can only hide a race.
    fn read_opaque(&mut self, channel: Channel<u32>) {
        self.acquire(channel);
    }

    fn write_opaque(&mut self, channel: Channel<u32>) {
        self.release(channel);
    }

    fn acquire_fence(&mut self) {}

    fn release_fence(&mut self) {}

    fn start(&mut self, thread: u32, follows: bool) {
        if follows {
            self.send(Line::Start(thread));
        }
    }

    fn end(&mut self, is_awaited: bool) {
        if is_awaited {
            self.send(Line::Ended);
        }
    }

    fn begin_shutdown(&mut self) {
        self.receive(Line::Ended);
    }

    fn follow_everything(&mut self) {
        self.all.send_from_all(Line::Everything);
        self.receive(Line::Everything);
    }

    fn follow_collection(&mut self) {
        self.receive(Line::Collection);
    }
}

impl Analysis for Prediction {
    fn access(&mut self, access: &Access, raced: &mut dyn FnMut(usize, Label)) {
        let &Access { label, object, kind, is_checked, .. } = access;
        let (places, is_array) = match access.variables {
            // Its synchronization stands for it.
            _ if kind.is_atomic() => return,
            Variables::Field { offset, .. } => (offset..offset.saturating_add(1), false),
            Variables::Elements(ref indices) => (indices.clone(), true),
        };
        self.threads.insert(label.thread);
        for place in places {
            let raced = |earlier| raced(if is_array { place as usize } else { 0 }, earlier);
            self.predictor.access(label.thread, (object, place), label.is_write, is_checked.then_some(label), raced);
            self.variables.entry(object).or_default().insert(place);
        }
    }

    fn synchronize(&mut self, event: Synchronization) {
        self.threads.insert(event.thread);
        order::synchronize(&mut OfThread { all: self, event }, event.edge);
    }

    fn begin(&mut self, thread: u32, object: u32) {
        self.predictor.receive(thread, Line::Start(object));
        self.predictor.forget_channel(Line::Start(object));
    }

    fn freeze(&mut self, thread: u32, object: u32) {
        self.predictor.send(thread, Line::Freeze(object));
    }

    fn read_final(&mut self, thread: u32, object: u32) {
        self.predictor.receive(thread, Line::Freeze(object));
    }

    fn collected(&mut self, has_pending_references: bool) {
        if has_pending_references {
            self.send_from_all(Line::Collection);
            self.predictor.receive(u32::MAX, Line::Everything);
            self.predictor.send(u32::MAX, Line::Collection);
        }
    }

    fn died(&mut self, object: u32) {
        let places = self.variables.remove(&object).into_iter().flatten();
        places.for_each(|place| self.predictor.forget_variable((object, place)));
        self.predictor.forget_lock(object);
        self.predictor.forget_channel(Line::Freeze(object));
        self.predictor.forget_channel(Line::Model(Channel::Of(object, Part::MONITOR)));
    }

    /// What it has done is still part of everything.
    fn detached(&mut self, thread: u32) {
        self.predictor.send(thread, Line::Everything);
        self.threads.remove(&thread);
    }
}
