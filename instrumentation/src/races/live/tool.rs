//! What the detector does at each probe.

use std::cell::UnsafeCell;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use derny_vm::base::options::flags;
use derny_vm::heap::Scope;
use derny_vm::model::classes::{ClassRef, MethodRef, Shape};
use derny_vm::model::object::Obj;
use derny_vm::probes::virtual_threads::id_of;
use derny_vm::probes::{
    Access, Collection, Description, Event, Here, Needs, PerThread, Site, Stack, SyncKind, Synchronization, Tool, Wish,
    dormancy,
};
use derny_vm::threads::Thread;
use derny_vm::threads::probe_state::masks;
use derny_vm::threads::safepoint::World;
use derny_vm::threads::virtual_threads::is_virtual;
use hashbrown::{HashMap, HashSet};
use parking_lot::Mutex;

use super::circumstances::{self, Lock};
use super::contenders::{Contenders, Duty};
use super::heap_object::{HeapObject, generation_at, show_referents};
use super::local::{Checking, Local};
use super::local_sampling;
use super::periods::Periods;
use super::pressure::Pressure;
use super::reports::LiveReports;
use super::sites::{Check, Sites, Task};
use super::unmounted::Unmounted;
use crate::java_code::is_tool_class;
use crate::memory_model::library::{FORKING, NESTED_TASK, Role, Treatment, is_leaf};
use crate::memory_model::order::Edge;
use crate::memory_model::quiet::{Quiet, is_scheduling};
use crate::races::algorithm::{Absent, Actor, Kind, Note, Object, Operation};
use crate::races::edges::Edges;
use crate::races::java_policy::JavaPolicy;
use crate::races::policy::{Decides, Policy};
use crate::races::settings::{PolicyChoice, Settings};
use crate::selection::Selection;

pub struct RaceDetector {
    pub(super) edges: Edges,
    locals: PerThread<UnsafeCell<Local>>,
    sites: Sites,
    quiet: Quiet,
    pub(super) circumstances: circumstances::Table,
    pub(super) reports: &'static LiveReports,
    settings: Settings,
    pub(super) java_policy: OnceLock<JavaPolicy>,
    pub(super) periods: Periods,
    /// The threads that have been started and have not run yet, by their ids.
    starting: Mutex<HashMap<i64, Local>>,
    pub(super) unmounted: Mutex<Unmounted>,
    /// The threads that may have read a final field of an object that was published by a race.
    with_excuses: Mutex<HashSet<usize>>,
    /// The addresses of the classes whose initializers have released anything.
    initialized: Mutex<HashSet<u32>>,
    pub(super) pressure: Pressure,
    pub(super) contenders: Contenders,
}

impl RaceDetector {
    pub fn new(settings: Settings, selection: &Arc<Selection>, reports: &'static LiveReports) -> Result<Self, String> {
        if let PolicyChoice::BuiltIn(Policy { decides: Decides::Calls(new), .. }) = settings.policy {
            local_sampling::enable(settings.request, Some(new))?;
        }
        masks::widen_watch_bits();
        let quiet = Quiet::new(settings.keeps_all_edges);
        Ok(Self {
            edges: Edges::new()?,
            locals: PerThread::reserve().ok_or("too many tools are on for --races")?,
            sites: Sites::new(selection, &reports.reporter.suppressions, settings.request.rate == 1.0)?,
            quiet,
            circumstances: circumstances::Table::new(),
            reports,
            java_policy: OnceLock::new(),
            periods: Periods::new(&settings),
            settings,
            starting: Mutex::default(),
            unmounted: Mutex::default(),
            with_excuses: Mutex::default(),
            initialized: Mutex::default(),
            pressure: Pressure::default(),
            contenders: Contenders::default(),
        })
    }

