//! Finding members by name (JVMS 5.4.3) and selecting the method that a call runs (5.4.6). Nothing here collects.

use derny_classfile::access::{ABSTRACT, NATIVE, PRIVATE, PUBLIC, STATIC, VARARGS};

use super::member::{member_key, signature};
use super::{ClassRef, FieldRef, MethodRef, constraints, known, selectors};
use crate::runtime::errors::{ABSTRACT_METHOD, ILLEGAL_ACCESS, INCOMPATIBLE_CLASS_CHANGE, JavaError, NO_SUCH_METHOD};

pub fn find_field(class: ClassRef, name: &str, descriptor: &str) -> Option<FieldRef> {
    class.ancestry().find_map(|class| {
        let in_interfaces = || class.interfaces.iter().find_map(|interface| find_field(interface, name, descriptor));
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
    candidates.iter().copied().filter(|method| !is_overridden(method)).collect()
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

/// The declaration of a method that takes any descriptor: `MethodHandle.invoke`, a `VarHandle` access and their kin.
pub fn signature_polymorphic(class: ClassRef, name: &str) -> Option<MethodRef> {
    // Not through a subclass: those of `VarHandle` declare plain methods with the same names.
    let holder = Some(class).filter(|&class| known::METHOD_HANDLE.is(class) || known::VAR_HANDLE.is(class))?;
    holder.methods().iter().find(|method| {
        method.name == name
            && method.is(NATIVE)
            && method.is(VARARGS)
            && method.descriptor.starts_with("([Ljava/lang/Object;)")
    })
}

pub(crate) fn missing_implementation(receiver: ClassRef, method: MethodRef) -> JavaError {
    let holder = method.class();
    ABSTRACT_METHOD.with(format!(
        "Receiver class {receiver} does not define or inherit an implementation of the resolved method '{}{}' of {} {holder}.",
        if method.is(ABSTRACT) { "abstract " } else { "" },
        signature(method.name, method.descriptor),
        if holder.is_interface() { "interface" } else { "abstract class" },
    ))
}

/// The instance method like `method` that `class` declares or inherits.
fn select_by_name(class: ClassRef, method: MethodRef, excluded: u16) -> Result<MethodRef, JavaError> {
    let mut inherited =
        class.ancestry().filter_map(|class| class.method_with_key(method.key, method.name, method.descriptor));
    if let Some(selected) = inherited.find(|selected| !selected.is(excluded)) {
        return Ok(selected);
    }
    let mut defaults = maximally_specific(class, method.name, method.descriptor);
    defaults.retain(|candidate| !candidate.is(ABSTRACT));
    match defaults[..] {
        [] => Err(missing_implementation(class, method)),
        [only] => Ok(only),
        _ => {
            let names: Vec<String> =
                defaults.iter().map(|method| format!("{}.{}", method.class().name(), method.name)).collect();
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
    let selected = select_by_name(class, method, STATIC | PRIVATE)?;
    if !selected.is(PUBLIC) {
        return Err(ILLEGAL_ACCESS.with(format!("'{}'", selected.signature())));
    }
    if selected.is(ABSTRACT) {
        return Err(missing_implementation(class, method));
    }
    constraints::require(method.descriptor, selected.class(), method.class(), method.name).map(|()| selected)
}

/// What `invokespecial` in `user` runs for `method`, which it named through `named`.
pub(crate) fn select_special(user: ClassRef, named: ClassRef, method: MethodRef) -> Result<MethodRef, JavaError> {
    if method.is_constructor() || method.is(PRIVATE) {
        return Ok(method);
    }
    let is_super_call = !named.is_interface() && named != user && user.is_subtype_of(named);
    let start = if is_super_call { user.superclass.unwrap_or(named) } else { named };
    if start == method.class() { Ok(method) } else { select_by_name(start, method, STATIC) }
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
            Dispatch::Vtable(index) => super::class::offsets::VTABLE + 4 * index as i32,
            Dispatch::Selector(selector) => -(selector as i32),
        }
    }

    pub fn decode(code: i32) -> Self {
        match code {
            0 => Dispatch::Direct,
            1.. => Dispatch::Vtable((code - super::class::offsets::VTABLE) as u32 / 4),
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
