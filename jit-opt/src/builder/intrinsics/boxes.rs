//! `valueOf` of the boxes that have a cache. Its result is marked with the value that it holds, so that unboxing needs
//! no load, and the `box_elimination` pass can drop it.

use derny_classfile::Kind;
use derny_vm::base::options::flags;
use derny_vm::model::classes::known;
use derny_vm::runtime::entries::boxes::BoxCache;

use super::Intrinsic;
use crate::builder::Builder;
use crate::ir::{Access, Binary, Node, NodeId, Op, Question, Ty, TypeInfo};
use crate::simplify::{Condition, field_access};

impl Builder<'_> {
    pub(super) fn box_intrinsic(&mut self, call: &Intrinsic) -> Option<NodeId> {
        let ("valueOf", &[value]) = (call.method.name(), call.arguments) else { return None };
        let (class, kind) = (call.method.class(), call.method.argument_kinds().next()?);
        let field = known::BOXES.iter().find(|row| row.0 == kind && row.1.class.is(class))?.1.field();
        (flags().eliminate_boxes && !self.s.is_dead && self.may_inline(call.method, 1.0)).then_some(())?;
        let cache = BoxCache::of(class)?;
        let holder = self.s.mirror_constant(cache.field.class());
        let (boxes, value) = (self.s.load(field_access(cache.field), &[holder]), self.s.narrow(kind, value));
        let (index, length) = (self.s.with_constant(Binary::Sub, value, cache.lowest), self.s.load_length(boxes));
        let length = if kind == Kind::Long { self.s.convert(Ty::Long, length) } else { length };
        let arms = self.branch(Condition::that(Question::Below, &[index, length]), 0.5);

        let (info, mut objects) = (TypeInfo::exactly(class), Vec::new());
        if let Some(cached) = arms[0] {
            self.s.enter(cached);
            let access = Access { is_unchecked: true, ..Access::element(Kind::Reference) };
            let index = if kind == Kind::Long { self.s.convert(Ty::Int, index) } else { index };
            objects.push(self.s.load(access, &[boxes, index]));
        }
        if let Some(fresh) = arms[1] {
            self.s.enter(fresh);
            let object = self.allocate_instance(class);
            self.s.store(field_access(field), value, &[object]);
            objects.push(object);
        }
        let object = match arms {
            [Some(cached), Some(fresh)] => {
                let merge = self.s.graph.add_block(self.s.graph[cached].frequency + self.s.graph[fresh].frequency);
                [cached, fresh].into_iter().for_each(|arm| self.s.graph.end_with_goto(arm, merge));
                self.s.enter(merge);
                self.s.graph.add_merging_phi(merge, &objects)
            }
            _ => objects[0],
        };
        Some(self.s.add(Node::new(Op::Boxed(field), Ty::Ref, &[value, object]).with_info(info)))
    }
}
