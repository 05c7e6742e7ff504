//! Asking a class loader for a class.

use derny_base::emergencies;
use derny_classfile::{Kind, descriptor};
use derny_model::classes::build::Definition;
use derny_model::classes::{Class, ClassRef, Loader, LoaderRef, known};
use derny_model::handles::Handle;
use derny_threads::Thread;
use easy_ext::ext;

use super::define;
use crate::calls::call_virtual;
use crate::errors::{CLASS_NOT_FOUND, NO_CLASS_DEF_FOUND, Result};
use crate::monitors;
use crate::objects::strings;
use crate::prelude::*;

#[ext(Load)]
impl LoaderRef {
    /// Asks the loader for a class or array class. A `ClassNotFoundException` from Java code stays pending.
    pub fn find(self, t: &mut Thread, name: &str) -> Result<Option<ClassRef>> {
        if let Some(class) = self.loaded(name) {
            return Ok(Some(class));
        }
        if let Some(component) = name.strip_prefix('[') {
            let component = match descriptor::class_name(component) {
                _ if !descriptor::is_field(name) => None,
                Some(component) => self.find(t, component)?,
                None => self.loaded_type(component),
            };
            return component.map(|component| component.array(t)).transpose();
        }
        // A built-in loader is sure to delegate these, and its locks would order threads for the race detector.
        if let Some(class) =
            (self.is_permanent() && name.starts_with("java/")).then(|| Loader::boot().loaded(name)).flatten()
        {
            return self.record(class).map(Some).or_throw(t);
        }
        t.scope(|t| match self.object() {
            None => {
                let Some((bytes, source)) = crate::library::library()
                    .boot_class(t, name)
                    .or_else(|| super::identity_exception::missing_class(name))
                else {
                    return Ok(None);
                };
                define(t, bytes, &Definition::new(self, Some(name), &source)).map(Some)
            }
            Some(object) if object.field(t, &known::LOADER_PARALLEL_LOCKS).is_some() => self.ask(t, object, name),
            Some(object) => monitors::synchronized(t, object, |t| self.ask(t, object, name)),
        })
    }

    /// Loads a class as resolution does: a missing one is a `NoClassDefFoundError`.
    pub fn load(self, t: &mut Thread, name: &str) -> Result<ClassRef> {
        let cause = match self.find(t, name) {
            Ok(Some(class)) => return Ok(class),
            Ok(None)
                if self.is_boot() && name.starts_with("java/lang/") && self.loaded("java/lang/Object").is_none() =>
            {
                emergencies::fatal(&format!("the class library lacks {name}"))
            }
            Ok(None) => None,
            Err(thrown) => Some(t.catch_only(thrown, CLASS_NOT_FOUND)?),
        };
        Err(NO_CLASS_DEF_FOUND.with(name).raise_caused_by(t, cause))
    }

    /// Loads the type that a field descriptor, or `V`, names.
    pub fn load_type(self, t: &mut Thread, field_descriptor: &str) -> Result<ClassRef> {
        match descriptor::class_name(field_descriptor) {
            Some(name) => self.load(t, name),
            None => Ok(Class::primitive(Kind::of(field_descriptor))),
        }
    }
}

#[ext]
impl LoaderRef {
    fn ask(self, t: &mut Thread, object: Handle, name: &str) -> Result<Option<ClassRef>> {
        let load_class = known::LOADER_LOAD_CLASS.get(t)?;
        let binary_name = strings::new(t, &name.replace('/', "."))?;
        let mirror = call_virtual(t, load_class, &[object.into(), binary_name.into()])?.reference();
        let class =
            mirror.map(|mirror| mirror.mirrored_class(t)).filter(|class| class.name() == name && !class.is_primitive());
        class.map(|class| self.record(class)).transpose().or_throw(t)
    }
}
