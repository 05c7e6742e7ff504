//! The detector in a running VM: its probes, its threads, and when it samples.

use std::cell::UnsafeCell;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use derny_vm::classes::known::ThreadField;
use derny_vm::classes::{ClassRef, MethodRef, Trait};
use derny_vm::heap::{self, roots::Scope};
use derny_vm::known_members;
use derny_vm::object::Obj;
use derny_vm::options::flags;
use derny_vm::probes::{
    Access, Collection, Description, Event, Here, Needs, PerThread, Site, Stack, SyncKind, Synchronization, Tool,
    ToolWord, Wish, dormancy, sampling,
};
use derny_vm::threads::Thread;
use derny_vm::threads::safepoint::{World, stop_the_world};
use fastrand::Rng;
use hashbrown::{HashMap, HashSet};
use parking_lot::Mutex;

use super::algorithm::{Accessor, Actor, Earlier, Operation, Part, ThreadLabel};
use super::edges::Edges;
use super::flags::{PolicyChoice, Settings};
use super::heap_object::{HeapObject, VariableCounts};
use super::java_policy::JavaPolicy;
use super::library::{FINALIZER, HOUSEKEEPERS, Role, Treatment};
use super::live_reports::{Detection, LiveReports, thread_name};
use super::policy::{Policy, generator};
use super::schedule::Schedule;
use super::singletons::is_library_singleton;
use super::sites::{Note, Sites, Task};
use super::standard_streams::StandardStreams;
use super::{local_sampling, quiet};
use crate::selection::Selection;
use crate::snippets::is_tool_class;

known_members! {
    THREAD = "java/lang/Thread" {
        field THREAD_ID = "tid" "J";
    }
}
static THREAD_IS_DAEMON: ThreadField = ThreadField::new("daemon", "Z");

pub struct RaceDetector {
    edges: Edges,
    word: ToolWord,
    locals: PerThread<UnsafeCell<Local>>,
    sites: Sites,
    reports: &'static LiveReports,
    settings: Settings,
    java_policy: OnceLock<JavaPolicy>,
    /// They are looked for only if some edges are quiet.
    standard_streams: OnceLock<StandardStreams>,
    periods: Mutex<Periods>,
    /// The threads that have been started and have not run yet, by their ids.
    starting: Mutex<HashMap<i64, Local>>,
    /// The addresses of the classes whose initializers have released anything.
    initialized: Mutex<HashSet<u32>>,
    /// Whether the finalizer's thread may run the application's code.
    has_finalizers: AtomicBool,
}

struct Periods {
    begun: u64,
    coin: Rng,
    forgetting: Schedule,
}

/// What the detector keeps for each thread.
struct Local {
    actor: Actor,
    /// It is between `StampedLock.tryOptimisticRead` and the validation.
    is_optimistic: bool,
    is_finalizer: bool,
    quiet: quiet::Context,
    started_at: Option<u64>,
    variable_counts: VariableCounts,
}

/// An access that is being checked.
struct Checking<'a> {
    tool: &'a RaceDetector,
    at: &'a Here<'a>,
    site: &'static Site,
    object: Obj<'a>,
    started_at: Option<u64>,
}

impl Accessor for Checking<'_> {
    #[inline]
    fn stack(&mut self) -> u64 {
        self.at.stack().to_bits()
    }

    fn thread_name(&mut self) -> String {
        thread_name(self.at.thread.object())
    }

    #[cold]
    fn raced(&mut self, variable: usize, earlier: Earlier) {
        let Checking { tool, at, site, object, started_at } = *self;
        if is_library_singleton(at.thread, object) {
            return;
        }
        // SAFETY: the record's stack came from `stack`.
        let stacks = [unsafe { Stack::from_bits(earlier.stack) }, at.stack()];
        let detection = Detection { stacks, site: site.id, class: object.class().address(), is_from_tool: false };
        tool.reports.count(detection, object, site, site.event.is_on_element().then_some(variable), || {
            let own = ThreadLabel { name: self.thread_name(), started_at };
            [(earlier.is_write, tool.edges.detector.thread_of(earlier.epoch)), (site.event.is_write(), own)]
        });
    }
}

