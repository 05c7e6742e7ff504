//! `Call…Method` and `NewObject`, each with variable arguments, a `va_list` or an array of `jvalue`.

use derny_classfile::{Kind, descriptor};
use derny_vm::base::options::flags;
use derny_vm::model::classes::MethodRef;
use derny_vm::model::handles::{Handle, HandleMark};
use derny_vm::model::object::value::Value;
use derny_vm::runtime::calls::{call, call_virtual};
use derny_vm::runtime::errors::{OrThrow, Result};
use derny_vm::threads::{Stopped, Thread};
use smallvec::SmallVec;

use super::checking;
use crate::exports::{Argument, FunctionPointer, RawAnswer};
use crate::marshal::primitive_value;
use crate::variadic::{VaList, variadic};

/// The eight primitives, objects and `void`.
pub const RESULT_TYPES: usize = 10;

/// A result in both `rax` and `xmm0`, so that one function serves for all result types.
#[repr(C)]
struct Returned(u64, f64);

impl Returned {
    /// # Safety
    /// As for [`RawAnswer::outlive`].
    unsafe fn of(t: &mut Thread, value: Value, mark: HandleMark) -> Self {
        // SAFETY: the caller's promise. An optional handle is a pointer.
        let bits = unsafe {
            match value {
                Value::Reference(handle) => std::mem::transmute::<Option<Handle>, u64>(handle.outlive(t, mark)),
                primitive => primitive.to_bits(t).outlive(t, mark),
            }
        };
        Self(bits, f64::from_bits(bits))
    }
}

/// Where a call's arguments come from.
enum Arguments {
    List(VaList),
    Array(*const u64),
}

impl Arguments {
    fn next<'s>(&mut self, _: &Thread<'s>, kind: Kind) -> Value<'s> {
        let bits = match self {
            // SAFETY: native code passes what the method's descriptor asks for.
            Self::List(list) => unsafe { list.next(kind.is_floating()) },
            Self::Array(values) => {
                *values = values.wrapping_add(1);
                // SAFETY: as above.
                unsafe { *values.sub(1) }
            }
        };
        match kind {
            // C widens a variable argument to `double`.
            Kind::Float if matches!(self, Self::List(_)) => Value::Float(f64::from_bits(bits) as f32),
            // SAFETY: the argument is a `jobject`.
            Kind::Reference => Value::Reference(unsafe { std::mem::transmute::<u64, Option<Handle>>(bits) }),
            _ => primitive_value(kind, bits),
        }
    }
}

#[derive(Clone, Copy)]
enum Mode {
    Virtual,
    Nonvirtual,
    Static,
    Construct,
}

/// `subject` is the receiver, or else the class.
fn invoke<'s>(
    t: &mut Thread<'s>,
    mode: Mode,
    subject: Option<Handle<'s>>,
    method: MethodRef,
    mut source: Arguments,
) -> Result<Value<'s>> {
    // SAFETY: the handle is used only in this call.
    let subject = unsafe { Option::<Handle>::from_raw(t, subject) };
    let receiver = match mode {
        Mode::Virtual | Mode::Nonvirtual => Some(subject.or_throw(t)?),
        Mode::Static => None,
        Mode::Construct => {
            let class = subject.map(|mirror| mirror.mirrored_class(t));
            Some(crate::objects::instantiate(t, class)?)
        }
    };
    let mut arguments: SmallVec<[Value; 8]> = receiver.into_iter().map(Value::from).collect();
    arguments.extend(descriptor::parameters(method.descriptor()).map(|parameter| source.next(t, Kind::of(parameter))));
    if flags().check_jni {
        for argument in &arguments {
            if let Value::Reference(reference) = *argument
                && let Err(problem) = checking::check_reference(t, reference)
            {
                checking::fail(t, &format!("{method} was given {problem}"));
            }
        }
    }
    match mode {
        Mode::Virtual => call_virtual(t, method, &arguments),
        Mode::Nonvirtual | Mode::Static => call(t, method, &arguments),
        Mode::Construct => {
            call(t, method, &arguments)?;
            receiver.map(|object| crate::objects::report_constructed(t, object)).transpose().map(Value::from)
        }
    }
}

fn call_from_native<'s>(
    t: &mut Stopped<'s>,
    mode: Mode,
    subject: Option<Handle<'s>>,
    id: Option<MethodRef>,
    source: Arguments,
) -> Returned {
    t.while_running(|t| {
        let mark = t.mark_handles();
        // SAFETY: it is no handle.
        let method = unsafe { MethodRef::from_raw(t, id) };
        let result = super::exceptions::keeping_pending(t, |t| invoke(t, mode, subject, method, source));
        // A constructor tells its failure by its result.
        t.carrier.owes_exception_check = !matches!(mode, Mode::Construct);
        // SAFETY: only the result is left of the call.
        unsafe { Returned::of(t, result.unwrap_or(Value::Void), mark) }
    })
}

/// Defines the three forms of a call. A nonvirtual one has the class as an extra parameter.
macro_rules! call_forms {
    ($forms:ident, $mode:ident, $fixed:literal, $register:literal $(, $class:ident)?) => {
        pub static $forms: [FunctionPointer; 3] = {
            extern "C" fn with_list<'s>(
                t: &mut Stopped<'s>,
                subject: Option<Handle<'s>>,
                $($class: Option<Handle>,)?
                method: Option<MethodRef>,
                list: &VaList,
            ) -> Returned {
                call_from_native(t, Mode::$mode, subject, method, Arguments::List(*list))
            }

            extern "C" fn with_array<'s>(
                t: &mut Stopped<'s>,
                subject: Option<Handle<'s>>,
                $($class: Option<Handle>,)?
                method: Option<MethodRef>,
                values: *const u64,
            ) -> Returned {
                call_from_native(t, Mode::$mode, subject, method, Arguments::Array(values))
            }

            variadic!(fn with_dots($fixed, ...) => with_list(.., $register));

            [FunctionPointer(with_dots as _), FunctionPointer(with_list as _), FunctionPointer(with_array as _)]
        };
    };
}

call_forms!(VIRTUAL, Virtual, 3, "rcx");
call_forms!(NONVIRTUAL, Nonvirtual, 4, "r8", _class);
call_forms!(STATIC, Static, 3, "rcx");
call_forms!(NEW_OBJECT, Construct, 3, "rcx");
