//! `java.lang.Thread`: how one starts and ends, which ones are alive, and its natives.
//!
//! It must not know signals, JNI or management, which all attach threads through it.

pub mod dump;
mod lifecycle;
pub mod registry;
pub mod scoped_values;
pub mod snapshot;
pub mod virtual_threads;

use std::sync::atomic::AtomicI64;
use std::time::Duration;

use derny_vm::code::frames::{JavaFrame, StackView};
use derny_vm::model::classes::known::ThreadField;
use derny_vm::model::classes::{Mark, known};
use derny_vm::model::handles::Handle;
use derny_vm::model::known_members;
use derny_vm::model::object::Obj;
use derny_vm::prelude::*;
use derny_vm::probes::{SyncKind, report};
use derny_vm::runtime::collection::unloading;
use derny_vm::runtime::errors::{ILLEGAL_ARGUMENT, OrThrow, Result, UNSUPPORTED_OPERATION};
use derny_vm::runtime::monitors;
use derny_vm::runtime::objects::strings;
use derny_vm::threads::safepoint::{handshake, stop_the_world};
pub use derny_vm::threads::virtual_threads::is_virtual;
use derny_vm::threads::{Parker, Thread};
pub use lifecycle::{adopt_current, create_main_thread, exit_current, system_group, wait_for_non_daemon_threads};

use crate::exports::{NativeTable, jvm_exports, native_table, to_c_string};
use crate::marshal::{handle_array, nullable_array};

known_members! {
    THREAD = "java/lang/Thread" {
        field ID = "tid" "J";
        field PARK_BLOCKER = "parkBlocker" "Ljava/lang/Object;";
        method CONSTRUCT_NAMED = "<init>" "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V";
        method CONSTRUCT_UNNAMED = "<init>" "(Ljava/lang/ThreadGroup;Ljava/lang/Runnable;)V";
        method RUN = "run" "()V";
        method EXIT = "exit" "()V";
        method DISPATCH_UNCAUGHT = "dispatchUncaughtException" "(Ljava/lang/Throwable;)V";
    }
    THREAD_GROUP = "java/lang/ThreadGroup" {
        method UNCHECKED_GROUP_CONSTRUCTOR = "<init>" "(Ljava/lang/Void;Ljava/lang/ThreadGroup;Ljava/lang/String;)V";
        // In 17, where a group lists its threads.
        method GROUP_ADD = "add" "(Ljava/lang/Thread;)V";
    }
    STACK_TRACE = "[Ljava/lang/StackTraceElement;" {}
}

static DAEMON: ThreadField = ThreadField::new("daemon", "Z");
static PRIORITY: ThreadField = ThreadField::new("priority", "I");
static STACK_SIZE: ThreadField = ThreadField::new("stackSize", "J");

const NORMAL_PRIORITY: i32 = 5;

/// Since 21 the library draws thread IDs from this counter.
static NEXT_ID: AtomicI64 = AtomicI64::new(1);

fn is_daemon(thread: Obj) -> bool {
    DAEMON.get::<u8>(thread) != 0
}

pub fn name_of(thread: Obj) -> String {
    thread.get_ref(&known::THREAD_NAME).map(strings::to_rust).unwrap_or_default()
}

/// The stack of `wanted`, if it is the platform thread that `thread` is, or is mounted on it.
fn view_of<'t>(thread: &'t Thread, wanted: Obj) -> Option<StackView<'t>> {
    if thread.platform_object() == Some(wanted) {
        return Some(StackView::of_platform_thread(thread));
    }
    (thread.object() == Some(wanted)).then(|| StackView::of_mounted_thread(thread))?
}

/// The frames that a stack trace shows.
fn visible_frames(view: &StackView) -> Vec<JavaFrame> {
    view.java_frames().filter(is_visible).collect()
}

fn is_visible(frame: &JavaFrame) -> bool {
    !frame.method.has(Mark::Hidden)
}

fn current_thread<'s>(t: &mut Thread<'s>) -> Option<Handle<'s>> {
    t.object().map(|object| t.handle(object))
}

fn current_carrier<'s>(t: &mut Thread<'s>) -> Option<Handle<'s>> {
    t.platform_object().map(|object| t.handle(object))
}

fn holds_lock(t: &mut Thread, _class: usize, object: Option<Handle>) -> Result<bool> {
    object.or_throw(t).map(|object| t.holds_lock(object.get(t)))
}

fn sleep(t: &mut Thread, amount: i64, unit: fn(u64) -> Duration) -> Result<()> {
    match u64::try_from(amount) {
        Ok(0) if !t.is_interrupted() => {
            t.give_way();
            Ok(())
        }
        Ok(amount) => monitors::sleep(t, unit(amount)).or_throw(t),
        Err(_) => ILLEGAL_ARGUMENT.throw(t, "timeout value is negative"),
    }
}

