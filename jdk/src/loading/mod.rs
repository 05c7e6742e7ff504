//! Defines classes and modules for the library. It must not know reflection, JNI or the library's threads.
//!
//! `classes` finds and defines classes, `modules` takes in the module graph, and `marked_values` looks ahead for value
//! classes.

mod classes;
mod marked_values;
mod modules;

pub use classes::define;
pub use marked_values::is_marked_value;
