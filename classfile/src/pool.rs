//! The constant pool: a table of offsets into the class file's bytes, which it owns.

use crate::kind::Kind;
use crate::reader::{Reader, Span};
use crate::text;

/// The tags of constants. Index 0 and the slot after a long or a double have `NONE`.
pub mod tag {
    pub const NONE: u8 = 0;
    pub const UTF8: u8 = 1;
    pub const INTEGER: u8 = 3;
    pub const FLOAT: u8 = 4;
    pub const LONG: u8 = 5;
    pub const DOUBLE: u8 = 6;
    pub const CLASS: u8 = 7;
    pub const STRING: u8 = 8;
    pub const FIELD: u8 = 9;
    pub const METHOD: u8 = 10;
    pub const INTERFACE_METHOD: u8 = 11;
    pub const NAME_AND_TYPE: u8 = 12;
    pub const METHOD_HANDLE: u8 = 15;
    pub const METHOD_TYPE: u8 = 16;
    pub const DYNAMIC: u8 = 17;
    pub const INVOKE_DYNAMIC: u8 = 18;
    pub const MODULE: u8 = 19;
    pub const PACKAGE: u8 = 20;
}

/// The kinds of [`Constant::MethodHandle`].
pub mod reference_kind {
    pub const GET_FIELD: u8 = 1;
    pub const GET_STATIC: u8 = 2;
    pub const PUT_FIELD: u8 = 3;
    pub const PUT_STATIC: u8 = 4;
    pub const INVOKE_VIRTUAL: u8 = 5;
    pub const INVOKE_STATIC: u8 = 6;
    pub const INVOKE_SPECIAL: u8 = 7;
    pub const NEW_INVOKE_SPECIAL: u8 = 8;
    pub const INVOKE_INTERFACE: u8 = 9;
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Constant {
    /// Read it with [`ConstantPool::utf8`].
    Utf8,
    Integer(i32),
    Float(f32),
    Long(i64),
    Double(f64),
    Class(u16),
    String(u16),
    Field {
        class: u16,
        name_and_type: u16,
    },
    Method {
        class: u16,
        name_and_type: u16,
    },
    InterfaceMethod {
        class: u16,
        name_and_type: u16,
    },
    NameAndType {
        name: u16,
        descriptor: u16,
    },
    MethodHandle {
        kind: u8,
        member: u16,
    },
    MethodType(u16),
    Dynamic {
        bootstrap: u16,
        name_and_type: u16,
    },
    InvokeDynamic {
        bootstrap: u16,
        name_and_type: u16,
    },
    Module(u16),
    Package(u16),
}

/// A symbolic reference to a field, a method, a call site or a dynamic constant.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct MemberRef<'a> {
    /// 0 for a call site or a dynamic constant.
    pub class: u16,
    pub name: &'a str,
    pub descriptor: &'a str,
    pub is_interface: bool,
}

/// Every accessor is total: an index of the wrong kind gives an empty answer.
pub struct ConstantPool {
    pub(crate) bytes: Box<[u8]>,
    /// Where each constant's tag is in `bytes`; 0 for an unusable index.
    pub(crate) offsets: Vec<u32>,
    /// The few texts whose bytes are not valid standard UTF-8, by ascending index.
    pub(crate) decoded: Vec<(u16, Box<str>)>,
    /// The file's major version, which decides what attributes mean anything.
    pub(crate) major: u16,
}

impl ConstantPool {
    /// One more than the highest index.
    #[inline]
    pub fn len(&self) -> usize {
        self.offsets.len()
    }

    pub fn is_empty(&self) -> bool {
        self.offsets.len() <= 1
    }

    /// The file's bytes from the constant's tag on.
    #[inline]
    fn entry(&self, index: u16) -> &[u8] {
        match self.offsets.get(usize::from(index)) {
            None | Some(0) => &[],
            Some(&offset) => &self.bytes[offset as usize..],
        }
    }

    #[inline]
    pub(crate) fn slice(&self, span: Span) -> &[u8] {
        span.of(&self.bytes)
    }

