//! Questions about objects, classes and the running thread.

use derny_classfile::{Kind, access};
use derny_vm::base::options::{flags, probing};
use derny_vm::code::leaves::Leaf;
use derny_vm::code::optimized::Reason;
use derny_vm::model::classes::class::offsets as class;
use derny_vm::model::classes::{Mark, Trait, known};
use derny_vm::model::object::layout::{HASH_SHIFT, hash_offset};
use derny_vm::threads::offsets as thread;

use derny_vm::threads::schedule::scheduler;

use super::{Intrinsic, SLOW_PROBABILITY};
use crate::builder::Builder;
use crate::ir::{Access, Binary, Node, NodeId, Op, Place, Question, Ty, TypeInfo};
use crate::simplify::{Condition, field_access};

impl Builder<'_> {
    /// The class that a non-null mirror stands for.
    pub(super) fn class_behind(&mut self, mirror: NodeId) -> NodeId {
        let (node, field) = (&self.s.graph[mirror], known::CLASS_VM_CLASS.field());
        match node.op {
            Op::Load(access) if access.place == Place::Metadata => node.inputs[0],
            _ => self.s.load(Access::new(Place::FixedField(field), Kind::Int, field.offset()), &[mirror]),
        }
    }

    pub(super) fn identity_hash(&mut self, call: &mut Intrinsic, object: NodeId) -> NodeId {
        let state = self
            .s
            .load(Access { is_unchecked: true, ..Access::new(Place::Anywhere, Kind::Int, hash_offset()) }, &[object]);
        let hash = self.s.with_constant(Binary::Ushr, state, HASH_SHIFT.into());
        let is_missing = self.s.compare_with(Question::Equal, hash, 0);
        self.fall_back_unless(call, is_missing.negated(), SLOW_PROBABILITY);
        hash
    }

    pub(super) fn class_intrinsic(&mut self, call: &mut Intrinsic) -> Option<NodeId> {
        let answer = match (call.method.name(), call.arguments) {
            ("isInstance", &[mirror, object]) => {
                let wanted = self.class_behind(mirror);
                if let Some(known) = self.s.graph.known_class(wanted) {
                    return Some(self.s.boolean(&Condition::instance(object, known, false, false)));
                }
                let (is_null, no) = (self.s.is_null(object), self.s.graph.int(0));
                self.return_unless(call, is_null.negated(), SLOW_PROBABILITY, no);
                Condition::that(Question::Subtype, &[self.s.load_class(object), wanted])
            }
            ("isAssignableFrom", &[mirror, other]) => {
                self.require_non_null(call, other);
                Condition::that(Question::Subtype, &[self.class_behind(other), self.class_behind(mirror)])
            }
            ("isArray", &[mirror]) => {
                let component = self.word_of(mirror, Kind::Int, class::COMPONENT);
                self.s.compare_with(Question::Equal, component, 0).negated()
            }
            ("isPrimitive", &[mirror]) => {
                let kind = self.word_of(mirror, Kind::Byte, class::KIND);
                self.s.compare_with(Question::Equal, kind, Kind::Reference as i64).negated()
            }
            ("isInterface", &[mirror]) => self.is_interface(mirror),
            ("isHidden", &[mirror]) => {
                let traits = self.word_of(mirror, Kind::Int, class::TRAITS);
                let bit = self.s.with_constant(Binary::And, traits, Trait::Hidden as i64);
                self.s.compare_with(Question::Equal, bit, 0).negated()
            }
            ("getSuperclass", &[mirror]) => {
                let (superclass, null) = (self.word_of(mirror, Kind::Int, class::SUPERCLASS), self.s.graph.null());
                for has_none in [self.s.compare_with(Question::Equal, superclass, 0), self.is_interface(mirror)] {
                    self.return_unless(call, has_none.negated(), 0.1, null);
                }
                return Some(self.s.load_metadata(superclass, Kind::Reference, class::MIRROR_REFERENCE));
            }
            ("getModifiers", &[mirror]) => {
                return self.s.graph.mirrored(mirror).map(|class| self.s.graph.int(class.modifiers().into()));
            }
            _ => return None,
        };
        Some(self.s.boolean(&answer))
    }

    fn is_interface(&mut self, mirror: NodeId) -> Condition {
        let flags = self.word_of(mirror, Kind::Char, class::ACCESS);
        let bit = self.s.with_constant(Binary::And, flags, access::INTERFACE.into());
        self.s.compare_with(Question::Equal, bit, 0).negated()
    }

    fn word_of(&mut self, mirror: NodeId, kind: Kind, offset: i32) -> NodeId {
        let class = self.class_behind(mirror);
        self.s.load_metadata(class, kind, offset)
    }

    /// The class of the caller of the method that is being parsed, if that is in sight.
    fn caller_class(&mut self) -> Option<NodeId> {
        let [.., caller, asking] = &self.activations[..] else { return None };
        let is_plain = !caller.method.has(Mark::Hidden)
            && !caller.method.has(Mark::LambdaForm)
            && !caller.method.class().name().contains("/reflect/");
        (is_plain && asking.method.has(Mark::CallerSensitive))
            .then(|| caller.method.class())
            .map(|class| self.s.mirror_constant(class))
    }

    /// All handles from `guardWithTest` of one type share their bytecode and so its profile. Each therefore counts its
    /// own test's outcomes, false first. Where the handle is not known, the library goes on counting.
    fn usual_outcome(&mut self, outcome: NodeId, counts: NodeId) -> Option<NodeId> {
        let usual = self.s.inspect(counts, |counts| match counts.elements::<i32>() {
            [0, (1..)] => Some(true),
            [(1..), 0] => Some(false),
            _ => None,
        })?;
        let Some(usual) = usual.filter(|_| flags().prune_branches) else { return Some(outcome) };
        // If this fails, the interpreter counts the other outcome, so it fails only once.
        let is_false = self.s.compare_with(Question::Equal, outcome, 0);
        self.guard(if usual { is_false.negated() } else { is_false }, Reason::Unreached);
        Some(self.s.graph.int(usual.into()))
    }

    fn thread_from(&mut self, op: Op) -> NodeId {
        let info = TypeInfo { class: known::THREAD.loaded(), ..TypeInfo::NON_NULL };
        self.s.add(Node::new(op, Ty::Ref, &[]).with_info(info))
    }

    fn current_thread(&mut self) -> NodeId {
        self.thread_from(if self.changes_current_thread() { Op::InThread(thread::OBJECT) } else { Op::CurrentThread })
    }

    /// If not, each of the method's callees leaves the current thread as it has found it.
    pub(in crate::builder) fn changes_current_thread(&self) -> bool {
        self.activations.first().is_some_and(|root| root.method.has(Mark::ChangesCurrentThread))
    }

    pub(super) fn runtime_intrinsic(&mut self, holder: &str, call: &mut Intrinsic) -> Option<Option<NodeId>> {
        let mut effect = |op, inputs| self.s.add(Node::new(op, Ty::of(call.method.result_kind()), inputs));
        let result = match (holder, call.method.name(), call.arguments) {
            ("java/lang/System", "nanoTime" | "currentTimeMillis", _) if scheduler().is_some() => return None,
            ("java/lang/System", "nanoTime", _) => effect(Op::Leaf(Leaf::NanoTime, None), &[]),
            ("java/lang/System", "currentTimeMillis", _) => effect(Op::Leaf(Leaf::CurrentTimeMillis, None), &[]),
            ("java/lang/Thread", "onSpinWait", _) => effect(Op::SpinHint, &[]),
            ("java/lang/ref/Reference", "reachabilityFence", _) => effect(Op::KeepAlive, call.arguments),
            ("java/lang/Thread", "currentThread", _) => self.current_thread(),
            // Any call may come back on another carrier.
            ("java/lang/Thread", "currentCarrierThread", _) => self.thread_from(Op::InThread(thread::PLATFORM_OBJECT)),
            ("java/lang/VirtualThread", "notifyJvmtiStart" | "notifyJvmtiEnd", _) if probing().has_tools => {
                return None;
            }
            ("java/lang/VirtualThread", name, _) if name.starts_with("notifyJvmti") => return Some(None),
            ("java/lang/Thread", "setScopedValueCache", &[cache]) => {
                let thread = self.current_thread();
                self.checkpoint();
                self.s.store(field_access(known::THREAD_VM_SCOPED_VALUE_CACHE.field()), cache, &[thread]);
                return Some(None);
            }
            ("java/lang/Thread", "scopedValueCache", _) => {
                let thread = self.current_thread();
                self.s.load(field_access(known::THREAD_VM_SCOPED_VALUE_CACHE.field()), &[thread])
            }
            ("java/lang/Thread", "ensureMaterializedForStackWalk", &[bindings]) => {
                self.checkpoint();
                self.s.add(Node::new(Op::Blackhole, Ty::Void, &[bindings]))
            }
            ("java/lang/Object", "getClass", &[object]) => {
                let class = self.s.load_class(object);
                self.s.load_metadata(class, Kind::Reference, class::MIRROR_REFERENCE)
            }
            ("java/lang/Object", "hashCode", &[object]) | ("java/lang/System", "identityHashCode", &[object]) => {
                self.checkpoint();
                let (is_null, zero) = (self.s.is_null(object), self.s.graph.int(0));
                self.return_unless(call, is_null.negated(), SLOW_PROBABILITY, zero);
                self.identity_hash(call, object)
            }
            ("java/lang/ref/Reference" | "java/lang/ref/PhantomReference", "refersTo0", &[reference, object]) => {
                let referent = self.s.load(field_access(known::REFERENCE_REFERENT.field()), &[reference]);
                self.s.boolean(&Condition::that(Question::Equal, &[referent, object]))
            }
            ("java/lang/ref/Reference" | "java/lang/ref/PhantomReference", "clear0", &[reference]) => {
                let null = self.s.graph.null();
                self.checkpoint();
                self.s.store(field_access(known::REFERENCE_REFERENT.field()), null, &[reference]);
                return Some(None);
            }
            ("java/lang/invoke/MethodHandleImpl", "isCompileConstant", &[value]) => {
                self.s.graph.int(self.s.graph[value].op.is_constant().into())
            }
            ("java/lang/invoke/MethodHandleImpl", "profileBoolean", &[outcome, counts]) => {
                self.usual_outcome(outcome, counts)?
            }
            ("jdk/internal/reflect/Reflection", "getCallerClass", _) => self.caller_class()?,
            _ => return None,
        };
        Some(Some(result).filter(|_| call.method.result_kind() != Kind::Void))
    }
}
