//! The class library, as the VM sees it.

use std::ffi::c_void;
use std::sync::OnceLock;

use derny_model::classes::{LoaderRef, MethodRef};
use derny_threads::{Result, Thread};

/// The function behind a native method. It takes JNI's arguments: the thread as `JNIEnv`, the receiver or class, and
/// the method's own, with references as handles.
#[derive(Clone, Copy, Debug)]
pub enum Native {
    /// Runs with the thread stopped, as all foreign code does.
    Foreign(usize),
    /// Part of the VM: runs with the thread running.
    Internal(usize),
    /// Generated code that takes Java's arguments as they are, and so needs no wrapper.
    Generated(usize),
}

/// What the VM needs from the class library's side.
pub trait Library: Sync {
    /// The bytes of a class of the boot loader, and where they came from.
    fn boot_class(&self, t: &mut Thread, name: &str) -> Option<(Box<[u8]>, String)>;
    /// Finds the function for a native method that has none registered, or throws `UnsatisfiedLinkError`.
    fn find_native(&self, t: &mut Thread, method: MethodRef) -> Result<Native>;
    /// Whether a built-in `loader` would find the class `name` marked as a value class. It may miss some, and loads none.
    fn is_marked_value(&self, loader: LoaderRef, name: &str) -> bool;
    /// The table that each thread's `JNIEnv` points to.
    fn jni_functions(&self) -> *const c_void;
    /// The highest major version of class files that the library supports.
    fn newest_class_version(&self) -> u16;
    /// Ends the process as `Runtime.halt` does.
    fn exit(&self, status: i32) -> !;
}

static LIBRARY: OnceLock<&dyn Library> = OnceLock::new();

pub(crate) fn library() -> &'static dyn Library {
    *LIBRARY.get().expect("the VM has been created")
}

pub(crate) fn install(library: &'static dyn Library) {
    LIBRARY.get_or_init(|| library);
}
