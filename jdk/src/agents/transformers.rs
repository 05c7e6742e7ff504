//! Offers the bytes of each class to the agents that have transformers, just before it is defined.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use derny_classfile::{ClassFile, Kind, ParseOptions};
use derny_vm::model::classes::build::Definition;
use derny_vm::model::handles::{Global, Handle};
use derny_vm::model::known_members;
use derny_vm::model::object::value::Value;
use derny_vm::prelude::*;
use derny_vm::runtime::calls::call;
use derny_vm::runtime::errors::Result;
use derny_vm::runtime::objects::strings;
use derny_vm::threads::Thread;
use parking_lot::Mutex;

use crate::marshal::byte_array;
use crate::nesting::Nesting;

known_members! {
    INSTRUMENTATION = "sun/instrument/InstrumentationImpl" {
        method TRANSFORM = "transform"
            "(Ljava/lang/Module;Ljava/lang/ClassLoader;Ljava/lang/String;Ljava/lang/Class;\
             Ljava/security/ProtectionDomain;[BZ)[B";
    }
    MODULES = "jdk/internal/module/Modules" {
        method LET_MODULE_READ_AGENTS = "transformedByAgent" "(Ljava/lang/Module;)V";
    }
}

struct Enrolled {
    instrumentation: Global,
    has_transformers: bool,
}

/// In the order in which the agents started. None ever leaves.
static AGENTS: Mutex<Vec<Enrolled>> = Mutex::new(Vec::new());
static IS_WANTED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The agents whose transformers this thread is running. They are not offered the classes that they load.
    static BUSY: Nesting<usize> = const { Nesting::new() };
}

pub(super) fn enroll(t: &Thread, instrumentation: Handle) {
    AGENTS.lock().push(Enrolled { instrumentation: Global::new(instrumentation.get(t)), has_transformers: false });
}

pub(super) fn set_has_transformers(t: &mut Thread, instrumentation: Handle, _pointer: i64, has_transformers: bool) {
    let mut agents = AGENTS.lock();
    for agent in agents.iter_mut().filter(|agent| agent.instrumentation.handle().get(t) == instrumentation.get(t)) {
        agent.has_transformers = has_transformers;
    }
    IS_WANTED.store(agents.iter().any(|agent| agent.has_transformers), SeqCst);
}

/// What the transformers make of a class file. Hidden classes are not offered.
pub fn transform(t: &mut Thread, mut bytes: Box<[u8]>, definition: &Definition) -> Box<[u8]> {
    if !IS_WANTED.load(SeqCst) || definition.hidden || t.object().is_none() || t.pending_exception().is_some() {
        return bytes;
    }
    let agents: Vec<Option<Handle>> = AGENTS
        .lock()
        .iter()
        .map(|agent| agent.has_transformers.then(|| t.handle(agent.instrumentation.get(t))))
        .collect();
    for (index, agent) in agents.into_iter().enumerate() {
        let Some(agent) = agent.filter(|_| !BUSY.with(|busy| busy.inspect(|busy| busy.contains(&index)))) else {
            continue;
        };
        let mut transform = |t: &mut Thread| match offer(t, agent, &bytes, definition) {
            Ok(Some(changed)) => bytes = changed,
            Ok(None) => {}
            // The library swallows what a transformer throws, so the stack or the heap has run out on the way there.
            Err(thrown) => {
                let (class, error) = (definition.name.unwrap_or("a class"), t.catch(thrown).class(t));
                eprintln!("derny: an agent could not transform {class}: {error}");
            }
        };
        BUSY.with(|busy| busy.with_entry(index, |_| t.scope(&mut transform)));
    }
    bytes
}

/// The named module that the class will be in.
fn module_of<'s>(t: &Thread<'s>, bytes: &[u8], definition: &Definition) -> Option<Handle<'s>> {
    let declared = || ClassFile::parse(bytes.into(), &ParseOptions::default()).ok().map(|file| file.name().to_owned());
    let name = definition.name.map(str::to_owned).or_else(declared)?;
    Some(t.handle(definition.loader.package(name.rsplit_once('/')?.0)?.module.object().get(t)))
}

fn offer(t: &mut Thread, agent: Handle, bytes: &[u8], definition: &Definition) -> Result<Option<Box<[u8]>>> {
    let module = module_of(t, bytes, definition);
    let (being_redefined, is_retransforming) = (Value::NULL, false);
    let arguments = [
        agent.into(),
        module.into(),
        definition.loader.object().into(),
        definition.name.map(|name| strings::new(t, name)).transpose()?.into(),
        being_redefined,
        definition.protection_domain.into(),
        byte_array(t, Kind::Byte, bytes)?.into(),
        is_retransforming.into(),
    ];
    let transform = TRANSFORM.get(t)?;
    let Some(changed) = call(t, transform, &arguments)?.reference() else { return Ok(None) };
    if module.is_some() {
        let let_read = LET_MODULE_READ_AGENTS.get(t)?;
        call(t, let_read, &[module.into()])?;
    }
    Ok(Some(changed.get(t).elements::<u8>().into()))
}
