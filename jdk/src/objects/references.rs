//! `java.lang.ref`, and what `Runtime` asks of the collector.

use derny_vm::base::clock;
use derny_vm::base::options::options;
use derny_vm::heap;
use derny_vm::heap::references;
use derny_vm::model::classes::known::REFERENCE_REFERENT;
use derny_vm::model::handles::Handle;
use derny_vm::probes::{SyncKind, report};
use derny_vm::runtime::collection;
use derny_vm::threads::{Thread, schedule};

use crate::exports::{NativeTable, enter_current, jvm_exports, native_table};

fn refers_to(t: &mut Thread, reference: Handle, object: Option<Handle>) -> bool {
    reference.get(t).get_ref(&REFERENCE_REFERENT) == object.map(|object| object.get(t))
}

fn clear(t: &mut Thread, reference: Handle) {
    reference.set_field(t, &REFERENCE_REFERENT, None);
}

pub static NATIVES: NativeTable = native_table! {
    "java/lang/ref/Reference" {
        "refersTo0" "(Ljava/lang/Object;)Z" => refers_to,
        "clear0" "()V" => clear,
    }
    "java/lang/ref/PhantomReference" {
        "refersTo0" "(Ljava/lang/Object;)Z" => refers_to,
        "clear0" "()V" => clear,
    }
};

jvm_exports! {
    fn JVM_ReferenceRefersTo(t, reference: Handle, object: Option<Handle>) -> bool {
        refers_to(t, reference, object)
    }

    fn JVM_PhantomReferenceRefersTo(t, reference: Handle, object: Option<Handle>) -> bool {
        refers_to(t, reference, object)
    }

    fn JVM_ReferenceClear(t, reference: Handle) {
        clear(t, reference);
    }

    fn JVM_GetAndClearReferencePendingList(t) -> Option<Handle<'s>> {
        let pending = references::take_pending(t);
        report::acquire(t, SyncKind::References, None, 0);
        pending
    }

    fn JVM_HasReferencePendingList(_) -> bool {
        references::has_pending()
    }

    fn JVM_WaitForReferencePendingList(t) {
        collection::wait_for_pending(t);
    }
}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsFinalizationEnabled() -> bool {
    options().finalization
}

/// HotSpot counts finalizations for its flight recorder.
#[unsafe(no_mangle)]
extern "C" fn JVM_ReportFinalizationComplete() {}

#[unsafe(no_mangle)]
extern "C" fn JVM_GC() {
    if !options().flags.disable_explicit_gc {
        enter_current(|t| {
            collection::collect_all(t, heap::Cause::Requested);
            derny_vm::probes::collections::tell_on_request(t);
            schedule::in_control().inspect(|scheduler| scheduler.collected_on_request(t));
        });
    }
}

#[unsafe(no_mangle)]
extern "C" fn JVM_TotalMemory() -> usize {
    enter_current(|_| heap::usage().committed)
}

#[unsafe(no_mangle)]
extern "C" fn JVM_FreeMemory() -> usize {
    enter_current(|_| {
        let usage = heap::usage();
        usage.committed.saturating_sub(usage.used)
    })
}

#[unsafe(no_mangle)]
extern "C" fn JVM_MaxMemory() -> usize {
    enter_current(|_| heap::usage().max)
}

/// The milliseconds since the whole heap was last examined.
#[unsafe(no_mangle)]
extern "C" fn JVM_MaxObjectInspectionAge() -> u64 {
    enter_current(|_| {
        heap::statistics().last_full_collection.map_or_else(clock::uptime, |end| end.elapsed()).as_millis() as u64
    })
}
