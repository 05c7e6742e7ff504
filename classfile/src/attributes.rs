//! Attribute tables, searched by name and decoded on demand.

use crate::pool::ConstantPool;
use crate::reader::{Reader, Span, Truncated, counted_rows, rows};
use crate::version;

/// The attributes of a class, a member, a method's code or a record component.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct Attributes(pub(crate) Span);

/// Whether a file of this version gives the attribute any meaning. In older files its name is free for any use.
#[inline]
pub(crate) fn is_recognized(name: &[u8], major: u16) -> bool {
    major
        >= match name {
            b"Signature"
            | b"EnclosingMethod"
            | b"LocalVariableTypeTable"
            | b"AnnotationDefault"
            | b"RuntimeVisibleAnnotations"
            | b"RuntimeInvisibleAnnotations"
            | b"RuntimeVisibleParameterAnnotations"
            | b"RuntimeInvisibleParameterAnnotations"
            | b"RuntimeVisibleTypeAnnotations"
            | b"RuntimeInvisibleTypeAnnotations" => version::JAVA_5,
            b"StackMapTable" => version::JAVA_6,
            b"BootstrapMethods" => version::JAVA_7,
            b"NestHost" | b"NestMembers" => version::JAVA_11,
            b"Record" => version::JAVA_16,
            b"PermittedSubclasses" => version::JAVA_17,
            b"LoadableDescriptors" => version::JAVA_28,
            _ => version::JAVA_1,
        }
}

impl Attributes {
    /// Steps over the table that `reader` is at.
    #[inline]
    pub(crate) fn read(reader: &mut Reader) -> Result<Attributes, Truncated> {
        let count = reader.u16()?;
        let start = reader.position();
        for _ in 0..count {
            reader.attribute()?;
        }
        Ok(Attributes(reader.since(start)))
    }

    /// Each attribute's name and body.
    #[inline]
    pub(crate) fn spans(self, pool: &ConstantPool) -> impl Iterator<Item = (&[u8], Span)> {
        let mut reader = pool.reader(self.0);
        std::iter::from_fn(move || reader.attribute().ok()).map(|(name, body)| (pool.utf8_bytes(name), body))
    }

    #[inline]
    pub(crate) fn find_span(self, pool: &ConstantPool, name: &str) -> Option<Span> {
        let (name, body) = self.spans(pool).find(|(found, _)| *found == name.as_bytes())?;
        is_recognized(name, pool.major).then_some(body)
    }

    /// The bodies of an attribute that may occur several times.
    pub(crate) fn find_all<'a>(self, pool: &'a ConstantPool, name: &'static str) -> impl Iterator<Item = &'a [u8]> {
        self.spans(pool).filter(move |(found, _)| *found == name.as_bytes()).map(|(_, body)| pool.slice(body))
    }

