//! Format checks of attributes (JVMS 4.7). Annotations are left to reflection, and stack maps to the verifier.

use smallvec::SmallVec;

use super::check_members::{check_class_flags, find_duplicate};
use super::names::Names;
use super::{Result, require};
use crate::attributes::{Attributes, is_recognized};
use crate::class::{ClassFile, CodeInfo, FieldInfo, MethodInfo, RecordComponent};
use crate::kind::Kind;
use crate::pool::tag;
use crate::reader::{Reader, Span, counted_rows, rows};
use crate::{access, text, version};

/// Whether the attribute may occur more than once, for the rules that `check_each` shares.
#[derive(PartialEq)]
enum Occurs {
    Once,
    Freely,
}

/// Shows `check` each attribute that the file's version knows.
fn check_each(
    file: &ClassFile,
    names: &Names,
    attributes: Attributes,
    mut check: impl FnMut(&[u8], Span) -> Result<Occurs>,
) -> Result {
    let mut seen = SmallVec::<[&[u8]; 8]>::new();
    let mut reader = file.pool.reader(attributes.0);
    while let Ok((index, body)) = reader.attribute() {
        names.tagged(index, tag::UTF8, "attribute name")?;
        let name = file.pool.utf8_bytes(index);
        if is_recognized(name, file.major) && check(name, body)? == Occurs::Once {
            require!(!seen.contains(&name), "Multiple '{}' attributes", text::decode(name));
            seen.push(name);
        }
    }
    Ok(())
}

fn check_length(name: &[u8], body: Span, expected: usize) -> Result {
    require!(body.len as usize == expected, "Wrong {} attribute length {}", text::decode(name), body.len);
    Ok(())
}

/// Checks an attribute that is a single pool index.
fn check_index(file: &ClassFile, names: &Names, name: &[u8], body: Span, tag: u8) -> Result {
    check_length(name, body, 2)?;
    names.tagged(file.pool.reader(body).u16()?, tag, &text::decode(name))
}

/// The rows of an attribute that must be exactly a counted table.
fn table<'a, const N: usize>(
    file: &'a ClassFile,
    name: &[u8],
    body: Span,
) -> Result<impl Iterator<Item = [u16; N]> + use<'a, N>> {
    let count = file.pool.reader(body).u16().unwrap_or(0);
    check_length(name, body, 2 + usize::from(count) * N * 2)?;
    Ok(counted_rows(file.bytes(body)))
}

fn check_class_list(file: &ClassFile, names: &Names, name: &[u8], body: Span) -> Result {
    let what = text::decode(name);
    table(file, name, body)?.try_for_each(|[class]| names.tagged(class, tag::CLASS, &what))
}

/// The attributes that classes, members and record components all have.
fn check_annotations_and_signature(file: &ClassFile, names: &Names, name: &[u8], body: Span) -> Result<Occurs> {
    match name {
        b"Signature" => check_index(file, names, name, body, tag::UTF8).map(|()| Occurs::Once),
        b"RuntimeVisibleAnnotations"
        | b"RuntimeInvisibleAnnotations"
        | b"RuntimeVisibleTypeAnnotations"
        | b"RuntimeInvisibleTypeAnnotations" => Ok(Occurs::Once),
        _ => Ok(Occurs::Freely),
    }
}

/// The attributes that classes and members all have.
fn check_declaration(file: &ClassFile, names: &Names, name: &[u8], body: Span) -> Result<Occurs> {
    match name {
        b"Synthetic" | b"Deprecated" => check_length(name, body, 0).map(|()| Occurs::Freely),
        _ => check_annotations_and_signature(file, names, name, body),
    }
}

pub(super) fn check_field(file: &ClassFile, names: &Names, field: &FieldInfo) -> Result {
    check_each(file, names, field.attributes, |name, body| match name {
        b"ConstantValue" if field.access & access::STATIC != 0 => {
            require!(field.constant_value != 0, "Bad initial value index 0 in ConstantValue attribute");
            check_length(name, body, 2).map(|()| Occurs::Once)
        }
        _ => check_declaration(file, names, name, body),
    })
}

pub(super) fn check_method(file: &ClassFile, names: &Names, method: &MethodInfo) -> Result {
    check_each(file, names, method.attributes, |name, body| match name {
        b"Code"
        | b"AnnotationDefault"
        | b"RuntimeVisibleParameterAnnotations"
        | b"RuntimeInvisibleParameterAnnotations" => Ok(Occurs::Once),
        b"Exceptions" => check_class_list(file, names, name, body).map(|()| Occurs::Freely),
        b"MethodParameters" => {
            let count = file.pool.reader(body).u8().unwrap_or(0);
            check_length(name, body, 1 + 4 * usize::from(count)).map(|()| Occurs::Once)
        }
        _ => check_declaration(file, names, name, body),
    })
}

