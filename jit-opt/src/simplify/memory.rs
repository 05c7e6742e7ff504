//! Loads and stores: what memory is known to hold, so that a load can reuse an earlier load or store.

use derny_classfile::{Kind, access};
use derny_vm::model::classes::{ClassRef, FieldRef, known};

use super::Simplifier;
use crate::ir::{Access, Binary, BlockId, Inputs, Node, NodeId, Op, Place, Ty, TypeInfo, Unary, Writes};

/// The oldest entries are dropped past this, which keeps each step cheap and live ranges short.
const MOST_KNOWN: usize = 48;
const CORE_PACKAGES: [&str; 8] = [
    "java/lang/invoke",
    "java/lang/reflect",
    "jdk/incubator/vector",
    "jdk/internal/foreign",
    "jdk/internal/foreign/layout",
    "jdk/internal/reflect",
    "jdk/internal/vm/vector",
    "sun/invoke",
];

/// What one location holds.
#[derive(Clone, Copy)]
pub(super) struct Known {
    pub access: Access,
    base: NodeId,
    index: Option<NodeId>,
    value: NodeId,
    /// The value was stored, and may have more bits than the location.
    is_stored: bool,
}

pub(super) type Memory<'a> = bumpalo::collections::Vec<'a, Known>;

impl Known {
    fn is_at(&self, other: &Known) -> bool {
        let location =
            |known: &Known| (known.base, known.index, known.access.offset, known.access.scale, known.access.kind);
        location(self) == location(other) && self.access.place == other.access.place
    }
}

/// Whether the class is one of the library's whose final fields nobody else may write, and whose objects nobody else sees
/// before they are complete.
pub(super) fn is_core(class: ClassRef) -> bool {
    class.loader.is_boot()
        && (CORE_PACKAGES.contains(&class.package())
            || known::STRING.is(class)
            || known::BOXES.iter().any(|row| row.1.class.is(class))
            || class.name().starts_with("java/util/concurrent/atomic/") && class.name().contains("FieldUpdater"))
}

/// Whether a final instance field is written by nothing but its constructor.
fn is_fixed(field: FieldRef) -> bool {
    // These few are changed through `Unsafe` or by the VM.
    let is_rewritten = known::METHOD_HANDLE_FORM.is(field) || known::CALL_SITE_TARGET.is(field);
    let is_trusted = is_core(field.class()) || field.is_trusted_final() && !field.is_reassigned();
    !field.is_static() && field.is(access::FINAL) && is_trusted && !is_rewritten
}

pub fn field_access(field: FieldRef) -> Access {
    // The collector clears a referent behind the code's back.
    let is_referent = known::REFERENCE_REFERENT.is(field);
    let place = if is_fixed(field) { Place::FixedField(field) } else { Place::Field(field) };
    Access { is_ordered: field.is(access::VOLATILE) || is_referent, ..Access::new(place, field.kind, field.offset()) }
}

impl<'a> Simplifier<'a> {
    pub fn load(&mut self, access: Access, address: &[NodeId]) -> NodeId {
        self.add(Node::new(Op::Load(access), Ty::of(access.kind), address))
    }

    pub fn store(&mut self, access: Access, value: NodeId, address: &[NodeId]) {
        self.add(Node::new(Op::Store(access), Ty::Void, &[&[value], address].concat()));
    }

    pub fn load_class(&mut self, object: NodeId) -> NodeId {
        self.load(Access::class(), &[object])
    }

    pub fn load_length(&mut self, array: NodeId) -> NodeId {
        self.load(Access::length(), &[array])
    }

    /// A word of the class in `class`. As a reference, it is the class's mirror.
    pub fn load_metadata(&mut self, class: NodeId, kind: Kind, offset: i32) -> NodeId {
        self.load(Access::new(Place::Metadata, kind, offset as usize), &[class])
    }

    /// Moves a constant index into the offset. Gives the access, its base and its index.
    fn normalize(&mut self, id: NodeId, mut access: Access, first: usize) -> (Access, NodeId, Option<NodeId>) {
        if let Some(constant) = self.graph.displacement(id) {
            (access.offset, access.scale) = (access.offset + (constant << access.scale), 0);
            let inputs = Inputs::from_slice(&self.graph[id].inputs[..=first]);
            self.graph.rewrite(id, if first == 0 { Op::Load(access) } else { Op::Store(access) }, &inputs);
        }
        (access, self.graph[id].inputs[first], self.graph[id].inputs.get(first + 1).copied())
    }

    /// An element's type comes from its array's, so it is part of what the load's proof has to show.
    fn declared_type(&self, id: NodeId, access: Access, base: NodeId) -> TypeInfo {
        match access.place {
            _ if access.kind != Kind::Reference => TypeInfo::default(),
            Place::Elements(_) => TypeInfo::declared(self.info(base).class.and_then(|array| array.component)),
            _ if self.graph[id].info.class.is_some() => TypeInfo::default(),
            Place::Field(field) | Place::FixedField(field) => TypeInfo::described(field.class(), field.descriptor()),
            Place::Metadata => known::CLASS.loaded().map_or(TypeInfo::NON_NULL, TypeInfo::exactly),
            _ => TypeInfo::default(),
        }
    }

