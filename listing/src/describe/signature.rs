//! The `#` lines at a method's entry: its name, and where its parameters arrive.

use derny_classfile::{Kind, descriptor};
use derny_vm::classes::MethodRef;
use derny_vm::code::cache::Content;
use derny_vm::code::convention::{Location, REGISTER_NAMES, STACK_ARGUMENTS, locations};
use derny_vm::frames::layout;

pub fn method_line(method: MethodRef, is_stable: bool) -> String {
    let address = if is_stable { String::new() } else { format!(" {{{:#018x}}}", method.address()) };
    format!("{{method}}{address} '{}' '{}' in '{}'", method.name, method.descriptor, method.class().name())
}

/// The distance from `rbp` to `rsp` once the frame is built.
fn frame_size(method: MethodRef, content: &Content) -> usize {
    match content {
        Content::Baseline(_) => layout::frame_size(&method.body().code),
        Content::Optimized(code) => code.frame_size as usize,
        // A native wrapper aligns its stack at run time, so its places count from where `rbp` points.
        _ => 0,
    }
}

pub fn parameter_lines(method: MethodRef, content: &Content) -> Vec<String> {
    let callers_sp = frame_size(method, content) + STACK_ARGUMENTS as usize;
    let receiver = (!method.is_static()).then(|| ("this:".to_owned(), format!("'{}'", method.class().name())));
    let parameters = descriptor::parameters(method.descriptor).enumerate().map(|(index, parameter)| {
        let type_name = match Kind::of(parameter) {
            Kind::Reference => format!("'{}'", descriptor::class_name(parameter).unwrap_or(parameter)),
            kind => kind.java_name().into(),
        };
        (format!("parm{index}:"), type_name)
    });
    let mut lines = Vec::new();
    let mut has_stack_words = false;
    for ((name, type_name), (kind, location)) in
        receiver.into_iter().chain(parameters).zip(locations(method.argument_kinds()))
    {
        let is_wide = matches!(kind, Kind::Long | Kind::Double | Kind::Reference);
        let register = |name: &str| if is_wide { format!("{name}:{name}") } else { name.to_owned() };
        let place = match location {
            Location::Integer(number) => register(REGISTER_NAMES[usize::from(number)]),
            Location::Float(number) => register(&format!("xmm{number}")),
            Location::Stack(word) => format!("[sp+{:#x}]", callers_sp + 8 * usize::from(word)),
        };
        let remark = if location == Location::Stack(0) { "  (sp of caller)" } else { "" };
        has_stack_words |= !remark.is_empty();
        lines.push(format!("{name:<9} {place:<7}   = {type_name}{remark}"));
    }
    if !has_stack_words {
        lines.push(format!("          [sp+{callers_sp:#x}]  (sp of caller)"));
    }
    lines
}
