//! The plan: which probes belong to each instruction. The interpreter and both compilers all work from it.
//!
//! At an instruction the *arrival* probes run first, then it is linked and checked, then come the probes *before* it.
//! Those *after* it run with the frame at the next instruction, and *lead* that one.

use std::cell::Cell;
use std::sync::{LazyLock, OnceLock};

use derny_base::memory::metadata;
use derny_classfile::flow::Slot;
use derny_classfile::{Insn, InvokeKind, Kind, access, descriptor};
use derny_code::frames::Progress;
use derny_model::Kept;
use derny_model::classes::link::Linked;
use derny_model::classes::{ClassRef, FieldRef, Mark, MethodRef, Trait, link};
use derny_runtime::watcher::SyncKind;
use derny_threads::Thread;
use hashbrown::HashMap;
use parking_lot::RwLock;
use smallvec::SmallVec;

use crate::caches::ThreadCaches;
use crate::counters::Counter;
use crate::probe::{Action, Filter, Payload, Probe, ProbeRef, Subject};
use crate::setup::{needs, needs_of, tools};
use crate::site::{Description, Event, Mode, Site};
use crate::tool::Wish;
use crate::{first_uses, library_events, virtual_threads};

/// The probes of one operation.
#[derive(Default)]
pub struct Probes {
    pub before: SmallVec<[ProbeRef; 2]>,
    pub after: SmallVec<[ProbeRef; 2]>,
    /// What an [`Action::Together`] after it stands for.
    pub together: Vec<ProbeRef>,
    /// The counters of a branch or switch, by target.
    pub edges: Vec<(u16, Counter)>,
    /// The class that has to be initialized first.
    pub initializes: Option<ClassRef>,
}

static NO_PROBES: Probes = Probes {
    before: SmallVec::new_const(),
    after: SmallVec::new_const(),
    together: Vec::new(),
    edges: Vec::new(),
    initializes: None,
};

impl Probes {
    fn keep(self) -> Kept<Probes> {
        if self.is_empty() && self.initializes.is_none() {
            Kept::for_good(&NO_PROBES)
        } else {
            Kept::from_box(Box::new(self))
        }
    }

    pub fn all(&self) -> impl Iterator<Item = ProbeRef> {
        self.before.iter().chain(&self.after).copied()
    }

    /// Whether some probe wants the value that was read.
    pub fn takes_value_read(&self) -> bool {
        self.after.iter().any(|probe| probe.payload == Payload::Read)
    }

