//! Turns newly installed code, its notes and the runtime's tables into a [`Description`], from which all formats print.
//!
//! `signature` writes the `#` lines, `bytecodes` the `;*` comments, `operands` the names of targets and constants,
//! `sites` what the runtime knows at each call, and `tables` the rows after the code. `sources` finds Java's lines,
//! and `probes` marks instrumentation.

pub mod bytecodes;
mod operands;
pub mod probes;
mod signature;
mod sites;
pub mod sources;
mod tables;

use std::fmt::Write;

use derny_vm::base::memory::{METADATA, PINNED, metadata};
use derny_vm::code::cache::Content;
use derny_vm::code::notes;
use derny_vm::code::notes::{Block, Note, Section};
use derny_vm::code::observers::NewCode;
use derny_vm::code::values::Signature;
use derny_vm::model::classes::MethodRef;
use derny_vm::model::object::layout::card_of;
use hashbrown::{HashMap, HashSet};
pub use operands::object_names;
use parking_lot::{Mutex, RwLock};
pub use sites::reason_name;
use sources::Sources;

use crate::model::{Code, Data, DataKind, Heading};
use crate::text::{AssemblyOptions, Piece, pieces};

/// Mirrors and resolved constants fill the pinned space from its start. Numbers further up are taken for plain numbers.
const PINNED_IN_USE: usize = 16 << 20;

pub struct Description {
    pub code: Code,
    /// The tables after the code, with their headings. Empty without `show-structs`.
    pub tables: String,
    counted_blocks: Vec<probes::CountedBlock>,
}

impl Description {
    /// Puts the counts of `--count=blocks`, as they are now, among the headings.
    pub fn add_block_counts(&mut self) {
        for block in self.counted_blocks.drain(..) {
            let headings = &mut self.code.at(block.offset).headings;
            let opens_hook = |last: &Heading| matches!(last, Heading::Remark(text) if text != probes::HOOK_END);
            headings.insert(headings.len() - usize::from(headings.last().is_some_and(opens_hook)), block.heading());
        }
    }
}

/// Keeps what one description needs to know of earlier code.
pub struct Describer {
    /// The names of the stubs and their pieces, by address.
    symbols: RwLock<HashMap<u64, String>>,
    pub sources: Mutex<Sources>,
}

/// An operand that leads out of the code.
struct Relocation {
    offset: u32,
    kind: &'static str,
    target: String,
}

/// A description in the making.
struct Draft<'a> {
    new: NewCode<'a>,
    object_names: &'a [String],
    options: &'a AssemblyOptions,
    code: Code,
    pieces: Vec<Piece>,
    relocations: Vec<Relocation>,
    /// The instructions that have their bytecode comment already.
    positioned: HashSet<u32>,
}

impl Describer {
    pub fn new(sources: Sources) -> Self {
        Self { symbols: RwLock::new(operands::leaf_symbols()), sources: Mutex::new(sources) }
    }

    /// Call it for all code, described or not, so that later code can name its targets.
    pub fn learn_symbols(&self, new: NewCode) {
        let Content::Stub(name) = &new.blob.content else { return };
        let (start, mut symbols) = (new.blob.range.start as u64, self.symbols.write());
        symbols.insert(start, symbol(name));
        for (offset, note) in &new.notes.entries {
            if let Note::Piece(name) = note {
                symbols.insert(start + u64::from(*offset), symbol(name));
            }
        }
    }

    /// Call it only from [`derny_vm::code::observers::Observer::installed`], as it looks at object constants.
    pub fn describe(&self, new: NewCode, options: &AssemblyOptions) -> Description {
        self.describe_with(new, &object_names(new), options)
    }

    /// The same at any time, with the names that the constants had then.
    pub fn describe_with(&self, new: NewCode, object_names: &[String], options: &AssemblyOptions) -> Description {
        let mut draft = Draft::new(new, object_names, options);
        draft.add_hook_ends();
        draft.add_headings();
        if options.show_source {
            draft.add_source_lines(&mut self.sources.lock());
        }
        draft.add_hook_beginnings();
        draft.name_operands(&self.symbols.read());
        draft.comment_sites();
        draft.comment_bytecodes();
        let tables = if options.show_structs { draft.tables() } else { String::new() };
        Description { counted_blocks: draft.counted_blocks(), code: draft.code, tables }
    }
}

/// The method that the code stands for.
pub fn method_of(content: &Content) -> Option<MethodRef> {
    match content {
        Content::Baseline(code) => Some(code.method),
        Content::Optimized(code) => Some(code.method),
        Content::NativeWrapper(method) => Some(*method),
        Content::Stub(_) | Content::Interpreter | Content::InterpreterCall => None,
    }
}

/// A stub's name as one word.
pub fn symbol(name: &str) -> String {
    name.replace(' ', "_")
}

/// `B2: #  out( B7 B3 ) <- in( B1 )  Freq: 1`
pub fn block_header(block: &Block) -> String {
    let mut header = String::with_capacity(64);
    _ = write!(header, "B{}: #  out( ", block.number);
    block.successors.iter().for_each(|number| _ = write!(header, "B{number} "));
    header.push_str(") <- in( ");
    block.predecessors.iter().for_each(|number| _ = write!(header, "B{number} "));
    header.push(')');
    block.frequency.iter().for_each(|&frequency| header.extend(["  Freq: ", &six_digits(frequency)]));
    header
}

fn six_digits(number: f64) -> String {
    let rounded: f64 = format!("{number:.5e}").parse().unwrap_or(number);
    if rounded == 0.0 || (1e-4..1e6).contains(&rounded) { rounded.to_string() } else { format!("{rounded:e}") }
}

