//! Accesses by field. Each panics unless the object has that field and the field is of that type, so that none can
//! touch other memory. A static is a field of its class's mirror.

use derny_classfile::Kind;

use super::{Obj, Scalar, Value};
use crate::classes::FieldRef;
use crate::classes::known::KnownField;
use crate::handles::{Handle, Mutator};

/// A field, or a name for one.
pub trait NamesField: Copy {
    fn to_field(self) -> FieldRef;
}

impl NamesField for FieldRef {
    #[inline]
    fn to_field(self) -> FieldRef {
        self
    }
}

impl NamesField for &KnownField {
    #[inline]
    fn to_field(self) -> FieldRef {
        self.field()
    }
}

#[cold]
fn refuse(object: Obj, field: FieldRef) -> ! {
    panic!("{field:?} of type {} has been misused on a {}", field.descriptor(), object.class())
}

impl<'t> Obj<'t> {
    #[inline]
    pub fn has_field(self, field: FieldRef) -> bool {
        match field.is_static() {
            true => self.address() == field.class().mirror_address() as usize,
            false => self.is_instance_of(field.class()),
        }
    }

    #[inline]
    fn offset_of(self, field: impl NamesField, fits: impl FnOnce(Kind) -> bool) -> usize {
        let field = field.to_field();
        if self.has_field(field) && field.flat.is_none() && fits(field.kind) {
            field.offset()
        } else {
            refuse(self, field)
        }
    }

    #[inline]
    fn offset_of_number<T>(self, field: impl NamesField) -> usize {
        self.offset_of(field, |kind| kind != Kind::Reference && kind.size() == size_of::<T>())
    }

    #[inline]
    pub fn get<T: Scalar>(self, field: impl NamesField) -> T {
        // SAFETY: the offset has been checked.
        unsafe { self.read(self.offset_of_number::<T>(field)) }
    }

    #[inline]
    pub fn set<T: Scalar>(self, field: impl NamesField, value: T) {
        // SAFETY: the offset has been checked.
        unsafe { self.write(self.offset_of_number::<T>(field), value) }
    }

    #[inline]
    pub fn get_ref(self, field: impl NamesField) -> Option<Obj<'t>> {
        // SAFETY: the offset has been checked.
        unsafe { self.read_ref(self.offset_of(field, |kind| kind == Kind::Reference)) }
    }

    /// Like JNI, it does not check the class of `value`.
    #[inline]
    pub fn set_ref(self, field: impl NamesField, value: Option<Obj<'t>>) {
        // SAFETY: the offset has been checked.
        unsafe { self.write_ref(self.offset_of(field, |kind| kind == Kind::Reference), value) }
    }

    /// Reads a field of any type.
    pub fn get_value<'s>(self, t: &Mutator<'s>, field: impl NamesField) -> Value<'s> {
        // SAFETY: the offset has been checked.
        unsafe { self.read_value(t, self.offset_of(field, |_| true), field.to_field().kind) }
    }

    /// A number's bits are cut to the field's size, whatever its type.
    pub fn set_value(self, t: &'t Mutator, field: impl NamesField, value: Value) {
        // SAFETY: the offset has been checked.
        unsafe { self.write_value(t, self.offset_of(field, |_| true), field.to_field().kind, value) }
    }
}

impl Handle<'_> {
    /// Reads a reference field into a new handle.
    pub fn field<'s>(self, t: &Mutator<'s>, field: impl NamesField) -> Option<Handle<'s>> {
        self.get(t).get_ref(field).map(|object| t.handle(object))
    }

    pub fn set_field<'v>(self, t: &Mutator, field: impl NamesField, value: impl Into<Option<Handle<'v>>>) {
        self.get(t).set_ref(field, value.into().map(|value| value.get(t)));
    }
}
