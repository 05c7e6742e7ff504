//! The disassembly: one row per instruction, with headings above and comments beside it.

use std::fmt::Write;

use super::operands::{InstructionPrinter, LocalLabels, little_endian};
use super::options::AssemblyOptions;
use super::pieces::{Piece, PieceKind, pieces};
use super::{heading_line, pad_to, push_hex, push_location};
use crate::model::{Code, Data, DataKind, Heading};

/// Columns for `show-bytes`. The few longer instructions push their mnemonic to the right.
const BYTES_WIDTH: usize = 23;
/// Columns from the mnemonic to the comment.
const INSTRUCTION_WIDTH: usize = 36;

/// One line of a disassembly, for those who lay it out themselves.
pub struct Line<'a> {
    pub offset: u32,
    pub kind: LineKind,
    pub text: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineKind {
    Heading,
    /// An instruction or data, with its first comment.
    Row,
    /// A further comment on the row above.
    Comment,
}

/// Appends the headings and instructions, without `[Disassembly]` and the rules around them.
pub fn disassemble(out: &mut String, code: &Code, options: &AssemblyOptions) {
    disassemble_lines(code, options, &mut |line| {
        out.push_str(line.text);
        out.push('\n');
    });
}

/// Appends the rows of one stretch of data on its own, as under `[Constant Pool]`.
pub fn write_data(out: &mut String, address: u64, bytes: &[u8], kind: DataKind, options: &AssemblyOptions) {
    let data = vec![Data { range: 0..bytes.len() as u32, kind }];
    disassemble(out, &Code { data, ..Code::new(address, bytes.to_vec()) }, options);
}

pub fn disassemble_lines(code: &Code, options: &AssemblyOptions, emit: &mut dyn FnMut(Line<'_>)) {
    let pieces = pieces(code);
    let labels = if options.stable { LocalLabels::new(code, &pieces) } else { LocalLabels::default() };
    let mut rows = RowPrinter { code, options, labels: &labels, instructions: InstructionPrinter::new(options) };
    let mut annotated = code.annotations.iter().peekable();
    let mut row = String::new();
    for piece in &pieces {
        let offset = piece.range.start;
        let annotations = annotated.next_if(|entry| *entry.0 == offset).map(|entry| entry.1);
        emit_headings(offset, annotations.map_or(&[], |annotations| &annotations.headings), options, emit);
        if let Some(label) = labels.at(offset) {
            let block_header_names_it =
                options.show_block_comment && annotations.is_some_and(|it| it.target_name.is_some());
            if !block_header_names_it {
                emit(Line { offset, kind: LineKind::Heading, text: &format!(" {label}:") });
            }
        }
        row.clear();
        let mnemonic_column = rows.write(&mut row, piece);
        let comment_column = if options.align_instr { mnemonic_column + INSTRUCTION_WIDTH } else { row.len() + 2 };
        let mut kind = LineKind::Row;
        for comment in annotations.iter().filter(|_| options.show_comment).flat_map(|it| it.comments()) {
            row.push(' ');
            pad_to(&mut row, comment_column);
            row.push(';');
            row.push_str(comment);
            emit(Line { offset, kind, text: &row });
            row.clear();
            kind = LineKind::Comment;
        }
        if kind == LineKind::Row {
            emit(Line { offset, kind, text: &row });
        }
    }
    annotated.for_each(|(&offset, annotations)| emit_headings(offset, &annotations.headings, options, emit));
}

fn emit_headings(offset: u32, headings: &[Heading], options: &AssemblyOptions, emit: &mut dyn FnMut(Line<'_>)) {
    for text in headings.iter().filter_map(|heading| heading_line(heading, options)) {
        emit(Line { offset, kind: LineKind::Heading, text: &text });
    }
}

struct RowPrinter<'a> {
    code: &'a Code,
    options: &'a AssemblyOptions,
    labels: &'a LocalLabels,
    instructions: InstructionPrinter,
}

impl RowPrinter<'_> {
    /// Gives the column of the mnemonic.
    fn write(&mut self, row: &mut String, piece: &Piece) -> usize {
        let Self { code, options, labels, .. } = *self;
        push_location(row, code, piece.range.start, options.show_pc && !options.stable, options.show_offset);
        row.push_str(if options.align_instr { "   " } else { " " });
        // The bytes would give the addresses away.
        if options.show_bytes && !options.stable {
            let start = row.len();
            piece.bytes(code).iter().for_each(|&byte| push_hex(row, byte.into(), 2));
            row.push(' ');
            if options.align_instr {
                pad_to(row, start + BYTES_WIDTH);
            }
        }
        let mnemonic_column = row.len();
        match &piece.kind {
            PieceKind::Instruction(instruction) if options.stable => {
                self.instructions.write_without_addresses(row, instruction, code, labels);
            }
            PieceKind::Instruction(instruction) => self.instructions.write(row, instruction),
            PieceKind::Word(kind) => self.write_word(row, *kind, little_endian(piece.bytes(code))),
            PieceKind::Byte => _ = write!(row, "{}{:#04x}", self.directive(".byte"), piece.bytes(code)[0]),
        }
        mnemonic_column
    }

    fn directive(&self, name: &str) -> String {
        format!("{name}{}", if self.options.align_instr { "  " } else { " " })
    }

    fn write_word(&self, row: &mut String, kind: DataKind, value: u64) {
        let is_wide = kind.width() == 8;
        let name = (self.options.stable && kind == DataKind::JumpTable).then(|| self.labels.name_of(self.code, value));
        let mut forms = Vec::from_iter(name.flatten());
        if forms.is_empty() {
            if self.options.show_data_hex {
                forms.push(format!("{value:#0width$x}", width = 2 + 2 * kind.width()));
            }
            if self.options.show_data_int {
                forms.push(if is_wide { (value as i64).to_string() } else { (value as i32).to_string() });
            }
            if self.options.show_data_float {
                forms.push(if is_wide {
                    format!("{:?}", f64::from_bits(value))
                } else {
                    format!("{:?}", f32::from_bits(value as u32))
                });
            }
        }
        row.push_str((self.directive(if is_wide { ".quad" } else { ".long" }) + &forms.join("  ")).trim_end());
    }
}
