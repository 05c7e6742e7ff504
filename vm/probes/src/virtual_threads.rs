//! Probes follow a virtual thread from carrier to carrier, and see nothing of how it is scheduled.
//!
//! The library's carriers and their helpers are silent, and the classes that mount and park a thread have no probes. So
//! a virtual thread has the same events as a platform thread: its start, its end and its interrupts.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use derny_code::frames::java_frames;
use derny_model::classes::known::{self, KnownField};
use derny_model::classes::{Mark, MethodRef};
use derny_model::handles::{Global, Handle};
use derny_model::known_members;
use derny_model::object::Obj;
use derny_runtime::objects::strings;
use derny_runtime::watcher::SyncKind;
use derny_threads::Thread;
use derny_threads::probe_state::{MOST_JAVA_TOOLS, masks};
use derny_threads::virtual_threads::is_virtual;
use parking_lot::Mutex;

use crate::setup::{are_on, has_tools, tools};
use crate::site::{Description, Event};
use crate::{first_uses, report, sampling};

static ID: KnownField = KnownField::new(&known::THREAD, "tid", "J");
static CONTAINER: KnownField = KnownField::new(&known::THREAD, "container", "Ljdk/internal/vm/ThreadContainer;");

known_members! {
    CARRIER_THREAD = "jdk/internal/misc/CarrierThread" {}
    FLOCK = "jdk/internal/misc/ThreadFlock" {
        field FLOCK_COUNT = "threadCount" "I";
    }
    FLOCK_CONTAINER = "jdk/internal/misc/ThreadFlock$ThreadContainerImpl" {
        field CONTAINER_FLOCK = "flock" "Ljdk/internal/misc/ThreadFlock;";
    }
}

/// The `Vm.threadState`s of the threads that are not mounted, by the thread's id, each with its tool.
static JAVA_STATES: Mutex<BTreeMap<i64, Vec<(usize, Global)>>> = Mutex::new(BTreeMap::new());

/// How many virtual threads have been started and have yet to run, and the number at which their starters next wait.
static BACKLOG: AtomicIsize = AtomicIsize::new(0);
static BACKLOG_LIMIT: AtomicIsize = AtomicIsize::new(SHORT_BACKLOG);
const SHORT_BACKLOG: isize = 1024;

/// `Thread.threadId`.
pub fn id_of(thread: Obj) -> i64 {
    thread.get(&ID)
}

/// A thread's name. Most virtual threads have none, and go by their id as in `toString`.
pub fn name_of(thread: Obj) -> String {
    match thread.get_ref(&known::THREAD_NAME).map(strings::to_rust).unwrap_or_default() {
        name if name.is_empty() && is_virtual(thread) => format!("VirtualThread[#{}]", id_of(thread)),
        name => name,
    }
}

/// Whether the method is one of those that mount, park and wake virtual threads.
pub fn schedules(method: MethodRef) -> bool {
    let class = method.class();
    class.loader.is_boot()
        && (["java/lang/VirtualThread", "jdk/internal/vm/Continuation"]
            .iter()
            .any(|name| class.name().starts_with(name))
            || known::THREAD.is(class) && matches!(method.name(), "setInterrupt" | "clearInterrupt"))
}

/// Whether an acquire or release in such a method is one of the program's: an interrupt, or a look at the thread's end.
pub(crate) fn concerns_program(edge: &Description) -> bool {
    let is_of = |known: &KnownField| edge.field.is_some_and(|field| known.is(field));
    let sees_end = is_of(&known::VIRTUAL_THREAD_STATE) && edge.event == Event::Acquire(SyncKind::Volatile);
    known::VIRTUAL_THREAD.is(edge.method.class())
        && !edge.method.has(Mark::ChangesCurrentThread)
        && (sees_end || is_of(&known::THREAD_INTERRUPTED))
}