    /// Leaves only one probe after a read that needs the value.
    fn gather(&mut self) {
        if let Some(&probe) = self.after.iter().find(|it| it.payload == Payload::Read).filter(|_| self.after.len() > 1)
        {
            self.together = self.after.drain(..).collect();
            let (site, subject) = (probe.site, probe.subject);
            self.after.push(Probe::with_payload(site, Action::Together, Filter::Always, subject, Payload::Read));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.before.is_empty() && self.after.is_empty() && self.edges.is_empty()
    }

    pub fn edges_to(&self, target: usize) -> impl Iterator<Item = Counter> {
        self.edges.iter().filter(move |edge| usize::from(edge.0) == target).map(|edge| edge.1)
    }

    /// The operand that the instruction checks before the probes may run: an object or an element.
    pub fn checked_subject(&self) -> Option<Subject> {
        let is_checked = |probe: &ProbeRef| probe.site.event != Event::Allocation;
        let mut subjects = self.all().filter(is_checked).map(|probe| probe.subject);
        subjects.find(|subject| matches!(subject, Subject::Operand(_) | Subject::Element(_)))
    }
}

struct Instruction {
    bci: u16,
    next_bci: u16,
    arrival: Box<[ProbeRef]>,
    probes: OnceLock<Kept<Probes>>,
}

pub struct MethodPlan {
    planner: Planner,
    entry: Vec<ProbeRef>,
    unwinding: Vec<ProbeRef>,
    /// Those that may have probes, in ascending order.
    instructions: Box<[Instruction]>,
}

/// The plan of a method with bytecode, once probes are on.
#[inline]
pub fn plan_of(method: MethodRef) -> Option<Kept<MethodPlan>> {
    crate::setup::have_started().then(|| method.part(|it| it.body().probes.get_or_init(|| MethodPlan::new(method))))
}

/// Whether any tool wants to be asked about the sites of `method`.
pub fn is_covered(method: MethodRef) -> bool {
    crate::setup::have_started() && Planner::of(method).tools != 0
}

/// Whether a tool may want to hear of what `method` throws.
pub fn sees_throws_in(method: MethodRef) -> bool {
    crate::setup::have_started() && needs().sees_throws && is_covered(method)
}

/// Whether a tool may cover what a method of the core library calls, even if it does not cover the method itself.
pub fn may_cover_library() -> bool {
    crate::setup::have_started() && tools().iter().any(|tool| tool.may_cover_library())
}

impl MethodPlan {
    fn new(method: MethodRef) -> Self {
        let planner = Planner::of(method);
        let own_lock = |event| planner.monitor(event, 0, Subject::LastLock).filter(|_| method.is(access::SYNCHRONIZED));
        // A method handle or reflection gets here without an instruction that uses the class.
        let uses_class = method.is_constructor() || method.is_static() && method.name() != "<clinit>";
        let first_use = uses_class.then(|| planner.first_use(method.class(), 0)).flatten();
        let in_library = planner.library_event(library_events::at_entry(method), 0);
        let pauses = if method.is(access::SYNCHRONIZED) { planner.pauses_at_monitor(0) } else { Vec::new() };
        let acquires = pauses.into_iter().chain(first_use).chain(own_lock(Event::Acquire)).chain(in_library);
        let entry = acquires.chain(planner.at(Event::Enter, 0, Subject::None)).collect();
        let block_starts = Vec::from_iter(planner.blocks());
        let code = method.body().code();
        let instructions = code.instructions().filter_map(|(bci, insn)| {
            let starts_block = block_starts.binary_search(&bci).is_ok();
            let arrival = if starts_block { planner.at(Event::Block, bci, Subject::None) } else { Vec::new() };
            let (bci, next_bci) = (bci as u16, code.at(bci).1 as u16);
            (!arrival.is_empty() || planner.may_watch(insn)).then(|| Instruction {
                bci,
                next_bci,
                arrival: arrival.into(),
                probes: OnceLock::new(),
            })
        });
        let instructions = instructions.collect();
        Self { planner, entry, unwinding: planner.at(Event::Exit, 0, Subject::None), instructions }
    }

    /// # Safety
    /// The method is dead, and neither code nor a copy refers to its probes any more.
    pub(crate) unsafe fn free(self) {
        let mut all = [self.entry, self.unwinding].concat();
        for Instruction { arrival, probes, .. } in self.instructions {
            all.extend(arrival);
            if let Some(probes) = probes.into_inner().filter(|&probes| !std::ptr::eq(&*probes, &NO_PROBES)) {
                // SAFETY: `keep` has leaked this box for the instruction.
                let probes = unsafe { Kept::into_box(probes) };
                all.extend(probes.all().chain(probes.together.iter().copied()));
            }
        }
        // SAFETY: the caller's promise. Each was made for one place in this plan.
        all.into_iter().for_each(|probe| unsafe { metadata::free(probe.address() as usize, size_of::<Probe>()) });
    }

    fn instruction(&self, bci: usize) -> Option<&Instruction> {
        let index = self.instructions.binary_search_by_key(&bci, |instruction| instruction.bci.into()).ok()?;
        Some(&self.instructions[index])
    }

    /// Those that run when the method is entered, which lead its first instruction.
    pub fn entry(&self) -> &[ProbeRef] {
        &self.entry
    }

    /// Those that run when an exception leaves the method.
    pub fn unwinding(&self) -> &[ProbeRef] {
        &self.unwinding
    }

    pub fn arrival(&self, bci: usize) -> &[ProbeRef] {
        self.instruction(bci).map_or(&[], |instruction| &instruction.arrival)
    }

