//! The VM's part of the foreign-function API (`java.lang.foreign`).
//!
//! The library takes a C signature apart into primitives and chooses a `storage` for each: a register or a place on the
//! stack. The VM only moves them. `downcalls` generates code that does so for each signature. `upcalls` follow a list of
//! places, after one piece of assembly has stored all argument registers.
//!
//! It must not know JNI.

mod downcalls;
pub mod storage;
mod upcalls;

use derny_vm::threads::Thread;
pub use downcalls::{is_linker, link_to_native};

use crate::exports::{NativeTable, native_table};

pub static NATIVES: NativeTable = native_table! {
    "jdk/internal/foreign/abi/NativeEntryPoint" {
        "registerNatives" "()V" => |_: &mut Thread| (),
        "makeDowncallStub"
            "(Ljava/lang/invoke/MethodType;Ljdk/internal/foreign/abi/ABIDescriptor;\
             [Ljdk/internal/foreign/abi/VMStorage;[Ljdk/internal/foreign/abi/VMStorage;ZIZ)J"
            => downcalls::make,
        "freeDowncallStub0" "(J)Z" => |_: &mut Thread, _class: usize, _stub: usize| true,
    }
    "jdk/internal/foreign/abi/UpcallLinker" {
        "registerNatives" "()V" => |_: &mut Thread| (),
        "makeUpcallStub"
            "(Ljava/lang/invoke/MethodHandle;Ljdk/internal/foreign/abi/ABIDescriptor;\
             Ljdk/internal/foreign/abi/UpcallLinker$CallRegs;ZJ)J"
            => upcalls::make,
    }
    "jdk/internal/foreign/abi/UpcallStubs" {
        "registerNatives" "()V" => |_: &mut Thread| (),
        "freeUpcallStub0" "(J)Z" => upcalls::free,
    }
};

#[unsafe(no_mangle)]
extern "C" fn JVM_IsForeignLinkerSupported() -> bool {
    true
}
