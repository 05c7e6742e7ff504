//! HotSpot's class-data sharing. Derny neither reads nor writes such archives, and the library then does without.

use derny_vm::base::options;
use derny_vm::prelude::*;
use derny_vm::runtime::errors::{Result, UNSUPPORTED_OPERATION};
use derny_vm::threads::schedule::scheduler;

use crate::exports::jvm_exports;

/// Exports functions that do nothing, and whose result, if they have one, is false, zero or null.
macro_rules! without_an_archive {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> usize {
            0
        }
    )*};
}

without_an_archive! {
    JVM_IsSharingEnabled
    JVM_IsCDSDumpingEnabled
    JVM_IsDumpingClassList
    JVM_GetCDSConfigStatus
    JVM_NeedsClassInitBarrierForCDS
    JVM_InitializeFromArchive
    JVM_LogLambdaFormInvoker
    JVM_LookupLambdaProxyClassFromArchive
    JVM_RegisterLambdaProxyClassForArchiving
}

jvm_exports! {
    fn JVM_DumpClassListToFile(t) -> Result<()> {
        UNSUPPORTED_OPERATION.throw(t, "Derny does not support class-data sharing")
    }

    fn JVM_DumpDynamicArchive(t) -> Result<()> {
        UNSUPPORTED_OPERATION.throw(t, "Derny does not support class-data sharing")
    }
}

/// Unless this gives a seed, the clock decides the order in which `Set.of` and `Map.of` iterate. That order reaches the
/// profiles, and `-Xbatch` and schedules are for runs that repeat.
#[unsafe(no_mangle)]
extern "C" fn JVM_GetRandomSeedForDumping() -> i64 {
    const FIXED_SEED: i64 = 0x5eed;
    if options::flags().background_compilation && scheduler().is_none() { 0 } else { FIXED_SEED }
}
