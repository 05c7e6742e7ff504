//! Verification types, with class names interned so that comparing types is comparing numbers.

use std::borrow::Cow;

use hashbrown::HashMap;

use crate::descriptor;
use crate::kind::Kind;
use crate::pool::ConstantPool;

/// What is left of a reference type without its array dimensions: a class, or a primitive [`Kind`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Element(u32);

const FIRST_CLASS: u32 = Kind::Void as u32 + 1;
/// Interned first, so that [`Element`] has constants for them.
const KNOWN_CLASSES: [&str; 8] = [
    "java/lang/Object",
    "java/lang/Throwable",
    "java/lang/Cloneable",
    "java/io/Serializable",
    "java/lang/String",
    "java/lang/Class",
    "java/lang/invoke/MethodHandle",
    "java/lang/invoke/MethodType",
];

impl Element {
    pub const OBJECT: Element = Element(FIRST_CLASS);
    pub const THROWABLE: Element = Element(FIRST_CLASS + 1);
    pub const CLONEABLE: Element = Element(FIRST_CLASS + 2);
    pub const SERIALIZABLE: Element = Element(FIRST_CLASS + 3);
    pub const STRING: Element = Element(FIRST_CLASS + 4);
    pub const CLASS: Element = Element(FIRST_CLASS + 5);
    pub const METHOD_HANDLE: Element = Element(FIRST_CLASS + 6);
    pub const METHOD_TYPE: Element = Element(FIRST_CLASS + 7);

    pub const fn primitive(kind: Kind) -> Element {
        Element(kind as u32)
    }

    pub fn is_class(self) -> bool {
        self.0 >= FIRST_CLASS
    }

    pub fn is_array_interface(self) -> bool {
        self == Element::CLONEABLE || self == Element::SERIALIZABLE
    }

    pub const fn instance(self) -> Type {
        Type::Reference { dimensions: 0, element: self }
    }
}

/// What one local or stack slot holds.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Type {
    /// Nothing usable.
    Top,
    Int,
    Float,
    Long,
    Double,
    /// The slot after a `Long` or a `Double`.
    SecondHalf,
    Null,
    UninitializedThis,
    /// Made by the `new` at this offset.
    Uninitialized(u16),
    /// Pushed by a call of the subroutine at this offset.
    ReturnAddress(u16),
    Reference {
        dimensions: u8,
        element: Element,
    },
}

impl Type {
    pub const OBJECT: Type = Element::OBJECT.instance();
    pub const THROWABLE: Type = Element::THROWABLE.instance();

    /// `Object` for a reference and `Top` for `Void`.
    #[inline]
    pub fn of(kind: Kind) -> Type {
        match kind {
            Kind::Boolean | Kind::Byte | Kind::Char | Kind::Short | Kind::Int => Type::Int,
            Kind::Long => Type::Long,
            Kind::Float => Type::Float,
            Kind::Double => Type::Double,
            Kind::Reference => Type::OBJECT,
            Kind::Void => Type::Top,
        }
    }

    #[inline]
    pub fn is_wide(self) -> bool {
        matches!(self, Type::Long | Type::Double)
    }

    pub fn is_uninitialized(self) -> bool {
        matches!(self, Type::UninitializedThis | Type::Uninitialized(_))
    }

    /// Whether this is any kind of reference, initialized or not.
    #[inline]
    pub fn is_reference(self) -> bool {
        matches!(self, Type::Null | Type::Reference { .. }) || self.is_uninitialized()
    }

    pub fn dimensions(self) -> u8 {
        match self {
            Type::Reference { dimensions, .. } => dimensions,
            _ => 0,
        }
    }

    /// The type of the references in an array of references.
    pub fn component(self) -> Option<Type> {
        match self {
            Type::Reference { dimensions, element } if dimensions > u8::from(!element.is_class()) => {
                Some(Type::Reference { dimensions: dimensions - 1, element })
            }
            _ => None,
        }
    }

    /// `None` beyond 255 dimensions.
    pub fn array(self) -> Option<Type> {
        let Type::Reference { dimensions, element } = self else { return None };
        Some(Type::Reference { dimensions: dimensions.checked_add(1)?, element })
    }

    pub fn primitive_array(kind: Kind) -> Type {
        Type::Reference { dimensions: 1, element: Element::primitive(kind) }
    }
}

/// A method descriptor's types.
#[derive(Clone, Copy)]
pub struct Signature {
    first: u32,
    pub count: u16,
    pub slots: u16,
    /// `Top` for `void`.
    pub result: Type,
}

/// The types that one class's pool mentions, each parsed at most once.
pub struct Types<'a> {
    pool: &'a ConstantPool,
    names: Vec<Cow<'a, str>>,
    elements: HashMap<Cow<'a, str>, Element>,
    /// By pool index: the type of a class constant or of a field descriptor, or `Top` until it is needed.
    parsed: Vec<Type>,
    signatures: HashMap<u16, Signature>,
    parameters: Vec<Type>,
    /// The name in a hidden class's file, and what class constants of that name mean.
    hidden: Option<(&'a str, Element)>,
}

