//! Where generated code and Rust meet: calls in both directions, exceptions, deoptimization and faults.

pub mod boxes;
pub mod bus_errors;
pub mod calls;
pub mod crash;
mod crash_code;
pub(crate) mod deoptimize;
pub mod entries;
pub mod errors;
pub(crate) mod faults;
pub mod leaves;
pub(crate) mod transfer;
mod unwind;
