//! How listings, profilers and debuggers hear of generated code.

use std::ops::Range;
use std::sync::OnceLock;

use derny_base::phase::is_preparing;

use crate::cache::Blob;
use crate::notes::Notes;
use crate::optimized::{Installed, Reason, Request, Scope};

/// One run of a compiler.
#[derive(Clone, Copy)]
pub struct Compilation {
    pub request: Request,
    /// As HotSpot numbers them: 1 is baseline code, 3 is baseline code that gathers a profile, 4 is optimized code.
    pub level: u8,
}

/// Code that has just been put into the cache, and that nothing runs yet.
#[derive(Clone, Copy)]
pub struct NewCode<'a> {
    pub blob: &'a Blob,
    /// They lie at the start of the blob's range.
    pub bytes: &'a [u8],
    pub notes: &'a Notes,
    /// Only baseline and optimized code has one.
    pub compilation: Option<Compilation>,
}

/// How much of the [`Notes`] an observer reads. Each step includes those before it, and slows the compilers further.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    Nothing,
    /// Blocks, bytecodes, probes and the compiler's decisions.
    Positions,
    Opto,
    Ir,
}

/// Its functions are called on any thread, perhaps with locks of the VM held. They must neither run Java code nor
/// allocate in the heap, and in return nothing moves in the heap while `installed` looks at optimized code.
pub trait Observer: Send + Sync {
    fn detail(&self) -> Detail {
        Detail::Ir
    }
    /// Whether to spare it the code that is made while Derny compiles a source file or a tool.
    fn waits_for_program(&self) -> bool {
        false
    }
    /// The calling thread may run generated code from now on.
    fn thread_attached(&self) {}
    fn compilation_started(&self, _: Compilation) {}
    /// The compilation gave no code.
    fn compilation_failed(&self, _: Compilation, _reason: &str) {}
    /// Stubs and the interpreter come first, before any class is loaded.
    fn installed(&self, _: NewCode) {}
    /// A guard has failed in `scope`. `offset` is the return address of its trap.
    fn trapped(&self, _: Installed, _offset: u32, _scope: &Scope, _: Reason) {}
    /// No new call enters the code.
    fn invalidated(&self, _: Installed, _reason: &str) {}
    /// The code is gone.
    fn freed(&self, _: &Blob) {}
    /// Dead classes have left the list of all classes, and their memory is about to be freed. The world is stopped.
    fn freeing_classes(&self) {}
    /// Whether it knows code by its address alone, and so wants the addresses of freed code to rest for a while.
    fn goes_by_address(&self) -> bool {
        false
    }
    /// These have rested, and are about to be used again.
    fn reusing(&self, _: &[Range<usize>]) {}
    /// The process is about to end. Other threads may still be compiling. An error makes the exit status non-zero.
    fn exiting(&self) -> Result<(), String> {
        Ok(())
    }
}

static OBSERVERS: OnceLock<Vec<Box<dyn Observer>>> = OnceLock::new();

/// Call it before the VM is created. Only the first call counts.
pub fn install(observers: Vec<Box<dyn Observer>>) {
    OBSERVERS.get_or_init(|| observers);
}

/// Whether any observer reads so much.
#[inline]
pub fn want(detail: Detail) -> bool {
    all().any(|observer| observer.detail() >= detail)
}

pub fn any_waits_for_program() -> bool {
    OBSERVERS.get().is_some_and(|observers| observers.iter().any(|observer| observer.waits_for_program()))
}

pub fn notify(event: impl FnMut(&'static dyn Observer)) {
    all().filter(|observer| !(is_preparing() && observer.waits_for_program())).for_each(event);
}

pub fn all() -> impl Iterator<Item = &'static dyn Observer> {
    OBSERVERS.get().into_iter().flatten().map(|observer| observer.as_ref())
}

/// Announces the first `length` bytes of `blob`, which nothing runs yet.
pub fn announce(blob: &Blob, length: usize, notes: &Notes, compilation: Option<Compilation>) {
    notify(|observer| {
        // SAFETY: the bytes lie in the blob. They are copied because direct calls may be repointed at any time.
        let bytes = unsafe { std::slice::from_raw_parts(blob.range.start as *const u8, length) }.to_vec();
        observer.installed(NewCode { blob, bytes: &bytes, notes, compilation });
    });
}
