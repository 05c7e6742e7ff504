//! On whose behalf a thread works, as its stack shows. That decides whether another thread may come first.
//!
//! Which classes have been loaded and linked differs with the tier, the tools and the runs before. So nothing that
//! linking does may count: it makes no choice, draws none of the program's hashes and takes no time.

use derny_vm::code::frames::{JavaFrame, java_frames};
use derny_vm::model::classes::{Mark, MethodRef, known};
use derny_vm::probes::report::is_plumbing;
use derny_vm::probes::virtual_threads::schedules;
use derny_vm::threads::Thread;

use crate::memory_model::library::Role;
use crate::races::describe;

/// Of the JDK's frames inside the application's innermost one, that with the last of these decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Context {
    /// The application's code, or a class that it shares between threads, such as a lock or a collection.
    Program,
    /// The library synchronizes for its own sake, as in `System.out`.
    Library,
    Linking,
}

/// The starts of class names.
const LINKING: &[&str] = &[
    "java/lang/Class",
    "java/lang/Module",
    "java/lang/invoke/",
    "java/net/URLClassLoader",
    "jdk/internal/loader/",
    "jdk/internal/reflect/",
];

/// Besides those that the race detector follows.
const SHARED: &[&str] = &[
    "java/io/Piped",
    "java/lang/ScopedValue",
    "java/lang/StringBuffer",
    "java/security/AccessController",
    "java/util/Timer",
    "jdk/internal/misc/ThreadFlock",
];

pub fn context_of(method: MethodRef) -> Context {
    let (class, name) = (method.class(), method.name());
    let is_among = |starts: &[&str]| starts.iter().any(|start| class.name().starts_with(start));
    match () {
        () if !class.is_in_jdk() || is_plumbing(method) || method.has(Mark::Hidden) => Context::Program,
        () if name == "<clinit>" || is_among(LINKING) => Context::Linking,
        // These lie at the bottom of a virtual thread's stack.
        () if schedules(method) && (name.starts_with("run") || name.starts_with("enter")) => Context::Program,
        () if known::THREAD.is(class) && !method.is_constructor() || known::OBJECT.is(class) => Context::Program,
        () if class.name() == "java/lang/System" => Context::Program,
        () if is_among(SHARED) => Context::Program,
        () => match Role::of(class.name(), true, |_| true) {
            Role::Checked | Role::Ordering | Role::Plumbing => Context::Program,
            _ => Context::Library,
        },
    }
}

/// Where a thread stands, in the same words in every tier.
pub struct Place {
    /// The application's innermost frame, or else the library's.
    pub at: String,
    /// The library's method that the application has called there.
    pub inside: Option<String>,
}

pub fn is_visible(frame: &JavaFrame) -> bool {
    !frame.method.has(Mark::Hidden) && !is_plumbing(frame.method)
}

pub fn place_of(t: &Thread) -> Option<Place> {
    let frames = || java_frames(t).filter(is_visible);
    let is_in_jdk = |frame: &JavaFrame| frame.method.class().is_in_jdk();
    let Some(own) = frames().find(|frame| !is_in_jdk(frame)) else {
        return Some(Place { at: describe(frames().next()?).to_string(), inside: None });
    };
    let called = frames().take_while(is_in_jdk).last().map(describe);
    let inside = called.map(|it| format!("{}.{}", it.class.rsplit('.').next().unwrap_or_default(), it.method));
    Some(Place { at: describe(own).to_string(), inside })
}
