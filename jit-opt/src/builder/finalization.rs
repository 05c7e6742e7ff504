//! `Object`'s constructor makes an object finalizable. Optimized code never does that itself: where the receiver has
//! a finalizer it calls the constructor, which is never optimized.

use derny_vm::base::options::flags;
use derny_vm::model::classes::{CallTarget, MethodRef, Trait};

use super::Builder;
use super::calls::Exits;
use crate::ir::{Assumption, NodeId, Question};
use crate::simplify::Condition;

/// The share of receivers of an unknown class that is assumed to have a finalizer.
const FINALIZABLE_SHARE: f32 = 0.001;

impl Builder<'_> {
    pub(super) fn call_object_constructor(&mut self, constructor: MethodRef, receiver: NodeId) -> Exits {
        let [finalizable, ordinary] = match self.has_finalizer(receiver) {
            Some(true) => return self.call_to_register(constructor, receiver),
            Some(false) => return self.inline_or_call(constructor, &[receiver]),
            None => self.branch(Condition::that(Question::HasTrait(Trait::Finalizer), &[receiver]), FINALIZABLE_SHARE),
        };
        let mut exits = Exits::new();
        if let Some(block) = ordinary {
            self.s.enter(block);
            exits.extend(self.inline_or_call(constructor, &[receiver]));
        }
        if let Some(block) = finalizable {
            self.s.enter(block);
            exits.extend(self.call_to_register(constructor, receiver));
        }
        exits
    }

    /// `None` if only a test can tell. Otherwise the code may depend on the answer.
    fn has_finalizer(&mut self, receiver: NodeId) -> Option<bool> {
        let info = self.s.info(receiver);
        if let Some(class) = info.exact_class() {
            return Some(class.has(Trait::Finalizer));
        }
        let class = info.class.filter(|class| flags().use_hierarchy && !class.may_have_finalizer())?;
        self.s.graph.assume(Assumption::NoFinalizers(class));
        Some(false)
    }

    fn call_to_register(&mut self, constructor: MethodRef, receiver: NodeId) -> Exits {
        self.note_inlining(constructor, Err("the object has a finalizer"));
        self.emit_call(CallTarget::direct(constructor), &[receiver], false)
    }
}
