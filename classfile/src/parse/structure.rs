//! Finds the constants, members and attributes of a class file without judging what they say.

use super::{FormatError, Result, require};
use crate::access::*;
use crate::attributes::Attributes;
use crate::class::{CLASS_FLAGS, ClassFile, CodeInfo, FieldInfo, MethodInfo, normalize_class_flags};
use crate::pool::{ConstantPool, tag};
use crate::reader::{Reader, Span, Truncated, rows};
use crate::{text, version};

const FIELD_FLAGS: u16 = PUBLIC | PRIVATE | PROTECTED | STATIC | FINAL | VOLATILE | TRANSIENT | SYNTHETIC | ENUM;
const METHOD_FLAGS: u16 = PUBLIC
    | PRIVATE
    | PROTECTED
    | STATIC
    | FINAL
    | SYNCHRONIZED
    | BRIDGE
    | VARARGS
    | NATIVE
    | ABSTRACT
    | STRICT
    | SYNTHETIC;

/// Reads the pool at the start of `span`, and also gives what follows it.
pub(super) fn read_pool(bytes: Box<[u8]>, span: Span, major: u16, trusted: bool) -> Result<(ConstantPool, Span)> {
    let mut reader = Reader::within(&bytes, span);
    let count = usize::from(reader.u16()?);
    require!(count > 0, "Illegal constant pool size 0 in class file");
    let mut offsets = vec![0; count];
    let mut decoded = Vec::new();
    let mut index = 1;
    while index < count {
        offsets[index] = reader.position();
        let length = match reader.u8()? {
            tag::UTF8 => {
                let length = reader.u16()?;
                let text = reader.take(length.into())?;
                if !text.is_ascii() || (!trusted && text.contains(&0)) {
                    let is_legal = trusted || text::is_modified_utf8(text, major < version::JAVA_4);
                    require!(is_legal, "Illegal UTF8 string in constant pool in class file");
                    if let std::borrow::Cow::Owned(name) = text::decode(text) {
                        decoded.push((index as u16, name.into()));
                    }
                }
                0
            }
            tag::CLASS | tag::STRING | tag::METHOD_TYPE | tag::MODULE | tag::PACKAGE => 2,
            tag::METHOD_HANDLE => 3,
            tag::INTEGER | tag::FLOAT | tag::FIELD..=tag::NAME_AND_TYPE | tag::DYNAMIC | tag::INVOKE_DYNAMIC => 4,
            tag::LONG | tag::DOUBLE => {
                require!(index + 1 < count, "Invalid constant pool entry {index} in class file");
                index += 1;
                8
            }
            unknown => return Err(FormatError::Malformed(format!("Unknown constant tag {unknown} in class file"))),
        };
        reader.take(length)?;
        index += 1;
    }
    let rest = reader.remaining();
    Ok((ConstantPool { bytes, offsets, decoded, major }, rest))
}

/// The class's name for a message, given what follows the pool.
pub(super) fn peek_name(pool: &ConstantPool, rest: Span) -> &str {
    rows(pool.slice(rest)).next().map_or("<Unknown>", |[_flags, this_class]| pool.class_name(this_class))
}

pub(super) fn read_class(pool: ConstantPool, rest: Span, minor: u16) -> Result<ClassFile> {
    let major = pool.major;
    let mut reader = pool.reader(rest);
    let access = normalize_class_flags(reader.u16()?, CLASS_FLAGS, major);
    let (this_class, super_class) = (reader.u16()?, reader.u16()?);
    require!(
        pool.tag(this_class) == tag::CLASS,
        "Invalid this class index {this_class} in constant pool in class file"
    );
    let interfaces = rows(reader.table(1)?).map(|[interface]| interface).collect();
    let field_flags = FIELD_FLAGS | if (major, minor) == version::VALUE_CLASSES { STRICT_INIT } else { 0 };
    let fields = read_list(&mut reader, |reader| read_field(reader, &pool, field_flags))?;
    let methods = read_list(&mut reader, |reader| read_method(reader, &pool))?;
    let attributes = Attributes::read(&mut reader)?;
    require!(reader.is_empty(), "Extra bytes at the end of class file {}", pool.class_name(this_class));
    let bootstrap_methods = match attributes.find_span(&pool, "BootstrapMethods") {
        Some(body) => read_bootstrap_methods(pool.reader(body))?,
        None => Vec::new(),
    };
    Ok(ClassFile {
        major,
        minor,
        pool,
        access,
        this_class,
        super_class,
        interfaces,
        fields,
        methods,
        attributes,
        bootstrap_methods,
    })
}

