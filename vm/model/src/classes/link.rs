//! Links one instruction to the class, field, method or constant that it names, as far as that takes no Java code.
//!
//! The compilers use [`peek`]. The runtime uses [`attempt`], and removes each [`Obstacle`] that it meets.

use std::sync::atomic::Ordering::Relaxed;

use derny_classfile::access::{ABSTRACT, FINAL, INTERFACE, PUBLIC};
use derny_classfile::{Constant, Insn, InvokeKind, Kind, MemberRef, version};

use super::member::signature;
use super::pool::{Entry, Root};
use super::{
    CallTarget, Class, ClassRef, Dispatch, FieldRef, Method, MethodRef, Shape, Trait, access, constraints, lookup, pool,
};
use crate::errors::{ILLEGAL_ACCESS, INCOMPATIBLE_CLASS_CHANGE, INSTANTIATION, JavaError};
use crate::values::admission;

#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub target: CallTarget,
    /// An extra last argument, for `invokedynamic` and calls of method handles.
    pub appendix: Option<Root>,
}

#[derive(Clone, Copy, Debug)]
pub enum Linked {
    /// For `anewarray`, the array's class.
    Class(ClassRef),
    Field(FieldRef),
    Call(Call),
    Number(u64),
    Object(Root),
}

impl Linked {
    /// The class that `insn` initializes before it acts.
    pub fn initializes(&self, insn: &Insn) -> Option<ClassRef> {
        match (insn, self) {
            (Insn::New(_), Linked::Class(class)) => Some(*class),
            (Insn::GetStatic(_) | Insn::PutStatic(_), Linked::Field(field)) => Some(field.class()),
            (Insn::Invoke(InvokeKind::Static, _), Linked::Call(call)) => Some(call.target.method.class()),
            _ => None,
        }
    }
}

/// What keeps an instruction from being linked on the spot.
pub enum Obstacle {
    Error(JavaError),
    Class(u16),
    ArrayOf(ClassRef),
    NestHost(ClassRef),
    Constant(u16),
    PolymorphicCall(u16, ClassRef),
    CallSite(MethodRef, usize, u16),
    /// A strict static has to be set before it can be linked.
    UnsetStatic {
        field: FieldRef,
        is_write: bool,
    },
}

impl From<JavaError> for Obstacle {
    fn from(error: JavaError) -> Self {
        Obstacle::Error(error)
    }
}

fn class_at(user: ClassRef, index: u16) -> Result<ClassRef, Obstacle> {
    pool::peek_class(user, index).ok_or(Obstacle::Class(index))
}

fn check_access(
    user: ClassRef,
    named: ClassRef,
    holder: ClassRef,
    flags: u16,
    member: impl Fn() -> String,
) -> Result<(), Obstacle> {
    if access::allows_member(user, named, holder, flags).ok_or(Obstacle::NestHost(holder))? {
        return Ok(());
    }
    Err(access::refusal(user, holder, flags, &member()).into())
}

pub fn field_of(named: ClassRef, &MemberRef { name, descriptor, .. }: &MemberRef) -> Result<FieldRef, JavaError> {
    lookup::find_field(named, name, descriptor).ok_or_else(|| lookup::no_such_field(named, name, descriptor))
}

fn field_at(user: ClassRef, index: u16) -> Result<FieldRef, Obstacle> {
    let entry = user.entry(index);
    if entry.is_resolved() {
        // SAFETY: a resolved field reference holds the field's class here.
        let holder = unsafe { Class::at(entry.extra.load(Relaxed)) };
        return Ok(holder.fields().at(entry.dispatch.load(Relaxed) as usize));
    }
    let member = user.pool().member(index);
    let named = class_at(user, member.class)?;
    let field = field_of(named, &member)?;
    check_access(user, named, field.class(), field.access, || format!("field {field:?}"))?;
    constraints::require_for_field(user, field)?;
    entry.value.store(if field.is_static() { field.address() } else { field.offset() as u32 }, Relaxed);
    entry.extra.store(field.class().address(), Relaxed);
    entry.dispatch.store(field.index.into(), Relaxed);
    entry.kind.store(field.kind as u8, Relaxed);
    entry.publish();
    Ok(field)
}

