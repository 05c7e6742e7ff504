//! Applies the rules of [`super::library`] to the methods and fields of a running VM.

use std::sync::LazyLock;

use derny_classfile::{Condition, Constant, Insn, Kind, access};
use derny_vm::model::classes::{Field, FieldRef, MethodRef, known};
use derny_vm::probes::Description;
use hashbrown::HashMap;
use parking_lot::Mutex;

use super::library::{FieldTraits, JACOCO_DATA, Role, Treatment};
use crate::selection::Selection;

const JACOCO_INIT: &str = "$jacocoInit";

pub fn role_of(method: MethodRef, selection: &Selection) -> Role {
    let class = method.class();
    let role = Role::of(class.name(), class.is_in_jdk(), |host| selection.includes_name(host, method.name(), false));
    if class.is_in_jdk() { role.of_method(class.name(), method.name(), method.descriptor()) } else { role }
}

pub fn is_frozen(field: FieldRef) -> bool {
    Role::of(field.class().name(), field.class().is_in_jdk(), |_| true).freezes(field.descriptor())
}

/// What becomes of an access by a method of this role. `is_suppressed` says whether a rule makes a field lazy.
pub fn treatment_of(access: &Description, role: Role, is_suppressed: impl FnOnce(FieldRef) -> bool) -> Treatment {
    // The variables of a `Class` are the statics, so its own fields have no number.
    let is_of_class = |field: FieldRef| known::CLASS.is(field.class()) && !field.is_static();
    // Where a string is copied to or from chars, the bytes are its own.
    let (method, is_element) = (access.method, access.event.is_on_element());
    let is_of_string = role == Role::Handling && access.kind == Kind::Byte && method.descriptor().contains("[C");
    if access.field.is_some_and(is_of_class) || is_element && is_of_string || is_element && is_coverage_probe(access) {
        return Treatment::Ignored;
    }
    let field = access.field.as_ref().map(|field| FieldTraits {
        name: field.name(),
        flags: field.access,
        is_frozen: field.is(access::FINAL) && is_frozen(*field),
        races_on_purpose: role.checks() && (is_lazy_init(*field) || is_library_cache(*field) || is_suppressed(*field)),
    });
    role.treatment(access.kind, access.mode, field)
}

pub fn is_variable(field: &Field, is_static: bool) -> bool {
    !field.is(access::FINAL) && field.is_static() == is_static
}

/// Whether the library fills the field in on first use: outside constructors, its class sets it only in methods without
/// parameters that give a result, and that branch on whether it is set.
fn is_library_cache(field: FieldRef) -> bool {
    static KNOWN: LazyLock<Mutex<HashMap<FieldRef, bool>>> = LazyLock::new(Mutex::default);
    let class = field.class();
    let is_named = |index| class.pool().member(index).name == field.name();
    fn code(method: &MethodRef) -> impl Iterator<Item = Insn<'_>> {
        method.body().code().instructions().map(|(_, insn)| insn)
    }
    let sets = |method: &MethodRef| code(method).any(|insn| matches!(insn, Insn::PutField(index) if is_named(index)));
    let tests = |method: MethodRef| {
        let steps = Vec::from_iter(code(&method).filter(|insn| !matches!(insn, Insn::Load(..) | Insn::Store(..))));
        let is_test = |pair: &[Insn]| match *pair {
            [Insn::GetField(index), Insn::IfZero(_, Condition::Eq | Condition::Ne, _)] => is_named(index),
            _ => false,
        };
        method.descriptor().starts_with("()") && method.result_kind() != Kind::Void && steps.windows(2).any(is_test)
    };
    let judge = || {
        let methods = class.methods().filter(|method| method.code_size() > 0 && !method.is_constructor());
        let mut setters = methods.filter(sets).peekable();
        setters.peek().is_some() && setters.all(tests)
    };
    class.is_in_jdk() && is_variable(&field, false) && *KNOWN.lock().entry(field).or_insert_with(judge)
}

fn is_lazy_init(field: FieldRef) -> bool {
    let is_named = |descriptor: &str| {
        descriptor.strip_suffix("LazyInit;").is_some_and(|start| start == "L" || start.ends_with(['/', '$']))
    };
    field.info().is_some_and(|info| {
        let class = field.class();
        let pool = class.pool();
        info.attributes.annotation_types(pool).chain(info.attributes.invisible_annotation_types(pool)).any(is_named)
    })
}

/// JaCoCo starts a method by putting its class's `boolean[]` in a local, and marks code as run with `local[n] = true`.
fn is_coverage_probe(site: &Description) -> bool {
    if site.kind != Kind::Byte || !site.event.is_write() || site.method.code_size() == 0 {
        return false;
    }
    let (code, pool) = (site.method.body().code(), site.method.pool());
    let fetches_array = |insn| match insn {
        Insn::Invoke(_, index) => pool.member(index).name == JACOCO_INIT,
        Insn::Ldc(index) => {
            matches!(pool.get(index), Some(Constant::Dynamic { .. })) && pool.member(index).name == JACOCO_DATA
        }
        _ => false,
    };
    if !fetches_array(code.at(0).0) {
        return false;
    }
    let before = Vec::from_iter(code.instructions_between(0, site.bci.into()).map(|(_, insn)| insn));
    let local = before.iter().find_map(|insn| if let Insn::Store(_, local) = insn { Some(*local) } else { None });
    matches!(before[..], [.., Insn::Load(Kind::Reference, array), _, Insn::Int(1)] if Some(array) == local)
}
