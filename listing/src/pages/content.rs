//! What one page shows, as plain data.
//!
//! Rows are tied together by keys. Pointing at a row lights the rows whose key is among its links, and those that have
//! its key among theirs.

use derny_vm::code::notes;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Page {
    pub summary: Summary,
    pub panes: Vec<Pane>,
    /// In the order of the code. The first is the entry.
    pub blocks: Vec<Block>,
    pub inlining: Vec<Remark>,
    /// What the passes have not achieved.
    pub missed: Vec<Remark>,
    /// The key of the row at which the page opens.
    pub start: Option<String>,
}

impl Page {
    pub fn source(&self) -> &[Group] {
        self.panes.first().map_or(&[], |pane| &pane.groups)
    }

    pub fn assembly(&self) -> &[Group] {
        self.panes.iter().find(|pane| pane.name == "assembly").map_or(&[], |pane| &pane.groups)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Block {
    pub number: u32,
    pub successors: Vec<u32>,
    pub predecessors: Vec<u32>,
    /// Executions for each entry of the method, if that is known.
    pub frequency: Option<f64>,
}

impl From<&notes::Block> for Block {
    fn from(block: &notes::Block) -> Self {
        let notes::Block { number, successors, predecessors, frequency } = block.clone();
        Self { number, successors, predecessors, frequency }
    }
}

/// What the index and the page's title bar say.
#[derive(Serialize, Deserialize)]
pub struct Summary {
    pub id: u32,
    pub method: String,
    pub signature: String,
    /// Such as `optimized, OSR at 12`.
    pub tier: String,
    pub milliseconds: u64,
    pub bytecode_size: usize,
    pub code_size: usize,
    pub inlined: usize,
    /// In percent of a profile's samples, as each row's share is.
    pub share: Option<f64>,
}

#[derive(Serialize, Deserialize)]
pub struct Pane {
    /// The pane's name in the style sheet.
    pub name: String,
    pub title: String,
    pub is_shown: bool,
    pub groups: Vec<Group>,
}

/// The rows of a method or a block, which fold under their title.
#[derive(Default, Serialize, Deserialize)]
pub struct Group {
    pub title: Option<Row>,
    /// The source file, in the pane of sources.
    pub file: String,
    pub is_folded: bool,
    pub rows: Vec<Row>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Row {
    pub key: String,
    /// Keys, separated by spaces.
    pub links: String,
    /// The line number, bytecode index or offset.
    pub margin: String,
    pub text: String,
    pub comment: String,
    /// The probe that it belongs to.
    pub hook: Option<String>,
    /// Of an instruction, in the code.
    pub offset: Option<u32>,
    pub share: f64,
}

impl Row {
    /// Those of an instruction name its own bytecode and line before those of the calls that it is inlined into.
    pub fn links(&self) -> impl Iterator<Item = &str> {
        self.links.split_whitespace()
    }

    /// Unlike a bytecode's key, this tells apart the copies of a method that was inlined twice.
    pub fn position_key(&self) -> Option<&str> {
        self.links().find(|key| key.starts_with('p'))
    }
}

/// A decision of the compiler's, or a deoptimization. It is listed, and repeated under each row that it links to.
#[derive(Serialize, Deserialize)]
pub struct Remark {
    pub kind: RemarkKind,
    pub depth: u32,
    pub links: String,
    pub subject: String,
    pub reason: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum RemarkKind {
    Inlined,
    NotInlined,
    Trap,
    Invalidation,
    Allocation,
    RangeCheck,
    NotVectorized,
}

impl RemarkKind {
    pub fn verdict(self) -> &'static str {
        match self {
            Self::Inlined => "inlined",
            Self::NotInlined => "not inlined",
            Self::Trap => "deoptimized",
            Self::Invalidation => "invalidated",
            Self::Allocation => "allocates",
            Self::RangeCheck => "range check",
            Self::NotVectorized => "not vectorized",
        }
    }
}

/// A block that runs less often than this, for each entry of the method, is folded away.
const COLD_FREQUENCY: f64 = 0.005;

pub fn is_cold(block: &Block) -> bool {
    block.frequency.is_some_and(|frequency| frequency < COLD_FREQUENCY)
}

/// The key of the instruction that ends at `end`, which for a call is its return address.
pub(super) fn instruction_key(end: u32) -> String {
    format!("a{end:x}")
}

pub(super) fn position_key(index: u32) -> String {
    format!("p{index}")
}

pub fn block_key(number: u32) -> String {
    format!("B{number}")
}

/// Executions for each entry of the method, in a few characters.
pub fn frequency_text(frequency: f64) -> String {
    match frequency {
        0.0 => "never".into(),
        ..0.01 | 100_000.0.. => format!("×{frequency:.0e}"),
        ..10.0 => format!("×{}", (frequency * 100.0).round() / 100.0),
        _ => format!("×{frequency:.0}"),
    }
}