fn link_field(method: MethodRef, index: u16, is_static: bool, is_write: bool) -> Result<Linked, Obstacle> {
    let user = method.class();
    let field = field_at(user, index)?;
    let sort = if is_static { "static" } else { "non-static" };
    let as_named =
        || format!("{}.{}", user.pool().class_name(user.pool().member(index).class).replace('/', "."), field.name());
    if field.is_static() != is_static {
        return Err(INCOMPATIBLE_CLASS_CHANGE.with(format!("Expected {sort} field {}", as_named())).into());
    }
    if is_write && field.is(FINAL) && !user.has(Trait::Unchecked) {
        let initializer = if is_static { "<clinit>" } else { "<init>" };
        let refuse = |reason| {
            Err(ILLEGAL_ACCESS
                .with(format!("Update to {sort} final field {} attempted from {reason}", as_named()))
                .into())
        };
        if field.class() != user {
            return refuse(format!("a different class ({user}) than the field's declaring class"));
        }
        // The verifier confines writes to a value's construction, and knows its fields only by their class's name.
        if !is_static && user.has(Trait::Value) && class_at(user, user.pool().member(index).class)? != user {
            return refuse(format!("{user} under the name of a subclass"));
        }
        if method.name() != initializer && user.file().is_some_and(|file| file.major >= version::JAVA_9) {
            return refuse(format!(
                "a different method ({}) than the initializer method {initializer} ",
                method.name()
            ));
        }
    }
    if admission::is_unset(field) { Err(Obstacle::UnsetStatic { field, is_write }) } else { Ok(Linked::Field(field)) }
}

impl Entry {
    pub fn set_call(&self, call: Call) {
        self.value.store(call.target.method.address(), Relaxed);
        self.dispatch.store(call.target.dispatch.encode(), Relaxed);
        self.root.store(call.appendix.map_or(0, Root::address), Relaxed);
        self.argument_slots.store(call.target.method.argument_slots() as u16, Relaxed);
        self.publish();
    }

    pub(super) fn call(&self) -> Option<Call> {
        self.is_resolved().then(|| {
            // SAFETY: a resolved method reference or call site holds a method.
            let method = unsafe { Method::at(self.value.load(Relaxed)) };
            let target = CallTarget { method, dispatch: Dispatch::decode(self.dispatch.load(Relaxed)) };
            Call { target, appendix: self.root() }
        })
    }
}

/// The error for a reference that takes a class for an interface, or the reverse.
fn wrong_sort_of_reference(kind: InvokeKind, member: &MemberRef, named: ClassRef) -> JavaError {
    let method = signature(&format!("{named}.{}", member.name), member.descriptor);
    INCOMPATIBLE_CLASS_CHANGE.with(match kind {
        InvokeKind::Virtual | InvokeKind::Interface => return lookup::wrong_sort_of_class(named),
        _ if named.is_interface() => format!("Method '{method}' must be InterfaceMethodref constant"),
        _ => format!("Method '{method}' must be Methodref constant"),
    })
}

fn method_at(
    user: ClassRef,
    kind: InvokeKind,
    index: u16,
    member: &MemberRef,
    named: ClassRef,
) -> Result<Call, Obstacle> {
    if let Some(call) = user.entry(index).call() {
        return Ok(call);
    }
    if named.is_interface() != member.is_interface {
        return Err(wrong_sort_of_reference(kind, member, named).into());
    }
    let method = lookup::find_method(named, member.name, member.descriptor)
        .ok_or_else(|| lookup::no_such_method(named, member.name, member.descriptor))?;
    let flags = if named.is_array() && method.name() == "clone" { PUBLIC } else { method.access };
    check_access(user, named, method.class(), flags, || format!("method '{}'", method.signature()))?;
    constraints::require_for_method(user, named, method)?;
    let call = Call { target: CallTarget::dispatching(named, method), appendix: None };
    user.entry(index).set_call(call);
    Ok(call)
}

