//! The options that are one word and concern the VM: `-D`, `-X…`, `-XX:…`, assertions and agents.

use std::path::PathBuf;

use derny_jdk::{Agent, Assertions};
use derny_listing::text::AssemblyOptions;
use derny_vm::options::{FlagValue, Flags, Tier, Verification};

use super::compile_command::{self, tier_at_level};
use super::error::nearest;
use super::{Command, UsageError, hotspot_flags};

const SMALLEST_HEAP: usize = 2 << 20;
/// References are 32 bits shifted by 3, and the heap does not start at address 0.
const HEAP_LIMIT: usize = 30 << 30;
const SMALLEST_STACK: usize = 136 << 10;
const LARGEST_STACK: usize = 1 << 30;

/// The `-XX:` flags that are not a plain field of [`Flags`].
const COMPOUND_FLAGS: &[&str] = &[
    "TieredStopAtLevel",
    "CompileCommand",
    "ThreadStackSize",
    "MaxDirectMemorySize",
    "PrintAssemblyOptions",
    "LogFile",
    "ListingDir",
    "SourcePath",
    "ValueClasses",
];

/// Fills in the command from its `vm_arguments`. Where two disagree, the later one wins.
pub fn apply_all(command: &mut Command) -> Result<(), UsageError> {
    let arguments = command.vm_arguments.clone();
    let last_of = |choices: &[&str]| arguments.iter().map(String::as_str).rfind(|option| choices.contains(option));
    let lenient = "-XX:+IgnoreUnrecognizedVMOptions";
    let ignore_unknown = last_of(&[lenient, "-XX:-IgnoreUnrecognizedVMOptions"]) == Some(lenient);
    for option in &arguments {
        match apply(command, option) {
            Err(UsageError::UnknownOption { .. }) if ignore_unknown && option.starts_with("-X") => {}
            other => other?,
        }
    }
    let no_opto = "-XX:-PrintOptoAssembly";
    command.listing.omits_opto_listing = last_of(&[no_opto, "-XX:+PrintOptoAssembly"]) == Some(no_opto);
    match last_of(&["-Xint", "-Xmixed", "-Xcomp"]) {
        Some("-Xint") => command.options.highest_tier = Tier::Interpreter,
        Some("-Xcomp") => {
            command.options.compile_at_first_call = true;
            command.options.flags.background_compilation = false;
        }
        _ => {}
    }
    let flags = &command.options.flags;
    if flags.max_heap != 0 && flags.initial_heap > flags.max_heap {
        return Err(UsageError::bad_value("-Xms", "the initial heap is larger than the maximum heap, -Xmx"));
    }
    Ok(())
}

fn apply(command: &mut Command, option: &str) -> Result<(), UsageError> {
    let invalid = |reason: &str| UsageError::bad_value(option, reason);
    if let Some(flag) = option.strip_prefix("-XX:") {
        apply_flag(command, option, flag)?;
    } else if let Some(definition) = option.strip_prefix("-D") {
        let (key, value) = definition.split_once('=').unwrap_or((definition, ""));
        command.set_property(key, value);
    } else if let Some(size) = option.strip_prefix("-Xmx") {
        command.options.flags.max_heap = parse_size(size).map_err(invalid)?;
    } else if let Some(size) = option.strip_prefix("-Xms") {
        command.options.flags.initial_heap = parse_size(size).map_err(invalid)?;
    } else if let Some(size) = option.strip_prefix("-Xss") {
        parse_size(size).and_then(|size| set_stack_size(command, size)).map_err(invalid)?;
    } else if let Some(path) = option.strip_prefix("-Xbootclasspath/a:") {
        command.boot_class_path.extend(path.split(':').filter(|entry| !entry.is_empty()).map(PathBuf::from));
    } else if !apply_module_option(command, option)?
        && !apply_access_option(command, option)?
        && !hotspot_flags::is_ignored_option(option)
        && !command.tools.apply(option)?
    {
        apply_named(command, option)?;
    }
    // Checked after every option, so that the error names the one at fault, however it is spelled.
    let flags = &command.options.flags;
    if flags.max_heap.max(flags.initial_heap) >= HEAP_LIMIT {
        return Err(invalid("the heap must be smaller than 30g"));
    }
    if (1..SMALLEST_HEAP).contains(&flags.max_heap) {
        return Err(invalid("the heap must be at least 2m"));
    }
    Ok(())
}

