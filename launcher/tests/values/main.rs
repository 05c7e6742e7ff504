//! Value classes, through the programs in `test-programs/values`.
//!
//! `programs` runs those in each tier and class-file form, `signatures` random calls between the tiers, `listings` holds
//! the entry points still, `storage` checks what is flat and what is allocated, and `tools` what probes see.

mod fixtures;
mod generator;
mod listings;
mod programs;
mod signatures;
mod storage;
mod tools;
