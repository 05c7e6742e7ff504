//! The tool behind `--trace`. An access costs a few stores into the thread's log, and takes no lock.

use std::cell::UnsafeCell;
use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use derny_classfile::{Kind, access};
use derny_vm::heap::Scope;
use derny_vm::model::classes::known::THREAD_NAME;
use derny_vm::model::classes::{FieldRef, MethodRef};
use derny_vm::model::object::{Obj, layout};
use derny_vm::probes::virtual_threads::{self, id_of};
use derny_vm::probes::{
    Access, Collection, Description, Event, Followed, Here, Needs, PerThread, Site, Synchronization, Tool, ToolWord,
    Wish,
};
use derny_vm::threads::Thread;
use derny_vm::threads::safepoint::{World, stop_the_world};
use hashbrown::HashMap;
use parking_lot::Mutex;

use super::format::{self, COLLECTOR, Ending, EventKind, Header, first_word, tag};
use super::log::{Log, short_address};
use super::stream::Stream;
use crate::memory_model::accesses::treatment_of;
use crate::memory_model::library::{Role, Treatment};
use crate::memory_model::order::Edge;
use crate::memory_model::quiet::Quiet;
use crate::selection::Selection;

const DESERIALIZER: &str = "java/io/ObjectStreamClass$FieldReflector";
/// How many object ids a thread takes at a time.
const ID_BATCH: u32 = 1024;
/// In words.
const DEATH_BATCH: usize = 1 << 12;
/// In characters. The rest of a thread's name is left out.
const LONGEST_NAME: usize = 1000;

pub struct Tracer {
    selection: Arc<Selection>,
    events: Vec<EventKind>,
    traces_deaths: bool,
    traces_values: bool,
    quiet: Quiet,
    /// An object's id, or zero. Once it has one, the stream has defined its class.
    id_word: ToolWord,
    logs: PerThread<UnsafeCell<Log>>,
    /// Its holder never stops.
    shared: Mutex<Shared>,
}

struct Shared {
    stream: Stream,
    /// Those of the attached threads, by the thread's id.
    logs: BTreeMap<u32, LogPointer>,
    /// The threads that are not mounted, by their ids in Java, each with its count of quiet roots.
    unmounted: HashMap<i64, (format::Thread, u32)>,
    last_thread: u32,
    next_id: u32,
    /// The objects with an id that are in no log's list.
    identified: Followed<u32>,
}

struct LogPointer(*mut Log);

// SAFETY: other threads follow it only while the world is stopped.
unsafe impl Send for LogPointer {}

impl Shared {
    /// # Safety
    /// The world has to be stopped.
    unsafe fn empty_all_logs(&mut self) {
        for pointer in self.logs.values() {
            // SAFETY: a log is listed until its thread detaches, and no thread stops while it uses its own.
            let log = unsafe { &mut *pointer.0 };
            log.empty_into(&mut self.stream);
            self.identified.append(&mut log.identified);
        }
    }
}

/// The classes that publish objects through plain stores, beside a fence or an atomic operation.
fn orders_by_plain_accesses(method: MethodRef) -> bool {
    let class = method.class();
    class.loader.is_boot() && Role::of(class.name(), true, |_| false) == Role::Ordering
}

/// The field whose freeze stands for those of all the final fields of its class.
fn is_first_frozen(field: FieldRef) -> bool {
    let is_frozen = |field: &FieldRef| {
        field.is(access::FINAL) && !field.is_static() && field.kind == Kind::Reference && field.flat.is_none()
    };
    field.class().fields().find(is_frozen) == Some(field)
}

/// Whether reflection or deserialization sets a final field of the application's there, which freezes its object.
#[inline]
fn sets_final(site: &Site) -> bool {
    let is_frozen = |field: FieldRef| {
        field.access & (access::FINAL | access::STATIC) == access::FINAL && !field.class().is_in_jdk()
    };
    site.event == Event::FieldWrite
        && site.kind == Kind::Reference
        && site.field.is_some_and(is_frozen)
        && !site.method.is_constructor()
}

