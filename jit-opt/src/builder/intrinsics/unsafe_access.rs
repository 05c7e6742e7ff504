//! `jdk.internal.misc.Unsafe`, and with it `VarHandle` and the atomics. An access whose base and offset can be told to
//! be a field or an array's element becomes one, so that it gets in the way of nothing else.

use derny_classfile::Kind;
use derny_vm::code::leaves::Leaf;
use derny_vm::code::optimized::Reason;
use derny_vm::model::classes::{ClassRef, FieldRef, Trait};
use derny_vm::probes::{Mode, UnsafeAccess, Verb, fence_of};
use smallvec::SmallVec;

use super::Intrinsic;
use crate::builder::Builder;
use crate::ir::{Access, Atomic, Node, NodeId, Op, Place, Question, Ty};
use crate::simplify::field_access;

impl Builder<'_> {
    pub(super) fn field_at(&mut self, base: NodeId, offset: NodeId) -> Option<FieldRef> {
        let (offset, info) = (self.s.graph.bits(offset)?, self.s.info(base));
        let statics =
            self.s.graph.mirrored(base).into_iter().flat_map(|class| class.fields()).filter(|field| field.is_static());
        let own = info
            .class
            .filter(|_| info.is_non_null)?
            .ancestry()
            .flat_map(|class| class.fields())
            .filter(|field| !field.is_static());
        statics.chain(own).find(|field| field.offset() as i64 == offset)
    }

    /// The access to `kind` at a base and an offset, and its address inputs.
    fn locate(&mut self, kind: Kind, base: NodeId, offset: NodeId) -> (Access, SmallVec<[NodeId; 2]>) {
        if let Some(field) = self.field_at(base, offset).filter(|field| field.kind == kind) {
            return (
                Access { is_unchecked: true, is_ordered: false, ..field_access(field) },
                [base].into_iter().collect(),
            );
        }
        self.locate_in_block(kind, base, offset)
    }

    /// The same for what is no field.
    pub(super) fn locate_in_block(&self, kind: Kind, base: NodeId, offset: NodeId) -> (Access, SmallVec<[NodeId; 2]>) {
        let anywhere = Access { is_unchecked: true, ..Access::new(Place::Anywhere, kind, 0) };
        let info = self.s.info(base);
        let elements = info
            .class
            .filter(|class| info.is_non_null && class.is_array())
            .map(|class| Place::elements(class.element_kind()));
        match self.s.graph.bits(base) {
            Some(_) => (Access { is_outside_heap: true, ..anywhere }, [offset].into_iter().collect()),
            None => (Access { place: elements.unwrap_or(Place::Anywhere), ..anywhere }, [base, offset].into()),
        }
    }

    pub(super) fn unsafe_intrinsic(&mut self, call: &mut Intrinsic) -> Option<Option<NodeId>> {
        if let ("allocateInstance", &[_, mirror]) = (call.method.name(), call.arguments) {
            let is_plain = |class: &ClassRef| class.is_initialized() && class.has(Trait::PlainAllocation);
            let class = self.s.graph.mirrored(mirror).filter(is_plain)?;
            let object = (!self.would_hide_from_probes(call.method)).then(|| self.allocate_instance(class))?;
            // A value is reported once it has been constructed.
            return Some(Some(if class.is_value() { object } else { self.report_allocation(object) }));
        }
        let block_operation = match (call.method.name(), call.arguments) {
            ("copyMemory0", &[_, source, from, target, to, size]) => {
                Some((Leaf::CopyMemory, size, vec![target, to, source, from, size]))
            }
            ("setMemory0", &[_, target, to, size, byte]) => Some((Leaf::SetMemory, size, vec![target, to, size, byte])),
            _ => None,
        };
        if let Some((leaf, size, inputs)) = block_operation.filter(|_| !self.is_probing()) {
            self.require_one_piece(call, size);
            self.checkpoint();
            self.s.add(Node::new(Op::Leaf(leaf, None), Ty::Long, &inputs));
            return Some(None);
        }
        let has_instruction = |access: &UnsafeAccess| match access.verb {
            Verb::Get | Verb::Put => true,
            Verb::Or | Verb::And | Verb::Xor => false,
            _ => matches!(access.kind, Kind::Int | Kind::Long | Kind::Reference),
        };
        let (access, fence) = (UnsafeAccess::of(call.method).filter(has_instruction), fence_of(call.method));
        let reports = (access.is_some() || fence.is_some()).then(|| self.report_before(call))??;
        access.inspect(|&access| self.tell_array_from_address(call, access));
        let result = access.and_then(|access| self.unsafe_access(access, call.arguments));
        if let Some((releases, acquires)) = fence {
            self.s.add(Node::new(Op::Fence { is_full: releases && acquires }, Ty::Void, &[]));
        }
        self.report_after(&reports, result);
        let Some((failed, held)) = reports.failure else { return Some(result) };
        call.exits.extend(self.exit_with(result));
        self.s.enter(failed);
        let result = Some(if access?.verb == Verb::CompareAndSet { self.s.graph.constant(Ty::Int, 0) } else { held });
        self.report_after(&reports, result);
        Some(result)
    }

    /// A buffer passes its array, or null and an address. An access that may be either could change any field.
    fn tell_array_from_address(&mut self, call: &mut Intrinsic, access: UnsafeAccess) {
        let (base, null) = (call.arguments[1], self.s.graph.null());
        let info = self.s.info(base);
        let is_open = info.class.is_some_and(|class| class.is_array()) && !info.is_non_null;
        if !is_open || access.kind == Kind::Reference || self.is_probing() || self.s.is_dead {
            return;
        }
        let has_array = self.s.is_null(base).negated();
        if !self.has_seen(Reason::Intrinsic) {
            return self.guard(has_array, Reason::Intrinsic);
        }
        if let [Some(inside), Some(outside)] = self.branch(has_array, 0.5) {
            self.s.enter(outside);
            let result = self.unsafe_access(access, &[&[call.arguments[0], null], &call.arguments[2..]].concat());
            call.exits.extend(self.exit_with(result));
            self.s.enter(inside);
        }
    }

    /// Flat storage holds no reference, and values are compared by their parts.
    pub(super) fn leave_values_to_method(&mut self, call: &mut Intrinsic) {
        let Some(access) = UnsafeAccess::of(call.method).filter(|access| access.kind == Kind::Reference) else {
            return;
        };
        let (base, offset) = (call.arguments[1], call.arguments[2]);
        if self.field_at(base, offset).is_none_or(|field| field.flat.is_some()) {
            self.fall_back_if_has(call, base, Trait::Flat);
        }
        if access.compares() {
            self.fall_back_if_has(call, call.arguments[3], Trait::Value);
        }
    }

    pub(super) fn unsafe_access(
        &mut self,
        UnsafeAccess { verb, kind, mode }: UnsafeAccess,
        arguments: &[NodeId],
    ) -> Option<NodeId> {
        let ((access, address), values) = (self.locate(kind, arguments[1], arguments[2]), &arguments[3..]);
        let access = Access { is_ordered: mode != Mode::Plain, ..access };
        self.checkpoint();
        let operation = match verb {
            // Only a field of that type is sure to hold a boolean.
            Verb::Get if kind != Kind::Boolean || matches!(access.place, Place::Field(_)) => {
                return Some(self.s.load(access, &address));
            }
            Verb::Get => {
                let byte = self.s.load(Access { kind: Kind::Byte, ..access }, &address);
                let is_false = self.s.compare_with(Question::Equal, byte, 0);
                return Some(self.s.boolean(&is_false.negated()));
            }
            Verb::Put => {
                self.s.store(access, values[0], &address);
                if mode == Mode::Volatile {
                    self.s.add(Node::new(Op::Fence { is_full: true }, Ty::Void, &[]));
                }
                return None;
            }
            Verb::CompareAndSet => Atomic::CompareAndSet,
            Verb::CompareAndExchange => Atomic::CompareAndExchange,
            Verb::Exchange => Atomic::Exchange,
            Verb::Add => Atomic::Add,
            Verb::Or | Verb::And | Verb::Xor => unreachable!("the library loops for these"),
        };
        let ty = if operation == Atomic::CompareAndSet { Ty::Int } else { Ty::of(kind) };
        let inputs: SmallVec<[NodeId; 4]> = values.iter().rev().chain(&address).copied().collect();
        Some(self.s.add(Node::new(Op::Atomic(operation, access), ty, &inputs)))
    }
}
