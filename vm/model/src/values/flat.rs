//! Values that lie inside their holders.
//!
//! A field that can change, and an array's element, is *packed*: one word with a null byte and then the parts, read and
//! written by one instruction. A field of a value class never changes, so its null byte and parts are fields of their
//! own. Either way zero is null.

use derny_base::options;
use derny_classfile::{Kind, access};
use smallvec::SmallVec;

use crate::classes::{Class, ClassRef, Field, FieldRef, MethodRef, Trait, known};
use crate::errors::JavaError;
use crate::handles::Mutator;
use crate::object::Obj;
use crate::object::layout::array_base;
use crate::object::value::Value;
use crate::{Kept, Members, known_members};

known_members! {
    ARRAY = "java/lang/reflect/Array" {
        method ARRAY_GET = "get" "(Ljava/lang/Object;I)Ljava/lang/Object;";
        method ARRAY_SET = "set" "(Ljava/lang/Object;ILjava/lang/Object;)V";
    }
}

/// A value of more parts stays a reference, or copying it would cost more than following one.
const MOST_PARTS: usize = 64;

/// How a field holds a value. The field itself takes no room; injected fields of the same class do.
#[derive(Clone, Copy)]
pub struct Flat {
    pub class: ClassRef,
    pub is_packed: bool,
    /// The position of the first injected field in [`|class| class.fields()`].
    pub(crate) first: u16,
}

impl Flat {
    /// The name and kind of each field that has to be injected.
    pub(crate) fn storage(self, name: Kept<str>) -> Vec<(Kept<str>, Kind)> {
        match self.class.packed_kind().filter(|_| self.is_packed) {
            Some(kind) => vec![(name, kind)],
            None => [(name, Kind::Boolean)]
                .into_iter()
                .chain(self.class.parts().iter().map(|part| (part.name, part.kind)))
                .collect(),
        }
    }

    /// How a field with these flags of a class that `is_in_value` would hold the values of `class`.
    pub(crate) fn choose(class: ClassRef, flags: u16, is_in_value: bool, first: usize) -> Option<Flat> {
        let fits = if is_in_value { class.parts().len() <= MOST_PARTS } else { class.packed_kind().is_some() };
        let has_index = first + MOST_PARTS < u16::MAX.into();
        (fits && has_index && flags & (access::STATIC | access::VOLATILE) == 0 && options::flags().flatten_values)
            .then_some(Flat { class, is_packed: !is_in_value, first: first as u16 })
    }
}

impl Field {
    /// Whether a write needs more than a store: it is flat, or takes only objects with identity.
    pub fn has_special_writes(&self) -> bool {
        self.flat.is_some() || self.name() == known::REFERENCE_REFERENT.name && known::REFERENCE.is(self.class())
    }
}

impl FieldRef {
    /// The fields that take room for this one.
    pub fn storage(self) -> Members<Field> {
        let Some(flat) = self.flat else { return Members(self.part(std::slice::from_ref)) };
        let count = if flat.is_packed { 1 } else { 1 + flat.class.parts().len() };
        Members(self.class().part(|class| &class.fields[flat.first.into()..][..count]))
    }
}

impl Class {
    /// For a flat array, the class of its values and the word that each is packed into.
    pub fn flat_elements(&self) -> Option<(ClassRef, Kind)> {
        self.component.filter(|_| self.has(Trait::Flat)).and_then(|class| Some((class, class.packed_kind()?)))
    }

    /// The kind that has the size of an array's elements.
    pub fn stored_element_kind(&self) -> Kind {
        self.flat_elements().map_or(self.element_kind(), |(_, word)| word)
    }
}

impl ClassRef {
    /// The word that a value fits into with its null byte, if it holds no reference.
    pub fn packed_kind(self) -> Option<Kind> {
        let parts = self
            .is_value()
            .then(|| self.parts())
            .filter(|parts| parts.iter().all(|part| part.kind != Kind::Reference))?;
        let size = 1 + parts.iter().map(|part| part.kind.size()).sum::<usize>();
        [Kind::Int, Kind::Long].into_iter().find(|word| size <= word.size())
    }

    /// Each part with its lowest bit in the packed word.
    pub fn packed_parts(&self) -> impl Iterator<Item = (FieldRef, u32)> {
        self.parts()
            .iter()
            .scan(8, |next, &part| Some((part, std::mem::replace(next, *next + 8 * part.kind.size() as u32))))
    }

    /// The instance fields that take room, inherited ones included.
    pub fn stored_fields(self) -> impl Iterator<Item = FieldRef> {
        self.ancestry().flat_map(|class| class.fields()).filter(|field| !field.is_static() && field.flat.is_none())
    }
}