fn name_of(t: &Thread) -> String {
    t.object().map(virtual_threads::name_of).unwrap_or_default().chars().take(LONGEST_NAME).collect()
}

#[inline]
fn access_word(at: &Here, tag: u32, site: &Site) -> u32 {
    first_word(tag, site.id) | if at.thread.is_in_upcall() { format::IN_UPCALL } else { 0 }
}

impl Tracer {
    pub fn new(stream: Stream, events: Vec<EventKind>, selection: Arc<Selection>) -> Result<Self, String> {
        let (logs, unmounted, identified) = Default::default();
        Ok(Self {
            selection,
            traces_deaths: events.contains(&EventKind::Deaths),
            traces_values: events.contains(&EventKind::Values),
            events,
            quiet: Quiet::new(false),
            id_word: ToolWord::reserve(),
            logs: PerThread::reserve().ok_or("--trace: too many tools are on")?,
            shared: Mutex::new(Shared { stream, logs, unmounted, last_thread: COLLECTOR, next_id: 1, identified }),
        })
    }

    fn traces(&self, kind: EventKind) -> bool {
        self.events.contains(&kind)
    }

    /// Each event calls this once, and `body` does not stop.
    #[inline(always)]
    fn with_log(&self, t: &Thread, body: impl FnOnce(&mut Log)) {
        let log = self.logs.get(t).unwrap_or_else(|| self.new_log(t));
        // SAFETY: the thread is running, so no other looks at its log, and calls of this do not nest.
        body(unsafe { &mut *log.get() })
    }

