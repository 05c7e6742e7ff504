//! The address space. Everything that generated code names lies at a fixed place below 2 GB, so that it fits a
//! 32-bit immediate or displacement.
//!
//! It owns the ranges and the allocator of [`metadata`], and knows nothing of what they hold.

pub mod bulk;
mod free_list;
pub mod metadata;
pub mod reservation;

use std::io;
use std::ops::Range;

pub use free_list::FreeList;
pub use reservation::{Frontier, commit, refused, reserve, reserve_anywhere};

pub const PAGE: usize = 4096;
pub const HUGE_PAGE: usize = 2 << 20;

/// The small tables that generated code reads. The addresses of the leaves come first.
pub const TABLES: Range<usize> = 0x0100_0000..0x0102_0000;
/// The array class of each primitive, in 32 bits.
pub const PRIMITIVE_ARRAY_TABLE: usize = TABLES.start + 0x400;
/// A byte that is set once a value class has been defined.
pub const VALUES_EXIST: usize = TABLES.start + 0x600;
/// Where the interpreter goes for each opcode.
pub const DISPATCH_TABLE: usize = TABLES.start + 0x800;
/// The templates themselves, which the dispatch table leads to unless probes are on.
pub const TEMPLATE_TABLE: usize = TABLES.start + 0x1000;
/// More zero bytes than any value has.
pub const ZEROS: usize = TABLES.start + 0x4000;
pub const METADATA: Range<usize> = 0x0800_0000..0x3000_0000;
pub const CODE: Range<usize> = 0x3000_0000..0x4000_0000;
/// The part of the heap whose objects never move: class mirrors, with their statics, and resolved constants.
pub const PINNED: Range<usize> = 0x4000_0000..0x4800_0000;
/// One byte for each card below the heap's end.
pub const CARD_TABLE: usize = PINNED.end;
/// Where the rest of the heap may start. The later the better: what lies below is all that `MAP_32BIT` can give to
/// native code.
pub const HEAP_STARTS: Range<usize> = 0x5800_0000..0x8000_0000;

/// A range of pages that cost memory only once they are touched.
pub struct Mapping(Range<usize>);

impl Mapping {
    fn map(start: usize, size: usize, protection: i32, flags: i32) -> io::Result<Self> {
        let flags = flags | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: no caller passes MAP_FIXED, so no existing mapping is replaced.
        let start = unsafe { libc::mmap(start as *mut _, size, protection, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self(start as usize..start as usize + size))
    }

    pub fn anywhere(size: usize) -> io::Result<Self> {
        Self::map(0, size, libc::PROT_READ | libc::PROT_WRITE, 0)
    }

    pub fn range(&self) -> Range<usize> {
        self.0.clone()
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is this value's own mapping.
        unsafe { libc::munmap(self.0.start as *mut _, self.0.len()) };
    }
}

/// Reserves and commits `range`, for the life of the process.
pub fn map_table(range: Range<usize>, what: &str) -> Result<(), String> {
    reserve(range.clone(), what)?;
    commit(range).map_err(|error| format!("cannot get memory for {what}: {error}"))
}

/// All of `range`, or in proportion less of it where `ulimit -v` is below 4 GB.
pub fn affordable(range: Range<usize>) -> Range<usize> {
    let most = (crate::machine::address_space() / 4096).saturating_mul(range.len() >> 20);
    range.start..range.start + range.len().min(most).next_multiple_of(HUGE_PAGE)
}

/// Asks for huge pages in `range`. Only speed depends on the answer.
pub fn prefer_huge_pages(range: Range<usize>) {
    // SAFETY: this advice changes no content.
    unsafe { libc::madvise(range.start as *mut _, range.len(), libc::MADV_HUGEPAGE) };
}

pub fn initialize() -> Result<(), String> {
    map_table(TABLES, "the runtime's tables")?;
    metadata::initialize()
}
