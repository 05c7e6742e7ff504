//! Values: made of their parts at a constructor's end, at an entry, after a call and out of flat storage, and taken
//! apart for calls, returns and flat storage. The `scalarization` pass then keeps them apart wherever it can.

use derny_classfile::{Insn, Kind};
use derny_vm::code::convention::locations;
use derny_vm::code::entries::Entry;
use derny_vm::code::leaves::Leaf;
use derny_vm::code::optimized::Reason;
use derny_vm::code::values::{Parameter, Signature, result_locations};
use derny_vm::model::classes::{CallTarget, ClassRef, Dispatch, FieldRef, MethodRef, Trait};
use derny_vm::model::values;
use derny_vm::model::values::flat;
use derny_vm::model::values::flat::Flat;
use derny_vm::prelude::Scalarized;
use smallvec::SmallVec;

use super::{Builder, Edge, Flow};
use crate::ir::{Access, Assumption, Binary, Node, NodeId, Op, Question, Ty, TypeInfo, Unary};
use crate::simplify::{Condition, field_access};

/// The share of objects that are assumed to be values or flat, where some have been.
const VALUE_SHARE: f32 = 0.3;

type Parts = SmallVec<[NodeId; 8]>;

/// The form in which optimized code calls `target`, if that scalarizes anything.
pub fn signature_of(target: CallTarget) -> Option<&'static Signature> {
    let convention = target.method.convention()?;
    let signature = if target.dispatch == Dispatch::Direct { convention.scalarized } else { convention.dispatched };
    let has_values = signature.parameters.iter().any(|parameter| matches!(parameter, Parameter::Value { .. }));
    (has_values || signature.result.is_some()).then_some(signature)
}

