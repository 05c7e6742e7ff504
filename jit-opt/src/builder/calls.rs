//! Calls: finds the method that will run, from what is known of the receiver, the class hierarchy or the profile.

use derny_classfile::{InvokeKind, Kind, access, descriptor, opcode};
use derny_vm::base::options::{Directive, flags};
use derny_vm::code::optimized::Reason;
use derny_vm::model::classes::link::Call;
use derny_vm::model::classes::{CallTarget, ClassRef, Dispatch, Linker, MethodRef, known, linkers};
use derny_vm::runtime::tiering::is_directed;
use derny_vm::runtime::tiering::profile::TypeProfile;
use smallvec::SmallVec;

use super::profiles::Classes;
use super::{Builder, Edge, Exit, Flow};
use crate::ir::{Access, Assumption, Node, NodeId, Op, Place, Question, Ty, TypeInfo};
use crate::simplify::Condition;

/// At a site with many classes, one gets its own inlined copy if it has this share of the calls.
const NOTABLE_SHARE: f32 = 0.15;

pub type Exits = Vec<Exit>;

/// A class that the profile saw, the method that it selects and its share of the calls.
#[derive(Clone, Copy)]
struct Receiver {
    class: ClassRef,
    method: MethodRef,
    share: f32,
}

/// Any other method that the command names stays a call, and so does each one while a tool may want to see it entered.
fn is_blackhole(method: MethodRef) -> bool {
    is_directed(method, Directive::Blackhole)
        && method.is_static()
        && !method.is(access::SYNCHRONIZED)
        && method.try_body().is_ok_and(|body| body.code().bytecode[..] == [opcode::RETURN])
        && !derny_vm::probes::has_tools()
}

