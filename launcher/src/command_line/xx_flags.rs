//! The `-XX:` flags. A plain one is declared in the VM's [`Flags`], and needs no code here.

use derny_listing::text::AssemblyOptions;
use derny_vm::base::options::{FlagValue, Flags, Tier, Verification};

use super::compile_command::{self, tier_at_level};
use super::error::nearest;
use super::hotspot_flags::{self, Fate};
use super::sizes::{parse_size, set_stack_size};
use super::{Command, UsageError, words};

/// The `-XX:` flags that are not a plain field of [`Flags`], and take a value.
const COMPOUND_FLAGS: &str = "TieredStopAtLevel CompileCommand CompileCommandFile CompileOnly ThreadStackSize
    MaxDirectMemorySize MaxRAMFraction MinRAMFraction InitialRAMFraction AutoBoxCacheMax OnError OnOutOfMemoryError
    ErrorFile PrintAssemblyOptions LogFile ListingDir ProfileRecording SourcePath ValueClasses";
/// The same for switches.
const COMPOUND_SWITCHES: &str = "AggressiveHeap UseCompiler UseInterpreter BytecodeVerificationLocal
    BytecodeVerificationRemote PrintGCDetails DisplayVMOutputToStdout PrintFlagsInitial IgnoreUnrecognizedVMOptions";

/// Older names, each with today's.
const ALIASES: [(&str, &str); 2] =
    [("DefaultMaxRAMFraction", "MaxRAMFraction"), ("CreateMinidumpOnCrash", "CreateCoredumpOnCrash")];

/// How a `-XX:` flag is written.
#[derive(Clone, Copy)]
pub enum Setting<'a> {
    /// `+Name` or `-Name`.
    Switch(bool),
    /// `Name=value`.
    Value(&'a str),
    /// `Name`, which suits no flag.
    Bare,
}

impl<'a> Setting<'a> {
    pub fn switch(self, name: &str) -> Result<bool, String> {
        if let Self::Switch(on) = self { Ok(on) } else { Err(format!("write -XX:+{name} or -XX:-{name}")) }
    }

    pub fn value(self, name: &str) -> Result<&'a str, String> {
        if let Self::Value(text) = self { Ok(text) } else { Err(format!("write -XX:{name}=VALUE")) }
    }
}

/// `flag` is `option` without its `-XX:`.
pub fn apply_flag(command: &mut Command, option: &str, flag: &str) -> Result<(), UsageError> {
    let invalid = |reason: String| UsageError::bad_value(option, reason);
    let (name, setting) = match flag.strip_prefix(['+', '-']) {
        Some(name) => (name, Setting::Switch(flag.starts_with('+'))),
        // Flight Recorder's flags have forms of their own.
        None if flag.starts_with("StartFlightRecording") => ("StartFlightRecording", Setting::Value(flag)),
        None if flag.starts_with("FlightRecorderOptions") => ("FlightRecorderOptions", Setting::Value(flag)),
        None => flag.split_once('=').map_or((flag, Setting::Bare), |(name, text)| (name, Setting::Value(text))),
    };
    // HotSpot also takes `Name:=value`.
    let name = name.strip_suffix(':').unwrap_or(name);
    let name = ALIASES.iter().find(|(old, _)| *old == name).map_or(name, |(_, new)| new);
    let is_among = |names: &str| names.split_ascii_whitespace().any(|known| known == name);
    if let Some(place) = command.options.flags.by_name(name) {
        store(place, name, setting).map_err(invalid)
    } else if is_among(COMPOUND_FLAGS) {
        setting.value(name).and_then(|text| apply_value(command, name, text)).map_err(invalid)
    } else if is_among(COMPOUND_SWITCHES) {
        setting.switch(name).map(|on| apply_switch(command, name, on)).map_err(invalid)
    } else if let Some(known) = hotspot_flags::all().find(|known| known.name() == name) {
        match known.fate_of(setting).map_err(invalid)? {
            Fate::Ignored => {}
            Fate::Warned(reason) => command.warn(format!("{option} has no effect: {reason}")),
            Fate::Refused(reason) => return Err(UsageError::Unsupported { option: option.to_owned(), reason }),
        }
        Ok(())
    } else {
        let compound = [COMPOUND_FLAGS, COMPOUND_SWITCHES].into_iter().flat_map(str::split_ascii_whitespace);
        let own = Flags::HELP.iter().map(|(name, _)| *name).chain(compound);
        let known = own.chain(hotspot_flags::all().map(|known| known.name()));
        let nearest = nearest(name, known).map(|known| format!("-XX:{}", flag.replacen(name, known, 1)));
        Err(UsageError::UnknownOption { option: option.to_owned(), nearest })
    }
}

