//! Classes, from bytes to resolved instructions: loading, layout, linking, initialization and unloading.
//!
//! `loader` finds the bytes, `define` makes a [`Class`] of them with `fields` and `vtable`, and `initialize` links it
//! and runs its initializers. [`link`] resolves one instruction, through [`pool`], [`lookup`] and [`dynamic`]. Only
//! `derny-classfile` parses bytes, and the library's members are named only in tables such as that of [`known`].

pub mod access;
mod arrays;
mod body;
pub mod class;
pub mod constraints;
mod define;
mod descriptions;
pub mod dynamic;
mod fields;
mod hierarchy;
mod initialize;
pub mod known;
pub mod link;
mod loader;
pub mod lookup;
pub mod member;
pub(crate) mod mirror;
pub mod modules;
pub mod pool;
mod remains;
pub(crate) mod selectors;
pub mod sketch;
mod storage;
mod supertypes;
pub mod unloading;
mod verification;
mod vtable;

pub use body::{Analysis, Body};
pub use class::{Class, ClassRef, ReferenceKind, Shape, State, Trait};
pub use define::{Definition, define};
pub use loader::{Loader, LoaderRef};
pub use lookup::{CallTarget, Dispatch};
pub use member::{Field, FieldRef, Linker, Mark, Method, MethodRef};
pub use storage::all_classes;

use crate::runtime::errors::Result;
use crate::threads::Thread;

/// Loads the classes that every other class needs, and gives them their mirrors.
pub(crate) fn bootstrap(t: &mut Thread) -> Result<()> {
    for class in [&known::OBJECT, &known::CLONEABLE, &known::SERIALIZABLE, &known::CLASS] {
        class.get(t)?;
    }
    mirror::create_first_mirrors(t)?;
    arrays::create_primitives(t)
}