impl Builder<'_> {
    pub(super) fn invoke(&mut self, kind: InvokeKind, index: u16, call: Call) -> Flow {
        let class = self.method().class();
        let site = class.pool().member_descriptor(index);
        let kinds: SmallVec<[Kind; 8]> = descriptor::parameters(site).map(Kind::of).collect();
        let kinds = kind.has_receiver().then_some(Kind::Reference).into_iter().chain(kinds);
        let mut arguments: SmallVec<[NodeId; 8]> = kinds.rev().map(|kind| self.frame.pop(kind)).collect();
        arguments.reverse();
        if kind.has_receiver() {
            self.check_null(arguments[0]);
        }
        arguments.extend(call.appendix.map(|appendix| self.s.root_constant(appendix)));
        if self.s.is_dead {
            return Flow::Next;
        }
        let exits = self.call(call.target, &arguments, kind.has_receiver());
        match self.go_on_from(exits, Kind::of(descriptor::result(site))) {
            Flow::Split(edges)
                if self.constructs_value(call.target.method, &arguments) && self.probes_after().is_empty() =>
            {
                Flow::Split(edges.into_iter().map(|edge| self.finish_construction(edge, arguments[0])).collect())
            }
            flow => flow,
        }
    }

    /// Goes on with the next instruction from each way out of a call, whose result is of this kind.
    pub(super) fn go_on_from(&mut self, exits: Exits, result: Kind) -> Flow {
        let frame = std::mem::take(&mut self.frame);
        let edges = exits.into_iter().map(|exit| {
            let mut frame = frame.clone();
            exit.result.into_iter().for_each(|value| frame.push(result, value));
            Edge { block: exit.block, frame }
        });
        Flow::Split(edges.collect())
    }

    /// The current block as the only way out of a call.
    pub(super) fn exit_with(&mut self, result: Option<NodeId>) -> Exits {
        if self.s.is_dead {
            self.end_block(Op::Unreachable, &[]);
            return Vec::new();
        }
        vec![Exit { block: self.s.block(), result }]
    }

    /// `is_profiled` says whether the current instruction's profile is about this receiver.
    fn call(&mut self, target: CallTarget, arguments: &[NodeId], is_profiled: bool) -> Exits {
        if let Some(linker) = target.method.linker {
            return self.call_linker(linker, target.method, arguments);
        }
        if target.dispatch == Dispatch::Direct {
            return self.call_method(target.method, arguments);
        }
        if let Some(method) = self.only_implementation(target, arguments[0]) {
            return self.call_method(method, arguments);
        }
        match is_profiled.then(|| self.classes(arguments[0])).flatten() {
            Some(Classes { profile, pruning }) => {
                self.call_by_profile(target, arguments, &self.receivers(target, arguments[0], &profile), pruning)
            }
            None => self.call_unknown(target, arguments, true),
        }
    }

    fn call_unknown(&mut self, target: CallTarget, arguments: &[NodeId], is_cached: bool) -> Exits {
        let exits = self.virtual_intrinsic(target, arguments);
        self.note_inlining(target.method, if exits.is_some() { Ok("intrinsic") } else { Err("virtual call") });
        exits.unwrap_or_else(|| self.emit_call(target, arguments, is_cached))
    }

    pub(super) fn call_method(&mut self, method: MethodRef, arguments: &[NodeId]) -> Exits {
        self.check_null_free_arguments(method, arguments);
        if self.s.is_dead {
            return self.exit_with(None);
        }
        if is_blackhole(method) {
            self.note_inlining(method, Ok("intrinsic"));
            arguments.iter().for_each(|&argument| _ = self.s.add(Node::new(Op::Blackhole, Ty::Void, &[argument])));
            return self.exit_with(None);
        }
        if let Some(exits) = self.intrinsic(method, arguments) {
            self.note_inlining(method, Ok("intrinsic"));
            return exits;
        }
        if let Some(leaf) = derny_vm::runtime::leaves::math::leaf_for(method) {
            self.note_inlining(method, Ok("intrinsic"));
            let result = self.s.add(Node::new(Op::Leaf(leaf, None), Ty::of(method.result_kind()), arguments));
            return self.exit_with(Some(result));
        }
        if method.is_object_constructor() {
            return self.call_object_constructor(method, arguments[0]);
        }
        self.inline_or_call(method, arguments)
    }

    pub(super) fn inline_or_call(&mut self, method: MethodRef, arguments: &[NodeId]) -> Exits {
        match self.plan_for_inlining(method, arguments) {
            Ok(plan) => self.inline(method, plan, arguments),
            Err(reason) => {
                self.note_inlining(method, Err(reason));
                self.emit_call(CallTarget::direct(method), arguments, false)
            }
        }
    }

    pub(super) fn emit_call(&mut self, target: CallTarget, arguments: &[NodeId], is_cached: bool) -> Exits {
        if arguments.iter().any(|&argument| self.s.graph[argument].ty == Ty::Ref) {
            self.checkpoint();
        }
        self.silence_callee();
        let (method, state) = (target.method, self.call_state());
        let (ty, info) = (
            Ty::of(method.result_kind()),
            TypeInfo::described(method.class(), descriptor::result(method.descriptor())),
        );
        let signature = super::values::signature_of(target);
        let inputs =
            signature.map_or_else(|| arguments.into(), |signature| self.scalarize_arguments(signature, arguments));
        let scalarized_result = signature.and_then(|signature| signature.result);
        let call = Node::new(Op::Call { target, is_cached, signature }, ty, &inputs).with_state(state);
        let mut result = self.s.add(if scalarized_result.is_some() { call } else { call.with_info(info) });
        if !self.s.is_dead {
            self.add_landing_pads(true);
            result = scalarized_result.map_or(result, |class| self.receive_result(class, result));
        }
        self.exit_with((ty != Ty::Void).then_some(result))
    }

    /// The one method that the receiver can select, for as long as no class is loaded that says otherwise.
    fn only_implementation(&mut self, target: CallTarget, receiver: NodeId) -> Option<MethodRef> {
        let (info, holder) = (self.s.info(receiver), target.method.class());
        let class = info.class.filter(|class| class.is_subtype_of(holder) && !class.is_interface());
        if info.is_exact {
            return target.select(class?).ok();
        }
        let class = class.or(matches!(target.dispatch, Dispatch::Vtable(_)).then_some(holder))?;
        let method = target.select(class).ok().filter(|method| !method.is(access::ABSTRACT))?;
        if !method.is_final() || method.class().is_interface() {
            let assumption = match () {
                // This holds for interface calls too: they select only a public method, and what hides that overrides it.
                () if !method.is_overridden() => Assumption::NotOverridden(method),
                // A default method always counts as overridden, and an array class as having subtypes.
                () if !class.has_subtypes() => Assumption::NoSubtypes(class),
                () => return None,
            };
            flags().use_hierarchy.then(|| self.s.graph.assume(assumption))?;
        }
        Some(method)
    }

    /// The profile's classes that can occur here.
    fn receivers(&self, target: CallTarget, receiver: NodeId, profile: &TypeProfile) -> Vec<Receiver> {
        let known = self.s.info(receiver).class;
        let can_occur = |class: ClassRef| {
            class.is_subtype_of(target.method.class()) && known.is_none_or(|known| class.is_subtype_of(known))
        };
        let rows = profile.rows.iter().filter(|row| can_occur(row.0));
        let total = rows.clone().map(|row| row.1 as f32).sum::<f32>() + profile.others as f32;
        let receivers = rows.filter_map(|&(class, count)| {
            Some(Receiver { class, method: target.select(class).ok()?, share: count as f32 / total })
        });
        receivers.collect()
    }

    /// Whether the receiver's vtable holds `method`: one test for any number of classes.
    pub(super) fn selects(&mut self, receiver: NodeId, target: CallTarget, method: MethodRef) -> Condition {
        let class = self.s.load_class(receiver);
        let entry = Access::new(Place::Vtable(target.method), Kind::Int, target.dispatch.encode() as usize);
        Condition::that(Question::Equal, &[self.s.load(entry, &[class]), self.s.graph.method_constant(method)])
    }

    fn call_by_profile(
        &mut self,
        target: CallTarget,
        arguments: &[NodeId],
        receivers: &[Receiver],
        pruning: Option<Reason>,
    ) -> Exits {
        let receiver = arguments[0];
        let share_one_method = receivers.len() > 1 && receivers.iter().all(|other| other.method == receivers[0].method);
        let cases: Vec<(Condition, Receiver)> = if share_one_method && matches!(target.dispatch, Dispatch::Vtable(_)) {
            let share = receivers.iter().map(|receiver| receiver.share).sum();
            vec![(self.selects(receiver, target, receivers[0].method), Receiver { share, ..receivers[0] })]
        } else {
            receivers.iter().map(|&seen| (Condition::instance(receiver, seen.class, true, false), seen)).collect()
        };
        let takes_all =
            pruning.is_some() && (cases.len() <= 2 || cases.iter().all(|case| self.is_small(case.1.method)));
        let is_notable = |case: &(Condition, Receiver)| {
            case.1.share >= NOTABLE_SHARE && self.may_inline(case.1.method, case.1.share)
        };
        let chosen: Vec<(Condition, Receiver)> =
            cases.iter().filter(|case| takes_all || is_notable(case)).cloned().collect();
        let pruning = pruning.filter(|_| chosen.len() == cases.len());
        let (mut exits, mut remaining, count) = (Vec::new(), 1.0_f32, chosen.len());
        for (index, (condition, case)) in chosen.into_iter().enumerate() {
            if let Some(reason) = pruning.filter(|_| index + 1 == count) {
                self.guard(condition, reason);
                exits.extend(if self.s.is_dead {
                    self.exit_with(None)
                } else {
                    self.call_method(case.method, arguments)
                });
                return exits;
            }
            let [matched, other] = self.branch(condition, (case.share / remaining.max(1e-6)).min(0.999));
            remaining -= case.share;
            if let Some(matched) = matched {
                self.s.enter(matched);
                exits.extend(self.call_method(case.method, arguments));
            }
            let Some(other) = other else { return exits };
            self.s.enter(other);
        }
        exits.extend(self.call_unknown(target, arguments, false));
        exits
    }

    /// What a linker calls, if its method handle or member name is a constant.
    fn linked_target(&mut self, linker: Linker, arguments: &[NodeId]) -> Option<CallTarget> {
        let member = if linker == Linker::InvokeBasic {
            let form = self.s.peek_field(arguments[0], &known::METHOD_HANDLE_FORM)?;
            self.s.peek_field(form, &known::LAMBDA_FORM_ENTRY)?
        } else {
            *arguments.last()?
        };
        let code = self.s.peek_field(member, &known::MEMBER_NAME_VM_INDEX).and_then(|code| self.s.graph.bits(code))?;
        let method = self.s.inspect(member, linkers::member_method)??;
        let dispatches = matches!(linker, Linker::ToVirtual | Linker::ToInterface);
        Some(CallTarget { method, dispatch: if dispatches { Dispatch::decode(code as i32) } else { Dispatch::Direct } })
    }

    fn call_linker(&mut self, linker: Linker, method: MethodRef, arguments: &[NodeId]) -> Exits {
        let passed = &arguments[..arguments.len() - usize::from(linker != Linker::InvokeBasic)];
        let target = self.linked_target(linker, arguments).filter(|target| {
            target.method.argument_kinds().map(Ty::of).eq(passed.iter().map(|&argument| self.s.graph[argument].ty))
                && target.method.result_kind().on_stack() == method.result_kind()
        });
        let Some(target) = target else { return self.emit_call(CallTarget::direct(method), arguments, false) };
        if !target.method.is_static() {
            self.check_null(passed[0]);
        }
        if self.s.is_dead { self.exit_with(None) } else { self.call(target, passed, false) }
    }
}
