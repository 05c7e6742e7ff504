//! Running Java code: loading classes, interpreting, moving methods between tiers, throwing, and collecting.
//!
//! It reaches the class library only through [`library::Library`], the compilers through [`tiering::Compilers`], and
//! probes through [`watcher::Watcher`]. Each module uses only those that are listed before it:
//!
//! - [`library`] and [`watcher`] are those traits.
//! - [`interpreter`], [`natives`] and [`monitors`] make code, or take locks, and run no Java code themselves.
//! - [`attachment`], [`tiering`], [`collection`] and [`program`] look after threads, compiled code, the heap and the
//!   program's start.
//! - [`loading`], [`objects`], [`errors`], [`calls`] and `overflow` are the VM's one real circle: loading a class runs
//!   Java code, which makes objects and throws exceptions, whose classes have to be loaded.
//! - [`continuations`] moves frames to the heap.
//! - [`bus_errors`], [`entries`], [`leaves`] and `faults` are where generated code and signals come in.

pub mod attachment;
pub mod bus_errors;
pub mod calls;
pub mod collection;
pub mod continuations;
pub mod entries;
pub mod errors;
mod faults;
pub mod interpreter;
pub mod leaves;
pub mod library;
pub mod loading;
pub mod monitors;
pub mod natives;
pub mod objects;
mod overflow;
pub mod prelude;
pub mod program;
mod start;
pub mod tiering;
pub mod watcher;

pub use start::{report_at_exit, start};