/// Options of the form `NAME` or `NAME:DETAIL`.
fn apply_named(command: &mut Command, option: &str) -> Result<(), UsageError> {
    let unsupported = |reason| Err(UsageError::Unsupported { option: option.to_owned(), reason });
    let (name, detail) = option.split_once(':').unwrap_or((option, ""));
    match (name, detail) {
        ("-Xint" | "-Xmixed" | "-Xcomp", "") => {}
        ("-Xbatch", "") => command.options.flags.background_compilation = false,
        ("-verbose", "" | "class") => command.options.flags.print_class_loading = true,
        ("-verbose", "gc") => command.options.flags.print_gc = true,
        ("-verbose", _) => return Err(UsageError::bad_value(option, "write -verbose:class or -verbose:gc")),
        ("-ea" | "-enableassertions", scope) => switch_assertions(&mut command.assertions, scope, true),
        ("-da" | "-disableassertions", scope) => switch_assertions(&mut command.assertions, scope, false),
        ("-esa" | "-enablesystemassertions", "") => command.assertions.system_default = true,
        ("-dsa" | "-disablesystemassertions", "") => command.assertions.system_default = false,
        ("--enable-preview", "") => command.options.enable_preview = true,
        ("-Xverify", "none") => command.options.verification = Verification::None,
        ("-Xverify", "remote") => command.options.verification = Verification::Remote,
        ("-Xverify", "" | "all") => command.options.verification = Verification::All,
        ("-Xverify", _) => return Err(UsageError::bad_value(option, "the choices are none, remote and all")),
        ("-javaagent", "") => return Err(UsageError::bad_value(option, "write -javaagent:JAR[=OPTIONS]")),
        ("-javaagent", agent) => {
            let (jar, options) = agent.split_once('=').map_or((agent, None), |(jar, rest)| (jar, Some(rest)));
            command.agents.push(Agent { jar: jar.into(), options: options.map(str::to_owned) });
            add_numbered_property(command, "jdk.module.addmods", "java.instrument");
        }
        _ if matches!(name, "-agentlib" | "-agentpath") || name.starts_with("-Xrun") => {
            return unsupported("Derny has no JVMTI, so it cannot load native agents");
        }
        ("-Xbootclasspath" | "-Xbootclasspath/p", _) => return unsupported("use -Xbootclasspath/a or --patch-module"),
        ("--list-modules" | "--describe-module" | "--validate-modules" | "--dry-run" | "-XshowSettings", _) => {
            return unsupported("ask the JDK's own java");
        }
        _ => return Err(unknown_option(command, option)),
    }
    Ok(())
}

fn unknown_option(command: &Command, option: &str) -> UsageError {
    const KNOWN: &str = "-cp -classpath --class-path -jar --module --source --jdk -version --version -showversion
        --help -ea -da -enableassertions -disableassertions -verbose -javaagent --enable-preview -noverify -server
        -Xmx -Xms -Xss -Xint -Xmixed -Xcomp -Xbatch -Xverify -Xbootclasspath/a";
    let name_length = option.find(|letter: char| matches!(letter, '=' | ':' | '0'..='9')).unwrap_or(option.len());
    let (name, value) = option.split_at(name_length);
    let known = KNOWN.split_whitespace().chain(MODULE_OPTIONS.iter().map(|module_option| module_option.name));
    let known = known.chain(ACCESS_OPTIONS.map(|access_option| access_option.0)).chain(command.tools.names());
    let nearest = nearest(name, known).map(|known| if known == name { known.into() } else { [known, value].concat() });
    UsageError::UnknownOption { option: option.to_owned(), nearest }
}

