//! Shows generated code to people and to their tools.
//!
//! One [`model::Code`] per piece of code feeds every format.

pub mod decode;
pub mod model;
pub mod text;
pub mod tools;