    /// # Safety
    /// `t` is the current thread or the world is stopped, and no earlier result for it is in use.
    #[inline(always)]
    #[expect(clippy::mut_from_ref, reason = "the caller vouches for it")]
    pub(super) unsafe fn local<'t>(&self, t: &'t Thread) -> &'t mut Local {
        let local = self.locals.get(t).unwrap_or_else(|| self.first_local(t));
        // SAFETY: the caller's promise.
        unsafe { &mut *local.get() }
    }

    #[cold]
    fn first_local<'t>(&self, t: &'t Thread) -> &'t UnsafeCell<Local> {
        let started = t.object().and_then(|thread| self.starting.lock().remove(&id_of(thread)));
        let mut local = started
            .unwrap_or_else(|| self.new_local(self.edges.detector.new_actor(), self.contenders.duty_of(t), None));
        local.tell(t);
        self.locals.get_or_init(t, || UnsafeCell::new(local))
    }

    /// Gives the thread's vacant [`Local`], or a new one, its next actor.
    ///
    /// # Safety
    /// As for [`Self::local`].
    #[expect(clippy::mut_from_ref, reason = "the caller vouches for it")]
    pub(super) unsafe fn local_with<'t>(&self, t: &'t Thread, actor: Actor) -> &'t mut Local {
        let mut actor = Some(actor);
        let new = || UnsafeCell::new(Local::new(actor.take().expect("it is made once"), None, Duty::Program));
        // SAFETY: the caller's promise.
        let local = unsafe { &mut *self.locals.get_or_init(t, new).get() };
        actor.into_iter().for_each(|actor| local.actor = actor);
        local
    }

    pub(super) fn note_excuses(&self, t: &Thread) {
        self.with_excuses.lock().insert(t.address());
    }

    fn new_local(&self, mut actor: Actor, duty: Duty, started_at: Option<u64>) -> Local {
        Contenders::admit(&self.edges.detector, &mut actor, duty);
        Local::new(actor, started_at, duty)
    }

    /// Lets `body` change all threads, those that have yet to run too, and tells the VM.
    pub(super) fn with_all_locals<R>(
        &self,
        world: &mut World,
        body: impl FnOnce(&mut dyn Iterator<Item = (Option<&Thread>, &mut Local)>) -> R,
    ) -> R {
        let threads = Vec::from_iter(world.threads().map(|thread| &*thread));
        // SAFETY: the world is stopped, no probe stops, and the two passes do not overlap.
        let locals = || threads.iter().filter_map(|&t| Some((t, unsafe { &mut *self.locals.get(t)?.get() })));
        let running = || locals().filter(|(_, local)| !local.is_vacant);
        let mut starting = self.starting.lock();
        let result = body(
            &mut running().map(|(t, local)| (Some(t), local)).chain(starting.values_mut().map(|local| (None, local))),
        );
        running().for_each(|(t, local)| local.tell(t));
        result
    }

    #[inline(always)]
    fn keep_told(&self, t: &Thread, local: &mut Local) {
        if local.has_changed() {
            local.tell(t);
        }
    }

    #[inline(always)]
    fn check(&self, at: &Here, site: &'static Site, object: Obj, variables: Range<usize>, kind: Kind) {
        // SAFETY: probes run on their own thread, one at a time.
        let (t, local, detector) = (at.thread, unsafe { self.local(at.thread) }, &self.edges.detector);
        let is_sampled = t.is_sampling() && !t.is_in_upcall() && !dormancy::is_dormant();
        if local.is_optimistic || t.is_sampling() && (!is_sampled || detector.is_alone(&local.actor)) {
            self.pass_over(t, &local.actor);
            if local.is_optimistic && !kind.is_write() {
                return;
            }
        }
        let object = HeapObject { object, variable_counts: &local.variable_counts };
        let checking = &mut Checking { tool: self, at, site, object, notes: &mut local.notes };
        detector.access(&mut local.actor, &object, variables, Operation { kind, is_sampled }, checking);
        self.keep_told(t, local);
    }

    /// The access gets less than a later one to the same place may need.
    #[cold]
    fn pass_over(&self, t: &Thread, actor: &Actor) {
        t.forget_repeats();
        if self.edges.detector.is_alone(actor) && t.samples(None) && !local_sampling::is_enabled() {
            t.excuse_from_sampling(|| self.edges.detector.is_alone(actor));
        }
    }

    /// A copy of [`Self::check`] that serves the rare kinds.
    #[inline(never)]
    fn check_range(&self, at: &Here, site: &'static Site, object: Obj, variables: Range<usize>, kind: Kind) {
        self.check(at, site, object, variables, kind);
    }

    /// An atomic read is after the write that it sees, and so after what that has released.
    #[inline(never)]
    fn check_atomic(&self, at: &Here, site: &'static Site, access: Access, variable: usize, check: Check) {
        if check.acquires {
            let edge =
                Edge { kind: SyncKind::Volatile, is_acquire: true, object: Some(access.object), offset: access.offset };
            self.order(at, edge);
        }
        self.check_range(at, site, access.object, variable..variable + 1, check.kind);
    }

    #[inline(never)]
    fn read_final(&self, at: &Here, access: Access) {
        // SAFETY: probes run on their own thread, one at a time.
        let Local { actor, variable_counts, notes, .. } = unsafe { self.local(at.thread) };
        let object = HeapObject { object: access.object, variable_counts };
        let Some(frozen) = self.edges.detector.unheard_freeze(actor, &object) else { return };
        // SAFETY: the access is a read of a final reference.
        let Some(referent) = (unsafe { access.object.read_ref(access.offset) }) else { return };
        // SAFETY: the thread is running, and the search starts from an object.
        let referents = |address, visit: &mut dyn FnMut(usize)| unsafe { show_referents(address, visit) };
        notes.excuses.note(referent.address(), frozen, referents);
        self.note_excuses(at.thread);
    }

    #[inline(never)]
    fn freeze(&self, t: &Thread, object: Obj) {
        // SAFETY: probes run on their own thread, one at a time.
        let Local { actor, variable_counts, .. } = unsafe { self.local(t) };
        self.edges.detector.freeze(actor, &HeapObject { object, variable_counts });
        t.forget_repeated_writes();
    }

    #[inline(always)]
    fn order(&self, at: &Here, edge: Edge<Obj>) {
        // SAFETY: probes run on their own thread, one at a time.
        let local = unsafe { self.local(at.thread) };
        let Edge { kind, is_acquire, object, offset } = edge;
        if !is_acquire && local.quiet.is_unheard(at, kind) {
            return at.thread.forget_repeated_writes();
        }
        let view = object.map(|object| HeapObject { object, variable_counts: &local.variable_counts });
        let stack = (kind == SyncKind::ThreadStart && !is_acquire).then(|| at.stack().to_bits());
        let (version, mut was_quiet) = (local.actor.version(), false);
        let is_quiet = || {
            was_quiet = self.quiet.judge(&mut local.quiet, at, Edge { kind, is_acquire, object, offset });
            was_quiet
        };
        let seen = Edge { kind, is_acquire, object: view, offset };
        if let Some((started, thread)) = self.edges.synchronize(&mut local.actor, seen, stack, is_quiet).zip(object) {
            self.welcome(*started, thread);
        }
        if !is_acquire && !local.actor.is_resting() {
            at.thread.forget_repeats();
        } else if was_quiet || version != local.actor.version() {
            // The same release would now do something else.
            at.thread.forget_repeated_writes();
        }
        self.keep_told(at.thread, local);
    }

    #[cold]
    fn welcome(&self, started: Absent, thread: Obj) {
        if is_virtual(thread) {
            return self.welcome_virtual(id_of(thread), started);
        }
        self.pressure.note_thread(self.edges.detector.slot_count());
        let started_at = started.started_at;
        // The JDK has started its housekeeping threads before any probe fires.
        let local = self.new_local(self.edges.detector.settle(started), Duty::Program, started_at);
        self.starting.lock().insert(id_of(thread), local);
    }

    /// The kinds that reports or the VM have to know of too.
    #[inline(never)]
    fn order_rarely(&self, at: &Here, edge: Edge<Obj>, site: Option<&Site>) {
        // SAFETY: probes run on their own thread, one at a time, and `order` comes after the last use.
        let (Local { actor, variable_counts, notes, is_ending, .. }, detector) =
            (unsafe { self.local(at.thread) }, &self.edges.detector);
        let object = edge.object.map(|object| HeapObject { object, variable_counts });
        let is_in = |name| site.is_some_and(|site| site.method.name() == name);
        match (edge.kind, edge.is_acquire, object) {
            (SyncKind::Task, true, Some(task)) => {
                let submission = detector.note_of(&task, Note::Submission).filter(|&bits| bits != 0);
                // SAFETY: that note holds zero or the bits of a stack.
                notes
                    .circumstances
                    .begin_task(submission.map(|bits| unsafe { Stack::from_bits(bits) }), is_in(NESTED_TASK));
            }
            // A forked task is part of the one that was submitted. There may be so many that each must cost little.
            (SyncKind::Task, false, Some(task)) if is_in(FORKING) => {
                let is_heard = actor.has_news() || at.thread.is_sampling();
                let stack = is_heard.then(|| notes.circumstances.task().unwrap_or_else(|| at.stack()));
                stack.inspect(|stack| detector.set_note(actor, &task, Note::Submission, stack.to_bits()));
            }
            (SyncKind::Task, false, _) if is_scheduling(at.stack()) => return,
            (SyncKind::Task, false, Some(task)) => {
                // Of one that is submitted from several places, it is not known which submission a run is for.
                let bits = at.stack().to_bits();
                // SAFETY: as above.
                let frames = |bits| unsafe { Stack::from_bits(bits) }.frames().map(|frame| (frame.method, frame.bci));
                let is_same = |old| old == bits || old != 0 && frames(old).eq(frames(bits));
                let is_clear = detector.note_of(&task, Note::Submission).is_none_or(is_same);
                detector.set_note(actor, &task, Note::Submission, if is_clear { bits } else { 0 });
            }
            (SyncKind::ThreadEnd, false, _) => *is_ending = notes.started_at.is_some(),
            (SyncKind::ClassInitialization, false, Some(class)) if actor.has_news() => {
                let class = class.object.mirrored_class();
                self.initialized.lock().extend((!class.is_in_jdk()).then(|| class.address()));
            }
            _ => {}
        }
        self.order(at, edge);
        // That has made a contender of the thread.
        if edge.kind == SyncKind::Shutdown {
            masks::recall_excused();
        }
    }
}

