//! The lowest layer of the VM: what the command line has asked for, where the VM prints, and the address space.
//!
//! It owns the [`options`], the [`output`] streams, the [`log`]s, the [`machine`]'s limits and the ranges of
//! [`memory`]. It knows nothing of objects, classes or threads.

pub mod activity;
pub mod barrier;
pub mod clock;
pub mod cpu;
pub mod emergencies;
pub mod futex;
pub mod log;
pub mod machine;
pub mod memory;
pub mod options;
pub mod output;
pub mod phase;
