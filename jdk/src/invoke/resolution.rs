//! Resolves a `MemberName` that has a class, a name and a type, much as an instruction in the caller would be linked.

use derny_classfile::InvokeKind;
use derny_classfile::access::{ABSTRACT, PUBLIC};
use derny_classfile::reference_kind::{INVOKE_INTERFACE, INVOKE_STATIC, INVOKE_VIRTUAL, PUT_FIELD, PUT_STATIC};
use derny_vm::model::classes::linkers::{linker_method, member_method};
use derny_vm::model::classes::{CallTarget, ClassRef, MethodRef, access, constraints, known, lookup};
use derny_vm::model::handles::Handle;
use derny_vm::model::known_members;
use derny_vm::model::object::Obj;
use derny_vm::prelude::*;
use derny_vm::runtime::errors;
use derny_vm::runtime::errors::{ILLEGAL_ARGUMENT, JavaError, Result, Thrown};
use derny_vm::runtime::objects::strings;
use derny_vm::threads::Thread;

use super::member_name::{self, CLASS, NAME, TYPE};

known_members! {
    METHOD_TYPE = "java/lang/invoke/MethodType" {
        field RESULT_TYPE = "rtype" "Ljava/lang/Class;";
        field PARAMETER_TYPES = "ptypes" "[Ljava/lang/Class;";
    }
}

/// The mode of `MethodHandles.publicLookup`, which stands for no loader in particular.
const UNCONDITIONAL: i32 = 0x20;

struct Request {
    named: ClassRef,
    name: String,
    descriptor: String,
    kind: u8,
    /// `None` for the library's own lookups, which may see everything.
    caller: Option<ClassRef>,
    constrains_loaders: bool,
}

/// An error is made only if it is wanted: the library probes for many members that do not exist.
enum Failure {
    Unresolved(JavaError),
    Thrown(Thrown),
}

impl From<JavaError> for Failure {
    fn from(error: JavaError) -> Self {
        Failure::Unresolved(error)
    }
}

impl From<Thrown> for Failure {
    fn from(thrown: Thrown) -> Self {
        Failure::Thrown(thrown)
    }
}

/// The descriptor of a `Class`, a `MethodType`, or a `String` that already is one.
fn descriptor_of(member_type: Obj) -> Option<String> {
    let class = member_type.class();
    if known::CLASS.is(class) {
        return Some(member_type.mirrored_class().descriptor());
    }
    if !METHOD_TYPE.is(class) {
        return known::STRING.is(class).then(|| strings::to_rust(member_type));
    }
    let parameters = member_type.get_ref(&PARAMETER_TYPES)?;
    let parameters = (0..parameters.length()).map(|index| descriptor_of(parameters.element(index)?));
    let parameters: String = parameters.collect::<Option<_>>()?;
    Some(format!("({parameters}){}", descriptor_of(member_type.get_ref(&RESULT_TYPE)?)?))
}

impl Request {
    fn of(member: Obj, caller: Option<ClassRef>, lookup_mode: i32) -> Option<Self> {
        Some(Self {
            named: member.get_ref(&CLASS)?.mirrored_class(),
            name: strings::to_rust(member.get_ref(&NAME)?),
            descriptor: descriptor_of(member.get_ref(&TYPE)?)?,
            kind: member_name::reference_kind_of(member),
            caller,
            constrains_loaders: lookup_mode & UNCONDITIONAL == 0,
        })
    }

    fn constrained_caller(&self) -> Option<ClassRef> {
        self.caller.filter(|_| self.constrains_loaders)
    }

    fn check_access(&self, t: &mut Thread, method: MethodRef) -> Result<(), Failure> {
        let Some(caller) = self.caller else { return Ok(()) };
        let flags = if self.named.is_array() && method.name() == "clone" { PUBLIC } else { method.access };
        let is_allowed = match access::allows_member(caller, self.named, method.class(), flags) {
            Some(answer) => answer,
            None => caller.nest_host(t)? == method.class().nest_host(t)?,
        };
        if is_allowed {
            return Ok(());
        }
        Err(access::refusal(caller, method.class(), flags, &format!("method '{}'", method.signature())).into())
    }

    fn find_method(&self, t: &mut Thread) -> Result<CallTarget, Failure> {
        let Self { named, name, descriptor, kind, .. } = self;
        let missing = || lookup::no_such_method(*named, name, descriptor);
        if let Some(declaration) = lookup::signature_polymorphic(*named, name) {
            // The library links the others itself, since they need an appendix.
            return Ok(CallTarget::direct(linker_method(declaration, descriptor).ok_or_else(missing)?));
        }
        if *kind == if named.is_interface() { INVOKE_VIRTUAL } else { INVOKE_INTERFACE } {
            return Err(lookup::wrong_sort_of_class(*named).into());
        }
        let method =
            lookup::find_method(*named, name, descriptor).filter(|_| name != "<clinit>").ok_or_else(missing)?;
        self.check_access(t, method)?;
        self.constrained_caller().map_or(Ok(()), |caller| constraints::require_for_method(caller, *named, method))?;
        let call = match *kind {
            INVOKE_STATIC => InvokeKind::Static,
            INVOKE_VIRTUAL => InvokeKind::Virtual,
            _ => InvokeKind::Special,
        };
        lookup::check_staticness(call, method)?;
        match *kind {
            INVOKE_VIRTUAL | INVOKE_INTERFACE => Ok(member_name::dispatching(method)),
            _ if method.is(ABSTRACT) => Err(errors::ABSTRACT_METHOD.with(format!("'{}'", method.signature())).into()),
            _ => Ok(CallTarget::direct(method)),
        }
    }

    fn fill(&self, t: &mut Thread, member: Handle) -> Result<(), Failure> {
        self.named.link(t)?;
        if member_name::is_field(member.get(t)) {
            // Access to a field is left to the library's checks.
            let field = lookup::find_field(self.named, &self.name, &self.descriptor);
            let field = field.ok_or_else(|| lookup::no_such_field(self.named, &self.name, &self.descriptor))?;
            self.constrained_caller().map_or(Ok(()), |caller| constraints::require_for_field(caller, field))?;
            member_name::set_field(t, member.get(t), field, matches!(self.kind, PUT_FIELD | PUT_STATIC));
        } else {
            let target = self.find_method(t)?;
            member_name::set_target(t, member.get(t), self.named, target);
        }
        Ok(())
    }
}

/// A speculative resolution gives null where another would throw.
pub(super) fn resolve<'s>(
    t: &mut Thread<'s>,
    _natives: usize,
    member: Handle<'s>,
    caller: Option<ClassRef>,
    lookup_mode: i32,
    is_speculative: bool,
) -> Result<Option<Handle<'s>>> {
    if member_method(member.get(t)).is_some() {
        return Ok(Some(member));
    }
    let Some(request) = Request::of(member.get(t), caller, lookup_mode) else {
        return ILLEGAL_ARGUMENT.throw(t, "nothing to resolve");
    };
    // The library checks access to the class: for a public lookup, `caller` is `Object`, which reads no other module.
    match request.fill(t, member) {
        Ok(()) => Ok(Some(member)),
        Err(Failure::Unresolved(_)) if is_speculative => Ok(None),
        Err(Failure::Unresolved(error)) => Err(error.raise(t)),
        Err(Failure::Thrown(thrown)) => Err(thrown),
    }
}
