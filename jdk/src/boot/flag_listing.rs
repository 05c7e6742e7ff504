//! `-XX:+PrintFlagsFinal` and its kin. The columns are HotSpot's, since scripts pick the heap's size out of them.

use derny_vm::base::options::flags;
use derny_vm::base::output::print_line;

use crate::management::flags::{ORIGIN_COMMAND_LINE, ORIGIN_DEFAULT, Value, names, value_and_origin};

/// The heap must exist.
pub(super) fn print() {
    if flags().print_vm_options {
        let given = crate::process::settings().vm_arguments.iter().filter_map(|option| option.strip_prefix("-XX:"));
        given.for_each(|option| print_line(format_args!("VM option '{option}'")));
    }
    if flags().print_command_line_flags {
        let changed = all_flags().filter(|&(_, _, origin)| origin != ORIGIN_DEFAULT);
        let options = changed.map(|(name, value, _)| match value {
            Value::Switch(on) => format!("-XX:{}{name}", if on { '+' } else { '-' }),
            _ => format!("-XX:{name}={}", type_and_text(value).1),
        });
        print_line(format_args!("{}", Vec::from_iter(options).join(" ")));
    }
    if flags().print_flags_final {
        print_line(format_args!("[Global flags]"));
        for (name, value, origin) in all_flags() {
            let origin = match origin {
                ORIGIN_DEFAULT => "default",
                ORIGIN_COMMAND_LINE => "command line",
                _ => "ergonomic",
            };
            let (kind, text) = type_and_text(value);
            print_line(format_args!("{kind:>9} {name:<40} = {text:<40} {{product}} {{{origin}}}"));
        }
    }
}

/// Each with its value and its origin, in the order of their names.
fn all_flags() -> impl Iterator<Item = (&'static str, Value, i32)> {
    let mut names = names();
    names.sort_unstable();
    names.into_iter().filter_map(|name| value_and_origin(name).map(|(value, origin)| (name, value, origin)))
}

fn type_and_text(value: Value) -> (&'static str, String) {
    match value {
        Value::Switch(on) => ("bool", on.to_string()),
        Value::Text(text) => ("ccstr", text.replace('\n', ";")),
        Value::Number(number) => (if number < 0 { "intx" } else { "size_t" }, number.to_string()),
        Value::Factor(factor) => ("double", format!("{factor:.6}")),
    }
}
