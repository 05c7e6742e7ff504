//! Finds the instruction that each comment of a hex block belongs to.

use iced_x86::{Instruction, Mnemonic, OpKind};

use super::block::{Note, Stretch};
use super::fault::mark_fault;
use crate::model::{Code, Heading};
use crate::text::{Piece, PieceKind, pieces};

/// HotSpot dumps code in units of this size, and a comment concerns the unit that follows it.
const UNIT: u32 = 4;

pub fn annotate(stretch: Stretch, fault: Option<u64>) -> Code {
    let Stretch { mut code, row_starts, notes } = stretch;
    // These are sure to start an instruction, and an annotation makes decoding start afresh.
    for (offset, _) in notes.iter().filter(|note| matches!(note.1, Note::Heading(Heading::Label(_)))) {
        code.at(*offset);
    }
    if let Some(pc) = fault {
        mark_fault(&mut code, pc);
    }
    let pieces = pieces(&code);
    let index_of = |offset: u32| pieces.partition_point(|piece| piece.range.end <= offset);
    let is_undecoded = |offset| matches!(pieces[index_of(offset)].kind, PieceKind::Byte);
    // So it is in Derny's listings.
    let is_exact = row_starts.iter().all(|&start| pieces[index_of(start)].range.start == start);
    for (offset, note) in notes {
        let nearby = &pieces[index_of(offset)..];
        let nearby = &nearby[..nearby.partition_point(|piece| piece.range.start < offset + UNIT)];
        let mut starting = nearby.iter().filter(|piece| piece.range.start >= offset);
        let owner = match &note {
            Note::Comment(text) if !is_exact => match text.trim_start() {
                // The instruction with the address in it is the long one.
                text if text.starts_with('{') => starting.max_by_key(|piece| piece.range.len()),
                text if text.starts_with("implicit exception") => starting.find(|piece| holds(piece, accesses_memory)),
                text if text.starts_with(['*', '-']) || text.contains("OopMap") => {
                    let mut ending = nearby.iter().filter(|piece| piece.range.end <= offset + UNIT);
                    ending
                        .clone()
                        .find(|piece| holds(piece, |it| it.mnemonic() == Mnemonic::Call))
                        .or_else(|| ending.next())
                }
                _ => starting.next(),
            },
            _ => starting.next(),
        };
        let mut offset = owner.unwrap_or(&nearby[0]).range.start;
        // An annotation inside an instruction that is cut short would have its remains decoded.
        while offset > 0 && is_undecoded(offset) && is_undecoded(offset - 1) && !code.annotations.contains_key(&offset)
        {
            offset -= 1;
        }
        match note {
            Note::Heading(heading) => code.add_heading(offset, heading),
            Note::Comment(text) => code.add_comment(offset, text),
        }
    }
    code
}

fn holds(piece: &Piece, test: impl Fn(&Instruction) -> bool) -> bool {
    matches!(&piece.kind, PieceKind::Instruction(instruction) if test(instruction))
}

fn accesses_memory(instruction: &Instruction) -> bool {
    instruction.op_kinds().any(|kind| kind == OpKind::Memory)
}
