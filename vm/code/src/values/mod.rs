//! Passing values as their parts. `convention` says where the parts go, and [`entries`] is the code between the forms
//! of a call.

mod convention;
pub mod entries;

pub use convention::{Convention, Parameter, Scalarized, Signature, null_free_arguments, result_locations};
