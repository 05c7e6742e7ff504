//! The stack that a snippet gets beyond the program's, so that the program's overflow costs a tool no event.

use crate::thread::Thread;

const SPARE_STACK: usize = 64 << 10;
/// What stays for Rust and for building an error.
const LAST_RESERVE: usize = 64 << 10;

impl<'s> Thread<'s> {
    /// Whether it runs a tool's Java code, and has yet to take the spare stack.
    pub fn has_spare_stack(&self) -> bool {
        self.context.probes.is_in_snippet.get() && !self.context.probes.uses_spare_stack
    }

    /// Where the stack overflows for a snippet.
    pub fn spare_stack_limit(&self) -> usize {
        self.stack_limit().saturating_sub(SPARE_STACK).max(self.stack_limit().min(self.stack().start + LAST_RESERVE))
    }

    pub fn with_spare_stack<R>(&mut self, body: impl FnOnce(&mut Self) -> R) -> R {
        self.context.probes.uses_spare_stack = true;
        let result = self.with_stack_limit(self.spare_stack_limit(), body);
        self.context.probes.uses_spare_stack = false;
        result
    }
}
