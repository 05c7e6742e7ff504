//! Field and method descriptors (JVMS 4.3). The functions that take them apart tolerate malformed ones.

use crate::kind::Kind;

pub const MAX_DIMENSIONS: usize = 255;

/// The field descriptors of a method's parameters.
#[inline]
pub fn parameters(method_descriptor: &str) -> impl Iterator<Item = &str> + Clone {
    let mut rest = method_descriptor.strip_prefix('(').unwrap_or("");
    std::iter::from_fn(move || {
        let (first, others) = rest.split_at_checked(first_length(rest.as_bytes())?)?;
        rest = others;
        Some(first)
    })
}

/// The length of the field descriptor that `bytes` begins with.
#[inline]
fn first_length(bytes: &[u8]) -> Option<usize> {
    let dimensions = bytes.iter().position(|&byte| byte != b'[')?;
    match bytes[dimensions] {
        b'L' => Some(bytes.iter().position(|&byte| byte == b';')? + 1),
        b'Z' | b'B' | b'C' | b'S' | b'I' | b'J' | b'F' | b'D' => Some(dimensions + 1),
        _ => None,
    }
}

/// The descriptor of a method's result, `V` for none.
#[inline]
pub fn result(method_descriptor: &str) -> &str {
    if let [.., b')', _] = method_descriptor.as_bytes()
        && !method_descriptor.ends_with(';')
    {
        return &method_descriptor[method_descriptor.len() - 1..];
    }
    // A class name may contain ')', so searching for one is not enough.
    let length: usize = parameters(method_descriptor).map(str::len).sum();
    method_descriptor.get(length + 2..).unwrap_or("")
}

/// Slots that the parameters take, not counting a receiver.
pub fn parameter_slots(method_descriptor: &str) -> usize {
    parameters(method_descriptor).map(|parameter| Kind::of(parameter).slots()).sum()
}

/// The name under which a reference type appears in a constant pool: `a/B` for `La/B;`, and an array's descriptor.
#[inline]
pub fn class_name(field_descriptor: &str) -> Option<&str> {
    if field_descriptor.starts_with('[') {
        return Some(field_descriptor);
    }
    field_descriptor.strip_prefix('L')?.strip_suffix(';')
}

/// The type as Java source spells it, such as `java.lang.String[]`.
pub fn java_name(field_descriptor: &str) -> String {
    let element = field_descriptor.trim_start_matches('[');
    let name = class_name(element).unwrap_or(Kind::of(element).java_name());
    name.replace('/', ".") + &"[]".repeat(field_descriptor.len() - element.len())
}

pub fn is_field(descriptor: &str) -> bool {
    is_field_with(descriptor.as_bytes(), is_binary_name)
}

pub fn is_method(descriptor: &str) -> bool {
    checked_parameter_slots(descriptor.as_bytes(), is_binary_name).is_some()
}

/// Whether `name` is a class's name with slashes, or an array's descriptor.
pub fn is_class_name(name: &str) -> bool {
    if name.starts_with('[') { is_field(name) } else { is_binary_name(name.as_bytes()) }
}

pub(crate) fn is_binary_name(name: &[u8]) -> bool {
    let mut previous = b'/';
    for &byte in name {
        if matches!(byte, b'.' | b';' | b'[') || (byte == b'/' && previous == b'/') {
            return false;
        }
        previous = byte;
    }
    previous != b'/'
}

fn checked_length(bytes: &[u8], is_name: impl Fn(&[u8]) -> bool) -> Option<usize> {
    let length = first_length(bytes)?;
    let dimensions = bytes.iter().position(|&byte| byte != b'[')?;
    let element_is_legal = bytes[dimensions] != b'L' || is_name(&bytes[dimensions + 1..length - 1]);
    (dimensions <= MAX_DIMENSIONS && element_is_legal).then_some(length)
}

pub(crate) fn is_field_with(bytes: &[u8], is_name: impl Fn(&[u8]) -> bool) -> bool {
    checked_length(bytes, is_name) == Some(bytes.len())
}

/// Slots that the parameters take, or `None` if `bytes` is not a method descriptor.
pub(crate) fn checked_parameter_slots(bytes: &[u8], is_name: impl Fn(&[u8]) -> bool + Copy) -> Option<usize> {
    let mut rest = bytes.strip_prefix(b"(")?;
    let mut slots = 0;
    loop {
        if let Some(result) = rest.strip_prefix(b")") {
            return (result == b"V" || is_field_with(result, is_name)).then_some(slots);
        }
        let length = checked_length(rest, is_name)?;
        slots += if matches!(rest[0], b'J' | b'D') { 2 } else { 1 };
        rest = &rest[length..];
    }
}
