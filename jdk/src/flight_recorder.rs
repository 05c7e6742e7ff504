//! Derny has no Flight Recorder, and the library finds that out by itself: `FlightRecorder.isAvailable()` is false, and
//! a recording cannot be made. But it would then refuse even to describe an event, which libraries do in their static
//! initializers. So a few of its methods are replaced here, and every event has a type that is never enabled.
//!
//! It must not know how classes are loaded or natives are found.

use std::hash::{DefaultHasher, Hash, Hasher};

use derny_classfile::{ClassFile, ParseOptions, access};
use derny_vm::model::classes::{ClassRef, MethodRef};
use derny_vm::model::handles::Handle;
use derny_vm::model::known_members;
use derny_vm::prelude::*;
use derny_vm::runtime::calls::call;
use derny_vm::runtime::errors::Result;
use derny_vm::runtime::library::Native;
use derny_vm::runtime::objects::new_instance;
use derny_vm::threads::Thread;

use crate::exports::{NativeTable, internal, native_table};
use crate::marshal::text_of;
use crate::process::release;

known_members! {
    TYPE_LIBRARY = "jdk/jfr/internal/TypeLibrary" {
        method TYPE_OF_CLASS = "createType" "(Ljava/lang/Class;)Ljdk/jfr/internal/Type;";
        method TYPE_WITH_PARTS = "createType" "(Ljava/lang/Class;Ljava/util/List;Ljava/util/List;)Ljdk/jfr/internal/Type;";
    }
    EVENT_TYPE = "jdk/jfr/EventType" {}
}

const RECORDER: &str = "jdk/jfr/internal/JVM";

/// Methods that have bytecode in the library.
static REPLACEMENTS: NativeTable = native_table! {
    "jdk/jfr/internal/JVMSupport" {
        "ensureWithInternalError" "()V" => do_nothing,
    }
    "jdk/jfr/internal/MetadataRepository" {
        "getEventType" "(Ljava/lang/Class;)Ljdk/jfr/EventType;" => event_type,
        "register" "(Ljava/lang/Class;Ljava/util/List;Ljava/util/List;)Ljdk/jfr/EventType;" => made_event_type,
        "unregister" "(Ljava/lang/Class;)V" => do_nothing,
    }
};

static NATIVES: NativeTable = native_table! {
    "jdk/jfr/internal/JVM" {
        "registerNatives" "()V" => do_nothing,
        "subscribeLogLevel" "(Ljdk/jfr/internal/LogTag;I)V" => do_nothing,
        "getTypeId" "(Ljava/lang/String;)J" => |t: &mut Thread, _: usize, name: Handle| type_id(text_of(t, name)),
        "getTypeId" "(Ljava/lang/Class;)J" => |_: &mut Thread, _: usize, class: ClassRef| {
            type_id((class.address(), class.name()))
        },
    }
};

fn do_nothing(_: &mut Thread) {}

/// The library keeps its types by these numbers, which are not negative.
fn type_id(identity: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    identity.hash(&mut hasher);
    hasher.finish() >> 1
}

fn event_type<'s>(t: &mut Thread<'s>, _repository: usize, class: Handle) -> Result<Handle<'s>> {
    let create = TYPE_OF_CLASS.get(t)?;
    let description = call(t, create, &[class.into()])?.reference();
    publish(t, description)
}

/// For the class that an `EventFactory` has made.
fn made_event_type<'s>(
    t: &mut Thread<'s>,
    _: usize,
    class: Handle,
    annotations: Handle,
    fields: Handle,
) -> Result<Handle<'s>> {
    let create = TYPE_WITH_PARTS.get(t)?;
    let description = call(t, create, &[class.into(), annotations.into(), fields.into()])?.reference();
    publish(t, description)
}

fn publish<'s>(t: &mut Thread<'s>, description: Option<Handle>) -> Result<Handle<'s>> {
    let class = EVENT_TYPE.initialized(t)?;
    new_instance(t, class, "(Ljdk/jfr/internal/PlatformEventType;)V", &[description.into()])
}

/// The function for a native method of the boot loader. The recorder's settings are dropped.
pub fn find_native(method: MethodRef) -> Option<Native> {
    let is_setter =
        method.class().name() == RECORDER && method.name().starts_with("set") && method.descriptor().ends_with('V');
    let dropped = is_setter.then(|| Native::Internal(internal(do_nothing).0.addr()));
    dropped.or_else(|| REPLACEMENTS.find(method)).or_else(|| NATIVES.find(method))
}

/// Makes the replaced methods of a boot class native.
pub fn adapt_class(name: &str, mut bytes: Box<[u8]>) -> Box<[u8]> {
    /// How far before a method's bytecode its access flags and the name of its `Code` attribute are, if that is its first.
    const ACCESS_BEFORE: usize = 22;
    const ATTRIBUTE_NAME_BEFORE: usize = 14;
    let Some((_, replacements)) = REPLACEMENTS.0.iter().find(|(class, _)| *class == name) else { return bytes };
    let options = ParseOptions { newest_major: release().newest_class_version, ..ParseOptions::default() };
    let Ok(file) = ClassFile::parse(bytes.clone(), &options) else { return bytes };
    for method in &file.methods {
        let (name, descriptor) = (file.pool.utf8(method.name), file.pool.utf8(method.descriptor));
        let is_replaced = replacements.iter().any(|entry| entry.name == name && entry.descriptor == descriptor);
        let Some(code) = method.code.filter(|_| is_replaced) else { continue };
        let start = code.bytecode.start as usize;
        let header = [method.access, method.name, method.descriptor].map(u16::to_be_bytes);
        if bytes[start - ACCESS_BEFORE..].starts_with(header.as_flattened()) {
            bytes[start - ACCESS_BEFORE..][..2].copy_from_slice(&(method.access | access::NATIVE).to_be_bytes());
            // Under any other name the attribute is ignored.
            bytes[start - ATTRIBUTE_NAME_BEFORE..][..2].copy_from_slice(&method.name.to_be_bytes());
        }
    }
    bytes
}
