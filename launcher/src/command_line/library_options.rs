//! The options that reach the class library as system properties: `-D`, those of modules, and those of
//! restricted access.

use super::{Command, UsageError};

/// An option that reaches the class library as a system property.
struct ModuleOption {
    name: &'static str,
    property: &'static str,
    /// Whether each use adds a property, `.0`, `.1` and so on, or replaces the last.
    repeats: bool,
}

const MODULE_OPTIONS: &[ModuleOption] = &[
    ModuleOption { name: "--module-path", property: "jdk.module.path", repeats: false },
    ModuleOption { name: "--upgrade-module-path", property: "jdk.module.upgrade.path", repeats: false },
    ModuleOption { name: "--limit-modules", property: "jdk.module.limitmods", repeats: false },
    ModuleOption { name: "--add-modules", property: "jdk.module.addmods", repeats: true },
    ModuleOption { name: "--add-opens", property: "jdk.module.addopens", repeats: true },
    ModuleOption { name: "--add-exports", property: "jdk.module.addexports", repeats: true },
    ModuleOption { name: "--add-reads", property: "jdk.module.addreads", repeats: true },
    ModuleOption { name: "--patch-module", property: "jdk.module.patch", repeats: true },
    ModuleOption { name: "--enable-native-access", property: "jdk.module.enable.native.access", repeats: true },
];

pub fn is_module_option(name: &str) -> bool {
    MODULE_OPTIONS.iter().any(|known| known.name == name)
}

/// Returns whether `option` was one of [`MODULE_OPTIONS`].
pub fn apply_module_option(command: &mut Command, option: &str) -> Result<bool, UsageError> {
    let (name, value) = option.split_once('=').unwrap_or((option, ""));
    match MODULE_OPTIONS.iter().find(|known| known.name == name) {
        None => return Ok(false),
        Some(_) if value.is_empty() => {
            return Err(UsageError::MissingValue { option: name.to_owned(), expected: "a value" });
        }
        Some(known) if known.repeats => add_numbered_property(command, known.property, value),
        Some(known) => command.set_property(known.property, value),
    }
    Ok(true)
}

/// What the library does when a program uses what it should not: each option's name, property and choices.
const ACCESS_OPTIONS: [(&str, &str, &[&str]); 2] = [
    ("--illegal-native-access", "jdk.module.illegal.native.access", &["allow", "warn", "deny"]),
    ("--sun-misc-unsafe-memory-access", "sun.misc.unsafe.memory.access", &["allow", "warn", "debug", "deny"]),
];

/// Returns whether `option` was one of [`ACCESS_OPTIONS`].
pub fn apply_access_option(command: &mut Command, option: &str) -> Result<bool, UsageError> {
    let (name, value) = option.split_once('=').unwrap_or((option, ""));
    let Some((_, property, choices)) = ACCESS_OPTIONS.iter().find(|known| known.0 == name) else { return Ok(false) };
    if !choices.contains(&value) {
        return Err(UsageError::bad_value(option, format!("write {name}={}", choices.join("|"))));
    }
    command.set_property(property, value);
    Ok(true)
}

/// `definition` is `option` without its `-D`.
pub fn define_property(command: &mut Command, option: &str, definition: &str) -> Result<(), UsageError> {
    let (key, value) = definition.split_once('=').unwrap_or((definition, ""));
    let is_key_of = |known: &&ModuleOption| {
        key.strip_prefix(known.property).is_some_and(|number| number.is_empty() || number.starts_with('.'))
    };
    if matches!(key, "java.ext.dirs" | "java.endorsed.dirs") && !matches!(value, "" | "\"\"") {
        let reason = "since Java 9 no such folders are searched; use the class path";
        return Err(UsageError::Unsupported { option: option.to_owned(), reason });
    } else if let Some(known) = MODULE_OPTIONS.iter().find(is_key_of) {
        command.warn(format!("{option} has no effect: use {}", known.name));
    } else {
        command.options.flags.management_server |= key.starts_with("com.sun.management");
        command.set_property(key, value);
    }
    Ok(())
}

pub fn add_numbered_property(command: &mut Command, prefix: &str, value: &str) {
    let mut index = 0;
    while command.property(&format!("{prefix}.{index}")).is_some() {
        index += 1;
    }
    command.set_property(&format!("{prefix}.{index}"), value);
}

pub fn names<'a>() -> impl Iterator<Item = &'a str> {
    MODULE_OPTIONS.iter().map(|known| known.name).chain(ACCESS_OPTIONS.map(|known| known.0))
}