impl Tool for RaceDetector {
    fn name(&self) -> &str {
        "--races"
    }

    fn needs(&self) -> Needs {
        Needs {
            stacks: true,
            period: Some(self.settings.request.longest_period),
            samples_locally: local_sampling::is_enabled(),
            samples_all_accesses: true,
            ignores_allocations: true,
            ignores_blocks: true,
            synchronization: true,
            synchronization_on_request: true,
            loses_interest: self.settings.request.rate < 1.0 && !local_sampling::is_enabled(),
            publication: true,
            skips_redundant: true,
            ..Needs::default()
        }
    }

    fn prepare(&self, t: &mut Thread) -> Result<(), String> {
        let request = self.settings.request;
        if let PolicyChoice::File(file) = &self.settings.policy {
            let policy = JavaPolicy::load(t, file, request, local_sampling::call_decided)?;
            if let JavaPolicy::Local(_) = self.java_policy.get_or_init(|| policy) {
                local_sampling::enable(request, None)?;
            }
        }
        if !flags().forget_ordered_accesses {
            self.edges.detector.add_contender();
        }
        self.quiet.prepare(t);
        let prepared = self.contenders.prepare(t);
        prepared.map_err(|thrown| format!("the JDK's cleaner failed to start: {}", t.catch(thrown).class(t)))?;
        // Finding a field takes a lock, which a probe may not wait for.
        t.object().map(id_of);
        self.reports.prepare(t)
    }

