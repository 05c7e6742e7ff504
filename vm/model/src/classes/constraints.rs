//! Loader constraints (JVMS 5.3.4): two loaders that share a member must agree on the classes in its descriptor.

use std::sync::LazyLock;

use derny_classfile::access::{ABSTRACT, PRIVATE, PUBLIC, STATIC};
use derny_classfile::descriptor;
use hashbrown::HashMap;
use parking_lot::Mutex;

use super::member::signature;
use super::{ClassRef, LoaderRef, lookup};
use crate::classes::liveness::Liveness;
use crate::classes::{FieldRef, MethodRef};
use crate::errors::{JavaError, LINKAGE};

/// For each name, groups of loaders that must agree on it.
pub static GROUPS: LazyLock<Mutex<HashMap<String, Vec<Vec<LoaderRef>>>>> = LazyLock::new(Mutex::default);

fn class_of(group: &[LoaderRef], name: &str) -> Option<ClassRef> {
    group.iter().find_map(|loader| loader.loaded(name))
}

/// Runs `record`, which makes `loader` know `class`, unless that would break a constraint.
pub(super) fn while_checking<R>(
    loader: LoaderRef,
    class: ClassRef,
    record: impl FnOnce() -> R,
) -> Result<R, JavaError> {
    let (table, name) = (GROUPS.lock(), class.name());
    let group = table.get(name).and_then(|groups| groups.iter().find(|group| group.contains(&loader)));
    match group.and_then(|group| class_of(group, name)) {
        Some(other) if other != class && loader.loaded(name).is_none() => Err(LINKAGE.with(format!(
            "loader constraint violation: loader {loader} wants to load {} {class}. \
             A different {} with the same name was previously loaded by {}. ({})",
            class.sort(),
            other.sort(),
            other.loader,
            other.whereabouts()
        ))),
        _ => Ok(record()),
    }
}

pub fn forget_dead(liveness: Liveness) {
    GROUPS.lock().retain(|_, groups| {
        groups.iter_mut().for_each(|group| group.retain(|loader| liveness.has_loader(*loader)));
        groups.retain(|group| group.len() > 1);
        !groups.is_empty()
    });
}

fn add(name: &str, loaders: [LoaderRef; 2]) -> bool {
    if let [Some(first), Some(second)] = loaders.map(|loader| loader.loaded(name)) {
        return first == second;
    }
    let mut table = GROUPS.lock();
    let groups = table.entry_ref(name).or_default();
    let [first, second] = loaders.map(|loader| {
        groups.iter().position(|group| group.contains(&loader)).unwrap_or_else(|| {
            groups.push(vec![loader]);
            groups.len() - 1
        })
    });
    if class_of(&groups[first], name).zip(class_of(&groups[second], name)).is_some_and(|(ours, theirs)| ours != theirs)
    {
        return false;
    }
    if first != second {
        let merged = groups.swap_remove(first.max(second));
        groups[first.min(second)].extend(merged);
    }
    true
}

/// The types in a field or method descriptor on which loaders could disagree, each with the name of its element class.
fn disputable_types(member_descriptor: &str) -> impl Iterator<Item = (&str, &str)> {
    let is_method = member_descriptor.starts_with('(');
    let parameters = is_method.then(|| descriptor::parameters(member_descriptor)).into_iter().flatten();
    let types = parameters.chain([if is_method { descriptor::result(member_descriptor) } else { member_descriptor }]);
    let names = types
        .filter_map(|field| descriptor::class_name(field).zip(descriptor::class_name(field.trim_start_matches('['))));
    // Only the JDK's own loaders can define classes in `java`, and they never disagree.
    names.filter(|(_, element)| !element.starts_with("java/"))
}

/// Requires that the loaders of both classes agree on the types in a descriptor. `explain` is given one on which they
/// do not.
fn require(
    member_descriptor: &str,
    classes: [ClassRef; 2],
    explain: impl FnOnce(&str) -> String,
) -> Result<(), JavaError> {
    let loaders = classes.map(|class| class.loader);
    if loaders[0] == loaders[1] {
        return Ok(());
    }
    let Some((disputed, _)) = disputable_types(member_descriptor).find(|(_, element)| !add(element, loaders)) else {
        return Ok(());
    };
    let [first, second] = classes.map(|class| class.whereabouts());
    Err(LINKAGE.with(format!("loader constraint violation{} ({first}; {second})", explain(disputed))))
}

