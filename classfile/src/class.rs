//! A parsed class file. Names and descriptors are indices into its pool.

use crate::attributes::Attributes;
use crate::bytecode::{Code, Insn};
use crate::pool::ConstantPool;
use crate::reader::{Reader, Span, Truncated, counted_rows, rows};
use crate::{access, version};

pub struct ClassFile {
    pub major: u16,
    pub minor: u16,
    pub pool: ConstantPool,
    /// Without the bits that have no meaning, like every `access` here.
    pub access: u16,
    pub this_class: u16,
    /// 0 for `java/lang/Object`.
    pub super_class: u16,
    pub interfaces: Vec<u16>,
    pub fields: Vec<FieldInfo>,
    pub methods: Vec<MethodInfo>,
    pub attributes: Attributes,
    /// The entries of the `BootstrapMethods` attribute, which differ in length.
    pub(crate) bootstrap_methods: Vec<Span>,
}

#[derive(Clone, Copy, Debug)]
pub struct FieldInfo {
    pub access: u16,
    pub name: u16,
    pub descriptor: u16,
    /// A static field's initial value; 0 for none.
    pub constant_value: u16,
    /// Whether there is a `RuntimeVisibleAnnotations` attribute.
    pub has_annotations: bool,
    pub attributes: Attributes,
}

#[derive(Clone, Copy, Debug)]
pub struct MethodInfo {
    pub access: u16,
    pub name: u16,
    pub descriptor: u16,
    pub code: Option<CodeInfo>,
    /// Whether there is a `RuntimeVisibleAnnotations` attribute.
    pub has_annotations: bool,
    pub attributes: Attributes,
}

#[derive(Clone, Copy, Debug)]
pub struct CodeInfo {
    pub max_stack: u16,
    pub max_locals: u16,
    pub bytecode: Span,
    /// The rows of the exception table, without their count.
    pub handlers: Span,
    pub attributes: Attributes,
}

/// A row of the `InnerClasses` attribute. `outer` and `name` may be 0.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct InnerClass {
    pub inner: u16,
    pub outer: u16,
    pub name: u16,
    pub access: u16,
}

#[derive(Clone, Copy, Debug)]
pub struct RecordComponent {
    pub name: u16,
    pub descriptor: u16,
    pub attributes: Attributes,
}

#[derive(Clone, PartialEq, Eq, Debug, Default)]
pub struct BootstrapMethod {
    pub handle: u16,
    pub arguments: Vec<u16>,
}

pub(crate) const CLASS_FLAGS: u16 = access::PUBLIC
    | access::FINAL
    | access::SUPER
    | access::INTERFACE
    | access::ABSTRACT
    | access::SYNTHETIC
    | access::ANNOTATION
    | access::ENUM;
const INNER_CLASS_FLAGS: u16 = CLASS_FLAGS | access::PRIVATE | access::PROTECTED | access::STATIC;

/// Drops meaningless bits and adds the `abstract` that old compilers left off interfaces.
pub(crate) fn normalize_class_flags(flags: u16, meaningful: u16, major: u16) -> u16 {
    let implied = if flags & access::INTERFACE != 0 && major < version::JAVA_6 { access::ABSTRACT } else { 0 };
    let module = if major >= version::JAVA_9 { access::MODULE } else { 0 };
    flags & (meaningful | module) | implied
}

impl RecordComponent {
    pub(crate) fn read_all(reader: &mut Reader) -> Result<Vec<RecordComponent>, Truncated> {
        (0..reader.u16()?)
            .map(|_| {
                Ok(RecordComponent {
                    name: reader.u16()?,
                    descriptor: reader.u16()?,
                    attributes: Attributes::read(reader)?,
                })
            })
            .collect()
    }
}

impl ClassFile {
    pub fn name(&self) -> &str {
        self.pool.class_name(self.this_class)
    }

    pub fn super_name(&self) -> Option<&str> {
        (self.super_class != 0).then(|| self.pool.class_name(self.super_class))
    }

