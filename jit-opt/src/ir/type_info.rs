//! What is known about a reference: its class, and whether it can be null.

use derny_vm::classes::ClassRef;

/// The default says nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TypeInfo {
    pub class: Option<ClassRef>,
    pub is_exact: bool,
    pub is_non_null: bool,
}

impl TypeInfo {
    pub const NON_NULL: TypeInfo = TypeInfo { class: None, is_exact: false, is_non_null: true };

    pub fn exactly(class: ClassRef) -> Self {
        Self { class: Some(class), is_exact: true, is_non_null: true }
    }

    /// A value declared as `class`. The verifier lets anything pass for an interface, so that says nothing.
    pub fn declared(class: Option<ClassRef>) -> Self {
        let class = class.filter(|class| !class.element().is_interface() && !class.is_primitive());
        Self { class, is_exact: class.is_some_and(|class| class.is_exact()), is_non_null: false }
    }

    pub fn exact_class(self) -> Option<ClassRef> {
        self.class.filter(|_| self.is_exact)
    }

    /// What is known if both hold.
    pub fn and(self, other: TypeInfo) -> TypeInfo {
        let is_narrower = |narrow: TypeInfo, wide: TypeInfo| match (narrow.class, wide.class) {
            (Some(ours), Some(theirs)) => {
                !wide.is_exact && (narrow.is_exact || ours.is_subtype_of(theirs) || theirs.superclass.is_none())
            }
            (ours, _) => ours.is_some(),
        };
        let best = if is_narrower(other, self) { other } else { self };
        TypeInfo { is_non_null: self.is_non_null || other.is_non_null, ..best }
    }

    /// What is known if either holds.
    pub fn or(self, other: TypeInfo) -> TypeInfo {
        let class = self
            .class
            .zip(other.class)
            .and_then(|(ours, theirs)| ours.ancestry().find(|&common| theirs.is_subtype_of(common)));
        let is_exact = self.is_exact && other.is_exact && self.class == other.class;
        TypeInfo { class, is_exact, is_non_null: self.is_non_null && other.is_non_null }
    }
}
