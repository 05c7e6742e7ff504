//! One piece of machine code and all that a listing says about it, as plain data. It refers to nothing in the VM, so it
//! outlives the code, and can as well be read back from a crash log.

use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Clone, Debug, Default)]
pub struct Code {
    /// Where the first byte lies.
    pub address: u64,
    pub bytes: Vec<u8>,
    /// By offset. Each offset is the start of an instruction or of data, or the end of the code.
    pub annotations: BTreeMap<u32, Annotations>,
    /// The parts of `bytes` that are not instructions, in ascending order.
    pub data: Vec<Data>,
    /// What `stable` prints for an operand with this value, such as `ic_miss_stub` or `{class Sample}`.
    pub names: BTreeMap<u64, String>,
    /// Operands in these ranges differ from run to run. `stable` prints `{address}` for those that have no name.
    pub unstable_addresses: Vec<Range<u64>>,
}

/// What is said at one offset.
#[derive(Clone, Debug, Default)]
pub struct Annotations {
    /// Lines of their own above the instruction, in this order.
    pub headings: Vec<Heading>,
    /// The lines of [`Self::comments`], each with its line break. They share a string, as a listing has millions.
    comments: String,
    /// What `stable` prints for a jump to here, such as `B7`. Other targets are numbered `L1`, `L2` and so on.
    pub target_name: Option<String>,
    /// What `stable` prints for the constant in this instruction, whatever its value: a compressed reference, say.
    pub constant_name: Option<String>,
}

impl Annotations {
    /// One line each beside the instruction. The text follows the `;` directly, so it brings its own spaces:
    /// `*getfield data`, ` - Sample::at@1 (line 6)`, `   {poll}`.
    pub fn comments(&self) -> impl Iterator<Item = &str> {
        self.comments.split_terminator('\n')
    }

    /// Puts whole lines before the comments that are there.
    pub fn prepend_comments(&mut self, lines: &str) {
        self.comments = [lines, &self.comments].concat();
    }
}

/// The texts come without the punctuation that is shown here.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Heading {
    /// `[Verified Entry Point]`
    Label(String),
    /// `  # parm0:    rdx       = int`
    Signature(String),
    /// ` ;; B2: #  out( B3 ) <- in( B1 )`, under `show-block-comment`.
    Block(String),
    /// ` ;; Sample.java:6  return data[i];`, under `show-source`.
    Source(String),
    /// ` ;; hook begin races`, whatever the options.
    Remark(String),
}

/// Constants or a jump table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Data {
    pub range: Range<u32>,
    pub kind: DataKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataKind {
    Words32,
    Words64,
    /// 32-bit addresses of code.
    JumpTable,
}

impl DataKind {
    pub fn width(self) -> usize {
        match self {
            DataKind::Words32 | DataKind::JumpTable => 4,
            DataKind::Words64 => 8,
        }
    }
}

impl Code {
    pub fn new(address: u64, bytes: Vec<u8>) -> Self {
        Self { address, bytes, ..Self::default() }
    }

    pub fn at(&mut self, offset: u32) -> &mut Annotations {
        self.annotations.entry(offset).or_default()
    }

    pub fn add_heading(&mut self, offset: u32, heading: Heading) {
        self.at(offset).headings.push(heading);
    }

    pub fn add_comment(&mut self, offset: u32, comment: impl AsRef<str>) {
        let (comments, comment) = (&mut self.at(offset).comments, comment.as_ref());
        comments.reserve(comment.len() + 1);
        comments.extend([comment, "\n"]);
    }

    pub fn address_of(&self, offset: u32) -> u64 {
        self.address.wrapping_add(offset.into())
    }

    /// The offset of an address that lies in this code.
    pub fn offset_of(&self, address: u64) -> Option<u32> {
        address.checked_sub(self.address).filter(|&offset| offset < self.bytes.len() as u64).map(|offset| offset as u32)
    }
}