    #[cold]
    fn new_log<'t>(&self, t: &'t Thread) -> &'t UnsafeCell<Log> {
        let log = self.logs.get_or_init(t, UnsafeCell::default);
        // SAFETY: it has just been made.
        self.open(t, unsafe { &mut *log.get() });
        log
    }

    /// Makes `log` that of the current thread, which is new or has been mounted again.
    fn open(&self, t: &Thread, log: &mut Log) {
        let mut shared = self.shared.lock();
        let known = t.object().and_then(|thread| shared.unmounted.remove(&id_of(thread)));
        (log.thread, log.quiet.roots) = known.unwrap_or_else(|| {
            shared.last_thread += 1;
            let thread = format::Thread { id: shared.last_thread, name: name_of(t) };
            log.records.extend(&format::definition(tag::THREAD, &thread));
            (thread, 0)
        });
        log.name_address = 0;
        shared.logs.insert(log.thread.id, LogPointer(log));
        // SAFETY: the log stays where it is until it is closed, and is borrowed only in `with_log`, or while the world
        // is stopped.
        unsafe { t.record_into((&raw mut log.records).expose_provenance()) };
    }

    /// `last_act` is shown the thread's log, if that is open.
    fn close(&self, t: &Thread, last_act: impl FnOnce(&mut Log)) {
        if self.logs.get(t).is_none() {
            return;
        }
        self.with_log(t, |log| {
            if self.shared.lock().logs.remove(&log.thread.id).is_some() {
                last_act(log);
                let mut shared = self.shared.lock();
                log.empty_into(&mut shared.stream);
                shared.identified.append(&mut log.identified);
                log.thread.id = COLLECTOR;
            }
        });
        // SAFETY: zero names no buffer.
        unsafe { t.record_into(0) };
    }

    #[inline(always)]
    fn record<const WORDS: usize>(&self, log: &mut Log, words: [u32; WORDS]) {
        if !log.records.has_room(WORDS) {
            self.publish(log);
        }
        log.records.extend(&words.map(u32::to_le_bytes));
    }

    /// Puts what the thread has recorded before all that other threads will publish from now on.
    #[inline(never)]
    fn publish(&self, log: &mut Log) {
        log.empty_into(&mut self.shared.lock().stream);
    }

    #[inline(always)]
    fn id(&self, log: &mut Log, object: Obj) -> u32 {
        match self.id_word.of(object).load(Acquire) {
            0 => self.identify_late(log, object),
            id => id,
        }
    }

    /// For an object whose allocation was not traced. Several threads may meet it at once.
    #[inline(never)]
    fn identify_late(&self, log: &mut Log, object: Obj) -> u32 {
        let id = self.unused_id(log, object);
        match self.id_word.of(object).compare_exchange(0, id, AcqRel, Acquire) {
            Ok(_) => self.follow(log, object, id),
            Err(earlier) => earlier,
        }
    }

    #[inline]
    fn unused_id(&self, log: &mut Log, object: Obj) -> u32 {
        if log.meets(object.class()) {
            self.shared.lock().stream.definitions.add_class(object.class());
        }
        log.ids.next().unwrap_or_else(|| self.first_of_more_ids(log))
    }

    #[cold]
    fn first_of_more_ids(&self, log: &mut Log) -> u32 {
        let mut shared = self.shared.lock();
        let first = shared.next_id;
        match first.checked_add(ID_BATCH) {
            Some(end) => shared.next_id = end,
            None => _ = shared.stream.end(Ending::OutOfIds),
        }
        log.ids = first + 1..first.saturating_add(ID_BATCH);
        first
    }

    #[inline]
    fn follow(&self, log: &mut Log, object: Obj, id: u32) -> u32 {
        if self.traces_deaths {
            log.identified.add(object, id);
        }
        id
    }

    /// Its id, address and class.
    #[inline(always)]
    fn describe(&self, log: &mut Log, object: Obj) -> [u32; 3] {
        [self.id(log, object), short_address(object.address()), object.class().address()]
    }

    /// It follows the record of the access.
    fn record_value(&self, at: &Here, site: &Site, access: Access) {
        self.with_log(at.thread, |log| {
            let [id, address, class] = self.describe(log, access.object);
            let index = if site.field.is_some() { 0 } else { access.index() as u32 };
            let [low, high] = match access.reference {
                Some(object) => [self.id(log, object), object.class().address()],
                None => [access.bits as u32, (access.bits >> 32) as u32],
            };
            let letter = format::TYPES.iter().find(|row| row.1 == site.kind).map_or(0, |row| row.0.into());
            self.record(log, [first_word(tag::VALUE, site.id), id, address, class, index, letter, low, high]);
        });
    }

    /// `Thread.setName` synchronizes, so that is soon enough to look.
    fn follow_renaming(&self, t: &Thread, log: &mut Log) {
        let address = Obj::address_or_null(t.object().and_then(|thread| thread.get_ref(&THREAD_NAME)));
        if std::mem::replace(&mut log.name_address, address) != address && log.thread.name != name_of(t) {
            log.thread.name = name_of(t);
            self.publish(log);
            log.records.extend(&format::definition(tag::THREAD, &log.thread));
        }
    }
}

impl Tool for Tracer {
    fn name(&self) -> &str {
        "--trace"
    }

    fn needs(&self) -> Needs {
        let synchronization = self.traces(EventKind::Synchronization);
        Needs {
            synchronization,
            stacks: synchronization,
            values: self.traces_values,
            records: Some(self.id_word),
            throws: self.traces(EventKind::Throws),
            ignores_blocks: true,
            publication: synchronization,
            ignores_allocations: !self.traces(EventKind::Allocations),
            ..Needs::default()
        }
    }

    fn prepare(&self, t: &mut Thread) -> Result<(), String> {
        if derny_vm::heap::end() > 1 << (32 + format::ADDRESS_SHIFT) {
            return Err("--trace needs a heap of at most 30 GB, as a trace holds addresses in 32 bits".into());
        }
        self.quiet.prepare(t);
        // Finding the field takes a lock, which an event may not wait for.
        THREAD_NAME.offset();
        t.object().map(id_of);
        let (derny, array_base) = (env!("CARGO_PKG_VERSION").into(), layout::array_base() as u8);
        self.shared.lock().stream.begin(&Header { derny, events: self.events.clone(), array_base });
        Ok(())
    }

