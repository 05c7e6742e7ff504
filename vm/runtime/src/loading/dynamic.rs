//! Resolution that goes through the library: method types and handles, dynamic constants, `invokedynamic`.

use std::sync::atomic::Ordering::Relaxed;

use derny_classfile::{Constant, Kind, descriptor, reference_kind};
use derny_model::classes::link::Call;
use derny_model::classes::linkers::{linker_method, member_method};
use derny_model::classes::pool::{Entry, Subject, call_site_entry, call_site_subject};
use derny_model::classes::{CallTarget, Class, ClassRef, MethodRef, known, lookup};
use derny_model::handles::Handle;
use derny_model::object::value::Value;
use derny_threads::Thread;

use super::resolution;
use super::roots::add_root;
use crate::calls::call;
use crate::errors::{Result, throw_out_of_memory};
use crate::objects::{box_value, new_array, strings, unbox};
use crate::prelude::*;
use crate::watcher::SyncKind;
use crate::{errors, watcher};

fn array_of<'s>(t: &mut Thread<'s>, class: ClassRef, elements: &[Option<Handle>]) -> Result<Handle<'s>> {
    let array = new_array(t, class, elements.len() as i32)?;
    elements.iter().enumerate().for_each(|(index, &element)| array.set_element(t, index, element));
    Ok(array)
}

fn accessible_type<'s>(t: &mut Thread<'s>, user: ClassRef, field_descriptor: &str) -> Result<Handle<'s>> {
    let class = user.loader.load_type(t, field_descriptor)?;
    super::access::check_class(t, user, class)?;
    Ok(class.mirror_handle(t))
}

/// The `MethodType` for a descriptor in `user`.
fn method_type<'s>(t: &mut Thread<'s>, user: ClassRef, method_descriptor: &str) -> Result<Option<Handle<'s>>> {
    let parameters =
        descriptor::parameters(method_descriptor).map(|parameter| accessible_type(t, user, parameter).map(Some));
    let parameters: Vec<_> = parameters.collect::<Result<_>>()?;
    let result = accessible_type(t, user, descriptor::result(method_descriptor))?;
    let class_array = known::CLASS.get(t)?.array(t)?;
    let parameters = array_of(t, class_array, &parameters)?;
    let find = known::FIND_METHOD_TYPE.get(t)?;
    Ok(call(t, find, &[result.into(), parameters.into()])?.reference())
}

/// A `Class` for a field descriptor, a `MethodType` for a method's.
fn type_object<'s>(t: &mut Thread<'s>, user: ClassRef, any_descriptor: &str) -> Result<Option<Handle<'s>>> {
    if any_descriptor.starts_with('(') {
        method_type(t, user, any_descriptor)
    } else {
        accessible_type(t, user, any_descriptor).map(Some)
    }
}

/// The arguments that name a member to the library: caller, reference kind, class, name and type.
fn member_arguments<'s>(t: &mut Thread<'s>, user: ClassRef, kind: u8, index: u16) -> Result<Vec<Value<'s>>> {
    let member = user.pool().member(index);
    let named = resolution::resolve_class(t, user, member.class)?;
    let (name, member_type) = (strings::intern_text(t, member.name)?, type_object(t, user, member.descriptor)?);
    let [user, named] = [user, named].map(|class| class.mirror_handle(t));
    Ok(vec![user.into(), i32::from(kind).into(), named.into(), name.into(), member_type.into()])
}

