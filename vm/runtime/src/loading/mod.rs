//! From a name to an initialized class, and from an instruction to what it names. Any of this may run Java code.
//!
//! `loaders` finds the bytes, `define` has the model build a class of them, and `initialize` verifies it and runs its
//! initializers. [`resolution`] and [`dynamic`] resolve what one instruction names.

mod access;
mod arrays;
mod define;
pub mod dynamic;
mod identity_exception;
mod initialize;
mod known;
mod loaders;
mod mirrors;
pub mod resolution;
mod roots;
mod value_classes;
mod verification;

pub use access::Nest;
pub use arrays::ArrayClass;
pub use define::define;
use derny_model::classes::known::{CLASS, CLONEABLE, OBJECT, SERIALIZABLE};
use derny_threads::Thread;
pub use initialize::Initialize;
pub use known::{FindKnown, LoadKnown};
pub use loaders::Load;

use crate::errors::Result;

/// Loads the classes that every other class needs, and gives them their mirrors.
pub(crate) fn bootstrap(t: &mut Thread) -> Result<()> {
    for class in [&OBJECT, &CLONEABLE, &SERIALIZABLE, &CLASS] {
        class.get(t)?;
    }
    mirrors::create_first_mirrors(t)?;
    arrays::create_primitives(t)
}