pub fn link_call(user: ClassRef, kind: InvokeKind, index: u16) -> Result<Call, Obstacle> {
    let member = user.pool().member(index);
    let named = class_at(user, member.class)?;
    let polymorphic = lookup::signature_polymorphic(named, member.name);
    let (mut call, declaration) = match polymorphic {
        Some(declaration) => {
            check_access(user, named, declaration.class(), declaration.access, || format!("method '{declaration}'"))?;
            (user.entry(index).call().ok_or(Obstacle::PolymorphicCall(index, named))?, declaration)
        }
        None => method_at(user, kind, index, &member, named).map(|call| (call, call.target.method))?,
    };
    lookup::check_staticness(kind, declaration)?;
    if kind == InvokeKind::Special && polymorphic.is_none() {
        call.target = CallTarget::direct(lookup::select_special(user, named, declaration)?);
        user.entry(index).extra.store(call.target.method.address(), Relaxed);
    }
    Ok(call)
}

fn link_constant(user: ClassRef, index: u16) -> Result<Linked, Obstacle> {
    let entry = user.entry(index);
    let bits = match user.pool().get(index) {
        Some(Constant::Class(_)) => return Ok(Linked::Object(class_at(user, index)?.mirror_root())),
        Some(Constant::Integer(value)) => (value as u32).into(),
        Some(Constant::Float(value)) => value.to_bits().into(),
        Some(Constant::Long(value)) => value as u64,
        Some(Constant::Double(value)) => value.to_bits(),
        _ if !entry.is_resolved() => return Err(Obstacle::Constant(index)),
        _ if user.pool().constant_kind(index) == Kind::Reference => {
            return entry.root().map(Linked::Object).ok_or(Obstacle::Constant(index));
        }
        _ => {
            return Ok(Linked::Number(
                u64::from(entry.extra.load(Relaxed)) << 32 | u64::from(entry.value.load(Relaxed)),
            ));
        }
    };
    entry.set_number(bits);
    Ok(Linked::Number(bits))
}

impl Entry {
    pub fn set_number(&self, bits: u64) {
        self.value.store(bits as u32, Relaxed);
        self.extra.store((bits >> 32) as u32, Relaxed);
    }
}

pub fn attempt(method: MethodRef, bci: usize) -> Result<Linked, Obstacle> {
    let user = method.class();
    match method.body().code().at(bci).0 {
        Insn::GetField(index) => link_field(method, index, false, false),
        Insn::PutField(index) => link_field(method, index, false, true),
        Insn::GetStatic(index) => link_field(method, index, true, false),
        Insn::PutStatic(index) => link_field(method, index, true, true),
        Insn::Invoke(InvokeKind::Dynamic, index) => {
            pool::call_site_entry(method, bci).call().map(Linked::Call).ok_or(Obstacle::CallSite(method, bci, index))
        }
        Insn::Invoke(kind, index) => link_call(user, kind, index).map(Linked::Call),
        Insn::Ldc(index) => link_constant(user, index),
        Insn::New(index) => match class_at(user, index)? {
            class if class.is(ABSTRACT | INTERFACE) => Err(INSTANTIATION.with(class.to_string()).into()),
            class if class.shape == Shape::Mirror => Err(ILLEGAL_ACCESS.with(class.to_string()).into()),
            class => Ok(Linked::Class(class)),
        },
        Insn::NewReferenceArray(index) => {
            let component = class_at(user, index)?;
            component.existing_array().map(Linked::Class).ok_or(Obstacle::ArrayOf(component))
        }
        Insn::CheckCast(index) | Insn::InstanceOf(index) | Insn::NewMultiArray(index, _) => {
            class_at(user, index).map(Linked::Class)
        }
        other => unreachable!("{other:?} names nothing"),
    }
}

/// What the instruction at `bci` names, if finding out needs no Java code and gives no error.
pub fn peek(method: MethodRef, bci: usize) -> Option<Linked> {
    attempt(method, bci).ok()
}