    /// `None` if they depend on what the instruction names, and it cannot be linked without running Java code.
    pub fn at(&self, bci: usize) -> Option<Kept<Probes>> {
        let Some(instruction) = self.instruction(bci) else { return Some(Kept::for_good(&NO_PROBES)) };
        instruction.probes.get().copied().or_else(|| {
            let insn = self.planner.method.body().code().at(bci).0;
            let linked = if names_member(insn) { Some(link::peek(self.planner.method, bci)?) } else { None };
            Some(*instruction.probes.get_or_init(|| self.planner.instruction(bci, insn, linked).keep()))
        })
    }

    /// How many of the probes that have been started are not the instruction's own, but its callee's reports.
    pub(crate) fn reported(&self, bci: usize, progress: Progress) -> usize {
        let own = self.arrival(bci).len() + self.at(bci).map_or(0, |probes| probes.before.len());
        if progress.is_leading { 0 } else { usize::from(progress.started).saturating_sub(own) }
    }

    /// Those that are still to run when control falls into the instruction. `None` if that is not known yet.
    pub(crate) fn leading(&self, bci: usize) -> Option<&[ProbeRef]> {
        let earlier = self.instructions.partition_point(|instruction| usize::from(instruction.bci) < bci);
        match self.instructions[..earlier].last().filter(|last| usize::from(last.next_bci) == bci) {
            Some(previous) => previous.probes.get().map(|probes| &probes.after[..]),
            None => Some(if bci == 0 { &self.entry } else { &[] }),
        }
    }
}

fn names_member(insn: Insn) -> bool {
    use Insn::{GetField, GetStatic, Invoke, New, PutField, PutStatic};
    matches!(
        insn,
        GetField(_)
            | PutField(_)
            | GetStatic(_)
            | PutStatic(_)
            | New(_)
            | Invoke(InvokeKind::Static | InvokeKind::Special, _)
    )
}

fn payload_of(wish: Wish, event: Event, tool: u8) -> Payload {
    let takes = |method: MethodRef, wanted| descriptor::parameters(method.descriptor()).any(|it| it == wanted);
    match (wish, event) {
        (Wish::CallAfterRead { .. } | Wish::SnippetAfterRead { .. }, _) => Payload::Read,
        (Wish::Call { .. }, _) if event.is_write() && needs_of(tool).values => Payload::Written,
        (Wish::Snippet { method, .. }, _) if event.is_write() && takes(method, "J") => Payload::Written,
        (Wish::Snippet { method, .. }, Event::Exit) if takes(method, "J") => Payload::Outcome,
        (Wish::Snippet { method, .. }, Event::Enter) if takes(method, "[Ljava/lang/Object;") => Payload::Arguments,
        _ => Payload::None,
    }
}

/// Asks the tools about one method.
#[derive(Clone, Copy)]
struct Planner {
    method: MethodRef,
    /// A bit for each tool that covers it.
    tools: u32,
    synchronizes: bool,
    has_library_events: bool,
}

impl Planner {
    fn of(method: MethodRef) -> Self {
        let is_exempt = tools().iter().any(|tool| tool.owns(method.class()));
        let is_open = !is_exempt && !virtual_threads::schedules(method);
        let bits = tools().iter().zip(0..).map(|(tool, index)| u32::from(is_open && tool.covers(method)) << index);
        let synchronizes = !is_exempt && needs().of_listeners.synchronization;
        let has_library_events = synchronizes && library_events::may_be_inside(method);
        Self { method, tools: bits.sum(), synchronizes, has_library_events }
    }

    fn tool_indices(self) -> impl Iterator<Item = u8> {
        (0..tools().len() as u8).filter(move |index| self.tools >> index & 1 != 0)
    }

    fn sees_blocks(self) -> bool {
        self.tool_indices().any(|tool| !needs_of(tool).ignores_blocks)
    }

    /// Where the blocks start that control can reach.
    fn blocks(&self) -> impl Iterator<Item = usize> {
        let analysis = self.sees_blocks().then(|| self.method.analysis());
        analysis.into_iter().flat_map(|analysis| {
            let blocks = analysis.blocks.iter().enumerate();
            blocks.filter(|(index, _)| analysis.frames.slots_at_block(*index).is_some()).map(|(_, block)| block.start)
        })
    }