pub(super) fn check_code(file: &ClassFile, names: &Names, code: &CodeInfo) -> Result {
    let length = code.bytecode.len as u16;
    for [start, end, target, catch_type] in rows(file.bytes(code.handlers)) {
        require!(start < end && end <= length, "Illegal exception table range");
        require!(target < length, "Illegal exception table handler");
        names.zero_or_tagged(catch_type, tag::CLASS, "catch type")?;
    }
    let mut variables = SmallVec::<[[u16; 4]; 16]>::new();
    let mut generic_variables = SmallVec::<[[u16; 4]; 16]>::new();
    check_each(file, names, code.attributes, |name, body| {
        match name {
            b"StackMapTable" => return Ok(Occurs::Once),
            b"LineNumberTable" => {
                require!(
                    table(file, name, body)?.all(|[start, _line]| start < length),
                    "Invalid pc in LineNumberTable"
                );
            }
            b"LocalVariableTable" | b"LocalVariableTypeTable" => {
                let is_generic = name == b"LocalVariableTypeTable";
                let list = if is_generic { &mut generic_variables } else { &mut variables };
                for row @ [start, length, name, _, slot] in table(file, name, body)? {
                    check_variable(file, names, code, row, is_generic)?;
                    list.push([start, length, name, slot]);
                }
            }
            _ => {}
        }
        Ok(Occurs::Freely)
    })?;
    if file.major >= version::JAVA_5 && !variables.is_empty() {
        variables.sort_unstable();
        require!(variables.windows(2).all(|pair| pair[0] != pair[1]), "Duplicated LocalVariableTable attribute entry");
        let all_match = generic_variables.iter().all(|variable| variables.binary_search(variable).is_ok());
        require!(all_match, "LocalVariableTypeTable entry does not match any LocalVariableTable entry");
        require!(
            find_duplicate(generic_variables.into_iter()).is_none(),
            "Duplicated LocalVariableTypeTable attribute entry"
        );
    }
    Ok(())
}

fn check_variable(file: &ClassFile, names: &Names, code: &CodeInfo, row: [u16; 5], is_generic: bool) -> Result {
    let [start, length, name, descriptor, slot] = row;
    let is_inside = u32::from(start) < code.bytecode.len && u32::from(start) + u32::from(length) <= code.bytecode.len;
    require!(is_inside, "Invalid range of {length} bytes at pc {start} in local variable table");
    names.field_name(name)?;
    if is_generic {
        names.tagged(descriptor, tag::UTF8, "local variable signature")?;
    } else {
        names.field_descriptor(descriptor)?;
    }
    let is_wide = !is_generic && matches!(file.pool.utf8_bytes(descriptor), b"J" | b"D");
    require!(
        u32::from(slot) + u32::from(is_wide) < code.max_locals.into(),
        "Invalid index {slot} in local variable table"
    );
    Ok(())
}

pub(super) fn check_class(file: &ClassFile, names: &Names) -> Result {
    check_each(file, names, file.attributes, |name, body| {
        match name {
            b"SourceFile" => check_index(file, names, name, body, tag::UTF8)?,
            b"SourceDebugExtension" => {}
            b"InnerClasses" => check_inner_classes(file, names, body)?,
            b"EnclosingMethod" => {
                check_length(name, body, 4)?;
                let mut reader = file.pool.reader(body);
                names.tagged(reader.u16()?, tag::CLASS, "enclosing class")?;
                names.zero_or_tagged(reader.u16()?, tag::NAME_AND_TYPE, "enclosing method")?;
            }
            b"BootstrapMethods" => check_bootstrap_methods(file, names)?,
            b"NestHost" => check_index(file, names, name, body, tag::CLASS)?,
            b"NestMembers" => {
                require!(file.nest_host().is_none(), "Conflicting NestHost and NestMembers attributes");
                check_class_list(file, names, name, body)?;
            }
            b"PermittedSubclasses" => {
                require!(file.access & access::FINAL == 0, "PermittedSubclasses attribute in final class");
                check_class_list(file, names, name, body)?;
            }
            b"LoadableDescriptors" => {
                table(file, name, body)?.try_for_each(|[descriptor]| names.field_descriptor(descriptor))?;
            }
            b"Record" => check_record(file, names, file.pool.reader(body))?,
            _ => return check_declaration(file, names, name, body),
        }
        Ok(Occurs::Once)
    })
}

fn check_inner_classes(file: &ClassFile, names: &Names, body: Span) -> Result {
    for row in file.inner_classes() {
        names.tagged(row.inner, tag::CLASS, "inner class")?;
        names.zero_or_tagged(row.outer, tag::CLASS, "outer class")?;
        names.zero_or_tagged(row.name, tag::UTF8, "inner class name")?;
        require!(
            !file.pool.class_name(row.outer).starts_with('['),
            "Outer class is an array class in InnerClasses attribute"
        );
        require!(row.inner != row.outer, "Class is both outer and inner class");
        check_class_flags(file, row.access)?;
    }
    if file.major >= version::JAVA_5 {
        let duplicate = find_duplicate(table::<4>(file, b"InnerClasses", body)?);
        require!(duplicate.is_none(), "Duplicate entry in InnerClasses attribute");
    }
    Ok(())
}

fn check_bootstrap_methods(file: &ClassFile, names: &Names) -> Result {
    for &entry in &file.bootstrap_methods {
        let mut reader = file.pool.reader(entry);
        names.tagged(reader.u16()?, tag::METHOD_HANDLE, "bootstrap method")?;
        for [argument] in rows(reader.table(1)?) {
            require!(
                file.pool.constant_kind(argument) != Kind::Void,
                "Invalid constant pool index {argument} for bootstrap argument"
            );
        }
    }
    Ok(())
}

fn check_record(file: &ClassFile, names: &Names, mut reader: Reader) -> Result {
    for component in RecordComponent::read_all(&mut reader)? {
        names.field_name(component.name)?;
        names.field_descriptor(component.descriptor)?;
        check_each(file, names, component.attributes, |name, body| {
            check_annotations_and_signature(file, names, name, body)
        })?;
    }
    require!(reader.is_empty(), "Record attribute has wrong length");
    Ok(())
}
