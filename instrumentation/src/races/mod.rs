//! `--races`: the data race detector, which docs/races.md describes.
//!
//! `algorithm` knows nothing of the VM. `edges`, `library`, `policy` and `reporter` give it Java's rules, and serve
//! both `tool`, which watches a live run through the probes that `sites` plans, and `replay`, which reads a trace.
//! `quiet` and `singletons` keep the class library's own doings out of a live run's verdicts.

pub mod algorithm;
mod edges;
mod flags;
mod heap_object;
mod java_policy;
mod library;
mod live_reports;
mod local_sampling;
pub mod policy;
mod quiet;
pub mod replay;
pub mod report_file;
mod reporter;
mod schedule;
mod singletons;
mod sites;
mod standard_streams;
mod suppressions;
mod terminal;
mod tool;

pub use flags::RACE_STATUS;
pub(crate) use flags::{Flags, enable_for_tools};
pub(crate) use library::Role;
pub(crate) use live_reports::{Side, report_from_tool};
pub use suppressions::Suppressions;