/// The frames of the thread, if it is alive, in each element of `threads`.
fn stacks_of(t: &mut Thread, threads: Handle) -> Vec<Option<Vec<JavaFrame>>> {
    let stack_in =
        |thread: &Thread, index| Some(visible_frames(&view_of(thread, threads.get(thread).element(index)?)?));
    if threads.get(t).length() == 1 {
        let only = threads.element(t, 0);
        return vec![only.and_then(|only| handshake(t, only, |thread| stack_in(thread, 0))?)];
    }
    let mut stacks = vec![None; threads.get(t).length()];
    stop_the_world(t, |world| {
        for thread in world.threads() {
            for (index, stack) in stacks.iter_mut().enumerate() {
                *stack = stack.take().or_else(|| stack_in(thread, index));
            }
        }
    });
    stacks
}

/// A thread that is not alive gets null for its trace.
fn stack_traces<'s>(t: &mut Thread<'s>, threads: Handle) -> Result<Handle<'s>> {
    let _postponement = unloading::postpone();
    let stacks = stacks_of(t, threads);
    nullable_array(t, &STACK_TRACE, &stacks, |t, stack| {
        stack.as_ref().map(|frames| crate::stack::trace_elements(t, frames)).transpose()
    })
}

pub static NATIVES: NativeTable = native_table! {
    "java/lang/Thread" {
        "currentThread" "()Ljava/lang/Thread;" => current_thread,
        "currentCarrierThread" "()Ljava/lang/Thread;" => current_carrier,
        // In 21 this is bound to `JVM_Sleep`, whose unit in 17 is the millisecond.
        "sleep0" "(J)V" => |t: &mut Thread, _class: usize, amount: i64| sleep(t, amount, Duration::from_nanos),
        "holdsLock" "(Ljava/lang/Object;)Z" => holds_lock,
    }
};

/// The library keeps the number. As on HotSpot for Linux, the scheduler never hears of it.
#[unsafe(no_mangle)]
extern "C" fn JVM_SetThreadPriority() {}

#[unsafe(no_mangle)]
extern "C" fn JVM_GetNextThreadIdOffset() -> *mut i64 {
    NEXT_ID.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsContinuationsSupported() -> bool {
    true
}

jvm_exports! {
    fn JVM_CurrentCarrierThread(t) -> Option<Handle<'s>> {
        current_carrier(t)
    }

    fn JVM_CurrentThread(t) -> Option<Handle<'s>> {
        current_thread(t)
    }

    fn JVM_HoldsLock(t, class: usize, object: Option<Handle>) -> Result<bool> {
        holds_lock(t, class, object)
    }

    fn JVM_StartThread(t, thread: Handle) -> Result<()> {
        lifecycle::start(t, thread)
    }

    /// The first updates of 17 ask this. Later ones read `eetop` themselves.
    fn JVM_IsThreadAlive(t, thread: Handle) -> bool {
        let is_alive = Parker::of(thread.get(t)).is_some();
        report::acquire(t, SyncKind::Volatile, Some(thread), known::THREAD_EETOP.offset());
        is_alive
    }

    fn JVM_Yield(t) {
        t.give_way();
    }

    fn JVM_Sleep(t, _class: usize, milliseconds: i64) -> Result<()> {
        sleep(t, milliseconds, Duration::from_millis)
    }

    fn JVM_SleepNanos(t, _class: usize, nanoseconds: i64) -> Result<()> {
        sleep(t, nanoseconds, Duration::from_nanos)
    }

    fn JVM_Interrupt(t, thread: Handle) {
        if let Some(parker) = Parker::of(thread.get(t)) {
            parker.interrupt();
        }
    }

    /// A thread names only itself, and the first thread keeps the program's name.
    fn JVM_SetNativeThreadName(t, thread: Handle, name: Handle) {
        let name = to_c_string(&strings::to_rust(name.get(t)));
        // SAFETY: these calls have no preconditions but a string, which the kernel shortens.
        unsafe {
            if t.platform_object() == Some(thread.get(t)) && libc::gettid() != libc::getpid() {
                libc::prctl(libc::PR_SET_NAME, name.as_ptr());
            }
        }
    }

    fn JVM_GetAllThreads(t) -> Result<Handle<'s>> {
        let threads = registry::live_threads(t);
        handle_array(t, &THREAD, &threads)
    }

    fn JVM_DumpThreads(t, _class: usize, threads: Option<Handle>) -> Result<Handle<'s>> {
        threads.or_throw(t).and_then(|threads| stack_traces(t, threads))
    }

    fn JVM_GetStackTrace(t, thread: Handle) -> Result<Option<Handle<'s>>> {
        let threads = handle_array(t, &THREAD, &[thread])?;
        Ok(stack_traces(t, threads)?.element(t, 0))
    }

    fn JVM_StopThread(t) -> Result<()> {
        UNSUPPORTED_OPERATION.throw(t, "Derny does not support Thread.stop")
    }

    fn JVM_SuspendThread(t) -> Result<()> {
        UNSUPPORTED_OPERATION.throw(t, "Derny does not support Thread.suspend")
    }

    fn JVM_ResumeThread(t) -> Result<()> {
        UNSUPPORTED_OPERATION.throw(t, "Derny does not support Thread.resume")
    }
}
