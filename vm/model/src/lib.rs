//! What the VM knows about objects and classes, as data.
//!
//! It owns the layout of [`object`]s, the [`handles`] that hold them, and [`classes`] with their members, pools and
//! dispatch tables. It runs no Java code, loads no class and allocates no object: where that is needed, a function
//! gives up and says why. It knows neither the collector nor threads. These modules use each other, since an object
//! has a class and a class has a mirror.

pub mod classes;
pub mod errors;
pub mod handles;
mod kept;
pub mod object;
pub mod values;

pub use kept::{Kept, Members};
