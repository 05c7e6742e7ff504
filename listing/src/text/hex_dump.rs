//! The hex dump, which `derny-lab decode` turns back into a disassembly.

use super::options::AssemblyOptions;
use super::pieces::{PieceKind, pieces};
use super::{heading_line, pad_to, push_hex, push_location};
use crate::model::{Code, DataKind};

const ROW_BYTES: u32 = 32;

/// The comment on a row of data, by which a reader knows not to decode it.
pub(crate) fn data_comment(kind: DataKind) -> &'static str {
    match kind {
        DataKind::Words32 => "   {data 32-bit}",
        DataKind::Words64 => "   {data 64-bit}",
        DataKind::JumpTable => "   {data jump_table}",
    }
}

/// Appends the code from `[MachCode]` to `[/MachCode]`. Rows break at instruction starts, and always have an address.
pub fn hex_dump(out: &mut String, code: &Code, options: &AssemblyOptions) {
    out.push_str("[MachCode]\n");
    let data_kind = |kind: &PieceKind| if let PieceKind::Word(kind) = kind { Some(*kind) } else { None };
    let mut pieces = pieces(code).into_iter().peekable();
    while let Some(first) = pieces.next() {
        let (start, mut end, data) = (first.range.start, first.range.end, data_kind(&first.kind));
        let next_annotation = code.annotations.range(end..).next().map_or(u32::MAX, |entry| *entry.0);
        let limit = next_annotation.min(start + ROW_BYTES);
        while let Some(piece) = pieces.next_if(|piece| piece.range.end <= limit && data_kind(&piece.kind) == data) {
            end = piece.range.end;
        }
        write_annotations(out, code, start, data, options);
        push_location(out, code, start, true, options.show_offset);
        for (index, &byte) in code.bytes[start as usize..end as usize].iter().enumerate() {
            out.push_str(match index % 4 {
                0 if index > 0 => " | ",
                0 | 2 => " ",
                _ => "",
            });
            push_hex(out, byte.into(), 2);
        }
        out.push('\n');
    }
    write_annotations(out, code, code.bytes.len() as u32, None, options);
    out.push_str("[/MachCode]\n");
}

fn write_annotations(out: &mut String, code: &Code, offset: u32, data: Option<DataKind>, options: &AssemblyOptions) {
    let annotations = code.annotations.get(&offset);
    for line in annotations.iter().flat_map(|it| &it.headings).filter_map(|heading| heading_line(heading, options)) {
        out.push_str(&line);
        out.push('\n');
    }
    let comments = annotations.iter().filter(|_| options.show_comment).flat_map(|it| it.comments());
    let data_comment: Option<&str> = data.map(data_comment);
    let mut indent = None;
    for comment in comments.chain(data_comment) {
        let line_start = out.len();
        match indent {
            Some(indent) => pad_to(out, line_start + indent),
            None => push_location(out, code, offset, true, options.show_offset),
        }
        indent = Some(out.len() - line_start);
        out.push_str(" ;");
        out.push_str(comment);
        out.push('\n');
    }
}
