//! Applies the options that are one word and concern the VM: `-D`, `-X…`, assertions and agents. It hands on the rest.

use std::path::PathBuf;

use derny_jdk::{Agent, Assertions};
use derny_vm::base::options::{Tier, Verification};

use super::error::nearest;
use super::library_options::{self, add_numbered_property, apply_access_option, apply_module_option};
use super::sizes::{parse_size, set_stack_size};
use super::xx_flags::apply_flag;
use super::{Command, UsageError, WARNING, hotspot_flags, inheritance, log_options};

const SMALLEST_HEAP: usize = 2 << 20;
/// What references of 32 bits reach with the widest alignment.
const HEAP_LIMIT: usize = 252 << 30;

/// Fills in the command from its `vm_arguments`. Where two disagree, the later one wins.
pub fn apply_all(command: &mut Command) -> Result<(), UsageError> {
    let arguments = command.vm_arguments.clone();
    let last_of = |choices: &[&str]| arguments.iter().map(String::as_str).rfind(|option| choices.contains(option));
    let lenient = "-XX:+IgnoreUnrecognizedVMOptions";
    let ignore_unknown = last_of(&[lenient, "-XX:-IgnoreUnrecognizedVMOptions"]) == Some(lenient);
    inheritance::apply_inherited(command)?;
    for option in &arguments {
        match apply(command, option) {
            Err(UsageError::UnknownOption { .. }) if ignore_unknown && option.starts_with("-X") => {}
            Err(UsageError::Unsupported { reason, .. }) if ignore_unknown && option.starts_with("-XX:") => {
                command.warn(format!("{option} has no effect: {reason}"));
            }
            other => other?,
        }
    }
    log_options::finish(command);
    if command.options.flags.management_server {
        add_numbered_property(command, "jdk.module.addmods", "jdk.management.agent");
    }
    if !command.options.flags.print_warnings {
        command.notes.retain(|note| !note.starts_with(WARNING));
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
        library_options::define_property(command, option, definition)?;
    } else if let Some(size) = option.strip_prefix("-Xmx") {
        command.options.flags.max_heap = parse_size(size).map_err(invalid)?;
    } else if let Some(size) = option.strip_prefix("-Xms") {
        command.options.flags.initial_heap = parse_size(size).map_err(invalid)?;
    } else if let Some(size) = option.strip_prefix("-Xss") {
        parse_size(size).and_then(|size| set_stack_size(command, size)).map_err(invalid)?;
    } else if let Some(size) = option.strip_prefix("-Xmaxjitcodesize") {
        command.options.flags.code_cache_size = parse_size(size).map_err(invalid)?;
    } else if let Some(mode) = option.strip_prefix("--finalization=") {
        let choice = ["disabled", "enabled"].iter().position(|known| *known == mode);
        command.options.finalization = choice.ok_or_else(|| invalid("the choices are enabled and disabled"))? == 1;
    } else if let Some(path) = option.strip_prefix("-Xbootclasspath/a:") {
        command.boot_class_path.extend(path.split(':').filter(|entry| !entry.is_empty()).map(PathBuf::from));
    } else if !apply_module_option(command, option)?
        && !apply_access_option(command, option)?
        && !hotspot_flags::is_ignored_option(option)
        && !log_options::apply(command, option).map_err(|reason| invalid(&reason))?
        && !inheritance::apply_own(command, option)?
    {
        apply_named(command, option)?;
    }
    // Checked after every option, so that the error names the one at fault, however it is spelled.
    let flags = &command.options.flags;
    if flags.max_heap.max(flags.initial_heap) > HEAP_LIMIT {
        return Err(invalid("the heap can be at most 252g"));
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
        ("-Xrs", "") => command.options.flags.reduce_signal_usage = true,
        ("-Xcheck", "jni") => command.options.flags.check_jni = true,
        ("-Xnoclassgc", "") => command.options.flags.class_unloading = false,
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
        ("-Xshare", "dump") => return unsupported("Derny writes no class archive"),
        _ => return Err(unknown_option(command, option)),
    }
    Ok(())
}

fn unknown_option(command: &Command, option: &str) -> UsageError {
    const KNOWN: &str = "-cp -classpath --class-path -jar --module --source --jdk -version --version -showversion
        --help -ea -da -enableassertions -disableassertions -verbose -javaagent --enable-preview -noverify -server
        -Xmx -Xms -Xss -Xint -Xmixed -Xcomp -Xbatch -Xverify -Xbootclasspath/a -Xlog -Xloggc -Xrs -Xcheck -splash
        -XshowSettings --list-modules --describe-module --validate-modules --dry-run --finalization";
    let name_length = option.find(|letter: char| matches!(letter, '=' | ':' | '0'..='9')).unwrap_or(option.len());
    let (name, value) = option.split_at(name_length);
    let known = KNOWN.split_whitespace().chain(library_options::names()).chain(command.tools.names());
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
