//! A value of any of Java's types, as Rust passes it.

use derny_classfile::Kind;

use super::Obj;
use crate::handles::{Handle, Mutator};

/// An argument or a result. Booleans, bytes, chars and shorts are ints.
#[derive(Clone, Copy, Debug)]
pub enum Value<'s> {
    Void,
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Reference(Option<Handle<'s>>),
}

impl<'s> Value<'s> {
    pub const NULL: Self = Value::Reference(None);

    #[inline]
    pub fn kind(self) -> Kind {
        match self {
            Value::Void => Kind::Void,
            Value::Int(_) => Kind::Int,
            Value::Long(_) => Kind::Long,
            Value::Float(_) => Kind::Float,
            Value::Double(_) => Kind::Double,
            Value::Reference(_) => Kind::Reference,
        }
    }

    pub fn int(self) -> i32 {
        let Value::Int(value) = self else { panic!("{self:?} is not an int") };
        value
    }

    pub fn long(self) -> i64 {
        let Value::Long(value) = self else { panic!("{self:?} is not a long") };
        value
    }

    pub fn reference(self) -> Option<Handle<'s>> {
        let Value::Reference(value) = self else { panic!("{self:?} is not a reference") };
        value
    }

    /// The value as a register or a frame holds it. A reference's bits last until the thread next stops.
    #[inline]
    pub fn to_bits(self, t: &Mutator) -> u64 {
        match self {
            Value::Void => 0,
            Value::Int(value) => (value as u32).into(),
            Value::Long(value) => value as u64,
            Value::Float(value) => value.to_bits().into(),
            Value::Double(value) => value.to_bits(),
            Value::Reference(value) => Obj::address_or_null(value.and_then(|value| value.get_weak(t))) as u64,
        }
    }

    /// # Safety
    /// The bits of a reference are null or the current address of an object.
    #[inline]
    pub unsafe fn from_bits(t: &Mutator<'s>, kind: Kind, bits: u64) -> Self {
        match kind.on_stack() {
            Kind::Void => Value::Void,
            Kind::Long => Value::Long(bits as i64),
            Kind::Float => Value::Float(f32::from_bits(bits as u32)),
            Kind::Double => Value::Double(f64::from_bits(bits)),
            // SAFETY: the caller's promise.
            Kind::Reference => unsafe { Obj::from_address(bits as usize) }.map(|object| t.handle(object)).into(),
            _ => Value::Int(bits as i32),
        }
    }
}

macro_rules! value_from {
    ($($type:ty => $variant:ident,)*) => {$(
        impl<'s> From<$type> for Value<'s> {
            fn from(value: $type) -> Self {
                Value::$variant(value.into())
            }
        }
    )*};
}

value_from! {
    bool => Int, i32 => Int, i64 => Long, f32 => Float, f64 => Double,
    Handle<'s> => Reference, Option<Handle<'s>> => Reference,
}
