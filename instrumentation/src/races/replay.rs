//! Runs the detector on a trace. The same trace and settings always give the same report.
//!
//! A trace has sites and no stacks, so only the application's own accesses are checked, a stack is one frame, and no
//! edge is quiet.

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use derny_classfile::Kind;
use derny_vm::output::Output;
use derny_vm::probes::{Mode, SyncKind};
use fastrand::Rng;
use hashbrown::HashMap;

use super::algorithm::{Accessor, Actor, Earlier, Operation, Part, PlainObject, ThreadLabel};
use super::edges::Edges;
use super::library::{FieldTraits, OPTIMISTIC_READ, Role, STAMPED_LOCK, Treatment};
use super::policy::{BackOff, Policy, generator};
use super::report_file::{Access, AccessKind, Frame, Summary};
use super::reporter::{Reporter, Sighting};
use super::suppressions::Suppressions;
use crate::trace::{self, Event, Place, Reader, Site, What};

/// A trace does not say how long an array is, so each so many elements count as an object.
const PIECE_LENGTH: u32 = 16;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub policy: Policy,
    pub rate: f64,
    pub seed: u64,
    /// In accesses.
    pub period: u64,
}

pub struct Replay {
    edges: Edges,
    reporter: Reporter,
    sampler: Sampler,
    objects: Objects,
    /// Objects that have died since their shadows were last freed.
    deaths: usize,
    threads: HashMap<u32, ThreadState>,
    /// By the id of the `Thread`.
    starting: HashMap<u32, ThreadState>,
    sites: HashMap<u32, (Arc<Site>, Treatment)>,
    /// By the two sites and the array's class.
    counts: HashMap<(u64, u32, u32), &'static AtomicU64>,
}

struct ThreadState {
    actor: Actor,
    started_at: Option<u64>,
    is_optimistic: bool,
    /// A trace has no calls, so LiteRace backs off from each site instead.
    back_offs: HashMap<u32, BackOff>,
}

#[derive(PartialEq, Eq, Hash)]
enum Piece {
    Field(u32),
    Elements(u32),
    Clocks(u64),
}

#[derive(Default)]
struct Objects(HashMap<u32, HashMap<Piece, PlainObject>>);

impl Objects {
    fn get(&mut self, id: u32, piece: Piece) -> &PlainObject {
        let variables = if let Piece::Elements(_) = piece { PIECE_LENGTH as usize } else { 1 };
        self.0.entry(id).or_default().entry(piece).or_insert_with(|| PlainObject::new(id as usize, variables, 0))
    }
}

struct Sampler {
    settings: Settings,
    random: Rng,
    is_sampling: bool,
    accesses: u64,
    sampled_accesses: u64,
    sampled_periods: u64,
}

impl Sampler {
    fn samples(&mut self, thread: &mut ThreadState, site: u32) -> bool {
        let Settings { policy, rate, period, .. } = self.settings;
        if policy == Policy::LiteRace {
            self.is_sampling = thread.back_offs.entry(site).or_default().samples_call(rate, &mut self.random);
        } else if self.accesses.is_multiple_of(period) {
            self.is_sampling = self.random.f64() < rate;
            self.sampled_periods += u64::from(self.is_sampling);
        }
        self.accesses += 1;
        self.sampled_accesses += u64::from(self.is_sampling);
        self.is_sampling
    }
}

struct Checking<'e> {
    site: u32,
    thread: &'e str,
    races: Vec<(usize, Earlier)>,
}

impl Accessor for Checking<'_> {
    fn stack(&mut self) -> u64 {
        self.site.into()
    }

    fn thread_name(&mut self) -> String {
        self.thread.into()
    }

    fn raced(&mut self, variable: usize, earlier: Earlier) {
        self.races.push((variable, earlier));
    }
}

impl ThreadState {
    fn new(actor: Actor, started_at: Option<u64>) -> Self {
        Self { actor, started_at, is_optimistic: false, back_offs: HashMap::new() }
    }
}

impl Replay {
    /// `race_status` is what [`Self::finish`] gives if a race is reported.
    pub fn new(
        settings: Settings,
        suppressions: Suppressions,
        file: Option<Output>,
        race_status: u8,
    ) -> Result<Self, String> {
        let random = generator(settings.seed);
        Ok(Self {
            edges: Edges::new()?,
            reporter: Reporter::new(suppressions, file, race_status.into()),
            sampler: Sampler {
                settings,
                random,
                is_sampling: false,
                accesses: 0,
                sampled_accesses: 0,
                sampled_periods: 0,
            },
            objects: Objects::default(),
            deaths: 0,
            threads: HashMap::new(),
            starting: HashMap::new(),
            sites: HashMap::new(),
            counts: HashMap::new(),
        })
    }