/// The place of one flat value in an object.
#[derive(Clone, Copy)]
pub enum Place {
    Packed { class: ClassRef, kind: Kind, offset: usize },
    Spread(FieldRef, ClassRef),
}

pub fn number(kind: Kind, bits: u64) -> Value<'static> {
    if kind.size() == 8 { Value::Long(bits as i64) } else { Value::Int(bits as i32) }
}

impl Place {
    /// The class of the values that it holds.
    pub fn class(self) -> ClassRef {
        let (Place::Packed { class, .. } | Place::Spread(_, class)) = self;
        class
    }

    pub fn of_field(field: FieldRef) -> Option<Place> {
        field.flat.map(|flat| match flat.is_packed {
            true => Place::Packed { class: flat.class, kind: field.storage().at(0).kind, offset: field.offset() },
            false => Place::Spread(field, flat.class),
        })
    }

    pub fn of_element(array: ClassRef, index: usize) -> Option<Place> {
        array.flat_elements().map(|(class, kind)| Place::Packed {
            class,
            kind,
            offset: array_base() + index * kind.size(),
        })
    }

    /// What lies at an offset that the library has worked out for a reference, which takes elements to be 4 bytes apart.
    #[inline]
    pub fn at_reference_offset(holder: ClassRef, offset: usize) -> Option<Place> {
        match holder.has(Trait::Flat) {
            true if holder.is_array() => Place::of_element(holder, offset.checked_sub(array_base())? / 4),
            true => {
                let mut fields = holder.ancestry().flat_map(|class| class.fields());
                fields.find(|field| field.flat.is_some() && field.offset() == offset).and_then(Place::of_field)
            }
            false => None,
        }
    }

    /// The word for `value`, which is null or of the place's class.
    pub fn pack(t: &Mutator, value: Option<Obj>) -> u64 {
        let bits = |value: Obj, (part, shift): (FieldRef, u32)| {
            (value.get_value(t, part).to_bits(t) & u64::MAX >> (64 - 8 * part.kind.size())) << shift
        };
        value.map_or(0, |value| value.class().packed_parts().map(|part| bits(value, part)).sum::<u64>() | 1)
    }

    /// `value` is null or of the place's class.
    ///
    /// # Safety
    /// `holder` has this place.
    pub unsafe fn store(self, t: &Mutator, holder: Obj, value: Option<Obj>) {
        let (storage, class) = match self {
            Place::Packed { kind, offset, .. } => {
                // SAFETY: the caller's promise.
                return unsafe { holder.write_value(t, offset, kind, number(kind, Self::pack(t, value))) };
            }
            Place::Spread(field, class) => (field.storage(), class),
        };
        let zero = |kind: Kind| if kind == Kind::Reference { Value::NULL } else { number(kind, 0) };
        let held = |&part: &FieldRef| value.map_or(zero(part.kind), |value| value.get_value(t, part));
        let parts: SmallVec<[Value; 8]> =
            [value.is_some().into()].into_iter().chain(class.parts().iter().map(held)).collect();
        storage.zip(parts).for_each(|(stored, part)| holder.set_value(t, stored, part));
    }
}

/// Writes a field that [`Field::has_special_writes`].
pub fn put_special_field(t: &Mutator, holder: Obj, field: FieldRef, value: Option<Obj>) -> Result<(), JavaError> {
    match Place::of_field(field) {
        // SAFETY: the holder has the field.
        Some(place) if holder.has_field(field) => unsafe { place.store(t, holder, value) },
        _ => {
            value.map_or(Ok(()), |referent| {
                super::identity::require_identity(referent, "make a reference object for")
            })?;
            holder.set_ref(field, value);
        }
    }
    Ok(())
}

/// Writes an element of an array of references, flat or not. The caller has checked the value's class.
pub fn set_element<'t>(t: &Mutator, array: Obj<'t>, index: usize, value: Option<Obj<'t>>) {
    match Place::of_element(array.class(), index) {
        // SAFETY: the array has the element.
        Some(place) if index < array.length() => unsafe { place.store(t, array, value) },
        _ => array.set_element(index, value),
    }
}

/// `Array.get` or `Array.set`, which optimized code calls for a flat array whose class it does not know.
pub fn element_accessor(is_write: bool) -> MethodRef {
    let accessor = if is_write { &ARRAY_SET } else { &ARRAY_GET };
    ARRAY
        .loaded()
        .and_then(|class| class.declared_method(accessor.name, accessor.descriptor))
        .expect("it comes with the first value class")
}
