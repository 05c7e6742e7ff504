//! Loading shared libraries.

use std::ffi::{CStr, CString, c_char, c_void};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::sync::OnceLock;

use derny_vm::prelude::*;
use derny_vm::runtime::errors::UNSATISFIED_LINK;
use derny_vm::threads::{Thread, float_mode};

use crate::exports::{enter_current, to_c_string};

static LIBJAVA: OnceLock<usize> = OnceLock::new();

fn open(path: &CStr) -> Result<*mut c_void, String> {
    // SAFETY: running a library's initializers is what was asked for. After a failure `dlerror` has a message.
    unsafe {
        let library = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY);
        float_mode::reset();
        if library.is_null() {
            Err(CStr::from_ptr(libc::dlerror()).to_string_lossy().into_owned())
        } else {
            Ok(library)
        }
    }
}

pub fn open_in_jdk(java_home: &Path, file_name: &str) -> Result<*mut c_void, String> {
    let path = java_home.join("lib").join(file_name).into_os_string().into_vec();
    open(&CString::new(path).map_err(|error| error.to_string())?)
}

/// Loads `libjava`, which holds the natives that the class library needs before it can load libraries itself.
pub fn load_boot_libraries(java_home: &Path) -> Result<(), String> {
    let library = open_in_jdk(java_home, "libjava.so")
        .map_err(|reason| format!("cannot load the JDK's native code: {reason}"))?;
    LIBJAVA.get_or_init(|| library.addr());
    Ok(())
}

pub fn find_in_libjava(t: &mut Thread, name: &str) -> Option<usize> {
    let (library, name) = (*LIBJAVA.get()? as *mut c_void, to_c_string(name));
    // The dynamic linker's lock may be held by a thread whose library is calling the VM.
    let address = t.while_stopped(|| JVM_FindLibraryEntry(library, name.as_ptr())).addr();
    (address != 0).then_some(address)
}

#[unsafe(no_mangle)]
extern "C" fn JVM_LoadLibrary(path: *const c_char, throw_on_failure: u8) -> *mut c_void {
    // SAFETY: `libjava` passes a string.
    let path = unsafe { CStr::from_ptr(path) };
    open(path).unwrap_or_else(|reason| {
        if throw_on_failure != 0 {
            enter_current(|t| UNSATISFIED_LINK.throw::<()>(t, format!("{}: {reason}", path.to_string_lossy())));
        }
        std::ptr::null_mut()
    })
}

/// `libjimage` takes its decompressor from there.
#[unsafe(no_mangle)]
extern "C" fn JVM_LoadZipLibrary() -> *mut c_void {
    open_in_jdk(&crate::process::installation().home, "libzip.so").unwrap_or_default()
}

#[unsafe(no_mangle)]
extern "C" fn JVM_UnloadLibrary(library: *mut c_void) {
    // SAFETY: `libjava` passes what `JVM_LoadLibrary` gave it.
    unsafe { libc::dlclose(library) };
}

#[unsafe(no_mangle)]
extern "C" fn JVM_FindLibraryEntry(library: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: the caller passes an open library and a string.
    unsafe { libc::dlsym(library, name) }
}
