//! Each constant has one node, so two constants are equal exactly if their nodes are.

use std::sync::Arc;

use derny_classfile::Kind;
use derny_vm::base::memory::ZEROS;
use derny_vm::model::classes::{ClassRef, MethodRef};
use derny_vm::model::handles::Global;

use super::Editor;
use crate::ir::{Node, NodeId, ObjectConstant, Op, Ty, TypeInfo, arithmetic};

impl Editor {
    fn unique(&mut self, op: Op, ty: Ty, info: TypeInfo) -> NodeId {
        self.constants.get(&(op, ty)).copied().unwrap_or_else(|| {
            let id = self.push_node(Node::new(op, ty, &[]).with_info(info));
            self.constants.insert((op, ty), id);
            id
        })
    }

    /// Only as many of the `bits` count as the type has.
    pub fn constant(&mut self, ty: Ty, bits: i64) -> NodeId {
        self.unique(Op::Constant(arithmetic::wrap(ty, bits)), ty, TypeInfo::default())
    }

    pub fn int(&mut self, value: i32) -> NodeId {
        self.constant(Ty::Int, value.into())
    }

    pub fn long(&mut self, value: i64) -> NodeId {
        self.constant(Ty::Long, value)
    }

    pub fn float_constant(&mut self, ty: Ty, value: f64) -> NodeId {
        self.constant(ty, arithmetic::float_bits(ty, value))
    }

    pub fn null(&mut self) -> NodeId {
        self.constant(Ty::Ref, 0)
    }

    pub fn zero(&mut self, kind: Kind) -> NodeId {
        self.constant(Ty::of(kind), 0)
    }

    pub fn class_constant(&mut self, class: ClassRef) -> NodeId {
        self.unique(Op::Class(class), Ty::Int, TypeInfo::default())
    }

    pub fn method_constant(&mut self, method: MethodRef) -> NodeId {
        self.unique(Op::Method(method), Ty::Int, TypeInfo::default())
    }

    /// Gives the index of an object that the graph does not have yet.
    pub fn add_object(&mut self, constant: ObjectConstant, handle: Option<Global>) -> u16 {
        self.graph.objects.push(constant);
        self.graph.handles.extend(handle.map(Arc::new));
        if self.objects.len() > usize::from(u16::MAX) {
            self.refuse("it has too many constants");
        }
        (self.objects.len() - 1) as u16
    }

    pub fn object_node(&mut self, index: u16) -> NodeId {
        self.unique(Op::Object(index), Ty::Ref, TypeInfo::exactly(self.objects[usize::from(index)].class))
    }

    pub fn mark_stable(&mut self, array: NodeId, dimensions: u8) {
        if let Op::Object(index) = self[array].op {
            let known = &mut self.graph.objects[usize::from(index)].stable_dimensions;
            *known = dimensions.max(*known);
        }
    }

    pub fn note_folded_read(&mut self, object: u16, offset: i32, value: NodeId) {
        self.graph.folded_reads.insert((object, offset), value);
    }

    /// The marker of a value of `class` that has no buffer.
    pub fn unbuffered(&mut self, class: ClassRef) -> NodeId {
        self.unique(Op::Odd(class.address() + 1), Ty::Ref, TypeInfo::NON_NULL)
    }

    /// What stands in for null where parts are loaded: all of them are zero there.
    pub fn zeros(&mut self) -> NodeId {
        self.unique(Op::Odd(ZEROS as u32 + 1), Ty::Ref, TypeInfo::NON_NULL)
    }
}
