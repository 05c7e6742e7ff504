//! What OpenJDK's class library asks of a VM: the `JVM_*` functions, JNI, and the natives that no JDK library holds.
//!
//! This crate is internal, and its API may change in any release. [`run`] finds a JDK, boots its library on
//! `derny-vm` and runs a program. It uses `derny-vm` and `derny-classfile`, and knows nothing of the compilers.
//!
//! Each folder answers one part of the library. `exports` says how a Rust function becomes a `JVM_*` symbol or a native
//! method, `natives` lists the tables of the latter, and `release` holds what differs between JDKs.

mod agents;
mod boot;
mod exports;
mod flight_recorder;
mod foreign;
mod forks;
mod installation;
mod invoke;
mod jni;
mod loading;
mod management;
mod marshal;
mod natives;
mod nesting;
mod null_message;
mod objects;
mod reflection;
mod release;
mod stack;
mod system;
mod threads;
mod unsafe_access;
mod unsupported;
mod variadic;

use std::ffi::c_void;

pub use agents::Agent;
pub use agents::manifest::Manifest;
pub use boot::{Assertions, Extension, ModuleQuestion, Program, Settings, Target, VersionRequest, run};
use derny_vm::Native;
use derny_vm::classes::{Definition, Loader, LoaderRef, MethodRef};
use derny_vm::runtime::errors::Result;
use derny_vm::threads::Thread;
pub use installation::Installation;

struct OpenJdk;

impl derny_vm::Library for OpenJdk {
    fn boot_class(&self, t: &mut Thread, name: &str) -> Option<(Box<[u8]>, String)> {
        let (bytes, source) = boot::class_path().read_class(name)?;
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
        release::release().newest_class_version
    }
}