    fn may_watch(self, insn: Insn) -> bool {
        use Insn::*;
        let is_covered = self.tools != 0;
        match insn {
            Invoke(..) | Return(_) if self.has_library_events => true,
            Return(_) if self.constructs_for_handle() => true,
            GetField(_) | PutField(_) | GetStatic(_) | PutStatic(_) | New(_) => is_covered || self.synchronizes,
            Invoke(InvokeKind::Static, _) => self.synchronizes && !self.method.class().loader.is_jdk(),
            Invoke(InvokeKind::Special, _) => {
                is_covered && needs().sees_allocations && !self.method.class().loader.is_jdk()
            }
            MonitorEnter => self.synchronizes || is_covered && needs().pauses,
            MonitorExit => self.synchronizes,
            Return(_) => is_covered || self.synchronizes && self.method.is(access::SYNCHRONIZED),
            ArrayLoad(_) | ArrayStore(_) | NewArray(_) | NewReferenceArray(_) | NewMultiArray(..) => is_covered,
            IfZero(..) | IfCompare(..) | Switch(_) => self.sees_blocks(),
            _ => false,
        }
    }

    /// What the tools wish for: pauses and counts first, then calls, then snippets.
    fn wished(self, description: Description, subject: Subject) -> Vec<ProbeRef> {
        let mut wishes = Vec::new();
        let ask = |site: &Site| {
            let is_asked = |&index: &u8| match site.event {
                Event::Throw => needs_of(index).throws,
                Event::Acquire(_) => needs_of(index).pauses,
                _ => true,
            };
            for index in self.tool_indices().filter(is_asked) {
                let mut own = Vec::new();
                tools()[usize::from(index)].plan(site, &mut own);
                wishes.extend(own.into_iter().map(|wish| (index, wish)));
            }
            !wishes.is_empty()
        };
        let Some(site) = (self.tools != 0).then(|| Site::offer(description, ask)).flatten() else { return Vec::new() };
        let sampled = match (site.event, site.field) {
            (Event::Freeze, Some(field)) => Filter::SampledReferent(field.offset() as u32),
            _ => Filter::Sampled,
        };
        let probes = wishes.into_iter().map(|(tool, wish)| {
            let (action, is_sampled) = match wish {
                Wish::Count(counter) => (Action::Count(counter), false),
                Wish::Pause => (Action::Pause(tool), false),
                Wish::Call { is_sampled } | Wish::CallAfterRead { is_sampled } => (Action::Call(tool), is_sampled),
                Wish::Snippet { method, is_sampled } | Wish::SnippetAfterRead { method, is_sampled } => {
                    (Action::Snippet(method), is_sampled)
                }
            };
            let filter = if is_sampled { sampled } else { Filter::Always };
            Probe::with_payload(site, action, filter, subject, payload_of(wish, site.event, tool))
        });
        let mut probes: Vec<ProbeRef> = probes.collect();
        probes.sort_by_key(|probe| {
            (!probe.is_pause(), !matches!(probe.action, Action::Count(_)), matches!(probe.action, Action::Snippet(_)))
        });
        probes
    }

    fn at(self, event: Event, bci: usize, subject: Subject) -> Vec<ProbeRef> {
        self.wished(Description::new(event, self.method, bci), subject)
    }

    /// An acquire or release for the tool `only`, or for all that listen.
    fn synchronization(self, description: Description, subject: Subject, only: Option<u8>) -> Option<ProbeRef> {
        let is_heard = !virtual_threads::schedules(self.method) || virtual_threads::concerns_program(&description);
        let site = (self.synchronizes && is_heard).then(|| Site::offer(description, |_| true))??;
        let needs = only.map_or(needs().of_listeners, needs_of);
        let filter = match Filter::of_synchronization(needs, matches!(site.event, Event::Acquire(_))) {
            Filter::Acquiring if subject == Subject::None => Filter::Always,
            filter => filter,
        };
        Some(Probe::new(site, Action::Synchronize(only), filter, subject))
    }

