//! Class files and what can be learned from them without running them.
//!
//! This crate parses and checks the format (`parse`), decodes instructions (`bytecode`), analyses control and data
//! flow ([`flow`]) and proves code type-safe ([`mod@verify`]). It also writes small classes (`writer`).
//! It knows nothing of the heap, threads or class loaders.
//!
//! This crate is internal. It uses no other crate of Derny.

#![forbid(unsafe_code)]

pub mod access;
mod attributes;
mod bytecode;
mod class;
pub mod descriptor;
pub mod flow;
mod kind;
mod parse;
mod pool;
mod reader;
pub mod text;
mod value_class;
pub mod verify;
mod writer;

pub use attributes::Attributes;
pub use bytecode::{BinaryOp, Code, CodeError, Condition, Handler, Insn, InvokeKind, StackOp, Switch, decode, opcode};
pub use class::{BootstrapMethod, ClassFile, CodeInfo, FieldInfo, InnerClass, MethodInfo, RecordComponent};
pub use kind::Kind;
pub use parse::{FormatError, ParseOptions};
pub use pool::{Constant, ConstantPool, MemberRef, reference_kind, tag};
pub use reader::Span;
pub use verify::{Hierarchy, VerifyError, VerifyFailure, check_marked_constructors, verify};
pub use writer::ClassWriter;

/// The first major version of the class-file format for each Java release that changed its rules.
pub mod version {
    pub const JAVA_1: u16 = 45;
    pub const JAVA_4: u16 = 48;
    pub const JAVA_5: u16 = 49;
    pub const JAVA_6: u16 = 50;
    pub const JAVA_7: u16 = 51;
    pub const JAVA_8: u16 = 52;
    pub const JAVA_9: u16 = 53;
    pub const JAVA_11: u16 = 55;
    pub const JAVA_12: u16 = 56;
    pub const JAVA_16: u16 = 60;
    pub const JAVA_17: u16 = 61;
    pub const JAVA_25: u16 = 69;
    pub const JAVA_28: u16 = 72;

    /// The minor version of a file that uses preview features.
    pub const PREVIEW_MINOR: u16 = 0xFFFF;
    /// The major and minor version of the files of JEP 401.
    pub const VALUE_CLASSES: (u16, u16) = (JAVA_28, PREVIEW_MINOR);
}
