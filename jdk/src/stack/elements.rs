//! `StackTraceElement`s.

use derny_vm::code::frames::JavaFrame;
use derny_vm::model::handles::Handle;
use derny_vm::model::known_members;
use derny_vm::prelude::*;
use derny_vm::runtime::errors::Result;
use derny_vm::runtime::objects::allocate_instance;
use derny_vm::threads::Thread;

use crate::marshal::{interned_or_null, object_array};
use crate::reflection;

known_members! {
    ELEMENT = "java/lang/StackTraceElement" {
        field CLASS = "declaringClassObject" "Ljava/lang/Class;";
        field LOADER_NAME = "classLoaderName" "Ljava/lang/String;";
        field MODULE_NAME = "moduleName" "Ljava/lang/String;";
        field MODULE_VERSION = "moduleVersion" "Ljava/lang/String;";
        field CLASS_NAME = "declaringClass" "Ljava/lang/String;";
        field METHOD_NAME = "methodName" "Ljava/lang/String;";
        field FILE_NAME = "fileName" "Ljava/lang/String;";
        field LINE = "lineNumber" "I";
    }
    CLASS_LOADER = "java/lang/ClassLoader" {
        field NAME_OF_LOADER = "name" "Ljava/lang/String;";
    }
}

const UNKNOWN_LINE: i32 = -1;
const NATIVE_LINE: i32 = -2;

pub(super) fn fill_element(t: &mut Thread, element: Handle, frame: &JavaFrame) -> Result<()> {
    let (method, class) = (frame.method, frame.method.class());
    let module = class.module();
    let references = [
        (&CLASS, Some(class.mirror_handle(t))),
        (&LOADER_NAME, class.loader.object().and_then(|loader| loader.field(t, &NAME_OF_LOADER))),
        (&MODULE_NAME, interned_or_null(t, module.as_ref().map(|module| module.name.as_str()))?),
        (&MODULE_VERSION, interned_or_null(t, module.as_ref().and_then(|module| module.version.as_deref()))?),
        (&CLASS_NAME, Some(reflection::name_of(t, class)?)),
        (&METHOD_NAME, interned_or_null(t, Some(method.name()))?),
        (&FILE_NAME, interned_or_null(t, class.file().and_then(|file| file.source_file()))?),
    ];
    references.into_iter().for_each(|(field, value)| element.set_field(t, field, value));
    let line = frame.bci.map_or(NATIVE_LINE, |bci| method.line(bci).map_or(UNKNOWN_LINE, i32::from));
    element.get(t).set(&LINE, line);
    Ok(())
}

/// A `StackTraceElement[]` with one element for each of `frames`.
pub fn trace_elements<'s>(t: &mut Thread<'s>, frames: &[JavaFrame]) -> Result<Handle<'s>> {
    let class = ELEMENT.initialized(t)?;
    object_array(t, &ELEMENT, frames, |t, frame| {
        let element = allocate_instance(t, class)?;
        fill_element(t, element, frame).map(|()| element)
    })
}
