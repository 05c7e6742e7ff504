//! The JMX agent that `-Dcom.sun.management.*` asks for.

use derny_vm::model::classes::{Loader, lookup};
use derny_vm::model::handles::Handle;
use derny_vm::model::known_members;
use derny_vm::prelude::*;
use derny_vm::runtime::calls::{call, call_virtual};
use derny_vm::runtime::errors::{OrThrow, Result};
use derny_vm::runtime::objects::strings;
use derny_vm::threads::Thread;

use crate::exports::jvm_exports;
use crate::process::settings;

known_members! {
    PROPERTIES = "java/util/Properties" {
        method SET_PROPERTY = "setProperty" "(Ljava/lang/String;Ljava/lang/String;)Ljava/lang/Object;";
    }
}

pub(super) fn start(t: &mut Thread) -> Result<()> {
    let agent = Loader::boot().load(t, "jdk/internal/agent/Agent")?;
    agent.initialize(t)?;
    let start = lookup::find_method(agent, "startAgent", "()V");
    let start = start.ok_or_else(|| lookup::no_such_method(agent, "startAgent", "()V")).or_throw(t)?;
    call(t, start, &[]).map(drop)
}

jvm_exports! {
    /// What the agent tells its clients about this VM.
    fn JVM_InitAgentProperties(t, properties: Handle<'s>) -> Result<Handle<'s>> {
        let command = settings().properties.iter().rfind(|(key, _)| key == "sun.java.command");
        let (command, arguments) = (command.map_or("", |(_, command)| command), settings().vm_arguments.join(" "));
        for (key, value) in [("sun.java.command", command), ("sun.jvm.flags", ""), ("sun.jvm.args", &arguments)] {
            let (set, key, value) = (SET_PROPERTY.get(t)?, strings::new(t, key)?, strings::new(t, value)?);
            call_virtual(t, set, &[properties.into(), key.into(), value.into()])?;
        }
        Ok(properties)
    }
}