    pub(super) fn simplify_load(&mut self, id: NodeId, access: Access) -> Option<NodeId> {
        let (access, base, index) = self.normalize(id, access, 0);
        let folded = match (access.place, self.graph[base].op) {
            (Place::Class, Op::NewArray(_)) => Some(self.graph[base].inputs[1]),
            (Place::Class, _) => self.info(base).exact_class().map(|class| self.graph.class_constant(class)),
            (Place::Length, Op::NewArray(_)) => Some(self.graph[base].inputs[0]),
            (Place::FixedField(field), Op::Boxed(holder)) if field == holder => Some(self.graph[base].inputs[0]),
            _ if index.is_none() => self.read_constant(access, base),
            _ => None,
        };
        if folded.is_some() {
            return folded;
        }
        self.graph.refine(id, self.declared_type(id, access, base));
        let wanted = Known { access, base, index, value: id, is_stored: false };
        let known =
            *self.memory.iter().rfind(|known| known.is_at(&wanted)).filter(|_| self.reuses && !access.is_ordered)?;
        self.assume_type(known.value, self.graph[id].info);
        Some(if known.is_stored { self.narrow(access.kind, known.value) } else { known.value })
    }

    pub(super) fn simplify_store(&mut self, id: NodeId, access: Access) -> Option<NodeId> {
        let (access, ..) = self.normalize(id, access, 1);
        // The store drops the upper bits by itself.
        let value = &self.graph[self.graph[id].inputs[0]];
        let is_needless = match (value.op, self.graph.with_constant(self.graph[id].inputs[0], Binary::And)) {
            (Op::Unary(Unary::Narrow(kind)), _) => kind.size() >= access.kind.size(),
            (_, Some((_, mask))) => access.kind.size() < 4 && mask.trailing_ones() as usize >= 8 * access.kind.size(),
            _ => false,
        };
        if is_needless && access.kind != Kind::Boolean {
            self.graph.set_input(id, 0, value.inputs[0]);
        }
        None
    }

    /// Whether two accesses to one place are sure to touch different bytes.
    fn are_apart(&self, first: &Known, second: &Known) -> bool {
        // A parameter is older than every allocation. A phi or a loaded reference may be any object.
        let is_fresh = |node: NodeId| self.graph[node].op.is_allocation();
        let is_distinct = |node: NodeId| is_fresh(node) || matches!(self.graph[node].op, Op::Object(_));
        let is_parameter = |node: NodeId| matches!(self.graph[node].op, Op::Parameter(_));
        let bytes = |known: &Known| known.access.offset..known.access.offset + known.access.kind.size() as i32;
        let (ours, theirs) = (first.base, second.base);
        ours != theirs
            && (is_distinct(ours) && is_distinct(theirs)
                || is_fresh(ours) && is_parameter(theirs)
                || is_parameter(ours) && is_fresh(theirs))
            || (first.index, first.access.scale) == (second.index, second.access.scale)
                && (bytes(first).end <= bytes(second).start || bytes(second).end <= bytes(first).start)
            || self.are_different_elements(first, second)
    }

    /// Whether the indices are one int plus different constants. All arrays have their elements at the same offsets.
    fn are_different_elements(&self, first: &Known, second: &Known) -> bool {
        let split = |known: &Known| {
            let index = known.index.filter(|&index| self.graph[index].ty == Ty::Int)?;
            (known.access == Access::element(known.access.kind))
                .then(|| self.graph.with_constant(index, Binary::Add).unwrap_or((index, 0)))
        };
        first.access.kind == second.access.kind
            && split(first).zip(split(second)).is_some_and(|(ours, theirs)| ours.0 == theirs.0 && ours.1 != theirs.1)
    }

    /// Updates what is known for a node that stays in the code.
    pub(super) fn note_effects(&mut self, id: NodeId) {
        let (node, writes) = (&self.graph[id], self.graph[id].op.writes());
        let known = match node.op {
            Op::Load(access) => {
                Known { access, base: node.inputs[0], index: node.inputs.get(1).copied(), value: id, is_stored: false }
            }
            Op::Store(access) => Known {
                access,
                base: node.inputs[1],
                index: node.inputs.get(2).copied(),
                value: node.inputs[0],
                is_stored: true,
            },
            // It may overwrite a final that the constructor which calls it has written.
            Op::Call { target, .. } if target.method.is_constructor() => {
                let receiver = node.inputs.first().copied();
                self.memory.retain(|known| Some(known.base) != receiver);
                return self.forget(writes);
            }
            _ => return self.forget(writes),
        };
        let mut memory = self.take_memory();
        memory.retain(|other| {
            !writes.includes(other.access.place) || writes != Writes::Everything && self.are_apart(other, &known)
        });
        if !known.access.is_ordered && known.access.place != Place::Anywhere {
            memory.drain(..memory.len().saturating_sub(MOST_KNOWN - 1));
            memory.push(known);
        }
        self.memory = memory;
    }

    pub(super) fn take_memory(&mut self) -> Memory<'a> {
        std::mem::replace(&mut self.memory, Memory::new_in(self.arena))
    }

    /// What all of `predecessors` agree on.
    pub(super) fn merge_memory(&self, predecessors: &[BlockId]) -> Memory<'a> {
        let Some((&first, others)) = predecessors.split_first() else { return Memory::new_in(self.arena) };
        let mut memory = self.visit(first).memory.clone();
        for &other in others {
            let theirs = &self.visit(other).memory;
            memory.retain(|ours| {
                theirs
                    .iter()
                    .any(|known| known.value == ours.value && known.is_stored == ours.is_stored && known.is_at(ours))
            });
        }
        memory
    }
}
