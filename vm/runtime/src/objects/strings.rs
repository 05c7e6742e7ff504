//! Making a `java.lang.String`, and reading one.

use derny_classfile::{Kind, text};
use derny_model::classes::{Class, known};
use derny_model::handles::Handle;
use derny_model::object::strings::{LATIN1, encode};
pub use derny_model::object::strings::{length, to_rust, to_utf16};
use derny_threads::Thread;

use super::{allocate_instance, new_array};
use crate::collection::interned;
pub use crate::collection::interned::intern;
use crate::errors::Result;
use crate::prelude::*;

fn from_content<'s>(t: &mut Thread<'s>, bytes: &[u8], coder: u8) -> Result<Handle<'s>> {
    let class = known::STRING.get(t)?;
    let array = new_array(t, Class::primitive_array(Kind::Byte), bytes.len().try_into().unwrap_or(i32::MAX))?;
    array.get(t).set_elements(0, bytes);
    let string = allocate_instance(t, class)?;
    string.get(t).set_ref(&known::STRING_VALUE, Some(array.get(t)));
    string.get(t).set(&known::STRING_CODER, coder);
    Ok(string)
}

pub fn from_utf16<'s>(t: &mut Thread<'s>, units: &[u16]) -> Result<Handle<'s>> {
    let (bytes, coder) = encode(units);
    from_content(t, &bytes, coder)
}

pub fn new<'s>(t: &mut Thread<'s>, text: &str) -> Result<Handle<'s>> {
    if text.is_ascii() { from_content(t, text.as_bytes(), LATIN1) } else { from_utf16(t, &text::name_to_utf16(text)) }
}

fn intern_content<'s>(t: &mut Thread<'s>, bytes: &[u8], coder: u8) -> Result<Handle<'s>> {
    if let Some(string) = interned::find(t, (bytes, coder)) {
        return Ok(t.handle(string));
    }
    let string = from_content(t, bytes, coder)?;
    Ok(t.handle(intern(t, string.get(t))))
}

/// The interned string for a class file's modified UTF-8.
pub(crate) fn intern_modified_utf8<'s>(t: &mut Thread<'s>, bytes: &[u8]) -> Result<Handle<'s>> {
    if bytes.is_ascii() {
        return intern_content(t, bytes, LATIN1);
    }
    let (bytes, coder) = encode(&text::to_utf16(bytes));
    intern_content(t, &bytes, coder)
}

pub fn intern_text<'s>(t: &mut Thread<'s>, text: &str) -> Result<Handle<'s>> {
    intern_modified_utf8(t, &text::encode(text))
}
