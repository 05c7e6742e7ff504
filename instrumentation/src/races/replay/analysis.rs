//! What an analysis of a trace is told. Each has a file of its own, and [`ALL`] lists them.

use super::{happens_before, prediction};
use crate::memory_model::order::Edge;
use crate::races::algorithm::Kind;

pub const ALL: &[Named] = &[happens_before::ANALYSIS, prediction::ANALYSIS];

#[derive(Clone, Copy, Debug)]
pub struct Named {
    pub name: &'static str,
    /// Whether it can do without some accesses, so that it takes a rate.
    pub samples: bool,
    pub(super) new: fn() -> Result<Box<dyn Analysis>, String>,
}

/// What a report says of an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label {
    pub thread: u32,
    pub site: u32,
    pub is_write: bool,
}

/// Objects and threads are their ids in the trace.
#[derive(Clone, Debug)]
pub struct Access {
    pub label: Label,
    pub object: u32,
    pub variables: Variables,
    pub kind: Kind,
    /// One that is not can be in no race, but may carry data from thread to thread.
    pub is_checked: bool,
    pub is_sampled: bool,
    /// It is a field whose type is the library's. A trace shows nothing of that type's final fields.
    pub holds_library_object: bool,
}

#[derive(Clone, Debug)]
pub enum Variables {
    Field { offset: u32, is_static: bool },
    Elements(std::ops::Range<u32>),
}

#[derive(Clone, Copy, Debug)]
pub struct Synchronization {
    pub thread: u32,
    /// For [`crate::memory_model::order::synchronize`].
    pub edge: Edge<u32>,
    pub is_quiet: bool,
    /// It enters a monitor, under which code may run that the trace does not show.
    pub calls_out: bool,
}

#[expect(unused_variables, reason = "the defaults do nothing")]
pub trait Analysis {
    /// Gives `raced` an element's index, or zero, and the earlier access of each race.
    fn access(&mut self, access: &Access, raced: &mut dyn FnMut(usize, Label));
    fn synchronize(&mut self, synchronization: Synchronization);
    /// The new thread's first event.
    fn begin(&mut self, thread: u32, object: u32);
    /// A constructor of an object with final fields has ended.
    fn freeze(&mut self, thread: u32, object: u32);
    fn read_final(&mut self, thread: u32, object: u32);
    fn collected(&mut self, has_pending_references: bool);
    fn died(&mut self, object: u32) {}
    fn detached(&mut self, thread: u32) {}
}
