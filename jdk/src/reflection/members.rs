//! `Method`, `Constructor`, `Field`, `Parameter` and `RecordComponent` objects. A member's `slot` is its index in its
//! class.

use derny_classfile::{Attributes, RecordComponent, access, descriptor, tag};
use derny_vm::model::classes::known::{KnownClass, KnownField};
use derny_vm::model::classes::{ClassRef, FieldRef, MethodRef, known};
use derny_vm::model::handles::Handle;
use derny_vm::model::known_members;
use derny_vm::prelude::*;
use derny_vm::runtime::errors::{ILLEGAL_ARGUMENT, Result};
use derny_vm::runtime::loading::resolution::resolve_class;
use derny_vm::runtime::objects::{allocate_instance, strings};
use derny_vm::threads::Thread;

use super::{ANNOTATIONS, TYPE_ANNOTATIONS, raw_attribute};
use crate::exports::jvm_exports;
use crate::marshal::{interned_or_null, nullable_array, object_array};

known_members! {
    METHOD = "java/lang/reflect/Method" {
        field METHOD_CLASS = "clazz" "Ljava/lang/Class;";
        field METHOD_SLOT = "slot" "I";
        field METHOD_NAME = "name" "Ljava/lang/String;";
        field METHOD_RESULT = "returnType" "Ljava/lang/Class;";
        field METHOD_PARAMETERS = "parameterTypes" "[Ljava/lang/Class;";
        field METHOD_EXCEPTIONS = "exceptionTypes" "[Ljava/lang/Class;";
        field METHOD_MODIFIERS = "modifiers" "I";
        field METHOD_SIGNATURE = "signature" "Ljava/lang/String;";
        field METHOD_ANNOTATIONS = "annotations" "[B";
        field METHOD_PARAMETER_ANNOTATIONS = "parameterAnnotations" "[B";
        field METHOD_DEFAULT_VALUE = "annotationDefault" "[B";
    }
    CONSTRUCTOR = "java/lang/reflect/Constructor" {
        field CONSTRUCTOR_CLASS = "clazz" "Ljava/lang/Class;";
        field CONSTRUCTOR_SLOT = "slot" "I";
        field CONSTRUCTOR_PARAMETERS = "parameterTypes" "[Ljava/lang/Class;";
        field CONSTRUCTOR_EXCEPTIONS = "exceptionTypes" "[Ljava/lang/Class;";
        field CONSTRUCTOR_MODIFIERS = "modifiers" "I";
        field CONSTRUCTOR_SIGNATURE = "signature" "Ljava/lang/String;";
        field CONSTRUCTOR_ANNOTATIONS = "annotations" "[B";
        field CONSTRUCTOR_PARAMETER_ANNOTATIONS = "parameterAnnotations" "[B";
    }
    FIELD = "java/lang/reflect/Field" {
        field FIELD_CLASS = "clazz" "Ljava/lang/Class;";
        field FIELD_SLOT = "slot" "I";
        field FIELD_NAME = "name" "Ljava/lang/String;";
        field FIELD_TYPE = "type" "Ljava/lang/Class;";
        field FIELD_MODIFIERS = "modifiers" "I";
        field FIELD_TRUSTED_FINAL = "trustedFinal" "Z";
        field FIELD_SIGNATURE = "signature" "Ljava/lang/String;";
        field FIELD_ANNOTATIONS = "annotations" "[B";
    }
    PARAMETER = "java/lang/reflect/Parameter" {
        field PARAMETER_NAME = "name" "Ljava/lang/String;";
        field PARAMETER_MODIFIERS = "modifiers" "I";
        field PARAMETER_EXECUTABLE = "executable" "Ljava/lang/reflect/Executable;";
        field PARAMETER_INDEX = "index" "I";
    }
    COMPONENT = "java/lang/reflect/RecordComponent" {
        field COMPONENT_CLASS = "clazz" "Ljava/lang/Class;";
        field COMPONENT_NAME = "name" "Ljava/lang/String;";
        field COMPONENT_TYPE = "type" "Ljava/lang/Class;";
        field COMPONENT_ACCESSOR = "accessor" "Ljava/lang/reflect/Method;";
        field COMPONENT_SIGNATURE = "signature" "Ljava/lang/String;";
        field COMPONENT_ANNOTATIONS = "annotations" "[B";
        field COMPONENT_TYPE_ANNOTATIONS = "typeAnnotations" "[B";
    }
}

