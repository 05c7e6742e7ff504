//! Control and data flow within one method, worked out without loading any class.
//!
//! The collector uses these analyses to scan frames, and the compilers to parse bytecode.

mod bit_set;
mod blocks;
mod frames;
mod liveness;
mod monitors;

pub use bit_set::BitSet;
pub use blocks::{Block, Blocks};
pub use frames::{Frame, FrameMaps, Slot};
pub use liveness::Liveness;
pub use monitors::monitor_depths;

// These bound the memory that a hostile method can claim.
const MAX_HANDLER_EDGES: usize = 1 << 24;
const MAX_STORED_SLOTS: usize = 1 << 28;

/// Whether the limits would hold even if every byte of the code were a block.
pub(crate) fn is_surely_within_limits(code: &crate::Code) -> bool {
    let frame_size = usize::from(code.max_locals) + usize::from(code.max_stack);
    code.bytecode.len() * code.handlers.len() <= MAX_HANDLER_EDGES
        && code.bytecode.len() * frame_size <= MAX_STORED_SLOTS
}
