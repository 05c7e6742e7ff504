//! A trace in the `std` format of the RAPID framework, which knows only accesses, locks, forks and joins.
//!
//! Any other edge passes through a *channel*: a variable under a lock of its own, which a release writes and an
//! acquire reads. That also orders two acquirers, so it may hide a race, but it never makes one up. For
//! the same reason nothing is gained by leaving out quiet edges, and they stay.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::io::{self, Write};

use derny_instrumentation::memory_model::order::{self, Clocks, Edge, Part};
use derny_instrumentation::trace::{Event, Place, What};
use derny_vm::probes::{Mode, SyncKind};

use super::Printer;

/// With more channels than this, nothing is remembered of the new ones, and all their acquires are printed.
const MOST_CHANNELS: usize = 1 << 18;

/// A thread's number in the output.
type Number = u32;

#[derive(Default)]
struct LiveThread {
    number: Number,
    /// Only after a releasing fence does an opaque write publish anything.
    has_fenced: bool,
    has_ended: bool,
    /// How often it had entered the monitor that it waits on.
    depth_before_wait: u32,
    /// How many of the ended threads it has joined wholesale.
    joined: usize,
}

/// An object's id, which is zero outside the heap, and an offset.
type ChannelName = (u32, u64);

enum Channel {
    /// With the threads that have nothing to gain from acquiring it.
    Released(Vec<Number>),
    /// One of the stores that show this thread's end.
    ShowsEnd(Number),
}

pub struct Converter<W> {
    output: W,
    threads: BTreeMap<u32, LiveThread>,
    numbered: Number,
    /// The threads that have been forked and have not run yet, by their `Thread`.
    forked: HashMap<u32, Number>,
    ended: Vec<Number>,
    /// The threads that have published their past to whoever takes the pending references.
    collected: Vec<Number>,
    /// The owner and the depth of each monitor that is held.
    monitors: HashMap<u32, (Number, u32)>,
    channels: BTreeMap<ChannelName, Channel>,
    has_forgotten_channels: bool,
    /// The site of the event that is being converted.
    location: u32,
}

impl<W: Write> Converter<W> {
    pub fn new(output: W) -> Self {
        let (threads, forked, ended, collected, monitors, channels) = Default::default();
        let (numbered, has_forgotten_channels, location) = Default::default();
        Self {
            output,
            threads,
            numbered,
            forked,
            ended,
            collected,
            monitors,
            channels,
            has_forgotten_channels,
            location,
        }
    }

    fn line(&mut self, thread: Number, operation: &str, operand: impl Display) -> io::Result<()> {
        writeln!(self.output, "T{thread}|{operation}({operand})|{}", self.location)
    }

    fn new_number(&mut self) -> Number {
        let number = self.numbered;
        self.numbered = number.wrapping_add(1);
        number
    }

    /// A thread's first event acquires from its `Thread`, if Java code has started it.
    fn meet(&mut self, event: &Event) -> Number {
        if !self.threads.contains_key(&event.thread.id) {
            let forked = match event.what {
                What::Synchronization { kind: SyncKind::ThreadStart, is_acquire: true, object, .. } => {
                    object.and_then(|(thread, _)| self.forked.remove(&thread.id))
                }
                _ => None,
            };
            let number = forked.unwrap_or_else(|| self.new_number());
            self.threads.insert(event.thread.id, LiveThread { number, ..LiveThread::default() });
        }
        self.threads[&event.thread.id].number
    }

    fn state(&mut self, id: u32) -> &mut LiveThread {
        self.threads.entry(id).or_default()
    }

    fn pass(&mut self, thread: Number, operation: &str, channel: impl Display) -> io::Result<()> {
        self.line(thread, "acq", format_args!("LS{channel}"))?;
        self.line(thread, operation, format_args!("VS{channel}"))?;
        self.line(thread, "rel", format_args!("LS{channel}"))
    }

    fn release(&mut self, thread: Number, name @ (object, offset): ChannelName) -> io::Result<()> {
        if self.channels.len() < MOST_CHANNELS || self.channels.contains_key(&name) {
            self.channels.insert(name, Channel::Released(vec![thread]));
        } else {
            self.has_forgotten_channels = true;
        }
        self.pass(thread, "w", format_args!("{object}.{offset}"))
    }

