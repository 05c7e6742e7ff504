//! Generated code: how it is assembled, where it lies, and how its frames are read.
//!
//! It owns the macro assembler ([`masm`]), the calling [`convention`] and its form for [`values`], the [`cache`] with
//! its stubs, and the walker of [`frames`]. It knows no compiler: one hands over its bytes with the tables of
//! [`baseline`] or [`optimized`], and [`notes`] for the [`observers`]. It names the [`entries`] and [`leaves`] that code
//! may call, and knows neither what they do nor when a method is compiled.

mod arithmetic;
pub mod baseline;
pub mod cache;
pub mod convention;
pub mod entries;
pub mod fast_paths;
pub mod frames;
pub mod leaves;
pub mod masm;
pub mod notes;
pub mod observers;
pub mod optimized;
mod resting;
mod stubs;
pub mod values;

pub use stubs::{Stubs, generate_stubs, stub, stubs};
