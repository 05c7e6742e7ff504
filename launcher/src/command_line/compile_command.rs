//! The flags whose values name methods or classes: `-XX:CompileCommand`, its file, `-XX:CompileOnly` and
//! `-XX:ValueClasses`.

use derny_vm::base::options::{Directive, MethodPattern, Tier};

use super::Command;

const VALID_FORMS: &str = "the forms are exclude,PATTERN  compileonly,PATTERN  dontinline,PATTERN  inline,PATTERN  \
    blackhole,PATTERN  printir,PATTERN  print,PATTERN  show,PATTERN  tier,PATTERN,N (N from 0 to 4) and quiet, \
    where PATTERN is pkg.Class::method or pkg/Class.method, and either name may start or end with *";

/// HotSpot's commands that tune its compilers for some methods.
const TUNING: &str = "BackgroundCompilation BlockLayoutByFrequency CompileThresholdScaling ControlIntrinsic
    DisableIntrinsic IncrementalInlineForceCleanup MaxNodeLimit MemLimit NoRTMLockEliding RepeatCompilation ReplayInline
    UseRTMLockEliding Vectorize";
/// Those that ask for output or a breakpoint, and so draw a warning.
const UNANSWERED: &str =
    "break BreakAtCompile BreakAtExecute CloneMapDebug DumpInline DumpReplay IGVPrintLevel log MemStat
    PrintCompilation PrintDebugInfo PrintDependencies PrintInlining PrintIntrinsics PrintOptoAssembly PrintRelocations
    TraceOptoOutput TraceOptoPipelining TraceSpilling VectorizeDebug";
/// In an `option` command, one of these stands before a name and its value.
const VALUE_TYPES: &str = "bool ccstr ccstrlist double intx uintx";

const SEPARATORS: [char; 3] = [',', ' ', '\t'];

fn is_among(name: &str, names: &str) -> bool {
    names.split_ascii_whitespace().any(|known| known.eq_ignore_ascii_case(name))
}

/// Applies one command. The error lists the valid forms.
pub fn apply(command: &mut Command, text: &str) -> Result<(), &'static str> {
    let (name, rest) = text.trim().split_once(SEPARATORS).unwrap_or((text.trim(), ""));
    if name.eq_ignore_ascii_case("help") {
        command.notes.push(format!("-XX:CompileCommand: {VALID_FORMS}"));
    }
    command.is_quiet |= name.eq_ignore_ascii_case("quiet");
    if is_among(name, "quiet help") {
        return Ok(());
    }
    let (pattern, values) = split_pattern(rest).ok_or(VALID_FORMS)?;
    let values = Vec::from_iter(values.split(SEPARATORS).filter(|value| !value.is_empty()));
    if !name.eq_ignore_ascii_case("option") {
        return direct(command, name, &pattern, &values);
    }
    let mut rest = values.as_slice();
    while let [first, others @ ..] = rest {
        let (name, value, after) = match others {
            [name, value, after @ ..] if is_among(first, VALUE_TYPES) => (name, Some(*value), after),
            _ => (first, None, others),
        };
        direct(command, name, &pattern, value.as_slice())?;
        rest = after;
    }
    Ok(())
}

/// A command on each line, and `#` before a comment.
pub fn apply_file(command: &mut Command, text: &str) -> Result<(), String> {
    let lines = text.lines().map(str::trim).zip(1..);
    let mut commands = lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
    commands.try_for_each(|(line, number)| apply(command, line).map_err(|forms| format!("in line {number}, {forms}")))
}

