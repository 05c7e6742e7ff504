//! `derny.probe.Vm`. Values and whatever would throw are left to the methods themselves.

use derny_classfile::Kind;
use derny_vm::model::classes::class::offsets as class;
use derny_vm::model::classes::{ClassRef, Trait, known};
use derny_vm::model::object::layout;
use derny_vm::probes::java_tools::{self, Storage};
use derny_vm::probes::{self, Site, collections, ids};
use derny_vm::threads::offsets as thread;

use super::{Intrinsic, SLOW_PROBABILITY};
use crate::builder::Builder;
use crate::ir::{Access, Atomic, Binary, Node, NodeId, Op, Place, Question, Ty, Unary};
use crate::simplify::Condition;

/// The share of objects that are assumed to have no id yet.
const NEW_SHARE: f32 = 0.1;

fn word_in_object(kind: Kind, offset: usize) -> Access {
    Access { is_unchecked: true, ..Access::new(Place::Anywhere, kind, offset) }
}

fn word_outside_heap(kind: Kind, offset: usize) -> Access {
    Access { is_outside_heap: true, ..word_in_object(kind, offset) }
}

impl Builder<'_> {
    pub(super) fn tool_api(&mut self, call: &mut Intrinsic) -> Option<Option<NodeId>> {
        // On a trace, the methods answer for objects that are long gone.
        probes::have_started().then_some(())?;
        Some(match (call.method.name(), call.arguments) {
            ("address", &[object]) => {
                self.require_plain_object(call, object);
                Some(self.address_of(call, word_in_object(Kind::Byte, 0), &[object]))
            }
            ("address", &[object, index, site]) => Some(self.accessed_address(call, object, index, site)?),
            ("size", &[object]) => Some(self.size_of(call, object)),
            ("id", &[object]) => Some(self.id_of(call, object)?),
            ("isValue", &[object]) => {
                self.require_non_null(call, object);
                let is_value = self.has_value_trait(object, Trait::Value);
                Some(is_value.map(|is_value| self.s.boolean(&is_value)).unwrap_or_else(|| self.s.graph.int(0)))
            }
            ("shadow", &[object]) => {
                let shadow = self.shadow_in(call, object)?;
                Some(self.s.load(shadow, &[object]))
            }
            ("setShadow", &[object, new]) => {
                let shadow = self.shadow_in(call, object)?;
                self.s.store(shadow, new, &[object]);
                None
            }
            ("setShadowIfNull", &[object, new]) => {
                let (shadow, null) = (self.shadow_in(call, object)?, self.s.graph.null());
                let exchange = Op::Atomic(Atomic::CompareAndExchange, Access { is_ordered: true, ..shadow });
                let held = self.s.add(Node::new(exchange, Ty::Ref, &[new, null, object]));
                let was_null = self.s.is_null(held);
                Some(self.s.select(&was_null, new, held))
            }
            ("threadState", []) => {
                let offset = thread::JAVA_STATES + 8 * self.storage_of_tool()?.index as i32;
                Some(self.s.add(Node::new(Op::InThread(offset), Ty::Ref, &[])))
            }
            ("isSampling", []) => {
                let is_sampling = self.is_sampled(&[], probes::Mask::Writes);
                Some(self.s.boolean(&is_sampling))
            }
            _ => return None,
        })
    }

    fn storage_of_tool(&self) -> Option<Storage> {
        java_tools::storage_for(self.activations.iter().rev().map(|activation| activation.method.class()))
    }

    /// The object may have to be allocated here.
    fn require_plain_object(&mut self, call: &mut Intrinsic, object: NodeId) {
        self.require_non_null(call, object);
        self.fall_back_if_has(call, object, Trait::Value);
        self.checkpoint();
    }

    fn shadow_in(&mut self, call: &mut Intrinsic, object: NodeId) -> Option<Access> {
        let word = self.storage_of_tool()?.shadow?;
        self.require_plain_object(call, object);
        Some(word_in_object(Kind::Reference, word.offset()))
    }

    fn id_of(&mut self, call: &mut Intrinsic, object: NodeId) -> Option<NodeId> {
        let word = word_in_object(Kind::Int, ids::word()?.offset());
        self.require_plain_object(call, object);
        let (id, zero) = (self.s.load(word, &[object]), self.s.graph.int(0));
        self.fall_back_unless(call, Condition::that(Question::Less, &[zero, id]), NEW_SHARE);
        Some(self.s.convert(Ty::Long, id))
    }

    fn address_of(&mut self, call: &mut Intrinsic, access: Access, place: &[NodeId]) -> NodeId {
        let address = self.s.add(Node::new(Op::Address(access), Ty::Long, place));
        // The test comes second, as allocating the object may collect.
        if collections::are_addresses_guarded() {
            let knows = self.s.add(Node::new(Op::InThread(thread::KNOWS_COLLECTIONS), Ty::Int, &[]));
            let has_missed_one = self.s.compare_with(Question::Equal, knows, 0);
            self.fall_back_unless(call, has_missed_one.negated(), SLOW_PROBABILITY);
        }
        address
    }

    fn accessed_address(
        &mut self,
        call: &mut Intrinsic,
        object: NodeId,
        index: NodeId,
        site: NodeId,
    ) -> Option<NodeId> {
        let known = match self.s.graph.bits(site) {
            Some(id) => Some(Site::with_id(id as u32).filter(|site| site.event.is_access())?),
            None => None,
        };
        self.require_plain_object(call, object);
        let offset = match known.map(|site| site.field) {
            Some(Some(field)) => {
                let holds_it = match field.is_static() {
                    true => Condition::that(Question::Equal, &[object, self.s.mirror_constant(field.class())]),
                    false => Condition::instance(object, field.class(), false, false),
                };
                self.require(call, holds_it);
                return Some(self.address_of(call, word_in_object(Kind::Byte, field.offset()), &[object]));
            }
            Some(None) => {
                self.require_element(call, object, index);
                if let Some(class) = self.plain_array_class(object) {
                    return Some(self.address_of(call, Access::element(class.element_kind()), &[object, index]));
                }
                self.bytes_before(object, index)
            }
            None => self.offset_at_any_site(call, object, index, site),
        };
        Some(self.address_with_offset(call, object, offset))
    }

    fn address_with_offset(&mut self, call: &mut Intrinsic, object: NodeId, offset: NodeId) -> NodeId {
        self.checkpoint();
        let address = self.address_of(call, word_in_object(Kind::Byte, 0), &[object]);
        self.s.binary(Binary::Add, address, offset)
    }

    /// For a snippet that is not inlined. A field's address ends the call, and an element's offset is the result.
    fn offset_at_any_site(&mut self, call: &mut Intrinsic, object: NodeId, index: NodeId, id: NodeId) -> NodeId {
        let (most, table) = (self.s.graph.int(Site::MOST as i32), self.s.graph.long(Site::table() as i64));
        self.require(call, Condition::that(Question::Below, &[id, most]));
        let site = self.s.load(Access { scale: 3, ..word_outside_heap(Kind::Long, 0) }, &[table, id]);
        let is_unknown = self.s.compare_with(Question::Equal, site, 0);
        self.require(call, is_unknown.negated());
        let offset = self.s.load(word_outside_heap(Kind::Int, Site::OFFSET), &[site]);
        let is_on_element = self.s.compare_with(Question::Equal, offset, (Site::ELEMENT as i32).into());
        self.either_way(call, is_on_element.negated(), |builder, call| {
            let holder = builder.s.load(word_outside_heap(Kind::Int, Site::HOLDER), &[site]);
            let is_static = builder.s.compare_with(Question::Equal, holder, 0);
            builder.fall_back_unless(call, is_static.negated(), SLOW_PROBABILITY);
            let class = builder.s.load_class(object);
            builder.fall_back_unless(call, Condition::that(Question::Subtype, &[class, holder]), SLOW_PROBABILITY);
            let offset = builder.s.convert(Ty::Long, offset);
            builder.address_with_offset(call, object, offset)
        });
        self.require_element(call, object, index);
        self.bytes_before(object, index)
    }

    /// Ends the call with what `build` gives where the condition passes, and goes on where it fails.
    fn either_way(
        &mut self,
        call: &mut Intrinsic,
        condition: Condition,
        build: impl FnOnce(&mut Self, &mut Intrinsic) -> NodeId,
    ) {
        if let Some(passed) = (!self.s.is_dead).then(|| self.split_off_failure(condition.negated(), 0.5)).flatten() {
            let (failed, is_dead) = (self.s.block(), self.s.is_dead);
            self.s.enter(passed);
            let result = build(self, call);
            call.exits.extend(self.exit_with(Some(result)));
            self.s.enter(failed);
            self.s.is_dead = is_dead;
        }
    }

    fn require_element(&mut self, call: &mut Intrinsic, array: NodeId, index: NodeId) {
        self.require(call, Condition::that(Question::Array, &[array]));
        let length = self.s.load_length(array);
        self.require(call, Condition::that(Question::Below, &[index, length]));
    }

    /// Its class, if that tells the size of its elements.
    fn plain_array_class(&mut self, array: NodeId) -> Option<ClassRef> {
        let info = self.s.info(array);
        info.class.filter(|class| class.is_array()).filter(|_| !info.may_have(Trait::Flat) || !self.may_meet_values())
    }

    fn bytes_before(&mut self, array: NodeId, index: NodeId) -> NodeId {
        let shift = match self.plain_array_class(array) {
            Some(class) => self.s.graph.int(class.element_shift as i32),
            None => {
                let class = self.s.load_class(array);
                self.s.load_metadata(class, Kind::Int, class::ELEMENT_SHIFT)
            }
        };
        let index = self.s.unary(Unary::Reinterpret, Ty::Long, index);
        let bytes = self.s.binary(Binary::Shl, index, shift);
        self.s.with_constant(Binary::Add, bytes, layout::array_base() as i64)
    }

    fn size_of(&mut self, call: &mut Intrinsic, object: NodeId) -> NodeId {
        self.require_plain_object(call, object);
        self.either_way(call, Condition::that(Question::Array, &[object]), |builder, _| {
            let (length, slack) = (builder.s.load_length(object), layout::object_alignment() as i64 - 1);
            let bytes = builder.bytes_before(object, length);
            let bytes = builder.s.with_constant(Binary::Add, bytes, slack);
            builder.s.with_constant(Binary::And, bytes, !slack)
        });
        // A `Class` is followed by its statics.
        let mirror = known::CLASS.loaded().expect("the VM has booted");
        self.fall_back_unless(call, Condition::instance(object, mirror, true, false).negated(), SLOW_PROBABILITY);
        let class = self.s.load_class(object);
        let size = self.s.load_metadata(class, Kind::Int, class::INSTANCE_SIZE);
        self.s.convert(Ty::Long, size)
    }
}
