//! Object constants, and the loads that can be done while compiling. The heap is read only here, and only briefly, so
//! that the compiler never keeps a collection waiting.

use derny_classfile::{Kind, access};
use derny_vm::base::memory::PINNED;
use derny_vm::model::classes::pool::Root;
use derny_vm::model::classes::{ClassRef, FieldRef, Shape, known};
use derny_vm::model::handles::Global;
use derny_vm::model::object::{Obj, layout};
use derny_vm::threads::Thread;

use super::Simplifier;
use super::memory::is_core;
use crate::ir::{Access, Assumption, ClassWord, Editor, NodeId, ObjectConstant, Op, Place, Ty};

fn intern(graph: &mut Editor, t: &Thread, object: Option<Obj>) -> NodeId {
    let Some(object) = object else { return graph.null() };
    let known = graph.handles.iter().position(|handle| handle.get(t) == object);
    let index = known.map(|index| index as u16).unwrap_or_else(|| {
        let constant = ObjectConstant {
            class: object.class(),
            mirrored: (object.class().shape == Shape::Mirror).then(|| object.mirrored_class()),
            pinned_at: PINNED.contains(&object.address()).then_some(object.address() as u32),
            stable_dimensions: 0,
        };
        graph.add_object(constant, Some(Global::new(object)))
    });
    graph.object_node(index)
}

/// Whether the field keeps its value; with `Some(false)`, only once that is not zero.
fn constancy(field: FieldRef) -> Option<bool> {
    let class = field.class();
    if field.is_static() && field.is(access::FINAL) {
        let is_stream = class.name() == "java/lang/System" && matches!(field.name(), "in" | "out" | "err");
        return (class.is_initialized() && !is_stream && !field.is_reassigned()).then_some(true);
    }
    // A method handle's form is only ever replaced by one that does the same.
    let is_form = known::METHOD_HANDLE_FORM.is(field);
    let is_of_mirror = known::CLASS.is(class) && (field.is(access::FINAL) || field == known::CLASS_VM_CLASS.field());
    (field.is_stable || is_form || is_of_mirror || known::CALL_SITE_TARGET.is(field)).then_some(false)
}

impl Simplifier<'_> {
    /// Runs `read` on a constant object. Without a running VM, it gives nothing.
    fn with_object<R>(&mut self, node: NodeId, read: impl FnOnce(&mut Editor, &Thread, Obj) -> R) -> Option<R> {
        let Op::Object(index) = self.graph[node].op else { return None };
        let handle = self.graph.handles.get(usize::from(index))?.clone();
        Some(self.thread.as_mut()?.while_running(|t| read(self.graph, t, handle.get(t))))
    }

    pub fn inspect<R>(&mut self, node: NodeId, read: impl FnOnce(Obj) -> R) -> Option<R> {
        self.with_object(node, |_, _, object| read(object))
    }

    pub fn root_constant(&mut self, root: Root) -> NodeId {
        let thread = self.thread.as_mut().expect("only a running VM has roots");
        thread.while_running(|t| intern(self.graph, t, root.get(t)))
    }

    pub fn mirror_constant(&mut self, class: ClassRef) -> NodeId {
        match self.graph.objects.iter().position(|constant| constant.mirrored == Some(class)) {
            Some(index) => self.graph.object_node(index as u16),
            None => self.root_constant(class.mirror_root()),
        }
    }

    /// A field of a constant object as it is now, whether or not it can change.
    pub fn peek_field(&mut self, object: NodeId, field: &known::KnownField) -> Option<NodeId> {
        self.graph.object(object).filter(|constant| field.class.includes(constant.class))?;
        self.read(object, Kind::of(field.descriptor), field.offset())
    }

    fn read(&mut self, object: NodeId, kind: Kind, offset: usize) -> Option<NodeId> {
        // SAFETY: the callers have checked that the constant has such a field or element.
        self.with_object(object, |graph, t, object| unsafe {
            match kind {
                Kind::Reference => intern(graph, t, object.read_ref(offset)),
                _ => graph.constant(Ty::of(kind), object.read_value(t, offset, kind).to_bits(t) as i64),
            }
        })
    }

    fn read_field(&mut self, base: NodeId, field: FieldRef, keeps_zero: bool) -> Option<NodeId> {
        // Code that never runs may name a field of the wrong object.
        let is_holder = if field.is_static() {
            self.graph.mirrored(base) == Some(field.class())
        } else {
            self.graph.object(base)?.class.is_subtype_of(field.class())
        };
        if is_holder && field == known::CLASS_VM_CLASS.field() {
            return self.graph.mirrored(base).map(|class| self.graph.class_constant(class));
        }
        let value = is_holder.then(|| self.read(base, field.kind, field.offset()))??;
        if !keeps_zero && self.graph.bits(value) == Some(0) {
            return None;
        }
        if field.is_stable {
            self.graph.mark_stable(value, field.descriptor().bytes().take_while(|&byte| byte == b'[').count() as u8);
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
        match self.graph[base].op {
            Op::Class(class) => Some(match ClassWord::of(class, access)? {
                ClassWord::Mirror => self.mirror_constant(class),
                ClassWord::Class(other) => self.graph.class_constant(other),
                ClassWord::Method(method) => self.graph.method_constant(method),
                ClassWord::Number(number) => self.graph.int(number),
            }),
            Op::Object(index) => {
                let value = self.read_heap(access, base)?;
                self.graph.note_folded_read(index, access.offset, value);
                Some(value)
            }
            _ => None,
        }
    }

    fn read_heap(&mut self, access: Access, base: NodeId) -> Option<NodeId> {
        let constant = self.graph.object(base)?;
        match access.place {
            Place::Length if constant.class.is_array() => {
                self.inspect(base, |array| array.length()).map(|length| self.graph.int(length as i32))
            }
            // Elsewhere a zero may mean that the constructor is still running.
            Place::FixedField(field) if field.kind == access.kind => {
                self.read_field(base, field, is_core(field.class()))
            }
            Place::Field(field) if field.kind == access.kind => self.read_field(base, field, constancy(field)?),
            Place::Elements(_) if constant.stable_dimensions > 0 && access.is_element_of(constant.class) => {
                let end = layout::array_base()
                    + (self.inspect(base, |array| array.length())? << constant.class.element_shift);
                let offset = Some(access.offset as usize)
                    .filter(|&offset| offset >= layout::array_base() && offset + access.kind.size() <= end)?;
                let value = self.read(base, access.kind, offset).filter(|&value| self.graph.bits(value) != Some(0))?;
                self.graph.mark_stable(value, constant.stable_dimensions - 1);
                Some(value)
            }
            _ => None,
        }
    }
}
