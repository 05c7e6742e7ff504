//! The acquires and releases that the runtime makes.

use derny_model::classes::ClassRef;
use derny_model::handles::Handle;
use derny_runtime::watcher::SyncKind;
use derny_threads::Thread;
use derny_threads::safepoint::stop_the_world;

use super::describe;
use crate::fire::tell_listeners;
use crate::plan::Operation;
use crate::probe::Filter;
use crate::setup::{needs, tools};
use crate::site::{Event, Site};
use crate::tool::Synchronization;
use crate::{dormancy, first_uses, plan, sampling};

impl<Object> Synchronization<Object> {
    /// `None` if the thread has no Java frame. Where the runtime reports the event, this walks the stack.
    pub fn site(&self, t: &Thread) -> Option<&'static Site> {
        let event = if self.is_acquire { Event::Acquire(self.kind) } else { Event::Release(self.kind) };
        self.site
            .or_else(|| Some(plan::of_call_by(t, describe(t, event)?, Operation::Synchronization).before.first()?.site))
    }
}

pub(crate) fn synchronize(t: &mut Thread, kind: SyncKind, is_acquire: bool, object: Option<Handle>, offset: usize) {
    if t.is_silent() || !needs().of_listeners.synchronization {
        return;
    }
    if kind == SyncKind::ThreadAttach {
        tools().iter().for_each(|tool| tool.thread_attaching(t));
    }
    // What happens once to a thread or a class is never filtered.
    let is_frequent = matches!(kind, SyncKind::Monitor | SyncKind::Volatile | SyncKind::Atomic | SyncKind::Opaque);
    let filter = Filter::of_synchronization(needs().of_listeners, is_acquire);
    if !is_frequent || filter.passes(t, object.map(|object| object.get(t))) {
        tell_listeners(t, Synchronization::new(kind, is_acquire, object, offset), None);
    }
    if kind == SyncKind::ThreadAttach {
        // Running code may rely on a tool's having had no use for its accesses.
        stop_the_world(t, |world| world.threads().for_each(|thread| thread.forget_repeats()));
    }
    if kind == SyncKind::ThreadStart && !is_acquire {
        after_starting_thread(t);
    } else if !is_frequent {
        dormancy::end_if_tool_is_busy(t);
    }
}

pub(crate) fn after_starting_thread(t: &mut Thread) {
    sampling::collect_if_wanted(t);
    dormancy::end_if_tool_is_busy(t);
}

#[inline]
pub fn acquire(t: &mut Thread, kind: SyncKind, object: Option<Handle>, offset: usize) {
    synchronize(t, kind, true, object, offset);
}

#[inline]
pub fn release(t: &mut Thread, kind: SyncKind, object: Option<Handle>, offset: usize) {
    synchronize(t, kind, false, object, offset);
}

/// The thread has run the class's initializers, and is about to let other threads use the class.
pub(crate) fn class_initialized(t: &mut Thread, class: ClassRef) {
    if !t.is_silent() && class.declared_method("<clinit>", "()V").is_some() {
        release(t, SyncKind::ClassInitialization, Some(class.mirror_handle(t)), 0);
        first_uses::note_acquired(t, class);
    }
}

/// The runtime uses a class, or finds that its initializer has failed.
pub(crate) fn class_used(t: &mut Thread, class: ClassRef) {
    for due in if t.is_silent() { Default::default() } else { first_uses::take_due(t, class) } {
        t.scope(|t| acquire(t, SyncKind::ClassInitialization, Some(due.mirror_handle(t)), 0));
    }
}
