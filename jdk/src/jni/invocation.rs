//! The invocation interface, through which native threads join and leave the VM.

use std::ffi::c_void;
use std::ptr;

use derny_vm::code::frames::java_frames;
use derny_vm::model::handles::Handle;
use derny_vm::probes::{SyncKind, report};
use derny_vm::runtime::attachment;
use derny_vm::threads;
use derny_vm::threads::{Stopped, Thread};
use jni_sys::{JNI_EDETACHED, JNI_EEXIST, JNI_ENOMEM, JNI_ERR, JNI_EVERSION, JNI_OK, JavaVMAttachArgs};

use crate::exports::{Argument, FunctionPointer, from_c_string};

type JavaVm = &'static [FunctionPointer; 8];

static JAVA_VM: JavaVm = &[
    FunctionPointer(ptr::null()),
    FunctionPointer(ptr::null()),
    FunctionPointer(ptr::null()),
    FunctionPointer(destroy as _),
    FunctionPointer(attach::<false> as _),
    FunctionPointer(detach as _),
    FunctionPointer(get_env as _),
    FunctionPointer(attach::<true> as _),
];

#[unsafe(no_mangle)]
extern "C" fn JVM_IsSupportedJNIVersion(version: i32) -> bool {
    let is_defined = matches!((version >> 16, version & 0xffff), (1, 1 | 2 | 4 | 6 | 8) | (9 | 10 | 19..=21 | 24, 0));
    is_defined && version <= crate::process::release().newest_jni_version
}

pub extern "C" fn get_java_vm(_: &Stopped, vm: &mut *const JavaVm) -> i32 {
    *vm = &raw const JAVA_VM;
    JNI_OK
}

#[unsafe(no_mangle)]
extern "C" fn JNI_GetCreatedJavaVMs(vms: Option<&mut *const JavaVm>, room: i32, count: Option<&mut i32>) -> i32 {
    if let Some(first) = vms.filter(|_| room > 0) {
        *first = &raw const JAVA_VM;
    }
    if let Some(count) = count {
        *count = 1;
    }
    JNI_OK
}

/// Whoever can call this runs inside the process's one VM.
#[unsafe(no_mangle)]
extern "C" fn JNI_CreateJavaVM() -> i32 {
    JNI_EEXIST
}

extern "C" fn destroy() -> i32 {
    eprintln!("derny: DestroyJavaVM is not supported, since only the launcher creates the VM");
    JNI_ERR
}

extern "C" fn get_env(_: *const JavaVm, env: &mut *mut Thread<'static>, version: i32) -> i32 {
    let (thread, status) = match threads::current() {
        thread if thread.is_null() => (thread, JNI_EDETACHED),
        thread if JVM_IsSupportedJNIVersion(version) => (thread, JNI_OK),
        _ => (ptr::null_mut(), JNI_EVERSION),
    };
    *env = thread;
    status
}

extern "C" fn attach<const DAEMON: bool>(
    _: *const JavaVm,
    env: &mut *mut Thread<'static>,
    arguments: Option<&JavaVMAttachArgs>,
) -> i32 {
    *env = threads::current();
    if !env.is_null() {
        return JNI_OK;
    }
    let Ok(t) = attachment::attach() else { return if threads::has_ended() { JNI_ERR } else { JNI_ENOMEM } };
    let arguments = arguments.filter(|arguments| JVM_IsSupportedJNIVersion(arguments.version));
    let adopted = t.scope(|t| {
        report::acquire(t, SyncKind::ThreadAttach, None, 0);
        // SAFETY: native code passes null or a string, and null or a global reference, which is used only here.
        let (name, group) = arguments.map_or((None, None), |arguments| unsafe {
            let group = std::mem::transmute::<*mut c_void, Option<Handle>>(arguments.group.cast());
            (from_c_string(arguments.name), Option::from_raw(t, group))
        });
        crate::threads::adopt_current(t, name.as_deref(), group, DAEMON)
    });
    if adopted.is_err() {
        // SAFETY: its handles have ended with their scope.
        unsafe { attachment::detach(t) };
        return JNI_ERR;
    }
    // SAFETY: native code passes it back as a stopped one.
    *env = ptr::from_mut(unsafe { t.leave_stopped() }).cast();
    JNI_OK
}

extern "C" fn detach() -> i32 {
    // SAFETY: the pointer is null or this thread's own.
    let Some(t) = (unsafe { threads::current().cast::<Stopped>().as_mut() }) else { return JNI_OK };
    // An exit handler may be waiting for this thread.
    if threads::has_ended() {
        return JNI_ERR;
    }
    if t.while_running(|t| java_frames(t).next().is_some()) {
        return JNI_ERR;
    }
    // SAFETY: native code gives up its `JNIEnv` and its local references with this call.
    unsafe {
        let t = t.resume();
        crate::threads::exit_current(t);
        attachment::detach(t);
    }
    JNI_OK
}
