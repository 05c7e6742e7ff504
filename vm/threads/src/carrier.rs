//! The part of a thread that belongs to the system's thread: its stack, and the words in which generated code and
//! Rust pass things to each other.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::{io, ptr};

use derny_base::memory::Mapping;
use derny_base::options::flags;
use derny_model::handles::Global;

use crate::monitor::Backoff;
use crate::thread::Thread;

/// The part of each stack that Java frames leave free, for Rust, native code and building a `StackOverflowError`.
pub(crate) const STACK_RESERVE: usize = 256 << 10;

const SIGNAL_STACK: usize = 128 << 10;

/// Room for each parameter of the longest scalarized list.
pub const SCRATCH_WORDS: usize = 48;

#[repr(C)]
pub struct Carrier {
    /// The frame through which this thread last left Java code, or zero.
    pub(crate) exit_frame: usize,
    /// What generated code hands to a runtime entry.
    pub(crate) arguments: [usize; 4],
    /// Polls left until `-XX:+DeoptimizeALot` or `-XX:+RefineALot` acts.
    pub poll_countdown: i32,
    /// How many JNI critical regions the thread is in.
    pub critical_depth: u32,
    /// For `-Xcheck:jni`: native code has called a Java method, and has yet to ask whether that threw.
    pub owes_exception_check: bool,
    /// The limit has been lowered for a method that must not be cut short.
    pub uses_reserved_stack: bool,
    pub(crate) transfer: Transfer,
    /// Where the entries of methods with values park arguments, for a few instructions.
    pub value_scratch: [usize; SCRATCH_WORDS],
    /// The frame through which the innermost continuation was entered, or zero.
    pub(crate) continuation_frame: usize,
    pub(crate) to_unblock: Option<Global>,
    pub(crate) backoff: Backoff,
    pub(crate) stack_limit: usize,
    stack: Range<usize>,
    pub(crate) signal_stack: Mapping,
}

/// Leaving a runtime call for somewhere other than its return address: a handler, other code, or new frames.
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

fn stack_of_current_thread() -> Range<usize> {
    let (mut start, mut size) = (ptr::null_mut(), 0);
    // SAFETY: the attributes are initialized by the first call and destroyed by the last.
    unsafe {
        let mut attributes = std::mem::zeroed();
        libc::pthread_getattr_np(libc::pthread_self(), &raw mut attributes);
        libc::pthread_attr_getstack(&raw const attributes, &raw mut start, &raw mut size);
        libc::pthread_attr_destroy(&raw mut attributes);
    }
    start as usize..start as usize + size
}

impl Carrier {
    pub(crate) fn of_calling_thread() -> io::Result<Self> {
        let stack = stack_of_current_thread();
        Ok(Self {
            exit_frame: 0,
            arguments: [0; 4],
            poll_countdown: flags().stress_interval.min(i32::MAX as usize) as i32,
            critical_depth: 0,
            owes_exception_check: false,
            uses_reserved_stack: false,
            transfer: Transfer::default(),
            value_scratch: [0; SCRATCH_WORDS],
            continuation_frame: 0,
            to_unblock: None,
            backoff: Backoff::default(),
            stack_limit: stack.start + STACK_RESERVE.min(stack.len() / 4 * 3),
            stack,
            signal_stack: Mapping::anywhere(SIGNAL_STACK)?,
        })
    }
}

impl<'s> Thread<'s> {
    /// The frame pointer of the frame through which the thread last left Java code, or zero.
    #[inline]
    pub fn exit_frame(&self) -> usize {
        self.carrier.exit_frame
    }

    /// The frame pointer of the frame through which the innermost continuation was entered, or zero.
    #[inline]
    pub fn continuation_frame(&self) -> usize {
        self.carrier.continuation_frame
    }

    /// What generated code has handed to the runtime entry or probe that is running.
    #[inline(always)]
    pub fn arguments(&self) -> &[usize; 4] {
        &self.carrier.arguments
    }

    pub fn is_in_critical_region(&self) -> bool {
        self.carrier.critical_depth > 0
    }

    pub fn stack(&self) -> Range<usize> {
        self.carrier.stack.clone()
    }

    /// Java frames end above this.
    pub fn stack_limit(&self) -> usize {
        self.carrier.stack_limit
    }

    /// Runs `body` with the stack overflowing at `limit`.
    pub fn with_stack_limit<R>(&mut self, limit: usize, body: impl FnOnce(&mut Self) -> R) -> R {
        let usual = self.set_stack_limit(limit);
        let result = body(self);
        self.set_stack_limit(usual);
        result
    }

    /// Gives the earlier limit. It loses no request to stop.
    fn set_stack_limit(&mut self, limit: usize) -> usize {
        _ = self.shared.poll_limit.compare_exchange(self.carrier.stack_limit, limit, Relaxed, Relaxed);
        std::mem::replace(&mut self.carrier.stack_limit, limit)
    }

    /// Has the runtime call go on at `pc`, with `words` stored from `target` upwards, and `result` in both result
    /// registers.
    ///
    /// # Safety
    /// The code at `pc` expects that frame, and the thread does not stop before the runtime call ends.
    pub unsafe fn transfer_to(
        &mut self,
        pc: usize,
        [fp, sp]: [usize; 2],
        result: usize,
        (target, words): (usize, &[usize]),
    ) {
        let transfer = &mut self.carrier.transfer;
        words.clone_into(&mut transfer.words);
        (transfer.pc, transfer.fp, transfer.sp, transfer.result) = (pc, fp, sp, result);
        (transfer.words_source, transfer.words_target) = (transfer.words.as_ptr().addr(), target);
        transfer.word_count = words.len();
    }
}
