//! Runs an [analysis] on a trace, or a [`Listener`] in its place. The same trace and settings always give the same report.
//!
//! A trace has sites and no stacks, so only the application's own accesses are checked, and a stack is one frame.

pub mod analysis;
mod happens_before;
mod prediction;
mod sampler;

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use analysis::{Analysis, Label, Synchronization, Variables};
use derny_classfile::Kind;
use derny_vm::base::output::Output;
use derny_vm::probes::{Mode, SyncKind};
use derny_vm::threads::Thread;
use hashbrown::HashMap;
use sampler::Sampler;

use super::algorithm::Kind as AccessKind;
use super::policy::Request;
use super::report_file::{self, Frame};
use super::reporter::{Reporter, Sighting, Variable};
use super::settings::PolicyChoice;
use super::suppressions::Suppressions;
use crate::memory_model::library::{FieldTraits, OPTIMISTIC_READ, Role, STAMPED_LOCK, Treatment};
use crate::memory_model::order::{Edge, acquires_first};
use crate::trace::{self, Event, Place, Reader, Site, What};

#[derive(Clone, Debug)]
pub struct Settings {
    pub analysis: analysis::Named,
    pub policy: PolicyChoice,
    pub request: Request,
    /// Whether the library's synchronization for its own sake orders the program too.
    pub keeps_all_edges: bool,
}

/// The Java code of a replay.
pub trait Listener {
    /// It comes before the policy is asked about the event.
    fn meet(&mut self, event: &Event);
    /// Whether it takes the place of the analysis.
    fn has_tools(&self) -> bool;
    fn hear(&mut self, t: &mut Thread, event: &Event, is_sampling: bool) -> Vec<Finding>;
}

/// A race that a [`Listener`] has found.
pub struct Finding {
    pub location: String,
    pub index: Option<usize>,
    /// The earlier one first.
    pub sides: [Side; 2],
}

pub struct Side {
    pub thread: String,
    pub is_write: bool,
    pub frame: Option<Frame>,
}

impl Side {
    fn sighting(self, started_at: Option<Frame>) -> Sighting {
        let access = report_file::Access {
            kind: if self.is_write { report_file::AccessKind::Write } else { report_file::AccessKind::Read },
            thread: self.thread,
            stack: Vec::from_iter(self.frame.clone()),
            truncated: true,
            started_at: Vec::from_iter(started_at),
            submitted_at: Vec::new(),
            locks: Vec::new(),
        };
        Sighting { access, application_frame: self.frame, called_class: None }
    }
}

pub struct Replay {
    analysis: Box<dyn Analysis>,
    keeps_all_edges: bool,
    reporter: Reporter,
    sampler: Sampler,
    threads: HashMap<u32, ThreadState>,
    /// The site that has started each `Thread` that has yet to run.
    starting: HashMap<u32, u32>,
    sites: HashMap<u32, (Arc<Site>, Treatment)>,
    /// By the two sites and the array's class.
    counts: HashMap<(u32, u32, u32), &'static AtomicU64>,
}

#[derive(Default)]
struct ThreadState {
    /// As it was at the thread's last checked access.
    name: String,
    started_at: Option<u32>,
    is_optimistic: bool,
}

impl Replay {
    /// `race_status` is what [`Self::finish`] gives if a race is reported. A policy in Java needs a `vm`.
    pub fn new(
        settings: Settings,
        suppressions: Suppressions,
        file: Option<Output>,
        race_status: u8,
        vm: Option<&mut Thread>,
    ) -> Result<Self, String> {
        let (threads, starting, sites, counts) = Default::default();
        Ok(Self {
            analysis: (settings.analysis.new)()?,
            keeps_all_edges: settings.keeps_all_edges,
            reporter: Reporter::new(suppressions, file, race_status.into()),
            sampler: Sampler::new(settings.policy, settings.request, vm)?,
            threads,
            starting,
            sites,
            counts,
        })
    }