fn is_housekeeper(thread: Obj) -> bool {
    thread.class().is_in_jdk() && HOUSEKEEPERS.contains(&&*thread_name(Some(thread)))
}

#[inline]
fn note_news(t: &Thread, actor: &Actor) {
    if actor.has_news() {
        t.report_releases();
    }
}

impl RaceDetector {
    pub fn new(settings: Settings, selection: &Arc<Selection>, reports: &'static LiveReports) -> Result<Self, String> {
        if let PolicyChoice::BuiltIn(Policy::LiteRace) = settings.policy {
            local_sampling::enable(settings.rate, settings.seed)?;
        }
        Ok(Self {
            edges: Edges::new()?,
            word: ToolWord::reserve(),
            locals: PerThread::reserve().ok_or("too many tools are on for --races")?,
            sites: Sites::new(selection, &reports.reporter.suppressions, !settings.keeps_all_edges)?,
            reports,
            java_policy: OnceLock::new(),
            standard_streams: OnceLock::new(),
            periods: Mutex::new(Periods {
                begun: 0,
                coin: generator(settings.seed),
                forgetting: Schedule::new(settings.period),
            }),
            settings,
            starting: Mutex::default(),
            initialized: Mutex::default(),
            has_finalizers: false.into(),
        })
    }

    /// # Safety
    /// `t` is the current thread or the world is stopped, and no earlier result for it is in use.
    #[inline(always)]
    #[expect(clippy::mut_from_ref, reason = "the caller vouches for it")]
    unsafe fn local<'t>(&self, t: &'t Thread) -> &'t mut Local {
        let local = self.locals.get(t).unwrap_or_else(|| self.first_local(t));
        // SAFETY: the caller's promise.
        unsafe { &mut *local.get() }
    }

    #[cold]
    fn first_local<'t>(&self, t: &'t Thread) -> &'t UnsafeCell<Local> {
        let started = t.object().and_then(|thread| self.starting.lock().remove(&thread.get::<i64>(THREAD_ID.offset())));
        let local = started.unwrap_or_else(|| self.new_local(self.edges.detector.new_actor(), t.object(), None));
        note_news(t, &local.actor);
        self.locals.get_or_init(t, || UnsafeCell::new(local))
    }

    fn new_local(&self, mut actor: Actor, thread: Option<Obj>, started_at: Option<u64>) -> Local {
        let is_housekeeper = thread.is_some_and(is_housekeeper);
        self.edges.detector.set_contender(&mut actor, !is_housekeeper);
        sampling::recall_excused();
        let is_finalizer = is_housekeeper && thread_name(thread) == FINALIZER;
        let variable_counts = VariableCounts::default();
        Local {
            actor,
            is_optimistic: false,
            is_finalizer,
            quiet: quiet::Context::default(),
            started_at,
            variable_counts,
        }
    }

    #[inline(always)]
    fn view<'t>(&self, object: Obj<'t>, variable_counts: &'t VariableCounts) -> HeapObject<'t> {
        HeapObject { object, word: self.word.of(object), variable_counts }
    }

    #[inline(always)]
    fn operation(t: &Thread, is_write: bool) -> Operation {
        let is_sampled = t.is_sampling() && !t.is_in_upcall() && !dormancy::is_dormant();
        Operation { is_write, is_sampled }
    }

    /// A copy of [`Self::check`] without its loops.
    #[inline(never)]
    fn check_one(&self, at: &Here, site: &'static Site, object: Obj, variable: usize, operation: Operation) {
        self.check(at, site, object, variable..variable + 1, operation);
    }

    #[inline(always)]
    fn check(&self, at: &Here, site: &'static Site, object: Obj, variables: Range<usize>, operation: Operation) {
        // SAFETY: probes run on their own thread, one at a time.
        let local = unsafe { self.local(at.thread) };
        if operation.is_write || !local.is_optimistic {
            let checking = &mut Checking { tool: self, at, site, object, started_at: local.started_at };
            let object = self.view(object, &local.variable_counts);
            self.edges.detector.access(&mut local.actor, &object, variables, operation, checking);
            note_news(at.thread, &local.actor);
        }
    }

    #[inline(always)]
    fn is_quiet(&self, at: &Here, context: &mut quiet::Context, is_acquire: bool, object: Option<Obj>) -> bool {
        self.standard_streams.get().is_some_and(|streams| context.is_quiet(at, is_acquire, object, streams))
    }

    /// The releases that happen once to a thread or a class.
    #[cold]
    fn release_once(&self, at: &Here, local: &mut Local, kind: SyncKind, object: Obj) {
        match kind {
            SyncKind::ThreadStart => {
                let stack = Some(at.stack().to_bits());
                let is_unrelated = self.is_quiet(at, &mut local.quiet, false, None) && quiet::is_blank_worker(object);
                let actor = match is_unrelated {
                    true => self.edges.detector.start_unrelated(stack),
                    false => self.edges.detector.start(&mut local.actor, stack),
                };
                let started = self.new_local(actor, Some(object), stack);
                self.starting.lock().insert(object.get(THREAD_ID.offset()), started);
            }
            SyncKind::ThreadEnd => self.edges.thread_ended(&mut local.actor, THREAD_IS_DAEMON.get::<u8>(object) != 0),
            _ if local.actor.has_news() && !object.mirrored_class().is_in_jdk() => {
                self.initialized.lock().insert(object.mirrored_class().address());
                self.edges
                    .release(&mut local.actor, kind, Some(self.view(object, &local.variable_counts)), 0, || false);
            }
            _ => {}
        }
    }

    /// Gives a measure of the time that was spent in vain.
    fn forget_ordered(&self, world: &mut World, all_or_none: bool) -> usize {
        let (mut starting, has_finalizers) = (self.starting.lock(), self.has_finalizers.load(Relaxed));
        let threads = Vec::from_iter(world.threads().map(|thread| &*thread));
        // SAFETY: the world is stopped, and no probe stops.
        let running = threads.iter().filter_map(|thread| Some(unsafe { &mut *self.locals.get(thread)?.get() }));
        let locals = running.chain(starting.values_mut());
        let mut actors = Vec::from_iter(locals.map(|local| (&mut local.actor, has_finalizers && local.is_finalizer)));
        if all_or_none && !self.edges.detector.can_forget_everything(&actors) {
            return actors.len() * self.edges.detector.slot_count();
        }
        let variable_counts = VariableCounts::default();
        // SAFETY: as above. `sweep` has kept the addresses up to date.
        let kept = unsafe {
            let object_at = |address| Obj::from_address(address).expect("a shadow has an object");
            self.edges.detector.forget_ordered(&mut actors, |address| self.view(object_at(address), &variable_counts))
        };
        for thread in threads {
            // SAFETY: as above, and `actors` is no longer in use.
            if self.locals.get(thread).is_some_and(|local| !unsafe { &*local.get() }.actor.has_news()) {
                thread.ignore_releases();
            }
        }
        kept
    }

    /// Threads that were there before the program may race with it, and so have to count from its start.
    fn greet_threads(&self, world: &mut World) {
        // SAFETY: the world is stopped, and no probe stops.
        world.threads().filter(|thread| thread.object().is_some()).for_each(|thread| _ = unsafe { self.local(thread) });
    }
}

