//! `java.lang.Thread`: how one starts and ends, which ones are alive, and its natives.

pub mod dump;
mod lifecycle;
pub mod registry;

use std::time::Duration;

use derny_vm::frames::{JavaFrame, java_frames};
use derny_vm::known_members;
use derny_vm::object::{Obj, strings};
use derny_vm::runtime::errors::{ILLEGAL_ARGUMENT, OrThrow, Result, UNSUPPORTED_OPERATION};
use derny_vm::threads::parker::Parker;
use derny_vm::threads::safepoint::stop_the_world;
use derny_vm::threads::{Handle, Thread};
pub use lifecycle::{adopt_current, create_main_thread, exit_current, system_group, wait_for_non_daemon_threads};

use crate::exports::{NativeTable, jvm_exports, native_table, to_c_string};
use crate::marshal::object_array;

known_members! {
    THREAD = "java/lang/Thread" {
        field NAME = "name" "Ljava/lang/String;";
        field ID = "tid" "J";
        field DAEMON = "daemon" "Z";
        field PRIORITY = "priority" "I";
        field STACK_SIZE = "stackSize" "J";
        field PARK_BLOCKER = "parkBlocker" "Ljava/lang/Object;";
        method CONSTRUCT_NAMED = "<init>" "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V";
        method CONSTRUCT_UNNAMED = "<init>" "(Ljava/lang/ThreadGroup;Ljava/lang/Runnable;)V";
        method RUN = "run" "()V";
        method EXIT = "exit" "()V";
        method DISPATCH_UNCAUGHT = "dispatchUncaughtException" "(Ljava/lang/Throwable;)V";
    }
    THREAD_GROUP = "java/lang/ThreadGroup" {
        method GROUP_ADD = "add" "(Ljava/lang/Thread;)V";
    }
    STACK_TRACE = "[Ljava/lang/StackTraceElement;" {}
}

pub fn name_of(thread: Obj) -> String {
    thread.get_ref(NAME.offset()).map(strings::to_rust).unwrap_or_default()
}

/// The frames of a thread that a stack trace shows.
pub fn visible_frames(thread: &Thread) -> impl Iterator<Item = JavaFrame> {
    java_frames(thread).filter(|frame| !frame.method.has(derny_vm::classes::Mark::Hidden))
}

fn current_thread(t: &mut Thread) -> Option<Handle> {
    t.object().map(|object| t.handle(object))
}

fn holds_lock(t: &mut Thread, _class: usize, object: Option<Handle>) -> Result<bool> {
    object.or_throw(t).map(|object| t.holds_lock(object.get(t)))
}

pub static NATIVES: NativeTable = native_table! {
    "java/lang/Thread" {
        "currentThread" "()Ljava/lang/Thread;" => current_thread,
        "holdsLock" "(Ljava/lang/Object;)Z" => holds_lock,
    }
};

#[unsafe(no_mangle)]
extern "C" fn JVM_Yield() {
    std::thread::yield_now();
}

/// The library keeps the number. As on HotSpot for Linux, the scheduler never hears of it.
#[unsafe(no_mangle)]
extern "C" fn JVM_SetThreadPriority() {}

jvm_exports! {
    fn JVM_CurrentThread(t) -> Option<Handle> {
        current_thread(t)
    }

    fn JVM_HoldsLock(t, class: usize, object: Option<Handle>) -> Result<bool> {
        holds_lock(t, class, object)
    }

    fn JVM_StartThread(t, thread: Handle) -> Result<()> {
        lifecycle::start(t, thread)
    }

    fn JVM_Sleep(t, _class: usize, milliseconds: i64) -> Result<()> {
        match u64::try_from(milliseconds) {
            Ok(0) if !t.is_interrupted() => {
                t.while_stopped(std::thread::yield_now);
                Ok(())
            }
            Ok(milliseconds) => t.sleep(Duration::from_millis(milliseconds)),
            Err(_) => ILLEGAL_ARGUMENT.throw(t, "timeout value is negative"),
        }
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
            if t.object() == Some(thread.get(t)) && libc::gettid() != libc::getpid() {
                libc::prctl(libc::PR_SET_NAME, name.as_ptr());
            }
        }
    }

    fn JVM_GetAllThreads(t) -> Result<Handle> {
        let threads = registry::live_threads(t);
        object_array(t, &THREAD, &threads, |_, &thread| Ok(thread))
    }

    /// A thread that is not alive gets null for its trace.
    fn JVM_DumpThreads(t, _class: usize, threads: Option<Handle>) -> Result<Handle> {
        let threads = threads.or_throw(t)?;
        let mut stacks: Vec<Option<Vec<JavaFrame>>> = (0..threads.get(t).length()).map(|_| None).collect();
        stop_the_world(t, |world| {
            for thread in world.threads() {
                for (index, stack) in stacks.iter_mut().enumerate() {
                    if thread.object().is_some() && threads.get(thread).element(index) == thread.object() {
                        *stack = Some(visible_frames(thread).collect());
                    }
                }
            }
        });
        object_array(t, &STACK_TRACE, &stacks, |t, stack| {
            stack.as_ref().map(|frames| crate::stack::trace_elements(t, frames)).transpose()
        })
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
