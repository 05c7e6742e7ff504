//! Who is calling: for caller-sensitive methods, serialization and the security manager.

use derny_classfile::access;
use derny_vm::code::frames::{java_frames, reference_local};
use derny_vm::model::classes::{ClassRef, Mark, MethodRef, Trait, known};
use derny_vm::model::handles::Handle;
use derny_vm::model::known_members;
use derny_vm::prelude::*;
use derny_vm::runtime::errors::Result;
use derny_vm::runtime::objects::allocate_instance;
use derny_vm::threads::Thread;

use crate::exports::jvm_exports;
use crate::marshal::{class_array, handle_array};

known_members! {
    REFLECTED_METHOD = "java/lang/reflect/Method" {}
    METHOD_ACCESSOR = "jdk/internal/reflect/MethodAccessorImpl" {}
    ACCESS_CONTROLLER = "java/security/AccessController" {}
    PROTECTION_DOMAIN = "java/security/ProtectionDomain" {}
    ACCESS_CONTEXT = "java/security/AccessControlContext" {
        field CONTEXT_DOMAINS = "context" "[Ljava/security/ProtectionDomain;";
        field CONTEXT_IS_PRIVILEGED = "isPrivileged" "Z";
        field CONTEXT_IS_AUTHORIZED = "isAuthorized" "Z";
        field CONTEXT_OF_PRIVILEGE = "privilegedContext" "Ljava/security/AccessControlContext;";
    }
    THREAD = "java/lang/Thread" {
        field INHERITED_CONTEXT = "inheritedAccessControlContext" "Ljava/security/AccessControlContext;";
    }
}

/// Whether `method` only carries a call for reflection or for a method handle, and so is nobody's caller.
fn is_go_between(method: MethodRef) -> bool {
    let class = method.class();
    method.has(Mark::LambdaForm)
        || method.name() == "invoke" && REFLECTED_METHOD.is(class)
        || class.ancestry().any(|ancestor| METHOD_ACCESSOR.is(ancestor))
}

fn callers(t: &Thread) -> impl Iterator<Item = MethodRef> {
    java_frames(t).map(|frame| frame.method).filter(|method| !is_go_between(*method))
}

/// The local in which `AccessController.executePrivileged` keeps its context alive for the VM.
const CONTEXT_SLOT: u16 = 1;

/// What the stack allows, down to the innermost `doPrivileged`.
#[derive(Default)]
struct Privileges<'s> {
    domains: Vec<Handle<'s>>,
    is_privileged: bool,
    /// The context that `doPrivileged` was given.
    context: Option<Handle<'s>>,
}

impl<'s> Privileges<'s> {
    fn of(t: &Thread<'s>) -> Self {
        let mut found = Self::default();
        for method in callers(t) {
            if ACCESS_CONTROLLER.is(method.class()) {
                if method.name() == "executePrivileged" && !found.is_privileged {
                    found.is_privileged = true;
                    found.context = reference_local(t, method, CONTEXT_SLOT).map(|context| t.handle(context));
                }
                continue;
            }
            let domain = method.class().mirror(t).get_ref(&known::CLASS_PROTECTION_DOMAIN);
            let is_new = |domain: &_| found.domains.iter().all(|known| known.get(t) != *domain);
            found.domains.extend(domain.filter(is_new).map(|domain| t.handle(domain)));
            if found.is_privileged {
                break;
            }
        }
        found
    }
}

jvm_exports! {
    /// The first two frames are `Reflection.getCallerClass` and the caller-sensitive method that asks.
    fn JVM_GetCallerClass(t) -> Option<ClassRef> {
        java_frames(t).skip(2).find(|frame| !is_go_between(frame.method)).map(|frame| frame.method.class())
    }

    fn JVM_GetClassContext(t) -> Result<Handle<'s>> {
        let classes: Vec<_> =
            callers(t).filter(|method| !method.is(access::NATIVE)).map(|method| method.class()).collect();
        class_array(t, &classes)
    }

    fn JVM_LatestUserDefinedLoader(t) -> Option<Handle<'s>> {
        let mut classes = java_frames(t).map(|frame| frame.method.class());
        let loader = classes.find(|class| !class.loader.is_jdk() && !class.has(Trait::Unchecked))?.loader;
        Some(t.handle(loader.object()?.get(t)))
    }

    fn JVM_GetInheritedAccessControlContext(t) -> Option<Handle<'s>> {
        t.object()?.get_ref(&INHERITED_CONTEXT).map(|context| t.handle(context))
    }

    /// Null stands for privileged code of the JDK alone.
    fn JVM_GetStackAccessControlContext(t) -> Result<Option<Handle<'s>>> {
        let Privileges { domains, is_privileged, context } = Privileges::of(t);
        if domains.is_empty() && is_privileged && context.is_none() {
            return Ok(None);
        }
        let domains =
            (!domains.is_empty()).then(|| handle_array(t, &PROTECTION_DOMAIN, &domains));
        let (domains, class) = (domains.transpose()?, ACCESS_CONTEXT.initialized(t)?);
        let result = allocate_instance(t, class)?;
        result.set_field(t, &CONTEXT_DOMAINS, domains);
        result.set_field(t, &CONTEXT_OF_PRIVILEGE, context);
        result.get(t).set(&CONTEXT_IS_PRIVILEGED, u8::from(is_privileged));
        result.get(t).set(&CONTEXT_IS_AUTHORIZED, 1_u8);
        Ok(Some(result))
    }
}
