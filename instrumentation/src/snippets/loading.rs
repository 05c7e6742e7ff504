//! Compiles and loads users' Java code, through `derny.probe.ToolLoader`, and tells it from the program's.

use std::path::Path;

use derny_classfile::Kind;
use derny_vm::classes::{Class, ClassRef, LoaderRef};
use derny_vm::known_members;
use derny_vm::object::{new_array, strings};
use derny_vm::probes::Stack;
use derny_vm::runtime::calls::call;
use derny_vm::runtime::errors::{OrThrow, Result, Thrown};
use derny_vm::threads::{Global, Handle, Thread};
use parking_lot::RwLock;

use super::api::{PACKAGE, api_jar};

known_members! {
    TOOL_LOADER = "derny/probe/ToolLoader" {
        method LOAD_SOURCE = "loadSource" "(Ljava/lang/String;[B)[Ljava/lang/Class;";
        method LOAD_JAR = "loadJar" "(Ljava/lang/String;)[Ljava/lang/Class;";
        method EXPLAIN = "explain" "(Ljava/lang/Throwable;Z)Ljava/lang/String;";
    }
}

static TOOL_LOADERS: RwLock<Vec<LoaderRef>> = RwLock::new(Vec::new());

pub(super) fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|suffix| suffix == "java")
}

/// Loads a `.java` file or a jar in a class loader of its own, and initializes nothing. Gives all classes of a source
/// file, and those of a jar that mention the API, by name. The error names the file.
pub fn compile_and_load(t: &mut Thread, path: &Path) -> Result<Vec<ClassRef>, String> {
    let in_context = |problem| format!("cannot use {}: {problem}", path.display());
    std::fs::File::open(path).map_err(|error| in_context(error.to_string()))?;
    let classes = t.scope(|t| load(t, path).map_err(|thrown| in_context(explain(t, thrown, Detail::Message))))?;
    // The parent answers first, so a jar's copy of a class of the JDK is not the tool's.
    let classes = Vec::from_iter(classes.into_iter().filter(|class| !class.loader.is_jdk()));
    if let Some(class) = classes.first() {
        // Nothing else would keep the tool from being unloaded.
        Global::new(class.mirror(t)).leak();
        TOOL_LOADERS.write().push(class.loader);
    }
    Ok(classes)
}

fn load(t: &mut Thread, path: &Path) -> Result<Vec<ClassRef>> {
    let name = strings::new(t, &path.to_string_lossy())?;
    let (method, arguments) = match is_source(path) {
        true => (LOAD_SOURCE.get(t)?, vec![name.into(), byte_array(t, api_jar())?.into()]),
        false => (LOAD_JAR.get(t)?, vec![name.into()]),
    };
    let mirrors = call(t, method, &arguments)?.reference().or_throw(t)?.get(t);
    Ok((0..mirrors.length()).filter_map(|index| Some(mirrors.element(index)?.mirrored_class())).collect())
}

fn byte_array(t: &mut Thread, bytes: &[u8]) -> Result<Handle> {
    let array = new_array(t, Class::primitive_array(Kind::Byte), bytes.len() as i32)?;
    array.get(t).set_elements(0, bytes);
    Ok(array)
}

#[derive(PartialEq)]
pub(super) enum Detail {
    Message,
    StackTrace,
}

/// Catches the exception, and gives it as text.
pub(super) fn explain(t: &mut Thread, thrown: Thrown, detail: Detail) -> String {
    let exception = t.catch(thrown);
    let arguments = [exception.into(), (detail == Detail::StackTrace).into()];
    let text = EXPLAIN.get(t).and_then(|explain| call(t, explain, &arguments)).map_err(|thrown| t.catch(thrown));
    match text.ok().and_then(|text| text.reference()) {
        Some(text) => strings::to_rust(text.get(t)),
        None => exception.class(t).to_string(),
    }
}

/// Whether the class is the API's, or comes from [`compile_and_load`].
pub fn is_tool_class(class: ClassRef) -> bool {
    match class.loader.is_boot() {
        true => class.name().starts_with(PACKAGE),
        false => TOOL_LOADERS.read().contains(&class.loader),
    }
}

/// The stack without the snippet that runs on it, and without what that has called.
pub fn program_part(stack: Stack) -> Stack {
    let of_tools = stack.frames().enumerate().filter(|(_, frame)| is_tool_class(frame.method.class()));
    stack.without_innermost(of_tools.last().map_or(0, |(depth, _)| depth + 1))
}