    /// Reports each race as it is found.
    pub fn run(&mut self, reader: &mut Reader<impl Read>) -> Result<(), trace::Error> {
        while let Some(event) = reader.next_event()? {
            self.take(None, &event);
        }
        Ok(())
    }

    /// The same with Java code.
    pub(crate) fn run_in_vm(
        &mut self,
        t: &mut Thread,
        reader: &mut Reader<impl Read>,
        listener: &mut impl Listener,
    ) -> Result<(), trace::Error> {
        while let Some(event) = reader.next_event()? {
            listener.meet(&event);
            if listener.has_tools() {
                if let (What::Access { .. }, Some(site)) = (&event.what, event.site) {
                    self.sampler.samples(Some(t), event.thread.id, site.id);
                }
                for Finding { location, index, sides } in
                    t.scope(|t| listener.hear(t, &event, self.sampler.is_sampling))
                {
                    let variable = Variable { location, index, allocated_at: Vec::new() };
                    self.reporter.report(variable, sides.map(|side| side.sighting(None)));
                }
            } else {
                self.take(Some(t), &event);
            }
            self.sampler.java_policy.inspect(|policy| policy.tell_of_races(t, &self.reporter));
        }
        Ok(())
    }

    /// Completes the report, and gives the exit status.
    pub fn finish(self, status: i32) -> i32 {
        crate::figures::finish(self.reporter.finish(self.sampler.summary(), status))
    }

    fn take(&mut self, vm: Option<&mut Thread>, event: &Event) {
        let (thread, treatment) = (event.thread.id, event.site.map(|site| self.treatment(site)));
        match event.what {
            What::Access { object, is_write, address, .. } => {
                let (object, offset) = (object.id, address.wrapping_sub(object.address) as usize);
                let edge = |kind, is_acquire| Edge { kind, is_acquire, object: Some(object), offset };
                match treatment {
                    Some(Treatment::Lazy) => self.synchronize(event, edge(SyncKind::Lazy, !is_write), false),
                    Some(Treatment::FinalReference) if is_write => {}
                    Some(Treatment::FinalReference) => self.analysis.read_final(thread, object),
                    Some(Treatment::Checked) if event.site.is_some_and(|site| acquires_first(site.mode, is_write)) => {
                        self.synchronize(event, edge(SyncKind::Volatile, true), false);
                        self.access(vm, event, true);
                    }
                    _ => self.access(vm, event, treatment == Some(Treatment::Checked)),
                }
            }
            What::Synchronization { kind, is_acquire, object, offset, is_quiet } => {
                let edge = Edge { kind, is_acquire, object: object.map(|object| object.0.id), offset: offset as usize };
                let is_by_stack = !matches!(kind, SyncKind::ThreadEnd | SyncKind::ClassInitialization);
                self.synchronize(event, edge, is_quiet && !(self.keeps_all_edges && is_by_stack));
            }
            What::Freeze { object, .. } => self.analysis.freeze(thread, object.id),
            What::Death { object } => self.analysis.died(object),
            What::Collection { has_pending_references, .. } => self.analysis.collected(has_pending_references),
            What::Detached => {
                self.analysis.detached(thread);
                self.sampler.forget(thread);
            }
            What::Allocation { .. } | What::Value { .. } | What::Throw { .. } | What::Named => {}
        }
    }

    fn treatment(&mut self, site: &Arc<Site>) -> Treatment {
        let new = || {
            let class = &site.method.class;
            let role = Role::of(&class.name.replace('.', "/"), class.is_in_jdk, |_| true);
            if role != Role::Application || site.is_exempt {
                return (Arc::clone(site), Treatment::Ignored);
            }
            let field = site.field.as_ref().map(|field| {
                let rule = self.reporter.suppressions.making_lazy(|| format!("{}.{}", field.class.name, field.name));
                let races_on_purpose = rule.inspect(|hits| _ = hits.fetch_add(1, Relaxed)).is_some();
                FieldTraits {
                    name: &field.name,
                    flags: field.flags,
                    is_frozen: !field.class.is_in_jdk,
                    races_on_purpose,
                }
            });
            let kind = site.field.as_ref().map_or(Kind::Void, |field| field.kind());
            (Arc::clone(site), role.treatment(kind, site.mode, field))
        };
        self.sites.entry(site.id).or_insert_with(new).1
    }

