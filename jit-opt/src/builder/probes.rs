//! Probes, around the nodes of the instruction that they belong to.
//!
//! The cursor counts the probes that have been started, and each state carries that count. So wherever the code
//! deoptimizes, inside an inlined snippet too, the interpreter goes on with the very next one.

use derny_classfile::{Insn, Kind};
use derny_vm::code::frames::Progress;
use derny_vm::code::optimized::Reason;
use derny_vm::model::Kept;
use derny_vm::model::classes::{MethodRef, Trait, known};
use derny_vm::prelude::*;
use derny_vm::probes;
use derny_vm::probes::counters::Counter;
use derny_vm::probes::{
    Action, EdgeSnippet, Filter, Mask, MethodPlan, Payload, Probe, ProbeRef, Probes, Subject, dormancy,
};
use smallvec::SmallVec;

use super::{Builder, Cursor, Flow};
use crate::ir::{
    Access, Assumption, Binary, BlockId, ENTRY, Inputs, Node, NodeId, Op, Question, StateId, Ty, TypeInfo, Unary,
};
use crate::simplify::{Condition, field_access};

/// The share of sampled probes that is assumed to fire.
pub const SAMPLED_SHARE: f32 = 0.01;

/// How the code finds out whether its thread is silent, which does not change while a frame lives.
#[derive(Clone, Copy)]
pub enum Silence {
    /// Nothing has asked yet. A guard can go at this position of the entry block, with this state.
    Unasked(usize, StateId),
    Excluded,
    /// The method has been run for a tool before.
    Possible,
}

