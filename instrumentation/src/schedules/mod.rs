//! Running a program under a schedule, which docs/schedules.md and docs/internals/schedules.md describe.
//!
//! A module uses only those before it. [`file`] and [`protocol`] are what a VM and `derny-lab explore` tell each other.
//! `context` says where a choice is to be made, [`strategy`] makes new ones, and `guide` those of one run. `run` is the
//! state of that run, and `baton` lets its threads take turns, unless `outside` finds one stuck in a system call.
//! `server` makes many runs from one VM, which `warm_up` has prepared. `tool` ties all of it to the VM.

mod baton;
mod context;
mod deadlock;
pub mod file;
mod flags;
mod guide;
mod outside;
pub mod protocol;
mod run;
mod server;
pub mod strategy;
mod tool;
mod warm_up;

pub(crate) use flags::Flags;
pub use flags::SERVER_FLAG;
