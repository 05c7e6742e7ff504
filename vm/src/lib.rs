//! The virtual machine, in layers. Each is a crate, and may use only those that are listed before it.
//!
//! | Layer | Owns |
//! |---|---|
//! | [`base`] | options, output, logs and the address space |
//! | `leaves` | ciphers, big numbers and string search, as functions of slices |
//! | [`model`] | objects, handles and classes, as data |
//! | [`heap`] | allocation and both collectors |
//! | [`threads`] | threads, safepoints, waiting and monitors |
//! | [`code`] | the assembler, the calling convention, the code cache and the frame walker |
//! | [`runtime`] | loading, the interpreter, tiering, exceptions and deoptimization |
//! | [`probes`] | what lets tools watch the program |
//!
//! These crates are internal, and their API may change in any release. They know neither the class library's native
//! side nor the compilers, which plug in when the VM is [`create`]d.

pub use derny_base as base;
pub use derny_code as code;
pub use derny_heap as heap;
pub use derny_model as model;
pub use derny_probes as probes;
pub use derny_runtime as runtime;
pub use derny_runtime::prelude;
pub use derny_threads as threads;

/// Creates this process's VM, with the tools that have been installed, and attaches the calling thread to it. No Java
/// code has run on return.
pub fn create(
    options: base::options::Options,
    library: &'static dyn runtime::library::Library,
    compilers: runtime::tiering::Compilers,
) -> Result<&'static mut threads::Thread<'static>, String> {
    runtime::start(options, library, compilers, probes::watcher())
}
