//! Sizes such as `512m`, which both `-X` options and `-XX:` flags take.

pub use derny_instrumentation::sizes::parse_size;

use super::Command;

const SMALLEST_STACK: usize = 136 << 10;
const LARGEST_STACK: usize = 1 << 30;

pub fn set_stack_size(command: &mut Command, size: usize) -> Result<(), &'static str> {
    match size {
        // As on HotSpot, zero asks for no particular size.
        0 => {}
        SMALLEST_STACK..=LARGEST_STACK => command.options.stack_size = size,
        _ => return Err("a stack must be between 136k and 1g"),
    }
    Ok(())
}