/// The fields that `Method` and `Constructor` both declare.
struct ExecutableFields {
    class: &'static KnownField,
    slot: &'static KnownField,
    parameters: &'static KnownField,
    exceptions: &'static KnownField,
    modifiers: &'static KnownField,
    signature: &'static KnownField,
    annotations: &'static KnownField,
    parameter_annotations: &'static KnownField,
}

static METHOD_FIELDS: ExecutableFields = ExecutableFields {
    class: &METHOD_CLASS,
    slot: &METHOD_SLOT,
    parameters: &METHOD_PARAMETERS,
    exceptions: &METHOD_EXCEPTIONS,
    modifiers: &METHOD_MODIFIERS,
    signature: &METHOD_SIGNATURE,
    annotations: &METHOD_ANNOTATIONS,
    parameter_annotations: &METHOD_PARAMETER_ANNOTATIONS,
};

static CONSTRUCTOR_FIELDS: ExecutableFields = ExecutableFields {
    class: &CONSTRUCTOR_CLASS,
    slot: &CONSTRUCTOR_SLOT,
    parameters: &CONSTRUCTOR_PARAMETERS,
    exceptions: &CONSTRUCTOR_EXCEPTIONS,
    modifiers: &CONSTRUCTOR_MODIFIERS,
    signature: &CONSTRUCTOR_SIGNATURE,
    annotations: &CONSTRUCTOR_ANNOTATIONS,
    parameter_annotations: &CONSTRUCTOR_PARAMETER_ANNOTATIONS,
};

fn executable_fields(t: &Thread, executable: Handle) -> &'static ExecutableFields {
    if METHOD.is(executable.class(t)) { &METHOD_FIELDS } else { &CONSTRUCTOR_FIELDS }
}

/// An instance of `class` with these references in its fields. No constructor runs.
fn assemble<'s>(
    t: &mut Thread<'s>,
    class: &KnownClass,
    references: &[(&KnownField, Option<Handle>)],
) -> Result<Handle<'s>> {
    let class = class.initialized(t)?;
    let object = allocate_instance(t, class)?;
    references.iter().for_each(|&(field, value)| object.set_field(t, field, value));
    Ok(object)
}

fn type_mirror<'s>(t: &mut Thread<'s>, user: ClassRef, field_descriptor: &str) -> Result<Option<Handle<'s>>> {
    Ok(Some(user.loader.load_type(t, field_descriptor)?.mirror_handle(t)))
}

fn method_attributes(method: MethodRef) -> Attributes {
    method.info().map(|info| info.attributes).unwrap_or_default()
}

fn field_attributes(field: FieldRef) -> Attributes {
    field.info().map(|info| info.attributes).unwrap_or_default()
}

