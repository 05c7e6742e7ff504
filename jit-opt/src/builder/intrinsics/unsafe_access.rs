//! `jdk.internal.misc.Unsafe`, and with it `VarHandle` and the atomics. An access whose base and offset can be told to
//! be a field or an array's element becomes one, so that it gets in the way of nothing else.

use derny_classfile::{Kind, descriptor};
use derny_vm::classes::{FieldRef, Trait};
use smallvec::SmallVec;

use super::Intrinsic;
use crate::builder::Builder;
use crate::ir::{Access, Atomic, Node, NodeId, Op, Place, Question, Ty};
use crate::simplify::field_access;

const KIND_NAMES: [(&str, Kind); 9] = [
    ("Int", Kind::Int),
    ("Long", Kind::Long),
    ("Reference", Kind::Reference),
    ("Byte", Kind::Byte),
    ("Char", Kind::Char),
    ("Short", Kind::Short),
    ("Boolean", Kind::Boolean),
    ("Float", Kind::Float),
    ("Double", Kind::Double),
];

/// Splits a name like `getIntAcquire` into verb, kind and mode.
fn parse(name: &str) -> Option<(&str, Kind, &str)> {
    KIND_NAMES.iter().find_map(|&(word, kind)| name.split_once(word).map(|(verb, mode)| (verb, kind, mode)))
}

impl Builder<'_> {
    fn field_at(&mut self, base: NodeId, offset: NodeId) -> Option<FieldRef> {
        let (offset, info) = (self.s.graph.bits(offset)?, self.s.info(base));
        let statics = self
            .s
            .mirrored_constant(base)
            .into_iter()
            .flat_map(|class| class.fields())
            .filter(|field| field.is_static());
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
        let anywhere = Access { is_unchecked: true, ..Access::new(Place::Anywhere, kind, 0) };
        if let Some(field) = self.field_at(base, offset).filter(|field| field.kind == kind) {
            return (
                Access { is_unchecked: true, is_ordered: false, ..field_access(field) },
                [base].into_iter().collect(),
            );
        }
        let info = self.s.info(base);
        let elements = info
            .class
            .filter(|class| info.is_non_null && class.is_array())
            .map(|class| Place::elements(class.element_kind()));
        match self.s.graph.bits(base) {
            Some(_) => (anywhere, [offset].into_iter().collect()),
            None => (Access { place: elements.unwrap_or(Place::Anywhere), ..anywhere }, [base, offset].into()),
        }
    }

    pub(super) fn unsafe_intrinsic(&mut self, call: &mut Intrinsic) -> Option<Option<NodeId>> {
        match (call.method.name, call.arguments) {
            (name @ ("loadFence" | "storeFence" | "fullFence"), _) => {
                self.s.add(Node::new(Op::Fence { is_full: name == "fullFence" }, Ty::Void, &[]));
                Some(None)
            }
            ("allocateInstance", &[_, mirror]) => {
                let class = self
                    .s
                    .mirrored_constant(mirror)
                    .filter(|class| class.is_initialized() && class.has(Trait::PlainAllocation))?;
                Some(Some(self.allocate_instance(class)))
            }
            (name, &[_, base, offset, ref values @ ..])
                if call.method.descriptor.starts_with("(Ljava/lang/Object;J") =>
            {
                let (verb, kind, mode) = parse(name)?;
                let takes_only_values =
                    descriptor::parameters(call.method.descriptor).skip(2).all(|parameter| Kind::of(parameter) == kind);
                takes_only_values.then(|| self.unsafe_access(verb, kind, mode, base, offset, values))?
            }
            _ => None,
        }
    }

    fn unsafe_access(
        &mut self,
        verb: &str,
        kind: Kind,
        mode: &str,
        base: NodeId,
        offset: NodeId,
        values: &[NodeId],
    ) -> Option<Option<NodeId>> {
        let (access, address) = self.locate(kind, base, offset);
        let access = Access { is_ordered: !matches!(mode, "" | "Unaligned"), ..access };
        let is_word = matches!(kind, Kind::Int | Kind::Long | Kind::Reference);
        let (operation, values) = match (verb, values) {
            ("get", []) => {
                self.checkpoint();
                if kind != Kind::Boolean {
                    return Some(Some(self.s.load(access, &address)));
                }
                let byte = self.s.load(Access { kind: Kind::Byte, ..access }, &address);
                let is_false = self.s.compare_with(Question::Equal, byte, 0);
                return Some(Some(self.s.boolean(&is_false.negated())));
            }
            ("put", &[value]) => {
                self.checkpoint();
                self.s.store(access, value, &address);
                if mode == "Volatile" {
                    self.s.add(Node::new(Op::Fence { is_full: true }, Ty::Void, &[]));
                }
                return Some(None);
            }
            ("compareAndSet" | "weakCompareAndSet", &[expected, new]) if is_word => {
                (Atomic::CompareAndSet, vec![new, expected])
            }
            ("compareAndExchange", &[expected, new]) if is_word => (Atomic::CompareAndExchange, vec![new, expected]),
            ("getAndSet", &[value]) if is_word => (Atomic::Exchange, vec![value]),
            ("getAndAdd", &[value]) if is_word => (Atomic::Add, vec![value]),
            _ => return None,
        };
        self.checkpoint();
        let ty = if operation == Atomic::CompareAndSet { Ty::Int } else { Ty::of(kind) };
        Some(Some(self.s.add(Node::new(Op::Atomic(operation, access), ty, &[&values[..], &address[..]].concat()))))
    }
}
