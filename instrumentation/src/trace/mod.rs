//! `--trace`: a log of accesses, allocations, synchronization and collections, and the [`Reader`] for it.
//!
//! `tracer` turns events into the records of `format`, in the thread's own `log`. Each synchronization moves that log
//! to the end of the one `stream`, so the file's order respects happens-before and a reader has nothing to sort.

mod definitions;
mod flags;
mod format;
mod log;
mod reader;
mod stream;
mod tracer;

pub(crate) use flags::Flags;
pub use format::{Class, Ending, EventKind, Field, Header, Method, Thread, VERSION, mode_name, sync_name};
pub use reader::{Error, Event, Object, Place, Reader, Site, Value, What};
