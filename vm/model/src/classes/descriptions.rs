//! How the messages of errors speak of a class, in HotSpot's words, which people search for.

use derny_base::options::options;
use derny_classfile::access::ABSTRACT;
use derny_classfile::version::JAVA_17;

use super::modules::Module;
use super::{Class, ClassRef};
use crate::errors::message_of;
use crate::object::Obj;

/// Some messages changed with a release of the JDK.
pub(super) fn library_is_at_least(release: u16) -> bool {
    options().newest_class_version >= JAVA_17 + (release - 17)
}

/// A throwable's class and message.
pub fn summary(throwable: Obj) -> String {
    let class = throwable.class();
    message_of(throwable).map_or_else(|| class.to_string(), |message| format!("{class}: {message}"))
}

impl Module {
    /// The version of the JDK's own modules would tell nothing.
    fn name_and_version(&self) -> String {
        let is_of_jdk =
            self.location.as_ref().is_some_and(|location| location.starts_with("jrt:/")) && self.loader.is_jdk();
        match self.version.as_ref().filter(|_| !is_of_jdk) {
            Some(version) => format!("{}@{version}", self.name),
            None => self.name.clone(),
        }
    }
}

impl Class {
    pub fn sort(&self) -> &'static str {
        match self.is(ABSTRACT) {
            _ if self.is_interface() => "interface",
            true => "abstract class",
            false => "class",
        }
    }
}

impl ClassRef {
    /// Such as `module java.base of loader 'bootstrap'`.
    pub(super) fn place(self) -> String {
        let module =
            self.module().map_or("unnamed module".into(), |module| format!("module {}", module.name_and_version()));
        format!("{module} of loader {}", self.loader)
    }

    /// Says where two classes are, for a message about both.
    pub fn places(self, other: ClassRef) -> String {
        match (self.place(), other.place()) {
            (ours, theirs) if ours == theirs => format!("{self} and {other} are in {ours}"),
            (ours, theirs) => format!("{self} is in {ours}; {other} is in {theirs}"),
        }
    }

    /// Says where the class is, for a message about loaders.
    pub fn whereabouts(self) -> String {
        let parent =
            self.loader.parent_description().map_or(String::new(), |parent| format!(", parent loader {parent}"));
        format!("{self} is in {}{parent}", self.place())
    }
}
