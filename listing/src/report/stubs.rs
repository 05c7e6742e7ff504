//! The listings of code that is not a method's: stubs, the interpreter's templates and its adapters.

use std::fmt::Write;
use std::ops::Range;

use derny_vm::code::cache::Content;
use derny_vm::code::leaves::Leaf;
use derny_vm::code::notes::Note;
use derny_vm::code::observers::NewCode;

use crate::describe::symbol;
use crate::model::{Code, Data};
use crate::text::{AssemblyOptions, write_code};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Stub,
    Interpreter,
    Adapter,
}

impl Family {
    pub fn of(new: NewCode) -> Self {
        match (&new.blob.content, new.notes.entries.first()) {
            (Content::Stub(_), _) => Family::Stub,
            (_, Some((_, Note::Adapter(_)))) => Family::Adapter,
            _ => Family::Interpreter,
        }
    }
}

/// The name and the start of each piece. There is at least one.
fn pieces(new: NewCode) -> Vec<(String, u32)> {
    let named = new.notes.entries.iter().filter_map(|(offset, note)| match note {
        Note::Piece(name) | Note::Adapter(name) => Some((name.clone(), *offset)),
        _ => None,
    });
    match (Vec::from_iter(named), &new.blob.content) {
        (pieces, _) if !pieces.is_empty() => pieces,
        (_, Content::Stub(name)) => vec![(name.clone(), 0)],
        _ => vec![(new.blob.name(), 0)],
    }
}

pub fn first_name(new: NewCode) -> String {
    pieces(new).swap_remove(0).0
}

fn excerpt(code: &Code, range: Range<u32>) -> Code {
    let shift = |offset: u32| offset - range.start;
    let data = code.data.iter().filter(|data| range.contains(&data.range.start));
    let whole = code.address..code.address_of(code.bytes.len() as u32);
    Code {
        annotations: code
            .annotations
            .range(range.clone())
            .map(|(&offset, said)| (shift(offset), said.clone()))
            .collect(),
        data: data
            .map(|data| Data { range: shift(data.range.start)..shift(data.range.end), kind: data.kind })
            .collect(),
        names: code.names.clone(),
        unstable_addresses: code.unstable_addresses.iter().cloned().chain([whole]).collect(),
        ..Code::new(code.address_of(range.start), code.bytes[range.start as usize..range.end as usize].to_vec())
    }
}

pub fn write(out: &mut String, new: NewCode, code: &Code, options: &AssemblyOptions) {
    let (pieces, is_stub) = (pieces(new), Family::of(new) == Family::Stub);
    let ends = pieces.iter().skip(1).map(|piece| piece.1).chain([code.bytes.len() as u32]);
    for ((name, start), end) in pieces.iter().zip(ends) {
        let place = match options.stable {
            true => String::new(),
            false => format!("[{:#018x}, {:#018x}] ", code.address_of(*start), code.address_of(end)),
        };
        if is_stub {
            _ = writeln!(out, "StubRoutines::{} {place}({} bytes)", symbol(name), end - start);
        } else {
            _ = writeln!(out, "{}\n{name}  {place} {} bytes\n", "-".repeat(70), end - start);
        }
        write_code(out, &excerpt(code, *start..end), options);
        out.push('\n');
    }
}

pub fn rust_routines() -> String {
    Leaf::ALL
        .iter()
        .map(|leaf| format!("StubRoutines::{leaf:?} is not generated: it is a function in Rust or C\n"))
        .collect()
}
