//! Finding members by name (JVMS 5.4.3) and selecting the method that a call runs (5.4.6). Nothing here collects.

use derny_classfile::access::{ABSTRACT, NATIVE, PRIVATE, PUBLIC, STATIC, VARARGS};
use derny_classfile::{InvokeKind, descriptor};

use super::class::offsets::VTABLE;
use super::descriptions::library_is_at_least;
use super::member::{member_key, signature};
use super::{ClassRef, FieldRef, MethodRef, known, selectors};
use crate::classes::constraints;
use crate::errors::{
    ABSTRACT_METHOD, ILLEGAL_ACCESS, INCOMPATIBLE_CLASS_CHANGE, JavaError, NO_SUCH_FIELD, NO_SUCH_METHOD,
};

pub fn find_field(class: ClassRef, name: &str, descriptor: &str) -> Option<FieldRef> {
    class.ancestry().find_map(|class| {
        let in_interfaces = || class.interfaces.iter().find_map(|interface| find_field(*interface, name, descriptor));
        class.declared_field(name, descriptor).or_else(in_interfaces)
    })
}

/// The methods of superinterfaces that no other such method overrides.
fn maximally_specific(class: ClassRef, name: &str, descriptor: &str) -> Vec<MethodRef> {
    let key = member_key(name, descriptor);
    let declared = class.all_interfaces.iter().filter_map(|interface| interface.method_with_key(key, name, descriptor));
    let candidates: Vec<MethodRef> = declared.filter(|method| !method.is(PRIVATE | STATIC)).collect();
    let is_overridden =
        |method: MethodRef| candidates.iter().any(|other| other.class().all_interfaces.contains(&method.class()));
    candidates.iter().copied().filter(|method| !is_overridden(*method)).collect()
}

/// Method resolution, without access checks. It does not find signature-polymorphic methods.
pub fn find_method(class: ClassRef, name: &str, descriptor: &str) -> Option<MethodRef> {
    if name.starts_with('<') {
        return class.declared_method(name, descriptor);
    }
    let key = member_key(name, descriptor);
    let mut inherited = class.ancestry().filter_map(|holder| holder.method_with_key(key, name, descriptor));
    let is_visible = |method: &MethodRef| {
        !class.is_interface() || method.class() == class || method.is(PUBLIC) && !method.is_static()
    };
    inherited.find(is_visible).or_else(|| {
        let candidates = maximally_specific(class, name, descriptor);
        candidates.iter().find(|method| !method.is(ABSTRACT)).or(candidates.first()).copied()
    })
}

pub fn no_such_method(class: ClassRef, name: &str, descriptor: &str) -> JavaError {
    NO_SUCH_METHOD.with(format!("'{}'", signature(&format!("{class}.{name}"), descriptor)))
}

pub fn no_such_field(class: ClassRef, name: &str, field_descriptor: &str) -> JavaError {
    NO_SUCH_FIELD.with(match library_is_at_least(21) {
        true => {
            format!("Class {class} does not have member field '{} {name}'", descriptor::java_name(field_descriptor))
        }
        false => name.to_owned(),
    })
}

/// The error for a virtual call that names an interface, or an interface call that names a class.
pub fn wrong_sort_of_class(named: ClassRef) -> JavaError {
    let (found, expected) = if named.is_interface() { ("interface", "class") } else { ("class", "interface") };
    INCOMPATIBLE_CLASS_CHANGE.with(format!("Found {found} {named}, but {expected} was expected"))
}

/// A call of `kind` must name a static method if it is a static call, and only then.
pub fn check_staticness(kind: InvokeKind, method: MethodRef) -> Result<(), JavaError> {
    let expected = match kind {
        _ if method.is_static() == (kind == InvokeKind::Static) => return Ok(()),
        InvokeKind::Static => "Expected static",
        InvokeKind::Virtual => "Expecting non-static",
        _ => "Expected instance not static",
    };
    Err(INCOMPATIBLE_CLASS_CHANGE.with(format!("{expected} method '{}'", method.signature())))
}

/// The declaration of a method that takes any descriptor: `MethodHandle.invoke`, a `VarHandle` access and their kin.
pub fn signature_polymorphic(class: ClassRef, name: &str) -> Option<MethodRef> {
    // Not through a subclass: those of `VarHandle` declare plain methods with the same names.
    let holder = Some(class).filter(|&class| known::METHOD_HANDLE.is(class) || known::VAR_HANDLE.is(class))?;
    holder.methods().find(|method| {
        method.name() == name
            && method.is(NATIVE)
            && method.is(VARARGS)
            && method.descriptor().starts_with("([Ljava/lang/Object;)")
    })
}

pub fn missing_implementation(receiver: ClassRef, resolved: MethodRef, selected: Option<MethodRef>) -> JavaError {
    let modifier = |method: MethodRef| if method.is(ABSTRACT) { "abstract " } else { "" };
    let (holder, selected) = (resolved.class(), selected.filter(|&selected| selected != resolved));
    ABSTRACT_METHOD.with(format!(
        "Receiver class {receiver} does not define or inherit an implementation of the resolved method \
         '{}{}' of {} {holder}.{}",
        modifier(resolved),
        signature(resolved.name(), resolved.descriptor()),
        holder.sort(),
        selected.map_or(String::new(), |method| format!(
            " Selected method is '{}{}'.",
            modifier(method),
            method.signature()
        )),
    ))
}

