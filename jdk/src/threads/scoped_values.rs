//! What `ScopedValue` keeps in the VM: a cache for each thread, and the bindings that lie in its frames.

use derny_vm::code::frames::{java_frames, reference_local};
use derny_vm::model::classes::known::THREAD_VM_SCOPED_VALUE_CACHE as CACHE;
use derny_vm::model::handles::Handle;
use derny_vm::model::known_members;
use derny_vm::threads::Thread;

use super::THREAD;
use crate::exports::{NativeTable, jvm_exports, native_table};

known_members! {
    CARRIER = "java/lang/ScopedValue$Carrier" {}
}

/// The local in which each `runWith` keeps its bindings alive for the VM.
const BINDINGS_SLOT: u16 = 1;

fn cache<'s>(t: &mut Thread<'s>) -> Option<Handle<'s>> {
    t.object()?.get_ref(&CACHE).map(|cache| t.handle(cache))
}

fn set_cache(t: &mut Thread, _class: usize, cache: Option<Handle>) {
    if let Some(thread) = t.object() {
        thread.set_ref(&CACHE, cache.map(|cache| cache.get(t)));
    }
}

pub static NATIVES: NativeTable = native_table! {
    "java/lang/Thread" {
        "scopedValueCache" "()[Ljava/lang/Object;" => cache,
        "setScopedValueCache" "([Ljava/lang/Object;)V" => set_cache,
        "ensureMaterializedForStackWalk" "(Ljava/lang/Object;)V" => |_: &mut Thread| (),
    }
};

/// Passing an object to a native method is all it takes to keep the optimizer from removing it.
#[unsafe(no_mangle)]
extern "C" fn JVM_EnsureMaterializedForStackWalk_func() {}

jvm_exports! {
    fn JVM_ScopedValueCache(t) -> Option<Handle<'s>> {
        cache(t)
    }

    fn JVM_SetScopedValueCache(t, class: usize, cache: Option<Handle>) {
        set_cache(t, class, cache);
    }

    fn JVM_FindScopedValueBindings(t) -> Option<Handle<'s>> {
        let binder = java_frames(t).map(|frame| frame.method).find(|method| {
            method.name() == "runWith" && (THREAD.is(method.class()) || CARRIER.is(method.class()))
        })?;
        reference_local(t, binder, BINDINGS_SLOT).map(|bindings| t.handle(bindings))
    }
}