fn store(place: FlagValue<'_>, name: &str, setting: Setting<'_>) -> Result<(), String> {
    match place {
        FlagValue::Switch(place) => *place = setting.switch(name)?,
        FlagValue::Number(place) => *place = parse_number(name, setting.value(name)?)?,
        FlagValue::Factor(place) => {
            let factor = setting.value(name)?.parse().ok().filter(|factor: &f64| factor.is_finite() && *factor >= 0.0);
            *place = factor.ok_or("expected a number that is not negative, such as 0.5")?;
            if name.ends_with("Percentage") && *place > 100.0 {
                return Err("a percentage can be at most 100".into());
            }
        }
    }
    Ok(())
}

fn parse_number(name: &str, text: &str) -> Result<usize, &'static str> {
    const LARGEST_INT: usize = i32::MAX as usize;
    match (name, parse_size(text)) {
        // HotSpot's default, which has the processors counted.
        ("ActiveProcessorCount", Err(_)) if text.parse::<i32>().is_ok() => Ok(0),
        ("ActiveProcessorCount" | "MaxJavaStackTraceDepth" | "AutoBoxCacheMax", Ok(number)) if number > LARGEST_INT => {
            Err("the number is too large")
        }
        ("ContendedPaddingWidth", Ok(width)) if width > 8192 || width % 8 != 0 => {
            Err("expected a multiple of 8, up to 8192")
        }
        (_, number) => number,
    }
}

fn apply_value(command: &mut Command, name: &str, text: &str) -> Result<(), String> {
    let options = &mut command.options;
    match name {
        "TieredStopAtLevel" => options.highest_tier = tier_at_level(text).ok_or("the levels are 0 to 4")?,
        "ThreadStackSize" => set_stack_size(command, parse_size(text)?.saturating_mul(1024))?,
        "MaxDirectMemorySize" => command.set_property("sun.nio.MaxDirectMemorySize", &parse_size(text)?.to_string()),
        "AutoBoxCacheMax" => {
            command.set_property("java.lang.Integer.IntegerCache.high", &parse_number(name, text)?.to_string());
        }
        "MaxRAMFraction" | "MinRAMFraction" | "InitialRAMFraction" => set_fraction(command, name, parse_size(text)?)?,
        "OnError" => options.on_error.push(text.into()),
        "OnOutOfMemoryError" => options.on_out_of_memory.push(text.into()),
        "ErrorFile" => options.error_file = Some(text.into()),
        "CompileCommand" => compile_command::apply(command, text)?,
        "CompileOnly" => options.compile_commands.extend(compile_command::compile_only(text)?),
        "ValueClasses" => options.value_classes.extend(compile_command::class_patterns(text)?),
        "PrintAssemblyOptions" => {
            AssemblyOptions::parse(text).map_err(|error| error.to_string())?;
            command.listing.assembly_options.extend([text, ","]);
        }
        _ if text.is_empty() => return Err(format!("write -XX:{name}=VALUE")),
        "CompileCommandFile" => {
            let commands = words::read_text_file(text.as_ref()).map_err(|error| error.to_string())?;
            compile_command::apply_file(command, &String::from_utf8_lossy(&commands))?;
        }
        "LogFile" => command.listing.log_file = Some(text.into()),
        "ListingDir" => command.listing.page_folder = Some(text.into()),
        "ProfileRecording" => command.listing.profile_recording = Some(text.into()),
        "SourcePath" => command.listing.source_path.extend(std::env::split_paths(text)),
        _ => unreachable!("{name} is among the compound flags"),
    }
    Ok(())
}

/// The percentage of the same name wins, wherever it stands.
fn set_fraction(command: &mut Command, name: &str, divisor: usize) -> Result<(), &'static str> {
    if divisor == 0 {
        return Err("the fraction's divisor must be at least 1");
    }
    let name = name.replace("Fraction", "Percentage");
    let is_overruled = command.vm_arguments.iter().any(|option| option.starts_with(&format!("-XX:{name}=")));
    if let Some(FlagValue::Factor(percentage)) = command.options.flags.by_name(&name).filter(|_| !is_overruled) {
        *percentage = 100.0 / divisor as f64;
    }
    Ok(())
}

fn apply_switch(command: &mut Command, name: &str, on: bool) {
    let options = &mut command.options;
    match (name, on) {
        ("AggressiveHeap", true) => {
            (options.flags.max_ram_percentage, options.flags.initial_ram_percentage) = (50.0, 50.0);
        }
        ("UseCompiler", false) => options.highest_tier = Tier::Interpreter,
        ("UseInterpreter", _) => options.compile_at_first_call = !on,
        ("BytecodeVerificationLocal", true) => options.verification = Verification::All,
        ("BytecodeVerificationLocal", false) if options.verification == Verification::All => {
            options.verification = Verification::Remote;
        }
        ("BytecodeVerificationRemote", false) => options.verification = Verification::None,
        ("BytecodeVerificationRemote", true) if options.verification == Verification::None => {
            options.verification = Verification::Remote;
        }
        ("PrintGCDetails", true) => options.flags.print_gc = true,
        ("DisplayVMOutputToStdout", true) => options.flags.display_vm_output_to_stderr = false,
        // The rest say what holds anyway, or have been acted on before any flag was applied.
        _ => {}
    }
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