    fn finish(&self, t: &mut Thread, status: i32) -> i32 {
        stop_the_world(t, |_| {
            let mut shared = self.shared.lock();
            // SAFETY: the world is stopped.
            unsafe { shared.empty_all_logs() };
            let ending = shared.stream.end(Ending::Complete);
            let output = &shared.stream.output;
            if let Some(warning) = ending.warning().filter(|_| ending != Ending::Cut) {
                _ = writeln!(std::io::stderr(), "derny: {}: {warning}", output.name());
            }
            output.finish(status)
        })
    }

    fn covers(&self, method: MethodRef) -> bool {
        let orders =
            || orders_by_plain_accesses(method) || self.quiet.is_root(method) || method.class().name() == DESERIALIZER;
        self.selection.includes(method) || self.traces(EventKind::Synchronization) && orders()
    }

    fn may_cover_library(&self) -> bool {
        self.selection.may_include_library()
    }

    fn plan(&self, site: &Site, wishes: &mut Vec<Wish>) {
        let kind = match site.event {
            _ if sets_final(site) && self.traces(EventKind::Synchronization) => {
                return wishes.push(Wish::Call { is_sampled: false });
            }
            Event::FieldRead | Event::ArrayRead => EventKind::Reads,
            Event::FieldWrite | Event::ArrayWrite => EventKind::Writes,
            Event::Allocation => EventKind::Allocations,
            Event::Throw => EventKind::Throws,
            Event::Freeze if !site.method.class().is_in_jdk() && site.field.is_some_and(is_first_frozen) => {
                EventKind::Synchronization
            }
            Event::Enter | Event::Exit
                if self.traces(EventKind::Synchronization) && self.quiet.is_root(site.method) =>
            {
                return wishes.push(Wish::Call { is_sampled: false });
            }
            _ => return,
        };
        if self.traces(kind) && self.selection.includes(site.method) {
            wishes.push(Wish::Call { is_sampled: false });
            wishes.extend(
                (kind == EventKind::Reads && self.traces_values).then_some(Wish::CallAfterRead { is_sampled: false }),
            );
        }
    }

    fn first_word(&self, site: &Site) -> Option<u32> {
        let tag = if site.field.is_some() { tag::FIELD } else { tag::ELEMENT };
        (site.event.is_access() && !sets_final(site)).then(|| first_word(tag, site.id))
    }

    fn is_lazy(&self, access: &Description) -> bool {
        let role = match access.method.class().is_in_jdk() {
            false => Role::Application,
            true if orders_by_plain_accesses(access.method) => Role::Ordering,
            true => return false,
        };
        treatment_of(access, role, |_| false) == Treatment::Lazy
    }

    #[inline(always)]
    fn access(&self, at: &Here, site: &'static Site, access: Access) {
        if sets_final(site) && self.traces(EventKind::Synchronization) {
            self.frozen(at, site, access.object);
            if !(self.traces(EventKind::Writes) && self.selection.includes(site.method)) {
                return;
            }
        }
        self.with_log(
            at.thread,
            #[inline(always)]
            |log| {
                let [id, address, class] = self.describe(log, access.object);
                match site.field {
                    Some(_) => self.record(log, [access_word(at, tag::FIELD, site), id, address]),
                    None => self
                        .record(log, [access_word(at, tag::ELEMENT, site), id, address, class, access.index() as u32]),
                }
            },
        );
        if self.traces_values && site.event.is_write() {
            self.record_value(at, site, access);
        }
    }

    fn was_read(&self, at: &Here, site: &'static Site, access: Access) {
        self.record_value(at, site, access);
    }

    fn thrown(&self, at: &Here, site: &'static Site, exception: Obj) {
        self.with_log(at.thread, |log| {
            let [id, address, class] = self.describe(log, exception);
            self.record(log, [first_word(tag::THROW, site.id), id, address, class]);
        });
    }

    fn range(&self, at: &Here, site: &'static Site, array: Obj, indices: Range<usize>) {
        self.with_log(at.thread, |log| {
            let ([id, address, class], first) = (self.describe(log, array), access_word(at, tag::RANGE, site));
            self.record(log, [first, id, address, class, indices.start as u32, indices.len() as u32]);
        });
    }

