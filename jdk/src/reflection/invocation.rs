//! `Method.invoke` and `Constructor.newInstance`, until the library replaces them with bytecode of its own.

use derny_classfile::access;
use derny_vm::model::classes::ClassRef;
use derny_vm::model::handles::Handle;
use derny_vm::model::known_members;
use derny_vm::model::object::value::Value;
use derny_vm::prelude::*;
use derny_vm::runtime::calls::{call, call_virtual};
use derny_vm::runtime::errors::{ILLEGAL_ARGUMENT, JavaError, OrThrow, Result, Thrown};
use derny_vm::runtime::objects::{allocate_instance, box_value, flat, new_instance, unbox};
use derny_vm::threads::Thread;

use super::members::{method_of, parameter_types};
use crate::exports::jvm_exports;
use crate::marshal::widen;
use crate::objects::{INSTANTIATION_EXCEPTION, report_constructed, report_unconstructed};

known_members! {
    INVOCATION_TARGET = "java/lang/reflect/InvocationTargetException" {}
}

fn convert<'s>(t: &Thread<'s>, argument: Option<Handle<'s>>, parameter: ClassRef) -> Result<Value<'s>, JavaError> {
    let converted = match argument.map(|argument| argument.get(t)) {
        None if parameter.is_primitive() => return Err(ILLEGAL_ARGUMENT.plain()),
        Some(boxed) if parameter.is_primitive() => {
            unbox(t, boxed).and_then(|(kind, value)| widen(value, kind, parameter.kind))
        }
        object => object.is_none_or(|object| object.is_instance_of(parameter)).then_some(argument.into()),
    };
    converted.ok_or_else(|| ILLEGAL_ARGUMENT.with("argument type mismatch"))
}

/// The receiver, if any, and the elements of `given` as the executable's parameters take them.
fn arguments<'s>(
    t: &mut Thread<'s>,
    executable: Handle,
    receiver: Option<Handle<'s>>,
    given: Option<Handle>,
) -> Result<Vec<Value<'s>>> {
    let types = parameter_types(t, executable);
    let count = types.get(t).length();
    if given.map_or(0, |given| given.get(t).length()) != count {
        return ILLEGAL_ARGUMENT.throw(t, "wrong number of arguments");
    }
    let converted = (0..count).map(|index| {
        let argument = given.map_or(Ok(None), |given| flat::get_element(t, given, index))?;
        let parameter = types.get(t).element(index).expect("each parameter has a type").mirrored_class();
        convert(t, argument, parameter).or_throw(t)
    });
    receiver.map(|receiver| Ok(receiver.into())).into_iter().chain(converted).collect()
}

fn wrap_exception(t: &mut Thread, thrown: Thrown) -> Thrown {
    let cause = t.catch(thrown);
    match INVOCATION_TARGET.get(t).and_then(|class| new_instance(t, class, "(Ljava/lang/Throwable;)V", &[cause.into()]))
    {
        Ok(wrapper) => t.throw(wrapper),
        Err(thrown) => thrown,
    }
}

jvm_exports! {
    fn JVM_InvokeMethod(
        t, executable: Handle, receiver: Option<Handle<'s>>, given: Option<Handle>,
    ) -> Result<Option<Handle<'s>>> {
        let method = method_of(t, executable);
        method.class().initialize(t)?;
        let receiver = (!method.is_static()).then(|| receiver.or_throw(t)).transpose()?;
        if receiver.is_some_and(|receiver| !receiver.get(t).is_instance_of(method.class())) {
            return ILLEGAL_ARGUMENT.throw(t, "object is not an instance of declaring class");
        }
        let arguments = arguments(t, executable, receiver, given)?;
        let invoke = if method.is_static() { call } else { call_virtual };
        let result = invoke(t, method, &arguments).map_err(|thrown| wrap_exception(t, thrown))?;
        box_value(t, method.result_kind(), result)
    }

    fn JVM_NewInstanceFromConstructor(t, executable: Handle, given: Option<Handle>) -> Result<Handle<'s>> {
        let constructor = method_of(t, executable);
        let class = constructor.class();
        class.initialize(t)?;
        if class.is(access::ABSTRACT) {
            return INSTANTIATION_EXCEPTION.throw(t, class.to_string());
        }
        let object = allocate_instance(t, class).and_then(|object| report_unconstructed(t, object))?;
        let arguments = arguments(t, executable, Some(object), given)?;
        call(t, constructor, &arguments).map_err(|thrown| wrap_exception(t, thrown))?;
        report_constructed(t, object)
    }
}
