//! What generated code finds in a class. Constant folding and the oracle both go by this.

use derny_vm::model::classes::class::offsets;
use derny_vm::model::classes::{CallTarget, ClassRef, Dispatch, MethodRef};

use super::{Access, Place};

pub enum ClassWord {
    Mirror,
    Class(ClassRef),
    Method(MethodRef),
    Number(i32),
}

impl ClassWord {
    /// `None` if the class has no such word, or if nothing is known of it.
    pub fn of(class: ClassRef, access: Access) -> Option<Self> {
        Some(match (access.place, access.offset) {
            (Place::Vtable(method), offset) if class.is_subtype_of(method.class()) => {
                Self::Method(CallTarget { method, dispatch: Dispatch::decode(offset) }.select(class).ok()?)
            }
            (Place::Metadata, offsets::MIRROR_REFERENCE) => Self::Mirror,
            (Place::Metadata, offsets::COMPONENT) => class.component.map_or(Self::Number(0), Self::Class),
            (Place::Metadata, offsets::SUPERCLASS) => class.superclass.map_or(Self::Number(0), Self::Class),
            (Place::Metadata, offsets::ELEMENT_SHIFT) => Self::Number(class.element_shift as i32),
            (Place::Metadata, offsets::KIND) => Self::Number(class.kind as i32),
            (Place::Metadata, offsets::ACCESS) => Self::Number(class.access.into()),
            _ => return None,
        })
    }
}
