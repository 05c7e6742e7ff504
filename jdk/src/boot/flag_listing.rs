//! `-XX:+PrintFlagsFinal` and its kin. The columns are HotSpot's, since scripts pick the heap's size out of them.

use derny_vm::object::layout;
use derny_vm::options::{FlagValue, Flags, flags};
use derny_vm::{heap, print_line};

/// A flag's type and value.
fn describe(flags: &mut Flags, name: &str) -> Option<(&'static str, String)> {
    Some(match flags.by_name(name)? {
        FlagValue::Switch(on) => ("bool", on.to_string()),
        FlagValue::Number(number) => ("size_t", number.to_string()),
        FlagValue::Factor(factor) => ("double", format!("{factor:.6}")),
    })
}

/// The heap must exist.
pub(super) fn print() {
    if flags().print_vm_options {
        let given = super::settings().vm_arguments.iter().filter_map(|option| option.strip_prefix("-XX:"));
        given.for_each(|option| print_line(format_args!("VM option '{option}'")));
    }
    if !flags().print_command_line_flags && !flags().print_flags_final {
        return;
    }
    let (mut default, mut given) = (Flags::default(), flags().clone());
    let mut actual = Flags { max_heap: heap::usage().max, object_alignment: layout::object_alignment(), ..given };
    let mut names = Vec::from_iter(Flags::HELP.iter().map(|(name, _)| *name));
    names.sort_unstable();
    let (mut changed, mut table) = (Vec::new(), String::from("[Global flags]"));
    for name in names {
        let [default, given, actual] = [&mut default, &mut given, &mut actual].map(|flags| describe(flags, name));
        let origin = match () {
            () if given != default => "command line",
            () if actual != default => "ergonomic",
            () => "default",
        };
        let Some((kind, value)) = actual else { continue };
        table += &format!("\n{kind:>9} {name:<40} = {value:<20} {:>30} {{{origin}}}", "{product}");
        changed.extend((origin != "default").then(|| match value.as_str() {
            "true" => format!("-XX:+{name}"),
            "false" => format!("-XX:-{name}"),
            _ => format!("-XX:{name}={value}"),
        }));
    }
    if flags().print_command_line_flags {
        print_line(format_args!("{}", changed.join(" ")));
    }
    if flags().print_flags_final {
        print_line(format_args!("{table}"));
    }
}
