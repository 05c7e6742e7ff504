//! What baseline and counting code count for the optimizing compiler. The counts are not synchronized, so they are approximate.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicU32};

use derny_base::memory::metadata;
use derny_base::memory::metadata::MetaSlice;
use derny_classfile::{Code, Insn, InvokeKind, Kind};
use derny_code::baseline::TYPE_ROWS;
use derny_model::classes::liveness::Liveness;
use derny_model::classes::{Class, ClassRef};
use smallvec::SmallVec;

use super::queue;

/// The offset in a type profile of the word that is set once null has been seen.
pub const SAW_NULL: u32 = 4 * (2 * TYPE_ROWS as u32 + 1);

/// The words that an instruction gets:
/// - a branch: taken, not taken;
/// - a switch: each case, then the default;
/// - a dispatching call, a type test or a store into a reference array: a class and a count for each row, the count of
///   all other classes, and whether null was seen.
fn cells_for(insn: &Insn) -> usize {
    match insn {
        Insn::IfZero(..) | Insn::IfCompare(..) => 2,
        Insn::Switch(switch) => switch.len() + 1,
        Insn::Invoke(InvokeKind::Virtual | InvokeKind::Interface, _)
        | Insn::CheckCast(_)
        | Insn::InstanceOf(_)
        | Insn::ArrayStore(Kind::Reference) => 2 * TYPE_ROWS + 2,
        _ => 0,
    }
}

/// Baseline code counts down, and the runtime adds up the rounds.
#[repr(C)]
pub struct Counter {
    countdown: AtomicI32,
    period: AtomicI32,
    earlier: AtomicU32,
}

impl Counter {
    pub fn address(&self) -> u32 {
        metadata::address_of(&self.countdown)
    }

    /// A word to which code that never reports can add.
    pub fn total_address(&self) -> u32 {
        metadata::address_of(&self.earlier)
    }

    pub fn total(&self) -> u32 {
        let this_round = self.period.load(Relaxed).saturating_sub(self.countdown.load(Relaxed));
        self.earlier.load(Relaxed).saturating_add_signed(this_round)
    }

    /// Has the code call the runtime after `period` more events.
    pub(super) fn restart(&self, period: i32) {
        self.earlier.store(self.total(), Relaxed);
        self.period.store(period, Relaxed);
        self.countdown.store(period, Relaxed);
    }
}

pub struct Profile {
    counters: MetaSlice<Counter>,
    cells: MetaSlice<AtomicU32>,
    /// Each profiled instruction's bytecode index, first cell and whether it counts classes, in ascending order.
    sites: Box<[(u16, u32, bool)]>,
}

/// The classes that one site has seen.
#[derive(Default)]
pub struct TypeProfile {
    /// The most frequent first.
    pub rows: SmallVec<[(ClassRef, u32); TYPE_ROWS]>,
    pub others: u32,
    pub saw_null: bool,
}

impl TypeProfile {
    pub fn total(&self) -> u64 {
        self.rows.iter().map(|row| u64::from(row.1)).sum::<u64>() + u64::from(self.others)
    }
}

impl Profile {
    pub(super) fn new(code: &Code) -> Self {
        let (mut sites, mut cells) = (Vec::new(), 0);
        for (bci, insn) in code.instructions().filter(|(_, insn)| cells_for(insn) > 0) {
            let is_branch = matches!(insn, Insn::IfZero(..) | Insn::IfCompare(..) | Insn::Switch(_));
            sites.push((bci as u16, cells as u32, !is_branch));
            cells += cells_for(&insn);
        }
        Self {
            counters: MetaSlice::from_fn(2, |_| Counter { countdown: 0.into(), period: 0.into(), earlier: 0.into() }),
            cells: MetaSlice::from_fn(cells, |_| AtomicU32::new(0)),
            sites: sites.into(),
        }
    }

    pub fn calls(&self) -> &Counter {
        &self.counters[0]
    }

    /// Counts each time that control reaches a loop header.
    pub fn loops(&self) -> &Counter {
        &self.counters[1]
    }

    fn cells_at(&self, bci: usize) -> &[AtomicU32] {
        let index = self.sites.binary_search_by_key(&bci, |site| site.0.into()).expect("the instruction is profiled");
        let end = self.sites.get(index + 1).map_or(self.cells.len(), |next| next.1 as usize);
        &self.cells[self.sites[index].1 as usize..end]
    }

    /// The address of an instruction's first word.
    pub fn address(&self, bci: usize) -> u32 {
        metadata::address_of(&self.cells_at(bci)[0])
    }

    /// The counts of a branch or switch.
    pub fn counts(&self, bci: usize) -> impl Iterator<Item = u32> {
        self.cells_at(bci).iter().map(|cell| cell.load(Relaxed))
    }

    pub fn types(&self, bci: usize) -> TypeProfile {
        let cells = self.cells_at(bci);
        let mut rows = queue::read_classes(|| rows_of(cells));
        rows.sort_by_key(|row| std::cmp::Reverse(row.1));
        let [others, saw_null] = [0, 1].map(|index| cells[2 * TYPE_ROWS + index].load(Relaxed));
        TypeProfile { rows, others, saw_null: saw_null != 0 }
    }

    /// Frees the rows of dead classes. The others move up, since generated code claims the first row that is free.
    pub(super) fn forget_dead(&self, liveness: Liveness) {
        for &(_, first, _) in self.sites.iter().filter(|site| site.2) {
            let cells = &self.cells[first as usize..][..2 * TYPE_ROWS];
            let rows = rows_of(cells);
            if !rows.iter().all(|row| liveness.has_class(row.0)) {
                let live = rows.iter().filter(|row| liveness.has_class(row.0));
                let words = live.flat_map(|row| [row.0.address(), row.1]).chain(std::iter::repeat(0));
                cells.iter().zip(words).for_each(|(cell, word)| cell.store(word, Relaxed));
            }
        }
    }
}

fn rows_of(cells: &[AtomicU32]) -> SmallVec<[(ClassRef, u32); TYPE_ROWS]> {
    let rows = cells[..2 * TYPE_ROWS].chunks(2).map(|row| (row[0].load(Relaxed), row[1].load(Relaxed)));
    // SAFETY: a row's first word is zero or a class, and is cleared before that is freed.
    rows.filter(|row| row.0 != 0).map(|(class, count)| (unsafe { Class::at(class) }, count.max(1))).collect()
}
