//! Format checks of a class's header, fields and methods (JVMS 4.1, 4.5, 4.6).

use super::names::Names;
use super::{Result, check_attributes, require};
use crate::access::*;
use crate::class::{ClassFile, FieldInfo, MethodInfo};
use crate::kind::Kind;
use crate::pool::tag;
use crate::{descriptor, version};

const MAX_ARGUMENT_SLOTS: usize = 255;
const VISIBILITY: u16 = PUBLIC | PRIVATE | PROTECTED;

pub(super) fn check(file: &ClassFile, names: &Names) -> Result {
    check_header(file, names)?;
    file.fields.iter().try_for_each(|field| check_field(file, names, field))?;
    file.methods.iter().try_for_each(|method| check_method(file, names, method))?;
    if file.is_value_class() {
        check_value_class(file)?;
    }
    check_distinct(file, "field", file.fields.iter().map(|field| (field.name, field.descriptor)))?;
    check_distinct(file, "method", file.methods.iter().map(|method| (method.name, method.descriptor)))
}

fn check_value_class(file: &ClassFile) -> Result {
    let obstacle = file.value_class_obstacle().or_else(|| {
        let field = file.fields.iter().find(|field| field.access & (STATIC | STRICT_INIT) == 0)?;
        Some(format!("its instance field {} lacks ACC_STRICT_INIT", file.pool.utf8(field.name)))
    });
    require!(obstacle.is_none(), "Illegal value class ({})", obstacle.unwrap_or_default());
    Ok(())
}

/// An item that occurs twice.
pub(super) fn find_duplicate<T: Ord + Copy>(items: impl Iterator<Item = T>) -> Option<T> {
    let mut items: smallvec::SmallVec<[T; 16]> = items.collect();
    items.sort_unstable();
    items.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| pair[0])
}

fn check_distinct(file: &ClassFile, what: &str, members: impl Iterator<Item = (u16, u16)>) -> Result {
    // Comparing lengths first settles most pairs without reading the texts.
    let key = |index| (file.pool.utf8_bytes(index).len(), file.pool.utf8_bytes(index));
    match find_duplicate(members.map(|(name, descriptor)| (key(name), key(descriptor)))) {
        None => Ok(()),
        Some(((_, name), (_, descriptor))) => Err(super::FormatError::Malformed(format!(
            "Duplicate {what} name \"{}\" with signature \"{}\"",
            crate::text::decode(name),
            crate::text::decode(descriptor)
        ))),
    }
}

/// `flags` if the file is of version `major` or later, else none.
fn since(file: &ClassFile, major: u16, flags: u16) -> u16 {
    if file.major >= major { flags } else { 0 }
}

pub(super) fn check_class_flags(file: &ClassFile, flags: u16) -> Result {
    let is_legal = if flags & INTERFACE != 0 {
        flags & ABSTRACT != 0 && flags & (FINAL | since(file, version::JAVA_5, SUPER | ENUM)) == 0
    } else {
        flags & (ABSTRACT | FINAL) != ABSTRACT | FINAL && flags & since(file, version::JAVA_5, ANNOTATION) == 0
    };
    require!(is_legal && flags & MODULE == 0, "Illegal class modifiers 0x{flags:X}");
    Ok(())
}

fn check_header(file: &ClassFile, names: &Names) -> Result {
    const OBJECT: &str = "java/lang/Object";
    check_class_flags(file, file.access)?;
    require!(!file.name().starts_with('['), "Bad class name");
    match file.super_name() {
        None => require!(file.name() == OBJECT && file.interfaces.is_empty(), "Invalid superclass index 0"),
        Some(name) => {
            names.tagged(file.super_class, tag::CLASS, "superclass")?;
            require!(!name.starts_with('['), "Bad superclass name");
            require!(!file.is_interface() || name == OBJECT, "Interfaces must have java.lang.Object as superclass");
        }
    }
    for &interface in &file.interfaces {
        names.tagged(interface, tag::CLASS, "interface")?;
        require!(!file.pool.class_name(interface).starts_with('['), "Bad interface name");
    }
    let duplicate = find_duplicate(file.interfaces.iter().map(|&interface| file.pool.class_name(interface)));
    require!(duplicate.is_none(), "Duplicate interface name \"{}\"", duplicate.unwrap_or_default());
    Ok(())
}

