//! A method's instructions: opcodes, their decoded form, and the removal of subroutines.
//!
//! Decoding needs nothing but the bytes. Only `subroutines` and `sharing` use the analyses of [`crate::flow`].

mod code;
mod decoder;
mod insn;
pub mod opcode;
mod sharing;
mod subroutines;

pub use code::{Code, Handler};
pub use decoder::decode;
pub use insn::{BinaryOp, Condition, Insn, InvokeKind, StackOp, Switch};

/// Why a method's code makes no sense, and where.
#[derive(Clone, Copy, PartialEq, Eq, Debug, thiserror::Error)]
#[error("{reason} at offset {bci}")]
pub struct CodeError {
    pub bci: usize,
    pub reason: &'static str,
}