    fn monitor(self, event: fn(SyncKind) -> Event, bci: usize, subject: Subject) -> Option<ProbeRef> {
        self.synchronization(Description::new(event(SyncKind::Monitor), self.method, bci), subject, None)
    }

    /// They come once the lock has been taken, as a synchronized method has no earlier place for them.
    fn pauses_at_monitor(self, bci: usize) -> Vec<ProbeRef> {
        if needs().pauses { self.at(Event::Acquire(SyncKind::Monitor), bci, Subject::LastLock) } else { Vec::new() }
    }

    /// These have no filter, as a tool may keep track of what each thread holds or runs.
    fn library_event(self, found: Option<(Event, Subject)>, bci: usize) -> Option<ProbeRef> {
        let (event, subject) = found.filter(|_| self.synchronizes)?;
        let site = Site::offer(library_events::describe(event, self.method, bci), |_| true)?;
        Some(Probe::new(site, Action::Synchronize(None), Filter::Always, subject))
    }

    fn first_use(self, class: ClassRef, bci: usize) -> Option<ProbeRef> {
        let number = self.synchronizes.then(|| first_uses::number(class))??;
        let description = Description::new(Event::Acquire(SyncKind::ClassInitialization), self.method, bci);
        let site = Site::offer(description, |_| true)?;
        Some(Probe::new(site, Action::FirstUse(class), Filter::Unacquired(number), Subject::None))
    }

    /// Adds the probes of a read or a write. One that `is_atomic` is half of a read-modify-write.
    fn access(self, probes: &mut Probes, description: Description, subject: Subject, is_atomic: bool) {
        let mut wished = self.wished(description, subject);
        let pauses = wished.extract_if(.., |probe| probe.is_pause());
        probes.before.insert_many(0, pauses.filter(|_| !is_atomic || description.event.is_write()));
        probes.before.extend(wished.iter().copied().filter(|probe| probe.payload != Payload::Read));
        let is_lazy = |&tool: &u8| needs_of(tool).publication && tools()[usize::from(tool)].is_lazy(&description);
        let edges: Vec<(SyncKind, Option<u8>)> = match description.mode.sync_kind(is_atomic) {
            Some(kind) => vec![(kind, None)],
            None if description.kind != Kind::Reference => Vec::new(),
            None => self.tool_indices().filter(is_lazy).map(|tool| (SyncKind::Lazy, Some(tool))).collect(),
        };
        for (kind, only) in edges {
            let (list, event) = match description.event.is_write() {
                true => (&mut probes.before, Event::Release(kind)),
                false => (&mut probes.after, Event::Acquire(kind)),
            };
            list.extend(self.synchronization(description.with_event(event), subject, only));
        }
        probes.after.extend(wished.into_iter().filter(|probe| probe.payload == Payload::Read));
    }

    fn freezes(self, bci: usize) -> impl Iterator<Item = ProbeRef> {
        let is_frozen = move |field: &FieldRef| {
            freezes_receiver(self.method)
                && !self.method.body().code().instructions().any(|(_, insn)| matches!(insn, Insn::Store(_, 0)))
                && field.is(access::FINAL)
                && !field.is_static()
                && field.kind == Kind::Reference
                && field.flat.is_none()
        };
        self.method.class().fields().filter(is_frozen).flat_map(move |field| {
            let description = Description::new(Event::Freeze, self.method, bci);
            self.wished(Description { field: Some(field), kind: field.kind, ..description }, Subject::Local(0))
        })
    }

