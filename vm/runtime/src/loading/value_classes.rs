//! What has to be loaded early on account of value classes.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use derny_base::options::flags;
use derny_classfile::{ClassFile, access, check_marked_constructors, descriptor};
use derny_model::classes::{ClassRef, LoaderRef, Trait};
use derny_model::values;
use derny_model::values::admission::is_named_by_flag;
use derny_model::values::flat;
use derny_threads::Thread;

use crate::errors;
use crate::errors::{LINKAGE, Result};
use crate::prelude::*;

/// Loads a class in case it is a value class. If that fails, it does so again when the class is needed.
fn load_early(t: &mut Thread, loader: LoaderRef, field_descriptor: &str) -> Result<()> {
    let Some(name) = descriptor::class_name(field_descriptor).filter(|_| field_descriptor.starts_with('L')) else {
        return Ok(());
    };
    t.scope(|t| loader.load(t, name).map(drop).or_else(|thrown| t.catch_only(thrown, LINKAGE).map(drop)))
}

/// Loads the classes of the instance fields that may be flat, before the class is laid out.
pub(crate) fn load_field_classes(t: &mut Thread, loader: LoaderRef, file: &ClassFile) -> Result<()> {
    for field in file.fields.iter().filter(|field| !loader.is_jdk() && field.access & access::STATIC == 0) {
        let field_descriptor = file.pool.utf8(field.descriptor);
        let Some(name) = field_descriptor.strip_prefix('L').and_then(|rest| rest.strip_suffix(';')) else { continue };
        let is_marked = || is_named_by_flag(name) || crate::library::library().is_marked_value(loader, name);
        // A class that is being defined may contain this one, so this one must not contain it.
        let is_on_its_way =
            t.context.defining.iter().any(|(other_loader, other)| *other_loader == loader && other == name);
        if !is_on_its_way
            && (file.loadable_descriptors().any(|listed| listed == field_descriptor)
                || flags().use_value_classes && is_marked())
        {
            load_early(t, loader, field_descriptor)?;
        }
    }
    Ok(())
}

/// The value classes' part of linking a class.
pub(crate) fn link(t: &mut Thread, class: ClassRef) -> Result<()> {
    let Some(file) = class.file().filter(|_| !class.loader.is_jdk()) else { return Ok(()) };
    if class.has(Trait::Value) && !file.is_value_class() {
        check_marked_constructors(file).or_else(|error| errors::VERIFY.throw(t, error.0))?;
    }
    file.loadable_descriptors().try_for_each(|listed| load_early(t, class.loader, listed))?;
    for method in class.methods().filter(|method| method.is(access::STATIC | access::PRIVATE)) {
        for position in method.info().into_iter().flat_map(|info| info.non_null_parameters(&file.pool)) {
            descriptor::parameters(method.descriptor())
                .nth(position)
                .map_or(Ok(()), |listed| load_early(t, class.loader, listed))?;
        }
    }
    Ok(())
}

/// A value class has been built, and has no instances yet.
pub(crate) fn class_defined(t: &mut Thread) -> Result<()> {
    static HAS_INVALIDATED: AtomicBool = AtomicBool::new(false);
    flat::ARRAY.initialized(t)?;
    values::note_existence();
    // A second definition must not overtake the first one's invalidation.
    if !HAS_INVALIDATED.load(SeqCst) {
        crate::tiering::invalidate_broken(t);
        HAS_INVALIDATED.store(true, SeqCst);
    }
    Ok(())
}
