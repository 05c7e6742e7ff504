//! The `#` lines at a method's entry: its name, and where its parameters arrive.

use derny_classfile::{Kind, descriptor};
use derny_vm::code::cache::Content;
use derny_vm::code::convention::{Location, REGISTER_NAMES, STACK_ARGUMENTS, locations};
use derny_vm::code::frames::layout;
use derny_vm::code::values::{Parameter, Signature};
use derny_vm::model::classes::{ClassRef, MethodRef};

pub fn method_line(method: MethodRef, is_stable: bool) -> String {
    let address = if is_stable { String::new() } else { format!(" {{{:#018x}}}", method.address()) };
    format!("{{method}}{address} '{}' '{}' in '{}'", method.name(), method.descriptor(), method.class().name())
}

/// The distance from `rbp` to `rsp` once the frame is built.
fn frame_size(method: MethodRef, content: &Content) -> usize {
    match content {
        Content::Baseline(_) => layout::frame_size(method.body().code()),
        Content::Optimized(code) => code.frame_size as usize,
        // A native wrapper aligns its stack at run time, so its places count from where `rbp` points.
        _ => 0,
    }
}

fn type_name(field_descriptor: &str) -> String {
    match Kind::of(field_descriptor) {
        Kind::Reference => format!("'{}'", descriptor::class_name(field_descriptor).unwrap_or(field_descriptor)),
        kind => kind.java_name().into(),
    }
}

/// Says what each of a value's parts is, in their order. `path` leads to the value from the parameter.
fn describe_parts(class: ClassRef, path: &str, words: &mut Vec<String>) {
    let declared = Vec::from_iter(class.ancestry()).into_iter().rev().flat_map(|class| class.fields());
    for field in declared.filter(|field| !field.is_static() && !field.is_injected()) {
        let path = [path, field.name()].concat();
        match field.flat {
            Some(flat) => {
                words.push(format!("boolean (null marker of field {path})"));
                describe_parts(flat.class, &format!("{path}."), words);
            }
            None => words.push(format!("{} (field {path})", type_name(field.descriptor()))),
        }
    }
}

/// Says what each word is that a parameter of this type takes.
fn describe_words(type_name: String, form: Option<Parameter>) -> Vec<String> {
    let Some(Parameter::Value { class, is_null_free }) = form else { return vec![type_name] };
    let mut words = Vec::from_iter((!is_null_free).then(|| format!("{type_name} (null marker)")));
    describe_parts(class, "", &mut words);
    words
}

/// A line for each word of the list in this scalarized `form`, or else by reference.
pub fn parameter_lines(method: MethodRef, content: &Content, form: Option<&Signature>) -> Vec<String> {
    let callers_sp = frame_size(method, content) + STACK_ARGUMENTS as usize;
    let mut forms = form.into_iter().flat_map(|form| form.parameters.iter().copied());
    let receiver = (!method.is_static()).then(|| describe_words(format!("'{}'", method.class().name()), forms.next()));
    let receiver = receiver.into_iter().flatten().map(|word| ("this:".to_owned(), word));
    let parameters =
        descriptor::parameters(method.descriptor()).flat_map(|it| describe_words(type_name(it), forms.next()));
    let parameters = parameters.enumerate().map(|(index, word)| (format!("parm{index}:"), word));
    let kinds: Vec<Kind> = form.map_or_else(|| method.argument_kinds().collect(), |form| form.kinds().collect());
    let mut lines = Vec::new();
    let mut has_stack_words = false;
    for ((name, word), (kind, location)) in receiver.chain(parameters).zip(locations(kinds.into_iter())) {
        let is_wide = matches!(kind, Kind::Long | Kind::Double | Kind::Reference);
        let register = |name: &str| if is_wide { format!("{name}:{name}") } else { name.to_owned() };
        let place = match location {
            Location::Integer(number) => register(REGISTER_NAMES[usize::from(number)]),
            Location::Float(number) => register(&format!("xmm{number}")),
            Location::Stack(word) => format!("[sp+{:#x}]", callers_sp + 8 * usize::from(word)),
        };
        let remark = if location == Location::Stack(0) { "  (sp of caller)" } else { "" };
        has_stack_words |= !remark.is_empty();
        lines.push(format!("{name:<9} {place:<7}   = {word}{remark}"));
    }
    if !has_stack_words {
        lines.push(format!("          [sp+{callers_sp:#x}]  (sp of caller)"));
    }
    lines
}
