//! Reading a value that lies inside its holder, which takes a buffer.

use derny_model::classes::{ClassRef, FieldRef};
use derny_model::handles::Handle;
use derny_model::values::flat::{Place, as_integer, number};
use derny_threads::Thread;

use super::allocate_instance;
use crate::errors::Result;

pub fn unpack(t: &mut Thread, class: ClassRef, word: u64) -> Result<Option<Handle>> {
    let value = (word != 0).then(|| allocate_instance(t, class)).transpose()?;
    for (value, (part, shift)) in
        value.into_iter().flat_map(|value| class.packed_parts().map(move |part| (value, part)))
    {
        value.get(t).set_value(t, part.offset(), as_integer(part.kind), number(part.kind, word >> shift));
    }
    Ok(value)
}

/// Makes a buffer for the value.
pub fn load(t: &mut Thread, place: Place, holder: Handle) -> Result<Option<Handle>> {
    let (storage, class) = match place {
        Place::Packed { class, kind, offset } => {
            let word = holder.get(t).get_value(t, offset, kind).to_bits(t);
            return unpack(t, class, word);
        }
        Place::Spread(field, class) => (field.storage(), class),
    };
    let value = (holder.get(t).get::<u8>(storage[0].offset()) != 0).then(|| allocate_instance(t, class)).transpose()?;
    for (stored, part) in storage[1..].iter().zip(class.parts()) {
        let held = holder.get(t).get_value(t, stored.offset(), part.kind);
        value.inspect(|value| value.get(t).set_value(t, part.offset(), part.kind, held));
    }
    Ok(value)
}

/// Reads a reference field, flat or not.
pub fn get_field(t: &mut Thread, holder: Handle, field: FieldRef) -> Result<Option<Handle>> {
    match Place::of_field(field) {
        Some(place) => load(t, place, holder),
        None => Ok(holder.field(t, field.offset())),
    }
}

/// Reads an element of an array of references, flat or not. The index has been checked.
pub fn get_element(t: &mut Thread, array: Handle, index: usize) -> Result<Option<Handle>> {
    match Place::of_element(array.class(t), index) {
        Some(place) => load(t, place, array),
        None => Ok(array.element(t, index)),
    }
}
