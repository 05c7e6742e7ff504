//! The Java types that programs use.

use std::fmt;

#[derive(Clone, Copy, PartialEq)]
pub enum Primitive {
    Boolean,
    Byte,
    Short,
    Char,
    Int,
    Long,
    Float,
    Double,
}

impl Primitive {
    /// Each with its usual share of a program.
    pub const ALL: [(u32, Self); 8] = [
        (1, Self::Boolean),
        (1, Self::Byte),
        (1, Self::Short),
        (1, Self::Char),
        (6, Self::Int),
        (4, Self::Long),
        (2, Self::Float),
        (2, Self::Double),
    ];

    /// Its keyword, its box, and its descriptor letter, with which the prelude's names end.
    fn names(self) -> (&'static str, &'static str, char) {
        match self {
            Self::Boolean => ("boolean", "Boolean", 'Z'),
            Self::Byte => ("byte", "Byte", 'B'),
            Self::Short => ("short", "Short", 'S'),
            Self::Char => ("char", "Character", 'C'),
            Self::Int => ("int", "Integer", 'I'),
            Self::Long => ("long", "Long", 'J'),
            Self::Float => ("float", "Float", 'F'),
            Self::Double => ("double", "Double", 'D'),
        }
    }

    pub fn of(letter: char) -> Self {
        Self::ALL.into_iter().map(|row| row.1).find(|ty| ty.letter() == letter).expect("it is a primitive's letter")
    }

    pub fn boxed(self) -> &'static str {
        self.names().1
    }

    pub fn letter(self) -> char {
        self.names().2
    }

    pub fn is_floating(self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }

    /// Whether the prelude has a two-dimensional array of it.
    pub fn has_grid(self) -> bool {
        matches!(self, Self::Byte | Self::Int | Self::Double)
    }

    /// Whether the prelude has volatile fields of it.
    pub fn has_volatile(self) -> bool {
        matches!(self, Self::Int | Self::Long | Self::Double)
    }
}

impl fmt::Display for Primitive {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.names().0)
    }
}

/// The value classes, which differ in how they can be stored.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    Small,
    Mixed,
    Wide,
    Nested,
}

impl Layout {
    pub fn name(self) -> &'static str {
        match self {
            Self::Small => "Small",
            Self::Mixed => "Mixed",
            Self::Wide => "Wide",
            Self::Nested => "Nested",
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Primitive(Primitive),
    Boxed(Primitive),
    /// An array of the program's `LENGTH`.
    Array(Primitive),
    /// An array of four elements, small enough for escape analysis to take apart.
    Tuple(Primitive),
    Cell,
    Pair,
    Shape,
    /// A value object, or null.
    Value(Layout),
    /// Anything, null included.
    Object,
    IntOperator,
    DoubleOperator,
    Mapper,
}

impl Type {
    /// A `long` expression that shows the value of `variable` without letting it escape.
    pub fn checksum(self, variable: &str) -> String {
        let element = |primitive, index| Self::Primitive(primitive).checksum(&format!("{variable}[{index}]"));
        match self {
            Self::Primitive(Primitive::Boolean) => format!("({variable} ? 1 : 0)"),
            Self::Primitive(Primitive::Float | Primitive::Double) | Self::Object => format!("hash({variable})"),
            Self::Primitive(_) => variable.to_owned(),
            Self::Boxed(_) => format!("{variable}.hashCode()"),
            Self::Array(primitive) => format!("{} + 3L * {}", element(primitive, 7), element(primitive, 33)),
            Self::Tuple(primitive) => [0, 1, 2, 3].map(|index| element(primitive, index)).join(" * 3L + "),
            Self::Cell => format!("{variable}.fI + {variable}.fJ * 3 + {variable}.fB + hash({variable}.fD)"),
            Self::Pair => format!("{variable}.number + {variable}.cell.fI"),
            Self::Shape => format!("{variable}.state"),
            Self::Value(_) => format!("({variable} == null ? 1 : {variable}.measure())"),
            Self::IntOperator => format!("{variable}.apply(3, h)"),
            Self::DoubleOperator => format!("hash({variable}.apply(1.5, (int) h))"),
            Self::Mapper => format!("{variable}.apply((int) h)"),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Primitive(primitive) => primitive.fmt(out),
            Self::Boxed(primitive) => out.write_str(primitive.boxed()),
            Self::Array(primitive) | Self::Tuple(primitive) => write!(out, "{primitive}[]"),
            Self::Cell => out.write_str("Cell"),
            Self::Pair => out.write_str("Pair"),
            Self::Shape => out.write_str("Base"),
            Self::Value(layout) => write!(out, "Values.{}", layout.name()),
            Self::Object => out.write_str("Object"),
            Self::IntOperator => out.write_str("IntOperator"),
            Self::DoubleOperator => out.write_str("DoubleOperator"),
            Self::Mapper => out.write_str("Mapper<Integer, Long>"),
        }
    }
}
