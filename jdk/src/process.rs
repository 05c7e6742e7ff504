//! The facts that are fixed before the VM starts: the settings, the JDK and the boot class path.
//!
//! It must not know how the VM starts, or any part of the library.

use std::sync::OnceLock;

use crate::class_path::BootClassPath;
use crate::installation::Installation;
use crate::release::Release;
use crate::settings::Settings;

struct Process {
    settings: Settings,
    installation: Installation,
    class_path: BootClassPath,
}

static PROCESS: OnceLock<Process> = OnceLock::new();

pub fn establish(settings: Settings, installation: Installation, class_path: BootClassPath) -> Result<(), String> {
    PROCESS.set(Process { settings, installation, class_path }).map_err(|_| "a process holds one VM".into())
}

fn process() -> &'static Process {
    PROCESS.get().expect("`run` has found the JDK")
}

pub fn settings() -> &'static Settings {
    &process().settings
}

pub fn installation() -> &'static Installation {
    &process().installation
}

pub fn class_path() -> &'static BootClassPath {
    &process().class_path
}

/// The release of the class library that is running.
pub fn release() -> &'static Release {
    installation().release
}
