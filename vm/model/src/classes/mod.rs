//! Classes and their members, with all that can be found out about them without running Java code.
//!
//! [`build`] makes a [`Class`] of a parsed file whose supertypes exist, with `fields` and `vtable`. A [`Loader`] has the
//! table of those that it knows. [`link`] finds what an instruction names, through [`pool`] and [`lookup`], or says what
//! is in the way. The library's members are named only in tables such as that of [`known`].

pub mod access;
pub mod arrays;
pub mod body;
pub mod build;
pub mod class;
pub mod constraints;
pub mod descriptions;
mod fields;
pub mod hierarchy;
pub mod known;
pub mod link;
pub mod linkers;
pub mod liveness;
mod loader;
pub mod lookup;
pub mod member;
pub mod mirror;
pub mod modules;
pub mod pool;
mod remains;
pub mod selectors;
pub mod sketch;
pub mod storage;
pub mod supertypes;
mod vtable;

pub use body::{Analysis, Attachment, Body, Runner};
pub use class::{Class, ClassRef, ReferenceKind, Shape, State, Trait};
pub use loader::{Loader, LoaderRef};
pub use lookup::{CallTarget, Dispatch};
pub use member::{Field, FieldRef, Linker, Mark, Method, MethodRef};
pub use storage::all_classes;
