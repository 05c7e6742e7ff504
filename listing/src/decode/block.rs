//! Joins the rows of one hex block. HotSpot breaks rows inside instructions, so no row can be decoded alone.

use std::borrow::Cow;

use super::rows::Row;
use super::{Lines, Warning};
use crate::model::{Code, Data, DataKind, Heading};
use crate::text::data_comment;

/// What a block says besides its bytes.
pub enum Note {
    Heading(Heading),
    Comment(String),
}

/// Bytes without a gap.
pub struct Stretch {
    /// It has no annotations yet.
    pub code: Code,
    pub row_starts: Vec<u32>,
    /// Each with the offset of the row that follows it.
    pub notes: Vec<(u32, Note)>,
}

#[derive(Default)]
pub struct Block<'a> {
    pub stretches: Vec<Stretch>,
    /// The lines after the last bytes, which have nothing to be attached to.
    pub trailing_lines: Vec<&'a str>,
    waiting_notes: Vec<Note>,
    waiting_data: Option<DataKind>,
}

impl<'a> Block<'a> {
    /// Reads on to the end of the block that starts at line `first`.
    pub fn read(
        first: usize,
        lines: &mut Lines<'a>,
        unescape: &dyn Fn(&'a str) -> Cow<'a, str>,
        warnings: &mut Vec<Warning>,
    ) -> Self {
        let mut block = Self::default();
        let mut first_stray = None;
        while let Some((number, line)) = lines.next_if(|(_, line)| !matches!(line.trim(), "[MachCode]" | "[Code]")) {
            match Row::parse(&unescape(line)) {
                Row::Start | Row::Blank => {}
                Row::End => {
                    warnings.extend(first_stray.map(stray_warning));
                    return block;
                }
                Row::Heading(heading) => block.waiting_notes.push(Note::Heading(heading)),
                Row::Comment(text) => block.add_comment(text),
                Row::Bytes { address, bytes, is_whole } => {
                    warnings.extend(first_stray.take().map(stray_warning));
                    warnings.extend(block.add_bytes(address, &bytes).map(|gap| Warning::new(number, gap)));
                    if !is_whole {
                        warnings.push(Warning::new(number, "the end of this row is not hex, and is left out"));
                    }
                    continue;
                }
                Row::Other => {
                    first_stray.get_or_insert(number);
                    block.waiting_notes.push(Note::Heading(Heading::Remark(line.trim().into())));
                }
            }
            block.trailing_lines.push(line);
        }
        warnings.push(Warning::new(first, "the block that starts here is cut short"));
        block
    }

    fn add_comment(&mut self, text: &str) {
        let kinds = [DataKind::Words32, DataKind::Words64, DataKind::JumpTable];
        match kinds.into_iter().find(|&kind| data_comment(kind).trim() == text.trim()) {
            Some(kind) => self.waiting_data = Some(kind),
            None => self.waiting_notes.push(Note::Comment(text.into())),
        }
    }

    /// Describes the gap, if the bytes do not follow the last ones.
    fn add_bytes(&mut self, address: u64, bytes: &[u8]) -> Option<String> {
        if bytes.is_empty() {
            return None;
        }
        let expected = self.stretches.last().map(|last| last.code.address_of(last.code.bytes.len() as u32));
        if expected != Some(address) {
            self.stretches.push(Stretch {
                code: Code::new(address, Vec::new()),
                row_starts: Vec::new(),
                notes: Vec::new(),
            });
        }
        let stretch = self.stretches.last_mut()?;
        let offset = stretch.code.bytes.len() as u32;
        stretch.code.bytes.extend(bytes);
        stretch
            .code
            .data
            .extend(self.waiting_data.take().map(|kind| Data { range: offset..offset + bytes.len() as u32, kind }));
        stretch.row_starts.push(offset);
        stretch.notes.extend(self.waiting_notes.drain(..).map(|note| (offset, note)));
        self.trailing_lines.clear();
        let expected = expected.filter(|&expected| expected != address)?;
        Some(format!("the bytes go on at {address:#x} and not at {expected:#x}, so the next instructions may be wrong"))
    }
}

fn stray_warning(line: usize) -> Warning {
    Warning::new(line, "this line is in a hex block, but is neither bytes nor a comment")
}