impl Tool for RaceDetector {
    fn name(&self) -> &str {
        "--races"
    }

    fn needs(&self) -> Needs {
        Needs {
            stacks: true,
            period: Some(self.settings.period),
            samples_locally: local_sampling::is_enabled(),
            samples_all_accesses: true,
            ignores_allocations: true,
            synchronization: true,
            acquires_need_word: Some(self.word),
            releases_on_request: true,
            lazy_accesses: true,
            freezes: true,
            skips_local_objects: true,
            skips_repeats: true,
            skips_failed_updates: true,
            ..Needs::default()
        }
    }

    fn prepare(&self, t: &mut Thread) -> Result<(), String> {
        let Settings { rate, seed, .. } = self.settings;
        if let PolicyChoice::File(path) = &self.settings.policy {
            let policy = JavaPolicy::load(t, path, rate, seed)?;
            if let JavaPolicy::Local(_) = self.java_policy.get_or_init(|| policy) {
                local_sampling::enable(rate, seed)?;
            }
        }
        if !flags().forget_ordered_accesses {
            self.edges.detector.add_contender();
        }
        if !self.settings.keeps_all_edges {
            self.standard_streams.get_or_init(|| StandardStreams::find(t));
        }
        // Finding a field takes a lock, which a probe may not wait for.
        t.object().inspect(|&thread| _ = (THREAD_ID.offset(), THREAD_IS_DAEMON.place(thread)));
        self.reports.prepare(t)
    }

