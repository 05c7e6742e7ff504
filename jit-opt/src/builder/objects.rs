//! Fields, arrays, allocation, type tests and monitors.

use derny_classfile::{Insn, Kind, access};
use derny_vm::base::options::flags;
use derny_vm::code::entries::Entry;
use derny_vm::code::optimized::Reason;
use derny_vm::model::classes::class::offsets as class_offsets;
use derny_vm::model::classes::{Class, ClassRef, FieldRef, Mark};
use derny_vm::probes::ProbeRef;
use smallvec::SmallVec;

use super::profiles::Classes;
use super::{Builder, Flow};
use crate::ir::{Access, Assumption, HeldLock, Node, NodeId, Op, Question, Ty, TypeInfo};
use crate::simplify::{Condition, field_access};

/// An array of arrays with more rows than this is made by the runtime.
const MOST_ROWS_IN_LINE: i64 = 8;

impl Builder<'_> {
    fn holder(&mut self, field: FieldRef) -> NodeId {
        if field.is_static() {
            return self.s.mirror_constant(field.class());
        }
        let object = self.frame.pop(Kind::Reference);
        self.check_null(object);
        object
    }

    pub(super) fn get_field(&mut self, field: FieldRef) -> Flow {
        let (object, access) = (self.holder(field), field_access(field));
        if let Some(flat) = field.flat {
            let value = self.get_flat_field(object, field, flat);
            return self.push(field.kind, value);
        }
        if field.kind == Kind::Int && self.activations.iter().any(|activation| activation.method.has(Mark::Scoped)) {
            self.s.graph.assume(Assumption::OpenScopes);
        }
        let value = self.load_field(object, field, access);
        self.push(field.kind, value)
    }

    pub(super) fn put_field(&mut self, field: FieldRef) -> Flow {
        let mut value = self.frame.pop(field.kind);
        let object = self.holder(field);
        match field.kind {
            Kind::Boolean => value = self.s.narrow(Kind::Boolean, value),
            Kind::Reference => self.checkpoint(),
            _ => {}
        }
        if let Some(flat) = field.flat {
            self.put_flat_field(object, field, flat, value);
            return Flow::Next;
        } else if field.has_special_writes() {
            self.require_identity(value);
        }
        self.s.store(field_access(field), value, &[object]);
        if field.is(access::VOLATILE) {
            self.s.add(Node::new(Op::Fence { is_full: true }, Ty::Void, &[]));
        }
        Flow::Next
    }

    /// Pops an index and an array, and checks both.
    fn pop_element(&mut self) -> [NodeId; 2] {
        let (index, array) = (self.frame.pop(Kind::Int), self.frame.pop(Kind::Reference));
        self.check_element(array, index);
        [array, index]
    }

    pub(super) fn check_element(&mut self, array: NodeId, index: NodeId) {
        self.check_null(array);
        let length = self.s.load_length(array);
        self.check(
            Condition::that(Question::Below, &[index, length]),
            Reason::RangeCheck,
            Entry::ThrowIndexOutOfBounds,
            &[index, array],
        );
    }

    pub(super) fn load_element(&mut self, kind: Kind) -> Flow {
        let element = self.pop_element();
        if kind == Kind::Reference {
            return self.access_reference_element(element, None);
        }
        let value = self.s.load(Access::element(kind), &element);
        self.push(kind, value)
    }

    pub(super) fn store_element(&mut self, kind: Kind) -> Flow {
        let mut value = self.frame.pop(kind);
        let element @ [array, _] = self.pop_element();
        if kind == Kind::Reference {
            self.check_storable(array, value);
            self.checkpoint();
            return self.access_reference_element(element, Some(value));
        } else if kind == Kind::Byte {
            let is_boolean = Condition::instance(array, Class::primitive_array(Kind::Boolean), true, false);
            let lowest_bit = self.s.narrow(Kind::Boolean, value);
            value = self.s.select(&is_boolean, lowest_bit, value);
        }
        self.s.store(Access::element(kind), value, &element);
        Flow::Next
    }

    /// The only class that `object` has had, and the reason of a guard for that, unless the guess tells nothing new.
    fn only_class_seen(&self, object: NodeId, seen: Option<&Classes>) -> Option<(ClassRef, Reason)> {
        let (&[(class, _)], known) = (&seen?.profile.rows[..], self.s.info(object)) else { return None };
        (!known.is_exact && known.class.is_none_or(|known| class.is_subtype_of(known)))
            .then_some((class, seen?.pruning?))
    }

    pub(super) fn check_storable(&mut self, array: NodeId, value: NodeId) {
        if self.s.graph.bits(value).is_some() {
            return;
        }
        let seen = self.classes(array);
        if let Some((class, reason)) = self.only_class_seen(array, seen.as_ref()) {
            self.guard(Condition::instance(array, class, true, false), reason);
        }
        let class = self.s.load_class(array);
        let component = self.s.load_metadata(class, Kind::Int, class_offsets::COMPONENT);
        self.check(
            Condition::that(Question::Storable, &[value, component]),
            Reason::ArrayStore,
            Entry::ThrowArrayStore,
            &[value],
        );
    }

    /// The test for `class`, sharpened by what the profile and the class hierarchy allow.
    fn instance_test(&mut self, object: NodeId, class: ClassRef, on_null: bool, is_cast: bool) -> Condition {
        let plain = Condition::instance(object, class, false, on_null);
        if self.s.decide(plain.clone()).is_ok()
            || self.s.info(object).class.is_some_and(|known| known.is_subtype_of(class))
        {
            return plain;
        }
        let seen = self.classes(object);
        if seen.as_ref().is_some_and(|seen| !seen.profile.saw_null) && !self.has_seen(Reason::NullProfile) {
            let is_null = self.s.is_null(object);
            self.guard(is_null.negated(), Reason::NullProfile);
        }
        // Knowing the class exactly pays where the test is dear, or later calls can use it.
        let is_worth_knowing = |(seen, _): &(ClassRef, Reason)| {
            *seen != class && if is_cast { seen.is_subtype_of(class) } else { class.display_offset == 0 }
        };
        if let Some((seen, reason)) = self.only_class_seen(object, seen.as_ref()).filter(is_worth_knowing) {
            self.guard(Condition::instance(object, seen, true, true), reason);
            return plain;
        }
        let is_leaf = !class.is_interface() && !class.has_subtypes() && !class.is_exact() && flags().use_hierarchy;
        if is_leaf {
            self.s.graph.assume(Assumption::NoSubtypes(class));
        }
        Condition::instance(object, class, is_leaf, on_null)
    }

    pub(super) fn check_cast(&mut self, class: ClassRef) -> Flow {
        let object = self.frame.pop(Kind::Reference);
        let (passes, wanted) = (self.instance_test(object, class, true, true), self.s.graph.class_constant(class));
        self.check(passes, Reason::ClassCast, Entry::ThrowClassCast, &[object, wanted]);
        self.push(Kind::Reference, object)
    }

    pub(super) fn instance_of(&mut self, class: ClassRef) -> Flow {
        let object = self.frame.pop(Kind::Reference);
        let passes = self.instance_test(object, class, false, false);
        let answer = self.s.boolean(&passes);
        self.push(Kind::Int, answer)
    }

    /// A test whose class has not been resolved has only ever seen null.
    pub(super) fn unlinked_type_test(&mut self, insn: Insn) -> Flow {
        let object = self.frame.pop(Kind::Reference);
        let is_null = self.s.is_null(object);
        self.guard(is_null, Reason::Unlinked);
        let kind = if matches!(insn, Insn::CheckCast(_)) { Kind::Reference } else { Kind::Int };
        let zero = self.s.graph.zero(kind);
        self.push(kind, zero)
    }

    fn allocate(&mut self, op: Op, inputs: &[NodeId], info: TypeInfo) -> NodeId {
        let state = self.state();
        self.has_allocations = true;
        self.s.add(Node::new(op, Ty::Ref, inputs).with_state(state).with_info(info))
    }

    pub(super) fn allocate_instance(&mut self, class: ClassRef) -> NodeId {
        self.allocate(Op::New(class), &[], TypeInfo::exactly(class))
    }

    /// `class` is a node, since it need not be known.
    pub(super) fn allocate_array(&mut self, class: NodeId, element: Kind, length: NodeId) -> NodeId {
        let any = TypeInfo { is_non_null: true, ..TypeInfo::declared(Some(Class::primitive_array(element))) };
        let info = self.s.graph.known_class(class).map_or(any, TypeInfo::exactly);
        self.allocate(Op::NewArray(element), &[length, class], info)
    }

    pub(super) fn new_array(&mut self, class: ClassRef) -> Flow {
        let (length, constant) = (self.frame.pop(Kind::Int), self.s.graph.class_constant(class));
        let array = self.allocate_array(constant, class.stored_element_kind(), length);
        self.push(Kind::Reference, array)
    }

    pub(super) fn new_multi_array(&mut self, class: ClassRef, dimensions: usize) -> Flow {
        let mut lengths: SmallVec<[NodeId; 4]> = (0..dimensions).map(|_| self.frame.pop(Kind::Int)).collect();
        lengths.reverse();
        let mut outer =
            lengths[..dimensions - 1].iter().map(|&length| self.s.graph.bits(length).filter(|&length| length > 0));
        let rows = outer.try_fold(1_i64, |rows, length| rows.checked_mul(length?));
        let array = match rows {
            Some(..=MOST_ROWS_IN_LINE) if !self.is_probing() => self.allocate_nested(class, &lengths),
            _ => self.allocate(Op::NewMultiArray(class), &lengths, TypeInfo::exactly(class)),
        };
        self.push(Kind::Reference, array)
    }

    /// All lengths but the last are constants.
    fn allocate_nested(&mut self, class: ClassRef, lengths: &[NodeId]) -> NodeId {
        let constant = self.s.graph.class_constant(class);
        let array = self.allocate_array(constant, class.stored_element_kind(), lengths[0]);
        let count = self.s.graph.bits(lengths[0]).filter(|_| lengths.len() > 1).unwrap_or(0);
        for index in 0..count {
            let row = self.allocate_nested(class.component.expect("it is an array class"), &lengths[1..]);
            let index = self.s.graph.int(index as i32);
            self.checkpoint();
            self.s.store(Access { is_unchecked: true, ..Access::element(Kind::Reference) }, row, &[array, index]);
        }
        array
    }

    /// Enters a monitor. The interpreter would go on at `next_bci` with it held, and run `probes` first.
    pub(super) fn lock(&mut self, object: NodeId, next_bci: usize, probes: &[ProbeRef]) {
        let suspended = self.activations[..self.activations.len() - 1].iter().map(|activation| &activation.suspended.0);
        let is_held =
            suspended.chain([&self.frame]).flat_map(|frame| &frame.locks).any(|lock| lock.object == Some(object));
        // Acquires and releases are planned together, so the acquire's probes speak for the release's too.
        let is_elided = is_held
            && flags().eliminate_locks
            && probes.iter().all(|probe| !probe.is_synchronization() || probe.needs().skips_redundant);
        self.frame.locks.push(HeldLock { object: Some(object), is_elided });
        if !is_elided {
            let state = self.state_with(next_bci, self.frame.depth, Self::progress_before(probes));
            self.s.add(Node::new(Op::Lock, Ty::Void, &[object]).with_state(state));
        }
    }

    pub(super) fn unlock(&mut self, lock: HeldLock) {
        if !lock.is_elided {
            self.s.add(Node::new(Op::Unlock, Ty::Void, lock.object.as_slice()));
        }
    }

    pub(super) fn unlock_all(&mut self) {
        while let Some(lock) = self.frame.locks.pop() {
            self.unlock(lock);
        }
    }

    pub(super) fn monitor_enter(&mut self) -> Flow {
        let object = self.frame.pop(Kind::Reference);
        self.check_null(object);
        self.require_identity(object);
        self.lock(object, self.cursor.next_bci, &self.probes_after());
        Flow::Next
    }

    pub(super) fn monitor_exit(&mut self) -> Flow {
        let object = self.frame.pop(Kind::Reference);
        let own = usize::from(self.method().is(access::SYNCHRONIZED));
        let Some(&lock) = self
            .frame
            .locks
            .last()
            .filter(|_| self.frame.locks.len() > own && !self.has_seen(Reason::UnbalancedMonitors))
        else {
            self.refuse("its monitors are not nested");
            return self.deoptimize(Reason::UnbalancedMonitors);
        };
        match lock.object {
            Some(locked) => self.guard(Condition::that(Question::Equal, &[object, locked]), Reason::UnbalancedMonitors),
            None => self.guard(Condition::that(Question::LastLocked, &[object]), Reason::UnbalancedMonitors),
        }
        self.frame.locks.pop();
        self.unlock(lock);
        Flow::Next
    }
}