    /// Reports each race as it is found.
    pub fn run(&mut self, reader: &mut Reader<impl Read>) -> Result<(), trace::Error> {
        while let Some(event) = reader.next_event()? {
            self.take(&event);
        }
        Ok(())
    }

    /// Completes the report, and gives the exit status.
    pub fn finish(self) -> i32 {
        let Sampler { settings, accesses, sampled_accesses, sampled_periods, .. } = self.sampler;
        let summary = Summary {
            rate: Some(settings.rate),
            effective_rate: Some(sampled_accesses as f64 / accesses.max(1) as f64),
            policy: Some(settings.policy.name().into()),
            seed: Some(settings.seed),
            period: Some(settings.period),
            periods: accesses.div_ceil(settings.period),
            sampled_periods,
            ..Summary::default()
        };
        self.reporter.finish(summary, 0)
    }

    fn take(&mut self, event: &Event) {
        let treatment = event.site.map(|site| self.treatment(site));
        match event.what {
            What::Access { object, ref place, is_write, is_in_upcall, .. } => match (treatment, place) {
                (Some(Treatment::Checked), _) => self.check(event, object.id, place, is_write, is_in_upcall),
                (Some(Treatment::Lazy), Place::Field(field)) => {
                    self.synchronize(event, SyncKind::Lazy, !is_write, Some(object.id), field.offset.into());
                }
                (Some(Treatment::FinalReference), _) if !is_write => {
                    let actor = &mut thread_of(&mut self.threads, &self.edges, event).actor;
                    self.edges.detector.acquire(actor, &self.objects.get(object.id, Piece::Clocks(0)), Part::FREEZE);
                }
                _ => {}
            },
            What::Synchronization { kind, is_acquire, object, offset } => {
                self.synchronize(event, kind, is_acquire, object.map(|(object, _)| object.id), offset);
            }
            What::Freeze { object, .. } => {
                let actor = &mut thread_of(&mut self.threads, &self.edges, event).actor;
                self.edges.detector.freeze(actor, &self.objects.get(object.id, Piece::Clocks(0)));
            }
            What::Death { object } => self.deaths += usize::from(self.objects.0.remove(&object).is_some()),
            What::Collection { has_pending_references, .. } => self.collected(has_pending_references),
            What::Detached => {
                if let Some(mut thread) = self.threads.remove(&event.thread.id) {
                    self.edges.detector.retire(&mut thread.actor);
                }
            }
            What::Allocation { .. } | What::Named => {}
        }
    }

    fn collected(&mut self, has_pending_references: bool) {
        if has_pending_references {
            self.edges.references_pending();
        }
        if self.deaths > self.objects.0.len() / 2 {
            self.deaths = 0;
            // A damaged trace may use a dead object's id again, but never its word.
            let survivor = |id: usize| self.objects.0.contains_key(&(id as u32)).then_some((id, false));
            // SAFETY: a replay has one thread.
            unsafe { self.edges.detector.sweep(true, survivor) };
        }
    }

    fn treatment(&mut self, site: &Arc<Site>) -> Treatment {
        let new = || {
            let class = &site.method.class;
            let role = Role::of(&class.name.replace('.', "/"), class.is_in_jdk, |_| true);
            if role != Role::Application || site.mode != Mode::Plain {
                return (Arc::clone(site), Treatment::Ignored);
            }
            let field = site.field.as_ref().map(|field| {
                let rule = self.reporter.suppressions.making_lazy(|| format!("{}.{}", field.class.name, field.name));
                let races_on_purpose = rule.inspect(|hits| _ = hits.fetch_add(1, Relaxed)).is_some();
                FieldTraits {
                    name: &field.name,
                    flags: field.flags,
                    is_in_jdk: field.class.is_in_jdk,
                    races_on_purpose,
                }
            });
            (Arc::clone(site), role.treatment(site.field.as_ref().map_or(Kind::Void, |field| field.kind()), field))
        };
        self.sites.entry(site.id).or_insert_with(new).1
    }

