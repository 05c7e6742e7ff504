//! What OpenJDK's class library asks of a VM: the `JVM_*` functions, JNI, and the natives that no JDK library holds.
//!
//! This crate is internal, and its API may change in any release. [`run`] finds a JDK, boots its library on
//! `derny-vm` and runs a program. It uses `derny-vm` and `derny-classfile`, and knows nothing of the compilers.
//!
//! The modules form layers with no circle. Each uses only those that come before it here.
//!
//! | Layer | Modules, in order |
//! |---|---|
//! | Plumbing between Rust, C and Java | `exports`, `marshal`, `variadic`, `nesting`, `clocks`, `unsupported` |
//! | What is known before the VM starts | `release`, `settings`, `class_path`, `installation`, `process` |
//! | Classes | `agents`, `flight_recorder`, `loading` |
//! | Objects and members | `objects`, `reflection`, `invoke`, `unsafe_access` |
//! | Threads and the process | `stack`, `null_message`, `threads`, `system`, `forks`, `foreign` |
//! | Tables of functions | `natives`, `jni`, `management` |
//! | Starting and ending | `boot` |

mod agents;
mod boot;
mod class_path;
mod clocks;
mod exports;
mod flight_recorder;
mod foreign;
mod forks;
mod installation;
mod invoke;
mod jni;
mod loading;
mod management;
mod marshal;
mod natives;
mod nesting;
mod null_message;
mod objects;
mod process;
mod reflection;
mod release;
mod settings;
mod stack;
mod system;
mod threads;
mod unsafe_access;
mod unsupported;
mod variadic;

pub use agents::manifest::Manifest;
pub use boot::run;
pub use installation::Installation;
pub use settings::{Agent, Assertions, Extension, ModuleQuestion, Program, Settings, Target, VersionRequest};
