//! What `java.lang.Class` asks about the class itself.

use derny_vm::model::classes::{ClassRef, Trait, known};
use derny_vm::model::handles::Handle;
use derny_vm::model::known_members;
use derny_vm::runtime::errors::Result;
use derny_vm::runtime::objects::{clone_object, strings};
use derny_vm::threads::Thread;

use super::{ANNOTATIONS, TYPE_ANNOTATIONS, raw_attribute};
use crate::exports::jvm_exports;
use crate::marshal::{class_array, interned_or_null};
use crate::process::release;

known_members! {
    CLASS = "java/lang/Class" {
        field CLASS_NAME = "name" "Ljava/lang/String;";
    }
}

/// `Class.getName`.
pub fn name_of<'s>(t: &mut Thread<'s>, class: ClassRef) -> Result<Handle<'s>> {
    let mirror = class.mirror_handle(t);
    if let Some(name) = mirror.field(t, &CLASS_NAME) {
        return Ok(name);
    }
    let name = strings::intern_text(t, &class.to_string())?;
    mirror.set_field(t, &CLASS_NAME, name);
    Ok(name)
}

fn class_attribute<'s>(t: &mut Thread<'s>, class: ClassRef, name: &str) -> Result<Option<Handle<'s>>> {
    class.file().map_or(Ok(None), |file| raw_attribute(t, class, file.attributes, name))
}

jvm_exports! {
    fn JVM_InitClassName(t, class: ClassRef) -> Result<Handle<'s>> {
        name_of(t, class)
    }

    fn JVM_IsInterface(_, class: ClassRef) -> bool {
        class.is_interface()
    }

    fn JVM_IsArrayClass(_, class: ClassRef) -> bool {
        class.is_array()
    }

    fn JVM_IsPrimitiveClass(_, class: ClassRef) -> bool {
        class.is_primitive()
    }

    fn JVM_IsHiddenClass(_, class: ClassRef) -> bool {
        class.has(Trait::Hidden)
    }

    fn JVM_IsRecord(_, class: ClassRef) -> bool {
        class.has(Trait::Record)
    }

    fn JVM_GetClassModifiers(_, class: ClassRef) -> i32 {
        class.modifiers().into()
    }

    fn JVM_GetClassAccessFlags(_, class: ClassRef) -> i32 {
        class.access.into()
    }

    /// The minor version lies above the major one. A primitive type has the newest.
    fn JVM_GetClassFileVersion(_, class: ClassRef) -> u32 {
        let newest = release().newest_class_version.into();
        class.file().map_or(newest, |file| u32::from(file.minor) << 16 | u32::from(file.major))
    }

    fn JVM_GetClassInterfaces(t, class: ClassRef) -> Result<Handle<'s>> {
        class_array(t, &class.interfaces)
    }

    fn JVM_GetClassSignature(t, class: ClassRef) -> Result<Option<Handle<'s>>> {
        interned_or_null(t, class.file().and_then(|file| file.signature()))
    }

    fn JVM_GetClassAnnotations(t, class: ClassRef) -> Result<Option<Handle<'s>>> {
        class_attribute(t, class, ANNOTATIONS)
    }

    fn JVM_GetClassTypeAnnotations(t, class: ClassRef) -> Result<Option<Handle<'s>>> {
        class_attribute(t, class, TYPE_ANNOTATIONS)
    }

    fn JVM_GetProtectionDomain(t, class: ClassRef) -> Option<Handle<'s>> {
        class.mirror_handle(t).field(t, &known::CLASS_PROTECTION_DOMAIN)
    }

    fn JVM_GetClassSigners(t, mirror: Handle) -> Result<Option<Handle<'s>>> {
        mirror.field(t, &known::CLASS_SIGNERS).map(|signers| clone_object(t, signers)).transpose()
    }

    fn JVM_SetClassSigners(t, class: ClassRef, signers: Option<Handle>) {
        if class.file().is_some() {
            class.mirror_handle(t).set_field(t, &known::CLASS_SIGNERS, signers);
        }
    }
}