/// The arguments that describe a bootstrap call: caller, bootstrap method, name, type and static arguments.
fn bootstrap_arguments<'s>(t: &mut Thread<'s>, user: ClassRef, index: u16) -> Result<Vec<Value<'s>>> {
    let Some(Constant::Dynamic { bootstrap, .. } | Constant::InvokeDynamic { bootstrap, .. }) = user.pool().get(index)
    else {
        return errors::VERIFY.throw(t, format!("constant {index} of {user} has no bootstrap method"));
    };
    crate::overflow::check_native_stack(t)?;
    let bootstrap = user.file().expect("the class has a pool").bootstrap_method(bootstrap);
    let handle = resolve_boxed(t, user, bootstrap.handle)?;
    let member = user.pool().member(index);
    let (name, member_type) = (strings::intern_text(t, member.name)?, type_object(t, user, member.descriptor)?);
    let arguments =
        bootstrap.arguments.iter().map(|&argument| resolve_boxed(t, user, argument)).collect::<Result<Vec<_>>>()?;
    let arguments = match arguments[..] {
        [] => None,
        [Some(only)] if !only.class(t).is_array() => Some(only),
        _ => Some(array_of(t, Class::primitive_array(Kind::Reference), &arguments)?),
    };
    Ok(vec![user.mirror_handle(t).into(), handle.into(), name.into(), member_type.into(), arguments.into()])
}

/// The upcall that this release of the library has, of one with the pool index and one without, and its arguments.
fn bootstrap_call<'s>(
    t: &mut Thread<'s>,
    user: ClassRef,
    index: u16,
    [indexed, plain]: [&'static known::KnownMethod; 2],
) -> Result<(&'static known::KnownMethod, Vec<Value<'s>>)> {
    let mut arguments = bootstrap_arguments(t, user, index)?;
    if !indexed.exists(t)? {
        return Ok((plain, arguments));
    }
    arguments.insert(1, i32::from(index).into());
    Ok((indexed, arguments))
}

fn compute_constant<'s>(t: &mut Thread<'s>, user: ClassRef, index: u16) -> Result<Option<Handle<'s>>> {
    let (upcall, arguments) = match user.pool().get(index) {
        Some(Constant::String(text)) => {
            return strings::intern_modified_utf8(t, user.pool().utf8_bytes(text)).map(Some);
        }
        Some(Constant::MethodType(text)) => return method_type(t, user, user.pool().utf8(text)),
        Some(Constant::MethodHandle { kind, member }) => {
            resolution::resolve_handle_member(t, user, index, kind, member)?;
            (&known::LINK_HANDLE_CONSTANT, member_arguments(t, user, kind, member)?)
        }
        _ => bootstrap_call(t, user, index, [&known::LINK_INDEXED_CONSTANT, &known::LINK_DYNAMIC_CONSTANT])?,
    };
    let upcall = upcall.get(t)?;
    Ok(t.upcall(|t| call(t, upcall, &arguments))?.reference())
}

/// Resolves a string, method type, method handle or dynamic constant. A dynamic primitive comes boxed.
pub fn resolve_constant<'s>(t: &mut Thread<'s>, user: ClassRef, index: u16) -> Result<Option<Handle<'s>>> {
    let entry = user.entry(index);
    if !entry.is_resolved() {
        let object =
            resolution::remembering_failure(t, user, Subject::Constant(index), |t| compute_constant(t, user, index))?;
        // Of racing threads, the first to get here wins.
        let mut resolutions = user.resolutions.lock();
        if !entry.is_resolved() {
            let Some(root) = add_root(t, &mut resolutions, user, object) else {
                drop(resolutions);
                return Err(throw_out_of_memory(t));
            };
            let boxed = object.filter(|_| user.pool().constant_kind(index) != Kind::Reference);
            if let Some((_, number)) = boxed.and_then(|boxed| unbox(t, boxed.get(t))) {
                entry.set_number(number.to_bits(t));
            }
            entry.root.store(root.address(), Relaxed);
            entry.publish();
        }
    }
    Ok(entry.root().and_then(|root| root.get(t)).map(|object| t.handle(object)))
}

/// Any loadable constant, as an object.
fn resolve_boxed<'s>(t: &mut Thread<'s>, user: ClassRef, index: u16) -> Result<Option<Handle<'s>>> {
    match user.pool().get(index) {
        Some(Constant::Integer(value)) => box_value(t, Kind::Int, value.into()),
        Some(Constant::Long(value)) => box_value(t, Kind::Long, value.into()),
        Some(Constant::Float(value)) => box_value(t, Kind::Float, value.into()),
        Some(Constant::Double(value)) => box_value(t, Kind::Double, value.into()),
        Some(Constant::Class(_)) => Ok(Some(resolution::resolve_class(t, user, index)?.mirror_handle(t))),
        _ => resolve_constant(t, user, index),
    }
}

