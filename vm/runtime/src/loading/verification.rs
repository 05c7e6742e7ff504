//! Runs the bytecode verifier on a class, answering its questions about other classes through the class's loader.

use derny_base::options::{Verification, options};
use derny_classfile::access::PROTECTED;
use derny_classfile::{Hierarchy, VerifyFailure};
use derny_model::classes::{ClassRef, Trait, access, lookup};
use derny_threads::Thread;

use crate::errors::{CLASS_FORMAT, Result, Thrown, VERIFY};
use crate::prelude::*;

struct LoadedHierarchy<'t, 's> {
    t: &'t mut Thread<'s>,
    subject: ClassRef,
}

impl LoadedHierarchy<'_, '_> {
    fn load(&mut self, name: &str) -> Result<ClassRef> {
        // No loader knows a hidden class.
        if name == self.subject.name() { Ok(self.subject) } else { self.subject.loader.load(self.t, name) }
    }
}

impl Hierarchy for LoadedHierarchy<'_, '_> {
    type Error = Thrown;

    fn hidden_name(&self) -> Option<String> {
        self.subject.has(Trait::Hidden).then(|| self.subject.name().to_owned())
    }

    fn is_interface(&mut self, class: &str) -> Result<bool> {
        Ok(self.load(class)?.is_interface())
    }

    fn is_subclass(&mut self, class: &str, ancestor: &str) -> Result<bool> {
        Ok(self.load(class)?.is_subtype_of(self.load(ancestor)?))
    }

    fn common_superclass(&mut self, first: &str, second: &str) -> Result<String> {
        let (first, second) = (self.load(first)?, self.load(second)?);
        let common = first.ancestry().find(|ancestor| second.is_subtype_of(*ancestor));
        Ok(common.as_deref().map_or("java/lang/Object", |common| common.name()).to_owned())
    }

    fn is_foreign_protected(&mut self, class: &str, name: &str, descriptor: &str) -> Result<bool> {
        let Some(named) = self.subject.ancestry().skip(1).find(|ancestor| ancestor.name() == class) else {
            return Ok(false);
        };
        let member = match descriptor.starts_with('(') {
            true => lookup::find_method(named, name, descriptor).map(|method| (method.access, method.class())),
            false => lookup::find_field(named, name, descriptor).map(|field| (field.access, field.class())),
        };
        Ok(member.is_some_and(|(flags, holder)| flags & PROTECTED != 0 && !access::same_package(self.subject, holder)))
    }
}

/// Verifies `class`, if the options ask for that.
pub(super) fn verify(t: &mut Thread, class: ClassRef) -> Result<()> {
    let is_wanted = match options().verification {
        Verification::None => false,
        Verification::Remote => !class.loader.is_boot(),
        Verification::All => true,
    };
    let Some(file) = class.file().filter(|_| is_wanted && !class.has(Trait::Unchecked)) else { return Ok(()) };
    derny_classfile::verify(file, &mut LoadedHierarchy { t, subject: class }).or_else(|failure| match failure {
        VerifyFailure::Rejected(message) => VERIFY.throw(t, message),
        VerifyFailure::Malformed(message) => CLASS_FORMAT.throw(t, message),
        VerifyFailure::Hierarchy(thrown) => Err(thrown),
    })
}
