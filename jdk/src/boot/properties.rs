//! The system properties that come from the VM and the command line. The library adds those of the platform.

use derny_vm::base::options::{Tier, options};
use derny_vm::code::frames::java_frames;
use derny_vm::model::handles::Handle;
use derny_vm::model::object::layout;
use derny_vm::runtime::errors::Result;
use derny_vm::threads::Thread;

use crate::exports::jvm_exports;
use crate::marshal::string_array;
use crate::process::{installation, settings};
use crate::settings::Program;

/// Where distributions install JNI libraries.
const SYSTEM_LIBRARY_PATH: &str = "/usr/java/packages/lib:/usr/lib/x86_64-linux-gnu/jni:/lib/x86_64-linux-gnu:\
    /usr/lib/x86_64-linux-gnu:/usr/lib/jni:/usr/lib64:/lib64:/lib:/usr/lib";
const BOOT_LIBRARY_PATH: &str = "sun.boot.library.path";

fn describes_vm(key: &str) -> bool {
    key.starts_with("java.vm.") || matches!(key, "jdk.debug" | "sun.management.compiler" | BOOT_LIBRARY_PATH)
}

fn vm_properties() -> Vec<(&'static str, String)> {
    let home = installation().home.display();
    let library_path = match std::env::var("LD_LIBRARY_PATH") {
        Ok(first) if !first.is_empty() => format!("{first}:{SYSTEM_LIBRARY_PATH}"),
        _ => SYSTEM_LIBRARY_PATH.to_owned(),
    };
    let added = settings().properties.iter().filter(|(key, _)| key == BOOT_LIBRARY_PATH);
    let boot_library_path = added.fold(format!("{home}/lib"), |path, (_, added)| format!("{path}:{added}"));
    let compiles = options().highest_tier != Tier::Interpreter;
    let mode = match (compiles, options().compile_at_first_call) {
        (false, _) => "interpreted mode",
        (true, false) => "mixed mode",
        (true, true) => "compiled mode",
    };
    let mut properties = vec![
        ("java.home", home.to_string()),
        ("java.class.path", String::new()),
        ("java.library.path", library_path),
        (BOOT_LIBRARY_PATH, boot_library_path),
        ("java.vm.specification.name", "Java Virtual Machine Specification".into()),
        ("java.vm.specification.vendor", "Oracle Corporation".into()),
        ("java.vm.specification.version", installation().release.feature.to_string()),
        // Libraries look for the word size in this name.
        // JMH passes its compiler hints only to a VM whose name has "OpenJDK".
        ("java.vm.name", "Derny (OpenJDK class library) 64-Bit Server VM".into()),
        ("java.vm.vendor", "The Derny project".into()),
        ("java.vm.version", env!("CARGO_PKG_VERSION").into()),
        ("java.vm.info", mode.into()),
        // Libraries that weigh objects take its presence to mean references of 32 bits.
        ("java.vm.compressedOopsMode", if layout::reference_shift() == 0 { "32-bit" } else { "Zero based" }.into()),
        ("jdk.debug", "release".into()),
    ];
    if compiles {
        properties.push(("sun.management.compiler", "Derny Tiered Compilers".into()));
    }
    if installation().release.announces_source_mode && settings().program.as_ref().is_some_and(Program::is_source_file)
    {
        properties.push(("sun.java.launcher.mode", "source".into()));
    }
    if !settings().boot_class_path.is_empty() {
        let entries: Vec<_> = settings().boot_class_path.iter().map(|entry| entry.to_string_lossy()).collect();
        properties.push(("jdk.boot.class.path.append", entries.join(":")));
    }
    properties
}

/// Whether the launcher of source files has called the current native method.
fn is_asked_by_source_launcher(t: &Thread) -> bool {
    let launcher = installation().release.source_launcher.rsplit('/').next().map(|name| name.replace('.', "/"));
    java_frames(t).nth(1).is_some_and(|caller| Some(caller.method.class().name()) == launcher.as_deref())
}

jvm_exports! {
    /// Keys and values in turn. Of two equal keys the later counts, so the command line comes last. It cannot change
    /// what the VM says of itself.
    fn JVM_GetProperties(t) -> Result<Handle<'s>> {
        let own = vm_properties();
        let is_fixed = |key: &str| describes_vm(key) && own.iter().any(|(known, _)| *known == key);
        let given = settings().properties.iter().filter(|(key, _)| !is_fixed(key)).flat_map(|(key, value)| [key.as_str(), value]);
        let words: Vec<&str> = own.iter().flat_map(|(key, value)| [*key, value]).chain(given).collect();
        string_array(t, &words)
    }

    fn JVM_GetVmArguments(t) -> Result<Handle<'s>> {
        let further = if is_asked_by_source_launcher(t) { &settings().source_launcher_arguments[..] } else { &[] };
        string_array(t, &[&settings().vm_arguments, further].concat())
    }
}
