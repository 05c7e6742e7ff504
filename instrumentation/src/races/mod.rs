//! `--races`: the data race detector, which docs/races.md describes.
//!
//! `algorithm` knows nothing of the VM. `model`, `library`, `finals`, `policy` and `reporter` give it Java's rules, and
//! serve both `tool`, which watches a live run through the probes that `sites` plans, and `replay`, which reads a trace.
//! `quiet` and `ownership` keep the class library's own doings out of the verdicts.

pub mod algorithm;
mod circumstances;
mod edges;
mod finals;
mod flags;
mod heap_object;
mod java_policy;
mod library;
mod live_reports;
mod local;
mod local_sampling;
pub mod model;
mod ownership;
mod periods;
pub mod policy;
mod pressure;
mod quiet;
pub mod replay;
pub mod report_file;
mod reporter;
mod schedule;
mod sites;
mod standard_streams;
mod suppressions;
pub mod sync_preserving;
mod terminal;
mod tool;

pub use flags::RACE_STATUS;
pub(crate) use flags::{Flags, enable_for_tools};
pub(crate) use library::{Role, Treatment};
pub(crate) use live_reports::{Side, report_from_tool};
pub(crate) use quiet::{Context as QuietContext, Quiet};
pub(crate) use sites::treatment_of;
pub use suppressions::Suppressions;