impl Builder<'_> {
    /// If not, the code depends on that.
    pub(super) fn may_meet_values(&mut self) -> bool {
        let exist = values::exist();
        if !exist {
            self.s.graph.assume(Assumption::NoValues);
        }
        exist
    }

    /// The condition that `object` is a value, or with `Trait::Flat` that it holds flat ones. `None` if it cannot.
    pub(super) fn has_value_trait(&mut self, object: NodeId, wanted: Trait) -> Option<Condition> {
        (self.s.graph.bits(object).is_none() && self.s.info(object).may_have(wanted)).then_some(())?;
        self.may_meet_values().then(|| self.checkpoint())?;
        Some(Condition::that(Question::HasTrait(wanted), &[object]))
    }

    /// Deoptimizes where the trait turns up, until that has happened. From then on it gives the condition.
    fn rule_out(&mut self, object: NodeId, wanted: Trait) -> Option<Condition> {
        let condition = self.has_value_trait(object, wanted)?;
        if self.has_seen(Reason::Value) {
            return Some(condition);
        }
        self.guard(condition.negated(), Reason::Value);
        None
    }

    /// For what throws on a value, which is left to the interpreter.
    pub(super) fn require_identity(&mut self, object: NodeId) {
        self.has_value_trait(object, Trait::Value)
            .into_iter()
            .for_each(|is_value| self.guard(is_value.negated(), Reason::Value));
    }

    /// A value may need its buffer for the test that this instruction makes.
    pub(super) fn checkpoint_before_test(&mut self, insn: Insn) {
        if values::exist() && matches!(insn, Insn::InstanceOf(_) | Insn::CheckCast(_) | Insn::Invoke(..) | Insn::Throw)
        {
            self.checkpoint();
        }
    }

    fn make_value(&mut self, class: ClassRef, marker: NodeId, parts: &[NodeId]) -> NodeId {
        let info = TypeInfo { is_non_null: self.s.info(marker).is_non_null, ..TypeInfo::exactly(class) };
        self.s.add(Node::new(Op::Value(class), Ty::Ref, &[&[marker], parts].concat()).with_info(info))
    }

    /// A value that is null where `null_byte` is zero, and has no buffer.
    fn make_flat_value(&mut self, class: ClassRef, null_byte: NodeId, parts: &[NodeId]) -> NodeId {
        let (is_null, null, unbuffered) =
            (self.s.compare_with(Question::Equal, null_byte, 0), self.s.graph.null(), self.s.graph.unbuffered(class));
        let marker = self.s.select(&is_null, null, unbuffered);
        self.make_value(class, marker, parts)
    }

    /// The marker for 0, and from 1 on the parts. Those of null, and of an object of another class, are zero.
    fn word_of_value(&mut self, value: NodeId, class: ClassRef, index: usize) -> NodeId {
        let ty = index.checked_sub(1).map_or(Ty::Ref, |part| Ty::of(class.parts()[part].kind));
        let is_certain =
            Some(self.s.info(value)).filter(|info| info.is_non_null).and_then(TypeInfo::exact_class) == Some(class);
        match self.s.graph[value].op {
            Op::Value(own) if own == class => self.s.graph[value].inputs[index],
            _ if self.s.graph.bits(value).is_some() => self.s.graph.constant(ty, 0),
            _ if is_certain && index > 0 => self.s.load(field_access(class.parts()[index - 1]), &[value]),
            _ => self.s.add(Node::new(Op::Part(class, index as u16), ty, &[value])),
        }
    }

    fn parts_of(&mut self, value: NodeId, class: ClassRef) -> Parts {
        (1..=class.parts().len()).map(|index| self.word_of_value(value, class, index)).collect()
    }

    pub(super) fn words_of_value(&mut self, value: NodeId, class: ClassRef) -> Parts {
        (0..=class.parts().len()).map(|index| self.word_of_value(value, class, index)).collect()
    }

    /// A field of a value that is in sight, or else a load.
    pub(super) fn load_field(&mut self, object: NodeId, field: FieldRef, access: Access) -> NodeId {
        let position = if let Op::Value(class) = self.s.graph[object].op {
            class.parts().iter().position(|&part| part == field)
        } else {
            None
        };
        match position.map(|position| self.s.graph[object].inputs[1 + position]) {
            Some(part) if field.kind == Kind::Reference => {
                self.s.assume_type(part, TypeInfo::described(field.class(), field.descriptor()));
                part
            }
            Some(part) => part,
            None => self.s.load(access, &[object]),
        }
    }

    /// The compiled method's arguments, as its bytecode sees them.
    pub(super) fn receive_scalarized(&mut self, signature: &Signature) -> Vec<NodeId> {
        let receive = |(kind, location)| self.s.add(Node::new(Op::Parameter(location), Ty::of(kind), &[]));
        let mut words = Vec::from_iter(locations(signature.kinds()).map(receive)).into_iter();
        let arguments = signature.parameters.iter().map(|&parameter| {
            let own: Parts = words.by_ref().take(parameter.kinds().len()).collect();
            match parameter {
                Parameter::Plain(_) => own[0],
                Parameter::Value { class, is_null_free: false } => self.make_value(class, own[0], &own[1..]),
                Parameter::Value { class, is_null_free: true } => {
                    let marker = self.s.graph.unbuffered(class);
                    self.make_value(class, marker, &own)
                }
            }
        });
        arguments.collect()
    }

    pub(super) fn scalarize_arguments(&mut self, signature: &Signature, arguments: &[NodeId]) -> Parts {
        let mut words = Parts::new();
        for (&parameter, &argument) in signature.parameters.iter().zip(arguments) {
            match parameter {
                Parameter::Plain(_) => words.push(argument),
                Parameter::Value { class, is_null_free: false } => words.extend(self.words_of_value(argument, class)),
                Parameter::Value { class, is_null_free: true } => words.extend(self.parts_of(argument, class)),
            }
        }
        words
    }

    /// The value that a scalarized call has just returned.
    /// The parts are still in the call's registers, so nothing may ever come between it and these nodes.
    pub(super) fn receive_result(&mut self, class: ClassRef, call: NodeId) -> NodeId {
        let kinds = || class.parts().iter().map(|part| part.kind);
        let places = kinds().zip(result_locations(kinds()).expect("the result is scalarized"));
        let parts: Parts =
            places.map(|(kind, location)| self.s.add(Node::new(Op::ResultPart(location), Ty::of(kind), &[]))).collect();
        self.make_value(class, call, &parts)
    }

    pub(super) fn check_null_free_arguments(&mut self, method: MethodRef, arguments: &[NodeId]) {
        for position in derny_vm::code::values::null_free_arguments(method) {
            let is_present = self.s.is_null(arguments[position]).negated();
            let culprit = [method.address().into(), position as i64].map(|word| self.s.graph.long(word));
            self.check(is_present, Reason::NullCheck, Entry::ThrowNullArgument, &culprit);
        }
    }

    /// Whether the constructor is that of a value under construction, or of one of its superclasses.
    pub(super) fn constructs_value(&self, method: MethodRef, arguments: &[NodeId]) -> bool {
        method.is_constructor()
            && arguments
                .first()
                .is_some_and(|&this| matches!(self.s.graph[this].op, Op::New(class) if class.is_value()))
    }

    /// The constructor has returned on `edge`. From here on the frame holds a value, so the object need not exist.
    pub(super) fn finish_construction(&mut self, edge: Edge, object: NodeId) -> Edge {
        let Op::New(class) = self.s.graph[object].op else { return edge };
        if self.method().is_constructor() && edge.frame.locals[0] == Some(object) {
            return edge;
        }
        self.resume(edge);
        self.checkpoint_at(self.cursor.next_bci);
        let (marker, parts) = (self.s.graph.unbuffered(class), self.parts_of(object, class));
        let value = self.make_value(class, marker, &parts);
        self.frame.slots_mut().filter(|slot| **slot == Some(object)).for_each(|slot| *slot = Some(value));
        self.leave()
    }

    fn unpack(&mut self, class: ClassRef, word: NodeId) -> NodeId {
        let parts = class.packed_parts().map(|(part, shift)| {
            let bits = self.s.with_constant(Binary::Ushr, word, shift.into());
            let bits = self.as_type(Ty::Int, Unary::Convert, bits);
            match part.kind {
                Kind::Float => self.s.unary(Unary::Reinterpret, Ty::Float, bits),
                kind => self.s.narrow(kind, bits),
            }
        });
        let (parts, low): (Parts, _) = (parts.collect(), self.as_type(Ty::Int, Unary::Convert, word));
        let null_byte = self.s.with_constant(Binary::And, low, 1);
        self.make_flat_value(class, null_byte, &parts)
    }

    fn as_type(&mut self, ty: Ty, conversion: Unary, value: NodeId) -> NodeId {
        if self.s.graph[value].ty == ty { value } else { self.s.unary(conversion, ty, value) }
    }

    fn null_byte_of(&mut self, value: NodeId) -> NodeId {
        let is_null = self.s.is_null(value);
        self.s.boolean(&is_null.negated())
    }

    /// The parts of null are zero, so null packs to zero.
    fn pack(&mut self, class: ClassRef, ty: Ty, value: NodeId) -> NodeId {
        let (null_byte, parts) = (self.null_byte_of(value), self.parts_of(value, class));
        let first = self.as_type(ty, Unary::Reinterpret, null_byte);
        class.packed_parts().zip(parts).fold(first, |word, ((part, shift), held)| {
            let bits = self.as_type(Ty::Int, Unary::Reinterpret, held);
            let bits = self.s.with_constant(Binary::And, bits, (1 << (8 * part.kind.size())) - 1);
            let bits = self.as_type(ty, Unary::Reinterpret, bits);
            let bits = self.s.with_constant(Binary::Shl, bits, shift.into());
            self.s.binary(Binary::Or, word, bits)
        })
    }

    pub(super) fn get_flat_field(&mut self, holder: NodeId, field: FieldRef, flat: Flat) -> NodeId {
        let words: Parts =
            field.storage().map(|stored| self.load_field(holder, stored, field_access(stored))).collect();
        self.checkpoint();
        if flat.is_packed {
            self.unpack(flat.class, words[0])
        } else {
            self.make_flat_value(flat.class, words[0], &words[1..])
        }
    }

    pub(super) fn put_flat_field(&mut self, holder: NodeId, field: FieldRef, flat: Flat, value: NodeId) {
        let words: Parts = match flat.is_packed {
            true => [self.pack(flat.class, Ty::of(field.storage().at(0).kind), value)][..].into(),
            false => [self.null_byte_of(value)].into_iter().chain(self.parts_of(value, flat.class)).collect(),
        };
        field.storage().zip(words).for_each(|(stored, word)| self.s.store(field_access(stored), word, &[holder]));
    }

    /// `aaload`, or with a value `aastore`, whose checks have passed.
    pub(super) fn access_reference_element(
        &mut self,
        element @ [array, index]: [NodeId; 2],
        value: Option<NodeId>,
    ) -> Flow {
        let access = |builder: &mut Self, kind, value: Option<NodeId>| match value {
            Some(value) => (builder.s.store(Access::element(kind), value, &element), None).1,
            None => Some(builder.s.load(Access::element(kind), &element)),
        };
        let exits = if let Some((class, kind)) = self.s.info(array).class.and_then(|class| class.flat_elements()) {
            let packed = value.map(|value| self.pack(class, Ty::of(kind), value));
            let loaded = access(self, kind, packed).map(|word| self.unpack(class, word));
            self.exit_with(loaded)
        } else if let Some(is_flat) = self.rule_out(array, Trait::Flat) {
            let ([flat, plain], mut exits) = (self.branch(is_flat, VALUE_SHARE), Vec::new());
            if let Some(block) = flat {
                self.s.enter(block);
                let arguments = Vec::from_iter([array, index].into_iter().chain(value));
                exits.extend(self.emit_call(
                    CallTarget::direct(flat::element_accessor(value.is_some())),
                    &arguments,
                    false,
                ));
            }
            if let Some(block) = plain {
                self.s.enter(block);
                let loaded = access(self, Kind::Reference, value);
                exits.extend(self.exit_with(loaded));
            }
            exits
        } else {
            let loaded = access(self, Kind::Reference, value);
            return loaded.map_or(Flow::Next, |loaded| self.push(Kind::Reference, loaded));
        };
        self.go_on_from(exits, Kind::Reference)
    }

    /// Two ints or references that are equal exactly if `left == right` in Java.
    pub(super) fn comparable(&mut self, left: NodeId, right: NodeId) -> [NodeId; 2] {
        if left == right || [left, right].iter().any(|&side| self.has_value_trait(side, Trait::Value).is_none()) {
            return [left, right];
        }
        let known = |side: NodeId| self.s.info(side).exact_class().map(|class| (class, side));
        let answer = match known(left).or(known(right)) {
            Some((class, side)) if class.parts().iter().all(|part| part.kind != Kind::Reference) => {
                self.compare_parts(class, side, if side == left { right } else { left })
            }
            Some(_) => self.s.add(Node::new(Op::Leaf(Leaf::AreSame, None), Ty::Int, &[left, right])),
            None => match self.rule_out(left, Trait::Value) {
                Some(is_value) => self.compare_if_value(is_value, left, right),
                None => return [left, right],
            },
        };
        [answer, self.s.graph.int(1)]
    }

    /// `value` is null or of `class`.
    fn compare_parts(&mut self, class: ClassRef, value: NodeId, other: NodeId) -> NodeId {
        let [ours, theirs] = [value, other].map(|side| self.null_byte_of(side));
        let mut conditions =
            vec![Condition::that(Question::Equal, &[ours, theirs]), Condition::instance(other, class, true, true)];
        for (ours, theirs) in self.parts_of(value, class).into_iter().zip(self.parts_of(other, class)) {
            let ty = if self.s.graph[ours].ty.is_wide() { Ty::Long } else { Ty::Int };
            conditions.push(Condition::that(
                Question::Equal,
                &[ours, theirs].map(|part| self.as_type(ty, Unary::Reinterpret, part)),
            ));
        }
        conditions.iter().fold(self.s.graph.int(1), |all, condition| {
            let holds = self.s.boolean(condition);
            self.s.binary(Binary::And, all, holds)
        })
    }

    fn compare_if_value(&mut self, is_value: Condition, left: NodeId, right: NodeId) -> NodeId {
        let (joined, mut answers) = (self.s.graph.add_block(self.frequency()), Parts::new());
        for (block, is_value) in self.branch(is_value, VALUE_SHARE).into_iter().zip([true, false]) {
            let Some(block) = block else { continue };
            self.s.enter(block);
            answers.push(match is_value {
                true => self.s.add(Node::new(Op::Leaf(Leaf::AreSame, None), Ty::Int, &[left, right])),
                false => self.s.boolean(&Condition::that(Question::Equal, &[left, right])),
            });
            self.s.graph.end_with_goto(block, joined);
        }
        self.s.enter(joined);
        self.s.graph.add_merging_phi(joined, &answers)
    }
}
