//! Which classes are value classes, and which strict statics have no value yet.

use derny_base::options::{flags, options};
use derny_classfile::{ClassFile, access};

use crate::classes::{ClassRef, FieldRef, LoaderRef, Trait};
use crate::errors::{CLASS_FORMAT, ILLEGAL_STATE, INCOMPATIBLE_CLASS_CHANGE, JavaError};

/// The classes with identity that a value class may extend.
pub(super) fn is_open_to_values(class: ClassRef) -> bool {
    class.loader.is_boot() && matches!(class.name(), "java/lang/Object" | "java/lang/Record" | "java/lang/Number")
}

pub fn is_named_by_flag(name: &str) -> bool {
    options().value_classes.iter().any(|pattern| pattern.matches(name, ""))
}

/// Whether the class is to be a value class, or why it cannot be one although it should.
pub fn is_value_class(file: &ClassFile, loader: LoaderRef, superclass: Option<ClassRef>) -> Result<bool, JavaError> {
    // A pattern that names a package takes in its interfaces and lambdas too.
    let is_flagged = || !file.is_interface() && !file.name().contains("$$Lambda") && is_named_by_flag(file.name());
    let is_marked = !loader.is_jdk() && flags().use_value_classes && (file.is_marked_value() || is_flagged());
    if !is_marked && !file.is_value_class() {
        return Ok(false);
    }
    file.check_value_class().map_err(|reason| CLASS_FORMAT.with(reason))?;
    if let Some(superclass) =
        superclass.filter(|superclass| !superclass.has(Trait::Value) && !is_open_to_values(*superclass))
    {
        let name = file.name().replace('/', ".");
        return Err(INCOMPATIBLE_CLASS_CHANGE
            .with(format!("{name} cannot be a value class: it extends {superclass}, which has identity")));
    }
    Ok(true)
}

/// A strict static that has no value yet. Only the class's own initializer can find one.
pub fn is_unset(field: FieldRef) -> bool {
    let class = field.class();
    field.access & (access::STATIC | access::STRICT_INIT) == access::STATIC | access::STRICT_INIT
        && class.file().is_some_and(ClassFile::has_value_features)
        && field.info().is_some_and(|info| info.constant_value == 0)
        && !class.resolutions.lock().set_strict_statics.contains(&field.index)
}

pub fn unset_error(field: FieldRef) -> JavaError {
    ILLEGAL_STATE.with(format!("the strict static {field:?} has not been set"))
}
