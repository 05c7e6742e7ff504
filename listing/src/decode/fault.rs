//! Where a crash log says the fault was, and its `Instructions:` rows of the bytes on either side.

use super::rows::{Row, leading_address};
use super::{Lines, Warning};
use crate::model::{Code, Heading};
use crate::text::pieces;

pub struct Fault {
    pub pc: u64,
    /// The start of the compiled method, from HotSpot's `@ 0xPC [0xSTART+0xOFFSET]`.
    method_start: Option<u64>,
}

impl Fault {
    pub fn find(log: &str) -> Option<Self> {
        let address_after = |text: &str| leading_address(log.split_once(text)?.1);
        let pc = address_after(" at pc=").or_else(|| address_after("(pc="))?;
        Some(Self { pc, method_start: address_after(&format!("@ {pc:#018x} [")) })
    }
}

pub fn mark_fault(code: &mut Code, pc: u64) {
    if let Some(offset) = code.offset_of(pc) {
        code.add_comment(offset, " <== crash");
    }
}

pub struct FaultBytes<'a> {
    pc: u64,
    memory: Code,
    /// Each row's offset and text.
    rows: Vec<(u32, &'a str)>,
}

impl<'a> FaultBytes<'a> {
    /// Reads the rows that follow `title`, if it announces any.
    pub fn read(number: usize, title: &str, lines: &mut Lines<'a>, warnings: &mut Vec<Warning>) -> Option<Self> {
        let pc = leading_address(title.trim().strip_prefix("Instructions:")?.trim_start().strip_prefix("(pc=")?)?;
        let mut found = Self { pc, memory: Code::default(), rows: Vec::new() };
        while let Some(&(_, line)) = lines.peek() {
            let Row::Bytes { address, bytes, .. } = Row::parse(line) else { break };
            let offset = found.memory.bytes.len() as u32;
            if offset == 0 {
                found.memory.address = address;
            } else if address != found.memory.address_of(offset) {
                break;
            }
            found.memory.bytes.extend(bytes);
            found.rows.push((offset, line));
            lines.next();
        }
        if found.memory.offset_of(pc).is_none() {
            warnings.push(Warning::new(number, "the rows that follow do not reach the faulting instruction"));
        }
        Some(found)
    }

    /// The part that is known to be code. x86 cannot be decoded backward, so it starts at the fault unless the log
    /// tells of an earlier instruction.
    pub fn code(&self, fault: Option<&Fault>, blocks: &[&Code]) -> Option<Code> {
        let at_fault = self.memory.offset_of(self.pc)?;
        let block = blocks.iter().find(|block| block.offset_of(self.pc).is_some());
        let in_block =
            block.iter().flat_map(|block| pieces(block).into_iter().map(|piece| block.address_of(piece.range.start)));
        let known_starts = in_block.chain(fault.and_then(|fault| fault.method_start));
        let start = known_starts.filter_map(|address| self.memory.offset_of(address)).fold(at_fault, u32::min);
        let block_end = block.and_then(|block| self.memory.offset_of(block.address_of(block.bytes.len() as u32)));
        let end = block_end.map_or(self.memory.bytes.len(), |end| end as usize);
        let mut code = Code::new(self.memory.address_of(start), self.memory.bytes.get(start as usize..end)?.to_vec());
        if start == at_fault && start > 0 {
            code.add_heading(0, Heading::Remark("no instruction start is known before this".into()));
        }
        mark_fault(&mut code, self.pc);
        Some(code)
    }

    /// The rows with bytes before `code`, and those with bytes after it.
    pub fn rows_around(&self, code: Option<&Code>) -> (Vec<&'a str>, Vec<&'a str>) {
        let length = self.memory.bytes.len() as u32;
        let start = code.and_then(|code| self.memory.offset_of(code.address)).unwrap_or(length);
        let end = start + code.map_or(0, |code| code.bytes.len() as u32);
        let first_after =
            if end < length { self.rows.partition_point(|row| row.0 <= end) - 1 } else { self.rows.len() };
        let before = self.rows.iter().take_while(|row| row.0 < start);
        (before.map(|row| row.1).collect(), self.rows[first_after..].iter().map(|row| row.1).collect())
    }
}
