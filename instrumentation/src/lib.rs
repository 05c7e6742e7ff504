//! Owns the tools that are built on the VM's probes: what each asks to hear, what it makes of that, and its flags and
//! files. It must not know the compilers, `jdk` or how a VM is started; it uses only `derny-vm` and `derny-classfile`.
//!
//! A module uses only those in the rows above its own.
//!
//! | Modules | What they own |
//! |---|---|
//! | [`sizes`], `json`, `stable_hash` | how sizes, reports and ids are written |
//! | [`selection`], [`java_code`] | which methods are watched; the Java API and users' Java code |
//! | `tool_flags`, [`memory_model`] | [`ToolFlags`]; which events order a program, and which accesses can race |
//! | [`sampling`], [`figures`], `count`, [`trace`] | `--sample`, `--figures`, `--count` and `--trace` |
//! | [`races`] | `--races`, in a live run and on a trace |
//! | `snippets` | `--probes`: tools in Java, live or on a trace, which may report through `races` |
//! | [`schedules`] | `--schedule`, and the VM's side of `derny-lab explore` |
//!
//! This crate is internal.

mod count;
pub mod figures;
pub mod java_code;
mod json;
pub mod memory_model;
pub mod races;
pub mod sampling;
pub mod schedules;
pub mod selection;
pub mod sizes;
mod snippets;
mod stable_hash;
mod tool_flags;
pub mod trace;

pub use snippets::{find_native, replay as tools_on_trace};
pub use tool_flags::{Compile, ToolFlags};

/// The flags of every tool that ships. Tools finish in this order.
pub fn all_flags() -> Vec<Box<dyn ToolFlags>> {
    vec![
        Box::new(schedules::Flags::default()),
        Box::new(snippets::Flags::default()),
        Box::new(sampling::Flags::default()),
        Box::new(count::Flags::default()),
        Box::new(trace::Flags::default()),
        Box::new(races::Flags::default()),
        Box::new(figures::Flags::default()),
    ]
}

/// Those that serve a replay.
pub fn replay_flags() -> Vec<Box<dyn ToolFlags>> {
    sampling::enable_without_coin();
    vec![Box::new(snippets::Flags::default()), Box::new(figures::Flags::default())]
}
