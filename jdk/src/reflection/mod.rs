//! Core reflection.
//!
//! `classes` answers `Class`'s questions about a class itself and `nesting` those about its relatives. `members` makes
//! `Method`, `Constructor`, `Field` and their parts, `invocation` calls them, and `constant_pool` serves the library's
//! annotation parser.
//!
//! It must not know method handles, stacks or JNI, which all use it.

mod classes;
mod constant_pool;
mod invocation;
mod members;
mod nesting;

pub use classes::name_of;
use derny_classfile::{Attributes, Kind};
use derny_vm::model::classes::ClassRef;
use derny_vm::model::handles::Handle;
use derny_vm::runtime::errors::Result;
use derny_vm::threads::Thread;
pub use members::{FIELD, field_object, field_of, method_object, method_of};

use crate::marshal::byte_array;

const ANNOTATIONS: &str = "RuntimeVisibleAnnotations";
const TYPE_ANNOTATIONS: &str = "RuntimeVisibleTypeAnnotations";

/// An attribute of `class` or of one of its members, as a `byte[]` for the library to parse.
fn raw_attribute<'s>(
    t: &mut Thread<'s>,
    class: ClassRef,
    attributes: Attributes,
    name: &str,
) -> Result<Option<Handle<'s>>> {
    attributes.find(class.pool(), name).map(|bytes| byte_array(t, Kind::Byte, bytes)).transpose()
}
