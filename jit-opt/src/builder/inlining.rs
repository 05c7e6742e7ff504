//! Which calls are inlined, and how. The more often a call runs, the larger its callee may be.

use std::rc::Rc;

use derny_classfile::flow::monitor_depths;
use derny_classfile::{Insn, access};
use derny_vm::base::options::{Directive, flags, probing};
use derny_vm::code::optimized::{Reason, Version};
use derny_vm::model::classes::{Mark, MethodRef, State};
use derny_vm::prelude::*;
use derny_vm::probes;
use derny_vm::runtime::tiering::{has_too_many_slots, held_tier, is_directed};
use smallvec::{SmallVec, smallvec};

use super::calls::Exits;
use super::plan::Plan;
use super::profiles::ENOUGH_SAMPLES;
use super::{Builder, declared_arguments};
use crate::ir::NodeId;

/// In bytes of bytecode. A method this small takes less room inlined than called.
const TRIVIAL_SIZE: usize = 12;
const SMALL_SIZE: usize = 35;
const WARM_SIZE: usize = 100;
/// Refined code inlines a callee up to this size times its call's worth, which is the root of the call's frequency.
const SIZE_FOR_WORTH: f32 = 800.0;
const LARGEST_REFINED_SIZE: usize = 600;
/// Past this in all, the method is parsed again with every call worth less.
const REFINED_BUDGET: usize = 8000;
/// In executions for each entry into the compiled code.
const COLD: f32 = 0.002;
const WARM: f32 = 0.02;
const HOT: f32 = 0.15;
pub const OVER_BUDGET: &str = "it inlines too much";
const DEEPEST: usize = 15;
/// Small methods may go so much deeper, or a method that has just been inlined would have to call its accessors.
const SMALL_LEVELS: usize = 6;
/// Method-handle adapters nest deeply and cost nothing, so only this stops them.
const DEEPEST_FORCED: usize = 90;
const MOST_FORCED_NODES: usize = 60_000;

fn is_forced(method: MethodRef) -> bool {
    method.has(Mark::ForceInline) || method.has(Mark::LambdaForm) || is_directed(method, Directive::Inline)
}

/// Probes about double a method's code, and a bare twin adds as much again. That should not change what is inlined.
fn largest_inlined_code() -> usize {
    let has_twins = || flags().bare_twins && probes::needs().of_listeners.loses_interest;
    flags().inline_small_code * if probes::have_started() { 2 + usize::from(has_twins()) } else { 1 }
}

/// The bytes that count toward the limits. Of a method that hardly does more than test its arguments, the ways that have
/// never been taken do not: they become guards.
fn weighed_size(method: MethodRef, largest: usize) -> usize {
    let (body, whole) = (method.body(), method.code_size());
    let Some(profile) = body.tiering().profile().filter(|_| whole > TRIVIAL_SIZE && flags().prune_branches) else {
        return whole;
    };
    let blocks = &method.analysis().blocks;
    let (mut used, mut size, mut next): (SmallVec<[usize; 8]>, _, _) = (smallvec![0], 0, 0);
    while let Some(block) = used.get(next).map(|&index| &blocks[index]) {
        (size, next) = (size + block.end - block.start, next + 1);
        if size > largest {
            return whole;
        }
        let only_way = match body.code().at(block.last).0 {
            Insn::IfZero(.., target) | Insn::IfCompare(.., target) => {
                let counts: SmallVec<[u64; 2]> = profile.counts(block.last).map(u64::from).collect();
                match counts[..] {
                    _ if body.tiering().has_seen(block.last, Reason::Unreached) => None,
                    [ENOUGH_SAMPLES..=u64::MAX, 0] => Some(target),
                    [0, ENOUGH_SAMPLES..=u64::MAX] => Some(block.end),
                    _ => None,
                }
            }
            _ => None,
        };
        for &successor in &block.successors {
            if only_way.is_none_or(|bci| bci == blocks[successor].start) && !used.contains(&successor) {
                used.push(successor);
            }
        }
    }
    size
}