impl<'a> Types<'a> {
    pub fn new(pool: &'a ConstantPool) -> Self {
        let expected = KNOWN_CLASSES.len() + pool.len() / 8;
        let mut types = Types {
            pool,
            names: Vec::with_capacity(expected),
            elements: HashMap::with_capacity(expected),
            parsed: vec![Type::Top; pool.len()],
            signatures: HashMap::with_capacity(expected),
            parameters: Vec::with_capacity(expected),
            hidden: None,
        };
        for name in KNOWN_CLASSES {
            types.intern(name.into());
        }
        types
    }

    /// Has the class constants that say `declared` mean the class `hidden`. None has been asked for yet.
    pub fn hide(&mut self, declared: &'a str, hidden: String) {
        self.hidden = Some((declared, self.intern(hidden.into())));
    }

    pub fn intern(&mut self, name: Cow<'a, str>) -> Element {
        *self.elements.entry(name).or_insert_with_key(|name| {
            self.names.push(name.clone());
            Element(FIRST_CLASS + self.names.len() as u32 - 1)
        })
    }

    /// A class's name, or a primitive's descriptor.
    pub fn name(&self, element: Element) -> &str {
        let index = element.0 as usize;
        if element.is_class() { &self.names[index - FIRST_CLASS as usize] } else { &"ZBCSIJFDLV"[index..=index] }
    }

    fn parse(&mut self, field_descriptor: &'a str) -> Type {
        let base = field_descriptor.trim_start_matches('[');
        let Ok(dimensions) = u8::try_from(field_descriptor.len() - base.len()) else { return Type::Top };
        match descriptor::class_name(base) {
            Some(name) => Type::Reference { dimensions, element: self.intern(name.into()) },
            None if dimensions == 0 => Type::of(Kind::of(base)),
            None => Type::Reference { dimensions, element: Element::primitive(Kind::of(base)) },
        }
    }

    #[inline]
    fn cached(&mut self, index: u16, parse: impl FnOnce(&mut Self) -> Type) -> Type {
        let index = usize::from(index);
        if self.parsed.get(index) == Some(&Type::Top) {
            self.parsed[index] = parse(self);
        }
        self.parsed.get(index).copied().unwrap_or(Type::Top)
    }

    /// The type that a class constant names.
    #[inline]
    pub fn class(&mut self, index: u16) -> Type {
        self.cached(index, |types| match types.pool.class_name(index) {
            array if array.starts_with('[') => types.parse(array),
            name => match types.hidden {
                Some((declared, hidden)) if declared == name => hidden.instance(),
                _ => types.intern(name.into()).instance(),
            },
        })
    }

    /// The type of the field descriptor at this index.
    #[inline]
    pub fn field(&mut self, index: u16) -> Type {
        self.cached(index, |types| types.parse(types.pool.utf8(index)))
    }

    /// The types of the method descriptor at this index.
    pub fn signature(&mut self, index: u16) -> Signature {
        if let Some(&known) = self.signatures.get(&index) {
            return known;
        }
        let text = self.pool.utf8(index);
        let mut signature = Signature { first: self.parameters.len() as u32, count: 0, slots: 0, result: Type::Top };
        let mut result_start = "()".len();
        for parameter in descriptor::parameters(text) {
            result_start += parameter.len();
            let parameter = self.parse(parameter);
            self.parameters.push(parameter);
            signature.count += 1;
            signature.slots = signature.slots.saturating_add(1 + u16::from(parameter.is_wide()));
        }
        signature.result = self.parse(text.get(result_start..).unwrap_or(""));
        self.signatures.insert(index, signature);
        signature
    }

    #[inline]
    pub fn parameter(&self, signature: Signature, position: u16) -> Type {
        self.parameters[signature.first as usize + usize::from(position)]
    }

    /// The type as error messages spell it.
    pub fn describe(&self, described: Type) -> String {
        let word = match described {
            Type::Top => "top",
            Type::Int => "integer",
            Type::Float => "float",
            Type::Long => "long",
            Type::Double => "double",
            Type::SecondHalf => "second half of a long or double",
            Type::Null => "null",
            Type::UninitializedThis => "uninitializedThis",
            Type::ReturnAddress(_) => "return address",
            Type::Uninitialized(bci) => return format!("uninitialized {bci}"),
            Type::Reference { dimensions, element } => {
                let (brackets, name) = ("[".repeat(dimensions.into()), self.name(element));
                return if dimensions > 0 && element.is_class() {
                    format!("'{brackets}L{name};'")
                } else {
                    format!("'{brackets}{name}'")
                };
            }
        };
        word.into()
    }
}
