//! Format checks of the constant pool (JVMS 4.4).

use super::names::Names;
use super::{FormatError, Result, require};
use crate::class::ClassFile;
use crate::pool::{Constant, ConstantPool, tag};
use crate::reference_kind::*;
use crate::version;

pub(super) fn check(file: &ClassFile, names: &Names) -> Result {
    let pool = &file.pool;
    for index in 1..pool.len() as u16 {
        let Some(constant) = pool.get(index) else { continue };
        let tag = pool.tag(index);
        let since = match tag {
            tag::METHOD_HANDLE | tag::METHOD_TYPE | tag::INVOKE_DYNAMIC => version::JAVA_7,
            tag::DYNAMIC => version::JAVA_11,
            _ => version::JAVA_1,
        };
        require!(file.major >= since, "Class file version does not support constant tag {tag}");
        match constant {
            Constant::Utf8 | Constant::Integer(_) | Constant::Float(_) | Constant::Long(_) | Constant::Double(_) => {}
            Constant::Class(name) => names.class_name(name)?,
            Constant::String(text) => names.tagged(text, tag::UTF8, "string")?,
            Constant::NameAndType { name, descriptor } if pool.utf8_bytes(descriptor).starts_with(b"(") => {
                names.method(name, descriptor)?;
            }
            Constant::NameAndType { name, descriptor } => {
                names.field_name(name)?;
                names.field_descriptor(descriptor)?;
            }
            Constant::Field { class, name_and_type }
            | Constant::Method { class, name_and_type }
            | Constant::InterfaceMethod { class, name_and_type } => {
                names.tagged(class, tag::CLASS, "a member's class")?;
                check_name_and_type(pool, names, name_and_type, tag == tag::FIELD)?;
                let name = pool.utf8_bytes(pool.name_and_type_indices(name_and_type).0);
                require!(tag != tag::METHOD || name != b"<clinit>", "Bad method name at constant pool index {index}");
            }
            Constant::MethodHandle { kind, member } => check_method_handle(pool, index, kind, member)?,
            Constant::MethodType(descriptor) => names.method_descriptor(descriptor)?,
            Constant::Dynamic { bootstrap, name_and_type } | Constant::InvokeDynamic { bootstrap, name_and_type } => {
                check_name_and_type(pool, names, name_and_type, tag == tag::DYNAMIC)?;
                require!(
                    usize::from(bootstrap) < file.bootstrap_methods.len(),
                    "Missing BootstrapMethods entry {bootstrap}"
                );
            }
            Constant::Module(_) | Constant::Package(_) => {
                return Err(FormatError::Malformed(format!("Unknown constant tag {tag}")));
            }
        }
    }
    Ok(())
}

fn check_name_and_type(pool: &ConstantPool, names: &Names, index: u16, is_field: bool) -> Result {
    names.tagged(index, tag::NAME_AND_TYPE, "name and type")?;
    let (_, descriptor) = pool.name_and_type_indices(index);
    if is_field { names.field_descriptor(descriptor) } else { names.method_descriptor(descriptor) }
}

fn check_method_handle(pool: &ConstantPool, index: u16, kind: u8, member: u16) -> Result {
    let fits = match (kind, pool.tag(member)) {
        (GET_FIELD..=PUT_STATIC, tag::FIELD)
        | (INVOKE_VIRTUAL..=NEW_INVOKE_SPECIAL, tag::METHOD)
        | (INVOKE_INTERFACE, tag::INTERFACE_METHOD) => true,
        (INVOKE_STATIC | INVOKE_SPECIAL, tag::INTERFACE_METHOD) => pool.major >= version::JAVA_8,
        _ => false,
    };
    require!(fits, "Bad method handle kind {kind} for constant {member} at constant pool index {index}");
    if (INVOKE_VIRTUAL..=NEW_INVOKE_SPECIAL).contains(&kind) {
        let is_constructor = pool.utf8_bytes(pool.member_indices(member).1) == b"<init>";
        require!(
            is_constructor == (kind == NEW_INVOKE_SPECIAL),
            "Bad method name for the handle at constant pool index {index}"
        );
    }
    Ok(())
}
