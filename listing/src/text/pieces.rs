//! Cuts code into instructions and words of data. Every format uses the same cuts.

use std::ops::Range;

use iced_x86::{Decoder, DecoderError, DecoderOptions, Instruction};

use crate::model::{Code, DataKind};

pub struct Piece {
    pub range: Range<u32>,
    pub kind: PieceKind,
}

pub enum PieceKind {
    Instruction(Instruction),
    Word(DataKind),
    /// A byte that starts no instruction, or belongs to an instruction or word that is cut short.
    Byte,
}

impl Piece {
    pub fn bytes<'a>(&self, code: &'a Code) -> &'a [u8] {
        &code.bytes[self.range.start as usize..self.range.end as usize]
    }
}

/// Covers all bytes, in order. Decoding starts afresh at each annotation, so padding cannot swallow an entry point.
pub fn pieces(code: &Code) -> Vec<Piece> {
    let length = code.bytes.len() as u32;
    let mut pieces = Vec::with_capacity(code.bytes.len() / 4);
    let mut decoder = Decoder::new(64, &code.bytes, DecoderOptions::NONE);
    let mut annotated = code.annotations.keys().copied().peekable();
    let mut tables = code.data.iter().peekable();
    let mut offset = 0;
    while offset < length {
        while annotated.next_if(|&start| start <= offset).is_some() {}
        while tables.next_if(|data| data.range.end <= offset).is_some() {}
        let limit = annotated.peek().map_or(length, |&next| next.min(length));
        let (kind, size, limit) = match tables.peek() {
            Some(data) if data.range.start <= offset => {
                (PieceKind::Word(data.kind), data.kind.width(), limit.min(data.range.end))
            }
            next_table => {
                decoder.set_position(offset as usize).expect("the offset lies in the code");
                decoder.set_ip(code.address_of(offset));
                let instruction = decoder.decode();
                let (kind, size) = match decoder.last_error() {
                    DecoderError::None => (PieceKind::Instruction(instruction), instruction.len()),
                    DecoderError::NoMoreBytes => (PieceKind::Byte, code.bytes.len() + 1),
                    _ => (PieceKind::Byte, 1),
                };
                (kind, size, next_table.map_or(limit, |data| limit.min(data.range.start)))
            }
        };
        let end = offset + size as u32;
        if end <= limit {
            pieces.push(Piece { range: offset..end, kind });
        } else {
            // What is left of an instruction that was cut short must not pass for other instructions.
            pieces.extend((offset..limit).map(|byte| Piece { range: byte..byte + 1, kind: PieceKind::Byte }));
        }
        offset = end.min(limit);
    }
    pieces
}