pub fn require_for_field(user: ClassRef, field: FieldRef) -> Result<(), JavaError> {
    let holder = field.class();
    require(field.descriptor(), [user, holder], |disputed| {
        let (name, disputed) = (field.name(), disputed.replace('/', "."));
        format!(
            ": when resolving field \"{name}\" of type {disputed}, the class loader {} of the current class, \
             {user}, and the class loader {} for the field's defining {}, {holder}, have different Class objects for \
             type {disputed}",
            user.loader,
            holder.loader,
            holder.sort()
        )
    })
}

/// For a `method` that `user` has named through `named`.
pub fn require_for_method(user: ClassRef, named: ClassRef, method: MethodRef) -> Result<(), JavaError> {
    let holder = method.class();
    require(method.descriptor(), [user, holder], |disputed| {
        format!(
            ": when resolving {}method '{}' the class loader {} of the current class, {user:?}, and the class \
             loader {} for the method's defining class, {holder:?}, have different Class objects for the type \
             {disputed} used in the signature",
            if named.is_interface() { "interface " } else { "" },
            signature(&format!("{named}.{}", method.name()), method.descriptor()),
            user.loader,
            holder.loader
        )
    })
}

fn require_for_overriding(class: ClassRef, overridden: MethodRef, selected: MethodRef) -> Result<(), JavaError> {
    let holder = overridden.class();
    require(overridden.descriptor(), [class, holder], |disputed| {
        format!(
            " for class {class}: when selecting overriding method '{}' the class loader {} of the selected \
             method's type {class}, and the class loader {} for its super type {holder} have different Class objects \
             for the type {} used in the signature",
            selected.signature(),
            class.loader,
            holder.loader,
            disputed.replace('/', ".")
        )
    })
}

/// For the method that `class` has `selected` for one that an interface has `declared`.
pub(super) fn require_for_implementing(
    class: ClassRef,
    declared: MethodRef,
    selected: MethodRef,
) -> Result<(), JavaError> {
    let (interface, holder) = (declared.class(), selected.class());
    require(declared.descriptor(), [interface, holder], |disputed| {
        format!(
            " in interface itable initialization for class {class}: when selecting method '{}' the class loader {} for \
             super interface {interface}, and the class loader {} of the selected method's {}, {holder} have different \
             Class objects for the type {} used in the signature",
            declared.signature(),
            interface.loader,
            holder.loader,
            holder.sort(),
            disputed.replace('/', ".")
        )
    })
}

/// The constraints that linking a class imposes (JVMS 5.4.2).
pub fn require_for_inheritance(class: ClassRef) -> Result<(), JavaError> {
    if let Some(superclass) = class.superclass {
        for index in (0..superclass.vtable().len()).filter(|&index| class.vtable()[index] != superclass.vtable()[index])
        {
            require_for_overriding(class, superclass.vtable_method(index), class.vtable_method(index))?;
        }
    }
    // Selecting every method would slow linking down. What this passes over is checked at the first call.
    let may_disagree_with = |interface: &&ClassRef| {
        let mut providers = class.ancestry().chain(class.all_interfaces.iter().copied());
        providers.any(|provider| provider.loader != interface.loader && !provider.name().starts_with("java/"))
    };
    let declared = class.all_interfaces.iter().filter(may_disagree_with).flat_map(|interface| interface.methods());
    for method in
        declared.filter(|method| !method.is(STATIC | PRIVATE) && disputable_types(method.descriptor()).next().is_some())
    {
        let selected = lookup::select_by_name(class, method, STATIC | PRIVATE).ok().flatten();
        if let Some(selected) = selected.filter(|selected| selected.is(PUBLIC) && !selected.is(ABSTRACT)) {
            require_for_implementing(class, method, selected)?;
        }
    }
    Ok(())
}
