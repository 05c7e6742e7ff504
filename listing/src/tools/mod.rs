//! Tells perf and GDB about generated code: `-XX:+PerfMap`, `DumpPerfMapAtExit`, `PerfJitDump` and `GdbJit`.

mod elf_image;
mod gdb;
mod jit_dump;
mod perf_map;
mod symbol;
mod tool_file;
mod unwinding;

use derny_vm::base::options::Flags;
use derny_vm::code::cache::Blob;
use derny_vm::code::observers::Observer;
use perf_map::{PerfMap, Writing};
pub use unwinding::FrameState;

use crate::SavedCode;

/// The observers that the flags ask for. Their files are opened now, so that a bad path is refused before `main`.
pub fn observers(flags: &Flags) -> Result<Vec<Box<dyn Observer>>, String> {
    let mut observers: Vec<Box<dyn Observer>> = Vec::new();
    // Both write the same file, and the first leaves nothing to add at exit.
    if flags.perf_map {
        observers.push(Box::new(PerfMap::create(Writing::AsCodeIsMade)?));
    } else if flags.dump_perf_map_at_exit {
        observers.push(Box::new(PerfMap::create(Writing::AtExit)?));
    }
    if flags.perf_jit_dump {
        observers.push(Box::new(jit_dump::JitDump::create()?));
    }
    if flags.gdb_jit {
        observers.push(Box::new(gdb::Debugger));
    }
    Ok(observers)
}

/// The offsets at which the code's frame changes, for a profiler that has interrupted it.
pub fn frame_states_of(saved: &SavedCode, blob: &Blob) -> Vec<(u32, FrameState)> {
    let symbol = symbol::Symbol::of(saved.as_new(blob));
    unwinding::frame_states(&symbol.code, symbol.frame)
}
