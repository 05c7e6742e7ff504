//! The sampling profiler behind `derny-lab profile`.
//!
//! [`record`] runs inside the VM, and streams a `recording` to a file. [`report`] reads that in `derny-lab` once the VM
//! has ended, so a program that is killed or crashes still gets its profile.
//!
//! This crate is internal. It knows the compilers only by their notes, and leaves the markup of pages to `derny-listing`.

pub mod record;
mod recording;
pub mod report;