    /// The body of the attribute called `name`, unless the file's version predates that attribute.
    pub fn find<'a>(&self, pool: &'a ConstantPool, name: &str) -> Option<&'a [u8]> {
        self.find_span(pool, name).map(|body| pool.slice(body))
    }

    /// The value of an attribute that is a single pool index.
    pub(crate) fn index(&self, pool: &ConstantPool, name: &str) -> Option<u16> {
        Reader::new(self.find(pool, name)?).u16().ok()
    }

    /// The generic signature.
    pub fn signature<'a>(&self, pool: &'a ConstantPool) -> Option<&'a str> {
        self.index(pool, "Signature").map(|index| pool.utf8(index))
    }

    /// The descriptors of the visible annotations, up to the first that is malformed.
    pub fn annotation_types<'a>(&self, pool: &'a ConstantPool) -> impl Iterator<Item = &'a str> + use<'a> {
        types_in(pool, self.find(pool, "RuntimeVisibleAnnotations").unwrap_or(&[]))
    }

    /// If there is a visible annotation with this descriptor: its first element if that is a string, else the empty one.
    pub fn annotation_text<'a>(&self, pool: &'a ConstantPool, descriptor: &str) -> Option<&'a str> {
        let table = self.find(pool, "RuntimeVisibleAnnotations")?;
        let mut reader = Reader::new(table);
        reader.u16().ok()?;
        for _ in 0..types_in(pool, table).position(|found| found == descriptor)? {
            skip_annotation(&mut reader, 0)?;
        }
        // Its type, its number of elements, and the first one's name, tag and value.
        Some(match reader.take(9) {
            Ok(&[_, _, high, low, _, _, b's', first, second]) if [high, low] != [0, 0] => {
                pool.utf8(u16::from_be_bytes([first, second]))
            }
            _ => "",
        })
    }

    /// The same as [`Self::annotation_types`] for those that reflection does not show.
    pub fn invisible_annotation_types<'a>(&self, pool: &'a ConstantPool) -> impl Iterator<Item = &'a str> + use<'a> {
        types_in(pool, self.find(pool, "RuntimeInvisibleAnnotations").unwrap_or(&[]))
    }

    /// Whether there is an annotation with this descriptor, visible or not.
    pub(crate) fn has_annotation(&self, pool: &ConstantPool, descriptor: &str) -> bool {
        self.annotation_types(pool).any(|found| found == descriptor)
            || self.invisible_annotation_types(pool).any(|found| found == descriptor)
    }

    /// For each well-formed table of parameter annotations, visible or not: which of its entries have this one.
    pub(crate) fn parameters_with_annotation(
        &self,
        pool: &ConstantPool,
        descriptor: &str,
    ) -> impl Iterator<Item = Vec<bool>> {
        let tables = ["RuntimeVisibleParameterAnnotations", "RuntimeInvisibleParameterAnnotations"];
        tables.into_iter().filter_map(move |name| {
            let mut reader = Reader::new(self.find(pool, name)?);
            let count = reader.u8().ok()?;
            let has_it = |_| {
                (0..reader.u16().ok()?).try_fold(false, |found, _| {
                    Some(found | (pool.utf8(skip_annotation(&mut reader, 0)?) == descriptor))
                })
            };
            (0..count).map(has_it).collect()
        })
    }

    /// The classes in a method's `throws` clause.
    pub fn exceptions(&self, pool: &ConstantPool) -> Vec<u16> {
        counted_rows(self.find(pool, "Exceptions").unwrap_or(&[])).map(|[class]| class).collect()
    }

    /// Each parameter's name (0 for none) and flags. The names are unchecked: reflection reports bad ones.
    pub fn method_parameters(&self, pool: &ConstantPool) -> Option<Vec<(u16, u16)>> {
        let (_count, table) = self.find(pool, "MethodParameters")?.split_first()?;
        Some(rows(table).map(|[name, flags]| (name, flags)).collect())
    }
}

/// The descriptors in a table of annotations, up to the first that is malformed.
fn types_in<'a>(pool: &'a ConstantPool, table: &'a [u8]) -> impl Iterator<Item = &'a str> {
    let mut reader = Reader::new(table);
    let count = reader.u16().unwrap_or(0);
    (0..count).map_while(move |_| skip_annotation(&mut reader, 0).map(|descriptor| pool.utf8(descriptor)))
}

/// Keeps absurdly nested annotations from overflowing the native stack.
const MAX_ANNOTATION_DEPTH: usize = 64;

/// Steps over an annotation and gives the index of its type.
fn skip_annotation(reader: &mut Reader, depth: usize) -> Option<u16> {
    let descriptor = reader.u16().ok()?;
    for _ in 0..reader.u16().ok()? {
        let _element_name = reader.u16().ok()?;
        skip_element_value(reader, depth + 1)?;
    }
    Some(descriptor)
}

fn skip_element_value(reader: &mut Reader, depth: usize) -> Option<()> {
    match reader.u8().ok()? {
        _ if depth > MAX_ANNOTATION_DEPTH => None,
        b'B' | b'C' | b'D' | b'F' | b'I' | b'J' | b'S' | b'Z' | b's' | b'c' => reader.take(2).ok().map(drop),
        b'e' => reader.take(4).ok().map(drop),
        b'@' => skip_annotation(reader, depth).map(drop),
        b'[' => (0..reader.u16().ok()?).try_for_each(|_| skip_element_value(reader, depth + 1)),
        _ => None,
    }
}
