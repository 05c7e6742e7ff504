//! Defining a class: from its bytes to a class that its loader knows.

use derny_base::log;
use derny_base::log::Topic;
use derny_classfile::ClassFile;
use derny_model::classes::build::{Definition, build, parse};
use derny_model::classes::{ClassRef, LoaderRef, Trait, hierarchy, known, supertypes};
use derny_threads::Thread;

use super::{mirrors, value_classes};
use crate::calls::call;
use crate::collection::unloading;
use crate::errors;
use crate::errors::Result;
use crate::prelude::*;

fn load_supertypes(t: &mut Thread, loader: LoaderRef, file: &ClassFile) -> Result<(Option<ClassRef>, Box<[ClassRef]>)> {
    let name = file.name();
    if t.context.defining.iter().any(|(other_loader, other)| *other_loader == loader && other == name) {
        return errors::CLASS_CIRCULARITY.throw(t, name);
    }
    crate::overflow::check_native_stack(t)?;
    t.context.defining.push((loader, name.to_owned()));
    let mut load = |index: u16| loader.load(t, file.pool.class_name(index));
    let supertypes =
        file.interfaces.iter().map(|&index| load(index)).collect::<Result<_>>().and_then(|interfaces| {
            Ok(((file.super_class != 0).then(|| load(file.super_class)).transpose()?, interfaces))
        });
    let supertypes =
        supertypes.and_then(|supertypes| value_classes::load_field_classes(t, loader, file).map(|()| supertypes));
    t.context.defining.pop();
    supertypes
}

/// Defines a class, as `ClassLoader.defineClass` does.
pub fn define(t: &mut Thread, bytes: Box<[u8]>, definition: &Definition) -> Result<ClassRef> {
    let (loader, file_size) = (definition.loader, bytes.len());
    if !unloading::make_room(t, definition.is_mortal(), file_size) {
        return errors::throw_lack_of_memory(t, "Metaspace");
    }
    let file = parse(bytes, definition).or_throw(t)?;
    let (superclass, interfaces) = load_supertypes(t, loader, &file)?;
    let (class, overridden) = build(file, file_size, definition, superclass, interfaces).or_throw(t)?;
    // The handle keeps the class for the caller. If the definition fails, the class goes with its mirror.
    if mirrors::create(t, class)? {
        let mirror = class.mirror_handle(t);
        mirror.set_field(t, &known::CLASS_PROTECTION_DOMAIN, definition.protection_domain);
        mirror.set_field(t, &known::CLASS_DATA, definition.class_data);
    }
    supertypes::check(t, class).or_throw(t)?;
    if let Some(mate) = definition.nest_mate {
        let host = mate.nest_host(t)?;
        class.nest_host.get_or_init(|| host);
    }
    hierarchy::add(class, &overridden, |subjects| crate::tiering::invalidate_dependents(t, subjects));
    if class.has(Trait::Value) {
        value_classes::class_defined(t)?;
    }
    if definition.hidden && definition.strong {
        loader.keep_hidden(class);
    }
    if !definition.hidden {
        let recorded = loader.record(class).or_throw(t)?;
        if recorded != class && loader.is_boot() && definition.protection_domain.is_none() {
            return Ok(recorded);
        }
        if recorded != class {
            let (sort, whereabouts) = (recorded.sort(), recorded.whereabouts());
            let message = format!("loader {loader} attempted duplicate {sort} definition for {class}. ({whereabouts})");
            return errors::LINKAGE.throw(t, message);
        }
        if let Some(object) = loader.object() {
            let add_class = known::LOADER_ADD_CLASS.get(t)?;
            call(t, add_class, &[object.into(), class.mirror_handle(t).into()])?;
        }
    }
    class.announce();
    crate::program::class_defined(t, class);
    log::write(Topic::ClassLoad, format_args!("{class} source: {}", definition.source));
    Ok(class)
}