    fn acquire(&mut self, thread: Number, name @ (object, offset): ChannelName) -> io::Result<()> {
        match self.channels.get_mut(&name) {
            Some(&mut Channel::ShowsEnd(ended)) => return self.join(thread, ended),
            Some(Channel::Released(informed)) if informed.contains(&thread) => return Ok(()),
            Some(Channel::Released(informed)) => informed.push(thread),
            None if self.has_forgotten_channels => {}
            None => return Ok(()),
        }
        self.pass(thread, "r", format_args!("{object}.{offset}"))
    }

    fn join(&mut self, thread: Number, ended: Number) -> io::Result<()> {
        if thread == ended { Ok(()) } else { self.line(thread, "join", format_args!("T{ended}")) }
    }

    fn join_all_ended(&mut self, id: u32) -> io::Result<()> {
        let (thread, count) = (self.state(id).number, self.ended.len());
        let joined = std::mem::replace(&mut self.state(id).joined, count);
        (joined..count).try_for_each(|index| self.join(thread, self.ended[index]))
    }

    /// Has each thread that is still running release on a channel of its own, and gives those threads.
    fn publish_all(&mut self) -> io::Result<Vec<Number>> {
        let running = Vec::from_iter(self.threads.values().filter(|it| !it.has_ended).map(|thread| thread.number));
        running.iter().try_for_each(|&thread| self.pass(thread, "w", format_args!("T{thread}")))?;
        Ok(running)
    }

    fn acquire_from_all(&mut self, id: u32, publishers: &[Number]) -> io::Result<()> {
        let thread = self.state(id).number;
        publishers.iter().try_for_each(|publisher| self.pass(thread, "r", format_args!("T{publisher}")))?;
        self.join_all_ended(id)
    }

    /// Only the outermost entry and exit of a monitor are printed.
    fn enter(&mut self, thread: Number, monitor: u32, times: u32) -> io::Result<()> {
        match self.monitors.get_mut(&monitor) {
            Some((owner, depth)) if *owner == thread => *depth = depth.saturating_add(times),
            _ => {
                self.monitors.insert(monitor, (thread, times));
                self.line(thread, "acq", format_args!("L{monitor}"))?;
            }
        }
        Ok(())
    }

    /// Leaves it up to `times` times, and says how often that was.
    fn exit(&mut self, thread: Number, monitor: u32, times: u32) -> io::Result<u32> {
        // It may have been entered before the trace began.
        self.enter(thread, monitor, 0)?;
        let depth = self.monitors.remove(&monitor).map_or(0, |(_, depth)| depth);
        if depth > times {
            self.monitors.insert(monitor, (thread, depth - times));
        } else {
            self.line(thread, "rel", format_args!("L{monitor}"))?;
        }
        Ok(depth.min(times))
    }

    fn forget(&mut self, object: u32) {
        while let Some((&name, _)) = self.channels.range((object, 0)..=(object, u64::MAX)).next() {
            self.channels.remove(&name);
        }
    }
}

/// One thread's acquire or release.
struct OfThread<'a, W> {
    converter: &'a mut Converter<W>,
    id: u32,
    thread: Number,
    kind: SyncKind,
    outcome: io::Result<()>,
}

fn name_of(channel: order::Channel<u32>) -> ChannelName {
    match channel {
        order::Channel::Of(object, part) => (object, part.offset().unwrap_or(0) as u64),
        order::Channel::Address(address) => (0, address as u64),
    }
}

impl<W: Write> OfThread<'_, W> {
    fn print(&mut self, body: impl FnOnce(&mut Converter<W>, u32, Number) -> io::Result<()>) {
        if self.outcome.is_ok() {
            self.outcome = body(self.converter, self.id, self.thread);
        }
    }
}

