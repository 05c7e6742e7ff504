//! Resolution that may load classes, run bootstrap methods and throw. It removes each [`Obstacle`] that linking meets.

use derny_classfile::{InvokeKind, reference_kind};
use derny_model::classes::link::{Linked, Obstacle, attempt, field_of, link_call};
use derny_model::classes::member::signature;
use derny_model::classes::pool::{Failure, Subject, peek_class, publish_class};
use derny_model::classes::{ClassRef, FieldRef, MethodRef, lookup};
use derny_model::values::admission;
use derny_threads::Thread;
use easy_ext::ext;

use super::dynamic;
use crate::errors::{INCOMPATIBLE_CLASS_CHANGE, LINKAGE, Result, Thrown};
use crate::prelude::*;

/// What the instruction at `bci` names. The class that it [`Linked::initializes`] is left to the caller, unless
/// the instruction names a strict static that has no value yet.
pub fn link(t: &mut Thread, method: MethodRef, bci: usize) -> Result<Linked> {
    overcoming_obstacles(t, method.class(), || attempt(method, bci))
}

/// Resolves the member at `index` for the method handle constant at `handle`, as the instruction for its `kind` would.
/// That comes before the classes of its type are loaded. The library checks the rest.
pub(super) fn resolve_handle_member(t: &mut Thread, user: ClassRef, handle: u16, kind: u8, index: u16) -> Result<()> {
    let member = user.pool().member(index);
    let named = resolve_class(t, user, member.class)?;
    let kind = match kind {
        reference_kind::INVOKE_VIRTUAL => InvokeKind::Virtual,
        reference_kind::INVOKE_STATIC => InvokeKind::Static,
        reference_kind::INVOKE_INTERFACE => InvokeKind::Interface,
        reference_kind::INVOKE_SPECIAL | reference_kind::NEW_INVOKE_SPECIAL => InvokeKind::Special,
        _ => return field_of(named, &member).map(drop).or_throw(t),
    };
    if named.is_interface() != member.is_interface {
        let [found, wanted] = [member.is_interface, named.is_interface()]
            .map(|is_interface| if is_interface { "CONSTANT_InterfaceMethodRef" } else { "CONSTANT_MethodRef" });
        let method = signature(member.name, member.descriptor);
        let message = format!(
            "Inconsistent constant pool data in classfile for class {named:?}. \
             Method '{method}' at index {handle} is {found} and should be {wanted}"
        );
        return INCOMPATIBLE_CLASS_CHANGE.throw(t, message);
    }
    if lookup::signature_polymorphic(named, member.name).is_some() {
        return Ok(());
    }
    overcoming_obstacles(t, user, || link_call(user, kind, index)).map(drop)
}

fn overcoming_obstacles<T>(t: &mut Thread, user: ClassRef, attempt: impl Fn() -> Result<T, Obstacle>) -> Result<T> {
    loop {
        match attempt() {
            Ok(linked) => return Ok(linked),
            Err(Obstacle::Error(error)) => return Err(error.raise(t)),
            Err(Obstacle::Class(index)) => _ = resolve_class(t, user, index)?,
            Err(Obstacle::ArrayOf(component)) => _ = component.array(t)?,
            Err(Obstacle::NestHost(holder)) => _ = (user.nest_host(t)?, holder.nest_host(t)?),
            Err(Obstacle::Constant(index)) => _ = dynamic::resolve_constant(t, user, index)?,
            Err(Obstacle::PolymorphicCall(index, named)) => dynamic::link_polymorphic_call(t, user, index, named)?,
            Err(Obstacle::UnsetStatic { field, is_write }) => await_strict_static(t, field, is_write)?,
            Err(Obstacle::CallSite(method, bci, index)) => dynamic::link_call_site(t, method, bci, index)?,
        }
    }
}

/// Resolves the class constant at `index` of `user`'s pool.
pub fn resolve_class(t: &mut Thread, user: ClassRef, index: u16) -> Result<ClassRef> {
    if let Some(class) = peek_class(user, index) {
        return Ok(class);
    }
    remembering_failure(t, user, Subject::Constant(index), |t| {
        let class = user.loader.load(t, user.pool().class_name(index))?;
        super::access::check_class(t, user, class)?;
        Ok(publish_class(user, index, class))
    })
}

/// Runs `resolve`, unless it has failed before with a `LinkageError`: then that is thrown again.
pub(super) fn remembering_failure<'s, T>(
    t: &mut Thread<'s>,
    class: ClassRef,
    subject: Subject,
    resolve: impl FnOnce(&mut Thread<'s>) -> Result<T>,
) -> Result<T> {
    let earlier = class.resolutions.lock().failures.get(&subject).cloned();
    if let Some(failure) = earlier {
        return Err(failure.raise(t));
    }
    resolve(t).inspect_err(|_: &Thrown| {
        if let Some(error) = t.pending_exception().filter(|&error| LINKAGE.includes(error)) {
            class.resolutions.lock().failures.entry(subject).or_insert_with(|| Failure::of(error));
        }
    })
}

#[ext]
impl Failure {
    /// A cause whose class has no constructor for a message is left out.
    fn raise(&self, t: &mut Thread) -> Thrown {
        let cause = self.cause.as_ref().and_then(|cause| cause.create(t).map_err(|thrown| t.catch(thrown)).ok());
        self.error.raise_caused_by(t, cause)
    }
}

/// Only its own class's initializer may find a strict static without a value, and then only to write it.
fn await_strict_static(t: &mut Thread, field: FieldRef, is_write: bool) -> Result<()> {
    match is_write {
        _ if !field.class().is_being_initialized_by(t.address()) => return field.class().initialize(t),
        true => field.class().resolutions.lock().set_strict_statics.push(field.index),
        false => return Err(admission::unset_error(field).raise(t)),
    }
    Ok(())
}
