//! Finding and defining classes for `Class`, `ClassLoader` and `Lookup`.

use std::borrow::Cow;
use std::ffi::c_char;

use derny_vm::model::classes::build::Definition;
use derny_vm::model::classes::{Class, ClassRef, Loader};
use derny_vm::model::handles::Handle;
use derny_vm::prelude::*;
use derny_vm::runtime::errors::{CLASS_NOT_FOUND, ILLEGAL_ARGUMENT, Result};
use derny_vm::runtime::loading;
use derny_vm::runtime::objects::strings;
use derny_vm::threads::Thread;

use crate::exports::{from_c_string, jvm_exports};
use crate::marshal::{string_array, text_of};
use crate::{agents, process};

/// The flags of `JVM_LookupDefineClass`.
const NEST_MATE: i32 = 1;
const HIDDEN: i32 = 2;
const STRONG: i32 = 4;
const TRUSTED_ANNOTATIONS: i32 = 8;

fn text<'a>(from_libjava: *const c_char) -> Option<Cow<'a, str>> {
    // SAFETY: libjava passes null or a terminated string that outlasts the call.
    unsafe { from_c_string(from_libjava) }
}

fn class_bytes(from_libjava: *const u8, length: i32) -> Box<[u8]> {
    if length <= 0 {
        return Box::default();
    }
    // SAFETY: libjava passes a buffer of this length.
    unsafe { std::slice::from_raw_parts(from_libjava, length as usize) }.into()
}

/// Defines a class from what the agents' transformers make of `bytes`.
pub fn define(t: &mut Thread, bytes: Box<[u8]>, definition: &Definition) -> Result<ClassRef> {
    let bytes = agents::transform(t, bytes, definition);
    loading::define(t, bytes, definition)
}

jvm_exports! {
    fn JVM_FindPrimitiveClass(_, name: *const c_char) -> Option<ClassRef> {
        Class::primitive_named(&text(name)?)
    }

    fn JVM_FindClassFromBootLoader(t, name: *const c_char) -> Result<Option<ClassRef>> {
        text(name).map_or(Ok(None), |name| Loader::boot().find(t, &name))
    }

    /// `Class.forName`.
    fn JVM_FindClassFromCaller(t, name: *const c_char, initialize: bool, loader: Option<Handle>) -> Result<ClassRef> {
        let name = text(name).unwrap_or_default();
        let Some(class) = Loader::of(t, loader).find(t, &name)? else { return CLASS_NOT_FOUND.throw(t, name) };
        if initialize {
            class.initialize(t)?;
        }
        Ok(class)
    }

    fn JVM_FindLoadedClass(t, loader: Option<Handle>, name: Option<Handle>) -> Option<ClassRef> {
        Loader::of(t, loader).loaded(&text_of(t, name?).replace('.', "/"))
    }

    fn JVM_DefineClassWithSource(
        t,
        name: *const c_char,
        loader: Option<Handle>,
        bytes: *const u8,
        length: i32,
        protection_domain: Option<Handle>,
        source: *const c_char,
    ) -> Result<ClassRef> {
        let (name, source) = (text(name), text(source).unwrap_or("__JVM_DefineClass__".into()));
        let definition = Definition::new(Loader::of(t, loader), name.as_deref(), &source);
        define(t, class_bytes(bytes, length), &Definition { protection_domain, ..definition })
    }

    fn JVM_LookupDefineClass(
        t,
        lookup: ClassRef,
        name: *const c_char,
        bytes: *const u8,
        length: i32,
        protection_domain: Option<Handle>,
        initialize: bool,
        flags: i32,
        class_data: Option<Handle>,
    ) -> Result<ClassRef> {
        let (name, source) = (text(name), lookup.to_string());
        let definition = Definition {
            protection_domain,
            hidden: flags & HIDDEN != 0,
            strong: flags & STRONG != 0,
            nest_mate: (flags & NEST_MATE != 0).then_some(lookup),
            class_data,
            trusted_annotations: flags & TRUSTED_ANNOTATIONS != 0,
            ..Definition::new(lookup.loader, name.as_deref(), &source)
        };
        let class = define(t, class_bytes(bytes, length), &definition)?;
        if class.package() != lookup.package() {
            return ILLEGAL_ARGUMENT.throw(t, "Lookup class and defined class are in different packages");
        }
        if initialize { class.initialize(t) } else { class.link(t) }.map(|()| class)
    }

    fn JVM_GetSystemPackage(t, package: Handle) -> Result<Option<Handle<'s>>> {
        let location = process::class_path().package_location(&text_of(t, package));
        location.map(|location| strings::new(t, &location)).transpose()
    }

    fn JVM_GetSystemPackages(t) -> Result<Handle<'s>> {
        string_array(t, &process::class_path().loaded_packages())
    }
}