/// Makes an upcall that answers with the method to call and, through a last argument, its appendix.
fn ask_for_invoker<'s>(
    t: &mut Thread<'s>,
    upcall: &known::KnownMethod,
    mut arguments: Vec<Value<'s>>,
) -> Result<(MethodRef, Option<Handle<'s>>)> {
    let appendix = array_of(t, Class::primitive_array(Kind::Reference), &[None])?;
    arguments.push(appendix.into());
    let upcall = upcall.get(t)?;
    let member_name = t.upcall(|t| call(t, upcall, &arguments))?.reference().or_throw(t)?;
    let Some(invoker) = member_method(member_name.get(t)) else {
        return errors::LINKAGE.throw(t, "the library linked a call to an unresolved method");
    };
    invoker.class().initialize(t)?;
    Ok((invoker, appendix.element(t, 0)))
}

/// Fills `entry`, unless another thread has.
fn publish_invoker(
    t: &mut Thread,
    user: ClassRef,
    entry: &Entry,
    (invoker, appendix): (MethodRef, Option<Handle>),
) -> Result<()> {
    let mut resolutions = user.resolutions.lock();
    if entry.is_resolved() {
        return Ok(());
    }
    let appendix = appendix.map(|appendix| add_root(t, &mut resolutions, user, Some(appendix)));
    // Nothing else need keep the class of a lambda form.
    let mirror = invoker.class().is_mortal().then(|| invoker.class().mirror_handle(t));
    let mirror = mirror.map(|mirror| add_root(t, &mut resolutions, user, Some(mirror)));
    if appendix == Some(None) || mirror == Some(None) {
        drop(resolutions);
        return Err(throw_out_of_memory(t));
    }
    entry.set_call(Call { target: CallTarget::direct(invoker), appendix: appendix.flatten() });
    Ok(())
}

pub(super) fn link_polymorphic_call(t: &mut Thread, user: ClassRef, index: u16, named: ClassRef) -> Result<()> {
    let member = user.pool().member(index);
    let declaration = lookup::signature_polymorphic(named, member.name);
    let invoker = match declaration.and_then(|declaration| linker_method(declaration, member.descriptor)) {
        Some(linker) => (linker, None),
        None => {
            let arguments = member_arguments(t, user, reference_kind::INVOKE_VIRTUAL, index)?;
            ask_for_invoker(t, &known::LINK_METHOD, arguments)?
        }
    };
    publish_invoker(t, user, user.entry(index), invoker)
}

pub(super) fn link_call_site(t: &mut Thread, method: MethodRef, bci: usize, index: u16) -> Result<()> {
    let user = method.class();
    let invoker = resolution::remembering_failure(t, user, call_site_subject(method, bci), |t| {
        let upcalls = [&known::LINK_INDEXED_CALL_SITE, &known::LINK_CALL_SITE];
        let (upcall, arguments) = bootstrap_call(t, user, index, upcalls)?;
        ask_for_invoker(t, upcall, arguments)
    })?;
    publish_invoker(t, user, &call_site_entry(method, bci), invoker)
}

/// The same as [`set_call_site_target`], for a site whose target acts as a volatile field.
pub fn set_volatile_call_site_target(t: &mut Thread, site: Handle, target: Option<Handle>) {
    watcher::release(t, SyncKind::Volatile, Some(site), known::CALL_SITE_TARGET.offset());
    set_call_site_target(t, site, target);
}

/// `CallSite.setTarget`: stores the target and discards the code that folded the old one.
pub fn set_call_site_target(t: &mut Thread, site: Handle, target: Option<Handle>) {
    site.set_field(t, &known::CALL_SITE_TARGET, target);
    std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
    if site.get(t).get::<u8>(&known::CALL_SITE_VM_FOLDED) != 0 {
        crate::tiering::invalidate_broken(t);
    }
}
