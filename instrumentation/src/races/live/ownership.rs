//! Whose race it is. The library races on purpose on its own objects, so one in its code counts only on the program's:
//! an object that the program has called or has passed in, and that the library does not keep in a static field.

use derny_classfile::{Kind, descriptor};
use derny_vm::heap::for_each_referent;
use derny_vm::model::classes::{ClassRef, MethodRef, Shape};
use derny_vm::model::known_members;
use derny_vm::model::object::Obj;
use derny_vm::threads::Thread;
use hashbrown::HashSet;

use crate::memory_model::library::Role;

known_members! {
    SYSTEM = "java/lang/System" {}
}

/// No more of what the library's statics lead to is looked at.
const MOST_VISITED: usize = 20_000;

/// What leads from the library's statics to the program's objects.
const LENDERS: &[&str] = &[
    "java/lang/Thread",
    "java/lang/ClassLoader",
    "java/util/concurrent/AbstractExecutorService",
    "java/awt/Component",
];

/// How an access comes from the application, from the closest way on.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Path {
    /// Its own code makes it.
    Own,
    /// It has called an object that is not thread-safe, or has passed this one to the library.
    Called,
    /// It has called the library for something else.
    Distant,
    None,
}

fn takes(method: MethodRef, class: ClassRef) -> bool {
    descriptor::parameters(method.descriptor()).any(|parameter| match parameter.strip_prefix('L') {
        Some(name) => {
            class.ancestry().any(|class| class.superclass.is_some() && name[..name.len() - 1] == *class.name())
        }
        None => parameter == class.name() || parameter == "[Ljava/lang/Object;" && class.shape == Shape::ReferenceArray,
    })
}

/// `stack` starts with the innermost method.
fn path(stack: &[(MethodRef, Role)], class: ClassRef) -> Path {
    let Some(depth) = stack.iter().position(|frame| frame.1 == Role::Application) else { return Path::None };
    let inside = &stack[..depth];
    match inside.last() {
        None => Path::Own,
        _ if inside.iter().all(|frame| matches!(frame.1, Role::Checked | Role::Plumbing)) => Path::Called,
        _ if inside.iter().any(|frame| frame.1 == Role::Ordering || !frame.0.class().is_in_jdk()) => Path::None,
        Some(called) if takes(called.0, class) => Path::Called,
        Some(_) => Path::Distant,
    }
}

/// Whether the statics of `classes` lead to `object` through the library's own objects.
fn is_kept_by(t: &Thread, classes: HashSet<ClassRef>, object: Obj) -> bool {
    let statics = |class: ClassRef| {
        let fields = class.fields().filter(|field| field.is_static() && field.kind == Kind::Reference);
        fields.filter_map(move |field| class.mirror(t).get_ref(field))
    };
    let mut found =
        Vec::from_iter(classes.into_iter().filter(|class| class.is_in_jdk() && !class.is_unloaded()).flat_map(statics));
    let (mut seen, mut next) = (HashSet::new(), 0);
    while let Some(&held) = found.get(next).filter(|_| next < MOST_VISITED) {
        if held == object {
            return true;
        }
        let class = held.class();
        let is_library = class.is_array() || class.is_in_jdk() && class.shape != Shape::Mirror;
        if is_library && !class.ancestry().any(|class| LENDERS.contains(&class.name())) {
            for_each_referent(held, |referent| found.extend(seen.insert(referent.address()).then_some(referent)));
        }
        next += 1;
    }
    false
}

/// `stacks` are those of the two accesses, from the innermost method on.
pub fn is_the_programs(t: &Thread, object: Obj, stacks: [Vec<(MethodRef, Role)>; 2]) -> bool {
    let [first, second] = stacks.each_ref().map(|stack| path(stack, object.class()));
    match if first < second { (first, second) } else { (second, first) } {
        (Path::Own, farther) => farther != Path::None,
        (Path::Called, Path::Called) => {
            let library = stacks.iter().flat_map(|stack| stack.iter().take_while(|it| it.1 != Role::Application));
            let classes = library.map(|frame| frame.0.class()).chain([object.class()]).chain(SYSTEM.loaded());
            !is_kept_by(t, classes.flat_map(|class| class.ancestry()).collect(), object)
        }
        _ => false,
    }
}
