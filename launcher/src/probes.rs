//! Makes the tools that the command line asks for, and hands them to the VM.

use std::mem;
use std::sync::Arc;

use derny_instrumentation::selection::{Reminder, Selection};
use derny_vm::probes;
use derny_vm::probes::Tool;

use crate::command_line::Command;

/// After so many calls reflection generates an accessor.
const INFLATION_THRESHOLD: &str = "sun.reflect.inflationThreshold";

/// Opens the tools' outputs, so that a bad path is refused before the program runs.
pub fn install(command: &mut Command) -> Result<(), String> {
    let selection: Arc<Selection> = Arc::new(mem::take(&mut command.tools.selection));
    let mut tools: Vec<Box<dyn Tool>> = Vec::new();
    let mut needs_native_reflection = false;
    for flags in &command.tools.flags {
        let asked = flags.tools(&selection)?;
        if tools.is_empty() && flags.only_serves_other_tools() {
            continue;
        }
        needs_native_reflection |= !asked.is_empty() && flags.needs_native_reflection();
        tools.extend(asked);
    }
    if needs_native_reflection && command.property(INFLATION_THRESHOLD).is_none() {
        command.set_property(INFLATION_THRESHOLD, &i32::MAX.to_string());
    }
    if !selection.is_default() {
        if tools.is_empty() {
            return Err("--probes-in has no effect without a tool; add --probes, --count, --trace or --races".into());
        }
        tools.push(Box::new(Reminder(selection)));
    }
    probes::install(tools)
}