    pub fn is_interface(&self) -> bool {
        self.access & access::INTERFACE != 0
    }

    /// Where in `fields` the one is whose name and descriptor are spelled like the texts at these indices.
    pub(crate) fn field_position(&self, name: u16, descriptor: u16) -> Option<usize> {
        let same = |first, second| first == second || self.pool.utf8_bytes(first) == self.pool.utf8_bytes(second);
        self.fields.iter().position(|field| same(field.name, name) && same(field.descriptor, descriptor))
    }

    /// Where in `fields` the finals are that verified code writes outside their initializers. The class that a write
    /// names is ignored, since it may be a subclass.
    pub fn reassigned_finals(&self) -> Box<[u16]> {
        let mut positions = Vec::new();
        for method in &self.methods {
            let Some(info) = &method.code else { continue };
            for (_, insn) in Code::of(self, info).instructions() {
                let index = match insn {
                    Insn::PutStatic(index) if self.pool.utf8_bytes(method.name) != b"<clinit>" => index,
                    Insn::PutField(index) if self.pool.utf8_bytes(method.name) != b"<init>" => index,
                    _ => continue,
                };
                let (_, name, descriptor) = self.pool.member_indices(index);
                let position = self.field_position(name, descriptor);
                positions
                    .extend(position.filter(|&at| self.fields[at].access & access::FINAL != 0).map(|at| at as u16));
            }
        }
        positions.into()
    }

    #[inline]
    pub fn bytes(&self, span: Span) -> &[u8] {
        self.pool.slice(span)
    }

    /// The bytes that were parsed.
    pub fn all_bytes(&self) -> &[u8] {
        &self.pool.bytes
    }

    pub fn source_file(&self) -> Option<&str> {
        self.attributes.index(&self.pool, "SourceFile").map(|index| self.pool.utf8(index))
    }

    pub fn signature(&self) -> Option<&str> {
        self.attributes.signature(&self.pool)
    }

    pub fn nest_host(&self) -> Option<u16> {
        self.attributes.index(&self.pool, "NestHost")
    }

    pub fn nest_members(&self) -> impl Iterator<Item = u16> {
        counted_rows(self.attributes.find(&self.pool, "NestMembers").unwrap_or(&[])).map(|[class]| class)
    }

    /// `None` unless the class is sealed.
    pub fn permitted_subclasses(&self) -> Option<Vec<u16>> {
        Some(counted_rows(self.attributes.find(&self.pool, "PermittedSubclasses")?).map(|[class]| class).collect())
    }

    pub fn inner_classes(&self) -> impl Iterator<Item = InnerClass> {
        counted_rows(self.attributes.find(&self.pool, "InnerClasses").unwrap_or(&[])).map(
            |[inner, outer, name, flags]| InnerClass {
                inner,
                outer,
                name,
                access: normalize_class_flags(flags, INNER_CLASS_FLAGS, self.major),
            },
        )
    }

    /// The enclosing class, and the name and type of the enclosing method or 0.
    pub fn enclosing_method(&self) -> Option<(u16, u16)> {
        rows(self.attributes.find(&self.pool, "EnclosingMethod")?).next().map(|[class, method]| (class, method))
    }

    /// `None` unless there is a `Record` attribute.
    pub fn record_components(&self) -> Option<Vec<RecordComponent>> {
        RecordComponent::read_all(&mut self.pool.reader(self.attributes.find_span(&self.pool, "Record")?)).ok()
    }

    /// Has handle 0 if there is no such entry.
    pub fn bootstrap_method(&self, index: u16) -> BootstrapMethod {
        let entry = self.bootstrap_methods.get(usize::from(index)).copied().unwrap_or_default();
        let mut numbers = rows(self.bytes(entry)).map(|[number]| number);
        BootstrapMethod { handle: numbers.next().unwrap_or(0), arguments: numbers.skip(1).collect() }
    }
}
