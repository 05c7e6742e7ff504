//! Intrinsics while probes are on. The methods behind them report what they do, so an intrinsic may stand in only
//! where nobody would hear of it, or where it makes the same reports.

use derny_classfile::{Kind, access};
use derny_vm::model::Kept;
use derny_vm::model::classes::{Mark, MethodRef, Trait};
use derny_vm::model::object::layout::array_base;
use derny_vm::probes;
use derny_vm::probes::{
    Action, Description, Event, Filter, Mask, Mode, Operation, ProbeRef, SyncKind, UnsafeAccess, Verb, report,
};

use super::Intrinsic;
use crate::builder::Builder;
use crate::builder::probes::SAMPLED_SHARE;
use crate::ir::{Binary, BlockId, NodeId, Question, Ty};
use crate::simplify::Condition;

/// The share of compare-and-sets that are assumed to fail.
const FAILING_SHARE: f32 = 0.05;

/// What has to surround an intrinsic.
#[derive(Default)]
pub(super) struct Reports {
    /// The method itself is called where a sampled probe would fire.
    is_sampled: bool,
    /// It may be on a static field, whose class is not known. The method itself acquires from the initializer.
    may_use_class: bool,
    /// Of a static field's class.
    first_use: Option<ProbeRef>,
    /// Unsampled hooks, the field's holder or the element that they are about, and what is written.
    hooks: Vec<ProbeRef>,
    place: Vec<NodeId>,
    written: Option<NodeId>,
    /// The object and offset that the acquires and releases are about.
    subject: Vec<NodeId>,
    releases: Vec<ProbeRef>,
    acquires: Vec<ProbeRef>,
    /// Where a trial read has shown that a compare-and-set fails, and what it has found.
    pub failure: Option<(BlockId, NodeId)>,
}