    fn finish(&self, t: &mut Thread, status: i32) -> i32 {
        local_sampling::leave(t);
        self.java_policy.get().inspect(|policy| policy.tell_of_races(t, &self.reports.reporter));
        self.reports.finish(status)
    }

    fn owns(&self, class: ClassRef) -> bool {
        self.java_policy.get().is_some() && is_tool_class(class)
    }

    fn covers(&self, method: MethodRef) -> bool {
        self.contenders.note_class(&self.edges.detector, method.class());
        !matches!(self.sites.role_of(method), Role::Plumbing | Role::Trusted) || self.quiet.is_root(method)
    }

    fn plan(&self, site: &Site, wishes: &mut Vec<Wish>) {
        let Some(task) = self.sites.plan(site, &self.quiet) else { return };
        let wish = match (task, site.event, self.java_policy.get()) {
            (Task::Cross { is_call: true, .. }, Event::Enter, Some(&JavaPolicy::Local(method))) => {
                Wish::Snippet { method, is_sampled: false }
            }
            _ => Wish::Call { is_sampled: !matches!(task, Task::Cross { .. } | Task::SetFinal | Task::NoteAllocation) },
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
        Check::pack(self.sites.task(site), site)
    }

    #[inline(always)]
    fn noted_access(&self, at: &Here, site: &'static Site, note: u32, access: Access) {
        let (task, check) = Check::unpack(note);
        let variable = match task {
            Task::CheckField(number) => number as usize,
            Task::CheckElement => access.index(),
            Task::ReadFinal => return self.read_final(at, access),
            Task::SetFinal => return self.freeze(at.thread, access.object),
            _ => return,
        };
        match check.kind {
            Kind::Read => self.check(at, site, access.object, variable..variable + 1, Kind::Read),
            Kind::Write => self.check(at, site, access.object, variable..variable + 1, Kind::Write),
            _ => self.check_atomic(at, site, access, variable, check),
        }
    }

    fn range(&self, at: &Here, site: &'static Site, array: Obj, indices: Range<usize>) {
        self.check_range(at, site, array, indices, Kind::new(site.event.is_write(), false));
    }

    fn allocated(&self, at: &Here, _: &'static Site, object: Obj) {
        // SAFETY: probes run on their own thread, one at a time.
        let Local { actor, variable_counts, .. } = unsafe { self.local(at.thread) };
        let object = HeapObject { object, variable_counts };
        if object.variables() > 0 {
            self.edges.detector.set_note(actor, &object, Note::Allocation, at.stack().to_bits());
        }
    }

    fn reached(&self, at: &Here, site: &'static Site) {
        let Task::Cross { optimism, is_quiet_root, ends_task, is_call, method } = self.sites.task(site) else { return };
        // SAFETY: probes run on their own thread, one at a time.
        let local = unsafe { self.local(at.thread) };
        if is_quiet_root {
            local.quiet.cross(site.event == Event::Enter);
        }
        if ends_task {
            local.notes.circumstances.end_task();
        }
        local.is_optimistic = optimism.unwrap_or(local.is_optimistic);
        match site.event {
            Event::Enter if is_call => local_sampling::ask_and_enter(at.thread, method as usize),
            Event::Exit if is_call => local_sampling::exit(at.thread),
            _ => {}
        }
    }

    fn frozen(&self, at: &Here, site: &'static Site, object: Obj) {
        let Some(referent) = site.field.and_then(|field| object.get_ref(field)) else { return };
        let leads_on = || referent.class().shape != Shape::PrimitiveArray && !is_leaf(referent.class().name());
        if referent.watch_bits() != 0 || leads_on() {
            self.freeze(at.thread, object);
        }
    }

    #[inline(always)]
    fn synchronized(&self, at: &Here, synchronization: Synchronization<Obj>) {
        use SyncKind::*;
        let Synchronization { kind, is_acquire, object, offset, .. } = synchronization;
        let edge = || Edge { kind, is_acquire, object, offset };
        match (kind, object) {
            (Monitor | Volatile | Atomic | Lazy | Opaque | Fence, _) => self.order(at, edge()),
            (Lock | SharedLock, Some(lock)) => {
                let lock = self::Lock::Concurrent { class: lock.class(), is_shared: kind == SharedLock };
                // SAFETY: probes run on their own thread, one at a time.
                unsafe { self.local(at.thread) }.notes.circumstances.cross_lock(lock, is_acquire);
            }
            _ => self.order_rarely(at, edge(), (kind == Task).then(|| synchronization.site(at.thread)).flatten()),
        }
    }

    fn samples_next_period(&self, t: &mut Thread) -> bool {
        self.begin_period(t)
    }

    fn period_length(&self) -> Option<u64> {
        Some(self.periods.length())
    }

    fn sampling_changed(&self, world: &mut World, samples: bool) {
        self.change_mode(world, samples);
    }

    fn wants_collection(&self) -> bool {
        self.pressure.is_high(self.edges.detector.size()) || self.edges.detector.has_huge_clocks()
    }

    fn is_idle(&self) -> bool {
        flags().forget_ordered_accesses && !self.edges.detector.has_rivals()
    }

    fn sweep(&self, scope: Scope, survivor: &mut dyn FnMut(usize) -> Option<usize>) {
        for &thread in self.with_excuses.lock().iter() {
            // SAFETY: the collector has stopped the world, and a thread takes itself off the list before it leaves.
            unsafe { self.local(&*(thread as *const Thread)) }.notes.excuses.sweep(survivor);
        }
        self.unmounted.lock().excuses.values_mut().for_each(|excuses| excuses.sweep(survivor));
        let survivor = |address| survivor(address).map(|address| (address, generation_at(address)));
        // SAFETY: the collector has stopped the world.
        let survived = unsafe { self.edges.detector.sweep(scope == Scope::Everything, survivor) };
        self.pressure.note_collection(self.edges.detector.size(), survived);
    }

    fn collected(&self, world: &mut World, collection: Collection) {
        if self.edges.detector.has_huge_clocks() {
            self.forget_everything(world);
        }
        if collection.has_pending_references {
            self.edges.references_pending();
        }
    }

    fn thread_detaching(&self, t: &Thread) {
        local_sampling::leave(t);
        self.with_excuses.lock().remove(&std::ptr::from_ref(t).addr());
        // SAFETY: it is the current thread, which is in no probe.
        if let Some(local) = self.locals.get(t).map(|local| unsafe { &mut *local.get() })
            && !std::mem::replace(&mut local.is_vacant, true)
        {
            self.edges.detector.retire(&mut local.actor);
        }
    }

    fn thread_leaving(&self, t: &Thread) {
        self.unmount(t);
    }

    fn thread_arrived(&self, t: &Thread) {
        self.mount(t);
    }
}