    #[inline]
    pub(crate) fn reader(&self, span: Span) -> Reader<'_> {
        Reader::within(&self.bytes, span)
    }

    #[inline]
    pub fn tag(&self, index: u16) -> u8 {
        self.entry(index).first().copied().unwrap_or(tag::NONE)
    }

    #[inline]
    pub fn get(&self, index: u16) -> Option<Constant> {
        let (&tag, body) = self.entry(index).split_first()?;
        let number = |at: usize| Some(u16::from_be_bytes(*body.get(at..)?.first_chunk()?));
        Some(match tag {
            tag::UTF8 => Constant::Utf8,
            tag::INTEGER => Constant::Integer(i32::from_be_bytes(*body.first_chunk()?)),
            tag::FLOAT => Constant::Float(f32::from_be_bytes(*body.first_chunk()?)),
            tag::LONG => Constant::Long(i64::from_be_bytes(*body.first_chunk()?)),
            tag::DOUBLE => Constant::Double(f64::from_be_bytes(*body.first_chunk()?)),
            tag::CLASS => Constant::Class(number(0)?),
            tag::STRING => Constant::String(number(0)?),
            tag::FIELD => Constant::Field { class: number(0)?, name_and_type: number(2)? },
            tag::METHOD => Constant::Method { class: number(0)?, name_and_type: number(2)? },
            tag::INTERFACE_METHOD => Constant::InterfaceMethod { class: number(0)?, name_and_type: number(2)? },
            tag::NAME_AND_TYPE => Constant::NameAndType { name: number(0)?, descriptor: number(2)? },
            tag::METHOD_HANDLE => Constant::MethodHandle { kind: *body.first()?, member: number(1)? },
            tag::METHOD_TYPE => Constant::MethodType(number(0)?),
            tag::DYNAMIC => Constant::Dynamic { bootstrap: number(0)?, name_and_type: number(2)? },
            tag::INVOKE_DYNAMIC => Constant::InvokeDynamic { bootstrap: number(0)?, name_and_type: number(2)? },
            tag::MODULE => Constant::Module(number(0)?),
            tag::PACKAGE => Constant::Package(number(0)?),
            _ => return None,
        })
    }

    /// A text as modified UTF-8. Cheaper than [`Self::utf8`], which has to validate it.
    #[inline]
    pub fn utf8_bytes(&self, index: u16) -> &[u8] {
        match self.entry(index) {
            [tag::UTF8, high, low, rest @ ..] => &rest[..usize::from(u16::from_be_bytes([*high, *low]))],
            _ => &[],
        }
    }

    /// A text as a name; see [`text`].
    #[inline]
    pub fn utf8(&self, index: u16) -> &str {
        std::str::from_utf8(self.utf8_bytes(index)).unwrap_or_else(|_| {
            self.decoded.binary_search_by_key(&index, |entry| entry.0).map_or("", |at| &self.decoded[at].1)
        })
    }

    /// The characters of a `String` constant.
    pub fn string(&self, index: u16) -> Vec<u16> {
        match self.get(index) {
            Some(Constant::String(text)) => text::to_utf16(self.utf8_bytes(text)),
            _ => Vec::new(),
        }
    }

    #[inline]
    pub(crate) fn class_name_index(&self, index: u16) -> u16 {
        match *self.entry(index) {
            [tag::CLASS, high, low, ..] => u16::from_be_bytes([high, low]),
            _ => 0,
        }
    }

    #[inline]
    pub fn class_name(&self, index: u16) -> &str {
        self.utf8(self.class_name_index(index))
    }

    #[inline]
    pub(crate) fn name_and_type_indices(&self, index: u16) -> (u16, u16) {
        match *self.entry(index) {
            [tag::NAME_AND_TYPE, a, b, c, d, ..] => (u16::from_be_bytes([a, b]), u16::from_be_bytes([c, d])),
            _ => (0, 0),
        }
    }

    #[inline]
    pub fn name_and_type(&self, index: u16) -> (&str, &str) {
        let (name, descriptor) = self.name_and_type_indices(index);
        (self.utf8(name), self.utf8(descriptor))
    }

    /// The indices of a member's class, name and descriptor.
    #[inline]
    pub(crate) fn member_indices(&self, index: u16) -> (u16, u16, u16) {
        let (class, name_and_type) = match *self.entry(index) {
            [tag::FIELD | tag::METHOD | tag::INTERFACE_METHOD, a, b, c, d, ..] => ([a, b], [c, d]),
            [tag::DYNAMIC | tag::INVOKE_DYNAMIC, _, _, c, d, ..] => ([0, 0], [c, d]),
            _ => return (0, 0, 0),
        };
        let (name, descriptor) = self.name_and_type_indices(u16::from_be_bytes(name_and_type));
        (u16::from_be_bytes(class), name, descriptor)
    }

    pub fn member(&self, index: u16) -> MemberRef<'_> {
        let (class, name, descriptor) = self.member_indices(index);
        let is_interface = self.tag(index) == tag::INTERFACE_METHOD;
        MemberRef { class, name: self.utf8(name), descriptor: self.utf8(descriptor), is_interface }
    }

    /// The same as `member(index).descriptor`, for less.
    #[inline]
    pub fn member_descriptor(&self, index: u16) -> &str {
        self.utf8(self.member_indices(index).2)
    }

    /// What `ldc` pushes for this constant; `Void` if it cannot be loaded.
    pub fn constant_kind(&self, index: u16) -> Kind {
        match self.tag(index) {
            tag::INTEGER => Kind::Int,
            tag::FLOAT => Kind::Float,
            tag::LONG => Kind::Long,
            tag::DOUBLE => Kind::Double,
            tag::CLASS | tag::STRING | tag::METHOD_HANDLE | tag::METHOD_TYPE => Kind::Reference,
            tag::DYNAMIC => Kind::of(self.member_descriptor(index)).on_stack(),
            _ => Kind::Void,
        }
    }
}
