//! What each JNI function expects, in the order of `jni.h`.

use std::sync::LazyLock;

use derny_classfile::Kind;

/// One parameter after the `JNIEnv`. "The kind" is that in the function's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    Unchecked,
    Object,
    ObjectOrNull,
    Class,
    Throwable,
    ThrowableClass,
    Text,
    AnyArray,
    PrimitiveArray,
    /// Of the kind.
    Array,
    /// References that are about to be deleted.
    Local,
    Global,
    Weak,
    /// Members of the first argument, or for a static one of the class that it is, with the kind as their type.
    Field,
    StaticField,
    Method,
    StaticMethod,
    Constructor,
    /// What is stored in the field.
    FieldValue,
    ModifiedUtf8,
    /// The copy of the first argument's elements, and what to do with it.
    Elements,
    ReleaseMode,
}

/// How a function stands to a pending exception.
#[derive(Clone, Copy)]
pub enum Tolerance {
    Forbids,
    Tolerates,
    /// Calling it counts as having checked.
    Handles,
}

pub struct Signature {
    pub name: String,
    pub parameters: &'static [Parameter],
    pub kind: Kind,
    pub tolerance: Tolerance,
}

const KINDS: [(&str, Kind); 10] = [
    ("Object", Kind::Reference),
    ("Boolean", Kind::Boolean),
    ("Byte", Kind::Byte),
    ("Char", Kind::Char),
    ("Short", Kind::Short),
    ("Int", Kind::Int),
    ("Long", Kind::Long),
    ("Float", Kind::Float),
    ("Double", Kind::Double),
    ("Void", Kind::Void),
];

/// In a name, `#` stands for each primitive, `$` also for `Object`, and `*` also for `Void`. A final `+` stands for the
/// three forms of a call.
const ROWS: &[(&str, &[Parameter])] = {
    use Parameter::*;
    &[
        ("reserved reserved reserved reserved GetVersion", &[]),
        ("DefineClass", &[ModifiedUtf8, ObjectOrNull]),
        ("FindClass", &[ModifiedUtf8]),
        ("FromReflectedMethod FromReflectedField", &[Object]),
        ("ToReflectedMethod GetSuperclass", &[Class]),
        ("IsAssignableFrom", &[Class, Class]),
        ("ToReflectedField", &[Class]),
        ("Throw", &[Throwable]),
        ("ThrowNew", &[ThrowableClass]),
        ("ExceptionOccurred ExceptionDescribe ExceptionClear FatalError PushLocalFrame", &[]),
        ("PopLocalFrame NewGlobalRef", &[ObjectOrNull]),
        ("DeleteGlobalRef", &[Global]),
        ("DeleteLocalRef", &[Local]),
        ("IsSameObject", &[ObjectOrNull, ObjectOrNull]),
        ("NewLocalRef", &[ObjectOrNull]),
        ("EnsureLocalCapacity", &[]),
        ("AllocObject", &[Class]),
        ("NewObject+", &[Class, Constructor]),
        ("GetObjectClass", &[Object]),
        ("IsInstanceOf", &[ObjectOrNull, Class]),
        ("GetMethodID", &[Class]),
        ("Call*Method+", &[Object, Method]),
        ("CallNonvirtual*Method+", &[Object, Class, Method]),
        ("GetFieldID", &[Class]),
        ("Get$Field", &[Object, Field]),
        ("Set$Field", &[Object, Field, FieldValue]),
        ("GetStaticMethodID", &[Class]),
        ("CallStatic*Method+", &[Class, StaticMethod]),
        ("GetStaticFieldID", &[Class]),
        ("GetStatic$Field", &[Class, StaticField]),
        ("SetStatic$Field", &[Class, StaticField, FieldValue]),
        ("NewString", &[]),
        ("GetStringLength GetStringChars ReleaseStringChars", &[Text]),
        ("NewStringUTF", &[]),
        ("GetStringUTFLength GetStringUTFChars ReleaseStringUTFChars", &[Text]),
        ("GetArrayLength", &[AnyArray]),
        ("NewObjectArray", &[Unchecked, Class, ObjectOrNull]),
        ("GetObjectArrayElement", &[Array]),
        ("SetObjectArrayElement", &[Array, Unchecked, ObjectOrNull]),
        ("New#Array", &[]),
        ("Get#ArrayElements", &[Array]),
        ("Release#ArrayElements", &[Array, Elements, ReleaseMode]),
        ("Get#ArrayRegion Set#ArrayRegion", &[Array]),
        ("RegisterNatives UnregisterNatives", &[Class]),
        ("MonitorEnter MonitorExit", &[Object]),
        ("GetJavaVM", &[]),
        ("GetStringRegion GetStringUTFRegion", &[Text]),
        ("GetPrimitiveArrayCritical", &[PrimitiveArray]),
        ("ReleasePrimitiveArrayCritical", &[PrimitiveArray, Unchecked, ReleaseMode]),
        ("GetStringCritical ReleaseStringCritical", &[Text]),
        ("NewWeakGlobalRef", &[ObjectOrNull]),
        ("DeleteWeakGlobalRef", &[Weak]),
        ("ExceptionCheck NewDirectByteBuffer", &[]),
        ("GetDirectBufferAddress GetDirectBufferCapacity", &[ObjectOrNull]),
        ("GetObjectRefType", &[]),
        ("GetModule IsVirtualThread", &[ObjectOrNull]),
        ("GetStringUTFLengthAsLong", &[Text]),
    ]
};

fn tolerance(name: &str) -> Tolerance {
    const TOLERANT: [&str; 7] =
        ["Release", "Delete", "MonitorExit", "PushLocalFrame", "PopLocalFrame", "IsSameObject", "FatalError"];
    match () {
        () if name.starts_with("Exception") => Tolerance::Handles,
        () if TOLERANT.iter().any(|start| name.starts_with(start)) => Tolerance::Tolerates,
        () => Tolerance::Forbids,
    }
}

pub static SIGNATURES: LazyLock<Vec<Signature>> = LazyLock::new(|| {
    let mut all = Vec::new();
    for (pattern, parameters) in ROWS.iter().flat_map(|row| row.0.split(' ').map(|pattern| (pattern, row.1))) {
        let kinds = match pattern.chars().find(|letter| "#$*".contains(*letter)) {
            Some('#') => &KINDS[1..9],
            Some('$') => &KINDS[..9],
            Some(_) => &KINDS[..],
            None => &KINDS[..1],
        };
        for &(word, kind) in kinds {
            for form in if pattern.ends_with('+') { &["", "V", "A"][..] } else { &[""] } {
                let name = pattern.replace(['#', '$', '*'], word).replace('+', form);
                all.push(Signature { tolerance: tolerance(&name), name, parameters, kind });
            }
        }
    }
    all
});
