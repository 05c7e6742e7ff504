//! Probes: what lets a [`Tool`] watch the program, in every tier.
//!
//! A tool says what it wants at each [`Site`]. `plan` turns that into the [`Probe`]s of each instruction, which the
//! compilers emit and `interpreted` carries out; [`report`] covers what happens in the runtime. With no tool installed
//! there is no plan, and no code has a trace of any of this.
//!
//! It owns sites, plans, counters and sampling periods, and knows no particular tool. No lower layer knows it: the
//! runtime calls it through the one trait that `watcher` implements.

mod caches;
pub mod collections;
pub mod counters;
pub mod dormancy;
mod edge_snippets;
mod emit;
mod fire;
mod first_uses;
mod followed;
mod handlers;
pub mod ids;
mod interned;
mod interpreted;
pub mod java_tools;
mod library_events;
mod plan;
mod probe;
mod range_loops;
pub mod records;
mod repeats;
pub mod report;
pub mod sampling;
mod setup;
mod site;
mod stacks;
mod tool;
mod unsafe_access;
pub mod virtual_threads;
mod watcher;
mod words;

pub use derny_runtime::watcher::SyncKind;
pub use derny_threads::probe_state::{Mask, PerThread};
pub use edge_snippets::{EdgeSnippet, wrap_edge_snippet};
pub use emit::EmitProbes;
pub use fire::{run_snippet, run_snippet_quietly};
pub use followed::Followed;
pub use interpreted::clear_byte_distance;
pub use plan::{
    MethodPlan, Operation, Probes, is_covered, liveness, may_cover_library, of_call, plan_of, sees_throws_in,
};
pub use probe::{Action, Filter, Payload, Probe, ProbeRef, Subject};
pub use range_loops::range_loop;
pub use setup::{AllNeeds, has_tools, have_started, hears_every_monitor, install, keeps_stacks, needs};
pub use site::{Description, Event, Mode, Names, Site};
pub use stacks::{Position, Stack};
pub use tool::{Access, Collection, Here, Needs, Synchronization, Tool, Wish};
pub use unsafe_access::{UnsafeAccess, Verb, fence_of, is_replaced};
pub use watcher::watcher;
pub use words::{ShadowWord, ToolWord};
