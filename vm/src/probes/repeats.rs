//! Spares a tool that [skips repeats](super::Needs::skips_redundant) the accesses and releases that it has just been told of.
//!
//! Each thread has a table of addresses, each with the time at which it was put in. An entry counts only if it is recent
//! enough, so the whole table is emptied by moving a threshold. Writes have a later threshold than reads: a write stands
//! for a read, but not the other way round.

use std::cell::Cell;
use std::mem::offset_of;

use dynasmrt::{DynasmApi, DynasmLabelApi};

use super::handlers::Handler;
use super::probe::Probe;
use crate::asm;
use crate::code::masm::Masm;
use crate::memory::Mapping;
use crate::threads::Thread;
use crate::threads::offsets::ARGUMENTS;

const ENTRIES: usize = 1 << 13;
/// The bits of an address that choose its entry.
const INDEX_MASK: usize = (ENTRIES - 1) << 2;
/// A release counts as a write of its address plus this, which no object has.
pub(super) const RELEASES: usize = 1 << 38;
/// An entry is an address, a zero bit, and a time of so many bits.
const TIME_BITS: u32 = 24;

#[repr(C)]
#[derive(Default)]
pub(crate) struct Repeats {
    /// The address of the entries.
    table: usize,
    /// The thresholds for reads and for writes.
    since: [Cell<u64>; 2],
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
    pub(super) fn is_new(&self, address: usize, is_write: bool) -> bool {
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

impl Thread {
    /// The tool is to hear of the thread's next access to each place.
    #[inline]
    pub fn forget_repeats(&self) {
        let repeats = &self.probes.repeats;
        repeats.move_write_threshold();
        repeats.since[0].set(repeats.since[1].get());
        repeats.move_write_threshold();
    }

    /// The same for its next write to each place, and its next release.
    #[inline]
    pub fn forget_repeated_writes(&self) {
        self.probes.repeats.move_write_threshold();
    }
}

/// Where a stub finds the rest of the address, besides the object and the probe's own offset.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rest {
    /// The probe's followers are on the same object.
    Nowhere,
    Index,
    Offset,
}

/// The start of a probe's stub, which does what [`Repeats::is_new`] does. It returns if the probe in `r11` and all its
/// followers are repeats, and otherwise goes on with the first that is not.
pub(super) fn return_if_repeated(m: &mut Masm, rest: Rest, is_release: bool) {
    const TABLE: i32 = offset_of!(Thread, probes.repeats.table) as i32;
    const SINCE: i32 = offset_of!(Thread, probes.repeats.since) as i32;
    const OFFSET: i32 = offset_of!(Handler, offset) as i32;
    const SHIFT: i32 = offset_of!(Handler, element_shift) as i32;
    const IS_WRITE: i32 = offset_of!(Handler, is_write) as i32;
    const FOLLOWER: i32 = offset_of!(Probe, follower) as i32;
    asm!(m; push rax; push rcx; next:);
    match rest {
        Rest::Nowhere => asm!(m; mov eax, [r11 + OFFSET]),
        Rest::Offset => asm!(m; mov rax, [r15 + ARGUMENTS + 8]),
        Rest::Index => {
            asm!(m; mov eax, [r15 + ARGUMENTS + 8]; movzx ecx, BYTE [r11 + SHIFT]; shl rax, cl);
            asm!(m; mov ecx, [r11 + OFFSET]; add rax, rcx);
        }
    }
    asm!(m; add rax, [r15 + ARGUMENTS]);
    if is_release {
        asm!(m; bts rax, BYTE RELEASES.ilog2() as i8);
    }
    asm!(m
        ; mov ecx, eax
        ; and ecx, INDEX_MASK as i32
        ; add ecx, ecx
        ; add rcx, [r15 + TABLE]
        ; mov rcx, [rcx]
        ; shl rax, TIME_BITS as i8 + 1
        ; sub rcx, rax
        ; movzx eax, BYTE [r11 + IS_WRITE]
        ; sub rcx, [r15 + rax * 8 + SINCE]
        ; shr rcx, TIME_BITS as i8
        ; jnz >news
    );
    if rest == Rest::Nowhere {
        asm!(m; mov r11, [r11 + FOLLOWER]; test r11, r11; jnz <next);
    }
    asm!(m; pop rcx; pop rax; ret; news:; pop rcx; pop rax);
}