#[inline]
fn read_list<T>(reader: &mut Reader, read: impl Fn(&mut Reader) -> Result<T>) -> Result<Vec<T>> {
    let count = reader.u16()?;
    let mut list = Vec::with_capacity(count.into());
    for _ in 0..count {
        list.push(read(reader)?);
    }
    Ok(list)
}

/// Steps over an attribute table, showing each attribute to `visit`.
#[inline]
fn visit_attributes(
    reader: &mut Reader,
    pool: &ConstantPool,
    mut visit: impl FnMut(&[u8], Span) -> Result,
) -> Result<Attributes> {
    let count = reader.u16()?;
    let start = reader.position();
    for _ in 0..count {
        let (name, body) = reader.attribute()?;
        visit(pool.utf8_bytes(name), body)?;
    }
    Ok(Attributes(reader.since(start)))
}

fn read_field(reader: &mut Reader, pool: &ConstantPool, known_flags: u16) -> Result<FieldInfo> {
    let (access, name, descriptor) = (reader.u16()? & known_flags, reader.u16()?, reader.u16()?);
    let (mut constant_value, mut has_annotations) = (0, false);
    let attributes = visit_attributes(reader, pool, |attribute, body| {
        match attribute {
            b"ConstantValue" if access & STATIC != 0 => constant_value = pool.reader(body).u16()?,
            b"RuntimeVisibleAnnotations" => has_annotations = pool.major >= version::JAVA_5,
            _ => {}
        }
        Ok(())
    })?;
    Ok(FieldInfo { access, name, descriptor, constant_value, has_annotations, attributes })
}

fn read_method(reader: &mut Reader, pool: &ConstantPool) -> Result<MethodInfo> {
    let (mut access, name, descriptor) = (reader.u16()? & METHOD_FLAGS, reader.u16()?, reader.u16()?);
    if pool.utf8_bytes(name) == b"<clinit>" {
        // A class initializer's other flags are ignored, and it did not always have to say that it is static.
        access = if pool.major < version::JAVA_7 { STATIC } else { access & (STATIC | STRICT) };
    }
    let (mut code, mut has_annotations) = (None, false);
    let attributes = visit_attributes(reader, pool, |attribute, body| {
        match attribute {
            b"Code" => code = Some(read_code(pool.reader(body))?),
            b"RuntimeVisibleAnnotations" => has_annotations = pool.major >= version::JAVA_5,
            _ => {}
        }
        Ok(())
    })?;
    Ok(MethodInfo { access, name, descriptor, code, has_annotations, attributes })
}

fn read_code(mut reader: Reader) -> Result<CodeInfo> {
    let (max_stack, max_locals, length) = (reader.u16()?, reader.u16()?, reader.u32()?);
    require!((1..=0xFFFF).contains(&length), "Invalid method Code length {length} in class file");
    let bytecode = reader.span(length as usize)?;
    let handler_count = usize::from(reader.u16()?);
    let handlers = reader.span(handler_count * 8)?;
    let attributes = Attributes::read(&mut reader)?;
    require!(reader.is_empty(), "Code segment has wrong length in class file");
    Ok(CodeInfo { max_stack, max_locals, bytecode, handlers, attributes })
}

fn read_bootstrap_methods(mut reader: Reader) -> Result<Vec<Span>> {
    let entries = read_list(&mut reader, |reader| {
        let start = reader.position();
        let _handle_and_arguments = reader
            .u16()
            .and_then(|_| reader.table(1))
            .map_err(|Truncated| FormatError::Malformed("Short length on BootstrapMethods in class file".into()))?;
        Ok(reader.since(start))
    })?;
    require!(reader.is_empty(), "Bad length on BootstrapMethods in class file");
    Ok(entries)
}