impl Builder<'_> {
    fn weighed_size(&self, method: MethodRef) -> usize {
        weighed_size(method, if self.version == Version::First { SMALL_SIZE } else { LARGEST_REFINED_SIZE })
    }

    pub(super) fn is_small(&self, method: MethodRef) -> bool {
        method.code_size() <= SMALL_SIZE && self.may_inline(method, 1.0)
    }

    /// Such a snippet is part of its probe, and is not charged to the program's budget.
    fn is_small_snippet(&self, method: MethodRef) -> bool {
        self.cursor.calls_snippet && method.code_size() <= SMALL_SIZE
    }

    /// Whether a call that takes this `share` of the current block's executions would be inlined.
    pub(super) fn may_inline(&self, method: MethodRef, share: f32) -> bool {
        self.objection(method, self.frequency() * share, &[]).is_none()
    }

    fn objection(&self, method: MethodRef, frequency: f32, arguments: &[NodeId]) -> Option<&'static str> {
        let directives = [Directive::DontInline, Directive::Exclude, Directive::Blackhole];
        if method.is(access::NATIVE | access::ABSTRACT) || probes::is_replaced(method) {
            return Some("no bytecode");
        } else if self.constructs_value(method, arguments)
            && method.class().state() >= State::Linked
            && method.try_body().is_ok()
            && self.s.graph.nodes.len() <= MOST_FORCED_NODES
            && self.activations.len() < DEEPEST_FORCED
        {
            // That is how a value is made without a buffer, whatever the command line says.
            return None;
        } else if !flags().inline
            || directives.iter().any(|&directive| is_directed(method, directive))
            || held_tier(method).is_some()
        {
            return Some("disallowed by the command line");
        } else if method.has(Mark::ChangesCurrentThread) && !self.changes_current_thread() {
            return Some("it changes the current thread");
        } else if probing().has_tools && self.changes_current_thread() && !method.has(Mark::ChangesCurrentThread) {
            // A frame asks only once whether its thread is silent.
            return Some("its caller changes the current thread");
        } else if method.has(Mark::DontInline) {
            return Some("don't inline by annotation");
        } else if method.class().state() < State::Linked || method.try_body().is_err() {
            return Some("not linked");
        } else if has_too_many_slots(method) {
            return Some("too many locals");
        } else if self.activations.len() >= DEEPEST_FORCED || self.s.graph.nodes.len() > MOST_FORCED_NODES {
            return Some("the graph is too large");
        } else if is_forced(method) || self.is_small_snippet(method) {
            return None;
        }
        let (size, tiering) = (self.weighed_size(method), method.body().tiering());
        let ordinary = || self.activations.iter().filter(|activation| !is_forced(activation.method));
        // An object that is fresh or constant is worth more to a callee that can see it.
        let is_promising = arguments.iter().any(|&argument| self.s.graph[argument].op.is_allocation());
        let spent = self.inlined_bytes as f32 / flags().inlining_budget as f32;
        let is_refined = self.version != Version::First;
        let worth = (frequency * if is_promising { 4.0 } else { 1.0 }).sqrt() * self.generosity;
        let limit = match frequency * if is_promising { 3.0 } else { 1.0 } / (1.0 + 8.0 * spent * spent) {
            _ if is_refined => ((worth * SIZE_FOR_WORTH) as usize).clamp(TRIVIAL_SIZE, LARGEST_REFINED_SIZE),
            _ if spent > 1.0 && frequency < 4.0 || spent > 1.5 => TRIVIAL_SIZE,
            HOT.. => flags().hot_inline_size,
            WARM.. => WARM_SIZE,
            COLD.. => SMALL_SIZE,
            _ => TRIVIAL_SIZE,
        };
        if ordinary().filter(|activation| activation.method == method).count() > usize::from(size <= WARM_SIZE) {
            Some("recursive inlining is too deep")
        } else if size > limit {
            Some(if limit == flags().hot_inline_size {
                "hot method too big"
            } else {
                "too big for how often it is called"
            })
        } else if size <= TRIVIAL_SIZE
            && method.analysis().blocks.len() == 1
            && tiering.optimized_size().is_none_or(|bytes| bytes < 400)
        {
            None
        } else if ordinary().count()
            > DEEPEST * (1 + usize::from(is_refined)) + if size <= SMALL_SIZE { SMALL_LEVELS } else { 0 }
        {
            Some("inlining too deep")
        } else if tiering.profile().is_none() {
            Some("hardly ever executed")
        } else if tiering.optimized_size().is_some_and(|bytes| match is_refined {
            true => bytes as f32 > largest_inlined_code() as f32 * (worth * 3.0).clamp(0.15, 3.0),
            false => bytes > largest_inlined_code() / if frequency < HOT { 4 } else { 1 },
        }) {
            Some("already compiled into a big method")
        } else {
            None
        }
    }

    /// The plan for parsing `method` here, or why it is not inlined.
    pub(super) fn plan_for_inlining(
        &mut self,
        method: MethodRef,
        arguments: &[NodeId],
    ) -> Result<Rc<Plan>, &'static str> {
        self.objection(method, self.frequency(), arguments).map_or(Ok(()), Err)?;
        let plan = self.plans.entry(method).or_insert_with(|| {
            let body = method.body();
            let is_unnested = |(bci, _)| body.tiering().has_seen(bci, Reason::UnbalancedMonitors);
            let is_balanced = !body.uses_locks
                || monitor_depths(body.code(), &method.analysis().blocks).is_some()
                    && !body.code().instructions().any(is_unnested);
            Plan::new(method, None).filter(|_| is_balanced).map(Rc::new)
        });
        plan.clone().ok_or("its loops or monitors are too tangled")
    }

    /// Tells listings what became of the current call, and why.
    pub(super) fn note_inlining(&mut self, callee: MethodRef, outcome: Result<&'static str, &'static str>) {
        self.s.graph.origins_mut().decide(self.activations.len() - 1, callee, outcome);
    }

    pub(super) fn inline(&mut self, method: MethodRef, plan: Rc<Plan>, arguments: &[NodeId]) -> Exits {
        let by_merit = if method.code_size() <= SMALL_SIZE { "inline" } else { "inline (hot)" };
        self.note_inlining(method, Ok(if is_forced(method) { "force inline" } else { by_merit }));
        if !is_forced(method) && !self.is_small_snippet(method) {
            self.inlined_bytes += self.weighed_size(method);
            if self.version != Version::First && self.inlined_bytes > REFINED_BUDGET {
                self.refuse(OVER_BUDGET);
            }
        }
        arguments
            .iter()
            .zip(declared_arguments(&method))
            .for_each(|(&argument, info)| self.s.assume_type(argument, info));
        let caller_state = self.call_state();
        self.activation_mut().suspended = (std::mem::take(&mut self.frame), self.cursor);
        self.activate(method, plan, Some(caller_state));
        self.run_method(arguments);
        let exits = self.activations.pop().map_or(Vec::new(), |callee| callee.exits);
        (self.frame, self.cursor) = std::mem::take(&mut self.activation_mut().suspended);
        self.s.graph.origins_mut().resume(self.activations.len() - 1);
        exits
    }
}