fn direct(command: &mut Command, name: &str, pattern: &MethodPattern, values: &[&str]) -> Result<(), &'static str> {
    let directive = match (name.to_ascii_lowercase().as_str(), values) {
        _ if is_among(name, TUNING) => return Ok(()),
        _ if is_among(name, UNANSWERED) => {
            command.warn(format!("-XX:CompileCommand={name} has no effect: Derny cannot do that for single methods"));
            return Ok(());
        }
        ("tier", [level]) => Directive::Hold(tier_at_level(level).ok_or(VALID_FORMS)?),
        (name, [] | ["true" | "false"]) => directive_named(name).ok_or(VALID_FORMS)?,
        _ => return Err(VALID_FORMS),
    };
    if values != ["false"] {
        command.options.compile_commands.push((directive, pattern.clone()));
    }
    // JMH uses blackholes only if the VM confirms this command, and keeps silent after `quiet`.
    if directive == Directive::Blackhole && !command.is_quiet {
        command.notes.push(format!("CompileCommand: blackhole {}.{}", pattern.class, pattern.method));
    }
    Ok(())
}

fn directive_named(name: &str) -> Option<Directive> {
    Some(match name {
        "exclude" => Directive::Exclude,
        "compileonly" => Directive::CompileOnly,
        "dontinline" => Directive::DontInline,
        "blackhole" => Directive::Blackhole,
        "inline" => Directive::Inline,
        "printir" | "printideal" => Directive::PrintIr,
        "print" | "printassembly" | "printnmethods" => Directive::Print,
        "show" => Directive::Show,
        _ => return None,
    })
}

/// The tier that stands for one of HotSpot's compilation levels.
pub fn tier_at_level(level: &str) -> Option<Tier> {
    match level {
        "0" => Some(Tier::Interpreter),
        "1" | "2" | "3" => Some(Tier::Baseline),
        "4" => Some(Tier::Optimized),
        _ => None,
    }
}

/// The value of `-XX:CompileOnly`: patterns in which the class or the method may be left out.
pub fn compile_only(list: &str) -> Result<Vec<(Directive, MethodPattern)>, &'static str> {
    let complete = |text: &str| {
        let (class, method) = text.split_once("::").or_else(|| text.split_once('.')).unwrap_or((text, ""));
        let [class, method] = [class, method].map(|name| if name.is_empty() { "*" } else { name });
        Some((Directive::CompileOnly, whole_pattern(&format!("{class}::{method}"))?))
    };
    let commands = list.split(SEPARATORS).filter(|text| !text.is_empty()).map(complete);
    commands.collect::<Option<_>>().ok_or("write pkg.Class::method or pkg/Class.method, with commas between")
}

/// The value of `-XX:ValueClasses`: names of classes, each as a pattern for all its methods.
pub fn class_patterns(list: &str) -> Result<Vec<MethodPattern>, &'static str> {
    let patterns = list.split(',').map(|class| whole_pattern(&format!("{}::*", class.trim())));
    patterns
        .collect::<Option<_>>()
        .ok_or("write names such as pkg.Class with commas between; each may start or end with *")
}

fn whole_pattern(text: &str) -> Option<MethodPattern> {
    split_pattern(text).filter(|(_, rest)| rest.is_empty()).map(|(pattern, _)| pattern)
}

/// The pattern at the start of `text`, and what follows it. Between class and method stands `::`, or, if the package
/// has slashes, a dot, a comma or a space. The start of a descriptor may follow.
fn split_pattern(text: &str) -> Option<(MethodPattern, &str)> {
    fn word<'a>(text: &'a str, ends: &[char]) -> (&'a str, &'a str) {
        let (word, rest) = text.split_at(text.find(ends).unwrap_or(text.len()));
        (word, rest.trim_start_matches(SEPARATORS))
    }
    let text = text.trim_start_matches(SEPARATORS);
    let (class, rest) = text.split_once("::").or_else(|| text.split_once(['.', ',', ' ', '\t']))?;
    let (class, (method, rest)) = (class.replace('.', "/"), word(rest.trim_start(), &['(', ',', ' ', '\t']));
    let (descriptor, rest) = if rest.starts_with('(') { word(rest, &SEPARATORS) } else { ("", rest) };
    let is_name =
        |name: &str| !name.is_empty() && !name.trim_matches('*').contains(['*', '.', ':', '(', ';', ' ', ',']);
    (is_name(&class) && is_name(method) && !method.contains('/') && !descriptor.contains('*'))
        .then(|| (MethodPattern { class, method: method.into(), descriptor: descriptor.replace('.', "/") }, rest))
}