fn check_field(file: &ClassFile, names: &Names, field: &FieldInfo) -> Result {
    let (pool, flags) = (&file.pool, field.access);
    let is_legal = if file.is_interface() {
        let significant = VISIBILITY | STATIC | FINAL | VOLATILE | TRANSIENT | since(file, version::JAVA_5, ENUM);
        flags & significant == PUBLIC | STATIC | FINAL
    } else {
        (flags & VISIBILITY).count_ones() <= 1 && flags & (FINAL | VOLATILE) != FINAL | VOLATILE
    };
    require!(is_legal, "Illegal field modifiers 0x{flags:X}");
    names.field_name(field.name)?;
    names.field_descriptor(field.descriptor)?;
    check_attributes::check_field(file, names, field)?;
    if field.constant_value != 0 {
        let descriptor = pool.utf8(field.descriptor);
        let fits = match pool.tag(field.constant_value) {
            tag::STRING => descriptor == "Ljava/lang/String;",
            tag::INTEGER..=tag::DOUBLE => pool.constant_kind(field.constant_value) == Kind::of(descriptor).on_stack(),
            _ => false,
        };
        require!(fits, "Inconsistent constant value type for field {}", pool.utf8(field.name));
    }
    Ok(())
}

fn has_legal_flags(file: &ClassFile, flags: u16, is_constructor: bool) -> bool {
    let lacks = |forbidden: u16| flags & forbidden == 0;
    let strict = if file.major < version::JAVA_17 { STRICT } else { 0 };
    if file.is_interface() && file.major >= version::JAVA_8 {
        matches!(flags & VISIBILITY, PUBLIC | PRIVATE)
            && lacks(NATIVE | FINAL | SYNCHRONIZED)
            && (lacks(ABSTRACT) || lacks(PRIVATE | STATIC | strict))
    } else if file.is_interface() {
        flags & (PUBLIC | ABSTRACT) == PUBLIC | ABSTRACT
            && lacks(
                STATIC | FINAL | NATIVE | since(file, version::JAVA_5, PRIVATE | PROTECTED | SYNCHRONIZED | STRICT),
            )
    } else if (flags & VISIBILITY).count_ones() > 1 {
        false
    } else if is_constructor {
        lacks(STATIC | FINAL | SYNCHRONIZED | NATIVE | ABSTRACT | since(file, version::JAVA_5, BRIDGE))
    } else {
        lacks(ABSTRACT)
            || lacks(FINAL | NATIVE | PRIVATE | STATIC | since(file, version::JAVA_5, SYNCHRONIZED | strict))
    }
}

fn check_method(file: &ClassFile, names: &Names, method: &MethodInfo) -> Result {
    let flags = method.access;
    names.method(method.name, method.descriptor)?;
    let name = file.pool.utf8(method.name);
    if name == "<clinit>" {
        require!(flags & STATIC != 0, "Method <clinit> is not static");
    } else {
        require!(has_legal_flags(file, flags, name == "<init>"), "Method {name} has illegal modifiers 0x{flags:X}");
        require!(name != "<init>" || !file.is_interface(), "Interface cannot have a method named <init>");
    }
    let slots = descriptor::parameter_slots(file.pool.utf8(method.descriptor)) + usize::from(flags & STATIC == 0);
    require!(slots <= MAX_ARGUMENT_SLOTS, "Too many arguments in signature of method {name}");
    let needs_code = flags & (NATIVE | ABSTRACT) == 0;
    match &method.code {
        None => require!(!needs_code, "Absent Code attribute in method that is not native or abstract"),
        Some(code) => {
            require!(needs_code, "Code attribute in native or abstract methods");
            require!(slots <= code.max_locals.into(), "Arguments can't fit into locals");
            check_attributes::check_code(file, names, code)?;
        }
    }
    check_attributes::check_method(file, names, method)
}
