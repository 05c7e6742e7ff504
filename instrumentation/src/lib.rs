//! The tools that are built on the VM's probes, each in a folder with its own flags. [`selection`] and
//! [`sampling`] serve several of them, and tools in Rust too.
//!
//! This crate is internal. It uses `derny-vm` and `derny-classfile`, and knows nothing of the compilers or of `jdk`.

mod count;
pub mod races;
pub mod sampling;
pub mod selection;
pub mod snippets;
pub mod trace;

use std::sync::Arc;

use derny_vm::probes::Tool;
use selection::Selection;

/// The command-line flags of one kind of tool.
pub trait ToolFlags {
    /// Each flag's form and help text.
    fn help(&self) -> &'static [(&'static str, &'static str)];

    /// Takes one word of the command line, and says whether it is one of these flags.
    fn parse(&mut self, word: &str) -> Result<bool, String>;

    /// Whether reflection has to stay in the VM while these tools are on. Otherwise the library generates an accessor
    /// after some calls, whose `new` belongs to no selected class.
    fn needs_native_reflection(&self) -> bool {
        true
    }

    /// The tools that the flags have asked for, with their output files open. The VM does not exist yet.
    fn tools(&self, selection: &Arc<Selection>) -> Result<Vec<Box<dyn Tool>>, String>;
}

/// The flags of every tool that ships. Tools finish in this order.
pub fn all_flags() -> Vec<Box<dyn ToolFlags>> {
    vec![
        Box::new(snippets::Flags::default()),
        Box::new(sampling::Flags::default()),
        Box::new(count::Flags::default()),
        Box::new(trace::Flags::default()),
        Box::new(races::Flags::default()),
    ]
}

/// JSON leaves some control characters as they are, and a report may be sent to a terminal.
fn json_line(value: &impl serde::Serialize) -> String {
    let json = serde_json::to_string(value).expect("reports have only strings as keys");
    format!("{}\n", derny_vm::output::printable(&json))
}
