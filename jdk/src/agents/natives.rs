//! The natives behind `Instrumentation`. After the receiver each takes a pointer that only `libinstrument` needs.

use std::path::Path;

use derny_vm::model::classes::{ClassRef, Loader, Trait, all_classes};
use derny_vm::model::handles::Handle;
use derny_vm::prelude::*;
use derny_vm::runtime::collection::unloading;
use derny_vm::runtime::errors::{Result, UNSUPPORTED_OPERATION};
use derny_vm::threads::Thread;

use super::{append_to_class_path, start_launcher_agent, transformers};
use crate::exports::{NativeTable, native_table};
use crate::marshal::{class_array, text_of};
use crate::process;

type Unused = usize;

fn loaded_classes<'s>(t: &mut Thread<'s>) -> Result<Handle<'s>> {
    let _postponement = unloading::postpone();
    let classes: Vec<ClassRef> = all_classes().into_iter().filter(|class| !class.is_primitive()).collect();
    class_array(t, &classes)
}

fn initiated_classes<'s>(t: &mut Thread<'s>, _: Unused, _: Unused, loader: Option<Handle>) -> Result<Handle<'s>> {
    let loader = Loader::of(t, loader);
    let is_known =
        |class: &ClassRef| !class.element().has(Trait::Hidden) && loader.loaded(class.name()) == Some(*class);
    class_array(t, &all_classes().into_iter().filter(is_known).collect::<Vec<_>>())
}

fn append_jar(t: &mut Thread, _: Unused, _: Unused, jar: Handle, is_for_boot_loader: bool) -> Result<()> {
    let jar = text_of(t, jar);
    if is_for_boot_loader {
        process::class_path().append(jar);
        return Ok(());
    }
    append_to_class_path(t, Path::new(&jar))
}

fn load_agent(t: &mut Thread, _class: Unused, jar: Handle) -> Result<()> {
    start_launcher_agent(t, Path::new(&text_of(t, jar)))
}

/// The library refuses these itself, having been told that they are not supported.
fn refuse(t: &mut Thread) -> Result<()> {
    UNSUPPORTED_OPERATION.throw(t, "Derny does not support redefinition, retransformation or native-method prefixes")
}

pub static NATIVES: NativeTable = native_table! {
    "sun/instrument/InstrumentationImpl" {
        "setHasTransformers" "(JZ)V" => transformers::set_has_transformers,
        "getAllLoadedClasses0" "(J)[Ljava/lang/Class;" => loaded_classes,
        "getInitiatedClasses0" "(JLjava/lang/ClassLoader;)[Ljava/lang/Class;" => initiated_classes,
        "getObjectSize0" "(JLjava/lang/Object;)J"
            => |t: &mut Thread, _: Unused, _: Unused, object: Handle| object.get(t).size(),
        "appendToClassLoaderSearch0" "(JLjava/lang/String;Z)V" => append_jar,
        "loadAgent0" "(Ljava/lang/String;)V" => load_agent,
        "isModifiableClass0" "(JLjava/lang/Class;)Z" => |_: &mut Thread| false,
        "isRetransformClassesSupported0" "(J)Z" => |_: &mut Thread| false,
        "setHasRetransformableTransformers" "(JZ)V" => refuse,
        "retransformClasses0" "(J[Ljava/lang/Class;)V" => refuse,
        "redefineClasses0" "(J[Ljava/lang/instrument/ClassDefinition;)V" => refuse,
        "setNativeMethodPrefixes" "(J[Ljava/lang/String;Z)V" => refuse,
    }
};
