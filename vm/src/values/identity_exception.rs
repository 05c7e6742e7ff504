//! The class file of `java.lang.IdentityException`, for a library that lacks it.

use derny_classfile::opcode::{ALOAD, INVOKESPECIAL, RETURN};

use crate::runtime::errors::IDENTITY;

/// Stands in for [`crate::Library::boot_class`] where that has found nothing.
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
    let text = |text: &str| [&[1, 0, text.len() as u8], text.as_bytes()].concat();
    // The pool: 1 to 4 are both classes, 5 and 6 two names, and then come three entries for each constructor.
    let mut pool = [
        text(IDENTITY.0),
        vec![7, 0, 1],
        text("java/lang/RuntimeException"),
        vec![7, 0, 3],
        text("<init>"),
        text("Code"),
    ]
    .concat();
    let mut methods = Vec::new();
    for ((descriptor, parameters), first) in CONSTRUCTORS.into_iter().zip((7..).step_by(3)) {
        pool.extend([text(descriptor), vec![12, 0, 5, 0, first], vec![10, 0, 4, 0, first + 1]].concat());
        let code = Vec::from_iter((0..=parameters).flat_map(|local| [ALOAD, local]).chain([
            INVOKESPECIAL,
            0,
            first + 2,
            RETURN,
        ]));
        let (slots, length) = (parameters + 1, code.len() as u8);
        methods.extend([0, 1, 0, 5, 0, first, 0, 1, 0, 6, 0, 0, 0, length + 12, 0, slots, 0, slots, 0, 0, 0, length]);
        methods.extend(code.into_iter().chain([0; 4]));
    }
    let (header, class) = ([0xca, 0xfe, 0xba, 0xbe, 0, 0, 0, 52, 0, 19], [0, 0x31, 0, 2, 0, 4, 0, 0, 0, 0, 0, 4]);
    [&header[..], &pool, &class, &methods, &[0, 0]].concat().into()
}
