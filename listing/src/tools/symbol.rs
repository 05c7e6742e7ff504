//! What perf and GDB are told about one piece of code.

use derny_vm::code::cache::Content;
use derny_vm::code::notes::{Note, Position};
use derny_vm::code::observers::NewCode;

use crate::model::{Code, Data, DataKind};

pub struct Symbol {
    pub name: String,
    /// It has no annotations.
    pub code: Code,
    /// In ascending order of offset. Each holds up to the next.
    pub lines: Vec<SourceLine>,
    pub frame: FrameUse,
}

pub struct SourceLine {
    pub offset: u32,
    /// From the root of the sources, as in `java/lang/String.java`.
    pub file: String,
    pub line: u32,
}

/// How the code comes by its frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameUse {
    /// It is entered without one, and may build one.
    Called,
    /// Other code has built one for it, as for the interpreter.
    Inherited,
}

impl Symbol {
    pub fn of(NewCode { blob, bytes, notes, .. }: NewCode) -> Self {
        let mut code = Code::new(blob.range.start as u64, bytes.to_vec());
        let mut lines = Vec::new();
        for &(offset, ref note) in &notes.entries {
            match *note {
                Note::Data(_, size) => code.data.push(Data { range: offset..offset + size, kind: DataKind::Words32 }),
                Note::Bytecode(Some(index)) => lines.extend(notes.chain(index).find_map(|at| source_line(offset, at))),
                _ => {}
            }
        }
        code.data.sort_by_key(|data| data.range.start);
        // Of several notes at one offset, the last is the one that has instructions.
        lines.reverse();
        lines.sort_by_key(|line| line.offset);
        lines.dedup_by_key(|line| line.offset);
        lines.dedup_by(|next, line| next.line == line.line && next.file == line.file);
        if let Some(first) = lines.first_mut() {
            first.offset = 0;
        }
        let frame = match &blob.content {
            Content::Interpreter | Content::InterpreterCall => FrameUse::Inherited,
            Content::Optimized(code) if code.osr_bci.is_some() => FrameUse::Inherited,
            _ => FrameUse::Called,
        };
        Self { name: one_line(&blob.name()), code, lines, frame }
    }
}

fn source_line(offset: u32, position: &Position) -> Option<SourceLine> {
    let line = position.method.line(position.bci.unwrap_or(0).into())?;
    let class = position.method.class();
    let name = class.file()?.source_file().filter(|name| !name.is_empty())?;
    let package = &class.name()[..class.name().rfind('/').map_or(0, |slash| slash + 1)];
    Some(SourceLine { offset, file: one_line(&format!("{package}{name}")), line: line.into() })
}

/// The compile id tells the versions of a method apart, and names their listing pages.
pub fn name_for_perf(new: NewCode) -> String {
    one_line(&new.blob.name()) + &new.compilation.map_or(String::new(), |it| format!(" #{}", it.request.id))
}

/// A class file may put any character into a name, and these formats end one at a newline or a zero.
pub fn one_line(name: &str) -> String {
    name.replace(char::is_control, "?")
}
