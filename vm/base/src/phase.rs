//! Whether the user's program has begun. Before it, Derny may be compiling a source file or a tool.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

static IS_PREPARING: AtomicBool = AtomicBool::new(false);

/// Whether the Java code that runs now is Derny's own business.
#[inline]
pub fn is_preparing() -> bool {
    IS_PREPARING.load(Relaxed)
}

pub fn set_preparing(is_preparing: bool) {
    IS_PREPARING.store(is_preparing, Relaxed);
}