impl Builder<'_> {
    /// Whether the code that is being parsed is a snippet's, or is called by one.
    pub(super) fn is_in_snippet(&self) -> bool {
        self.cursor.calls_snippet || self.activation().is_in_snippet
    }

    pub(super) fn is_probing(&self) -> bool {
        probes::have_started() && !self.is_in_snippet()
    }

    pub(super) fn probe_plan(&self) -> Option<Kept<MethodPlan>> {
        probes::plan_of(self.method()).filter(|_| !self.is_in_snippet())
    }

    pub(super) fn passes_arguments_to_probe(&self) -> bool {
        self.probe_plan().is_some_and(|plan| plan.entry().iter().any(|probe| probe.payload == Payload::Arguments))
    }

    /// Whether the probes that have a filter are left out. The code then depends on that.
    pub(super) fn is_dormant(&mut self) -> bool {
        let is_dormant = dormancy::may_omit_probes();
        if is_dormant {
            self.s.graph.assume(Assumption::DormantProbes);
        }
        is_dormant
    }

    pub(super) fn is_left_out(&mut self, probe: ProbeRef) -> bool {
        probe.is_idle() || probe.sleeps_when_dormant() && self.is_dormant()
    }

    /// Those that run after the current instruction.
    pub(super) fn probes_after(&self) -> Kept<[ProbeRef]> {
        let probes = self.probe_plan().and_then(|plan| plan.at(self.cursor.bci));
        probes.map(|probes| probes.part(|probes| &*probes.after)).unwrap_or_default()
    }

    /// The compiled method has its frame, and stands at `bci`.
    pub(super) fn prepare_for_probes(&mut self, bci: usize, progress: Progress) {
        if probes::have_started() && !self.method().body().tiering().has_seen(bci, Reason::Silent) {
            let state = self.state_with(bci, self.frame.depth, progress);
            self.silence = Silence::Unasked(self.s.graph[ENTRY].nodes.len(), state);
        }
    }

    /// The condition that the thread is not silent, unless a guard has made sure.
    fn is_audible(&mut self) -> Option<Condition> {
        match std::mem::replace(&mut self.silence, Silence::Excluded) {
            Silence::Excluded => None,
            Silence::Unasked(position, state) => {
                let (silence, zero) =
                    (self.s.graph.add_node(Node::new(Op::Silence, Ty::Int, &[])), self.s.graph.int(0));
                let guard = Node::new(Op::Guard(Question::Equal.is(true), Reason::Silent), Ty::Void, &[silence, zero]);
                let guard = self.s.graph.add_node(guard.with_state(state));
                [guard, silence].into_iter().for_each(|node| self.s.graph.insert(ENTRY, position, node));
                None
            }
            Silence::Possible => {
                self.silence = Silence::Possible;
                let silence = self.s.add(Node::new(Op::Silence, Ty::Int, &[]));
                Some(self.s.compare_with(Question::Equal, silence, 0))
            }
        }
    }

    /// Java code that is not in sight is about to run. Inside a snippet, it has to find the thread silent.
    pub(super) fn silence_callee(&mut self) {
        if self.is_in_snippet() {
            self.has_silenced = true;
            self.s.add(Node::new(Op::SetInSnippet(true), Ty::Void, &[]));
        }
    }

    /// What is left to do at an instruction that `probes` lead.
    pub(super) fn progress_before(probes: &[ProbeRef]) -> Progress {
        if probes.is_empty() { Progress::default() } else { Progress::LEADING }
    }

    /// Runs the probes that lead the instruction at `bci`. `None` if control never gets past them.
    pub(super) fn fire_leading(&mut self, probes: &[ProbeRef], bci: usize, remembered: &[NodeId]) -> Option<()> {
        let (cursor, depth) = (self.cursor, self.frame.depth);
        self.cursor = Cursor { bci, depth, state: None, progress: Progress::LEADING, ..cursor };
        let outcome = self.fire_all(probes, remembered);
        self.cursor = cursor;
        outcome
    }

    pub(super) fn instruction_with_probes(&mut self, insn: Insn) -> Flow {
        match self.probe_plan() {
            Some(plan) => self.probed_instruction(insn, plan).unwrap_or(Flow::Ended),
            None => self.instruction(insn),
        }
    }

    fn probed_instruction(&mut self, insn: Insn, plan: Kept<MethodPlan>) -> Option<Flow> {
        self.fire_all(plan.arrival(self.cursor.bci), &[])?;
        let Some(probes) = plan.at(self.cursor.bci) else { return Some(self.deoptimize(Reason::Unlinked)) };
        if probes.all().all(|probe| self.is_left_out(probe)) {
            probes.before.iter().for_each(|_| self.pass_probe());
            return Some(self.instruction(insn));
        }
        self.check_before_probes(insn, &probes);
        self.fire_all(&probes.before, &[])?;
        let remembered = probes.after.iter().find(|probe| probe.outlives_subject()).map(|probe| {
            self.checkpoint();
            self.subject(probe.subject)
        });
        let (flow, remembered) = (self.instruction(insn), remembered.unwrap_or_default());
        let fire_after = |builder: &mut Self| builder.fire_leading(&probes.after, builder.cursor.next_bci, &remembered);
        match flow {
            Flow::Next => fire_after(self).map(|()| Flow::Next),
            Flow::Split(edges) if !probes.after.is_empty() => {
                let go_on = |edge| {
                    self.resume(edge);
                    fire_after(self).map(|()| self.leave())
                };
                Some(Flow::Split(edges.into_iter().filter_map(go_on).collect()))
            }
            _ => Some(flow),
        }
    }

    /// The checks that the instruction is about to make. Its own then fold away.
    fn check_before_probes(&mut self, insn: Insn, probes: &Probes) {
        probes.initializes.into_iter().for_each(|class| self.check_initialized(class));
        match probes.checked_subject().map(|subject| self.subject(subject)).as_deref() {
            Some(&[object]) => self.check_null(object),
            Some(&[array, index]) => {
                self.check_element(array, index);
                if insn == Insn::ArrayStore(Kind::Reference) {
                    self.check_storable(array, self.operand(0));
                }
            }
            _ => {}
        }
    }

    fn operand(&self, depth: usize) -> NodeId {
        self.frame.stack[self.frame.depth - 1 - depth].expect("the plan names an operand")
    }

    fn subject(&mut self, subject: Subject) -> Inputs {
        match subject {
            Subject::None => Inputs::new(),
            Subject::Operand(depth) => [self.operand(depth.into())][..].into(),
            Subject::Element(depth) => [self.operand(depth.into()), self.operand(usize::from(depth) - 1)][..].into(),
            Subject::Mirror(class) => [self.s.mirror_constant(class)][..].into(),
            Subject::Local(slot) => [self.frame.locals[usize::from(slot)].expect("the local is live")][..].into(),
            Subject::LastLock => {
                let known = self.frame.locks.last().and_then(|lock| lock.object);
                let load = Node::new(Op::LastLock, Ty::Ref, &[]).with_info(TypeInfo::NON_NULL);
                [known.unwrap_or_else(|| self.s.add(load))][..].into()
            }
        }
    }

    /// A monitor that the frames hold already orders nothing, so a tool that skips repeats is not told.
    fn is_on_elided_lock(&self, probe: ProbeRef) -> bool {
        use probes::Event;
        use probes::SyncKind::Monitor;
        matches!(probe.site.event, Event::Acquire(Monitor) | Event::Release(Monitor))
            && self.frame.locks.last().is_some_and(|lock| lock.is_elided)
    }

    fn finds_no_value(&mut self, probe: ProbeRef) -> bool {
        probe.action == Action::ConstructedValue && self.has_value_trait(self.operand(0), Trait::Value).is_none()
    }

    fn fire_all(&mut self, probes: &[ProbeRef], remembered: &[NodeId]) -> Option<()> {
        for &probe in probes {
            if self.s.is_dead || self.is_left_out(probe) || self.is_on_elided_lock(probe) || self.finds_no_value(probe)
            {
                self.pass_probe();
                continue;
            }
            self.s.graph.origins_mut().enter_probe(Some(probe));
            let outcome = self.fire(probe, remembered);
            self.s.graph.origins_mut().enter_probe(None);
            outcome?;
        }
        Some(())
    }

    fn pass_probe(&mut self) {
        (self.cursor.progress.started, self.cursor.state) = (self.cursor.progress.started + 1, None);
        self.cursor.has_lost_subject = false;
    }

    fn fire(&mut self, probe: ProbeRef, remembered: &[NodeId]) -> Option<()> {
        if let Action::Count(counter) = probe.action {
            self.count(counter, None);
            self.pass_probe();
            return Some(());
        }
        let inputs = if probe.outlives_subject() { remembered.into() } else { self.subject(probe.subject) };
        let value = probe.takes_value().then(|| self.operand(probe.value_kind().slots() - 1));
        self.cursor.has_lost_subject = probe.outlives_subject();
        self.fire_on(probe, inputs, value)
    }

    /// Fires a probe that the current call's method would have reported, for an intrinsic that has made all its checks.
    /// `inputs` are the subject, and for a bulk operation the end of the range. If the code deoptimizes, the method
    /// is called after all, and leaves out the probes that the cursor has counted.
    pub(super) fn fire_for_callee(&mut self, probe: ProbeRef, inputs: &[NodeId], value: Option<NodeId>) {
        if self.s.is_dead {
            return;
        }
        let depth = std::mem::replace(&mut self.frame.depth, self.cursor.depth);
        self.s.graph.origins_mut().enter_probe(Some(probe));
        let outcome = match (probe.action, inputs) {
            (Action::Count(counter), _) => {
                let length = inputs.get(2).map(|&end| self.s.binary(Binary::Sub, end, inputs[1]));
                let amount = length.map(|length| self.s.convert(Ty::Long, length));
                self.count(counter, amount);
                self.pass_probe();
                Some(())
            }
            (Action::Snippet(_), [_, _, _]) => {
                self.call_snippet(probe, probes::range_loop(probe).expect("the caller has asked"), inputs, None)
            }
            _ => self.fire_on(probe, inputs.into(), value.filter(|_| probe.takes_value())),
        };
        self.s.graph.origins_mut().enter_probe(None);
        self.frame.depth = depth;
        self.go_on_after(outcome);
    }

    /// Fires a probe after the work of an intrinsic. If the code deoptimizes, the call has returned `result`.
    pub(super) fn fire_after_callee(&mut self, probe: ProbeRef, inputs: &[NodeId], result: Option<NodeId>) {
        if self.s.is_dead {
            return;
        }
        // The result takes the place of the arguments, which the intrinsic's other ways still need.
        let (cursor, frame) = (self.cursor, self.frame.clone());
        result.inspect(|&result| self.frame.push(self.s.graph[result].ty.kind(), result));
        // The next instruction has no leading probe left to run.
        let progress = Progress { started: i16::MAX as u16, ..Progress::LEADING };
        self.cursor = Cursor {
            bci: cursor.next_bci,
            depth: self.frame.depth,
            state: None,
            progress,
            has_lost_subject: true,
            ..cursor
        };
        self.s.graph.origins_mut().enter_probe(Some(probe));
        let outcome = match probe.action {
            Action::Count(counter) => {
                self.count(counter, None);
                Some(())
            }
            _ => self.fire_on(probe, inputs.into(), None),
        };
        self.s.graph.origins_mut().enter_probe(None);
        (self.cursor, self.frame) = (cursor, frame);
        self.go_on_after(outcome);
    }

    /// The caller needs a block to go on in, even if control never gets there.
    fn go_on_after(&mut self, outcome: Option<()>) {
        if outcome.is_none() {
            let unreachable = self.s.graph.add_block(0.0);
            self.s.enter(unreachable);
            self.s.is_dead = true;
        }
    }

    fn fire_on(&mut self, probe: ProbeRef, mut inputs: Inputs, value: Option<NodeId>) -> Option<()> {
        if let Action::Snippet(snippet) = probe.action {
            return self.call_snippet(probe, snippet, &inputs, value);
        }
        if let Some(snippet) = probe.edge_snippet().filter(|_| !inputs.is_empty()) {
            let offset = probe.fixed_offset().map(|offset| self.s.graph.long(offset as i64));
            let EdgeSnippet::Call(method, kind) = snippet else {
                self.pass_probe();
                return Some(());
            };
            let holder = self.s.mirror_constant(kind.class());
            let arguments =
                [self.s.load(field_access(kind), &[holder]), inputs[0], offset.unwrap_or_else(|| inputs[1])];
            return self.call_snippet(probe, method, &arguments, None);
        }
        if let Some(value) = value {
            inputs.resize(2, self.s.graph.int(0));
            inputs.push(value);
        }
        self.checkpoint();
        self.pass_probe();
        self.call_tool(probe, &inputs);
        Some(())
    }

    pub(super) fn call_tool(&mut self, probe: ProbeRef, inputs: &[NodeId]) {
        if self.is_left_out(probe) {
            return;
        }
        // A site's method may lie further out, where a call does the work for it.
        let activation = self.activations.iter().rfind(|activation| activation.method == probe.site.method);
        let probe = Probe::inlined_at(probe, activation.and_then(|activation| activation.inlined_at));
        let node = match probe.needs_runtime() {
            true => Node::new(Op::RuntimeProbe(probe), Ty::Void, inputs).with_state(self.state()),
            false => Node::new(Op::Probe { probe, is_pretested: false }, Ty::Void, inputs),
        };
        self.s.add(node);
    }

    /// Adds one, unless an amount is given.
    fn count(&mut self, counter: Counter, amount: Option<NodeId>) {
        let (amount, zero) = (amount.unwrap_or_else(|| self.s.graph.long(1)), self.s.graph.long(0));
        let amount = self.is_audible().map_or(amount, |is_audible| self.s.select(&is_audible, amount, zero));
        self.s.add(Node::new(Op::Count(counter), Ty::Void, &[amount]));
    }

    /// Counts the edge from the current branch to `target`, at the end of `block`.
    pub(super) fn count_edge(&mut self, block: BlockId, target: usize) {
        for counter in self
            .probe_plan()
            .and_then(|plan| plan.at(self.cursor.bci))
            .iter()
            .flat_map(|probes| probes.edges_to(target))
        {
            self.s.enter(block);
            self.count(counter, None);
        }
    }

    /// The condition that a sampled probe would fire on one of `objects`, or without one.
    pub(super) fn is_sampled(&mut self, objects: &[NodeId], mask: Mask) -> Condition {
        self.checkpoint();
        let may_be_null = objects.iter().any(|&object| !self.s.info(object).is_non_null);
        let watched = self.s.add(Node::new(Op::Watched { may_be_null, mask }, Ty::Long, objects));
        self.s.compare_with(Question::Equal, watched, 0).negated()
    }

    /// What a snippet gets after the site.
    fn payload_arguments(&mut self, probe: ProbeRef, value: Option<NodeId>) -> Inputs {
        let (value, null) = (value.map(|value| self.value_arguments(value)), self.s.graph.null());
        match probe.payload {
            Payload::Arguments => [self.boxed_arguments()][..].into(),
            Payload::Outcome => value.unwrap_or([self.s.graph.long(0), null]).into_iter().chain([null]).collect(),
            _ => value.into_iter().flatten().collect(),
        }
    }

    /// Escape analysis removes the array and the boxes, unless the snippet keeps them.
    fn boxed_arguments(&mut self) -> NodeId {
        let class =
            known::OBJECT.loaded().and_then(|class| class.existing_array()).expect("the tool's snippet names it");
        let (kinds, mut local) = (Vec::from_iter(self.method().argument_kinds()), 0);
        let (class, length) = (self.s.graph.class_constant(class), self.s.graph.int(kinds.len() as i32));
        let array = self.allocate_array(class, Kind::Reference, length);
        for (index, kind) in (0..).zip(kinds) {
            let mut argument = self.frame.locals[local].expect("no instruction has run");
            local += kind.slots();
            if let Some((_, field)) = known::BOXES.iter().find(|row| row.0 == kind) {
                let boxed = self.allocate_instance(field.field().class());
                self.s.store(field_access(field.field()), std::mem::replace(&mut argument, boxed), &[boxed]);
            }
            let index = self.s.graph.int(index);
            self.checkpoint();
            self.s.store(Access { is_unchecked: true, ..Access::element(Kind::Reference) }, argument, &[array, index]);
        }
        array
    }

    /// The number and the reference that a snippet gets for a value.
    fn value_arguments(&mut self, value: NodeId) -> [NodeId; 2] {
        let bits = match self.s.graph[value].ty {
            Ty::Ref => return [self.s.graph.long(0), value],
            Ty::Long => value,
            Ty::Double => self.s.unary(Unary::Reinterpret, Ty::Long, value),
            Ty::Float => {
                let bits = self.s.unary(Unary::Reinterpret, Ty::Int, value);
                self.s.convert(Ty::Long, bits)
            }
            _ => self.s.convert(Ty::Long, value),
        };
        [bits, self.s.graph.null()]
    }

    fn call_snippet(
        &mut self,
        probe: ProbeRef,
        snippet: MethodRef,
        subject: &[NodeId],
        value: Option<NodeId>,
    ) -> Option<()> {
        let mut ends = SmallVec::<[BlockId; 2]>::new();
        let is_sampled =
            (probe.filter == Filter::Sampled).then(|| self.is_sampled(&subject[..subject.len().min(1)], probe.mask()));
        let tests = [is_sampled.map(|test| (test, SAMPLED_SHARE)), self.is_audible().map(|test| (test, 0.9))];
        let mut is_reached = true;
        for (condition, share) in tests.into_iter().flatten() {
            let [passed, failed] = self.branch(condition, share);
            ends.extend(failed);
            match passed {
                Some(passed) => self.s.enter(passed),
                None => is_reached = false,
            }
        }
        if is_reached {
            let mut arguments: SmallVec<[NodeId; 5]> = subject.into();
            arguments.push(self.s.graph.int(probe.site.id as i32));
            arguments.extend(self.payload_arguments(probe, value));
            self.cursor.calls_snippet = true;
            let exits = self.call_method(snippet, &arguments);
            self.cursor.calls_snippet = false;
            if std::mem::take(&mut self.has_silenced) {
                for exit in &exits {
                    self.s.enter(exit.block);
                    self.s.add(Node::new(Op::SetInSnippet(false), Ty::Void, &[]));
                }
            }
            ends.extend(exits.iter().map(|exit| exit.block));
        }
        self.pass_probe();
        self.join(&ends)
    }

    /// Goes on from all of `ends`, which have the current frame.
    fn join(&mut self, ends: &[BlockId]) -> Option<()> {
        let mut joined = *ends.first()?;
        if ends.len() > 1 {
            joined = self.s.graph.add_block(ends.iter().map(|&end| self.s.graph[end].frequency).sum());
            for &end in ends {
                self.s.enter(end);
                self.checkpoint();
                self.s.graph.end_with_goto(end, joined);
            }
        }
        self.s.enter(joined);
        Some(())
    }
}
