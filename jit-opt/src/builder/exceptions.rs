//! Exceptions. A check that has never failed is a guard. A handler is compiled only once it has run, and is reached by
//! a jump if the throw is in sight, else through a landing pad that the runtime picks.

use derny_classfile::{Insn, Kind, StackOp};
use derny_vm::base::options::flags;
use derny_vm::code::entries::Entry;
use derny_vm::code::optimized::Reason;
use derny_vm::model::Kept;
use derny_vm::model::classes::{ClassRef, Loader, known, pool};
use derny_vm::probes;
use derny_vm::probes::{MethodPlan, plan_of};
use derny_vm::runtime::errors;

use super::frame::Frame;
use super::{Builder, Edge, Flow};
use crate::ir::{BlockId, Node, NodeId, Op, Ty, TypeInfo};
use crate::simplify::Condition;

/// The share of a block's executions that is assumed to throw.
const THROW_PROBABILITY: f32 = 0.001;

/// A handler that covers the current instruction, in the current method or one that it is inlined into.
#[derive(Clone, Copy)]
struct Catcher {
    depth: usize,
    bci: usize,
    catch_type: u16,
    /// `None` if the handler is not compiled.
    part: Option<usize>,
}

impl Builder<'_> {
    /// In the order in which they are tried, up to the first that catches everything.
    fn catchers(&self) -> Vec<Catcher> {
        let mut catchers = Vec::new();
        for (depth, activation) in self.activations.iter().enumerate().rev() {
            let cursor = if depth + 1 == self.activations.len() { self.cursor } else { activation.suspended.1 };
            // The runtime decides what becomes of an exception that leaves a snippet.
            if cursor.calls_snippet {
                break;
            }
            for handler in activation.method.body().code().handlers.iter().filter(|handler| handler.covers(cursor.bci))
            {
                let bci = usize::from(handler.target);
                let part = activation.plan.part_after(cursor.part, activation.method.analysis().blocks.index_at(bci));
                catchers.push(Catcher { depth, bci, catch_type: handler.catch_type, part });
                if handler.catch_type == 0 {
                    return catchers;
                }
            }
        }
        catchers
    }

    fn frame_at_depth(&self, depth: usize) -> &Frame {
        if depth + 1 == self.activations.len() { &self.frame } else { &self.activations[depth].suspended.0 }
    }

    /// Sends `block` to a compiled handler. The monitors of the frames above it have been released.
    fn send_to_handler(&mut self, block: BlockId, catcher: Catcher, exception: NodeId) {
        let mut frame = self.frame_at_depth(catcher.depth).clone();
        frame.depth = 0;
        frame.push(Kind::Reference, exception);
        let (inner, own) = (self.activations.split_off(catcher.depth + 1), std::mem::take(&mut self.frame));
        self.send_to_part(Edge { block, frame }, catcher.part.expect("the handler is compiled"), catcher.bci);
        self.activations.extend(inner);
        self.frame = own;
    }

    /// Follows a call or throw with its landing pads. If it `returns`, the block in which it does so is current then.
    pub(super) fn add_landing_pads(&mut self, returns: bool) {
        let mut catchers = self.catchers();
        catchers.retain(|catcher| catcher.part.is_some());
        catchers.dedup_by_key(|catcher| (catcher.depth, catcher.bci));
        if returns && catchers.is_empty() {
            return;
        }
        // The unwinder leaves the monitors of the inlined frames above the handler, so a pad has no unlocks.
        let (block, frequency) = (self.s.block(), self.frequency());
        self.end_block(Op::Catch, &[]);
        let successor = |builder: &mut Self, share: f32| {
            let successor = builder.s.graph.add_block(frequency * share);
            builder.s.graph.add_edge(block, successor);
            successor
        };
        let normal = returns.then(|| successor(self, 1.0));
        for &catcher in &catchers {
            let pad = successor(self, if returns { THROW_PROBABILITY } else { 1.0 / catchers.len() as f32 });
            self.s.enter(pad);
            let arrival = Op::Exception { depth: catcher.depth as u8, bci: catcher.bci as u16 };
            let info = TypeInfo { class: known::THROWABLE.loaded(), ..TypeInfo::NON_NULL };
            let exception = self.s.add(Node::new(arrival, Ty::Ref, &[]).with_info(info));
            self.send_to_handler(pad, catcher, exception);
        }
        normal.into_iter().for_each(|normal| self.s.enter(normal));
    }

    fn throw_through_runtime(&mut self, entry: Entry, arguments: &[NodeId]) {
        self.checkpoint();
        self.silence_callee();
        let state = self.state();
        self.s.add(Node::new(Op::Throw(entry), Ty::Void, arguments).with_state(state));
        self.add_landing_pads(false);
    }

    /// A check that the JVM specification asks for. If it fails, `entry` throws.
    pub(super) fn check(&mut self, condition: Condition, reason: Reason, entry: Entry, arguments: &[NodeId]) {
        let condition = match self.s.decide(condition.clone()) {
            Ok(true) => return,
            Err(open) if self.has_seen(reason) => open,
            _ => return self.guard(condition, reason),
        };
        let [Some(passed), Some(failed)] = self.branch(condition, 1.0 - THROW_PROBABILITY) else {
            unreachable!("it is open")
        };
        self.s.enter(failed);
        match self.catcher_that_ignores(entry) {
            Some(catcher) => {
                // A state at the handler may hold this null, which the interpreter would only drop.
                let nothing = self.s.graph.null();
                self.catch_in_sight(catcher, nothing);
            }
            None => self.throw_through_runtime(entry, arguments),
        }
        self.s.enter(passed);
    }

    /// The class that a handler catches, if it has been resolved.
    fn caught_class(&self, catcher: Catcher) -> Option<ClassRef> {
        match catcher.catch_type {
            0 => known::OBJECT.loaded(),
            index => pool::peek_class(self.activations[catcher.depth].method.class(), index),
        }
    }

    /// The compiled handler that will catch what `entry` throws, if it never looks at it. Then only a tool could tell
    /// whether the exception was made.
    fn catcher_that_ignores(&self, entry: Entry) -> Option<Catcher> {
        let thrown = match entry {
            _ if probes::have_started() || !flags().eliminate_exceptions => return None,
            Entry::ThrowNullPointer => errors::NULL_POINTER,
            Entry::ThrowIndexOutOfBounds => errors::ARRAY_INDEX,
            Entry::ThrowClassCast => errors::CLASS_CAST,
            Entry::ThrowDivisionByZero => errors::ARITHMETIC,
            Entry::ThrowArrayStore => errors::ARRAY_STORE,
            _ => return None,
        };
        let thrown = Loader::boot().loaded(thrown.0)?;
        let may_catch = |&catcher: &Catcher| self.caught_class(catcher).is_none_or(|class| thrown.is_subtype_of(class));
        let catcher = self.catchers().into_iter().find(may_catch)?;
        let method = self.activations[catcher.depth].method;
        let is_ignored = match method.body().code().at(catcher.bci) {
            (Insn::Store(_, local), next) => {
                !derny_vm::probes::liveness(method).live_before(&method.analysis().blocks, next).contains(local.into())
            }
            (first, _) => matches!(first, Insn::Stack(StackOp::Pop)),
        };
        (is_ignored && catcher.part.is_some() && self.caught_class(catcher).is_some()).then_some(catcher)
    }

    pub(super) fn check_null(&mut self, object: NodeId) {
        if !self.s.info(object).is_non_null {
            let is_null = self.s.is_null(object);
            self.check(is_null.negated(), Reason::NullCheck, Entry::ThrowNullPointer, &[]);
        }
    }

    pub(super) fn throw(&mut self) -> Flow {
        let exception = self.frame.pop(Kind::Reference);
        self.check_null(exception);
        // Only the runtime reports a throw.
        let is_watched = self.is_probing() && probes::sees_throws_in(self.method());
        let catchers = if is_watched { Vec::new() } else { self.catchers() };
        let last_compiled = catchers.iter().rposition(|catcher| catcher.part.is_some());
        for &catcher in &catchers[..last_compiled.map_or(0, |last| last + 1)] {
            let Some(class) = self.caught_class(catcher) else { break };
            let [caught, missed] = self.branch(
                Condition::instance(exception, class, false, false),
                if catcher.part.is_some() { 0.5 } else { 0.0 },
            );
            if let Some(caught) = caught {
                self.s.enter(caught);
                self.catch_in_sight(catcher, exception);
            }
            let Some(missed) = missed else { return Flow::Ended };
            self.s.enter(missed);
        }
        self.throw_through_runtime(Entry::Throw, &[exception]);
        Flow::Ended
    }

    fn catch_in_sight(&mut self, catcher: Catcher, exception: NodeId) {
        // The runtime reports what an exception does to the frames that it leaves.
        let is_reported = |depth: usize| {
            let is_watched =
                |plan: Kept<MethodPlan>| !plan.unwinding().is_empty() || !self.frame_at_depth(depth).locks.is_empty();
            self.is_probing() && plan_of(self.activations[depth].method).is_some_and(is_watched)
        };
        if catcher.part.is_none() || (catcher.depth + 1..self.activations.len()).any(is_reported) {
            return self.throw_through_runtime(Entry::Throw, &[exception]);
        }
        let left =
            (catcher.depth + 1..self.activations.len()).flat_map(|depth| self.frame_at_depth(depth).locks.clone());
        left.collect::<Vec<_>>().into_iter().rev().for_each(|lock| self.unlock(lock));
        self.send_to_handler(self.s.block(), catcher, exception);
    }
}
