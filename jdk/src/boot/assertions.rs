//! Which classes run with `assert` enabled.

use derny_classfile::Kind;
use derny_vm::model::classes::ClassRef;
use derny_vm::model::handles::Handle;
use derny_vm::model::known_members;
use derny_vm::prelude::*;
use derny_vm::runtime::errors::Result;
use derny_vm::runtime::objects::allocate_instance;

use crate::exports::jvm_exports;
use crate::marshal::{byte_array, string_array};
use crate::process::settings;
use crate::settings::Assertions;

known_members! {
    DIRECTIVES = "java/lang/AssertionStatusDirectives" {
        field CLASSES = "classes" "[Ljava/lang/String;";
        field CLASSES_ENABLED = "classEnabled" "[Z";
        field PACKAGES = "packages" "[Ljava/lang/String;";
        field PACKAGES_ENABLED = "packageEnabled" "[Z";
        field DEFAULT = "deflt" "Z";
    }
}

impl Assertions {
    fn are_enabled_in(&self, class: ClassRef) -> bool {
        fn switch(switches: &[(String, bool)], wanted: &str) -> Option<bool> {
            switches.iter().rfind(|(name, _)| name == wanted).map(|&(_, enabled)| enabled)
        }
        fn parent(name: &str) -> Option<&str> {
            name.rsplit_once('.').map(|(parent, _)| parent)
        }
        let name = class.to_string();
        let mut packages = std::iter::successors(Some(parent(&name).unwrap_or("")), |package| parent(package));
        switch(&self.classes, &name)
            .or_else(|| packages.find_map(|package| switch(&self.packages, package)))
            .unwrap_or(if class.loader.is_boot() { self.system_default } else { self.user_default })
    }
}

jvm_exports! {
    fn JVM_DesiredAssertionStatus(_, _class_class: usize, class: ClassRef) -> bool {
        class.file().is_some() && settings().assertions.are_enabled_in(class)
    }

    fn JVM_AssertionStatusDirectives(t) -> Result<Handle<'s>> {
        let assertions = &settings().assertions;
        let class = DIRECTIVES.initialized(t)?;
        let directives = allocate_instance(t, class)?;
        for (switches, names_field, enabled_field) in
            [(&assertions.classes, &CLASSES, &CLASSES_ENABLED), (&assertions.packages, &PACKAGES, &PACKAGES_ENABLED)]
        {
            let (names, enabled): (Vec<_>, Vec<_>) = switches.iter().map(|(name, on)| (name, u8::from(*on))).unzip();
            let (names, enabled) = (string_array(t, &names)?, byte_array(t, Kind::Boolean, &enabled)?);
            directives.set_field(t, names_field, names);
            directives.set_field(t, enabled_field, enabled);
        }
        directives.get(t).set(&DEFAULT, u8::from(assertions.user_default));
        Ok(directives)
    }
}
