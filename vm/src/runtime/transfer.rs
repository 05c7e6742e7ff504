//! Leaving a runtime call for somewhere other than its return address: a handler, other code, or new frames.

use crate::threads::Thread;

/// The runtime stub carries this out once Rust has returned, so the words may overwrite the stack that Rust used.
#[repr(C)]
#[derive(Default)]
pub(crate) struct Transfer {
    /// Zero when the call is to return as usual.
    pub pc: usize,
    pub fp: usize,
    pub sp: usize,
    /// Goes to both result registers.
    pub result: usize,
    pub words_source: usize,
    pub words_target: usize,
    pub word_count: usize,
    words: Vec<usize>,
}

impl Thread {
    /// The thread must not stop between this and the end of the runtime call.
    pub(crate) fn transfer_to(&mut self, pc: usize, fp: usize, sp: usize, result: usize) {
        let transfer = &mut self.transfer;
        (transfer.pc, transfer.fp, transfer.sp, transfer.result, transfer.word_count) = (pc, fp, sp, result, 0);
    }

    /// Has the transfer store `words` from `target` upwards.
    pub(crate) fn transfer_words(&mut self, target: usize, words: &[usize]) {
        let transfer = &mut self.transfer;
        words.clone_into(&mut transfer.words);
        (transfer.words_source, transfer.words_target) = (transfer.words.as_ptr().addr(), target);
        transfer.word_count = words.len();
    }
}