    fn synchronize(&mut self, event: &Event, kind: SyncKind, is_acquire: bool, object: Option<u32>, offset: u64) {
        let started = object.filter(|_| kind == SyncKind::ThreadStart && is_acquire);
        if let Some(started) = started.and_then(|id| self.starting.remove(&id)) {
            self.threads.insert(event.thread.id, started);
        }
        let thread = thread_of(&mut self.threads, &self.edges, event);
        // Each method of the lock looks at its volatile state.
        if let Some(site) = event.site.filter(|site| site.method.class.name.split('.').eq(STAMPED_LOCK.split('/'))) {
            thread.is_optimistic = site.method.name == OPTIMISTIC_READ;
        }
        match (kind, is_acquire, object) {
            (SyncKind::ThreadStart, false, Some(id)) => {
                let site = event.site.map(|site| site.id.into());
                self.starting.insert(id, ThreadState::new(self.edges.detector.start(&mut thread.actor, site), site));
            }
            (SyncKind::ThreadEnd, false, _) => self.edges.thread_ended(&mut thread.actor, false),
            _ => {
                let object = object.map(|id| self.objects.get(id, Piece::Clocks(offset)));
                match is_acquire {
                    true => self.edges.acquire(&mut thread.actor, kind, object, offset as usize, || false),
                    false => self.edges.release(&mut thread.actor, kind, object, offset as usize, || false),
                }
            }
        }
        // Which threads are still to come is not known, so none may think that it is alone.
        self.edges.detector.set_contender(&mut thread.actor, false);
    }

    fn check(&mut self, event: &Event, object: u32, place: &Place, is_write: bool, is_in_upcall: bool) {
        let (Some(site), thread) = (event.site, thread_of(&mut self.threads, &self.edges, event)) else { return };
        let operation = Operation { is_write, is_sampled: self.sampler.samples(thread, site.id) && !is_in_upcall };
        if thread.is_optimistic && !is_write {
            return;
        }
        let (mut races, started_at) = (Vec::new(), thread.started_at);
        let mut check_piece = |piece, first: u32, variables: Range<u32>| {
            let (object, detector) = (self.objects.get(object, piece), &self.edges.detector);
            let variables = variables.start as usize..variables.end as usize;
            if variables.len() > 1 || !detector.is_settled(&thread.actor, &object, variables.start, operation) {
                let mut checking = Checking { site: site.id, thread: &event.thread.name, races: Vec::new() };
                detector.access(&mut thread.actor, &object, variables, operation, &mut checking);
                races.extend(checking.races.into_iter().map(|(index, earlier)| (first as usize + index, earlier)));
            }
        };
        match place {
            Place::Field(field) => check_piece(Piece::Field(field.offset), 0, 0..1),
            Place::Elements { indices, .. } if indices.is_empty() => {}
            Place::Elements { indices, .. } => {
                for first in (indices.start - indices.start % PIECE_LENGTH..indices.end).step_by(PIECE_LENGTH as usize)
                {
                    let variables = indices.start.saturating_sub(first)..PIECE_LENGTH.min(indices.end - first);
                    check_piece(Piece::Elements(first), first, variables);
                }
            }
        }
        for (index, earlier) in races {
            let class = if let Place::Elements { array_class, .. } = place { array_class.id } else { 0 };
            if let Some(count) = self.counts.get(&(earlier.stack, site.id, class)) {
                count.fetch_add(1, Relaxed);
                continue;
            }
            let (location, index) = match place {
                Place::Field(field) => (format!("{}.{}", field.class.name, field.name), None),
                Place::Elements { array_class, .. } => (array_class.name.clone(), Some(index)),
            };
            let sides = [
                self.sighting(earlier.is_write, self.edges.detector.thread_of(earlier.epoch), earlier.stack),
                self.sighting(is_write, ThreadLabel { name: event.thread.name.clone(), started_at }, site.id.into()),
            ];
            self.counts.insert((earlier.stack, site.id, class), self.reporter.report(location, index, sides));
        }
    }

    fn sighting(&self, is_write: bool, thread: ThreadLabel, site: u64) -> Sighting {
        let frame = |id: u64| {
            let Site { method, line, .. } = &*self.sites.get(&(id as u32))?.0;
            let (class, file) = (method.class.name.clone(), method.class.file.clone());
            Some(Frame { class, method: method.name.clone(), file, line: line.map_or(-1, i32::from) })
        };
        let access = Access {
            kind: if is_write { AccessKind::Write } else { AccessKind::Read },
            thread: thread.name,
            stack: Vec::from_iter(frame(site)),
            truncated: true,
            started_at: Vec::from_iter(thread.started_at.and_then(frame)),
        };
        Sighting { access, application_frame: frame(site), called_class: None }
    }
}

fn thread_of<'a>(threads: &'a mut HashMap<u32, ThreadState>, edges: &Edges, event: &Event) -> &'a mut ThreadState {
    threads.entry(event.thread.id).or_insert_with(|| ThreadState::new(edges.detector.new_actor(), None))
}