/// The instance method like `method` that `class` declares or inherits.
pub(super) fn select_by_name(
    class: ClassRef,
    method: MethodRef,
    excluded: u16,
) -> Result<Option<MethodRef>, JavaError> {
    let mut inherited =
        class.ancestry().filter_map(|class| class.method_with_key(method.key, method.name(), method.descriptor()));
    if let Some(selected) = inherited.find(|selected| !selected.is(excluded)) {
        return Ok(Some(selected));
    }
    let mut defaults = maximally_specific(class, method.name(), method.descriptor());
    defaults.retain(|candidate| !candidate.is(ABSTRACT));
    match defaults[..] {
        [] | [_] => Ok(defaults.pop()),
        _ => {
            let names: Vec<String> =
                defaults.iter().map(|method| format!("{}.{}", method.class().name(), method.name())).collect();
            Err(INCOMPATIBLE_CLASS_CHANGE.with(format!("Conflicting default methods: {}", names.join(" "))))
        }
    }
}

pub(super) fn select_for_interface(
    class: ClassRef,
    interface: ClassRef,
    method: MethodRef,
) -> Result<MethodRef, JavaError> {
    if !class.is_subtype_of(interface) {
        return Err(INCOMPATIBLE_CLASS_CHANGE
            .with(format!("Class {class} does not implement the requested interface {interface}")));
    }
    if method.is(PRIVATE) {
        return Ok(method);
    }
    let selected =
        select_by_name(class, method, STATIC | PRIVATE)?.ok_or_else(|| missing_implementation(class, method, None))?;
    if !selected.is(PUBLIC) {
        return Err(ILLEGAL_ACCESS.with(format!("'{}'", selected.signature())));
    }
    if selected.is(ABSTRACT) {
        return Err(missing_implementation(class, method, Some(selected)));
    }
    constraints::require_for_implementing(class, method, selected).map(|()| selected)
}

/// What `invokespecial` in `user` runs for `method`, which it named through `named`.
pub(crate) fn select_special(user: ClassRef, named: ClassRef, method: MethodRef) -> Result<MethodRef, JavaError> {
    if method.is_constructor() || method.is(PRIVATE) {
        return Ok(method);
    }
    let is_super_call = !named.is_interface() && named != user && user.is_subtype_of(named);
    let start = if is_super_call { user.superclass.unwrap_or(named) } else { named };
    match if start == method.class() { Some(method) } else { select_by_name(start, method, STATIC)? } {
        Some(selected) if !selected.is(ABSTRACT) => Ok(selected),
        selected => Err(ABSTRACT_METHOD.with(format!("'{}'", selected.unwrap_or(method).signature()))),
    }
}

/// How a call gets from its receiver to a method.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dispatch {
    Direct,
    /// Through the vtable entry with this index.
    Vtable(u32),
    /// Through the class's selector table.
    Selector(u32),
}

impl Dispatch {
    /// As generated code reads it: zero, the entry's offset in the class, or the negated selector.
    pub fn encode(self) -> i32 {
        match self {
            Dispatch::Direct => 0,
            Dispatch::Vtable(index) => VTABLE + 4 * index as i32,
            Dispatch::Selector(selector) => -(selector as i32),
        }
    }

    pub fn decode(code: i32) -> Self {
        match code {
            0 => Dispatch::Direct,
            1.. => Dispatch::Vtable((code - VTABLE) as u32 / 4),
            _ => Dispatch::Selector(code.unsigned_abs()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CallTarget {
    pub method: MethodRef,
    pub dispatch: Dispatch,
}

impl CallTarget {
    pub fn direct(method: MethodRef) -> Self {
        Self { method, dispatch: Dispatch::Direct }
    }

    /// The target of a virtual or interface call of `method`, named through the class or interface `named`.
    pub fn dispatching(named: ClassRef, method: MethodRef) -> Self {
        let dispatch = match method.vtable_index {
            _ if method.is_static() => Dispatch::Direct,
            _ if named.is_interface() => Dispatch::Selector(selectors::for_method(named, method)),
            _ if method.is_final() => Dispatch::Direct,
            Some(index) => Dispatch::Vtable(index),
            None => Dispatch::Selector(selectors::for_method(method.class(), method)),
        };
        Self { method, dispatch }
    }

    /// The method that runs for a receiver of `class`, which must be a subtype of a vtable method's class.
    pub fn select(&self, class: ClassRef) -> Result<MethodRef, JavaError> {
        match self.dispatch {
            Dispatch::Direct => Ok(self.method),
            Dispatch::Vtable(index) => Ok(class.vtable_method(index as usize)),
            Dispatch::Selector(selector) => selectors::select(class, selector),
        }
    }
}
