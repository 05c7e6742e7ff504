//! Library methods that the compiler builds IR for by itself. Each gives the same result as the method, and leaves
//! whatever would throw to the method.
//!
//! Giving `None` before adding anything means "call it as usual". `docs/internals/extending.md` shows how to add one.

mod arrays;
mod boxes;
mod counters;
mod numbers;
mod probed;
mod reflection;
mod routines;
mod short_strings;
mod tool_api;
mod unsafe_access;
mod vectors;

use derny_vm::base::options::flags;
use derny_vm::code::optimized::Reason;
use derny_vm::model::classes::{CallTarget, Dispatch, MethodRef, Trait, known};

use super::Builder;
use super::calls::Exits;
use crate::ir::{BlockId, NodeId, Op, Question};
use crate::simplify::Condition;

/// The share of calls that are assumed to need the method itself.
const SLOW_PROBABILITY: f32 = 0.01;

/// A call that is being replaced.
struct Intrinsic<'a> {
    method: MethodRef,
    arguments: &'a [NodeId],
    /// The blocks in which the method has to be called after all.
    fallbacks: Vec<BlockId>,
    /// The ways out that were taken before the end.
    exits: Exits,
}

impl Builder<'_> {
    pub(super) fn intrinsic(&mut self, method: MethodRef, arguments: &[NodeId]) -> Option<Exits> {
        method.class().loader.is_boot().then_some(())?;
        self.build_intrinsic(CallTarget::direct(method), arguments, |builder, call| match method.class().name() {
            "jdk/internal/misc/Unsafe" => builder.unsafe_intrinsic(call),
            "derny/probe/Counters" => builder.counted_event(call),
            "derny/probe/Vm" => builder.tool_api(call),
            _ if builder.would_hide_from_probes(method) => None,
            "jdk/internal/vm/vector/VectorSupport" => builder.vector_intrinsic(call),
            "java/lang/Math" | "java/lang/StrictMath" => builder.math_intrinsic(call).map(Some),
            "java/lang/Integer" | "java/lang/Long" | "java/lang/Float" | "java/lang/Double" => {
                builder.bits_intrinsic(call).or_else(|| builder.box_intrinsic(call)).map(Some)
            }
            "java/lang/Short" | "java/lang/Character" => builder.box_intrinsic(call).map(Some),
            "java/lang/Class" => builder.class_intrinsic(call).map(Some),
            class => builder
                .array_intrinsic(class, call)
                .or_else(|| builder.runtime_intrinsic(class, call))
                .or_else(|| builder.routine_intrinsic(call)),
        })
    }

    /// Most classes inherit `hashCode`, so it pays to look for that even where any class may turn up.
    pub(super) fn virtual_intrinsic(&mut self, target: CallTarget, arguments: &[NodeId]) -> Option<Exits> {
        let is_hash_code = target.method.name() == "hashCode" && known::OBJECT.is(target.method.class());
        self.build_intrinsic(target, arguments, |builder, call| {
            (is_hash_code && matches!(target.dispatch, Dispatch::Vtable(_))).then_some(())?;
            builder.checkpoint();
            let inherits = builder.selects(arguments[0], target, target.method);
            builder.fall_back_unless(call, inherits, 0.5);
            Some(Some(builder.identity_hash(call, arguments[0])))
        })
    }

    /// `build` gives the call's result, which is `None` for a void method.
    fn build_intrinsic(
        &mut self,
        target: CallTarget,
        arguments: &[NodeId],
        build: impl FnOnce(&mut Self, &mut Intrinsic) -> Option<Option<NodeId>>,
    ) -> Option<Exits> {
        let mut call = Intrinsic { method: target.method, arguments, fallbacks: Vec::new(), exits: Vec::new() };
        let progress = self.cursor.progress;
        let result = flags().use_intrinsics.then(|| build(self, &mut call))??;
        // The other ways through this instruction have made none of the intrinsic's reports.
        if std::mem::replace(&mut self.cursor.progress, progress) != progress {
            self.cursor.state = None;
        }
        call.exits.extend(self.exit_with(result));
        if self.enter_fallback(&call.fallbacks) {
            call.exits.extend(self.emit_call(target, arguments, false));
        }
        Some(call.exits)
    }

    /// Goes on from all of `fallbacks`, and says whether there are any.
    fn enter_fallback(&mut self, fallbacks: &[BlockId]) -> bool {
        if !fallbacks.is_empty() {
            let slow = self.s.graph.add_block(fallbacks.iter().map(|&block| self.s.graph[block].frequency).sum());
            for &block in fallbacks {
                self.s.enter(block);
                self.s.graph.end_with_goto(block, slow);
            }
            self.s.enter(slow);
        }
        !fallbacks.is_empty()
    }

    /// Goes on where the condition passes, and gives the block where it fails. If it never passes, what is added from
    /// here on is dead.
    fn split_off_failure(&mut self, condition: Condition, failing: f32) -> Option<BlockId> {
        let [passed, failed] = self.branch(condition.clone(), 1.0 - failing);
        match passed {
            Some(passed) if passed != self.s.block() => self.s.enter(passed),
            Some(_) => {}
            None => {
                // The branch is made all the same, as the caller needs a block to go on in. It is folded later.
                let (block, frequency) = (self.s.block(), self.frequency());
                self.end_block(Op::Branch(Question::Always.is(false)), &[]);
                let [dead, always] = [0.0, frequency].map(|frequency| self.s.graph.add_block(frequency));
                [dead, always].into_iter().for_each(|successor| self.s.graph.add_edge(block, successor));
                self.s.enter(dead);
                self.s.is_dead = true;
                return Some(always);
            }
        }
        failed
    }

    /// Calls the method itself where the condition fails. Nothing may have been changed yet.
    fn fall_back_unless(&mut self, call: &mut Intrinsic, condition: Condition, failing: f32) {
        if !self.s.is_dead {
            let failed = self.split_off_failure(condition, failing);
            call.fallbacks.extend(failed);
        }
    }

    /// Like [`Self::fall_back_unless`], for what should not happen: until it has, this is only a guard.
    fn require(&mut self, call: &mut Intrinsic, condition: Condition) {
        if self.has_seen(Reason::Intrinsic) {
            self.fall_back_unless(call, condition, SLOW_PROBABILITY)
        } else {
            self.guard(condition, Reason::Intrinsic)
        }
    }

    /// Calls the method itself for a value, or with `Trait::Flat` for an object that holds flat ones.
    fn fall_back_if_has(&mut self, call: &mut Intrinsic, object: NodeId, wanted: Trait) {
        if let Some(has_it) = self.has_value_trait(object, wanted) {
            self.fall_back_unless(call, has_it.negated(), SLOW_PROBABILITY);
        }
    }

    fn require_non_null(&mut self, call: &mut Intrinsic, object: NodeId) {
        let is_null = self.s.is_null(object);
        self.require(call, is_null.negated());
    }

    /// Ends the call with `result` where the condition fails.
    fn return_unless(&mut self, call: &mut Intrinsic, condition: Condition, failing: f32, result: NodeId) {
        if !self.s.is_dead {
            let failed = self.split_off_failure(condition, failing);
            call.exits.extend(failed.map(|block| super::Exit { block, result: Some(result) }));
        }
    }
}