    fn finish(&self, t: &mut Thread, status: i32) -> i32 {
        local_sampling::leave(t);
        self.reports.finish(status)
    }

    fn owns(&self, class: ClassRef) -> bool {
        self.java_policy.get().is_some() && is_tool_class(class)
    }

    fn covers(&self, method: MethodRef) -> bool {
        // An object's constructor runs before its finalizer.
        let is_finalizable = method.class().has(Trait::Finalizer) && !method.class().is_in_jdk();
        if is_finalizable && !self.has_finalizers.swap(true, Relaxed) {
            self.edges.detector.add_contender();
            sampling::recall_excused();
        }
        !matches!(self.sites.role_of(method), Role::Plumbing | Role::Trusted) || self.sites.is_quiet_root(method)
    }

    fn plan(&self, site: &Site, wishes: &mut Vec<Wish>) {
        let Some(task) = self.sites.plan(site) else { return };
        let wish = match (task, site.event, self.java_policy.get()) {
            (Task::Cross { is_call: true, .. }, Event::Enter, Some(&JavaPolicy::Local(method))) => {
                Wish::Snippet { method, is_sampled: false }
            }
            _ => Wish::Call { is_sampled: !matches!(task, Task::Cross { .. }) },
        };
        wishes.push(wish);
    }

    fn is_lazy(&self, access: &Description) -> bool {
        self.sites.treatment(access) == Treatment::Lazy
    }

    fn wants_first_uses(&self, class: ClassRef) -> bool {
        self.initialized.lock().contains(&class.address())
    }

    fn access(&self, at: &Here, site: &'static Site, access: Access) {
        self.noted_access(at, site, self.note(site), access);
    }

    fn note(&self, site: &Site) -> u32 {
        Note::new(self.sites.task(site), site.event.is_write()).0
    }

    #[inline(always)]
    fn noted_access(&self, at: &Here, site: &'static Site, note: u32, access: Access) {
        // SAFETY: probes run on their own thread, one at a time, and `check` comes after the last use.
        let (local, detector) = (unsafe { self.local(at.thread) }, &self.edges.detector);
        let object = self.view(access.object, &local.variable_counts);
        let variable = match Note(note).task() {
            Task::CheckField(number) => number as usize,
            Task::CheckElement => access.index(),
            Task::AcquireFreeze => {
                detector.acquire(&mut local.actor, &object, Part::FREEZE);
                return note_news(at.thread, &local.actor);
            }
            _ => return,
        };
        let operation = Self::operation(at.thread, Note(note).is_write());
        if !detector.is_settled(&local.actor, &object, variable, operation) {
            self.check_one(at, site, access.object, variable, operation);
        } else if detector.is_alone(&local.actor) && at.thread.samples(None) && !local_sampling::is_enabled() {
            at.thread.excuse_from_sampling(|| detector.is_alone(&local.actor));
        }
    }

    fn range(&self, at: &Here, site: &'static Site, array: Obj, indices: Range<usize>) {
        self.check(at, site, array, indices, Self::operation(at.thread, site.event.is_write()));
    }

