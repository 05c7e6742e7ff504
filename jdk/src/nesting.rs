//! A thread-local stack that native code can still reach while its thread ends, when Rust's destructors have run.
//!
//! It must not know the VM.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

/// It needs no destructor, as it holds no memory while it is empty.
pub struct Nesting<T>(RefCell<ManuallyDrop<Vec<T>>>);

impl<T> Nesting<T> {
    pub const fn new() -> Self {
        Self(RefCell::new(ManuallyDrop::new(Vec::new())))
    }

    /// Runs `body` with `entry` on the stack, and tells it the entry's index.
    pub fn with_entry<R>(&self, entry: T, body: impl FnOnce(usize) -> R) -> R {
        let index = self.0.borrow().len();
        self.0.borrow_mut().push(entry);
        let result = body(index);
        let entries = &mut **self.0.borrow_mut();
        entries.pop();
        entries.shrink_to(2 * index);
        result
    }

    pub fn inspect<R>(&self, look: impl FnOnce(&mut [T]) -> R) -> R {
        look(&mut self.0.borrow_mut())
    }
}
