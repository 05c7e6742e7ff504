//! The answers to what the VM asks of its class library.

use std::ffi::c_void;

use derny_vm::model::classes::build::Definition;
use derny_vm::model::classes::{Loader, LoaderRef, MethodRef};
use derny_vm::runtime::errors::Result;
use derny_vm::runtime::library::{Library, Native};
use derny_vm::threads::Thread;

use crate::{agents, flight_recorder, jni, loading, natives, process};

pub struct OpenJdk;

impl Library for OpenJdk {
    fn boot_class(&self, t: &mut Thread, name: &str) -> Option<(Box<[u8]>, String)> {
        let (bytes, source) = process::class_path().read_class(name)?;
        let bytes = flight_recorder::adapt_class(name, bytes);
        Some((agents::transform(t, bytes, &Definition::new(Loader::boot(), Some(name), &source)), source))
    }

    fn find_native(&self, t: &mut Thread, method: MethodRef) -> Result<Native> {
        natives::find(t, method)
    }

    fn is_marked_value(&self, loader: LoaderRef, name: &str) -> bool {
        loader.is_application() && loading::is_marked_value(name)
    }

    fn jni_functions(&self) -> *const c_void {
        jni::functions()
    }

    fn newest_class_version(&self) -> u16 {
        process::release().newest_class_version
    }

    fn exit(&self, status: i32) -> ! {
        crate::system::exit(status)
    }
}