    fn synchronize(&mut self, event: &Event, edge: Edge<u32>, is_quiet: bool) {
        let (thread, state) = (event.thread.id, self.threads.entry(event.thread.id).or_default());
        // Each method of the lock looks at its volatile state.
        if let Some(site) = event.site.filter(|site| site.method.class.name.split('.').eq(STAMPED_LOCK.split('/'))) {
            state.is_optimistic = site.method.name == OPTIMISTIC_READ;
        }
        match (edge.kind, edge.is_acquire, edge.object) {
            (SyncKind::ThreadStart, false, Some(object)) => {
                self.starting.extend(event.site.map(|site| (object, site.id)))
            }
            (SyncKind::ThreadStart, true, Some(object)) => {
                state.started_at = self.starting.remove(&object);
                self.analysis.begin(thread, object);
            }
            _ => {}
        }
        let calls_out = edge.kind == SyncKind::Wait || event.site.is_none_or(|site| site.calls_out);
        self.analysis.synchronize(Synchronization { thread, edge, is_quiet, calls_out });
    }

    fn access(&mut self, vm: Option<&mut Thread>, event: &Event, is_checked: bool) {
        let (Some(site), &What::Access { object, ref place, is_write, is_in_upcall, .. }) = (event.site, &event.what)
        else {
            return;
        };
        let (thread, state) = (event.thread.id, self.threads.entry(event.thread.id).or_default());
        if state.name != event.thread.name {
            state.name.clone_from(&event.thread.name);
        }
        let (label, mut races) = (Label { thread, site: site.id, is_write }, Vec::new());
        let access = analysis::Access {
            label,
            object: object.id,
            variables: match place {
                Place::Field(field) => Variables::Field { offset: field.offset, is_static: field.is_static() },
                Place::Elements { indices, .. } => Variables::Elements(indices.clone()),
            },
            kind: AccessKind::new(is_write, site.mode != Mode::Plain),
            is_sampled: is_checked && self.sampler.samples(vm, thread, site.id) && !is_in_upcall,
            is_checked: is_checked && (is_write || !state.is_optimistic),
            holds_library_object: site.field.as_ref().is_some_and(|field| field.descriptor.starts_with("Ljava/util/")),
        };
        self.analysis.access(&access, &mut |index, earlier| races.push((index, earlier)));
        races.into_iter().for_each(|(index, earlier)| self.report(place, index, [earlier, label]));
    }

    fn report(&mut self, place: &Place, index: usize, labels: [Label; 2]) {
        let class = if let Place::Elements { array_class, .. } = place { array_class.id } else { 0 };
        let key = (labels[0].site, labels[1].site, class);
        if let Some(count) = self.counts.get(&key) {
            count.fetch_add(1, Relaxed);
            return;
        }
        let (location, index) = match place {
            Place::Field(field) => (format!("{}.{}", field.class.name, field.name), None),
            Place::Elements { array_class, .. } => (array_class.name.clone(), Some(index)),
        };
        let variable = Variable { location, index, allocated_at: Vec::new() };
        self.counts.insert(key, self.reporter.report(variable, labels.map(|label| self.sighting(label))));
    }

    fn sighting(&self, Label { thread, site, is_write }: Label) -> Sighting {
        let frame = |id: u32| self.sites.get(&id).map(|site| site.0.frame());
        let state = self.threads.get(&thread);
        let side =
            Side { thread: state.map(|state| state.name.clone()).unwrap_or_default(), is_write, frame: frame(site) };
        side.sighting(state.and_then(|state| frame(state.started_at?)))
    }
}
