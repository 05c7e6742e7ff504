//! Spares a tool with `Needs::skips_redundant` the accesses and releases that it has just been told of.
//!
//! Each thread has a table of addresses, each with the time at which it was put in. An entry counts only if it is recent
//! enough, so the whole table is emptied by moving a threshold. Writes have a later threshold than reads: a write stands
//! for a read, but not the other way round.

use std::cell::Cell;

use derny_base::memory::Mapping;

use crate::thread::Thread;

const ENTRIES: usize = 1 << 13;

/// The bits of an address that choose its entry.
pub const INDEX_MASK: usize = (ENTRIES - 1) << 2;

/// A release counts as a write of its address plus this, which no object has.
pub const RELEASES: usize = 1 << 38;

/// An entry is an address, a zero bit, and a time of so many bits.
pub const TIME_BITS: u32 = 24;

#[repr(C)]
#[derive(Default)]
pub struct Repeats {
    /// The address of the entries.
    pub(crate) table: usize,
    /// The thresholds for reads and for writes.
    pub(crate) since: [Cell<u64>; 2],
    memory: Option<Mapping>,
}

impl Repeats {
    pub fn new() -> std::io::Result<Self> {
        let memory = Mapping::anywhere(ENTRIES * size_of::<u64>())?;
        Ok(Self { table: memory.range().start, since: [1.into(), 2.into()], memory: Some(memory) })
    }

    #[inline(always)]
    fn entries(&self) -> &[Cell<u64>] {
        // SAFETY: the mapping has room for them, and lives as long as this.
        self.memory.as_ref().map_or(&[], |_| unsafe { std::slice::from_raw_parts(self.table as *const _, ENTRIES) })
    }

    /// Notes the access, and says whether it is news.
    #[inline(always)]
    pub fn is_new(&self, address: usize, is_write: bool) -> bool {
        let Some(entry) = self.entries().get((address & INDEX_MASK) >> 2) else { return true };
        let now = (address as u64) << (TIME_BITS + 1) | self.since[usize::from(is_write)].get();
        let is_new = entry.get().wrapping_sub(now) >> TIME_BITS != 0;
        if is_new {
            entry.set(now);
        }
        is_new
    }

    #[inline]
    fn move_write_threshold(&self) {
        let [reads, writes] = &self.since;
        writes.set(writes.get() + 1);
        if writes.get() >> TIME_BITS != 0 {
            self.entries().iter().for_each(|entry| entry.set(0));
            (_, _) = (reads.replace(1), writes.replace(2));
        }
    }
}

impl<'s> Thread<'s> {
    /// The tool is to hear of the thread's next access to each place.
    #[inline]
    pub fn forget_repeats(&self) {
        let repeats = &self.context.probes.repeats;
        repeats.move_write_threshold();
        repeats.since[0].set(repeats.since[1].get());
        repeats.move_write_threshold();
    }

    /// The same for its next write to each place, and its next release.
    #[inline]
    pub fn forget_repeated_writes(&self) {
        self.context.probes.repeats.move_write_threshold();
    }
}
