//! What `HotSpotDiagnosticMXBean.dumpThreads` asks about each thread in JDK 25. Virtual threads are among them.

use derny_vm::model::classes::known;
use derny_vm::model::handles::{Global, Handle};
use derny_vm::model::known_members;
use derny_vm::prelude::*;
use derny_vm::runtime::calls::call;
use derny_vm::runtime::errors::Result;
use derny_vm::runtime::objects::allocate_instance;
use derny_vm::threads::Status;

use crate::exports::jvm_exports;
use crate::marshal::object_array;
use crate::stack::trace_elements;
use crate::threads::snapshot::take_snapshot;

known_members! {
    SNAPSHOT = "jdk/internal/vm/ThreadSnapshot" {
        field NAME = "name" "Ljava/lang/String;";
        field STATUS = "threadStatus" "I";
        field CARRIER = "carrierThread" "Ljava/lang/Thread;";
        field TRACE = "stackTrace" "[Ljava/lang/StackTraceElement;";
        field LOCKS = "locks" "[Ljdk/internal/vm/ThreadSnapshot$ThreadLock;";
        field BLOCKER = "blockerObject" "Ljava/lang/Object;";
        field BLOCKER_SORT = "blockerTypeOrdinal" "I";
    }
    ELEMENT = "java/lang/StackTraceElement" {
        method CHOOSE_FORMATS = "of" "([Ljava/lang/StackTraceElement;)[Ljava/lang/StackTraceElement;";
    }
    LOCK = "jdk/internal/vm/ThreadSnapshot$ThreadLock" {
        field LOCK_DEPTH = "depth" "I";
        field LOCK_OBJECT = "obj" "Ljava/lang/Object;";
    }
}

/// The ordinals of the library's `BlockerLockType`.
const PARKED: i32 = 0;
const ENTERING: i32 = 1;
const WAITING: i32 = 2;

jvm_exports! {
    /// Null if the thread is not alive.
    fn JVM_CreateThreadSnapshot(t, thread: Handle) -> Result<Option<Handle<'s>>> {
        let (class, lock_class) = (SNAPSHOT.initialized(t)?, LOCK.initialized(t)?);
        let Some(snapshot) = take_snapshot(t, thread) else { return Ok(None) };
        let (trace, monitors) = (trace_elements(t, &snapshot.frames)?, snapshot.owned_monitors(t));
        let choose_formats = CHOOSE_FORMATS.get(t)?;
        call(t, choose_formats, &[trace.into()])?;
        let locks = object_array(t, &LOCK, &monitors, |t, &(monitor, depth)| {
            let lock = allocate_instance(t, lock_class)?;
            lock.set_field(t, &LOCK_OBJECT, monitor);
            lock.get(t).set(&LOCK_DEPTH, depth);
            Ok(lock)
        })?;
        let blocker_sort = match snapshot.status {
            _ if snapshot.is_parked => PARKED,
            status if status == Status::Blocked as i32 => ENTERING,
            _ => WAITING,
        };
        let result = allocate_instance(t, class)?;
        result.set_field(t, &NAME, thread.field(t, &known::THREAD_NAME));
        result.set_field(t, &CARRIER, snapshot.carrier.as_ref().map(Global::handle));
        result.set_field(t, &TRACE, trace);
        result.set_field(t, &LOCKS, locks);
        result.set_field(t, &BLOCKER, snapshot.awaited.as_ref().map(Global::handle));
        result.get(t).set(&BLOCKER_SORT, blocker_sort);
        result.get(t).set(&STATUS, snapshot.status);
        Ok(Some(result))
    }
}
