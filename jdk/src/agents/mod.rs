//! Java agents. The VM stands in for `libinstrument`, which would need JVMTI.
//!
//! `manifest` reads an agent's jar, `transformers` offers classes to the agents as they are defined, and `natives` is
//! the rest of `Instrumentation`. A class cannot change once it is defined, and the library is told so.
//!
//! It must not know `loading`, which offers it each class.

pub mod manifest;
mod natives;
mod transformers;

use std::path::Path;
use std::sync::OnceLock;

use derny_vm::model::classes::known::KnownMethod;
use derny_vm::model::classes::lookup;
use derny_vm::model::known_members;
use derny_vm::model::object::value::Value;
use derny_vm::prelude::*;
use derny_vm::runtime::calls::call;
use derny_vm::runtime::errors::{ILLEGAL_ARGUMENT, OrThrow, Result, UNSUPPORTED_OPERATION};
use derny_vm::runtime::objects::{new_instance, strings};
use derny_vm::threads::Thread;
use manifest::Manifest;
pub use natives::NATIVES;
pub use transformers::transform;

use crate::process;
use crate::settings::Settings;

known_members! {
    INSTRUMENTATION = "sun/instrument/InstrumentationImpl" {
        // Since 21 the constructor is also told whether to warn that the agent was attached from outside.
        method CONSTRUCT = "<init>" "(JZZZ)V";
        method CALL_PREMAIN = "loadClassAndCallPremain" "(Ljava/lang/String;Ljava/lang/String;)V";
        method CALL_AGENTMAIN = "loadClassAndCallAgentmain" "(Ljava/lang/String;Ljava/lang/String;)V";
    }
    CLASS_LOADER = "java/lang/ClassLoader" {
        method SYSTEM_LOADER = "getSystemClassLoader" "()Ljava/lang/ClassLoader;";
    }
}

/// The `Premain-Class` of each agent in the settings.
static PREMAIN_CLASSES: OnceLock<Vec<String>> = OnceLock::new();

/// Checks the agents' jars, and adds what they need to the boot class path.
pub fn prepare(settings: &mut Settings) -> Result<(), String> {
    let mut classes = Vec::new();
    for agent in &settings.agents {
        let in_context = |problem| format!("cannot use the agent {}: {problem}", agent.jar.display());
        let manifest = Manifest::of(&agent.jar).map_err(in_context)?;
        classes.push(manifest.require("Premain-Class").map_err(in_context)?.to_owned());
        settings.boot_class_path.extend(manifest.boot_class_path());
    }
    PREMAIN_CLASSES.get_or_init(|| classes);
    Ok(())
}

/// Calls each agent's `premain`, in the order of the command line. All their jars are on the class path by then.
pub fn start_all(t: &mut Thread) -> Result<()> {
    let agents = &process::settings().agents;
    agents.iter().try_for_each(|agent| t.scope(|t| append_to_class_path(t, &agent.jar)))?;
    let mut named = agents.iter().zip(PREMAIN_CLASSES.get().into_iter().flatten());
    named.try_for_each(|(agent, class)| t.scope(|t| start(t, &CALL_PREMAIN, class, agent.options.as_deref())))
}

/// Starts the `Launcher-Agent-Class` of the jar that is being run.
fn start_launcher_agent(t: &mut Thread, jar: &Path) -> Result<()> {
    let unusable = |problem| ILLEGAL_ARGUMENT.with(format!("cannot use the agent {}: {problem}", jar.display()));
    let manifest = Manifest::of(jar).map_err(unusable).or_throw(t)?;
    let class = manifest.require("Launcher-Agent-Class").map_err(unusable).or_throw(t)?;
    manifest.boot_class_path().into_iter().for_each(|path| process::class_path().append(path));
    start(t, &CALL_AGENTMAIN, class, Some(""))
}

fn start(t: &mut Thread, entry: &KnownMethod, class: &str, options: Option<&str>) -> Result<()> {
    let implementation = INSTRUMENTATION.get(t)?;
    // The library's native pointer is unused, and the agent can neither redefine classes nor rename natives.
    let arguments = [Value::Long(0), false.into(), false.into(), false.into()];
    let instrumentation = match CONSTRUCT.exists(t)? {
        true => new_instance(t, implementation, CONSTRUCT.descriptor, &arguments)?,
        false => new_instance(t, implementation, "(JZZ)V", &arguments[..3])?,
    };
    transformers::enroll(t, instrumentation);
    let (class, options) = (strings::new(t, class)?, options.map(|options| strings::new(t, options)).transpose()?);
    let entry = entry.get(t)?;
    call(t, entry, &[instrumentation.into(), class.into(), options.into()]).map(drop)
}

fn append_to_class_path(t: &mut Thread, jar: &Path) -> Result<()> {
    const APPEND: &str = "appendToClassPathForInstrumentation";
    let find_loader = SYSTEM_LOADER.get(t)?;
    let loader = call(t, find_loader, &[])?.reference().or_throw(t)?;
    let class = loader.class(t);
    let Some(append) = lookup::find_method(class, APPEND, "(Ljava/lang/String;)V").filter(|found| !found.is_static())
    else {
        return UNSUPPORTED_OPERATION.throw(t, format!("the system class loader, a {class}, has no method {APPEND}"));
    };
    let path = strings::new(t, &jar.to_string_lossy())?;
    call(t, append, &[loader.into(), path.into()]).map(drop)
}
