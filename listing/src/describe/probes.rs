//! What a listing says about instrumentation: which instructions are a probe's, and how often each block has run.

use std::ops::Range;

use derny_vm::code::notes::Note;
use derny_vm::code::observers::NewCode;
use derny_vm::model::classes::MethodRef;
use derny_vm::probes::counters::Counter;
use derny_vm::probes::{Action, plan_of};
use hashbrown::HashSet;

use super::{Draft, bytecodes};
use crate::model::Heading;

pub const HOOK_END: &str = "hook end";

pub fn hook_begin(name: &str) -> String {
    format!("hook begin {name}")
}

/// The stretches of code that belong to a probe, each with its name, in ascending order.
pub fn hooks(new: NewCode<'_>) -> Vec<(Range<u32>, &str)> {
    let notes = new.notes.entries.iter();
    let mut changes = Vec::from_iter(notes.filter_map(|(offset, note)| match note {
        Note::Probe(name) => Some((*offset, name.as_deref())),
        _ => None,
    }));
    changes.sort_by_key(|change| change.0);
    changes.push((new.bytes.len() as u32, None));
    let stretches = changes.windows(2).filter_map(|pair| Some((pair[0].0..pair[1].0, pair[0].1?)));
    stretches.filter(|(range, _)| !range.is_empty()).collect()
}

/// The counter of the block that starts at this bytecode, under `--count=blocks`.
pub fn block_counter(method: MethodRef, bci: usize) -> Option<Counter> {
    method.existing_body()?;
    plan_of(method)?.arrival(bci).iter().find_map(|probe| match probe.action {
        Action::Count(counter) => Some(counter),
        _ => None,
    })
}

/// A block of bytecode whose count is read only when the listing is printed.
pub struct CountedBlock {
    pub offset: u32,
    place: String,
    counter: Counter,
}

impl CountedBlock {
    pub fn heading(&self) -> Heading {
        Heading::Remark(format!("block count {}: {}", self.place, self.counter.get()))
    }
}

impl Draft<'_> {
    /// These come before all other headings at their offset.
    pub(super) fn add_hook_ends(&mut self) {
        for (range, _) in hooks(self.new) {
            self.code.add_heading(range.end, Heading::Remark(HOOK_END.into()));
        }
    }

    /// And these after.
    pub(super) fn add_hook_beginnings(&mut self) {
        for (range, name) in hooks(self.new) {
            self.code.add_heading(range.start, Heading::Remark(hook_begin(name)));
        }
    }

    /// Each where its code first appears, or else at the start of the block that counts it.
    pub(super) fn counted_blocks(&self) -> Vec<CountedBlock> {
        if !derny_vm::probes::have_started() {
            return Vec::new();
        }
        let mut seen = HashSet::new();
        let sunk = self.new.notes.entries.iter().filter_map(|entry| match *entry {
            (offset, Note::SunkCount(position)) => Some((offset, position)),
            _ => None,
        });
        let blocks = self.bytecode_changes().into_iter().chain(sunk).filter_map(|(offset, index)| {
            let position = self.new.notes.positions[index as usize];
            let counter = block_counter(position.method, position.bci?.into())?;
            let place = || bytecodes::place(position.method, position.bci);
            seen.insert((counter, position.caller)).then(|| (index, CountedBlock { offset, place: place(), counter }))
        });
        let mut blocks = Vec::from_iter(blocks);
        // The builder numbers positions in the order of the bytecode.
        blocks.sort_by_key(|block| block.0);
        blocks.into_iter().map(|block| block.1).collect()
    }
}