/// Whether `thread`, which `t` is about to start, only serves virtual threads: a carrier, a timer or a poller.
pub fn is_scheduler(t: &Thread, thread: Handle) -> bool {
    let is_for_them = || {
        let starter = java_frames(t).map(|frame| frame.method).find(|method| !known::THREAD.is(method.class()));
        starter.is_some_and(|it| {
            schedules(it) || it.class().is_in_jdk() && it.class().name().starts_with("sun/nio/ch/Poller")
        })
    };
    has_tools()
        && (CARRIER_THREAD.is(thread.class(t)) || t.is_scheduler() && t.virtual_object().is_none() || is_for_them())
}

/// `Thread.setCurrentThread`.
#[inline]
pub fn switch_to(t: &mut Thread, thread: Handle) {
    if has_tools() { switch_with_tools(t, thread) } else { t.set_current_object(thread.get(t)) }
}

#[inline(never)]
fn switch_with_tools(t: &mut Thread, thread: Handle) {
    if let Some(id) = t.object().map(id_of).filter(|_| !t.context.probes.is_off) {
        tools().iter().for_each(|tool| tool.thread_leaving(t));
        let states =
            Vec::from_iter((0..MOST_JAVA_TOOLS).filter_map(|tool| Some((tool, Global::new(t.java_state(tool)?)))));
        if !states.is_empty() {
            JAVA_STATES.lock().insert(id, states);
        }
        forget_thread(t);
    }
    t.set_current_object(thread.get(t));
    t.context.probes.is_off = !are_on() || t.is_scheduler() && t.virtual_object().is_none();
    if !t.context.probes.is_off {
        let states = JAVA_STATES.lock().remove(&id_of(thread.get(t)));
        states.into_iter().flatten().for_each(|(tool, state)| t.set_java_state(tool, Some(state.get(t))));
        sampling::follow_period(t);
        tools().iter().for_each(|tool| tool.thread_arrived(t));
    }
}

/// Clears what `t` holds for the Java thread that is leaving it.
fn forget_thread(t: &mut Thread) {
    (0..MOST_JAVA_TOOLS).for_each(|tool| t.set_java_state(tool, None));
    masks::recall_excused();
    first_uses::forget_all(t);
    t.forget_repeats();
}

/// `t` has reported that it starts a virtual thread. Tools slow new threads down more than their starter, which would
/// fill the memory with threads that have yet to run. So it lets the carriers catch up, for as long as they do.
pub(crate) fn after_starting(t: &mut Thread) {
    report::after_starting_thread(t);
    let mut backlog = BACKLOG.fetch_add(1, Relaxed) + 1;
    if backlog > BACKLOG_LIMIT.load(Relaxed) {
        while backlog > SHORT_BACKLOG / 4 {
            t.while_stopped(|| std::thread::sleep(Duration::from_micros(500)));
            if std::mem::replace(&mut backlog, BACKLOG.load(Relaxed)) <= backlog {
                break;
            }
        }
        BACKLOG_LIMIT.store(backlog + SHORT_BACKLOG, Relaxed);
    }
}

/// The mounted thread is about to run its first code.
pub fn started(t: &mut Thread) {
    if !t.is_silent() {
        BACKLOG.fetch_sub(1, Relaxed);
    }
    let this = t.object().map(|object| t.handle(object));
    report::acquire(t, SyncKind::ThreadStart, this, 0);
}

/// The mounted thread has run its last code. Its carrier will make the stores that show that, but is silent.
pub fn ended(t: &mut Thread) {
    let Some(this) = t.object().filter(|_| !t.is_silent()).map(|object| t.handle(object)) else { return };
    report::release(t, SyncKind::ThreadEnd, Some(this), 0);
    report::release(t, SyncKind::Volatile, Some(this), known::VIRTUAL_THREAD_STATE.offset());
    // That of a `StructuredTaskScope`, whose `join` waits for the count.
    if let Some(container) = this.field(t, &CONTAINER).filter(|container| FLOCK_CONTAINER.is(container.class(t))) {
        report::release(t, SyncKind::Volatile, container.field(t, &CONTAINER_FLOCK), FLOCK_COUNT.offset());
    }
    tools().iter().for_each(|tool| tool.thread_detaching(t));
    forget_thread(t);
    t.context.probes.is_off = true;
}
