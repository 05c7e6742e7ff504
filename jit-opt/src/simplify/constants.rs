//! Object constants, and the loads that can be done while compiling. The heap is read only here, and only briefly, so
//! that the compiler never keeps a collection waiting.

use derny_classfile::{Kind, access};
use derny_vm::classes::class::offsets as class_offsets;
use derny_vm::classes::pool::Root;
use derny_vm::classes::{ClassRef, FieldRef, Shape, known};
use derny_vm::memory::PINNED;
use derny_vm::object::{Obj, layout};
use derny_vm::threads::Thread;

use super::Simplifier;
use crate::ir::{Access, Assumption, Graph, NodeId, ObjectConstant, Op, Place, Ty};

fn intern(graph: &mut Graph, t: &Thread, object: Option<Obj>) -> NodeId {
    let Some(object) = object else { return graph.null() };
    let index = graph.objects.iter().position(|constant| constant.handle.get(t) == object).unwrap_or_else(|| {
        let pinned_at = PINNED.contains(&object.address()).then_some(object.address() as u32);
        graph.objects.push(ObjectConstant {
            handle: t.handle(object),
            class: object.class(),
            pinned_at,
            stable_dimensions: 0,
        });
        graph.objects.len() - 1
    });
    graph.object_node(index as u16)
}

/// Whether the field keeps its value; with `Some(false)`, only once that is not zero.
fn constancy(field: FieldRef) -> Option<bool> {
    let class = field.class();
    if field.is_static() && field.is(access::FINAL) {
        let is_stream = class.name() == "java/lang/System" && matches!(field.name, "in" | "out" | "err");
        return (class.is_initialized() && !is_stream).then_some(true);
    }
    // A method handle's form is only ever replaced by one that does the same.
    let is_form = known::METHOD_HANDLE_FORM.is(field);
    let is_of_mirror = known::CLASS.is(class) && (field.is(access::FINAL) || field == known::CLASS_VM_CLASS.field());
    (field.is_stable || is_form || is_of_mirror || known::CALL_SITE_TARGET.is(field)).then_some(false)
}

impl Simplifier<'_> {
    /// Runs `read` on a constant object.
    pub fn inspect<R>(&mut self, node: NodeId, read: impl FnOnce(Obj) -> R) -> Option<R> {
        let constant = self.graph.object(node)?;
        Some(self.thread.while_running(|t| read(constant.handle.get(t))))
    }

    pub fn root_constant(&mut self, root: Root) -> NodeId {
        self.thread.while_running(|t| intern(self.graph, t, root.get(t)))
    }

    pub fn mirror_constant(&mut self, class: ClassRef) -> NodeId {
        let known = self.graph.objects.iter().position(|constant| constant.pinned_at == Some(class.mirror_address()));
        match known {
            Some(index) => self.graph.object_node(index as u16),
            None => self.root_constant(class.mirror_root()),
        }
    }

    /// The class that a constant `java.lang.Class` stands for.
    pub fn mirrored_constant(&mut self, node: NodeId) -> Option<ClassRef> {
        self.graph.object(node).filter(|constant| constant.class.shape == Shape::Mirror)?;
        self.inspect(node, |mirror| mirror.mirrored_class())
    }

    /// A field of a constant object as it is now, whether or not it can change.
    pub fn peek_field(&mut self, object: NodeId, field: &known::KnownField) -> Option<NodeId> {
        self.graph.object(object).filter(|constant| field.class.includes(constant.class))?;
        self.read(object, Kind::of(field.descriptor), field.offset())
    }

    fn read(&mut self, object: NodeId, kind: Kind, offset: usize) -> Option<NodeId> {
        let constant = self.graph.object(object)?;
        Some(self.thread.while_running(|t| match (kind, constant.handle.get(t)) {
            (Kind::Reference, object) => intern(self.graph, t, object.get_ref(offset)),
            (_, object) => self.graph.constant(Ty::of(kind), object.get_value(t, offset, kind).to_bits(t) as i64),
        }))
    }

    fn mark_stable(&mut self, array: NodeId, dimensions: u8) {
        if let Op::Object(index) = self.graph[array].op {
            let known = &mut self.graph.objects[index as usize].stable_dimensions;
            *known = dimensions.max(*known);
        }
    }

    fn read_metadata(&mut self, class: ClassRef, offset: i32) -> Option<NodeId> {
        match offset {
            class_offsets::MIRROR_REFERENCE => Some(self.mirror_constant(class)),
            class_offsets::COMPONENT => class.component.map(|component| self.graph.class_constant(component)),
            class_offsets::ELEMENT_SHIFT => Some(self.graph.int(class.element_shift as i32)),
            class_offsets::KIND => Some(self.graph.int(class.kind as i32)),
            class_offsets::ACCESS => Some(self.graph.int(class.access.into())),
            _ => None,
        }
    }

    fn read_field(&mut self, base: NodeId, field: FieldRef, keeps_zero: bool) -> Option<NodeId> {
        // Code that never runs may name a field of the wrong object.
        let is_holder = if field.is_static() {
            self.mirrored_constant(base) == Some(field.class())
        } else {
            self.graph.object(base)?.class.is_subtype_of(field.class())
        };
        if is_holder && field == known::CLASS_VM_CLASS.field() {
            return self.mirrored_constant(base).map(|class| self.graph.class_constant(class));
        }
        let value = is_holder.then(|| self.read(base, field.kind, field.offset()))??;
        if !keeps_zero && self.graph.bits(value) == Some(0) {
            return None;
        }
        if field.is_stable {
            self.mark_stable(value, field.descriptor.bytes().take_while(|&byte| byte == b'[').count() as u8);
        }
        if let (true, Op::Object(site), Op::Object(target)) =
            (known::CALL_SITE_TARGET.is(field), self.graph[base].op, self.graph[value].op)
        {
            self.graph.assume(Assumption::CallSiteTarget { site, target });
        }
        Some(value)
    }

    /// Does a load with no index now, if its result cannot change.
    pub(super) fn read_constant(&mut self, access: Access, base: NodeId) -> Option<NodeId> {
        if access.place == Place::Metadata {
            return self.read_metadata(self.graph.known_class(base)?, access.offset);
        }
        let constant = self.graph.object(base)?;
        match access.place {
            Place::Length if constant.class.is_array() => {
                self.inspect(base, |array| array.length()).map(|length| self.graph.int(length as i32))
            }
            Place::FixedField(field) => self.read_field(base, field, false),
            Place::Field(field) if field.kind == access.kind => self.read_field(base, field, constancy(field)?),
            Place::Elements(_)
                if constant.stable_dimensions > 0 && Place::elements(constant.class.element_kind()) == access.place =>
            {
                let end = layout::array_base()
                    + (self.inspect(base, |array| array.length())? << constant.class.element_shift);
                let offset = Some(access.offset as usize)
                    .filter(|&offset| offset >= layout::array_base() && offset + access.kind.size() <= end)?;
                let value = self.read(base, access.kind, offset).filter(|&value| self.graph.bits(value) != Some(0))?;
                self.mark_stable(value, constant.stable_dimensions - 1);
                Some(value)
            }
            _ => None,
        }
    }
}
