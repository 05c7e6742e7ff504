//! Address space that is charged to the process only as far as it is used.

use std::io;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::{CODE, HUGE_PAGE, Mapping, PAGE};
use crate::emergencies::fatal;

/// Maps `range` for the life of the process. It reads as zero, and becomes writable through [`commit`]. Only writable
/// pages count against `ulimit -d` and under strict overcommit.
pub fn reserve(range: Range<usize>, what: &str) -> Result<(), String> {
    keep(Mapping::map(range.start, range.len(), libc::PROT_READ, libc::MAP_FIXED_NOREPLACE), range.len(), what)
        .map(drop)
}

/// The same wherever there is room. Gives the start.
pub fn reserve_anywhere(size: usize, what: &str) -> Result<usize, String> {
    keep(Mapping::map(0, size, libc::PROT_READ, 0), size, what)
}

pub fn keep(mapping: io::Result<Mapping>, size: usize, what: &str) -> Result<usize, String> {
    let mapping =
        mapping.map_err(|error| format!("cannot reserve {} MB of address space for {what}: {error}", size >> 20))?;
    Ok(std::mem::ManuallyDrop::new(mapping).range().start)
}

/// Makes the pages of a part of a reservation writable, and in the code cache executable as well.
pub fn commit(part: Range<usize>) -> io::Result<()> {
    let executable = if CODE.contains(&part.start) { libc::PROT_EXEC } else { 0 };
    let start = part.start / PAGE * PAGE;
    // SAFETY: this only adds rights.
    match unsafe { libc::mprotect(start as *mut _, part.end - start, libc::PROT_READ | libc::PROT_WRITE | executable) }
    {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Ends the process, where a refusal cannot be thrown.
pub fn refused(what: &str) -> ! {
    fatal(&format!("the system refuses more memory for {what}; see ulimit -d and vm.overcommit_memory"))
}

/// How far a reservation that fills from its start has been committed.
pub struct Frontier(AtomicUsize);

impl Frontier {
    pub const fn at(start: usize) -> Self {
        Self(AtomicUsize::new(start))
    }

    pub fn start_at(&self, start: usize) {
        self.0.store(start, Relaxed);
    }

    /// Has `commit` deal with what is missing below `end`, in whole huge pages. Threads may ask for a part twice.
    #[inline]
    pub fn advance(&self, end: usize, commit: impl FnOnce(Range<usize>) -> io::Result<()>) -> io::Result<()> {
        let reached = self.0.load(Acquire);
        if end > reached {
            let end = end.next_multiple_of(HUGE_PAGE);
            commit(reached..end)?;
            self.0.fetch_max(end, Release);
        }
        Ok(())
    }
}
