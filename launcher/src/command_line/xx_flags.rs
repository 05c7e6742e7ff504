//! The `-XX:` flags. A plain one is declared in the VM's [`Flags`], and needs no code here.

use derny_listing::text::AssemblyOptions;
use derny_vm::options::{FlagValue, Flags};

use super::compile_command::{self, tier_at_level};
use super::error::nearest;
use super::sizes::{parse_size, set_stack_size};
use super::{Command, UsageError, hotspot_flags};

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

/// How a `-XX:` flag is written.
#[derive(Clone, Copy)]
enum Setting<'a> {
    /// `+Name` or `-Name`.
    Switch(bool),
    /// `Name=value`, or a bare `Name`.
    Value(&'a str),
}

/// `flag` is `option` without its `-XX:`.
pub fn apply_flag(command: &mut Command, option: &str, flag: &str) -> Result<(), UsageError> {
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
