//! What the library learns from a thread's frames.
//!
//! `backtraces` records where a throwable was made, `elements` turns frames into `StackTraceElement`s, `walker` feeds
//! `StackWalker`, and `callers` answers who is calling.

mod backtraces;
mod callers;
mod elements;
mod walker;

pub use backtraces::{backtrace, backtrace_top, fill_in};
pub use elements::trace_elements;
