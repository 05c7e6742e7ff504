//! Functions that the JDK's libraries import but have no reason to call under Derny. They bind all their imports as
//! they load, so each name must exist.
//!
//! None may call into the rest of this crate.

use derny_vm::base::emergencies::fatal;

macro_rules! unsupported {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> ! {
            fatal(concat!("native code called ", stringify!($name), ", which Derny does not support"))
        }
    )*};
}

// For `libverify`, HotSpot's verifier of old class files. Derny has its own.
unsupported! {
    JVM_FindClassFromClass JVM_IsSameClassPackage JVM_ReleaseUTF
    JVM_GetClassNameUTF JVM_GetClassCPEntriesCount JVM_GetClassCPTypes JVM_GetClassFieldsCount JVM_GetClassMethodsCount
    JVM_GetCPClassNameUTF JVM_GetCPFieldClassNameUTF JVM_GetCPFieldModifiers JVM_GetCPFieldSignatureUTF
    JVM_GetCPMethodClassNameUTF JVM_GetCPMethodModifiers JVM_GetCPMethodNameUTF JVM_GetCPMethodSignatureUTF
    JVM_GetFieldIxModifiers JVM_IsConstructorIx JVM_IsVMGeneratedMethodIx
    JVM_GetMethodIxArgsSize JVM_GetMethodIxByteCode JVM_GetMethodIxByteCodeLength JVM_GetMethodIxExceptionIndexes
    JVM_GetMethodIxExceptionTableEntry JVM_GetMethodIxExceptionTableLength JVM_GetMethodIxExceptionsCount
    JVM_GetMethodIxLocalsCount JVM_GetMethodIxMaxStack JVM_GetMethodIxModifiers JVM_GetMethodIxNameUTF
    JVM_GetMethodIxSignatureUTF
}

// For modules from a class archive, and for tools that attach to a running VM.
unsupported! { JVM_DefineArchivedModules JVM_PrintWarningAtDynamicAgentLoad }

// Behind natives that the VM binds itself, since the arguments of these functions differ between releases.
unsupported! { JVM_CallStackWalk JVM_MoreStackWalk JVM_InitStackTraceElementArray }

// Behind the natives of virtual threads, which the VM binds itself.
unsupported! {
    JVM_SetCurrentThread JVM_SetStackWalkContinuation JVM_TakeVirtualThreadListToUnblock
    JVM_VirtualThreadStart JVM_VirtualThreadEnd JVM_VirtualThreadMount JVM_VirtualThreadUnmount
    JVM_VirtualThreadHideFrames JVM_VirtualThreadDisableSuspend JVM_VirtualThreadPinnedEvent
}

/// The VM binds those natives itself too.
#[unsafe(no_mangle)]
extern "C" fn JVM_RegisterContinuationMethods() {}
