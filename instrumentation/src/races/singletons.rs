//! Objects that the library shares between threads on its own, such as the `FieldPosition` that all formats scribble on.

use derny_classfile::Kind;
use derny_vm::object::Obj;
use derny_vm::threads::Thread;

/// Whether the object is of one of the library's classes, and a static field of that class or a superclass holds it.
pub fn is_library_singleton(t: &Thread, object: Obj) -> bool {
    let class = object.class();
    class.is_in_jdk()
        && class.ancestry().any(|class| {
            let statics = class.fields().iter().filter(|field| field.is_static() && field.kind == Kind::Reference);
            statics.filter_map(|field| class.mirror(t).get_ref(field.offset())).any(|it| it == object)
        })
}
