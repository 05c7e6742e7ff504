//! Where generated code and Rust meet: calls in both directions, exceptions, deoptimization and faults.
//!
//! Generated code comes in through [`entries`], which may collect and throw, or through [`leaves`], which do not. Rust
//! goes out through [`calls`], and throws through [`errors`]. The entries may use every other part of the VM.

pub mod boxes;
pub mod bus_errors;
pub mod calls;
mod chaining;
pub mod crash;
mod crash_code;
pub(crate) mod deoptimize;
pub mod entries;
pub mod errors;
pub(crate) mod faults;
pub mod leaves;
pub(crate) mod overflow;
pub(crate) mod transfer;
mod unwind;
