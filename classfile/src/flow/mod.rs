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
