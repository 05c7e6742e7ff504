//! How far a frame has come with the probes of its instruction.

use std::hash::Hash;

/// How far a frame has come with the probes of its current instruction. Deoptimization hands this to the interpreter,
/// so that each event fires exactly once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Progress {
    /// It is still in the probes that lead the instruction. Otherwise it is in the block's probes, then the instruction's.
    pub is_leading: bool,
    /// How many have been started.
    pub started: u16,
    /// The last of those is a snippet that has not returned.
    pub is_in_snippet: bool,
}

impl Progress {
    pub const LEADING: Progress = Progress { is_leading: true, started: 0, is_in_snippet: false };

    /// As an interpreted frame holds it. That is never zero, which is what a method starts with.
    pub fn encode(self) -> u32 {
        1 << 17 | u32::from(self.is_leading) << 16 | u32::from(self.started)
    }

    pub fn decode(word: u32, bci: usize) -> Self {
        Self { is_leading: word >> 16 & 1 != 0 || word == 0 && bci == 0, started: word as u16, is_in_snippet: false }
    }
}
