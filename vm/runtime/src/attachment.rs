//! Attaching the system's threads to the VM.

use std::io;
use std::ptr::NonNull;

use derny_code::observers::{self, Observer};
use derny_threads::{Thread, critical, has_ended, os_threads};

use crate::library::library;
use crate::monitors;
use crate::watcher::watcher;

/// Makes the calling thread known to the VM. It is running on return, and must [`detach`] before it ends.
pub fn attach() -> io::Result<&'static mut Thread<'static>> {
    if has_ended() {
        return Err(io::Error::other("the VM has ended"));
    }
    // SAFETY: the thread is registered before anything else is done with it, and stays where it is until `detach`.
    let t = unsafe {
        let thread = Thread::new(library().jni_functions())?;
        let t = match watcher() {
            Some(watcher) => watcher.settle_thread(thread)?.as_mut(),
            None => Box::leak(Box::new(thread)),
        };
        t.context.probes.is_off = true;
        os_threads::register(t);
        t
    };
    watcher().inspect(|watcher| watcher.thread_attached(t));
    observers::all().for_each(Observer::thread_attached);
    Ok(t)
}

/// Undoes [`attach`], and releases the monitors and critical regions that native code has left open.
///
/// # Safety
/// None of the thread's handles is used again.
pub unsafe fn detach(t: &'static mut Thread<'static>) {
    monitors::release_all(t);
    watcher().inspect(|watcher| watcher.thread_detaching(t));
    while t.is_in_critical_region() {
        critical::exit_critical(t);
    }
    // SAFETY: `attach` has made the thread, and this was the last reference to it or its handles.
    unsafe {
        os_threads::unregister(t);
        match watcher() {
            Some(watcher) => watcher.dispose_of_thread(NonNull::from(t)),
            None => drop(Box::from_raw(t)),
        }
    }
}

/// Runs `body` with the calling thread attached.
pub fn while_attached<R>(body: impl FnOnce(&mut Thread) -> R) -> io::Result<R> {
    let t = attach()?;
    let result = body(t);
    // SAFETY: `body` takes a thread of any scope, so it can have kept no handle.
    unsafe { detach(t) };
    Ok(result)
}