/// A new `Method`, or `Constructor`.
pub fn method_object<'s>(t: &mut Thread<'s>, method: MethodRef) -> Result<Handle<'s>> {
    let (class, attributes) = (method.class(), method_attributes(method));
    let fields = if method.is_constructor() { &CONSTRUCTOR_FIELDS } else { &METHOD_FIELDS };
    let parameters: Vec<&str> = descriptor::parameters(method.descriptor()).collect();
    let parameters = nullable_array(t, &known::CLASS, &parameters, |t, parameter| type_mirror(t, class, parameter))?;
    let exceptions = object_array(t, &known::CLASS, &attributes.exceptions(class.pool()), |t, &index| {
        Ok(resolve_class(t, class, index)?.mirror_handle(t))
    })?;
    let mut references = vec![
        (fields.class, Some(class.mirror_handle(t))),
        (fields.parameters, Some(parameters)),
        (fields.exceptions, Some(exceptions)),
        (fields.signature, interned_or_null(t, attributes.signature(class.pool()))?),
        (fields.annotations, raw_attribute(t, class, attributes, ANNOTATIONS)?),
        (fields.parameter_annotations, raw_attribute(t, class, attributes, "RuntimeVisibleParameterAnnotations")?),
    ];
    if !method.is_constructor() {
        references.extend([
            (&METHOD_NAME, Some(strings::intern_text(t, method.name())?)),
            (&METHOD_RESULT, type_mirror(t, class, descriptor::result(method.descriptor()))?),
            (&METHOD_DEFAULT_VALUE, raw_attribute(t, class, attributes, "AnnotationDefault")?),
        ]);
    }
    let object = assemble(t, fields.class.class, &references)?;
    object.get(t).set(fields.slot, i32::from(method.index));
    object.get(t).set(fields.modifiers, i32::from(method.access));
    Ok(object)
}

/// A new `Field`.
pub fn field_object<'s>(t: &mut Thread<'s>, field: FieldRef) -> Result<Handle<'s>> {
    let (class, attributes) = (field.class(), field_attributes(field));
    let references = [
        (&FIELD_CLASS, Some(class.mirror_handle(t))),
        (&FIELD_NAME, Some(strings::intern_text(t, field.name())?)),
        (&FIELD_TYPE, type_mirror(t, class, field.descriptor())?),
        (&FIELD_SIGNATURE, interned_or_null(t, attributes.signature(class.pool()))?),
        (&FIELD_ANNOTATIONS, raw_attribute(t, class, attributes, ANNOTATIONS)?),
    ];
    let object = assemble(t, &FIELD, &references)?;
    object.get(t).set(&FIELD_SLOT, i32::from(field.index));
    // The library would take the flag of a strict field for `strictfp`.
    object.get(t).set(&FIELD_MODIFIERS, i32::from(field.access & !access::STRICT_INIT));
    object.get(t).set(&FIELD_TRUSTED_FINAL, u8::from(field.is_trusted_final()));
    Ok(object)
}

fn class_and_slot(t: &Thread, member: Handle, class: &KnownField, slot: &KnownField) -> (ClassRef, usize) {
    let member = member.get(t);
    let class = member.get_ref(class).expect("a member has a class").mirrored_class();
    (class, member.get::<i32>(slot) as usize)
}

/// What a `Method` or a `Constructor` stands for.
pub fn method_of(t: &Thread, executable: Handle) -> MethodRef {
    let fields = executable_fields(t, executable);
    let (class, slot) = class_and_slot(t, executable, fields.class, fields.slot);
    class.methods().at(slot)
}

/// What a `Field` stands for.
pub fn field_of(t: &Thread, field: Handle) -> FieldRef {
    let (class, slot) = class_and_slot(t, field, &FIELD_CLASS, &FIELD_SLOT);
    class.fields().at(slot)
}

/// The `Class[]` of an executable's parameters.
pub(super) fn parameter_types<'s>(t: &Thread<'s>, executable: Handle) -> Handle<'s> {
    executable.field(t, executable_fields(t, executable).parameters).expect("`method_object` sets the types")
}

fn component_object<'s>(t: &mut Thread<'s>, class: ClassRef, component: &RecordComponent) -> Result<Handle<'s>> {
    let (pool, attributes) = (class.pool(), component.attributes);
    let (name, field_descriptor) = (pool.utf8(component.name), pool.utf8(component.descriptor));
    let accessor = class.declared_method(name, &format!("(){field_descriptor}"));
    let references = [
        (&COMPONENT_CLASS, Some(class.mirror_handle(t))),
        (&COMPONENT_NAME, Some(strings::intern_text(t, name)?)),
        (&COMPONENT_TYPE, type_mirror(t, class, field_descriptor)?),
        (&COMPONENT_ACCESSOR, accessor.map(|accessor| method_object(t, accessor)).transpose()?),
        (&COMPONENT_SIGNATURE, interned_or_null(t, attributes.signature(pool))?),
        (&COMPONENT_ANNOTATIONS, raw_attribute(t, class, attributes, ANNOTATIONS)?),
        (&COMPONENT_TYPE_ANNOTATIONS, raw_attribute(t, class, attributes, TYPE_ANNOTATIONS)?),
    ];
    assemble(t, &COMPONENT, &references)
}

