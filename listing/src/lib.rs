//! Shows generated code to people and to their tools.
//!
//! One [`model::Code`] per piece of code feeds every format.

pub mod decode;
pub mod describe;
pub mod model;
pub mod pages;
pub mod report;
pub mod text;
pub mod tools;
