//! The class file of `java.lang.IdentityException`, for a library that lacks it.

use derny_classfile::opcode::{ALOAD, INVOKESPECIAL, RETURN};
use derny_classfile::{ClassWriter, access};

use crate::errors::IDENTITY;

/// Stands in for [`crate::library::Library::boot_class`] where that has found nothing.
pub(crate) fn missing_class(name: &str) -> Option<(Box<[u8]>, String)> {
    (name == IDENTITY.0).then(|| (class_file(), "Derny".into()))
}

/// A `RuntimeException` with its four constructors.
fn class_file() -> Box<[u8]> {
    const CONSTRUCTORS: [(&str, u8); 4] = [
        ("()V", 0),
        ("(Ljava/lang/String;)V", 1),
        ("(Ljava/lang/Throwable;)V", 1),
        ("(Ljava/lang/String;Ljava/lang/Throwable;)V", 2),
    ];
    const SUPERCLASS: &str = "java/lang/RuntimeException";
    let mut class = ClassWriter::default();
    for (descriptor, parameters) in CONSTRUCTORS {
        let [high, low] = class.method_operand(SUPERCLASS, "<init>", descriptor);
        let loads = (0..=parameters).flat_map(|local| [ALOAD, local]);
        let code = Vec::from_iter(loads.chain([INVOKESPECIAL, high, low, RETURN]));
        class.add_method(access::PUBLIC, "<init>", descriptor, (parameters + 1).into(), &code);
    }
    class.finish(access::PUBLIC | access::FINAL | access::SUPER, IDENTITY.0, SUPERCLASS)
}
