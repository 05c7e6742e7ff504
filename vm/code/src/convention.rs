//! The calling convention, which is the same in every tier.
//!
//! Arguments go in [`INTEGER_ARGUMENTS`] and `xmm0` to `xmm7`, then in stack words. The result comes back in `rax` or
//! `xmm0`. An int in one of these registers has zeros in its upper half. No register survives a call but `rbp`, `rsp`
//! and the thread in `r15`.

use derny_classfile::Kind;

/// A general-purpose or `xmm` register, by its number in the instruction encoding.
pub type Register = u8;

pub const RAX: Register = 0;
pub const RCX: Register = 1;
pub const RDX: Register = 2;
pub const RBX: Register = 3;
pub const RSP: Register = 4;
pub const RBP: Register = 5;
pub const RSI: Register = 6;
pub const RDI: Register = 7;
pub const R8: Register = 8;
pub const R9: Register = 9;
pub const R10: Register = 10;
/// Scratch in every tier. Runtime entries return their result in it.
pub const R11: Register = 11;
pub const R12: Register = 12;
pub const R13: Register = 13;
pub const R14: Register = 14;
pub const R15: Register = 15;

pub const REGISTER_NAMES: [&str; 16] =
    ["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15"];

pub const INTEGER_ARGUMENTS: [Register; 6] = [RSI, RDX, RCX, R8, R9, RDI];
pub const FLOAT_ARGUMENTS: usize = 8;
pub const C_INTEGER_ARGUMENTS: [Register; 6] = [RDI, RSI, RDX, RCX, R8, R9];

/// The offset from a callee's frame pointer of the first stack word.
pub const STACK_ARGUMENTS: i32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    Integer(Register),
    Float(Register),
    /// The stack word with this index.
    Stack(u16),
}

fn assign(kinds: impl Iterator<Item = Kind>, integers: [Register; 6]) -> impl Iterator<Item = (Kind, Location)> {
    let (mut integers, mut floats, mut words) = (integers.into_iter(), 0..FLOAT_ARGUMENTS as u8, 0..);
    kinds.map(move |kind| {
        let register = if kind.is_floating() {
            floats.next().map(Location::Float)
        } else {
            integers.next().map(Location::Integer)
        };
        (kind, register.unwrap_or_else(|| Location::Stack(words.next().unwrap_or_default())))
    })
}

/// Where each argument of a Java call goes.
pub fn locations(kinds: impl Iterator<Item = Kind>) -> impl Iterator<Item = (Kind, Location)> {
    assign(kinds, INTEGER_ARGUMENTS)
}

/// Where each argument of a C call goes.
pub fn c_locations(kinds: impl Iterator<Item = Kind>) -> impl Iterator<Item = (Kind, Location)> {
    assign(kinds, C_INTEGER_ARGUMENTS)
}

/// What the call stub loads before the call, and where it leaves both result registers.
#[repr(C)]
#[derive(Default)]
pub struct CallRegisters {
    pub integers: [u64; INTEGER_ARGUMENTS.len()],
    pub floats: [u64; FLOAT_ARGUMENTS],
}
