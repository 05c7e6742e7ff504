//! Reading a value that lies inside its holder, which takes a buffer.

use derny_model::classes::{ClassRef, FieldRef};
use derny_model::handles::Handle;
use derny_model::values::flat::{Place, number};
use derny_threads::Thread;

use super::allocate_instance;
use crate::errors::Result;

pub fn unpack<'s>(t: &mut Thread<'s>, class: ClassRef, word: u64) -> Result<Option<Handle<'s>>> {
    let value = (word != 0).then(|| allocate_instance(t, class)).transpose()?;
    for (value, (part, shift)) in
        value.into_iter().flat_map(|value| class.packed_parts().map(move |part| (value, part)))
    {
        value.get(t).set_value(t, part, number(part.kind, word >> shift));
    }
    Ok(value)
}

/// Makes a buffer for the value.
///
/// # Safety
/// `holder` has this place.
pub unsafe fn load<'s>(t: &mut Thread<'s>, place: Place, holder: Handle) -> Result<Option<Handle<'s>>> {
    let (storage, class) = match place {
        Place::Packed { class, kind, offset } => {
            // SAFETY: the caller's promise.
            let word = unsafe { holder.get(t).read_value(t, offset, kind) }.to_bits(t);
            return unpack(t, class, word);
        }
        Place::Spread(field, class) => (field.storage(), class),
    };
    let value = (holder.get(t).get::<u8>(storage.at(0)) != 0).then(|| allocate_instance(t, class)).transpose()?;
    for (stored, &part) in storage.skip(1).zip(class.parts()) {
        let held = holder.get(t).get_value(t, stored);
        value.inspect(|value| value.get(t).set_value(t, part, held));
    }
    Ok(value)
}

/// Reads a reference field, flat or not.
pub fn get_field<'s>(t: &mut Thread<'s>, holder: Handle, field: FieldRef) -> Result<Option<Handle<'s>>> {
    match Place::of_field(field) {
        // SAFETY: the holder has the field.
        Some(place) if holder.get(t).has_field(field) => unsafe { load(t, place, holder) },
        _ => Ok(holder.field(t, field)),
    }
}

/// Reads an element of an array of references, flat or not.
pub fn get_element<'s>(t: &mut Thread<'s>, array: Handle, index: usize) -> Result<Option<Handle<'s>>> {
    match Place::of_element(array.class(t), index) {
        // SAFETY: the array has the element.
        Some(place) if index < array.get(t).length() => unsafe { load(t, place, array) },
        _ => Ok(array.element(t, index)),
    }
}
