//! Whether an argument is what its parameter asks for. A problem is worded to follow "was given".

use std::ffi::CStr;

use derny_classfile::{Kind, text};
use derny_vm::base::memory::METADATA;
use derny_vm::model::classes::{ClassRef, FieldRef, Method, known};
use derny_vm::model::handles::{Global, Handle, Strength};
use derny_vm::model::object::Obj;
use derny_vm::threads::Thread;
use jni_sys::{JNI_ABORT, JNI_COMMIT};

use super::signatures::Parameter;

type Checked<T = ()> = Result<T, String>;

fn require(holds: bool, problem: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err(problem()) }
}

/// The object of a reference that may be null, or weak and cleared.
pub fn check_reference<'t>(t: &'t Thread, reference: Option<Handle>) -> Checked<Option<Obj<'t>>> {
    let Some(handle) = reference else { return Ok(None) };
    let is_valid = t.is_live_local(handle) || Global::strength_of(handle).is_some();
    require(is_valid, || "a reference that has been deleted or freed, is another thread's, or is none".into())?;
    Ok(handle.get_weak(t))
}

fn as_reference<'unknown>(bits: u64) -> Option<Handle<'unknown>> {
    // SAFETY: an optional handle is a pointer, and nothing follows it before it has been checked.
    unsafe { std::mem::transmute::<u64, Option<Handle>>(bits) }
}

fn object<'t>(t: &'t Thread, bits: u64) -> Checked<Obj<'t>> {
    check_reference(t, as_reference(bits))?.ok_or_else(|| "null for an object".into())
}

fn object_that<'t>(t: &'t Thread, bits: u64, wanted: &str, fits: impl FnOnce(ClassRef) -> bool) -> Checked<Obj<'t>> {
    let object = object(t, bits)?;
    require(fits(object.class()), || format!("a {} for {wanted}", object.class())).map(|()| object)
}

fn class(t: &Thread, bits: u64) -> Checked<ClassRef> {
    object_that(t, bits, "a class", |class| known::CLASS.is(class)).map(Obj::mirrored_class)
}

fn check_deleted(t: &Thread, bits: u64, wanted: Option<Strength>) -> Checked {
    let Some(handle) = as_reference(bits) else { return Ok(()) };
    check_reference(t, Some(handle))?;
    require(Global::strength_of(handle) == wanted, || "another kind of reference".into())
}

/// What fields and methods have in common.
struct Member {
    name: String,
    holder: ClassRef,
    is_static: bool,
    kind: Kind,
}

impl Member {
    fn field(id: u64) -> Checked<Self> {
        // SAFETY: nothing tells a field's ID from other addresses, so one that is not null has to be trusted.
        let field = unsafe { std::mem::transmute::<u64, Option<FieldRef>>(id) }.ok_or("null for a field's ID")?;
        let name = format!("the field {}.{} {}", field.class(), field.name(), field.descriptor());
        Ok(Self { name, holder: field.class(), is_static: field.is_static(), kind: Kind::of(field.descriptor()) })
    }

    fn method(id: u64) -> Checked<Self> {
        require(METADATA.contains(&(id as usize)), || "something that is no method's ID".into())?;
        // SAFETY: of the addresses of metadata, native code is given only those of methods.
        let method = unsafe { &*(id as *const Method) };
        let name = format!("the method {method}{}", method.descriptor());
        Ok(Self { name, holder: method.class(), is_static: method.is_static(), kind: method.result_kind() })
    }

    fn check(&self, is_static: bool, subject: ClassRef, kind: Kind) -> Checked {
        let name = &self.name;
        require(self.is_static == is_static, || {
            format!("{name}, which is {}static", if is_static { "not " } else { "" })
        })?;
        require(subject.is_subtype_of(self.holder), || format!("{name}, which {subject} does not have"))?;
        // A method's result may be dropped.
        require(kind == self.kind || kind == Kind::Void, || format!("{name}, which has another type"))
    }
}

/// The copy of an array has a zero after its last element.
fn check_copy(array: Obj, kind: Kind, copy: u64) -> Checked {
    require(copy != 0, || "null for the elements".into())?;
    // SAFETY: native code gives back the copy that it got for this array.
    let after =
        unsafe { std::slice::from_raw_parts((copy as *const u8).add(array.length() * kind.size()), kind.size()) };
    require(after.iter().all(|&byte| byte == 0), || {
        "elements that were written past their end, or are another array's".into()
    })
}

pub fn check_all(t: &Thread, parameters: &[Parameter], kind: Kind, arguments: &[u64]) -> Checked {
    parameters
        .iter()
        .zip(arguments)
        .try_for_each(|(&parameter, &bits)| check_one(t, parameter, kind, bits, arguments[0]))
}

fn check_one(t: &Thread, parameter: Parameter, kind: Kind, bits: u64, first: u64) -> Checked {
    let element_kind = |class: ClassRef| class.component.map(|component| component.kind);
    match parameter {
        Parameter::Unchecked => Ok(()),
        Parameter::FieldValue if kind != Kind::Reference => Ok(()),
        Parameter::ObjectOrNull | Parameter::FieldValue => check_reference(t, as_reference(bits)).map(drop),
        Parameter::Object => object(t, bits).map(drop),
        Parameter::Class => class(t, bits).map(drop),
        Parameter::Throwable => object_that(t, bits, "a throwable", |class| known::THROWABLE.includes(class)).map(drop),
        Parameter::ThrowableClass => class(t, bits)
            .and_then(|class| require(known::THROWABLE.includes(class), || format!("{class}, which is no throwable"))),
        Parameter::Text => object_that(t, bits, "a string", |class| known::STRING.is(class)).map(drop),
        Parameter::AnyArray => object_that(t, bits, "an array", |class| class.is_array()).map(drop),
        Parameter::PrimitiveArray => {
            let fits = |class| element_kind(class).is_some_and(|kind| kind != Kind::Reference);
            object_that(t, bits, "an array of primitives", fits).map(drop)
        }
        Parameter::Array => {
            object_that(t, bits, "an array of its type", |class| element_kind(class) == Some(kind)).map(drop)
        }
        Parameter::Local => check_deleted(t, bits, None),
        Parameter::Global => check_deleted(t, bits, Some(Strength::Strong)),
        Parameter::Weak => check_deleted(t, bits, Some(Strength::Weak)),
        Parameter::Field => Member::field(bits)?.check(false, object(t, first)?.class(), kind),
        Parameter::StaticField => Member::field(bits)?.check(true, class(t, first)?, kind),
        Parameter::Method => Member::method(bits)?.check(false, object(t, first)?.class(), kind),
        Parameter::StaticMethod => Member::method(bits)?.check(true, class(t, first)?, kind),
        Parameter::Constructor => Member::method(bits)?.check(false, class(t, first)?, Kind::Void),
        Parameter::ModifiedUtf8 if bits == 0 => Ok(()),
        Parameter::ModifiedUtf8 => {
            // SAFETY: native code passes a string.
            let bytes = unsafe { CStr::from_ptr(bits as *const _) }.to_bytes();
            require(text::from_utf16(&text::to_utf16(bytes)) == bytes, || "a name that is not in modified UTF-8".into())
        }
        Parameter::Elements => check_copy(object(t, first)?, kind, bits),
        Parameter::ReleaseMode => {
            require([0, JNI_COMMIT, JNI_ABORT].contains(&(bits as i32)), || format!("the unknown mode {}", bits as i32))
        }
    }
}