fn label(section: Section) -> &'static str {
    match section {
        Section::Entry => "Entry Point",
        Section::VerifiedEntry => "Verified Entry Point",
        Section::ValueEntry => "Value Entry Point",
        Section::VerifiedValueEntry => "Verified Value Entry Point",
        Section::VerifiedValueEntryWithReceiver => "Verified Value Entry Point (RO)",
        Section::OsrEntry => "OSR Entry Point",
        Section::Stubs => "Stub Code",
        Section::ExceptionHandler => "Exception Handler",
        Section::Traps => "Deopt Handler Code",
    }
}

impl<'a> Draft<'a> {
    fn new(new: NewCode<'a>, object_names: &'a [String], options: &'a AssemblyOptions) -> Self {
        let mut code = Code::new(new.blob.range.start as u64, new.bytes.to_vec());
        for (offset, note) in &new.notes.entries {
            if let Note::Data(kind, length) = note {
                let kind = match kind {
                    notes::DataKind::Words32 => DataKind::Words32,
                    notes::DataKind::Words64 => DataKind::Words64,
                    notes::DataKind::JumpTable => DataKind::JumpTable,
                };
                code.data.push(Data { range: *offset..offset + length, kind });
            }
        }
        code.data.sort_by_key(|data| data.range.start);
        let pinned = PINNED.start + 1..PINNED.start + PINNED_IN_USE;
        let cards = card_of(pinned.start) as usize..card_of(pinned.end) as usize;
        let metadata = METADATA.start + 1..METADATA.start + metadata::used();
        code.unstable_addresses = [metadata, pinned, cards].map(|range| range.start as u64..range.end as u64).into();
        let pieces = pieces(&code);
        Self { new, object_names, options, code, pieces, relocations: Vec::new(), positioned: HashSet::new() }
    }

    /// The start of the instruction that the byte at `offset` belongs to.
    fn instruction_at(&self, offset: u32) -> u32 {
        let index = self.pieces.partition_point(|piece| piece.range.end <= offset);
        self.pieces.get(index).map_or(offset, |piece| piece.range.start)
    }

    fn add_headings(&mut self) {
        let method = method_of(&self.new.blob.content);
        if let Some(method) = method {
            self.code.add_heading(0, Heading::Signature(signature::method_line(method, self.options.stable)));
        }
        let has_value_entries = self.new.notes.entries.iter().any(|entry| matches!(entry.1, Note::Parameters(_)));
        for (offset, note) in &self.new.notes.entries {
            match note {
                Note::Section(section) => {
                    let is_plain_entry = *section == Section::VerifiedEntry && !has_value_entries;
                    if is_plain_entry && *offset == 0 && self.new.compilation.is_some() {
                        self.code.add_heading(0, Heading::Label(label(Section::Entry).into()));
                    }
                    self.code.add_heading(*offset, Heading::Label(label(*section).into()));
                    if is_plain_entry {
                        self.add_parameters(*offset, None);
                    }
                }
                Note::Parameters(form) => self.add_parameters(*offset, *form),
                Note::Block(block) => {
                    self.code.add_heading(*offset, Heading::Block(block_header(block)));
                    self.code.at(*offset).target_name = Some(format!("B{}", block.number));
                }
                Note::Piece(name) => {
                    let name = name.split("  ").next().unwrap_or(name);
                    self.code.at(*offset).target_name = Some(symbol(name));
                    self.code.names.insert(self.code.address_of(*offset), symbol(name));
                }
                Note::Counter(name) => self.code.add_comment(self.instruction_at(*offset), format!(" counter {name}")),
                Note::Comment(text) => self.code.add_comment(self.instruction_at(*offset), format!(" {text}")),
                _ => {}
            }
        }
    }

    fn add_parameters(&mut self, offset: u32, form: Option<&Signature>) {
        let content = &self.new.blob.content;
        let lines = method_of(content).into_iter().flat_map(|method| signature::parameter_lines(method, content, form));
        self.code.at(offset).headings.extend(lines.map(Heading::Signature));
    }

    /// Where the bytecode changes. Of several at one offset only the last has any code.
    fn bytecode_changes(&self) -> Vec<(u32, u32)> {
        let mut changes: Vec<(u32, Option<u32>)> = Vec::new();
        for (offset, note) in &self.new.notes.entries {
            if let Note::Bytecode(position) = note {
                changes.pop_if(|last| last.0 == *offset);
                changes.push((*offset, *position));
            }
        }
        let length = self.code.bytes.len() as u32;
        changes
            .into_iter()
            .filter_map(|(offset, position)| Some((offset, position.filter(|_| offset < length)?)))
            .collect()
    }

    fn add_source_lines(&mut self, sources: &mut Sources) {
        let mut last = None;
        for (offset, index) in self.bytecode_changes() {
            let position = self.new.notes.positions[index as usize];
            let Some(line) = position.method.line(position.bci.unwrap_or(0).into()) else { continue };
            let class = position.method.class();
            if last.replace((class, line)) != Some((class, line)) {
                self.code.add_heading(offset, Heading::Source(sources.quote(class, line)));
            }
        }
    }

    fn comment_bytecodes(&mut self) {
        if !self.options.show_comment {
            return;
        }
        let mut lines = String::new();
        for (offset, index) in self.bytecode_changes() {
            if !self.positioned.contains(&offset) {
                let chain = self.new.notes.chain(index).map(|position| (position.method, position.bci));
                lines.clear();
                bytecodes::write_comments(&mut lines, chain, false, false);
                self.code.at(offset).prepend_comments(&lines);
            }
        }
    }
}