    fn instruction(self, bci: usize, insn: Insn, linked: Option<Linked>) -> Probes {
        let mut probes =
            Probes { initializes: linked.and_then(|linked| linked.initializes(&insn)), ..Probes::default() };
        probes.before.extend(probes.initializes.and_then(|class| self.first_use(class, bci)));
        if self.has_library_events {
            probes.before.extend(self.library_event(library_events::at_instruction(self.method, bci, insn), bci));
        }
        let described = |is_on_element, is_write, kind| Description {
            kind,
            ..Description::new(Event::access(is_on_element, is_write), self.method, bci)
        };
        match (insn, linked) {
            // A value is no place in memory. It comes into being when its constructor has finished.
            (_, Some(Linked::Field(field))) if !field.is_static() && field.class().has(Trait::Value) => {}
            (Insn::New(_), Some(Linked::Class(class))) if class.is_value() => {}
            (_, Some(Linked::Call(call))) if self.finishes_value(bci, call.target.method) => {
                probes.after.extend(self.at(Event::Allocation, bci, Subject::Operand(0)))
            }
            (_, Some(Linked::Field(field))) => {
                let is_write = matches!(insn, Insn::PutField(_) | Insn::PutStatic(_));
                let subject = match field.is_static() {
                    true => Subject::Mirror(field.class()),
                    false => Subject::Operand(if is_write { field.kind.slots() as u8 } else { 0 }),
                };
                let mode = if field.is(access::VOLATILE) { Mode::Volatile } else { Mode::Plain };
                let description = Description { field: Some(field), mode, ..described(false, is_write, field.kind) };
                self.access(&mut probes, description, subject, false);
            }
            (Insn::ArrayLoad(kind), _) => {
                self.access(&mut probes, described(true, false, kind), Subject::Element(1), false)
            }
            (Insn::ArrayStore(kind), _) => {
                self.access(&mut probes, described(true, true, kind), Subject::Element(1 + kind.slots() as u8), false)
            }
            (Insn::New(_) | Insn::NewArray(_) | Insn::NewReferenceArray(_) | Insn::NewMultiArray(..), _) => {
                let own = self.at(Event::Allocation, bci, Subject::Operand(0));
                // The inner ones come first, as a snippet may change the outer one.
                if let (Insn::NewMultiArray(_, dimensions @ 2..), Some(first)) = (insn, own.first()) {
                    let action = Action::InnerArrays(dimensions);
                    probes.after.push(Probe::new(first.site, action, Filter::Always, first.subject));
                }
                probes.after.extend(own)
            }
            (Insn::MonitorEnter, _) => {
                probes.after.extend(self.pauses_at_monitor(bci));
                probes.after.extend(self.monitor(Event::Acquire, bci, Subject::LastLock))
            }
            (Insn::MonitorExit, _) => probes.before.extend(self.monitor(Event::Release, bci, Subject::Operand(0))),
            (Insn::Return(_), _) => {
                probes.before.extend(self.constructed_value(bci));
                probes.before.extend(self.freezes(bci).chain(self.at(Event::Exit, bci, Subject::None)));
                if self.method.is(access::SYNCHRONIZED) {
                    probes.before.extend(self.monitor(Event::Release, bci, Subject::LastLock));
                }
            }
            (Insn::IfZero(..) | Insn::IfCompare(..) | Insn::Switch(_), _) => probes.edges = self.edges(bci, insn),
            _ => {}
        }
        probes.gather();
        probes
    }

    /// Whether the call at `bci` constructs a value, and leaves it on the operand stack.
    fn finishes_value(self, bci: usize, callee: MethodRef) -> bool {
        let stack_after = || self.method.frame_before(self.method.body().code().at(bci).1).stack;
        callee.is_constructor() && callee.class().is_value() && stack_after().last() == Some(&Slot::Reference)
    }

    /// Whether the method is the code of a constructor's method handle, and a tool may want its values.
    fn constructs_for_handle(self) -> bool {
        self.method.has(Mark::LambdaForm)
            && self.method.name().starts_with("newInvokeSpecial")
            && needs().sees_allocations
    }

    fn constructed_value(self, bci: usize) -> Option<ProbeRef> {
        let description = Description::new(Event::Allocation, self.method, bci);
        let site = self.constructs_for_handle().then(|| Site::offer(description, |_| true))??;
        Some(Probe::new(site, Action::ConstructedValue, Filter::Always, Subject::Operand(0)))
    }