impl Builder<'_> {
    /// The call on whose behalf the intrinsic works, if that is in sight.
    fn requesting_call(&self) -> Option<(MethodRef, usize)> {
        let outer = self.activations.iter().rev().skip(1).map(|outer| (outer.method, outer.suspended.1.bci));
        [(self.method(), self.cursor.bci)].into_iter().chain(outer).find(|call| !report::is_plumbing(call.0))
    }

    /// Whether a tool would miss something if an intrinsic stood in for the method.
    pub(super) fn would_hide_from_probes(&self, method: MethodRef) -> bool {
        if !self.is_probing() {
            return false;
        }
        let needs = probes::needs();
        match method.name() {
            "newArray" | "allocateInstance" if self.probes_of_allocation().is_some() => false,
            "clone" | "newArray" | "allocateInstance" if needs.sees_allocations => self.is_requested_by_covered_code(),
            "clone" => !needs.samples_all_accesses && self.is_requested_by_covered_code(),
            _ if method.is(access::NATIVE) => false,
            _ if needs.samples_all_accesses && probes::is_replaced(method) => false,
            // Those on arrays ask whether they are sampled.
            _ if needs.samples_all_accesses && needs.skips_redundant && method.descriptor().contains('[') => false,
            _ => self.may_be_probed(method),
        }
    }

    /// Those on what the current call allocates. `None` if the method has to fire them: after a deoptimization in one,
    /// nothing would fire the next.
    fn probes_of_allocation(&self) -> Option<Kept<[ProbeRef]>> {
        if !self.is_probing() || !probes::needs().sees_allocations {
            return Some(Kept::default());
        }
        let (method, bci) = self.requesting_call()?;
        let probes = probes::of_call(Description::new(Event::Allocation, method, bci), Operation::Single);
        let snippets = probes.after.iter().rev().skip(1).any(|probe| matches!(probe.action, Action::Snippet(_)));
        (!snippets).then(|| probes.part(|probes| &*probes.after))
    }

    /// Fires them on the result of an intrinsic, and gives it back.
    pub(super) fn report_allocation(&mut self, object: NodeId) -> NodeId {
        for &probe in self.probes_of_allocation().iter().flat_map(|probes| probes.iter()) {
            self.fire_after_callee(probe, &[object], Some(object));
        }
        object
    }

    /// What the method calls may be covered although it is not.
    pub(super) fn may_be_probed(&self, method: MethodRef) -> bool {
        self.is_probing() && (probes::is_covered(method) || probes::may_cover_library())
    }

    fn is_requested_by_covered_code(&self) -> bool {
        self.requesting_call().is_none_or(|call| probes::is_covered(call.0))
    }

    pub(super) fn hears_synchronization(&self) -> bool {
        self.is_probing() && probes::needs().of_listeners.synchronization
    }

    /// The unsampled hooks on the reads and on the writes of `System.arraycopy`. `None` if the method has to fire them.
    pub(super) fn hooks_of_copy(&self, kind: Kind) -> Option<[Kept<[ProbeRef]>; 2]> {
        if !self.is_probing() || probes::needs().samples_all_accesses {
            return Some(Default::default());
        }
        let hooks = self.probes_of_range(kind)?;
        let takes_ranges =
            |hook: &ProbeRef| matches!(hook.action, Action::Count(_)) || probes::range_loop(*hook).is_some();
        hooks.iter().flat_map(|probes| probes.iter()).all(takes_ranges).then_some(hooks)
    }

    pub(super) fn report_range(&mut self, hooks: &[ProbeRef], array: NodeId, from: NodeId, count: NodeId) {
        for hook in hooks {
            let end = self.s.binary(Binary::Add, from, count);
            self.fire_for_callee(*hook, &[array, from, end], None);
            self.checkpoint();
        }
    }

    /// Calls the method itself where a sampled probe would fire on one of the objects that it works on.
    pub(super) fn fall_back_if_sampled(&mut self, call: &mut Intrinsic, objects: &[NodeId]) {
        if self.is_probing() && self.is_requested_by_covered_code() {
            self.fall_back_if_passing(call, objects, Mask::Writes);
        }
    }

    /// The same where it is the method's own bytecode that has the probes, on any of its arguments.
    pub(super) fn fall_back_if_method_is_sampled(&mut self, call: &mut Intrinsic) {
        if self.may_be_probed(call.method) {
            let objects = call.arguments.iter().copied().filter(|&argument| self.s.graph[argument].ty == Ty::Ref);
            self.fall_back_if_passing(call, &Vec::from_iter(objects), Mask::Writes);
        }
    }

    fn fall_back_if_passing(&mut self, call: &mut Intrinsic, objects: &[NodeId], mask: Mask) {
        if probes::needs().samples_all_accesses && !self.is_dormant() {
            let is_sampled = self.is_sampled(objects, mask);
            self.fall_back_unless(call, is_sampled.negated(), SAMPLED_SHARE);
        }
    }

    /// The sampled probes on the reads and on the writes of a bulk operation, if each can take a whole range.
    /// `None` if the method has to fire them.
    pub(super) fn sampled_ranges(&self, kind: Kind) -> Option<[Kept<[ProbeRef]>; 2]> {
        if !self.is_probing() || !probes::needs().samples_all_accesses {
            return Some(Default::default());
        }
        // A tool that does not mind an extra event does not mind a deoptimization after one.
        let takes_ranges = |probe: &ProbeRef| probe.is_plain_access() && probe.is_repeatable();
        self.probes_of_range(kind).filter(|both| both.iter().flat_map(|probes| probes.iter()).all(takes_ranges))
    }

    pub(super) fn report_sampled_range(&mut self, probes: &[ProbeRef], array: NodeId, from: NodeId, count: NodeId) {
        probes.iter().for_each(|probe| self.call_tool(probe.over_range(), &[array, from, count]));
    }

    fn probes_of_range(&self, kind: Kind) -> Option<[Kept<[ProbeRef]>; 2]> {
        let (method, bci) = self.requesting_call()?;
        let describe = |event| Description { kind, ..Description::new(event, method, bci) };
        let both = [Event::ArrayRead, Event::ArrayWrite].map(|it| probes::of_call(describe(it), Operation::Single));
        (!both[0].takes_value_read()).then(|| both.map(|probes| probes.part(|probes| &*probes.before)))
    }

    /// Makes the reports that come before an access or a fence of `Unsafe`. Gives `None`, and has added nothing, if
    /// the method itself has to run.
    pub(super) fn report_before(&mut self, call: &mut Intrinsic) -> Option<Reports> {
        let mut reports = match (UnsafeAccess::of(call.method), probes::fence_of(call.method)) {
            _ if !self.is_probing() => Reports::default(),
            (Some(access), _) => self.reports_of_access(access, &call.arguments[1..])?,
            (_, fence) => Reports {
                releases: self.synchronization(fence?.0, Event::Release(SyncKind::Fence), Kind::Void),
                acquires: self.synchronization(fence?.1, Event::Acquire(SyncKind::Fence), Kind::Void),
                ..Reports::default()
            },
        };
        (!reports.hooks.iter().any(|hook| hook.is_pause())).then_some(())?;
        let mut edges = reports.releases.iter().chain(&reports.acquires);
        // The method knows how to leave out a release that has been told, if nothing else can come before it.
        let is_inlined =
            |probe: &ProbeRef| probe.edge_snippet().is_some() && !reports.subject.is_empty() && !reports.is_sampled;
        (edges.clone().chain(&reports.first_use).all(|probe| !probe.needs_runtime() || is_inlined(probe)))
            .then_some(())?;
        self.leave_values_to_method(call);
        if let Some(&base) = reports.subject.first().filter(|_| edges.next().is_some() || !reports.hooks.is_empty()) {
            self.require_non_null(call, base);
        }
        if reports.is_sampled && !self.is_dormant() {
            let is_write = UnsafeAccess::of(call.method).is_none_or(|access| access.verb != Verb::Get);
            let is_sampled = self.is_sampled(&reports.subject[..1], Filter::Sampled.mask(is_write));
            self.fall_back_unless(call, is_sampled.negated(), SAMPLED_SHARE);
        }
        if reports.may_use_class && !self.is_dormant() {
            let has_released = self.is_sampled(&reports.subject[..1], Mask::Acquires);
            self.fall_back_unless(call, has_released.negated(), SAMPLED_SHARE);
        }
        reports.first_use.iter().for_each(|probe| self.call_tool(*probe, &[]));
        reports.hooks.iter().for_each(|hook| self.fire_for_callee(*hook, &reports.place, reports.written));
        if reports.releases.iter().any(|probe| !self.is_left_out(*probe)) {
            reports.failure = self.split_off_failing_update(call);
        }
        self.checkpoint();
        for probe in &reports.releases {
            match probe.needs_runtime() {
                true => self.fire_for_callee(*probe, &reports.subject, None),
                false => self.call_tool(*probe, &reports.subject),
            }
        }
        Some(reports)
    }

    fn split_off_failing_update(&mut self, call: &Intrinsic) -> Option<(BlockId, NodeId)> {
        let trial = UnsafeAccess::of(call.method)?.trial_read().filter(|_| !self.s.is_dead)?;
        let held = self.unsafe_access(trial, call.arguments)?;
        let is_expected = Condition::that(Question::Equal, &[held, call.arguments[3]]);
        Some((self.split_off_failure(is_expected, FAILING_SHARE)?, held))
    }

    pub(super) fn report_after(&mut self, reports: &Reports, result: Option<NodeId>) {
        for probe in &reports.acquires {
            match probe.needs_runtime() {
                true => self.fire_after_callee(*probe, &reports.subject, result),
                false => self.call_tool(*probe, &reports.subject),
            }
        }
    }

    fn synchronization(&self, happens: bool, event: Event, kind: Kind) -> Vec<ProbeRef> {
        let (method, bci) = self.requesting_call().unwrap_or((self.method(), self.cursor.bci));
        let description = Description { kind, ..Description::new(event, method, bci) };
        if happens { probes::of_call(description, Operation::Synchronization).before.to_vec() } else { Vec::new() }
    }

    fn reports_of_access(&mut self, access: UnsafeAccess, arguments: &[NodeId]) -> Option<Reports> {
        let (UnsafeAccess { verb, kind, mode }, base, offset) = (access, arguments[0], arguments[1]);
        let (reads, writes) = (verb != Verb::Put, verb != Verb::Get);
        if self.s.graph.bits(base).is_some() {
            return (mode == Mode::Plain).then(Reports::default);
        }
        let (call, field, info) = (self.requesting_call(), self.field_at(base, offset), self.s.info(base));
        let is_element = info.class.is_some_and(|class| class.is_array());
        let subject = vec![base, offset];
        if let Some((method, bci)) = call.filter(|_| field.is_some() || is_element) {
            let description =
                Description { field, kind, mode, ..Description::new(Event::access(is_element, !reads), method, bci) };
            let probes = probes::of_call(
                description,
                if reads && writes { Operation::ReadModifyWrite } else { Operation::Single },
            );
            (!probes.takes_value_read()).then_some(())?;
            let (releases, hooks): (Vec<ProbeRef>, Vec<ProbeRef>) =
                probes.before.iter().copied().partition(|probe| probe.is_synchronization());
            let first_use = probes::of_call(description, Operation::FirstUse).before.first().copied();
            let first_use = first_use.filter(|probe| !probe.is_idle());
            let acquires = probes.after.to_vec();
            let reports = Reports { first_use, subject, releases, acquires, ..Reports::default() };
            if hooks.iter().all(|hook| hook.filter == Filter::Sampled) {
                return Some(Reports { is_sampled: !hooks.is_empty(), ..reports });
            }
            // The method counts on the hooks coming first. A value is no place, and a wide access has several.
            let is_one_place = match field {
                Some(field) => !field.class().has(Trait::Value),
                None => info.class.is_some_and(|array| array.element_kind().size() == kind.size()),
            };
            (is_one_place && probes.before.starts_with(&hooks)).then_some(())?;
            let place = [base].into_iter().chain(is_element.then(|| self.index_at(offset, kind))).collect();
            return Some(Reports { hooks, place, written: arguments[2..].last().copied(), ..reports });
        }
        let (needs, is_covered) = (probes::needs(), self.is_requested_by_covered_code());
        let may_be_lazy =
            needs.has_lazy_accesses && (kind, mode) == (Kind::Reference, Mode::Plain) && !self.is_dormant();
        let is_for_statics = self.method().has(Mark::LambdaForm) || self.method().class().name().contains("Static");
        let may_use_class =
            needs.of_listeners.synchronization_on_request && is_for_statics && report::is_plumbing(self.method());
        let sync_kind = mode.sync_kind(reads && writes);
        let edge = |happens, event: fn(SyncKind) -> Event| {
            sync_kind.map_or(Vec::new(), |sync_kind| self.synchronization(happens, event(sync_kind), kind))
        };
        (!is_covered || needs.samples_all_accesses && !may_be_lazy).then(|| Reports {
            is_sampled: is_covered,
            may_use_class,
            subject,
            releases: edge(writes, Event::Release),
            acquires: edge(reads, Event::Acquire),
            ..Reports::default()
        })
    }

    fn index_at(&mut self, offset: NodeId, kind: Kind) -> NodeId {
        let distance = self.s.with_constant(Binary::Sub, offset, array_base() as i64);
        let index = self.s.with_constant(Binary::Shr, distance, kind.size().ilog2().into());
        self.s.convert(Ty::Int, index)
    }
}
