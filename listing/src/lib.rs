//! Owns every way in which generated code is shown to people and to their tools. It must not know the compilers, except
//! by the notes and tables that they leave in the VM; it uses only `derny-vm` and `derny-classfile`.
//!
//! One [`model::Code`] per piece of code feeds every format. `describe` makes it from new code and [`decode`] from a
//! log; [`text`] prints it, [`report`] decides what is printed and where, and [`pages`] writes HTML. [`tools`] serves
//! perf and GDB.
//!
//! This crate is internal.

pub mod decode;
mod describe;
pub mod model;
pub mod pages;
pub mod report;
mod saved;
pub mod text;
pub mod tools;

pub use saved::SavedCode;
