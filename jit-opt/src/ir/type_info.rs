//! What is known about a reference: its class, and whether it can be null.

use derny_classfile::Kind;
use derny_vm::model::classes::{Class, ClassRef, Trait};

use super::{Graph, NodeId};

/// The default says nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TypeInfo {
    pub class: Option<ClassRef>,
    pub is_exact: bool,
    pub is_non_null: bool,
}

fn any_reference_array() -> ClassRef {
    Class::primitive_array(Kind::Reference)
}

impl TypeInfo {
    pub const NON_NULL: TypeInfo = TypeInfo { class: None, is_exact: false, is_non_null: true };

    pub fn exactly(class: ClassRef) -> Self {
        Self { class: Some(class), is_exact: true, is_non_null: true }
    }

    /// A value declared as `class`. The verifier lets anything pass for an interface, so that says nothing.
    pub fn declared(class: Option<ClassRef>) -> Self {
        let class = match class {
            Some(class) if class.element().is_interface() => class.is_array().then(any_reference_array),
            _ => class.filter(|class| !class.is_primitive()),
        };
        Self { class, is_exact: class.is_some_and(|class| class.is_exact()), is_non_null: false }
    }

    /// A value that a member of `user` declares with this field descriptor.
    /// Loader constraints make all classes that use the member agree on what the name means.
    pub fn described(user: ClassRef, descriptor: &str) -> Self {
        if descriptor.len() == 1 || descriptor == "Ljava/lang/Object;" {
            return Self::default();
        }
        let holds_references = descriptor.starts_with("[L") || descriptor.starts_with("[[");
        Self::declared(user.loader.loaded_type(descriptor).or_else(|| holds_references.then(any_reference_array)))
    }

    /// Whether the object can be a value, or with `Trait::Flat` hold flat ones.
    pub fn may_have(self, wanted: Trait) -> bool {
        self.class.is_none_or(|class| match (wanted, class.component) {
            _ if self.is_exact => class.has(wanted),
            (Trait::Value, _) => class.may_be_value(),
            (Trait::Flat, Some(component)) => component.may_be_value(),
            _ => true,
        })
    }

    pub fn exact_class(self) -> Option<ClassRef> {
        self.class.filter(|_| self.is_exact)
    }

    /// Whether all that `other` says follows from this.
    pub fn implies(self, other: TypeInfo) -> bool {
        let is_within = |class: ClassRef| self.class.is_some_and(|ours| ours.is_subtype_of(class));
        other.class.is_none_or(is_within) && self.is_exact >= other.is_exact && self.is_non_null >= other.is_non_null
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
        let class = self.class.zip(other.class).and_then(|(ours, theirs)| {
            let as_array = (ours.element_kind() == Kind::Reference).then(any_reference_array);
            let mut supertypes = [ours, theirs].into_iter().chain(as_array).chain(ours.ancestry());
            supertypes.find(|&common| ours.is_subtype_of(common) && theirs.is_subtype_of(common))
        });
        let is_exact = self.is_exact && other.is_exact && self.class == other.class;
        TypeInfo { class, is_exact, is_non_null: self.is_non_null && other.is_non_null }
    }
}

impl Graph {
    /// What holds for a reference that is one of `sources`. Null fits any class.
    pub fn common_info(&self, sources: impl Iterator<Item = (NodeId, TypeInfo)>) -> TypeInfo {
        let mut may_be_null = false;
        let objects = sources.filter(|&(source, _)| {
            may_be_null |= self.bits(source).is_some();
            self.bits(source).is_none()
        });
        let common = objects.map(|source| source.1).reduce(TypeInfo::or).unwrap_or_default();
        TypeInfo { is_non_null: common.is_non_null && !may_be_null, ..common }
    }
}