fn declared_executables<'s>(
    t: &mut Thread<'s>,
    class: ClassRef,
    component: &KnownClass,
    is_wanted: impl Fn(&MethodRef) -> bool,
) -> Result<Handle<'s>> {
    class.link(t)?;
    let methods: Vec<MethodRef> = class.methods().filter(is_wanted).collect();
    object_array(t, component, &methods, |t, method| method_object(t, *method))
}

jvm_exports! {
    fn JVM_GetClassDeclaredMethods(t, class: ClassRef, public_only: bool) -> Result<Handle<'s>> {
        let is_wanted =
            |method: &MethodRef| !method.name().starts_with('<') && (!public_only || method.is(access::PUBLIC));
        declared_executables(t, class, &METHOD, is_wanted)
    }

    fn JVM_GetClassDeclaredConstructors(t, class: ClassRef, public_only: bool) -> Result<Handle<'s>> {
        let is_wanted = |method: &MethodRef| method.is_constructor() && (!public_only || method.is(access::PUBLIC));
        declared_executables(t, class, &CONSTRUCTOR, is_wanted)
    }

    fn JVM_GetClassDeclaredFields(t, class: ClassRef, public_only: bool) -> Result<Handle<'s>> {
        class.link(t)?;
        let is_wanted = |field: &FieldRef| !field.is_injected() && (!public_only || field.is(access::PUBLIC));
        let fields: Vec<FieldRef> = class.fields().filter(is_wanted).collect();
        object_array(t, &FIELD, &fields, |t, field| field_object(t, *field))
    }

    fn JVM_GetRecordComponents(t, class: ClassRef) -> Result<Option<Handle<'s>>> {
        let Some(components) = class.file().and_then(|file| file.record_components()) else { return Ok(None) };
        object_array(t, &COMPONENT, &components, |t, component| component_object(t, class, component)).map(Some)
    }

    fn JVM_GetMethodParameters(t, executable: Handle) -> Result<Option<Handle<'s>>> {
        let method = method_of(t, executable);
        let pool = method.pool();
        let Some(rows) = method_attributes(method).method_parameters(pool) else { return Ok(None) };
        let rows: Vec<_> = (0_i32..).zip(rows).collect();
        let parameters = object_array(t, &PARAMETER, &rows, |t, &(index, (name, flags))| {
            if name != 0 && pool.tag(name) != tag::UTF8 {
                return ILLEGAL_ARGUMENT.throw(t, "Wrong type at constant pool index");
            }
            let name = interned_or_null(t, (name != 0).then(|| pool.utf8(name)))?;
            let references = [(&PARAMETER_NAME, name), (&PARAMETER_EXECUTABLE, Some(executable))];
            let parameter = assemble(t, &PARAMETER, &references)?;
            parameter.get(t).set(&PARAMETER_MODIFIERS, i32::from(flags));
            parameter.get(t).set(&PARAMETER_INDEX, index);
            Ok(parameter)
        });
        parameters.map(Some)
    }

    fn JVM_GetMethodTypeAnnotations(t, executable: Handle) -> Result<Option<Handle<'s>>> {
        let method = method_of(t, executable);
        raw_attribute(t, method.class(), method_attributes(method), TYPE_ANNOTATIONS)
    }

    fn JVM_GetFieldTypeAnnotations(t, field: Handle) -> Result<Option<Handle<'s>>> {
        let field = field_of(t, field);
        raw_attribute(t, field.class(), field_attributes(field), TYPE_ANNOTATIONS)
    }
}
