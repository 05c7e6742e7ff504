//! Whether a class may have the supertypes that it names (JVMS 5.3.5).

use derny_classfile::access::{ABSTRACT, FINAL, PUBLIC};

use super::descriptions::library_is_at_least;
use super::{ClassRef, access, modules};
use crate::errors::{ILLEGAL_ACCESS, INCOMPATIBLE_CLASS_CHANGE, JavaError};
use crate::handles::Mutator;

pub fn check(t: &Mutator, class: ClassRef) -> Result<(), JavaError> {
    let incompatible = |message| Err(INCOMPATIBLE_CLASS_CHANGE.with(message));
    if let Some(superclass) = class.superclass {
        if superclass.is_interface() {
            return incompatible(format!("class {class} has interface {superclass} as super class"));
        }
        if superclass.is(FINAL) {
            return incompatible(format!("class {class} cannot inherit from final class {superclass}"));
        }
    }
    if let Some(other) = class.interfaces.iter().find(|interface| !interface.is_interface()) {
        let place = other.place();
        return incompatible(format!(
            "class {class} can not implement {other}, because it is not an interface ({other} is in {place})"
        ));
    }
    for supertype in class.superclass.iter().chain(&class.interfaces).filter(|_| !class.loader.is_boot()) {
        if let Some(message) = refusal_by_seal(class, *supertype) {
            return incompatible(message);
        }
        if !access::allows_class(class, *supertype) {
            return Err(ILLEGAL_ACCESS.with(refusal_of_access(t, class, *supertype)));
        }
    }
    Ok(())
}

fn refusal_by_seal(class: ClassRef, sealed: ClassRef) -> Option<String> {
    let permitted = sealed.file()?.permitted_subclasses()?;
    let reason = if sealed.loader != class.loader || sealed.module() != class.module() {
        let [ours, theirs] = [class, sealed].map(|class| {
            let module = class.module().map_or("unnamed module".into(), |module| module.name.clone());
            format!("{class} is in module '{module}' with loader {}", class.loader)
        });
        format!("Failed same module check: subclass {ours}, and sealed class {theirs}")
    } else if !class.is(PUBLIC) && !access::same_package(sealed, class) {
        let [ours, theirs] = [class, sealed].map(|class| {
            format!("{class} is in package '{}' with classloader {}", class.package().replace('/', "."), class.loader)
        });
        format!("Failed same package check: non-public subclass {ours}, and sealed class {theirs}")
    } else if permitted.iter().all(|&index| sealed.pool().class_name(index) != class.name()) {
        format!("Failed listed permitted subclass check: class {class} is not a permitted subclass of {sealed}")
    } else {
        return None;
    };
    Some(match sealed.is_interface() {
        _ if library_is_at_least(25) => reason,
        true if class.is_interface() => format!("class {class} cannot extend sealed interface {sealed}"),
        true => format!("class {class} cannot implement sealed interface {sealed}"),
        false => format!("class {class} cannot inherit from sealed class {sealed}"),
    })
}

fn refusal_of_access(t: &Mutator, class: ClassRef, supertype: ClassRef) -> String {
    let (role, check) = match supertype.is(ABSTRACT) {
        _ if supertype.is_interface() => ("superinterface", "superinterface"),
        true => ("abstract superclass", "superclass access"),
        false => ("superclass", "superclass access"),
    };
    match supertype.is(PUBLIC) {
        true => format!("{check} check failed: {}", modules::refusal(t, class, supertype)),
        false => format!("class {class} cannot access its {role} {supertype} ({})", class.places(supertype)),
    }
}
