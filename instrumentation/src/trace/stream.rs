//! The one sequence of records that becomes the file.

use derny_vm::base::output::Output;

use super::definitions::Definitions;
use super::format::{self, Ending, Header, Word, tag};

/// How many words make a write.
const BATCH: usize = 1 << 16;

pub struct Stream {
    pub output: Output,
    pub definitions: Definitions,
    unwritten: Vec<Word>,
    /// How many more words the limit allows, apart from the last record.
    room: u64,
    /// The thread that the last record belongs to.
    thread: u32,
    ending: Option<Ending>,
}

impl Stream {
    /// `limit` is in bytes.
    pub fn new(output: Output, limit: u64) -> Self {
        let (definitions, unwritten) = Default::default();
        Self { output, definitions, unwritten, room: limit / 4 - 1, thread: format::COLLECTOR, ending: None }
    }

    pub fn begin(&mut self, header: &Header) {
        self.append(&[format::MAGIC.as_chunks().0, &[format::VERSION.to_le_bytes()]].concat());
        self.append(&format::definition(tag::HEADER, header));
        self.write();
    }

    /// Adds whole records of one thread.
    pub fn add(&mut self, thread: u32, records: &[Word]) {
        if records.is_empty() || self.ending.is_some() {
            return;
        }
        self.definitions.add_new_sites();
        if !self.definitions.pending.is_empty() {
            let pending = std::mem::take(&mut self.definitions.pending);
            self.append(&pending);
        }
        // A thread's definition is a switch to it.
        let is_definition = format::tag_of(u32::from_le_bytes(records[0])) == tag::THREAD;
        if std::mem::replace(&mut self.thread, thread) != thread && !is_definition {
            self.append(&[format::first_word(tag::SWITCH, 0), thread].map(u32::to_le_bytes));
        }
        self.append(records);
        if self.unwritten.len() >= BATCH {
            self.write();
        }
    }

    fn append(&mut self, records: &[Word]) {
        if self.ending.is_some() {
            return;
        }
        if let Some(room) = self.room.checked_sub(records.len() as u64) {
            self.room = room;
            return self.unwritten.extend_from_slice(records);
        }
        let after = |&start: &usize| Some(start + 1 + format::further_words(u32::from_le_bytes(*records.get(start)?))?);
        let fitting = std::iter::successors(Some(0), after).take_while(|&end| end as u64 <= self.room).last();
        self.unwritten.extend_from_slice(&records[..fitting.unwrap_or(0)]);
        self.end(Ending::Limit);
    }

    fn write(&mut self) {
        self.output.write(self.unwritten.as_flattened());
        self.unwritten.clear();
        if !self.output.is_open() {
            self.ending = Some(Ending::Cut);
        }
    }

    /// Only the first call counts, and each gives the first one's reason.
    pub fn end(&mut self, ending: Ending) -> Ending {
        if self.ending.is_none() {
            self.unwritten.push(format::first_word(tag::END, ending as u32).to_le_bytes());
            self.write();
        }
        *self.ending.get_or_insert(ending)
    }
}
