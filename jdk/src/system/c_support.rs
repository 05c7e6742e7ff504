//! Formatted output, locks and paths for the JDK's C code. None of this touches the heap.

use std::ffi::{c_char, c_int};

use parking_lot::ReentrantMutex;

use crate::variadic::{VaList, variadic};

unsafe extern "C" {
    fn vsnprintf(buffer: *mut c_char, size: usize, format: *const c_char, arguments: *mut VaList) -> c_int;
    fn vfprintf(stream: *mut libc::FILE, format: *const c_char, arguments: *mut VaList) -> c_int;
}

/// Unlike `vsnprintf`, gives -1 if the text does not fit.
#[unsafe(no_mangle)]
extern "C" fn jio_vsnprintf(buffer: *mut c_char, size: isize, format: *const c_char, arguments: *mut VaList) -> c_int {
    if size <= 0 {
        return -1;
    }
    // SAFETY: the caller keeps to the rules of `vsnprintf`.
    let length = unsafe { vsnprintf(buffer, size as usize, format, arguments) };
    if length as isize >= size { -1 } else { length }
}

#[unsafe(no_mangle)]
extern "C" fn jio_vfprintf(stream: *mut libc::FILE, format: *const c_char, arguments: *mut VaList) -> c_int {
    // SAFETY: the caller keeps to the rules of `vfprintf`.
    unsafe { vfprintf(stream, format, arguments) }
}

variadic!(#[unsafe(no_mangle)] fn jio_snprintf(3, ...) => jio_vsnprintf(.., "rcx"));
variadic!(#[unsafe(no_mangle)] fn jio_fprintf(2, ...) => jio_vfprintf(.., "rdx"));

type RawMonitor = ReentrantMutex<()>;

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorCreate() -> Box<RawMonitor> {
    Box::default()
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorDestroy(_monitor: Option<Box<RawMonitor>>) {}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorEnter(monitor: &RawMonitor) -> c_int {
    std::mem::forget(monitor.lock());
    0
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorExit(monitor: &RawMonitor) {
    // SAFETY: the caller has entered the monitor, and that guard was forgotten.
    unsafe { monitor.force_unlock() }
}

/// Only Windows has paths to rewrite.
#[unsafe(no_mangle)]
extern "C" fn JVM_NativePath(path: *mut c_char) -> *mut c_char {
    path
}
