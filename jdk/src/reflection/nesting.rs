//! A class's relatives: inner and enclosing classes, nest mates and permitted subclasses.

use derny_classfile::ClassFile;
use derny_vm::model::classes::{ClassRef, Trait, known};
use derny_vm::model::handles::Handle;
use derny_vm::prelude::*;
use derny_vm::runtime::errors::{ErrorClass, INCOMPATIBLE_CLASS_CHANGE, Result};
use derny_vm::runtime::loading::resolution::resolve_class;
use derny_vm::threads::Thread;

use crate::exports::jvm_exports;
use crate::marshal::{class_array, interned_or_null, nullable_array};

const VIRTUAL_MACHINE_ERROR: ErrorClass = ErrorClass("java/lang/VirtualMachineError");

/// The pool indices of the member classes that a file declares.
fn member_classes(file: &ClassFile) -> impl Iterator<Item = u16> {
    file.inner_classes().filter(|row| file.pool.class_name(row.outer) == file.name()).map(|row| row.inner)
}

/// Resolves the class constants at `indices`, leaving out those that fail for reasons of their own.
fn loadable_classes(t: &mut Thread, user: ClassRef, indices: impl IntoIterator<Item = u16>) -> Result<Vec<ClassRef>> {
    let mut classes = Vec::new();
    for index in indices {
        match resolve_class(t, user, index) {
            Ok(class) => classes.push(class),
            Err(thrown) if t.pending_exception().is_some_and(|error| VIRTUAL_MACHINE_ERROR.includes(error)) => {
                return Err(thrown);
            }
            Err(thrown) => _ = t.catch(thrown),
        }
    }
    Ok(classes)
}

jvm_exports! {
    fn JVM_GetDeclaredClasses(t, class: ClassRef) -> Result<Handle<'s>> {
        let indices = class.file().into_iter().flat_map(member_classes);
        let members = indices.map(|index| resolve_class(t, class, index)).collect::<Result<Vec<_>>>()?;
        class_array(t, &members)
    }

    fn JVM_GetDeclaringClass(t, class: ClassRef) -> Result<Option<ClassRef>> {
        let Some(row) = class.own_inner_class_row().filter(|row| row.outer != 0) else { return Ok(None) };
        let outer = resolve_class(t, class, row.outer)?;
        let mut members = outer.file().into_iter().flat_map(member_classes);
        if class.has(Trait::Hidden) || !members.any(|index| outer.pool().class_name(index) == class.name()) {
            let message = format!("{outer} and {class} disagree on InnerClasses attribute");
            return INCOMPATIBLE_CLASS_CHANGE.throw(t, message);
        }
        Ok(Some(outer))
    }

    fn JVM_GetSimpleBinaryName(t, class: ClassRef) -> Result<Option<Handle<'s>>> {
        let row = class.own_inner_class_row().filter(|row| row.name != 0);
        interned_or_null(t, row.map(|row| class.pool().utf8(row.name)))
    }

    /// The enclosing class, and the name and descriptor of the enclosing method if there is one.
    fn JVM_GetEnclosingMethodInfo(t, class: ClassRef) -> Result<Option<Handle<'s>>> {
        let Some((outer, method)) = class.file().and_then(ClassFile::enclosing_method) else { return Ok(None) };
        let outer = resolve_class(t, class, outer)?.mirror_handle(t);
        let (name, descriptor) = (method != 0).then(|| class.pool().name_and_type(method)).unzip();
        let parts = [Some(outer), interned_or_null(t, name)?, interned_or_null(t, descriptor)?];
        nullable_array(t, &known::OBJECT, &parts, |t, part| Ok(part.map(|part| t.handle(part.get(t))))).map(Some)
    }

    fn JVM_GetNestHost(t, class: ClassRef) -> Result<ClassRef> {
        class.nest_host(t)
    }

    fn JVM_AreNestMates(t, first: ClassRef, second: ClassRef) -> Result<bool> {
        Ok(first.nest_host(t)? == second.nest_host(t)?)
    }

    fn JVM_GetNestMembers(t, class: ClassRef) -> Result<Handle<'s>> {
        let host = class.nest_host(t)?;
        let mut members = vec![host];
        for listed in loadable_classes(t, host, host.file().into_iter().flat_map(ClassFile::nest_members))? {
            if listed.nest_host(t)? == host {
                members.push(listed);
            }
        }
        class_array(t, &members)
    }

    fn JVM_GetPermittedSubclasses(t, class: ClassRef) -> Result<Option<Handle<'s>>> {
        let Some(indices) = class.file().and_then(ClassFile::permitted_subclasses) else { return Ok(None) };
        let mut permitted = loadable_classes(t, class, indices)?;
        permitted.retain(|subclass| !subclass.is_array());
        class_array(t, &permitted).map(Some)
    }
}
