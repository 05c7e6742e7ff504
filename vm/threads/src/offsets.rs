//! All that generated code sees of a thread, as offsets from `r15`.

use std::mem::offset_of;

use derny_heap::Tlab;
use derny_model::handles::Mutator;

use crate::probe_state::Mask;
use crate::thread::Thread;

macro_rules! offsets {
    ($($(#[$doc:meta])* $name:ident = $($field:ident).+ $(+ $inner:path)?;)*) => {
        $($(#[$doc])* pub const $name: i32 = (offset_of!(Thread, $($field).+) $(+ $inner)?) as i32;)*
    };
}

offsets! {
    POLL_LIMIT = shared.poll_limit;
    OBJECT = shared.object;
    PLATFORM_OBJECT = shared.platform_object;
    STATE = shared.state;

    TLAB_TOP = tlab + Tlab::TOP;
    TLAB_END = tlab + Tlab::END;
    TLAB_LIMIT = tlab + Tlab::LIMIT;
    HANDLE_TOP = mutator + Mutator::HANDLE_TOP;

    LOCK_BASE = context.locks.base;
    LOCK_TOP = context.locks.top;
    LOCK_END = context.locks.end;
    PENDING_EXCEPTION = context.pending_exception;

    EXIT_FRAME = carrier.exit_frame;
    ARGUMENTS = carrier.arguments;
    POLL_COUNTDOWN = carrier.poll_countdown;
    OWES_EXCEPTION_CHECK = carrier.owes_exception_check;
    CONTINUATION_FRAME = carrier.continuation_frame;
    VALUE_SCRATCH = carrier.value_scratch;
    TRANSFER_PC = carrier.transfer.pc;
    TRANSFER_FP = carrier.transfer.fp;
    TRANSFER_SP = carrier.transfer.sp;
    TRANSFER_RESULT = carrier.transfer.result;
    TRANSFER_SOURCE = carrier.transfer.words_source;
    TRANSFER_TARGET = carrier.transfer.words_target;
    TRANSFER_COUNT = carrier.transfer.word_count;

    MASKS = context.probes.masks;
    WORK_LEFT = context.probes.work_left;
    /// One byte. The 16 bits from here are not zero while the thread is silent.
    IN_SNIPPET = context.probes.is_in_snippet;
    REPORTS_RELEASES = context.probes.reports_releases;
    LEAST_CLEAR = context.probes.least_clear;
    ACQUIRED_CLASSES = context.probes.acquired_classes;
    /// The object, and then the index.
    REMEMBERED = context.probes.remembered;
    UPCALL_DEPTH = context.probes.upcall_depth;
    KNOWS_COLLECTIONS = context.probes.knows_collections;
    JAVA_STATES = context.probes.java_states;
    RECORDS = context.probes.records;
    REPEATS_TABLE = context.probes.repeats.table;
    REPEATS_SINCE = context.probes.repeats.since;
}

pub const fn mask(mask: Mask) -> i32 {
    MASKS + 8 * mask as i32
}