impl<W: Write> Clocks<u32> for OfThread<'_, W> {
    fn is_quiet(&mut self) -> bool {
        false
    }

    /// No release is quiet, so no twin has anything.
    fn may_tell(&self, _: order::Channel<u32>) -> bool {
        false
    }

    fn acquire(&mut self, channel: order::Channel<u32>) {
        let times = if self.kind == SyncKind::Wait { self.converter.state(self.id).depth_before_wait } else { 1 };
        self.print(|all, _, thread| match channel {
            order::Channel::Of(monitor, Part::MONITOR) => all.enter(thread, monitor, times),
            _ => all.acquire(thread, name_of(channel)),
        });
    }

    fn release(&mut self, channel: order::Channel<u32>) {
        let kind = self.kind;
        self.print(|all, id, thread| match (channel, kind) {
            (order::Channel::Of(monitor, _), SyncKind::Monitor) => all.exit(thread, monitor, 1).map(drop),
            (order::Channel::Of(monitor, _), SyncKind::Wait) => {
                all.exit(thread, monitor, u32::MAX).map(|depth| all.state(id).depth_before_wait = depth)
            }
            (_, SyncKind::Volatile) if all.state(id).has_ended => {
                all.channels.insert(name_of(channel), Channel::ShowsEnd(thread));
                Ok(())
            }
            _ => all.release(thread, name_of(channel)),
        });
    }

    fn read_opaque(&mut self, channel: order::Channel<u32>) {
        self.acquire(channel);
    }

    fn write_opaque(&mut self, channel: order::Channel<u32>) {
        if self.converter.state(self.id).has_fenced {
            self.release(channel);
        }
    }

    fn acquire_fence(&mut self) {}

    fn release_fence(&mut self) {
        self.converter.state(self.id).has_fenced = true;
    }

    fn start(&mut self, object: u32, _: bool) {
        let child = self.converter.new_number();
        self.converter.forked.insert(object, child);
        self.print(|all, _, thread| all.line(thread, "fork", format_args!("T{child}")));
    }

    fn end(&mut self, _: bool) {
        self.converter.state(self.id).has_ended = true;
        self.converter.ended.push(self.thread);
    }

    /// The main thread comes back to life for the shutdown hooks.
    fn begin_shutdown(&mut self) {
        self.converter.state(self.id).has_ended = false;
        self.print(|all, id, _| all.join_all_ended(id));
    }

    fn follow_everything(&mut self) {
        self.print(|all, id, _| all.publish_all().and_then(|publishers| all.acquire_from_all(id, &publishers)));
    }

    fn follow_collection(&mut self) {
        self.print(|all, id, _| all.acquire_from_all(id, &all.collected.clone()));
    }
}

impl<W: Write> Printer for Converter<W> {
    fn print(&mut self, event: &Event) -> io::Result<()> {
        let id = event.thread.id;
        self.location = event.site.map_or(0, |site| site.id);
        match event.what {
            What::Access { object, ref place, is_write, is_in_upcall: false, .. } => {
                let (thread, operation) = (self.meet(event), if is_write { "w" } else { "r" });
                match place {
                    _ if event.site.is_some_and(|site| site.mode != Mode::Plain) => {}
                    _ if event.site.is_some_and(|site| site.is_exempt) => {}
                    Place::Field(field) if field.is_final() => {}
                    Place::Field(field) => {
                        self.line(thread, operation, format_args!("V{}.{}", object.id, field.offset))?
                    }
                    Place::Elements { indices, .. } => indices
                        .clone()
                        .try_for_each(|index| self.line(thread, operation, format_args!("V{}[{index}]", object.id)))?,
                }
            }
            What::Synchronization { kind, is_acquire, object, offset, .. } => {
                let edge = Edge { kind, is_acquire, object: object.map(|object| object.0.id), offset: offset as usize };
                let mut clocks = OfThread { thread: self.meet(event), id, kind, converter: self, outcome: Ok(()) };
                order::synchronize(&mut clocks, edge);
                clocks.outcome?;
            }
            What::Collection { has_pending_references: true, .. } => self.collected = self.publish_all()?,
            What::Death { object } => self.forget(object),
            What::Detached => _ = self.threads.remove(&id),
            _ => {}
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}