    fn edges(self, bci: usize, insn: Insn) -> Vec<(u16, Counter)> {
        let next = insn.falls_through().then(|| self.method.body().code().at(bci).1);
        let mut targets = Vec::from_iter(insn.targets().chain(next).map(|target| target as u16));
        targets.sort_unstable();
        targets.dedup();
        let probes = targets.into_iter().flat_map(|target| self.at(Event::Edge(target), bci, Subject::None));
        let counted = |probe: ProbeRef| match (probe.site.event, probe.action) {
            (Event::Edge(target), Action::Count(counter)) => Some((target, counter)),
            _ => None,
        };
        probes.filter_map(counted).collect()
    }
}

/// Which locals are read later, by bytecode or by probes.
pub fn liveness(method: MethodRef) -> Kept<derny_classfile::flow::Liveness> {
    method.part(|it| it.liveness(|| returns_read_receiver(method)))
}

/// Whether probes at the method's returns may look at `this`.
fn returns_read_receiver(method: MethodRef) -> bool {
    freezes_receiver(method) || crate::setup::has_tools() && library_events::has_event_at_success(method)
}

fn freezes_receiver(method: MethodRef) -> bool {
    method.is_constructor()
        && !method.class().has(Trait::Value)
        && crate::setup::setup().is_some_and(|setup| setup.freezes)
}

/// An operation that the VM or the library does on behalf of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    /// The description's own event: an access, an allocation or a throw.
    Single,
    /// The read that the description names, and a write.
    ReadModifyWrite,
    /// The acquire or release that the description names. It has an object and an offset if it has a kind.
    Synchronization,
    /// The use of a class that goes with an access to the static field that the description names.
    FirstUse,
}

/// A thread's own copy of some answers of [`of_call`].
pub(crate) type KnownCalls = [Cell<Option<(Description, Operation, Kept<Probes>)>>; 1024];

/// [`of_call`], mostly without its lock.
#[inline(always)]
pub(crate) fn of_call_by(t: &Thread, description: Description, operation: Operation) -> Kept<Probes> {
    let known = ThreadCaches::of(t).known_calls.get_or_init(|| Box::new([const { Cell::new(None) }; _]));
    let Description { method, bci, field, event, kind, .. } = description;
    let what = u32::from(event.is_write()) | u32::from(event.is_access()) << 1 | (kind as u32) << 26;
    let place = field.map_or(0, |field| field.offset() as u32) << 2 ^ u32::from(bci) << 12 ^ what;
    let line = &known[((method.address() ^ place).wrapping_mul(0x9e37_79b9) >> 22) as usize];
    let probes = line.get().filter(|line| (line.0, line.1) == (description, operation)).map(|line| line.2);
    probes.unwrap_or_else(|| {
        let probes = of_call(description, operation);
        line.set(Some((description, operation, probes)));
        probes
    })
}

/// The probes of an operation that the call in `description` asks for.
pub fn of_call(description: Description, operation: Operation) -> Kept<Probes> {
    type Known = HashMap<(Description, Operation), Kept<Probes>>;
    static KNOWN: LazyLock<RwLock<Known>> = LazyLock::new(RwLock::default);
    if let Some(known) = KNOWN.read().get(&(description, operation)) {
        return *known;
    }
    *KNOWN.write().entry((description, operation)).or_insert_with(|| {
        let (planner, mut probes, subject) = (Planner::of(description.method), Probes::default(), Subject::Operand(0));
        match (operation, description.event) {
            (Operation::Synchronization, _) => {
                let subject = if description.kind == Kind::Void { Subject::None } else { subject };
                probes.before.extend(planner.synchronization(description, subject, None))
            }
            (Operation::FirstUse, _) => {
                let class = description.field.filter(|field| field.is_static()).map(|field| field.class());
                probes.before.extend(class.and_then(|class| planner.first_use(class, description.bci.into())))
            }
            (_, Event::Allocation | Event::Throw) => probes.after.extend(planner.wished(description, subject)),
            (Operation::Single, _) => planner.access(&mut probes, description, subject, false),
            (Operation::ReadModifyWrite, read) => {
                planner.access(&mut probes, description, subject, true);
                planner.access(
                    &mut probes,
                    description.with_event(Event::access(read.is_on_element(), true)),
                    subject,
                    true,
                );
            }
        }
        probes.keep()
    })
}
