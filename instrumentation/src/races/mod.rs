//! `--races`: the data race detector, which docs/races.md and docs/race-model.md describe.
//!
//! [`algorithm`] and [`sync_preserving`] find races and know nothing of the VM. `edges` and `finals` give them
//! [Java's rules](crate::memory_model), [`policy`] chooses the samples, and `reporter` tells the user. Two drivers share
//! all of that: `live` watches a running VM, and [`replay`] reads a trace.

pub mod algorithm;
mod edges;
mod finals;
mod flags;
mod java_policy;
mod live;
pub mod policy;
pub mod replay;
pub mod report_file;
mod reporter;
mod settings;
mod suppressions;
pub mod sync_preserving;
mod terminal;

pub use flags::RACE_STATUS;
pub(crate) use flags::{Flags, enable_for_tools};
pub(crate) use live::{Side, describe, racy_places, report_from_tool};
pub use settings::PolicyChoice;
pub use suppressions::Suppressions;