    fn reached(&self, at: &Here, site: &'static Site) {
        let Task::Cross { optimism, is_quiet_root, is_call, method } = self.sites.task(site) else { return };
        if is_quiet_root {
            // SAFETY: probes run on their own thread, one at a time.
            unsafe { self.local(at.thread) }.quiet.cross(site.event == Event::Enter);
        }
        if let Some(is_optimistic) = optimism {
            // SAFETY: probes run on their own thread, one at a time.
            unsafe { self.local(at.thread) }.is_optimistic = is_optimistic;
        }
        match site.event {
            Event::Enter if is_call => local_sampling::enter_backing_off(at.thread, method as usize),
            Event::Exit if is_call => local_sampling::exit(at.thread),
            _ => {}
        }
    }

    fn frozen(&self, at: &Here, site: &'static Site, object: Obj) {
        // SAFETY: probes run on their own thread, one at a time.
        let (Local { actor, variable_counts, .. }, detector) = (unsafe { self.local(at.thread) }, &self.edges.detector);
        let referent = || site.field.and_then(|field| object.get_ref(field.offset()));
        let is_written = |referent| detector.may_be_written(&self.view(referent, variable_counts));
        if actor.has_news() && (at.thread.is_sampling() || referent().is_some_and(is_written)) {
            detector.freeze(actor, &self.view(object, variable_counts));
        }
    }

    #[inline(always)]
    fn synchronized(&self, at: &Here, edge: Synchronization<Obj>) {
        use SyncKind::{ClassInitialization, ThreadEnd, ThreadStart};
        // SAFETY: probes run on their own thread, one at a time.
        let local = unsafe { self.local(at.thread) };
        let object = edge.object.map(|object| self.view(object, &local.variable_counts));
        let is_quiet = || self.is_quiet(at, &mut local.quiet, edge.is_acquire, edge.object);
        match (edge.is_acquire, edge.kind, edge.object) {
            (true, kind, _) => {
                self.edges.acquire(&mut local.actor, kind, object, edge.offset, is_quiet);
                // That makes a contender of the thread.
                if kind == SyncKind::Shutdown {
                    sampling::recall_excused();
                }
                note_news(at.thread, &local.actor);
            }
            (false, kind @ (ThreadStart | ThreadEnd | ClassInitialization), Some(object)) => {
                self.release_once(at, local, kind, object);
            }
            (false, kind, _) => self.edges.release(&mut local.actor, kind, object, edge.offset, is_quiet),
        }
    }

    fn samples_next_period(&self, t: &mut Thread) -> bool {
        // Calls do not overlap, so nobody waits for this lock.
        let Periods { begun, coin, forgetting } = &mut *self.periods.lock();
        let period = std::mem::replace(begun, *begun + 1);
        if period == 0 {
            stop_the_world(t, |world| self.greet_threads(world));
        }
        let samples = match self.java_policy.get() {
            Some(policy) => policy.samples_period(t, period),
            None => !local_sampling::is_enabled() && coin.f64() < self.settings.rate,
        };
        if samples {
            forgetting.note_sampling(period);
        } else if self.edges.detector.remembers() && flags().forget_ordered_accesses {
            forgetting.run(period, |all_or_none| stop_the_world(t, |world| self.forget_ordered(world, all_or_none)));
        }
        samples
    }

    fn is_idle(&self) -> bool {
        flags().forget_ordered_accesses && !self.edges.detector.has_rivals()
    }

    fn sweep(&self, scope: Scope, survivor: &mut dyn FnMut(usize) -> Option<usize>) {
        let survivor = |address| survivor(address).map(|address| (address, heap::is_young(address)));
        // SAFETY: the collector has stopped the world.
        unsafe { self.edges.detector.sweep(scope == Scope::Everything, survivor) };
    }

    fn collected(&self, _: &mut World, collection: Collection) {
        if collection.has_pending_references {
            self.edges.references_pending();
        }
    }

    fn thread_detaching(&self, t: &Thread) {
        local_sampling::leave(t);
        if let Some(local) = self.locals.get(t) {
            // SAFETY: it is the current thread, which is in no probe.
            self.edges.detector.retire(&mut unsafe { &mut *local.get() }.actor);
        }
    }
}
