//! Compiles and loads users' Java code, through `derny.probe.ToolLoader`, and tells it from the program's.

use std::path::Path;

use derny_classfile::Kind;
use derny_vm::model::classes::{Class, ClassRef, LoaderRef};
use derny_vm::model::handles::{Global, Handle};
use derny_vm::model::known_members;
use derny_vm::prelude::*;
use derny_vm::probes::Stack;
use derny_vm::runtime::calls::call;
use derny_vm::runtime::errors::{OrThrow, Result, Thrown};
use derny_vm::runtime::objects::{new_array, strings};
use derny_vm::threads::Thread;
use parking_lot::RwLock;

use super::api::{PACKAGE, api_jar};

known_members! {
    TOOL_LOADER = "derny/probe/ToolLoader" {
        method COMPILE = "compile" "(Ljava/lang/String;[B)[B";
        method LOAD_COMPILED = "loadCompiled" "([B)[Ljava/lang/Class;";
        method LOAD_JAR = "loadJar" "(Ljava/lang/String;)[Ljava/lang/Class;";
        method EXPLAIN = "explain" "(Ljava/lang/Throwable;Z)Ljava/lang/String;";
    }
}

static TOOL_LOADERS: RwLock<Vec<LoaderRef>> = RwLock::new(Vec::new());

/// Compiles a `.java` file against the API, and gives a jar of its classes. The error names the file.
pub fn compile(t: &mut Thread, path: &Path) -> Result<Vec<u8>, String> {
    using(t, path, |t| {
        let arguments = [strings::new(t, &path.to_string_lossy())?.into(), byte_array(t, api_jar())?.into()];
        let compile = COMPILE.get(t)?;
        let jar = call(t, compile, &arguments)?.reference().or_throw(t)?.get(t);
        Ok(jar.elements_to_vec())
    })
}

/// Loads what [`compile`] has made of `path`, or else the jar at `path`, in a class loader of its own, and initializes
/// nothing. Gives all classes of a source file, and those of a jar that mention the API, by name.
pub fn load(t: &mut Thread, path: &Path, compiled: Option<&[u8]>) -> Result<Vec<ClassRef>, String> {
    let classes = using(t, path, |t| load_classes(t, path, compiled))?;
    // The parent answers first, so a jar's copy of a class of the JDK is not the tool's.
    let classes = Vec::from_iter(classes.into_iter().filter(|class| !class.loader.is_jdk()));
    if let Some(class) = classes.first() {
        // Nothing else would keep the tool from being unloaded.
        Global::new(class.mirror(t)).leak();
        TOOL_LOADERS.write().push(class.loader);
    }
    Ok(classes)
}

/// Catches what `body` throws, and makes of it a message that names the file.
fn using<T>(t: &mut Thread, path: &Path, body: impl FnOnce(&mut Thread) -> Result<T>) -> Result<T, String> {
    let result = t.scope(|t| body(t).map_err(|thrown| explain(t, thrown, Detail::Message)));
    result.map_err(|problem| format!("cannot use {}: {problem}", path.display()))
}

fn load_classes(t: &mut Thread, path: &Path, compiled: Option<&[u8]>) -> Result<Vec<ClassRef>> {
    let (method, argument) = match compiled {
        Some(jar) => (LOAD_COMPILED.get(t)?, byte_array(t, jar)?),
        None => (LOAD_JAR.get(t)?, strings::new(t, &path.to_string_lossy())?),
    };
    let mirrors = call(t, method, &[argument.into()])?.reference().or_throw(t)?.get(t);
    Ok((0..mirrors.length()).filter_map(|index| Some(mirrors.element(index)?.mirrored_class())).collect())
}

fn byte_array<'s>(t: &mut Thread<'s>, bytes: &[u8]) -> Result<Handle<'s>> {
    let array = new_array(t, Class::primitive_array(Kind::Byte), bytes.len() as i32)?;
    array.get(t).set_elements(0, bytes);
    Ok(array)
}

#[derive(PartialEq)]
pub enum Detail {
    Message,
    StackTrace,
}

/// Catches the exception, and gives it as text.
pub fn explain(t: &mut Thread, thrown: Thrown, detail: Detail) -> String {
    let exception = t.catch(thrown);
    let arguments = [exception.into(), (detail == Detail::StackTrace).into()];
    let text = EXPLAIN.get(t).and_then(|explain| call(t, explain, &arguments)).map_err(|thrown| t.catch(thrown));
    match text.ok().and_then(|text| text.reference()) {
        Some(text) => strings::to_rust(text.get(t)),
        None => exception.class(t).to_string(),
    }
}

/// Whether the class is the API's, or comes from [`load`].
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
