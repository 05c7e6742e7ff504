//! Generated code: the cache that holds it, what the runtime knows about it, and the pieces that all tiers share.
//!
//! It knows no compiler. One hands over its bytes with the tables of [`baseline`] or [`optimized`], and [`notes`] for
//! the [`observers`]. When a method is compiled is for [`crate::tiering`] to say.

mod adapters;
mod arithmetic;
pub mod baseline;
pub mod cache;
pub mod convention;
pub mod fast_paths;
pub mod masm;
mod native;
pub mod notes;
pub mod observers;
pub mod optimized;
mod resting;
mod stubs;

pub(crate) use adapters::linker_entry;
pub(crate) use native::bind_at_first_call;
pub use stubs::{Stubs, stubs};

pub(crate) fn initialize() {
    crate::runtime::leaves::fill_table();
    stubs::generate();
    crate::interpreter::generate();
}