    fn allocated(&self, at: &Here, site: &'static Site, object: Obj) {
        self.with_log(at.thread, |log| {
            // No other thread has seen it yet.
            if self.id_word.of(object).load(Acquire) == 0 {
                let id = self.unused_id(log, object);
                self.id_word.of(object).store(self.follow(log, object, id), Release);
            }
            let [id, address, class] = self.describe(log, object);
            let length = if object.class().is_array() { object.length() as u32 } else { 0 };
            self.record(log, [first_word(tag::ALLOCATION, site.id), id, address, class, length]);
        });
    }

    fn reached(&self, at: &Here, site: &'static Site) {
        self.with_log(at.thread, |log| log.quiet.cross(site.event == Event::Enter));
    }

    fn frozen(&self, at: &Here, site: &'static Site, object: Obj) {
        self.with_log(at.thread, |log| {
            let [id, address, class] = self.describe(log, object);
            self.record(log, [first_word(tag::FREEZE, site.id), id, address, class]);
            self.publish(log);
        });
    }

    /// A release is published before it happens and an acquire after, which is what orders the file.
    fn synchronized(&self, at: &Here, edge: Synchronization<Obj>) {
        let first = first_word(tag::SYNCHRONIZATION, edge.site(at.thread).map_or(format::NO_SITE, |site| site.id));
        let kind = format::sync_code(edge.kind) | if edge.is_acquire { format::ACQUIRES } else { 0 };
        self.with_log(at.thread, |log| {
            self.follow_renaming(at.thread, log);
            let seen = Edge { kind: edge.kind, is_acquire: edge.is_acquire, object: edge.object, offset: edge.offset };
            let kind = kind | if self.quiet.judge(&mut log.quiet, at, seen) { format::QUIET } else { 0 };
            let [id, address, class] = edge.object.map_or([0; 3], |object| self.describe(log, object));
            self.record(log, [first, id, address, class, kind, edge.offset as u32, (edge.offset >> 32) as u32]);
            self.publish(log);
        });
    }

    fn sweep(&self, scope: Scope, survivor: &mut dyn FnMut(usize) -> Option<usize>) {
        let mut shared = self.shared.lock();
        // SAFETY: the world is stopped during a collection.
        unsafe { shared.empty_all_logs() };
        let (Shared { stream, identified, .. }, mut deaths) = (&mut *shared, Vec::new());
        identified.sweep(scope, survivor, |id| {
            deaths.extend([first_word(tag::DEATH, 0), id].map(u32::to_le_bytes));
            if deaths.len() == DEATH_BATCH {
                stream.add(COLLECTOR, &deaths);
                deaths.clear();
            }
        });
        stream.add(COLLECTOR, &deaths);
    }

    fn collected(&self, _: &mut World, collection: Collection) {
        // Pending references are an edge from every thread, whose logs `sweep` has just emptied.
        let synchronizes = collection.has_pending_references && self.traces(EventKind::Synchronization);
        if self.traces(EventKind::Collections) || synchronizes {
            let bits = u32::from(collection.scope != Scope::Young) | u32::from(collection.has_pending_references) << 1;
            self.shared.lock().stream.add(COLLECTOR, &[first_word(tag::COLLECTION, bits).to_le_bytes()]);
        }
    }

    /// The acquire that comes next has no release to publish what it follows.
    fn thread_attaching(&self, t: &mut Thread) {
        if self.traces(EventKind::Synchronization) {
            // SAFETY: the world is stopped.
            stop_the_world(t, |_| unsafe { self.shared.lock().empty_all_logs() });
        }
    }

    fn thread_detaching(&self, t: &Thread) {
        self.close(t, |log| self.record(log, [first_word(tag::DETACH, 0)]));
    }

    fn thread_leaving(&self, t: &Thread) {
        let Some(id) = t.object().map(id_of) else { return };
        self.close(t, |log| _ = self.shared.lock().unmounted.insert(id, (log.thread.clone(), log.quiet.roots)));
    }

    fn thread_arrived(&self, t: &Thread) {
        if self.logs.get(t).is_some() {
            self.with_log(t, |log| self.open(t, log));
        }
    }
}
