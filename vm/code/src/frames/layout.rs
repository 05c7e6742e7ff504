//! The layout of frames. Every frame has the return address at `rbp + 8` and the caller's `rbp` at `rbp`.
//!
//! The interpreter and baseline code share one layout: a header, then *slots* at falling addresses. First come the
//! locals, then one slot that is never used, then the operands. A long or double lies in the first of its two local
//! slots, and in the second of its two operand slots, which is the one that the interpreter keeps in a register.

use derny_classfile::{Code, Kind};

/// The method, in 32 bits. Baseline code does not fill it.
pub const METHOD: i32 = -8;
/// The interpreter's [`super::Progress`]. It starts as zero.
pub const PROGRESS: i32 = -4;
/// The address of the interpreter's current opcode, and of the one at which it goes on after a call.
pub const CURRENT_OPCODE: i32 = -16;
pub const NEXT_OPCODE: i32 = -12;
/// The height in bytes of the lock stack on entry, in methods that use locks.
pub const LOCK_HEIGHT: i32 = -24;
/// The node of the frame's callers, or zero. If a tool takes stacks, optimized frames have this word too.
pub const CALLERS: i32 = -20;
pub const HEADER_SIZE: usize = 24;

/// The offset from `rbp` of a slot.
pub const fn slot_offset(slot: usize) -> i32 {
    -((HEADER_SIZE + 8 * (slot + 1)) as i32)
}

/// The slot of the operand at `depth`, counted from the bottom of the stack.
pub fn operand_slot(code: &Code, depth: usize) -> usize {
    code.max_locals as usize + 1 + depth
}

/// The slot that holds the value of an operand of `kind` which starts at `depth`.
pub fn operand_value_slot(code: &Code, depth: usize, kind: Kind) -> usize {
    operand_slot(code, depth + kind.slots() - 1)
}

pub fn locals_size(code: &Code) -> usize {
    HEADER_SIZE + 8 * code.max_locals as usize
}

/// It has one operand slot more than the code declares, for the appendix of a call.
pub fn frame_size(code: &Code) -> usize {
    locals_size(code) + 8 * (2 + code.max_stack as usize)
}

/// The frame through which Java code calls Rust or native code.
pub mod exit_frame {
    use crate::convention::Register;

    /// The runtime entry's number, or a native method's address.
    pub const TAG: i32 = -8;
    /// The bytes below the tag in a runtime call.
    pub const SIZE: i32 = 32 * 8;

    pub fn register(register: Register) -> i32 {
        TAG - 8 * (1 + i32::from(register))
    }

    pub fn float_register(register: Register) -> i32 {
        self::register(16 + register)
    }
}

/// The frame through which Rust calls Java code.
pub(crate) mod entry_frame {
    /// The exit frame through which the thread had left Java code before, or zero.
    pub const EARLIER_EXIT: i32 = -8;
}

/// The frame through which a continuation is entered. It has the [`LOCK_HEIGHT`] too.
pub mod continuation_frame {
    /// The `Continuation`.
    pub const OBJECT: i32 = -8;
    /// The frame of the continuation that this one runs in, or zero.
    pub const OUTER: i32 = -16;
    /// How often `Continuation.pin` has been called without an `unpin`, in 32 bits.
    pub const PINS: i32 = -32;
    /// Whether it is a virtual thread's, in 32 bits.
    pub const IS_VIRTUAL: i32 = -28;
    /// The frame pointer of the continuation's oldest frame.
    pub const BASE: i32 = -48;
}
