//! Shows generated code to people and to their tools.
//!
//! One [`model::Code`] per piece of code feeds every format.

pub mod model;
pub mod text;
