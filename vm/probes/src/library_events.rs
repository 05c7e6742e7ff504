//! The places in `java.util.concurrent` at which a lock changes hands, or a task passes to an executor's thread,
//! and those at which a virtual thread is started or joined. The names hold for JDK 17, 21 and 25.

use derny_classfile::{Insn, access, descriptor};
use derny_model::classes::{MethodRef, known};
use derny_runtime::watcher::SyncKind::{Lock, SharedLock, Task, ThreadStart, Volatile};

use crate::probe::Subject;
use crate::site::Event::{Acquire, Release};
use crate::site::{Description, Event};

const READ_WRITE_LOCK: &str = "locks/ReentrantReadWriteLock$Sync";
const THREAD_POOL: &str = "ThreadPoolExecutor";
const THREAD_PER_TASK: &str = "ThreadPerTaskExecutor";
const JOIN: &str = "joinNanos";

/// The rest of the class's name.
fn class_of(method: MethodRef) -> Option<&'static str> {
    method.class().lasting_name()?.strip_prefix("java/util/concurrent/")
}

fn is_lock(class: &str) -> bool {
    class.starts_with("locks/ReentrantLock$") || class == READ_WRITE_LOCK
}

/// Whether [`at_instruction`] can find anything in the method.
pub(crate) fn may_be_inside(method: MethodRef) -> bool {
    class_of(method).is_some_and(|class| {
        is_lock(class)
            || [(THREAD_POOL, "runWorker"), (THREAD_PER_TASK, "tryTerminate")].contains(&(class, method.name()))
    }) || is_of_virtual_thread(method, "start")
        || is_of_virtual_thread(method, JOIN)
}

fn is_of_virtual_thread(method: MethodRef, name: &str) -> bool {
    method.name() == name && known::VIRTUAL_THREAD.is(method.class())
}

/// Whether the method has an event about `this` where it returns true.
pub(crate) fn has_event_at_success(method: MethodRef) -> bool {
    takes_shared_lock(method) || is_of_virtual_thread(method, JOIN)
}

pub(crate) fn describe(event: Event, method: MethodRef, bci: usize) -> Description {
    let plain = Description::new(event, method, bci);
    // The field that stands for the end of a virtual thread, or for that of an executor's tasks.
    let name = if method.name() == JOIN { "state" } else { "terminationSignal" };
    let is_on_field = matches!(event, Acquire(Volatile) | Release(Volatile));
    let field = method.class().fields().find(|field| is_on_field && field.name() == name);
    field.map_or(plain, |found| Description { field, kind: found.kind, ..plain })
}

fn takes_shared_lock(method: MethodRef) -> bool {
    matches!(method.name(), "tryAcquireShared" | "fullTryAcquireShared" | "tryReadLock")
        && class_of(method) == Some(READ_WRITE_LOCK)
}

pub(crate) fn at_entry(method: MethodRef) -> Option<(Event, Subject)> {
    match (class_of(method)?, method.name()) {
        (READ_WRITE_LOCK, "tryReleaseShared") => Some((Release(SharedLock), Subject::Local(0))),
        (THREAD_PER_TASK, "taskComplete") => Some((Release(Volatile), Subject::Local(0))),
        ("ForkJoinTask", "fork") => Some((Release(Task), Subject::Local(0))),
        ("ForkJoinTask", "doExec") => Some((Acquire(Task), Subject::Local(0))),
        (THREAD_POOL, "execute")
        | ("ScheduledThreadPoolExecutor", "delayedExecute")
        | ("ForkJoinPool", "externalSubmit" | "poolSubmit") => {
            // The task comes last, and no parameter takes two slots.
            let last = descriptor::parameters(method.descriptor()).count() as u8;
            (!method.is(access::STATIC)).then_some((Release(Task), Subject::Local(last)))
        }
        _ => None,
    }
}

/// What happens just before the instruction.
pub(crate) fn at_instruction(method: MethodRef, bci: usize, insn: Insn) -> Option<(Event, Subject)> {
    match insn {
        // A lock has an owner from its outermost entry to its outermost exit, except while a `Condition` waits.
        Insn::Invoke(_, index) => match method.pool().member(index).name {
            "setExclusiveOwnerThread" if method.name() == "tryRelease" => Some((Release(Lock), Subject::Operand(1))),
            "setExclusiveOwnerThread" => Some((Acquire(Lock), Subject::Operand(1))),
            "beforeExecute" => Some((Acquire(Task), Subject::Operand(0))),
            // It has found no task left, and is about to say so.
            "compareAndSet" if method.name() == "tryTerminate" => Some((Acquire(Volatile), Subject::Local(0))),
            "submitRunContinuation" | "externalSubmitRunContinuationOrThrow" => {
                Some((Release(ThreadStart), Subject::Operand(0)))
            }
            _ => None,
        },
        Insn::Return(_) if has_event_at_success(method) => {
            let kind = if takes_shared_lock(method) { SharedLock } else { Volatile };
            let result = method.body().code().instructions_between(0, bci).last()?.1;
            matches!(result, Insn::Int(1) | Insn::Long(1)).then_some((Acquire(kind), Subject::Local(0)))
        }
        _ => None,
    }
}