fn switch_assertions(assertions: &mut Assertions, scope: &str, enabled: bool) {
    match scope.strip_suffix("...") {
        Some(package) => assertions.packages.push((package.replace('/', "."), enabled)),
        None if scope.is_empty() => assertions.user_default = enabled,
        None => assertions.classes.push((scope.replace('/', "."), enabled)),
    }
}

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
fn apply_module_option(command: &mut Command, option: &str) -> Result<bool, UsageError> {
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
fn apply_access_option(command: &mut Command, option: &str) -> Result<bool, UsageError> {
    let (name, value) = option.split_once('=').unwrap_or((option, ""));
    let Some((_, property, choices)) = ACCESS_OPTIONS.iter().find(|known| known.0 == name) else { return Ok(false) };
    if !choices.contains(&value) {
        return Err(UsageError::bad_value(option, format!("write {name}={}", choices.join("|"))));
    }
    command.set_property(property, value);
    Ok(true)
}

fn add_numbered_property(command: &mut Command, prefix: &str, value: &str) {
    let mut index = 0;
    while command.property(&format!("{prefix}.{index}")).is_some() {
        index += 1;
    }
    command.set_property(&format!("{prefix}.{index}"), value);
}

/// How a `-XX:` flag is written.
#[derive(Clone, Copy)]
enum Setting<'a> {
    /// `+Name` or `-Name`.
    Switch(bool),
    /// `Name=value`, or a bare `Name`.
    Value(&'a str),
}

fn apply_flag(command: &mut Command, option: &str, flag: &str) -> Result<(), UsageError> {
    let invalid = |reason: &str| UsageError::bad_value(option, reason);
    let (name, setting) = match flag.strip_prefix(['+', '-']) {
        Some(name) => (name, Setting::Switch(flag.starts_with('+'))),
        None => flag.split_once('=').map_or((flag, Setting::Value("")), |(name, text)| (name, Setting::Value(text))),
    };
    if let Some(place) = command.options.flags.by_name(name) {
        return store(place, name, setting).map_err(|reason| invalid(&reason));
    }
    match (name, setting) {
        ("TieredStopAtLevel", Setting::Value(level)) => {
            command.options.highest_tier = tier_at_level(level).ok_or_else(|| invalid("the levels are 0 to 4"))?;
        }
        ("CompileCommand", Setting::Value(text)) => {
            command.options.compile_commands.extend(compile_command::parse(text).map_err(invalid)?);
        }
        ("ValueClasses", Setting::Value(list)) => {
            command.options.value_classes.extend(compile_command::class_patterns(list).map_err(invalid)?);
        }
        ("ThreadStackSize", Setting::Value(kilobytes)) => {
            let size = parse_size(kilobytes).map_err(invalid)?.saturating_mul(1024);
            set_stack_size(command, size).map_err(invalid)?;
        }
        ("MaxDirectMemorySize", Setting::Value(size)) => {
            command.set_property("sun.nio.MaxDirectMemorySize", &parse_size(size).map_err(invalid)?.to_string());
        }
        ("PrintAssemblyOptions", Setting::Value(list)) => {
            AssemblyOptions::parse(list).map_err(|error| invalid(&error.to_string()))?;
            command.listing.assembly_options.extend([list, ","]);
        }
        ("LogFile", Setting::Value(path)) if !path.is_empty() => command.listing.log_file = Some(path.into()),
        ("ListingDir", Setting::Value(path)) if !path.is_empty() => command.listing.page_folder = Some(path.into()),
        ("SourcePath", Setting::Value(paths)) if !paths.is_empty() => {
            command.listing.source_path.extend(std::env::split_paths(paths));
        }
        _ if COMPOUND_FLAGS.contains(&name) => return Err(invalid(&format!("write -XX:{name}=VALUE"))),
        _ if hotspot_flags::tuning_flags().any(|known| known == name) => {}
        (_, Setting::Switch(false)) if hotspot_flags::noticeable_flags().any(|known| known == name) => {}
        _ if hotspot_flags::noticeable_flags().any(|known| known == name) => {
            command.notes.push(format!("Derny warning: {option} has no effect"));
        }
        _ => {
            let own = Flags::HELP.iter().map(|(name, _)| *name).chain(COMPOUND_FLAGS.iter().copied());
            let known = own.chain(hotspot_flags::tuning_flags()).chain(hotspot_flags::noticeable_flags());
            let nearest = nearest(name, known).map(|known| format!("-XX:{}", flag.replacen(name, known, 1)));
            return Err(UsageError::UnknownOption { option: option.to_owned(), nearest });
        }
    }
    Ok(())
}

fn store(place: FlagValue<'_>, name: &str, setting: Setting<'_>) -> Result<(), String> {
    match (place, setting) {
        (FlagValue::Switch(place), Setting::Switch(on)) => *place = on,
        (FlagValue::Switch(_), _) => return Err(format!("write -XX:+{name} or -XX:-{name}")),
        (_, Setting::Switch(_)) => return Err(format!("write -XX:{name}=VALUE")),
        (FlagValue::Number(place), Setting::Value(text)) => *place = parse_size(text)?,
        (FlagValue::Factor(place), Setting::Value(text)) => {
            let factor = text.parse().ok().filter(|factor: &f64| factor.is_finite() && *factor >= 0.0);
            *place = factor.ok_or("expected a number that is not negative, such as 0.5")?;
        }
    }
    Ok(())
}

/// One of the VM's flags, written as the option that sets it to its default.
pub fn flag_with_default(name: &str) -> String {
    match Flags::default().by_name(name) {
        Some(FlagValue::Switch(on)) => format!("-XX:{}{name}", if *on { '+' } else { '-' }),
        Some(FlagValue::Number(size)) if *size != 0 && size.trailing_zeros() >= 20 => {
            format!("-XX:{name}={}m", *size >> 20)
        }
        Some(FlagValue::Number(number)) => format!("-XX:{name}={number}"),
        Some(FlagValue::Factor(factor)) => format!("-XX:{name}={factor}"),
        None => format!("-XX:{name}"),
    }
}

fn set_stack_size(command: &mut Command, size: usize) -> Result<(), &'static str> {
    match size {
        // As on HotSpot, zero asks for no particular size.
        0 => {}
        SMALLEST_STACK..=LARGEST_STACK => command.options.stack_size = size,
        _ => return Err("a stack must be between 136k and 1g"),
    }
    Ok(())
}

fn parse_size(text: &str) -> Result<usize, &'static str> {
    let (digits, unit) = text.split_at(text.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(text.len()));
    let shift = ["", "k", "m", "g", "t"].iter().position(|known| known.eq_ignore_ascii_case(unit));
    let Some(shift) = shift.filter(|_| !digits.is_empty()) else {
        return Err("expected a whole number, which may end in k, m or g");
    };
    digits
        .parse::<usize>()
        .ok()
        .and_then(|number| number.checked_mul(1 << (10 * shift)))
        .ok_or("the number is too large")
}
