//! Happens-before, said once: what each kind of acquire and release does. The live detector, the analyses of a trace
//! and the export to other tools each keep their own kind of [`Clocks`], and all pass their events through here.
//!
//! A monitor or variable has a twin channel for [quiet](super::quiet) releases, which only the other acquires look at.
//! So an edge is left out only if both of its ends are quiet.

use derny_vm::probes::{Mode, SyncKind};

pub use super::part::Part;

/// An acquire follows all earlier releases on the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Channel<O> {
    Of(O, Part),
    /// Outside any object.
    Address(usize),
}

/// An acquire or a release on an `O`, which is whatever stands for an object.
#[derive(Clone, Copy, Debug)]
pub struct Edge<O> {
    pub kind: SyncKind,
    pub is_acquire: bool,
    pub object: Option<O>,
    pub offset: usize,
}

/// One thread's side of a happens-before relation, while it makes one [`Edge`].
pub trait Clocks<O> {
    /// Whether the library makes the edge for its own sake. Finding that out may be slow.
    fn is_quiet(&mut self) -> bool;

    /// False if a release would tell nobody anything.
    fn has_news(&self) -> bool {
        true
    }

    /// False if nothing has been released on the channel.
    fn may_tell(&self, _: Channel<O>) -> bool {
        true
    }

    fn acquire(&mut self, channel: Channel<O>);
    fn release(&mut self, channel: Channel<O>);

    /// It takes effect at the thread's next acquiring fence.
    fn read_opaque(&mut self, channel: Channel<O>);
    /// It passes on what was before the thread's last releasing fence.
    fn write_opaque(&mut self, channel: Channel<O>);
    fn acquire_fence(&mut self);
    fn release_fence(&mut self);

    /// `thread` is about to run, after all that this one has done if it `follows`.
    fn start(&mut self, thread: O, follows: bool);
    /// The thread has run its last code. The main thread goes on to run the shutdown.
    fn end(&mut self, is_awaited: bool);
    /// The thread follows those that have ended and were awaited.
    fn begin_shutdown(&mut self);
    /// The thread follows all that has happened.
    fn follow_everything(&mut self);
    /// The thread follows all that had happened when a collection last cleared references.
    fn follow_collection(&mut self);
}

/// Whether an atomic access is checked only after it has acquired, since it follows the write that it reads.
pub fn acquires_first(mode: Mode, is_write: bool) -> bool {
    !is_write && matches!(mode, Mode::Acquire | Mode::Release | Mode::Volatile)
}

#[inline(always)]
pub fn synchronize<O: Copy>(clocks: &mut impl Clocks<O>, edge: Edge<O>) {
    let Edge { kind, is_acquire, object, offset } = edge;
    let part = match kind {
        SyncKind::Monitor | SyncKind::Wait => Part::MONITOR,
        SyncKind::Volatile | SyncKind::Atomic | SyncKind::Lazy => Part::at(offset),
        _ => return synchronize_rarely(clocks, kind, is_acquire, object, offset),
    };
    let Some(object) = object else { return synchronize_rarely(clocks, kind, is_acquire, object, offset) };
    let (channel, twin) = (Channel::Of(object, part), Channel::Of(object, part.twin()));
    if is_acquire {
        clocks.acquire(channel);
        if clocks.may_tell(twin) && !clocks.is_quiet() {
            clocks.acquire(twin);
        }
    } else if clocks.has_news() {
        let channel = if clocks.is_quiet() { twin } else { channel };
        clocks.release(channel);
    }
}

#[inline(never)]
fn synchronize_rarely<O: Copy>(
    clocks: &mut impl Clocks<O>,
    kind: SyncKind,
    is_acquire: bool,
    object: Option<O>,
    offset: usize,
) {
    use SyncKind::*;
    let variable = object.map_or(Channel::Address(offset), |object| Channel::Of(object, Part::at(offset)));
    match (kind, is_acquire, object) {
        (Volatile | Atomic, true, _) => clocks.acquire(variable),
        (Volatile | Atomic, false, _) => clocks.release(variable),
        (Opaque, true, _) => clocks.read_opaque(variable),
        (Opaque, false, _) => clocks.write_opaque(variable),
        (Fence, true, _) => clocks.acquire_fence(),
        // Linking ends with fences, which would let the thread's later opaque writes release.
        (Fence, false, _) if clocks.has_news() && !clocks.is_quiet() => clocks.release_fence(),
        (ClassInitialization, true, Some(class)) => clocks.acquire(Channel::Of(class, Part::INITIALIZATION)),
        (ClassInitialization, false, Some(class)) if !clocks.is_quiet() => {
            clocks.release(Channel::Of(class, Part::INITIALIZATION));
        }
        (Task, true, Some(task)) => clocks.acquire(Channel::Of(task, Part::TASK)),
        (Task, false, Some(task)) => clocks.release(Channel::Of(task, Part::TASK)),
        (ThreadStart, false, Some(thread)) => {
            let follows = !clocks.is_quiet();
            clocks.start(thread, follows);
        }
        (ThreadEnd, false, _) => {
            let is_awaited = !clocks.is_quiet();
            clocks.end(is_awaited);
        }
        (ThreadAttach, true, _) => clocks.follow_everything(),
        (Shutdown, true, _) => clocks.begin_shutdown(),
        (References, true, _) => clocks.follow_collection(),
        // The order of a `Lock` comes from its volatile state.
        _ => {}
    }
}
