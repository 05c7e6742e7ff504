//! Shows generated code to people and to their tools.
//!
//! One [`model::Code`] per piece of code feeds every format. `describe` makes it from new code and [`decode`] from a
//! log; [`text`] prints it, [`report`] decides what is printed and where, and [`pages`] writes HTML. [`tools`] serves
//! perf and GDB.
//!
//! This crate is internal. It uses `derny-vm` and `derny-classfile`, and knows the compilers only by the notes and
//! tables that they leave in the VM.

pub mod decode;
mod describe;
pub mod model;
pub mod pages;
pub mod report;
pub mod text;
pub mod tools;
