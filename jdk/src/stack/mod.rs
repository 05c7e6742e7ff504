//! What the library learns from a thread's frames.
//!
//! `backtraces` records where a throwable was made, `elements` turns frames into `StackTraceElement`s, `walker` feeds
//! `StackWalker` with `frame_info` objects, and `callers` answers who is calling.
//!
//! It must not know `java.lang.Thread`.

mod backtraces;
mod callers;
mod elements;
mod frame_info;
mod walker;

pub use backtraces::{backtrace, backtrace_top, fill_in};
pub use elements::trace_elements;

use crate::exports::{NativeTable, native_table};

pub static NATIVES: NativeTable = native_table! {
    "java/lang/StackTraceElement" {
        "initStackTraceElements" "([Ljava/lang/StackTraceElement;Ljava/lang/Throwable;)V"
            => backtraces::fill_from_throwable,
        "initStackTraceElements" "([Ljava/lang/StackTraceElement;Ljava/lang/Object;I)V"
            => backtraces::fill_from_backtrace,
    }
    "java/lang/StackStreamFactory$AbstractStackWalker" {
        "callStackWalk" "(JIII[Ljava/lang/Object;)Ljava/lang/Object;" => walker::begin,
        "callStackWalk"
            "(JILjdk/internal/vm/ContinuationScope;Ljdk/internal/vm/Continuation;II[Ljava/lang/Object;)\
             Ljava/lang/Object;"
            => walker::begin_in_continuation,
        "callStackWalk"
            "(IILjdk/internal/vm/ContinuationScope;Ljdk/internal/vm/Continuation;II[Ljava/lang/Object;)\
             Ljava/lang/Object;"
            => walker::begin_in_continuation,
        "setContinuation" "(J[Ljava/lang/Object;Ljdk/internal/vm/Continuation;)V" => walker::go_on_in,
        "fetchStackFrames" "(JJII[Ljava/lang/Object;)I" => walker::fetch_giving_end,
        "fetchStackFrames" "(IJIII[Ljava/lang/Object;)I" => walker::fetch_giving_count,
    }
};
