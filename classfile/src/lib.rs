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
pub mod version;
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
